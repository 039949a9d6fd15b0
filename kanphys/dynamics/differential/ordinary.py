"""Ordinary differential equations from a log, from start to finish: searched for, or written by the user."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, evenly_spaced
from kanphys.clock import Clock, Progress
from kanphys.dynamics.differential import weak
from kanphys.dynamics.differential.choice import (
    Estimated,
    Identified,
    constant_names,
    estimated,
    is_white,
    observations_of,
    proposal_of,
)
from kanphys.dynamics.differential.discovery import Discovery, Fitted, discover
from kanphys.dynamics.differential.library import DIFFERENCE_COST, factors_in, simplifications
from kanphys.dynamics.differential.log import Log, condensed
from kanphys.dynamics.differential.printing import arranged
from kanphys.dynamics.differential.runs import Starter, free_runs, horizon
from kanphys.dynamics.differential.shooting import (
    MAX_PASSES,
    Course,
    Fit,
    model_free,
    shoot,
    with_likeliest_holds,
    with_step_for,
)
from kanphys.dynamics.differential.system import System, propagate
from kanphys.dynamics.differential.terms import Factor, Rate, factor_of, unusual_factors
from kanphys.errors import WorkError
from kanphys.estimate.candidate import Candidate
from kanphys.estimate.select import Selection, select
from kanphys.formula.tree import Node, substitute, symbol, symbols, walk

# The rows on which forms are compared, and those on which the chosen one gets its constants.
SEARCH_ROWS, FIT_ROWS = 3000, 40_000
# A coefficient is exactly 1 if it is known this well, and is within so many standard errors of it.
ONE_ERROR, ONE_SIGMAS = 0.005, 2.5
# The genetic search gets so many rows, generations and proposals for a rate, if this many seconds are left.
GENETIC_ROWS, GENERATIONS, PROPOSALS, GENETIC_SECONDS = 500, 40, 8, 8.0
# Seconds kept for the last fits and the free runs.
RESERVE = 2.0
# A hidden state is first guessed to follow its neighbours with these lags, as shares of a run.
HIDDEN_LAGS = (0.1, 0.02, 0.4)
TRIAL_PASSES = 3
# A free run is useless if it leaves this share of the variance. One without disturbances has to cut that by the other.
USELESS, GAIN = 0.5, 0.6


def searched(
    whole: Log, units: Mapping[str, str], features: Sequence[Node], seed: int, threads: int | None, clock: Clock
) -> Identified:
    """The equations behind the log. The user's `features` are factors as likely as a difference."""
    extra = [factor_of(feature, DIFFERENCE_COST) for feature in features]
    clock = replace(clock, limit=clock.limit and clock.limit - RESERVE)
    found, selection = discover(Discovery.blank(condensed(whole, SEARCH_ROWS)), units, clock, extra)
    if found.course.disturbance.any() and not clock.stopped():
        first = selection.choice.form.fit
        earlier = _entrants(selection) if _is_borne_out(first, found.log) else []
        other, second = discover(found.undisturbed(), units, clock, extra, earlier)
        error = _free_error(second.choice.form.fit, other.log)
        if not other.course.disturbance.any() and error < min(
            USELESS, 1 if earlier else GAIN * _free_error(first, found.log)
        ):
            found, selection = other, second
    doubtful = [state for state, draft in found.leaders.items() if draft.disturbance or _imitates(draft.rate)]
    if doubtful and not clock.stopped(GENETIC_SECONDS):
        extra += _genetic_factors(found, doubtful, units, seed, threads, clock)
        found, selection = discover(found, units, clock, extra, _entrants(selection))

    clock.report(Progress("fitting the constants"))
    levels = [state for state in whole.states if units.get(state, "1") != "1"]
    taken = {*whole.states, *whole.inputs}
    shown: dict[int, Estimated] = {}
    for candidate in [selection.choice, *(rival for rival, _ in selection.rivals), *selection.front]:
        if id(candidate) not in shown and (fit := _presented(candidate, levels, taken, not shown)):
            log = candidate.form.log
            if not shown:
                fit, log = _on_more_rows(fit, log, whole)
            shown[id(candidate)] = estimated(fit, observations_of(log, len(log.states)))
        elif not shown:
            raise WorkError("the equations that were found cannot be integrated. Write some with --model")
    rivals = [(shown[id(rival)], weight) for rival, weight in selection.rivals if id(rival) in shown]
    front = [shown[id(candidate)] for candidate in selection.front if id(candidate) in shown]
    return Identified(shown[id(selection.choice)], rivals, front, selection.choice.form.log.holds)


def _entrants(selection: Selection[Fitted]) -> list[Fitted]:
    return [candidate.form for candidate, _ in selection.ranking]


