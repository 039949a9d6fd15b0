"""Simulated series, and a fit that spends little on the static search."""

import numpy as np
import pandas as pd
from scipy import signal

import kanphys

ROWS = 900


def noise(rows, seed, memory=0.0):
    """Of unit variance, with this correlation between neighbours."""
    white = np.random.default_rng(seed).standard_normal(rows + 300)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], white)[300:]


def outdoor(rows, seed=0):
    return 10 + 5 * np.sin(2 * np.pi * np.arange(rows) / 24) + 3 * noise(rows, seed, 0.9)


def first_order(drive, steps, gain):
    """The answer of a system with a time constant of so many `steps`, from the steady state."""
    pole = np.exp(-1 / steps)
    return signal.lfilter([0, gain * (1 - pole)], [1, -pole], drive - drive[0]) + gain * drive[0]


def room(steps=10, error=0.05):
    """Hourly rows of a system with a gain of 2."""
    u = outdoor(ROWS)
    return pd.DataFrame({"t [h]": np.arange(ROWS), "u": u, "y": first_order(u, steps, 2) + error * noise(ROWS, 5)})


def quick_fit(table, **options):
    return kanphys.fit(table, "y", engine="gp", generations=2, population=100, threads=1, **options)
