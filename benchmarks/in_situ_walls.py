"""Simulated U-value measurements: random walls under several kinds of weather and noise."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kanphys.walls.sun import typical_year, wall_irradiance
from kanphys.walls.transient import simulate
from kanphys.walls.wall import Layer, Wall

HOUR, DAY, STEP = 3600.0, 86400.0, 600.0
WARM_UP_DAYS, DAYS = 20, 3
FAMILIES = ("waves", "weather", "drift", "steady start", "surface")


def random_wall(rng):
    """Solid, insulated outside or inside, a filled cavity, or a light frame."""

    def solid(thickness, conductivity, capacity):
        size = rng.uniform(*thickness)
        return Layer(size / rng.uniform(*conductivity), size * rng.uniform(*capacity))

    heavy = solid((0.1, 0.4), (0.5, 2.0), (1.1e6, 2.3e6))
    leaf = solid((0.09, 0.12), (0.6, 1.0), (1.3e6, 1.7e6))
    wool = solid((0.03, 0.16), (0.03, 0.045), (2e4, 1e5))
    board, render = (solid((0.01, 0.02), (0.15, 0.8), (7e5, 1.5e6)) for _ in range(2))
    builds = [
        (heavy, board),
        (render, wool, heavy),
        (heavy, wool, board),
        (leaf, wool, heavy, board),
        (render, wool, board),
    ]
    return Wall((Layer(0.04), *builds[rng.integers(len(builds))], Layer(0.13)))


def wander(rng, count, deviation, hours):
    """Noise that forgets itself in so many `hours`."""
    kept = np.exp(-STEP / HOUR / hours)
    shocks = deviation * np.sqrt(1 - kept**2) * rng.standard_normal(count)
    return lfilter([1], [1, -kept], shocks, zi=[deviation * rng.standard_normal()])[0]


def temperatures(rng, family, seconds, year):
    day = 2 * np.pi * seconds / DAY + rng.uniform(0, 7)
    if family in ("weather", "surface"):
        hours = seconds / HOUR + rng.uniform(-60, 45) * 24
        outside = np.interp(hours, np.arange(8760), year, period=8760)
        return outside, 18.5 + 2.5 * np.tanh(4 * np.sin(day)) + wander(rng, len(day), 0.2, 3)
    if family == "drift":
        outside = rng.uniform(0, 10) + 3 * np.sin(day) + wander(rng, len(day), 3, 40)
        return outside, 20 + wander(rng, len(day), 0.7, 10)
    fronts = rng.uniform(1, 4) * np.sin(day / rng.uniform(3, 8) + rng.uniform(0, 7))
    return rng.uniform(0, 10) + rng.uniform(2, 6) * np.sin(day) + fronts, 20 + rng.uniform(0, 1.5) * np.sin(day + 1)


def measurements(family, count, seed=0):
    """`count` tables of three days, each with the true resistance."""
    weather = typical_year()
    year = weather.air + 0.02 * wall_irradiance(weather, 0)
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    rows = round(DAYS * DAY / STEP)
    for _ in range(count):
        wall = random_wall(rng)
        seconds = STEP * np.arange(rows + (family != "steady start") * round(WARM_UP_DAYS * DAY / STEP))
        outside, inside = temperatures(rng, family, seconds, year)
        response, resistance = simulate(wall, seconds, outside, inside), wall.resistance
        if family == "surface":
            outside, inside = outside - 0.04 * response.outer_flow, inside + 0.13 * response.inner_flow
            resistance -= 0.17
        flux = response.inner_flow[-rows:] + rng.uniform(0.1, 0.6) * rng.standard_normal(rows)
        if family == "drift":
            flux += wander(rng, rows, 0.4, rng.uniform(0.5, 6))
        outside, inside = (
            side[-rows:] + rng.uniform(0.02, 0.1) * rng.standard_normal(rows) for side in (outside, inside)
        )
        columns = {"t [s]": seconds[:rows], "q": rng.choice([-1, 1]) * flux, "Te": outside, "Ti": inside}
        yield pd.DataFrame(columns), resistance
