"""From the named columns to a log: its runs, its sensors, its spikes and its held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices, Mask, evenly_spaced
from kanphys.dynamics.differential.log import MIN_RUN_ROWS, Log, continuing, in_long_runs, spikes
from kanphys.errors import InputError
from kanphys.formula.units import seconds_in
from kanphys.tables import split
from kanphys.tables.names import listed
from kanphys.tasks.identify.naming import Named
from kanphys.tasks.identify.options import IdentifyOptions

MIN_ROWS = 20
MIN_SENSORS, MAX_SENSORS = 3, 40
# A field's holes of up to so many rows are bridged. A sensor with more than this share missing is left out.
BRIDGED_ROWS, MISSING_SHARE = 3, 0.3
# From so many groups on, whole ones are held out. Of fewer, each is needed, and gives its end.
MANY_GROUPS = 4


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
