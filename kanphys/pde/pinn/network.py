"""A network that stands for a solution: its inputs, its passes, its weights and its growth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.nets.jets import Streams
from kanphys.nets.pkan import Architecture, Pass, initial_weights, reading, weight_count
from kanphys.pde.pinn.collocation import sobol, squeezed, streams_of
from kanphys.pde.pinn.plan import INTERVALS, ORDER, Plan
from kanphys.pde.problem import Problem
from kanphys.pde.solution import Corner, Embedding, SavedWeights, SolveOptions

CHUNK = 8192
GROWTH = 1.3
VALUES_ONLY = Streams(0, ())
LINEAR_SHARE = 0.05
"""Below this share of its guess a parameter moves by steps, and above it by factors."""


@dataclass(frozen=True)
class Network(ABC):
    """All of a solution but its weights: the network's matrices in order, then one for each estimated parameter."""

    design: Architecture

    @property
    @abstractmethod
    def streams(self) -> Streams:
        """The derivatives that the equations need."""

    @abstractmethod
    def features(self, points: Tensor, streams: Streams) -> Tensor:
        """The inputs at `points`, as a jet `[streams, points, features]`."""

    @abstractmethod
    def probes(self, count: int) -> Tensor:
        """`count` points `[points, coordinates]` that cover the domain, the same at every call."""

    @property
    def level(self) -> tuple[float, float]:
        """The unknown is the first of these plus the second times the network's output."""
        return 0.0, 1.0

    @property
    def guesses(self) -> Sequence[float]:
        """The first value of each parameter to estimate."""
        return ()

    def jet(self, weights: Tensor, features: Tensor, streams: Streams) -> tuple[Tensor, Pass]:
        """The unknown's jet in the problem's units, and the pass that made it."""
        network, (offset, scale) = Pass(self.design, streams, reading(weights)), self.level
        jet = scale * network.run(features)
        jet[0] += offset
        return jet, network

    def values(self, weights: Tensor, points: Array) -> Array:
        """The solution at `points` `[points, coordinates]`."""
        chunks = torch.tensor(points, dtype=torch.float64, device=weights.device).split(CHUNK)
        with torch.no_grad():
            jets = [self.jet(weights, self.features(chunk, VALUES_ONLY), VALUES_ONLY)[0] for chunk in chunks]
        return torch.cat(jets, dim=1)[0].cpu().numpy()

    def matrices(self, generator: torch.Generator, smaller: Sequence[Tensor] = ()) -> list[Tensor]:
        """Fresh weight matrices for the network, or ones that continue those of a `smaller` one."""
        features = self.features(self.probes(1), VALUES_ONLY).shape[2]
        return initial_weights(self.design, features, generator, smaller)

    def first_weights(self, seed: int) -> Tensor:
        matrices = self.matrices(torch.Generator().manual_seed(seed))
        return torch.cat([*map(torch.flatten, matrices), torch.zeros(len(self.guesses))])

    def takes(self, weights: Tensor) -> bool:
        """Whether the network has just so many `weights`. A damaged file may claim a huge one, so none is drawn."""
        features = self.features(self.probes(1), VALUES_ONLY).shape[2]
        return weight_count(self.design, features) + len(self.guesses) == len(weights)

    def parameter_weights(self, weights: Tensor) -> Tensor:
        return weights[len(weights) - len(self.guesses) :]

    def parameters(self, raw: Tensor) -> Tensor:
        """The estimated parameters for their weights `raw`; zeros give the guesses.

        A guess may be off by decades, as a diffusivity's is, or in its sign, as a source's is. Sinh serves both.
        """
        units = [LINEAR_SHARE * abs(guess) or 1.0 for guess in self.guesses]
        starts = [math.asinh(guess / unit) for guess, unit in zip(self.guesses, units, strict=True)]
        return raw.new_tensor(units) * torch.sinh(raw + raw.new_tensor(starts))


N = TypeVar("N", bound=Network)


def first_design(options: SolveOptions, plan: Plan, outputs: int = 1) -> Architecture:
    """The network that a run starts with."""
    sizes = (plan.width, plan.hidden, INTERVALS, ORDER, outputs)
    return Architecture(options.encoder, options.decoder, options.layers, *sizes)


def saved_design(saved: SavedWeights) -> Architecture:
    return Architecture(**saved.model_dump(exclude={"weights", "embedding"}))


def saved_fields(model: Network, weights: Tensor) -> dict[str, Any]:
    """The fields of `SavedWeights`."""
    return {**asdict(model.design), "weights": weights.tolist()}


def widened(model: N, weights: Tensor, generator: torch.Generator) -> tuple[N, Tensor]:
    """The same solution in a wider network."""
    design, cut = model.design, reading(weights.cpu())
    old = [cut(len(matrix), matrix.shape[1], 0) for matrix in model.matrices(generator)]
    wider = replace(design, width=round(GROWTH * design.width), hidden=round(GROWTH * design.hidden))
    model = replace(model, design=wider)
    flat = torch.cat([matrix.flatten() for matrix in model.matrices(generator, old)])
    return model, torch.cat([flat.to(weights.device), model.parameter_weights(weights)])


TINY = 1e-30
SATURATED = 40.0
"""Beyond this argument tanh is 1 to the last digit."""


def feature_jet(features: Callable[[Tensor], list[Tensor]], points: Tensor, streams: Streams) -> Tensor:
    """The `features` at `points` with the derivatives of `streams`, as `[streams, points, features]`."""
    if not streams.coordinates:
        return torch.stack(features(points), dim=1)[None]
    points = points.clone().requires_grad_()

    def partials(values: Tensor) -> Tensor:
        if not values.requires_grad:
            return torch.zeros_like(points)
        return torch.autograd.grad(values.sum(), points, create_graph=True, materialize_grads=True)[0]

    columns = []
    with torch.enable_grad():
        for feature in features(points):
            first = partials(feature)
            second = [partials(first[:, i])[:, j] for i, j in streams.pairs]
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


@dataclass(frozen=True)
class Model(Network):
    """Stands for the unknown of `problem`, which it sees through `embedding`."""

    problem: Problem
    embedding: Embedding

    @property
    def streams(self) -> Streams:
        return streams_of(self.problem)

    @property
    def level(self) -> tuple[float, float]:
        return self.embedding.offset, self.embedding.scale

    @property
    def guesses(self) -> Sequence[float]:
        return list(self.problem.guesses.values())

    def features(self, points: Tensor, streams: Streams) -> Tensor:
        return feature_jet(lambda at: problem_features(self.problem, self.embedding, at), points, streams)

    def probes(self, count: int) -> Tensor:
        return sobol(self.problem, {}, count)
