"""The predictor, a sum of product nodes over two layers of spline edges, and where the edges' knots lie.

    hidden node m:  u_m = Σ_j a_mj w_j(x_j)
    product k:      (Σ_j φ_kj(x_j) + Σ_m ψ_km(u_m)) · Σ_j χ_kj(x_j)

Every edge is a spline of degree one, given by its values at its knots. A product's first factor is its wide one, and
the second, which sees only the inputs, its narrow one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kanphys.arrays import Array

# Rows that are evaluated, or learned, at a time: more are faster, and take more memory.
BLOCK_ROWS = 20_000
# Random rows over which an input's partial dependence is averaged.
EFFECT_ROWS = 200
# Knots in all grids of the inputs, of the hidden nodes, and of both after any number of updates. The penalty keeps
# edges smooth, so more knots cost only time and the size of the saved model.
INPUT_KNOTS, HIDDEN_KNOTS, MOST_KNOTS = 240, 3200, 12_000
# A hidden node's knots within the rows' range, at most, and beyond each of its ends.
NODE_KNOTS, MARGIN_KNOTS = 160, 2
# How far quantile knots are moved into the tails, where rows are few but peaks matter. Above 1/2π they would cross.
TAIL_SHIFT = 0.12


@dataclass(frozen=True)
class InnerLayer:
    """One learned shape for each input, which every hidden node takes at its own weight (Sprecher, 1965)."""

    knots: list[Array]
    values: list[Array]
    weights: Array
    """`[inputs, hidden nodes]`"""
    rounding: float
    """The distance below which the outer edges are smooth, in the hidden nodes' unit."""

    def nodes(self, inputs: Array) -> Array:
        """The `inputs` `[rows, inputs]`, followed by the hidden nodes."""
        shapes = [_continued(x, *edge) for x, *edge in zip(inputs.T, self.knots, self.values, strict=True)]
        return np.hstack([inputs, np.column_stack(shapes) @ self.weights])


@dataclass(frozen=True)
class Network:
    """`knots` has one grid for each input and hidden node. `factors` holds the edges' values at all those knots."""

    inner: InnerLayer
    knots: list[Array]
    factors: Array
    """`[knots, products, 2]`, in the target's standard deviations."""
    mean: float
    scale: float
    slopes: Array
    """`[2, inputs]`: how the prediction goes on below and above each input's grid."""

    @property
    def box(self) -> Array:
        """`[2, inputs]`: the lowest and the highest value that was learned of each input."""
        return np.array([knots[[0, -1]] for knots in self.knots[: len(self.inner.knots)]]).T

    def predict(self, inputs: Array) -> Array:
        """The target at each row of `inputs` `[rows, inputs]`. Beyond the grid it goes on as a straight line."""
        blocks = [self._block(inputs[first : first + BLOCK_ROWS]) for first in range(0, len(inputs), BLOCK_ROWS)]
        return np.concatenate([np.zeros(0), *blocks])

    def partial_dependence(self) -> list[Array]:
        """For each input, `[2, knots]`: its knots, and the mean prediction there while the other inputs vary."""
        grids, random = self.knots[: len(self.inner.knots)], np.random.default_rng(0)
        others = np.column_stack([random.choice(knots, EFFECT_ROWS) for knots in grids])
        return [np.array([knots, self.means_at(others, index, knots)]) for index, knots in enumerate(grids)]

    def means_at(self, inputs: Array, index: int, values: Array) -> Array:
        """The mean prediction over the rows of `inputs`, with input number `index` set to each of `values`."""
        points = np.tile(inputs, (len(values), 1))
        points[:, index] = np.repeat(values, len(inputs))
        return self.predict(points).reshape(len(values), -1).mean(1)

    def _block(self, inputs: Array) -> Array:
        inside = np.clip(inputs, *self.box)
        factors = splines(self.inner.nodes(inside), self.knots) @ self.factors.reshape(len(self.factors), -1)
        beyond = inputs - inside
        trend = (beyond * np.where(beyond < 0, *self.slopes)).sum(1)
        return self.mean + self.scale * (factors[:, ::2] * factors[:, 1::2]).sum(1) + trend


def splines(nodes: Array, knots: Sequence[Array]) -> sparse.csr_array:
    """`[rows, knots]`: the B-splines of all grids side by side, at `nodes` `[rows, grids]`. They end level."""
    sizes = np.array([len(grid) for grid in knots])
    place = np.column_stack([np.interp(x, grid, np.arange(len(grid))) for x, grid in zip(nodes.T, knots, strict=True)])
    left = place.astype(np.int32)
    columns = np.stack([left, np.minimum(left + 1, sizes - 1)], axis=2) + (np.cumsum(sizes) - sizes)[:, None]
    shares = np.stack([1 - (place - left), place - left], axis=2)
    starts = np.arange(len(nodes) + 1) * 2 * len(knots)
    return sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(nodes), sizes.sum()))


def _continued(x: Array, knots: Array, values: Array) -> Array:
    """A spline that keeps its mean slope beyond its ends, where later rows may fall."""
    span = knots[-1] - knots[0]
    slope = (values[-1] - values[0]) / span if span else 0.0
    return np.interp(x, knots, values) + slope * (x - np.clip(x, knots[0], knots[-1]))


def spread_knots(values: Array, intervals: int) -> Array:
    """Knots at quantiles of `values`, with extra ones in the tails. Few distinct values get a knot each."""
    distinct = np.unique(values)
    if len(distinct) <= intervals + 1:
        return distinct
    shares = np.linspace(0, 1, intervals + 1)
    return np.unique(np.quantile(distinct, shares - TAIL_SHIFT * np.sin(2 * np.pi * shares) * (shares < 1)))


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
        even = np.linspace(node.min(), node.max(), min(HIDDEN_KNOTS // hidden - 2 * MARGIN_KNOTS, NODE_KNOTS))
        knots.append(widened(np.unique(even), low, high, MARGIN_KNOTS))
    return knots


def wider_knots(knots: list[Array], nodes: Array) -> list[Array]:
    """The grids, reaching `nodes` `[rows, grids]`. Knots are only added, so that nothing learned is lost."""
    room = MOST_KNOTS - sum(map(len, knots))
    most = int(np.clip(room // (8 * len(knots)), 1, NODE_KNOTS // 2))
    return [widened(grid, node.min(), node.max(), most) for grid, node in zip(knots, nodes.T, strict=True)]
