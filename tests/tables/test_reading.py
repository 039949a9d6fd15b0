from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.formula.tree import symbol
from kanphys.tables.formats.delimited import read_delimited
from kanphys.tables.formats.grid import to_table
from kanphys.tables.names import split_headers, symbols_for
from kanphys.tables.options import TableOptions
from kanphys.tables.read import from_frame, read_table
from kanphys.tables.time.timeline import date_text
from kanphys.tables.write import csv_text, table_file

SHARED = Path(__file__).parents[3] / "shared" / "data"


quick = settings(derandomize=True, deadline=None, max_examples=40)


def read(text, code_page="utf-8", **options):
    given = TableOptions(**options)
    return to_table(read_delimited(text.encode(code_page), "a.csv", given), "a.csv", given)


ROWS = "0.5,1200.25\n1.5,-3\n2.5,7\n"
SAME_TABLE = {
    "plain": "x [m],T [°C]\n" + ROWS,
    "round brackets": "x (m),T (Deg C)\n" + ROWS,
    "row of units": "x,T\nm,°C\n" + ROWS,
    "units in brackets below": "x,T\n[m],(C)\n" + ROWS,
    "units in cells": "x,T\n0.5 m,1200.25°C\n1.5 m,-3°C\n2.5 m,7°C\n",
    "logger": '"TOA5","site","CR1000","1","v","p","2","t"\n"x","T"\n"m","Deg C"\n"Smp","Avg"\n' + ROWS,
    "title": "Wall 3,\nSite,Oslo\n\nx [m],T [°C]\n" + ROWS,
    "dated title": "Exported,2024-01-01\n\nx [m],T [°C]\n" + ROWS,
    "comments": "# made by, a logger\n# x [m],T [°C]\n0.5,1200.25\n# paused, twice, here\n1.5,-3\n2.5,7\n",
    "empty rows": "\nx [m],T [°C]\n\n0.5,1200.25\n,\n1.5,-3\n   \n2.5,7\n\n",
    "semicolons": "x [m];T [°C]\n0,5;1.200,25\n1,5;-3\n2,5;7\n",
    "spaced thousands": "sep=;\nx [m];T [°C]\n0,5;1\u00a0200,25\n1,5;−3\n2,5;7\n",
    "quoted thousands": 'x [m],T [°C]\n0.5,"1,200.25"\n1.5,-3\n2.5,7\n',
    "quoted commas": 'x [m],T [°C]\n"0,5","1200,25"\n"1,5",-3\n"2,5",7\n',
    "tabs": "x [m]\tT [°C]\r\n0.5\t1200.25\r\n1.5\t-3\r\n2.5\t7\r\n",
    "spaces": "x [m]   T [°C]\n  0.5  1.20025E3\n  1.5  -3\n  2.5   7\n",
    "old Mac": ("x [m],T [°C]\n" + ROWS).replace("\n", "\r"),
    "trailing separator": "x [m], T [°C],\n0.5, 1200.25,\n1.5, -3,\n2.5, 7,\n",
    "total": "x [m],T [°C]\n" + ROWS + "Total,1204.25\n",
    "two-line header": '"x\n[m]","T\n[°C]"\n' + ROWS,
}


def assert_is_the_table(table):
    assert [(column.symbol, table.unit_of(column)) for column in table.columns] == [("x", "m"), ("T", "degC")]
    assert [table.checked(column).tolist() for column in table.columns] == [[0.5, 1.5, 2.5], [1200.25, -3, 7]]


