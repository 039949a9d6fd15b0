"""The shapes in one input that a schedule is built from, and a quick scan for the one that explains most."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.dynamics.change_points import ONE, ZERO, side_rows
from kanphys.formula.tree import PI, Node, call, constant, number, symbol

LEVELS = 48
DAILY_HARMONICS, PHASES = 4, 12


@dataclass(frozen=True)
class Shapes:
    """Formulas of one kind in one input. `table` holds their values as (levels, shapes), and `level` is each row's.

    `spellings` gives the ways to write shape number n. A `window` is a part of the day, in which other shapes may hold.
    """

    level: Indices
    table: Array
    spellings: Callable[[int], list[Node]]
    window: bool = False

    def best(self, gate: Array, basis: Array, residuals: Array) -> tuple[float, int]:
        """The most that `gate` times a shape takes off the squared `residuals` of an orthonormal `basis`, and which."""
        sums = np.array([np.bincount(self.level, gate * each, len(self.table)) for each in (gate, residuals, *basis.T)])
        size = sums[0] @ self.table**2
        news = size - np.sum((sums[2:] @ self.table) ** 2, axis=0)
        gains = np.where(news > 1e-6 * size, (sums[1] @ self.table) ** 2 / np.maximum(news, 1e-300), 0.0)
        return float(gains.max()), int(gains.argmax())


def input_shapes(name: str, column: Array, allowed: Collection[str]) -> list[Shapes]:
    """The input itself, its parts above and below a change point, and a ramp from one level to another."""
    level, centres = _levels(column)
    x, found = symbol(name), [Shapes(level, centres[:, None] - centres.mean(), lambda _: [symbol(name)])]
    below, least = np.cumsum(np.bincount(level))[:-1], max(side_rows(len(column)), 4)
    cuts = np.flatnonzero((below >= least) & (len(column) - below >= least))
    if "Max" not in allowed or len(centres) < 4 or len(cuts) == 0:
        return found
    lows, highs = centres[cuts], centres[cuts + 1]
    knots = (lows + highs) / 2
    above = centres[:, None] - knots
    found.append(Shapes(level, np.maximum(above, 0), lambda n: [call("Max", x - constant(knots[n]), ZERO)]))
    found.append(Shapes(level, np.maximum(-above, 0), lambda n: [call("Max", constant(knots[n]) - x, ZERO)]))

    def ramp(n: int) -> list[Node]:
        # A little wider than the two levels, so that rows lie on it and tell the fit which way to move.
        width = highs[n] - lows[n]
        return [_clipped((x - constant(lows[n] - width / 4)) / constant(1.5 * width))]

    return [*found, Shapes(level, (above > 0).astype(float), ramp)] if "Min" in allowed else found


def daily_shapes(name: str, hours: Array, allowed: Collection[str]) -> list[Shapes]:
    """Harmonics of the day, and the hours from one time of it to another."""
    per_hour = int(np.clip(np.round(1 / np.diff(np.unique(hours.round(4))).min(initial=24)), 1, 60))
    split = 2 if per_hour % 2 == 0 else 1
    slots, level = np.unique(np.floor(hours * split + 1e-6), return_inverse=True)
    starts, hour, found = slots / split, symbol(name), []
    if "sin" in allowed and (orders := range(1, min(DAILY_HARMONICS, (len(slots) - 1) // 2) + 1)):
        waves = list(product(orders, np.linspace(np.pi, 0, PHASES, endpoint=False)))
        centres = np.bincount(level, hours) / np.bincount(level)

        def wave(n: int) -> list[Node]:
            period = 24 / waves[n][0]
            since = hour - constant(waves[n][1] * period / (2 * np.pi))
            return [call("sin", number(2) * PI * since / number(period))]

        found.append(Shapes(level, np.array([np.sin(np.pi * n * centres / 12 - p) for n, p in waves]).T, wave))
    if {"Max", "Min"} <= {*allowed} and len(slots) >= 4:
        # One that reaches midnight needs only one edge. The hours around midnight are the rest of another.
        spans = [(on, off) for on in range(1, len(slots)) for off in range(on + 1, len(slots) + 1)]
        table = np.array([(np.arange(len(slots)) >= on) & (np.arange(len(slots)) < off) for on, off in spans], float)

        def window(n: int) -> list[Node]:
            rises = _edges(hour, starts[spans[n][0]], per_hour, rising=True)
            if spans[n][1] == len(slots):
                return [_clipped(rise) for rise in rises]
            falls = _edges(hour, starts[spans[n][1]], per_hour, rising=False)
            return [_clipped(call("Min", rise, fall)) for rise, fall in product(rises, falls)]

        found.append(Shapes(level, table.T, window, window=True))
    return found


def _edges(hour: Node, time: float, per_hour: int, *, rising: bool) -> list[Node]:
    """Lines that pass between 0 and 1 at `time` [h]: within one step, within a step that may move, and slowly."""
    count, foot = hour if per_hour == 1 else number(per_hour) * hour, time * per_hour - rising
    if rising:
        return [count - number(foot), count - constant(foot - 0.1), (hour - constant(time - 1.9)) / constant(2.7)]
    return [number(foot) - count, constant(foot + 0.1) - count, (constant(time + 0.9) - hour) / constant(2.7)]


def _clipped(line: Node) -> Node:
    return call("Max", call("Min", line, ONE), ZERO)


def _levels(column: Array) -> tuple[Indices, Array]:
    """Each row's level, among some that hold equally many rows, and the mean of each level."""
    cuts = np.quantile(column, np.linspace(0, 1, LEVELS + 1)[1:-1], method="lower")
    level = np.unique(np.searchsorted(cuts, column), return_inverse=True)[1]
    return level, np.bincount(level, column) / np.bincount(level)
