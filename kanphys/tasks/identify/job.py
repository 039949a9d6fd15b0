"""A whole identification: from a table to its result."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from kanphys.arrays import Array, Mask, evenly_spaced
from kanphys.clock import Clock, Progress
from kanphys.dynamics.differential import ordinary
from kanphys.dynamics.differential.choice import Estimated, Identified, autocorrelation, is_white, whiteness
from kanphys.dynamics.differential.log import Log, condensed
from kanphys.dynamics.differential.runs import Starter, free_runs, horizon, is_too_quick
from kanphys.estimate.verdict import Verdict, judge
from kanphys.formula.constant_units import parameter_units
from kanphys.formula.text import to_text
from kanphys.formula.tree import complexity, symbols, walk
from kanphys.tables.metrics import score
from kanphys.tables.prepare import digest
from kanphys.tables.recipe import recipe_of
from kanphys.tables.summary import in_a_line
from kanphys.tables.time.steps import row_steps
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit.law import Constant
from kanphys.tasks.fit.result import DataSummary, Scores, Split
from kanphys.tasks.identify.naming import Named, named_by
from kanphys.tasks.identify.options import IdentifyOptions
from kanphys.tasks.identify.reading import Readings, readings_of
from kanphys.tasks.identify.result import Equations, IdentifyResult, Noise, Rival, Sample, StateNoise, per
from kanphys.versions import versions

SAMPLE_ROWS, SAMPLE_SENSORS, LISTED_SPIKES = 1500, 5, 1000
# Rivals and the front are scored on at most so many rows.
OTHERS_ROWS = 20_000
LEAST_WEIGHT = 0.04
# What scoring, printing and the exit take after the search [s].
FINISH_SECONDS, FINISH_SECONDS_PER_ROW = 1.0, 2e-5
# From the best to the worst.
VERDICT_ORDER: tuple[Verdict, ...] = ("exact", "good", "approximate", "fails-held-out", "no-law")
# Residuals below this share of the readings' spread are the integrator's, and need not be white.
NEGLIGIBLE = 1e-3
# The noise of a field's boundary travels to the other sensors. It adds a pattern, and at most this factor.
BOUNDARY_NOISE = 1.5
# Inputs that correlate more than this cannot be told apart.
ALIKE = 0.999


@dataclass(frozen=True)
class Run:
    """A free run through a `log`: the `predicted` readings, the rows that are `held` out and those to score."""

    log: Log
    predicted: Array
    held: Mask
    scored: Mask

    def pairs(self, is_field: bool) -> list[list[tuple[Array, Array]]]:
        """For each state, the measured and predicted values on the training rows, and on the held-out ones."""
        columns: list[Any] = [slice(1, -1)] if is_field else list(range(len(self.log.states)))
        parts = [self.scored & ~self.held, self.scored & self.held]
        return [
            [(self.log.readings[rows, c].ravel(), self.predicted[rows, c].ravel()) for rows in parts] for c in columns
        ]


Runner = Callable[[Estimated, Log, Mask], Run]


def identify_source(source: Source[IdentifyOptions], clock: Clock) -> IdentifyResult:
    options = source.options
    named = named_by(source.table, options)
    readings, warnings = readings_of(named, options), named.variables.warnings
    limit = clock.limit or options.time_limit
    clock = replace(clock, limit=limit and limit - FINISH_SECONDS - FINISH_SECONDS_PER_ROW * len(named.rows))
    units = {name: variable.unit for name, variable in named.used.items() if variable.unit}
    found, tested, runner, figures = _identified(named, readings, units, options, clock)
    stopped = clock.stopped() or "converged"

    clock.report(Progress("scoring"))
    log, is_field = replace(readings.log, holds=found.holds), named.space is not None
    run = runner(tested, log, readings.held)
    chosen = _equations(found.choice, run, named, units)
    fewer = condensed(replace(log, inputs={**log.inputs, "": readings.held.astype(float)}), OTHERS_ROWS)
    few, few_held = replace(fewer, inputs={name: fewer.inputs[name] for name in log.inputs}), fewer.inputs[""] > 0

    def other(system: Estimated) -> Equations:
        if system is found.choice:
            return chosen
        is_tested = tested is found.choice and not clock.stopped(-FINISH_SECONDS / 2)
        return _equations(system, runner(system, few, few_held) if is_tested else None, named, units)

    noise = _noise(found.choice, named)
    verdict = _verdict(run, found.choice, options.rc, is_field)
    rivals = [Rival(**dict(other(rival)), weight=weight) for rival, weight in found.rivals if weight > LEAST_WEIGHT]
    # The front is by one-step errors. A member that a mean would beat in a free run is of no use.
    front = [system for system in map(other, found.front) if system is chosen or (system.r2_train or 0) > 0]
    warnings += [*found.warnings, *_cautions(chosen, rivals, options), *_alike_inputs(chosen, few)]
    used, spike_rows = named.used, np.sort(source.table.frame.index.to_numpy()[readings.spikes])
    columns = {name: used[name].values[named.rows] for name in (*named.states, *named.inputs)}
    return IdentifyResult(
        **dict(chosen),
        **figures,
        name=source.name,
        states=named.states,
        hidden=list(chosen.equations)[len(named.states) :],
        inputs=named.inputs,
        time=named.time,
        units={name: units.get(name) for name in (*used, *chosen.equations)} | _hidden_units(chosen, named, units),
        holds={name: hold for name, hold in found.holds.items() if hold != "linear"},
        verdict=verdict,
        noise=noise,
        metrics={
            state: Scores(train=score(*train), test=score(*test))
            for state, (train, test) in zip(named.states, run.pairs(is_field), strict=True)
        },
        split=Split(method=readings.method, train_rows=int(np.sum(~readings.held)), test_rows=int(readings.held.sum())),
        rivals=rivals,
        front=front,
        chosen=1 + front.index(chosen),
        symbols={name: variable.label for name, variable in used.items()},
        data=DataSummary(
            rows=len(log.times),
            missing=readings.missing,
            outliers=len(spike_rows),
            outlier_rows=spike_rows[:LISTED_SPIKES].tolist(),
            sha256=digest(columns),
            read=in_a_line(source.table),
        ),
        ranges={name: (np.nanmin(column), np.nanmax(column)) for name, column in columns.items()},
        recipe=recipe_of(named.variables.table, used, named.timing, named.time, row_steps({}, np.zeros(0, dtype=bool))),
        options=options,
        sample=_sample(run, named, readings),
        warnings=list(dict.fromkeys(warnings)),
        seconds=round(clock.elapsed(), 2),
        stopped=stopped,
        versions=versions(),
    )


def _identified(
    named: Named, readings: Readings, units: Mapping[str, str], options: IdentifyOptions, clock: Clock
) -> tuple[Identified, Estimated, Runner, dict[str, Any]]:
    """The equations; those that have not seen the held-out rows; how to run them; and the result's further fields."""
    if named.space:
        from kanphys.tasks.identify.problem import field_equations

        found, runner, extent = field_equations(named, readings, options, clock)
        return found, found.choice, lambda system, log, held: Run(log, *runner(system, log, held)), {"field": extent}
    figures: dict[str, Any] = {}
    if options.rc:
        from kanphys.tasks.identify.building import building_figures

        found, tested, figures = building_figures(named, readings, units, clock)
    elif named.rates:
        tested = (found := ordinary.written(named.rates, readings.training, options.start, options.seed, clock)).choice
    else:
        found = ordinary.searched(readings.training, units, named.features, options.seed, options.threads, clock)
        tested = found.choice
    fitted = tested.system.fixed(), replace(readings.training, holds=found.holds), Starter.of(tested.course)
    if math.isfinite(longest := horizon(*fitted)):
        span = f"{longest:.3g} {units.get(named.time, '')}".strip()
        named.variables.warnings.append(f"small errors grow, so each free run starts anew after {span}")
    if is_too_quick(*fitted):
        quick = "the states settle between two rows, so the log shows their equilibrium and hardly their rates"
        named.variables.warnings.append(f"{quick}. Log more often, or use fit")

    def run(system: Estimated, log: Log, held: Mask) -> Run:
        predicted, scored = free_runs(system.system.fixed(), log, held, Starter.of(system.course), longest)
        return Run(log, predicted, held, scored)

    return found, tested, run, figures


