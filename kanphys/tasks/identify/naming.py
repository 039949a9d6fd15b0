"""What the options of `identify` name in a table: its time, states and inputs, and the written equations."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.parse import parse, parse_macros
from kanphys.formula.tree import Node, longest_lag, substitute, symbol, symbols
from kanphys.formula.units import convert, seconds_in
from kanphys.tables.names import listed
from kanphys.tables.prepare import MAX_MAGNITUDE
from kanphys.tables.selection import with_stated_units
from kanphys.tables.table import Table
from kanphys.tables.time.timing import Timing, add_time, increasing_time, time_by_name
from kanphys.tables.variables import Variable, Variables
from kanphys.tables.where import kept_rows
from kanphys.tasks.identify.options import IdentifyOptions

# The library of terms, and with it the time, grows with the square of the variables.
MAX_STATES, MAX_VARIABLES = 8, 14

_EQUATION = re.compile(r"\s*(?:(\w+)_(\w+)|(\w+)'|d(\w+)\s*/\s*d(\w+))\s*=(.+)", re.DOTALL)


@dataclass(frozen=True)
class Named:
    """What the options name, by symbol. `rates` are the written equations, with the measured states first."""

    variables: Variables
    timing: Timing
    time: str
    states: list[str]
    inputs: list[str]
    space: str | None
    features: list[Node]
    rates: dict[str, Node]
    rows: Indices
    groups: Array | None

    @property
    def used(self) -> dict[str, Variable]:
        names = [*self.states, *self.inputs, self.time, *filter(None, [self.space])]
        return {name: self.variables.get(name) for name in names}


def named_by(table: Table, options: IdentifyOptions) -> Named:
    table = with_stated_units(table, options)
    variables = Variables(table, warnings=list(table.notes))
    timing = add_time(variables, options.time, options.final_step)
    variables.warnings.extend(timing.warnings)
    states, inputs = (_symbols(entries, variables) for entries in (options.states, options.inputs or ()))
    if options.rc or options.outside or options.heat or options.sun:
        inputs = _building_inputs(states, variables, options)
    macros = parse_macros(options.define)
    defined = [variables.define(text, macros) for text in options.features]
    features = {name: formula for name in defined if (formula := variables.get(name).formula)}
    rows = kept_rows(options.where, variables)
    groups = table.groups(table.column(options.group)).astype(float) if options.group else None
    space = variables.symbol_of(options.space) if options.space else None
    if table.stacked_by and not space and groups is None:
        raise InputError(
            f"--stack gives a field. Add --space {table.stacked_by}, or --group to take its series as runs"
        )
    time = timing.time or _time_among(variables, rows, [groups, variables.values(space) if space else None])
    if (unit := variables.get(time).unit) not in (None, "1") and seconds_in(unit) is None:
        raise InputError(f'the time "{variables.get(time).label}" is in {unit}. Name dates or a time with --time')

    rates = _written(options, variables, time, space, features)
    if rates:
        states = _measured(rates, states, variables)
        rates = {state: rates[state] for state in (*states, *rates)}
    if not states:
        numbers = listed(column.name for column in table.columns if column.is_numeric and column.symbol != time)
        raise InputError(f"name the quantities whose rates are wanted with --states. {table.source} has: {numbers}")
    if rates or (options.inputs is None and not options.rc):
        aside = {*states, time, space, variables.symbol_of(options.group) if options.group else None}
        inputs = [] if rates else _default_inputs(variables, rows, aside)
    read = [name for formula in (*features.values(), *rates.values()) for name in symbols(formula)]
    inputs += [name for name in read if name not in (*states, space) and variables.knows(name)]
    inputs = [name for name in dict.fromkeys(inputs) if name not in features]
    named = Named(variables, timing, time, states, inputs, space, [*features.values()], rates, rows, groups)
    _check(named, options)
    return named


def _symbols(entries: Sequence[str], variables: Variables) -> list[str]:
    return [variables.symbol_of(variables.rename(entry)) for entry in entries]


def _building_inputs(states: list[str], variables: Variables, options: IdentifyOptions) -> list[str]:
    """The outside, in the unit of the inside; the heat; and the sun."""
    if not (options.rc and options.outside and options.heat and len(states) == 1):
        raise InputError("an RC network needs all of --rc, --outside, --heat, and the indoor temperature as --states")
    inputs = _symbols([*filter(None, (options.outside, options.heat, options.sun))], variables)
    if len(set(inputs)) < len(inputs):
        raise InputError("--outside, --heat and --sun name the same column twice. Give each its own")
    inside, outside = variables.get(states[0]), variables.get(inputs[0])
    if inside.unit and outside.unit and inside.unit != outside.unit:
        values = convert(outside.values, outside.unit, inside.unit, difference=False)
        variables.added[inputs[0]] = replace(outside, unit=inside.unit, values=values)
    return inputs


def _time_among(variables: Variables, rows: Indices, labels: Sequence[Array | None]) -> str:
    """The column that is the time of the first run, or of a field's first sensor."""
    for label in labels:
        rows = rows if label is None or not len(rows) else rows[label[rows] == label[rows[0]]]
    if name := increasing_time(variables, rows) or time_by_name(variables, rows):
        return variables.symbol_of(name)
    raise InputError(f"{variables.table.source} has no column of time. Name it with --time, or give the rows' --step")


