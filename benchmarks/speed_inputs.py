"""The files that speed.py times the commands on. Each is written into the working folder when it is first asked for."""

import shutil
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run

from kanphys.tasks.wall.job import read_wall
from kanphys.walls.transient import simulate
from kanphys.walls.wall import build_wall

STEP_SECONDS = 600


def kept(make: Callable[..., pd.DataFrame]) -> Callable[..., str]:
    """Turn a function that makes a table into one that names its CSV file."""

    @wraps(make)
    def path_of(*arguments: int) -> str:
        path = Path("-".join([make.__name__, *map(str, arguments)]) + ".csv")
        if not path.exists():
            make(*arguments).to_csv(path, index=False, float_format="%.4f")
        return str(path)

    return path_of


@kept
def static(rows: int, seed: int = 0) -> pd.DataFrame:
    """A panel's heat loss in the wind, with 1 % of noise."""
    generator = np.random.default_rng(seed)
    area, difference, wind = generator.uniform([1, 5, 0.2], [9, 30, 8], (rows, 3)).T
    loss = area * difference * (2.8 + 3.1 * np.sqrt(wind))
    noisy = loss + generator.normal(0, 0.01 * loss.std(), rows)
    return pd.DataFrame({"A [m^2]": area, "dT [K]": difference, "v [m/s]": wind, "Q [W]": noisy})


@kept
def logger(rows: int) -> pd.DataFrame:
    """The air on both sides of a cavity wall and the flow through it, every ten minutes, with dates and noise."""
    generator, seconds = np.random.default_rng(0), STEP_SECONDS * np.arange(rows, dtype=float)

    def drifting(spread: float, steps: int) -> np.ndarray:
        knots = np.arange(0, rows + steps, steps)
        return np.interp(np.arange(rows), knots, generator.normal(0, spread, len(knots)))

    outside = 5 + 4 * np.sin(seconds * np.pi / 43_200) + drifting(3, 200) + drifting(1, 12)
    inside = 20 + drifting(0.7, 30)
    flow = simulate(build_wall(read_wall("cavity-wall")[0]), seconds, outside, inside).inner_flow
    dates = pd.date_range("2001-01-01", periods=rows, freq=f"{STEP_SECONDS}s")
    noisy = flow + generator.normal(0, 0.2, rows)
    return pd.DataFrame({"time": dates, "Te [degC]": outside, "Ti [degC]": inside, "q [W/m^2]": noisy})


@kept
def points(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).uniform(0, 1, (rows, 2)), columns=["x", "t"])


def saved(name: str, *command: str) -> str:
    if not Path(path := f"{name}.json").exists():
        run(*command, "-o", path)
    return path


def copies(path: str, count: int) -> list[str]:
    return [shutil.copy(path, f"copy{index}.json") for index in range(count)]