@pytest.mark.parametrize("name", SAME_TABLE)
def test_spellings_of_one_table(name):
    assert_is_the_table(read(SAME_TABLE[name]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert_is_the_table(read(SAME_TABLE["plain"], encoding))


def test_workbook_with_notes_and_a_margin(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["measured in 2024"]}).to_excel(book, sheet_name="notes", index=False)
        frame = pd.DataFrame({"x [m]": [0.5, "1.5", 2.5], "T [°C]": [1200.25, -3, 7]})
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    table = read_table(tmp_path / "a.xlsx")
    assert_is_the_table(table)
    assert table.frame.index.tolist() == [4, 5, 6]


@pytest.mark.parametrize("marker", ["", "NaN", "NAN", "n/a", "-", "#DIV/0!", "inf", "-9999", "-999.9", "-99"])
def test_missing_markers(marker):
    values = read(f"x,y\n1,{marker}\n2,5.5\n3,6.5\n4,{marker}\n").column("y").values
    np.testing.assert_array_equal(values, [np.nan, 5.5, 6.5, np.nan])


def test_a_marker_among_like_numbers_is_a_value():
    assert read("x,y\n" + "".join(f"{-n},{9990 + n}\n" for n in range(100))).column("x").values[-1] == -99


@pytest.mark.parametrize("row", [0, 1, 5])
def test_text_among_numbers_names_its_row(row):
    table = read("x,y\n" + "".join(f"{n},{'oops' if n == row else n}\n" for n in range(6)))
    with pytest.raises(InputError, match=f'a.csv, column "y", row {row + 2}: "oops" is not a number'):
        table.checked(table.column("y"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1,5,2,5\n2,5,3,5\n", "row 2, has more cells than the header"),
        ("x,y\n" + "1,2\n" * 500 + "1,2,3\n", "row 502, has more cells"),
        ('x,y\n1,2\n2,3\n3,4\n4,5\n5,"6\n', "quotation mark"),
        (",".join("a" * 2000) + "\n" + ",".join("1" * 2000), "limit is 1,000"),
        ("\0\0\1\2" * 50, "not a text table"),
        ('x,y\n1,"1,234"\n2,"2,345"\n', "decimals or thousands"),
        ("y,x\n1/2/2024,1\n1/3/2024,2\n1/4/2024,3\n", "the day or the month first"),
        ("x,Y1\n1,2\n", 'no column "y". Did you mean "Y1"'),
    ],
    ids=range(9),
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        table = read(text)
        table.checked(table.column("y"))


def test_a_stray_cell_far_out_is_refused(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write("AE1000000", "note")
    with pytest.raises(InputError, match="reaches to row 1,000,000 and column 31"):
        read_table(tmp_path / "a.xlsx")


def test_missing_and_broken_files(tmp_path):
    (tmp_path / "wall.xlsx").write_bytes(b"PK\3\4 and no more")
    with pytest.raises(InputError, match=r'Did you mean "wall.xlsx"'):
        read_table(tmp_path / "wal.xlsx")
    with pytest.raises(InputError, match="cannot be opened as a workbook"):
        read_table(tmp_path / "wall.xlsx")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%MZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M",
        "%Y%m%d%H%M",
        "%d %b %Y %H:%M",
        '"%B %d, %Y %H:%M"',
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%Y,%H:%M",
    ],
)
def test_date_spellings(spelling):
    moments = pd.date_range("2024-03-02", periods=20, freq="6h")
    header = "day,clock,y\n" if ",%H" in spelling else "when,y\n"
    dates = read(header + "".join(f"{moment:{spelling}},1.5\n" for moment in moments)).columns[0]
    assert (dates.cells.kind, dates.cells.problem) == ("date", None)
    assert [date_text(moment) for moment in dates.values] == [str(moment) for moment in moments]


def test_summer_time_and_hour_24_keep_the_step():
    for cells in (
        ["2024-03-31T00:00+01:00", "2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"],
        ["01/31  23:00:00", "01/31  24:00:00", "02/01  01:00:00"],
    ):
        assert (
            np.diff(read("when,y\n" + "".join(f"{cell},1\n" for cell in cells)).columns[0].values).tolist()
            == [3600] * 2
        )


@pytest.mark.parametrize(
    ("above", "names"),
    [("", ["column1", "column2"]), ("5cm,10cm\n", ["5cm", "10cm"]), ("Site,A\n\nt,T\n", ["t", "T"])],
)
def test_headers_that_look_like_data_or_units(above, names):
    table = read(above + "1,2\n2,3\n")
    assert ([(column.name, column.cells.kind) for column in table.columns], table.rows) == (
        [(n, "number") for n in names],
        2,
    )


def test_labels_that_start_with_a_hash_are_no_comments():
    assert read("id,x\n#1,1.5\n#2,2.5\n").column("x").values.tolist() == [1.5, 2.5]


def test_only_units_leave_round_brackets():
    headers = ["u-Value (Roof)", "U (W/(m2 K))", "T (min)", "T (max)", "soil (5 cm)", "T[2]", "Zone:T [C](Hourly)"]
    assert [unit for _, unit in split_headers(headers)] == [None, "W/(m2 K)", None, None, None, None, "C"]


def test_ordinary_names_keep_their_symbols():
    names = ["E", "I", "gamma", "lambda", "pi", "sin", "T in", "T_in", "2nd", "温度"]
    assert symbols_for(names) == ["E", "I", "gamma", "lambda_", "pi_", "sin_", "T_in_2", "T_in", "x_2nd", "温度"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=6) | st.sampled_from(["if", "None", "x", "Max", "_", "µ", "Float"]), max_size=5))