def _hidden_units(system: Equations, named: Named, units: Mapping[str, str | None]) -> dict[str, str | None]:
    """A hidden state has the unit of whatever it is added to or subtracted from."""
    found = {name: units.get(name) for name in named.used}
    pairs = [
        (one.name, other.name)
        for tree in system.trees().values()
        for node in walk(tree)
        if node.op in ("add", "sub") and all(part.op == "symbol" for part in node.args)
        for one, other in (node.args, node.args[::-1])
    ]
    for _ in system.equations:
        found |= {one: found[other] for one, other in pairs if one not in found and found.get(other)}
    return {state: found.get(state) for state in system.equations}


def _equations(found: Estimated, run: Run | None, named: Named, units: Mapping[str, str]) -> Equations:
    system, course = found.system, found.course
    scores = [[score(*pair) for pair in pairs] for pairs in run.pairs(named.space is not None)] if run else []
    by_state = np.array([[train.r2, test.r2] for train, test in scores] or [[None, None]], dtype=float)
    r2_train, r2 = by_state.mean(axis=0).tolist()
    errors = [train.rmse for train, _ in scores] + [None] * len(system.rates)
    formulas = system.formulas()
    equations = Equations(
        equations={state: to_text(formula) for state, formula in formulas.items()},
        templates={state: to_text(rate) for state, rate in system.rates.items()},
        constants=[
            Constant(name=name, value=value, stderr=interval.stderr, low=interval.low, high=interval.high)
            for (name, value), interval in zip(system.constants.items(), found.intervals, strict=True)
        ],
        covariance=np.nan_to_num(found.covariance).tolist(),
        complexity=sum(map(complexity, formulas.values())),
        r2=r2,
        r2_train=r2_train,
        step=course.step,
        state_noise={
            state: StateNoise(sigma=sigma, disturbance=math.sqrt(variance), typical=typical, rmse=rmse)
            for state, sigma, variance, typical, rmse in zip(
                system.rates, course.sigma, course.disturbance, course.states.mean(axis=0), errors, strict=False
            )
        },
    )
    known = {**units, **_hidden_units(equations, named, units)}
    if named.space:
        state = named.states[0]
        known |= {f"{state}_{named.space * n}": per(units.get(state), units.get(named.space), n) for n in (1, 2)}
    by_name: dict[str, str | None] = {}
    for state, rate in system.rates.items():
        own = {
            name: system.constants[name] for name in symbols(rate) if name in system.constants and not by_name.get(name)
        }
        by_name |= parameter_units(rate, own, known | by_name, per(known[state], units.get(named.time)))
    constants = [constant.model_copy(update={"unit": by_name.get(constant.name)}) for constant in equations.constants]
    return equations.model_copy(update={"constants": constants})


