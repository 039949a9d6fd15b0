"""Numbers as people type them, and the words and codes that stand for a missing one."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.formula.units import is_unit

Decimal = Literal[".", ","]

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none"}
    | {"missing", "unavailable", "unknown", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"}
)
_LOGGER_CODES = (-999999.0, -99999.0, -9999.99, -9999.9, -9999.0, -7999.0, -6999.0)
# These may well be readings: 999.9 hPa, a flow of -99 W, or an inverter at its limit of 6999 W.
_POSSIBLE_CODES = (-9900, -999.99, -999.9, -999, -99.99, -99.9, -99, 999.9, 6999, 7999, 9999, 9999.9, 99999, 999999)
# A count passes through this many whole numbers on each side of a code; a measurement seldom hits as many.
_NEARBY = 10

_BOOLEANS = {"true": 1.0, "false": 0.0}
# The cells that are looked at for a column's decimal mark. Any that then contradict it are refused.
_SAMPLE = 2000

_LOOKS_NUMERIC = re.compile(r"[-+−]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][-+−]?\d+)?\s*%?")
# Accounts, and the meters' exports made for them, write (12.5) and 12.5- for a negative number.
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_WITH_SUFFIX = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*([^\d\s.,:/-].{0,20})")


def _pattern(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?:[{point}]\d*)?"
    return re.compile(rf"[-+]?(?:(?:\d+(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?|{grouped})")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# 1.240 and 1,240 are numbers with either decimal mark.
_TWOFOLD = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class Marks:
    """How to read 1.240 and 1,240 in a column that does not show its decimal mark.

    `decimal` is the mark of the file's other numbers, or the one that `is_stated` by an option. Without one,
    a comma is in doubt, and so is a dot in a file that `may_group_by_dots`.
    """

    decimal: Decimal | None = None
    is_stated: bool = False
    may_group_by_dots: bool = False


def looks_numeric(cell: str) -> bool:
    """Whether `cell` is a number in some country's spelling. In a header, (1) is a unit."""
    return cell != "(1)" and bool(_LOOKS_NUMERIC.fullmatch(cell) or _LOOKS_NUMERIC.fullmatch(_plain(cell)))


def is_twofold(cell: str) -> bool:
    """Whether the dot or comma in `cell` could mark decimals or thousands."""
    return bool(_TWOFOLD.fullmatch(_plain(cell)))


def marks_in(rows: list[list[str]], separator: str | None, stated: Decimal | None) -> Marks:
    """What the first `rows` of a file show of its decimal mark. A workbook has no `separator`."""
    if stated:
        return Marks(stated, is_stated=True)
    marked = {_plain(cell) for row in rows for cell in row if "," in cell or "." in cell}
    shown = {mark for cell in marked if (mark := _only_mark(cell))}
    if separator == ";" and any("," in cell and is_twofold(cell) for cell in marked):
        shown.add(",")  # Semicolons are the custom where the comma is taken.
    for at in {at for row in rows for at, cell in enumerate(row) if cell.endswith("0") and is_twofold(cell)}:
        if (group := _thousands_mark([row[at] for row in rows if at < len(row)])) and shown <= {group}:
            return Marks(may_group_by_dots=True)
    if len(shown) == 1:
        return Marks(shown.pop())
    if separator in (",", " ", None):
        return Marks()
    # A column with three decimals has them in every row. One with thousands has no mark below 1.000.
    dotted = {at for row in rows for at, cell in enumerate(row) if is_twofold(cell)}
    is_even = dotted and not any(row[at].strip("-+0").isdigit() for row in rows for at in dotted if at < len(row))
    return Marks(may_group_by_dots=separator == ";" or bool(shown) or not is_even)


