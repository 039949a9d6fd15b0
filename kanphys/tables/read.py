"""A file or a pandas DataFrame as a `Table`."""

from pathlib import Path

import pandas as pd

from kanphys.errors import InputError
from kanphys.files import read_bytes
from kanphys.tables.delimited import read_delimited
from kanphys.tables.grid import Grid, check_width, to_table
from kanphys.tables.layout import Layout
from kanphys.tables.table import Table
from kanphys.tables.weather import read_weather
from kanphys.tables.workbook import read_workbook

MAX_BYTES = 1_000_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path | str) -> Table:
    """The table in a text file with any common separator, a workbook or an EPW weather file."""
    path, source = Path(path), str(path)
    content = read_bytes(path, MAX_BYTES)
    if not content.strip():
        raise InputError(f"{source} is empty. A table needs a row of names, and one row per measurement")
    if path.suffix.lower() == ".epw":
        return from_frame(read_weather(content, source), source)
    reader = read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else read_delimited
    return to_table(reader(content, source), source)


def from_frame(frame: pd.DataFrame, source: str = "the table") -> Table:
    """The table in `frame`, row for row. An index of times, or one with a name, is its first column."""
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    check_width(frame.shape[1], source)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    cells = frame.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return to_table(Grid(Layout(names, [], 0), cells, typed_by_hand=False), source)
