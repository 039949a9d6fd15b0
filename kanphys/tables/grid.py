"""A grid of cells under its header, and the table that it makes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api import types

from kanphys.errors import InputError
from kanphys.tables.cells import read_cells
from kanphys.tables.layout import Layout
from kanphys.tables.names import split_headers, symbols_for, tidy
from kanphys.tables.numbers import MISSING, Decimal
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.timeline import DAY, HOUR

MAX_COLUMNS = 1000
MAX_HEADER_LENGTH = 500

_SUMMARIES = {"total", "totals", "grand total", "sum", "summe", "average", "mean", "min", "max", "count"}


@dataclass(frozen=True)
class Grid:
    """`cells` are indexed by the file's row. `decimal` is the file's decimal mark, if it shows one.

    A grid that was not `typed_by_hand` has no blank rows, comments or totals to leave out.
    """

    layout: Layout
    cells: pd.DataFrame
    decimal: Decimal | None = None
    notes: tuple[str, ...] = ()
    typed_by_hand: bool = True


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep those you need")


def no_numbers(source: str) -> InputError:
    return InputError(f"{source} has no rows of numbers. A table needs a row of names, and one row per measurement")


def to_table(grid: Grid, source: str) -> Table:
    """The table in `grid`, without empty rows, comments, a closing total and nameless empty columns."""
    cells, notes = _without_summaries(_without_blanks(grid.cells), source) if grid.typed_by_hand else (grid.cells, [])
    if cells.empty:
        raise no_numbers(source)
    padding = [""] * cells.shape[1]
    written = [tidy(name[:MAX_HEADER_LENGTH]) for name in (*grid.layout.names, *padding)][: len(padding)]
    kept = [index for index, name in enumerate(written) if name or cells.iloc[:, index].notna().any()]
    stated = [*grid.layout.units, *padding]
    read = []
    for index, (name, unit) in zip(kept, split_headers([written[index] for index in kept]), strict=True):
        unit = unit or stated[index] or None
        content = read_cells(cells.iloc[:, index], name, unit, grid.decimal)
        if any(written) and _is_counter(content, name, unit):
            content, unit = replace(content, kind="index"), None
        name = name or {"date": "time", "index": "index"}.get(content.kind, f"column{index + 1}")
        unit = (content.unit or unit) if content.kind in ("number", "clock") else None
        read.append(Column(written[index] or name, name, "", unit, content))
    symbols = symbols_for([column.name for column in read])
    columns = _with_times_of_day([replace(each, symbol=symbol) for each, symbol in zip(read, symbols, strict=True)])
    if not any(written):
        notes.append(f"{source} has no header, so its columns are called column1, column2 and so on")
    frame = cells.iloc[:, kept].set_axis([column.header for column in columns], axis=1)
    return Table(source, tuple(columns), frame, (*grid.notes, *notes))


def _without_blanks(cells: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(cells), dtype=bool)
    for index in reversed(range(cells.shape[1])):
        rest = cells.iloc[np.flatnonzero(blank), index]
        blank[blank] = (rest.isna() if types.is_numeric_dtype(rest) else _text(rest) == "").to_numpy(bool)
    if cells.shape[1] == 1 and not blank.all():  # In a single column, an empty line is a missing value.
        blank[: np.flatnonzero(~blank)[-1]] = False
    if cells.shape[1] and types.is_string_dtype(cells.dtypes.iloc[0]):
        first = cells.iloc[:, 0].astype("string")
        marked = np.flatnonzero(first.str.startswith("#", na=False).to_numpy(bool))
        numbers = cells.iloc[marked, 1:].apply(pd.to_numeric, errors="coerce").notna().any(axis=1).to_numpy(bool)
        blank[marked[~numbers & ~first.iloc[marked].str.lower().isin(MISSING).to_numpy(bool)]] = True
    return cells[~blank] if blank.any() else cells


def _without_summaries(cells: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[str]]:
    notes: list[str] = []
    while len(cells) > 1 and len(notes) < len(_SUMMARIES):
        label = next((cell for cell in _text(cells.iloc[-1]) if cell), "")
        if label.lower().rstrip(":") not in _SUMMARIES or (cells.iloc[:-1] == label).any(axis=None):
            break
        notes.append(f'row {cells.index[-1]} of {source} ("{label}") sums up the others, and was left out')
        cells = cells.iloc[:-1]
    return cells, notes


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.strip()


def _is_counter(cells: Cells, name: str, unit: str | None) -> bool:
    """A logger's record number, or the nameless row numbers that pandas and R write."""
    nameless = name in ("", "Unnamed: 0") and cells.kind == "number"
    return unit == "RN" or (nameless and bool(np.all(np.diff(cells.values) == 1)))


def _with_times_of_day(columns: list[Column]) -> list[Column]:
    """`columns`, where a column of days has taken up the times of day from the one beside it."""
    for index, days in enumerate(columns):
        for clock in columns[max(index - 1, 0) : index + 2]:
            if (days.cells.kind, clock.cells.kind) == ("date", "clock") and not np.nansum(days.values % DAY):
                problem = days.cells.problem or clock.cells.problem
                moments = replace(days.cells, values=days.values + np.round(clock.values * HOUR, 6), problem=problem)
                merged = {index: replace(days, cells=moments)}
                used = replace(clock, cells=replace(clock.cells, kind="index"))
                return [used if each is clock else merged.get(at, each) for at, each in enumerate(columns)]
    return columns