def parse_numbers(cells: pd.Index, marks: Marks) -> tuple[Array, str | None]:
    """The values of text `cells`, NaN for what is no number, and a unit if one is typed beside each of them."""
    first = _plain(cells[0])
    suffix = None if looks_numeric(first.replace("%", "?")) else _WITH_SUFFIX.fullmatch(first)
    plain = cells.str.normalize("NFKC") if suffix else cells
    unit = suffix[1] if suffix and plain.str.endswith(suffix[1]).all() and is_unit(suffix[1]) else None
    if unit:
        cells = plain.str.removesuffix(unit).str.strip()
    marked = cells[cells.str.contains("[.,]")]
    mark, doubtful = _column_marks([_plain(cell) for cell in marked[:: len(marked) // _SAMPLE + 1].tolist()], marks)
    # Most cells are bare digits round the mark, and are read all at once.
    bare = cells.str.fullmatch(rf"-?[0-9]+(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]{{1,2}})?").astype(bool)
    if mark in doubtful:
        bare &= ~cells.str.fullmatch(_TWOFOLD.pattern).astype(bool)
    values = np.full(len(cells), np.nan)
    values[bare] = cells[bare].str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
    values[~bare] = [_value(_plain(cell), mark, doubtful) for cell in cells[~bare].tolist()]
    return values, unit


def stated_codes(codes: Iterable[str]) -> list[float]:
    """Those `codes` for a missing value that are numbers."""
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code.replace("−", "-")))
    return numbers


def usual_codes(values: Array) -> Array:
    """The usual codes for a missing value that are among `values`, and are no readings there."""
    suspect = np.isin(values, [*_LOGGER_CODES, *_POSSIBLE_CODES])
    found = np.unique(values[suspect])
    others = values[~suspect & np.isfinite(values)] if len(found) else found
    if len(others) == 0:
        return found
    low, high = others.min(), others.max()
    far_out = np.maximum(low - found, found - high) > np.minimum(high / 2 - low / 2, np.abs(found) / 2)
    return found[far_out | [code in _LOGGER_CODES and _stands_out(code, values) for code in found]]


def _stands_out(code: float, values: Array) -> bool:
    """Whether `code` is more than one among many whole numbers near it, as it is in a count or a time."""
    if np.all(values[1:] > values[:-1]):
        return False
    distances = np.abs(values - code)
    neighbours = np.isin(distances, np.arange(1, _NEARBY + 1)).sum()
    return bool(neighbours < _NEARBY or np.sum(distances == 0) > 3 + 4 * neighbours / (2 * _NEARBY))


def _thousands_mark(cells: list[str]) -> str | None:
    """The mark in a column like 3.000, 2.650 and 700, which with three decimals would have read 700.000."""
    marks = [_TWOFOLD.fullmatch(cell) for cell in cells if "." in cell or "," in cell]
    has_hundreds = any(re.fullmatch(r"-?(?!999)[1-9]\d\d", cell) for cell in cells)
    return marks[0][1] if has_hundreds and marks and marks[0] and all(marks) else None


def _only_mark(cell: str) -> Decimal | None:
    """The decimal mark with which alone `cell` is a number."""
    with_dot, with_comma = (bool(_NUMBER[mark].fullmatch(cell)) for mark in ".,")
    return None if with_dot == with_comma else "." if with_dot else ","


def _column_marks(marked: list[str], marks: Marks) -> tuple[Decimal, str]:
    """The decimal mark of a column with these `marked` cells, and the marks that leave a twofold cell in doubt."""
    shown = [_only_mark(cell) for cell in marked]
    dots, commas = shown.count("."), shown.count(",")
    mark = "." if dots > commas else "," if commas > dots else marks.decimal
    if mark is None:
        return ".", ",." if marks.may_group_by_dots else ","
    # 5.020 among decimal commas is as likely a slip as a thousand, unless another cell is like 1.200,25.
    group = "," if mark == "." else "."
    is_grouped = any(group in cell and only == mark for cell, only in zip(marked, shown, strict=True))
    has_decimals = any(mark in cell for cell in marked)
    is_settled = is_grouped or not has_decimals or (marks.is_stated and mark == marks.decimal)
    return mark, "" if is_settled else group


def _plain(cell: str) -> str:
    if negative := _NEGATIVE.fullmatch(cell):
        return f"-{negative[1] or negative[2]}"
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")


def _value(cell: str, decimal: Decimal, doubtful: str) -> float:
    if not _NUMBER[decimal].fullmatch(cell):
        return _BOOLEANS.get(cell.lower(), np.nan)
    if doubtful and (twofold := _TWOFOLD.fullmatch(cell)) and twofold[1] in doubtful:
        return np.nan
    digits = cell.replace(".", "").replace(",", ".") if decimal == "," else cell.replace(",", "")
    return float(digits.replace(" ", "").replace("'", ""))