def test_any_header_gives_a_distinct_symbol(names):
    found = symbols_for(names)
    assert len(set(found)) == len(names)
    assert all(parse(name) == symbol(name) for name in found)


def test_symbols_read_back_in_sympy():
    found = symbols_for(["lambda", "Float", "pi", "exp", "I"])
    known = {name: sympy.Symbol(name) for name in found}
    assert sympy.parse_expr(f"exp(2.5*pi*{'*'.join(found)})", known).free_symbols == set(known.values())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(*[st.floats(-1e30, 1e30).filter(lambda v: not 98 < abs(v) < 1e6)] * 2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", "."), ("|", ".")]),
)
def test_numbers_read_back_exactly(rows, style):
    frame = pd.DataFrame(rows, columns=["a", "b"])
    table = read(frame.to_csv(index=False, sep=style[0], decimal=style[1]))
    assert [column.values.tolist() for column in table.columns] == frame.to_numpy().T.tolist()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text('01,;.\n\n\r\t "#-:/xm[]', max_size=40))
def test_any_text_is_a_table_or_refused(text):
    try:
        table = read(text)
    except InputError:
        return
    assert all(len(column.values) == table.rows > 0 for column in table.columns)


def test_frame_with_an_index_of_times():
    times = pd.date_range("2024-01-01", periods=3, freq="h", tz="Europe/Oslo")
    table = from_frame(pd.DataFrame({"q [W]": [1, None, 3], "on": [True, False, True]}, index=times))
    assert date_text(table.column("time").values[0]) == "2024-01-01 00:00:00"
    np.testing.assert_array_equal([table.column(name).values for name in ("q", "on")], [[1, np.nan, 3], [1, 0, 1]])


def test_written_text_stays_text(tmp_path):
    frame = pd.DataFrame({"=cmd()": ["=1+1", "-2.5"], "y": [-1.0, 2.0]})
    assert csv_text(frame) == "'=cmd(),y\n'=1+1,-1.0\n-2.5,2.0\n"
    (tmp_path / "a.xlsx").write_bytes(table_file(frame, ".xlsx"))
    assert pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")["=cmd()"].tolist() == ["=1+1", "-2.5"]


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs third-party files")
@pytest.mark.parametrize(
    ("name", "rows", "column", "unit", "first"),
    [
        ("wall_london.csv", 864, "T_int", "degC", 16.92),
        ("borehole_ravensburg.csv", 5282, "Tf", "degC", 19.03),
        ("soil_kansas.csv", 5118, "T_DAILY_MAX", None, np.nan),
        ("logger_toa5.dat", 1272, "IR01Up_Tot", "W/m^2", np.nan),
        ("roof_winter.csv", 15600, "u-Value (Roof)", None, 0.151),
        ("wall_hangzhou.xlsx", 8760, "Outdoor_temp", None, 6),
        ("weather_pvgis.epw", 8760, "temp_air", "degC", 2.04),
        ("nist/BoxBOD.dat", 6, "x", None, 1),
        ("nist/Misra1a.dat", 14, "x", None, 77.6),
    ],
)
def test_real_files(name, rows, column, unit, first):
    table = read_table(SHARED / name)
    assert (table.rows, table.unit_of(table.column(column))) == (rows, unit)
    assert table.column(column).values[0] == pytest.approx(first, nan_ok=True)


def test_one_row_under_a_row_of_units():
    assert [(column.unit, *column.values) for column in read("x,t\nm,s\n0.1,100\n").columns] == [("m", 0.1), ("s", 100)]


