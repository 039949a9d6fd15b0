"""`kanphys uvalue`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli import STARTED
from kanphys.cli.common import RESULT_SUFFIXES, Json, Outputs, deliver, with_options
from kanphys.cli.table_options import Text, checked, option, table_options
from kanphys.clock import Clock
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from kanphys.tables.options import TableOptions
    from kanphys.tasks.uvalue.result import UValueOptions


@with_options(table_options)
def uvalue_options(
    options: "TableOptions",
    flux: Annotated[Text, option("COL", "The heat flux at the inner face, of either sign.")] = None,
    inside: Annotated[Text, option("COL", "The temperature inside.")] = None,
    outside: Annotated[Text, option("COL", "The temperature outside.")] = None,
    outer_flux: Annotated[Text, option("COL", "The heat flux at the outer face, if it was measured.")] = None,
    surface: Annotated[
        bool, typer.Option("--surface", help="The temperatures are the surfaces', not the air's.")
    ] = False,
) -> "UValueOptions":
    given = dict(locals())

    from kanphys.tasks.uvalue.result import UValueOptions

    return checked(UValueOptions, given)


@with_options(uvalue_options)
def uvalue(
    options: "UValueOptions",
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Heat flux and temperatures over some days.")],
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """A wall's resistance and U-value from in-situ measurements.

    Gives the average method of ISO 9869-1 with its checks, and a dynamic estimate with a 95 % interval.

    \b
    Example:
      kanphys uvalue log.csv --flux Q_in --inside T_int --outside T_ext --surface
    """
    check_outputs(outputs or [], RESULT_SUFFIXES, [table, *map(Path, options.with_)])
    from kanphys.tasks.uvalue.job import run_uvalue

    deliver(run_uvalue(table.stem, table, options, Clock(started=STARTED)), outputs, as_json)
