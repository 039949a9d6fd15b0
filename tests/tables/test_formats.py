import gzip
import io
import shutil
import subprocess
import zipfile
from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from weather_files import epw_text
from xlsxwriter import Workbook

from kanphys.errors import InputError
from kanphys.formula.units import describe, standard
from kanphys.tables.load import load_table
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame
from kanphys.tables.summary import summarize
from kanphys.tables.time.timeline import date_text
from kanphys.tables.time.timing import add_time
from kanphys.tables.variables import Variables
from kanphys.tables.where import rows_where

FRAME = pd.DataFrame(
    {"time": pd.date_range("2024-03-16", periods=6, freq="12h"), "T [°C]": [1.5, None, -9999, 4, 5, 6], "room": "A"}
)


@pytest.fixture
def load(tmp_path):
    def load(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(tmp_path / name, TableOptions(**options))

    return load


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return content.getvalue()


def assert_is_the_frame(table):
    assert summarize(table).columns == summarize(from_frame(FRAME.replace(-9999, np.nan))).columns
    np.testing.assert_array_equal(table.column("T").values, [1.5, np.nan, np.nan, 4, 5, 6])


@pytest.mark.parametrize("name", ["a.parquet", "a.xls", "a.csv"])
def test_the_content_tells_the_format(load, name):
    for content in (FRAME.to_parquet(), FRAME.set_index("time").to_parquet(), workbook(data=FRAME)):
        assert_is_the_frame(load(content, name))
    if name != "a.parquet":
        assert_is_the_frame(load(FRAME.to_csv(sep="\t", index=False), name))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_workbooks_that_libreoffice_saves(tmp_path, suffix):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as book:
        FRAME.to_excel(book, sheet_name="data", index=False)
        pd.DataFrame({"slope [%]": [0.25, 0.5], "RH [%]": [0.25, 0.5]}).to_excel(book, sheet_name="shares", index=False)
        book.sheets["shares"].set_column(1, 1, None, book.book.add_format({"num_format": "0%"}))
    profile = f"-env:UserInstallation={(tmp_path.parent / 'office').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", suffix, "a.xlsx"], cwd=tmp_path, check=True)
    assert_is_the_frame(load_table(tmp_path / f"a.{suffix}", TableOptions()))
    shares = load_table(tmp_path / f"a.{suffix}", TableOptions(sheet="shares"))
    assert [column.values.tolist() for column in shares.columns] == [[0.25, 0.5], [25, 50]]


def test_sheets_by_name_or_number(load):
    content = workbook(Long=pd.DataFrame({"x": range(99)}), Wall=FRAME)
    assert "--sheet picks one of: Wall" in load(content).notes[0]
    for sheet in ("Wall", "wall", 2):
        assert_is_the_frame(load(content, sheet=sheet))
    with pytest.raises(InputError, match=r'no sheet "Wal"\. Did you mean "Wall"'):
        load(content, sheet="Wal")


def test_days_and_times_in_cells_of_their_own(load):
    content = io.BytesIO()
    with Workbook(content) as book:
        sheet, day, clock = book.add_worksheet(), *(book.add_format({"num_format": f}) for f in ("d.m.yy", "[h]:mm"))
        sheet.write_row(0, 0, ["day", "hour", "y"])
        for row, hour in enumerate([time(22), time(23), timedelta(hours=24)], 1):
            sheet.write(row, 0, datetime(2024, 1, 2), day), sheet.write(row, 1, hour, clock), sheet.write(row, 2, row)
    stamps = [date_text(moment)[8:13] for moment in load(content.getvalue()).columns[0].values]
    assert stamps == ["02 22", "02 23", "03 00"]


@pytest.mark.parametrize(
    ("name", "encoding", "stated"),
    [
        ("室外温度", "gbk", None),
        ("外気温度、熱流", "cp932", "cp932"),
        ("Температура", "cp1251", "cp1251"),
        ("vnější", "cp1250", "cp1250"),
        ("Außen", "utf-16-le", None),
        ("Größe", "cp1252", None),
        ("θ", "utf-32", None),
    ],
)
def test_headers_in_other_code_pages(load, name, encoding, stated):
    assert load(f"t,{name}\n1,2.5\n2,3.5\n".encode(encoding), encoding=stated).columns[1].name == name


@pytest.mark.parametrize("code", [-9999, -7999, -6999])
def test_a_loggers_code_is_missing_even_among_numbers_of_its_size(load, code):
    power = np.round(np.random.default_rng(0).uniform(-12000, 12000, 9000), 1)
    power[[5, 50]] = code
    table = load(pd.DataFrame({"t [s]": np.arange(9000), "P": power}).to_csv(index=False))
    assert [np.flatnonzero(np.isnan(column.values)).tolist() for column in table.columns] == [[], [5, 50]]


