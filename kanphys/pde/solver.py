"""From a problem to its result: which method solves it, and whether it did.

The paper's network takes the smooth problems on a box. The splines take the rest, and they check the network: they
share neither its points nor its loss, so the two do not err alike.
"""

import hashlib
import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from kanphys.arrays import Array, rms
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.pde.calculus import nodes_of
from kanphys.pde.checks import check_problem, stated_values
from kanphys.pde.field import SolutionField
from kanphys.pde.galerkin.adaptive import Refinement, default_tolerance
from kanphys.pde.galerkin.family import Family, single
from kanphys.pde.galerkin.inverse import estimate_parameters, values_at
from kanphys.pde.galerkin.solver import result_fields, saved_kan, solve_splines, weak_form
from kanphys.pde.galerkin.stepping import Budget
from kanphys.pde.galerkin.weak_form import Unsupported, WeakForm
from kanphys.pde.problem import TIME_NAMES, Problem
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import errors, exact_field, scoring_grid
from kanphys.pde.scan import features_of, scan
from kanphys.pde.solution import LARGE_ERROR, Estimate, Measurements, Readings, SavedNetwork, SolveOptions, SolveResult
from kanphys.versions import versions

WORK, CHECK_WORK = 90.0, 5.0
"""Nominal seconds for the splines without a time limit: as the solution, and as the check on a network."""
CHECK_SHARE = 0.2
"""Of a time limit, at most, for that check."""
CHECK_POINTS = 20_000
RESERVE = 0.5
"""Seconds kept back from a time limit to save the result."""
OUTDONE = 2e-4
"""A network that is off by more than this share of the range gives way to splines that are better."""
AMPLIFICATION = 100.0
"""Where nothing can check a network, its error is taken to be this many residuals, as for an unstable equation."""
LONG_GAP = 10.0
"""A log has a gap where its rows are this many usual steps apart."""
NETWORK_OPTIONS = ("encoder", "decoder", "layers", "loss", "optimizer", "steps")


def solve_problem(
    name: str,
    spec: ProblemSpec,
    options: SolveOptions,
    clock: Clock,
    readings: Readings | None = None,
    earlier: SolveResult | None = None,
    *,
    checked: bool = True,
) -> SolveResult:
    """Solve `spec`. A network goes on from the weights of an `earlier` result; splines start anew.

    A network that is not `checked` gets no second solution, and so all of the time.
    """
    from threadpoolctl import threadpool_limits

    problem = read_problem(spec)
    exact_field(spec, {})  # A mistake in it should show before the work, not after.
    check_problem(problem, measured=readings is not None)
    job = _Job(name, spec, problem, options, clock, readings)
    resumed = earlier if earlier and isinstance(earlier.network, SavedNetwork) else None
    asked = [key for key in NETWORK_OPTIONS if getattr(options, key) != SolveOptions.model_fields[key].default]
    obstacle = _beyond_network(problem)
    if options.method == "splines" or (obstacle and options.method == "auto" and not asked):
        if asked or options.device == "cuda":
            raise InputError(
                f"--{[*asked, 'device'][0]} is for the network, and the splines run on a CPU. Leave it out"
            )
    elif obstacle:
        raise InputError(f"the network cannot take {obstacle}. Leave out --{[*asked, 'method'][0]}")
    insisted = options.method == "network" or bool(asked or resumed)
    # The bands are narrow, so more threads gain little, and on a busy machine they lose a lot.
    with threadpool_limits(options.threads or 1, user_api="blas"):
        try:
            form = weak_form(problem) if checked else None
        except Unsupported as reason:
            if obstacle or options.method == "splines":
                raise InputError(f"the splines cannot take this problem: {reason}") from None
            form = None
        if form and not insisted and (obstacle or options.method == "splines" or problem.guesses or is_rough(problem)):
            return job.finished(job.by_splines(form))
        return job.finished(job.by_network(form, resumed, may_yield=not insisted))


def _beyond_network(problem: Problem) -> str | None:
    """What a problem has that the network does not take."""
    written = [node for equation in problem.equations for node in nodes_of(equation.written)]
    features = {
        "regions": bool(problem.regions),
        "a system": len(problem.unknowns) > 1,
        "tables": bool(problem.tables),
        "ranges": bool(problem.ranges),
        "a steady start": _starts_steady(problem),
        "four coordinates": len(problem.axes) > 3,
        "parts of faces": any(condition.within for condition in problem.conditions),
        "named flows": any(condition.name for condition in problem.conditions),
        "div or diff": any(node.op == "diff" for node in written),
        "normal derivatives": any(node.name.startswith("#") for node in written),
    }
    return next((feature for feature, present in features.items() if present), None)


