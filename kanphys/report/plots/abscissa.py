"""What a fit's rows are plotted against, and the formula's curves and bands along it."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps

from kanphys.arrays import Array
from kanphys.dynamics.series import Series
from kanphys.estimate.candidate import coverage_factor
from kanphys.formula.tree import longest_lag, symbol, walk
from kanphys.formula.units import seconds_in
from kanphys.report.plots.panels import (
    Axis,
    column_label,
    column_time_axis,
    legend_entry,
    quantity_label,
    symbol_label,
    time_axis,
    unit_label,
)
from kanphys.report.printable import without_unit
from kanphys.tables.time.steps import row_steps
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit, Rows
from kanphys.tasks.predict.bands import Band, band_of, noise_of

# A positive quantity that spans this ratio gets a logarithmic axis.
LOG_SPAN = 200
# A curve goes on beyond the data, dashed, by this share of their range. That is where rivals part.
BEYOND = 0.12
CURVE_POINTS = 2000
# More curves or names than these cannot be told apart.
DRAWN_RIVALS, DRAWN_GROUPS, NAMED_GROUPS = 3, 40, 8
# A second input with so few levels, and so many rows at each, gets a curve for each.
DRAWN_LEVELS, LEVEL_ROWS, NAMED_LEVELS = 16, 4, 5


@dataclass(frozen=True)
class Family:
    """Curves that differ by a group, or by the level of a second input. `members` names each row's curve.

    Those that are `named` have these entries in the legend.
    """

    members: list[str]
    colours: dict[str, Any]
    named: dict[str, str]


@dataclass(frozen=True)
class Abscissa:
    """What the rows are plotted against: its `axis`, and their `values`.

    `grid` holds places for the formula's `curves`, by their name in the `family`, and for its `rivals`. Only a series
    has none.
    """

    axis: Axis
    values: Array
    family: Family | None = None
    grid: Array | None = None
    curves: dict[str | None, Band] = field(default_factory=dict)
    rivals: list[Band] = field(default_factory=list)


def floats(values: list[float | None] | None) -> Array:
    return np.array(values or [], dtype=float)


def axis_label(result: Fit, name: str, before: str = "") -> str:
    """A symbol that only stands in for the words of a header gives way to those."""
    header = without_unit(result.symbols.get(name, name))
    unit = result.units.get(name)
    is_stand_in = " " in header and re.findall(r"[^\W_]+", header) == name.split("_")
    return before + (unit_label(header, unit) if is_stand_in else column_label(name, unit))


def _spans_decades(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(len(finite) and 0 < finite.min() < finite.max() / LOG_SPAN)


def is_logarithmic(result: Fit, axis: Axis | None = None) -> bool:
    """Whether the target's axis is. It would blow up a constant noise at its low end, unless `axis` asks for that."""
    is_relative = result.verdict == "exact" or noise_of(result).kind != "constant" or bool(axis and axis.is_log)
    return is_relative and result.is_positive and _spans_decades(floats(result.sample.measured))


def abscissa_of(result: Fit) -> Abscissa:
    """The formula's only input or the finer of two, else the time of a series, else the formula's own value."""
    sample, variables, groups = result.sample, result.variables(), groups_of(result, result.sample)
    if set(variables) <= set(sample.inputs) and not longest_lag(result.tree()):
        levels = {name: len(set(sample.inputs[name])) for name in variables}
        ordered = sorted(variables, key=levels.__getitem__, reverse=True)
        if len(ordered) == 1:
            return _along_input(result, *ordered)
        if len(ordered) == 2 and not groups and levels[ordered[1]] <= min(DRAWN_LEVELS, len(sample.row) / LEVEL_ROWS):
            return _at_levels(result, *ordered)
    if sample.seconds:
        return Abscissa(*in_time(result, sample), groups)
    if (time := result.recipe.time) in sample.inputs:
        return Abscissa(Axis(axis_label(result, time)), floats(sample.inputs[time]), groups)
    if time:
        return Abscissa(Axis("row"), np.array(sample.row, dtype=float), groups)
    predicted = floats(sample.predicted)
    axis = Axis(axis_label(result, result.target, "predicted "), is_log=is_logarithmic(result))
    diagonal = np.sort(predicted[np.isfinite(predicted)])
    return Abscissa(axis, predicted, groups, diagonal, {None: noise_band(result, diagonal)})


