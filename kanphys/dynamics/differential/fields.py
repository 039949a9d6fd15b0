"""The partial differential equation of a field, from a few sensors along it.

A handful of sensors gives no second derivative, so nothing is differentiated. An equation is solved between the
outermost sensors and held against the others. The solution's sensitivities to every term of a library turn the choice
of terms into linear regression; the chosen equation is fitted, and that is repeated until the choice stays.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.dynamics.differential import lines
from kanphys.dynamics.differential.choice import Estimated, Identified, constant_names, estimated, near_optimum
from kanphys.dynamics.differential.lines import Field
from kanphys.dynamics.differential.log import noise_levels, thinned
from kanphys.dynamics.differential.shooting import Course, Fit
from kanphys.dynamics.differential.subsets import Subset, best_subsets
from kanphys.dynamics.differential.system import System
from kanphys.errors import WorkError
from kanphys.estimate.candidate import Candidate
from kanphys.estimate.least_squares import cost, least_squares, linear_least_squares, memoised, projected_out
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.select import Selection, select
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, complexity, substitute, symbol, symbols, walk

# Terms in a quantity u along x, with their costs [nats]. q stands for each input.
DIFFUSION, SOURCE, SINK = "u_xx", "1", "u"
RISING_DIFFUSION, BENDING_DIFFUSION = "u*u_xx + u_x**2", "u**2*u_xx + 2*u*u_x**2"
TERMS = {
    DIFFUSION: 0.0,
    RISING_DIFFUSION: 5.0,
    "u_x": 3.0,
    SOURCE: 3.0,
    SINK: 4.0,
    "u*u_x": 6.0,
    "u**2": 7.0,
    "u*u_xx": 8.0,
    BENDING_DIFFUSION: 8.0,
    "x*u_xx + u_x": 8.0,
    "u**3": 10.0,
    "x": 10.0,
}
INPUT_TERMS = {"q": 4.0, "q*u": 7.0, "q*u_x": 7.0}
# It costs so much more than a diffusivity that is linear in u.
EXPONENTIAL_DIFFUSION, EXPONENTIAL_COST = "exp(b*u)*(u_xx + b*u_x**2)", 1.0
# The boundary's own noise reaches every sensor, and can be fitted. So a term must remove this share of the variance.
MATERIAL_SHARE = 0.02
MAX_ROWS, MAX_AVERAGED, MAX_TERMS, MAX_ROUNDS = 800, 24, 5, 3
# The subsets of each size that the core chooses among.
ENTRANTS = 3
# A start may be off its spline through the sensors by this share of the field's spread. The first rows are not scored.
START_DOUBT, SKIPPED_ROWS = 0.05, 2
# Diffusivities that are tried first, by the number of times that they carry a change across the field within a run.
FOURIER_NUMBERS = np.geomspace(0.003, 3000, 7)
# A fit ends when a further step would gain less than this share. The core takes that step on the linearised problem.
FIT_STEPS, SETTLED = 12, 2e-3
# Even past the time limit, as a linearised choice means nothing far from the optimum.
HURRIED_STEPS = 3

UNSOLVED = "no equation could be solved for this field. Check the sensors with kanphys inspect"

Terms = Mapping[str, float]


class _Problem:
    """A `field`, and the last solution of each of its runs, from which the next sets out."""

    def __init__(self, field: Field) -> None:
        self.field, log = field, field.log
        self.guesses: dict[int, Array] = {}
        self.step = lines.time_step(log)
        self.runs = [(run, lines.steps_through(log, run, self.step)) for run in log.runs()]
        self.sigma = float(np.median(noise_levels(log)))
        measured = np.vstack([log.readings[run][SKIPPED_ROWS:, 1:-1] for run, _ in self.runs])
        self.observations = Observations(measured.T.ravel(), is_series=True)

    def linearize(self, system: System, solved: System | None = None) -> tuple[Array, Array]:
        """The residuals of the inner sensors, one after another, and their Jacobian, with the starts projected out.

        `solved` is a shorter way to write `system` at its present constants.
        """
        blocks, log = [], self.field.log
        for run, steps in self.runs:
            past = np.tile(self.field.profile(log.readings[run.start]), (3, 1))
            guess = self.guesses.get(run.start, np.tile(past[0], (len(steps.boundary), 1)))
            if not np.isfinite(guess := lines.solve(solved or system, self.field, steps, past, guess)).all():
                rows = len(self.observations)
                return np.full(rows, np.nan), np.zeros((rows, len(system.constants)))
            with np.errstate(all="ignore"):
                solution = lines.march(system, self.field, steps, past, guess, tuple(system.constants))
                sensors = steps.at_rows(self.field.to_sensors[1:-1] @ np.concatenate([solution[:1], solution]))
            sensors[:, :, 0] -= log.readings[run][:, 1:-1]
            if np.abs(sensors[:, :, 0]).max() < np.ptp(log.readings):
                self.guesses[run.start] = guess
            blocks.append(self._without_start(np.nan_to_num(sensors[SKIPPED_ROWS:]).clip(-1e100, 1e100)))
        both = -np.concatenate(blocks).swapaxes(0, 1).reshape(len(self.observations), -1)
        return both[:, 0], both[:, 1:]

    def _without_start(self, sensors: Array) -> Array:
        size = len(self.field.nodes)
        flat = sensors.reshape(-1, sensors.shape[2])
        columns, starts = flat[:, :-size], flat[:, -size:]
        gram = starts.T @ starts + (self.sigma / (START_DOUBT * self.field.log.readings.std())) ** 2 * np.eye(size)
        return (columns - starts @ np.linalg.lstsq(gram, starts.T @ columns)[0]).reshape(*sensors.shape[:2], -1)

    def fit(self, system: System, clock: Clock) -> Fit | None:
        linearize, values = memoised(lambda values: self.linearize(system.at(values))), system.values
        for step in range(FIT_STEPS):
            residuals, jacobian = linearize(values)
            if not math.isfinite(before := cost(linearize, values)):
                return None
            if np.sum(projected_out(jacobian, residuals) ** 2) > (1 - SETTLED) * before:
                break
            if step >= HURRIED_STEPS and clock.stopped():
                break
            values = least_squares(linearize, values, 1)
            if cost(linearize, values) > (1 - SETTLED / 10) * before:
                break
        course = Course(self.field.log.readings, np.array([self.sigma]), np.zeros(1), self.step)
        return Fit(system.at(values), course, *linearize(values))


def _node(term: str, field: Field) -> Node:
    """A term of the library in the field's own names. After a colon it names its input."""
    text, _, name = term.partition(":")
    names = dict(zip(("u", "u_x", "u_xx", "x", "q", "b"), (*field.symbols, field.space, name, "#b"), strict=True))
    return substitute(parse(text), {old: symbol(new) for old, new in names.items()})


