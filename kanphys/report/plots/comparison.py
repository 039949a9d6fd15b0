"""The figures of the three studies, one panel for each split."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from kanphys.report.plots.panels import BLUE, GREY, INK, ORANGE, Panel, unit_label
from kanphys.tasks.compare.result import SPLITS, Comparison, Peaks, Row

COLOURS = {"kan": BLUE, "pykan": "#762a83", "mlp": ORANGE, "boosting": "#1b7837", "linear": GREY}
# A model can fail without bound, and would flatten the others.
LOWEST_R2 = -1.0
_SHARE = "% of the training rows"


def comparison_panels(result: Comparison) -> list[Panel]:
    name, _, _ = result.data.target.partition(" [")
    label = unit_label(name, result.data.unit)
    panels = []
    for (study, split), group in groupby(result.rows, key=lambda row: (row.study, row.split)):
        rows, peaks = list(group), [run for run in result.peaks if run.split == split]
        title, draw = {
            "sparsity": ("Sparse data", partial(_sparsity, rows)),
            "continual": ("Continual learning", partial(_continual, rows)),
            "extremes": ("Peaks", partial(_extremes, peaks, label)),
        }[study]
        panels.append(Panel(f"{title}: {SPLITS[split]}", draw))
    return panels or [Panel("No run has ended", lambda figure: None)]


def _sparsity(rows: Sequence[Row], figure: FigureBase) -> None:
    axes = figure.subplots()
    _bars(axes, rows, [(row.r2, row.r2_std) for row in rows])
    axes.set(xlabel=_SHARE + _limited(axes), ylabel="held-out R²")
    _legend(figure, axes)


def _continual(rows: Sequence[Row], figure: FigureBase) -> None:
    """What is left of each task after the last one, and the held-out score then."""
    last = max(row.after or 0 for row in rows)
    *tasks, held_out = figure.subplots(2, 2, sharex=True, sharey=True).flat
    for task, axes in enumerate(tasks, 1):
        final = [row for row in rows if row.after == last and row.task == task]
        _bars(axes, final, [(row.r2, row.r2_std) for row in final])
        axes.set_ylabel(f"R², task {task}")
    _bars(held_out, final, [(row.r2_held_out, row.r2_held_out_std) for row in final])
    held_out.set(ylabel="R², held out")
    figure.supxlabel(f"{_SHARE}; after task {last}{_limited(held_out)}", fontsize="medium")
    _legend(figure, held_out)


def _bars(axes: Axes, rows: Sequence[Row], scores: Sequence[tuple[float | None, float | None]]) -> None:
    fractions, models = (list(dict.fromkeys(getattr(row, key) for row in rows)) for key in ("fraction", "model"))
    means, spreads = np.array(scores, dtype=float).reshape(-1, 2).T
    places, width = np.array([fractions.index(row.fraction) for row in rows]), 0.8 / max(len(models), 1)
    for index, model in enumerate(models):
        own, shift = np.array([row.model == model for row in rows]), (index - (len(models) - 1) / 2) * width
        whiskers = {"elinewidth": 0.8, "ecolor": INK}
        axes.bar(
            places[own] + shift,
            means[own],
            width,
            yerr=spreads[own],
            color=COLOURS[model],
            label=model,
            error_kw=whiskers,
        )
    axes.set_xticks(range(len(fractions)), [f"{100 * fraction:.3g}" for fraction in fractions])
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.grid(axis="y")


def _limited(axes: Axes) -> str:
    """Set the range of R², and return the words for a label if that cuts bars off."""
    lowest = axes.get_ylim()[0]
    axes.set_ylim(max(lowest, LOWEST_R2), 1.03)
    return f"; R² is cut off at {LOWEST_R2:g}" if lowest < LOWEST_R2 else ""


def _extremes(peaks: Sequence[Peaks], label: str, figure: FigureBase) -> None:
    axes = figure.subplots()
    for run in reversed(peaks):
        measured, predicted = np.array(run.measured, dtype=float), np.array(run.predicted, dtype=float)
        axes.scatter(measured, predicted, 9, COLOURS[run.model], alpha=0.6, linewidths=0, label=run.model)
        axes.plot(measured, measured, color=INK, linewidth=0.8)
    axes.locator_params(nbins=5)
    axes.set(xlabel=f"highest quarter of {label}", ylabel="predicted")
    _legend(figure, axes, reverse=True)


def _legend(figure: FigureBase, axes: Axes, reverse: bool = False) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", reverse=reverse, handlelength=1, markerscale=2)
