"""Tables as the laws of version 0.2.0 know them. Their constants make up for how those were read and placed in time."""

from dataclasses import replace

from kanphys.tables.recipe import Recipe
from kanphys.tables.resampling.series import UNQUESTIONED
from kanphys.tables.table import Cells, Table
from kanphys.tables.time.clocks import in_one_year
from kanphys.tables.time.date_parts import date_parts, seconds_into_day
from kanphys.tables.time.timeline import HOUR, usual_step


def uncorrected(table: Table, recipe: Recipe, *, is_alone: bool) -> Table:
    """`table` with the tenths, shares and years that the law was fitted to, as its file writes them."""
    fitted = {source.header: source for source in recipe.columns.values()}
    for column in table.columns:
        values, source = column.cells.uncorrected, fitted.get(column.header)
        if values is None:
            continue
        is_share = source and source.unit == column.unit == "%"  # Those were read as percentages then too.
        if column.cells.kind == "date":
            if is_alone and recipe.calendar and recipe.calendar.column == column.header:
                table = table.replacing(column.with_cells(values=values, yearless=False))
        elif source and (source.unit is None or column.header != column.name) and not is_share:
            note = "is taken as the file writes it, as it was for the fit"
            table = table.replacing(replace(column.with_cells(values=values, note=note), unit=source.unit))
    return table


def placed_as_then(table: Table) -> Table:
    """`table` with all columns covering their row's span, which an EPW file's stamps open, in a typical year."""
    is_epw, columns = table.site is not None and table.facts[0].startswith("EPW"), []
    for column in table.columns:
        cells = replace(column.cells, covers="after" if is_epw and column.is_numeric else None, shift=0.0)
        if is_epw and column is table.dates:
            starts = in_one_year(cells.values - (usual_step(cells.values) or HOUR))
            cells = replace(cells, values=starts, ends_interval=False, yearless=True)
        columns.append(replace(column, cells=cells, nature=UNQUESTIONED if column is table.dates else None))
    return replace(table, columns=tuple(columns))


def with_hours_apart(table: Table) -> Table:
    """`table` with whole days beside its Hour and Minute."""
    numbers = [column.with_cells(kind="number") for column in table.columns if column.cells.kind == "index"]
    parts, dates = date_parts(numbers), table.dates
    if dates is None or "hour" not in parts or "year" in parts:
        return table
    days = replace(dates, cells=Cells("date", dates.cells.written - seconds_into_day(parts)))
    return table.replacing(days, *parts.values())
