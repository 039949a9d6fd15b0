"""The networks of one fit. Each finding makes the problem smaller, and the next network starts from there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.formula.evaluate import evaluate
from kanphys.nets.splines import Tensor
from kanphys.search.kan.structure import reduced_variables
from kanphys.search.kan.training import Trained, train
from kanphys.search.language import Language
from kanphys.search.printing import to_node
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Sum, plus, with_atoms

# A step's time grows with the rows, and each round on fewer variables takes a few tenths of a second.
ROWS, ROUNDS = 700, 3
# The intervals of each edge, round by round. The deep network needs many rows, and coarse grids keep it smooth.
CHAIN_GRIDS = (2, 3, 5, 9)
DEEP_WIDTHS, DEEP_GRIDS = (5, 2), (2, 2, 2, 2, 2, 2)
DEEP_ROWS = 150
# A chain this accurate needs no deeper network beside it.
GOOD = 3e-3


@dataclass(frozen=True)
class Learned:
    """A `network` on `variables`, each a sum in the space's atoms, whose `values` are (rows, variables)."""

    variables: Sequence[Sum]
    values: Array
    network: Trained

    @property
    def is_chain(self) -> bool:
        """Whether the network is g(Σ φ(x)): one hidden node, or none."""
        return len(self.network.kan) <= 2

    @cached_property
    def reduced(self) -> Sequence[Sum]:
        """Fewer variables that say as much, if the network's gradients show some."""
        fewer = reduced_variables(self.values, self.network.gradients(self.values), self.network.error)
        is_fewer = 0 < len(fewer) < len(self.variables)
        return [with_atoms(terms, self.variables) for terms in fewer] if is_fewer else self.variables

    def values_at(self, language: Language, inputs: Mapping[str, Array]) -> Array:
        return _values_of(self.variables, language, inputs)

    def predict(self, language: Language, inputs: Mapping[str, Array]) -> Array:
        return self.network.predict(self.values_at(language, inputs))


def _values_of(variables: Sequence[Sum], language: Language, inputs: Mapping[str, Array]) -> Array:
    return np.array([evaluate(to_node(terms, language), inputs) for terms in variables]).T


def placement(device: str) -> Callable[[Array], Tensor]:
    """What puts an array where the networks train. Ones this small are faster on one core than on a GPU."""
    if device != "cuda":
        return np.asarray
    import torch

    from kanphys.nets.device import device_named

    return partial(torch.asarray, device=device_named(device))


def networks(
    space: Space,
    atoms: Sequence[int],
    rows: Indices,
    knee: float,
    seed: int,
    place: Callable[[Array], Tensor],
    stop: Callable[[], object],
    goal: float,
) -> Iterator[Learned]:
    """Networks on `atoms`, each trained when it is asked for: a chain, a deep one, and then on fewer variables."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)[:ROWS]
    inputs, target = {name: column[rows] for name, column in space.samples.inputs.items()}, space.samples.target[rows]
    variables: Sequence[Sum] = [(plus(Factor(index)),) for index in atoms]
    for round in range(ROUNDS):
        values = _values_of(variables, space.language, inputs)
        if not np.isfinite(values).all():
            return
        lone = len(variables) == 1
        grids = [3 * intervals for intervals in CHAIN_GRIDS] if lone else CHAIN_GRIDS
        learned = Learned(
            variables, values, train(values, target, knee, () if lone else (1,), grids, rng, place, stop, goal)
        )
        yield learned
        if not lone and learned.network.error > GOOD and len(rows) >= DEEP_ROWS and round < ROUNDS - 1 and not stop():
            yield (
                deep := Learned(
                    variables, values, train(values, target, knee, DEEP_WIDTHS, DEEP_GRIDS, rng, place, stop, goal)
                )
            )
            learned = deep if deep.network.error < learned.network.error else learned
        if len(learned.reduced) == len(variables) or stop():
            return
        variables = learned.reduced
