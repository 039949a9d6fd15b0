"""Whether a table is a time series, and the variables that its time gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import describe, seconds_in
from kanphys.tables.table import Column, Table
from kanphys.tables.time.made_time import Calendar, Counter
from kanphys.tables.time.timeline import (
    DAY,
    STEP_TOLERANCE,
    Timeline,
    date_text,
    duration_seconds,
    duration_text,
    follows_by,
    unit_for_step,
    usual_step,
)
from kanphys.tables.variables import Variable, Variables

# Fewer rows may well increase by chance.
_MIN_ROWS_TO_TELL = 5
_CALLED_TIME = re.compile(r"(time|timestamp|elapsed|zeit|temps|tiempo|tempo|tijd)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Timing:
    """The symbol of the `time`, if options or dates name it, and how it is made if it is no plain column."""

    time: str | None = None
    calendar: Calendar | None = None
    counter: Counter | None = None
    warnings: tuple[str, ...] = ()

    @property
    def made(self) -> list[str]:
        if self.calendar:
            return [self.calendar.t, self.calendar.hour, self.calendar.weekend]
        return [self.counter.t] if self.counter else []


def add_time(variables: Variables, time: str | None, step: str | None) -> Timing:
    """Add the variables that dates or a `step` give. `time` and `step` are the options of those names."""
    table = variables.table
    column = table.column(time) if time else table.dates
    if column and column.cells.kind == "date":
        return _add_calendar(variables, column)
    if column and column.cells.kind == "clock" and _passes_midnight(column.values):
        raise InputError(
            f'{table.source}, column "{column.header}", has times of day that start again at midnight. '
            "Add a column of dates, or give --step in place of --time"
        )
    if column or step is None:
        return Timing(column.symbol if column else None)
    if found := increasing_time(variables, np.arange(table.rows)):
        return Timing(found)
    seconds = duration_seconds(step)
    unit = unit_for_step(seconds)
    counter = Counter(t=variables.free_symbol("t"), step=seconds / describe(unit).scale, unit=unit)
    variables.added[counter.t] = Variable(f"time since the first row [{unit}]", unit, counter.times(table))
    empty = round(table.steps[-1]) + 1 - table.rows
    warning = f"{empty:,} rows of {table.source} hold no values, and count as steps without a reading"
    return Timing(counter.t, counter=counter, warnings=(warning,) if empty else ())


def increasing_time(variables: Variables, rows: Indices, besides: Column | None = None) -> str | None:
    """The symbol of a column in a unit of time that strictly increases over `rows`, if there is one."""
    timed = (column for column in _increasing(variables.table, rows, besides) if seconds_in(column.unit))
    return next((column.symbol for column in timed), None)


def time_by_name(variables: Variables, rows: Indices, besides: Column | None = None) -> str | None:
    """The symbol of a column without a unit that is called a time and keeps a step over `rows`, if there is one."""
    for column in _increasing(variables.table, rows, besides):
        if column.unit is None and _CALLED_TIME.match(column.name) and usual_step(column.values[rows]):
            return column.symbol
    return None


def _increasing(table: Table, rows: Indices, besides: Column | None) -> Iterator[Column]:
    """The columns of numbers that strictly increase over `rows`, or in a stacked table over its first series."""
    if table.stacked_by and len(rows):
        places = table.column(table.stacked_by).values[rows]
        rows = rows[places == places[0]]
    for column in table.columns:
        if column.is_numeric and column is not besides and not column.cells.problem:
            times = column.values[rows]
            times = times[np.isfinite(times)]
            if len(times) >= _MIN_ROWS_TO_TELL and np.all(np.diff(times) > 0):
                yield column


def timeline_of(name: str, time: Variable, rows: Indices, stated_step: str | None) -> Timeline:
    """The timeline of `rows`, which are in the order of `time`. A stated step gives a bare time its unit."""
    times, seconds = time.values[rows], seconds_in(time.unit)
    if time.unit not in (None, "1") and seconds is None:
        raise InputError(f'the time "{time.label}" is in {time.unit}. Name a column of dates or in a unit of time')
    step = usual_step(times)
    if stated_step and step:
        stated = duration_seconds(stated_step)
        seconds = seconds or stated / step
        if abs(step * seconds / stated - 1) > STEP_TOLERANCE:
            found = duration_text(step * seconds)
            raise InputError(f"--step is {stated_step}, but the rows are {found} apart. Leave it out")
    return Timeline(name, times, step, seconds, follows_by(times, step))


def _passes_midnight(hours: Array) -> bool:
    steps = np.diff(hours[np.isfinite(hours)])
    return bool(np.any((steps < 0) & (steps + 24 <= 2 * np.abs(steps).min(initial=24))))


def _add_calendar(variables: Variables, dates: Column) -> Timing:
    seconds = variables.table.checked(dates)
    moments = np.unique(seconds[np.isfinite(seconds)])
    calendar = Calendar(
        column=dates.header,
        origin=np.nanmin(dates.cells.written) // DAY * DAY,
        unit=unit_for_step(float(np.median(np.diff(moments))) if len(moments) > 1 else DAY),
        utc_offset=dates.cells.utc_offset,
        zone=dates.cells.zone,
        wall_clock=True,
        **{name: variables.free_symbol(name) for name in ("t", "hour", "weekend")},
    )
    described = {
        calendar.t: (f"time since {date_text(calendar.origin)[:16]} [{calendar.unit}]", calendar.unit),
        calendar.hour: ("hour of the day [h]", "h"),
        calendar.weekend: ("1 on Saturday and Sunday, else 0", "1"),
    }
    for name, values in calendar.variables(dates).items():
        variables.added[name] = Variable(*described[name], values)
    return Timing(calendar.t, calendar, warnings=tuple(dates.warnings))