def _linear(terms: Terms, field: Field) -> System:
    """The sum of the `terms`, whose coefficients have their names."""
    parts = [symbol(f"#{term}") * _node(term, field) for term in terms]
    return System({field.name: sum(parts[1:], parts[0])}, {f"#{term}": value for term, value in terms.items()})


def _printed(terms: Terms, field: Field, growth: float | None = None) -> System:
    """The `terms` as they are shown: with their signs drawn out, and a sink and a source as a pull towards a level."""
    names, values = constant_names({*field.symbols, field.space, *field.log.inputs}), {}

    def named(value: float) -> Node:
        values[name := next(names)] = value
        return symbol(name)

    rate, has_level = None, SOURCE in terms and terms.get(SINK, 0) < 0
    for term, value in terms.items():
        if has_level and term == SOURCE:
            continue
        size = named(abs(value))
        if has_level and term == SINK:
            part, value = size * (named(-terms[SOURCE] / value) - symbol(field.name)), 1.0
        elif term == EXPONENTIAL_DIFFUSION:
            factor, bracket = substitute(_node(term, field), {"#b": named(growth or 0.0)}).args
            part = size * factor * bracket
        else:
            node = _node(term, field)
            part = size if term == SOURCE else size * node.args[0] * node.args[1] if node.op == "mul" else size * node
        rate = (part if value > 0 else -part) if rate is None else rate + part if value > 0 else rate - part
    return System({field.name: rate or parse("0")}, values)


