"""Closed-form solutions of the heat equation."""

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import erfc


def steady_profile(depth: Array, thickness: float, near: float, far: float) -> Array:
    """Temperature at `depth` [m] in a uniform wall of `thickness` [m] whose faces are held at `near` and `far`."""
    return near + (far - near) * depth / thickness


def step_response(depth: Array, time: Array, diffusivity: float) -> Array:
    """Share of a surface temperature step that has reached `depth` [m] after `time` [s].

    Holds for a semi-infinite solid of constant `diffusivity` [m²/s].
    """
    return erfc(depth / (2 * np.sqrt(diffusivity * time)))
