"""The plots of a fit: its data with the band and the rivals, its residuals, its front and its response factors."""

from dataclasses import dataclass, field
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
from kanphys.formula.tree import longest_lag
from kanphys.formula.units import seconds_in
from kanphys.report.plots.kan import draw_kan
from kanphys.report.plots.panels import BLUE, GREY, INK, ORANGE, RED, Axis, Panel, literal, time_axis, unit_label
from kanphys.tables.time.steps import row_steps
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import FitResult, Rows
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
# From so many rows on, points are small and a series' formula is points too, as a line would cover the data.
DENSE_ROWS = 400
BAND_COLOUR, RIVAL_COLOUR = "#d5dde6", "#762a83"


@dataclass(frozen=True)
class _Abscissa:
    """What the rows are plotted against: its `axis`, and their `values`.

    `grid` holds places for the formula's `curves`, by group, and for its `rivals`. Only a series has none.
    """

    axis: Axis
    values: Array
    grid: Array | None = None
    curves: dict[str | None, Band] = field(default_factory=dict)
    rivals: list[Band] = field(default_factory=list)


def fit_panels(result: FitResult) -> list[Panel]:
    abscissa = _abscissa(result)
    panels = [
        Panel("Data and formula", partial(_draw_data, result, abscissa)),
        Panel("Residuals", partial(_draw_residuals, result, abscissa)),
    ]
    if stretch := result.sample.stretch:
        panels.append(Panel("A stretch up close", partial(_draw_stretch, result, stretch)))
    if len(result.front) > 1:
        panels.append(Panel("The front", partial(_draw_front, result)))
    if result.kan and result.kan.edges:
        panels.append(Panel("The KAN and its learned edges", partial(draw_kan, result.kan, result.target)))
    if dynamics := result.dynamics:
        panels += [
            Panel(f"Response factors of {result.target} to {name}", partial(_draw_factors, dynamics, name))
            for name in dynamics.response_factors
        ]
    return panels


def _floats(values: list[float | None] | None) -> Array:
    return np.array(values or [], dtype=float)


def _label(result: FitResult, name: str, before: str = "") -> str:
    return unit_label(f"{before}{name}", result.units.get(name))


