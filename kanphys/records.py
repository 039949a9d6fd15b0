"""Field types that the results share."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("a symbol holds only letters, digits and underscores")
    return name


# JSON has no NaN: a figure that is undefined, such as the error of a redundant constant, is null.
Figure = Annotated[float | None, AfterValidator(_finite_or_none)]
Symbol = Annotated[str, AfterValidator(_identifier)]

# Options of every long job.
TimeLimit = Annotated[float | None, Field(gt=0)]
Threads = Annotated[int, Field(ge=1, le=1024)]
Device = Literal["auto", "cpu", "cuda"]