def _noise(choice: Estimated, named: Named) -> Noise:
    course = choice.course
    return Noise(
        sigma=dict(zip(named.states, course.sigma.tolist(), strict=False)),
        disturbed=[state for state, variance in zip(choice.system.rates, course.disturbance, strict=True) if variance],
        rows=len(choice.residuals),
        whiteness=whiteness(choice.residuals),
        autocorrelation=autocorrelation(choice.residuals).round(3).tolist(),
    )


def _verdict(run: Run, choice: Estimated, expects_disturbances: bool, is_field: bool) -> Verdict:
    """The worst of the states' verdicts. A disturbance may be a missing term, so it counts as a pattern."""
    is_patterned = not is_white(choice.residuals) or (choice.course.disturbance.any() and not expects_disturbances)
    if is_field:
        is_patterned = is_patterned and choice.residuals.std() > BOUNDARY_NOISE * choice.course.sigma[0]
    verdicts = []
    for (measured, predicted), (held_measured, held_predicted) in run.pairs(is_field):
        with np.errstate(all="ignore"):
            errors, held_errors = measured - predicted, held_measured - held_predicted
            matters = not np.std(errors) < NEGLIGIBLE * measured.std()
        verdicts.append(judge(measured, errors, held_measured, held_errors, bool(is_patterned and matters)))
    return max(verdicts, key=VERDICT_ORDER.index)


def _cautions(chosen: Equations, rivals: list[Rival], options: IdentifyOptions) -> list[str]:
    if options.rc:
        return []
    cautions = []
    if vague := [c.name for c in chosen.constants if c.stderr is None or c.stderr > abs(c.value)]:
        cautions.append(f"the log does not determine {', '.join(vague)}")
    if sum(rival.weight for rival in rivals) > 0.5:
        cautions.append("other equations fit as well, so the form is not settled. A log over a wider range would tell")
    return cautions


def _alike_inputs(chosen: Equations, log: Log) -> list[str]:
    varying, used = {name: column for name, column in log.inputs.items() if np.ptp(column)}, chosen.variables()
    return [
        f"{one} and {other} rise and fall together, so the log cannot tell which of them acts"
        for one, other in combinations(varying, 2)
        if (one in used or other in used) and abs(np.corrcoef(varying[one], varying[other])[0, 1]) > ALIKE
    ]


def _sample(run: Run, named: Named, readings: Readings) -> Sample:
    log = run.log
    rows = evenly_spaced(len(log.times), SAMPLE_ROWS)
    columns = dict(enumerate(named.states))
    if named.space:
        inner = (1 + evenly_spaced(len(log.states) - 2, SAMPLE_SENSORS)).tolist()
        columns = {sensor: f"{named.space} = {readings.places[sensor]:.4g}" for sensor in inner}
    measured, predicted = (
        {
            name: values[rows, column].clip(-1e38, 1e38).astype(np.float32).astype(str).astype(float).tolist()
            for column, name in columns.items()
        }
        for values in (log.readings, run.predicted)
    )
    numbers = np.cumsum(~log.follows)[rows].tolist()
    return Sample(
        time=log.times[rows].tolist(),
        run=numbers,
        held_out=run.held[rows].tolist(),
        measured=measured,
        predicted=predicted,
    )
