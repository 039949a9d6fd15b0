"""Saved equations on a new table: a free run under its inputs, with a band."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.differential.lines import Field, run_field
from kanphys.dynamics.differential.runs import Starter, starts_for
from kanphys.dynamics.differential.system import System, free_run
from kanphys.errors import InputError
from kanphys.estimate.candidate import coverage_factor
from kanphys.estimate.verdict import VERDICTS
from kanphys.formula.parse import parse
from kanphys.tables.recipe import apply
from kanphys.tables.table import Table
from kanphys.tasks.identify.reading import bridged, by_sensor, log_of, ordered
from kanphys.tasks.identify.result import Equations, IdentifyResult
from kanphys.tasks.predict.bands import covariance_root
from kanphys.tasks.predict.job import BEYOND, LACKING, Prediction, counted_rows

# The constants move by this share of a standard error to show what they do to a run.
NUDGE = 1e-3
# A step between rows may be this many of the integrator's. Beyond that the table's time is in another unit.
MAX_SUBSTEPS = 20_000

# Equations → the measured states (rows of the table, states).
Simulate = Callable[[Equations, System], Array]


@dataclass(frozen=True)
class StatesPrediction(Prediction):
    """The first state's prediction, and with several states each one's `predicted`, `low` and `high`."""

    states: Mapping[str, tuple[Array, Array, Array]] = field(default_factory=dict)

    def columns(self) -> dict[str, Array | Mask]:
        if len(self.states) < 2:
            return super().columns()
        kinds = ("predicted", "low", "high")
        columns = {f"{k}_{state}": c for state, own in self.states.items() for k, c in zip(kinds, own, strict=True)}
        return {**columns, "outside": self.outside}


def predict(result: IdentifyResult, equations: Equations, table: Table) -> Prediction:
    """The band holds the error that free runs had in the fit, the constants' uncertainty, and the rivals."""
    rivals = result.rivals if equations is result else []
    read = {name for system in (equations, *rivals) for name in system.variables()}
    inputs = [name for name in result.inputs if name in read]
    derived = apply(result.recipe, table, [result.time, *inputs, *([result.field.space] if result.field else [])])
    values, warnings = derived.values, derived.warnings
    for state in result.states:
        values[state] = np.full(table.rows, np.nan)
        with suppress(InputError):
            values |= apply(result.recipe, table, [state]).values
    groups = table.groups(table.find(result.options.group) if result.options.group else None).astype(float)
    rows = ordered(values[result.time], groups, derived.rows)
    if len(rows) < 2:
        raise InputError(f"{table.source} has fewer than two rows with a time and all inputs. Add rows")
    simulate = (_field_runs if result.field else _runs)(result, values, inputs, groups, rows, warnings)

    system = _system(equations)
    predicted = simulate(equations, system)
    errors = [(equations.state_noise[state].rmse, result.metrics[state].test.rmse) for state in result.states]
    variance = np.fmax(*np.array(errors, dtype=float).T) ** 2 + np.zeros_like(predicted)
    with np.errstate(all="ignore"):
        for direction in covariance_root(equations.covariance):
            variance += ((simulate(equations, system.at(system.values + NUDGE * direction)) - predicted) / NUDGE) ** 2
        for rival in rivals:
            variance += rival.weight * np.nan_to_num(simulate(rival, _system(rival)) - predicted) ** 2
        half_width = coverage_factor(result.split.train_rows) * np.sqrt(variance)

    lacking = ~np.isin(np.arange(table.rows), rows)
    undefined = ~lacking & ~np.isfinite(predicted).all(axis=1)
    beyond = np.zeros(table.rows, dtype=bool)
    for name, column in [*((name, values[name]) for name in inputs), *zip(result.states, predicted.T, strict=True)]:
        low, high = result.ranges[name]
        slack = (high - low) * (0.05 if name in result.states else 1e-9)
        beyond |= (column < low - slack) | (column > high + slack)
    warnings += counted_rows(
        (lacking, LACKING), (undefined, "lie where the run is undefined, or lacks its boundary"), (beyond, BEYOND)
    )
    if result.has_failed:
        warnings.insert(0, f"the equations have the verdict {result.verdict}: {VERDICTS[result.verdict]}")
    states = {state: (p, p - r, p + r) for state, p, r in zip(result.states, predicted.T, half_width.T, strict=True)}
    return StatesPrediction(*states[result.states[0]], beyond | undefined, warnings, states=states)


