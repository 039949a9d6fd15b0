"""What a user knows beside a table: quantities, as in `--known "H=150+-0.5 m"`, and uncertainties (`--sigma`)."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, FiniteFloat

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import as_difference, factor_between, standard, unit_powers
from kanphys.tables.names import safe_symbol
from kanphys.tables.table import Table

# Its square must stay finite, and must not round to zero.
MAX_SIGMA = 1e100
PERCENT = ("%", "percent")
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


@dataclass(frozen=True)
class Sigma:
    """A column's stated uncertainty: `absolute` for each row, or a `share` of its value."""

    absolute: Array | None = None
    share: float = 0.0

    def at(self, values: Array) -> Array:
        return np.abs(self.share * values) if self.absolute is None else self.absolute


def read_sigma(text: str, name: str, unit: str | None, values: Array, table: Table, rows: Indices) -> Sigma:
    """The uncertainty `text` of the variable `name`, whose `values` are in `unit`, on these `rows` of `table`."""
    option, match = f"--sigma {name}={text[:80]}", re.fullmatch(rf"\s*±?\s*({_NUMBER})\s*([^\s\d,.].*)?", text[:200])
    if match is None or table.find(text):
        column = table.column(text)
        sizes, given = table.checked(column)[rows], table.unit_of(column)
    else:
        sizes, given = np.full(len(rows), float(match[1])), standard(match[2].strip()) if match[2] else None
    if len(bad := np.flatnonzero(~((sizes > 1 / MAX_SIGMA) & (sizes < MAX_SIGMA)))):
        place = "" if match else f", and row {table.frame.index[rows[bad[0]]]} has none. Leave it out with --where"
        raise InputError(
            f"{option}: an uncertainty must be a number between {1 / MAX_SIGMA:g} and {MAX_SIGMA:g}{place}"
        )
    if given in PERCENT and (match or unit not in PERCENT):
        return Sigma(share=float(sizes[0]) / 100) if match else Sigma(sizes / 100 * np.abs(values[rows]))
    factor = factor_between(*(as_difference(unit_powers(text)) for text in (given, unit))) if given and unit else 1.0
    if factor is None:
        raise InputError(f"{option} is in {given}, but {name} is in {unit}. Correct one with --unit")
    return Sigma(factor * sizes)
