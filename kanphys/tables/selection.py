"""Which variables of a table a fit uses."""

import re
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Indices
from kanphys.errors import InputError
from kanphys.formula.parse import parse, parse_macros
from kanphys.formula.tree import Node, symbols
from kanphys.formula.units import standard
from kanphys.options import declared
from kanphys.tables.known import read_known
from kanphys.tables.names import listed
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.table import Table
from kanphys.tables.time.timing import Timing, add_time, increasing_time, time_by_name
from kanphys.tables.variables import Variables, unitless_beside_temperatures
from kanphys.tables.where import kept_rows

# The names of the uncertainty of a column y: yerr, y_err, dy_err, y_error, y_sigma, y_unc, sigma_y, err_y and u(y).
_UNCERTAINTY = re.compile(r"d(.+)_err|(.+?)(?:_?err|_error|_sigma|_unc|_uncertainty)|(?:sigma|err)_(.+)|u\((.+)\)")


@dataclass(frozen=True)
class Selection:
    """The symbols of the `target` and `inputs` among `variables`, and the `rows` that --where keeps.

    `sigma` is --sigma by symbol, or the column that is named as the target's uncertainty.
    """

    variables: Variables
    timing: Timing
    target: str
    inputs: list[str]
    rows: Indices
    sigma: dict[str, str]
    warnings: list[str]


def select(table: Table, options: DataOptions) -> Selection:
    """Carry out the options that name, derive and filter: all but those of the split."""
    table = with_stated_units(table, options)
    known = {name: (quantity.value, quantity.unit) for name, quantity in read_known(options.known).items()}
    variables = Variables(table, known=known, warnings=list(table.notes))
    timing = add_time(variables, options.time and old_name(options.time, table, options), options.final_step)
    named = None if options.inputs is None else [variables.rename(entry) for entry in options.inputs]
    if taken := next(filter(variables.knows, known), None):
        raise InputError(f'--known "{taken}" is also a column of {table.source}. Give it another name')
    # Columns of uncertainties and of groups are no quantities of a law, unless they are named as such.
    errors = _uncertainties(table)
    aside = [column.symbol for text in (*options.sigma.values(), options.per) if text and (column := table.find(text))]
    wanted = options.target and variables.rename(options.target)
    wanted = wanted or _default_target(variables, [*(named or ()), *aside, *errors.values()])
    macros = parse_macros(options.define)
    features = [variables.define(feature, macros) for feature in options.features]
    for name in set(features) & set(options.units):
        variables.restate(name, standard(options.units[name]))
    target = variables.symbol_of(wanted)
    if _is_date(variables, target):
        raise InputError(f'{table.source}, column "{wanted}", holds dates. Name a column of numbers with --target')
    rows = kept_rows(options.where, variables)

    law = None
    if options.written_law:
        law = parse(options.written_law, macros, [*known, *(column.name for column in table.columns)])
        parts = {name: variables.get(variables.symbol_of(name)) for name in symbols(law) if variables.knows(name)}
        variables.warnings += unitless_beside_temperatures(law, parts)
    if named is not None:
        inputs = [variables.symbol_of(name) for name in named]
    elif law:
        inputs = _inputs_of(law, variables, timing, target, rows, bool(features))
    else:
        aside += [variables.symbol_of(options.group)] if options.group else []
        inputs = _default_inputs(variables, timing, target, rows, aside, errors)
    inputs = [_time_for_dates(variables, timing, name) for name in inputs]
    inputs = list(dict.fromkeys([*inputs, *(name for name in features if name != target)]))
    _check_inputs(variables, target, inputs)

    sigma = {variables.symbol_of(name): text for name, text in options.sigma.items()}
    error = errors.get(column.symbol) if (column := variables.get(target).column) else None
    if error and target not in sigma and error not in inputs and "sigma" in declared(type(options)):
        sigma[target] = error
        variables.warnings.append(f'"{error}" is taken for the uncertainty of {target}, as --sigma {target}={error}')
    return Selection(variables, timing, target, inputs, rows, sigma, variables.warnings)


def with_stated_units(table: Table, options: TableOptions) -> Table:
    """`table` with the units that `options` give its columns."""
    return table if table.units_stated else table.with_units(column_units(table, options))


def column_units(table: Table, options: TableOptions) -> dict[str, str]:
    """The units that `options` give, by the columns' names in `table`, without those of features."""
    features = options.features if isinstance(options, DataOptions) else ()
    derived = {feature.partition("=")[0].strip() for feature in features}
    return {old_name(name, table, options): unit for name, unit in options.units.items() if name not in derived}


def old_name(name: str, table: Table, options: TableOptions) -> str:
    """`name`, or the column that an entry NEW=COL of the options calls so."""
    if not isinstance(options, DataOptions):
        return name
    entries = (entry.partition("=") for entry in (*(options.inputs or ()), options.target or ""))
    renamed = {new.strip(): old for new, _, old in entries if old and not table.find(f"{new}={old}")}
    return renamed.get(name, name)