def _starts_steady(problem: Problem) -> bool:
    time = problem.time
    return time is not None and [problem.used(start) for start in problem.faces(time)] == [{(time,)}]


def is_rough(problem: Problem) -> bool:
    """Whether the formulas have jumps or narrow features, which random points miss. The start may have a step."""
    starts = [] if problem.time is None else problem.faces(problem.time)
    everywhere = features_of(problem, problem.equations, {})
    later = features_of(problem, [equation for equation in problem.equations if equation not in starts], {})
    found = [(features, axis.length) for features, axis in zip(everywhere, problem.axes, strict=True)]
    if len(stated := stated_values(problem, 0)) and np.ptp(stated):
        spans = {problem.unknowns[0]: (stated.min(), stated.max())}
        (of_unknown,) = scan([equation.residual for equation in problem.equations], spans, {}).values()
        found.append((of_unknown, np.ptp(stated)))
    narrow = any(len(features.bands(length)) or features.ridge < math.inf for features, length in found)
    return narrow or any(features.jumps for features in later)


class _Job:
    """One run of `solve` on a problem that has passed its checks."""

    def __init__(
        self,
        name: str,
        spec: ProblemSpec,
        problem: Problem,
        options: SolveOptions,
        clock: Clock,
        readings: Readings | None,
    ) -> None:
        self.spec, self.problem, self.options, self.clock, self.readings = spec, problem, options, clock, readings
        self.common = {"name": name, "options": options, "versions": versions(), "problem": spec, "seconds": 0.0}

    def by_splines(self, form: WeakForm) -> SolveResult:
        budget = Budget(self.clock, WORK if self.clock.limit is None else math.inf, reserve=RESERVE)
        parameters, warnings, settled = dict[str, Estimate](), list[str](), True
        if self.readings and self.problem.guesses:
            # The last solution needs its share, however long the fit would like to go on.
            fitting = replace(budget, limit=2 * budget.limit, clock=self.clock.within(0.8 * self.clock.remaining()))
            parameters, warnings, settled = estimate_parameters(self.spec, self.readings, fitting)
            form = weak_form(
                read_problem(self.spec.with_values({name: found.value for name, found in parameters.items()}))
            )
        result = self._of_splines(*solve_splines(form, self.options.tolerance, budget), budget)
        update: dict[str, Any] = {"parameters": parameters, "warnings": warnings + result.warnings}
        if result.solved and not settled:
            reason = "the estimates had not come to rest. Guess closer, or allow a longer --time-limit"
            update |= {"solved": False, "unsolved": reason, "stopped": fitting.stopped or "budget"}
        return result.model_copy(update=update)

    def by_network(self, form: WeakForm | None, earlier: SolveResult | None, *, may_yield: bool) -> SolveResult:
        check = self._check(form) if form and not self.problem.guesses else None
        from kanphys.pde.pinn.solver import train

        fields = train(self.spec, self.problem, self.options, self.clock, self.readings, earlier)
        result = SolveResult.model_validate(self.common | fields)
        if form and self.problem.guesses:
            check = self._check(
                weak_form(read_problem(self.spec.with_values({n: e.value for n, e in result.parameters.items()})))
            )
        scale = cast(SavedNetwork, result.network).embedding.scale
        field, advice = SolutionField.of(result), "Go on with --resume and a longer --time-limit"
        if check is None or check[1].outcome.solution.failure:
            share = math.inf if is_rough(self.problem) else AMPLIFICATION * (result.residual or 0.0)
            reason = f"the network did not converge, or nothing could check it: its residual is {result.residual:.1e}. "
            reason += f"Check that the conditions agree with each other. {advice}"
            return _judged(result, np.array([2 * share * scale]), share, reason)
        outcome, difference = check[1].outcome, _largest_difference(field, *check[:2])
        extent = max(outcome.ranges[0], 1e-3 * np.abs(outcome.solution.weights).max(), 1e-3 * scale)
        allowed = max(OUTDONE, 10 * (self.options.tolerance or 0), 3 * outcome.relative)
        if may_yield and difference / extent > allowed and result.stopped != "interrupted":
            if outcome.relative > LARGE_ERROR and self.clock.limit is None:
                return self.by_splines(check[0].form)
            return self._of_splines(*check)
        # Where the two agree better than the splines can vouch for, that agreement is the evidence.
        error = difference + min(outcome.errors[0], difference)
        reason = (
            f"a second solution differs by {difference / extent:.1%} of the range. {advice}, or use --method splines"
        )
        return _judged(result, np.array([error]), error / extent, reason)

    def _check(self, form: WeakForm) -> tuple[Refinement, Family, Budget]:
        clock = self.clock.within(max(CHECK_SHARE * self.clock.remaining(), 0.0))
        budget = Budget(replace(self.clock, limit=None) if self.problem.guesses else clock, CHECK_WORK)
        refinement, tolerance = (
            Refinement(form, budget),
            default_tolerance(form) / (10 if len(form.problem.axes) < 3 else 1),
        )
        return refinement, single(refinement.run({}, tolerance)), budget

    def _of_splines(self, refinement: Refinement, family: Family, budget: Budget) -> SolveResult:
        outcome = family.outcome
        reached = outcome.relative <= (self.options.tolerance or LARGE_ERROR) and not outcome.solution.failure
        stopped = budget.stopped or ("converged" if reached else "budget")
        fields = result_fields(refinement, family, saved_kan(family))
        result = SolveResult.model_validate(self.common | fields | {"stopped": stopped})
        advice = "Allow a longer --time-limit" if budget.stopped else "Check the signs, and that the conditions agree"
        if failure := outcome.solution.failure:
            return _judged(result, np.inf * outcome.ranges, math.inf, f"{failure}. {advice}")
        reason = f"two solutions still differ by {outcome.relative:.1%} of the range. {advice}"
        return _judged(result, outcome.errors, outcome.relative, reason)

    def finished(self, result: SolveResult) -> SolveResult:
        """`result` with what only describes it: its scores, its misfit to the measurements, and warnings."""
        field, update = SolutionField.of(result), dict[str, Any]()
        warnings = [*(self.readings.warnings if self.readings else ()), *result.warnings]
        if exact := field.exact:
            corners = result.network.embedding.corners if isinstance(result.network, SavedNetwork) else ()
            grid = scoring_grid(field.problem, corners)
            update |= errors(field(grid), exact(grid))
            if result.solved and (update.get("r2") or 1.0) < 0.99:
                warnings.append("the solution differs from exact. Check that exact belongs to these equations")
        if readings := self.readings:
            digest = hashlib.sha256(np.column_stack([readings.points, readings.values]).tobytes()).hexdigest()
            misfits = (field.unknowns(readings.points) - readings.values).T
            first = next(
                (column[np.isfinite(column)] for column in misfits if np.isfinite(column).any()), np.full(1, np.nan)
            )
            update["data"] = Measurements(rows=len(readings.points), hash=digest, rmse=rms(first))
        for name, table in self.spec.tables.items():
            if table.of in TIME_NAMES and (gaps := np.diff(table.points)).max() > LONG_GAP * np.quantile(gaps, 0.9):
                start, stop = table.points[gaps.argmax() :][:2]
                warnings.append(
                    f"the table {name} has no rows from {start:g} to {stop:g}, and is a straight line there"
                )
        for name, estimate in result.parameters.items():
            if estimate.stderr is None or estimate.stderr > abs(estimate.value):
                warnings.append(
                    f"the measurements do not determine {name}. Measure where it matters, or give it a value"
                )
        failure = [result.failure] if result.failure else []
        return result.model_copy(update=update | {"warnings": failure + warnings, "seconds": self.clock.elapsed()})


