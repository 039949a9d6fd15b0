"""The covariance of least-squares estimates when the errors are correlated from row to row."""

import numpy as np

from kanphys.arrays import Array

# The errors' power is taken as level over bands of at least this many cosines, which widen by this factor.
NARROWEST, WIDENING = 6, 1.5
# Bands that differ no more than they would this often by chance have one level.
CHANCE = 0.05


def error_covariance(errors: Array, basis: Array) -> Array | None:
    """Qᵀ Σ Q for the orthonormal `basis` Q of a fit that left `errors` of covariance Σ; None if they tell nothing.

    Cosines nearly diagonalise the Σ of any stationary series, so its spectrum is all that is needed. It is taken as
    that of a first-order process, corrected band by band for drift, daily cycles and noise. On a long series the
    `basis` may be that of every n-th row.
    """
    from scipy.fft import dct
    from scipy.special import chdtrc

    rows, count = len(errors), len(basis)
    if count < 2 * NARROWEST or not errors @ errors > 0:
        return None
    # Fitting takes some of the errors' memory with it: about (1 + 3ρ)/n for a mean (Kendall, Biometrika 41, 1954).
    memory = max(float(errors[1:] @ errors[:-1] / (errors @ errors)), 0.0)
    memory = min(memory + (1 + 3 * memory) / rows, 1 - 2 / rows)
    shape = 1 / (1 + memory**2 - 2 * memory * np.cos(np.pi * np.arange(count) / rows))
    edges = [0]
    while (edge := max(edges[-1] + NARROWEST, round(edges[-1] * WIDENING))) <= count - NARROWEST:
        edges.append(edge)
    waves = dct(basis, axis=0, norm="ortho")
    power = np.add.reduceat(dct(errors, norm="ortho")[:count] ** 2 / shape, edges)
    # The fit has taken its share of each cosine out of the errors.
    free = np.maximum(np.add.reduceat(1 - np.sum(waves**2, axis=1), edges), 1.0)
    bartlett = free @ np.log(power.sum() / free.sum() * free / power)
    if chdtrc(len(edges) - 1, bartlett) > CHANCE:
        levels = np.full(count, power.sum() / free.sum())
    else:
        # A level from few cosines is itself uncertain. Its mean, given them, widens an interval as Student's t does.
        levels = np.repeat(power / np.maximum(free - 2, 1), np.diff([*edges, count]))
    return np.asarray(waves.T @ ((levels * shape)[:, None] * waves))
