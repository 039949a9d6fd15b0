"""Which plots a fit has, and those of its front and its response factors."""

from functools import partial

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator, NullFormatter

from kanphys.dynamics.response import Dynamics
from kanphys.report.plots.abscissa import (
    abscissa_of,
    axis_label,
    floats,
)
from kanphys.report.plots.carpet import draw_carpet
from kanphys.report.plots.kan import draw_kan
from kanphys.report.plots.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Panel,
    legend_above,
    symbol_label,
    with_unit,
)
from kanphys.report.plots.rows import draw_data, draw_days, draw_residuals, draw_stretch, residual_label
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.fit.result import Fit

# Below this a share of unexplained variance is rounding.
SMALLEST_SHARE = 1e-16


def fit_panels(result: Fit) -> list[Panel]:
    abscissa, carpet = abscissa_of(result), result.sample.carpet
    data = partial(draw_data, result, abscissa)
    panels = [
        Panel("Data and formula", partial(draw_days, result, carpet) if carpet and abscissa.grid is None else data),
        Panel("Residuals", partial(draw_residuals, result, abscissa)),
    ]
    if stretch := result.sample.stretch:
        panels.append(Panel("A stretch up close", partial(draw_stretch, result, stretch)))
    if carpet:
        labels = {"measured": axis_label(result, result.target), "residual": residual_label(result)}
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


def _draw_front(result: Fit, figure: FigureBase) -> None:
    axes = figure.subplots()
    sizes = [law.complexity for law in result.front]
    training = np.maximum(1 - floats([law.r2_train for law in result.front]), SMALLEST_SHARE)
    held_out = np.maximum(1 - floats([law.r2 for law in result.front]), SMALLEST_SHARE)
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
    found = floats(dynamics.response_factors[name])
    axes.stairs(np.nan_to_num(found), np.arange(len(found) + 1) - 0.5, fill=True, alpha=0.75, label="found")
    if exact := dynamics.exact_factors.get(name):
        shown = floats(exact[: max(len(found), 24)])
        axes.plot(shown, "o", color=ORANGE, markersize=3, label="exact")
        legend_above(axes)
    axes.axhline(0, color=GREY, linewidth=0.8)
    gain = dynamics.gains.get(name)
    steps = f"steps of {duration_text(dynamics.step_seconds)}" if dynamics.step_seconds else "rows"
    response = with_unit(f"response to a unit pulse\nof {symbol_label(name)}", gain.unit if gain else None)
    axes.set(xlabel=f"lag [{steps}]", ylabel=response)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid()