def test_more_codes_for_missing(load):
    table = load("x;y\n1;ERR\n2;-1,0\n3;err\n4;2,5\n5;3,5\n", missing="-1,ERR")
    np.testing.assert_array_equal(table.checked(table.column("y")), [np.nan, np.nan, np.nan, 2.5, 3.5])


def test_rows_without_values_are_counted(load):
    table = load("x,y\n" + "".join(f"{n},{n * n}\n" for n in range(12)) + "NAN,NAN\n,\n\n12,144\nNaN,\n")
    assert prepare(table, DataOptions(target="y")).missing == 2
    assert "2 empty or comment rows passed over" in table.facts


def test_one_text_names_several_inputs():
    assert DataOptions(inputs="x, T (in, mean),z").inputs == ("x", "T (in, mean)", "z")


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_ROWS", "6 rows, and"), ("MAX_COLUMNS", "3 columns, and"), ("MAX_CELLS", "is 2 cells")]
)
def test_limits_hold_for_text_and_parquet(load, monkeypatch, limit, message):
    monkeypatch.setattr(f"kanphys.tables.table.{limit}", 2)
    for content in (FRAME.to_csv(index=False), FRAME.to_parquet()):
        with pytest.raises(InputError, match=message):
            load(content)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("xl/worksheets/sheet1.xml", '<c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c>'),
        (
            "content.xml",
            '<table:table-row table:number-rows-repeated="900000">'
            '<table:table-cell table:number-columns-repeated="900" office:value-type="float"/>',
        ),
    ],
)
def test_a_few_cells_cannot_claim_all_memory(load, name, part):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, part)
    with pytest.raises(InputError, match="30,000,000 cells"):
        load(content.getvalue())


SAMPLES = [FRAME.to_parquet(), workbook(data=FRAME), epw_text(range(3)).encode(), FRAME.to_csv().encode("utf-16")]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4))
def test_a_damaged_file_is_a_table_or_refused(tmp_path_factory, content, place, lost, added):
    path, at = tmp_path_factory.getbasetemp() / "damaged", int(place * len(content))
    path.write_bytes(content[:at] + added + content[at + lost :])
    try:
        summary = summarize(load_table(path, TableOptions()))
    except InputError:
        return
    assert summary.rows > 0


UNIT_PIECES = [*"WmKCFs/*^()[]-.2103 °²%µ", "deg", "kg", "per", "1e99", "⁻", "Δ"]
UNITS = st.lists(st.sampled_from(UNIT_PIECES), max_size=8).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(UNITS)
def test_any_unit_keeps_its_meaning_in_standard_spelling_or_is_refused(unit):
    try:
        meaning = describe(unit)
    except InputError:
        return
    again = describe(standard(unit))
    assert (again.scale, again.offset) == pytest.approx((meaning.scale, meaning.offset), rel=1e-3)
    assert again.dimensions == pytest.approx(meaning.dimensions, abs=1e-3)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text(max_size=4), st.sampled_from(["{} [{}]", "{} ({})", "{}{}"]), UNITS), max_size=3))
def test_any_headers_are_summed_up(headers):
    names = ["y", *(pattern.format(name, unit) for name, pattern, unit in headers)]
    summary = summarize(from_frame(pd.DataFrame(np.arange(6.0)[:, None] * np.ones(len(names)), columns=names)))
    assert len({column.symbol for column in summary.columns}) == len(names)


WORDS = ["T", "time", "room", "hour", "`T [°C]`", "'A'", "'2024-03-17'", "'12:00'", "1", "1e999", "lag(T,1)", "exp"]
WORDS += [" and ", " or ", "not ", " in ", "\0", "**", "b''", *"<>=!&|()[]+-*/^,.'` \n"]
TERMS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.tuples(TERMS, st.sampled_from(["<", "==", ""]), TERMS).map("".join))
@example("-`T [°C]`1e999<T")
def test_any_condition_picks_rows_or_is_refused(condition):
    variables = Variables(from_frame(FRAME))
    add_time(variables, None, None)
    try:
        rows = rows_where(condition, variables)
    except InputError:
        return
    assert (rows.dtype, rows.shape) == (bool, (6,))


WIDE = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-16", periods=4, freq="7h"),
        "Heat flow in [W/m2]": [1.5, None, -3.25, 4],
        "T": [1000.5, 2, None, 4],
        "room name": ["Office 1", "Hall", "Office 12", "Hall"],
    }
)


