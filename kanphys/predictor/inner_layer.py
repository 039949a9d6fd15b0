"""The inner edges, learned as the input warping of a Gaussian process, and the hidden nodes' weights.

With endlessly many hidden nodes the predictor is a Gaussian process in its inner edges' values (Neal, 1996). Its
marginal likelihood says how much each input matters, where, and how smoothly, without the local minima of a finite
layer. Two additions keep inputs out of the hidden layer that do not belong there:

- The process is multiplied by exp(a line in each input), as in a product node, for inputs that only scale the target.
- A share of it may drift with time. Otherwise any input that changes slowly would serve as a calendar.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from kanphys.arrays import Array
from kanphys.predictor.network import InnerLayer, spread_knots

# The Gaussian process costs the cube of its rows, and has a parameter for each interval of each input.
GP_ROWS, INTERVALS = 640, 8
# Hidden nodes for each squared effective dimension, and in all. More approach the limit, at the cost of knots.
NODES_PER_DIMENSION, MOST_NODES = 2.2, 96
# Rows this many length scales apart are as good as uncorrelated.
FAR = 3.0
# Evaluations of the likelihood. The outer edges make up for what more of them would gain.
STEPS = 30
# The priors' standard deviations: of the lines' slopes, and of the logarithm of an edge's slope in one interval.
TILT_PRIOR, BEND_PRIOR = 0.25, 0.2


def learn_inner_layer(
    inputs: Array, target: Array, separations: Array | None, random: np.random.Generator
) -> InnerLayer:
    """From `inputs` `[rows, inputs]` in random order, and a `target` of mean 0 and variance 1.

    `separations` says how far each two of the first `GP_ROWS` rows lie apart in time, from 0 to 1.
    """
    knots = [spread_knots(column, INTERVALS) for column in inputs.T]
    # Each ramp climbs from 0 to 1 across one interval, so an edge is a sum of ramps with positive heights.
    ramps = np.zeros((min(len(target), GP_ROWS), len(knots), INTERVALS))
    log_widths = np.zeros(ramps.shape[1:])
    for index, grid in enumerate(knots):
        if len(widths := np.diff(grid)):
            ramps[:, index, : len(widths)] = np.clip((inputs[:GP_ROWS, index, None] - grid[:-1]) / widths, 0, 1)
            log_widths[index, : len(widths)] = np.log(widths) - np.log(widths).mean()
    heights, rounding = WarpedProcess(ramps, log_widths, target[:GP_ROWS], separations).optimum()
    # Beyond a few lengths nothing is shared, so a higher step would only thin out the hidden nodes' grids.
    heights = np.minimum(heights, np.sqrt(FAR**2 + 2 * FAR * rounding))
    values = [np.append(0, np.cumsum(row))[: len(grid)] for row, grid in zip(heights, knots, strict=True)]
    return InnerLayer(knots, values, _directions((ramps * heights).sum(2).std(0), random), rounding)


def _directions(spreads: Array, random: np.random.Generator) -> Array:
    """Weights `[inputs, nodes]` that cover the inputs that matter evenly. More such inputs get more nodes."""
    relevance = np.minimum(3 * spreads / np.clip(spreads.max(), 1e-300, 1), 1) + 1e-6
    dimension = relevance.sum() ** 2 / (relevance @ relevance)
    count = int(np.clip(NODES_PER_DIMENSION * dimension**2, 1, MOST_NODES))
    candidates = random.normal(size=(30 * count, len(spreads))) * relevance
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    chosen, cosines = [0], np.zeros(len(candidates))
    for _ in range(count - 1):
        cosines = np.maximum(cosines, np.abs(candidates @ candidates[chosen[-1]]))
        chosen.append(int(cosines.argmin()))
    # A projection shortens distances by the root of the dimension.
    return candidates[chosen].T * np.sqrt(dimension)


def covariance(distance: Array, rounding: float) -> Array:
    """Exponential for a `rounding` of 0, which suits rough functions, and Gaussian for a large one."""
    return np.exp(rounding - np.hypot(distance, rounding))


class WarpedProcess:
    """An inner edge is `ramps` `[rows, inputs, intervals]` times heights. `log_widths` are those of the intervals."""

    def __init__(self, ramps: Array, log_widths: Array, target: Array, separations: Array | None) -> None:
        self.ramps, self.log_widths, self.target, self.separations = ramps, log_widths, target, separations
        ranks = ramps.sum(2)
        self.start = 1 / (ranks.std(0) + 0.1) / np.sqrt(ranks.shape[1])
        self.lines = (ranks - ranks.mean(0)) * self.start

    def optimum(self) -> tuple[Array, float]:
        """The ramps' heights and the rounding that maximise the posterior."""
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
        best = optimize.minimize(
            self.negative_log_posterior, first, jac=True, bounds=optimize.Bounds(*bounds), options=options
        ).x
        return self._heights(best), float(np.exp(best[0]))

    def _parts(self, parameters: Array) -> list[Array]:
        """The process's own four numbers, then each input's size, power and tilt, and last the bends."""
        return np.split(parameters, 4 + len(self.start) * np.arange(4))

    def _heights(self, parameters: Array) -> Array:
        # A power of 1 makes the edge straight, and 0 makes it the input's rank, which suits a skewed input.
        _, sizes, powers, _, bends = self._parts(parameters)
        logs = sizes[:, None] + powers[:, None] * self.log_widths + BEND_PRIOR * bends.reshape(self.log_widths.shape)
        return self.start[:, None] * np.exp(logs)

    def negative_log_posterior(self, parameters: Array) -> tuple[float, Array]:
        """Minus the log posterior, with the best overall variance, and its gradient."""
        kernel_parameters, _, _, tilts, bends = self._parts(parameters)
        (rounding, noise, size, rate), heights = np.exp(kernel_parameters), self._heights(parameters)
        points, gains = (self.ramps * heights).sum(2), np.exp(TILT_PRIOR * self.lines @ tilts)
        radius = np.sqrt(cdist(points, points, "sqeuclidean") + rounding**2)
        level = np.outer(gains, gains)
        kernel = np.exp(rounding - radius) * level
        if self.separations is not None:
            drifting = kernel * size * np.exp(-rate * self.separations)
            kernel += drifting
        value, kernel_gradient = _negative_log_evidence(kernel + level + 1, noise, self.target)
        weighted = kernel_gradient * kernel
        distance_weights = weighted / radius
        height_gradient = (
            np.einsum("ri,rik->ik", distance_weights @ points - distance_weights.sum(1)[:, None] * points, self.ramps)
            * heights
        )
        parameter_gradient = [
            rounding * (weighted.sum() - rounding * distance_weights.sum()),
            noise * kernel_gradient.trace(),
            0,
            0,
        ]
        if self.separations is not None:
            drifting *= kernel_gradient
            parameter_gradient[2:] = drifting.sum(), -rate * np.vdot(drifting, self.separations)
        gradient = [
            np.array(parameter_gradient) / 2,
            height_gradient.sum(1),
            (height_gradient * self.log_widths).sum(1),
            TILT_PRIOR * (weighted.sum(1) + gains * (kernel_gradient @ gains)) @ self.lines + tilts,
            BEND_PRIOR * height_gradient.ravel() + bends,
        ]
        return value + float(bends @ bends + tilts @ tilts) / 2, np.concatenate(gradient)


def _negative_log_evidence(kernel: Array, noise: float, target: Array) -> tuple[float, Array]:
    """Minus the log marginal likelihood, and twice its derivative by `kernel`."""
    rows = len(target)
    kernel.flat[:: rows + 1] += noise
    cholesky = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    solved = linalg.cho_solve((cholesky, True), target, check_finite=False)
    variance = target @ solved / rows + 1e-12
    value = rows / 2 * np.log(variance) + np.log(cholesky.diagonal()).sum()
    half = linalg.lapack.dpotri(cholesky, lower=True, overwrite_c=True)[0]
    half.flat[:: rows + 1] /= 2
    return value, half.T + half - np.outer(solved / variance, solved)
