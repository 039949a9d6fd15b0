"""How a fit's variables came from its table, so that they can be drawn from another one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from kanphys.arrays import Array, Indices, Mask
from kanphys.errors import InputError
from kanphys.formula.units import convert, describe
from kanphys.tables.table import Column, Table
from kanphys.tables.timeline import DAY, HOUR, STEP_TOLERANCE, follows_by, usual_step


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ColumnSource(_Stored):
    """A column by its `header` and its `name`, and the `unit` in which the fit saw it.

    `repeat` counts the columns before it that have the same header. `overridden` is a wrong unit in the file.
    """

    header: str
    name: str
    unit: str | None = None
    repeat: int = Field(default=0, ge=0)
    overridden: str | None = None


class Calendar(_Stored):
    """The variables that a column of dates gives, by their symbols.

    `t` counts in `unit` from `origin` [s since 1970], which is on a clock `utc_offset` [s] ahead of UTC.
    """

    column: str
    origin: float
    unit: str
    utc_offset: float | None = None
    t: str = "t"
    hour: str = "hour"
    weekend: str = "weekend"

    def variables(self, dates: Column) -> dict[str, Array]:
        """`t`, the `hour` of the day, and `weekend`, which is 1 on Saturday and Sunday."""
        seconds = dates.values
        if self.utc_offset is not None and dates.cells.utc_offset is not None:
            seconds = seconds + self.utc_offset - dates.cells.utc_offset
        weekday = (seconds // DAY + 3) % 7  # 1970 began on a Thursday.
        return {
            self.t: (seconds - self.origin) / describe(self.unit).scale,
            self.hour: seconds % DAY / HOUR,
            self.weekend: weekday // 5,
        }


class Counter(_Stored):
    """The time `t` of a table that has no column for it: 0 in the first row, and then `step` more in each."""

    t: str
    step: float = Field(gt=0)
    unit: str

    def times(self, table: Table) -> Array:
        return self.step * table.steps


class Recipe(_Stored):
    """`columns` are keyed by symbol.

    A time series has the symbol of its `time`, and, if it is regular, its `step` in that variable's unit.
    """

    columns: dict[str, ColumnSource] = {}
    calendar: Calendar | None = None
    counter: Counter | None = None
    time: str | None = None
    step: float | None = Field(None, gt=0)


@dataclass(frozen=True)
class Derived:
    """A fit's variables in another table: one value per row, NaN where missing, in the fit's units.

    `order` sorts the rows in time, and `follows` marks those that come one step after the one before in time.
    """

    values: dict[str, Array]
    order: Indices
    follows: Mask
    warnings: list[str]


def apply(recipe: Recipe, table: Table, needed: Collection[str], *, lagged: bool = False) -> Derived:
    """The `needed` variables from `table`. A `lagged` law also needs the step that it was fitted to.

    Without a time column, the rows are taken to be one step apart.
    """
    warnings = list(table.notes)
    made = _made_from_time(recipe, table, [*needed, recipe.time] if lagged else needed, warnings)
    if recipe.counter and recipe.counter.t in made and recipe.counter.t in needed:
        warnings.append(f"{table.source} has no column {recipe.counter.t}, so the time starts at 0 in its first row")
    values = {name: made[name] if name in made else _from_column(recipe, table, name, warnings) for name in needed}
    rows = np.arange(table.rows)
    if not lagged or recipe.time is None:
        return Derived(values, rows, rows > 0, warnings)
    if recipe.time not in made and _find(recipe, table, recipe.time) is None:
        warnings.append(f"{table.source} has no time column, so its rows are taken to be one step of the law apart")
        return Derived(values, rows, follows_by(table.steps, 1), warnings)
    times = made[recipe.time] if recipe.time in made else _from_column(recipe, table, recipe.time, [])
    order = np.argsort(times, kind="stable")
    step = usual_step(times[order])
    if table.rows > 1 and recipe.step and (step is None or abs(step / recipe.step - 1) > STEP_TOLERANCE):
        found = "are not evenly spaced" if step is None else f"are {step / recipe.step:.3g} of its steps apart"
        raise InputError(f"the law holds for one time step, and the rows of {table.source} {found}. Resample them")
    follows = np.empty(table.rows, dtype=bool)
    follows[order] = follows_by(times[order], recipe.step)
    return Derived(values, order, follows, warnings)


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
