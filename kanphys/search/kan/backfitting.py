"""The parts that a KAN has shown, searched one at a time: backfitting (Breiman and Friedman, 1985).

Each part is sought in what the others leave of the target. Their errors lie in other inputs, so to this part they are
noise and no bias. The others are the network's curves at first, and formulas once those are closer.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kan.learning import Learned
from kanphys.search.kan.separability import parts_of, separation_of
from kanphys.search.kan.structure import similarity
from kanphys.search.loss import linearised_weights
from kanphys.search.parts import remainder
from kanphys.search.printing import short_text, to_node
from kanphys.search.space import Space
from kanphys.search.sums import PLAIN, Product, Sum, Term, applied, plus, with_atoms

# The best formulas for a space, from a search that starts with some.
Solve = Callable[[Space, Sequence[Sum]], list[Sum]]
# An input enters only beside others if its elasticity follows theirs to this.
SIMILAR = 0.02


@dataclass
class Backfitting:
    """The target as `offset` plus the product, or the sum, of parts, each in its own `variables`.

    `curves` holds the parts' values on the rows of `space`. A product has a known `prefactor` too.
    """

    space: Space
    variables: list[list[Sum]]
    curves: list[Array]
    is_product: bool = True
    offset: float = 0.0
    prefactor: Product = ()
    _leaders: dict[int, list[Sum]] = field(default_factory=dict)

    def sweep(self, solve: Solve, knee: float, stop: Callable[[], object]) -> Iterator[Sum]:
        """Search every part once more, and join their best formulas."""
        laws = []
        for place, variables in enumerate(self.variables):
            others = self._joined([*self.curves[:place], *self.curves[place + 1 :]])
            offset, factor = (self.offset, others) if self.is_product else (others, 1.0)
            if stop() or not (part := remainder(self.space, variables, offset, factor, knee)):
                return
            self._leaders[place] = solve(part.space, self._leaders.get(place, []))
            laws.append(part.whole(self._leaders[place][0]))
            self._improve(place, self.space.values_of(laws[-1]), knee)
        if self.is_product:
            offset_term = [Term(self.offset)] if self.offset else []
            yield (*offset_term, Term(1.0, (*self.prefactor, *(applied(PLAIN, law) for law in laws))))
        else:
            yield tuple(term for law in laws for term in law)

    def is_news(self) -> bool:
        """Whether it says more than that some inputs enter only together."""
        return len(self.variables) > 1 or bool(self.prefactor)

    def sentence(self) -> str:
        def text(terms: Sum) -> str:
            return short_text(to_node(terms, self.space.language))

        parts = [
            f"{name}({', '.join(map(text, group))})" for name, group in zip("fghijklmno", self.variables, strict=False)
        ]
        parts = [text((plus(*self.prefactor),)), *parts] if self.prefactor else parts
        return f"the target is {'c + ' * bool(self.offset)}{(' * ' if self.is_product else ' + ').join(parts)}"

    def _joined(self, curves: Sequence[Array]) -> Array:
        if self.is_product:
            return self.space.values_of((plus(*self.prefactor),)) * np.prod(curves, axis=0)
        return np.asarray(np.sum(curves, axis=0))

    def _improve(self, place: int, curve: Array, knee: float) -> None:
        """Take `curve` for a part if it fits better, and then the offset that suits it."""
        target = self.space.samples.target
        weights = self.space.weights * linearised_weights(target, knee)
        curves = [*self.curves[:place], curve, *self.curves[place + 1 :]]
        new, old = (target - self.offset - self._joined(parts) for parts in (curves, self.curves))
        if np.abs(weights * new).mean() < np.abs(weights * old).mean():
            self.curves = curves
            self.offset += float(np.average(new, weights=weights**2)) if self.offset else 0.0


def taken_apart(learned: Learned, space: Space, rng: np.random.Generator) -> Iterator[Backfitting]:
    """The ways in which a network makes the problem smaller. One with a single part has exact data, and comes first."""
    network, values = learned.network, learned.values_at(space.language, space.samples.inputs)
    if similar := similarity(network.elasticities(learned.values), SIMILAR):
        prefactor, *groups = (with_atoms((plus(*product),), learned.variables) for product in (similar[0], *similar[1]))
        yield Backfitting(space, [groups], [np.zeros(len(values))], prefactor=prefactor[0].factors)
    if separation := separation_of(network, values, space.samples.target, rng):
        variables = [[learned.variables[index] for index in group] for group in separation.groups]
        curves = parts_of(separation, network, values, rng)
        yield Backfitting(space, variables, curves, separation.is_product, separation.offset)
