"""A table's rows in the order of their time, group by group: for jobs that simulate them, and for fits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import longest_lag
from kanphys.formula.units import convert, seconds_in
from kanphys.tables.options import TableOptions
from kanphys.tables.selection import Selection
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_whole_dates
from kanphys.tables.time.steps import Steps, spacings_of, steps_for
from kanphys.tables.time.timeline import Timeline
from kanphys.tables.time.timing import add_time, increasing_time, time_by_name, timeline_of
from kanphys.tables.variables import Variable, Variables, quantiles_within
from kanphys.tables.where import kept_rows

# In a smaller group a time may well increase by chance.
MIN_GROUP_ROWS = 20


@dataclass(frozen=True)
class TimeSeries:
    """The `rows` of `table` that have a time and meet --where, in the order of time.

    `seconds` count from the first of them, whose date is `start` [s since 1970]. `warnings` grow as columns are drawn.
    """

    table: Table
    rows: Indices
    seconds: Array
    timeline: Timeline
    warnings: list[str]
    start: float | None = None

    def values(self, name: str, unit: str) -> Array:
        """The column `name` in `unit`, NaN where missing. One without a unit is taken to be in it."""
        column = self.table.column(name)
        values, written = self.table.checked(column)[self.rows], self.table.unit_of(column)
        if not column.is_numeric:
            raise InputError(f'{self.table.source}, column "{column.header}", holds no readings. Name another')
        self.warnings.extend(note for note in column.warnings if note not in self.warnings)
        try:
            return values if written is None else convert(values, written, unit, difference=False)
        except InputError as error:
            raise InputError(f'{self.table.source}, column "{column.header}": {error}. Name another') from None


def time_series(table: Table, options: TableOptions) -> TimeSeries:
    """`table` by its dates, which may be in parts, its column of time, or the `step` of `options`."""
    variables = Variables(table)
    timing = add_time(variables, options.time or _elapsed_time(table), options.final_step)
    rows = kept_rows(options.where, variables)
    dated = table if options.time else with_whole_dates(table)
    # The parts make no time if they lack the hour, or if a typical year has its months from several years.
    if dated is not table and np.all(np.diff(dated.columns[0].values[rows]) > 0):
        table, variables = dated, Variables(dated)
        timing = add_time(variables, None, None)
    name = timing.time or increasing_time(variables, rows)
    if name is None:
        raise InputError(f"{table.source} has no column of time. Name it with --time, or give the rows' --step")
    time = variables.get(name)
    rows = rows[np.isfinite(time.values[rows])]
    if len(rows) < 2:
        raise InputError(f"{table.source} has fewer than two rows with a time. Add rows")
    rows = rows[np.argsort(time.values[rows], kind="stable")]
    timeline = timeline_of(name, time, rows, options.final_step)
    if timeline.seconds is None:
        raise InputError(f'the time "{time.label}" of {table.source} has no unit. Give --unit "{name}=h", or --step')
    seconds = np.round((timeline.times - timeline.times[0]) * timeline.seconds, 6)
    start = timing.calendar.first_date(timeline) if timing.calendar else None
    return TimeSeries(table, rows, seconds, timeline, [*table.notes, *timing.warnings], start)


def _elapsed_time(table: Table) -> str | None:
    """In a table without dates, a column in a unit of time that runs one way, if perhaps with some rows twice."""
    if table.dates:
        return None
    for column in table.columns:
        if column.is_numeric and seconds_in(column.unit):
            steps = np.sign(np.diff(column.values[np.isfinite(column.values)]))
            if abs(steps.sum()) == np.count_nonzero(steps) > len(steps) / 2:
                return column.symbol
    return None


@dataclass(frozen=True)
class Ordered:
    """`lagged` holds the features with lags on the `rows`. Those lags count `steps`, not lines of the file."""

    rows: Indices
    timeline: Timeline
    steps: Steps
    lagged: dict[str, Array]


def groups_of(chosen: Selection, name: str) -> Array:
    """A number for each row of the table, which is the same within a group."""
    variables = chosen.variables
    column = None if name in variables.added else variables.table.column(name)
    return np.asarray(variables.table.groups(column) if column else variables.values(name), dtype=float)


def time_symbol(chosen: Selection, groups: Array | None) -> str | None:
    """The symbol of the time, if the table is a series or holds one for each of its `groups`."""
    variables, target = chosen.variables, chosen.variables.get(chosen.target).column
    if variables.table.stacked_by and groups is None:  # A field is a static problem in its place and its time.
        return None
    name = chosen.timing.time or increasing_time(variables, chosen.rows, besides=target)
    if name is None and groups is not None:
        codes, sizes = np.unique(groups[chosen.rows], return_counts=True)
        if len(largest := chosen.rows[groups[chosen.rows] == codes[sizes.argmax()]]) >= MIN_GROUP_ROWS:
            name = increasing_time(variables, largest, besides=target)
    name = name or time_by_name(variables, chosen.rows, besides=target)
    return name and variables.symbol_of(name)


def in_order(
    chosen: Selection, time: str, needed: Mapping[str, Variable], groups: Array | None, stated_step: str | None
) -> Ordered:
    """The rows that have all `needed` variables. One that lacks only the target still drives a law with lags."""
    formulas = {name: variable.formula for name, variable in needed.items() if name != chosen.target}
    features = {name: formula for name, formula in formulas.items() if formula and longest_lag(formula)}
    apart = {chosen.target, *features} - {time}
    inputs = {name: variable.values for name, variable in needed.items() if name not in apart}
    driving = chosen.rows[np.logical_and.reduce([np.isfinite(column[chosen.rows]) for column in inputs.values()])]
    keys = [inputs[time]] if groups is None else [inputs[time], groups]
    driving = driving[np.lexsort([key[driving] for key in keys])]
    measured = np.isfinite(needed[chosen.target].values[driving])
    # The state from which a run starts can be estimated only where the target is known.
    driving, measured = driving[measured.argmax() :], measured[measured.argmax() :]
    spacings = spacings_of(inputs[time][driving], None if groups is None else groups[driving])
    steps = steps_for(spacings, {name: column[driving] for name, column in inputs.items()})
    lagged = {name: steps.at_rows(evaluate(formula, steps.values)) for name, formula in features.items()}
    for name, formula in features.items():
        measured &= (steps.reach >= longest_lag(formula)) & np.isfinite(lagged[name])
    timeline = timeline_of(time, needed[time], driving, stated_step)
    follows = timeline.follows & np.isfinite(spacings) & np.roll(measured, 1)
    timeline = replace(timeline, times=timeline.times[measured], follows=follows[measured])
    lagged = {name: column[measured] for name, column in lagged.items()}
    within = {name: quantiles_within(needed[name].column) for name in inputs}
    return Ordered(driving[measured], timeline, steps.with_quantiles(within, driving).for_rows(measured), lagged)
