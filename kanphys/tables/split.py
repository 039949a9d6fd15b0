"""Which rows are held out from a fit."""

import numpy as np

from kanphys.arrays import Array, Mask

BLOCKS = 10


def last_part(rows: int, fraction: float) -> Mask:
    """The end of a series."""
    return np.arange(rows) >= rows - _count(rows, fraction)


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
