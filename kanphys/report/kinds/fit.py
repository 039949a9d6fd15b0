"""A fitted law."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, longest_lag
from kanphys.formula.typeset import in_steps, is_indexed
from kanphys.report.digits import paper_formula
from kanphys.report.document import Cell, Math, Table, Unit, fact_table, plain
from kanphys.report.facts import (
    constant_table,
    dynamics_facts,
    estimate_text,
    fit_facts,
    kan_facts,
    r2_header,
    r2_text,
    reference_facts,
)
from kanphys.report.kinds import solve
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel


def show(result: Fit, console: Console) -> None:
    from kanphys.report.terminal import show_fit

    show_fit(result, console)


def headline(result: Fit) -> str:
    return f"{result.target} = {to_text(result.tree())}"


def tables(result: Fit) -> list[Table]:
    found = [fact_table("Fit", fit_facts(result))]
    if result.constants:
        form = _math(result, parse(result.template))
        found.append(replace(constant_table("Constants", result.constants), lead=form))
    if result.groups:
        found.append(group_table(result))
    if result.derived:
        found.append(constant_table("Derived", result.derived))
    if result.rivals:
        rivals: list[list[Cell]] = [[f"{law.weight:.2f}", _law(result, law)] for law in result.rivals]
        note = "The data cannot tell these from the chosen formula. The bands of predictions cover them too."
        found.append(Table("Rivals", ("weight", "formula"), rivals, notes=[note]))
    if result.solver:
        found += solve.tables(result.solver)
    if result.dynamics:
        found.append(fact_table("Dynamics", dynamics_facts(result.dynamics)))
    if reference := result.reference:
        form, fitted = (_math(result, parse(text)) for text in (reference.template, reference.formula))
        found.append(
            fact_table("Reference law", [("law", form), ("fitted", fitted), *reference_facts(reference, result.split)])
        )
        if reference.constants:
            found.append(constant_table("Constants of the reference law", reference.constants))
    if result.kan:
        read = result.kan.formula and _math(result, parse(result.kan.formula))
        facts = [(label, read if text == result.kan.formula else text) for label, text in kan_facts(result.kan)]
        found.append(fact_table("The KAN", [("layers", str(result.kan.widths)), *facts]))
    if len(result.front) > 1:
        found.append(front_table(result))
    return found


def panels(result: Fit) -> list[Panel]:
    from kanphys.report.plots.fit import fit_panels

    return fit_panels(result) + (solve.panels(result.solver) if result.solver else [])


def equations(result: Fit) -> list[Math]:
    return [equation_of(result, result)]


def equation_of(result: Fit, law: Law) -> Math:
    return replace(_law(result, law), left=result.target, unit=result.units.get(result.target))


def _law(result: Fit, law: Law) -> Math:
    return _math(result, paper_formula(law.tree(), law.template, law))


def _math(result: Fit, formula: Node) -> Math:
    """Where one of the result's laws has lags, every column in all of them gets the index n."""
    if any(longest_lag(law.tree()) for law in (result, *result.front, *result.rivals)):
        formula = in_steps(formula, result.inputs)
        return Math(formula, result.target if is_indexed(formula) else None)
    return Math(formula, result.target)


def front_table(result: Fit) -> Table:
    rows: list[list[Cell]] = [
        [str(number), _law(result, law), str(law.complexity), r2_text(law.r2_train), r2_text(law.r2)]
        for number, law in enumerate(result.front, 1)
    ]
    headers = ("pick", "formula", "complexity", "training R²", r2_header(result.split))
    units = ", ".join(f"{name} in {unit}" for name, unit in result.units.items() if unit)
    notes = [f"Formula {result.chosen} was chosen." + (f" Units: {units}." if units else "")]
    return Table(
        "Size against accuracy", headers, rows, numeric=(2, 3, 4), marked=result.chosen - 1, notes=notes
    ).for_print()


def group_table(result: Fit) -> Table:
    """Each group's own constants and what is derived from them, below a row of their units.

    A unit that differs between the groups, as under each one's own exponent, gets a column.
    """
    own = [{found.name: found for found in (*group.constants, *group.derived)} for group in result.groups.values()]
    headers, numeric = [result.options.per or ""], []
    columns: list[list[Cell]] = [["", *result.groups]]
    for name in dict.fromkeys(name for group in own for name in group):
        units = [Unit(group[name].unit or "" if name in group else "") for group in own]
        is_shared = len(set(units)) == 1
        numeric.append(len(headers))
        headers += [name] if is_shared else [name, "unit"]
        values = [estimate_text(group[name]) if name in group else "" for group in own]
        columns += [[units[0], *values]] if is_shared else [["", *values], ["", *units]]
    top, *rows = zip(*columns, strict=True)
    return Table("Each group's own constants", headers, [top] * any(map(plain, top)) + rows, wide=0, numeric=numeric)
