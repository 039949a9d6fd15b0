"""Saved laws in the formats of `export`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.export.c import to_c
from kanphys.formula.export.energyplus import to_energyplus
from kanphys.formula.export.excel import Rows, cell_formula, column_letters, to_workbook
from kanphys.formula.export.latex import Article, Equation, to_latex_text
from kanphys.formula.export.modelica import to_modelica
from kanphys.formula.export.python import to_python
from kanphys.formula.export.subject import Subject, one_line
from kanphys.formula.parse import parse
from kanphys.formula.typeset import in_steps
from kanphys.formula.units import standard
from kanphys.report.digits import paper_formula
from kanphys.report.document import Document, Section
from kanphys.report.kinds.fit import equation_of, front_table
from kanphys.report.latex import latex_fronts, to_latex_document
from kanphys.report.outline import outline
from kanphys.report.printable import without_unit
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit

LatexPart = Literal["equation", "front", "document"]

EXAMPLE_ROWS = 200
MAX_GROUPS = 1000

_CODE: dict[str, Callable[[Sequence[Subject]], str]] = {
    "python": to_python,
    "c": to_c,
    "c-header": partial(to_c, header=True),
    "modelica": to_modelica,
    "energyplus": to_energyplus,
}


def subjects_of(result: Fit, pick: int | None = None) -> list[Subject]:
    """The chosen law, or formula `pick` of the front. A law with groups gives one for each."""
    law = result.pick(pick)
    if len(law.groups) > MAX_GROUPS:
        raise InputError(
            f"the law has {len(law.groups):,} groups, and an export takes {MAX_GROUPS:,}. "
            'Use predict, or the "groups" of the saved result'
        )
    subjects = [replace(_as_fitted(result, law.of_group(name)), group=name) for name in law.groups]
    # With nothing to drive it, a law stays in its steady state.
    return [
        subject if subject.inputs else replace(subject, formula=subject.steady)
        for subject in subjects or [_as_fitted(result, law)]
    ]


def _as_fitted(result: Fit, law: Law) -> Subject:
    labels = {
        name: header_with_unit(result.symbols[name], result.units.get(name)) for name in [*result.inputs, result.target]
    }
    step, averaged = (law.dynamics.step_seconds, list(law.dynamics.averaged)) if law.dynamics else (None, [])
    resampled = result.options.resample
    return Subject(result.name, result.target, law.tree(), labels, result.ranges, step, resampled, list(averaged))


def export_text(
    results: Sequence[Fit], to: str, pick: int | None = None, part: LatexPart = "equation", width: float | None = None
) -> str:
    """The laws of `results` as latex, python, excel (a formula for each), c, c-header, modelica or energyplus."""
    if to == "latex":
        return _latex(results, pick, part, width)
    subjects = [subject for result in results for subject in subjects_of(result, pick)]
    if to == "excel":
        return "".join(f"{cell_formula(subject)}\n" for subject in subjects)
    return _CODE[to](subjects)


def export_workbook(results: Sequence[Fit], pick: int | None = None) -> bytes:
    sheets = [(result, subject) for result in results for subject in subjects_of(result, pick)]
    return to_workbook([subject for _, subject in sheets], [_example(*sheet) for sheet in sheets])


def export_warnings(results: Sequence[Fit], pick: int | None = None) -> list[str]:
    """What anyone has to know who uses these laws elsewhere."""
    warnings = [f"{result.name} has the verdict {result.verdict}" for result in results if result.has_failed]
    laws = [_as_fitted(result, result.pick(pick)) for result in results if result.kind == "fit"]
    return warnings + [f"the law of {law.name} was averaged. {law.scope()[0]}" for law in laws if law.averaged]


def cell_directions(result: Fit, pick: int | None = None) -> str:
    """Where the cell formula expects its inputs."""
    subject, *_ = subjects = subjects_of(result, pick)
    letters = column_letters(subject)
    places = [f"{subject.labels[name]} in column {letters[name]}" for name in subject.inputs]
    period = None if subject.averaged else subject.resampled
    rows = f" Each row stands for {one_line(period)}." if period else ""
    if subject.group is not None:
        rows += f" The formulas are those of the groups {one_line(', '.join(str(law.group) for law in subjects))}."
    return f"Put {', '.join([*places, f'the formula in {letters[subject.target]}2'])}, and fill it down.{rows}"


def header_with_unit(header: str, unit: str | None) -> str:
    """A column's `header`, with its `unit` if the header does not end in it."""
    written = re.search(r"\[([^\[\]]+)\]$", header)
    return header if not unit or (written and standard(written[1]) == standard(unit)) else f"{header} in {unit}"


def meanings_of(headers: Mapping[str, str], columns: Iterable[str]) -> dict[str, str]:
    """The `headers` of `columns` without their units. One that has none is a hidden state."""
    return {name: without_unit(headers.get(name, "an unmeasured state")) for name in columns}


def _article(result: Fit, pick: int | None) -> Article:
    law = result.pick(pick)
    subject = _as_fitted(result, law)
    formulas = paper_formula(law.tree(), law.template, law), parse(law.template)
    formula, form = (in_steps(node, subject.inputs if subject.memory else []) for node in formulas)
    return Article(
        result.name,
        [Equation(result.target, formula, form, result.units.get(result.target))],
        meanings_of(result.symbols, [result.target, *subject.inputs]),
        result.units,
        {name: result.ranges[name] for name in subject.inputs},
        law.constants,
        {name: [*group.constants, *group.derived] for name, group in law.groups.items()},
        result.derived if pick in (None, result.chosen) else [],
        subject.step_seconds,
        subject.scope(),
    )


def _latex(results: Sequence[Fit], pick: int | None, part: LatexPart, width: float | None) -> str:
    if part == "equation":
        return to_latex_text([_article(result, pick) for result in results], width)
    if part == "front":
        return latex_fronts([(result.name, front_table(result)) for result in results])
    if pick is None:
        return to_latex_document(outline(results))
    # The scores and constants of a report are those of the chosen law, so a picked one gets only the front.
    sections = [Section(fit.name, [equation_of(fit, fit.pick(pick))], [], [front_table(fit)]) for fit in results]
    return to_latex_document(Document(f"Formula {pick} of the front", [], sections))


def step_input(low: float, high: float) -> Array:
    """An example of an input for a law with a memory: a step within its fitted range."""
    return np.interp(np.where(np.arange(EXAMPLE_ROWS) < 5, 0.25, 0.75), (0, 1), (low, high))


def _example(result: Fit, subject: Subject) -> Rows:
    """Rows of the fitted table; for a dynamic law, whose rows must follow each other, a step in every input."""
    if not subject.memory:
        if missing := set(subject.inputs) - set(result.sample.inputs):
            raise InputError(f'the result of {result.name} has no rows of "{min(missing)}". Run the fit again')
        every = 1 + len(result.sample.row) // EXAMPLE_ROWS
        rows = {name: np.nan_to_num(np.array(result.sample.inputs[name][::every], float)) for name in subject.inputs}
        values = np.atleast_1d(evaluate(subject.formula, rows))
    else:
        from kanphys.dynamics.run import run_law

        rows = {name: step_input(*result.ranges[name]) for name in subject.inputs}
        values, _ = run_law(subject.formula, subject.target, rows, np.arange(EXAMPLE_ROWS) > 0)
    return {name: column.tolist() for name, column in (rows | {subject.target: values}).items()}
