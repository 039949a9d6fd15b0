"""The stretch of time that each row stands for, and time-weighted means and sums over other stretches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kanphys.arrays import Array, Indices, Mask
from kanphys.tables.time.timeline import DAY, STEP_TOLERANCE, usual_step

# The share of a stretch for which there must be readings. A sum is then made up to the whole, so it needs more.
MEAN_COVERAGE = 0.8
SUM_COVERAGE = 0.9
# A longer wait than this many steps is a gap: halfway between jitter and one lost row.
GAP_STEPS = 1.5
# So many equal waits in a row show that a logger was set to a longer step. Fewer are gaps.
_RUN_OF_A_NEW_STEP = 10
# The readings within a row are kept as so many quantiles: a day of hours loses nothing.
QUANTILES = 24


@dataclass(frozen=True)
class Spans:
    """Stretches of time [s] in their order, none of which overlaps another. One of unknown length is empty."""

    starts: Array
    ends: Array

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    @cached_property
    def step(self) -> float:
        lengths = self.lengths
        return float(np.median(lengths[lengths > 0]))

    def moved(self, seconds: float | Array) -> "Spans":
        return Spans(self.starts + seconds, self.ends + seconds)


def spans_of(times: Array, *, closing: bool) -> Spans:
    """What rows at two or more distinct, sorted `times` [s] stand for: the time until the next, unless that is a gap.

    Stamps that are `closing` stand for the time since the one before.
    """
    if closing:
        mirrored = spans_of(-times[::-1], closing=False)
        return Spans(-mirrored.ends[::-1], -mirrored.starts[::-1])
    waits = np.diff(times)
    if np.ptp(waits) == 0:
        return Spans(times, np.append(times[1:], times[-1] + waits[0]))
    step, others = usual_step(times), _RUN_OF_A_NEW_STEP - 1
    shortest = reduce(np.minimum, sliding_window_view(np.pad(waits, others), _RUN_OF_A_NEW_STEP).T)
    usual = np.maximum(np.maximum(shortest[:-others], shortest[others:]), step or np.median(waits))
    longest = GAP_STEPS * (usual if step else np.maximum(usual, 2 * np.quantile(waits, 0.75)))
    ends = np.where(waits <= longest, times[1:], times[:-1] + usual)
    return Spans(times, np.append(ends, times[-1] + usual[-1]))


def until_next(times: Array, end: float) -> Spans:
    """Each of `times` until the next, however late. The last lasts as long as the one before, or else to the `end`."""
    return Spans(times, np.append(times[1:], max(times[-1] + np.diff(times[-2:]).max(initial=1e-3), end)))


def on_the_clock(spans: Spans, ahead: Array) -> Spans:
    """`spans` moved back to the round times before them, so that a row at 23:30 counts for its own day alone.

    The clock on the wall is `ahead` [s] of them.
    """
    step = round(spans.step)
    if step == 0 or DAY % step:
        return spans
    slack = STEP_TOLERANCE * step
    return spans.moved(round(slack - float(np.median((spans.starts + ahead + slack) % step)), 6))


@dataclass(frozen=True)
class Overlaps:
    """The pieces of time that rows share with targets that last `durations` [s].

    Each piece lies in one `row` and one `target`, and has a `length` [s], which is a `share` of its row's.
    """

    durations: Array
    row: Indices
    target: Indices
    length: Array
    share: Array

    def only(self, pieces: Mask) -> "Overlaps":
        return Overlaps(self.durations, self.row[pieces], self.target[pieces], self.length[pieces], self.share[pieces])

    def known(self, values: Array) -> "Overlaps":
        """The pieces of the rows that have `values`."""
        present = np.isfinite(values)
        return self if present.all() else self.only(present[self.row])

    @property
    def coverage(self) -> Array:
        """The share of each target that the pieces fill."""
        return np.round(self._added(self.length) / np.where(self.durations > 0, self.durations, np.inf), 9)

    def mean(self, values: Array) -> Array:
        """The mean over each target's time, NaN where too little of it has values."""
        known = self.known(values)
        pieces, filled = values[known.row], known._added(known.length)
        # Counted from one of its own values, the mean of a constant is exactly that constant.
        base = np.zeros(len(filled))
        base[known.target] = pieces
        with np.errstate(all="ignore"):
            means = base + known._added((pieces - base[known.target]) * known.length) / filled
            return np.where(filled / self.durations >= MEAN_COVERAGE - 1e-9, means, np.nan)

    def total(self, amounts: Array) -> Array:
        """The sum over each target of `amounts`, each spread evenly over its row's time."""
        known = self.known(amounts)
        coverage = known.coverage
        with np.errstate(all="ignore"):
            return np.where(coverage >= SUM_COVERAGE, known._added(amounts[known.row] * known.share) / coverage, np.nan)

    def _added(self, pieces: Array) -> Array:
        return np.bincount(self.target, pieces, len(self.durations)).astype(float)


def overlaps(pairs: Iterable[tuple[Spans, Spans]]) -> Overlaps:
    """The overlaps of the rows and the targets in each pair, numbered on from one pair to the next."""
    parts, rows_before, targets_before = [], 0, 0
    for rows, targets in pairs:
        first = np.searchsorted(rows.ends, targets.starts, side="right")
        counts = (np.searchsorted(rows.starts, targets.ends) - first).clip(min=0)
        target = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(target)) + (first + counts - np.cumsum(counts))[target]
        length = np.minimum(rows.ends[row], targets.ends[target]) - np.maximum(rows.starts[row], targets.starts[target])
        row, target, length = (part[length > 0] for part in (row, target, length))
        parts.append((targets.lengths, row + rows_before, target + targets_before, length, length / rows.lengths[row]))
        rows_before, targets_before = rows_before + len(rows.starts), targets_before + len(targets.starts)
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Within:
    """The readings behind the means of some `targets`. They are sorted only on request, as few laws need them."""

    shared: Overlaps
    readings: Array
    targets: Indices

    def __getitem__(self, rows: Indices) -> "Within":
        return replace(self, targets=self.targets[rows])

    def quantiles(self) -> Array:
        """(targets, QUANTILES): the sorted readings, averaged over equal shares of each target's time."""
        known = self.shared.known(self.readings)
        if len(known.row) == 0:
            return np.full((len(self.targets), QUANTILES), np.nan)
        filled = known._added(known.length)
        order = np.lexsort((self.readings[known.row], known.target))
        weights = (known.length / filled[known.target])[order]
        # The weights of each target add up to one, so the n-th with readings lies between n - 1 and n.
        edges = (np.cumsum(filled > 0) - 1)[self.targets, None] + np.linspace(0, 1, QUANTILES + 1)
        area = np.cumsum(weights * self.readings[known.row[order]])
        shares = QUANTILES * np.diff(np.interp(edges, np.r_[0, np.cumsum(weights)], np.r_[0, area]))
        return np.where(filled[self.targets, None] > 0, shares, np.nan)
