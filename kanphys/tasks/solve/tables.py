"""Tables around a PDE: logs and measurements that go in, and the solution and its flows that come out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.formula.units import seconds_in
from kanphys.pde.field import SLACK, SolutionField, outside_of
from kanphys.pde.galerkin.kan import unscaled
from kanphys.pde.problem import TIME_NAMES
from kanphys.pde.problem_file import ProblemSpec, TableSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import grid
from kanphys.pde.solution import Readings, SolveResult
from kanphys.tables.load import load_table
from kanphys.tables.options import TableOptions
from kanphys.tables.recipe import ColumnSource, Recipe, apply
from kanphys.tables.table import Table
from kanphys.tables.time.timing import Calendar
from kanphys.tables.variables import Variables
from kanphys.tables.where import kept_rows
from kanphys.tasks.predict.job import Prediction, counted_rows
from kanphys.walls.layered.solution import WallSolution

FIELD_CELLS = {1: 200, 2: 100, 3: 30, 4: 14}
FAMILY_ROWS = 400
"""Of a family's table of flows: enough for `fit` to find a law in six parameters."""
MOST_TABLE_ROWS, MOST_READINGS = 200_000, 200_000


@dataclass(frozen=True)
class FieldPrediction(Prediction):
    """A solution has no band. A system has a column for each unknown, and any problem one for each shown definition."""

    named: Mapping[str, Array] = field(default_factory=dict)

    def columns(self) -> dict[str, Array | Mask]:
        return {**super().columns(), **{f"predicted_{name}": values for name, values in self.named.items()}}


def with_rows(spec: ProblemSpec, folder: Path) -> ProblemSpec:
    """`spec` with the rows of its tables, whose files are named from `folder`. Dates count from the first such row."""
    loaded: dict[str, Table] = {}
    for name, source in spec.tables.items():
        if source.file:
            if source.file not in loaded:
                loaded[source.file] = load_table(folder / source.file, TableOptions())
            try:
                spec = spec.model_copy(update={"tables": spec.tables | {name: _curve(spec, name, loaded[source.file])}})
            except InputError as error:
                raise InputError(f"the table {name}: {error}") from None
    return spec


def _curve(spec: ProblemSpec, name: str, table: Table) -> TableSpec:
    source, dates = spec.tables[name], table.dates
    if table.rows > MOST_TABLE_ROWS:
        raise InputError(f"{table.source} has {table.rows:,} rows, and {MOST_TABLE_ROWS:,} is the most. Resample it")
    named, column = table.find(source.of), source.column or name
    (values,), _ = _columns(spec, table, {column: name})
    if dates and (named is dates or (named is None and source.of in TIME_NAMES)):
        first = next((other for other in spec.tables.values() if other.origin is not None), None)
        origin = first.origin if first else float(np.nanmin(table.checked(dates)))
        source = source.model_copy(update={"origin": origin, "utc_offset": (first or dates.cells).utc_offset})
        calendar = _calendar(spec, source)
        # A mean over an hour belongs to the middle of that hour.
        shift = table.column(column).cells.centre(float(np.nanmedian(np.diff(dates.values))))
        points = calendar.variables(dates)[calendar.t] + shift / (seconds_in(calendar.unit) or 1)
    else:
        (points,), _ = _columns(spec, table, {source.of: source.of})
    rows = np.unique(np.column_stack([points, values])[np.isfinite(points) & np.isfinite(values)], axis=0)
    if len(rows) < 2:
        raise InputError(f"{table.source} has {len(rows)} complete rows. Give two or more")
    if len(twice := rows[1:, 0][np.diff(rows[:, 0]) == 0]):
        raise InputError(f"{table.source} has two values at {source.of} = {twice[0]:g}. Keep one, or move one a little")
    if source.origin is not None and shift:
        # The first and the last mean also stand for the rest of their own intervals.
        rows = np.vstack(
            [rows[0] - [(rows[1, 0] - rows[0, 0]) / 2, 0], rows, rows[-1] + [(rows[-1, 0] - rows[-2, 0]) / 2, 0]]
        )
    return source.model_copy(update={"points": tuple(rows[:, 0].tolist()), "values": tuple(rows[:, 1].tolist())})


def _calendar(spec: ProblemSpec, dated: TableSpec) -> Calendar:
    """How dates become the problem's time."""
    time = next((name for name in spec.coordinates if name in TIME_NAMES), dated.of)
    if not seconds_in(unit := spec.units.get(time, "1")):
        raise InputError(f'{dated.file} has dates, so {time} needs a unit. Add [units] with {time} = "s" or "h"')
    return Calendar(column="", origin=dated.origin or 0.0, unit=unit, utc_offset=dated.utc_offset, t=time)


def _columns(spec: ProblemSpec, table: Table, names: Mapping[str, str]) -> tuple[list[Array], list[str]]:
    """The columns that `names` maps to the problem's names, in the problem's units."""
    sources = {
        name: ColumnSource(header=_header(spec, own, name), name=name, unit=spec.units.get(own))
        for name, own in names.items()
    }
    dated = next((source for source in spec.tables.values() if source.origin is not None), None)
    calendar = _calendar(spec, dated) if dated else None
    if calendar and (column := table.find(calendar.t)) and column is not table.dates:
        calendar = None
    derived = apply(Recipe(columns=sources, calendar=calendar, step=None), table, list(names))
    return [derived.values[name] for name in names], derived.warnings


def _header(spec: ProblemSpec, name: str, shown: str = "") -> str:
    return (shown or name) + (f" [{spec.units[name]}]" if name in spec.units else "")


