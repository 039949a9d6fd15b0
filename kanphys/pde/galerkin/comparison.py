"""The difference between two solutions, where it counts, and which intervals are to blame for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.pde.calculus import derivative
from kanphys.pde.checks import stated_values
from kanphys.pde.galerkin.knots import along, design
from kanphys.pde.galerkin.stepping import Budget, Control, Discrete
from kanphys.pde.galerkin.weak_form import PENALTY, Integral, WeakForm
from kanphys.pde.problem import REGION, TIME_NAMES

CORNER_RADIUS = 0.01
"""Errors fade out within this share of the domain around a corner where fixed values disagree."""
CHUNK_FLOATS = 2e6


class Comparison:
    """Compares solutions of one weak form."""

    def __init__(self, form: WeakForm, budget: Budget) -> None:
        self.form, self.problem, self.budget, self.count = form, form.problem, budget, len(form.problem.unknowns)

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
        return reduce(np.multiply, factors, solid.astype(np.float64))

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

    def flow_difference(self, fine: Discrete, coarse: Discrete, ranges: Array) -> float:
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


def chunks(count: int, floats_each: int) -> Iterator[slice]:
    """Slices of `count` rows that are small enough to stay near the cache."""
    rows = max(int(CHUNK_FLOATS / floats_each), 1)
    return (slice(start, start + rows) for start in range(0, count, rows))
