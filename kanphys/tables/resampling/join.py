"""Another table's columns, added to a table's rows by time."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import PurePath

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import describe
from kanphys.tables.names import listed, unique
from kanphys.tables.resampling.carry import Carried, Carrier, Mean
from kanphys.tables.resampling.natures import is_held
from kanphys.tables.resampling.resample import Placed
from kanphys.tables.resampling.series import (
    UNQUESTIONED,
    Series,
    left_out,
    series_key,
    split_series,
    start_or_end,
    time_column,
)
from kanphys.tables.resampling.spans import GAP_STEPS, Spans
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.timeline import DAY, STEP_TOLERANCE, YEAR, date_text, month_of, month_start, step_text

# Bills show that they close their period if the weather before their dates leaves at most this share of the variance
# that the weather after them leaves. Few bills must also win by so many nats of likelihood.
_CLEARLY_LESS, _EVIDENCE, _MIN_BILLS = 0.3, 4, 6


def join(main: Placed, other: Table, sums: Collection[str]) -> Placed:
    """`main` with the readings of `other`: their mean over each row's span, or, if they are as coarse, at its time.

    The columns whose symbols are in `sums` are summed over the span.
    """
    time = time_column(other)
    if time is None or (time.cells.kind == "date") != (main.time.cells.kind == "date"):
        raise InputError(
            f"{main.table.source} and {other.source} cannot be joined on time. "
            "Give both a column of dates, or both a column in a unit of time"
        )
    if key := series_key(other, time):
        raise InputError(
            f"{other.source} holds several series, so it has no one row for a time. "
            f"Keep one of them with a --where on {key.symbol}"
        )
    (series,) = split_series(other, time, None)
    notes = [*other.notes, *time.warnings, *left_out(other, [series])]
    series = _on_clock_of(main, other, time, series, notes)
    if (doubt := main.doubt or series.doubt) and not _has_same_dates(main, series):
        raise InputError(doubt)

    carrier = Carrier(other, time, [series] * len(main.spans), main.spans, sums)
    spans = main.all_spans
    moments = (spans.starts + spans.ends) / 2 if main.stamps is None else main.stamps
    at_moments = cache(lambda shift: _interpolation(series, moments - shift))
    means = [
        at_moments(column.cells.shift) if _is_interpolated(column, carrier, main) else None
        for column in carrier.columns
    ]
    added = [carrier.carried(column, mean) for column, mean in zip(carrier.columns, means, strict=True)]
    ways = {
        mean is None: mean or carrier.shared(column).mean for column, mean in zip(carrier.columns, means, strict=True)
    }
    covered = np.any([np.isfinite(mean(np.zeros(len(carrier.rows)))) for mean in ways.values()], axis=0)
    if not covered.any():
        raise InputError(
            f"{other.source} ({_period(time)}) covers no row of {main.table.source} ({_period(main.time)}). "
            "Check their dates, or give --day-first or --month-first"
        )
    if outside := int(np.sum(~covered[main.of_row])):
        notes.append(
            f"{other.source} does not cover {outside:,} of the {main.table.rows:,} rows of {main.table.source}"
        )
    named = _named_apart(added, main.table, notes)
    columns = [replace(column, cells=column.cells.take(main.of_row)) for column, _ in named]
    if main.presumed and series.spans.step * GAP_STEPS < spans.step and _follow_earlier_weather(main, columns):
        raise InputError(f"{start_or_end(main.table, main.time)}. The values follow the weather before their dates")
    table = main.table.with_columns(columns, [cells[main.of_row] for _, cells in added], at=main.after_time)
    read = "; ".join([*other.facts, f"step {step_text(series.spans.step)}"])
    facts = (*table.facts, f"joined with {PurePath(other.source).name} ({read})")
    return replace(main, table=replace(table, notes=(*table.notes, *notes), facts=facts))


def _has_same_dates(main: Placed, series: Series) -> bool:
    """Whether both tables are dated alike, so that they meet row for row whatever their dates mean."""
    if main.stamps is None or not (main.doubt and series.doubt):
        return False
    stamps = np.unique(main.stamps[(main.stamps >= series.times[0]) & (main.stamps <= series.times[-1])])
    return len(stamps) > 0 and np.array_equal(
        stamps, series.times[(series.times >= stamps[0]) & (series.times <= stamps[-1])]
    )


def _follow_earlier_weather(main: Placed, weather: list[Column]) -> bool:
    """Whether some column of `main` fits the `weather` of the period before its own clearly better.

    Temperatures are passed over, as that of the ground does lag by months.
    """
    order = np.argsort(main.of_row)
    drivers = [column.values[order] for column in weather if column.is_numeric]
    share = min(_CLEARLY_LESS, np.exp(-2 * _EVIDENCE / max(len(order) - 4, 1)))
    for column in main.table.columns:
        if column.cells.kind == "number" and drivers and not (column.unit and describe(column.unit).offset):
            values = column.values[order][1:]
            own = min(_unexplained(values, driver[1:]) for driver in drivers)
            if min(_unexplained(values, driver[:-1]) for driver in drivers) < share * own - 1e-9:
                return True
    return False


def _unexplained(values: Array, driver: Array) -> float:
    """The share of the variance of `values` that a parabola in `driver` leaves, which serves for a change point."""
    known = np.isfinite(values + driver)
    values, driver = values[known], driver[known]
    if len(values) < _MIN_BILLS or not values.std() or not driver.std():
        return 1.0
    powers = np.vander((driver - driver.mean()) / driver.std(), 3)
    return float(np.var(values - powers @ np.linalg.lstsq(powers, values, rcond=None)[0]) / values.var())


def _is_interpolated(column: Column, carrier: Carrier, main: Placed) -> bool:
    """Whether `column` gives its value at the time of each row of `main`, and not its mean over the row's span."""
    covers, own = column.cells.covers, carrier.series[0].spans.step
    is_finer, is_daily = own * GAP_STEPS < main.all_spans.step, own > (1 - STEP_TOLERANCE) * DAY
    if is_finer or is_daily or column.symbol in carrier.sums or is_held(column, carrier.time):
        return False
    return covers == "instant" or (covers is None and not carrier.sums and main.stamps is not None)


