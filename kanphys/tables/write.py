"""A table as a CSV or xlsx file in which text stays text."""

import io
import re

import pandas as pd
from pandas.api import types

from kanphys.errors import InputError
from kanphys.tables.numbers import looks_numeric

SHEET_ROWS = 1_048_575

_FORMULA = re.compile(r"[=+@\t\r]|-.")


def table_file(frame: pd.DataFrame, suffix: str) -> bytes:
    """`frame` without its index, as xlsx if that is the `suffix` and else as CSV."""
    if suffix.lower() != ".xlsx":
        return csv_text(frame).encode()
    if len(frame) > SHEET_ROWS:
        raise InputError(f"a sheet holds {SHEET_ROWS:,} rows, and this table has {len(frame):,}. Write it as .csv")
    content = io.BytesIO()
    settings = {"strings_to_formulas": False, "strings_to_urls": False}
    frame.to_excel(content, index=False, engine="xlsxwriter", engine_kwargs={"options": settings})
    return content.getvalue()


def csv_text(frame: pd.DataFrame) -> str:
    """`frame` as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for index, kind in enumerate(frame.dtypes):
        if types.is_string_dtype(kind):
            safe[index] = safe[index].map(_as_text, na_action="ignore")
    return str(safe.to_csv(index=False, header=[_as_text(name) for name in frame.columns], lineterminator="\n"))


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not looks_numeric(cell) else cell
