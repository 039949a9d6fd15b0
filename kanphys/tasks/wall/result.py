"""The options and the result of `wall`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, PrivateAttr

from kanphys.errors import InputError
from kanphys.options import Option, pairs
from kanphys.pde.solution import Estimate
from kanphys.records import Figure
from kanphys.result import Result
from kanphys.tables.time.carpet import Carpet
from kanphys.walls.records import BoundaryOptions, Trace
from kanphys.walls.wall_file import WallSpec

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DEPTHS = 50
MAX_SENSORS = 20
MAX_GUESSES = 20


class WallOptions(BoundaryOptions):
    """`step` is that of the response factors too."""

    period: Annotated[str, Option("The period of the ISO 13786 figures.", "DURATION")] = "24h"
    periodic: Annotated[bool, Option("Repeat the rows, in place of a steady start.")] = False
    depths: Annotated[
        tuple[float, ...],
        Option("Add the temperature at this depth to -o.", "METRES", "--depth"),
        Field(max_length=MAX_DEPTHS),
    ] = ()
    sensors: Annotated[
        dict[str, float],
        Option("A temperature at so many metres from the outside face.", "COL=DEPTH", "--sensor"),
        Field(max_length=MAX_SENSORS),
        pairs("T1=0.05"),
    ] = {}


class ResponseFactors(BaseModel):
    """[W/(m²K)]. Far down the series, each is `common_ratio` times the one before."""

    X: list[FiniteFloat]
    Y: list[FiniteFloat]
    Z: list[FiniteFloat]
    common_ratio: FiniteFloat


class Coefficients(BaseModel):
    """Of the conduction transfer functions. `d` may be shorter than the others."""

    a: list[FiniteFloat]
    b: list[FiniteFloat]
    c: list[FiniteFloat]
    d: list[FiniteFloat]


class Sensor(BaseModel):
    """A sensor at `depth` [m], and the `rmse` [K] of the wall's temperature there, over the points of its `trace`."""

    depth: FiniteFloat
    rmse: FiniteFloat
    trace: Trace


class Simulation(BaseModel):
    """The flow into the room [W/m²] over `hours`, and the heat [kWh/m²] that the room gained and lost by it.

    `start` is the date of the first row [s since 1970], and the `carpet` has the `flow` of each hour of a long run.
    """

    rows: int
    hash: str
    hours: FiniteFloat
    outside: str
    mean_flow: FiniteFloat
    lowest_flow: FiniteFloat
    highest_flow: FiniteFloat
    heat_gained: FiniteFloat
    heat_lost: FiniteFloat
    traces: dict[Literal["outside", "inside", "flow"], Trace] = Field(min_length=3)
    start: Figure = None
    carpet: Carpet | None = None


class WallResult(Result):
    """In SI units, with the estimated `parameters` in place of the guesses. A `stderr` of null means undetermined."""

    kind: Literal["wall"] = "wall"
    u_value: FiniteFloat
    resistance: FiniteFloat
    period_seconds: FiniteFloat
    periodic_transmittance: FiniteFloat
    decrement_factor: FiniteFloat
    time_shift_hours: FiniteFloat
    admittance_inside: FiniteFloat
    admittance_outside: FiniteFloat
    heat_capacity_inside: FiniteFloat
    heat_capacity_outside: FiniteFloat
    time_constants_seconds: list[FiniteFloat]
    step_seconds: FiniteFloat
    response_factors: ResponseFactors
    ctf: Coefficients | None
    parameters: dict[str, Estimate] = {}
    sensors: dict[str, Sensor] = {}
    simulation: Simulation | None = None
    wall: WallSpec
    options: WallOptions

    _rows: "Callable[[], DataFrame] | None" = PrivateAttr(None)

    def table(self) -> "DataFrame":
        """What `-o flux.csv` writes: the rows with the flow into the room, or without data the response factors."""
        if self._rows is None:
            raise InputError("a saved wall does not keep its rows. Call kanphys.wall again")
        return self._rows()
