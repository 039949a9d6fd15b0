"""The plots of a fit: its data with the band and the rivals, its residuals, its front and its response factors."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator, NullFormatter

from kanphys.arrays import Array, Mask
from kanphys.dynamics.response import Dynamics
from kanphys.dynamics.series import Series
from kanphys.estimate.candidate import coverage_factor
from kanphys.formula.tree import longest_lag, symbol, walk
from kanphys.formula.units import difference_unit, seconds_in
from kanphys.report.plots.carpet import draw_carpet
from kanphys.report.plots.kan import draw_kan
from kanphys.report.plots.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Axis,
    Panel,
    column_label,
    column_time_axis,
    legend_above,
    legend_entry,
    quantity_label,
    symbol_label,
    time_axis,
    unit_label,
    with_unit,
)
from kanphys.tables.time.carpet import Carpet
from kanphys.tables.time.steps import row_steps
from kanphys.tables.time.timeline import DAY, duration_text
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit, Rows
from kanphys.tasks.predict.bands import Band, band_of, kept_positive, noise_of

# Below this a share of unexplained variance is rounding.
SMALLEST_SHARE = 1e-16
# A positive quantity that spans this ratio gets a logarithmic axis.
LOG_SPAN = 200
# A curve goes on beyond the data, dashed, by this share of their range. That is where rivals part.
BEYOND = 0.12
CURVE_POINTS = 2000
# More curves or names than these cannot be told apart.
DRAWN_RIVALS, DRAWN_GROUPS, NAMED_GROUPS = 3, 40, 8
# A second input with so few levels, and so many rows at each, gets a curve for each.
DRAWN_LEVELS, LEVEL_ROWS, NAMED_LEVELS = 16, 4, 5
# From so many rows on, points are small and a series' formula is points too, as a line would cover the data.
DENSE_ROWS = 400
BAND_COLOUR, RIVAL_COLOUR = "#d5dde6", "#762a83"


@dataclass(frozen=True)
class _Family:
    """Curves that differ by a group, or by the level of a second input. `members` names each row's curve.

    Those that are `named` have these entries in the legend.
    """

    members: list[str]
    colours: dict[str, Any]
    named: dict[str, str]


@dataclass(frozen=True)
class _Abscissa:
    """What the rows are plotted against: its `axis`, and their `values`.

    `grid` holds places for the formula's `curves`, by their name in the `family`, and for its `rivals`. Only a series
    has none.
    """

    axis: Axis
    values: Array
    family: _Family | None = None
    grid: Array | None = None
    curves: dict[str | None, Band] = field(default_factory=dict)
    rivals: list[Band] = field(default_factory=list)


def fit_panels(result: Fit) -> list[Panel]:
    abscissa, carpet = _abscissa(result), result.sample.carpet
    data = partial(_draw_data, result, abscissa)
    panels = [
        Panel("Data and formula", partial(_draw_days, result, carpet) if carpet and abscissa.grid is None else data),
        Panel("Residuals", partial(_draw_residuals, result, abscissa)),
    ]
    if stretch := result.sample.stretch:
        panels.append(Panel("A stretch up close", partial(_draw_stretch, result, stretch)))
    if carpet:
        labels = {"measured": _label(result, result.target), "residual": _residual_label(result)}
        panels.append(
            Panel("Carpet plot: each day by the hour", partial(draw_carpet, carpet, result.sample.start, labels))
        )
    if len(result.front) > 1:
        panels.append(Panel("The front", partial(_draw_front, result)))
    if result.kan and result.kan.edges:
        panels.append(
            Panel("The KAN and its learned edges", partial(draw_kan, result.kan, result.target, result.formula))
        )
    if dynamics := result.dynamics:
        panels += [
            Panel(f"Response factors of {result.target} to {name}", partial(_draw_factors, dynamics, name))
            for name in dynamics.response_factors
        ]
    return panels


def _floats(values: list[float | None] | None) -> Array:
    return np.array(values or [], dtype=float)


def _label(result: Fit, name: str, before: str = "") -> str:
    return before + column_label(name, result.units.get(name))


def _residual_label(result: Fit) -> str:
    return unit_label("data − formula", difference_unit(result.units.get(result.target)))


def _spans_decades(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(len(finite) and 0 < finite.min() < finite.max() / LOG_SPAN)


def _is_logarithmic(result: Fit, axis: Axis | None = None) -> bool:
    """Whether the target's axis is. It would blow up a constant noise at its low end, unless `axis` asks for that."""
    is_relative = result.verdict == "exact" or noise_of(result).kind != "constant" or bool(axis and axis.is_log)
    return is_relative and result.is_positive and _spans_decades(_floats(result.sample.measured))


