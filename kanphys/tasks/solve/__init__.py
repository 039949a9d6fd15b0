"""Solve a PDE, a thermal bridge or a layered wall with a KAN.

-o FILE.csv writes a PDE's solution on a grid, or a wall's flow into the room at each row.

Example:
  kanphys solve burgers -o burgers.json -o field.csv
  kanphys solve iso10211-2 -o bridge.png
  kanphys solve wall.toml --data log.csv --outside Te --inside 20 -o flux.csv
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.errors import InputError
from kanphys.files import write_atomic
from kanphys.options import Argument, Option
from kanphys.pde.solution import SolveOptions, SolveResult
from kanphys.walls.records import BoundaryOptions

if TYPE_CHECKING:
    from pandas import DataFrame

    from kanphys.tables.load import Data
    from kanphys.tables.table import Table
    from kanphys.tasks.solve.result import Solution
    from kanphys.walls.layered.solution import WallSolution


@command(result="kanphys.tasks.solve.result:Solution")
def run(
    problem: Annotated[
        str | Path | None, Argument("A built-in name, or a problem file, case file or wall file (TOML).", "PROBLEM")
    ] = None,
    data: Annotated[
        "Data | None", Option("A wall's temperatures, or measurements for parameters with a guess.", "TABLE")
    ] = None,
    *,
    resume: Annotated[str | Path | None, Option("Go on from this saved solution.", "RESULT")] = None,
    flows: Annotated[
        str | Path | None, Option("Write the named flows, over time or over the parameters' ranges.", "TABLE")
    ] = None,
    options: SolveOptions,
    reading: BoundaryOptions,
    session: Session,
) -> "Solution":
    """Solve a built-in PDE, a problem file or a wall file.

    `data` holds measurements for a problem's unknown parameters, or a wall's temperatures: name their columns with
    `outside` and `inside`. The options are those of `kanphys solve`, with underscores.
    """
    inputs = [problem, data, resume, *reading.with_]
    session.check_outputs(RESULT_SUFFIXES + ROW_SUFFIXES, inputs)
    if flows:
        if Path(flows).resolve() in map(Path.resolve, session.outputs):
            raise InputError(f"--flows and -o both name {flows}. Choose another name for one of them")
        replace(session, outputs=[Path(flows)]).check_outputs(ROW_SUFFIXES, inputs)
    with session.running(options.time_limit) as clock:
        from kanphys.tasks.solve.job import solve
        from kanphys.tasks.solve.result import Solution
        from kanphys.tasks.store import load

        table = None if data is None else _table(data, reading)
        earlier = load(resume, ["solve"]) if resume else None
        result = solve(
            problem,
            options,
            clock,
            table,
            earlier,
            reading,
            [*session.outputs, *([Path(flows)] if flows else [])],
            bool(flows),
        )
    if flows and isinstance(result, SolveResult) and result.solved:
        from kanphys.tables.write import table_file
        from kanphys.tasks.solve.tables import flows_frame

        write_atomic(Path(flows), table_file(flows_frame(result), Path(flows).suffix.lower()))
    session.offer_rows(lambda: _rows(result, table))
    return Solution.of(result)


def _table(data: "Data", reading: BoundaryOptions) -> "Table":
    from kanphys.tables.load import load_table

    return load_table(data, reading)


def _rows(result: "SolveResult | WallSolution", table: "Table | None") -> "DataFrame":
    from kanphys.tasks.solve.tables import field_frame
    from kanphys.tasks.solve.wall import flow_frame

    return field_frame(result) if isinstance(result, SolveResult) else flow_frame(result, table)
