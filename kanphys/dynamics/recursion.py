"""The linear recursion y(n) = Σ a(k) y(n − k) + f(n), over a series with gaps."""

import math

import numpy as np

from kanphys.arrays import Array, Indices

# A run from the steady state has settled once this share of its first error is left.
SETTLED_SHARE = 0.01
# Finding the poles takes the cube of the order.
MAX_ROOTS = 200


def held(column: Array, steps: int, history: Indices) -> Array:
    """`column` `steps` rows earlier. Before the first row, and before a gap's end, it stays at the value there."""
    return column[np.arange(len(column)) - np.minimum(history, steps)]


def with_steady_start(forcing: Array, feedback: Array, history: Indices) -> Array:
    """`forcing` (rows, series) plus what the rows before each gap's end feed back, if all was steady there.

    `feedback` holds a(1), a(2), ... as (lags, rows) or (lags, 1).
    """
    feedback = np.broadcast_to(feedback, (len(feedback), len(history)))
    early = np.flatnonzero(history < len(feedback))
    first = early - history[early]
    unreached = np.arange(1, len(feedback) + 1)[:, None] > history[early]
    share = np.sum(feedback[:, early] * unreached, axis=0) / (1 - feedback[:, first].sum(axis=0))
    started = np.array(forcing, order="F")
    started[early] += share[:, None] * forcing[first]
    return started


def respond(forcing: Array, feedback: Array, history: Indices) -> Array:
    """y for each column of `forcing`, with nothing fed back across a gap.

    The recursion is a banded triangular system, so LAPACK runs all its stretches and columns in one call.
    """
    from scipy.linalg.lapack import dtbtrs

    rows = len(history)
    feedback = np.broadcast_to(feedback, (len(feedback), rows))
    bands = np.zeros((len(feedback) + 1, rows), order="F")
    for steps in range(1, min(len(feedback) + 1, rows)):
        bands[steps, :-steps] = np.where(history[steps:] >= steps, -feedback[steps - 1, steps:], 0.0)
    return np.asarray(dtbtrs(bands, forcing, uplo="L", diag="U")[0])


def poles(feedback: Array) -> np.ndarray:
    return np.roots(np.r_[1.0, -feedback])


def slowest_decay(feedback: Array) -> float:
    """The longest time constant in steps; infinite if the recursion is not stable."""
    if not np.isfinite(feedback).all():
        return math.inf
    # For a long lag this bound is nearly as good as the poles.
    order = len(feedback)
    radius = np.abs(poles(feedback)).max() if order <= MAX_ROOTS else np.abs(feedback).sum() ** (1 / order)
    return math.inf if radius >= 1 else -1 / math.log(max(radius, 1e-300))


def settling_rows(feedback: Array, share: float = SETTLED_SHARE) -> float:
    """The rows after which only this `share` of an error in the starting state is left."""
    return -math.log(share) * slowest_decay(feedback)
