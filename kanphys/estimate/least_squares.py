"""Least squares for a few unknowns on any number of rows: linear, and by Levenberg-Marquardt (Moré, 1978)."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from kanphys.arrays import Array

Linearize = Callable[[Array], tuple[Array, Array]]
# The same with a function for the Jacobian, which a refused step does not call.
LazyLinearize = Callable[[Array], tuple[Array, Callable[[], Array]]]

# A direction in which the scaled Jacobian is this much weaker than in its strongest is not determined.
RANK_TOLERANCE = 1e-13
BLOCK_ROWS = 50_000
# So many Jacobians are kept: enough to outlast the steps that a round refuses.
MEMOISED = 8


def linear_least_squares(columns: Array, targets: Array) -> Array:
    """The coefficients of `columns`, whatever their scales, for one target or for a column of them each."""
    scales = np.linalg.norm(columns, axis=0)
    scales[scales == 0] = np.inf
    return (np.linalg.lstsq(columns / scales, targets, rcond=RANK_TOLERANCE)[0].T / scales).T


def projected_out(columns: Array, targets: Array) -> Array:
    """The residuals of `linear_least_squares`."""
    return targets - columns @ linear_least_squares(columns, targets)


def memoised(linearize: Linearize) -> Linearize:
    """For a fit in rounds, each of which starts at values that the last has tried."""
    by_value = lru_cache(MEMOISED)(lambda *values: linearize(np.array(values)))
    return lambda values: by_value(*values.tolist())


def least_squares(
    linearize: Linearize, start: Array, steps: int = 50, bounds: tuple[Array, Array] | None = None
) -> Array:
    """The minimum of the squared residuals that is nearest to `start`, within the lowest and highest `bounds`."""

    def lazily(values: Array) -> tuple[Array, Callable[[], Array]]:
        residuals, jacobian = linearize(values)
        return residuals, lambda: jacobian

    values = levenberg_marquardt(lazily, start, steps)
    if bounds is None or np.all((bounds[0] <= values) & (values <= bounds[1])):
        return values
    from scipy import optimize

    inside = min((np.clip(point, *bounds) for point in (start, values)), key=lambda point: cost(linearize, point))
    if math.isinf(cost(linearize, inside)):
        return inside
    with np.errstate(all="ignore"):
        return optimize.least_squares(
            lambda trial: linearize(trial)[0],
            inside,
            lambda trial: np.nan_to_num(linearize(trial)[1], posinf=0, neginf=0),
            bounds,
            method="dogbox",
            x_scale="jac",
            ftol=1e-14,
            xtol=1e-14,
            gtol=None,
            max_nfev=max(steps, 1),
        ).x


def cost(linearize: Linearize, values: Array) -> float:
    """The sum of the squared residuals, which is infinite where they are undefined."""
    with np.errstate(all="ignore"):
        residuals = linearize(values)[0]
        return float(np.nan_to_num(residuals @ residuals, nan=math.inf, posinf=math.inf))


def levenberg_marquardt(
    linearize: LazyLinearize, start: Array, steps: int, tolerance: float = 0.0, radius: float | None = None
) -> Array:
    """It tries the undamped step first, so that a linear problem takes one.

    It solves by SVD of the scaled Jacobian, which copes with redundant constants and with any scale of them.
    Unknowns that share one scale need no scaling, and may have a `radius` that no step exceeds. The search ends with
    a step that lowers the sum of squares by less than `tolerance`.
    """
    with np.errstate(all="ignore"):
        values, (residuals, jacobian) = start, linearize(start)
        lowest, damping, scales = residuals @ residuals, 0.0, np.zeros(len(start))
        for _ in range(steps if math.isfinite(lowest) else 0):
            factor = triangular(jacobian(), residuals)
            scales = np.maximum(scales, 1.0 if radius else np.linalg.norm(factor[:, :-1], axis=0))
            if not np.isfinite(scales).all() or not scales.any():
                break
            divisors = np.where(scales > 0, scales, 1.0)
            left, strengths, directions = np.linalg.svd(factor[:, :-1] / divisors, full_matrices=False)
            kept = strengths > RANK_TOLERANCE * strengths[0]
            projected, strengths, directions = (factor[:, -1] @ left)[kept], strengths[kept], directions[kept]
            if projected @ projected <= 1e-15 * lowest:
                break
            while True:
                step = (projected * strengths / (strengths**2 + damping)) @ directions / divisors
                if np.all(np.abs(step) <= 1e-14 * np.abs(values)) or not damping < 1e10:
                    return values
                if radius is None or step @ step <= radius**2:
                    trial = linearize(values - step)
                    if (trial_cost := trial[0] @ trial[0]) < lowest:
                        break
                damping = 4 * damping if damping else max(strengths[-1] ** 2, 1e-10)
            if lowest - trial_cost < tolerance:
                return values - step
            values, (residuals, jacobian), lowest = values - step, trial, trial_cost
            damping = damping / 5 if damping > 1e-3 * strengths[-1] ** 2 else 0.0
    return values


def triangular(jacobian: Array, errors: Array) -> Array:
    """R of the QR decomposition of [jacobian, errors]: all that least squares needs, in a few rows.

    An undefined derivative, as of √x at 0, counts as 0.
    """
    factor = np.zeros((0, jacobian.shape[1] + 1))
    for first in range(0, len(errors), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        block = np.column_stack([jacobian[rows], errors[rows]])
        block[~np.isfinite(block)] = 0.0
        factor = np.asarray(np.linalg.qr(np.vstack([factor, block]), mode="r"))
    return factor
