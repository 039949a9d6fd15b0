"""A wall's dynamic thermal characteristics by ISO 13786."""

import numpy as np

from kanphys.walls.wall import Wall


def characteristics(wall: Wall, period: float) -> dict[str, float]:
    """For a sine of `period` [s], by their names in a result. The time shift is less than one period."""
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
