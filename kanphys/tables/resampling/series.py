"""A table as one or several series in time, and the stretch of time that each of its stamps stands for."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import describe, seconds_in
from kanphys.tables.names import unique
from kanphys.tables.resampling.spans import GAP_STEPS, Spans, on_the_clock, spans_of, until_next
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.timeline import (
    DAY,
    HOUR,
    MONDAY,
    WEEK,
    duration_seconds,
    month_of,
    month_start,
    unit_for_step,
    usual_step,
)
from kanphys.tables.time.timing import increasing_time
from kanphys.tables.variables import Variables

# What --treat may say of a column of time.
STAMPS = ("start", "end", "instant")
# The nature of the stamps in a recipe of revision 1: each row lasts until the next, or else a usual step.
UNQUESTIONED = "unquestioned"
# Rows that last longer are periods such as bills, which are as often dated at their end as at their start.
LONG_ROW = GAP_STEPS * DAY

# Beyond this share, rows that repeat a time with other values are no slips, but several series.
_STRAY_REPEATS = 0.05
# Periods have an even step if this share of them is equally long. Bills often share a length by chance.
_EVEN_SHARE = 0.8
# A long table shows its series in so many stretches of so many rows. To search all would cost more than resampling.
_WINDOWS, _WINDOW_ROWS = 20, 1000

_START = {"start", "starts", "starting", "begin", "beginning", "from", "von", "beginn", "debut", "début"}
_END = {"end", "ends", "ending", "to", "until", "bis", "ende", "fin"}
_ID = {"id", "no", "nr", "serial"}
_SOURCE = {"name", "entity", "sensor", "meter", "device", "channel", "tag", "point", "station", "site"}
_SOURCE |= {"room", "building", "location", "topic", "variable", "parameter", "quantity", "field", "series"}


@dataclass(frozen=True)
class Series:
    """`rows` of a table in the order of their distinct `times` [s], and the `spans` that they stand for.

    The times are `closing` if each ends its span. Where nothing settles that, `doubt` is the question to ask.
    Periods that are `presumed` to start at their dates do so only by the custom for months and weeks.
    """

    rows: Indices
    times: Array
    spans: Spans
    closing: bool = False
    doubt: str | None = None
    presumed: bool = False


def time_column(table: Table, name: str | None = None) -> Column | None:
    """The column `name`, or else the first of dates, or else one in a unit of time that increases."""
    if name:
        return table.column(name)
    if table.dates:
        return table.dates
    symbol = increasing_time(Variables(table), np.arange(table.rows))
    return next((column for column in table.columns if column.symbol == symbol), None)


def with_time(table: Table, name: str | None, step: str | None, resample: str | None) -> tuple[Table, Column]:
    """`table` and its column of time, which `step` makes if there is none, or gives its unit."""
    time = time_column(table, name)
    if time and (time.cells.kind == "date" or seconds_in(time.unit)):
        return table, time
    spacing = usual_step(np.unique(table.checked(time))) if time else 1.0
    if step is None or spacing is None or (time and time.unit):
        raise InputError(
            f"{table.source} needs dates or a column in a unit of time to be resampled or joined. "
            "Name it with --time, or give the rows' --step"
        )
    unit = unit_for_step(duration_seconds(resample or step))
    values = (time.values / spacing if time else table.steps) * duration_seconds(step) / describe(unit).scale
    if time is None:
        symbol = unique("t", [column.symbol for column in table.columns])
        made = Column(f"{symbol} [{unit}]", symbol, symbol, unit, Cells("number", values))
        return table.with_columns([made], [values], at=0), made
    scaled = replace(time.with_cells(values=values), unit=unit)
    return table.replacing(scaled), scaled


def words_of(name: str) -> list[str]:
    """The words in a column's `name`, in lower case: `windDir_10m` has wind, dir and m."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_on_change(time: Column) -> bool:
    """Whether rows are written only when a value changes, as the header of their `time` says in Home Assistant."""
    return words_of(time.name) in (["last", "changed"], ["last", "updated"])


def start_or_end(table: Table, time: Column) -> str:
    """The question whether the dates of long rows start or end them."""
    return (
        f'{table.source}, column "{time.header}", does not say whether a date starts or ends its period. '
        f'Give --treat "{time.symbol}=start" or "{time.symbol}=end", or "{time.symbol}=instant" for spot readings'
    )