@pytest.mark.parametrize("title", ["Site,Oslo", "# wall 3, north face"])
def test_short_names_under_a_title_are_no_units(title):
    assert [(column.name, column.unit) for column in read(f"{title}\nt,T\n{ROWS}").columns] == [
        ("t", None),
        ("T", None),
    ]


def test_codes_keep_their_leading_zeros():
    table = read("room,T\n007,20.5\n012,21.5\n,22.5\n")
    assert csv_text(table.frame) == "room,T\n007,20.5\n012,21.5\n,22.5\n"
    assert table.checked(table.column("room"))[:2].tolist() == [7, 12]


@pytest.mark.parametrize(("name", "encoding"), [("温度、内", "shift_jis"), ("šťáva", "cp1250")])
def test_other_code_pages_give_the_right_numbers(name, encoding):
    assert read(f"{name},T\n{ROWS}", encoding).columns[0].values.tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("early", ["0.1,", "0.1,NaN", "-9999,n/a"])
def test_a_sensor_that_starts_late_does_not_cost_the_header(early):
    table = read("x [m],T [°C]\n" + f"{early}\n" * 6 + ROWS * 3)
    assert ([column.symbol for column in table.columns], table.rows) == (["x", "T"], 15)


def test_a_column_of_markers_says_why_it_is_empty():
    table = read("x,T\n1,-9999\n2,-9999\n")
    with pytest.raises(InputError, match="no values: it has -9999 in 2 of its rows"):
        table.checked(table.column("T"))


def test_a_name_keeps_its_trailing_underscore():
    assert symbols_for(["g_", "g", "lambda", "lambda_"]) == ["g_", "g", "lambda_2", "lambda_"]
    assert split_headers(["g_ [m]", "T_[degC]", "v_ (m/s)"]) == [("g_", "m"), ("T", "degC"), ("v_", "m/s")]


@pytest.mark.parametrize(
    ("text", "cell", "with_commas"),
    [
        ("x;y\n1;3.000\n2;700\n3;1.240\n", "3.000", [3000, 700, 1240]),
        ("x;y\n1;3.000\n2;1.240\n", "3.000", [3000, 1240]),
        ("x\ty\n1\t700\n2\t1.240\n", "1.240", [700, 1240]),
        ("x;y\n" + "1;700\n" * 500 + "2;1.240\n", "1.240", [700] * 500 + [1240]),
        ("x;y;a;b\n19,03;4,740;0.1;1.5\n19,04;4,743;0.1;2.5\n", "4,740", [4.74, 4.743]),
        ("x;y\n0.1;4,740\n0.2;4,743\n", "4,740", [4.74, 4.743]),
        ("x;y\n1;4,740\n2;5.020\n3;5,31\n", "5.020", [4.74, 5020, 5.31]),
    ],
    ids=range(7),
)
def test_a_mark_that_nothing_settles_needs_an_option(text, cell, with_commas):
    table = read(text)
    with pytest.raises(InputError, match=f'"{cell}" is unclear.*--decimal'):
        table.checked(table.column("y"))
    table = read(text, decimal=",")
    assert table.checked(table.column("y")).tolist() == with_commas


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;y\n0,5;3.000\n1,5;700\n", [3000, 700]),
        ("x;y\n0.5;3.000\n1.5;1.240\n", [3, 1.24]),
        ("x;y\n1;4,740\n2;4,743\n", [4.74, 4.743]),
        ("x;y\n1;1.200\n2;1.200,5\n", [1200, 1200.5]),
        ("x,y\n1,1.125\n2,2\n", [1.125, 2]),
        ("x\ty\n1\t1.125\n2\t2.000\n", [1.125, 2]),
    ],
    ids=range(6),
)
def test_the_file_settles_a_mark(text, values):
    table = read(text)
    assert table.checked(table.column("y")).tolist() == values


