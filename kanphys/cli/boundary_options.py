"""The options that put a wall between two temperatures, declared once for `wall` and `solve`."""

from typing import TYPE_CHECKING, Annotated

from kanphys.cli.common import with_options
from kanphys.cli.table_options import Text, checked, option, table_options

if TYPE_CHECKING:
    from kanphys.tables.options import TableOptions
    from kanphys.walls.boundary_options import BoundaryOptions

Number = float | None


@with_options(table_options)
def boundary_options(
    options: "TableOptions",
    outside: Annotated[
        Text, option("COL|NUMBER", "The outside temperature.  [default: sol-air, if --data is an EPW file]")
    ] = None,
    inside: Annotated[Text, option("COL|NUMBER", "The room's temperature. A number is in °C, or like 68F.")] = None,
    tilt: Annotated[Number, option("DEGREES", "For sol-air: 0 is a flat roof.  [default: 90]")] = None,
    azimuth: Annotated[Number, option("DEGREES", "For sol-air: clockwise from north.  [default: 180]")] = None,
    absorptance: Annotated[Number, option("SHARE", "For sol-air: sunlight absorbed.  [default: 0.6]")] = None,
    emissivity: Annotated[Number, option("SHARE", "For sol-air: long-wave emissivity.  [default: 0.9]")] = None,
) -> "BoundaryOptions":
    """The reader for `with_options` of a command that simulates a wall."""
    given = dict(locals())

    from kanphys.walls.boundary_options import BoundaryOptions

    return checked(BoundaryOptions, given)
