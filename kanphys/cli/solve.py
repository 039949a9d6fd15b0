"""`kanphys solve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, Json, Outputs, console, deliver, running, warn, with_options
from kanphys.cli.solve_options import solve_options
from kanphys.errors import InputError
from kanphys.files import check_outputs, write_atomic

if TYPE_CHECKING:
    from kanphys.results.solution import SolveOptions, SolveResult
    from kanphys.tables.table import Table

FIELD_SUFFIXES = (".csv", ".xlsx")


@with_options(solve_options)
def solve(
    options: "SolveOptions",
    problem: Annotated[
        str | None, typer.Argument(metavar="PROBLEM", help="A built-in name, a problem file or a case file (TOML).")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Measurements, to estimate the parameters that have a guess.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="RESULT", help="Go on from this saved solution.")] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Solve a PDE with AL-PKAN. -o field.csv writes the solution on a grid."""
    outputs = outputs or []
    check_outputs(outputs, (*RESULT_SUFFIXES, *FIELD_SUFFIXES), [Path(p) for p in (problem, data, resume) if p])
    with running(options.time_limit) as clock:
        from kanphys.runs.solve import solve as run_solve

        result = run_solve(problem, options, clock, _table(data) if data else None, _saved(resume) if resume else None)

    def show() -> None:
        from kanphys.report.solution_terminal import show_solution

        show_solution(result, console())

    warn(result.warnings)
    fields = [path for path in outputs if path.suffix.lower() in FIELD_SUFFIXES]
    try:
        deliver(result, [path for path in outputs if path not in fields], as_json, show)
    finally:
        for path in fields:
            from kanphys.runs.solution_tables import field_frame
            from kanphys.tables.write import table_file

            write_atomic(path, table_file(field_frame(result), path.suffix))


def _table(path: Path) -> "Table":
    from kanphys.tables.read import read_table

    return read_table(path)


def _saved(path: Path) -> "SolveResult":
    from kanphys.results.store import load

    result = load(path)
    if result.kind != "solve":
        raise InputError(f"{path} is a result of fit. --resume needs one of solve")
    return result