def _abscissa(result: Fit) -> _Abscissa:
    """The formula's only input or the finer of two, else the time of a series, else the formula's own value."""
    sample, variables, groups = result.sample, result.variables(), _groups(result, result.sample)
    if set(variables) <= set(sample.inputs) and not longest_lag(result.tree()):
        levels = {name: len(set(sample.inputs[name])) for name in variables}
        ordered = sorted(variables, key=levels.__getitem__, reverse=True)
        if len(ordered) == 1:
            return _along_input(result, *ordered)
        if len(ordered) == 2 and not groups and levels[ordered[1]] <= min(DRAWN_LEVELS, len(sample.row) / LEVEL_ROWS):
            return _at_levels(result, *ordered)
    if sample.seconds:
        return _Abscissa(*_in_time(result, sample), groups)
    if (time := result.recipe.time) in sample.inputs:
        return _Abscissa(Axis(_label(result, time)), _floats(sample.inputs[time]), groups)
    if time:
        return _Abscissa(Axis("row"), np.array(sample.row, dtype=float), groups)
    predicted = _floats(sample.predicted)
    axis = Axis(_label(result, result.target, "predicted "), is_log=_is_logarithmic(result))
    diagonal = np.sort(predicted[np.isfinite(predicted)])
    return _Abscissa(axis, predicted, groups, diagonal, {None: _noise_band(result, diagonal)})


def _in_time(result: Fit, rows: Rows) -> tuple[Axis, Array]:
    """Dates, or else the seconds that the table's own time column shows."""
    seconds, time = _floats(rows.seconds), result.recipe.time or ""
    if result.sample.start is None and time in result.ranges:
        seconds = seconds + result.ranges[time][0] * (seconds_in(result.units.get(time)) or 0.0)
    return time_axis(seconds, result.sample.start), seconds


def _input_axis(result: Fit, name: str) -> tuple[Axis, Array]:
    """The axis of an input, and places along it that reach a little beyond the data."""
    values, calendar = _floats(result.sample.inputs[name]), result.recipe.calendar
    uses = [node.op for node in walk(result.tree()) if symbol(name) in node.args]
    is_log = set(uses) == {"log"} or (_spans_decades(values) and name != result.recipe.time)
    axis = Axis(_label(result, name), is_log=is_log and result.ranges[name][0] > 0)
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


def _along_input(result: Fit, name: str) -> _Abscissa:
    axis, grid = _input_axis(result, name)
    curve = partial(_curve, target=result.target, columns={name: grid})
    abscissa = _Abscissa(axis, _floats(result.sample.inputs[name]), _groups(result, result.sample), grid)
    if result.groups:
        shown = list(result.groups)[:DRAWN_GROUPS]
        return replace(abscissa, curves={group: curve(result.of_group(group)) for group in shown})
    rivals = [rival for rival in result.rivals if set(rival.variables()) <= {name} and not longest_lag(rival.tree())]
    return replace(abscissa, curves={None: curve(result)}, rivals=[*map(curve, rivals[:DRAWN_RIVALS])])


def _at_levels(result: Fit, name: str, other: str) -> _Abscissa:
    """One curve along `name` for each level of the `other` input, as for sensors at several depths."""
    axis, grid = _input_axis(result, name)
    settings = _floats(result.sample.inputs[other]).tolist()
    levels = sorted(set(filter(math.isfinite, settings)))
    labels = {level: f"{symbol_label(other)} = {quantity_label(level, result.units.get(other))}" for level in levels}
    colours = dict(zip(labels.values(), colormaps["viridis"](np.linspace(0, 0.85, len(levels))), strict=True))
    named = [labels[levels[round(place)]] for place in np.linspace(0, len(levels) - 1, min(NAMED_LEVELS, len(levels)))]
    curves: dict[str | None, Band] = {
        label: _curve(result, result.target, {name: grid, other: np.full(len(grid), level)})
        for level, label in labels.items()
    }
    family = _Family([labels.get(level, "") for level in settings], colours, {label: label for label in named})
    return _Abscissa(axis, _floats(result.sample.inputs[name]), family, grid, curves)


def _groups(result: Fit, rows: Rows) -> _Family | None:
    if rows.group is None:
        return None
    palette = colormaps["tab10"]
    colours = {group: palette(index % palette.N) for index, group in enumerate(result.groups)}
    named = {group: legend_entry(group) for group in colours} if len(colours) <= NAMED_GROUPS else {}
    return _Family(rows.group, colours, named)


def _noise_band(law: Law, predicted: Array) -> Band:
    """The noise alone, as the constants' part differs between rows of one prediction."""
    noise, factor = noise_of(law), coverage_factor(law.dof)
    below, above = (end * noise.scale(predicted) for end in noise.band or (factor, factor))
    return Band(predicted, predicted - below, predicted + above, np.isfinite(predicted), 0.0)


