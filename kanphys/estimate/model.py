"""What is fitted, and to what: a model, a proposal of one, and the observations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.estimate.neighbours import pairs_of

# Parameters → the prediction for each row, and its Jacobian as (rows, parameters). NaN where it is undefined.
Model = Callable[[Array], tuple[Array, Array]]
Form = TypeVar("Form")

# Values span decades if their spread is so many times the size of the smallest twentieth.
WIDE_RANGE = 100.0
# Rows are pinned to a limit if they are this share of all, and at least so many.
PINNED_SHARE, PINNED_ROWS = 0.05, 4


@dataclass(frozen=True)
class Proposal(Generic[Form]):
    """A `model` with values to `start` from. `form` is whatever its proposer needs to recognise it by.

    `cost` [nats] is that of writing down its structure, without the digits of its parameters. `size` orders the
    Pareto front. `variables` are the inputs that it reads, by default all. `bounds` are the lowest and highest values.
    A parameter's digits count from its own size, unless `widths` say within what it was expected.
    """

    form: Form
    model: Model
    start: Array
    cost: float = 0.0
    size: int = 0
    variables: tuple[str, ...] = ()
    bounds: tuple[Array, Array] | None = None
    widths: Array | None = None


@dataclass(frozen=True)
class Observations:
    """The `measured` values in the order in which they were taken, all finite.

    `inputs` say which rows are neighbours. `groupings` number the rows by whatever may give them a shared offset.
    A stated uncertainty is a `sigma` for each row, a `share` of the true value, or both. With `assumes_drift`, a
    series is allowed its drift without evidence for it, for a model so slow that it would hide that evidence.
    With `trusts_detail`, fine structure counts in full under a drift, for models that cannot take any shape they like.
    What `is_metered`, such as a power, may have real peaks. Each of the `strata` may have a noise of its own size.
    """

    measured: Array
    inputs: Mapping[str, Array] = field(default_factory=dict)
    is_series: bool = False
    groupings: Mapping[str, Indices] = field(default_factory=dict)
    sigma: Array | None = None
    share: float = 0.0
    assumes_drift: bool = False
    trusts_detail: bool = False
    is_metered: bool = False
    strata: Indices | None = None

    def __len__(self) -> int:
        return len(self.measured)

    def at(self, rows: Indices | Mask) -> "Observations":
        return replace(
            self,
            measured=self.measured[rows],
            inputs={name: column[rows] for name, column in self.inputs.items()},
            groupings={name: labels[rows] for name, labels in self.groupings.items()},
            strata=None if self.strata is None else self.strata[rows],
            sigma=None if self.sigma is None else self.sigma[rows],
        )

    def points(self, names: tuple[str, ...] = ()) -> Array:
        """The inputs `names`, or else all, as (rows, inputs). Without any, a row's place is its number."""
        columns = [self.inputs[name] for name in names if name in self.inputs] or list(self.inputs.values())
        return np.array(columns or [np.arange(float(len(self)))], dtype=float).T

    @property
    def orders(self) -> list[Array]:
        """What rows may follow each other in: each input, and in a series the time."""
        return [*self.inputs.values(), *[np.arange(float(len(self)))] * self.is_series]

    def neighbours(self, names: tuple[str, ...] = ()) -> tuple[Indices, Indices]:
        """Pairs of rows that are close in the inputs `names`."""
        key = tuple(sorted(set(names) & set(self.inputs) or self.inputs))
        if key not in self._neighbours:
            self._neighbours[key] = pairs_of(self.points(key))
        return self._neighbours[key]

    @cached_property
    def _neighbours(self) -> dict[tuple[str, ...], tuple[Indices, Indices]]:
        return {}

    def pinned(self, predicted: Array) -> Mask:
        """The rows that rest at a limit under a flat prediction, as a boiler's summer does. They have no noise."""
        found = np.zeros(len(self), bool)
        for limit in (self.measured.min(), self.measured.max()):
            at_limit = self.measured == limit
            flat = at_limit & (predicted == np.sort(predicted[at_limit])[at_limit.sum() // 2])
            found |= flat & (flat.sum() >= max(PINNED_SHARE * len(self), PINNED_ROWS))
        return found & (np.sum(~found) > PINNED_ROWS)

    def stated(self, predicted: Array) -> Array | None:
        """Each row's stated standard deviation."""
        if self.sigma is None and not self.share:
            return None
        return without_zeros(np.hypot(0.0 if self.sigma is None else self.sigma, self.share * predicted))

    @cached_property
    def spread(self) -> float:
        return float(np.std(self.measured)) or float(np.abs(self.measured).max(initial=0)) or 1.0

    @cached_property
    def magnitude(self) -> Array:
        """What an error at each row is small or large against: the spread, or over decades the row's own value."""
        sizes = np.abs(self.measured)
        smallest = np.quantile(sizes[sizes > 0], 0.05) if sizes.any() else 1.0
        return np.maximum(sizes, smallest) if WIDE_RANGE * smallest < self.spread else np.full(len(self), self.spread)

    @property
    def is_wide(self) -> bool:
        """Whether the measured values span decades."""
        return bool(np.ptp(self.magnitude))

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the rows follow an input, in one sweep or several. A pattern along them is then one in that input."""
        return any(abs(np.sign(np.diff(column)).sum()) > 0.6 * len(self) for column in self.inputs.values())


def without_zeros(sigma: Array) -> Array:
    """A share of 0 is 0, but no row is known exactly. It gets the smallest of the other uncertainties."""
    return np.where(sigma > 0, sigma, sigma[sigma > 0].min() if np.any(sigma > 0) else 1.0)


def by_differences(predict: Callable[[Array], Array], step: float = 1e-7) -> Model:
    """The model of a function that has no derivatives of its own. `step` is relative to each parameter."""

    def model(values: Array) -> tuple[Array, Array]:
        here, nudges = predict(values), np.diag(step * np.where(values == 0, 1.0, np.abs(values)))
        with np.errstate(all="ignore"):
            columns = [(predict(values + nudge) - here) / nudge.sum() for nudge in nudges]
        return here, np.reshape(columns, (len(values), len(here))).T

    return model
