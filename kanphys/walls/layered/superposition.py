"""From a wall's response to a ramp to its response to any temperature that is linear between rows.

Conduction is linear and the same at all times, so a history is a sum of delayed ramps (Duhamel's principle).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.interpolate import PPoly
from torch import Tensor

from kanphys.arrays import Array
from kanphys.walls.layered.ramp import Ramp

LAG_GROWTH = 0.03
"""Each lag exceeds the last by this share, which costs about 2e-5 of the response."""
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Transient:
    """How far the response to a step of 1 K is from its steady state. It is linear between `lags` [s].

    `temperature` [K] and `flow` [W/m², away from the side that steps] are `[lags, places]`, and end at zero.
    """

    lags: Array
    temperature: Array
    flow: Array


def transient(model: Ramp, weights: Tensor, places: Array) -> Transient:
    """The transient at the `places` z, from the growth of the ramp response around each lag.

    Differences, unlike slopes, keep the heat that a thin skin takes up at once.
    """
    lags = model.onset * np.expm1(np.linspace(0, model.span, math.ceil(model.span / LAG_GROWTH)))
    middles = (lags[:-1] + lags[1:]) / 2
    z, s = np.meshgrid(places, np.log1p(middles / model.onset))
    points = np.column_stack([z.ravel(), s.ravel()])
    age, share, impedance = (values.numpy() for values in model.sizes(torch.tensor(points)))
    ramps = (model.values(weights, points).T * age * np.stack([share, 1 / impedance])).reshape(2, *z.shape)
    temperature, flow = np.diff(ramps, axis=1, prepend=0) / np.diff(middles, prepend=0)[:, None]
    departures = (temperature - share.reshape(z.shape), flow - 1 / model.stack.resistance)
    return Transient(lags, *(np.vstack([values, np.zeros(len(places))]) for values in departures))


def superposed(lags: Array, steps: Array, seconds: Array, values: Array, at: Array) -> Iterator[tuple[slice, Array]]:
    """The transients that a history leaves `at` rising times [s]: for each run of them, `[times, places]`.

    `steps` `[lags, places]` is a field of a `Transient`. The temperature has `values` at `seconds`, and stands
    still before and after. The work is the same for every time, however long the history is.
    """
    times, change = np.r_[seconds[0] - lags[-1], seconds, seconds[-1] + lags[-1]], np.pad(values - values[0], 1, "edge")
    line = PPoly(np.stack([np.diff(change) / np.diff(times), change[:-1]]), times)
    integral, growth = line.antiderivative(), np.diff(steps, axis=0) / np.diff(lags)[:, None]
    for start in range(0, len(at), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        now, repeats = np.unique(at[rows].clip(times[1], times[-1]), return_inverse=True)
        # By parts, each piece of the step response meets the integral of the history over its lags.
        past = -np.diff(integral(now - lags[:, None]), axis=0)
        yield rows, (np.outer(line(now), steps[0]) + past.T @ growth)[repeats]