def identify_field(whole: Field, clock: Clock) -> Identified:
    problem = _Problem(replace(whole, log=thinned(whole.log, MAX_ROWS, MAX_AVERAGED)))
    library = TERMS | {f"{term}:{name}": cost for name in whole.log.inputs for term, cost in INPUT_TERMS.items()}
    library = {term: cost + MATERIAL_SHARE * len(problem.observations) / 2 for term, cost in library.items()}
    clock.report(Progress("solving the heat equation"))
    terms = _first_terms(problem, clock)
    for _ in range(MAX_ROUNDS):
        clock.report(Progress("choosing the terms"))
        drafts = _linearized_selection(problem, terms, library)
        before, terms = terms, _first_that_fits(problem, drafts, terms, clock)
        if before.keys() == terms.keys() or clock.stopped():
            break

    clock.report(Progress("fitting the constants"))
    others = [*(rival for rival, _ in drafts.rivals), *drafts.front]
    forms = {tuple(found): found for found in (*(_terms_of(candidate) for candidate in others), terms)}
    entrants = [(_printed(found, whole), sum(library[term] for term in found)) for found in (terms, *forms.values())]
    entrants = [
        entrants[0],
        *(e for e in entrants[1:] if e[0].rates != entrants[0][0].rates),
        *_exponential(terms, library, whole),
    ]
    fits = [
        (fit, cost)
        for number, (system, cost) in enumerate(entrants)
        if not (number and clock.stopped()) and (fit := problem.fit(system, clock))
    ]
    if not fits:
        raise WorkError(UNSOLVED)
    selection = select([_proposal(fit, problem, cost) for fit, cost in fits], problem.observations, "keep")
    shown: dict[int, Estimated] = {
        id(candidate): estimated(candidate.form, problem.observations) for candidate, _ in selection.ranking
    }
    rivals = [(shown[id(rival)], weight) for rival, weight in selection.rivals]
    return Identified(shown[id(selection.choice)], rivals, [shown[id(candidate)] for candidate in selection.front])


def _proposal(fit: Fit, problem: _Problem, cost: float) -> Proposal[Fit]:
    size = complexity(fit.system.rates[problem.field.name])
    return near_optimum(fit, fit.system.values, fit.residuals, fit.jacobian, problem.observations.measured, cost, size)


def _first_terms(problem: _Problem, clock: Clock) -> Terms:
    """The linear equation with all its terms, from the best of some diffusivities."""
    field = problem.field
    unit = np.ptp(field.places) ** 2 * len(problem.runs) / field.log.steps.sum()

    def misfit(diffusivity: float) -> float:
        predicted = lines.run_field(_linear({DIFFUSION: diffusivity}, field), field, float(np.median(field.log.steps)))
        return float(np.sum((predicted - field.log.readings) ** 2))

    terms = {DIFFUSION: min(FOURIER_NUMBERS * unit, key=misfit), "u_x": 0.0, SOURCE: 0.0, SINK: 0.0}
    fit = problem.fit(_linear(terms, field), clock)
    return dict(zip(terms, fit.system.values.tolist(), strict=True)) if fit else terms


