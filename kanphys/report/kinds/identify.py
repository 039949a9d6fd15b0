"""Differential equations from a log."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from kanphys.estimate.verdict import VERDICTS
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, substitute, walk
from kanphys.formula.typeset import derivative
from kanphys.report.digits import paper_formula
from kanphys.report.document import Cell, Math, Table, Unit, fact_table
from kanphys.report.facts import STOPS, constant_table, r2_text, rounded, rows_text
from kanphys.tasks.identify.result import Equations, Estimate, IdentifyResult

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel

HOLDS = {"until-next": "holds until the next row", "since-last": "is the mean since the row before"}
SHOWN_NETWORKS = 8


def headline(result: IdentifyResult) -> str:
    if loss := result.heat_loss:
        return f"heat loss {rounded(loss.value, 3)} W/K ({_interval(loss)})"
    return "; ".join(f"{state}_t = {text}" for state, text in result.equations.items())


def equations(result: IdentifyResult) -> list[Math]:
    return [*paper_equations(result, result).values()]


def paper_equations(result: IdentifyResult, system: Equations) -> dict[str, Math]:
    """Each state's equation in `system`, with the digits that its constants' uncertainties leave."""
    rates = {state: paper_formula(tree, system.templates[state], system) for state, tree in system.trees().items()}
    return {state: replace(rate_math(result, state, r), unit=result.rate_unit(state)) for state, r in rates.items()}


def time_symbol(result: IdentifyResult) -> str:
    """t, unless the rates read the time by its own name, or t is something else."""
    return result.time if result.time in result.inputs or "t" in result.units else "t"


def rate_math(result: IdentifyResult, state: str, rate: Node) -> Math:
    if (field := result.field) is None:
        return Math(rate, derivative(state, time_symbol(result)))
    in_space = [derivative(state, field.space, order, partial=True) for order in (1, 2)]
    return Math(
        substitute(rate, {node.name: node for node in in_space}), derivative(state, time_symbol(result), partial=True)
    )


def show(result: IdentifyResult, console: Console) -> None:
    from rich.text import Text

    from kanphys.report.printable import printable
    from kanphys.report.terminal_text import show_tables

    lines = [headline(result)] if result.heat_loss else []
    for state, text in result.equations.items():
        unit = result.rate_unit(state)
        lines.append(f"{state}_t{f' [{unit}]' if unit else ''} = {text}")
    # Each equation stays on one line, so that it can be copied.
    console.print(Text("\n".join(map(printable, lines)), style="bold"), soft_wrap=True)
    show_tables(tables(result), console)


def tables(result: IdentifyResult) -> list[Table]:
    found = [_building(result)] if result.heat_loss else []
    found.append(fact_table("Free run", _facts(result)))
    if result.constants:
        found += [_forms(result), constant_table("Constants", result.constants)]
    if result.networks:
        found.append(_networks(result))
    elif result.rivals:
        rows = [
            row for rival in result.rivals for row in _rows(result, rival, f"{rival.weight:.2f}", r2_text(rival.r2))
        ]
        notes = ["The log cannot tell these from the chosen equations. The band of predict covers them."]
        found.append(Table("Rivals", ("weight", "held-out R²", "equation"), rows, 2, (0, 1), notes=notes))
    if len(result.front) > 1:
        found.append(front_table(result))
    return found


def panels(result: IdentifyResult) -> list[Panel]:
    from kanphys.report.plots.identify import identify_panels

    return identify_panels(result)


def front_table(result: IdentifyResult) -> Table:
    rows: list[list[Cell]] = []
    marked = 0
    for number, system in enumerate(result.front, 1):
        marked = len(rows) if number == result.chosen else marked
        figures = (str(number), str(system.complexity), r2_text(system.r2_train), r2_text(system.r2))
        rows += _rows(result, system, *figures)
    headers = ("pick", "complexity", "training R²", "held-out R²", "equation")
    return Table(
        "Size against accuracy", headers, rows, 4, range(4), marked, notes=[f"Number {result.chosen} was chosen."]
    ).for_print()


def _rows(result: IdentifyResult, system: Equations, *figures: str) -> list[list[Cell]]:
    """A row for each of the equations whose form is not the chosen one, with the `figures` in the first."""
    changed = [state for state in system.equations if _form(system, state) != _form(result, state)]
    stated = paper_equations(result, system)
    return [
        [*(figure * (number == 0) for figure in figures), replace(stated[state], unit=None)]
        for number, state in enumerate(changed or stated)
    ]


def _form(system: Equations, state: str) -> list[str]:
    return [node.name or node.op for node in walk(parse(system.equations[state]))]


def _facts(result: IdentifyResult) -> list[tuple[str, str | None]]:
    facts: list[tuple[str, str | None]] = [("verdict", f"{result.verdict}: {VERDICTS[result.verdict]}")]
    for state, scores in result.metrics.items():
        parts = [("training", scores.train), *([("held out", scores.test)] * bool(result.split.test_rows))]
        text = "; ".join(f"R² {r2_text(part.r2)}, RMSE {rounded(part.rmse, 3)} {name}" for name, part in parts)
        facts.append((state, text))
    noise, time = result.noise, result.units.get(result.time) or f"unit of {result.time}"
    drifts = [f"{state} by {rounded(result.state_noise[state].disturbance, 2)}" for state in noise.disturbed]
    lag = max(noise.autocorrelation, key=abs)
    return [
        *facts,
        ("noise", ", ".join(f"{rounded(sigma, 2)} on {state}" for state, sigma in noise.sigma.items())),
        ("disturbances", f"unknown causes move {', '.join(drifts)} in one {time}" if drifts else None),
        ("whiteness", f"Ljung-Box p = {rounded(noise.whiteness, 2)}; the largest autocorrelation is {lag:.2f}"),
        ("hidden", ", ".join(result.hidden)),
        ("inputs", "; ".join(f"{name} {HOLDS[hold]}" for name, hold in result.holds.items() if hold in HOLDS)),
        ("sensors", _sensors(result)),
        ("rows", rows_text(result.split, result.data)),
        ("time", f"{result.seconds:.1f} s; {STOPS[result.stopped]}"),
    ]


def _sensors(result: IdentifyResult) -> str | None:
    if (field := result.field) is None:
        return None
    ends = f"{field.places[0]:g} and {field.places[-1]:g} {result.units.get(field.space) or ''}".strip()
    return f"{len(field.places)}; those at {field.space} = {ends} are the boundary, and the others are scored"


def _forms(result: IdentifyResult) -> Table:
    forms = [rate_math(result, state, parse(text)) for state, text in result.templates.items()]
    return Table("Form", None, [["", form] for form in forms])


def _interval(estimate: Estimate) -> str:
    low, high = rounded(estimate.low, 3), rounded(estimate.high, 3)
    if estimate.low is None:
        return "not determined" if estimate.high is None else f"below {high}"
    return f"above {low}" if estimate.high is None else f"{low} to {high}"


def _building(result: IdentifyResult) -> Table:
    figures = [("heat loss", result.heat_loss), ("solar aperture", result.solar_aperture)]
    figures += [("time constant", estimate) for estimate in result.time_constants]
    rows: list[list[Cell]] = [
        [name, rounded(found.value, 3), _interval(found), Unit(found.unit) if found.unit else f"as {result.time}"]
        for name, found in figures
        if found
    ]
    notes = ["The intervals leave out the sensors' calibration."]
    if result.split.test_rows:
        notes.append("These are from all rows. The free run is of a fit that had not seen the held-out ones.")
    return Table("Building", ("", "value", "95 % interval", "unit"), rows, 3, (1, 2), notes=notes)


def _networks(result: IdentifyResult) -> Table:
    rows = [
        [" + ".join(["air", *network.parts]), f"{network.evidence:z.1f}", rounded(network.heat_loss, 3)]
        for network in result.networks[:SHOWN_NETWORKS]
    ]
    return Table("Networks", ("parts", "evidence [nats]", "heat loss [W/K]"), rows, 0, (1, 2), marked=0)
