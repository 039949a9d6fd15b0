"""From a user's data and options to the table that a job works on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from kanphys.errors import InputError
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.read import from_frame, read_table
from kanphys.tables.resampling.join import join, place
from kanphys.tables.resampling.resample import resample
from kanphys.tables.resampling.timed import with_time
from kanphys.tables.selection import column_units, old_name
from kanphys.tables.stack import stack
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_whole_dates
from kanphys.tables.time.timeline import duration_seconds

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
    """The first of `tables` with the units, the step and the columns of the others that `options` ask for."""
    if options.sum and not (options.resample or options.with_):
        raise InputError("--sum adds up the rows of a longer step. Give that with --resample, as in --resample 1d")
    tables = [with_whole_dates(table) if options.resample or options.with_ else table for table in tables]
    for name, unit in column_units(tables[0], options).items():
        at, symbol = owner(name, tables)
        tables[at] = tables[at].with_units({symbol: unit})
    table = tables[0]
    if options.resample or options.with_:
        summed = [owner(old_name(name, table, options), tables) for name in options.sum]
        sums = [{symbol for of, symbol in summed if of == at} for at in range(len(tables))]
        time_name = options.time and old_name(options.time, table, options)
        table, time = with_time(table, time_name, options.step, options.resample)
        if options.resample:
            group = options.group if isinstance(options, DataOptions) else None
            placed = resample(table, time, duration_seconds(options.resample), sums[0], group)
        else:
            placed = place(table, time)
        for other, its_sums in zip(tables[1:], sums[1:], strict=True):
            placed = join(placed, other, its_sums)
        table = placed.table
    return replace(stack(table, options.stack) if options.stack else table, units_stated=True)


def owner(name: str, tables: list[Table]) -> tuple[int, str]:
    """Which of `tables` has the column `name`, and its symbol there. `T_2` is the second table's `T`."""
    for loosely in (False, True):
        for at, table in enumerate(tables):
            if column := table.find(name, loosely=loosely):
                return at, column.symbol
    stem, _, number = name.rpartition("_")
    alike = [(at, column.symbol) for at, table in enumerate(tables) if (column := table.find(stem))]
    if number.isdecimal() and 2 <= int(number[:9]) <= len(alike):
        return alike[int(number) - 1]
    raise replace(tables[0], columns=tuple(column for table in tables for column in table.columns)).no_column(name)


def _read(data: Data, options: TableOptions, source: str) -> Table:
    if isinstance(data, str | Path):
        return read_table(data, options)
    try:
        frame = pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data make no table: {error}. Pass a DataFrame, or columns of one length") from None
    return from_frame(frame, source, options)
