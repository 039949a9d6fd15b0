"""Laws as Excel formulas: one for a cell, or a workbook of live ones.

The inputs stand in columns A, B, ... from row 2 on, and the law in the column after them.
"""

import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.export.rates import STEP, Rates
from kanphys.formula.export.subject import Subject, one_line
from kanphys.formula.export.syntax import Names, Syntax, function_names
from kanphys.formula.text import number_text, to_text
from kanphys.formula.tree import Node

MAX_LENGTH = 8192
MAX_NESTING = 64
FIRST_ROW = 2

_FUNCTIONS = function_names(str.upper, log="LN", Heaviside="((SIGN({})+1)/2)")
_SYNTAX = Syntax(_FUNCTIONS, "^", lambda value: number_text(value).upper(), space="")

# The values of a law's inputs and target, by column.
Rows = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class _Sheet:
    """Each of the `cells` is a formula, or None for a plain number, and its value. `notes` stand to their right."""

    title: str
    headers: Sequence[str]
    cells: Sequence[Sequence[tuple[str | None, float]]]
    notes: Sequence[str]


def column_letters(law: Subject) -> dict[str, str]:
    return {name: xl_col_to_name(index) for index, name in enumerate([*law.inputs, law.target])}


def cell_formula(law: Subject) -> str:
    """The formula for row 2, to be filled down."""
    letters = column_letters(law)

    def variable(column: str, steps: int) -> str:
        letter = letters[column]
        # The range ends above this row, so the cell never refers to itself.
        return f"INDEX({letter}$1:{letter}1,MAX(ROW()-{steps},{FIRST_ROW}))" if steps else f"{letter}{FIRST_ROW}"

    code = _SYNTAX.code(law.formula, variable)
    if law.memory:
        code = f"IF(ROW()={FIRST_ROW},{_SYNTAX.code(law.steady, variable)},{code})"
    return _checked(code)


def to_workbook(laws: Sequence[Subject], examples: Sequence[Rows]) -> bytes:
    """A sheet for each law, with its example rows. Their target is shown until the formulas are recalculated."""
    sheets = []
    for law, rows in zip(laws, examples, strict=True):
        notes = [*law.summary(), f"{law.target} = {to_text(law.formula)}", *map(law.describe, law.inputs)]
        notes.append("Replace the inputs by your own. For more rows, fill the last formula down.")
        cells = [
            [*((None, rows[name][index]) for name in law.inputs), (_row_formula(law, FIRST_ROW + index), value)]
            for index, value in enumerate(rows[law.target])
        ]
        sheets.append(_Sheet(law.title, [law.labels[name] for name in [*law.inputs, law.target]], cells, notes))
    return _workbook(sheets)


def rates_to_workbook(systems: Sequence[Rates], examples: Sequence[Rows]) -> bytes:
    """A sheet for each system, which takes one Runge-Kutta step from row to row. `examples` hold times and inputs."""
    return _workbook([*map(_system_sheet, systems, examples)])


def _system_sheet(system: Rates, example: Rows) -> _Sheet:
    timed = system.autonomous()
    stages, ends = timed.runge_kutta()
    given = [system.time, *timed.inputs]
    letters = {name: xl_col_to_name(index) for index, name in enumerate([*given, *system.formulas, STEP, *stages])}
    times, states, cells = example[system.time], {name: system.starts[name] for name in system.formulas}, []

    def formula(node: Node, row: int) -> str:
        return _checked(_SYNTAX.code(node, lambda name, _: f"{letters[name]}{row}"))

    for index, time in enumerate(times):
        row, step = FIRST_ROW + index, times[min(index + 1, len(times) - 1)] - time
        values = {name: example[name][index] for name in given} | states | {STEP: step}
        for name, stage in stages.items():
            values[name] = float(evaluate(stage, values))
        # A longer step could go wrong without any sign of it.
        formulas = {STEP: f"=IF(A{row + 1}-A{row}>{number_text(system.step).upper()},NA(),MAX(A{row + 1}-A{row},0))"}
        formulas |= {name: formula(stage, row) for name, stage in stages.items()}
        formulas |= {name: formula(ends[name], row - 1) for name in states} if index else {}
        cells.append([(formulas.get(name), values[name]) for name in letters])
        states = {name: float(evaluate(ends[name], values)) for name in states}
    notes = [system.summary, *(f"{name}: {system.meanings[name]}" for name in [*system.formulas, *timed.inputs])]
    notes.append(
        "Replace the times, the inputs and the states of the first row. For more rows, fill the last one down."
    )
    notes.append(f"An input holds until the next row. Rows over {system.step:g} {system.unit} apart give #N/A.")
    return _Sheet(system.name, [f"{system.time} [{system.unit}]", *list(letters)[1:]], cells, notes)


def _row_formula(law: Subject, row: int) -> str:
    letters = column_letters(law)
    formula = law.steady if row == FIRST_ROW and law.target in law.memory else law.formula
    return _checked(_SYNTAX.code(formula, lambda column, steps: f"{letters[column]}{max(row - steps, FIRST_ROW)}"))


def _workbook(sheets: Sequence[_Sheet]) -> bytes:
    content, names = io.BytesIO(), Names(reserved="(?i:history)", ignore_case=True)
    with Workbook(content, {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "bottom": 1, "align": "right", "bg_color": "#E8EEF4"})
        for sheet in sheets:
            page = book.add_worksheet(names.claim(sheet.title[:20]))
            page.freeze_panes(1, 0)
            for column, header in enumerate(sheet.headers):
                page.write_string(0, column, one_line(header), heading)
                page.set_column(column, column, min(max(len(header) + 3, 14), 40))
            for row, note in enumerate(sheet.notes, start=1):
                page.write_string(row, len(sheet.headers) + 1, note)
            for row, cells in enumerate(sheet.cells, start=FIRST_ROW - 1):
                for column, (formula, value) in enumerate(cells):
                    if formula:
                        page.write_formula(row, column, formula, None, value if math.isfinite(value) else "#NUM!")
                    else:
                        page.write_number(row, column, value)
    return content.getvalue()


def _checked(code: str) -> str:
    if len(code) >= MAX_LENGTH:
        raise InputError(
            f"the law needs {len(code) + 1:,} characters, and a cell takes {MAX_LENGTH:,}. "
            "Pick a shorter formula; for a law with lags, try a workbook with -o law.xlsx"
        )
    if _nesting(code) > MAX_NESTING:
        raise InputError(f"the law nests more than the {MAX_NESTING} functions that a cell takes. Pick a shorter one")
    return f"={code}"


def _nesting(code: str) -> int:
    calls: list[bool] = []
    deepest = 0
    for bracket in re.findall(r"[A-Z]?\(|\)", code):
        if bracket == ")":
            calls.pop()
        else:
            calls.append(bracket != "(")
            deepest = max(deepest, sum(calls))
    return deepest