def _linearized_selection(problem: _Problem, terms: Terms, library: Terms) -> Selection[Sequence[str]]:
    """Subsets of the `library`, as the solution for `terms` would change with each to first order."""
    whole = _linear({term: terms.get(term, 0.0) for term in library}, problem.field)
    residuals, jacobian = problem.linearize(whole, _linear(terms, problem.field))
    if not np.isfinite(residuals).all():
        raise WorkError(UNSOLVED)
    target, lengths = residuals - jacobian @ whole.values, np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
    costs, names = np.array(list(library.values())), list(library)

    def prices(subset: Subset) -> tuple[float, Array]:
        return float(costs[list(subset)].sum()), costs

    def misfit(squares: Array) -> Array:
        return len(target) / 2 * np.log(np.maximum(squares, 1e-12 * (target @ target)))

    scores = best_subsets(-(jacobian / lengths).T, target, misfit, prices, MAX_TERMS)
    ranked = sorted(scores, key=scores.__getitem__)
    subsets = [s for size in range(1, MAX_TERMS + 1) for s in [s for s in ranked if len(s) == size][:ENTRANTS]]
    proposals: list[Proposal[Sequence[str]]] = []
    for columns in map(sorted, dict.fromkeys([*subsets, frozenset([0])])):
        values = -linear_least_squares(jacobian[:, columns], target)
        left, form = target + jacobian[:, columns] @ values, [names[column] for column in columns]
        measured, cost = problem.observations.measured, costs[columns].sum()
        proposals.append(near_optimum(form, values, left, jacobian[:, columns], measured, cost, len(columns)))
    return select(proposals, problem.observations, "keep")


def _terms_of(candidate: Candidate[Sequence[str]]) -> Terms:
    return dict(zip(candidate.form, candidate.values.tolist(), strict=True))


def _first_that_fits(problem: _Problem, drafts: Selection[Sequence[str]], last: Terms, clock: Clock) -> Terms:
    """The best of the `drafts` that can be solved, fitted. A negative diffusivity, say, cannot."""
    for candidate, _ in drafts.ranking[:ENTRANTS]:
        terms = _terms_of(candidate)
        for start in (terms, {term: last.get(term, 0.0) for term in terms}):
            if fit := problem.fit(_linear(start, problem.field), clock):
                return dict(zip(terms, fit.system.values.tolist(), strict=True))
    return last


def _exponential(terms: Terms, library: Terms, field: Field) -> list[tuple[System, float]]:
    """Where the diffusivity depends on the state, the same equation with an exponential one, as moisture has."""
    powers = {
        term: power for power, term in enumerate((DIFFUSION, RISING_DIFFUSION, BENDING_DIFFUSION)) if term in terms
    }
    levels = np.quantile(field.log.readings, [0.2, 0.8])
    diffusivities = sum(terms[term] * levels**power for term, power in powers.items())
    if max(powers.values(), default=0) == 0 or np.min(diffusivities) <= 0:
        return []
    growth, offset = np.polyfit(levels, np.log(diffusivities), 1)
    others = {term: value for term, value in terms.items() if term not in powers}
    cost = sum(library[term] for term in (DIFFUSION, RISING_DIFFUSION, *others)) + EXPONENTIAL_COST
    return [(_printed({EXPONENTIAL_DIFFUSION: math.exp(offset), **others}, field, growth), cost)]


def written_field(rate: Node, whole: Field, start: Mapping[str, float], seed: int, clock: Clock) -> Identified:
    """The constants of the user's `rate`. Those without a `start` first imitate the best linear equation."""
    from kanphys.estimate.multistart import fit_model

    clock.report(Progress("fitting the model"))
    problem = _Problem(replace(whole, log=thinned(whole.log, MAX_ROWS, MAX_AVERAGED)))
    field, linear = problem.field, _linear(_first_terms(problem, clock), problem.field)
    (run, steps), *_ = problem.runs
    solution = problem.guesses.get(run.start, np.tile(field.profile(field.log.readings[0]), (len(steps.boundary), 1)))
    variables = lines.variables_of(field, steps, solution)
    inner = np.abs(variables[field.space] - field.nodes.mean()) < 0.4 * np.ptp(field.nodes)
    variables = {name: column[inner] for name, column in variables.items()}
    template = substitute(rate, {name: Node("number", value=value) for name, value in start.items()})
    fitted = fit_model(template, variables, linear.linearize(variables, ())[0][:, 0], {}, {}, seed, clock)
    values = {node.name: node.value for node in walk(fitted) if node.op == "constant"} | dict(start)
    fit = problem.fit(System({field.name: rate}, {n: values[n] for n in symbols(rate) if n in values}), clock)
    if fit is None:
        raise WorkError("the --model cannot be solved for this field with the constants tried. Give --start values")
    choice = estimated(fit, problem.observations)
    return Identified(choice, (), [choice])
