"""Knots and steps, refined until two solutions agree.

Each cycle solves on a mesh, and again with every interval split and with shorter steps in time. Their difference
estimates the error. What the coarser mesh cannot hold of the finer solution says where to refine, along each coordinate
(the reference solution of Demkowicz, Computing with hp-Adaptive Finite Elements, 2006).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Progress
from kanphys.pde.galerkin.assembly import Space, band_shape
from kanphys.pde.galerkin.comparison import Comparison
from kanphys.pde.galerkin.knots import Mesh
from kanphys.pde.galerkin.start import EDGE_RATIO, MOST_INTERVALS, first_control, first_mesh, with_ranges
from kanphys.pde.galerkin.stepping import Budget, Control, Discrete, factor_cost, solve_on
from kanphys.pde.galerkin.weak_form import WeakForm

TOLERANCES = {0: 1e-7, 1: 1e-6, 2: 2e-4, 3: 4e-3}
TOLERANCES_IN_TIME = {0: 1e-7, 1: 1e-4, 2: 1e-3, 3: 4e-3}
"""Of the range: far below what materials are known to, and reached in about a second."""
LONG_LOG, LOG_TOLERANCE = 500, 1e-3
"""Each row of a log starts a boundary layer, so for this many the tolerance is about that of a sensor."""
BAND_FLOATS = 8e7
"""The largest matrix: 640 MB."""
MOST_PRODUCTS = 3e6
"""Of splines in three coordinates, where only their weights are held and no matrix."""
MOST_CYCLES, MOST_FAILURES = 24, 3
STEP_RATIO = 10.0
"""The finer solution's steps may err this much less than the coarser one's."""
GOOD_ENOUGH, DEAR_CYCLE, DEAR_FLOATS = 2.5e-3, 1.5, 2e6
"""Below this error refinement ends once a cycle takes so many nominal seconds, or weights."""
SLOW, SLOWEST = 0.6, 0.75
"""Ratios of successive differences: above the first, refinement is widened; the second is the most that is assumed."""


@dataclass(frozen=True)
class Outcome:
    """A `solution`, and the `meshes` and `control` of the coarser one that it was compared with.

    `errors` and `ranges` are per unknown. `flow_error` is a share of the largest flow; `history` has the relative
    error after each cycle.
    """

    solution: Discrete
    meshes: Sequence[Mesh]
    control: Control
    errors: Array
    ranges: Array
    flow_error: float = 0.0
    history: list[float] = field(default_factory=list)

    @property
    def relative(self) -> float:
        """The largest error as a share of its range."""
        return max(float((self.errors / self.ranges).max()), self.flow_error)


def default_tolerance(form: WeakForm) -> float:
    if form.time is None:
        return TOLERANCES[len(form.space)]
    return max(TOLERANCES_IN_TIME[len(form.space)], LOG_TOLERANCE * (len(form.features[form.time].kinks) > LONG_LOG))


class Refinement:
    """The adaptive solution of one weak form. A `thrifty` one settles for less than its tolerance if that is dear."""

    def __init__(self, form: WeakForm, budget: Budget, thrifty: bool = True) -> None:
        self.form, self.problem, self.budget, self.thrifty = form, form.problem, budget, thrifty
        self.count, self.comparison = len(form.problem.unknowns), Comparison(form, budget)

    def run(self, parameters: Mapping[str, float], tolerance: float, earlier: Outcome | None = None) -> Outcome:
        """The best solution that the budget allows, going on from the meshes of an `earlier` one."""
        meshes = (
            earlier.meshes
            if earlier
            else [first_mesh(self.form, axis, self.comparison.corners) for axis in range(len(self.form.space))]
        )
        control = earlier.control if earlier else first_control(self.form, self.budget, meshes, parameters, tolerance)
        best, history, failures, before = None, list[float](), 0, math.inf
        for _ in range(MOST_CYCLES):
            near, spent = best or earlier, self.budget.spent
            coarse, fine = self._pair(meshes, parameters, control, near.solution if near else None)
            if fine.failure:
                if best is None or best.solution.failure:
                    unchecked, scales = replace(coarse, failure=fine.failure), control.scales[: self.count]
                    best = Outcome(unchecked, meshes, control, np.inf * scales, scales)
                failures, meshes = failures + 1, [mesh.split() for mesh in meshes]
                if self.budget.stopped or failures == MOST_FAILURES or not meshes or not self._fits(meshes):
                    break
                continue
            differences, ranges, indicators = self.comparison.compare(fine, coarse, control)
            flow_difference = self.comparison.flow_difference(fine, coarse, ranges)
            difference = max(float((differences / ranges).max()), flow_difference, 1e-300)
            # The rest of a geometric series, which is long where a singularity slows the convergence.
            ratio, before = min(difference / before, SLOWEST) if history else 0.5, difference
            rest = max(ratio / (1 - ratio), 0.5)
            outcome = Outcome(fine, meshes, control, rest * differences, ranges, rest * flow_difference)
            best = outcome if best is None or outcome.relative < 3 * best.relative else best
            history.append(outcome.relative)
            size = f"{fine.system.space.size:,} weights"
            self.budget.clock.report(Progress("refining the splines", f"{size}, error {outcome.relative:.1e}"))
            stalled = len(history) > 5 and min(history[-4:]) > 0.8 * min(history[:-4])
            dear = self.thrifty and (self.budget.spent - spent > DEAR_CYCLE or fine.weights.size > DEAR_FLOATS)
            if outcome.relative <= tolerance or ((stalled or dear) and best.relative < GOOD_ENOUGH):
                break
            worst = max((float(values.max()) for values in indicators), default=0.0)
            control = with_ranges(self.form, control, fine, ranges, parameters)
            if self.form.time is not None and worst < 0.2 * difference and difference > 100 * control.tolerance:
                # The errors of single steps have been amplified, so a tighter tolerance would not find the guilty ones.
                control = replace(control, stops=fine.times)
            else:
                control = self._tightened(control, worst / difference, tolerance / difference)
            if (refined := self._refined(meshes, indicators, difference, tolerance, slow=ratio > SLOW)) is None:
                break
            meshes = refined
        assert best is not None
        return replace(best, history=history)

    def _pair(
        self, meshes: Sequence[Mesh], parameters: Mapping[str, float], control: Control, near: Discrete | None
    ) -> tuple[Discrete, Discrete]:
        """The solutions on `meshes` and on their halves. The second has the failure of either."""
        coarse = solve_on(Space(self.form, meshes), parameters, control, self.budget, near)
        finer = [mesh.split() for mesh in meshes]
        if coarse.failure or not self._fits(finer):
            return coarse, replace(coarse, failure=coarse.failure or "it is too large for a second solution")
        careful = replace(control, tolerance=control.tolerance / (EDGE_RATIO if self.form.separable else STEP_RATIO))
        if self.form.time is not None:
            # Every step is halved: while a growing solution is still tiny, neither tolerance would see its error.
            halves = np.interp(np.arange(2 * len(coarse.times) - 1) / 2, np.arange(len(coarse.times)), coarse.times)
            careful = replace(careful, stops=halves)
        return coarse, solve_on(Space(self.form, finer), parameters, careful, self.budget, coarse)

    def _tightened(self, control: Control, explained: float, wanted: float) -> Control:
        """What the knots have not `explained` of the error is put down to the steps, or to the choice of edges."""
        if explained > 0.5:
            return control
        factor = 1 / 2 if explained > 0.2 or self.form.separable else min(max(wanted, 1 / 30), 1 / 4)
        return replace(control, tolerance=max(factor * control.tolerance, 1e-10))

    def _fits(self, meshes: Sequence[Mesh]) -> bool:
        size, bandwidth = band_shape(self.form, meshes)
        if self.form.separable:
            return size < MOST_PRODUCTS
        cholesky = self.form.symmetric and self.form.time is None
        copies = 1 if cholesky else 3 if self.form.time is None else 18
        affordable = factor_cost(size, bandwidth, cholesky) < self.budget.limit - self.budget.spent
        short = all(len(mesh.points) < 2 * MOST_INTERVALS for mesh in meshes)
        return affordable and short and copies * size * bandwidth < BAND_FLOATS

    def _refined(
        self, meshes: Sequence[Mesh], indicators: Sequence[Array], difference: float, tolerance: float, *, slow: bool
    ) -> list[Mesh] | None:
        """The meshes with their worst intervals split, the very worst twice, or with as many as fit.

        The farther the goal, and the slower the progress, the more are taken.
        """
        worst = max((float(values.max()) for values in indicators), default=0.0)
        share = 0.01 * min(10 * worst / difference, 1) if slow else min(max(tolerance / difference, 0.02), 0.3)
        harmless = tolerance * (0.7 if worst > 2 * tolerance else 0.5 if self.form.separable else 0.01)
        threshold = max(share * worst, min(harmless, worst))
        if slow and worst < 0.5 * difference:
            # An error that no interval owns up to has spread from a singular point.
            indicators = [np.where(m.beside_sharp, 100 * worst, own) for m, own in zip(meshes, indicators, strict=True)]
        while True:
            refined = []
            for mesh, values in zip(meshes, indicators, strict=True):
                once = mesh.split(values >= threshold)
                parents = np.searchsorted(mesh.points, once.points[1:]) - 1
                twice = (values[parents] > 20 * threshold) & (len(meshes) == 1)
                refined.append(once.split(twice | ((values[parents] > 4 * threshold) & once.beside_sharp)))
            if self._fits([mesh.split() for mesh in refined]):
                return refined
            if (threshold := 2 * threshold) > worst / 2 or not threshold:
                return None
