"""Which rows below a header hold data: not the empty ones, comments, repeated headers, totals or design days."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api import types

from kanphys.arrays import Array, Indices
from kanphys.tables.formats.layout import COMMENTS, Layout, is_measured, is_value
from kanphys.tables.names import listed
from kanphys.tables.numbers import MISSING
from kanphys.tables.table import Table, as_text
from kanphys.tables.time.timeline import DAY

# The rows of a table to leave out, and a note that says why.
Cut = tuple[Indices, str]

_SUMMARIES = {"total", "totals", "grand total", "sum", "summe", "average", "mean", "min", "max", "count"}
_SUMMARIES |= {"minimum", "maximum", "median", "avg", "std", "stdev", "std dev", "gesamt", "mittel", "mittelwert"}
# A table's sums are looked for among this many closing rows, where its means and extremes may stand as well.
_CLOSING_ROWS = 4
# The rows and their sum are rounded when they are written. A sum that is exact needs no other column to bear it out.
_SUM_TOLERANCE, _EXACT = 0.005, 1e-4
# Fewer rows may add up to the next by chance, as 1, 2, 3 and 6 do, unless that row is set apart by a label.
_MIN_SUMMED_ROWS, _MIN_LABELLED_ROWS = 5, 3
# A subtotal sums at most so many rows: the hours of a month.
_MAX_SUBTOTAL_ROWS = 750
# EnergyPlus writes months in English, whatever the locale.
_MONTHS = "January February March April May June July August September October November December"


def data_rows(
    cells: pd.DataFrame, layout: Layout, kept: Collection[int], source: str
) -> tuple[pd.DataFrame, list[str]]:
    """`cells` without empty rows but those `kept`, comments, repeated headers, totals and footers. Also notes."""
    return _without_closing_rows(_without_headers(_without_blanks(cells, kept), layout), source)


def design_days(table: Table) -> Cut | None:
    """The rows of EnergyPlus's output before its run period: single days in no order, or the months of those."""
    dates = table.dates
    named = next((column for column in table.columns if column.header.lower() == "date/time"), None)
    if dates and dates.cells.yearless and (dates.cells.ends_interval or dates is named):
        days, steps = dates.values / DAY, np.diff(dates.values) / DAY
        starts = np.flatnonzero((steps > 1) | (steps <= 0)) + 1
        design = starts[np.cumprod(days[starts - 1] - days[np.r_[0, starts[:-1]][: len(starts)]] < 1) > 0]
        count = design[-1] if len(design) and np.ptp(days[design[-1] :]) > 1 else 0
    elif named and named.cells.kind == "text":
        months = pd.Index(_MONTHS.split()).get_indexer(pd.Index(table.text(named)))
        starts = np.flatnonzero(np.diff(months, prepend=months[0]) % 12 != 1)
        count = next(iter(starts[np.diff(starts, append=table.rows) > 2]), 0) if months.min() >= 0 else 0
        count += months[count] == months[-1] == 11 and table.rows - count > 12  # A day in December before January.
    else:
        return None
    note = f"{table.source} starts with {count:,} rows of design days, which are left out"
    return (np.arange(count), note) if count else None


def subtotals(table: Table) -> Cut | None:
    """The rows that each sum up those since the last such row, or else those until the next, all through `table`."""
    if not any(column.cells.kind == "number" for column in table.columns):
        return None
    for order in (np.arange(table.rows), np.arange(table.rows)[::-1]):
        found = [-1]
        while length := _subtotalled(table, order[found[-1] + 1 :][: _MAX_SUBTOTAL_ROWS + 1]):
            found.append(found[-1] + length + 1)
        longest, rest = np.diff(found).max(initial=0), table.rows - 1 - found[-1]
        is_plain = len(found) > 2 or (longest > _MIN_SUMMED_ROWS and rest > _CLOSING_ROWS)
        if is_plain and longest > _MIN_LABELLED_ROWS and rest <= longest:
            return _summing(table, np.sort(order[found[1:]]))
    return None


def totals(table: Table) -> Cut | None:
    """The first or last rows of `table` that sum up the others, whatever they are called."""
    numbers = [column.values for column in table.columns if column.cells.kind == "number"]
    # A sum exceeds all its parts, which is quick to see.
    if not any(map(_peaks_at_an_end, numbers)):
        return None
    has_names = any(column.cells.kind == "text" for column in table.columns)
    ends = [(slice(None, -count), slice(-count, None)) for count in range(_CLOSING_ROWS, 0, -1)]
    for body, rest in (*ends, (slice(1, None), slice(None, 1))):
        timed = (column for column in table.columns if column.cells.kind in ("number", "date"))
        is_labelled = any(column.cells.problem and np.isnan(column.values[rest]).all() for column in timed)
        is_short = (length := len(numbers[0][body])) < _MIN_SUMMED_ROWS
        if length < (2 if is_labelled else _MIN_LABELLED_ROWS if has_names else _MIN_SUMMED_ROWS):
            continue
        if not any(_largest(values[rest]) > _largest(values[body]) for values in numbers):
            continue
        # By column, statistic and closing row.
        misfit = np.array([_misfit(values[body], values[rest], is_labelled) for values in numbers])
        matches, filled = misfit <= _SUM_TOLERANCE, np.sum([np.isfinite(values[rest]) for values in numbers], axis=0)
        is_sure = is_labelled or (has_names and not is_short and (misfit[:, 0] <= _EXACT).any())
        is_summary = matches.any(axis=1).sum(axis=0) >= (1 if is_sure else np.maximum(filled / 2, 1))
        has_sum = matches[:, 0].sum(axis=0) >= (1 if is_sure else np.maximum(filled / 3, 1 + is_short))
        if is_summary.all() and has_sum.any():
            return _summing(table, np.arange(table.rows)[rest])
    return None


