"""A grid of cells under its header, and the table that it makes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kanphys.errors import InputError
from kanphys.tables.cells import Spelling, as_text, read_cells
from kanphys.tables.formats.layout import Layout
from kanphys.tables.formats.rows import data_rows
from kanphys.tables.limits import MAX_HEADER_LENGTH
from kanphys.tables.missing import OUT_OF_RANGE
from kanphys.tables.names import split_headers, symbols_for, tidy
from kanphys.tables.numbers import Decimal
from kanphys.tables.options import PLAIN, TableOptions
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.clocks import with_closing_midnights, with_years, without_clock_changes
from kanphys.tables.time.timeline import DAY, HOUR


@dataclass(frozen=True)
class Grid:
    """`cells` are indexed by the file's row. `decimal` is the file's decimal mark, if it shows one.

    A grid that was not `typed_by_hand` has no blank rows, comments or totals to leave out. The rows `marked`
    look blank, but say in words that their values are missing. `facts` tell how the file was read.
    A workbook that `shows_percent` may hold 0.5 where it shows 50 %.
    """

    layout: Layout
    cells: pd.DataFrame
    decimal: Decimal | None = None
    notes: tuple[str, ...] = ()
    typed_by_hand: bool = True
    marked: tuple[int, ...] = ()
    facts: tuple[str, ...] = ()
    shows_percent: bool = False
    as_given: bool = False


def no_numbers(source: str) -> InputError:
    return InputError(f"{source} has no rows of numbers. A table needs a row of names, and one row per measurement")


def to_table(grid: Grid, source: str, options: TableOptions = PLAIN) -> Table:
    """The table in `grid`, without empty rows, comments, a closing total and nameless empty columns."""
    cells, notes = data_rows(grid.cells, grid.layout, grid.marked, source) if grid.typed_by_hand else (grid.cells, [])
    if cells.empty:
        raise no_numbers(source)
    layout, padding = grid.layout, [""] * cells.shape[1]
    spelling = Spelling(grid.decimal, options.first, options.missing + OUT_OF_RANGE * layout.is_toa5, grid.as_given)
    written = [tidy(name[:MAX_HEADER_LENGTH]) for name in (*layout.names, *padding)][: len(padding)]
    kept = [index for index, name in enumerate(written) if name or cells.iloc[:, index].notna().any()]
    stated = [*layout.units, *padding]
    read = []
    for index, (name, unit) in zip(kept, split_headers([written[index] for index in kept]), strict=True):
        unit = unit or tidy(stated[index][:MAX_HEADER_LENGTH]) or None
        content = read_cells(cells.iloc[:, index], name, unit, spelling)
        if grid.shows_percent and unit == "%" and content.kind == "number" and not np.any(np.abs(content.values) > 1):
            content = replace(content, values=100 * content.values, note="holds shares, which were read as percentages")
        if any(written) and _is_counter(content, name, unit):
            content, unit = replace(content, kind="index"), None
        name = name or {"date": "time", "index": "index"}.get(content.kind, f"column{index + 1}")
        unit = (content.unit or unit) if content.kind in ("number", "clock") else None
        read.append(Column(written[index] or name, name, "", unit, content))
    frame = cells.iloc[:, kept].set_axis([column.header for column in read], axis=1)
    symbols = symbols_for([column.name for column in read])
    columns = tuple(
        replace(each, symbol=symbol, cells=_steady(each.cells, layout))
        for each, symbol in zip(_with_times_of_day(read, frame, spelling), symbols, strict=True)
    )
    if not any(written):
        notes.append(f"{source} has no header, so its columns are called column1, column2 and so on")
    return Table(source, columns, frame, (*grid.notes, *notes), (*grid.facts, *_layout_facts(grid, frame)))


def _layout_facts(grid: Grid, frame: pd.DataFrame) -> list[str]:
    first, passed = frame.index[0], int(frame.index[-1] - frame.index[0]) + 1 - len(frame)
    facts = {
        "a TOA5 logger file": grid.layout.is_toa5,
        "decimal commas": grid.decimal == ",",
        "a row of units": grid.layout.units,
        f"data from row {first}": first > 2,
        f"{passed:,} empty or comment row{'s' * (passed != 1)} passed over": passed,
    }
    return [fact for fact, holds in facts.items() if holds]


def _is_counter(cells: Cells, name: str, unit: str | None) -> bool:
    """A logger's record number, or the nameless row numbers that pandas and R write."""
    nameless = name in ("", "Unnamed: 0") and cells.kind == "number"
    return unit == "RN" or (nameless and bool(np.all(np.diff(cells.values) == 1)))


def _with_times_of_day(columns: list[Column], frame: pd.DataFrame, spelling: Spelling) -> list[Column]:
    """`columns`, where a column of days has taken up the times of day from the one beside it."""
    for index, days in enumerate(columns):
        for beside in (at for at in (index + 1, index - 1) if 0 <= at < len(columns)):
            clock = columns[beside]
            if (days.cells.kind, clock.cells.kind) == ("date", "clock") and not np.nansum(days.cells.written % DAY):
                moments = replace(
                    days.cells,
                    values=days.values + np.round(clock.values * HOUR, 6),
                    problem=clock.cells.problem,
                    ends_interval=bool(np.any(clock.values == 24)),
                )
                if days.cells.problem:  # With their times, the days may show which comes first.
                    stamps = as_text(frame.iloc[:, index]) + " " + as_text(frame.iloc[:, beside])
                    moments = read_cells(stamps, days.name, None, spelling)
                used = replace(clock, cells=replace(clock.cells, kind="index"))
                changed = {index: replace(days, cells=moments), beside: used}
                return [changed.get(at, each) for at, each in enumerate(columns)]
    return columns


def _steady(cells: Cells, layout: Layout) -> Cells:
    if cells.kind != "date" or cells.problem:
        return cells
    cells = replace(cells, ends_interval=cells.ends_interval or layout.is_toa5)
    return with_years(cells) if cells.yearless else without_clock_changes(with_closing_midnights(cells))
