"""The predictor: a sum of product nodes over two layers of spline edges.

    hidden node m:  u_m = Σ_j a_mj w_j(x_j)
    product k:      (Σ_j φ_kj(x_j) + Σ_m ψ_km(u_m)) · Σ_j χ_kj(x_j)

Every edge is a spline of degree one, given by its values at its knots.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kanphys.arrays import Array

BLOCK_ROWS, EFFECT_ROWS = 20_000, 200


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

    def effects(self) -> list[Array]:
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
    sizes = np.array([len(each) for each in knots])
    place = np.column_stack([np.interp(x, each, np.arange(len(each))) for x, each in zip(nodes.T, knots, strict=True)])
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
