import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kanphys
from kanphys.errors import InputError
from kanphys.tables.formats.delimited import read_delimited
from kanphys.tables.formats.grid import to_table
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.revision_1 import with_hours_apart
from kanphys.tables.time.series import time_series
from kanphys.tables.time.timeline import date_text


def table_of(stamps, header="when", **options):
    text = f"{header};y\n" + "".join(f"{stamp};{row}\n" for row, stamp in enumerate(stamps))
    given = TableOptions(**options)
    return to_table(read_delimited(text.encode(), "a.csv", given), "a.csv", given)


def dates_of(stamps, **options):
    table = table_of(stamps, **options)
    table.checked(table.columns[0])
    return [date_text(moment) for moment in table.columns[0].cells.written]


@pytest.mark.parametrize(
    "stamp",
    [
        "Sat, 16 Mar 2024 15:00:00 GMT",
        "Saturday, March 16, 2024 3:00\u202fPM",
        "16th March 2024 3 pm",
        "16. März 2024 15:00 Uhr",
        "16 mars 2024 15h00",
        "16MAR2024:15:00:00",
        "16-Mar-24 15:00",
        "2024-Mar-16 15:00",
        "16. 3. 2024 15.00",
        "2024年3月16日 15:00",
        "20240316T150000Z",
        "20240316:1500",
        "2024-03-16 15:00:00.000 CET",
        "2024-03-16 15:00 UTC+1",
        "16.03.2024 15:00 - 16.03.2024 15:15",
        "3/16/24 15:00",
        "15:00 16/03/2024",
        "Sat Mar 16 15:00:00 2024",
    ],
)
def test_spellings_of_one_moment(stamp):
    assert dates_of([stamp] * 3) == ["2024-03-16 15:00:00"] * 3


@pytest.mark.parametrize("spelling", ["%b-%y", "%B %Y", "%Y-%m", "%m/%Y"])
def test_months(spelling):
    months = pd.date_range("2023-11-01", periods=5, freq="MS")
    assert dates_of(months.strftime(spelling)) == [str(column) for column in months]


@pytest.mark.parametrize("stamps", [["01/02/2024", "01/03/2024", "01/04/2024"], ["01/02/24 0:00", "01/02/24 1:00"]])
def test_unclear_dates_need_an_option(stamps):
    with pytest.raises(InputError, match="--day-first or --month-first"):
        dates_of(stamps)
    assert dates_of(stamps, day_first=True)[0][:10] == "2024-02-01"
    assert dates_of(stamps, month_first=True)[0][:10] == "2024-01-02"


@pytest.mark.parametrize("spelling", ["%m/%d/%Y;%H:%M", "%d/%m/%Y;%H:%M", "%y-%m-%d %H:%M"])
def test_an_even_step_settles_the_order(spelling):
    moments = pd.date_range("2024-01-02", periods=12, freq="6h")
    header = "day;clock" if ";" in spelling else "when"
    assert dates_of(moments.strftime(spelling), header=header) == [str(moment) for moment in moments]


def test_pairs_of_temperatures_are_no_dates():
    assert table_of(["35/28", "30/25", "12/07", "10/05", "12/07"]).columns[0].cells.kind == "text"


@pytest.mark.parametrize("zone", ["Europe/Rome", "Europe/Lisbon", "America/Denver", "Australia/Melbourne"])
@pytest.mark.parametrize(
    ("freq", "spelling"), [("h", "%F %R"), ("30min", "%F %R"), ("h", "%FT%R%z"), ("h", "%F %R %Z")]
)
def test_clock_changes_keep_elapsed_time_and_the_hour_on_the_wall(zone, freq, spelling):
    moments = pd.date_range("2023-03-01", "2023-11-10", freq=freq, tz=zone)
    moments = moments[moments.month.isin([3, 4, 10, 11]) & (moments.day_of_week >= 5)]
    table = table_of(moments.strftime(spelling))
    elapsed = (moments - moments[0]).total_seconds()
    np.testing.assert_array_equal(time_series(table, TableOptions()).seconds, elapsed)
    data = prepare(table, DataOptions(target="y"))
    np.testing.assert_allclose(data.values["hour"], moments.hour + moments.minute / 60)
    np.testing.assert_allclose(np.diff(data.values["t"]) * 3600, np.diff(elapsed))


@pytest.mark.parametrize("order", ["newest first", "sorted", "closing"])
def test_a_repeated_hour_in_other_orders(order):
    moments = pd.date_range("2023-10-28", periods=200, freq="15min", tz="Europe/Berlin").tz_localize(None)
    stamps = {
        "newest first": moments[::-1],
        "sorted": moments.sort_values(),
        "closing": moments + pd.Timedelta("15min"),
    }
    assert set(np.diff(time_series(table_of(stamps[order]), TableOptions()).seconds)) == {900}


@pytest.mark.parametrize("lost", [["2023-03-19 02:00"], ["2023-03-26 02:00", *pd.date_range("2023-03-02", periods=9)]])
def test_a_lost_hour_is_a_gap_unless_only_a_clock_change_explains_it(lost):
    moments = pd.date_range("2023-03-01", "2023-03-31", freq="h").drop(pd.to_datetime(lost))
    assert time_series(table_of(moments), TableOptions()).seconds[-1] == 30 * 86400


