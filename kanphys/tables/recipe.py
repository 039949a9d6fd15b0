"""How a fit's variables came from its table, so that they can be drawn from another one."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, symbols
from kanphys.formula.units import convert, describe
from kanphys.tables.table import Column, Table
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
from kanphys.tables.time.timing import Calendar, Counter, Stored, Timing
from kanphys.tables.variables import Variable, quantiles_within

# Names such as dT, ΔT, delta_T, T_diff and temp_rise.
_DIFFERENCE = re.compile(
    r"^[dD]_?T(?![a-z])|^dt$|^T\w* ?- ?T|(?i:^d_?temp|[Δ∆]|delta|diff|minus|rise|drop|spread|spreizung|lift"
    r"|excess|swing|approach|superheat|subcool|depression)"
)
# Names such as Te, T_out, OAT and air temperature.
_TEMPERATURE = re.compile(r"(?<![A-Za-z])T(?![a-z]{4})|[A-Z]T\b|(?i:temp|bulb|dew|^t_)")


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
    `uneven` rows were interpolated to that step. The `revision` is that of the rules by which tables were placed in
    time: in 1, a weather file's temperatures opened their hour.
    """

    columns: dict[str, ColumnSource] = Field(default_factory=dict)
    calendar: Calendar | None = None
    counter: Counter | None = None
    time: str | None = None
    step: float | None = Field(None, gt=0)
    uneven: bool = False
    revision: Literal[1, 2] = 1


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
        revision=2,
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
    recipe: Recipe,
    table: Table,
    needed: Collection[str],
    *,
    lagged: bool = False,
    group: str | None = None,
    law: Node | None = None,
) -> Derived:
    """The `needed` variables from `table`. A `lagged` law also needs its step, and starts anew in each `group`.

    Without a time column, the rows are taken to be one step apart. The `law` may show that a temperature
    is a difference.
    """
    warnings = list(table.notes)
    made = _made_from_time(recipe, table, [*needed, recipe.time] if lagged else needed, warnings)
    if recipe.counter and recipe.counter.t in made and recipe.counter.t in needed:
        warnings.append(f"{table.source} has no column {recipe.counter.t}, so the time starts at 0 in its first row")
    drawn = {name: _from_column(recipe, table, name, warnings, law) for name in needed if name not in made}
    values = {name: made[name] if name in made else drawn[name][0] for name in needed}
    within = {name: quantiles for name, (_, quantiles) in drawn.items()}
    complete = np.logical_and.reduce([np.isfinite(column) for column in (np.zeros(table.rows), *values.values())])
    if not lagged or recipe.time is None or recipe.step is None:
        rows = np.flatnonzero(complete)
        steps = row_steps({name: column[rows] for name, column in values.items()}, np.diff(rows, prepend=-2) == 1)
        return Derived(values, rows, steps.with_quantiles(within, rows), warnings)
    if recipe.time not in made and _find(recipe, table, recipe.time) is None:
        warnings.append(f"{table.source} has no time column, so its rows are taken to be one step of the law apart")
        times = recipe.step * table.steps
    else:
        times = made[recipe.time] if recipe.time in made else _from_column(recipe, table, recipe.time, [])[0]
    column = table.find(group) if group else None
    groups = table.groups(column).astype(float)
    order = np.lexsort((times, groups))
    uneven = _needs_interpolating(spacings_of(times[order], groups[order]) / recipe.step, recipe.uneven, table.source)
    rows = order[complete[order]]
    spacings = spacings_of(times[rows], groups[rows])
    lay = uneven_steps if uneven and np.any(spacings > 0) else even_steps
    if uneven:
        warnings.append(f"the law runs on its own step, with the inputs linear between the rows of {table.source}")
    steps = lay(spacings, {name: column[rows] for name, column in values.items()}, recipe.step)
    return Derived(values, rows, steps.with_quantiles(within, rows), warnings)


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
    return None if close and any(close.name == other.name for other in recipe.columns.values()) else close


