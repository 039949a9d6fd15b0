"""Which rows are held out from a fit."""

from typing import Literal

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.tables.options import DataOptions
from kanphys.tables.time.timeline import DAY

Method = Literal["time", "blocks", "random", "group"]

# More blocks cover the table more evenly, but put more held-out rows beside training rows.
BLOCKS = 10
# A series is cut after a whole day if that changes the number of held-out rows by at most this share.
DAY_TOLERANCE = 0.2


def method_of(options: DataOptions, has_groups: bool, is_series: bool) -> Method:
    """The split that `options` ask for, with `auto` settled."""
    if has_groups:
        return "group"
    if options.split == "auto":
        return "time" if is_series else "blocks"
    return options.split


def held_out(
    rows: int,
    options: DataOptions,
    groups: Array | None = None,
    times: Array | None = None,
    seconds: float | None = None,
) -> tuple[Method | Literal["none"], Mask]:
    """The method of the split, and which of the `rows` it holds out. `seconds` is the unit of a series' `times`."""
    fraction, method = options.test_fraction, method_of(options, groups is not None, times is not None)
    if fraction == 0:
        return "none", np.zeros(rows, dtype=bool)
    if groups is not None:
        if len(np.unique(groups)) < 2:
            raise InputError(
                f'--group "{options.group}" has only one value, so no group can be held out. Name another column'
            )
        return method, whole_groups(groups, fraction, options.seed)
    if method == "time":
        return method, last_part(np.arange(float(rows)) if times is None else times, fraction, seconds)
    return method, blocks(rows, fraction) if method == "blocks" else at_random(rows, fraction, options.seed)


def last_part(times: Array, fraction: float, seconds: float | None = None) -> Mask:
    """The end of a series. Rows of one time stay together, and so do a day's, so that no hour counts more often."""
    count = _count(len(times), fraction)
    if np.ptp(times) == 0:
        raise InputError("all rows have the same time, so no later ones can be held out. Use --split blocks")
    if seconds and (days := np.round((times - times.min()) * seconds, 3) // DAY).any():
        by_days = _latest(days, count)
        if abs(by_days.sum() - count) <= DAY_TOLERANCE * count:
            return by_days
    return _latest(times, count)


def _latest(periods: Array, count: int) -> Mask:
    """The last of two or more periods, as many as come closest to `count` rows."""
    starts, sizes = np.unique(periods, return_counts=True)
    rows_after = len(periods) - np.cumsum(sizes)[:-1]
    return periods >= starts[1 + np.argmin(np.abs(rows_after - count))]


def blocks(rows: int, fraction: float) -> Mask:
    """Runs of consecutive rows, spread evenly. Neighbouring rows are often alike, and would flatter a fit."""
    count = _count(rows, fraction)
    runs = max(min(BLOCKS, count, rows - count - 1), 1)
    run_of_row = np.arange(count) * runs // max(count, 1)
    training_rows_before = np.floor((run_of_row + 0.5) * (rows - count) / runs + 0.5).astype(np.int64)
    held_out = np.zeros(rows, dtype=bool)
    held_out[np.arange(count) + training_rows_before] = True
    return held_out


def at_random(rows: int, fraction: float, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(rows) < _count(rows, fraction)


def whole_groups(groups: Array, fraction: float, seed: int) -> Mask:
    """Groups drawn at random, as many as come closest to the fraction of rows, and never all or none."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    drawn = np.random.default_rng(seed).permutation(len(sizes))
    taken = 1 + int(np.argmin(np.abs(np.cumsum(sizes[drawn])[:-1] - fraction * len(groups))))
    return np.isin(group_of_row, drawn[:taken])


def _count(rows: int, fraction: float) -> int:
    """An R² needs two rows."""
    return min(max(round(rows * fraction), 2), rows - 1) if fraction else 0
