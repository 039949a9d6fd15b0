"""Tables around a PDE: the measurements that go in, and the solution that comes out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.pde.problem import Axis
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import Field, grid
from kanphys.pde.solution import SolveResult
from kanphys.pde.solver import Readings, solution_fields
from kanphys.tables.options import TableOptions
from kanphys.tables.recipe import ColumnSource, Recipe, apply
from kanphys.tables.table import Table
from kanphys.tables.variables import Variables
from kanphys.tables.where import kept_rows
from kanphys.walls.layered.solution import WallSolution

FIELD_CELLS = {1: 200, 2: 100, 3: 30}
MOST_READINGS = 4000
"""Each reading is a row of the Jacobian, so more would slow every step and add little."""


def field_frame(result: SolveResult) -> pd.DataFrame:
    """The solution at the centres of a grid's cells over the view, with units in the headers."""
    problem, solution, _ = solution_fields(result)
    points = grid(problem, [FIELD_CELLS[len(problem.axes)]] * len(problem.axes), centres=True)
    headers = [_header(result.problem.units, name) for name in (*result.problem.domain, problem.unknown)]
    return pd.DataFrame(np.column_stack([points, solution(points)]), columns=headers)


def predict_solution(result: SolveResult | WallSolution, table: Table) -> tuple[Array, Mask, list[str]]:
    """The solution at each row of `table`, which rows lie outside the domain, and any warnings."""
    axes, units, solution = _as_field(result)
    points, warnings = _columns(units, table, [axis.name for axis in axes])
    complete, predicted = np.isfinite(points).all(axis=1), np.full(table.rows, np.nan)
    if complete.any():
        predicted[complete] = solution(points[complete])
    if not complete.all():
        warnings.append(f"{(~complete).sum():,} of {table.rows:,} rows lack a coordinate, and have no prediction")
    return predicted, _outside(axes, points), warnings


def read_readings(spec: ProblemSpec, table: Table, options: TableOptions) -> Readings:
    """The measurements in `table`, in the problem's units."""
    problem = read_problem(spec)
    kept = kept_rows(options.where, Variables(table))
    rows, warnings = _columns(spec.units, table, [*spec.domain, spec.unknown])
    rows = rows[kept]
    if (outside := _outside(problem.axes, rows[:, :-1])).any():
        ranges = ", ".join(f"{axis.name} from {axis.low:g} to {axis.high:g}" for axis in problem.axes)
        raise InputError(
            f"{table.source}, row {table.frame.index[kept[outside.argmax()]]}, lies outside the domain ({ranges}). "
            "Check the units, or remove such rows"
        )
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < len(kept):
        warnings.append(f"{len(kept) - len(rows):,} rows of {table.source} lack a value, and were left out")
    if len(rows) <= len(problem.guesses):
        raise InputError(f"{table.source} has {len(rows)} complete rows. Give more than there are unknown parameters")
    if len(rows) > MOST_READINGS:
        warnings.append(f"a random {MOST_READINGS:,} of the {len(rows):,} rows of {table.source} were used")
        rows = np.random.default_rng(0).permutation(rows)[:MOST_READINGS]
    return Readings(rows[:, :-1], rows[:, -1], tuple(warnings))


def _as_field(result: SolveResult | WallSolution) -> tuple[Sequence[Axis], Mapping[str, str], Field]:
    """The coordinates, their units, and the solution as a function of them."""
    if isinstance(result, SolveResult):
        problem, solution, _ = solution_fields(result)
        return problem.axes, result.problem.units, solution
    from kanphys.walls.layered.solver import wall_field

    field = wall_field(result)
    ends = {"x": field.wall.thickness, "t": field.history.seconds[-1]}
    axes = [Axis(name, 0.0, end, (0.0, end), periodic=False) for name, end in ends.items()]
    return axes, {"x": "m", "t": "s"}, field.temperature


def _header(units: Mapping[str, str], name: str) -> str:
    return f"{name} [{units[name]}]" if name in units else name


def _columns(units: Mapping[str, str], table: Table, names: list[str]) -> tuple[Array, list[str]]:
    sources = {name: ColumnSource(header=_header(units, name), name=name, unit=units.get(name)) for name in names}
    derived = apply(Recipe(columns=sources, step=None), table, names)
    return np.column_stack([derived.values[name] for name in names]), derived.warnings


def _outside(axes: Sequence[Axis], points: Array) -> Mask:
    outside = np.zeros(len(points), dtype=bool)
    for axis, column in zip(axes, points.T, strict=True):
        if not axis.periodic:
            # Rounding in a file must not push a point on a face outside.
            outside |= (column < axis.low - 1e-6 * axis.length) | (column > axis.high + 1e-6 * axis.length)
    return outside