def seconds_at(table: Table, time: Column, rows: Indices) -> Array:
    """The time of `rows` [s] on a steady clock."""
    return np.round(table.checked(time)[rows] * (seconds_in(time.unit) or 1.0), 6)


def split_series(table: Table, time: Column, group: str | None) -> list[Series]:
    """The series in `table`: one, or one for each value of `group`, or of the column of text that tells them apart."""
    named = table.find(group, loosely=True) if group else None
    key = named or series_key(table, time)
    parts = rows_by(table, key)
    if (key and not named and key.is_numeric) or _repeats(table, time, parts):
        name = key.symbol if key else "COLUMN"
        raise InputError(
            f"{table.source} has several rows at the same time, as if it held several series. Name the column that "
            f'tells them apart, as in --group {name}, or keep one series, as in --where "{name} == 1"'
        )
    return [series_of(table, time, rows) for rows in parts]


def series_key(table: Table, time: Column, among: Column | None = None) -> Column | None:
    """The column of names or ids that tells apart several series in `table`, if it holds several.

    With `among`, only that column is considered.
    """
    columns = sorted([among] if among else table.columns, key=lambda column: column.is_numeric)
    candidates = [column for column in columns if column is not time and _may_hold_ids(column)]
    if not candidates:
        return None
    order = np.argsort(time.values, kind="stable")
    if table.rows > _WINDOWS * _WINDOW_ROWS:
        order = order[np.linspace(0, table.rows - _WINDOW_ROWS, _WINDOWS, dtype=int)[:, None] + np.arange(_WINDOW_ROWS)]
    sample = table.take(np.sort(order.ravel()))
    sampled = {column.symbol: column for column in sample.columns}
    keys = (key for key in candidates if _tells_apart(sample, sampled[time.symbol], sampled[key.symbol], table.rows))
    return next(keys, None)


def _may_hold_ids(column: Column) -> bool:
    first = column.values[:_WINDOW_ROWS]
    is_whole = column.cells.kind == "number" and not column.unit and bool(np.all(first == np.round(first)))
    return is_whole or column.cells.kind == "text"


def _tells_apart(table: Table, time: Column, column: Column, all_rows: int) -> bool:
    """Whether the values of `column` name series that run side by side, rather than the states of one series."""
    is_text, last_word = column.cells.kind == "text", "".join(words_of(column.name)[-1:])
    codes = _codes(table, column)
    count, order = codes.max() + 1, np.argsort(time.values, kind="stable")
    if column.name == "entity_id":
        return bool(count > 1)
    if not 2 <= count <= all_rows / 2 or np.count_nonzero(np.diff(codes[order])) < count:
        return False  # One follows another, as when a meter is replaced.
    parts = rows_by(table, column)
    if _repeats(table, time, [order]):
        return not _repeats(table, time, parts)
    is_named = last_word in _ID or (is_text and last_word in _SOURCE)
    if is_named or np.count_nonzero(np.diff(codes)) < count:  # The file has one after another.
        return True
    # Sensors that are read in turn each keep a step, and their rows come in bursts.
    shortest_step = 2 * count * np.nanquantile(np.diff(time.values[order]), 0.25) if is_text else np.inf
    return all((usual_step(np.sort(time.values[rows])) or 0.0) > shortest_step for rows in parts)


def rows_by(table: Table, key: Column | None) -> list[Indices]:
    """The rows for each value of `key`."""
    if key is None:
        return [np.arange(table.rows)]
    codes = _codes(table, key)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def series_of(table: Table, time: Column, rows: Indices) -> Series:
    """The series of those `rows` that have a time. Of several at one time the first counts."""
    seconds = seconds_at(table, time, rows)
    known = np.isfinite(seconds)
    times, first = np.unique(seconds[known], return_index=True)
    rows = rows[known][first]
    is_questioned = time.cells.kind == "date" and time.nature != UNQUESTIONED
    if len(times) and is_questioned and is_on_change(time):  # An entity's last state holds to the end of the history.
        return Series(rows, times, until_next(times, np.nanmax(time.values)))
    if len(times) < 2:
        raise InputError(
            f"{table.source} has a series of fewer than two times, which shows no step. "
            "Add rows, or leave it out with --where"
        )
    ahead = np.zeros(len(rows)) if time.cells.ahead is None else time.cells.ahead[rows]
    if is_questioned and (stated := _stated_spans(table, rows)):
        return Series(rows, times, stated)
    step = float(np.median(np.diff(times)))
    stamps = _stamps(time, times + ahead, step, is_questioned)
    closing = stamps == "end"
    if is_questioned and step > LONG_ROW:
        spans = _periods(times, ahead, closing, whole_days=not time.cells.ends_interval)
    else:
        spans = on_the_clock(spans_of(times, closing=closing), ahead)
    return Series(rows, times, spans, closing, None if stamps else start_or_end(table, time), stamps == "presumed")


