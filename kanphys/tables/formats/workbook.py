"""Spreadsheets: whether one fits into memory, the sheet that holds the table, its cells and their formats."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import chain, islice, pairwise, repeat
from typing import IO, Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from kanphys.errors import InputError, suggestion
from kanphys.tables.formats.grid import Grid, no_numbers, with_whole_numbers
from kanphys.tables.formats.layout import (
    MIN_NUMBERS,
    SAMPLE_ROWS,
    Block,
    Extent,
    Row,
    find_layout,
    find_tables,
    is_break,
    largest,
    numbers_in,
)
from kanphys.tables.names import listed
from kanphys.tables.numbers import marks_in
from kanphys.tables.options import TableOptions
from kanphys.tables.table import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES, check_shape

_ODS_DURATION = re.compile(r"PT(\d+)H(\d\d)M(\d\d)S")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
# In a number format, a percent sign in quotes or after a backslash is only text.
_PERCENT_FORMAT = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')
# calamine states a sheet's size only once it has loaded it, so these look for the corners beforehand.
_LAST_CELL = re.compile(rb'<(?:\w{1,9}:)?dimension ref="\w{1,12}:([A-Z]{1,3})(\d{1,9})"')
_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"')
_ODS_PART = re.compile(rb'<table:table-row|<table:table |-(rows|columns)-repeated="(\d{3,12})"|office:value-type')
# Only a small file can hide a huge rectangle behind a few cells, and only there is it cheap to look at each.
_SCANNED_BYTES = 4_000_000


def read_workbook(content: bytes, source: str, options: TableOptions) -> Grid:
    """The grid on the sheet that `options` name, or else on the one with the most numbers."""
    try:
        if content.startswith(b"PK"):
            _check_archive(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names if options.sheet is None else [_named(options.sheet, book.sheet_names, source)]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        samples = {name: sheet.to_python(skip_empty_area=False, nrows=SAMPLE_ROWS) for name, sheet in sheets.items()}
        sizes = {
            name: numbers_in(_sample(rows)) * sheets[name].height / len(rows) for name, rows in samples.items() if rows
        }
        name = max(sizes, key=sizes.__getitem__, default=None)
        if name is None:
            raise no_numbers(source)
        check_shape(0, len(samples[name][0]), source)
        rows = sheets[name].to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise _unreadable(source, error) from None
    grid = _grid(rows, f'{source}, sheet "{name}",', options)
    others = [other for other, size in sizes.items() if size >= MIN_NUMBERS and other != name]
    note = f'{source} has several sheets of numbers. The largest, "{name}", was read; --sheet picks one of: '
    notes = (*grid.notes, note + listed(others)) if others else grid.notes
    return replace(
        grid, notes=notes, facts=(f'sheet "{name}"',), shows_percent=partial(_shows_percent, content, name, source)
    )


def _unreadable(source: str, error: Exception) -> InputError:
    return InputError(f"{source} cannot be opened as a workbook ({error}). Save it again, or as CSV")


def _grid(rows: list[list[Any]], sheet: str, options: TableOptions) -> Grid:
    """The grid of the largest table among a sheet's `rows`."""
    edges = [0, *_breaks(rows, options), len(rows)]
    blocks = (Block(start, stop, _sample(rows[start:stop]), stop - start) for start, stop in pairwise(edges))
    tables = find_tables(blocks, options.missing) if len(edges) > 2 else []
    table = largest(tables) if tables else Extent(0, len(rows), len(rows), 0)
    titles, sample = _sample(rows[: table.start]), _sample(rows[table.start : table.stop])
    layout = find_layout(titles + sample, options.missing, len(titles))
    if layout is None:
        raise no_numbers(sheet, is_cut=len(rows) > SAMPLE_ROWS)
    first = table.start + layout.first - len(titles)
    data = rows[first : table.stop]
    texts = [[cell for cell in row if isinstance(cell, str)] for row in data[:SAMPLE_ROWS]]
    marks = marks_in(texts, None, options.decimal)
    cells = pd.DataFrame(data, dtype=object, index=pd.RangeIndex(first + 1, table.stop + 1))
    cells = pd.DataFrame({at: _typed(column, decimal_comma=marks.decimal == ",") for at, column in cells.items()})
    has_others = any(other is not table and other.rows > 1 and other.numbers >= MIN_NUMBERS for other in tables)
    note = f"{sheet} holds several tables. The largest was read; put another on a sheet of its own"
    return Grid(layout, cells, marks, _sample(rows[table.stop :]), notes=(note,) if has_others else ())


def _breaks(rows: list[list[Any]], options: TableOptions) -> Iterator[int]:
    """Where the blocks after the first begin."""
    filled = (at for at, row in enumerate(rows) if row.count("") < len(row))
    for before, after in pairwise(filled):
        if after > before + 1 and is_break(_sample([rows[before]])[0], _sample([rows[after]])[0], options.missing):
            yield after


