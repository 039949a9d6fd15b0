"""A whole family of problems at once: each ranged parameter is one more factor in the product nodes.

The factors are Newton polynomials on Leja's points, and terms are added where the last ones mattered most (Chkifa,
Cohen and Schwab, High-dimensional adaptive sparse polynomial interpolation, 2014). Each term costs one solution.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError

from kanphys.arrays import Array
from kanphys.clock import Progress
from kanphys.pde.galerkin.adaptive import Outcome, Refinement
from kanphys.pde.galerkin.assembly import Space
from kanphys.pde.galerkin.kan import family_terms, flow_times, named_flows, unscaled
from kanphys.pde.galerkin.stepping import Discrete, solve_on

FAMILY_TOLERANCE = 2e-3
"""The default: a design formula is no better than this."""
MOST_DEGREE, MOST_FLOATS = 24, 3e7
TERM_SHARE = 0.07
"""A term below this share of the tolerance gets no successors. At a corner, many such terms add up."""
CHECKS, RETRY = 6, 2.4
"""Fresh solutions check the family. They are coarse, so only this many tolerances between them call for more work."""


@dataclass(frozen=True)
class Family:
    """`weights` `[terms, nodes in time, size]` and `flows` `[terms, times]` on the knots and steps of `outcome`."""

    outcome: Outcome
    weights: Array
    flows: dict[str, Array]
    times: Array
    nodes: list[float]
    degrees: list[tuple[int, ...]]


def single(outcome: Outcome) -> Family:
    """One solution as a family without parameters."""
    times = flow_times(outcome.solution)
    flows = {name: flow[None] for name, flow in named_flows(outcome.solution, times).items()}
    return Family(outcome, outcome.solution.weights[None], flows, times, [], [()])


def leja_points(count: int) -> list[float]:
    """From 0 on, each point of [-1, 1] is the one whose distances to those before have the largest product."""
    grid, points = np.linspace(1, -1, 2001), [0.0]
    while len(points) < count:
        points.append(float(grid[np.abs(grid[:, None] - points).prod(axis=1).argmax()]))
    return points


def solve_family(refinement: Refinement, tolerance: float) -> Family:
    """The family over the problem's ranges. Its errors are the worst found at corners and at points between nodes."""
    problem, generator = refinement.problem, np.random.default_rng(0)
    count = len(problem.ranges)
    alternating = (-1.0) ** np.arange(count)
    extremes = np.unique([np.ones(count), -np.ones(count), alternating, -alternating], axis=0)
    outcome = refinement.run(problem.reference, tolerance)
    if outcome.solution.failure:
        return replace(single(outcome), nodes=[0.0], degrees=[(0,) * count])
    for _ in range(3):
        outcomes = [outcome]
        for corner in extremes:
            outcomes.append(refinement.run(_parameters(refinement, corner), tolerance, outcomes[-1]))
        interpolant = _Interpolant(refinement, outcomes, tolerance)
        interpolant.grow()
        trials = np.vstack(
            [generator.choice([-1.0, 1.0], (CHECKS // 2, count)), generator.uniform(-1, 1, (CHECKS, count))]
        )
        checked, worst = interpolant.checked(trials)
        if checked.relative < RETRY * tolerance or refinement.budget.stopped or checked.solution.failure:
            break
        outcome, extremes, tolerance = outcomes[-1], worst[None], tolerance / 2
    flows = {name: np.array([term[name] for term in interpolant.flows]) for name in interpolant.flows[0]}
    return Family(
        checked, np.array(interpolant.weights), flows, interpolant.times, interpolant.nodes, interpolant.degrees
    )


def _parameters(refinement: Refinement, shares: Array) -> dict[str, float]:
    ranges = refinement.problem.ranges.items()
    return {name: float(unscaled(ends, np.array(share))) for (name, ends), share in zip(ranges, shares, strict=True)}


class _Interpolant:
    """The surplus of each term: what its solution adds to the terms before it."""

    def __init__(self, refinement: Refinement, outcomes: list[Outcome], tolerance: float) -> None:
        self.refinement, self.outcomes, self.tolerance = refinement, outcomes, tolerance
        self.last = last = next(outcome for outcome in reversed(outcomes) if not outcome.solution.failure)
        self.space, stops = last.solution.system.space, last.control.stops
        if refinement.form.time is not None:
            stops = np.unique(np.concatenate([outcome.solution.times for outcome in outcomes]))
            stops = stops[np.diff(stops, append=np.inf) > 1e-12 * np.abs(stops).max()]
            stops = stops if stops[0] <= last.control.stops[0] < stops[1] else stops[::-1]
        self.control = replace(
            last.control, stops=stops, fixed=True, tolerance=tolerance * (0.3 if len(stops) == 1 else 1e-3)
        )
        self.nodes, self.degrees = leja_points(MOST_DEGREE + 1), list[tuple[int, ...]]()
        self.weights, self.flows, self.failure = list[Array](), list[dict[str, Array]](), ""
        self.centre = self._solved(np.zeros(len(refinement.problem.ranges)))
        self.frame = replace(self.centre, times=stops)
        self.times = flow_times(self.frame)

    def _solved(self, shares: Array, space: Space | None = None) -> Discrete:
        parameters = _parameters(self.refinement, shares)
        control = replace(self.last.control, stops=self.control.stops) if space else self.control
        near = self.last.solution
        try:
            solution = solve_on(space or self.space, parameters, control, self.refinement.budget, near)
        except LinAlgError:
            solution = replace(self.last.solution, failure="two faces cross")
        if solution.failure and not self.failure:
            self.failure = f"{solution.failure} for " + ", ".join(
                f"{name} = {at:.4g}" for name, at in parameters.items()
            )
        return solution

    def _at(self, shares: Array) -> tuple[Array, dict[str, Array]]:
        terms = family_terms(self.nodes, self.degrees, shares[None])[0]
        used = np.flatnonzero(terms)
        flows = {name: sum(terms[term] * self.flows[term][name] for term in used) for name in self.flows[0]}
        return sum(terms[term] * self.weights[term] for term in used), flows  # type: ignore[return-value]

    def _add(self, degrees: tuple[int, ...]) -> float:
        """Add a term, and return its size against the solution at its own nodes."""
        shares = np.array(self.nodes)[list(degrees)]
        solution = self._solved(shares) if self.degrees else self.centre
        if solution.failure and self.degrees:
            return 0.0
        weights, flows = solution.vectors(self.frame.nodes), named_flows(solution, self.times)
        known, known_flows = self._at(shares) if self.degrees else (0 * weights, dict.fromkeys(flows, 0.0))
        self.degrees.append(degrees)
        self.weights.append(weights - known)
        self.flows.append({name: flow - known_flows[name] for name, flow in flows.items()})
        sizes = [self._flow_share(self.flows[-1], flows)]
        for unknown, extent in enumerate(self.last.ranges):
            own = self.space.fields == unknown
            sizes.append(np.abs(self.weights[-1][:, own]).max() / max(np.ptp(weights[:, own]), 1e-3 * extent))
        return max(sizes)

    def _flow_share(self, differences: dict[str, Array], flows: dict[str, Array]) -> float:
        """Of steady flows. One that passes through zero is judged by its usual size."""
        names = flows.keys() - self.refinement.comparison.unbounded if not len(self.times) else ()
        floor = 1e-2 * max((abs(term[name][0]) for name in names for term in self.flows), default=0.0) + 1e-300
        return max((abs(differences[name][0]) / max(abs(flows[name][0]), floor) for name in names), default=0.0)

    def grow(self) -> None:
        origin = (0,) * len(self.refinement.problem.ranges)
        self._add(origin)
        open_terms, closed = {origin: np.inf}, set[tuple[int, ...]]()
        while open_terms and not self.failure and len(self.weights) * self.weights[0].size < MOST_FLOATS:
            term = max(open_terms, key=open_terms.__getitem__)
            if (size := open_terms.pop(term)) < TERM_SHARE * self.tolerance:
                break
            closed.add(term)
            self.refinement.budget.clock.report(
                Progress("spanning the ranges", f"{len(self.degrees)} terms, {size:.1e}")
            )
            for successor in _neighbours(term, 1):
                if max(successor) <= MOST_DEGREE and closed.issuperset(_neighbours(successor, -1)):
                    size = self._add(successor)
                    # The first node may miss a dependence by symmetry, so every parameter gets a second.
                    open_terms[successor] = np.inf if sum(successor) == 1 else size

    def checked(self, trials: Array) -> tuple[Outcome, Array]:
        """The outcome with the whole family's errors, from coarse solutions at `trials`, and the worst trial."""
        refinement, coarse = self.refinement, Space(self.refinement.form, self.last.meshes)
        errors = np.max([outcome.errors for outcome in self.outcomes], axis=0)
        shares = [max(outcome.relative for outcome in self.outcomes)]
        for trial in trials if not self.failure else ():
            rough, (weights, flows) = self._solved(trial, coarse), self._at(trial)
            differences, ranges, _ = refinement.comparison.compare(
                replace(self.frame, weights=weights), rough, self.last.control
            )
            gaps = {name: flow - flows[name] for name, flow in named_flows(rough, self.times).items()}
            errors = np.maximum(errors, differences)
            shares.append(
                max((differences / np.maximum(ranges, 0.01 * self.last.ranges)).max(), self._flow_share(gaps, flows))
            )
        failure = self.failure or next((o.solution.failure for o in self.outcomes if o.solution.failure), "")
        solution = replace(self.frame, weights=self.weights[0], failure=failure)
        ranges = np.max([outcome.ranges for outcome in self.outcomes], axis=0)
        outcome = replace(self.last, solution=solution, errors=errors, ranges=ranges, flow_error=max(shares))
        return outcome, trials[max(int(np.argmax(shares)) - 1, 0)]


def _neighbours(degrees: tuple[int, ...], step: int) -> Iterator[tuple[int, ...]]:
    for axis, degree in enumerate(degrees):
        if degree + step >= 0:
            yield (*degrees[:axis], degree + step, *degrees[axis + 1 :])
