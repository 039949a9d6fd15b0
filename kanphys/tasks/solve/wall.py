"""From a wall file and a table of temperatures to a solved wall, and from its solution to tables."""

from itertools import groupby

import numpy as np
import pandas as pd

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.pde.solution import Measurements, SolveOptions
from kanphys.tables.table import Table
from kanphys.versions import versions
from kanphys.walls.boundary import Boundary, read_boundary
from kanphys.walls.layered.solution import Temperatures, WallSolution
from kanphys.walls.records import BoundaryOptions
from kanphys.walls.wall import Wall, build_wall
from kanphys.walls.wall_file import WallSpec

MOST_LAYERS = 30
MOST_ROWS = 600_000
"""More than a year of minutes. The saved result holds every row."""


def solve_wall(
    name: str,
    spec: WallSpec,
    options: SolveOptions,
    clock: Clock,
    data: Table | None,
    boundary: BoundaryOptions,
    resume: WallSolution | None,
) -> WallSolution:
    """Solve the wall of `spec` under the temperatures in `data`, or else under those of the result to `resume`."""
    if guesses := spec.guesses():
        raise InputError(f"{next(iter(guesses))} has only a guess. Give it a value, or estimate it with kanphys wall")
    spec = spec.tilted((resume.boundary if resume and data is None else boundary).tilt)
    wall = build_wall(spec)
    # A run of massless layers counts as one, and as none at either end.
    runs = [list(run) for _, run in groupby(wall.layers, lambda layer: layer.capacity > 0)]
    massive = [run for run in runs if run[0].capacity]
    if (layers := sum(map(len, massive)) + len(massive) - 1) > MOST_LAYERS:
        raise InputError(f"the wall has {layers} layers, and solve takes {MOST_LAYERS}. Use kanphys wall")
    warnings: list[str] = []
    summary: Measurements | None
    if data is not None:
        read = _boundary(wall, data, boundary)
        sides = {"seconds": read.seconds.tolist(), "outside": read.outside.tolist(), "inside": read.inside.tolist()}
        temperatures, warnings = Temperatures(**sides, start=read.series.start), read.warnings
        summary = Measurements(rows=len(read.seconds), hash=read.digest(), rmse=None)
    elif resume and not boundary.model_fields_set:
        temperatures, boundary, summary = resume.temperatures, resume.boundary, resume.data
    else:
        raise InputError("a wall needs temperatures. Add --data TABLE --outside COL|NUMBER --inside COL|NUMBER")
    from kanphys.walls.layered.solver import history_of, solve_history

    solved = solve_history(wall, history_of(temperatures), options, clock, resume.responses if resume else {})
    solved["warnings"] = [*solved["warnings"], *warnings]
    return WallSolution(
        **solved,
        name=name,
        data=summary,
        options=options,
        versions=versions(),
        wall=spec,
        boundary=boundary,
        temperatures=temperatures,
        seconds=clock.elapsed(),
    )


def flow_frame(result: WallSolution, data: Table | None) -> pd.DataFrame:
    """The flow into the room beside the rows of the `data` that were solved, or else beside the saved temperatures."""
    flow, saved = {"q [W/m^2]": np.array(result.flow)}, result.temperatures
    if data is not None:
        return _boundary(build_wall(result.wall), data, result.boundary).frame(flow)
    return pd.DataFrame(
        {"t [s]": saved.seconds, "outside [degC]": saved.outside, "inside [degC]": saved.inside, **flow}
    )


def _boundary(wall: Wall, table: Table, options: BoundaryOptions) -> Boundary:
    boundary = read_boundary(table, options, wall.layers[0].resistance)
    if (rows := len(boundary.seconds)) > MOST_ROWS:
        raise InputError(f"{table.source} has {rows:,} rows, and solve takes {MOST_ROWS:,}. Use --resample or wall")
    return boundary