def _scatter(axes: Axes, rows: Rows, family: _Family | None, x: Array, y: Array) -> None:
    held_out, outlier = np.array(rows.held_out, bool), np.array(rows.outlier, bool)

    def dots(kept: Mask, label: str | None, colour: Any, **style: Any) -> None:
        if kept.any():
            size = 2.6 if len(y) > DENSE_ROWS else 3.2 if len(y) > 100 else 4.5
            style = {"markersize": size, "markeredgewidth": 0, "alpha": 0.75, "rasterized": size < 3, **style}
            axes.plot(x[kept], y[kept], **{"marker": "o", "linestyle": "", **style}, color=colour, label=label)

    if family is None:
        dots(~held_out & ~outlier, "training", BLUE)
        dots(held_out, "held out", ORANGE)
    else:
        members = np.array(family.members)
        for name, colour in family.colours.items():
            dots((members == name) & ~held_out, family.named.get(name), colour)
            dots((members == name) & held_out, None, colour, fillstyle="none", markeredgewidth=0.8)
        if held_out.any():
            axes.plot([], [], "o", color=INK, fillstyle="none", markersize=4, label="held out")
    dots(outlier, "outliers", RED, marker="x", markeredgewidth=1, alpha=1)
    axes.grid()


def _shade(axes: Axes, x: Array, low: Array, high: Array) -> None:
    axes.fill_between(x, low, high, color=BAND_COLOUR, linewidth=0, zorder=0.4, label="95 % band")


def _envelope(result: Fit, bands: list[Band]) -> tuple[Array, Array]:
    """The ends of the first band, widened by the others as `predict` does."""
    low, high = np.fmin.reduce([band.low for band in bands]), np.fmax.reduce([band.high for band in bands])
    return kept_positive(bands[0].predicted, low) if result.is_positive else low, high


def _draw_data(result: Fit, abscissa: _Abscissa, figure: FigureBase) -> None:
    axes, axis = figure.subplots(), abscissa.axis
    axis.set_up(axes)
    axes.set(ylabel=_label(result, result.target), yscale="log" if _is_logarithmic(result, axis) else "linear")
    _scatter(axes, result.sample, abscissa.family, axis.places(abscissa.values), _floats(result.sample.measured))
    # A pole of the formula between two rows must not flatten the data.
    axes.margins(y=BEYOND)
    axes.set_ylim(axes.get_ylim())
    if abscissa.grid is None:
        is_line = len(abscissa.values) <= DENSE_ROWS and bool(np.all(np.diff(abscissa.values) > 0))
        style: dict[str, Any] = {"linewidth": 0.8} if is_line else {"linestyle": "", "marker": ".", "markersize": 1.6}
        axes.plot(axis.places(abscissa.values), _floats(result.sample.predicted), color=INK, label="formula", **style)
    else:
        _draw_curves(axes, result, abscissa, abscissa.grid)
    legend_above(axes)


def _draw_days(result: Fit, carpet: Carpet, figure: FigureBase) -> None:
    """Each day's mean and range, where the rows themselves would be a cloud."""
    axes, sample = figure.subplots(), result.sample
    measured, residual = (
        np.ma.masked_invalid(np.array(carpet.layers[name], float)) for name in ("measured", "residual")
    )
    noons = carpet.midnight + DAY * (np.arange(len(measured)) + 0.5)
    axis = time_axis(noons, None if sample.start is None else 0.0)
    axis.set_up(axes)
    days, seconds = axis.places(noons), _in_time(result, sample)[1] + (sample.start or 0.0)
    held_out = np.interp(noons, seconds, np.array(sample.held_out, float)) > 0.5
    axes.fill_between(days, measured.min(axis=1), measured.max(axis=1), color=BAND_COLOUR, lw=0, label="daily range")
    for kept, colour, label in ((~held_out, BLUE, "daily mean"), (held_out, ORANGE, "held out")):
        if kept.any():
            axes.plot(days[kept], measured.mean(axis=1)[kept], ".", color=colour, markersize=3.5, label=label)
    axes.plot(days, (measured - residual).mean(axis=1), color=INK, linewidth=0.6, label="formula")
    axes.set(ylabel=_label(result, result.target))
    axes.grid()
    legend_above(axes)


