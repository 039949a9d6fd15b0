"""A new table, brought to the form of the one that a saved model was fitted to."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from kanphys.errors import InputError
from kanphys.formula.units import is_energy, seconds_in
from kanphys.tables import revision_1
from kanphys.tables.load import Data, combine, find_owners, read_tables
from kanphys.tables.names import listed
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.recipe import Recipe
from kanphys.tables.resampling.natures import is_amount
from kanphys.tables.resampling.resample import DAYS, place, with_days
from kanphys.tables.resampling.series import LONG_ROW, STAMPS, time_column
from kanphys.tables.selection import column_units, old_name
from kanphys.tables.stack import parse_pattern
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_whole_dates
from kanphys.tables.time.timeline import DAY, MONTH, STEP_TOLERANCE, duration_seconds, step_text
from kanphys.tables.where import kept

# Steps that differ by less are the same, as 30 days and a month are.
_SAME_STEP = 0.03


def load_for(fitted: DataOptions, recipe: Recipe, data: Data, given: TableOptions, source: str = "the table") -> Table:
    """The rows of `data` that `given` ask for, read and resampled as the `fitted` options and their `recipe` had it.

    A model of resampled rows, or of joined days or amounts, holds at their step only.
    The files of --with are never taken over.
    """
    inherited: dict[str, Any] = {"missing": (*fitted.missing, *given.missing)}
    inherited["time_zone"] = given.time_zone or fitted.time_zone
    options = DataOptions(**given.model_dump() | inherited, group=fitted.group, per=fitted.per)
    tables = read_tables(data, options, source)
    if spelling := _spelling_of(fitted, given, tables):
        options = options.model_copy(update=spelling)
        tables = read_tables(data, options, source)
    if recipe.revision == 1:
        is_alone = len(tables) == 1 and not fitted.with_
        tables = [revision_1.uncorrected(table, recipe, is_alone=is_alone) for table in tables]
    step, notes = _step_of(fitted, recipe), list[str]()
    if step or given.with_ or given.resample:
        tables = [with_whole_dates(table) for table in tables]
    elif recipe.revision == 1:
        tables = [revision_1.with_hours_apart(table) for table in tables]
    fitted = fitted.model_copy(update={"stack": given.stack or _patterns_for(fitted, tables)})
    options = options.model_copy(update={"stack": fitted.stack, "treat": _natures_for(fitted, given, tables)})
    if step:
        options = options.model_copy(update=_resampling(step, fitted, recipe, tables, given, notes))
    if recipe.revision == 1:
        tables = [revision_1.placed_as_then(table) for table in tables]
    table = combine(tables, options)
    if _has_days(fitted, recipe) and not table.find(DAYS) and (time := time_column(table, given.time)):
        table = with_days(place(table, time, (), fitted.group))
    if fitted.with_ and not given.with_:
        files = listed(PurePath(path).name for path in fitted.with_)
        table = replace(table, hint=f". The fit also had the columns of {files}: give such a file with --with")
    if given.step and not options.resample:
        _check_step(given.step, recipe, table)
    return kept(replace(table, notes=(*table.notes, *notes)), options)


def _spelling_of(fitted: TableOptions, given: TableOptions, tables: list[Table]) -> dict[str, Any]:
    """The fit's order of dates and its decimal mark, where `tables` leave theirs open."""
    unclear = {column.cells.kind for table in tables for column in table.columns if column.cells.problem}
    names = ["day_first", "month_first", "year_first"] if "date" in unclear and not given.first else []
    names += ["decimal"] if "number" in unclear and not given.decimal else []
    return {name: value for name in names if (value := getattr(fitted, name))}


def _patterns_for(fitted: TableOptions, tables: list[Table]) -> tuple[str, ...]:
    """The fit's patterns of --stack that find columns. A table that is stacked already needs none."""
    return tuple(text for text in fitted.stack if any(map(parse_pattern(text).matches, tables)))


def _natures_for(fitted: TableOptions, given: TableOptions, tables: list[Table]) -> dict[str, str]:
    """The fit's --treat for the columns that are there. Its dates are not those of a joined file that comes alone."""
    is_alone = fitted.with_ and not given.with_
    inherited = {name: nature for name, nature in fitted.treat.items() if not (is_alone and nature in STAMPS)}
    natures = {old_name(name, tables[0], fitted): nature for name, nature in inherited.items()}
    return {**{name: nature for name, nature in natures.items() if find_owners(name, tables, fitted)}, **given.treat}


def _has_days(fitted: TableOptions, recipe: Recipe) -> bool:
    """Whether the fit took the length of its rows from their dates."""
    return DAYS in recipe.columns and recipe.columns[DAYS].unit == "day" and bool(fitted.with_ or fitted.resample)


