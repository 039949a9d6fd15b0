"""What models without a formula achieve on the same rows: a plane, and gradient-boosted trees.

The trees are grown here: importing scikit-learn's takes 0.8 s, against 0.03 s for all of these.
"""

from collections.abc import Callable

import numpy as np

from kanphys.arrays import Array, Indices

Model = Callable[[Array, Array, Array], Array]

TREES = 100
DEPTH = 5
BINS = 64
RATE = 0.15
LEAF_ROWS = 5


def plane(inputs: Array, target: Array) -> tuple[float, Array]:
    """The intercept and the coefficients of the least-squares plane, for `inputs` as (rows, inputs)."""
    centre, scale = inputs.mean(axis=0), np.ptp(inputs, axis=0)
    scale[scale == 0] = 1.0
    coefficients = np.linalg.lstsq((inputs - centre) / scale, target - target.mean())[0] / scale
    return float(target.mean() - centre @ coefficients), coefficients


def linear(train: Array, target: Array, test: Array) -> Array:
    """The plane through the rows of `train`, at the rows of `test`."""
    intercept, coefficients = plane(train, target)
    return intercept + test @ coefficients


def boosting(train: Array, target: Array, test: Array) -> Array:
    """Trees fitted one after another to what the others leave of `target`, at the rows of `test`."""
    edges = np.quantile(train, np.linspace(0, 1, BINS + 1)[1:-1], axis=0).T
    both = np.vstack([train, test])
    bins = np.array([np.searchsorted(cuts, column) for cuts, column in zip(edges, both.T, strict=True)]).T
    rows, smallest = len(target), min(LEAF_ROWS, max(len(target) // 20, 1))
    predicted = np.full(len(both), target.mean())
    for _ in range(TREES):
        residuals = target - predicted[:rows]
        leaves = np.zeros(len(both), dtype=np.int64)
        for depth in range(DEPTH):
            column, cut = _best_splits(bins[:rows], residuals, leaves[:rows], 2**depth, smallest)
            leaves = 2 * leaves + (bins[np.arange(len(both)), column[leaves]] > cut[leaves])
        sums, counts = (np.bincount(leaves[:rows], weights, 2**DEPTH) for weights in (residuals, None))
        predicted += RATE * (sums / np.maximum(counts, 1))[leaves]
    return predicted[rows:]


def _best_splits(
    bins: Indices, residuals: Array, leaves: Indices, count: int, smallest: int
) -> tuple[Indices, Indices]:
    """For each of `count` leaves, the column and the last bin on the left that lower the squared error most."""
    columns = bins.shape[1]
    cells = ((leaves[:, None] * columns + np.arange(columns)) * BINS + bins).ravel()
    sums, sizes = (
        np.bincount(cells, weights, count * columns * BINS).reshape(count, columns, BINS).cumsum(axis=2)
        for weights in (residuals.repeat(columns), None)
    )
    other_sums, other_sizes = sums[..., -1:] - sums, sizes[..., -1:] - sizes
    gains = sums**2 / np.maximum(sizes, 1) + other_sums**2 / np.maximum(other_sizes, 1)
    gains = np.where((sizes >= smallest) & (other_sizes >= smallest), gains, -1).reshape(count, -1)
    column, cut = np.divmod(gains.argmax(axis=1), BINS)
    return column, np.where(gains.max(axis=1) < 0, BINS, cut)
