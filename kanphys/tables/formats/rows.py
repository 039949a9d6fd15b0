"""Which rows below a header hold data: not the empty ones, comments, repeated headers, totals or design days."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api import types

from kanphys.arrays import Array
from kanphys.tables.cells import as_text
from kanphys.tables.formats.layout import COMMENTS, Layout, is_measured, is_value
from kanphys.tables.numbers import MISSING
from kanphys.tables.table import Table
from kanphys.tables.time.clocks import design_rows

_SUMMARIES = {"total", "totals", "grand total", "sum", "summe", "average", "mean", "min", "max", "count"}
# A table's sums are looked for among this many closing rows, where its means and extremes may stand as well.
_CLOSING_ROWS = 4
# The rows and their sum are rounded when they are written.
_SUM_TOLERANCE = 0.005
# Fewer rows may add up to the next by chance, as 1, 2, 3 and 6 do. A label among dates or numbers leaves no doubt.
_MIN_SUMMED_ROWS = 5


def data_rows(
    cells: pd.DataFrame, layout: Layout, kept: Collection[int], source: str
) -> tuple[pd.DataFrame, list[str]]:
    """`cells` without empty rows but those `kept`, comments, repeated headers, totals and footers. Also notes."""
    return _without_closing_rows(_without_headers(_without_blanks(cells, kept), layout), source)


def without_sums(table: Table) -> tuple[slice, str] | None:
    """The rows of `table` but those that sum up the others, whatever they are called, and a note. None if none do."""
    numbers = [column for column in table.columns if column.cells.kind == "number"]
    # A sum exceeds all its parts, which is quick to see.
    if not any(_peaks_at_an_end(column.values) for column in numbers):
        return None
    ends = [(slice(None, -count), slice(-count, None)) for count in range(_CLOSING_ROWS, 0, -1)]
    for body, rest in (*ends, (slice(1, None), slice(None, 1))):
        timed = (column for column in table.columns if column.cells.kind in ("number", "date"))
        is_labelled = any(column.cells.problem and np.isnan(column.values[rest]).all() for column in timed)
        if len(numbers[0].values[body]) < (2 if is_labelled else _MIN_SUMMED_ROWS):
            continue
        if not any(_largest(column.values[rest]) > _largest(column.values[body]) for column in numbers):
            continue
        matches = np.array(
            [_statistics_met(column.values[body], column.values[rest], is_labelled) for column in numbers]
        )
        filled = np.sum([np.isfinite(column.values[rest]) for column in numbers], axis=0)
        is_summary = matches.any(axis=1).sum(axis=0) >= (1 if is_labelled else np.maximum(filled / 2, 1))
        has_sum = matches[:, 0].sum(axis=0) >= (1 if is_labelled else np.maximum(filled / 3, 1))
        if is_summary.all() and has_sum.any():
            rows = " and ".join(map(str, table.frame.index[rest]))
            return body, f"row {rows} of {table.source} sums up the others, and was left out"
    return None


def without_design_days(table: Table) -> tuple[slice, str] | None:
    """The rows of EnergyPlus's output that are of its run period, and a note. None if all are."""
    dates = table.dates
    is_energyplus = (
        dates and dates.cells.yearless and (dates.cells.ends_interval or dates.header.lower() == "date/time")
    )
    if dates and is_energyplus and (count := design_rows(dates.cells)):
        return slice(count, None), f"{table.source} starts with {count:,} rows of design days, which are left out"
    return None


def _peaks_at_an_end(values: Array) -> bool:
    inner = values[1:-_CLOSING_ROWS]
    return len(inner) == 0 or not _largest(np.r_[values[0], values[-_CLOSING_ROWS:]]) <= _largest(inner)


def _largest(values: Array) -> float:
    return float(np.fmax.reduce(np.abs(values)))


def _statistics_met(values: Array, closing: Array, is_labelled: bool) -> Array:
    """For the sum, the mean, the least and the greatest of `values`, which of the `closing` values equal it."""
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return np.zeros((4, len(closing)), dtype=bool)
    total = values.sum()
    # In a column that doubles from row to row, each is the sum of those before it.
    is_doubling = not is_labelled and _largest(values[[0, -1]]) > 0.49 * abs(total)
    if is_doubling or abs(total) <= (1 + 2 * _SUM_TOLERANCE) * _largest(values):
        total = np.nan
    statistics = np.array([total, values.mean(), values.min(), values.max()])
    return np.isclose(closing, statistics[:, None], rtol=_SUM_TOLERANCE, atol=0)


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
