"""Field types that the results share."""

import math
from typing import Annotated

from pydantic import AfterValidator


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("a symbol holds only letters, digits and underscores")
    return name


# JSON has no NaN: a figure that is undefined, such as the error of a redundant constant, is null.
Figure = Annotated[float | None, AfterValidator(_finite_or_none)]
Symbol = Annotated[str, AfterValidator(_identifier)]
