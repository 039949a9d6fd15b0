"""A problem's parameters from sensors: the spline solution is a model for the estimation core.

Knots and steps stay fixed during a fit, so that the solution is a smooth function of the parameters. They are then
adapted to the estimates, and the fit is repeated until it stands still.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError

from kanphys.arrays import Array, rms
from kanphys.clock import Progress
from kanphys.errors import InputError, WorkError
from kanphys.estimate.candidate import Candidate, estimate
from kanphys.estimate.model import Observations, Proposal
from kanphys.pde.calculus import names_in
from kanphys.pde.galerkin.adaptive import Outcome, Refinement, default_tolerance
from kanphys.pde.galerkin.assembly import moved_cuts
from kanphys.pde.galerkin.comparison import chunks
from kanphys.pde.galerkin.knots import basis
from kanphys.pde.galerkin.solver import weak_form
from kanphys.pde.galerkin.stepping import Budget, Discrete, solve_on
from kanphys.pde.problem_file import Guess, ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.solution import Estimate, Readings

LINEAR_SHARE = 0.05
"""Below this share of its guess a parameter moves by steps, and above it by factors."""
NUDGE, NEAR = 1e-5, 2e-3
"""In e-folds of a parameter: the step of the differences, and how far a linearisation is used without solving."""
LEAP = 3.0
"""The longest step in e-folds. A longer one could land where the readings no longer respond."""
DETERMINED = 1e-5
"""A change of the parameters by an e-fold must move the readings by this share of their spread."""
COLLINEAR = 1e-4
"""Columns of the Jacobian that are this nearly dependent are so exactly, but for the error of the differences."""
POOR_FIT = 0.5
ROUNDS, DECADES = 5, 14


def estimate_parameters(
    spec: ProblemSpec, readings: Readings, budget: Budget
) -> tuple[dict[str, Estimate], list[str], bool]:
    """The estimates, any warnings, and whether they came to rest."""
    known, values = np.isfinite(readings.values), read_problem(spec).guesses
    scales = np.array(
        [np.std(column[np.isfinite(column)]) if np.isfinite(column).any() else 1.0 for column in readings.values.T]
    )
    scales, found, settled = np.where(scales > 0, scales, 1.0), None, False
    for done in range(ROUNDS):
        form = weak_form(read_problem(spec.with_values({name: Guess(guess=value) for name, value in values.items()})))
        tolerance = max(default_tolerance(form), 1e-6) if done else 1e-2
        outcome = Refinement(form, budget).run(values, tolerance)
        if outcome.solution.failure:
            if found is None and not budget.stopped:
                raise InputError(f"with the guesses, {outcome.solution.failure}. Check the equation, or guess closer")
            break
        model = _Sensors(outcome, readings, scales, budget)
        start = np.zeros(len(values)) if done else model.best_decades()
        if not np.isfinite(model(start)[0]).all():
            break
        observations = _observations(readings, scales, form.problem.symbols.coordinates, form.time)
        candidate = estimate(Proposal(None, model, start), observations, "infer" if done else "plain")
        found, values = (model, candidate), model.parameters(candidate.values)
        if settled := bool(
            done and not budget.stopped and (np.abs(candidate.values) < np.maximum(0.3 * candidate.stderr, 0.05)).all()
        ):
            break
        # Unknowns of different kinds weigh by their own scatter.
        owners = np.nonzero(known.T)[0]
        misfits = [rms(candidate.residuals[owners == i]) if i in owners else 1 for i in range(len(scales))]
        scales = scales * np.maximum(misfits, 1e-6) / max(*misfits, 1e-6)
    if found is None:
        raise WorkError("the run stopped before the parameters could be estimated. Allow a longer --time-limit")
    outliers = int(found[1].outliers.sum())
    warnings = [f"{outliers:,} of the measurements lie far from the others, and were left out"] * bool(outliers)
    if (share := np.std(found[1].residuals) / found[1].observations.spread) > POOR_FIT:
        warnings.append(
            f"the solution leaves {share:.0%} of the measurements' spread. Check the equation and the guesses"
        )
    return _estimates(*found), warnings, settled


def _observations(readings: Readings, scales: Array, names: tuple[str, ...], time: int | None) -> Observations:
    """The measurements of one unknown after the other. A sensor is an unknown at one place."""
    owners, rows = np.nonzero(np.isfinite(readings.values).T)
    points = readings.points[rows]
    places = np.column_stack([owners, points if time is None else np.delete(points, time, axis=1)])
    sensors = np.unique(places, axis=0, return_inverse=True)[1].ravel()
    logged = time is not None and 5 * (sensors.max() + 1) <= len(rows)
    inputs = dict(zip(names, points.T, strict=True))
    return Observations(readings.values[rows, owners] / scales[owners], inputs, is_series=bool(logged))


def _estimates(model: "_Sensors", candidate: Candidate) -> dict[str, Estimate]:
    found, values = {}, model.parameters(candidate.values)
    derivatives = model.units * np.cosh(candidate.values + model.origins)
    for index, name in enumerate(values):
        interval = candidate.interval(index)
        low, high = (model.parameters(np.full(len(values), end))[name] for end in (interval.low, interval.high))
        found[name] = Estimate(value=values[name], stderr=derivatives[index] * interval.stderr, low=low, high=high)
    return found


def values_at(solution: Discrete, parameters: dict[str, float], points: Array) -> Array:
    """The fields `[points, fields]`."""
    space = solution.system.space
    form, found = space.form, np.empty((len(points), space.shape[0]))
    moved = moved_cuts(form, parameters)
    for rows in chunks(len(points), space.index.size):
        times = np.zeros(len(points[rows])) if form.time is None else points[rows, form.time]
        distinct, which = np.unique(times, return_inverse=True)
        places, products = [which], np.ones(len(times))
        for index, mesh, cuts, actual in zip(form.space, space.meshes, form.cuts, moved, strict=True):
            x = points[rows, index]
            x = actual[0] + (x - actual[0]) % np.ptp(actual) if form.problem.axes[index].periodic else x
            first, values, _ = basis(mesh.knots, mesh.degree, np.interp(x, actual, cuts) if actual is not cuts else x)
            shape = (len(times), *[1] * (products.ndim - 1), -1)
            places = [
                *(place[..., None] for place in places),
                (first[:, None] + np.arange(mesh.degree + 1)).reshape(shape),
            ]
            products = products[..., None] * values.reshape(shape)
        weights = np.moveaxis(solution.at(distinct), 1, -1)[*places]
        found[rows] = (weights * products[..., None]).reshape(len(times), -1, space.shape[0]).sum(axis=1)
    return found


class _Sensors:
    """What the sensors would read, as a function of the parameters' distance from their guesses in e-folds.

    A guess may be off by decades, as a diffusivity's is, or in its sign, as a source's is. Sinh serves both.
    """

    def __init__(self, outcome: Outcome, readings: Readings, scales: Array, budget: Budget) -> None:
        self.space, self.points, self.budget = outcome.solution.system.space, readings.points, budget
        self.control = replace(outcome.control, stops=outcome.solution.times, fixed=True, tolerance=1e-9)
        self.near = outcome.solution
        self.known, self.scales = np.isfinite(readings.values).T, scales
        self.measured = (readings.values / scales).T[self.known]
        guesses = np.array(list(self.space.form.problem.guesses.values()))
        self.units = np.where(guesses == 0, 1.0, LINEAR_SHARE * np.abs(guesses))
        self.origins = np.arcsinh(guesses / self.units)
        self.anchors: list[tuple[Array, Array, Array]] = []

    def parameters(self, distances: Array) -> dict[str, float]:
        with np.errstate(all="ignore"):
            values = self.units * np.sinh(distances + self.origins)
        return dict(zip(self.space.form.problem.guesses, values.tolist(), strict=True))

    def predicted(self, parameters: dict[str, float]) -> Array:
        try:
            solution = solve_on(self.space, parameters, self.control, self.budget, self.near)
        except LinAlgError:
            return np.nan * self.measured
        values = values_at(solution, parameters, self.points)[:, : len(self.scales)] / self.scales
        return values.T[self.known] + (np.nan if solution.failure else 0.0)

    def _misfit(self, values: Array) -> float:
        return float(np.nan_to_num(np.mean((values - self.measured) ** 2), nan=np.inf))

    def best_decades(self) -> Array:
        """A start from which the readings respond: each guess times ten, or a tenth, while that is no worse."""
        best = self.parameters(np.zeros(len(self.units)))
        lowest = self._misfit(self.predicted(best))
        # A source may have the wrong sign. A conductivity may not be tried with the other.
        partials = [node for integral in self.space.form.integrals for node in integral.partials.values()]
        for name in sorted(best.keys() - names_in(*partials)):
            if (misfit := self._misfit(self.predicted(trial := best | {name: -best[name]}))) < lowest:
                best, lowest = trial, misfit
        for name in best:
            for factor in (10.0, 0.1):
                trial = best
                for _ in range(DECADES):
                    trial = trial | {name: factor * trial[name]}
                    misfit = self._misfit(self.predicted(trial))
                    if misfit > 1.001 * lowest:
                        break
                    if misfit < 0.7 * lowest:
                        best, lowest = trial, misfit
        values = np.array(list(best.values()))
        self.units = np.where(values == 0, 1.0, LINEAR_SHARE * np.abs(values))
        self.origins = np.arcsinh(values / self.units)
        return np.zeros(len(values))

    def __call__(self, distances: Array) -> tuple[Array, Array]:
        for anchor, values, jacobian in reversed(self.anchors):
            if np.abs(distances - anchor).max() < NEAR:
                return values + jacobian @ (distances - anchor), jacobian
        undefined = np.nan * self.measured, np.zeros((len(self.measured), len(distances)))
        # A guess of zero says nothing of the size.
        bounded = self.origins != 0
        if (
            self.anchors
            and min(np.abs(distances - anchor)[bounded].max(initial=0) for anchor, _, _ in self.anchors) > LEAP
        ):
            return undefined
        values = self.predicted(self.parameters(distances))
        if not np.isfinite(values).all():
            return undefined
        if self.anchors and self._misfit(values) > 2 * min(self._misfit(earlier) for _, earlier, _ in self.anchors):
            return values, undefined[1]  # The step will be refused, so its Jacobian would be wasted.
        nudged = [self.predicted(self.parameters(distances + nudge)) for nudge in NUDGE * np.eye(len(distances))]
        if not np.isfinite(nudged).all():
            return undefined
        jacobian = (np.array(nudged) - values).T / NUDGE
        norms = np.linalg.norm(jacobian, axis=0)
        norms[norms < DETERMINED * np.std(self.measured) * np.sqrt(len(values))] = np.inf
        left, strengths, right = np.linalg.svd(jacobian / norms, full_matrices=False)
        jacobian = (left * np.where(strengths > COLLINEAR, strengths, 0)) @ right * np.nan_to_num(norms, posinf=0)
        self.anchors.append((distances, values, jacobian))
        best = ", ".join(f"{name} = {value:.5g}" for name, value in self.parameters(distances).items())
        self.budget.clock.report(Progress("estimating", best))
        return values, jacobian
