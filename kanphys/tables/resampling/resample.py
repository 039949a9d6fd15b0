"""A table's rows placed in time: as they are, or at a coarser step."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import is_energy, seconds_in
from kanphys.tables.names import listed
from kanphys.tables.resampling.carry import Carrier
from kanphys.tables.resampling.natures import is_held
from kanphys.tables.resampling.series import (
    LONG_ROW,
    Series,
    left_out,
    rows_by,
    seconds_at,
    series_key,
    series_of,
    split_series,
)
from kanphys.tables.resampling.spans import MEAN_COVERAGE, SUM_COVERAGE, Spans
from kanphys.tables.table import Cells, Column, Table, check_shape
from kanphys.tables.time.dates import moments_of
from kanphys.tables.time.timeline import (
    DAY,
    HOUR,
    MONDAY,
    STEP_TOLERANCE,
    WEEK,
    month_of,
    month_start,
    step_text,
    usual_step,
    whole_months,
)

# The column that gives the length of bills, months and years.
DAYS = "days"
# A logger's jitter may reach this share of the way into the next period, which then gets no row.
_JITTER = 0.01
# How long a spot reading lasts [s].
_INSTANT = 1e-3


@dataclass(frozen=True)
class Placed:
    """A table whose rows last for `spans` [s], on the steady clock of the `time` that it was read with.

    `of_row` is each row's place among all the spans. `stamps` are their own times, unless they were resampled.
    `doubt` is the question to ask before the spans are relied on, unless they are `presumed` to start at their dates.
    """

    table: Table
    time: Column
    spans: list[Spans]
    of_row: Indices
    stamps: Array | None = None
    doubt: str | None = None
    presumed: bool = False

    @cached_property
    def all_spans(self) -> Spans:
        return _end_to_end(self.spans)

    @property
    def after_time(self) -> int:
        """Where new columns go. The table's own stay last, and so the default target is one of them."""
        return 1 + [column.symbol for column in self.table.columns].index(self.time.symbol)


def place(table: Table, time: Column, sums: Collection[str], group: str | None) -> Placed:
    """`table` with the span of each row, over which its `sums` are taken. Rows that share a time share their span."""
    key = (table.find(group, loosely=True) if group else None) or series_key(table, time)
    # Series of bills each have their own periods, and registers their own increases. Other series share theirs.
    if key and not sums:
        labels = table.frame.iloc[:, [column.symbol for column in table.columns].index(key.symbol)]
        first = np.sort(seconds_at(table, time, np.flatnonzero(labels.isin(labels.iloc[:1]))))
        key = None if (usual_step(first) or np.inf) <= LONG_ROW else key
    parts = rows_by(table, key)
    series = split_series(table, time, group) if sums else [series_of(table, time, rows) for rows in parts]
    of_row, before = np.full(table.rows, -1), 0
    for one, rows in zip(series, parts, strict=True):
        is_in_order = np.array_equal(one.rows, rows)
        places = np.arange(len(rows)) if is_in_order else np.searchsorted(one.times, seconds_at(table, time, rows))
        of_row[rows], before = np.where(places < len(one.times), before + places, -1), before + len(one.times)
    spans = [Spans(one.times, one.times + _INSTANT) if time.nature == "instant" else one.spans for one in series]
    last = spans[-1].ends[-1:]
    spans[-1] = _end_to_end([spans[-1], Spans(last, last)])  # An empty one, for the rows without a time.
    carrier = Carrier(table, time, series, spans, sums)
    for at, column in enumerate(table.columns):
        if column.symbol in sums:
            summed, cells = carrier.carried(column)
            table = table.without([column.symbol]).with_columns([_taken(summed, of_row)], [cells[of_row]], at)
    if series[0].spans.step > LONG_ROW and time.nature != "instant" and not series[0].doubt:
        table = replace(
            table, facts=(*table.facts, f"periods dated at their {'end' if series[0].closing else 'start'}")
        )
    stamps = np.concatenate([*(one.times for one in series), [np.nan]])
    return Placed(table, time, spans, of_row, stamps, _doubt(carrier), all(one.presumed for one in series))


def resample(table: Table, time: Column, step: float, sums: Collection[str], group: str | None) -> Placed:
    """`table` with one row for each `step` [s] in which it has any. Steps from a day up are the calendar's."""
    series = split_series(table, time, group)
    own = float(np.median([one.spans.step for one in series]))
    held = next((column for column in table.columns if column.is_numeric and is_held(column, time)), None)
    if own > (1 + STEP_TOLERANCE) * step and not held:
        raise InputError(
            f"the rows of {table.source} are {step_text(own)} apart, so they give no rows of "
            f"{step_text(step)}. Use a table with finer steps, or a longer --resample"
        )
    if held:
        check_shape(
            int(sum(np.ptp(one.times) for one in series) / step), len(table.columns), f"{table.source}, resampled,"
        )
    periods = [_periods(one, time.cells, step, through_gaps=held is not None) for one in series]
    carrier = Carrier(table, time, series, [spans for _, spans, _ in periods], sums)
    if doubt := _doubt(carrier):
        raise InputError(doubt)
    coverage = carrier.shared(held or time).coverage
    kept = np.flatnonzero(coverage > _JITTER)
    if len(kept) == 0:
        raise InputError(f"{table.source} covers next to nothing of {step_text(step)}. Give a shorter --resample")
    labels, rows = (np.concatenate([period[part] for period in periods])[kept] for part in (0, 2))
    spans = _end_to_end(carrier.targets)
    starts, ends = spans.starts[kept], spans.ends[kept]

    columns = [carrier.carried(column) for column in carrier.columns]
    stamps = _stamps(time, labels, starts, step)
    shown = moments_of(labels).to_numpy() if time.cells.kind == "date" else stamps.values
    closing = ", each stamped at its end," if series[0].closing else ""
    fact = f"{table.rows:,} rows of {step_text(own)}{closing} resampled to {step_text(step)}"
    notes = [
        *left_out(table, series),
        *_cautions(carrier, [column for column, _ in columns], coverage[kept], step, own),
    ]
    coarse = replace(
        table,
        columns=(),
        frame=pd.DataFrame(index=table.frame.index[rows]),
        notes=(*table.notes, *notes),
        facts=(*table.facts, fact),
        is_resampled=True,
    ).with_columns(
        [replace(time, cells=stamps, nature=None), *(_taken(column, kept) for column, _ in columns)],
        [shown, *(cells[kept] for _, cells in columns)],
        at=0,
    )
    starts, first, of_row = np.unique(starts, return_index=True, return_inverse=True)
    return Placed(coarse, time, [Spans(starts, ends[first])], of_row)


