"""From a table and the options of `identify` to a log: its variables, its written equations, its runs and its split."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices, Mask, evenly_spaced
from kanphys.dynamics.differential.log import MIN_RUN_ROWS, Log, continuing, in_long_runs, spikes
from kanphys.errors import InputError
from kanphys.formula.parse import parse, parse_macros
from kanphys.formula.tree import Node, longest_lag, substitute, symbol, symbols
from kanphys.formula.units import convert, seconds_in
from kanphys.tables import split
from kanphys.tables.names import listed
from kanphys.tables.prepare import MAX_MAGNITUDE
from kanphys.tables.selection import with_stated_units
from kanphys.tables.table import Table
from kanphys.tables.time.timing import Timing, add_time, increasing_time, time_by_name
from kanphys.tables.variables import Variable, Variables
from kanphys.tables.where import kept_rows
from kanphys.tasks.identify.options import IdentifyOptions

MIN_ROWS = 20
# The library of terms, and with it the time, grows with the square of the variables.
MAX_STATES, MAX_VARIABLES = 8, 14
MIN_SENSORS, MAX_SENSORS = 3, 40
# A field's holes of up to so many rows are bridged. A sensor with more than this share missing is left out.
BRIDGED_ROWS, MISSING_SHARE = 3, 0.3
# From so many groups on, whole ones are held out. Of fewer, each is needed, and gives its end.
MANY_GROUPS = 4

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


@dataclass(frozen=True)
class Readings:
    """A `log` and its `held` rows. `places` are those of a field's sensors, whose columns are the log's states.

    `spikes` are rows of the table that were left out, and `missing` counts those that lacked a value.
    """

    log: Log
    held: Mask
    method: str
    places: Array
    spikes: Indices
    missing: int

    @property
    def training(self) -> Log:
        log = self.log.take(np.flatnonzero(~self.held))
        return log.take(in_long_runs(log))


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
    unused = {_loosely(column.symbol): column for column in variables.table.columns if column.symbol not in names}
    for name in sorted(names):
        if not variables.knows(name) and len(name) > 1 and (column := unused.get(_loosely(name))):
            raise InputError(
                f'--model uses "{name}", and the column is "{column.name}". Write {column.symbol}, or rename'
            )
        if not variables.knows(name) and name not in rates:
            _refuse_derivative(name, rates, time, space, variables)
    if unknown := next(
        (name for name in options.start if name not in names - rates.keys() or variables.knows(name)), None
    ):
        raise InputError(f'--start names "{unknown}", which is no constant of the --model. Correct the name')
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


def _loosely(name: str) -> str:
    return name.replace("_", "").casefold()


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


def ordered(times: Array, groups: Array | None, rows: Indices) -> Indices:
    """The `rows` group by group, and by time within each."""
    return rows[np.lexsort([times[rows]] if groups is None else [times[rows], groups[rows]])]


def log_of(
    values: Mapping[str, Array], time: str, states: Sequence[str], inputs: Sequence[str], groups: Array | None
) -> Log:
    """The log of columns that are in order."""
    readings = np.column_stack([values[state] for state in states])
    follows = continuing(values[time], groups)
    return Log(tuple(states), values[time], readings, {name: values[name] for name in inputs}, follows)


def by_sensor(
    values: Mapping[str, Array], time: str, space: str, state: str, inputs: Sequence[str], groups: Array | None
) -> tuple[dict[str, Array], Array, Array, tuple[Indices, Indices]]:
    """A field's rows as one column for each place, named by its number; its groups; the places; and each row's cell."""
    keys = pd.DataFrame({"group": 0.0 if groups is None else groups, "time": values[time]})
    moment = keys.groupby(["group", "time"], sort=True).ngroup().to_numpy()
    places, place = np.unique(values[space], return_inverse=True)
    if (moment.max(initial=0) + 1) * len(places) > 4 * len(moment):
        raise InputError(f"the sensors along {space} move, or are not read at the same times. Use --resample")
    if len(np.unique(moment * len(places) + place)) < len(moment):
        raise InputError(f"two rows have the same time and the same {space}. Tell their runs apart with --group")
    wide = np.full((len(places), moment.max(initial=0) + 1), np.nan)
    wide[place, moment] = values[state]
    first = np.unique(moment, return_index=True)[1]
    for name in inputs:
        if not np.array_equal(values[name], values[name][first][moment], equal_nan=True):
            raise InputError(
                f'the input "{name}" differs along {space}, and a field\'s may only vary in time. Give --inputs'
            )
    columns = {str(number): column for number, column in enumerate(wide)}
    columns |= {name: values[name][first] for name in (time, *inputs)}
    return columns, keys["group"].to_numpy()[first], places, (moment, place)


def readings_of(named: Named, options: IdentifyOptions) -> Readings:
    """The complete rows, in runs that are long enough, without spikes."""
    source, warnings = named.variables.table.source, named.variables.warnings
    values = {name: variable.values for name, variable in named.used.items()}
    rows = named.rows[np.isfinite(values[named.time] + (values[named.space] if named.space else 0))[named.rows]]
    rows = ordered(values[named.time], named.groups, rows)
    values, groups = {name: column[rows] for name, column in values.items()}, named.groups
    groups, states, places = None if groups is None else groups[rows], named.states, np.zeros(0)
    if named.space and len(rows):
        values, groups, places, (moment, _) = by_sensor(
            values, named.time, named.space, states[0], named.inputs, groups
        )
        rows = rows[np.unique(moment, return_index=True)[1]]
        values, states, places = _usable_sensors(values, places, groups, named)
    complete = np.logical_and.reduce([np.isfinite(column) for column in values.values()])
    if missing := int(np.sum(~complete)):
        lacking = listed(
            name for name, column in values.items() if not np.isfinite(column).all() and not name.isdigit()
        )
        warnings.append(
            f"{missing:,} of {len(rows):,} rows were left out for missing values{lacking and ' in '}{lacking}"
        )
    labels = np.zeros(len(rows)) if groups is None else groups
    kept = np.flatnonzero(complete)
    is_repeat = (np.diff(values[named.time][kept], prepend=np.nan) == 0) & (np.diff(labels[kept], prepend=0) == 0)
    if is_repeat.sum() > len(kept) / 20:
        raise InputError(
            f"{source} has many rows with the same time. Tell its runs apart with --group, or give --space"
        )
    if is_repeat.any():
        warnings.append(f"{is_repeat.sum():,} rows repeat the time of another, and were left out")
    kept = kept[~is_repeat]
    log = log_of(
        {name: column[kept] for name, column in values.items()}, named.time, states, named.inputs, labels[kept]
    )
    if len(long := in_long_runs(log)) < MIN_ROWS:
        raise InputError(
            f"{source} has too few rows: {len(long)} in runs of {MIN_RUN_ROWS} or more without a gap or a missing "
            f"value, where at least {MIN_ROWS} are needed. Add rows"
        )
    if len(long) < len(kept):
        warnings.append(f"{len(kept) - len(long):,} rows were left out, in runs of under {MIN_RUN_ROWS} between gaps")
    log, kept = log.take(long), kept[long]
    spiked = spikes(log)
    log = log.take(np.flatnonzero(~spiked), bridge=True)
    method, held = _held_out(log, labels[kept][~spiked], seconds_in(named.variables.get(named.time).unit), options)
    readings = Readings(log, held, method, places, rows[kept][spiked], missing)
    _check_training(readings, named)
    return readings


def bridged(frame: pd.DataFrame, groups: Array) -> pd.DataFrame:
    """`frame` with a straight line across each short hole within a group."""
    if not (holes := frame.isna()).any(axis=None):
        return frame
    ends_long = holes.rolling(BRIDGED_ROWS + 1).sum() > BRIDGED_ROWS
    is_long = ends_long[::-1].rolling(BRIDGED_ROWS + 1, min_periods=1).max()[::-1] > 0
    return frame.groupby(groups).transform(lambda part: part.interpolate(limit_area="inside")).mask(is_long)


def _usable_sensors(
    columns: dict[str, Array], places: Array, groups: Array, named: Named
) -> tuple[dict[str, Array], list[str], Array]:
    """The `columns` with short holes bridged, and without the sensors that are mostly missing or too many."""
    frame = bridged(pd.DataFrame({name: column for name, column in columns.items() if name.isdigit()}), groups)
    usable = np.flatnonzero(frame[frame.notna().any(axis=1)].isna().mean().to_numpy() <= MISSING_SHARE)
    if len(usable) < len(places):
        lost = listed(f"{place:g}" for place in np.delete(places, usable))
        named.variables.warnings.append(
            f"the sensors at {named.space} = {lost} miss too many readings, and were left out"
        )
    if len(usable) < MIN_SENSORS:
        raise InputError(
            f"a field needs at least {MIN_SENSORS} sensors along {named.space}, not {len(usable)}. Add some"
        )
    usable = usable[evenly_spaced(len(usable), MAX_SENSORS)]
    sensors = {str(number): frame[str(number)].to_numpy() for number in usable}
    return sensors | {name: columns[name] for name in (named.time, *named.inputs)}, list(sensors), places[usable]


def _held_out(log: Log, groups: Array, seconds: float | None, options: IdentifyOptions) -> tuple[str, Mask]:
    parts = np.split(log.times, np.flatnonzero(np.diff(groups)) + 1)
    if not options.test_fraction or len(parts) >= MANY_GROUPS:
        return split.held_out(len(groups), options, groups)
    return "time", np.concatenate([split.last_part(times, options.test_fraction, seconds) for times in parts])


def _check_training(readings: Readings, named: Named) -> None:
    source, log = named.variables.table.source, readings.training
    if len(log.times) < MIN_ROWS * 3 // 4:
        raise InputError(f"{source} has only {len(log.times)} rows that are not held out. Lower --test-fraction")
    still = np.all(log.readings[log.ends] == log.readings[log.ends - 1], axis=0)
    if still.all() or (still.any() and not named.space):
        label = named.variables.get(named.states[0 if named.space else int(still.argmax())]).label
        raise InputError(f'{source}: "{label}" does not change in time, so it has no rate. Name other --states')