def left_aligned(frame):
    rows = [frame.columns, *frame.astype("string").fillna("").to_numpy()]
    return "\n".join("".join(f"{cell:22}" for cell in row).rstrip() for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        WIDE.to_string(index=False),
        WIDE.to_string(index=False, na_rep=""),
        WIDE.to_string(),
        "Wall 3\n\n" + left_aligned(WIDE),
        "time Heat_flow_in T room_name\n"
        + WIDE.to_csv(index=False, header=False, na_rep="NaN").replace("e 1", "e1").replace(",", " "),
    ],
    ids=["right", "blank cells", "numbered", "left", "single spaces"],
)
def test_aligned_text_with_spaces_in_names_and_cells(load, text):
    table = load(text)
    for column in from_frame(WIDE).columns:
        np.testing.assert_array_equal(table.column(column.symbol).values, column.values)
    assert table.text(table.column("room_name")).iloc[1] == "Hall"


@pytest.mark.parametrize("text", ["x Heat flow T\n1 2.5 3\n20 3.5 4\n", "a b c\n1 2.25 3\n10.5 3\n100 4 5\n"])
def test_spaced_text_that_leaves_the_columns_unclear_is_refused(load, text):
    with pytest.raises(InputError, match="neither in number nor in place"):
        load(text)


@pytest.mark.parametrize("cell", ["(1,5)", "1,5-", "-1.500e+00"])
def test_other_spellings_of_a_negative_number(load, cell):
    assert load(f"x;y\n0,5;{cell}\n1,5;2\n").column("y").values.tolist() == [-1.5, 2]


def test_a_long_fault_at_the_start_does_not_cost_the_header(load):
    table = load("x,y\n" + "".join(f"{n},{'ERR' if n < 20 else n}\n" for n in range(60)))
    with pytest.raises(InputError, match=r'column "y", row 2: "ERR" .* --missing'):
        table.checked(table.column("y"))


def test_a_nameless_column_of_times_may_stand_last(load):
    table = load("q,T,\nW/m2,Deg C,\nAvg,Avg,\n1.5,2,2024-01-31 10:00\n2.5,3,2024-01-31 11:00\n")
    assert [(column.name, column.unit) for column in table.columns] == [("q", "W/m2"), ("T", "Deg C"), ("time", None)]


@pytest.mark.parametrize(
    "text",
    [
        "| x | y |\n|---|---:|\n| 0.5 | 1 |\n| 1.5 | 2 |\n| 2.5 | 4 |\n",
        '"x" "y"\n"1" 0.5 1\n"2" 1.5 2\n"3" 2.5 4\n',
        "x,y\nm,s\n0.5,1\n1.5,2\nx,y\nm,s\n2.5,4\n",
        "x,y\n0.5,1\n1.5,2\n2.5,4\n\nEnd of file\n",
        "latitude,longitude\n52.5,13.4\n\nx,y\n0.5,1\n1.5,2\n2.5,4\n",
        "```\nx,y\n0.5,1\n\0\0\x001.5,2\n2.5,4\n```\n",
    ],
    ids=["markdown", "R", "appended", "footer", "facts above", "padded"],
)
def test_more_spellings_of_one_table(load, text):
    table = load(text)
    assert [table.checked(table.column(name)).tolist() for name in "xy"] == [[0.5, 1.5, 2.5], [1, 2, 4]]


@pytest.mark.parametrize(("unit", "meant"), [("Wm-2K-1", "W/(m^2*K)"), ("ms⁻¹", "m/s"), ("kgm-3", "kg/m^3")])
def test_an_exponent_belongs_to_the_last_of_two_symbols(unit, meant):
    assert standard(unit) == meant


@pytest.mark.parametrize("unit", ["%", "percent"])
def test_cells_formatted_as_percentages_count_as_shown(load, unit):
    content = io.BytesIO()
    with Workbook(content) as book:
        sheet = book.add_worksheet()
        for at, (name, shown) in enumerate([("RH", "0%"), ("slope", "0.0"), ("loss", '0.0" %"')]):
            sheet.write_column(2, at + 1, [f"{name} ({unit})", 0.25, 1.5], book.add_format({"num_format": shown}))
    table = load(content.getvalue())
    assert [column.values.tolist() for column in table.columns] == [[25, 150], [0.25, 1.5], [0.25, 1.5]]


def test_a_gzipped_table_is_the_table(load):
    packed = gzip.compress(FRAME.to_csv(index=False).encode())
    assert_is_the_frame(load(packed, "a.csv.gz"))
    with pytest.raises(InputError, match="cannot be unpacked"):
        load(packed[:-20], "a.csv.gz")


def test_a_frame_is_data_as_given():
    frame = pd.DataFrame({"p": [999.9, 1, -9999, 2], "count": [20240101, 20240102, 20240103, 20240104]})
    assert [column.values.tolist() for column in from_frame(frame).columns] == frame.to_numpy().T.tolist()
    stated = from_frame(frame, options=TableOptions(missing="-9999"))
    np.testing.assert_array_equal(stated.column("p").values, [999.9, 1, np.nan, 2])