def _spans_decades(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(len(finite) and 0 < finite.min() < finite.max() / LOG_SPAN)


def _is_logarithmic(result: FitResult, axis: Axis | None = None) -> bool:
    """Whether the target's axis is. It would blow up a constant noise at its low end, unless `axis` asks for that."""
    is_relative = result.verdict == "exact" or noise_of(result).kind != "constant" or bool(axis and axis.is_log)
    return is_relative and result.is_positive and _spans_decades(_floats(result.sample.measured))


def _abscissa(result: FitResult) -> _Abscissa:
    """The formula's only input, else the time of a series, else the formula's own value."""
    sample, variables = result.sample, result.variables()
    if len(variables) == 1 and variables[0] in sample.inputs and not longest_lag(result.tree()):
        return _along_input(result, variables[0])
    if sample.seconds:
        return _Abscissa(time_axis(_floats(sample.seconds), sample.start), _floats(sample.seconds))
    predicted = _floats(sample.predicted)
    axis = Axis(_label(result, result.target, "formula's "), is_log=_is_logarithmic(result))
    diagonal = np.sort(predicted[np.isfinite(predicted)])
    return _Abscissa(axis, predicted, diagonal, {None: _noise_band(result, diagonal)})


def _along_input(result: FitResult, name: str) -> _Abscissa:
    values, calendar = _floats(result.sample.inputs[name]), result.recipe.calendar
    is_time = name == result.recipe.time
    axis = Axis(_label(result, name), is_log=_spans_decades(values) and not is_time)
    if calendar and name == calendar.t:
        axis = Axis("date", scale=seconds_in(calendar.unit) or 1.0, start=calendar.origin)
    low, high = np.log(result.ranges[name]) if axis.is_log else result.ranges[name]
    margin = BEYOND * (high - low)
    grid = np.linspace(low - margin, high + margin, CURVE_POINTS)
    grid = np.exp(grid) if axis.is_log else grid[(grid >= 0) | (low < 0)]
    rows = np.zeros(len(grid), dtype=bool)
    series = Series(result.target, {name: grid}, row_steps({name: grid}, rows))
    if result.groups:
        shown = list(result.groups)[:DRAWN_GROUPS]
        return _Abscissa(axis, values, grid, {group: band_of(result.of_group(group), series, rows) for group in shown})
    rivals = [rival for rival in result.rivals if set(rival.variables()) <= {name} and not longest_lag(rival.tree())]
    bands = [band_of(rival, series, rows) for rival in rivals[:DRAWN_RIVALS]]
    return _Abscissa(axis, values, grid, {None: band_of(result, series, rows)}, bands)


def _noise_band(law: Law, predicted: Array) -> Band:
    """The noise alone, as the constants' part differs between rows of one prediction."""
    noise, factor = noise_of(law), coverage_factor(law.dof)
    below, above = (end * noise.scale(predicted) for end in noise.band or (factor, factor))
    return Band(predicted, predicted - below, predicted + above, np.isfinite(predicted), 0.0)


def _colours(result: FitResult) -> dict[str | None, Any]:
    colours = colormaps["tab10"]
    return {None: INK} | {group: colours(index % colours.N) for index, group in enumerate(result.groups)}


def _scatter(axes: Axes, result: FitResult, rows: Rows, x: Array, y: Array) -> None:
    held_out, outlier = np.array(rows.held_out, bool), np.array(rows.outlier, bool)

    def dots(kept: Mask, label: str | None, colour: Any, **style: Any) -> None:
        if kept.any():
            size = 2.6 if len(y) > DENSE_ROWS else 3.2 if len(y) > 100 else 4.5
            style = {"markersize": size, "markeredgewidth": 0, "alpha": 0.75, "rasterized": size < 3, **style}
            axes.plot(x[kept], y[kept], "o", color=colour, label=label, **style)

    if rows.group is None:
        dots(~held_out & ~outlier, "training", BLUE)
        dots(held_out, "held out", ORANGE)
    else:
        groups, colours = np.array(rows.group), _colours(result)
        for group in dict.fromkeys(rows.group):
            label = f" {literal(group, 14)}" if len(result.groups) <= NAMED_GROUPS else None
            dots((groups == group) & ~held_out, label, colours.get(group, GREY))
            dots((groups == group) & held_out, None, colours.get(group, GREY), fillstyle="none", markeredgewidth=0.8)
        if held_out.any():
            axes.plot([], [], "o", color=INK, fillstyle="none", markersize=4, label="held out")
    dots(outlier, "outliers", RED, marker="x", markeredgewidth=1, alpha=1)
    axes.grid()


def _legend(axes: Axes) -> None:
    spacing = {"handletextpad": 0.4, "handlelength": 1.3, "columnspacing": 1.0, "labelspacing": 0.2}
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, **spacing)


def _shade(axes: Axes, x: Array, low: Array, high: Array) -> None:
    axes.fill_between(x, low, high, color=BAND_COLOUR, linewidth=0, zorder=0.4, label="95 % band")


def _envelope(result: FitResult, bands: list[Band]) -> tuple[Array, Array]:
    """The ends of the first band, widened by the others as `predict` does."""
    low, high = np.fmin.reduce([band.low for band in bands]), np.fmax.reduce([band.high for band in bands])
    return kept_positive(bands[0].predicted, low) if result.is_positive else low, high


def _draw_data(result: FitResult, abscissa: _Abscissa, figure: FigureBase) -> None:
    axes, axis = figure.subplots(), abscissa.axis
    axis.set_up(axes)
    axes.set(ylabel=_label(result, result.target), yscale="log" if _is_logarithmic(result, axis) else "linear")
    _scatter(axes, result, result.sample, axis.places(abscissa.values), _floats(result.sample.measured))
    # A pole of the formula between two rows must not flatten the data.
    axes.margins(y=BEYOND)
    axes.set_ylim(axes.get_ylim())
    if abscissa.grid is None:
        is_line = len(abscissa.values) <= DENSE_ROWS and bool(np.all(np.diff(abscissa.values) > 0))
        style: dict[str, Any] = {"linewidth": 0.8} if is_line else {"linestyle": "", "marker": ".", "markersize": 1.6}
        axes.plot(axis.places(abscissa.values), _floats(result.sample.predicted), color=INK, label="formula", **style)
    else:
        _draw_curves(axes, result, abscissa, abscissa.grid)
    _legend(axes)


