"""The words and numbers that stand for a missing value."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from kanphys.arrays import Array

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none"}
    | {"missing", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"}
)
# Campbell loggers write these for a value out of range.
OUT_OF_RANGE = ("-7999", "7999")

_LOGGER_CODES = (-999999.0, -99999.0, -9999.99, -9999.9, -9999.0, -7999.0, -6999.0, 6999.0, 7999.0)
# These may well be readings: 999.9 hPa, or a flow of -99 W.
_POSSIBLE_CODES = (-999.99, -999.9, -999.0, -99.99, -99.9, -99.0, 999.9, 9999.0, 9999.9, 99999.0, 999999.0)
_NEARBY = 10


def codes_in(values: Array, stated: Iterable[str] = (), *, usual: bool = True) -> Array:
    """The numbers in `values` that stand for missing: those `stated`, and the usual ones that are no readings."""
    known = _numbers(stated)
    if not usual:
        return np.intersect1d(values, known) if known else np.empty(0)
    suspect = np.isin(values, [*_LOGGER_CODES, *_POSSIBLE_CODES, *known])
    found = np.unique(values[suspect])
    others = values[~suspect & np.isfinite(values)] if len(found) else found
    if len(others) == 0:
        return found
    low, high = others.min(), others.max()
    far_out = np.maximum(low - found, found - high) > np.minimum(high / 2 - low / 2, np.abs(found) / 2)
    return found[far_out | [code in known or (code in _LOGGER_CODES and _stands_out(code, values)) for code in found]]


def _stands_out(code: float, values: Array) -> bool:
    """Whether `code` is more than one among many whole numbers near it, as it is in a count or a time."""
    if np.all(values[1:] > values[:-1]):
        return False
    distances = np.abs(values - code)
    neighbours = np.isin(distances, np.arange(1, _NEARBY + 1)).sum()
    return bool(neighbours < _NEARBY or np.sum(distances == 0) > 3 + 4 * neighbours / (2 * _NEARBY))


def _numbers(codes: Iterable[str]) -> list[float]:
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code.replace("−", "-")))
    return numbers