def left_out(table: Table, series: list[Series]) -> list[str]:
    """A note on the rows that are in none of the `series`."""
    count = table.rows - sum(len(one.rows) for one in series)
    return [f"{count:,} rows of {table.source} lack a time or repeat one, and were left out"] if count else []


def _codes(table: Table, column: Column) -> Indices:
    return pd.factorize(column.values, use_na_sentinel=False)[0] if column.is_numeric else table.groups(column)


def _repeats(table: Table, time: Column, parts: list[Indices]) -> bool:
    """Whether more than stray rows repeat a time of their part, with other values."""
    ordered = [rows[np.argsort(time.values[rows], kind="stable")] for rows in parts]
    pairs = np.hstack([np.stack([rows[:-1], rows[1:]])[:, np.diff(time.values[rows]) == 0] for rows in ordered])
    numbers = [np.nan_to_num(column.values[pairs]) for column in table.columns if column.cells.kind == "number"]
    return bool(np.any([first != second for first, second in numbers], axis=0).sum() > _STRAY_REPEATS * table.rows)


def _stamps(time: Column, written: Array, step: float, is_questioned: bool) -> str | None:
    """Which of `STAMPS` the times are, by the option, the format, the header or the calendar, if any tells."""
    if time.nature in STAMPS:
        return time.nature
    first_wait = written[1] - written[0]
    fills_whole_days = first_wait < DAY / 2 and written[0] % DAY == first_wait and written[-1] % DAY == 0
    words = set(words_of(time.name)) if is_questioned else set()
    if words & _START and not time.cells.ends_interval:
        return "start"
    if time.cells.ends_interval or fills_whole_days:
        return "end"
    if words & _END:  # A day that ends on the 5th may be the 4th or the 5th.
        return None if step == DAY and not np.any(written % DAY) else "end"
    if not is_questioned or step <= LONG_ROW:
        return "start"
    if _opens_months(written) or np.all((written - MONDAY) % WEEK < DAY):
        return "presumed"
    return "end" if _opens_months(written + DAY) else None


def _opens_months(written: Array) -> bool:
    return bool(np.all(written - month_start(month_of(written)) < DAY))


def _stated_spans(table: Table, rows: Indices) -> Spans | None:
    """The periods of `rows`, if one column of dates names their starts and another their ends."""
    dated = [column for column in table.columns if column.cells.kind == "date"]
    starts, ends = ([column for column in dated if words & set(words_of(column.name))] for words in (_START, _END))
    if not starts or not ends or starts[0] is ends[0]:
        return None
    first, last = table.checked(starts[0])[rows], table.checked(ends[0])[rows]
    # From the 1st to the 31st includes the 31st, as 00:00 to 00:59 includes that minute.
    if (pause := np.median(first[1:] - last[:-1])) in (1, 60, DAY):
        last = last + pause
    last = np.minimum(last, np.append(first[1:], np.inf))
    return Spans(first, last) if np.all(last > first) else None


def _periods(times: Array, ahead: Array, closing: bool, whole_days: bool) -> Spans:
    """The spans of rows that last longer than a day. At an end or a gap only a calendar or an even step gives one.

    With `whole_days`, a date that closes a period belongs to it, unless it opens a month.
    """
    if closing and whole_days and not np.any((times + ahead) % DAY) and not _opens_months(times + ahead):
        times = times + DAY
    written, sign = times + ahead, -1 if closing else 1
    months = month_of(written)
    into_month, waits = written - month_start(months), np.diff(written)
    if np.ptp(into_month) <= HOUR:
        far = month_start(months + sign * np.diff(months).min()) + into_month - ahead
    else:
        far = times + sign * np.median(waits) * (np.mean(waits == np.median(waits)) >= _EVEN_SHARE)
    spans = spans_of(times, closing=closing)
    if closing:
        return Spans(np.where(np.isin(spans.starts, times), spans.starts, far), times)
    return Spans(times, np.where(np.isin(spans.ends, times), spans.ends, far))
