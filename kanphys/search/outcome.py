"""What a search is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.clock import Stopped
from kanphys.formula.tree import Node
from kanphys.search.kan.picture import KanSummary


@dataclass(frozen=True)
class Samples:
    """The training rows, in the table's order and all finite. `units` lacks the inputs that have none.

    `independent` is false for a time series, whose residuals are correlated from row to row. `sigma` is each
    row's stated uncertainty.
    """

    inputs: Mapping[str, Array]
    target: Array
    units: Mapping[str, str] = field(default_factory=dict)
    target_unit: str | None = None
    independent: bool = True
    sigma: Array | None = None

    def at(self, rows: Indices) -> "Samples":
        inputs = {name: column[rows] for name, column in self.inputs.items()}
        sigma = None if self.sigma is None else self.sigma[rows]
        return replace(self, inputs=inputs, target=self.target[rows], sigma=sigma)

    def at_most(self, count: int, rng: np.random.Generator) -> "Samples":
        """So many of the rows, drawn at random and kept in their order."""
        rows = len(self.target)
        return self if rows <= count else self.at(np.sort(rng.choice(rows, count, replace=False)))


@dataclass(frozen=True)
class Proposed:
    """A `formula` with its constants fitted, and the `cost` [nats] of its structure, without their precision."""

    formula: Node
    cost: float


@dataclass(frozen=True)
class Network:
    """A trained KAN: its picture, its prediction from the inputs, and the `variables` that the target depends on."""

    summary: KanSummary
    predict: Callable[[Mapping[str, Array]], Array]
    variables: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Discovery:
    """The formulas that a search proposes, its favourite first. It chooses none."""

    proposals: list[Proposed]
    stopped: Stopped
    network: Network | None = None
