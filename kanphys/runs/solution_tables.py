"""Tables around a PDE: the measurements that go in, and the solution that comes out."""

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.pde.problem import Problem
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import grid
from kanphys.pde.solver import Readings, solution_fields
from kanphys.results.problem import ProblemSpec
from kanphys.results.solution import SolveResult
from kanphys.tables.recipe import ColumnSource, Recipe, apply
from kanphys.tables.table import Table

FIELD_CELLS = {1: 200, 2: 100, 3: 30}
MOST_READINGS = 4000
"""Each reading is a row of the Jacobian, so more would slow every step and add little."""


def field_frame(result: SolveResult) -> pd.DataFrame:
    """The solution at the centres of a grid's cells over the view, with units in the headers."""
    problem, solution, _ = solution_fields(result)
    points = grid(problem, [FIELD_CELLS[len(problem.axes)]] * len(problem.axes), centres=True)
    headers = [_header(result.problem, name) for name in (*result.problem.domain, problem.unknown)]
    return pd.DataFrame(np.column_stack([points, solution(points)]), columns=headers)


def predict_solution(result: SolveResult, table: Table) -> tuple[Array, Mask, list[str]]:
    """The solution at each row of `table`, which rows lie outside the domain, and any warnings."""
    problem, solution, _ = solution_fields(result)
    points, warnings = _columns(result.problem, table, list(result.problem.domain))
    complete, predicted = np.isfinite(points).all(axis=1), np.full(table.rows, np.nan)
    if complete.any():
        predicted[complete] = solution(points[complete])
    if not complete.all():
        warnings.append(f"{(~complete).sum():,} of {table.rows:,} rows lack a coordinate, and have no prediction")
    return predicted, _outside(problem, points), warnings


def read_readings(spec: ProblemSpec, table: Table) -> Readings:
    """The measurements in `table`, in the problem's units."""
    problem = read_problem(spec)
    rows, warnings = _columns(spec, table, [*spec.domain, spec.unknown])
    if (outside := _outside(problem, rows[:, :-1])).any():
        ranges = ", ".join(f"{axis.name} from {axis.low:g} to {axis.high:g}" for axis in problem.axes)
        raise InputError(
            f"{table.source}, row {table.frame.index[outside.argmax()]}, lies outside the domain ({ranges}). "
            "Check the units, or remove such rows"
        )
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < table.rows:
        warnings.append(f"{table.rows - len(rows):,} rows of {table.source} lack a value, and were left out")
    if len(rows) <= len(problem.guesses):
        raise InputError(f"{table.source} has {len(rows)} complete rows. Give more than there are unknown parameters")
    if len(rows) > MOST_READINGS:
        warnings.append(f"a random {MOST_READINGS:,} of the {len(rows):,} rows of {table.source} were used")
        rows = np.random.default_rng(0).permutation(rows)[:MOST_READINGS]
    return Readings(rows[:, :-1], rows[:, -1], tuple(warnings))


def _header(spec: ProblemSpec, name: str) -> str:
    return f"{name} [{spec.units[name]}]" if name in spec.units else name


def _columns(spec: ProblemSpec, table: Table, names: list[str]) -> tuple[Array, list[str]]:
    sources = {name: ColumnSource(header=_header(spec, name), name=name, unit=spec.units.get(name)) for name in names}
    derived = apply(Recipe(columns=sources, step=None), table, names)
    return np.column_stack([derived.values[name] for name in names]), derived.warnings


def _outside(problem: Problem, points: Array) -> Mask:
    outside = np.zeros(len(points), dtype=bool)
    for axis, column in zip(problem.axes, points.T, strict=True):
        if not axis.periodic:
            # Rounding in a file must not push a point on a face outside.
            outside |= (column < axis.low - 1e-6 * axis.length) | (column > axis.high + 1e-6 * axis.length)
    return outside
