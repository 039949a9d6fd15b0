"""Logs of differential equations, integrated by SciPy."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from kanphys.dynamics.differential.log import Log, continuing
from kanphys.dynamics.differential.system import System
from kanphys.formula.parse import parse


def integrate(rates, start, times, inputs=()):
    """`rates` takes the states and then the inputs, which are linear between the `times`."""

    def slope(t, states):
        return rates(*states, *(np.interp(t, times, column) for column in inputs))

    step = np.median(np.diff(times)) if inputs else np.inf
    return solve_ivp(slope, times[[0, -1]], start, "LSODA", times, rtol=1e-9, atol=1e-11, max_step=step).y.T


def noisy(values, share, seed=0):
    return values + share * values.std(axis=0) * np.random.default_rng(seed).standard_normal(values.shape)


def log_of(states, times, readings, **inputs):
    return Log(tuple(states), times, readings, inputs, continuing(times, None))


def system_of(rates, **constants):
    return System({state: parse(text) for state, text in rates.items()}, constants)


def weather(times):
    """An outdoor temperature and a heating power."""
    return 5 + 4 * np.sin(times / 3.8) + 3 * np.sin(times / 13), 1500 * (1 + np.tanh(4 * np.sin(times / 5.3)))


def room(times, noise=0.02, seed=0):
    """T_t = (Te − T)/20 + Q/2500."""
    outside, heat = weather(times)
    inside = integrate(lambda T, Te, Q: [(Te - T) / 20 + Q / 2500], [19.0], times, (outside, heat))
    return pd.DataFrame(
        {"t [h]": times, "Te [degC]": outside, "Q [W]": heat, "T [degC]": noisy(inside, noise, seed)[:, 0]}
    )


def two_node_house(noise=0.03, seed=0):
    """Air behind an envelope: 400 and 400/3 W/K in series lose 100 W/K."""
    times = np.arange(241) / 2
    outside, heat = weather(times)

    def rates(air, envelope, Te, P):
        return [(400 * (envelope - air) + P) / 600, (400 * (air - envelope) + 400 / 3 * (Te - envelope)) / 3000]

    inside = integrate(rates, [19.0, 16.0], times, (outside, heat))[:, 0]
    inside += noise * np.random.default_rng(seed).standard_normal(len(times))
    return pd.DataFrame({"t [h]": times, "Te [degC]": outside, "P [W]": heat, "Ti [degC]": inside})


def waves(times, places, diffusivity, speed=0.0):
    """The exact periodic solution of u_t = diffusivity·u_xx − speed·u_x, as (times, places)."""
    frequencies = np.array([1.0, 2.6])
    decays = (speed - np.sqrt(speed**2 + 4j * diffusivity * frequencies)) / (2 * diffusivity)
    return 10 + np.exp(1j * frequencies * times[:, None, None] + decays * places[:, None]).real @ [3.0, 1.0]