@quick
@given(
    st.lists(st.integers(1, 3_000_000), min_size=1, max_size=4),
    st.integers(0, 3),
    st.booleans(),
    st.sampled_from(";\t"),
)
def test_german_numbers_are_right_or_refused(numbers, decimals, is_grouped, separator):
    values = [number / 10**decimals for number in numbers]
    cells = [f"{value:{',' * is_grouped}.{decimals}f}".translate(str.maketrans(",.", ".,")) for value in values]
    # Between tabs, a column in which every cell is like 1.240 has three decimals.
    text = "".join(f"{at}{separator}{cell}\n" for at, cell in enumerate([*cells, f"5,{'0' * decimals}".rstrip(",")]))
    for column in (read(f"x{separator}y\n{text}", **stated).column("y") for stated in ({}, {"decimal": ","})):
        assert (
            column.cells.note or "--decimal" in (column.cells.problem or "") or column.values.tolist() == [*values, 5]
        )


def test_an_inverter_at_its_limit_is_no_loggers_code():
    power = np.minimum(np.round(7500 * np.sin(np.linspace(0, np.pi, 40))), 6999)
    assert read("P\n" + "".join(f"{watts:.0f}\n" for watts in power)).column("P").values.tolist() == power.tolist()
    assert np.isnan(read("T\n20.5\n6999\n21.5\n").column("T").values[1])


BILLS = [[500, 2003], [430, 1793], [380, 1642], [250, 1255], [120, 864], [40, 621]]


@pytest.mark.parametrize("labels", ["abcdef", "123456", [f"2024-0{month}-01" for month in range(1, 7)]])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Gesamt,1720,8178\n"),
        ("", ",1720,8178\n"),
        ("", "合计,,8178\n"),
        ("", "Jahr,286.7,8178\n"),
        ("", "Snitt,286.7,1363\nTotalt,1720,8178\n"),
        ("Alle,1720,8178\n", ""),
    ],
)
def test_a_row_of_sums_is_left_out_whatever_it_is_called(labels, above, below):
    rows = "".join(f"{label},{days},{gas}\n" for label, (days, gas) in zip(labels, BILLS, strict=True))
    table = read(f"month,HDD,gas\n{above}{rows}{below}")
    assert [table.checked(table.column(name)).tolist() for name in ("HDD", "gas")] == np.transpose(BILLS).tolist()
    assert "sums up the others" in table.notes[0]


@pytest.mark.parametrize(("size", "count"), [(3, 12), (4, 10), (6, 12), (6, 11)])
@pytest.mark.parametrize(("above", "grand"), [(False, False), (False, True), (True, False)])
def test_subtotals_are_left_out(size, count, above, grand):
    days = np.array([500, 430, 380, 220, 110, 20, 0, 5, 70, 230, 370, 470])[:count]
    rows = np.column_stack([days, 500 + 3 * days, 20 - days / 30])
    lines = []
    for group in np.split(rows, range(size, count, size)):
        own = [f"m{len(lines) + at},{a:g},{b:g},{c:.2f}" for at, (a, b, c) in enumerate(group)]
        summed = [f"Σ,{group[:, 0].sum():g},{group[:, 1].sum():g},{group[:, 2].mean():.2f}"] * (
            above or len(group) == size
        )
        lines += summed + own if above else own + summed
    lines += [f"all,{days.sum()},{rows[:, 1].sum():g},"] * grand
    table = read("\n".join(["month,HDD,gas,T", *lines]))
    assert table.column("HDD").values.tolist() == days.tolist()
    assert "sums up the others" in table.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        "Q1,1300,5000,3\nQ2,400,2000,9\nQ3,100,1200,17\nQ4,1000,4100,5\nYear,2800,12300,8.5\n",
        "a,1,70,3\nb,2,50,9\nc,3,41,17\nd,4,62,5\ne,5,80,6\nGesamt,3.1,303,7.7\n",
    ],
)
def test_a_named_row_of_sums_needs_few_rows_or_one_exact_sum(rows):
    assert read(f"period,x,y,z\n{rows}").rows == rows.count("\n") - 1


def test_ordinary_rows_are_seldom_taken_for_sums():
    random = np.random.default_rng(0)
    for length in [6, 12, 24, 60] * 10:
        x = random.choice([random.integers(1, 9, length), random.lognormal(0, 2, length), random.normal(0, 5, length)])
        rows = "".join(f"s{at},{value:.3g},{2 * value + random.normal():.3g}\n" for at, value in enumerate(x))
        assert read(f"id,x,y\n{rows}").rows == length


