"""The network's inputs: scaled coordinates, waves, and stretched coordinates around singular corners."""

from collections.abc import Callable

import torch
from torch import Tensor

from kanphys.nets.jets import Streams
from kanphys.pde.embedding import Corner, Embedding
from kanphys.pde.points import squeezed
from kanphys.pde.problem import Problem

TINY = 1e-30
SATURATED = 40.0
"""Beyond this argument tanh is 1 to the last digit."""


def feature_jet(features: Callable[[Tensor], list[Tensor]], points: Tensor, streams: Streams) -> Tensor:
    """The `features` at `points` with the derivatives of `streams`, as `[streams, points, features]`."""
    if not streams.coordinates:
        return torch.stack(features(points), dim=1)[None]
    points = points.clone().requires_grad_()

    def slopes(values: Tensor) -> Tensor:
        if not values.requires_grad:
            return torch.zeros_like(points)
        return torch.autograd.grad(values.sum(), points, create_graph=True, materialize_grads=True)[0]

    columns = []
    with torch.enable_grad():
        for feature in features(points):
            first = slopes(feature)
            second = [slopes(first[:, i])[:, j] for i, j in streams.pairs]
            columns.append(torch.stack([feature, *first.T, *second]).detach())
    return torch.stack(columns, dim=2)


def tempering(embedding: Embedding, points: Tensor, derivatives: int) -> Tensor:
    """A weight that keeps a residual with this many `derivatives` bounded near the corners."""
    weight = torch.ones_like(points[:, 0])
    for corner in embedding.corners:
        across, along = _offsets(corner, points)
        distance = across**2 + along**2
        # At a kink one power to spare keeps the few points nearest to it from dominating the loss.
        power = max(derivatives - max(corner.order - 1, 0), 0)
        weight = torch.minimum(weight, (distance / (0.25 + distance)) ** (power / 2))
    return weight


def problem_features(problem: Problem, embedding: Embedding, points: Tensor) -> list[Tensor]:
    """The value of each input at `points`."""
    features = []
    for axis, waves, x in zip(problem.axes, embedding.waves, points.T, strict=True):
        if not axis.periodic:
            features.append(2 * squeezed(axis, x) - 1)
        for frequency in waves:
            features += [torch.sin(frequency * x), torch.cos(frequency * x)]
    for corner in embedding.corners:
        features += _around(corner, points)
    return features


def _offsets(corner: Corner, points: Tensor) -> tuple[Tensor, Tensor]:
    """The offset from the corner along each of its axes, both as lengths in units of its size."""
    across, along = (points[:, axis] - centre for axis, centre in corner.position.items())
    along = (corner.rate * _magnitude(along) if corner.diffusive else corner.rate * along**2) / corner.size**2
    return across / corner.size, (along + TINY).sqrt()


def _around(corner: Corner, points: Tensor) -> list[Tensor]:
    across, along = _offsets(corner, points)
    if not corner.diffusive:
        return [torch.atan2(along, _magnitude(across)) * (4 / torch.pi) - 1]
    similarity = (across / (2 * along)).clamp(-SATURATED, SATURATED)
    step, bump = torch.tanh(similarity), 1 / torch.cosh(similarity)
    width, distance = torch.tanh(along / 2) * 2, torch.tanh(across / 4) * 4
    if corner.order == 0:
        return [step, bump, width * bump]
    return [
        (distance / 2) ** corner.order * step,
        *(width**corner.order * bump * shape for shape in (1, step, bump, bump**2)),
    ]


def _magnitude(x: Tensor) -> Tensor:
    """|x|. The second derivative of `abs` would load torch's compiler, which takes seconds."""
    return x * x.detach().sign()