def test_a_law_in_time_predicts_on_a_table_that_shows_no_change():
    moments = pd.date_range("2023-03-20", periods=400, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"y": 2.0 * np.arange(400) + moments.hour}, index=moments.tz_localize(None))
    for fitted, other in ((frame, frame[-50:]), (frame[-50:], frame)):
        law = kanphys.fit(fitted, model="a + b*t + c*hour")
        np.testing.assert_allclose(law.predict(other)["predicted"], other["y"], atol=1e-6)


def energyplus(moments):
    return [f" {moment:%m/%d}  {moment.hour + 1:02}:00:00" for moment in moments]


@pytest.mark.parametrize("start", ["2001-12-30", "2004-02-27"])
def test_energyplus_runs_over_new_year_and_a_leap_day(start):
    table = table_of(energyplus(pd.date_range(start, periods=120, freq="h")))
    assert set(np.diff(table.checked(table.columns[0]))) == {3600}


def test_energyplus_design_days_are_no_part_of_the_run():
    days = [pd.date_range(day, periods=hours, freq="h") for day, hours in (("2001-12-21", 24), ("2001-07-21", 24))]
    table = table_of(energyplus([*days[0], *days[1], *pd.date_range("2001-01-01", periods=72, freq="h")]))
    series = time_series(table, TableOptions())
    assert table.frame.index[series.rows].tolist() == list(range(50, 122))
    assert "48 rows of design days" in series.warnings[0]


PIECES = ["2024", "01", "13", "31", "24", "9999", "0", "Feb", "Mo ", "-", "/", ".", ":", " ", "T", "Z", "+", "pm", "٣"]
STAMPS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.datetimes().map(str)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(STAMPS, min_size=1, max_size=5))
def test_any_stamps_are_a_series_or_refused(stamps):
    try:
        seconds = time_series(table_of(stamps), TableOptions()).seconds
    except InputError:
        return
    assert seconds[0] == 0
    assert np.all(np.diff(seconds) >= 0)


def test_times_of_day_past_midnight_are_no_time():
    with pytest.raises(InputError, match="start again at midnight"):
        time_series(table_of(["22:00", "23:00", "00:00", "01:00"]), TableOptions(time="when"))


@pytest.mark.parametrize(
    ("header", "stamps", "unit", "values"),
    [
        ("time [mm:ss]", ["00:00", "00:30", "01:00"], "min", [0, 0.5, 1]),
        ("time (min)", ["00:00", "00:30", "01:00"], "min", [0, 0.5, 1]),
        ("time", ["00:00.0", "00:01.5", "00:03.0"], "min", [0, 0.025, 0.05]),
        ("time [hh:mm]", ["00:00", "00:30", "01:00"], "h", [0, 0.5, 1]),
        ("time", ["08:00", "08:30", "09:00"], "h", [8, 8.5, 9]),
        ("time", ["0:00:00", "0:30:00", "1:00:00"], "h", [0, 0.5, 1]),
        ("time", ["00:00", "00:30", "01:00"], None, [0, 0.5, 1]),
        ("time", ["00:30", "01:00", "01:30"], None, [0.5, 1, 1.5]),
        ("elapsed", ["08:00", "08:30", "09:00"], None, [8, 8.5, 9]),
        ("time", ["20:00", "30:00", "40:00"], None, [20, 30, 40]),
    ],
)
def test_hours_or_minutes_before_the_colon(header, stamps, unit, values):
    time = table_of(stamps, header).columns[0]
    assert (time.unit, time.values.tolist()) == (unit, values)
    assert bool(unit) != ("--unit" in "".join(time.warnings))


def test_days_or_years_that_count_up():
    stamps = [f"24/01/{day:02}" for day in range(1, 20)]
    with pytest.raises(InputError, match="--year-first or --day-first"):
        dates_of(stamps)
    assert (
        dates_of(stamps, year_first=True)[-1][:10]
        == dates_of(stamps, header="Date (yy/mm/dd)")[-1][:10]
        == "2024-01-19"
    )
    assert dates_of(stamps, day_first=True)[-1][:10] == "2019-01-24"
    assert dates_of([f"{day}/01/24" for day in range(1, 20)])[-1][:10] == "2024-01-19"


def test_an_hour_beside_a_date_is_its_time():
    table = table_of(["20240131;23", "20240131;24", "20240201;1"], "date;hour")
    assert [date_text(moment)[5:13] for moment in table.dates.values] == ["01-31 23", "02-01 00", "02-01 01"]
    assert [date_text(moment)[5:13] for moment in with_hours_apart(table).dates.values] == ["01-31 00"] * 2 + [
        "02-01 00"
    ]


def test_months_of_different_years_are_one_only_if_they_join():
    joined = ["1995-01-31 22:00", "1995-01-31 23:00", "1983-02-01 00:00", "1983-02-01 01:00"]
    assert [stamp[:13] for stamp in dates_of(joined)[1:3]] == ["2001-01-31 23", "2001-02-01 00"]
    campaigns = ["2022-01-31 22:00", "2022-01-31 23:00", "2023-02-05 00:00", "2023-02-05 01:00"]
    assert [stamp[:16] for stamp in dates_of(campaigns)] == campaigns


@pytest.mark.parametrize("stamps", [["24/01/05 10:00", "24/01/05 11:00"], ["24.01.01", "24.02.01", "24.03.01"]])
def test_dates_that_would_be_long_ago_may_have_the_year_first(stamps):
    assert "--year-first" in table_of(stamps).columns[0].cells.problem
    assert table_of(["31.01.24 10:00", "31.01.24 11:00"]).columns[0].cells.problem is None