@pytest.mark.parametrize("text", ["x,y\n1,3.000\n2,2.650\n3,700\n", "x;y\n1;3,000\n2;2,650\n3;700\n"])
def test_three_decimals_beside_bare_hundreds_are_a_question(text):
    assert "--decimal" in read(text).column("y").cells.problem
    assert read(text.replace("700", "-999")).column("y").values[:2].tolist() == [3, 2.65]


@pytest.mark.parametrize("x", [[1, 2, 3, 6], [2**power for power in range(12)], [1, 1, 2, 4, 8, 16, 32]])
def test_a_growing_column_is_no_sum(x):
    assert read("x,y\n" + "".join(f"{value},{3 * value}\n" for value in x)).rows == len(x)


@pytest.mark.parametrize(
    "between", ["\n\n", "\nNAN,NAN\n", "\n# paused\n", "\nRun 2\nx,y\n", "\nERR,ERR\n", "\nRestart\n"]
)
def test_a_table_goes_on_after_an_empty_row(between):
    table = read(f"Run 2\nx,y\n1,2\n2,3\n3,4\n{between}4,5\n5,6\n")
    assert [value for value in table.column("y").values if value > 0] == [2, 3, 4, 5, 6]


def test_closing_statistics_are_no_rows():
    rows = "".join(f"S{at},{at % 7},{3 * at % 11}\n" for at in range(20))
    assert read(f"sample,x,y\n{rows}\nMinimum,0,0\nMaximum,6,10\nMittelwert,2.85,4.85\nStd Dev,2,3.2\n").rows == 20


@pytest.mark.parametrize("title", ["note\n", "note 17 of 3 pages\n"])
def test_the_limit_of_titles_is_named(title):
    assert read(title * 380 + "x,y\n" + "1,2\n2,3\n" * 20).column("y").values.tolist() == [2, 3] * 20
    with pytest.raises(InputError, match="first 400 rows, which is the limit for titles"):
        read(title * 420 + "x,y\n1,2\n2,3\n" + "3,4\n" * 12 * (title != "note\n"))


def test_a_code_page_that_is_not_known_is_named():
    assert "--encoding" in read(f"Температура,T\n{ROWS}", "cp1251").notes[0]
    assert read(f"Größe [°C],T\n{ROWS}", "cp1252").notes == ()
    with pytest.raises(InputError, match="--encoding"):
        read("x|ポンプ|v\n1|2|3\n2|3|4\n", "shift_jis")


def test_ids_go_back_out_as_written():
    text = "T,id,room\n1.5,1234567890123456789,12\n2.5,,\n3.5,1234567890123456781,14\n"
    assert csv_text(read(text).frame) == text


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("Air (Ta)", "Air (Ta)", None),
        ("Humidity (RH)", "Humidity (RH)", None),
        ("G(h)", "G(h)", None),
        ("t(h)", "t", "h"),
        ("Temp, deg C", "Temp", "deg C"),
        ("Light, lux (LGR S/N: 1, SEN S/N: 1)", "Light", "lux"),
        ("Power, W", "Power", "W"),
        ("T, in", "T, in", None),
        ("Room, A", "Room, A", None),
        ("T in °F", "T in", "°F"),
        ("T / °F", "T", "°F"),
    ],
)
def test_names_and_units_in_a_header(header, name, unit):
    assert split_headers([header]) == [(name, unit)]


@pytest.mark.parametrize(
    "below", ["Slope,1.5\nIntercept,0.3\n", "Results\nSlope,1.5\n", "Source: our lab, 2024\nAs measured\n"]
)
def test_a_table_ends_where_its_block_ends(tmp_path, below):
    rows = [line.split(",") for line in ("x [m],T [°C]\n" + ROWS + "\n" + below).splitlines()]
    pd.DataFrame(dict(enumerate(row)) for row in rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    for table in (read("\n".join(map(",".join, rows))), read_table(tmp_path / "a.xlsx")):
        assert_is_the_table(table)
        assert "the table ends with row 4" in table.facts


def test_parts_of_a_date_under_a_wide_title_are_no_units():
    table = read("Source,Site,Zone,Height\nmade,12,-7,200\nYear,Month,Day,T\n" + "2017,1,1,2.5\n" * 9)
    assert [(column.name, column.unit) for column in table.columns] == [
        (name, None) for name in ("Year", "Month", "Day", "T")
    ]
