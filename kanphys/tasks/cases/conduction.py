"""Closed-form solutions of the heat equation: steady, after a step, and periodic."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import erfc
from kanphys.walls.wall import Complex


def steady_profile(depth: Array, thickness: float, near: float, far: float) -> Array:
    """Temperature at `depth` [m] in a uniform wall of `thickness` [m] whose faces are held at `near` and `far`."""
    return near + (far - near) * depth / thickness


def step_response(depth: Array, time: Array, diffusivity: float) -> Array:
    """Share of a surface temperature step that has reached `depth` [m] after `time` [s].

    Holds for a semi-infinite solid of constant `diffusivity` [m²/s].
    """
    return erfc(depth / (2 * np.sqrt(diffusivity * time)))


@dataclass(frozen=True)
class Slab:
    """A wall's `thickness` [m] and `diffusivity` [m²/h]. Each surface's `film` is h/k [1/m]; outside is x = 0."""

    thickness: float
    diffusivity: float
    outer_film: float
    inner_film: float


def fourier_formula(amplitudes: Complex, period: float) -> str:
    """The series with these complex `amplitudes`, from the mean on, over a `period` [h]."""
    return " + ".join(_wave(amplitude, 0j, "0", order / period) for order, amplitude in enumerate(amplitudes))


def profile_formula(slab: Slab, outside: Complex, inside: float, period: float) -> str:
    """The temperature at the depth x [m] and the time t [h] under the series `outside`, with the room at `inside`.

    Each harmonic is a damped wave that runs inwards, plus its reflection from the inner surface.
    """
    flow = (outside[0].real - inside) / (1 / slab.outer_film + slab.thickness + 1 / slab.inner_film)
    parts = [f"{inside + flow * (slab.thickness + 1 / slab.inner_film):.17g} - {flow:.17g}*x"]
    for order, amplitude in enumerate(outside[1:], start=1):
        root = np.sqrt(2j * np.pi * order / period / slab.diffusivity)
        across = np.exp(-root * slab.thickness)
        reflected = across * (root - slab.inner_film) / (root + slab.inner_film)
        inward = slab.outer_film * amplitude / (slab.outer_film + root + (slab.outer_film - root) * across * reflected)
        parts.append(_wave(inward, root, "x", order / period))
        parts.append(_wave(inward * reflected, root, f"({slab.thickness:.17g} - x)", order / period))
    return " + ".join(parts)


def _wave(amplitude: complex, root: complex, depth: str, frequency: float) -> str:
    """The real part of `amplitude` · exp(2πi · `frequency` · t − `root` · `depth`)."""
    phase = f"{2 * np.pi * frequency:.17g}*t + {np.angle(amplitude):.17g}"
    if not root:
        return f"{abs(amplitude):.17g}*cos({phase})"
    return f"{abs(amplitude):.17g}*exp(-{root.real:.17g}*{depth})*cos({phase} - {root.imag:.17g}*{depth})"
