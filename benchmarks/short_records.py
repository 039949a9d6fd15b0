"""How often the 95 % intervals of a lagged law hold the true gain and time constant, on simulated short records.

    python benchmarks/short_records.py [--draws N]

Each record is 90 hours of a test house, with the heating on for one day. An interval with an open end says that the
record is too short, and holds the truth if its other end does.
"""

import argparse
import math

import numpy as np
import pandas as pd
from scipy import linalg, signal

import kanphys

HOUR, STEP, ROWS = 3600, 1800, 180
LOSS = 48.0  # W/K
KINDS = {
    "one mass, 85 h": (85, False, 0.0, 0.0),
    "one mass, 85 h, a sensor that drifts by 0.1 K": (85, False, 0.1, 0.0),
    "one mass, 400 h, a sensor that drifts by 0.1 K": (400, False, 0.1, 0.0),
    "air and mass, 85 h": (85, True, 0.0, 0.0),
    "air and mass, 85 h, unknown gains of 60 W": (85, True, 0.0, 60.0),
}


def drift(rng: np.random.Generator, steps: float) -> np.ndarray:
    """Of unit variance, with a memory of so many `steps`."""
    kept = math.exp(-1 / steps)
    return signal.lfilter([math.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(4 * ROWS))[-ROWS:]


def record(seed: int, hours: float, has_air: bool, sensor: float, gains: float) -> tuple[pd.DataFrame, float]:
    """A table, and the house's slowest time constant [s]."""
    rng, step = np.random.default_rng(seed), np.arange(ROWS)
    outside = 7 + 5 * np.sin(2 * np.pi * step / 48 + rng.uniform(0, 7)) + 1.5 * drift(rng, 40)
    heat, capacity = 2000.0 * ((step > 36) & (step < 84)), LOSS * hours * HOUR
    if has_air:
        inner, outer = 10 * LOSS, LOSS / 0.9
        capacities = np.array([[0.1 * capacity], [capacity]])
        system = np.array([[-inner, inner, 0, 1], [inner, -inner - outer, outer, 0]]) / capacities
    else:
        system = np.array([[-LOSS, LOSS, 1]]) / capacity
    states = len(system)
    advance = linalg.expm(STEP * np.vstack([system, np.zeros((2, states + 2))]))[:states]
    state, inside = np.full(states, 20.0), []
    for drive in zip(outside, heat + gains * drift(rng, 4), strict=True):
        inside.append(state[0])
        state = advance @ np.r_[state, drive]
    measured = np.array(inside) + 0.02 * rng.standard_normal(ROWS) + sensor * drift(rng, 20)
    table = pd.DataFrame({"t [s]": STEP * step, "To [degC]": outside, "Q [W]": heat, "Ti [degC]": measured})
    return table, -1 / np.linalg.eigvals(system[:, :states]).real.max()


def holds(figure: object, truth: float) -> bool:
    low, high = getattr(figure, "low", None), getattr(figure, "high", None)
    return (low is None or low <= truth) and (high is None or truth <= high)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    draws = parser.parse_args().draws
    print("| house | gain held | time constant held | too short |\n|---|---|---|---|")
    for name, kind in KINDS.items():
        counts = np.zeros(3, dtype=int)
        for seed in range(draws):
            table, slowest = record(seed, *kind)
            found = kanphys.fit(table, "Ti", inputs=["To", "Q"], form="ctf", threads=1).dynamics
            counts += holds(found.gains["Q"], 1 / LOSS), holds(found.time_constants[0], slowest), found.too_short
        print(f"| {name} | {' | '.join(f'{count} of {draws}' for count in counts)} |")


if __name__ == "__main__":
    main()
