"""Where an edge's knots lie. Later rows only add knots, so that nothing learned is lost to a new grid."""

import math

import numpy as np

from kanphys.arrays import Array
from kanphys.predictor.network import BLOCK_ROWS, InnerLayer

INPUT_KNOTS, HIDDEN_KNOTS, MOST_KNOTS = 240, 3200, 12_000
"""In all the grids of the inputs, of the hidden nodes, and of both after any number of updates."""
MARGIN_KNOTS, FINEST = 2, 160


def spread_knots(values: Array, intervals: int) -> Array:
    """Knots at quantiles of `values`, with extra ones in the tails. Few distinct values get a knot each."""
    distinct = np.unique(values)
    if len(distinct) <= intervals + 1:
        return distinct
    shares = np.linspace(0, 1, intervals + 1)
    return np.unique(np.quantile(distinct, shares - 0.12 * np.sin(2 * np.pi * shares) * (shares < 1)))


def widened(knots: Array, low: float, high: float, most: int) -> Array:
    """`knots` and as many more, up to `most` at each end, as reach `low` and `high` at their mean spacing."""
    spacing = (knots[-1] - knots[0]) / max(len(knots) - 1, 1)

    def beyond(end: float, goal: float) -> Array:
        count = most if abs(goal - end) > most * spacing else math.ceil(abs(goal - end) / (spacing or 1))
        return np.linspace(end, goal, count + 1)[1:]

    return np.unique([*beyond(knots[0], min(low, knots[0])), *knots, *beyond(knots[-1], max(high, knots[-1]))])


def first_knots(inner: InnerLayer, inputs: Array) -> list[Array]:
    """The grids of the inputs and of the hidden nodes, for a first training on `inputs` `[rows, inputs]`."""
    count, hidden = inner.weights.shape
    knots = [spread_knots(column, int(np.clip(INPUT_KNOTS // count, 6, 64))) for column in inputs.T]
    # No row need lie in a corner of the inputs' box, but a later one may.
    ends = np.array([values[[0, -1]] for values in inner.values]).T[:, :, None] * inner.weights
    nodes = inner.nodes(inputs[:BLOCK_ROWS]).T[count:]
    for node, low, high in zip(nodes, ends.min(0).sum(0), ends.max(0).sum(0), strict=True):
        even = np.linspace(node.min(), node.max(), min(HIDDEN_KNOTS // hidden - 2 * MARGIN_KNOTS, FINEST))
        knots.append(widened(np.unique(even), low, high, MARGIN_KNOTS))
    return knots


def wider_knots(knots: list[Array], nodes: Array) -> list[Array]:
    """The grids, reaching `nodes` `[rows, grids]`. The more knots they have, the fewer are added."""
    room = MOST_KNOTS - sum(map(len, knots))
    most = int(np.clip(room // (8 * len(knots)), 1, FINEST // 2))
    return [widened(each, node.min(), node.max(), most) for each, node in zip(knots, nodes.T, strict=True)]
