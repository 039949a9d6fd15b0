"""Heat flow through a layered wall, from its transfer matrix. The flow is positive into the room."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array

Complex = NDArray[np.complex128]

# More nodes on Talbot's contour would lose more digits to cancellation than they gain.
_TALBOT_NODES = 22


@dataclass(frozen=True)
class Layer:
    """A layer's `resistance` [m²K/W] and heat `capacity` [J/(m²K)]. A cavity or a surface has no capacity."""

    resistance: float
    capacity: float = 0.0


@dataclass(frozen=True)
class Wall:
    """The `layers` from outside to inside, the two surfaces among them."""

    layers: tuple[Layer, ...]

    @property
    def u_value(self) -> float:
        return 1 / sum(layer.resistance for layer in self.layers)

    def transmittance(self, s: Complex) -> Complex:
        """Flow into the room per kelvin outside [W/(m²K)], at the Laplace variable `s` [1/s]."""
        # The last column of the transfer matrix: temperature and flow at each interface, for a unit flow into a
        # room at zero. Each layer's growth exp(z) is kept apart, as it overflows in a thick wall.
        temperature, flow, growth = np.zeros_like(s), np.ones_like(s), np.zeros_like(s)
        for layer in reversed(self.layers):
            z = np.sqrt(s * layer.resistance * layer.capacity)
            cosh = (1 + np.exp(-2 * z)) / 2
            sinh_by_z = np.divide(-np.expm1(-2 * z), 2 * z, out=np.ones_like(z), where=z != 0)
            temperature, flow = (
                cosh * temperature + layer.resistance * sinh_by_z * flow,
                s * layer.capacity * sinh_by_z * temperature + cosh * flow,
            )
            growth += z
        return np.exp(-growth) / temperature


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


def response_factors(wall: Wall, step: float, count: int) -> Array:
    """Y(0) to Y(`count` − 1) [W/(m²K)]: the flow j steps after a triangular pulse of 1 K outside, of `step` [s].

    The pulse is the second difference of a ramp. The response to a ramp, less its steady growth, is inverted
    on a fixed Talbot contour (Abate and Valkó, 2004), which needs no search for the wall's poles.
    """
    times = step * np.arange(1, count + 1)[:, None]
    angles = np.pi * np.arange(1, _TALBOT_NODES) / _TALBOT_NODES
    cot = 1 / np.tan(angles)
    contour = np.r_[1, angles * (cot + 1j)]
    weights = np.r_[0.5, 1 + 1j * (angles * (1 + cot**2) - cot)]
    radius = 0.4 * _TALBOT_NODES / times
    s = radius * contour
    integrand = np.exp(s * times) * (wall.transmittance(s) - wall.u_value) / s**2
    ramp = radius[:, 0] / _TALBOT_NODES * np.real(integrand @ weights)
    factors = np.diff(np.r_[0.0, 0.0, ramp], 2) / step
    factors[0] += wall.u_value
    return factors
