"""Saved laws in the formats of `export`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.export.c import to_c
from kanphys.formula.export.energyplus import to_energyplus
from kanphys.formula.export.excel import Rows, cell_formula, column_letters, to_workbook
from kanphys.formula.export.latex import Article, to_latex_text
from kanphys.formula.export.modelica import to_modelica
from kanphys.formula.export.python import to_python
from kanphys.formula.export.subject import Subject, one_line
from kanphys.formula.parse import parse
from kanphys.formula.units import standard
from kanphys.report.document import Document, Section
from kanphys.report.kinds.fit import equation_of, front_table
from kanphys.report.latex import ARTICLE_WIDTH, latex_table, to_latex_document
from kanphys.report.outline import outline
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
    labels = {name: _label(result, name) for name in [*result.inputs, result.target]}
    step, averaged = (law.dynamics.step_seconds, list(law.dynamics.averaged)) if law.dynamics else (None, [])
    resampled = result.options.resample
    return Subject(result.name, result.target, law.tree(), labels, result.ranges, step, resampled, list(averaged))


def export_text(results: Sequence[Fit], to: str, pick: int | None = None, part: LatexPart = "equation") -> str:
    """The laws of `results` as latex, python, excel (a formula for each), c, c-header, modelica or energyplus."""
    if to == "latex":
        return _latex(results, pick, part)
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


def _label(result: Fit, name: str) -> str:
    """The column's header, with its unit if the header does not end in it."""
    header, unit = result.symbols[name], result.units.get(name)
    written = re.search(r"\[([^\[\]]+)\]$", header)
    return header if not unit or (written and standard(written[1]) == standard(unit)) else f"{header} in {unit}"


def _article(result: Fit, pick: int | None) -> Article:
    law = result.pick(pick)
    meanings = {name: re.sub(r"\s*\[[^\[\]]*\]$", "", header) for name, header in result.symbols.items()}
    derived = result.derived if pick in (None, result.chosen) else []
    groups = {name: [*group.constants, *group.derived] for name, group in law.groups.items()}
    return Article(_as_fitted(result, law), meanings, result.units, parse(law.template), law.constants, groups, derived)


def _latex(results: Sequence[Fit], pick: int | None, part: LatexPart) -> str:
    if part == "equation":
        return to_latex_text([_article(result, pick) for result in results])
    if part == "front":
        tables = [latex_table(front_table(result), ARTICLE_WIDTH) for result in results]
        return "\n\n".join(["% Needs \\usepackage{amsmath,array,longtable}", *tables]) + "\n"
    if pick is None:
        return to_latex_document(outline(results))
    # The scores and constants of a report are those of the chosen law, so a picked one gets only the front.
    sections = [Section(fit.name, [equation_of(fit, fit.pick(pick))], [], [front_table(fit)]) for fit in results]
    return to_latex_document(Document(f"Formula {pick} of the front", [], sections))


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

        steps = np.arange(EXAMPLE_ROWS)
        rows = {
            name: np.interp(np.where(steps < 5, 0.25, 0.75), (0, 1), result.ranges[name]) for name in subject.inputs
        }
        values, _ = run_law(subject.formula, subject.target, rows, steps > 0)
    return {name: column.tolist() for name, column in (rows | {subject.target: values}).items()}
