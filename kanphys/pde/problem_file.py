"""A PDE problem as its file states it."""

import math
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer


def _saved(end: float | str) -> float | str:
    return str(end) if isinstance(end, float) and math.isinf(end) else end


Bound = Annotated[float | str, PlainSerializer(_saved, when_used="json")]
"""A number, or a formula in the parameters. Saved results write an infinite end as "inf"."""


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Guess(_Table):
    """A parameter to estimate from measurements."""

    guess: float = Field(allow_inf_nan=False)


class ConditionSpec(_Table):
    """`equation` holds where `at` does."""

    at: str
    equation: str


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
    equation: str
    exact: str | GaussianMean | None = None
    periodic: tuple[str, ...] = ()
    domain: dict[str, tuple[Bound, Bound]]
    view: dict[str, tuple[Bound, Bound]] = {}
    units: dict[str, str] = {}
    parameters: dict[str, float | Guess] = Field({}, max_length=200)
    definitions: dict[str, str] = Field({}, max_length=200)
    conditions: tuple[ConditionSpec, ...] = Field((), max_length=24)
