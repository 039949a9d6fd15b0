"""Simulated fields for `identify --space`, by finite volumes on a grid that is far finer than the sensors."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

CELLS, SENSORS, ROWS, DURATION = 220, 12, 300, 20.0

# Each kind's equation as `identify` should print it; then its diffusivity, its advective flux and its source.
KINDS: dict[str, tuple[str, Callable, Callable, Callable]] = {
    "diffusion": ("0.06*u_xx", lambda u: 0.06, lambda u: 0 * u, lambda u: 0),
    "advection": ("0.06*u_xx - 0.2*u_x", lambda u: 0.06, lambda u: 0.2 * u, lambda u: 0),
    "strong advection": ("0.01*u_xx + 0.3*u_x", lambda u: 0.01, lambda u: -0.3 * u, lambda u: 0),
    "source": ("0.06*u_xx + 0.15", lambda u: 0.06, lambda u: 0 * u, lambda u: 0.15),
    "sink": ("0.06*u_xx - 0.3*u", lambda u: 0.06, lambda u: 0 * u, lambda u: -0.3 * u),
    "fin": ("0.06*u_xx + 0.4*(1.5 - u)", lambda u: 0.06, lambda u: 0 * u, lambda u: 0.4 * (1.5 - u)),
    "logistic": ("0.02*u_xx + 0.5*u - 0.5*u**2", lambda u: 0.02, lambda u: 0 * u, lambda u: 0.5 * u * (1 - u)),
    "burgers": ("0.04*u_xx - 0.3*u*u_x", lambda u: 0.04, lambda u: 0.15 * u**2, lambda u: 0),
    "rising diffusivity": (
        "0.02*u_xx + 0.04*(u*u_xx + u_x**2)",
        lambda u: 0.02 + 0.04 * u,
        lambda u: 0 * u,
        lambda u: 0,
    ),
    "moisture": ("0.01*exp(1.5*u)*(u_xx + 1.5*u_x**2)", lambda u: 0.01 * np.exp(1.5 * u), lambda u: 0 * u, lambda u: 0),
}


def field(kind: str, seed: int = 0, noise: float = 0.01) -> pd.DataFrame:
    """Rows of t, x and u. `noise` is a share of the field's spread."""
    _, diffusivity, flux, source = KINDS[kind]
    rng = np.random.default_rng(seed)
    periods, phases = rng.uniform([5, 1.5], [9, 3], (2, 2)), rng.uniform(0, 2 * np.pi, (2, 2))
    x, dx = np.linspace(0, 1, CELLS + 1, retstep=True)

    def ends(t: float) -> np.ndarray:
        return [1.0, 0.8] + np.sin(2 * np.pi * t / periods + phases) @ [0.4, 0.25]

    def rate(t: float, inner: np.ndarray) -> np.ndarray:
        u = np.r_[ends(t)[0], inner, ends(t)[1]]
        faces = (u[1:] + u[:-1]) / 2
        return np.diff(diffusivity(faces) * np.diff(u) / dx - flux(faces)) / dx + source(inner)

    times, start = np.linspace(0, DURATION, ROWS), np.interp(x, [0, 1], ends(0)) + 0.3 * np.sin(np.pi * x)
    inner = solve_ivp(rate, times[[0, -1]], start[1:-1], "LSODA", times, rtol=1e-6, atol=1e-8, lband=1, uband=1).y.T
    boundary = np.array([ends(t) for t in times])
    u = np.column_stack([boundary[:, 0], inner, boundary[:, 1]])[:, :: CELLS // (SENSORS - 1)]
    u = u + noise * u.std() * rng.standard_normal(u.shape)
    return pd.DataFrame(
        {"t": np.repeat(times, SENSORS), "x": np.tile(np.linspace(0, 1, SENSORS), ROWS), "u": u.ravel()}
    )
