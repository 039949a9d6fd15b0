"""A grid of cells under its header and its legend, and the table that it makes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kanphys.errors import InputError
from kanphys.formula.units import describe, is_unit, seconds_in
from kanphys.tables.cells import Spelling, read_cells
from kanphys.tables.formats.layout import SAMPLE_ROWS, Layout, Row
from kanphys.tables.formats.rows import data_rows, design_days, subtotals, totals
from kanphys.tables.names import reads_as_unit, split_headers, symbols_for, tidy
from kanphys.tables.numbers import Marks
from kanphys.tables.options import PLAIN, TableOptions
from kanphys.tables.table import HOURS_OR_MINUTES, MAX_HEADER_LENGTH, Cells, Column, Table, as_text
from kanphys.tables.time.clocks import steady
from kanphys.tables.time.date_parts import with_times_of_day
from kanphys.tables.time.dates import stated_order
from kanphys.tables.time.stamps import is_interval
from kanphys.tables.time.zones import StatedZone, stated_zone

# A cell that shows 1000 % holds 10. Larger numbers spare the look at a workbook's formats.
_LARGEST_SHARE = 10
_MINUTES_FIRST = re.compile(r"(?<![a-z:])(?:mm?|min):s", re.IGNORECASE)
_HOURS_FIRST = re.compile(r"(?<![a-z])hh?:m|hour|uhr|clock|of.day", re.IGNORECASE)
_ELAPSED = re.compile(r"elapsed|duration|dauer|stopwatch", re.IGNORECASE)
# `T2m: air temperature (degree Celsius)`, `# 2. TOA. Irradiation (Wh/m2)`, `T = temperature (in 0.1 °C)`
_ENTRY = re.compile(r"[# ]*(?:\d+\. )?(\S.{0,60}?)(?: *[:=]|\. |  )(.*)")
_BRACKETED = re.compile(r"[(\[](?:in (?:0\.(0*)1 )?)?((?:[^()\[\]]|\([^()]*\))+)[)\]]")
# Windows follows the offset with towns, and then means their summer time too.
_ZONE = re.compile(r"time ?(?:zone|reference|standard)\W(?!.*\d\) *\w)(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """`cells` are indexed by the file's row, and the `footer` is what follows them. `facts` tell how they were read.

    A grid that was not `typed_by_hand` has no blank rows, comments or totals to leave out, and one that is
    `as_given` no logger's codes. The rows `marked` look blank, but say in words that their values are missing.
    In a workbook, `shows_percent` tells of a row and a column whether the cell shows 0.5 as 50 %.

    The file's format may settle its codes for a `missing` value, its `zone`, and that each stamp `ends_interval`.
    """

    layout: Layout
    cells: pd.DataFrame
    marks: Marks = field(default_factory=Marks)
    footer: list[Row] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    typed_by_hand: bool = True
    as_given: bool = False
    marked: tuple[int, ...] = ()
    shows_percent: Callable[[int, int], bool] | None = None
    missing: tuple[str, ...] = ()
    zone: StatedZone | None = None
    ends_interval: bool = False


@dataclass(frozen=True)
class Legend:
    """What the lines above and below a table say of it. `entries` has the words that explain each name."""

    entries: dict[str, str]
    zone: StatedZone | None

    def unit_of(self, name: str) -> tuple[str | None, int]:
        """The unit of the column `name`, and how many steps of the column make one: 10 where it counts tenths."""
        recased = (words for key, words in self.entries.items() if key.lower() == name.lower() and len(name) > 1)
        for match in _BRACKETED.finditer(self.entries.get(name) or next(recased, "")):
            if reads_as_unit(match[2]):
                return match[2], 1 if match[1] is None else 10 ** (len(match[1]) + 1)
        return None, 1


def no_numbers(source: str, *, is_cut: bool = False) -> InputError:
    """The error for a file without data. One that `is_cut` goes on below the rows that were looked at."""
    if is_cut:
        return InputError(
            f"{source} has no numbers in its first {SAMPLE_ROWS} rows, which is the limit for titles above a table. "
            "Delete the titles"
        )
    return InputError(f"{source} has no rows of numbers. A table needs a row of names, and one row per measurement")


def with_whole_numbers(cells: pd.Series) -> pd.Series:
    """`cells` as integers if they all are, so that a code among empty cells does not go back out as 12.0."""
    is_whole = cells.dtype.kind == "f" and ((cells % 1 == 0) & (cells.abs() < 2**53) | cells.isna()).all()
    return cells.astype("Int64" if cells.hasnans else "int64") if is_whole else cells


def to_table(grid: Grid, source: str, options: TableOptions = PLAIN) -> Table:
    """The table in `grid`, without the rows that hold no data, and without nameless empty columns."""
    cells, notes = data_rows(grid.cells, grid.layout, grid.marked, source) if grid.typed_by_hand else (grid.cells, [])
    if cells.empty:
        raise no_numbers(source)
    passed = int(cells.index[-1] - cells.index[0]) + 1 - len(cells)
    table = _table(grid, cells, source, options)
    for find in (design_days, subtotals, totals) if grid.typed_by_hand else (design_days,):
        if cut := find(table):
            cells = cells.drop(cells.index[cut[0]])
            table, notes = _table(grid, cells, source, options), [*notes, cut[1]]
    if not any(grid.layout.names):
        notes.append(f"{source} has no header, so its columns are called column1, column2 and so on")
    return replace(table, notes=(*grid.notes, *notes), facts=(*grid.facts, *_layout_facts(grid, cells, passed)))


def _table(grid: Grid, cells: pd.DataFrame, source: str, options: TableOptions) -> Table:
    layout, padding = grid.layout, [""] * cells.shape[1]
    headers, units = (
        [tidy(cell[:MAX_HEADER_LENGTH]) for cell in row + padding] for row in (layout.names, layout.units)
    )
    kept = [at for at in range(len(padding)) if headers[at] or cells.iloc[:, at].notna().any()]
    legend = _legend([*layout.titles, *grid.footer])
    columns, shown, spellings = [], {}, []
    for at, (name, unit) in zip(kept, split_headers([headers[at] for at in kept]), strict=True):
        unit, divisor = (written, 1) if (written := unit or units[at]) else legend.unit_of(name)
        first = stated_order(f"{headers[at]} {units[at]}") or options.first
        spellings.append(Spelling(grid.marks, first, options.missing + grid.missing, grid.as_given))
        content, shown[at] = read_cells(cells.iloc[:, at], name, unit, spellings[-1]), cells.iloc[:, at]
        factor = 100 if _holds_shares(grid, at, shown[at], content, unit) else 1
        divisor = 1 if divisor > 1 and np.nansum(content.values % 1) else divisor  # Someone has divided it already.
        if factor != divisor and content.kind == "number":
            note = f"was divided by {divisor}, as the file gives it in {1 / divisor:g} {unit}" if divisor > 1 else None
            values = np.round(content.values * factor / divisor, 12)
            content = replace(content, values=values, uncorrected=content.values, note=content.note or note)
            shown[at] = pd.Series(content.values, cells.index)
        if any(headers) and _is_counter(content, name, unit):
            content, unit = replace(content, kind="index"), None
        name = name or {"date": "time", "index": "index"}.get(content.kind, f"column{at + 1}")
        columns.append(Column(headers[at] or name, name, "", unit, content))
    frame = pd.DataFrame(shown, copy=False).set_axis([column.header for column in columns], axis=1)
    symbols = symbols_for([column.name for column in columns])
    named = tuple(replace(column, symbol=symbol) for column, symbol in zip(columns, symbols, strict=True))
    table = Table(source, named, frame)
    return _with_time(_with_settled_days(table, spellings), grid, legend)


def _legend(rows: list[Row]) -> Legend:
    lines = [" ".join(filter(None, row))[:MAX_HEADER_LENGTH] for row in rows]
    entries = {match[1]: match[2] for line in lines if (match := _ENTRY.match(line))}
    zones = (stated_zone(match[1]) for line in lines if (match := _ZONE.search(line)))
    return Legend(entries, next(filter(None, zones), None))


def _holds_shares(grid: Grid, at: int, cells: pd.Series, content: Cells, unit: str | None) -> bool:
    """Whether a workbook's column is in percent by its header, and shows 0.5 as 50 %."""
    if grid.shows_percent is None or content.kind != "number" or content.unit or not (unit and is_unit(unit)):
        return False
    known = np.isfinite(content.values)
    is_small = known.any() and np.abs(content.values[known]).max() <= _LARGEST_SHARE
    return bool(is_small and describe(unit) == describe("%") and grid.shows_percent(cells.index[known.argmax()], at))


