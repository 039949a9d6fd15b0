"""Knots placed from the problem's formulas, then refined until two solutions agree.

Each cycle solves on a mesh, and again with every interval split and with shorter steps in time. Their difference
estimates the error. What the coarser mesh cannot hold of the finer solution says where to refine, along each coordinate
(the reference solution of Demkowicz, Computing with hp-Adaptive Finite Elements, 2006).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Progress
from kanphys.formula.tree import number
from kanphys.pde.calculus import derivative, replaced
from kanphys.pde.checks import stated_values
from kanphys.pde.galerkin.assembly import Space, band_shape
from kanphys.pde.galerkin.knots import Mesh, along, design
from kanphys.pde.galerkin.stepping import Budget, Control, Discrete, factor_cost, solve_on
from kanphys.pde.galerkin.weak_form import PENALTY, Integral, WeakForm, merged
from kanphys.pde.problem import REGION, TIME_NAMES
from kanphys.pde.scan import Features, features_of, scan

DEGREES = {0: 3, 1: 3, 2: 3, 3: 2}
INTERVALS = {0: 0, 1: 12, 2: 4, 3: 3}
"""Along each coordinate of the first mesh, by the number of space coordinates."""
TOLERANCES = {0: 1e-7, 1: 1e-6, 2: 2e-4, 3: 4e-3}
TOLERANCES_IN_TIME = {0: 1e-7, 1: 1e-4, 2: 1e-3, 3: 4e-3}
"""Of the range: far below what materials are known to, and reached in about a second."""
LONG_LOG, LOG_TOLERANCE = 500, 1e-3
"""Each row of a log starts a boundary layer, so for this many the tolerance is about that of a sensor."""
BAND_FLOATS = 8e7
"""The largest matrix: 640 MB."""
MOST_PRODUCTS = 3e6
"""Of splines in three coordinates, where only their weights are held and no matrix."""
MOST_INTERVALS, MOST_CYCLES, MOST_FAILURES = 3000, 24, 3
CORNER_RADIUS, SHOCK_TIMES = 0.01, {0: 1e-3, 1: 1e-3, 2: 1e-2, 3: 2e-2}
"""Errors fade out within these shares of the domain and of the time left, where conditions disagree."""
STEP_RATIO, EDGE_RATIO = 10.0, 1.7
"""The finer solution's steps, or its choice of edges, may err this much less than the coarser one's."""
GOOD_ENOUGH, DEAR_CYCLE, DEAR_FLOATS = 2.5e-3, 1.5, 2e6
"""Below this error refinement ends once a cycle takes so many nominal seconds, or weights."""
SLOW, SLOWEST = 0.6, 0.75
"""Ratios of successive differences: above the first, refinement is widened; the second is the most that is assumed."""
CHUNK_FLOATS = 2e6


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


def seeds(features: Features, low: float, high: float) -> Array:
    """The knots that the formulas ask for: closing in on each narrow peak, and evenly where one moves."""
    places = [np.array(sorted(features.crossings)[:: len(features.crossings) // 24 + 1])]
    centres = np.array(sorted(features.peaks))
    reaches = np.diff(centres, prepend=2 * low - centres[:1], append=2 * high - centres[-1:]) / 2
    for index, centre in enumerate(centres):
        distances = features.peaks[centre] * np.array([1, 2, *4.0 ** np.arange(1, 20)])
        places += [centre - distances[distances < 0.7 * reaches[index]]]
        places += [centre + distances[distances < 0.7 * reaches[index + 1]]]
    if features.ridge < math.inf:
        places.append(np.linspace(low, high, min(math.ceil((high - low) / (4 * features.ridge)), MOST_INTERVALS) + 1))
    return np.concatenate(places)


def _joined(kept: Array, more: Sequence[float] | Array, gap: float) -> Array:
    """`kept`, and those of `more` that lie between its ends and no closer than `gap` to any other."""
    new = merged(np.array(more, dtype=float), gap)
    new = new[(kept[0] < new) & (new < kept[-1])]
    after = np.searchsorted(kept, new)
    return np.union1d(kept, new[np.minimum(kept[after] - new, new - kept[after - 1]) > gap])


class Refinement:
    """The adaptive solution of one weak form. A `thrifty` one settles for less than its tolerance if that is dear."""

    def __init__(self, form: WeakForm, budget: Budget, thrifty: bool = True) -> None:
        self.form, self.problem, self.budget, self.thrifty = form, form.problem, budget, thrifty
        self.count = len(form.problem.unknowns)

    def run(self, parameters: Mapping[str, float], tolerance: float, earlier: Outcome | None = None) -> Outcome:
        """The best solution that the budget allows, going on from the meshes of an `earlier` one."""
        meshes = earlier.meshes if earlier else [self._first_mesh(axis) for axis in range(len(self.form.space))]
        control = earlier.control if earlier else self._first_control(meshes, parameters, tolerance)
        best, history, failures, before = None, list[float](), 0, math.inf
        for _ in range(MOST_CYCLES):
            near, spent = best or earlier, self.budget.spent
            coarse, fine = self._pair(meshes, parameters, control, near.solution if near else None)
            if fine.failure:
                if best is None or best.solution.failure:
                    unchecked, scales = replace(coarse, failure=fine.failure), control.scales[: self.count]
                    best = Outcome(unchecked, meshes, control, np.inf * scales, scales)
                failures, meshes = failures + 1, [mesh.split() for mesh in meshes]
                if self.budget.stopped or failures == MOST_FAILURES or not self._fits(meshes):
                    break
                continue
            differences, ranges, indicators = self.compare(fine, coarse, control)
            flow_difference = self._flow_difference(fine, coarse, ranges)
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
            control = self._with_ranges(control, fine, ranges, parameters)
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
        return coarse, solve_on(Space(self.form, finer), parameters, careful, self.budget, coarse)

    def _tightened(self, control: Control, explained: float, wanted: float) -> Control:
        """What the knots have not `explained` of the error is put down to the steps, or to the choice of edges."""
        if explained > 0.5:
            return control
        factor = 1 / 2 if explained > 0.2 or self.form.separable else min(max(wanted, 1 / 30), 1 / 4)
        return replace(control, tolerance=max(factor * control.tolerance, 1e-11))

    def _first_mesh(self, axis: int) -> Mesh:
        form, index, dimensions = self.form, self.form.space[axis], len(self.form.space)
        coordinate, features, cuts = self.problem.axes[index], form.features[index], form.cuts[axis]
        gap = 1e-10 * coordinate.length
        breaks = _joined(cuts, list(features.breaks), gap)
        sharp = _joined(cuts, list(features.peaks), gap)[1:-1]
        # A face has a boundary layer early in time, or where two materials meet in it.
        layered = [face for face in form.faces if form.time is not None or np.ptp(face.regions[face.cells])]
        ends = [face.at[axis][0] for face in layered if axis in face.at]
        corners = [end for box in self.corners for end in box[axis] if box[axis][0] == box[axis][1]]
        sharp = np.unique([*sharp, *cuts[ends], *corners])
        (low, high), outwards = coordinate.span, coordinate.length * 4.0 ** np.arange(-1, 10)
        places = [*seeds(features, low, high), low, high, *(low - outwards), *(high + outwards)]
        mesh = Mesh(_joined(breaks, places, gap), breaks, sharp, DEGREES[dimensions])
        widest = 1.001 * coordinate.length / INTERVALS[dimensions]
        while (wide := (mesh.widths > widest) & (mesh.points[1:] > low) & (mesh.points[:-1] < high)).any():
            mesh = mesh.split(wide)
        for _ in range(3 if (dimensions == 1 and form.time is not None) or form.separable else 1):
            mesh = mesh.split(mesh.beside_sharp)
        return mesh

    def _first_control(self, meshes: Sequence[Mesh], parameters: Mapping[str, float], tolerance: float) -> Control:
        """In time, a pilot run on steps that are not controlled says how large the fields get."""
        form, stated = self.form, [stated_values(self.problem, unknown) for unknown in range(self.count)]
        spans = [(np.ptp(values) or np.abs(values).max()) if len(values) else 0.0 for values in stated]
        scales = np.array([span or 1.0 for span in spans] + [np.inf] * len(form.waves))
        if form.time is None:
            return Control(np.zeros(1), scales, tolerance / EDGE_RATIO)
        axis, features = self.problem.axes[form.time], form.features[form.time]
        start, gap = self.problem.faces(form.time)[0].at[form.time], 1e-10 * np.abs(axis.span).max()
        ends = np.array([start, axis.view[1]] if start == axis.low else [axis.view[0], start])
        ends = np.array(axis.span) if axis.finite else ends
        jumps = _joined(ends, [*features.jumps], gap)[1:-1].tolist()
        stops = _joined(_joined(ends, jumps, gap), [*features.breaks], gap)
        stops = _joined(stops, seeds(features, *ends), gap)
        stops = _joined(stops, np.linspace(*ends, 17), (ends[1] - ends[0]) / 64)
        order = slice(None, None, 1 if start == ends[0] else -1)
        control = Control(stops[order], scales, 1e-3, fixed=True)
        pilot = solve_on(Space(form, meshes), parameters, control, self.budget)
        fixing = [condition for condition in self.problem.conditions if self.problem.used(condition) == {()}]
        fixed = features_of(self.problem, fixing, parameters)
        starts_rough = (
            pilot.mismatch > 3 * tolerance or pilot.failure or any(fixed[index].jumps for index in form.space)
        )
        starts_rough = starts_rough or any(condition.within for condition in self.problem.faces(form.time))
        instants = [start, *jumps[order], control.stops[-1]] if fixed[form.time].jumps else [start, control.stops[-1]]
        shocks = dict(zip(instants, SHOCK_TIMES[len(form.space)] * np.abs(np.diff(instants)), strict=False))
        # Whatever happens soon after a shock is not to be forgiven with it.
        breaks = np.array([*features.breaks, math.inf])
        soon = {time: np.abs(breaks - time)[np.abs(breaks - time) > 1e3 * gap].min() / 10 for time in shocks}
        shocks = {time: min(length, soon[time]) for time, length in shocks.items() if time != start or starts_rough}
        control = Control(control.stops, scales, 2 * tolerance, shocks=shocks)
        fields = pilot.system.space.fields
        ranges = np.array([np.ptp(pilot.weights[:, fields == unknown]) for unknown in range(self.count)])
        usable = (ranges > 1e-9 * np.abs(form.levels)) & (not pilot.failure)
        return self._with_ranges(control, pilot, np.where(usable, ranges, scales[: self.count]), parameters)

    def _with_ranges(
        self, control: Control, solution: Discrete, ranges: Array, parameters: Mapping[str, float]
    ) -> Control:
        """`control` for fields of these ranges, with the narrow features that materials have within them."""
        known = {name: number(value) for name, value in parameters.items()}
        roots, bands = [replaced(pde.residual, known) for pde in self.problem.pdes], {}
        for unknown, name in enumerate(self.problem.unknowns if self.form.time is not None else ()):
            values = solution.weights[:, solution.system.space.fields == unknown]
            if not self.form.linear and np.ptp(values) > 0:
                found = scan(roots, {name: (values.min(), values.max())}, self.problem.tables)[name]
                # The rows of a long table are a smooth curve's, and no narrow feature.
                if 0 < len(narrow := found.bands(np.ptp(values))) <= 12:
                    bands[unknown] = narrow
        return replace(control, scales=np.array([*ranges, *control.scales[self.count :]]), bands=bands)

    @cached_property
    def corners(self) -> list[Array]:
        """The boxes `[coordinates, 2]` in which faces with different fixed values touch."""
        return [box for box, _ in self._disagreements]

    @cached_property
    def unbounded(self) -> set[str]:
        """The named conditions that end in such a corner. The flow through them is infinite."""
        return {name for _, names in self._disagreements for name in names if name}

    @cached_property
    def _disagreements(self) -> list[tuple[Array, set[str]]]:
        form, patches = self.form, []
        for face in form.faces:
            for cell in np.argwhere(face.cells) if face.fix else ():
                ends = [[face.at[a][0]] * 2 if a in face.at else [i, i + 1] for a, i in enumerate(cell)]
                box = np.array([cuts[pair] for cuts, pair in zip(form.cuts, ends, strict=True)])
                patches += [(face, tuple(cell), box, unknown) for unknown in face.names]
        found = []
        for first, second in combinations(patches, 2):
            shared = np.column_stack([np.maximum(first[2], second[2])[:, 0], np.minimum(first[2], second[2])[:, 1]])
            if first[3] == second[3] and (shared[:, 0] <= shared[:, 1]).all():
                values = [self._fixed_value(*patch, shared) for patch in (first, second)]
                stated = np.abs(stated_values(self.problem, first[3]) - self.form.levels[first[3]])
                if (np.abs(values[0] - values[1]) > 1e-4 * stated.max(initial=0) + 1e-12 * np.abs(values[0])).any():
                    found.append((shared, {first[0].names[first[3]], second[0].names[first[3]]}))
        return found

    def _fixed_value(self, face: Integral, cell: tuple[int, ...], box: Array, unknown: int, shared: Array) -> Array:
        """The value that a face has next to `shared`, at a few places along it and in time."""
        shares, form = np.array([0.21, 0.58, 0.93]), self.form
        points = shared[:, :1] + np.diff(shared) * shares
        points += 1e-9 * (box.mean(axis=1, keepdims=True) - points)
        values = {axis.name: np.interp(shares, [0, 1], axis.span) for axis in self.problem.axes}
        values |= {self.problem.axes[index].name: row for index, row in zip(form.space, points, strict=True)}
        values |= {name: form.levels[jet.field % self.count] * (not jet.rate) for name, jet in face.inputs.items()}
        values |= {**self.problem.reference, REGION: face.regions[cell]}
        node, name = face.terms[unknown, None], self.problem.unknowns[unknown]
        slope = self.problem.evaluate(derivative(node, name), values)
        return form.levels[unknown] - self.problem.evaluate(node, values) / np.where(slope == 0, PENALTY, slope)

    def importance(self, coordinates: Sequence[Array]) -> Array:
        """How much an error counts at points in space: not outside the domain, and little at corners or far away."""
        form, factors = self.form, []
        for index, values in zip(form.space, coordinates, strict=True):
            axis = self.problem.axes[index]
            factors.append((1 + np.abs(values - values.clip(*axis.span)) / axis.length) ** -2)
        lengths = [self.problem.axes[index].length for index in form.space]
        for box in self.corners:
            gaps = [
                (values - values.clip(*ends)) / length
                for values, ends, length in zip(coordinates, box, lengths, strict=True)
            ]
            factors.append(np.minimum(sum(gap**2 for gap in gaps) / CORNER_RADIUS**2, 1) ** 2)
        solid = self.problem.region_at(dict(zip(form.space, coordinates, strict=True))) >= 0
        return reduce(np.multiply, factors, solid * 1.0)

    @staticmethod
    def importance_in_time(times: Array, control: Control) -> Array:
        importance, sign = np.ones(len(times)), np.sign(control.stops[-1] - control.stops[0])
        for shock, length in control.shocks.items():
            age = sign * (times - shock)
            importance *= np.where(age < 0, 1, np.minimum(age / length, 1) ** 4)
        return importance

    def samples(self, solution: Discrete) -> tuple[list[Array], Array]:
        """Two points in each interval along each space coordinate, with one on either side of a cut, and times."""
        lines, times = [], solution.times
        for mesh, cuts in zip(solution.system.space.meshes, self.form.cuts, strict=True):
            ends = (mesh.points[1:] - 1e-6 * mesh.widths)[np.isin(mesh.points[1:], cuts)]
            lines.append(np.union1d(mesh.points[:-1, None] + mesh.widths[:, None] * [1e-6, 0.5], ends))
        return lines, np.concatenate([times, (times[1:] + times[:-1]) / 2])

    def compare(self, fine: Discrete, coarse: Discrete, control: Control) -> tuple[Array, Array, list[Array]]:
        """Each unknown's largest difference and its range, and the coarse intervals' shares in the error."""
        lines, times = self.samples(fine)
        pairs = list(zip(fine.system.space.meshes, coarse.system.space.meshes, strict=True))
        of_fine = [design(mesh.knots, mesh.degree, line) for (mesh, _), line in zip(pairs, lines, strict=True)]
        of_coarse = [design(mesh.knots, mesh.degree, line) for (_, mesh), line in zip(pairs, lines, strict=True)]
        lost = [
            own - other @ rough.interpolation(mesh)
            for own, other, (mesh, rough) in zip(of_fine, of_coarse, pairs, strict=True)
        ]
        in_space, in_time = self.importance(np.ix_(*lines)), self.importance_in_time(times, control)
        differences, low, high = np.zeros(self.count), np.full(self.count, np.inf), np.full(self.count, -np.inf)
        indicators = [np.zeros((self.count, len(line))) for line in lines]

        def on_grid(weights: Array, matrices: Sequence[Array]) -> Array:
            for axis, matrix in enumerate(matrices, start=2):
                weights = along(matrix, weights, axis)
            return weights

        others = (0, *range(2, 2 + len(lines)))
        for rows in chunks(len(times), in_space.size * self.count):
            weights, importance = (
                fine.at(times[rows])[:, : self.count],
                np.multiply.outer(in_time[rows, None], in_space),
            )
            values, rough = on_grid(weights, of_fine), on_grid(coarse.at(times[rows])[:, : self.count], of_coarse)
            differences = np.maximum(differences, (importance * np.abs(values - rough)).max(others))
            low = np.minimum(low, values.min(others, where=importance > 0.5, initial=np.inf))
            high = np.maximum(high, values.max(others, where=importance > 0.5, initial=-np.inf))
            for axis in range(len(lines)):
                left = importance * np.abs(on_grid(weights, [*of_fine[:axis], lost[axis], *of_fine[axis + 1 :]]))
                indicators[axis] = np.maximum(indicators[axis], left.max(tuple(set(others) - {axis + 2})))
        self.budget.spent += 1e-8 * len(times) * in_space.size * self.count * (2 + len(lines))
        ranges = np.maximum(high - low, 1e-5 * np.maximum(np.abs(low), np.abs(high)) + 1e-300)
        by_interval = [
            np.maximum.reduceat((values / ranges[:, None]).max(axis=0), np.searchsorted(line, rough.points[:-1]))
            for values, line, (_, rough) in zip(indicators, lines, pairs, strict=True)
        ]
        return differences, ranges, by_interval

    def _flow_difference(self, fine: Discrete, coarse: Discrete, ranges: Array) -> float:
        """Between steady flows, as a share of the largest that their unknown has."""
        periodic = any(self.problem.axes[index].name in TIME_NAMES for index in self.form.space)
        if self.form.time is not None or periodic or (ranges < 2e-5 * np.abs(fine.weights).max()).all():
            return 0.0
        close, rough = (one.system.inflows(one.times, one.weights, 0 * one.weights) for one in (fine, coarse))
        owners = {name: unknown for face in self.form.faces for unknown, name in face.names.items()}
        worst = 0.0
        for name in close.keys() - self.unbounded:
            gross = max(np.abs(flow).sum() for other, flow in close.items() if owners[other] == owners[name])
            worst = max(worst, abs(close[name].sum() - rough[name].sum()) / (gross + 1e-300))
        return worst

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


def chunks(count: int, floats_each: int) -> Iterator[slice]:
    """Slices of `count` rows that are small enough to stay near the cache."""
    rows = max(int(CHUNK_FLOATS / floats_each), 1)
    return (slice(start, start + rows) for start in range(0, count, rows))
