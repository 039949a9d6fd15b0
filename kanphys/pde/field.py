"""A saved solution as a function of its inputs, whichever method made it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.pde.galerkin.kan import evaluate_kan, parameter_terms, reference_points
from kanphys.pde.problem import REGION, Problem
from kanphys.pde.reading import Reader, read_problem
from kanphys.pde.reference import Field, exact_field
from kanphys.pde.solution import SolveResult, SplineKan

SLACK = 1e-6
"""Rounding in a file must not push a point on a face outside: the share of a length that is forgiven."""


def outside_of(problem: Problem, points: Array) -> Mask:
    """Which `points` lie beyond a coordinate's range, or in no region."""
    outside = np.zeros(len(points), dtype=bool)
    for axis, column in zip(problem.axes, points.T, strict=True):
        if not axis.periodic:
            outside |= (column < axis.low - SLACK * axis.length) | (column > axis.high + SLACK * axis.length)
    return outside | ((problem.region_at(dict(enumerate(points.T)), SLACK) < 0) & np.isfinite(points).all(axis=1))


@dataclass(frozen=True)
class SolutionField:
    """Its inputs are the coordinates, then any ranged parameters, which default to the middle of their ranges."""

    problem: Problem
    result: SolveResult
    network: Callable[[Array], Array] | None

    @classmethod
    def of(cls, result: SolveResult) -> "SolutionField":
        if isinstance(result.network, SplineKan):
            values = {name: estimate.value for name, estimate in result.parameters.items()}
            return cls(read_problem(result.problem.with_values(values)), result, None)
        from kanphys.pde.pinn.solver import network_field

        problem = read_problem(result.problem)
        return cls(problem, result, network_field(result, problem))

    @property
    def inputs(self) -> list[str]:
        return [*self.problem.symbols.coordinates, *self.problem.ranges]

    @property
    def exact(self) -> Field | None:
        return exact_field(self.result.problem, {name: found.value for name, found in self.result.parameters.items()})

    def __call__(self, points: Array) -> Array:
        """The first unknown."""
        return self.unknowns(points)[:, 0]

    def unknowns(self, points: Array) -> Array:
        """The unknowns `[points, unknowns]`. They are NaN where there is no material."""
        if self.network:
            return self.network(points)[:, None]
        kan = cast(SplineKan, self.result.network)
        places, parameters = self._split(points)
        values = evaluate_kan(kan, places, parameter_terms(kan, self.problem, parameters, len(points)))
        values[self.problem.region_at(dict(enumerate(places.T)), SLACK) < 0] = np.nan
        return values

    def columns(self, points: Array) -> dict[str, Array]:
        """The unknowns and the definitions to `show`, by name."""
        problem, (places, parameters) = self.problem, self._split(points)
        columns = dict(zip(problem.unknowns, self.unknowns(points).T, strict=True))
        known = parameters | dict(zip(problem.symbols.coordinates, points.T, strict=False)) | columns
        known |= {name: np.array(found.value) for name, found in self.result.parameters.items()}
        known[REGION] = problem.region_at(dict(enumerate(places.T)), SLACK)
        shown = Reader(self.result.problem).shown() if self.result.problem.show else {}
        return columns | {name: problem.evaluate(node, known) for name, node in shown.items()}

    def outside(self, points: Array) -> Mask:
        places, parameters = self._split(points)
        outside = outside_of(self.problem, places)
        for name, (low, high) in self.problem.ranges.items():
            outside |= np.abs(parameters[name] - parameters[name].clip(low, high)) > SLACK * (high - low)
        return outside

    def flows(self, parameters: dict[str, Array]) -> dict[str, Array]:
        """A family's flows `[rows, times]` at some values of its parameters."""
        kan = cast(SplineKan, self.result.network)
        terms = parameter_terms(kan, self.problem, parameters, len(next(iter(parameters.values()))))
        return {name: terms @ np.array(weights) for name, weights in kan.flows.items()}

    def _split(self, points: Array) -> tuple[Array, dict[str, Array]]:
        problem, count = self.problem, len(self.problem.axes)
        middles = {name: np.full(len(points), problem.reference[name]) for name in problem.ranges}
        parameters = middles | dict(zip(problem.ranges, points.T[count:], strict=False))
        if isinstance(kan := self.result.network, SplineKan):
            return reference_points(kan, problem, points[:, :count], parameters), parameters
        return points, parameters
