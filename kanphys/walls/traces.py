"""Series that a result keeps for its plots."""

from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

if TYPE_CHECKING:
    from kanphys.arrays import Array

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


def trace(seconds: "Array", values: "Array", fitted: "Array | None" = None) -> Trace:
    """The series to six digits, as means over runs of rows if it is long."""
    import numpy as np

    runs = np.arange(len(seconds)) // -(-len(seconds) // MAX_POINTS)

    def points(series: "Array") -> list[float]:
        return [float(f"{mean:.6g}") for mean in np.bincount(runs, series) / np.bincount(runs)]

    return Trace(hours=points(seconds / 3600), values=points(values), fitted=None if fitted is None else points(fitted))


def rmse(values: "Array", fitted: "Array") -> float:
    return float(((values - fitted) ** 2).mean() ** 0.5)
