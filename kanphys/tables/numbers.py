"""Numbers as people type them, and the markers that stand for missing ones."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.formula.units import is_unit

Decimal = Literal[".", ","]

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none"}
    | {"missing", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_SENTINELS = (
    *(-999999.0, -99999.0, -9999.99, -9999.9, -9999.0, -7999.0, -6999.0, -999.99, -999.9, -999.0, -99.99, -99.9, -99.0),
    *(999.9, 6999.0, 7999.0, 9999.0, 9999.9, 99999.0, 999999.0),
)

_LOOKS_NUMERIC = re.compile(r"[-+−]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][-+−]?\d+)?\s*%?")
_WITH_SUFFIX = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*([^\d\s.,:/-].{0,20})")


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def looks_numeric(cell: str) -> bool:
    """Whether `cell` is a number in some country's spelling."""
    return _LOOKS_NUMERIC.fullmatch(cell) is not None


def decimal_mark(cells: Iterable[str]) -> Decimal | None:
    """The decimal mark that most `cells` can only be read with. 1,234 and 1.234 decide nothing."""
    votes = sum(bool(_NUMBER["."].fullmatch(cell)) - bool(_NUMBER[","].fullmatch(cell)) for cell in map(_plain, cells))
    return None if votes == 0 else "." if votes > 0 else ","


def parse_numbers(cells: Iterable[str], decimal: Decimal | None) -> tuple[Array, str | None]:
    """The values of `cells`, NaN for what is no number, and a unit if one is typed beside each of them."""
    plain = [_plain(cell) for cell in cells]
    first = _WITH_SUFFIX.fullmatch(plain[0]) if plain and not looks_numeric(plain[0].replace("%", "?")) else None
    unit = first[1] if first and all(cell.endswith(first[1]) for cell in plain) and is_unit(first[1]) else None
    if unit:
        plain = [cell.removesuffix(unit).strip() for cell in plain]
    mark = decimal_mark(plain) or decimal
    return np.array([_value(cell, mark) for cell in plain], dtype=float), unit


def sentinels_in(values: Array) -> Array:
    """The numbers such as -9999 that stand for missing in `values`: those far outside all the others."""
    suspect = pd.Series(values).isin(_SENTINELS).to_numpy()
    found = np.unique(values[suspect])
    others = values[~suspect & np.isfinite(values)] if len(found) else found
    if len(others) == 0:
        return found
    low, high = others.min(), others.max()
    gaps = np.maximum(low - found, found - high)
    return found[gaps > np.minimum((high - low) / 2, np.abs(found) / 2)]


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")


def _value(cell: str, decimal: Decimal | None) -> float:
    if not _NUMBER[decimal or "."].fullmatch(cell) or (decimal is None and "," in cell):
        return _BOOLEANS.get(cell.lower(), np.nan)
    digits = cell.replace(".", "").replace(",", ".") if decimal == "," else cell.replace(",", "")
    return float(digits.replace(" ", "").replace("'", ""))