def _on_clock_of(main: Placed, other: Table, time: Column, series: Series, notes: list[str]) -> Series:
    """`series`, which is of `other`, in the years and on the steady clock of `main`."""
    ours, theirs, spans = main.time.cells, time.cells, main.all_spans
    if theirs.yearless or (other.site and np.ptp(series.times) < YEAR + DAY):
        years = np.unique(month_of(spans.starts[spans.lengths > 0]) // 12)
        # A weather file of another year is a typical one too, which may bear any year.
        if theirs.yearless or not np.isin(years, month_of(series.spans.starts) // 12).all():
            series = _in_years(series, np.unique([years - 1, years, years + 1]))
            if not ours.yearless:
                notes.append(
                    f"{other.source} was matched by day and hour, but is not of the same year as {main.table.source}. "
                    "A typical year is not the weather in which the measurements were taken"
                )
    if ours.utc_offset is not None and theirs.utc_offset is not None:
        shift = ours.utc_offset - theirs.utc_offset
    else:
        shift = _ahead_of_winter(ours, theirs, main.table) - _ahead_of_winter(theirs, ours, other)
        stated, site = (
            (theirs.utc_offset, other.site) if ours.utc_offset is None else (ours.utc_offset, main.table.site)
        )
        if stated is not None and not (site and site.utc_offset == stated):
            lone = f"only one of {main.table.source} and {other.source} states its time zone"
            fix = "give --time-zone, such as Europe/Berlin or UTC-5"
            is_local = (ours.zone or theirs.zone) not in (None, "Europe/London") and main.time.nature != UNQUESTIONED
            if stated == 0 and is_local and spans.step < DAY / 2:
                raise InputError(f"{lone}, UTC, but the other has summer time. For that one, {fix}")
            notes.append(f"{lone}, so the other is taken to be in the same. If it is not, {fix}")
    return replace(series, times=series.times + shift, spans=series.spans.moved(shift))


def _ahead_of_winter(clock: Cells, beside: Cells, table: Table) -> float:
    """How far [s] the steady `clock` of `table` is ahead of standard time.

    One that shows no change is in standard time, unless all of it lies in the summer time of the clock `beside` it.
    """
    if clock.ahead is not None:
        return -float(clock.ahead.min())
    if beside.ahead is None or table.site:
        return 0.0
    during = beside.ahead[(beside.written >= np.nanmin(clock.values)) & (beside.written <= np.nanmax(clock.values))]
    return float(during.min() - beside.ahead.min()) if len(during) else 0.0


def _in_years(series: Series, years: Indices) -> Series:
    """`series` once for each of the `years` since 1970. It has a 29 February only where both have one."""
    starts = series.spans.starts
    months = month_of(starts)
    moved = 12 * years[:, None] + months % 12
    own, first, following = map(month_start, (months, moved, moved + 1))
    shifts = np.where(starts - own < following - first, first - own, np.nan)
    kept = np.unique((starts + shifts).ravel(), return_index=True)[1]
    kept = kept[np.isfinite(shifts.ravel()[kept])]
    at, shifts = kept % len(starts), shifts.ravel()[kept]
    spans = Spans(starts[at], series.spans.ends[at]).moved(shifts)
    return replace(series, rows=series.rows[at], times=series.times[at] + shifts, spans=spans)


def _interpolation(series: Series, moments: Array) -> Mean:
    """What gives the rows' values at `moments`: linear between two rows, and next to a gap only at a row itself."""
    times, spans = series.times, series.spans
    before = (np.searchsorted(times, moments, side="right") - 1).clip(0, len(times) - 2)
    share = (moments - times[before]) / (times[before + 1] - times[before])
    nearest = before + (share > 0.5)
    between = (share > 0) & (share < 1) & (spans.ends[before] >= spans.starts[before + 1])
    close = np.abs(moments - times[nearest]) <= STEP_TOLERANCE * spans.lengths[nearest]

    def at_moments(values: Array) -> Array:
        linear = np.where(between, values[before] + share * (values[before + 1] - values[before]), np.nan)
        return np.where(np.isnan(linear) & close, values[nearest], linear)

    return at_moments


def _named_apart(added: list[Carried], table: Table, notes: list[str]) -> list[Carried]:
    """`added`, with a number for each column whose name `table` has too."""
    own = {name for column in table.columns for name in (column.symbol, column.name)}
    taken, renamed, apart = own | {column.symbol for column, _ in added}, [], []
    for column, cells in added:
        if {column.symbol, column.name} & own:
            taken.add(symbol := unique(column.symbol, taken))
            renamed.append(f"{column.name} is {symbol}")
            header = symbol if column.header == column.name or not column.unit else f"{symbol} [{column.unit}]"
            column = replace(column, header=header, name=symbol, symbol=symbol, former=None)
        apart.append((column, cells))
    if renamed:
        notes.append(f"the joined table has names that are taken, so its {listed(renamed)}")
    return apart


def _period(time: Column) -> str:
    ends = np.nanmin(time.cells.written), np.nanmax(time.cells.written)
    return " to ".join(date_text(end)[:16] if time.cells.kind == "date" else f"{end:g} {time.unit}" for end in ends)
