"""Learning the inner edges, and the hidden nodes' weights."""

import numpy as np

from kanphys.arrays import Array
from kanphys.predictor.grids import spread_knots
from kanphys.predictor.network import InnerLayer
from kanphys.predictor.wide_limit import WideLimit

ROWS, INTERVALS, MOST_NODES = 640, 8, 96
FAR = 3.0


def learn_inner_layer(inputs: Array, target: Array, apart: Array | None, random: np.random.Generator) -> InnerLayer:
    """From `inputs` `[rows, inputs]` in random order, and a `target` of mean 0 and variance 1.

    `apart` says how far each two of the first `ROWS` rows lie apart in time, from 0 to 1.
    """
    knots = [spread_knots(column, INTERVALS) for column in inputs.T]
    # Each ramp climbs from 0 to 1 across one interval, so an edge is a sum of ramps with positive heights.
    ramps = np.zeros((min(len(target), ROWS), len(knots), INTERVALS))
    log_widths = np.zeros(ramps.shape[1:])
    for index, each in enumerate(knots):
        if len(widths := np.diff(each)):
            ramps[:, index, : len(widths)] = np.clip((inputs[:ROWS, index, None] - each[:-1]) / widths, 0, 1)
            log_widths[index, : len(widths)] = np.log(widths) - np.log(widths).mean()
    heights, rounding = WideLimit(ramps, log_widths, target[:ROWS], apart).likeliest()
    # Beyond a few lengths nothing is shared, so a higher step would only thin out the hidden nodes' grids.
    heights = np.minimum(heights, np.sqrt(FAR**2 + 2 * FAR * rounding))
    values = [np.append(0, np.cumsum(row))[: len(each)] for row, each in zip(heights, knots, strict=True)]
    return InnerLayer(knots, values, _directions((ramps * heights).sum(2).std(0), random), rounding)


def _directions(spreads: Array, random: np.random.Generator) -> Array:
    """Weights `[inputs, nodes]` that cover the inputs that matter evenly. More such inputs get more nodes."""
    reach = np.minimum(3 * spreads / np.clip(spreads.max(), 1e-300, 1), 1) + 1e-6
    dimension = reach.sum() ** 2 / (reach @ reach)
    count = int(np.clip(2.2 * dimension**2, 1, MOST_NODES))
    candidates = random.normal(size=(30 * count, len(spreads))) * reach
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    chosen, nearness = [0], np.zeros(len(candidates))
    for _ in range(count - 1):
        nearness = np.maximum(nearness, np.abs(candidates @ candidates[chosen[-1]]))
        chosen.append(int(nearness.argmin()))
    # A projection shortens distances by the root of the dimension.
    return candidates[chosen].T * np.sqrt(dimension)
