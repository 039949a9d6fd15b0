"""The options that say what temperatures a wall lies between."""

from typing import Annotated

from pydantic import Field

from kanphys.options import Option
from kanphys.tables.options import TableOptions


class SideOptions(TableOptions):
    """Each side is a column or a constant temperature."""

    outside: Annotated[str | None, Option("The temperature outside.", "COL|NUMBER")] = None
    inside: Annotated[str | None, Option("The temperature inside. A number is in °C, or like 68F.", "COL|NUMBER")] = (
        None
    )


class BoundaryOptions(SideOptions):
    """Under a weather file, the outside is the sol-air temperature of a surface with these properties."""

    outside: Annotated[
        str | None, Option("The temperature outside.", "COL|NUMBER", default="sol-air, if --data is a weather file")
    ] = None
    tilt: Annotated[float, Option("0 is a flat roof, 180 a floor.", "DEGREES"), Field(ge=0, le=180)] = 90.0
    azimuth: Annotated[float, Option("For sol-air: clockwise from north.", "DEGREES"), Field(ge=0, le=360)] = 180.0
    absorptance: Annotated[float, Option("For sol-air: sunlight absorbed.", "SHARE"), Field(ge=0, le=1)] = 0.6
    emissivity: Annotated[float, Option("For sol-air: long-wave emissivity.", "SHARE"), Field(ge=0, le=1)] = 0.9