def _summing(table: Table, rows: Indices) -> Cut:
    numbers = listed(map(str, table.frame.index[rows]), 6)
    if len(rows) == 1:
        return rows, f"row {numbers} of {table.source} sums up the others, and was left out"
    return rows, f"each of the rows {numbers} of {table.source} sums up the others, and was left out"


def _subtotalled(table: Table, rows: Indices) -> int:
    """How many of `rows` come before the first that has their sums, and a label or a gap to set it apart. Else 0."""
    values = np.array([column.values[rows] for column in table.columns if column.cells.kind == "number"])
    parts, closing = values[:, :-1], values[:, 1:]
    with np.errstate(all="ignore"):
        sums = np.nancumsum(parts, axis=1)
        is_sum = np.isclose(closing, sums, rtol=_SUM_TOLERANCE, atol=0)
        is_sum &= np.abs(sums) > (1 + 2 * _SUM_TOLERANCE) * np.fmax.accumulate(np.abs(parts), axis=1)
        is_mean = np.isclose(closing, sums / np.isfinite(parts).cumsum(axis=1), rtol=_SUM_TOLERANCE, atol=0)
    summed, matched, filled = (cells.sum(axis=0) for cells in (is_sum, is_sum | is_mean, np.isfinite(closing)))
    is_summary = (summed > 0) & (matched == filled) | (summed > 1) & (2 * matched >= filled)
    for length in np.flatnonzero(is_summary) + 1:
        above, own = (table.take(rows[at : at + 1]) for at in (length - 1, length))
        for upper, lower in zip(above.columns, own.columns, strict=True):
            is_renamed = lower.cells.kind == "text" and own.text(lower).iloc[0] != above.text(upper).iloc[0]
            if is_renamed or (np.isnan(lower.values[0]) and np.isfinite(upper.values[0])):
                return int(length)
    return 0


def _peaks_at_an_end(values: Array) -> bool:
    inner, ends = values[1:-_CLOSING_ROWS], np.r_[values[0], values[-_CLOSING_ROWS:]]
    return len(inner) == 0 or not _largest(ends) <= (1 + _SUM_TOLERANCE) * _largest(inner)


def _largest(values: Array) -> float:
    return float(np.fmax.reduce(np.abs(values)))


def _misfit(values: Array, closing: Array, is_labelled: bool) -> Array:
    """By what share the `closing` values are off the sum, the mean, the least and the greatest of `values`."""
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return np.full((4, len(closing)), np.nan)
    total = values.sum()
    # In a column that doubles from row to row, each is the sum of those before it.
    is_doubling = not is_labelled and _largest(values[[0, -1]]) > 0.49 * abs(total)
    if is_doubling or abs(total) <= (1 + 2 * _SUM_TOLERANCE) * _largest(values):
        total = np.nan
    statistics = np.array([total, values.mean(), values.min(), values.max()])[:, None]
    with np.errstate(all="ignore"):
        return np.where(closing == statistics, 0.0, np.abs(closing / statistics - 1))


def _without_headers(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Files that were appended to each other each bring their header, and their titles."""
    labels = {row[0] for row in layout.titles if row and row[0].lower() not in MISSING and not is_measured(row[0])}
    if labels and len(cells) and not types.is_numeric_dtype(cells.dtypes.iloc[0]):
        first = as_text(cells.iloc[:, 0])
        if not first.iloc[0] or is_value(first.iloc[0]):
            cells = cells[~first.isin(labels).to_numpy(bool)]
    for header in (layout.names, layout.units, layout.statistics):
        words = {at: word for at, word in enumerate(header[: cells.shape[1]]) if word and not is_value(word)}
        if words and not any(types.is_numeric_dtype(cells.dtypes.iloc[at]) for at in words):
            cells = cells[~np.all([as_text(cells.iloc[:, at]) == word for at, word in words.items()], axis=0)]
    return cells


def _without_blanks(cells: pd.DataFrame, kept: Collection[int]) -> pd.DataFrame:
    blank = ~cells.index.isin(kept)
    for index in reversed(range(cells.shape[1])):
        rest = cells.iloc[np.flatnonzero(blank), index]
        blank[blank] = (rest.isna() if types.is_numeric_dtype(rest) else as_text(rest) == "").to_numpy(bool)
    if cells.shape[1] == 1 and not blank.all():  # In a single column, an empty line is a missing value.
        blank[: np.flatnonzero(~blank)[-1]] = False
    if cells.shape[1] and types.is_string_dtype(cells.dtypes.iloc[0]):
        first = cells.iloc[:, 0].astype("string")
        marked = np.flatnonzero(first.str.startswith(COMMENTS, na=False).to_numpy(bool))
        numbers = cells.iloc[marked, 1:].apply(pd.to_numeric, errors="coerce").notna().any(axis=1).to_numpy(bool)
        blank[marked[~numbers & ~first.iloc[marked].str.lower().isin(MISSING).to_numpy(bool)]] = True
    return cells[~blank] if blank.any() else cells


def _without_closing_rows(cells: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[str]]:
    notes: list[str] = []
    while len(cells) > 1 and len(notes) < len(_SUMMARIES):
        label, *others = [cell for cell in as_text(cells.iloc[-1]) if cell] or [""]
        is_summary = label.lower().rstrip(":") in _SUMMARIES
        is_remark = cells.shape[1] > 1 and not others and not is_measured(label) and label.lower() not in MISSING
        if not (is_summary or is_remark) or (cells.iloc[:-1] == label).any(axis=None):
            break
        what = "sums up the others" if is_summary else "holds no readings"
        notes.append(f'row {cells.index[-1]} of {source} ("{label[:40]}") {what}, and was left out')
        cells = cells.iloc[:-1]
    return cells, notes
