"""Quantities that a user states beside a table, such as a borehole's depth: `--known "H=150+-0.5 m"`."""

import math
import re
from collections.abc import Mapping

from pydantic import BaseModel, FiniteFloat

from kanphys.errors import InputError
from kanphys.formula.units import standard
from kanphys.tables.names import safe_symbol

_NUMBER = r"(?>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_QUANTITY = re.compile(rf"\s*\(?\s*({_NUMBER})\s*(?:(?:\+/?-|±)\s*({_NUMBER})\s*(%?))?\s*\)?\s*(|1/.+|[^\s\d,.+±-].*)")


class Known(BaseModel):
    """A `value` with its standard error."""

    value: FiniteFloat
    stderr: FiniteFloat = 0.0
    unit: str | None = None


def read_known(texts: Mapping[str, str]) -> dict[str, Known]:
    return {name: _known(name, text) for name, text in texts.items()}


def _known(name: str, text: str) -> Known:
    if safe_symbol(name) != name:
        raise InputError(f'--known: "{name[:80]}" cannot be a symbol. Use "{safe_symbol(name)}"')
    match = _QUANTITY.fullmatch(text[:200].strip())
    if match is None or not math.isfinite(float(match[1]) * float(match[2] or 1)):
        raise InputError(f'cannot read --known "{name}={text[:80]}". Write it like "H=150 m" or "H=150+-0.5 m"')
    value, stderr, unit = float(match[1]), abs(float(match[2] or 0)), match[4].strip("[]")
    return Known(
        value=value, stderr=stderr * abs(value) / 100 if match[3] else stderr, unit=standard(unit) if unit else None
    )
