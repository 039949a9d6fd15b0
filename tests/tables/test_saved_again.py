"""The same table, as people and spreadsheets save it."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from weather_files import epw_text

from kanphys.errors import InputError
from kanphys.tables.load import load_table
from kanphys.tables.options import TableOptions
from kanphys.tables.time.series import time_series

STAMPS = pd.date_range("2024-03-16 22:00", periods=6, freq="h")
READINGS = [[f"{stamp}", f"{10.25 + at}", f"{19.5 - at}"] for at, stamp in enumerate(STAMPS)]
NAMES, UNITS, STATISTICS = ["", "Q_in", "T_int"], ["", "W/m2", "Deg C"], ["", "Avg", "Avg"]
LOGGERS = {
    "unnamed time": [NAMES, UNITS, STATISTICS, *READINGS],
    "named time": [["time", *NAMES[1:]], ["-", *UNITS[1:]], *READINGS],
    "time without a unit": [["time", *NAMES[1:]], UNITS, *READINGS],
    "TOA5": [["TOA5", "Hut"], ["time", *NAMES[1:]], ["TS", *UNITS[1:]], STATISTICS, *READINGS],
}
WEATHER = list(csv.reader(epw_text([1.5, -2.25, 99.9, 4]).splitlines()))


def delimited(rows, separator=",", decimal=".", end="\n", width=0):
    text = io.StringIO()
    cells = [[re.sub(r"^(-?\d+)\.(?=\d+$)", rf"\1{decimal}", cell) for cell in row] for row in rows]
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        row + [""] * (width - len(row)) for row in cells
    )
    return text.getvalue().encode()


def aligned(rows, pad):
    return "\n".join("".join(pad(cell, 22) for cell in row) for row in rows).encode()


def workbook(rows):
    content = io.BytesIO()
    pd.DataFrame(dict(enumerate(row)) for row in rows).to_excel(content, header=False, index=False)
    return content.getvalue()


WAYS = {
    "semicolons and decimal commas": lambda rows: delimited(rows, ";", ",", "\r\n"),
    "quoted decimal commas": lambda rows: delimited(rows, ",", ","),
    "tabs in UTF-16": lambda rows: delimited(rows, "\t").decode().encode("utf-16"),
    "a title and trailing separators": lambda rows: delimited([["Export, 3 May"], [], *rows], width=40),
    "two carriage returns": lambda rows: delimited(rows, end="\r\r\n"),
    "a workbook": lambda rows: workbook([["Export"], *rows]),
}
SPACED = {
    "flush left": lambda rows: aligned(rows, str.ljust),
    "flush right": lambda rows: aligned(rows, str.rjust),
    "single spaces": lambda rows: delimited(rows, " "),
}


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "a.csv").write_bytes(content)
        return load_table(tmp_path / "a.csv", TableOptions())

    return load


def assert_alike(table, clean):
    assert [(column.symbol, column.unit) for column in table.columns] == [
        (column.symbol, column.unit) for column in clean.columns
    ]
    np.testing.assert_array_equal(
        [column.values for column in table.columns], [column.values for column in clean.columns]
    )
    assert table.site == clean.site


@pytest.mark.parametrize("way", [*WAYS, *SPACED])
@pytest.mark.parametrize("logger", LOGGERS)
def test_a_loggers_file_keeps_its_names_and_units(load, logger, way):
    table = load((WAYS | SPACED)[way](LOGGERS[logger]))
    assert_alike(table, load(delimited([NAMES, UNITS, *READINGS])))
    assert [(column.symbol, column.unit) for column in table.columns[1:]] == [("Q_in", "W/m2"), ("T_int", "Deg C")]


@pytest.mark.parametrize("way", WAYS)
def test_a_weather_file_stays_one(load, way):
    table = load(WAYS[way](WEATHER))
    assert_alike(table, load(delimited(WEATHER)))
    np.testing.assert_array_equal(table.column("temp_air").values, [1.5, -2.25, np.nan, 4])


def test_text_in_a_weather_file_is_refused_with_its_row(load):
    with pytest.raises(InputError, match='field "temp_air", row 10: "cold"'):
        load(epw_text([1.5, "cold", 3]).encode())


def test_a_short_row_of_units_is_read_by_place(load):
    table = load(aligned([["n", "T", "q"], ["", "degC", "W/m2"], *[["1", "2.5", "3.5"]] * 3], str.ljust))
    assert [column.unit for column in table.columns] == [None, "degC", "W/m2"]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d_%H-%M-%S", "{0.year}年{0.month}月{0.day}日 {0.hour}时{0.minute:02}分"])
def test_more_spellings_of_a_time(load, spelling):
    cells = [moment.strftime(spelling) if "%" in spelling else spelling.format(moment) for moment in STAMPS]
    table = load(delimited([["time", "T"], *([cell, "1.5"] for cell in cells)]))
    np.testing.assert_array_equal(table.column("time").values, STAMPS.as_unit("s").astype("int64"))


def test_energyplus_dates_that_a_spreadsheet_converted_but_for_midnight(load):
    stamps = [f"1/{d}/2024 {h}:00" if h < 24 else f" 01/{d:02}  24:00:00" for d in (1, 2) for h in range(1, 25)]
    table = load(delimited([["Date/Time", "T [C](Hourly)"], *([stamp, "1.5"] for stamp in stamps)]))
    assert set(np.diff(table.checked(table.columns[0]))) == {3600}


@pytest.mark.parametrize(
    "columns",
    [
        {"t [h]": [0, 1, 48]},
        {"t [h]": [48, 1, 0]},
        {"Year": 2024, "Month": 1, "Day": [1, 1, 3], "Hour": [1, 2, 1]},
        {"Date": ["2024-01-01", "2024-01-01", "2024-01-03"], "Hour": [1, 2, 1]},
    ],
)
def test_a_simulation_takes_the_tables_own_time(columns):
    series = time_series(load_table(pd.DataFrame(columns), TableOptions()), TableOptions())
    assert series.seconds.tolist() == [0, 3600, 48 * 3600]


def test_a_typical_year_in_parts_goes_by_its_step():
    options = TableOptions(step="1day")
    table = load_table({"Year": [2010, 1995, 1995], "Month": [1, 2, 2], "Day": [31, 1, 2]}, options)
    assert time_series(table, options).rows.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("cell", "value"), [("(1)", -1), ("２．５", 2.5)])
def test_an_odd_first_number_is_a_reading(load, cell, value):
    assert load(f"x,T\n0,{cell}\n1,3\n2,4\n".encode()).column("T").values.tolist() == [value, 3, 4]