def _is_counter(cells: Cells, name: str, unit: str | None) -> bool:
    """A logger's record number, or the nameless row numbers that pandas and R write."""
    nameless = name in ("", "Unnamed: 0") and cells.kind == "number"
    return unit == "RN" or (nameless and bool(np.all(np.diff(cells.values) == 1)))


def _with_settled_days(table: Table, spellings: list[Spelling]) -> Table:
    """`table`, where days have taken up their times of day, which may show whether the day or the month is first."""
    columns = with_times_of_day(table.columns)
    used = [at for at, column in enumerate(table.columns) if column.cells.kind != columns[at].cells.kind]
    for at, column in enumerate(table.columns):
        if column.cells.problem and column.cells.kind == "date" and columns[at].cells is not column.cells:
            stamps = as_text(table.frame.iloc[:, at]) + " " + as_text(table.frame.iloc[:, used[0]])
            if not (moments := read_cells(stamps, column.name, None, spellings[at])).problem and len(used) == 1:
                columns[at] = replace(column, cells=moments)
    return replace(table, columns=tuple(columns))


def _with_time(table: Table, grid: Grid, legend: Legend) -> Table:
    """`table` with its dates on a steady clock, and with a unit only for the columns that hold readings."""
    clocks = " ".join(f"{column.header} {column.unit}" for column in table.columns if column.cells.kind == "index")
    dated = [at for at, column in enumerate(table.columns) if column.cells.kind == "date"]
    has_intervals = bool(dated) and is_interval(str(table.frame.iat[0, dated[0]]))
    columns = []
    for at, column in enumerate(table.columns):
        cells, unit = column.cells, None
        if cells.kind == "date":
            zone = stated_zone(f"{column.header} {column.unit} {clocks}") or grid.zone or legend.zone
            cells = steady(replace(cells, ends_interval=cells.ends_interval or grid.ends_interval), zone)
        elif cells.kind == "clock":
            cells = _as_duration(column, table.frame.iloc[:, at])
            unit = cells.unit
        elif cells.kind == "number":
            cells, unit = replace(cells, covers="after") if has_intervals else cells, cells.unit or column.unit
        columns.append(replace(column, cells=cells, unit=unit))
    return replace(table, columns=tuple(columns))


