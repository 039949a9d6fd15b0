"""A file or a pandas DataFrame as a `Table`."""

import gzip
import io
import zlib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from kanphys.errors import InputError
from kanphys.files import legible, read_bytes
from kanphys.tables.formats.conventions import table_by_format
from kanphys.tables.formats.delimited import read_delimited
from kanphys.tables.formats.grid import Grid, to_table
from kanphys.tables.formats.layout import Layout
from kanphys.tables.formats.workbook import read_workbook
from kanphys.tables.options import PLAIN, TableOptions
from kanphys.tables.table import MAX_BYTES, MAX_UNPACKED_BYTES, Table, check_shape

# A zip archive (xlsx, xlsb, ods), and an OLE file (xls).
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_START = b"\x1f\x8b\x08"


def read_table(path: Path | str, options: TableOptions = PLAIN) -> Table:
    """The table in a text file with any common separator, a workbook or a Parquet file, gzipped or not.

    The content tells which it is: loggers and web sites give the suffix .xls to plain text.
    """
    path, source = Path(path), legible(path)
    content = read_bytes(path, MAX_BYTES)
    if content.startswith(_GZIP_START):
        content, path = _unpacked(content, source), path.with_name(path.name.removesuffix(".gz"))
    if not content or content.isspace():
        raise InputError(f"{source} is empty. A table needs a row of names, and one row per measurement")
    if content.startswith(_WORKBOOK_STARTS):
        grid = read_workbook(content, source, options)
    elif content.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        if options.sheet is not None:
            raise InputError(f"{source} is no workbook, so it has no sheets. Leave out --sheet")
        grid = replace(_frame_grid(_read_parquet(content, source), source), facts=("Parquet",))
    else:
        grid = read_delimited(content, source, options)
    return table_by_format(grid, source, options, is_epw=path.suffix.lower() == ".epw")


def from_frame(frame: pd.DataFrame, source: str = "the table", options: TableOptions = PLAIN) -> Table:
    """The table in `frame`, row for row. An index of times, or one with a name, is its first column.

    Its numbers are data as given: only those that `options` name stand for a missing value.
    """
    return to_table(replace(_frame_grid(frame, source), as_given=True), source, options)


def _unpacked(content: bytes, source: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as file:
            content = file.read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source} cannot be unpacked ({error}). Copy or download it again") from None
    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB. Keep what you need")
    return content


def _frame_grid(frame: pd.DataFrame, source: str) -> Grid:
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    check_shape(len(frame), frame.shape[1], source)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    cells = frame.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Grid(Layout(names, [], 0), cells, typed_by_hand=False)


def _read_parquet(content: bytes, source: str) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        facts = file.metadata
        check_shape(facts.num_rows, facts.num_columns, source)
        if sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)) > 2 * MAX_UNPACKED_BYTES:
            raise InputError(f"{source} unpacks to more than {2 * MAX_UNPACKED_BYTES // 10**9} GB. Keep what you need")
        return file.read().to_pandas(date_as_object=False)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} cannot be opened as Parquet ({error}). Write it again") from None