def _from_column(
    recipe: Recipe, table: Table, symbol: str, warnings: list[str], law: Node | None = None
) -> tuple[Array, Array | None]:
    """The values of `symbol` in the fit's unit, and the quantiles of the finer readings in each row, if any."""
    source, column = _source(recipe, symbol), _find(recipe, table, symbol)
    if column is None and recipe.calendar and symbol not in recipe.columns:
        raise InputError(f'{table.source} has no dates, from which the law takes "{symbol}". Add a column of them')
    if column is None:
        raise table.no_column(symbol if source.repeat else source.name)
    if source.unit and source.overridden and column.unit == source.overridden and column.overridden is None:
        warnings.append(f'column "{column.header}" is taken to be in {source.unit}, as --unit said for the fit')
        column = column.with_unit(source.unit)
    table.checked(column)
    if column.cells.kind == "date":
        raise InputError(f'{table.source}, column "{column.header}", holds dates where the fit had numbers. Convert it')
    warnings += column.warnings
    try:
        in_unit = _conversion(recipe, symbol, column, table.unit_of(column), law, warnings)
        quantiles = quantiles_within(column)
        return in_unit(column.values), None if quantiles is None else in_unit(quantiles)
    except InputError as error:
        raise InputError(f'{table.source}, column "{column.header}": {error}') from None


def _conversion(
    recipe: Recipe, symbol: str, column: Column, unit: str | None, law: Node | None, warnings: list[str]
) -> Callable[[Array], Array]:
    """What brings the values of `column`, which are in `unit`, to that of `symbol` in the fit."""
    source = _source(recipe, symbol)
    is_stated, wanted = column.overridden is not None, source.unit
    # The same header holds the same unit, however that was read for the fit.
    has_same_header = column.header == source.header and column.header != column.name and not is_stated
    if unit == wanted or (has_same_header and not source.overridden and not column.former):
        return np.asarray
    if unit is None:
        warnings.append(f'column "{column.header}" has no unit, and is taken to be in {wanted}')
        return np.asarray
    if wanted is None:
        # A law of revision 1 goes on predicting what it did. Its table may have had a unit that was not read then.
        if describe(unit).dimensions == {"temperature": 1} and recipe.revision > 1:
            raise InputError(
                f"the fit had it without a unit, so there is none to convert {unit} to. Fit again with --unit "
                f'"{source.name}=degC" or the like, or give --unit "{column.name}=1" to take the numbers as they are'
            )
        if unit != "1":
            warnings.append(f'the fit had "{source.name}" without a unit, and that is taken to have been {unit}')
        return np.asarray
    is_open = describe(unit).offset and describe(wanted).offset and not is_stated
    if is_open and (_DIFFERENCE.search(source.name) or (law and _is_factor(law, symbol))):
        raise InputError(
            f"it may be a difference of temperatures, which converts to {wanted} otherwise than a temperature. "
            f'Give --unit "{column.name}=delta_{unit}" if it is, or else --unit "{column.name}={unit}"'
        )
    if is_open and not _TEMPERATURE.search(source.name):
        warnings.append(
            f'column "{column.header}" is converted to {wanted} as a temperature. '
            f'If it is a difference of two, give --unit "{column.name}=delta_{unit}"'
        )
    if "delta_" in unit + wanted and not is_stated and (describe(unit).offset or describe(wanted).offset):
        warnings.append(f'column "{column.header}" is converted from {unit} to {wanted} as a difference')
    return lambda values: convert(values, unit, wanted)


def _is_factor(law: Node, symbol: str) -> bool:
    """Whether `law` treats the zero of `symbol` as a true zero: nothing in it could stand for another origin.

    A temperature in degC enters a law beside another one or a constant. A difference enters alone, as in H*dT.
    """
    names = symbols(law)
    # Any values serve at which no other factor vanishes.
    values = {name: np.full(2, 1.5 + np.sqrt(2 + at)) for at, name in enumerate(names)} | {symbol: np.array([0, 0.01])}
    with np.errstate(all="ignore"):
        at_zero, elsewhere = np.broadcast_to(evaluate(_without_lags(law), values), 2)
    return bool(np.isfinite(elsewhere) and elsewhere != 0 and (at_zero == 0 or not np.isfinite(at_zero)))


def _without_lags(node: Node) -> Node:
    return _without_lags(node.args[0]) if node.op == "lag" else replace(node, args=tuple(map(_without_lags, node.args)))
