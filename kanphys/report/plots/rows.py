"""A fit's rows with the formula, its band and its rivals: all of them, by the day, up close, or as residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from kanphys.arrays import Array, Mask
from kanphys.formula.units import difference_unit
from kanphys.report.plots.abscissa import (
    BEYOND,
    NAMED_GROUPS,
    Abscissa,
    Family,
    axis_label,
    floats,
    groups_of,
    in_time,
    is_logarithmic,
    noise_band,
)
from kanphys.report.plots.panels import (
    BLUE,
    INK,
    ORANGE,
    RED,
    legend_above,
    time_axis,
    unit_label,
)
from kanphys.tables.time.carpet import Carpet
from kanphys.tables.time.timeline import DAY
from kanphys.tasks.fit.result import Fit, Rows
from kanphys.tasks.predict.bands import Band, kept_positive, noise_of

# From so many rows on, points are small and a series' formula is points too, as a line would cover the data.
DENSE_ROWS = 400
BAND_COLOUR, RIVAL_COLOUR = "#d5dde6", "#762a83"


def residual_label(result: Fit) -> str:
    return unit_label("data − formula", difference_unit(result.units.get(result.target)))


def _scatter(axes: Axes, rows: Rows, family: Family | None, x: Array, y: Array) -> None:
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


def _is_one_series(abscissa: Abscissa) -> bool:
    return abscissa.family is None and bool(np.all(np.diff(abscissa.values) > 0))


def _shade(axes: Axes, x: Array, low: Array, high: Array) -> None:
    axes.fill_between(x, low, high, color=BAND_COLOUR, linewidth=0, zorder=0.4, label="95 % band")


def _envelope(result: Fit, bands: list[Band]) -> tuple[Array, Array]:
    """The ends of the first band, widened by the others as `predict` does."""
    low, high = np.fmin.reduce([band.low for band in bands]), np.fmax.reduce([band.high for band in bands])
    return kept_positive(bands[0].predicted, low) if result.is_positive else low, high


def draw_data(result: Fit, abscissa: Abscissa, figure: FigureBase) -> None:
    axes, axis = figure.subplots(), abscissa.axis
    axis.set_up(axes)
    axes.set(ylabel=axis_label(result, result.target), yscale="log" if is_logarithmic(result, axis) else "linear")
    _scatter(axes, result.sample, abscissa.family, axis.places(abscissa.values), floats(result.sample.measured))
    # A pole of the formula between two rows must not flatten the data.
    axes.margins(y=BEYOND)
    axes.set_ylim(axes.get_ylim())
    if abscissa.grid is None:
        is_line = len(abscissa.values) <= DENSE_ROWS and _is_one_series(abscissa)
        if is_line:
            band = noise_band(result, floats(result.sample.predicted))
            _shade(axes, axis.places(abscissa.values), *_envelope(result, [band]))
        style: dict[str, Any] = {"linewidth": 0.8} if is_line else {"linestyle": "", "marker": ".", "markersize": 1.6}
        axes.plot(axis.places(abscissa.values), floats(result.sample.predicted), color=INK, label="formula", **style)
    else:
        _draw_curves(axes, result, abscissa, abscissa.grid)
    legend_above(axes)


def draw_days(result: Fit, carpet: Carpet, figure: FigureBase) -> None:
    """Each day's mean and range, where the rows themselves would be a cloud."""
    axes, sample = figure.subplots(), result.sample
    measured, residual = (
        np.ma.masked_invalid(np.array(carpet.layers[name], float)) for name in ("measured", "residual")
    )
    noons = carpet.midnight + DAY * (np.arange(len(measured)) + 0.5)
    axis = time_axis(noons, None if sample.start is None else 0.0)
    axis.set_up(axes)
    days, seconds = axis.places(noons), floats(sample.seconds)
    # The rows count from the first of them. Without its date, the last day tells where they lie.
    seconds += noons[-1] - seconds[-1] if sample.start is None else sample.start
    held_out = np.interp(noons, seconds, np.array(sample.held_out, float)) > 0.5
    axes.fill_between(days, measured.min(axis=1), measured.max(axis=1), color=BAND_COLOUR, lw=0, label="daily range")
    for kept, colour, label in ((~held_out, BLUE, "daily mean"), (held_out, ORANGE, "held out")):
        if kept.any():
            axes.plot(days[kept], measured.mean(axis=1)[kept], ".", color=colour, markersize=3.5, label=label)
    axes.plot(days, (measured - residual).mean(axis=1), color=INK, linewidth=0.6, label="formula")
    axes.set(ylabel=axis_label(result, result.target))
    axes.grid()
    legend_above(axes)


def _draw_curves(axes: Axes, result: Fit, abscissa: Abscissa, grid: Array) -> None:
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


def draw_residuals(result: Fit, abscissa: Abscissa, figure: FigureBase) -> None:
    """Over decades they are shares of the formula, or only the largest rows would show."""
    axes, axis, is_relative = figure.subplots(), abscissa.axis, is_logarithmic(result, abscissa.axis)

    def residuals(values: Array, predicted: Array) -> Array:
        with np.errstate(all="ignore"):
            return (values - predicted) / (np.abs(predicted) / 100 if is_relative else 1)

    axis.set_up(axes)
    sample = result.sample
    found = residuals(floats(sample.measured), floats(sample.predicted))
    _scatter(axes, sample, abscissa.family, axis.places(abscissa.values), found)
    axes.axhline(0, color=INK, linewidth=0.8)
    grid, band = abscissa.grid, abscissa.curves.get(None)
    # Along many rows, a noise that follows the prediction would make a jagged band.
    if grid is None and _is_one_series(abscissa) and (len(found) <= DENSE_ROWS or not noise_of(result).relative):
        grid, band = abscissa.values, noise_band(result, floats(sample.predicted))
    if grid is not None and band:
        low, high = (residuals(end, band.predicted) for end in _envelope(result, [band]))
        # The view holds the band where it is of its usual width, and not where it flares.
        usual = [np.median(end[np.isfinite(end)]) for end in (low, high) if np.isfinite(end).any()]
        axes.update_datalim([(0, 1.15 * end) for end in usual], updatex=False)
        axes.autoscale_view()
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        _shade(axes, axis.places(grid), low, high)
    axes.set_ylabel("data − formula [% of it]" if is_relative else residual_label(result))
    legend_above(axes)


def draw_stretch(result: Fit, stretch: Rows, figure: FigureBase) -> None:
    axes, predicted = figure.subplots(), floats(stretch.predicted)
    axis, seconds = in_time(result, stretch)
    axis.set_up(axes)
    _scatter(axes, stretch, groups_of(result, stretch), axis.places(seconds), floats(stretch.measured))
    axes.plot(axis.places(seconds), predicted, color=INK, linewidth=0.9, label="formula")
    _shade(axes, axis.places(seconds), *_envelope(result, [noise_band(result, predicted)]))
    axes.set_ylabel(axis_label(result, result.target))
    legend_above(axes)
