"""The network for a problem file."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from kanphys.nets.jets import Streams
from kanphys.pde.embedding import Embedding
from kanphys.pde.features import feature_jet, problem_features
from kanphys.pde.network import Network
from kanphys.pde.points import sobol
from kanphys.pde.problem import Problem


@dataclass(frozen=True)
class Model(Network):
    """Stands for the unknown of `problem`, which it sees through `embedding`."""

    problem: Problem
    embedding: Embedding

    @property
    def streams(self) -> Streams:
        return self.problem.streams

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
