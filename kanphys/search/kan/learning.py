"""The networks of one fit. Each finding makes the problem smaller, and the next network starts from there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from kanphys.arrays import Array, Indices
from kanphys.formula.evaluate import evaluate
from kanphys.nets.device import device_named, using_threads
from kanphys.search.kan.structure import reduced_variables
from kanphys.search.kan.training import Trained, train
from kanphys.search.printing import to_node
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Sum, plus, with_atoms

ROWS = 700
ROUNDS = 3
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


def learn(space: Space, rows: Indices, seed: int, device: str, stop: Callable[[], object]) -> list[Learned]:
    """All networks in the order of their training. The last ones have the fewest variables."""
    with using_threads(1), torch.inference_mode(), np.errstate(all="ignore"):
        # Networks this small train faster on one core than on a GPU.
        place = device_named("cuda" if device == "cuda" else "cpu")
        return list(_networks(space, rows, np.random.default_rng(seed), place, stop))


def _networks(
    space: Space, rows: Indices, rng: np.random.Generator, device: torch.device, stop: Callable[[], object]
) -> Iterator[Learned]:
    rows = rng.permutation(rows)[:ROWS]
    inputs, target = {name: each[rows] for name, each in space.samples.inputs.items()}, space.samples.target[rows]
    variables: Sequence[Sum] = [(plus(Factor(index)),) for index in space.inputs]
    for round in range(ROUNDS):
        values = np.array([evaluate(to_node(terms, space.language), inputs) for terms in variables]).T
        if not np.isfinite(values).all():
            return
        lone = len(variables) == 1
        grids = [3 * each for each in CHAIN_GRIDS] if lone else CHAIN_GRIDS
        network = train(values, target, () if lone else (1,), grids, rng, device, stop)
        yield Learned(variables, values, network)
        if not lone and network.error > GOOD and len(rows) >= DEEP_ROWS and round < ROUNDS - 1 and not stop():
            deep = train(values, target, DEEP_WIDTHS, DEEP_GRIDS, rng, device, stop)
            yield Learned(variables, values, deep)
            network = deep if deep.error < network.error else network
        fewer = reduced_variables(values, network.gradients(values), network.error)
        if not 0 < len(fewer) < len(variables) or stop():
            return
        variables = [with_atoms(terms, variables) for terms in fewer]
