"""The search for ordinary differential equations: the weak form proposes, simulation fits, and the core chooses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kanphys.clock import Clock, Progress
from kanphys.dynamics.differential import weak
from kanphys.dynamics.differential.choice import observations_of, proposal_of
from kanphys.dynamics.differential.library import factors_for, library_for
from kanphys.dynamics.differential.log import Log
from kanphys.dynamics.differential.shooting import (
    Course,
    Fit,
    linearized,
    model_free,
    shoot,
    with_likeliest_holds,
    with_step_for,
)
from kanphys.dynamics.differential.terms import (
    Factor,
    Rate,
    as_sums,
    form_of,
    is_long,
    is_plausible,
    system_cost,
    variable,
)
from kanphys.dynamics.differential.weak import Draft
from kanphys.errors import WorkError
from kanphys.estimate.select import RIVAL_LENGTH, Selection, select

Units = Mapping[str, str]
# Factors for the library beside its own. None keeps it to polynomials.
Extra = Sequence[Factor] | None

POLYNOMIAL_ROUNDS, MAX_ROUNDS = 3, 4
# The size of the library trades time against the longest products in it.
POLYNOMIALS, TERMS = 80, 1200
# Of a rate. Where the readings drift and the weak form does not know it, it takes as many as it is allowed.
MAX_TERMS, UNDISTURBED_TERMS = 10, 4
# Smaller rates that are simulated for each state: the shortest ones, for the Pareto front, and those next in size.
SMALLEST, NEXT_SMALLER = 3, 2
# The leading drafts of a round lend their refined factors to the next.
LENDERS = 4
# Drafts that are simulated for being nearly as good as the best, over all states.
RIVALS = 6
CONTEST_PASSES = 4
STRAY_SIGMAS = 2.0
# Of the integrator's step. A wrong rate is often a stiff one, and is not worth more.
HALVINGS = 3


@dataclass(frozen=True)
class Fitted:
    rates: Mapping[str, Rate]
    fit: Fit
    log: Log


@dataclass(frozen=True)
class Discovery:
    """The `drafts` for each state, best first, and the `course` and the `log` with holds that the best give.

    Unless it `may_disturb` the states, whatever the equations leave over is an error of the readings.
    """

    drafts: Mapping[str, Sequence[Draft]]
    log: Log
    course: Course
    may_disturb: bool = True

    @classmethod
    def blank(cls, log: Log) -> "Discovery":
        return cls({state: [Draft({}, np.inf, 0.0)] for state in log.states}, log, model_free(log))

    @property
    def leaders(self) -> dict[str, Draft]:
        return {state: drafts[0] for state, drafts in self.drafts.items()}

    @property
    def rates(self) -> dict[str, Rate]:
        return {state: drafts[0].rate for state, drafts in self.drafts.items()}

    def led_by(self, fitted: Fitted) -> "Discovery":
        course, drafts = fitted.fit.course, {}
        for (state, rate), disturbance in zip(fitted.rates.items(), course.disturbance, strict=True):
            others = [draft for draft in self.drafts[state] if form_of(draft.rate) != form_of(rate)]
            drafts[state] = [Draft(rate, self.drafts[state][0].length, disturbance), *others]
        return replace(self, drafts=drafts, log=fitted.log, course=course)

    def undisturbed(self) -> "Discovery":
        """Another start, from states that follow their inputs within a step.

        Such a state keeps no disturbance. If its readings drift, it is best foreseen by not changing at all, and
        the search with disturbances stops there.
        """
        decay = -1 / float(np.median(self.log.steps))
        starts: dict[str, Rate] = {
            state: {(variable(state),): decay} if draft.disturbance else draft.rate
            for state, draft in self.leaders.items()
        }
        course = replace(model_free(self.log), disturbance=np.zeros(len(starts)), step=-1 / decay)
        return Discovery({state: [Draft(rate, np.inf, 0.0)] for state, rate in starts.items()}, self.log, course, False)


def discover(
    found: Discovery, units: Units, clock: Clock, extra: Sequence[Factor] = (), earlier: Sequence[Fitted] = ()
) -> tuple[Discovery, Selection[Fitted]]:
    """Improve on what was `found`, with some `extra` factors in the library, and `earlier` systems to beat.

    Rounds of the weak form go on until one changes nothing, and its best drafts are then simulated.
    """
    tests = weak.test_functions(found.log, found.course.states)
    clock.report(Progress("sparse regression"))
    if not any(found.rates.values()) or not found.may_disturb:
        # Unusual terms can imitate the errors of the first, rough course, and would then shape the next one.
        found = _settled(found, units, tests, None, clock)
    found = _settled(found, units, tests, extra, clock)
    clock.report(Progress("simulating"))
    selection = _contest(found, earlier, clock)
    return found.led_by(selection.choice.form), selection


def _same(one: Mapping[str, Rate], other: Mapping[str, Rate]) -> bool:
    return all(form_of(rate) == form_of(other[state]) for state, rate in one.items())


def _settled(found: Discovery, units: Units, tests: sparse.csr_array, extra: Extra, clock: Clock) -> Discovery:
    for number in range(POLYNOMIAL_ROUNDS if extra is None else MAX_ROUNDS):
        if clock.stopped() and any(found.rates.values()):
            break
        before, found = found, _round(found, units, tests, extra)
        if number == 0 and found.log.inputs:
            found = replace(found, log=with_likeliest_holds(as_sums(found.rates).system, found.log, found.course))
        if _same(found.rates, before.rates) and found.log.holds == before.log.holds:
            break
    return found


def _round(found: Discovery, units: Units, tests: sparse.csr_array, extra: Extra) -> Discovery:
    log, course, rates = found.log, found.course, found.rates
    regressions = weak.regressions(log, course, rates, linearized(as_sums(rates).system, log, course), tests)
    variables = regressions[0].variables
    lent = [f for drafts in found.drafts.values() for draft in drafts[:LENDERS] for term in draft.rate for f in term]
    used = dict.fromkeys(term for rate in rates.values() for term in rate)
    factors = factors_for(variables, units, log.states)
    if extra is None:
        library = library_for([factor for factor in factors if factor.is_polynomial], used, variables, POLYNOMIALS)
    else:
        library = library_for([*lent, *extra, *factors], used, variables, TERMS)
    integrals = library.values @ regressions[0].quadrature.toarray().T
    drafts = {}
    for (state, own), regression in zip(found.drafts.items(), regressions, strict=True):
        known = [term for other, rate in rates.items() if other != state for term in rate]
        if not found.may_disturb:
            regression = replace(
                regression, disturbances=regression.disturbances[:1], variances=regression.variances[:1]
            )
        most = MAX_TERMS if found.may_disturb else UNDISTURBED_TERMS
        drafts[state] = weak.propose(regression, library, integrals, own[0], known, most) or own
    # The best rates may not be fit to integrate, as where one has a pole beside the course.
    for rank in range(3):
        leaders = {state: own[min(rank, len(own) - 1)] for state, own in drafts.items()}
        fitted = _simulated(leaders, log, course, 3, tune=False)
        if found.may_disturb and (fitted is None or _strays(fitted)):
            # A wrong system must not drag the course away from the readings, or the next round would be worse still.
            free = model_free(log).disturbance
            leaders = {state: replace(leaders[state], disturbance=q) for state, q in zip(leaders, free, strict=True)}
            fitted = _simulated(leaders, log, course, 1, tune=False)
        if fitted:
            return replace(found, drafts=drafts).led_by(fitted)
    return found


def _strays(fitted: Fitted) -> bool:
    course = fitted.fit.course
    with np.errstate(all="ignore"):
        return not np.all(np.std(course.states - fitted.log.readings, axis=0) < STRAY_SIGMAS * course.sigma)


def _simulated(drafts: Mapping[str, Draft], log: Log, course: Course, passes: int, *, tune: bool) -> Fitted | None:
    sums = as_sums({state: draft.rate for state, draft in drafts.items()})
    course = replace(course, disturbance=np.array([draft.disturbance for draft in drafts.values()]))
    fit = shoot(sums.system, log, with_step_for(sums.system, log, course, HALVINGS), passes, tune=tune)
    rates = sums.at(fit.system.values) if fit else {}
    return Fitted(rates, fit, log) if fit and all(map(is_plausible, rates.values())) else None


def _contest(found: Discovery, earlier: Sequence[Fitted], clock: Clock) -> Selection[Fitted]:
    """Simulate the leaders and their challengers, and choose."""
    fitted: list[Fitted] = []
    for drafts in _entrants(found):
        if (fitted or earlier) and clock.stopped():
            break
        is_new = not any(_same({state: draft.rate for state, draft in drafts.items()}, old.rates) for old in fitted)
        if is_new and (entrant := _simulated(drafts, found.log, found.course, CONTEST_PASSES, tune=found.may_disturb)):
            fitted.append(entrant)
    if not (fitted or earlier):
        raise WorkError("no equation that was found can be integrated over this log. Write one with --model")
    observations = observations_of(found.log, len(found.log.states))
    fitted += earlier
    proposals = [proposal_of(entrant, entrant.fit, observations, system_cost(entrant.rates)) for entrant in fitted]
    return select(proposals, observations, "keep")


def _entrants(found: Discovery) -> Iterator[dict[str, Draft]]:
    """The leaders; then with one state's rate replaced by a close rival, or by the best of each smaller size."""
    leaders = found.leaders
    yield leaders
    behind = [(d.length - leaders[state].length, state, d) for state, own in found.drafts.items() for d in own[1:]]
    behind.sort(key=lambda entry: entry[0])
    # One more term always fits a little better, and is no other law.
    distinct = [entry for entry in behind if not form_of(entry[2].rate) > form_of(leaders[entry[1]].rate)]
    yield from (leaders | {state: draft} for gap, state, draft in distinct[:RIVALS] if gap < RIVAL_LENGTH)
    yield from (leaders | {state: draft} for gap, state, draft in behind[:2] if gap < RIVAL_LENGTH / 6)
    for state, (leader, *others) in found.drafts.items():
        sizes = {*range(1, SMALLEST + 1), *range(len(leader.rate) - NEXT_SMALLER, len(leader.rate))}
        smaller = [d for d in reversed(others) if len(d.rate) in sizes and 0 < len(d.rate) < len(leader.rate)]
        yield from (leaders | {state: draft} for draft in {len(draft.rate): draft for draft in smaller}.values())
        if is_long(leader.rate):
            plain = {len(draft.rate): draft for draft in smaller if not is_long(draft.rate)}
            yield from (leaders | {state: draft} for draft in plain.values())
