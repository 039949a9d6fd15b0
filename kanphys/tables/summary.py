"""What was read from a table, for a user to check."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from kanphys.arrays import Indices
from kanphys.errors import InputError
from kanphys.tables.resampling.natures import label, nature_of
from kanphys.tables.resampling.series import rows_by, series_key, time_column
from kanphys.tables.table import Column, Kind, Table
from kanphys.tables.time.timeline import date_text
from kanphys.tables.time.timing import add_time, increasing_time, time_by_name, timeline_of
from kanphys.tables.variables import Variables


class ColumnSummary(BaseModel):
    """`min` and `max` are text for dates. `missing` counts the rows without a usable value.

    `nature` is what resampling takes a column of a time series for.
    """

    header: str
    symbol: str
    type: Kind
    unit: str | None
    nature: str | None = None
    min: float | str | None = None
    max: float | str | None = None
    missing: int


class TimeSummary(BaseModel):
    """`step` is in the `unit` of the variable `symbol`, and None if the rows are irregular.

    `gaps` counts the steps that are longer than that, and `repeats` the rows at the time of the one before. Of
    several `series`, which the column `series_by` tells apart, they are those of the longest.
    """

    column: str | None
    symbol: str
    meaning: str
    unit: str | None
    step: float | None
    step_seconds: float | None
    gaps: int
    repeats: int
    series: int = 1
    series_by: str | None = None


class Summary(BaseModel):
    """`read` tells how the table was read."""

    format: Literal[1] = 1
    kind: Literal["inspect"] = "inspect"
    source: str
    rows: int
    read: list[str]
    columns: list[ColumnSummary]
    time: TimeSummary | None
    warnings: list[str]


def summarize(table: Table, time: str | None = None, step: str | None = None) -> Summary:
    """`time` and `step` are the options of those names. What would stop a fit is a warning here."""
    warnings = list(table.notes)
    columns = [_column(table, column, warnings) for column in table.columns]
    unreadable = any(column.cells.kind == "date" and column.cells.problem for column in table.columns)
    clock = None if unreadable and not time else time_column(table, time)
    key = table.column(table.stacked_by) if table.stacked_by else clock and series_key(table, clock)
    parts = rows_by(table, key)
    series = None if unreadable and not time else _time(table, time, step, parts, key)
    if series:
        for summary, nature in zip(columns, _natures(table, clock, parts), strict=True):
            summary.nature = nature
    return Summary(
        source=table.source, rows=table.rows, read=list(table.facts), columns=columns, time=series, warnings=warnings
    )


def in_a_line(table: Table) -> str:
    """The size of `table`, its dates, and how it was read."""
    size = f"{table.rows:,} rows of {len(table.columns)} columns"
    if (dates := table.dates) and not dates.cells.problem:
        first, last = (date_text(end(dates.cells.written))[:10] for end in (np.nanmin, np.nanmax))
        size += f", {first} to {last}"
    return "; ".join([size, *table.facts])


def _column(table: Table, column: Column, warnings: list[str]) -> ColumnSummary:
    cells, unit = column.cells, column.unit
    present = cells.written[np.isfinite(cells.values)]
    try:
        unit = table.unit_of(column)
        if cells.kind not in ("text", "empty"):
            table.checked(column)
    except InputError as error:
        warnings.append(str(error))
    warnings += column.warnings
    missing = int((table.text(column) == "").sum()) if cells.kind == "text" else table.rows - len(present)
    summary = ColumnSummary(header=column.header, symbol=column.symbol, type=cells.kind, unit=unit, missing=missing)
    if len(present) and cells.kind != "text":
        shown = date_text if cells.kind == "date" else float
        summary.min, summary.max = shown(present.min()), shown(present.max())
    return summary


def _natures(table: Table, time: Column | None, parts: list[Indices]) -> list[str | None]:
    """What each column was taken for when it was resampled or joined, or else would be."""
    ordered = [rows[np.argsort(time.values[rows], kind="stable")] for rows in parts] if time else parts
    natures: list[str | None] = []
    for column in table.columns:
        if column is time or column.cells.kind != "number" or column.nature not in (None, "held"):
            natures.append(column.nature)
        else:
            natures.append(label(nature_of(column, ordered, summed=False), column, time))
    return natures


def _time(
    table: Table, time: str | None, step: str | None, parts: list[Indices], key: Column | None
) -> TimeSummary | None:
    variables = Variables(table)
    timing, rows = add_time(variables, time, step), np.arange(table.rows)
    name = timing.time or increasing_time(variables, rows) or time_by_name(variables, rows)
    if name is None:
        return None
    variable = variables.get(name)
    rows = max(parts, key=len)
    order = rows[np.argsort(variable.values[rows], kind="stable")[: np.isfinite(variable.values[rows]).sum()]]
    timeline = timeline_of(name, variable, order, step)
    steps = np.diff(timeline.times)
    return TimeSummary(
        column=timing.calendar.column if timing.calendar else variable.column.header if variable.column else None,
        symbol=name,
        meaning=variable.label,
        unit=variable.unit,
        step=timeline.step,
        step_seconds=timeline.step_seconds,
        gaps=int(np.sum(~timeline.follows[1:] & (steps > timeline.step))) if timeline.step else 0,
        repeats=int(np.sum(steps == 0)),
        series=len(parts),
        series_by=key.symbol if key else None,
    )