def _as_duration(column: Column, written: pd.Series) -> Cells:
    """Times without a date. 12:30 may be hours and minutes or minutes and seconds, and is 12.5 of either."""
    cells, header = column.cells, f"{column.header} {column.unit}"
    example = str(written.iloc[np.isfinite(cells.values).argmax()]).strip()
    if re.fullmatch(r"\d+:\d\d[.,]\d+", example):
        return replace(cells, kind="number", values=np.round(cells.values * 60, 12), unit="min")
    if not re.fullmatch(r"\d+:\d\d", example) or _HOURS_FIRST.search(header) or seconds_in(column.unit) == 3600:
        return cells
    if _MINUTES_FIRST.search(header) or seconds_in(column.unit) == 60:
        return replace(cells, kind="number", unit="min")
    # A stopwatch is first read at 0 or a step later, and has no reason to stop in the last hour of a day.
    times = np.unique(cells.values[np.isfinite(cells.values)])
    starts_at_zero = 2 * times[0] <= times[:2].max() + 1e-9
    if times[-1] > 24 or (starts_at_zero and times[-1] < 23) or _ELAPSED.search(header):
        return replace(cells, kind="number", unit=None, note=HOURS_OR_MINUTES)
    return cells


def _layout_facts(grid: Grid, frame: pd.DataFrame, passed: int) -> list[str]:
    first = frame.index[0]
    facts = {
        "decimal commas": grid.marks.decimal == ",",
        "a row of units": grid.layout.units,
        f"data from row {first}": first > 2,
        f"the table ends with row {frame.index[-1]}": any(map(any, grid.footer)),
        f"{passed:,} empty or comment row{'s' * (passed != 1)} passed over": passed,
    }
    return [fact for fact, holds in facts.items() if holds]
