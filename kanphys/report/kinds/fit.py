"""A fitted law."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import symbol
from kanphys.report.document import Cell, Math, Table, Unit, fact_table
from kanphys.report.facts import (
    DERIVED_DIGITS,
    dynamics_facts,
    fit_facts,
    group_rows,
    kan_facts,
    r2_text,
    reference_facts,
    rounded,
    standard_error,
)
from kanphys.report.kinds import solve
from kanphys.tasks.fit.law import Constant, Law
from kanphys.tasks.fit.result import FitResult

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel


def show(result: FitResult, console: Console) -> None:
    from kanphys.report.terminal import show_fit

    show_fit(result, console)


def headline(result: FitResult) -> str:
    return f"{result.target} = {to_text(result.tree())}"


def tables(result: FitResult) -> list[Table]:
    found = [fact_table("Fit", fit_facts(result))]
    if result.constants:
        form = Math(parse(result.template), result.target)
        found.append(replace(_constant_table("Constants", result.constants), lead=form))
    if result.groups:
        headers, rows = group_rows(result)
        found.append(Table("Each group's own constants", tuple(headers), [[*row] for row in rows]))
    if result.derived:
        found.append(_constant_table("Derived", result.derived, DERIVED_DIGITS))
    if result.rivals:
        rivals: list[list[Cell]] = [[f"{each.weight:.2f}", Math(each.tree(), result.target)] for each in result.rivals]
        note = "The data cannot tell these from the chosen formula. The bands of predictions cover them too."
        found.append(Table("Rivals", ("weight", "formula"), rivals, notes=[note]))
    if result.solver:
        found += solve.tables(result.solver)
    if result.dynamics:
        found.append(fact_table("Dynamics", dynamics_facts(result.dynamics)))
    if reference := result.reference:
        law = [("law", Math(parse(reference.template), result.target)), *reference_facts(reference)]
        found.append(fact_table("Reference law", law))
        if reference.constants:
            found.append(_constant_table("Constants of the reference law", reference.constants))
    if result.kan:
        found.append(fact_table("The KAN", [("layers", str(result.kan.widths)), *kan_facts(result.kan)]))
    if len(result.front) > 1:
        found.append(front_table(result))
    return found


def panels(result: FitResult) -> list[Panel]:
    from kanphys.report.plots.fit import fit_panels

    return fit_panels(result) + (solve.panels(result.solver) if result.solver else [])


def equation_of(result: FitResult, law: Law) -> Math:
    return Math(law.tree(), result.target, result.units.get(result.target))


def front_table(result: FitResult) -> Table:
    rows: list[list[Cell]] = [
        [str(number), Math(law.tree(), result.target), str(law.complexity), r2_text(law.r2_train), r2_text(law.r2)]
        for number, law in enumerate(result.front, 1)
    ]
    headers = ("pick", "formula", "complexity", "training R²", "held-out R²")
    units = ", ".join(f"{name} in {unit}" for name, unit in result.units.items() if unit)
    notes = [f"Formula {result.chosen} was chosen." + (f" Units: {units}." if units else "")]
    return Table("Size against accuracy", headers, rows, numeric=(2, 3, 4), marked=result.chosen - 1, notes=notes)


def _constant_table(title: str, constants: Sequence[Constant], digits: int = 17) -> Table:
    rows: list[list[Cell]] = [
        [Math(symbol(each.name)), rounded(each.value, digits), standard_error(each), Unit(each.unit or "")]
        for each in constants
    ]
    return Table(title, ("name", "value", "standard error", "unit"), rows, wide=3, numeric=(1, 2))
