"""Whether a table is a time series, and the variables that its time gives, as a saved fit remembers them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import describe, seconds_in
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.timeline import (
    DAY,
    HOUR,
    STEP_TOLERANCE,
    WEEK,
    Timeline,
    date_text,
    duration_seconds,
    duration_text,
    follows_by,
    unit_for_step,
    usual_step,
)
from kanphys.tables.time.zones import known_zone
from kanphys.tables.variables import Variable, Variables

# Fewer rows may well increase by chance.
_MIN_ROWS_TO_TELL = 5
_CALLED_TIME = re.compile(r"(time|timestamp|elapsed|zeit|temps|tiempo|tempo|tijd)(?![a-z])", re.IGNORECASE)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Calendar(Stored):
    """The variables that a column of dates gives, by their symbols.

    `t` counts in `unit` from `origin` [s since 1970], which is on a clock `utc_offset` [s] ahead of UTC.
    With `wall_clock`, `hour` and `weekend` follow summer time and `t` does not; `zone` has the rule for that.
    """

    column: str
    origin: float
    unit: str
    utc_offset: float | None = None
    t: str = "t"
    hour: str = "hour"
    weekend: str = "weekend"
    wall_clock: bool = False
    zone: Annotated[str, AfterValidator(known_zone)] | None = None

    def variables(self, dates: Column) -> dict[str, Array]:
        """`t`, the `hour` of the day, and `weekend`, which is 1 on Saturday and Sunday."""
        seconds, written = self._clocks(dates.cells)
        weekday = (written // DAY + 3) % 7  # 1970 began on a Thursday.
        return {
            self.t: (seconds - self.origin) / describe(self.unit).scale,
            self.hour: written % DAY / HOUR,
            self.weekend: weekday // 5,
        }

    def first_date(self, timeline: Timeline) -> float | None:
        """When `timeline` begins [s since 1970], if it counts these dates."""
        return self.origin + timeline.times[0] * describe(self.unit).scale if timeline.symbol == self.t else None

    def _clocks(self, dates: Cells) -> tuple[Array, Array]:
        """The `dates` on the steady clock of `origin`, and on the clock by which people live."""
        if self.utc_offset is not None and dates.utc_offset is not None:
            shift = self.utc_offset - dates.utc_offset
            # Offsets an hour apart are one place's summer and winter, unless one is merely UTC.
            is_local = abs(shift) <= HOUR and (dates.ahead is not None or self.utc_offset * dates.utc_offset != 0)
            return dates.values + shift, dates.written if self.wall_clock and is_local else dates.values + shift
        if (zone := self.zone or dates.zone) and self.wall_clock:
            from kanphys.tables.time.clocks import summer_time

            standard = dates.values if dates.zone else dates.written - summer_time(dates.written, zone)
            return standard + summer_time(np.array([self.origin]), zone), dates.written
        if self.wall_clock:
            return dates.values, dates.written
        return (dates.written, dates.written) if dates.zone else (dates.values, dates.values)


class Counter(Stored):
    """The time `t` of a table that has no column for it: 0 in the first row, and then `step` more in each."""

    t: str
    step: float = Field(gt=0)
    unit: str

    def times(self, table: Table) -> Array:
        return self.step * table.steps


@dataclass(frozen=True)
class Timing:
    """The symbol of the `time`, if options or dates name it, and how it is made if it is no plain column.

    Rows that `are_periods` of a week or more, as bills are, have no hour and no day of the week.
    """

    time: str | None = None
    calendar: Calendar | None = None
    counter: Counter | None = None
    warnings: tuple[str, ...] = ()
    are_periods: bool = False

    @property
    def made(self) -> list[str]:
        if self.calendar:
            return [self.calendar.t, self.calendar.hour, self.calendar.weekend]
        return [self.counter.t] if self.counter else []

    @property
    def inputs(self) -> list[str]:
        """Those of the `made` variables that a search is offered."""
        return self.made[:1] if self.are_periods else self.made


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
    step = float(np.median(np.diff(moments))) if len(moments) > 1 else DAY
    calendar = Calendar(
        column=dates.header,
        origin=np.nanmin(dates.cells.written) // DAY * DAY,
        unit=unit_for_step(step),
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
    return Timing(calendar.t, calendar, warnings=tuple(dates.warnings), are_periods=step >= WEEK)
