"""From a user's data and options to the table that a job works on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from kanphys.errors import InputError
from kanphys.tables.cells import Spelling, read_cells
from kanphys.tables.names import listed
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.read import from_frame, read_table
from kanphys.tables.resampling.join import join
from kanphys.tables.resampling.natures import NATURES
from kanphys.tables.resampling.resample import place, resample, with_days
from kanphys.tables.resampling.series import STAMPS, series_key, time_column, with_time
from kanphys.tables.selection import column_units, old_name
from kanphys.tables.stack import parse_pattern, stack
from kanphys.tables.table import Column, Table
from kanphys.tables.time.clocks import steady
from kanphys.tables.time.date_parts import with_whole_dates
from kanphys.tables.time.timeline import duration_seconds
from kanphys.tables.time.zones import given_zone
from kanphys.tables.where import conditions_on_one_name, rows_by_column

Data: TypeAlias = pd.DataFrame | Mapping[str, Any] | str | Path


def load_table(data: Data, options: TableOptions, source: str = "the table") -> Table:
    """The table in a file, a DataFrame or a mapping of columns, with its units stated, joined and resampled.

    `source` is what messages call data that are no file. `where` is left to `prepare` and `time_series`.
    """
    return combine(read_tables(data, options, source), options)


def read_tables(data: Data, options: TableOptions, source: str) -> list[Table]:
    """The table in `data`, and those of --with."""
    joined = options.model_copy(update={"sheet": None})
    return [_read(data, options, source), *(read_table(path, joined) for path in options.with_)]


def combine(tables: list[Table], options: TableOptions) -> Table:
    """The first of `tables` with the units, the step, the columns of the others and the stacking that `options` ask."""
    is_timed = bool(options.resample or options.with_)
    if options.sum and not is_timed:
        raise InputError("--sum adds up the rows of a longer step. Give that with --resample, as in --resample 1d")
    tables = [with_whole_dates(table) if is_timed or options.stack else table for table in tables]
    if options.time_zone:
        tables = [_in_zone(table, options.time_zone) for table in tables]
    units = column_units(tables[0], options)
    coordinates = {parse_pattern(text).coordinate for text in options.stack}
    for name in units.keys() - coordinates:
        for at, column in owners(name, tables, options):
            tables[at] = tables[at].with_units({column.symbol: units[name]})
    time_name = options.time and old_name(options.time, tables[0], options)
    for name, nature in options.treat.items():
        for at, column in owners(name, tables, options):
            _check_nature(tables[at], column, nature, None if at else time_name)
            tables[at] = tables[at].replacing(replace(column, nature=nature))
    table = _on_time(tables, time_name, options) if is_timed else tables[0]
    if options.stack:
        table = with_time(table, time_name, options.step, None)[0] if options.step and not is_timed else table
        table = stack(table, options.stack).with_units({name: units[name] for name in units.keys() & coordinates})
    return replace(table, units_stated=True)


def find_owners(name: str, tables: list[Table], options: TableOptions) -> list[tuple[int, Column]]:
    """The columns that `name` stands for, each after the place of its table: one, or those that are stacked to it.

    `T_2` is the second table's `T`.
    """
    name = old_name(name, tables[0], options)
    for pattern in map(parse_pattern, options.stack):
        if name == pattern.name:
            return [(at, column) for at, table in enumerate(tables) for _, column in pattern.matches(table)]
    for loosely in (False, True):
        for at, table in enumerate(tables):
            if column := table.find(name, loosely=loosely):
                return [(at, column)]
    stem, _, number = name.rpartition("_")
    alike = [(at, column) for at, table in enumerate(tables) if (column := table.find(stem))]
    return [alike[int(number) - 1]] if number.isdecimal() and 2 <= int(number[:9]) <= len(alike) else []


def owners(name: str, tables: list[Table], options: TableOptions) -> list[tuple[int, Column]]:
    if found := find_owners(name, tables, options):
        return found
    raise replace(tables[0], columns=tuple(column for table in tables for column in table.columns)).no_column(name)


def _in_zone(table: Table, name: str) -> Table:
    """`table` with the dates that state no zone in the one of this `name`."""
    zone = given_zone(name)
    bare = (column for column in table.columns if column.cells.kind == "date" and column.cells.utc_offset is None)
    return table.replacing(*(replace(column, cells=steady(column.cells, zone)) for column in bare))


def _check_nature(table: Table, column: Column, nature: str, time_name: str | None) -> None:
    allowed = STAMPS if column is time_column(table, time_name) else NATURES if column.is_numeric else ()
    if nature not in allowed:
        fix = f"Use one of: {listed(allowed)}" if allowed else "Name the time, or a column of numbers"
        raise InputError(f'--treat cannot take "{column.header}" of {table.source} for "{nature}". {fix}')


def _on_time(tables: list[Table], time_name: str | None, options: TableOptions) -> Table:
    """The first of `tables`, resampled, and joined with the others."""
    table, time = with_time(tables[0], time_name, options.step, options.resample)
    group = options.group or options.per if isinstance(options, DataOptions) else None
    tables = _chosen_series([table, *tables[1:]], time.symbol, group, options)
    summed = [owner for name in options.sum for owner in owners(name, tables, options)]
    sums = [{column.symbol for of, column in summed if of == at} for at in range(len(tables))]
    table, time = tables[0], tables[0].column(time.symbol)
    if options.resample:
        placed = resample(table, time, duration_seconds(options.resample), sums[0], group)
    else:
        placed = place(table, time, sums[0], group)
    for other, its_sums in zip(tables[1:], sums[1:], strict=True):
        placed = join(placed, other, its_sums)
    return with_days(placed)


def _chosen_series(tables: list[Table], time_name: str, group: str | None, options: TableOptions) -> list[Table]:
    """`tables` with the rows that --where keeps by names and ids. Its other conditions wait for the new rows."""
    chosen = list(tables)
    for name, condition in conditions_on_one_name(options.where) if options.where else ():
        for at, column in find_owners(name, tables, options)[:1]:
            time = time_column(tables[at], None if at else time_name)
            is_name = column.cells.kind == "text" and "'" in condition
            if is_name or name == group or (time and series_key(tables[at], time, column)):
                rows = np.flatnonzero(rows_by_column(condition, chosen[at], column.symbol))
                if len(rows) == 0:
                    raise InputError(f'no row of {tables[at].source} meets --where "{options.where}". Loosen it')
                chosen[at] = _read_again(chosen[at].take(rows), column.symbol, options)
    return chosen


def _read_again(table: Table, chosen_by: str, options: TableOptions) -> Table:
    """`table` with the columns that hold only numbers now that other series, such as on and off, are gone."""
    for at, column in enumerate(table.columns):
        if column.cells.problem and column.cells.kind in ("number", "text") and column.symbol != chosen_by:
            cells = read_cells(table.frame.iloc[:, at], column.name, column.unit, Spelling(missing=options.missing))
            if cells.kind == "number" and not cells.problem:
                table = table.replacing(replace(column, cells=cells))
    return table


def _read(data: Data, options: TableOptions, source: str) -> Table:
    if isinstance(data, str | Path):
        return read_table(data, options)
    try:
        frame = pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data make no table: {error}. Pass a DataFrame, or columns of one length") from None
    return from_frame(frame, source, options)
