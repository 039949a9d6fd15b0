"""What a solution's network sees of the coordinates, and how its output becomes the unknown."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

MOST_INPUTS = 64


class Corner(BaseModel):
    """A point in the plane of two `axes` where the solution is not smooth.

    If `diffusive`, the second axis is time and a layer of width √(`rate`·t) grows from `centre`. Otherwise two
    faces with different values meet there, and `rate` is the ratio of the conductivities along the two axes.
    `order` is the lowest derivative that jumps, and `size` the reach of the disturbance along the first axis.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    axes: tuple[int, int]
    centre: tuple[float, float]
    diffusive: bool
    order: int
    rate: PositiveFloat
    size: PositiveFloat

    @property
    def position(self) -> dict[int, float]:
        return dict(zip(self.axes, self.centre, strict=True))


class Embedding(BaseModel):
    """The unknown is `offset` + `scale` × the output. `waves` lists each coordinate's angular frequencies."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    offset: float
    scale: PositiveFloat
    waves: tuple[Annotated[tuple[float, ...], Field(max_length=MOST_INPUTS)], ...]
    corners: tuple[Corner, ...] = Field(max_length=MOST_INPUTS)
