"""The temperature in a wall and the flow into the room: the steady state of each moment, plus the transients.

Conduction is linear and the same at all times, so a history is a sum of delayed ramps (Duhamel's principle).
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy.interpolate import BSpline, PPoly, make_interp_spline
from torch import Tensor

from kanphys.arrays import Array
from kanphys.walls.layered.ramp import Ramp
from kanphys.walls.layered.solution import Side
from kanphys.walls.wall import SAME_DEPTH, Wall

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

    Differences, unlike derivatives, keep the heat that a thin skin takes up at once.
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


PIECES = 16
"""Across each layer, the transients are tabulated as a cubic spline of this many pieces."""


@dataclass(frozen=True)
class History:
    """Each side's temperature [°C] at rising `seconds`."""

    seconds: Array
    sides: Mapping[Side, Array]

    def at(self, side: Side, seconds: Array) -> Array:
        values: Array = np.interp(seconds, self.seconds, self.sides[side])
        return values


@dataclass(frozen=True)
class WallField:
    """`wall` under `history`. `networks` holds a model and its weights for each side that stirs the wall."""

    wall: Wall
    history: History
    networks: Mapping[Side, tuple[Ramp, Tensor]]

    def flow(self) -> Array:
        """The flow [W/m²] into the room at each row."""
        seconds, sides = self.history.seconds, self.history.sides
        flow = self.wall.u_value * (sides["outside"] - sides["inside"])
        for side, (model, weights) in self.networks.items():
            face, sign = (0, -1) if side == "inside" else (len(model.stack.layers), 1)
            step = transient(model, weights, np.array([face], dtype=float))
            for rows, values in superposed(step.lags, step.flow, seconds, sides[side], seconds):
                flow[rows] += sign * values[:, 0]
        return flow

    def temperature(self, points: Array) -> Array:
        """The temperature [°C] at `points`: depths [m] from the outer face, and times [s]."""
        order = np.argsort(points[:, 1])
        before, seconds = resistance_to(self.wall, points[order, 0]), points[order, 1]
        outside, inside = self.history.at("outside", seconds), self.history.at("inside", seconds)
        values = outside + (inside - outside) * before / self.wall.resistance
        for side in self.networks:
            values += self._stirred(side, self.wall.resistance - before if side == "inside" else before, seconds)
        temperature: Array = values[np.argsort(order)]
        return temperature

    def _stirred(self, side: Side, before: Array, seconds: Array) -> Array:
        """The transient from `side`, at points that lie behind the resistances `before` from there."""
        model, weights = self.networks[side]
        stack, count = model.stack, len(model.stack.layers)
        # The front of a transient is steepest near the side that it comes from. Triple knots let the spline kink.
        within = np.r_[0, 0, np.linspace(0, 1, PIECES + 1)[:-1] ** 2]
        knots = np.r_[0, (np.arange(count)[:, None] + within).ravel(), [count] * 4]
        sites = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        step = transient(model, weights, sites)
        table = make_interp_spline(sites, step.temperature.T, t=knots).c.T
        places = np.interp(before, stack.edges, np.arange(count + 1))
        values = np.empty_like(before)
        for rows, coefficients in superposed(step.lags, table, self.history.seconds, self.history.sides[side], seconds):
            values[rows] = (BSpline.design_matrix(places[rows], knots, 3).toarray() * coefficients).sum(axis=1)
        # Through the massless layers at either end, a transient falls linearly to nothing.
        for distance, massless in ((before, stack.front), (stack.resistance - before, stack.back)):
            values *= (distance / massless).clip(0, 1) if massless else 1
        return values


def resistance_to(wall: Wall, depths: Array) -> Array:
    """The resistance [m²K/W] from the outside to `depths` [m]. A layer without thickness lies behind its depth."""
    before, top = np.full(len(depths), wall.layers[0].resistance), 0.0
    for layer in wall.layers[1:-1]:
        crossed = ((depths - top) / layer.thickness).clip(0, 1) if layer.thickness else depths > top + SAME_DEPTH
        before, top = before + layer.resistance * crossed, top + layer.thickness
    return before
