"""The predictor's fields in a result file. Checking them takes no numerical library."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, model_validator

MOST_INPUTS = 100


def _rising(knots: list[float]) -> list[float]:
    if any(left >= right for left, right in pairwise(knots)):
        raise ValueError("knots have to rise")
    return knots


Number = Annotated[float, Field(ge=-1e200, le=1e200)]
Knots = Annotated[list[Number], Field(min_length=1, max_length=20_000), AfterValidator(_rising)]


class SavedKan(BaseModel):
    """The fields of a `Network`. Each array is flat, with its last index running fastest."""

    inner_knots: list[Knots] = Field(min_length=1, max_length=MOST_INPUTS)
    inner_values: list[list[Number]]
    inner_weights: list[Number] = Field(min_length=1)
    rounding: float = Field(ge=0, le=100)
    knots: list[Knots] = Field(max_length=3 * MOST_INPUTS)
    products: int = Field(ge=1, le=16)
    factors: list[Number]
    mean: Number
    scale: Number = Field(gt=0)
    slopes: list[FiniteFloat]

    @property
    def hidden(self) -> int:
        return len(self.knots) - len(self.inner_knots)

    @model_validator(mode="after")
    def _has_arrays_that_match(self) -> Self:
        inputs, shapes = len(self.inner_knots), list(map(len, self.inner_knots))
        sizes = [list(map(len, self.inner_values)), len(self.inner_weights), len(self.factors), len(self.slopes)]
        if sizes != [shapes, inputs * self.hidden, 2 * self.products * sum(map(len, self.knots)), 2 * inputs]:
            raise ValueError("the sizes of its arrays do not match")
        return self


class SavedFactor(BaseModel):
    """One factor in the modes of its edges. `gram` is the upper triangle of its Gauss-Newton matrix, packed.

    `gradient` is that of the rows' log likelihood at `weights`, times the noise. `doubt` is the factor's
    `value_variance`, and `freedom` its `effective_dof`.
    """

    weights: list[FiniteFloat]
    variances: list[Annotated[FiniteFloat, Field(gt=0)]]
    gradient: list[FiniteFloat]
    gram: str
    doubt: FiniteFloat = Field(ge=0)
    freedom: FiniteFloat = Field(ge=0)


class Memory(BaseModel):
    """What `--update` needs of the `rows` learned. `readers` are the projectors of the modes, packed.

    A packed array is base64 of little-endian 32-bit floats.
    """

    rows: int = Field(ge=1, le=10**12)
    squares: FiniteFloat = Field(ge=0)
    readers: list[str]
    products: list[tuple[SavedFactor, SavedFactor]]
