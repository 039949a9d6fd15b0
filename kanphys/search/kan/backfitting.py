"""The parts that a KAN has shown, searched one at a time: backfitting (Breiman and Friedman, 1985).

Each part is sought in what the others leave of the target. Their errors lie in other inputs, so to this part they are
noise and no bias. The others are the network's curves at first, and formulas once those are closer.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.search.kan.learning import Learned
from kanphys.search.kan.separability import Separation, parts_of
from kanphys.search.loss import linearised_weights
from kanphys.search.parts import remainder
from kanphys.search.printing import to_node
from kanphys.search.space import Space
from kanphys.search.sums import PLAIN, Sum, Term, applied

# The best formulas for a space, from a search that starts with some.
Solve = Callable[[Space, Sequence[Sum]], list[Sum]]


class Backfitting:
    def __init__(self, space: Space, learned: Learned, separation: Separation, rng: np.random.Generator) -> None:
        self._space, self._is_product, self._offset = space, separation.is_product, separation.offset
        self._variables = [[learned.variables[index] for index in group] for group in separation.groups]
        values = learned.values_at(space.language, space.samples.inputs)
        self._curves = list(parts_of(separation, learned.network, values, rng))
        self._leaders: list[list[Sum]] = [[] for _ in self._curves]
        target = space.samples.target - self._offset
        if self._is_product:
            self._curves[0] *= np.median(target / self._joined(self._curves))
        else:
            self._curves[0] += np.median(target - self._joined(self._curves))

    def sweep(self, solve: Solve, knee: float) -> Iterator[Sum]:
        """Search every part once more, and join their best formulas."""
        space, laws = self._space, []
        for place, variables in enumerate(self._variables):
            others = self._joined([*self._curves[:place], *self._curves[place + 1 :]])
            offset, factor = (self._offset, others) if self._is_product else (others, 1.0)
            if not (part := remainder(space, variables, offset, factor, knee)):
                return
            self._leaders[place] = solve(part.space, self._leaders[place])
            laws.append(part.whole(self._leaders[place][0]))
            self._improve(place, evaluate(to_node(laws[-1], space.language), space.samples.inputs), knee)
        if self._is_product:
            offset = [Term(self._offset)] if self._offset else []
            yield (*offset, Term(1.0, tuple(applied(PLAIN, law) for law in laws)))
        else:
            yield tuple(term for law in laws for term in law)

    def _joined(self, curves: Sequence[Array]) -> Array:
        return np.asarray(np.prod(curves, axis=0) if self._is_product else np.sum(curves, axis=0))

    def _improve(self, place: int, curve: Array, knee: float) -> None:
        """Take `curve` for a part if it fits better, and then the offset that suits it."""
        target = self._space.samples.target
        weights = self._space.weights * linearised_weights(target, knee)
        curves = [*self._curves[:place], curve, *self._curves[place + 1 :]]
        new, old = (target - self._offset - self._joined(parts) for parts in (curves, self._curves))
        if np.abs(weights * new).mean() < np.abs(weights * old).mean():
            self._curves = curves
            self._offset += float(np.average(new, weights=weights**2)) if self._offset else 0.0
