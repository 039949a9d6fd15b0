"""Spreadsheets: the sheet that holds the table, and its cells."""

import io
import re
import zipfile
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from kanphys.errors import InputError
from kanphys.tables.grid import Grid, check_width, no_numbers
from kanphys.tables.layout import SAMPLE_ROWS, Row, find_layout, is_value
from kanphys.tables.numbers import decimal_mark

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000

_LAST_CELL = re.compile(r'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(content: bytes, source: str) -> Grid:
    """The grid on the sheet with the most numbers."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_size(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: _cells(book, name) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} cannot be opened as a workbook ({error}). Save it again, or as CSV") from None
    samples = {name: [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]] for name, rows in sheets.items()}
    sizes = {name: _numbers_in(rows) * len(sheets[name]) / len(rows) for name, rows in samples.items() if rows}
    name = max(sizes, key=sizes.__getitem__, default="")
    check_width(len(sheets[name][0]) if name else 0, source)
    layout = find_layout(samples[name]) if name else None
    if layout is None:
        raise no_numbers(source)
    cells = pd.DataFrame(sheets[name][layout.first :], dtype=object)
    cells = cells.mask(cells == "").infer_objects()
    cells.index = pd.RangeIndex(layout.first + 1, layout.first + 1 + len(cells))
    typed = (cell for row in sheets[name][layout.first : SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    if (decimal := decimal_mark(typed)) == ",":  # Beside such text, real numbers must read alike.
        mixed = cells.select_dtypes(object)
        cells[mixed.columns] = mixed.map(lambda cell: str(cell).replace(".", ",") if isinstance(cell, float) else cell)
    others = sum(size >= 10 for size in sizes.values()) > 1
    notes = (f'{source} has several sheets of numbers. The largest, "{name}", was read',) if others else ()
    return Grid(layout, cells, decimal, notes)


def _cells(book: CalamineWorkbook, sheet: str) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)


def _check_size(content: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB. Save the sheet as CSV")
        # A sheet is loaded as a full rectangle, so one stray cell far out would take all the memory.
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                corner = _LAST_CELL.search(sheet.read(4096).decode("latin-1"))
            letters = corner[1][::-1] if corner else ""
            columns = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(letters))
            if corner and columns * int(corner[2]) > MAX_CELLS:
                raise InputError(
                    f"a sheet of {source} reaches to cell {corner[1]}{corner[2]}; the limit is {MAX_CELLS:,} cells. "
                    "Delete the rows and columns beyond the table, or save it as CSV"
                )


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _numbers_in(rows: list[Row]) -> int:
    return sum(is_value(cell) for row in rows for cell in row)
