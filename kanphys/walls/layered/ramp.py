"""The network for a wall's response to a temperature that starts to rise by 1 K/s on one side.

A point is (z, s). Layer n spans z from n to n + 1, and s = ln(1 + t/`onset`), since diffusion is as busy in its
first minute as in its first day. The two outputs stand for the temperature and the heat flow. Every input is
continuous in z and has a kink at each interface, so both outputs are continuous and free to kink.
"""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kanphys.nets.jets import Streams
from kanphys.pde.pinn.collocation import sobol_shares
from kanphys.pde.pinn.network import SATURATED, Network, feature_jet
from kanphys.walls.wall import Layer, Wall

SETTLED = 10
"""After this many of its slowest time constants, a wall is steady to five digits."""


@dataclass(frozen=True)
class Stack:
    """`layers` from the driven side on, the first and the last with mass.

    `front` and `back` [m²K/W] are the resistances between them and the driven and the other temperature.
    """

    front: float
    layers: tuple[Layer, ...]
    back: float

    @property
    def resistance(self) -> float:
        return self.front + sum(layer.resistance for layer in self.layers) + self.back

    @property
    def edges(self) -> list[float]:
        """The resistance [m²K/W] from the driven temperature to each face of the layers."""
        return [float(edge) for edge in np.cumsum([self.front, *(layer.resistance for layer in self.layers)])]

    @property
    def settling(self) -> float:
        """A time [s] after which a change has died away.

        The sum of all time constants, which bounds the slowest, is the integral of r·(R − r)/R over the capacity.
        """
        total, time = self.resistance, 0.0
        for start, layer in zip(self.edges, self.layers, strict=False):
            middle = start + layer.resistance / 2
            time += layer.capacity * (middle * (total - middle) - layer.resistance**2 / 12) / total
        return SETTLED * time


def stack_of(wall: Wall, *, from_inside: bool) -> Stack:
    """`wall`, which has mass somewhere, with each run of massless layers as one."""
    layers: list[Layer] = []
    padded = (Layer(0.0), *(wall.layers[::-1] if from_inside else wall.layers), Layer(0.0))
    for massive, group in groupby(padded, lambda layer: layer.capacity > 0):
        run = list(group)
        layers += run if massive else [Layer(sum(layer.resistance for layer in run))]
    front, *between, back = layers
    return Stack(front.resistance, tuple(layer for layer in between if layer.resistance), back.resistance)


OUTPUTS = 2
LEAST_SPAN = 4.0


class Sizes(NamedTuple):
    """What brings the outputs near 1: T = `age`·`share`·first [K], and q = `age`·second/`impedance` [W/m²]."""

    age: Tensor
    """t + `onset` [s]."""
    share: Tensor
    """The share of the wall's resistance that lies behind the point."""
    impedance: Tensor
    """The resistance [m²K/W] before the point, plus about that of the depth which heat has reached."""


@dataclass(frozen=True)
class Ramp(Network):
    """The response of `stack`. Times well below `onset` [s] are resolved coarsely."""

    stack: Stack
    onset: float

    @property
    def streams(self) -> Streams:
        return Streams(2, ())

    @property
    def span(self) -> float:
        """The range of s."""
        return max(math.log1p(self.stack.settling / self.onset), LEAST_SPAN)

    def features(self, points: Tensor, streams: Streams) -> Tensor:
        return feature_jet(self._features, points, streams)

    def probes(self, count: int) -> Tensor:
        return sobol_shares(2, count, 0) * torch.tensor([len(self.stack.layers), self.span])

    def properties(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """Each layer's resistance [m²K/W] and capacity [J/(m²K)]."""
        layers = self.stack.layers
        return like.new_tensor([x.resistance for x in layers]), like.new_tensor([x.capacity for x in layers])

    def crossed(self, z: Tensor) -> Tensor:
        """The share of each layer that lies before each `z`, as `[points, layers]`."""
        return (z[:, None] - torch.arange(len(self.stack.layers), device=z.device)).clamp(0, 1)

    def sizes(self, points: Tensor) -> Sizes:
        stack, (resistance, capacity) = self.stack, self.properties(points)
        age, before = self.onset * points[:, 1].exp(), stack.front + self.crossed(points[:, 0]) @ resistance
        # A layer takes up heat through what lies before it, as fast as its effusivity and its capacity let it.
        filling = age[:, None] / capacity.clamp(min=1e-9)
        uptake = 1 / (points.new_tensor(stack.edges[:-1]) + (filling * resistance).sqrt() + filling)
        reached = 1 / (1 / stack.resistance + uptake.sum(1))
        return Sizes(age, 1 - before / stack.resistance, before + reached)

    def _features(self, points: Tensor) -> list[Tensor]:
        resistance, capacity = self.properties(points)
        crossed, (age, share, impedance) = self.crossed(points[:, 0]), self.sizes(points)
        # In the depth Σ √(RC) every material diffuses alike, so one similarity variable follows the front.
        similarity = (crossed @ (resistance * capacity).sqrt() / (2 * age.sqrt())).clamp(max=SATURATED)
        held_back = (1 - share) * self.stack.resistance / impedance
        shares = [points[:, 1] / self.span, share, held_back, similarity.tanh(), 1 / similarity.cosh(), *crossed.T]
        return [2 * feature - 1 for feature in shares]
