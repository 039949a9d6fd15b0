"""The exact steady, periodic and transient behaviour of a layered wall.

--step is that of the response factors (default: 1h), and of a table without times. -o flux.csv writes the flow
into the room at each row of --data. A property written { guess = 1.0 } is estimated from --sensor.

Example:
  kanphys wall cavity-wall --step 15min
  kanphys wall roof.toml --data site.epw --tilt 0 --inside 20 -o flux.csv
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from kanphys.clock import Clock
from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.options import Argument, Option
from kanphys.tasks.wall.result import WallOptions, WallResult

if TYPE_CHECKING:
    from kanphys.tables.load import Data


@command(result="kanphys.tasks.wall.result:WallResult")
def run(
    source: Annotated[str | Path | Mapping[str, Any], Argument("A wall file (TOML), or cavity-wall.", "WALL")],
    data: Annotated["Data | None", Option("Simulate under these temperatures, or this weather file.", "TABLE")] = None,
    *,
    options: WallOptions,
    session: Session,
) -> WallResult:
    """The exact behaviour of a wall: a file, a built-in name, or the keys of a file's `[wall]` table.

    `data` holds temperatures to simulate it under. The options are those of `kanphys wall`, with underscores;
    `sensors` maps columns to depths, and `depths` is a list.
    """
    from kanphys.tasks.wall.job import read_wall, run_wall

    spec, path = read_wall(source)
    session.check_outputs(RESULT_SUFFIXES + ROW_SUFFIXES, [path, data, *options.with_])
    result, rows = run_wall(path.stem, spec, options, Clock(started=session.started), data)
    result._rows = rows
    session.offer_rows(rows)
    return result