def _shows_percent(content: bytes, sheet: str, source: str, row: int, column: int) -> bool:
    """Whether the cell in this `row` from 1 and `column` from 0 shows a share as a percentage.

    calamine tells no formats, so each kind of workbook is asked through its own library. xlsb has none.
    """
    try:
        if not content.startswith(b"PK"):
            import xlrd

            old = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
            style = old.xf_list[old.sheet_by_name(sheet).cell_xf_index(row - 1, column)]
            return bool(_PERCENT_FORMAT.match(old.format_map[style.format_key].format_str))
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "content.xml" in archive.namelist():
                return _ods_type(archive.read("content.xml"), sheet, row - 1, column) == "percentage"
            if "xl/workbook.bin" in archive.namelist():
                return False
        import openpyxl

        with warnings.catch_warnings(action="ignore"):  # Of the parts of a workbook that openpyxl does not keep.
            cell = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet].cell(row, column + 1)
        return bool(_PERCENT_FORMAT.match(cell.number_format or ""))
    except Exception as error:  # These libraries have no one error for a damaged file.
        raise _unreadable(source, error) from None


def _ods_type(content: bytes, sheet: str, row: int, column: int) -> str | None:
    def nth(parts: Iterable[ElementTree.Element], kind: str, place: int) -> ElementTree.Element:
        repeated = (repeat(part, int(part.get(f"{_ODS_TABLE}number-{kind}-repeated", 1))) for part in parts)
        return next(islice(chain.from_iterable(repeated), place, None))

    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == sheet)
    return nth(nth(table.iter(f"{_ODS_TABLE}table-row"), "rows", row), "columns", column).get(_ODS_TYPE)


def _named(sheet: str, names: list[str], source: str) -> str:
    """The sheet with this name, or else this number from 1."""
    known = {str(at): name for at, name in enumerate(names, 1)} | {name.strip().casefold(): name for name in names}
    if (name := known.get(sheet.strip().casefold())) is None:
        raise InputError(f'{source} has no sheet "{sheet}".{suggestion(sheet, names)} Its sheets are: {listed(names)}')
    return name


def _sample(rows: list[list[Any]]) -> list[Row]:
    return [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]


def _typed(cells: pd.Series, *, decimal_comma: bool) -> pd.Series:
    """A column as numbers or dates where all its cells are such, and else as the text that a CSV file would hold."""
    cells = cells.mask(cells == "").infer_objects()
    if cells.dtype.kind == "m" and cells.max() <= timedelta(days=1) and not cells.dt.microseconds.any():
        return cells.map(_text, "ignore")  # A time of day that may reach 24:00 is kept as a duration.
    if cells.dtype != object:
        return with_whole_numbers(cells)
    if all(isinstance(cell, date) for cell in cells.dropna()):  # At midnight a cell is a date without a time.
        return pd.to_datetime(cells, errors="coerce")
    # Beside text with decimal commas, real numbers must read alike.
    point = "," if decimal_comma else "."
    return cells.map(lambda cell: _text(cell).replace(".", point) if isinstance(cell, float) else _text(cell), "ignore")


def _text(cell: Any) -> str:
    if isinstance(cell, str) and (parts := _ODS_DURATION.fullmatch(cell)):
        return ":".join(parts.groups())
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _check_archive(content: bytes, source: str) -> None:
    """Refuse an xlsx or ods file that unpacks to too much, or that has a stray cell far out.

    A sheet is loaded as a full rectangle, however few cells it fills.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB. Save the sheet as CSV")
        cells = 0
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") or name == "content.xml":
                with archive.open(name) as part:
                    columns, rows = _ods_extent(part) if name == "content.xml" else _xlsx_extent(part)
                if (cells := cells + columns * rows) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"a sheet of {source} reaches to row {rows:,} and column {columns:,}; the limit for all sheets "
                        f"is {MAX_SHEET_CELLS:,} cells. Delete what lies beyond the table, or save it as CSV"
                    )


def _xlsx_extent(sheet: IO[bytes]) -> tuple[int, int]:
    text = sheet.read(_SCANNED_BYTES)
    corners = [*_LAST_CELL.findall(text[:4096]), *_CELL.findall(text)]
    letters = max((letters for letters, _ in corners), key=lambda letters: (len(letters), letters), default=b"")
    columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
    return columns, max((int(row) for _, row in corners), default=0)


def _ods_extent(sheets: IO[bytes]) -> tuple[int, int]:
    """A lower bound from the long runs of repeated rows and cells, which count only where a value follows."""
    columns = rows = column = row = 0
    for part in _ODS_PART.finditer(sheets.read(_SCANNED_BYTES)):
        if part[1] == b"rows":
            row += int(part[2])
        elif part[1] == b"columns":
            column += int(part[2])
        elif part[0].startswith(b"<"):
            column, row = 0, row + 1 if part[0].endswith(b"row") else 0
        else:
            column += 1
            columns, rows = max(columns, column), max(rows, row)
    return columns, rows