def _judged(result: SolveResult, estimates: Array, share: float, reason: str) -> SolveResult:
    """`result` with the `estimates` of its errors, the largest of which is this `share` of its range."""
    figures = [float(error) if np.isfinite(error) else None for error in estimates]
    solved, by_name = bool(share <= LARGE_ERROR), dict(zip(result.problem.all_unknowns, figures, strict=True))
    verdict = {"solved": solved, "unsolved": None if solved else reason, "error": figures[0], "errors": by_name}
    return result.model_copy(update=verdict)


def _largest_difference(field: SolutionField, refinement: Refinement, family: Family) -> float:
    """Between a network and the splines, at points that crowd where the splines' knots do."""
    form, outcome, generator = refinement.form, family.outcome, np.random.default_rng(0)
    lines, times = refinement.comparison.samples(outcome.solution)
    columns = [generator.choice(line, CHECK_POINTS) for line in lines]
    importance = refinement.comparison.importance(columns) ** 4 * np.ones(CHECK_POINTS)
    if form.time is not None:
        columns.insert(form.time, generator.choice(times, CHECK_POINTS))
        importance *= refinement.comparison.importance_in_time(columns[form.time], outcome.control)
    points = np.unique(np.column_stack([*columns, importance])[importance > 1e-3], axis=0)
    differences = np.abs(field(points[:, :-1]) - values_at(outcome.solution, {}, points[:, :-1])[:, 0])
    return float(np.nan_to_num(differences * points[:, -1], nan=np.inf).max())
