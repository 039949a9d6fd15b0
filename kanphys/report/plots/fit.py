"""The plots of a fit: its data, residuals, front and response factors."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator, NullFormatter

from kanphys.arrays import Array
from kanphys.dynamics.response import Dynamics
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import walk
from kanphys.report.plots.kan import draw_kan
from kanphys.report.plots.panels import BLUE, GREY, INK, ORANGE, RED, Panel, unit_label
from kanphys.tasks.fit.result import FitResult

# Below this a share of unexplained variance is rounding.
SMALLEST_SHARE = 1e-16
_TIME_UNITS = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1))


@dataclass(frozen=True)
class _Abscissa:
    """What the rows are plotted against, and the formula as a `curve` (x, y) over it."""

    label: str
    values: Array
    curve: tuple[Array, Array]


def fit_panels(result: FitResult) -> list[Panel]:
    abscissa = _abscissa(result)
    panels = [
        Panel("Data and formula", partial(_draw_data, result, abscissa)),
        Panel("Residuals", partial(_draw_residuals, result, abscissa)),
    ]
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


def _floats(values: list[float | None]) -> Array:
    return np.array(values, dtype=float)


def _label(result: FitResult, name: str, before: str = "") -> str:
    return unit_label(f"{before}{name}", result.units.get(name))


def _abscissa(result: FitResult) -> _Abscissa:
    """The formula's only input, else the time of a series, else the formula's own value."""
    sample, formula, variables = result.sample, result.tree(), result.variables()
    predicted = _floats(sample.predicted)
    if len(variables) == 1 and variables[0] in sample.inputs and not any(part.op == "lag" for part in walk(formula)):
        values = _floats(sample.inputs[variables[0]])
        grid = np.linspace(np.nanmin(values), np.nanmax(values), 1200)
        return _Abscissa(_label(result, variables[0]), values, (grid, evaluate(formula, {variables[0]: grid})))
    if sample.seconds:
        seconds = _floats(sample.seconds)
        unit, size = next((each for each in _TIME_UNITS if np.nanmax(seconds) >= 4 * each[1]), _TIME_UNITS[-1])
        return _Abscissa(f"time [{unit}]", seconds / size, (seconds / size, predicted))
    diagonal = np.sort(predicted[np.isfinite(predicted)])
    return _Abscissa(_label(result, result.target, "formula's "), predicted, (diagonal, diagonal))


def _scatter(axes: Axes, result: FitResult, abscissa: _Abscissa, values: Array) -> None:
    held_out, outlier = np.array(result.sample.held_out, bool), np.array(result.sample.outlier, bool)
    size = 4.5 if len(values) < 300 else 2.6
    groups = [("training", ~held_out & ~outlier, BLUE), ("held out", held_out, ORANGE), ("outliers", outlier, RED)]
    for label, rows, colour in groups:
        if rows.any():
            style: dict[str, Any] = {"color": colour, "markersize": size, "markeredgewidth": 0, "alpha": 0.75}
            axes.plot(abscissa.values[rows], values[rows], "o", label=label, rasterized=len(values) >= 300, **style)
    axes.set_xlabel(abscissa.label)
    axes.grid()


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0.12, 1), ncols=4, borderaxespad=0, handletextpad=0.4)


def _draw_data(result: FitResult, abscissa: _Abscissa, figure: FigureBase) -> None:
    axes = figure.subplots()
    _scatter(axes, result, abscissa, _floats(result.sample.measured))
    # A pole of the formula between two rows must not flatten the data.
    axes.set_ylim(axes.get_ylim())
    axes.plot(*abscissa.curve, color=INK, linewidth=0.8, label="formula")
    axes.set_ylabel(_label(result, result.target))
    _legend(axes)


def _draw_residuals(result: FitResult, abscissa: _Abscissa, figure: FigureBase) -> None:
    axes = figure.subplots()
    _scatter(axes, result, abscissa, _floats(result.sample.measured) - _floats(result.sample.predicted))
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_ylabel(unit_label("data − formula", result.units.get(result.target)))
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