def _system(equations: Equations) -> System:
    rates = {state: parse(text) for state, text in equations.templates.items()}
    return System(rates, {constant.name: constant.value for constant in equations.constants})


def _check_steps(steps: Array, equations: Equations, time: str) -> None:
    if steps.max(initial=0) > MAX_SUBSTEPS * equations.step:
        raise InputError(
            f"rows are {steps.max():g} apart, where the equations change within {equations.step:.3g}. "
            f"Check the unit of {time}, or add rows between them"
        )


def _runs(
    result: IdentifyResult,
    values: Mapping[str, Array],
    inputs: list[str],
    groups: Array,
    rows: Indices,
    warnings: list[str],
) -> Simulate:
    log = log_of(
        {name: column[rows] for name, column in values.items()}, result.time, result.states, inputs, groups[rows]
    )
    log = replace(log, holds=result.holds)

    def starter_of(equations: Equations) -> Starter:
        sigma, disturbance, typical = np.array(
            [(n.sigma, n.disturbance, n.typical) for n in equations.state_noise.values()]
        ).T
        return Starter(sigma, disturbance**2, equations.step, typical)

    def simulate(equations: Equations, system: System) -> Array:
        _check_steps(log.steps, equations, result.time)
        starts, is_found = starts_for(system.fixed(), log, starter_of(equations))
        notes = []
        if len(starts) > len(np.unique(groups[rows])):
            notes.append("gaps split the table, and each run after one starts anew")
        if not is_found.all():
            notes.append("a run with too few first readings of its states starts from rest, or else from their means")
        warnings.extend(note for note in notes if note not in warnings)
        predicted = np.full((len(groups), len(result.states)), np.nan)
        predicted[rows] = free_run(system.fixed(), log, starts, equations.step)[:, : len(result.states)]
        return predicted

    return simulate


def _field_runs(
    result: IdentifyResult,
    values: Mapping[str, Array],
    inputs: list[str],
    groups: Array,
    rows: Indices,
    warnings: list[str],
) -> Simulate:
    """The table's own outermost sensors are the boundary, and its first readings the start."""
    state, space = result.states[0], result.field.space if result.field else ""
    kept = {name: column[rows] for name, column in values.items()}
    columns, labels, places, (moment, place) = by_sensor(kept, result.time, space, state, inputs, groups[rows])
    sensors = [str(number) for number in range(len(places))]
    for end in (sensors[0], sensors[-1]):
        columns[end] = bridged(pd.DataFrame(columns[end]), labels)[0].to_numpy()
    bounded = np.flatnonzero(np.isfinite(columns[sensors[0]] + columns[sensors[-1]]))
    if len(places) < 3 or len(bounded) < 2:
        raise InputError(
            f"a field is predicted between readings of {state} at its two ends. Add those, and places between"
        )
    log = log_of(
        {name: column[bounded] for name, column in columns.items()}, result.time, sensors, inputs, labels[bounded]
    )

    def simulate(equations: Equations, system: System) -> Array:
        _check_steps(log.steps, equations, result.time)
        wide = np.full((len(labels), len(places)), np.nan)
        wide[bounded] = run_field(system.fixed(), Field(log, places, state, space), equations.step)
        predicted = np.full((len(groups), 1), np.nan)
        predicted[rows, 0] = wide[moment, place]
        return predicted

    return simulate
