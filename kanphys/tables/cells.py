"""One column's cells as numbers or dates, with what is wrong among them."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api import types

from kanphys.tables.names import tidy
from kanphys.tables.numbers import MISSING, Marks, is_twofold, looks_numeric, parse_numbers, stated_codes, usual_codes
from kanphys.tables.table import Cells, as_text
from kanphys.tables.time.dates import TIME_NAME, First, dates_from_moments, dates_from_numbers, parse_times
from kanphys.tables.time.stamps import looks_like_time

# The cells that tell whether a column holds times. Each costs several regular expressions.
_SAMPLE = 200


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells, where a column does not show it.

    That is its decimal `marks`, what comes `first` in its dates, and its own codes for a `missing` value.
    Numbers that are `as_given`, as a DataFrame's are, hold no logger's codes, and are dates only by their name.
    """

    marks: Marks = field(default_factory=Marks)
    first: First | None = None
    missing: tuple[str, ...] = ()
    as_given: bool = False


def read_cells(cells: pd.Series, name: str, unit: str | None, spelling: Spelling) -> Cells:
    """`cells`, indexed by the file's row."""
    if cells.isna().all():
        return _empty(len(cells))
    if types.is_datetime64_any_dtype(cells):
        return dates_from_moments(cells)
    if types.is_timedelta64_dtype(cells):
        return Cells("number", cells.dt.total_seconds().to_numpy(float), "s")
    if types.is_numeric_dtype(cells) and not types.is_complex_dtype(cells):
        read = Cells("number", cells.to_numpy(float, na_value=np.nan))
    else:
        read = _from_text(cells, spelling)
    if read.kind != "number":
        return read
    values = np.where(np.isfinite(read.values), read.values, np.nan)
    marked = np.isin(values, stated_codes(spelling.missing))
    if not spelling.as_given:
        marked |= np.isin(values, usual_codes(np.where(marked, np.nan, values)))
    if marked.any():
        codes = np.unique(values[marked])
        values[marked] = np.nan
        shown = " or ".join(f"{code:g}" for code in codes)
        read = replace(read, note=f"has {shown} in {marked.sum():,} of its rows, read as missing")
    if np.isnan(values).all() and not read.problem:
        return _empty(len(values), read.note)
    # In a row of units, dates have a dash, or their spelling.
    has_unit = unit not in (None, "-", "TS") and not re.search("yy|jj|date", str(unit), re.IGNORECASE)
    is_plain = has_unit or read.unit or read.problem or (spelling.as_given and not TIME_NAME.search(name))
    dates = None if is_plain else dates_from_numbers(values, name)
    return dates or replace(read, values=values)


def _empty(rows: int, note: str | None = None) -> Cells:
    why = f": it {note}" if note else ""
    return Cells("empty", np.full(rows, np.nan), problem=f"has no values{why}. Use another column")


def _from_text(cells: pd.Series, spelling: Spelling) -> Cells:
    text = as_text(cells)
    present = ~text.str.lower().isin([*MISSING, *map(str.lower, spelling.missing)]).to_numpy(bool)
    if not present.any():
        return _empty(len(cells))
    filled = text[present]
    sample = set(filled.iloc[:: len(filled) // _SAMPLE + 1].tolist())
    if 2 * sum(map(looks_like_time, sample)) > len(sample):
        read = parse_times(text.where(present, ""), spelling.first)
    else:
        codes, distinct = pd.factorize(filled)
        numbers, unit = parse_numbers(distinct, spelling.marks)
        read = Cells("number", np.full(len(cells), np.nan), unit)
        read.values[present] = numbers[codes]
    bad = np.flatnonzero(present & np.isnan(read.values))
    if len(bad) == 0:
        return read
    cell = text.iloc[bad[0]]
    is_text = len(bad) > 4 * np.isfinite(read.values).sum() and not looks_numeric(cell)
    problem = f'row {cells.index[bad[0]]}: "{tidy(cell[:80])[:40]}" {_complaint(cell, read, is_text=is_text)}'
    return replace(read, kind="text" if is_text else read.kind, problem=problem)


def _complaint(cell: str, read: Cells, *, is_text: bool) -> str:
    if is_text:
        return "is not a number. The column holds text, so it can serve only in --where and --group"
    if read.kind != "number":
        return "is not a date or time like the others. Correct it, or leave the cell empty"
    if is_twofold(cell):
        mark = "comma" if "," in cell else "dot"
        return f'is unclear: its {mark} may mark decimals or thousands. Give --decimal "," or --decimal "."'
    return "is not a number. Correct it, or name it with --missing if it stands for a missing value"
