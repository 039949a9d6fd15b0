"""What the residuals of neighbouring rows say: the noise floor without a model, and the effective sample size.

Noise is what neighbours do not share (Rice, Ann. Statist. 12, 1984). What they do share is the model's fault.
"""

import numpy as np

from kanphys.arrays import Array, Indices

# Neighbours are sought among so many rows. More would see finer patterns, at a cost that grows with the square.
REFERENCE_ROWS = 1500
# The distances of so many rows stay in the cache.
BLOCK_ROWS = 48
# A pattern of any length still says something about shape. With fewer rows a plane beats a far closer curve.
FEWEST_EFFECTIVE_ROWS = 30.0
# A correlation within so many standard errors of 0 is chance.
CHANCE_SIGMAS = 2.5


def even_sample(rows: int, most: int) -> Indices:
    """At most `most` of so many `rows`, evenly spaced."""
    return np.arange(0, rows, max(-(-rows // most), 1))


def nearest(points: Array, rows: Indices, count: int) -> Indices:
    """For each of `rows`, its `count` nearest others among an even sample of `points` (rows, coordinates)."""
    reference = even_sample(len(points), REFERENCE_ROWS)
    ordered = np.sort(points[reference], axis=0)

    def ranks(chosen: Indices) -> Array:
        # Ranks put every coordinate on one scale, however skewed it is. The rows' order breaks ties, so that among
        # repeats of one point no single row is everyone's neighbour.
        places = [np.searchsorted(*pair) for pair in zip(ordered.T, points[chosen].T, strict=True)]
        return np.array([*places, chosen / len(points)]).T

    # The squared distance, but for what each row's own place adds to all of them.
    others, own = ranks(reference), np.c_[ranks(rows), np.ones(len(rows))]
    weights, selves = np.vstack([-2 * others.T, np.sum(others**2, axis=1)]), np.searchsorted(reference, rows)
    found = np.empty((len(rows), count), np.int64)
    for first in range(0, len(rows), BLOCK_ROWS):
        block = slice(first, first + BLOCK_ROWS)
        distances, places = own[block] @ weights, selves[block].clip(max=len(reference) - 1)
        distances[np.arange(len(places)), places] += np.where(reference[places] == rows[block], np.inf, 0)
        found[block] = distances.argmin(axis=1)[:, None] if count == 1 else np.argpartition(distances, count)[:, :count]
    return reference[found]


def pairs_of(points: Array) -> tuple[Indices, Indices]:
    """An even sample of the rows, and the nearest neighbour of each."""
    rows = even_sample(len(points), REFERENCE_ROWS)
    return rows, nearest(points, rows, 1)[:, 0]


def shared_part(residuals: Array, pairs: tuple[Indices, Indices] | None = None) -> float:
    """The correlation of `residuals` between `pairs` of neighbours, or else from one row to the next.

    One minus this is the noise floor, as a share of the residuals' variance.
    """
    if len(residuals) < 3:
        return 0.0
    # Clipped, so that a few large residuals neither fake a pattern nor hide one.
    clipped = residuals.clip(*np.quantile(residuals, [0.05, 0.95]))
    clipped = clipped - clipped.mean()
    here, beside = (clipped[1:], clipped[:-1]) if pairs is None else (clipped[pairs[0]], clipped[pairs[1]])
    power = np.linalg.norm(here) * np.linalg.norm(beside)
    correlation = min(float(here @ beside / power), 1.0) if power > 0 else 0.0
    return correlation if correlation > CHANCE_SIGMAS / len(here) ** 0.5 else 0.0


def effective_sample_size(rows: int, correlation: float, fewest: float = FEWEST_EFFECTIVE_ROWS) -> float:
    """n (1 − ρ)/(1 + ρ), after Bayley and Hammersley (1946), but no less than `fewest`."""
    return max(rows * (1 - correlation) / (1 + correlation), min(rows, fewest))
