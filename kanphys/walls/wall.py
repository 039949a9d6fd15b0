"""A layered wall in the Laplace domain, where its response is exact. Heat flow is positive into the room."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array

if TYPE_CHECKING:
    from kanphys.walls.wall_file import WallSpec

Complex = NDArray[np.complex128]
# A resistance and a heat capacity. As arrays they stand for many walls at once.
Slice = tuple[float | Array, float | Array]

# Depths [m] closer than this are the same: sums of thicknesses carry rounding errors.
SAME_DEPTH = 1e-9


@dataclass(frozen=True)
class Layer:
    """A layer's `resistance` [m²K/W], heat `capacity` [J/(m²K)] and `thickness` [m].

    A cavity or a surface has no capacity. The thickness serves only to find a depth.
    """

    resistance: float
    capacity: float = 0.0
    thickness: float = 0.0


@dataclass(frozen=True)
class Wall:
    """The `layers` from outside to inside. The first and the last are the surfaces."""

    layers: tuple[Layer, ...]

    @property
    def resistance(self) -> float:
        return sum(layer.resistance for layer in self.layers)

    @property
    def u_value(self) -> float:
        return 1 / self.resistance

    @property
    def capacity(self) -> float:
        return sum(layer.capacity for layer in self.layers)

    @property
    def thickness(self) -> float:
        return sum(layer.thickness for layer in self.layers)

    def jumps_at(self, depth: float) -> bool:
        """Whether a layer with resistance but no thickness lies at `depth` [m] from the outer face."""
        body = self.layers[1:-1]
        bottoms = zip(body, np.cumsum([layer.thickness for layer in body]), strict=True)
        return any(part.resistance and not part.thickness and abs(depth - at) <= SAME_DEPTH for part, at in bottoms)

    def slices(self) -> list[Slice]:
        return [(layer.resistance, layer.capacity) for layer in self.layers]

    def transmittance(self, s: Complex) -> Complex:
        """Flow into the room per kelvin outside [W/(m²K)], at the Laplace variable `s` [1/s]."""
        return self.inner_flow(s)[0]

    def inner_flow(self, s: Complex) -> Complex:
        """Flow through the inner face per kelvin outside (row 0) and inside (row 1)."""
        return flow_between(self.slices(), [], s)

    def outer_flow(self, s: Complex) -> Complex:
        """Flow through the outer face per kelvin outside (row 0) and inside (row 1)."""
        return flow_between([], self.slices(), s)

    def temperatures(self, depths: Sequence[float], s: Complex) -> list[Complex]:
        """Temperature at each of `depths` [m] from the outer face per kelvin outside (row 0) and inside (row 1).

        At a layer without thickness the temperature jumps, and this is the one on its outer side.
        """
        pieces, cuts = self._cut_at(depths)
        outer = list(accumulate(pieces[: max(cuts, default=0)], partial(_behind, s), initial=_air(s)))
        inner = list(accumulate(pieces[min(cuts, default=len(pieces)) :][::-1], partial(_behind, s), initial=_air(s)))
        sides = [(*outer[cut], *inner[len(pieces) - cut]) for cut in cuts]
        return [
            np.stack([from_outside * to_inside, from_inside * to_outside]) / (to_outside + to_inside)
            for to_outside, from_outside, to_inside, from_inside in sides
        ]

    def _cut_at(self, depths: Sequence[float]) -> tuple[list[Slice], list[int]]:
        """The layers in pieces that end at `depths`, and how many pieces lie outside each depth."""
        pieces, starts, top = self.slices()[:1], [-np.inf], 0.0
        for layer in self.layers[1:-1]:
            edges = [top, *sorted({depth for depth in depths if top < depth < top + layer.thickness})]
            shares = np.diff(edges, append=top + layer.thickness) / layer.thickness if len(edges) > 1 else [1.0]
            pieces += [(share * layer.resistance, share * layer.capacity) for share in shares]
            starts += edges if layer.thickness else [top + SAME_DEPTH]
            top += layer.thickness
        # Within rounding of a layer without thickness, the next layer has not begun.
        ends = np.maximum.accumulate(starts)
        return [*pieces, self.slices()[-1]], np.searchsorted(ends, depths).tolist()


def build_wall(spec: WallSpec, estimates: Mapping[str, float] | None = None) -> Wall:
    """The wall of a file. A property to be estimated takes its value from `estimates`, or else its guess."""
    numbers = spec.numbers(estimates)

    def layer(name: str) -> Layer:
        thickness = numbers.get(f"{name}.thickness", 0.0)
        if f"{name}.resistance" in numbers:
            return Layer(numbers[f"{name}.resistance"], 0.0, thickness)
        capacity = thickness * numbers[f"{name}.density"] * numbers[f"{name}.specific_heat"]
        return Layer(thickness / numbers[f"{name}.conductivity"], capacity, thickness)

    return Wall((Layer(numbers["r_outside"]), *map(layer, spec.names()), Layer(numbers["r_inside"])))


def flow_between(outer: Sequence[Slice], inner: Sequence[Slice], s: Complex) -> Complex:
    """Flow from the `outer` slices into the `inner` ones per kelvin outside and inside, on the axis before `s`."""
    to_outside, from_outside = _looking_back(outer, s)
    to_inside, from_inside = _looking_back(reversed(inner), s)
    impedance = to_outside + to_inside
    return np.stack([from_outside / impedance, -from_inside / impedance], axis=-2)


def _looking_back(slices: Iterable[Slice], s: Complex) -> tuple[Complex, Complex]:
    """The Thévenin equivalent of the air and the `slices` behind it: its impedance, and its share of a kelvin.

    This is the transfer matrix of ISO 13786 divided through by one element, so that no thickness overflows it.
    """
    return reduce(partial(_behind, s), slices, _air(s))


def _air(s: Complex) -> tuple[Complex, Complex]:
    return np.zeros_like(s), np.ones_like(s)


def _behind(s: Complex, equivalent: tuple[Complex, Complex], piece: Slice) -> tuple[Complex, Complex]:
    (impedance, share), (resistance, capacity) = equivalent, piece
    if not np.any(capacity):
        return impedance + resistance, share
    z = np.sqrt(s * (resistance * capacity))
    tanh_by_z = np.divide(np.tanh(z), z, out=np.ones_like(z), where=z != 0)
    load, decay = 1 + s * capacity * tanh_by_z * impedance, np.exp(-z)
    return (impedance + resistance * tanh_by_z) / load, share * 2 * decay / ((1 + decay * decay) * load)


def fourier_amplitudes(cycle: Array, harmonics: int) -> Complex:
    """The mean of evenly spaced values over one period, then the complex amplitudes of the first `harmonics`."""
    amplitudes = np.fft.rfft(cycle)[: harmonics + 1] / len(cycle)
    orders = np.arange(len(amplitudes))
    amplitudes[(orders > 0) & (2 * orders < len(cycle))] *= 2
    return amplitudes


def periodic_flow(wall: Wall, cycle: Array, period: float, times: Array, harmonics: int) -> Array:
    """Flow [W/m²] at `times` [s] by the harmonic method: the mean and the first `harmonics`.

    `cycle` holds evenly spaced values of outside minus inside temperature [K] over one `period` [s], from time 0.
    """
    amplitudes = fourier_amplitudes(cycle, harmonics)
    s = 2j * np.pi * np.arange(len(amplitudes)) / period
    return np.real(np.exp(np.outer(times, s)) @ (amplitudes * wall.transmittance(s)))


def characteristics(wall: Wall, period: float) -> dict[str, float]:
    """The dynamic characteristics of ISO 13786 for a sine of `period` [s]. The time shift is less than one period."""
    frequency = 2 * np.pi / period
    s = np.array([1j * frequency])
    (across, inner), outer = wall.inner_flow(s)[:, 0], wall.outer_flow(s)[0, 0]
    # Rounding keeps a wall without delay from being a whole period late.
    delay = round(-np.angle(across) / (2 * np.pi), 12) % 1
    return {
        "periodic_transmittance": abs(across),
        "decrement_factor": abs(across) / wall.u_value,
        "time_shift_hours": delay * period / 3600,
        "admittance_inside": abs(inner),
        "admittance_outside": abs(outer),
        "heat_capacity_inside": abs(inner + across) / frequency,
        "heat_capacity_outside": abs(outer - across) / frequency,
    }
