"""The rows of a time series in order: group by group, and by time within each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import longest_lag
from kanphys.tables.selection import Selection
from kanphys.tables.time.steps import Steps, spacings_of, steps_for
from kanphys.tables.time.timeline import Timeline
from kanphys.tables.time.timing import increasing_time, time_by_name, timeline_of
from kanphys.tables.variables import Variable, quantiles_within

# In a smaller group a time may well increase by chance.
MIN_GROUP_ROWS = 20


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
