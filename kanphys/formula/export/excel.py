"""Laws as Excel formulas: one for a cell, or a workbook of live ones.

The inputs stand in columns A, B, ... from row 2 on, and the law in the column after them.
"""

import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from kanphys.errors import InputError
from kanphys.formula.export.subject import Subject, one_line
from kanphys.formula.export.syntax import Names, Syntax, function_names
from kanphys.formula.text import number_text, to_text

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

MAX_LENGTH = 8192
MAX_NESTING = 64
FIRST_ROW = 2

_FUNCTIONS = function_names(str.upper, log="LN", Heaviside="((SIGN({})+1)/2)")
_SYNTAX = Syntax(_FUNCTIONS, "^", lambda value: number_text(value).upper(), space="")

# The values of a law's inputs and target, by column.
Rows = Mapping[str, Sequence[float]]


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
    content = io.BytesIO()
    names = Names(reserved="(?i:history)", ignore_case=True)
    with Workbook(content, {"in_memory": True}) as book:
        for law, rows in zip(laws, examples, strict=True):
            sheet = book.add_worksheet(names.claim(law.title[:20]))
            _add_labels(book, sheet, law)
            for index, value in enumerate(rows[law.target]):
                row = FIRST_ROW + index
                for column, name in enumerate(law.inputs):
                    sheet.write_number(row - 1, column, rows[name][index])
                shown = value if math.isfinite(value) else "#NUM!"
                sheet.write_formula(row - 1, len(law.inputs), _row_formula(law, row), None, shown)
    return content.getvalue()


def _row_formula(law: Subject, row: int) -> str:
    letters = column_letters(law)
    formula = law.steady if row == FIRST_ROW and law.target in law.memory else law.formula
    return _checked(_SYNTAX.code(formula, lambda column, steps: f"{letters[column]}{max(row - steps, FIRST_ROW)}"))


def _add_labels(book: Workbook, sheet: "Worksheet", law: Subject) -> None:
    heading = book.add_format({"bold": True, "bottom": 1, "align": "right", "bg_color": "#E8EEF4"})
    for column, name in enumerate([*law.inputs, law.target]):
        sheet.write_string(0, column, one_line(law.labels[name]), heading)
        sheet.set_column(column, column, min(max(len(law.labels[name]) + 3, 14), 40))
    notes = [*law.summary(), f"{law.target} = {to_text(law.formula)}", *map(law.describe, law.inputs)]
    notes.append("Replace the inputs by your own. For more rows, fill the last formula down.")
    for row, note in enumerate(notes, start=1):
        sheet.write_string(row, len(law.inputs) + 2, note)
    sheet.freeze_panes(1, 0)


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