def _draw_curves(axes: Axes, result: FitResult, abscissa: _Abscissa, grid: Array) -> None:
    x, colours = abscissa.axis.places(grid), _colours(result)
    for group, band in abscissa.curves.items():
        own = abscissa.values[np.array(result.sample.group) == group] if group and result.sample.group else None
        known = abscissa.values if own is None or not len(own) else own
        inside = (grid >= np.nanmin(known)) & (grid <= np.nanmax(known))
        style = {"color": colours[group], "linewidth": 0.9}
        axes.plot(x[inside], band.predicted[inside], label=None if group else "formula", **style)
        if group is None:
            axes.plot(x, np.where(inside, np.nan, band.predicted), linestyle=(0, (3, 2)), **style)
            _shade(axes, x, *_envelope(result, [band, *abscissa.rivals]))
    for index, rival in enumerate(abscissa.rivals):
        axes.plot(x, rival.predicted, ":", color=RIVAL_COLOUR, linewidth=1.1, label=None if index else "rivals")
    axes.margins(x=0.03 if result.groups else 0.01)


def _draw_residuals(result: FitResult, abscissa: _Abscissa, figure: FigureBase) -> None:
    """Over decades they are shares of the formula, or only the largest rows would show."""
    axes, axis, is_relative = figure.subplots(), abscissa.axis, _is_logarithmic(result, abscissa.axis)

    def residuals(values: Array, predicted: Array) -> Array:
        with np.errstate(all="ignore"):
            return (values - predicted) / (np.abs(predicted) / 100 if is_relative else 1)

    axis.set_up(axes)
    sample = result.sample
    found = residuals(_floats(sample.measured), _floats(sample.predicted))
    _scatter(axes, result, sample, axis.places(abscissa.values), found)
    axes.axhline(0, color=INK, linewidth=0.8)
    if abscissa.grid is not None and (band := abscissa.curves.get(None)):
        low, high = (residuals(end, band.predicted) for end in _envelope(result, [band]))
        # The view holds the band where it is of its usual width, and not where it flares.
        usual = [np.median(end[np.isfinite(end)]) for end in (low, high) if np.isfinite(end).any()]
        axes.update_datalim([(0, 1.15 * end) for end in usual], updatex=False)
        axes.autoscale_view()
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        _shade(axes, axis.places(abscissa.grid), low, high)
    axes.set_ylabel(unit_label("data − formula", "% of it" if is_relative else result.units.get(result.target)))
    _legend(axes)


def _draw_stretch(result: FitResult, stretch: Rows, figure: FigureBase) -> None:
    axes, seconds, predicted = figure.subplots(), _floats(stretch.seconds), _floats(stretch.predicted)
    axis = time_axis(seconds, result.sample.start)
    axis.set_up(axes)
    _scatter(axes, result, stretch, axis.places(seconds), _floats(stretch.measured))
    axes.plot(axis.places(seconds), predicted, color=INK, linewidth=0.9, label="formula")
    _shade(axes, axis.places(seconds), *_envelope(result, [_noise_band(result, predicted)]))
    axes.set_ylabel(_label(result, result.target))
    _legend(axes)


def _draw_front(result: FitResult, figure: FigureBase) -> None:
    axes = figure.subplots()
    sizes = [law.complexity for law in result.front]
    training = np.maximum(1 - _floats([law.r2_train for law in result.front]), SMALLEST_SHARE)
    held_out = np.maximum(1 - _floats([law.r2 for law in result.front]), SMALLEST_SHARE)
    axes.plot(sizes, training, "o-", color=BLUE, markersize=4, linewidth=1, drawstyle="steps-post", label="training")
    if np.isfinite(held_out).any():
        axes.plot(sizes, held_out, "D", color=ORANGE, markersize=3.5, label="held out")
    chosen = result.chosen - 1
    axes.plot(sizes[chosen], training[chosen], "o", color=INK, markersize=12, fillstyle="none", label="chosen")
    axes.set(xlabel="complexity", ylabel="1 − R²", yscale="log")
    # From a whole decade to beyond 1, the axis has two labels at least, and needs none between decades.
    low, high = np.log10(axes.get_ylim())
    axes.set_ylim(10 ** np.floor(low), max(10**high, 1.3))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
    _legend(axes)


def _draw_factors(dynamics: Dynamics, name: str, figure: FigureBase) -> None:
    axes = figure.subplots()
    found = _floats(dynamics.response_factors[name])
    axes.stairs(np.nan_to_num(found), np.arange(len(found) + 1) - 0.5, fill=True, alpha=0.75, label="found")
    if exact := dynamics.exact_factors.get(name):
        shown = _floats(exact[: max(len(found), 24)])
        axes.plot(shown, "o", color=ORANGE, markersize=3, label="exact")
        _legend(axes)
    axes.axhline(0, color=GREY, linewidth=0.8)
    gain = dynamics.gains.get(name)
    axes.set(xlabel="lag [steps]", ylabel=unit_label("response to a unit pulse", gain.unit if gain else None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
