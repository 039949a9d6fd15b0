"""An ablation as tables, and as the curves of its variants' errors."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from kanphys.report.document import Table
from kanphys.report.facts import rounded
from kanphys.tasks.ablate.result import Ablation, Row

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from kanphys.report.plots.panels import Panel

VARIANTS = {"network": "encoder + decoder", "layers": "decoder layers", "loss": "loss"}
HEADERS = ("weights", "relative L2 error", "residual", "steps", "seconds")
NUMERIC = range(1, len(HEADERS) + 1)


def headline(result: Ablation) -> str:
    return f"{len(result.rows)} variants in {result.seconds:.0f} s on {result.device}, seed {result.options.seed}"


def tables(result: Ablation) -> list[Table]:
    return [
        Table(study.capitalize(), (VARIANTS[study], *HEADERS), [_cells(row) for row in rows], wide=0, numeric=NUMERIC)
        for study, rows in _studies(result).items()
    ]


def panels(result: Ablation) -> list[Panel]:
    from kanphys.report.plots.panels import Panel

    return [Panel(VARIANTS[study], partial(_curves, rows)) for study, rows in _studies(result).items()]


def _studies(ablation: Ablation) -> dict[str, list[Row]]:
    return {study: list(rows) for study, rows in groupby(ablation.rows, key=lambda row: row.study)}


def _cells(row: Row) -> list[str]:
    figures = rounded(row.relative_l2, 2), rounded(row.residual, 2)
    return [row.variant, f"{row.weights:,}", *figures, str(row.steps), f"{row.seconds:.1f}"]


def _curves(rows: list[Row], figure: FigureBase) -> None:
    axes, scored = figure.subplots(), rows[0].relative_l2 is not None
    for number, row in enumerate(rows):
        values = [point.error if scored else point.residual for point in row.history]
        axes.semilogy([point.step for point in row.history], values, "--" if number > 5 else "-", label=row.variant)
    axes.set(xlabel="step", ylabel="relative L2 error" if scored else "residual")
    axes.legend(ncols=1 + (len(rows) > 5))
