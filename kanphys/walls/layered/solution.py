"""The result of `solve` on a wall file."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.pde.solution import Checkpoint, Course, SavedWeights, Solved
from kanphys.walls.records import BoundaryOptions
from kanphys.walls.wall_file import WallSpec

Side = Literal["outside", "inside"]


class SavedResponse(Course):
    """The network for the wall's response to a ramp on one side, which resolves times from `onset` [s] on."""

    history: list[Checkpoint] = Field(min_length=1)
    onset: float = Field(ge=1e-9, le=1e15)
    network: SavedWeights


class Temperatures(BaseModel):
    """The temperatures [°C] on both sides at rising `seconds`, which count from the table's first row.

    `start` is that row's date [s since 1970].
    """

    seconds: list[FiniteFloat] = Field(min_length=2)
    outside: list[FiniteFloat]
    inside: list[FiniteFloat]
    start: FiniteFloat | None = None

    @model_validator(mode="after")
    def _is_a_history(self) -> Self:
        if not len(self.seconds) == len(self.outside) == len(self.inside):
            raise ValueError("the times and the temperatures differ in number")
        if any(later <= earlier for earlier, later in pairwise(self.seconds)):
            raise ValueError("the times do not rise")
        return self


class WallSolution(Solved):
    """A wall between `temperatures`. `flow` [W/m²] enters the room at each row, and the four errors are its own.

    `responses` has no entry for a side whose temperature is constant, nor for a wall that stores no heat.
    """

    wall: WallSpec
    boundary: BoundaryOptions
    temperatures: Temperatures
    flow: list[FiniteFloat]
    responses: dict[Side, SavedResponse]

    @model_validator(mode="after")
    def _flows_at_each_row(self) -> Self:
        if len(self.flow) != len(self.temperatures.seconds):
            raise ValueError("the times and the flows differ in number")
        return self
