"""The predictor with endlessly many hidden nodes: a Gaussian process in its inner edges' values (Neal, 1996).

Its marginal likelihood says how much each input matters, where, and how smoothly, without the local minima of a
finite layer. Two additions keep inputs out of the hidden layer that do not belong there:

- The process is multiplied by exp(a line in each input), as in a product node, for inputs that only scale the target.
- A share of it may drift with time. Otherwise any input that changes slowly would serve as a calendar.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from kanphys.arrays import Array

STEPS = 30
TILTING, BENDING = 0.25, 0.2
"""The priors' standard deviations: of the lines' slopes, and of the logarithm of an edge's slope in one interval."""


def covariance(distance: Array, rounding: float) -> Array:
    """Exponential for a `rounding` of 0, which suits rough functions, and Gaussian for a large one."""
    return np.exp(rounding - np.hypot(distance, rounding))


class WideLimit:
    """An inner edge is `ramps` `[rows, inputs, intervals]` times heights. `log_widths` are those of the intervals."""

    def __init__(self, ramps: Array, log_widths: Array, target: Array, apart: Array | None) -> None:
        self.ramps, self.log_widths, self.target, self.apart = ramps, log_widths, target, apart
        ranks = ramps.sum(2)
        self.start = 1 / (ranks.std(0) + 0.1) / np.sqrt(ranks.shape[1])
        self.lines = (ranks - ranks.mean(0)) * self.start

    def likeliest(self) -> tuple[Array, float]:
        """The ramps' heights, and the rounding."""
        inputs = len(self.start)
        starts_and_bounds = [
            (-1.2, -4, 2),  # log rounding
            (-3, -11, 3),  # log noise
            (-1, -12, 5),  # log size of the drift
            (3, 1.5, 8),  # log rate of the drift
            *[(0, -6, 4)] * inputs,
            *[(0.5, 0, 1)] * inputs,
            *[(0, -5, 5)] * (inputs + self.log_widths.size),
        ]
        first, *bounds = np.array(starts_and_bounds).T
        options = {"maxfun": STEPS, "ftol": 1e-4}
        best = optimize.minimize(self.cost, first, jac=True, bounds=optimize.Bounds(*bounds), options=options).x
        return self._heights(best), float(np.exp(best[0]))

    def _parts(self, free: Array) -> list[Array]:
        """The process's own four numbers, then each input's size, power and tilt, and last the bends."""
        return np.split(free, 4 + len(self.start) * np.arange(4))

    def _heights(self, free: Array) -> Array:
        # A power of 1 makes the edge straight, and 0 makes it the input's rank, which suits a skewed input.
        _, sizes, powers, _, bends = self._parts(free)
        logs = sizes[:, None] + powers[:, None] * self.log_widths + BENDING * bends.reshape(self.log_widths.shape)
        return self.start[:, None] * np.exp(logs)

    def cost(self, free: Array) -> tuple[float, Array]:
        """Minus the log posterior, with the best overall variance, and its gradient."""
        own, _, _, tilts, bends = self._parts(free)
        (rounding, noise, size, rate), heights = np.exp(own), self._heights(free)
        points, gains = (self.ramps * heights).sum(2), np.exp(TILTING * self.lines @ tilts)
        radius = np.sqrt(cdist(points, points, "sqeuclidean") + rounding**2)
        level = np.outer(gains, gains)
        kernel = np.exp(rounding - radius) * level
        if self.apart is not None:
            drifting = kernel * size * np.exp(-rate * self.apart)
            kernel += drifting
        value, by_kernel = _evidence(kernel + level + 1, noise, self.target)
        weighted = by_kernel * kernel
        pull = weighted / radius
        by_heights = np.einsum("ri,rik->ik", pull @ points - pull.sum(1)[:, None] * points, self.ramps) * heights
        by_own = [rounding * (weighted.sum() - rounding * pull.sum()), noise * by_kernel.trace(), 0, 0]
        if self.apart is not None:
            drifting *= by_kernel
            by_own[2:] = drifting.sum(), -rate * np.vdot(drifting, self.apart)
        gradient = [
            np.array(by_own) / 2,
            by_heights.sum(1),
            (by_heights * self.log_widths).sum(1),
            TILTING * (weighted.sum(1) + gains * (by_kernel @ gains)) @ self.lines + tilts,
            BENDING * by_heights.ravel() + bends,
        ]
        return value + float(bends @ bends + tilts @ tilts) / 2, np.concatenate(gradient)


def _evidence(kernel: Array, noise: float, target: Array) -> tuple[float, Array]:
    """Minus the log marginal likelihood, and twice its derivative by `kernel`."""
    rows = len(target)
    kernel.flat[:: rows + 1] += noise
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    solved = linalg.cho_solve((factor, True), target, check_finite=False)
    variance = target @ solved / rows + 1e-12
    value = rows / 2 * np.log(variance) + np.log(factor.diagonal()).sum()
    half = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    half.flat[:: rows + 1] /= 2
    return value, half.T + half - np.outer(solved / variance, solved)
