"""What the commands on walls share in their options and results: the sides of the wall, and series for plots."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.options import Option
from kanphys.tables.options import TableOptions

if TYPE_CHECKING:
    from kanphys.arrays import Array

MAX_POINTS = 1500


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


class Trace(BaseModel):
    """`values` at `hours` since the first row, and what a model gives there if they are measured."""

    hours: list[FiniteFloat] = Field(max_length=MAX_POINTS)
    values: list[FiniteFloat]
    fitted: list[FiniteFloat] | None = None

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if any(series is not None and len(series) != len(self.hours) for series in (self.values, self.fitted)):
            raise ValueError("the times and the values differ in number")
        return self


def trace(seconds: "Array", values: "Array", fitted: "Array | None" = None) -> Trace:
    """The series to six digits, as means over runs of rows if it is long."""
    import numpy as np

    runs = np.arange(len(seconds)) // -(-len(seconds) // MAX_POINTS)

    def points(series: "Array") -> list[float]:
        return [float(f"{mean:.6g}") for mean in np.bincount(runs, series) / np.bincount(runs)]

    return Trace(hours=points(seconds / 3600), values=points(values), fitted=None if fitted is None else points(fitted))
