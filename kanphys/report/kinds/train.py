"""A trained predictor."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from kanphys.report import output
from kanphys.report.document import Table, fact_table
from kanphys.report.facts import STOPS, r2_text, rounded, rows_text, score_facts
from kanphys.report.printable import warn
from kanphys.tasks.train.result import TrainResult

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

    from kanphys.arrays import Array
    from kanphys.command import Session
    from kanphys.report.plots.panels import Panel

PLOTTED_INPUTS = 8


def deliver(result: TrainResult, session: Session) -> None:
    if not session.as_json and not any(path.suffix.lower() == ".json" for path in session.outputs):
        warn(["the model is not saved. Add -o model.json"])
    output.deliver(result, session)


def headline(result: TrainResult) -> str:
    score = "" if result.r2 is None else f", held-out R² {r2_text(result.r2)}"
    return f"a KAN for {result.target}{score}"


def tables(result: TrainResult) -> list[Table]:
    network, unit = result.network, result.units.get(result.target) or ""
    covered = "" if result.coverage is None else f", which holds {result.coverage:.0%} of the held-out rows"
    learned = f"{result.memory.rows:,} rows"
    if result.updates:
        learned += f", in {result.updates + 1} steps"
    elif result.split.test_rows and not result.options.refit:
        learned += "; --refit adds the held-out ones"
    products = f"{network.products} product node{'s' * (network.products != 1)}"
    facts = [
        ("inputs", ", ".join(result.inputs)),
        *score_facts(result.metrics, result.split),
        (
            "before",
            None if result.r2_before is None else f"held-out R² {r2_text(result.r2_before)} without this update",
        ),
        ("95 % band", f"± {rounded(result.band, 3)} {unit}".rstrip() + covered),
        ("rows", rows_text(result.split, result.data)),
        ("learned", learned),
        ("network", f"{network.hidden} hidden nodes, {products}"),
        ("time", f"{result.seconds:.1f} s, {STOPS[result.stopped]}"),
    ]
    return [fact_table("The predictor", facts)]


def panels(result: TrainResult) -> list[Panel]:
    from kanphys.predictor.saving import network_of
    from kanphys.report.plots.panels import Panel

    effects = dict(zip(result.inputs, network_of(result.network).partial_dependence(), strict=True))
    strongest = sorted(effects, key=lambda name: -effects[name][1].std())[:PLOTTED_INPUTS]
    span = min(curve[1].min() for curve in effects.values()), max(curve[1].max() for curve in effects.values())
    return [
        Panel(f"Mean effect of {name}", partial(_draw_effect, result, name, effects[name], span)) for name in strongest
    ]


def _draw_effect(result: TrainResult, name: str, curve: Array, span: tuple[float, float], figure: FigureBase) -> None:
    from kanphys.report.plots.panels import column_label

    axes = figure.subplots()
    axes.plot(*curve, marker="o" if curve.shape[1] < 12 else None)
    axes.update_datalim([(curve[0, 0], end) for end in span])
    axes.set_xlabel(column_label(name, result.units.get(name)))
    axes.set_ylabel("mean " + column_label(result.target, result.units.get(result.target)))
    axes.grid()