def _free_error(fit: Fit, log: Log) -> float:
    """The share of the readings' variance that a free run leaves."""
    system, starter = fit.system.fixed(), Starter.of(fit.course)
    predicted, _ = free_runs(system, log, np.zeros_like(log.follows), starter, horizon(system, log, starter))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.mean((predicted - log.readings) ** 2 / log.readings.var(axis=0)), nan=np.inf))


def _is_borne_out(fit: Fit, log: Log) -> bool:
    """Whether a fit with disturbances is to be believed. With them even a rate of 0 foresees one step well."""
    return is_white(fit.residuals) and _free_error(fit, log) < USELESS


def _imitates(rate: Rate) -> bool:
    return len(rate) > 2 and len(unusual_factors(rate)) > 1


def _genetic_factors(
    found: Discovery, states: Sequence[str], units: Mapping[str, str], seed: int, threads: int | None, clock: Clock
) -> list[Factor]:
    """The factors of the formulas that the search for static laws proposes for the rates along the smoothed course."""
    from kanphys.search.options import FitOptions
    from kanphys.search.outcome import Samples
    from kanphys.search.search import search

    log, factors = found.log, []
    rows = evenly_spaced(len(log.ends), GENETIC_ROWS)
    variables = {name: column[rows] for name, column in weak.midpoints(log, found.course).items()}
    rates = log.rates(found.course.states)
    options = FitOptions(engine="gp", generations=GENERATIONS, seed=seed, threads=threads)
    for state in states:
        if clock.stopped(GENETIC_SECONDS):
            break
        samples = Samples(variables, rates[rows, log.states.index(state)], units, independent=False)
        limited = clock if clock.limit is None else clock.within(clock.remaining() / (2 + len(states)))
        for proposed in search(samples, options, limited).proposals[:PROPOSALS]:
            factors += factors_in(proposed.formula)
    # Those rates are only as good as the course, whose errors the search may have fitted too.
    simpler = [node for factor in dict.fromkeys(factors) for node in simplifications(factor.node)]
    return [*factors, *(factor for node in simpler for factor in factors_in(node))]


def _presented(
    candidate: Candidate[Fitted], levels: Collection[str], taken: Collection[str], is_choice: bool
) -> Fit | None:
    """The `candidate` as it is printed, and fitted in that form."""
    rates, course, log = candidate.form.rates, candidate.form.fit.course, candidate.form.log
    terms = [(state, term) for state, rate in rates.items() for term in rate]
    coefficients = zip(terms, np.abs(candidate.values), candidate.stderr, strict=False)
    ones = [
        term for term, value, error in coefficients if abs(value - 1) < ONE_SIGMAS * error + 1e-6 and error < ONE_ERROR
    ]
    system = arranged(rates, ones, levels, constant_names(taken))
    finished = _finished(system, log, with_step_for(system, log, course)) if is_choice else None
    return finished or shoot(system, log, course, 1, tune=False) or shoot(system, log, course, 0, tune=False)


def _finished(system: System, log: Log, course: Course, passes: int = MAX_PASSES) -> Fit | None:
    """The last fit. Whether the states are disturbed is settled by then."""
    is_disturbed = bool(course.disturbance.any())
    exact = is_disturbed or len(system.rates) > len(log.states)
    return shoot(system, log, course, passes, tune=is_disturbed, exact=exact)