def _step_seconds(recipe: Recipe) -> float | None:
    clock = recipe.calendar or recipe.counter or recipe.columns.get(recipe.time or "")
    seconds = seconds_in(clock.unit) if clock else None
    return recipe.step * seconds if recipe.step and seconds else None


def _step_of(fitted: DataOptions, recipe: Recipe) -> str | None:
    """The step of the fitted rows, if they were resampled, or joined as days or as amounts."""
    seconds = _step_seconds(recipe) if fitted.with_ and not recipe.uneven else None
    if fitted.resample or seconds is None:
        return fitted.resample
    has_amounts = fitted.sum or any(is_energy(column.unit) for column in recipe.columns.values())
    if seconds < (1 - STEP_TOLERANCE) * DAY and not has_amounts:
        return None
    if abs(seconds / MONTH - 1) < (STEP_TOLERANCE if _has_days(fitted, recipe) else _SAME_STEP):
        return "1month"
    return f"{seconds:.3f}s" if seconds < 60 else f"{seconds / 60:.0f}min"


def _resampling(
    step: str, fitted: DataOptions, recipe: Recipe, tables: list[Table], given: TableOptions, notes: list[str]
) -> dict[str, Any]:
    """The options that bring `tables` to the `step` of the fit, with the same columns summed."""
    table, seconds = tables[0], duration_seconds(step)
    if given.resample and abs(duration_seconds(given.resample) / seconds - 1) > _SAME_STEP:
        raise InputError(f"the fit holds for rows of {step_text(seconds)}, not {given.resample}. Leave out --resample")
    summed = {
        old_name(name, table, fitted): found for name in fitted.sum if (found := find_owners(name, tables, fitted))
    }
    if recipe.revision == 1 and not fitted.resample and given.with_:  # Only joined columns were summed.
        summed = {name: found for name, found in summed.items() if found[0][0] > 0}
    # A rate is summed by its unit, so one that --unit gave must be given again.
    wrong = {None, *(column.overridden for column in recipe.columns.values())}
    time_name = fitted.time and old_name(fitted.time, table, fitted)
    sums = [column for found in summed.values() for _, column in found]
    stated = {
        name: unit
        for name, unit in column_units(table, fitted).items()
        for _, column in find_owners(name, tables, fitted)
        if column.unit in wrong and (name == time_name or any(column is other for other in sums))
    }
    time_name = given.time or (time_name if time_name and table.find(time_name, loosely=True) else None)
    time, row_step = time_column(table, time_name), given.step or fitted.step
    if time is None and row_step and not given.step:
        notes.append(
            f"the rows of {table.source} are taken to be {row_step} apart, as for the fit. --step says otherwise"
        )
    if len(np.unique(time.values) if time else range(table.rows * bool(row_step))) < 2:
        notes.append(f"{table.source} shows no step, so each row is taken to stand for {step_text(seconds)}")
        return {}
    options = {"time": time_name, "step": row_step, "units": stated | given.units, "sum": (*summed, *given.sum)}
    if fitted.resample:
        return options | {"resample": step}
    own = np.nanmedian(np.diff(np.unique(time.values))) * (seconds_in(time.unit) or 1.0) if time else np.nan
    if abs(own / seconds - 1) <= STEP_TOLERANCE or (own > LONG_ROW and _has_days(fitted, recipe)):
        return options | ({} if given.with_ else {"sum": ()})
    amounts = _amounts_of(fitted, recipe, table, notes) if recipe.revision > 1 and not given.sum else []
    return options | {"resample": step, "sum": (*summed, *amounts, *given.sum)}


def _amounts_of(fitted: DataOptions, recipe: Recipe, table: Table, notes: list[str]) -> list[str]:
    """The columns of `table` that were amounts over the fit's longer rows, and so have to be summed."""
    present = {symbol: source for symbol, source in recipe.columns.items() if table.find(source.name)}
    target = present.get(fitted.target or "")
    if target and target.unit is None:
        notes.append(f'"{target.name}" has no unit. If its rows add up to those of the fit, give --sum "{target.name}"')
    return [source.name for source in present.values() if is_amount(source.unit)]


def _check_step(stated: str, recipe: Recipe, table: Table) -> None:
    """Rows without a time are taken to be one step of the fit apart, so no other step may be stated for them."""
    own = _step_seconds(recipe)
    if own and time_column(table) is None and abs(duration_seconds(stated) / own - 1) > STEP_TOLERANCE:
        raise InputError(f"the fit holds for rows of {step_text(own)}, not {stated}. Give --resample, or other rows")
