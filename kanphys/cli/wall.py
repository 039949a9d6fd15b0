"""`kanphys wall`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli import STARTED
from kanphys.cli.boundary_options import boundary_options
from kanphys.cli.common import RESULT_SUFFIXES, ROW_SUFFIXES, Json, Outputs, assignments, deliver, with_options
from kanphys.cli.table_options import Text, Texts, checked, option
from kanphys.clock import Clock
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from kanphys.tasks.wall.result import WallOptions
    from kanphys.walls.boundary_options import BoundaryOptions


@with_options(boundary_options)
def wall_options(
    options: "BoundaryOptions",
    period: Annotated[Text, option("DURATION", "The period of the ISO 13786 figures.  [default: 24h]")] = None,
    periodic: Annotated[bool, typer.Option("--periodic", help="Repeat the rows, in place of a steady start.")] = False,
    depths: Annotated[
        Texts, option("METRES", "Add the temperature at this depth to -o. Repeatable.", "--depth")
    ] = None,
    sensors: Annotated[
        Texts, option("COL=DEPTH", "A temperature at so many metres from the outside face. Repeatable.", "--sensor")
    ] = None,
) -> "WallOptions":
    given = dict(locals())

    from kanphys.tasks.wall.result import WallOptions

    return checked(WallOptions, given | {"sensors": assignments(sensors, "--sensor", "T1=0.05") or None})


@with_options(wall_options)
def wall(
    options: "WallOptions",
    source: Annotated[str, typer.Argument(metavar="WALL", help="A wall file (TOML), or cavity-wall.")],
    data: Annotated[Path | None, option("TABLE", "Simulate under these temperatures, or this EPW file.")] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """The exact steady, periodic and transient behaviour of a layered wall.

    --step is that of the response factors (default: 1h), and of a table without times. -o flux.csv writes the flow
    into the room at each row of --data. A property written { guess = 1.0 } is estimated from --sensor.

    \b
    Example:
      kanphys wall cavity-wall --step 15min
      kanphys wall roof.toml --data site.epw --tilt 0 --inside 20 -o flux.csv
    """
    from kanphys.tasks.wall.job import run_wall
    from kanphys.walls.files import read_wall

    spec, path = read_wall(source)
    inputs = [Path(each) for each in (path, data, *options.with_) if each]
    check_outputs(outputs or [], (*RESULT_SUFFIXES, *ROW_SUFFIXES), inputs)
    result, rows = run_wall(path.stem, spec, options, Clock(started=STARTED), data)
    deliver(result, outputs, as_json, rows=rows)
