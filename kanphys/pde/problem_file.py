"""A PDE problem as its file states it."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PlainSerializer, model_validator


def _saved(end: float | str) -> float | str:
    return str(end) if isinstance(end, float) and math.isinf(end) else end


Bound = Annotated[float | str, PlainSerializer(_saved, when_used="json")]
"""A number, or a formula in the parameters. Saved results write an infinite end as "inf"."""


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Guess(_Table):
    """A parameter to estimate from measurements."""

    guess: float = Field(allow_inf_nan=False)


class Range(_Table):
    """A parameter that is one more input of the solution."""

    range: tuple[FiniteFloat, FiniteFloat]


class TableSpec(_Table):
    """A `column` of `file` as a function of its column `of`. Once the file is read, its rows are kept here.

    If it has dates, time counts from `origin` [s since 1970], on a clock that is `utc_offset` [s] ahead of UTC.
    """

    file: str = ""
    of: str
    column: str | None = None
    origin: FiniteFloat | None = None
    utc_offset: FiniteFloat | None = None
    points: tuple[FiniteFloat, ...] = ()
    values: tuple[FiniteFloat, ...] = ()

    @model_validator(mode="after")
    def _rows_are_a_function(self) -> Self:
        rising = all(low < high for low, high in pairwise(self.points))
        if len(self.points) != len(self.values) or not rising or (len(self.points) < 2 and not self.file):
            raise ValueError("give a file, or two or more rising points and as many values")
        return self


class ConditionSpec(_Table):
    """`equation` holds where `at` does. The flow through conditions with a `name` is reported under it."""

    at: str
    equation: str
    name: str = ""


class GaussianMean(_Table):
    """The mean of `mean` over a standard normal variable `over`, weighted by exp(`log_weight`).

    Heat-kernel and Cole-Hopf solutions have this form.
    """

    mean: str
    over: str
    log_weight: str = "0"


class ProblemSpec(_Table):
    """Each field is the problem file's key of the same name."""

    description: str = ""
    unknown: str = "u"
    unknowns: tuple[str, ...] = Field(default=(), max_length=6)
    equation: str = ""
    equations: tuple[str, ...] = ()
    exact: str | GaussianMean | None = None
    periodic: tuple[str, ...] = ()
    domain: dict[str, tuple[Bound, Bound]] = {}
    regions: tuple[dict[str, Bound | tuple[Bound, Bound]], ...] = Field(default=(), max_length=100)
    view: dict[str, tuple[Bound, Bound]] = {}
    units: dict[str, str] = {}
    parameters: dict[str, float | Guess | Range] = Field(default={}, max_length=200)
    tables: dict[str, TableSpec] = Field(default={}, max_length=50)
    definitions: dict[str, str] = Field(default={}, max_length=200)
    conditions: tuple[ConditionSpec, ...] = Field(default=(), max_length=100)
    show: tuple[str, ...] = ()

    @property
    def coordinates(self) -> list[str]:
        """Those of the regions, then the others."""
        boxed = [key for region in self.regions for key, value in region.items() if isinstance(value, tuple)]
        return list(dict.fromkeys([*boxed, *self.domain]))

    @property
    def properties(self) -> list[str]:
        keys = (key for region in self.regions for key, value in region.items() if not isinstance(value, tuple))
        return [key for key in dict.fromkeys(keys) if key != "name"]

    def with_values(self, values: Mapping[str, float | Guess]) -> "ProblemSpec":
        """The problem with other values for some parameters."""
        return self.model_copy(update={"parameters": {**self.parameters, **values}})

    @property
    def all_unknowns(self) -> tuple[str, ...]:
        return self.unknowns or (self.unknown,)

    @property
    def all_equations(self) -> tuple[str, ...]:
        return self.equations or (self.equation,)
