"""Tables as CSV and xlsx, with exact numbers, and text that a spreadsheet will not run."""

import io
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from tempfile import TemporaryDirectory
from traceback import clear_frames

import numpy as np
import pandas as pd
from pydantic_core import to_json

from kanphys.arrays import Indices
from kanphys.errors import InputError, WorkError
from kanphys.tables.names import unique
from kanphys.tables.table import Column, Table
from kanphys.tables.time.dates import moments_of

TABLE_SUFFIXES = (".csv", ".xlsx")
SHEET_ROWS = 1_048_575
BLOCK_ROWS = 4000  # Few enough to stay in the cache.

# A spreadsheet reads text that starts with one of these as a formula, unless it is a plain number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$))|[\t\r]")
_NO_DIGIT = re.compile(r"\n[^0-9\n]")
_NEEDS_QUOTES = re.compile(r'[",\n\r;]')


def table_file(frame: pd.DataFrame, suffix: str) -> bytes:
    """The content of a `.csv` or `.xlsx` file. A missing or infinite number leaves its cell empty."""
    return _workbook(frame) if suffix.lower() == ".xlsx" else _csv(frame)


def as_read(table: Table) -> pd.DataFrame:
    """The numbers and dates that were read from `table`, and its text, with each unit in the header."""
    columns = []
    for column in table.columns:
        if column.cells.kind == "date":
            cells = moments_of(column.cells.written).to_numpy()
        else:
            cells = table.text(column).to_numpy() if column.cells.kind == "text" else column.values
        columns.append(pd.Series(cells, name=f"{column.name} [{column.unit}]" if column.unit else column.name))
    return pd.concat(columns, axis=1)


def with_columns(table: Table, added: Mapping[str, np.ndarray], rows: Indices | slice = slice(None)) -> pd.DataFrame:
    """The table's `rows`, followed by the `added` columns. One of its own with such a name gets a number."""
    taken = {*added, *(column.name for column in table.columns)}
    headers = [_header(each, unique(each.name, taken) if _header(each) in added else None) for each in table.columns]
    return table.frame.iloc[rows].set_axis(headers, axis=1).assign(**added)


def _header(column: Column, new_name: str | None = None) -> str:
    """The header, with the unit that a row of units or an option gave it."""
    if new_name is None and column.header != column.name:
        return column.header
    return (new_name or column.name) + (f" [{column.unit}]" if column.unit else "")


def csv_text(frame: pd.DataFrame) -> str:
    return _csv(frame).decode()


def safe_cell(text: str) -> str:
    """`text` with the apostrophe in front that keeps a spreadsheet from reading it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _csv(frame: pd.DataFrame) -> bytes:
    lines = [b",".join(_quoted(str(name)) for name in frame.columns)]
    for first in range(0, len(frame), BLOCK_ROWS):
        block = (column for _, column in frame.iloc[first : first + BLOCK_ROWS].items())
        parts: list[list[bytes]] = []
        for is_number, run in groupby(block, key=_holds_numbers):
            columns = list(run)
            parts += [_numbers(columns)] if is_number else map(_cells, columns)
        lines.append(b"\n".join(map(b",".join, zip(*parts, strict=True))))
    return b"\n".join([*lines, b""])


def _holds_numbers(column: pd.Series) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"


def _numbers(columns: Iterable[pd.Series]) -> list[bytes]:
    """Each row with its commas. This prints the shortest exact digits ten times as fast as pandas does."""
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    return to_json(rows, inf_nan_mode="null")[2:-2].replace(b"null", b"").split(b"],[")


def _cells(column: pd.Series) -> list[bytes]:
    if column.dtype == bool:
        return [b"True" if flag else b"False" for flag in column.tolist()]
    column = column.astype("string").fillna("")
    # Dates all differ, so a look at each would take long. Text that begins with a digit is no formula.
    lines = "\n" + "\n".join(column.tolist())
    if lines.count("\n") == len(column) and not any(mark in lines for mark in '",\r;') and not _NO_DIGIT.search(lines):
        return lines[1:].encode().split(b"\n")
    codes, texts = pd.factorize(column)
    return np.array([_quoted(text) for text in texts.tolist()], dtype=object)[codes].tolist()


def _quoted(text: str) -> bytes:
    text = safe_cell(text)
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()


def _workbook(frame: pd.DataFrame) -> bytes:
    from xlsxwriter.exceptions import FileCreateError

    if len(frame) > SHEET_ROWS:
        raise InputError(f"a sheet holds {SHEET_ROWS:,} rows, and this table has {len(frame):,}. Write a .csv file")
    try:
        # The rows pass through temporary files, as in memory they would take a kilobyte each.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return _sheet(frame, folder)
    except (OSError, FileCreateError) as error:
        cause = error if isinstance(error, OSError) else error.args[0]
        clear_frames(cause.__traceback__)  # Closes the unfinished archive, which would complain at exit.
        raise WorkError(
            f"cannot put the workbook together in the folder for temporary files: {cause.strerror}. "
            "Make room there, or write a .csv file"
        ) from None


def _sheet(frame: pd.DataFrame, folder: str) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(content, options | {"tmpdir": folder}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text))
        sheet.set_column(0, frame.shape[1] - 1, 18)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, [str(name) for name in frame.columns])
        cells = frame.astype(object).where(frame.notna() & ~frame.isin([np.inf, -np.inf]), None)
        for row, values in enumerate(cells.itertuples(index=False, name=None), start=1):
            sheet.write_row(row, 0, values)
    return content.getvalue()
