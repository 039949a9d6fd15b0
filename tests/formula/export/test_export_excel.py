import io
import shutil

import openpyxl
import pytest
from export_cases import HEADERS, ROWS, cases, laws
from openpyxl.formula.translate import Translator
from targets import recalculated

from kanphys.errors import InputError
from kanphys.formula.export.excel import cell_formula, to_workbook
from kanphys.formula.export.subject import Subject
from kanphys.formula.parse import parse


@pytest.fixture(scope="module")
def workbook():
    # The stored values are wrong, so only a recalculation can pass.
    return to_workbook(laws(), [case.inputs | {case.law.target: [-999.0] * ROWS} for case in cases()])


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_recalculates_workbook_and_cell_formula_to_the_predicted_values(workbook, tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook))
    for case, sheet in zip(cases(), list(book), strict=True):
        copy = book.copy_worksheet(sheet)
        first = copy.cell(2, len(case.inputs) + 1)
        filled = Translator(cell_formula(case.law), first.coordinate)
        for row in range(ROWS):
            first.offset(row).value = filled.translate_formula(row_delta=row)
    for case, sheet in zip(cases() * 2, recalculated(book, tmp_path), strict=True):
        case.check([sheet.cell(2 + row, len(case.inputs) + 1).value for row in range(ROWS)])


def test_only_the_laws_are_formulas(workbook):
    texts = set()
    for case, sheet in zip(cases(), openpyxl.load_workbook(io.BytesIO(workbook)), strict=True):
        cells = [cell for row in sheet.iter_rows() for cell in row]
        live = {(cell.row, cell.column) for cell in cells if cell.data_type == "f"}
        assert live == {(2 + row, len(case.inputs) + 1) for row in range(ROWS)}
        texts |= {cell.value for cell in cells if cell.data_type == "s"}
    assert set(HEADERS[:3]) <= texts


def law(text):
    return Subject("a", "y", parse(text), {"x": "x", "t": "t", "y": "y"})


def test_the_cell_formula_reads_row_two():
    assert cell_formula(law("20 - t**2*erfc(-x**2)/log(2e-7)")) == "=20-B2^2*ERFC(-(A2^2))/LN(2E-7)"


@pytest.mark.parametrize(
    ("text", "message"),
    [("+".join(f"0.123*lag(x, {k})" for k in range(1, 250)), "8,192"), ("sin(" * 65 + "x" + ")" * 65, "64 functions")],
)
def test_what_a_cell_cannot_hold_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        cell_formula(law(text))