def _draw_curves(axes: Axes, result: Fit, abscissa: _Abscissa, grid: Array) -> None:
    x, family = abscissa.axis.places(grid), abscissa.family
    for group, band in abscissa.curves.items():
        own = abscissa.values[np.array(family.members) == group] if group and family else None
        known = abscissa.values if own is None or not len(own) else own
        inside = (grid >= np.nanmin(known)) & (grid <= np.nanmax(known))
        style: dict[str, Any] = {"color": family.colours[group] if group and family else INK, "linewidth": 0.9}
        axes.plot(x[inside], band.predicted[inside], label=None if group else "formula", **style)
        if group and family and group in result.groups and len(result.groups) <= NAMED_GROUPS:
            low, high = (end[inside] for end in _envelope(result, [band]))
            axes.fill_between(x[inside], low, high, color=family.colours[group], alpha=0.15, linewidth=0)
        if group is None:
            axes.plot(x, np.where(inside, np.nan, band.predicted), linestyle=(0, (3, 2)), **style)
            _shade(axes, x, *_envelope(result, [band, *abscissa.rivals]))
    for index, rival in enumerate(abscissa.rivals):
        axes.plot(x, rival.predicted, ":", color=RIVAL_COLOUR, linewidth=1.1, label=None if index else "rivals")
    axes.margins(x=0.03 if family else 0.01)


def _draw_residuals(result: Fit, abscissa: _Abscissa, figure: FigureBase) -> None:
    """Over decades they are shares of the formula, or only the largest rows would show."""
    axes, axis, is_relative = figure.subplots(), abscissa.axis, _is_logarithmic(result, abscissa.axis)

    def residuals(values: Array, predicted: Array) -> Array:
        with np.errstate(all="ignore"):
            return (values - predicted) / (np.abs(predicted) / 100 if is_relative else 1)

    axis.set_up(axes)
    sample = result.sample
    found = residuals(_floats(sample.measured), _floats(sample.predicted))
    _scatter(axes, sample, abscissa.family, axis.places(abscissa.values), found)
    axes.axhline(0, color=INK, linewidth=0.8)
    if abscissa.grid is not None and (band := abscissa.curves.get(None)):
        low, high = (residuals(end, band.predicted) for end in _envelope(result, [band]))
        # The view holds the band where it is of its usual width, and not where it flares.
        usual = [np.median(end[np.isfinite(end)]) for end in (low, high) if np.isfinite(end).any()]
        axes.update_datalim([(0, 1.15 * end) for end in usual], updatex=False)
        axes.autoscale_view()
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        _shade(axes, axis.places(abscissa.grid), low, high)
    axes.set_ylabel("data − formula [% of it]" if is_relative else _residual_label(result))
    legend_above(axes)


def _draw_stretch(result: Fit, stretch: Rows, figure: FigureBase) -> None:
    axes, predicted = figure.subplots(), _floats(stretch.predicted)
    axis, seconds = _in_time(result, stretch)
    axis.set_up(axes)
    _scatter(axes, stretch, _groups(result, stretch), axis.places(seconds), _floats(stretch.measured))
    axes.plot(axis.places(seconds), predicted, color=INK, linewidth=0.9, label="formula")
    _shade(axes, axis.places(seconds), *_envelope(result, [_noise_band(result, predicted)]))
    axes.set_ylabel(_label(result, result.target))
    legend_above(axes)


def _draw_front(result: Fit, figure: FigureBase) -> None:
    axes = figure.subplots()
    sizes = [law.complexity for law in result.front]
    training = np.maximum(1 - _floats([law.r2_train for law in result.front]), SMALLEST_SHARE)
    held_out = np.maximum(1 - _floats([law.r2 for law in result.front]), SMALLEST_SHARE)
    axes.plot(sizes, training, "o-", color=BLUE, markersize=4, linewidth=1, drawstyle="steps-post", label="training")
    if np.isfinite(held_out).any():
        axes.plot(sizes, held_out, "D", color=ORANGE, markersize=3.5, label=result.split.test_label)
    chosen = result.chosen - 1
    axes.plot(sizes[chosen], training[chosen], "o", color=INK, markersize=12, fillstyle="none", label="chosen")
    axes.set(xlabel="complexity", ylabel="1 − R²", yscale="log")
    # From a whole decade to beyond 1, the axis has two labels at least, and needs none between decades.
    low, high = np.log10(axes.get_ylim())
    axes.set_ylim(10 ** np.floor(low), max(10**high, 1.3))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
    legend_above(axes)


def _draw_factors(dynamics: Dynamics, name: str, figure: FigureBase) -> None:
    axes = figure.subplots()
    found = _floats(dynamics.response_factors[name])
    axes.stairs(np.nan_to_num(found), np.arange(len(found) + 1) - 0.5, fill=True, alpha=0.75, label="found")
    if exact := dynamics.exact_factors.get(name):
        shown = _floats(exact[: max(len(found), 24)])
        axes.plot(shown, "o", color=ORANGE, markersize=3, label="exact")
        legend_above(axes)
    axes.axhline(0, color=GREY, linewidth=0.8)
    gain = dynamics.gains.get(name)
    steps = f"steps of {duration_text(dynamics.step_seconds)}" if dynamics.step_seconds else "rows"
    response = with_unit(f"response to a unit pulse\nof {symbol_label(name)}", gain.unit if gain else None)
    axes.set(xlabel=f"lag [{steps}]", ylabel=response)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