def _uncertainties(table: Table) -> dict[str, str]:
    """The symbols of the columns that hold the uncertainty of another, by that one's symbol.

    They are named so, in its unit, and smaller than it: `sigma_x` beside `x` may be a stress.
    """
    numbers, found = {column.name: column for column in table.columns if column.cells.kind == "number"}, {}
    for name, error in numbers.items():
        match = _UNCERTAINTY.fullmatch(name)
        column = numbers.get(match[match.lastindex or 0]) if match else None
        if column is None or error.unit not in (None, column.unit) or np.any(error.values < 0):
            continue
        if np.sum(error.values < np.abs(column.values) / 2) > np.sum(error.values >= np.abs(column.values) / 2):
            found[column.symbol] = error.symbol
    return found


def _default_target(variables: Variables, passed_over: list[str]) -> str:
    table = variables.table
    taken = {column.symbol for name in passed_over if (column := table.find(name, loosely=True))}
    free = [column for column in table.columns if column.cells.kind == "number" and column.symbol not in taken]
    if not free:
        raise InputError(f"{table.source} has no column of numbers to fit. Name one with --target")
    variables.warnings.append(f'no --target was given, so it is the last column of numbers, "{free[-1].header}"')
    return free[-1].header


def _inputs_of(
    law: Node, variables: Variables, timing: Timing, target: str, rows: Indices, has_features: bool
) -> list[str]:
    """The variables that a written `law` uses."""
    used = [variables.symbol_of(name) for name in symbols(law) if variables.knows(name)]
    inputs = [name for name in used if name != target]
    if not inputs and target in used:  # A law in the target's own past, such as a decay, runs on time alone.
        inputs = [*filter(None, [timing.time or increasing_time(variables, rows) or time_by_name(variables, rows)])]
    if not inputs and not has_features:
        others = [*timing.made, *(column.symbol for column in variables.table.columns if column.symbol != target)]
        raise InputError(f"--model uses no input of {variables.table.source}. Write it in some of: {listed(others)}")
    return inputs


def _default_inputs(
    variables: Variables, timing: Timing, target: str, rows: Indices, aside: list[str], errors: dict[str, str]
) -> list[str]:
    """Every other numeric column that varies and is mostly there, and the variables made from the time."""
    table, aim = variables.table, variables.get(target)
    rows = rows[np.isfinite(aim.values[rows])]
    if len(rows) == 0:
        raise InputError(f'"{aim.label}" has no value in the rows of {table.source} that are kept. Pick another target')
    barred = {target, *(symbols(aim.formula) if aim.formula else ()), *aside}
    inputs = [name for name in timing.inputs if name not in barred and _varies(variables.values(name)[rows])]
    reasons: dict[str, list[str]] = {}
    for column in table.columns:
        if column.symbol in barred or column is aim.column or column.cells.kind in ("date", "index"):
            continue
        present = np.isfinite(column.values[rows])
        if column.cells.kind == "text":
            reason = "mostly text" if present.any() else None
        elif column.symbol in errors.values():
            reason = None if errors.get(target) == column.symbol else "uncertainties, for --sigma"
        elif 2 * present.sum() < len(rows) and (column.cells.kind == "empty" or not column.cells.problem):
            reason = "mostly empty"
        elif not _varies(table.checked(column)[rows]):
            reason = "constant"
        else:
            inputs.append(column.symbol)
            continue
        if reason:
            reasons.setdefault(reason, []).append(column.header)
    variables.warnings.extend(
        f"left out of the inputs as {reason}: {listed(headers)}" for reason, headers in reasons.items()
    )
    return inputs


def _varies(values: np.ndarray) -> bool:
    present = values[np.isfinite(values)]
    return len(values) < 2 or (len(present) > 0 and bool(np.ptp(present)))


def _is_date(variables: Variables, name: str) -> bool:
    column = variables.get(name).column
    return column is not None and column.cells.kind == "date"


def _time_for_dates(variables: Variables, timing: Timing, name: str) -> str:
    """`name`, or `t` in place of the column of dates."""
    if not _is_date(variables, name):
        return name
    label = variables.get(name).label
    if timing.calendar is None or timing.calendar.column != label:
        raise InputError(f'the input "{label}" holds dates. Name it with --time, and use the input t')
    return timing.calendar.t


def _check_inputs(variables: Variables, target: str, inputs: list[str]) -> None:
    aim = variables.get(target)
    if not inputs:
        raise InputError(
            f'{variables.table.source} has no input from which to find "{aim.label}". '
            "Add a column of numbers that vary, or give --step if the rows are a time series"
        )
    for name in inputs:
        variable = variables.get(name)
        is_target = name == target or (aim.column is not None and variable.column is aim.column)
        if is_target or (variable.formula and target in symbols(variable.formula)):
            raise InputError(f'the input "{name}" holds the target "{target}", so any law would be empty. Remove it')
