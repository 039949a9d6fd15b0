"""A network that stands for a problem's solution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.nets.jets import Streams
from kanphys.nets.pkan import Architecture, Pass, initial_weights, reading
from kanphys.pde.features import feature_jet
from kanphys.pde.points import sobol
from kanphys.pde.problem import Problem
from kanphys.results.embedding import Embedding

CHUNK = 8192
GROWTH = 1.3
VALUES_ONLY = Streams(0, ())
LINEAR_SHARE = 0.05
"""Below this share of its guess a parameter moves by steps, and above it by factors."""


@dataclass(frozen=True)
class Model:
    """All of a solution but its weights: the network's matrices in order, then one for each estimated parameter."""

    problem: Problem
    embedding: Embedding
    design: Architecture

    def features(self, points: Tensor, streams: Streams) -> Tensor:
        return feature_jet(self.problem, self.embedding, points, streams)

    def jet(self, weights: Tensor, features: Tensor, streams: Streams) -> tuple[Tensor, Pass]:
        """The unknown's jet in the problem's units, and the pass that made it."""
        network = Pass(self.design, streams, reading(weights))
        jet = self.embedding.scale * network.run(features)
        jet[0] += self.embedding.offset
        return jet, network

    def values(self, weights: Tensor, points: Array) -> Array:
        """The solution at `points` `[points, coordinates]`."""
        chunks = torch.tensor(points, dtype=torch.float64, device=weights.device).split(CHUNK)
        with torch.no_grad():
            jets = [self.jet(weights, self.features(chunk, VALUES_ONLY), VALUES_ONLY)[0] for chunk in chunks]
        return torch.cat(jets, dim=1)[0].cpu().numpy()

    def matrices(self, generator: torch.Generator, smaller: Sequence[Tensor] = ()) -> list[Tensor]:
        """Fresh weight matrices for the network, or ones that continue those of a `smaller` one."""
        features = self.features(sobol(self.problem, {}, 1), VALUES_ONLY).shape[2]
        return initial_weights(self.design, features, generator, smaller)

    def first_weights(self, seed: int) -> Tensor:
        matrices = self.matrices(torch.Generator().manual_seed(seed))
        return torch.cat([*map(torch.flatten, matrices), torch.zeros(len(self.problem.guesses))])

    def parameter_weights(self, weights: Tensor) -> Tensor:
        return weights[len(weights) - len(self.problem.guesses) :]

    def parameters(self, raw: Tensor) -> Tensor:
        """The estimated parameters for their weights `raw`; zeros give the guesses.

        A guess may be off by decades, as a diffusivity's is, or in its sign, as a source's is. Sinh serves both.
        """
        guesses = list(self.problem.guesses.values())
        units = [LINEAR_SHARE * abs(guess) or 1.0 for guess in guesses]
        starts = [math.asinh(guess / unit) for guess, unit in zip(guesses, units, strict=True)]
        return raw.new_tensor(units) * torch.sinh(raw + raw.new_tensor(starts))


def widened(model: Model, weights: Tensor, generator: torch.Generator) -> tuple[Model, Tensor]:
    """The same solution in a wider network."""
    design, cut = model.design, reading(weights.cpu())
    old = [cut(len(matrix), matrix.shape[1], 0) for matrix in model.matrices(generator)]
    wider = replace(design, width=round(GROWTH * design.width), hidden=round(GROWTH * design.hidden))
    model = replace(model, design=wider)
    flat = torch.cat([matrix.flatten() for matrix in model.matrices(generator, old)])
    return model, torch.cat([flat.to(weights.device), model.parameter_weights(weights)])
