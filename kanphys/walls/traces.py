"""Series that a result keeps for its plots."""

from typing import Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

MAX_POINTS = 1500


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
