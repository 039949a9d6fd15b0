"""A wall as seen from the side whose temperature changes, and the sizes that its response can have."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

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
