"""Tables as CSV and xlsx, with exact numbers, and text that a spreadsheet will not run."""

import io
import re
from collections.abc import Mapping
from tempfile import TemporaryDirectory
from traceback import clear_frames

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError, WorkError
from kanphys.tables.names import unique
from kanphys.tables.table import Column, Table, as_text
from kanphys.tables.time.dates import moments_of

SHEET_ROWS = 1_048_575
BLOCK_ROWS = 50_000  # Enough to outweigh the calls into Arrow, and few enough to take little memory.

# A spreadsheet reads text that starts with one of these as a formula, unless it is a plain number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$))|[\t\r]")


def table_file(frame: pd.DataFrame, suffix: str) -> bytes:
    """The content of a `.csv` or `.xlsx` file. A missing or infinite number leaves its cell empty."""
    return _workbook(frame) if suffix.lower() == ".xlsx" else _csv(frame)


def as_read(table: Table) -> pd.DataFrame:
    """The numbers and dates that were read from `table`, with each unit in the header.

    Text, codes, and columns that could not be read in full are as they were written.
    """
    columns = []
    for column, (_, written) in zip(table.columns, table.frame.items(), strict=True):
        if column.cells.problem or column.cells.kind == "text" or _holds_codes(column, written):
            cells = table.text(column).to_numpy()
        else:
            cells = moments_of(column.cells.written).to_numpy() if column.cells.kind == "date" else column.values
        columns.append(pd.Series(cells, name=f"{column.name} [{column.unit}]" if column.unit else column.name))
    return pd.concat(columns, axis=1)


def _holds_codes(column: Column, written: pd.Series) -> bool:
    """Whether some cells are ids such as 007, or have more digits than a float holds."""
    is_exact = column.is_numeric and not column.cells.note and written.dtype.kind != "f"
    if not is_exact or written.dtype.kind in "iu":
        return is_exact and bool(np.any(np.abs(column.values) >= 2**53))
    return bool(as_text(written).str.fullmatch(r"0\d+|\d{16,}").any())


def with_columns(table: Table, added: Mapping[str, np.ndarray], rows: Indices | slice = slice(None)) -> pd.DataFrame:
    """The table's `rows`, followed by the `added` columns. One of its own with such a name gets a number."""
    taken = {*added, *(column.name for column in table.columns)}
    headers = [
        _header(column, unique(column.name, taken) if _header(column) in added else None) for column in table.columns
    ]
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
    """Arrow prints and joins the cells, three times as fast as pandas writes them. Its own writer quotes all text."""
    parts = [",".join(_quoted(pa.array([safe_cell(str(name)) for name in frame.columns])).to_pylist()).encode(), b"\n"]
    for first in range(0, len(frame), BLOCK_ROWS):
        cells = [_cells(column) for _, column in frame.iloc[first : first + BLOCK_ROWS].items()]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        parts += ["\n".join(lines.to_pylist()).encode(), b"\n"]
    return b"".join(parts)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string())
    if column.dtype.kind == "f":
        return _floats(column.to_numpy(float, na_value=np.nan))
    texts = pa.array(column.astype("string").to_numpy(object, na_value=None), pa.string())
    # Dates all differ, so a look at each would take long. Text that begins with a digit is no formula.
    if pc.all(pc.match_substring_regex(texts, "^[0-9]")).as_py():
        return _quoted(texts)
    codes = texts.dictionary_encode()
    return _quoted(pa.array(map(safe_cell, codes.dictionary.to_pylist()), pa.string())).take(codes.indices)


def _floats(values: Array) -> pa.Array:
    """The shortest exact digits. A whole number keeps its `.0`, so that its column reads back as real numbers."""
    digits = pa.array(values, mask=~np.isfinite(values)).cast(pa.string())
    whole = (values == np.trunc(values)) & (np.abs(values) < 2**53)
    integers = pa.array(values[whole].astype(np.int64)).cast(pa.string())
    return pc.replace_with_mask(digits, pa.array(whole), pc.binary_join_element_wise(integers, ".0", ""))


def _quoted(texts: pa.Array) -> pa.Array:
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[",\n\r;]'), in_quotes, texts)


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
