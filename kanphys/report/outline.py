"""What a report says about its results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from kanphys.formula.parse import parse
from kanphys.formula.text import number_text
from kanphys.formula.tree import symbol
from kanphys.report.document import Cell, Document, Math, Section, Table, Unit
from kanphys.report.facts import (
    dynamics_facts,
    fit_facts,
    kan_facts,
    r2_text,
    reference_facts,
    standard_error,
)
from kanphys.report.solution_terminal import solution_facts
from kanphys.report.summary import Result, agreement_table, solution_of, stated, summary_table, titles
from kanphys.results.fit import FitResult
from kanphys.results.law import Constant, Law
from kanphys.results.solution import SolveResult


def outline(results: Sequence[Result], failures: Mapping[str, str] | None = None) -> Document:
    """The report of `results`, and of the cases that have none for the reasons in `failures`."""
    names = titles(results)
    sections = [section(title, result) for title, result in zip(names, results, strict=True)]
    if len(results) == 1 and not failures:
        return Document(names[0], [], sections)
    overview = [
        summary_table(results) if results else None,
        agreement_table(results),
        Table("Failed", ("case", "reason"), list(failures.items())) if failures else None,
    ]
    return Document("Physical laws and solutions", [table for table in overview if table], sections)


def section(title: str, result: Result) -> Section:
    if isinstance(result, SolveResult):
        return Section(title, None, result.warnings, _solution(result))
    tables = [_facts("Fit", fit_facts(result))]
    if result.constants:
        form = Math(parse(result.template), result.target)
        tables.append(replace(_constant_table("Constants", result.constants), lead=form))
    if solution := solution_of(result):
        tables += _solution(solution)
    if result.dynamics:
        tables.append(_facts("Dynamics", dynamics_facts(result.dynamics)))
    if reference := result.reference:
        law = [("law", Math(parse(reference.template), result.target)), *reference_facts(reference)]
        tables.append(_facts("Reference law", law))
        if reference.constants:
            tables.append(_constant_table("Constants of the reference law", reference.constants))
    if result.kan:
        tables.append(_facts("The KAN", [("layers", str(result.kan.widths)), *kan_facts(result.kan)]))
    if len(result.front) > 1:
        tables.append(front_table(result))
    return Section(title, equation_of(result, result), result.warnings, tables)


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


def _facts(title: str, pairs: Iterable[tuple[str, Cell | None]]) -> Table:
    return Table(title, None, [(label, value) for label, value in pairs if value])


def _constant_table(title: str, constants: Sequence[Constant]) -> Table:
    rows: list[list[Cell]] = [
        [Math(symbol(each.name)), number_text(each.value), standard_error(each), Unit(each.unit or "")]
        for each in constants
    ]
    return Table(title, ("name", "value", "standard error", "unit"), rows, wide=3, numeric=(1, 2))


def _solution(solution: SolveResult) -> list[Table]:
    problem = solution.problem
    conditions = [(f"at {condition.at}", stated(condition.equation)) for condition in problem.conditions]
    statement: list[tuple[str, Cell]] = [
        ("problem", problem.description),
        ("equation", stated(problem.equation)),
        *conditions,
    ]
    return [_facts("The PDE", statement), _facts("AL-PKAN's solution", solution_facts(solution))]
