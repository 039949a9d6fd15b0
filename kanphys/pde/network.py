"""A network that stands for a solution, whatever the problem: its passes, its weights and its growth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.nets.jets import Streams
from kanphys.nets.pkan import Architecture, Pass, initial_weights, reading, weight_count
from kanphys.pde.plan import INTERVALS, ORDER, Plan
from kanphys.pde.solution import SavedWeights, SolveOptions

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