def in_time(result: Fit, rows: Rows) -> tuple[Axis, Array]:
    """Dates, or else the seconds that the table's own time column shows."""
    seconds, time = floats(rows.seconds), result.recipe.time or ""
    if result.sample.start is None and time in result.ranges:
        seconds = seconds + result.ranges[time][0] * (seconds_in(result.units.get(time)) or 0.0)
    return time_axis(seconds, result.sample.start), seconds


def _input_axis(result: Fit, name: str) -> tuple[Axis, Array]:
    """The axis of an input, and places along it that reach a little beyond the data."""
    values, calendar = floats(result.sample.inputs[name]), result.recipe.calendar
    uses = [node.op for node in walk(result.tree()) if symbol(name) in node.args]
    is_log = set(uses) == {"log"} or (_spans_decades(values) and name != result.recipe.time)
    axis = Axis(axis_label(result, name), is_log=is_log and result.ranges[name][0] > 0)
    if name == result.recipe.time or (calendar and name == calendar.t):
        timed = column_time_axis(name, values, result.units.get(name), calendar)
        axis = replace(timed, is_log=axis.is_log and timed.start is None)
    low, high = np.log(result.ranges[name]) if axis.is_log else result.ranges[name]
    margin = BEYOND * (high - low)
    grid = np.linspace(low - margin, high + margin, CURVE_POINTS)
    return axis, np.exp(grid) if axis.is_log else grid[(grid >= 0) | (low < 0)]


def _curve(law: Law, target: str, columns: dict[str, Array]) -> Band:
    rows = np.zeros(len(next(iter(columns.values()))), dtype=bool)
    return band_of(law, Series(target, columns, row_steps(columns, rows)), rows)


def _along_input(result: Fit, name: str) -> Abscissa:
    axis, grid = _input_axis(result, name)
    curve = partial(_curve, target=result.target, columns={name: grid})
    abscissa = Abscissa(axis, floats(result.sample.inputs[name]), groups_of(result, result.sample), grid)
    if result.groups:
        shown = list(result.groups)[:DRAWN_GROUPS]
        return replace(abscissa, curves={group: curve(result.of_group(group)) for group in shown})
    rivals = [rival for rival in result.rivals if set(rival.variables()) <= {name} and not longest_lag(rival.tree())]
    return replace(abscissa, curves={None: curve(result)}, rivals=[*map(curve, rivals[:DRAWN_RIVALS])])


def _at_levels(result: Fit, name: str, other: str) -> Abscissa:
    """One curve along `name` for each level of the `other` input, as for sensors at several depths."""
    axis, grid = _input_axis(result, name)
    settings = floats(result.sample.inputs[other]).tolist()
    levels = sorted(set(filter(math.isfinite, settings)))
    labels = {level: f"{symbol_label(other)} = {quantity_label(level, result.units.get(other))}" for level in levels}
    colours = dict(zip(labels.values(), colormaps["viridis"](np.linspace(0, 0.85, len(levels))), strict=True))
    named = [labels[levels[round(place)]] for place in np.linspace(0, len(levels) - 1, min(NAMED_LEVELS, len(levels)))]
    curves: dict[str | None, Band] = {
        label: _curve(result, result.target, {name: grid, other: np.full(len(grid), level)})
        for level, label in labels.items()
    }
    family = Family([labels.get(level, "") for level in settings], colours, {label: label for label in named})
    return Abscissa(axis, floats(result.sample.inputs[name]), family, grid, curves)


def groups_of(result: Fit, rows: Rows) -> Family | None:
    if rows.group is None:
        return None
    palette = colormaps["tab10"]
    colours = {group: palette(index % palette.N) for index, group in enumerate(result.groups)}
    named = {group: legend_entry(group) for group in colours} if len(colours) <= NAMED_GROUPS else {}
    return Family(rows.group, colours, named)


def noise_band(law: Law, predicted: Array) -> Band:
    """The noise alone, as the constants' part differs between rows of one prediction."""
    noise, factor = noise_of(law), coverage_factor(law.dof)
    below, above = (end * noise.scale(predicted) for end in noise.band or (factor, factor))
    return Band(predicted, predicted - below, predicted + above, np.isfinite(predicted), 0.0)