def _default_inputs(variables: Variables, rows: Indices, aside: set[str | None]) -> list[str]:
    """Every other column of numbers that varies and is mostly there."""
    inputs, left_out = [], []
    for column in variables.table.columns:
        if column.cells.kind == "number" and (name := variables.symbol_of(column.symbol)) not in aside:
            present = column.values[rows][np.isfinite(column.values[rows])]
            if 2 * len(present) > len(rows) and np.ptp(present):
                inputs.append(name)
            else:
                left_out.append(column.header)
    if left_out:
        variables.warnings.append(f"left out of the inputs as constant or mostly empty: {listed(left_out)}")
    return inputs


def _written(
    options: IdentifyOptions, variables: Variables, time: str, space: str | None, features: Mapping[str, Node]
) -> dict[str, Node]:
    """The rate of each state that a --model has, in the symbols of the columns."""
    macros, columns = parse_macros(options.define), [column.name for column in variables.table.columns]
    rates: dict[str, Node] = {}
    for text in options.model:
        match = _EQUATION.fullmatch(text)
        if match is None or (match[2] or match[5]) not in (None, "t", time):
            raise InputError(f'cannot read the --model "{text[:80]}". Write a rate, as in "T_t = (Te - T)/tau"')
        state, rate = match[1] or match[3] or match[4], parse(match[6], macros, columns)
        state = variables.symbol_of(state) if variables.knows(state) else state
        if state in rates or longest_lag(rate):
            raise InputError(f"--model gives {state} two equations, or a lag. Write one rate for it, with no lag")
        known = {name: variables.symbol_of(name) for name in symbols(rate) if variables.knows(name)}
        rates[state] = substitute(rate, {name: features.get(meant, symbol(meant)) for name, meant in known.items()})
    names = {name for rate in rates.values() for name in symbols(rate)} | rates.keys()
    own = {name for name in names if not variables.knows(name)}
    for name in sorted(own - rates.keys()):
        _refuse_derivative(name, rates, time, space, variables)
    variables.table.check_spelling(own - options.start.keys(), names, "--model")
    if unknown := options.start.keys() - (own - rates.keys()):
        raise InputError(f'--start names "{min(unknown)}", which is no constant of the --model. Correct the name')
    return rates


def _refuse_derivative(name: str, states: Collection[str], time: str, space: str | None, variables: Variables) -> None:
    """One that is not along the `space` would pass for a constant."""
    state, _, suffix = name.rpartition("_")
    once = suffix[: len(suffix) // 2] if suffix == 2 * suffix[: len(suffix) // 2] else suffix
    if state not in states or space in (suffix, once):
        return
    if once in ("t", time):
        raise InputError(f"--model has {name} on the right. Give each state one equation of first order")
    if variables.knows(once) or suffix in ("xx", "yy", "zz"):
        raise InputError(f"--model has {name}, which reads as a derivative. Give --space {once}, or rename it")


def _measured(rates: Mapping[str, Node], states: list[str], variables: Variables) -> list[str]:
    """The written states that are columns."""
    if lacking := [state for state in states if state not in rates]:
        raise InputError(f'the state {lacking[0]} has no equation. Add --model "{lacking[0]}_t = ..."')
    if not (measured := [state for state in rates if variables.knows(state)]):
        raise variables.table.no_column(next(iter(rates)))
    seen = set(measured)
    for _ in rates:
        seen |= {name for state in seen & rates.keys() for name in symbols(rates[state])}
    if unseen := [state for state in rates if state not in seen]:
        raise InputError(f"{unseen[0]} is no column, and no measured state depends on it. Correct its name, or drop it")
    return list(dict.fromkeys([*states, *measured]))


def _check(named: Named, options: IdentifyOptions) -> None:
    source, states = named.variables.table.source, named.states
    twice = [name for name in states if states.count(name) > 1 or name in (*named.inputs, named.time, named.space)]
    if twice:
        raise InputError(
            f'"{twice[0]}" is named as a state, and again as a state, an input or a coordinate. Name it once'
        )
    if named.space and max(len(states), len(named.rates)) > 1:
        raise InputError("--space finds the PDE of one quantity. Name only one state")
    if max(len(states), len(named.rates)) > MAX_STATES:
        raise InputError(f"identify takes at most {MAX_STATES} states. Name fewer")
    if not named.rates and len(states) + len(named.inputs) > MAX_VARIABLES:
        raise InputError(f"the search takes at most {MAX_VARIABLES} states and inputs. Name fewer with --inputs")
    if any(map(longest_lag, named.features)) or (named.features and named.space and not named.rates):
        raise InputError("a --feature of identify has no lags, and serves a field only in a --model. Leave it out")
    for name, variable in named.used.items():
        values = np.abs(variable.values[named.rows])
        if variable.column and not variable.column.is_numeric and variable.column.cells.kind != "index":
            raise InputError(f'{source}, column "{variable.label}", holds no readings. Name another')
        if np.any(values > MAX_MAGNITUDE**0.2) or (
            name in states and 0 < np.nanmax(values, initial=0) < MAX_MAGNITUDE**-0.2
        ):
            raise InputError(
                f'{source}: "{variable.label}" has values too large or too small for their powers. Rescale it'
            )
        named.variables.warnings.extend(variable.column.warnings if variable.column else ())
