"""`kanphys solve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.boundary_options import boundary_options
from kanphys.cli.common import RESULT_SUFFIXES, ROW_SUFFIXES, Json, Outputs, deliver, running, with_options
from kanphys.cli.solve_options import solve_options
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Console

    from kanphys.pde.solution import SolveOptions, SolveResult
    from kanphys.tables.table import Table
    from kanphys.walls.boundary_options import BoundaryOptions
    from kanphys.walls.layered.solution import WallSolution


@with_options(solve_options)
@with_options(boundary_options, "reading")
def solve(
    options: "SolveOptions",
    reading: "BoundaryOptions",
    problem: Annotated[
        str | None,
        typer.Argument(metavar="PROBLEM", help="A built-in name, or a problem file, case file or wall file (TOML)."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A wall's temperatures, or measurements for parameters with a guess."),
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="RESULT", help="Go on from this saved solution.")] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Solve a PDE or a layered wall with AL-PKAN.

    -o FILE.csv writes a PDE's solution on a grid, or a wall's flow into the room at each row.

    \b
    Example:
      kanphys solve burgers -o burgers.json -o field.csv
      kanphys solve wall.toml --data log.csv --outside Te --inside 20 -o flux.csv
    """
    inputs = [Path(path) for path in (problem, data, resume, *reading.with_) if path]
    check_outputs(outputs or [], (*RESULT_SUFFIXES, *ROW_SUFFIXES), inputs)
    with running(options.time_limit) as clock:
        from kanphys.tasks.solve.job import solve as run_solve
        from kanphys.tasks.store import load

        table = _table(data, reading) if data else None
        result = run_solve(problem, options, clock, table, load(resume, ["solve"]) if resume else None, reading)
    deliver(result, outputs, as_json, _show, lambda: _rows(result, table))


def _show(result: "SolveResult | WallSolution", console: "Console") -> None:
    from kanphys.report.solution_terminal import show_solution

    show_solution(result, console)


def _rows(result: "SolveResult | WallSolution", table: "Table | None") -> "DataFrame":
    from kanphys.pde.solution import SolveResult
    from kanphys.tasks.solve.tables import field_frame
    from kanphys.tasks.solve.wall import flow_frame

    return field_frame(result) if isinstance(result, SolveResult) else flow_frame(result, table)


def _table(path: Path, reading: "BoundaryOptions") -> "Table":
    from kanphys.tables.load import load_table

    return load_table(path, reading)
