import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kanphys.errors import WorkError
from kanphys.tables.read import read_table
from kanphys.tables.write import as_read, safe_cell, table_file

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def cells(frame):
    return list(csv.reader(io.StringIO(table_file(frame, ".csv").decode(), newline="")))


@quick
@given(st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text()), min_size=1, max_size=5))
def test_numbers_and_text_read_back_exactly(rows):
    _, *read = cells(pd.DataFrame(rows, columns=["x", "note"]))
    assert [(float(number), text) for number, text in read] == [(number, safe_cell(text)) for number, text in rows]


@pytest.mark.parametrize("text", ["=cmd()", "+A1", "-A1", "@SUM(1)", " =1", "\t1", "-1+A1"])
def test_text_that_a_spreadsheet_would_run_is_marked(text):
    assert cells(pd.DataFrame({text: [text], "x": [1]})) == [[f"'{text}", "x"], [f"'{text}", "1"]]


def test_numbers_in_text_and_missing_values_stay_as_they_are():
    frame = pd.DataFrame({"a": ["-1.5", "-", None], "b": [np.nan, np.inf, -2.0], "c": [True, False, True]})
    assert cells(frame)[1:] == [["-1.5", "", "True"], ["-", "", "False"], ["", "-2.0", "True"]]


def test_a_workbook_holds_text_as_text():
    frame = pd.DataFrame({"=cmd()": ["=1+1", "{=A1}"], "x": [0.5, np.nan], "day": pd.to_datetime(["2020-01-02", None])})
    rows = list(openpyxl.load_workbook(io.BytesIO(table_file(frame, ".xlsx"))).active.iter_rows())
    assert [(row[0].value, row[0].data_type) for row in rows] == [("=cmd()", "s"), ("=1+1", "s"), ("{=A1}", "s")]
    assert [[cell.value for cell in row[1:]] for row in rows[1:]] == [[0.5, pd.Timestamp("2020-01-02")], [None, None]]


@pytest.mark.parametrize("rows", [3, 2000])
def test_a_full_disk_is_an_error_with_its_cause(rows):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(WorkError, match="File too large"):
            table_file(pd.DataFrame({"x": range(rows)}), ".xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_codes_and_what_is_unclear_go_back_out_as_written(tmp_path):
    text = "date,id,code,y\n24/01/01,1234567890123456789,007,1.5\n24/01/02,1234567890123456790,012,ERR\n"
    (tmp_path / "a.csv").write_text(text)
    assert table_file(as_read(read_table(tmp_path / "a.csv")), ".csv").decode() == text