def _on_more_rows(fit: Fit, log: Log, whole: Log) -> tuple[Fit, Log]:
    """`fit` to as much of the `whole` log as is worth the time, if the `log` that it has seen is less."""
    larger = replace(condensed(whole, FIT_ROWS // len(fit.system.rates)), holds=log.holds)
    if len(larger.times) < 2 * len(log.times):
        return fit, log
    course = _with_hidden(
        model_free(larger), np.tile(fit.course.states.mean(axis=0), (len(larger.times), 1)), fit.course
    )
    disturbance = course.disturbance * fit.course.disturbance.any()
    refitted = _finished(fit.system, larger, replace(course, step=fit.course.step, disturbance=disturbance), 3)
    return (refitted, larger) if refitted else (fit, log)


def _with_hidden(course: Course, states: Array, like: Course) -> Course:
    """`course` with the columns of `states` that it lacks, and their noise as `like` has it."""
    known = len(course.sigma)
    sigma, disturbance = np.r_[course.sigma, like.sigma[known:]], np.r_[course.disturbance, like.disturbance[known:]]
    return Course(np.column_stack([course.states, states[:, known:]]), sigma, disturbance)


def written(rates: Mapping[str, Node], whole: Log, start: Mapping[str, float], seed: int, clock: Clock) -> Identified:
    """The constants of the user's `rates`, which have the log's states first. Values to `start` from may be missing."""
    clock.report(Progress("fitting the model"))
    log = condensed(whole, SEARCH_ROWS)
    has_hidden = len(rates) > len(log.states)
    fits: list[Fit] = []
    for course in _guessed_courses(rates, log):
        if fits and clock.stopped(RESERVE):
            break
        system = _by_gradient_matching(rates, log, course, start, seed, clock)
        fits += filter(
            None, [shoot(system, log, with_step_for(system, log, course, 3), TRIAL_PASSES, exact=has_hidden)]
        )
    if not fits:
        raise WorkError("the --model cannot be integrated over this log with any constants tried. Give --start values")
    best = _likeliest(fits, log)
    log = with_likeliest_holds(best.system, log, best.course)
    best = _finished(best.system, log, with_step_for(best.system, log, best.course)) or best
    if best.course.disturbance.any() and not clock.stopped(RESERVE):
        # It may be the readings that drift, and not the states.
        calm = replace(best.course, disturbance=0 * best.course.disturbance)
        calmed = _finished(best.system, log, calm)
        calmed = calmed and _finished(calmed.system, log, with_step_for(calmed.system, log, calmed.course))
        if calmed and _is_borne_out(best, log):
            best = _likeliest([best, calmed], log)
        elif calmed and _free_error(calmed, log) < GAIN * _free_error(best, log):
            best = calmed
    best, log = _on_more_rows(best, log, whole)
    choice = estimated(best, observations_of(log, len(rates)))
    return Identified(choice, (), [choice], log.holds)


def _likeliest(fits: Sequence[Fit], log: Log) -> Fit:
    observations = observations_of(log, len(fits[0].system.rates))
    return select([proposal_of(fit, fit, observations) for fit in fits], observations, "keep", 0).choice.form


def _guessed_courses(rates: Mapping[str, Node], log: Log) -> Iterator[Course]:
    """The smoothed readings, with each hidden state as a lagging mean of its neighbours, or else as a rate."""
    course, hidden = model_free(log), list(rates)[len(log.states) :]
    if not hidden:
        yield course
        return
    known = dict(zip(log.states, course.states.T, strict=True)) | dict(log.inputs)
    derivatives = np.zeros_like(course.states)
    derivatives[log.ends] = log.rates(course.states)
    duration = log.steps.sum() / len(log.runs())
    for lag in HIDDEN_LAGS:
        columns = []
        for number, name in enumerate(hidden):
            driven = [index for index, state in enumerate(log.states) if name in symbols(rates[state])] or [0]
            if symbols(rates[log.states[driven[0]]]) == [name]:
                columns.append(derivatives[:, driven[0]])
                continue
            # Whatever it is subtracted from is a quantity like it, and the states are nearer to it than the inputs.
            alike = [
                part
                for node in walk(rates[name])
                if node.op == "sub" and symbol(name) in node.args
                for part in node.args
            ]
            shares = {log.states[driven[0]]: 1.0} | {p.name: 0.25 for p in alike if p.name in log.inputs}
            mean = sum(share * known[other] for other, share in shares.items()) / sum(shares.values())
            columns.append(_lagging(np.asarray(mean), log, lag * duration / 3**number))
        states = np.column_stack([course.states, *columns])
        sigma = states.std(axis=0) * np.mean(course.sigma / course.states.std(axis=0))
        yield _with_hidden(course, states, Course(states, sigma, sigma**2 / np.median(log.steps)))


def _lagging(values: Array, log: Log, time_constant: float) -> Array:
    kept = np.zeros(len(values))
    kept[log.ends] = np.exp(-log.steps / time_constant)
    return propagate(kept[:, None, None], ((1 - kept) * values)[:, None])[:, 0]


def _by_gradient_matching(
    rates: Mapping[str, Node], log: Log, course: Course, start: Mapping[str, float], seed: int, clock: Clock
) -> System:
    """Constants that give the rates of the `course` (Varah, 1982). Those in `start` are as given."""
    from kanphys.estimate.multistart import fit_model

    middle = (course.states[log.ends] + course.states[log.ends - 1]) / 2
    variables = dict(zip(rates, middle.T, strict=True)) | log.inputs_at(0.5)
    names = dict.fromkeys(name for rate in rates.values() for name in symbols(rate) if name not in variables)
    values = {name: start[name] for name in names if name in start}
    for index, rate in enumerate(rates.values()):
        template = substitute(rate, {name: Node("number", value=value) for name, value in values.items()})
        fitted = fit_model(template, variables, log.rates(course.states)[:, index], {}, {}, seed, clock)
        values |= {node.name: node.value for node in walk(fitted) if node.op == "constant"}
    return System(rates, {name: values[name] for name in names})
