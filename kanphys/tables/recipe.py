"""How a fit's variables came from its table, so that they can be drawn from another one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import convert
from kanphys.tables.table import Column, Table
from kanphys.tables.time.made_time import Calendar, Counter, Stored
from kanphys.tables.time.steps import (
    MAX_STEPS_PER_ROW,
    Steps,
    even_steps,
    is_uneven,
    row_steps,
    spacings_of,
    uneven_steps,
)
from kanphys.tables.time.timeline import STEP_TOLERANCE, usual_step
from kanphys.tables.time.timing import Timing
from kanphys.tables.variables import Variable


class ColumnSource(Stored):
    """A column by its `header` and its `name`, and the `unit` in which the fit saw it.

    `repeat` counts the columns before it that have the same header. `overridden` is a wrong unit in the file.
    """

    header: str
    name: str
    unit: str | None = None
    repeat: int = Field(default=0, ge=0)
    overridden: str | None = None


class Recipe(Stored):
    """`columns` are keyed by symbol.

    A time series has the symbol of its `time`, and the `step` of a law with lags in that variable's unit.
    `uneven` rows were interpolated to that step.
    """

    columns: dict[str, ColumnSource] = Field(default_factory=dict)
    calendar: Calendar | None = None
    counter: Counter | None = None
    time: str | None = None
    step: float | None = Field(None, gt=0)
    uneven: bool = False


def recipe_of(table: Table, used: Mapping[str, Variable], timing: Timing, time: str | None, steps: Steps) -> Recipe:
    """The recipe of the `used` variables of `table`. A series in `time` runs on `steps`."""
    columns = {}
    for name, variable in used.items():
        if column := variable.column:
            alike = [other.symbol for other in table.columns if other.header == column.header]
            columns[name] = ColumnSource(
                header=column.header,
                name=column.name,
                unit=variable.unit,
                repeat=alike.index(column.symbol),
                overridden=column.overridden or None,
            )
    return Recipe(
        columns=columns,
        calendar=timing.calendar,
        counter=timing.counter,
        time=time,
        step=steps.size,
        uneven=steps.uneven,
    )


@dataclass(frozen=True)
class Derived:
    """A fit's variables in another table: one value per row, NaN where missing, in the fit's units.

    `rows` are those that have them all, in the order in which a law runs through them on its `steps`.
    """

    values: dict[str, Array]
    rows: Indices
    steps: Steps
    warnings: list[str]


def apply(
    recipe: Recipe, table: Table, needed: Collection[str], *, lagged: bool = False, group: str | None = None
) -> Derived:
    """The `needed` variables from `table`. A `lagged` law also needs its step, and starts anew in each `group`.

    Without a time column, the rows are taken to be one step apart.
    """
    warnings = list(table.notes)
    made = _made_from_time(recipe, table, [*needed, recipe.time] if lagged else needed, warnings)
    if recipe.counter and recipe.counter.t in made and recipe.counter.t in needed:
        warnings.append(f"{table.source} has no column {recipe.counter.t}, so the time starts at 0 in its first row")
    values = {name: made[name] if name in made else _from_column(recipe, table, name, warnings) for name in needed}
    complete = np.logical_and.reduce([np.isfinite(each) for each in (np.zeros(table.rows), *values.values())])
    if not lagged or recipe.time is None or recipe.step is None:
        rows = np.flatnonzero(complete)
        steps = row_steps({name: each[rows] for name, each in values.items()}, np.diff(rows, prepend=-2) == 1)
        return Derived(values, rows, steps, warnings)
    if recipe.time not in made and _find(recipe, table, recipe.time) is None:
        warnings.append(f"{table.source} has no time column, so its rows are taken to be one step of the law apart")
        times = recipe.step * table.steps
    else:
        times = made[recipe.time] if recipe.time in made else _from_column(recipe, table, recipe.time, [])
    column = table.find(group) if group else None
    groups = table.groups(column).astype(float)
    order = np.lexsort((times, groups))
    uneven = _needs_interpolating(spacings_of(times[order], groups[order]) / recipe.step, recipe.uneven, table.source)
    rows = order[complete[order]]
    spacings = spacings_of(times[rows], groups[rows])
    lay = uneven_steps if uneven and np.any(spacings > 0) else even_steps
    if uneven:
        warnings.append(f"the law runs on its own step, with the inputs linear between the rows of {table.source}")
    steps = lay(spacings, {name: each[rows] for name, each in values.items()}, recipe.step)
    return Derived(values, rows, steps, warnings)


def _needs_interpolating(spacings: Array, was_uneven: bool, source: str) -> bool:
    """Whether rows that are `spacings` steps of a law apart lie between its steps."""
    if not np.isfinite(spacings).any():
        return False
    usual = usual_step(np.nancumsum(spacings))
    if usual is not None and abs(usual - 1) <= STEP_TOLERANCE:
        return was_uneven and is_uneven(spacings, 1, 0)
    typical = float(np.nanmedian(spacings))
    if typical == 0:
        raise InputError(f"most rows of {source} repeat the time of another. Keep one series, or fit with --group")
    if (usual is not None and not was_uneven) or np.nanquantile(spacings, 0.75) > MAX_STEPS_PER_ROW:
        found = f"are {usual or typical:.3g} of its steps apart"
        raise InputError(f"the law holds for one time step, and the rows of {source} {found}. Resample them")
    return True


def _made_from_time(
    recipe: Recipe, table: Table, needed: Collection[str | None], warnings: list[str]
) -> Mapping[str, Array]:
    if recipe.counter and table.find(recipe.counter.t) is None:
        return {recipe.counter.t: recipe.counter.times(table)}
    calendar = recipe.calendar
    if calendar is None or not {calendar.t, calendar.hour, calendar.weekend} & set(needed):
        return {}
    dated = [column for column in table.columns if column.cells.kind == "date"]
    if not dated:
        return {}
    dates = next((column for column in dated if column.header == calendar.column), dated[0])
    table.checked(dates)
    warnings += dates.warnings
    return calendar.variables(dates)


def _source(recipe: Recipe, symbol: str) -> ColumnSource:
    clock = recipe.calendar or recipe.counter
    made = ColumnSource(header=symbol, name=symbol, unit=clock.unit if clock and symbol == clock.t else None)
    return recipe.columns.get(symbol, made)


def _find(recipe: Recipe, table: Table, symbol: str) -> Column | None:
    source = _source(recipe, symbol)
    alike = [column for column in table.columns if column.header == source.header]
    if alike or source.repeat:
        return alike[source.repeat] if source.repeat < len(alike) else table.find(symbol)
    if exact := table.find(source.name) or table.find(symbol):
        return exact
    # A fit that had both dt and dT must not take one for the other.
    close = table.find(source.name, loosely=True)
    return None if close and any(close.name == each.name for each in recipe.columns.values()) else close


def _from_column(recipe: Recipe, table: Table, symbol: str, warnings: list[str]) -> Array:
    source, column = _source(recipe, symbol), _find(recipe, table, symbol)
    if column is None and recipe.calendar and symbol not in recipe.columns:
        raise InputError(f'{table.source} has no dates, from which the law takes "{symbol}". Add a column of them')
    if column is None:
        raise table.no_column(symbol if source.repeat else source.name)
    if source.unit and source.overridden and column.unit == source.overridden and column.overridden is None:
        warnings.append(f'column "{column.header}" is taken to be in {source.unit}, as --unit said for the fit')
        column = column.with_unit(source.unit)
    values, unit = table.checked(column), table.unit_of(column)
    if column.cells.kind == "date":
        raise InputError(f'{table.source}, column "{column.header}", holds dates where the fit had numbers. Convert it')
    warnings += column.warnings
    if source.unit is None or unit == source.unit:
        return values
    if unit is None:
        warnings.append(f'column "{column.header}" has no unit, and is taken to be in {source.unit}')
        return values
    try:
        return convert(values, unit, source.unit)
    except InputError as error:
        raise InputError(f'{table.source}, column "{column.header}": {error}') from None
