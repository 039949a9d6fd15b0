"""What the errors at neighbouring rows say: whether they keep a pattern, and which rows are gross outliers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.estimate.length import effective_rows
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, symbols
from kanphys.search.outcome import Samples

REFERENCE_ROWS = 1500
OUTLIER_SIGMAS = 6.0
MAX_OUTLIER_SHARE = 0.1
NEIGHBOURS = 7
MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Residuals:
    """A formula's `errors`, less their median. Rows are neighbours if they are close in the inputs `names`.

    Without names, they are neighbours if they follow each other.
    """

    samples: Samples
    names: tuple[str, ...]
    errors: Array

    @classmethod
    def of(cls, formula: Node, samples: Samples) -> "Residuals":
        errors = np.nan_to_num(samples.target - evaluate(formula, samples.inputs), nan=1e150).clip(-1e150, 1e150)
        return cls(samples, tuple(sorted(symbols(formula) or samples.inputs)), errors - np.median(errors))

    @property
    def typical(self) -> float:
        """The standard deviation that the bulk of the errors suggests."""
        return MAD_TO_SIGMA * float(np.median(np.abs(self.errors)))

    @property
    def points(self) -> Array:
        return np.array([self.samples.inputs[name] for name in self.names]).T

    def outliers(self, patterned: bool) -> Mask:
        """The rows whose error is far beyond both the typical one and their neighbours'.

        A stretch where the formula is wrong has no such rows. While the other errors are `patterned`, the
        formula is itself in doubt, so a row must be off by much more, or by the target's whole spread.
        """
        sizes, spread = np.abs(self.errors), float(np.std(self.samples.target))
        typical = max(self.typical, (2e-4 if patterned else 1e-9) * spread)
        suspects = np.flatnonzero(sizes > OUTLIER_SIGMAS * typical)
        found = np.zeros(len(sizes), bool)
        if 0 < len(suspects) <= 3 * MAX_OUTLIER_SHARE * len(sizes) and len(sizes) > 2 * NEIGHBOURS:
            local = MAD_TO_SIGMA * np.median(sizes[self._beside(suspects)], axis=1)
            doubtful = patterned & (sizes[suspects] < spread)
            found[suspects] = sizes[suspects] > np.where(doubtful, 5, 0.7) * OUTLIER_SIGMAS * local
        return found & (found.mean() <= MAX_OUTLIER_SHARE)

    def _beside(self, rows: Indices) -> Indices:
        if self.names:
            return neighbours(self.points, rows, NEIGHBOURS)
        return np.clip(rows - NEIGHBOURS // 2, 0, len(self.errors) - NEIGHBOURS)[:, None] + np.arange(NEIGHBOURS)


@dataclass
class Patterns:
    """Weighs the residuals of many formulas on one set of rows, whose nearest neighbours it finds only once."""

    _nearest: dict[tuple[str, ...], Indices] = field(default_factory=dict)

    def worth(self, residuals: Residuals) -> float:
        """How many independent rows the errors amount to."""
        if residuals.names not in self._nearest:
            self._nearest[residuals.names] = neighbours(residuals.points, np.arange(len(residuals.errors)), 1)[:, 0]
        # Clipped, so that a few large errors neither fake a pattern nor hide one.
        errors = residuals.errors.clip(*np.quantile(residuals.errors, [0.05, 0.95]))
        worth = effective_rows(errors, errors[self._nearest[residuals.names]])
        return worth if residuals.samples.independent else min(worth, effective_rows(errors))


def is_pattern(worth: float, rows: int, surely: bool = False) -> bool:
    """Whether errors on `rows` that are `worth` so many are more alike than chance would have it.

    Unless asked `surely`, a few rows get the benefit of the doubt, which noise alone earns one time in twenty.
    """
    return worth < rows * (1 - min(7 / rows**0.5, 0.62 if surely else 0.39))


def neighbours(points: Array, rows: Indices, count: int) -> Indices:
    """For each of `rows`, its `count` nearest others among an even sample of `points` (rows, coordinates)."""
    reference = np.arange(0, len(points), -(-len(points) // REFERENCE_ROWS))
    ordered = np.sort(points[reference], axis=0)

    def ranks(chosen: Indices) -> Array:
        # Ranks put every coordinate on one scale, however skewed it is.
        return np.array([np.searchsorted(*pair) for pair in zip(ordered.T, points[chosen].T, strict=True)], float).T

    def blocks() -> Iterator[Indices]:
        others = ranks(reference)
        for block in np.array_split(rows, -(-len(rows) // 500)):
            distances = np.sum(others**2, axis=1) - 2 * ranks(block) @ others.T
            distances[block[:, None] == reference] = np.inf
            yield distances.argmin(axis=1)[:, None] if count == 1 else np.argpartition(distances, count)[:, :count]

    return reference[np.concatenate(list(blocks()))]
