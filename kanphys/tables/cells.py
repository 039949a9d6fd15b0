"""One column's cells as numbers or dates, with what is wrong among them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from kanphys.arrays import Array
from kanphys.tables.dates import dates_from_numbers, looks_like_time, parse_times, seconds_of
from kanphys.tables.names import tidy
from kanphys.tables.numbers import MISSING, Decimal, looks_numeric, parse_numbers, sentinels_in
from kanphys.tables.table import Cells

_SAMPLE = 200


def read_cells(cells: pd.Series, name: str, unit: str | None, decimal: Decimal | None) -> Cells:
    """`cells`, indexed by the file's row. `decimal` is the file's mark, for columns that do not show theirs."""
    if types.is_datetime64_any_dtype(cells):
        known = cells.dropna()
        offset = known.iloc[0].utcoffset().total_seconds() if cells.dt.tz and len(known) else None
        return Cells("date", seconds_of(cells) + (offset or 0.0), utc_offset=offset)
    if types.is_timedelta64_dtype(cells):
        return Cells("number", cells.dt.total_seconds().to_numpy(float), "s")
    if types.is_numeric_dtype(cells) and not types.is_complex_dtype(cells):
        read = Cells("number", cells.to_numpy(float, na_value=np.nan))
    else:
        read = _from_text(cells, decimal)
    if read.kind != "number":
        return read
    values = np.where(np.isfinite(read.values), read.values, np.nan)
    if len(markers := sentinels_in(values)):
        marked = np.isin(values, markers)
        values[marked] = np.nan
        shown = " or ".join(f"{marker:g}" for marker in markers)
        read = replace(read, note=f"has {shown} in {marked.sum():,} of its rows, read as missing")
    if np.isnan(values).all() and not read.problem:
        return _empty(len(values), read.note)
    dates = None if unit or read.problem else dates_from_numbers(values, name)
    return dates or replace(read, values=values)


def _empty(rows: int, note: str | None = None) -> Cells:
    why = f": it {note}" if note else ""
    return Cells("empty", np.full(rows, np.nan), problem=f"has no values{why}. Use another column")


def _from_text(cells: pd.Series, decimal: Decimal | None) -> Cells:
    # Each distinct cell is read once.
    codes, distinct = pd.factorize(cells.astype("string").fillna("").str.strip())
    present = np.flatnonzero([cell.lower() not in MISSING for cell in distinct.tolist()])
    if len(present) == 0:
        return _empty(len(cells))
    text: list[str] = distinct[present].tolist()
    sample = text[:: len(text) // _SAMPLE + 1]
    if 2 * sum(map(looks_like_time, sample)) > len(sample):
        read = parse_times(text)
    else:
        read = Cells("number", *parse_numbers(text, decimal))

    def by_row(per_cell: Array, missing: float) -> Array:
        spread = np.full(len(distinct), missing)
        spread[present] = per_cell
        return spread[codes]

    values = by_row(read.values, np.nan)
    bad = np.flatnonzero(by_row(np.isnan(read.values).astype(float), 0.0))
    if len(bad) == 0:
        return replace(read, values=values)
    cell = distinct[codes[bad[0]]]
    is_text = len(bad) > 4 * np.isfinite(values).sum() and not looks_numeric(cell)
    problem = f'row {cells.index[bad[0]]}: "{tidy(cell)[:40]}" {_complaint(cell, read, is_text=is_text)}'
    return replace(read, kind="text" if is_text else read.kind, values=values, problem=problem)


def _complaint(cell: str, read: Cells, *, is_text: bool) -> str:
    if is_text:
        return "is not a number. The column holds text, so it can serve only in --where and --group"
    if read.kind != "number":
        return "is not a date or time like the others. Correct it, or leave the cell empty"
    if looks_numeric(cell) and "," in cell:
        return "is unclear: its comma may mark decimals or thousands. Write the numbers like 1234.5"
    return "is not a number. Correct it, or leave the cell empty"
