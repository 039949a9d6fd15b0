"""The options and the result of `uvalue`."""

from typing import Annotated, Literal

from pydantic import BaseModel, FiniteFloat

from kanphys.options import Option
from kanphys.records import Figure
from kanphys.result import Result
from kanphys.walls.records import SideOptions, Trace

# No record shows these errors of sound sensors, as 95 % bounds: a share of the flux, and kelvin between both sides.
PLATE_TOLERANCE, THERMOMETER_TOLERANCE = 0.05, 0.5


class UValueOptions(SideOptions):
    flux: Annotated[str | None, Option("The heat flux at the inner face, of either sign.", "COL")] = None
    outer_flux: Annotated[str | None, Option("The heat flux at the outer face, if it was measured.", "COL")] = None
    surface: Annotated[bool, Option("The temperatures are the surfaces', not the air's.")] = False


class Resistance(BaseModel):
    """[m²K/W] between the two temperatures, with its 95 % interval, and the `u_value` [W/(m²K)] from air to air."""

    resistance: Figure
    u_value: Figure
    low: Figure
    high: Figure


class Check(BaseModel):
    """A condition of the average method."""

    name: str
    passed: bool
    detail: str


class Plate(BaseModel):
    """Which way the flow goes when a `column` is `positive`. The `trace` and `rmse` are of flow into the room."""

    column: str
    face: Literal["inner", "outer"]
    positive: Literal["into the room", "out of the room"]
    rmse: FiniteFloat
    trace: Trace


class UValueResult(Result):
    """`running` is the average method's resistance from the start up to each time. `start` is that date [s since 1970].

    `with_calibration` is `dynamic` with the usual errors of sound sensors in its interval.
    """

    kind: Literal["uvalue"] = "uvalue"
    average: Resistance
    dynamic: Resistance
    with_calibration: Resistance | None = None
    checks: list[Check]
    plates: list[Plate]
    rows: int
    hash: str
    hours: FiniteFloat
    mean_difference: FiniteFloat
    outside: Trace
    inside: Trace
    running: Trace
    start: Figure = None
    options: UValueOptions