def _points(spec: ProblemSpec, table: Table, names: Sequence[str]) -> tuple[Array, list[str]]:
    columns, warnings = _columns(spec, table, {name: name for name in names})
    return np.column_stack(columns), warnings


def read_readings(spec: ProblemSpec, table: Table, options: TableOptions) -> Readings:
    """The measurements in `table`, in the problem's units. Of a system, any of the unknowns may be measured."""
    problem, count = read_problem(spec), len(spec.coordinates)
    kept = kept_rows(options.where, Variables(table))
    measured = [name for name in problem.unknowns if table.find(name)] or [problem.unknowns[0]]
    rows, warnings = _points(spec, table, [*spec.coordinates, *measured])
    rows = rows[kept]
    if (outside := outside_of(problem, rows[:, :count])).any():
        ranges = ", ".join(f"{axis.name} from {axis.low:g} to {axis.high:g}" for axis in problem.axes)
        raise InputError(
            f"{table.source}, row {table.frame.index[kept[outside.argmax()]]}, lies outside the domain ({ranges}). "
            "Check the units, or remove such rows"
        )
    rows = rows[np.isfinite(rows[:, :count]).all(axis=1) & np.isfinite(rows[:, count:]).any(axis=1)]
    if len(rows) < len(kept):
        warnings.append(f"{len(kept) - len(rows):,} rows of {table.source} lack a value, and were left out")
    if len(rows) <= len(problem.guesses):
        raise InputError(f"{table.source} has {len(rows)} complete rows. Give more than there are unknown parameters")
    if len(rows) > MOST_READINGS:
        raise InputError(f"{table.source} has {len(rows):,} rows, and {MOST_READINGS:,} is the most. Use --resample")
    values = np.full((len(rows), len(problem.unknowns)), np.nan)
    values[:, [problem.unknowns.index(name) for name in measured]] = rows[:, count:]
    return Readings(rows[:, :count], values, tuple(warnings))


def field_frame(result: SolveResult) -> pd.DataFrame:
    """The solution at the centres of a grid's cells over the view, with units in the headers."""
    solution = SolutionField.of(result)
    axes = len(solution.problem.axes)
    points = grid(solution.problem, [FIELD_CELLS[axes]] * axes, centres=True)
    points = points[~solution.outside(points)]
    return _frame(result, dict(zip(result.problem.coordinates, points.T, strict=True)) | solution.columns(points))


def flows_frame(result: SolveResult) -> pd.DataFrame:
    """The named flows: over time, and for a family at the corners of its ranges and at points that fill them."""
    time = [name for name in result.problem.coordinates if name in TIME_NAMES][:1] or ["t"]
    solution, times = SolutionField.of(result), np.array(result.times)
    if not (ranges := solution.problem.ranges):
        flows = {
            name: np.atleast_1d(np.array(flow, dtype=float)) for name, flow in result.flows.items() if flow is not None
        }
        return _frame(result, dict.fromkeys(time if len(times) else (), times) | flows)
    generator = np.random.default_rng(result.options.seed)
    strata = np.array([generator.permutation(FAMILY_ROWS) for _ in ranges]).T
    shares = np.vstack([list(product((-1, 1), repeat=len(ranges))), (2 * strata + 1) / FAMILY_ROWS - 1])
    shares = generator.permutation(shares.repeat(10 if len(times) else 1, axis=0))
    columns = {name: unscaled(ends, share) for (name, ends), share in zip(ranges.items(), shares.T, strict=True)}
    flows, moments = solution.flows(columns), np.zeros(len(shares), dtype=int)
    if len(times):
        moments = np.searchsorted(times, generator.uniform(times[0], times[-1], len(shares)))
        columns[time[0]] = times[moments]
    return _frame(result, columns | {name: flow[np.arange(len(shares)), moments] for name, flow in flows.items()})


def _frame(result: SolveResult, columns: Mapping[str, Array]) -> pd.DataFrame:
    return pd.DataFrame({_header(result.problem, name): values for name, values in columns.items()})


def predict_solution(result: SolveResult | WallSolution, table: Table) -> Prediction:
    """The solution at each row of `table`."""
    if isinstance(result, SolveResult):
        solution = SolutionField.of(result)
        points, warnings = _points(result.problem, table, solution.inputs)
        complete = np.isfinite(points).all(axis=1)
        found, beyond = solution.columns(points[complete]), solution.outside(points[complete])
    else:
        from kanphys.walls.layered.solver import wall_field

        wall = wall_field(result)
        points, warnings = _points(ProblemSpec(units={"x": "m", "t": "s"}), table, ["x", "t"])
        complete, ends = np.isfinite(points).all(axis=1), np.array([wall.wall.thickness, wall.history.seconds[-1]])
        found = {"T": wall.temperature(points[complete]) if complete.any() else np.zeros(0)}
        beyond = (np.abs(points[complete] - points[complete].clip(0, ends)) > SLACK * ends).any(axis=1)
    columns, outside = np.full((len(found), table.rows), np.nan), np.zeros(table.rows, dtype=bool)
    columns[:, complete], outside[complete] = list(found.values()), beyond
    warnings += counted_rows(
        (np.asarray(~complete), "lack a coordinate, and have no prediction"), (outside, "lie outside the solved domain")
    )
    warnings += [f"this result was {result.failure}"] * (not result.solved)
    no_band, named = np.full(table.rows, np.nan), dict(zip(found, columns, strict=True))
    return FieldPrediction(columns[0], no_band, no_band, outside, warnings, named=named if len(named) > 1 else {})
