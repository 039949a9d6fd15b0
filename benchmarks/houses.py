"""Simulated houses for `identify --rc`: five nodes of which one is measured, with occupants and gusts that are not."""

import numpy as np
import pandas as pd
from scipy.linalg import expm
from scipy.signal import lfilter

DAYS, STEPS_PER_HOUR, STEPS_PER_ROW = 5, 12, 6
WARM_UP_DAYS = 10


def wander(rng: np.random.Generator, steps: int, hours: float) -> np.ndarray:
    """A first-order autoregression of unit variance."""
    kept = np.exp(-1 / (hours * STEPS_PER_HOUR))
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(steps))


def house(seed: int, gains: float = 0.6) -> tuple[pd.DataFrame, float]:
    """Five days of half-hourly readings under a random heating signal, and the true heat loss [W/K].

    Unmeasured `gains` [K] come and go within hours. They are given by the rise that they would cause if they stayed.
    """
    rng = np.random.default_rng(seed)
    loss, ventilated = rng.uniform(60, 250), rng.uniform(0.2, 0.5)
    fabric, shares = loss * (1 - ventilated), rng.dirichlet([3, 8, 2])
    # Nodes: the air, two layers of the envelope, the furniture and inner walls, the heater, and last the outside.
    links = {(0, 5): loss * ventilated, (0, 3): loss * rng.uniform(2, 6), (0, 4): loss * rng.uniform(1, 3)}
    links |= dict(zip([(0, 1), (1, 2), (2, 5)], fabric / shares, strict=True))
    capacities = loss * rng.uniform([1.5, 8, 3, 4, 0.3], [5, 35, 15, 20, 1.5])
    flows = np.zeros((6, 6))
    for (one, other), conductance in links.items():
        across = np.eye(6)[one] - np.eye(6)[other]
        flows -= conductance * np.outer(across, across)

    steps = (DAYS + WARM_UP_DAYS) * 24 * STEPS_PER_HOUR + 1
    hours = np.arange(steps) / STEPS_PER_HOUR
    outside = rng.uniform(0, 8) + 3 * np.sin(2 * np.pi * (hours - 9) / 24) + 2 * wander(rng, steps, 48)
    sun = 350 * np.maximum(np.sin(2 * np.pi * (hours - 6) / 24) - 0.3, 0) / (1 + np.exp(-wander(rng, steps, 12)))
    switches = np.cumsum(rng.random(steps // STEPS_PER_ROW + 1) < 0.07) % 2
    heat = 30.0 * loss * np.repeat(switches, STEPS_PER_ROW)[:steps]
    aperture, unmeasured = loss * rng.uniform(0.01, 0.04), gains * loss * wander(rng, steps, 2)
    sources = np.zeros((steps, 5))
    sources[:, 0], sources[:, 3], sources[:, 4] = 0.6 * aperture * sun + unmeasured, 0.4 * aperture * sun, heat
    sources += np.outer(outside, flows[:5, 5])

    system = flows[:5, :5] / capacities[:, None]
    transition = expm(system / STEPS_PER_HOUR)
    gain = np.linalg.solve(system, transition - np.eye(5)) / capacities
    states, inside = np.full(5, 18.0), np.empty(steps)
    for step in range(steps):
        inside[step], states = states[0], transition @ states + gain @ sources[step]
    rows = np.arange(WARM_UP_DAYS * 24 * STEPS_PER_HOUR, steps, STEPS_PER_ROW)
    columns = {"t [h]": hours[rows] - hours[rows[0]], "T [degC]": inside[rows] + 0.05 * rng.standard_normal(len(rows))}
    columns |= {"Te [degC]": outside[rows], "P [W]": heat[rows], "G [W/m^2]": sun[rows]}
    return pd.DataFrame(columns), loss
