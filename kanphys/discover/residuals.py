"""What the errors at neighbouring rows say: whether they keep a pattern, and which rows are gross outliers."""

from collections.abc import Iterator

import numpy as np

from kanphys.arrays import Array, Indices, Mask

REFERENCE_ROWS = 1500
OUTLIER_SIGMAS = 6.0
MAX_OUTLIER_SHARE = 0.1
NEIGHBOURS = 7
MAD_TO_SIGMA = 1.4826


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


def outliers(errors: Array, points: Array, spread: float, patterned: bool) -> Mask:
    """The rows whose error is far beyond both the typical one and their neighbours'.

    A stretch where the formula is wrong has no such rows. While the other errors are `patterned`, the formula
    is itself in doubt, so a row must be off by much more, or by much of the target's `spread`.
    """
    sizes = np.abs(np.nan_to_num(errors - np.median(errors)))
    typical = max(MAD_TO_SIGMA * float(np.median(sizes)), 1e-9 * spread)
    suspects = np.flatnonzero(sizes > OUTLIER_SIGMAS * typical)
    found = np.zeros(len(errors), bool)
    if 0 < len(suspects) <= 3 * MAX_OUTLIER_SHARE * len(errors) and len(errors) > 2 * NEIGHBOURS:
        local = MAD_TO_SIGMA * np.median(sizes[neighbours(points, suspects, NEIGHBOURS)], axis=1)
        doubtful = patterned & (sizes[suspects] < spread)
        found[suspects] = sizes[suspects] > np.where(doubtful, 5, 0.7) * OUTLIER_SIGMAS * np.maximum(local, typical)
    return found & (found.mean() <= MAX_OUTLIER_SHARE)
