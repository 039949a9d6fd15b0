"""Dates that a table spreads over columns of numbers, such as Year, Month, Day and Hour."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.tables.names import unique
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.clocks import steady
from kanphys.tables.time.dates import moments_of, seconds_of
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.tables.time.zones import StatedZone

# Each part's usual names, and its lowest and highest value.
_PARTS = {
    "year": ("year|yr|jahr", 1800, 2200),
    "month": ("month|mo|monat", 1, 12),
    "day": ("day|dy|tag", 1, 31),
    "day of the year": ("doy|day.?of.?year", 1, 366),
    "hour": ("hour|hr|hh|hour.?ending|stunde", 0, 24),
    "minute": ("minute|mn", 0, 59),
}


def with_whole_dates(table: Table, zone: StatedZone | None = None) -> Table:
    """`table` with its parts of a date in one column of dates. Hours from 1 to 24 close their interval."""
    parts = {} if table.dates else date_parts(table.columns)
    if {"year", "month", "day"} <= set(parts):
        days = pd.to_datetime(
            pd.DataFrame({part: parts[part].values for part in ("year", "month", "day")}), errors="coerce"
        )
    elif {"year", "day of the year"} <= set(parts):
        days = pd.to_datetime(pd.DataFrame({"year": parts["year"].values, "month": 1, "day": 1}))
        days += pd.to_timedelta(parts["day of the year"].values - 1, unit="D")
    else:
        return table
    clock = seconds_into_day(parts)
    cells = steady(Cells("date", seconds_of(days) + clock, ends_interval=bool(np.any(clock == DAY))), zone)
    rest = table.without({column.symbol for column in parts.values()})
    name = unique("time", [column.symbol for column in rest.columns])
    return rest.with_columns([Column(name, name, name, None, cells)], [moments_of(cells.written).to_numpy()], at=0)


def with_times_of_day(columns: Sequence[Column]) -> list[Column]:
    """`columns`, where one of whole days has taken up the times of day beside it, or those under Hour and Minute."""
    for at, days in enumerate(columns):
        if days.cells.kind != "date" or np.nansum(days.cells.written % DAY):
            continue
        beside = [clock for clock in columns[max(at - 1, 0) : at + 2] if clock.cells.kind == "clock"]
        parts = {part: column for part, column in date_parts(columns).items() if part in ("hour", "minute")}
        if beside:
            used, clock = beside[-1:], np.round(beside[-1].values * HOUR, 6)
        elif "hour" in parts and sum(column.cells.kind == "date" for column in columns) == 1:
            used, clock = list(parts.values()), seconds_into_day(parts)
        else:
            continue
        moments = replace(
            days.cells,
            values=days.values + clock,
            problem=days.cells.problem or used[0].cells.problem,
            ends_interval=bool(np.any(clock == DAY)),
        )
        changed = {column.symbol: replace(column.cells, kind="index") for column in used} | {days.symbol: moments}
        return [replace(column, cells=changed.get(column.symbol, column.cells)) for column in columns]
    return list(columns)


def with_dates_beside(table: Table, zone: StatedZone | None = None) -> tuple[Table, set[str]]:
    """`table` with the dates that only its Year, Month, Day and Hour give, and the symbols of those, which stay."""
    if table.dates or (whole := with_whole_dates(table, zone)) is table:
        return table, set()
    parts = {column.symbol for column in table.columns} - {column.symbol for column in whole.columns}
    return table.with_columns(whole.columns[:1], [whole.frame.iloc[:, 0].array], at=len(table.columns)), parts


def date_parts(columns: Sequence[Column]) -> dict[str, Column]:
    """The columns that are parts of a date by their name and their values."""
    parts = {}
    for part, (names, low, high) in _PARTS.items():
        named = (
            column for column in columns if column.cells.kind == "number" and re.fullmatch(names, column.name, re.I)
        )
        if (column := next(named, None)) and np.isin(column.values, np.arange(low, high + 1)).all():
            parts[part] = column
    return parts


def seconds_into_day(parts: dict[str, Column]) -> Array:
    sizes = {"hour": HOUR, "minute": 60}
    return np.asarray(sum(parts[part].values * size for part, size in sizes.items() if part in parts))