def with_days(placed: Placed) -> Table:
    """The table, with the length of each row if they are periods of unequal length, as bills and months are."""
    table, lengths = placed.table, placed.all_spans.lengths[placed.of_row]
    known = lengths[lengths > 0]
    if placed.time.cells.kind != "date" or np.median(known) <= LONG_ROW or table.find(DAYS):
        return table
    if np.ptp(known) <= 2 * HOUR and known[0] < 4 * WEEK - HOUR:  # July and August are months too.
        return table
    days = np.where(lengths > 0, lengths / DAY, np.nan)
    # The hour of a clock change makes no part of a day.
    days = np.where(np.abs(days - np.round(days)) < 1.01 * HOUR / DAY, np.round(days), days)
    column = Column(f"{DAYS} [day]", DAYS, DAYS, "day", Cells("number", days))
    return table.with_columns([column], [days], at=placed.after_time)


def _taken(column: Column, rows: Indices) -> Column:
    return replace(column, cells=column.cells.take(rows))


def _end_to_end(spans: list[Spans]) -> Spans:
    return Spans(np.concatenate([part.starts for part in spans]), np.concatenate([part.ends for part in spans]))


def _doubt(carrier: Carrier) -> str | None:
    """Whether the stamps start or end their rows does not matter for a register, which is read at an instant."""
    doubt = next((series.doubt for series in carrier.series if series.doubt), None)
    summed = [column for column in carrier.columns if column.symbol in carrier.sums]
    return None if doubt and summed and all(carrier.nature(column) == "register" for column in summed) else doubt


def _cautions(carrier: Carrier, columns: list[Column], coverage: Array, step: float, own: float) -> list[str]:
    """Warnings on incomplete periods, and on energies that were averaged."""
    notes, source = [], carrier.table.source
    if partial := int(np.sum(coverage < (SUM_COVERAGE if carrier.sums else MEAN_COVERAGE))):
        note = (
            f"{partial:,} of {len(coverage):,} periods of {step_text(step)} in {source} are incomplete: a mean "
            f"needs readings for {MEAN_COVERAGE:.0%} of its period, and a sum for {SUM_COVERAGE:.0%}"
        )
        numbers = [column for column in columns if column.is_numeric]
        if numbers and partial > max(len(coverage) / 2, 2 * len(carrier.series)):
            note += f'. If a value holds until the next row, give --treat "{numbers[-1].symbol}=held"'
        if numbers and not any(np.isfinite(column.values).any() for column in numbers):
            raise InputError(note)
        notes.append(note)
    averaged = [column for column in columns if column.symbol not in carrier.sums]
    if registers := [column.header for column in averaged if (column.nature or "").endswith("register")]:
        notes.append(f"a meter's register was averaged: {listed(registers)}. --sum gives its increase")
    if energies := [column.header for column in averaged if is_energy(column.unit) and column.header not in registers]:
        notes.append(f"energy was averaged, so it is still that of {step_text(own)}: {listed(energies)}. See --sum")
    return notes


def _periods(series: Series, clock: Cells, step: float, *, through_gaps: bool) -> tuple[Array, Spans, Indices]:
    """The periods that `series` reaches into: their starts as written, their spans, and the row at each start."""
    ahead = np.zeros(len(series.rows)) if clock.ahead is None else clock.ahead[series.rows]
    # A day lasts from midnight to midnight, also when the clocks change. Shorter periods are all equally long.
    by_wall = ahead if step >= DAY else np.zeros(len(ahead))
    moments = np.concatenate([series.spans.starts + by_wall, series.spans.ends + by_wall - 1e-6 * step])
    months = whole_months(step) if clock.kind == "date" else 0
    origin = MONDAY if clock.kind == "date" and step == WEEK else moments.min() // DAY * DAY
    counts = pd.unique(month_of(moments) // months if months else np.floor((moments - origin) / step))
    counts = np.arange(counts.min(), counts.max() + 1) if through_gaps else np.sort(counts)
    starts, ends = (month_start(edge * months) if months else origin + edge * step for edge in (counts, counts + 1))
    written = series.times + by_wall
    at_start, at_end = (np.searchsorted(written, edge).clip(max=len(written) - 1) for edge in (starts, ends))
    spans = Spans(starts - by_wall[at_start], ends - by_wall[at_end])
    return spans.starts + ahead[at_start], spans, series.rows[at_start]


def _stamps(time: Column, labels: Array, starts: Array, step: float) -> Cells:
    if time.cells.kind != "date":
        return Cells("number", starts / (seconds_in(time.unit) or 1.0))
    if step >= DAY:
        return Cells("date", labels, yearless=time.cells.yearless)
    ahead = None if time.cells.ahead is None else labels - starts
    return replace(time.cells, values=starts, ahead=ahead, ends_interval=False)
