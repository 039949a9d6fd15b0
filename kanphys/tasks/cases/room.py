"""A heated room that the wind cools, as a log for `identify`."""

import numpy as np

from kanphys.arrays import Array

ROWS_PER_HOUR, STEPS_PER_ROW = 4, 10


def windy_room(days: int, loss: float, wind_loss: float, capacity: float, draw: int) -> dict[str, Array]:
    """The solution of T_t = (Te − T)·(`loss` + `wind_loss`·v) + Q/`capacity`, in hours, under invented weather."""
    from scipy.ndimage import gaussian_filter1d

    rng, hours = np.random.default_rng(draw), np.arange(days * 24 * ROWS_PER_HOUR + 1) / ROWS_PER_HOUR

    def weather(lasting_hours: float) -> Array:
        values = gaussian_filter1d(rng.standard_normal(len(hours)), lasting_hours * ROWS_PER_HOUR, mode="wrap")
        return values / values.std()

    outside = (4 + 3 * np.sin(2 * np.pi * (hours - 9) / 24) + 3 * weather(8)).round(2)
    wind = (3.5 * np.exp(0.5 * weather(3))).round(1)
    heat = 500.0 * rng.integers(0, 12, len(hours))[np.cumsum(rng.random(len(hours)) < 0.05) % len(hours)]
    # The weather is linear between rows, and the heating holds its setting until the next.
    middles = (np.arange((len(hours) - 1) * STEPS_PER_ROW) + 0.5) / (ROWS_PER_HOUR * STEPS_PER_ROW)
    rates = loss + wind_loss * np.interp(middles, hours, wind)
    levels = np.interp(middles, hours, outside) + np.repeat(heat[:-1], STEPS_PER_ROW) / capacity / rates
    inside = [19.0]
    for kept, level in zip(np.exp(-rates / (ROWS_PER_HOUR * STEPS_PER_ROW)).tolist(), levels.tolist(), strict=True):
        inside.append(level + kept * (inside[-1] - level))
    return {
        "t [h]": hours,
        "Te [degC]": outside,
        "v [m/s]": wind,
        "Q [W]": heat,
        "T [degC]": np.array(inside[::STEPS_PER_ROW]),
    }
