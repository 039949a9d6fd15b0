"""Kolmogorov-Arnold layers (Liu and others, 2024): a learned spline on every edge, a plain sum at every node.

They run on NumPy arrays, which spares a fit the loading of torch, and on torch tensors for the GPU.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kanphys.nets.splines import Tensor, basis, library_of


@dataclass(frozen=True)
class KanLayer:
    """One layer. Beyond its grid an edge goes on as a straight line."""

    coefficients: Tensor
    """`[inputs, intervals + order, outputs]`"""
    low: Tensor
    """Where each input's grid starts."""
    high: Tensor
    """Where each input's grid ends."""
    mask: Tensor
    """`[inputs, outputs]`: 1 for a live edge, 0 for a pruned one."""
    order: int

    @property
    def intervals(self) -> int:
        """The number of intervals in each grid."""
        return self.coefficients.shape[1] - self.order

    def splines(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Every B-spline and its derivative at `x` `[rows, inputs]`, each `[rows, inputs, splines]`."""
        span = self.high - self.low
        position = (x - self.low) / span
        inside = position.clip(0, 1)
        values, derivatives = basis(inside, self.intervals, self.order, derivatives=1)
        return values + (position - inside)[..., None] * derivatives, derivatives / span[:, None]

    def nodes(self, splines: Tensor) -> Tensor:
        """The outputs `[rows, outputs]`, from the B-splines' values."""
        return splines.reshape(len(splines), -1) @ self._live().reshape(-1, self.mask.shape[1])

    def edges(self, splines: Tensor) -> Tensor:
        """Each edge `[rows, inputs, outputs]`: its value or its derivative, as `splines` holds."""
        return (splines.swapaxes(0, 1) @ self._live()).swapaxes(0, 1)

    def _live(self) -> Tensor:
        return self.coefficients * self.mask[:, None]


Kan = tuple[KanLayer, ...]


def layer_through(x: Tensor, edges: Tensor, intervals: int, order: int) -> KanLayer:
    """The layer whose grids span `x` `[rows, inputs]` and whose edges best match `edges`.

    `edges` is `[rows, inputs, outputs]`. Where no row falls, an edge stays as straight as it can.
    """
    xp = library_of(x)
    low, high = xp.amin(x, 0), xp.amax(x, 0)
    high = xp.where(high > low, high, low + 1)
    design = basis((x - low) / (high - low), intervals, order)[0].swapaxes(0, 1)
    identity = xp.eye(intervals + order, dtype=x.dtype, device=x.device)
    bends = xp.diff(identity, 2, 0)
    normal = design.mT @ design + len(x) * (1e-10 * bends.T @ bends + 1e-14 * identity)
    coefficients = xp.linalg.solve(normal, design.mT @ edges.swapaxes(0, 1))
    return KanLayer(coefficients, low, high, xp.ones_like(edges[0]), order)


def regrid(kan: Kan, x: Tensor, intervals: int) -> Kan:
    """Nearly the same function, on grids of `intervals` that span what each layer sees at `x`."""
    layers = []
    for layer in kan:
        edges = layer.edges(layer.splines(x)[0])
        layers.append(replace(layer_through(x, edges, intervals, layer.order), mask=layer.mask))
        x = edges.sum(1)
    return tuple(layers)


def activations(kan: Kan, x: Tensor) -> list[Tensor]:
    """The inputs `x` `[rows, inputs]`, then each layer's outputs; the last is the network's."""
    values = [x]
    for layer in kan:
        values.append(layer.nodes(layer.splines(values[-1])[0]))
    return values


def linearize(kan: Kan, x: Tensor, first_splines: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """A one-output network's values `[rows]`, and their derivatives by its weights and by `x`.

    A training whose `x` stays the same can bring the first layer's splines.
    """
    xp = library_of(x)
    tape: list[tuple[Tensor, Tensor]] = []
    for layer in kan:
        tape.append(first_splines if first_splines and not tape else layer.splines(x))
        x = layer.nodes(tape[-1][0])
    blocks = []
    sensitivity = xp.ones_like(x)
    for layer, (values, derivatives) in zip(reversed(kan), reversed(tape), strict=True):
        by_edge = sensitivity[:, None] * layer.mask
        blocks.append((values[..., None] * by_edge[:, :, None]).reshape(len(x), -1))
        sensitivity = (layer.edges(derivatives) * by_edge).sum(2)
    return x[:, 0], xp.concat(blocks[::-1], 1), sensitivity


def weights_of(kan: Kan) -> Tensor:
    """All coefficients as one vector, in the order of `linearize`'s columns."""
    return library_of(kan[0].low).concat([layer.coefficients.flatten() for layer in kan])


def with_weights(kan: Sequence[KanLayer], weights: Tensor) -> Kan:
    """The same layers, holding `weights`."""
    layers = []
    for layer in kan:
        count = math.prod(shape := layer.coefficients.shape)
        layers.append(replace(layer, coefficients=weights[:count].reshape(shape)))
        weights = weights[count:]
    return tuple(layers)
