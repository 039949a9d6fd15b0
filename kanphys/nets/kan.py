"""Kolmogorov-Arnold layers: a learned spline on every edge, a plain sum at every node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kanphys.nets.splines import basis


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
        """Every B-spline and its slope at `x` `[rows, inputs]`, each `[rows, inputs, splines]`."""
        span = self.high - self.low
        position = (x - self.low) / span
        inside = position.clamp(0, 1)
        values, slopes = basis(inside, self.intervals, self.order, derivatives=1)
        return values.addcmul((position - inside)[..., None], slopes), slopes / span[:, None]

    def nodes(self, splines: Tensor) -> Tensor:
        """The outputs `[rows, outputs]`, from the B-splines' values."""
        return splines.flatten(1) @ self._live().flatten(0, 1)

    def edges(self, splines: Tensor) -> Tensor:
        """Each edge `[rows, inputs, outputs]`: its value or its slope, as `splines` holds."""
        return torch.bmm(splines.transpose(0, 1), self._live()).transpose(0, 1)

    def _live(self) -> Tensor:
        return self.coefficients * self.mask[:, None]


Kan = tuple[KanLayer, ...]


def layer_through(x: Tensor, edges: Tensor, intervals: int, order: int) -> KanLayer:
    """The layer whose grids span `x` `[rows, inputs]` and whose edges best match `edges`.

    `edges` is `[rows, inputs, outputs]`. Where no row falls, an edge stays as straight as it can.
    """
    low, high = x.amin(0), x.amax(0)
    high = torch.where(high > low, high, low + 1)
    design = basis((x - low) / (high - low), intervals, order)[0].transpose(0, 1)
    bends = torch.eye(intervals + order, dtype=x.dtype, device=x.device).diff(n=2, dim=0)
    ridge = 1e-14 * torch.eye(intervals + order, dtype=x.dtype, device=x.device)
    normal = design.mT @ design + len(x) * (1e-10 * bends.T @ bends + ridge)
    coefficients = torch.linalg.solve(normal, design.mT @ edges.transpose(0, 1)).contiguous()
    return KanLayer(coefficients, low, high, torch.ones_like(edges[0]), order)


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


def linearize(kan: Kan, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A one-output network's values `[rows]`, and their derivatives by its weights and by `x`."""
    tape = []
    for layer in kan:
        tape.append(layer.splines(x))
        x = layer.nodes(tape[-1][0])
    blocks = []
    sensitivity = torch.ones_like(x)
    for layer, (values, slopes) in zip(reversed(kan), reversed(tape), strict=True):
        by_edge = sensitivity[:, None] * layer.mask
        blocks.append((values[..., None] * by_edge[:, :, None]).flatten(1))
        sensitivity = (layer.edges(slopes) * by_edge).sum(2)
    return x[:, 0], torch.cat(blocks[::-1], dim=1), sensitivity


def weights_of(kan: Kan) -> Tensor:
    """All coefficients as one vector, in the order of `linearize`'s columns."""
    return torch.cat([layer.coefficients.flatten() for layer in kan])


def with_weights(kan: Sequence[KanLayer], weights: Tensor) -> Kan:
    """The same layers, holding `weights`."""
    parts = weights.split([layer.coefficients.numel() for layer in kan])
    return tuple(
        replace(layer, coefficients=part.view(layer.coefficients.shape)) for layer, part in zip(kan, parts, strict=True)
    )
