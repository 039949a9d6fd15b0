"""Files as loggers, simulation programs and weather services save them. All values are invented."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from weather_files import HEADER, REST, epw_text

from kanphys.errors import InputError
from kanphys.tables.options import TableOptions
from kanphys.tables.read import read_table
from kanphys.tables.time.timeline import date_text

SHARED = Path(__file__).parents[3] / "shared" / "data"
HOUR = 3600


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_table(tmp_path / name, TableOptions(**options))

    return read


def readings(table):
    numbers = [column for column in table.columns if column.cells.kind == "number"]
    return {column.symbol: (table.unit_of(column), *table.checked(column)) for column in numbers}


def covers(table, *names):
    return [table.column(name).cells.covers for name in names]


def utc(table):
    return [date_text(moment)[:16] for moment in table.checked(table.dates) - table.dates.cells.utc_offset]


def in_utc(index):
    return index.tz_convert("UTC").strftime("%F %R").tolist()


def test_hobo(read):
    table = read(
        '"Plot Title: wall"\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 1, SEN S/N: 1, LBL: in)",'
        '"RH, % (LGR S/N: 1, SEN S/N: 1)","End Of File (LGR S/N: 1)"\n'
        "1,01/19/23 11:00:00 PM,68.015,40.500\n2,01/20/23 12:00:00 AM,68.117,41.250,Logged\n"
    )
    assert readings(table) == {"Temp_in": ("degF", 68.015, 68.117), "RH": ("%", 40.5, 41.25)}
    assert utc(table) == ["2023-01-20 04:00", "2023-01-20 05:00"]


@pytest.mark.parametrize(
    ("header", "hours"),
    [
        ("time (UTC)", [0, 0]),
        ("utc_timestamp", [0, 0]),
        ("Zeit UTC+5:30", [5.5, 5.5]),
        ("Date-Time (EDT)", [-4, -4]),
        ("Time (CET/CEST)", [1, 2]),
        ("Time (CST/CDT)", [-6, -5]),
        ("Time (GMT/BST)", [0, 1]),
    ],
)
def test_the_zone_in_a_header_counts(read, header, hours):
    stamps = pd.to_datetime(["2023-01-20 12:00", "2023-07-20 12:00"])
    table = read(f"{header},T\n{stamps[0]},1\n{stamps[1]},2\n")
    assert utc(table) == (stamps - pd.to_timedelta(hours, "h")).strftime("%F %R").tolist()


def test_a_zone_called_by_its_winter_name_may_change_its_clocks(read):
    moments = pd.date_range("2023-03-25", periods=60, freq="h", tz="Europe/Berlin")
    assert utc(read("Time (CET),T\n" + "".join(f"{moment:%F %R},1\n" for moment in moments))) == in_utc(moments)


TOA5 = '"TOA5","Hut","CR1000"\n"TIMESTAMP","RECORD","T","P"\n"TS","RN","Deg C","W"\n"","","Smp","Avg"\n'


def test_campbell_files_that_were_appended(read):
    table = read(f'{TOA5}"2024-01-20 10:00:00",0,1.5,7900\n{TOA5}"2024-01-20 11:00:00",1,2.5,7999\n')
    assert covers(table, "T", "P") == ["instant", "before"]
    np.testing.assert_equal(readings(table), {"T": ("degC", 1.5, 2.5), "P": ("W", 7900, np.nan)})


def labview(segments, point="."):
    settings = "Channels\t2\t\nSamples\t2\t2\nY_Unit_Label\tDeg C\tVolts\nX0\t0.0E+0\t0.0E+0\nDelta_X\t0.5\t0.5\n"
    segment = f"\t\n{settings}***End_of_Header***\t\t\nX_Value\tT\tU\tComment\n"
    text = "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n"
    return (text + "".join(segment + rows for rows in segments)).replace(".", point)


@pytest.mark.parametrize(
    "text",
    [
        labview(["\t1.5\t4\n\t2.5\t5\n\t3.5\t6\n"]),
        labview(["\t1.5\t4\n\t2.5\t5\n\t3.5\t6\n"], ","),
        labview(["0\t1.5\t4\n0.5\t2.5\t5\n", "1\t3.5\t6\n"]),
        labview(["0\t1.5\t4\n", "0.5\t2.5\t5\n", "1\t3.5\t6\n"]).replace("\t", ","),
    ],
    ids=["no times", "decimal commas", "segments", "a header for each row"],
)
def test_labview(read, text):
    assert readings(read(text)) == {"X_Value": ("s", 0, 0.5, 1), "T": ("degC", 1.5, 2.5, 3.5), "U": ("V", 4, 5, 6)}


def test_home_assistant(read):
    states = ["20.5", "unavailable", "unknown", "21"]
    rows = "".join(f"sensor.room,{state},2024-01-09T0{at}:00:27.000Z\n" for at, state in enumerate(states))
    table = read("entity_id,state,last_changed\n" + rows)
    np.testing.assert_equal(readings(table), {"state": (None, 20.5, np.nan, np.nan, 21)})


def test_home_assistant_switches_and_modes_beside_a_sensor(read):
    states = [
        ("sensor.room", "20.5"),
        ("switch.fan", "on"),
        ("switch.fan", "off"),
        ("climate.a", "heat"),
        ("climate.a", "off"),
    ]
    table = read(
        "entity_id,state,last_changed\n" + "".join(f"{name},{state},2024-01-09T00:00Z\n" for name, state in states)
    )
    np.testing.assert_equal(readings(table), {"state": (None, 20.5, 1, 0, np.nan, np.nan)})


def open_meteo(hours, daily):
    stamps = pd.date_range("2023-07-01", periods=hours, freq="h")
    return (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "48.1,11.6,520.0,7200,Europe/Berlin,GMT+2\n\ntime,temperature_2m (°C),shortwave_radiation (W/m²)\n"
        + "".join(f"{stamp:%FT%R},{at}.5,{at}\n" for at, stamp in enumerate(stamps))
        + f"\ntime{''.join(f',sum{at} (mm)' for at in range(daily))}\n"
        + "".join(f"2023-07-0{day}{',1.5' * daily}\n" for day in (1, 2))
    )


@pytest.mark.parametrize(("hours", "daily"), [(24, 1), (24, 2), (24, 5), (500, 5)])
def test_open_meteo(read, hours, daily):
    table = read(open_meteo(hours, daily))
    assert table.checked(table.column("shortwave_radiation")).tolist() == list(range(hours))
    assert (utc(table)[0], table.frame.index[0]) == ("2023-06-30 22:00", 5)
    assert covers(table, "temperature_2m", "shortwave_radiation") == ["instant", "before"]
    days = read(open_meteo(hours, daily), sheet=2)
    assert (readings(days)["sum0"], days.frame.index[0]) == (("mm", 1.5, 1.5), hours + 7)


def test_a_table_that_was_passed_over_is_named(read):
    assert "--sheet picks another by its number: 2" in read(open_meteo(24, 5)).notes[0]
    with pytest.raises(InputError, match="a number up to 2"):
        read(open_meteo(24, 5), sheet=3)


@pytest.mark.parametrize(
    ("standard", "parts", "rows", "stamps"),
    [
        ("UTC", "MO,DY,HR", ["2,1,0", "2,1,1"], ["2023-02-01 00:00", "2023-02-01 01:00"]),
        ("LST", "MO,DY,HR", ["2,1,0", "2,1,1"], ["2023-02-01 05:00", "2023-02-01 06:00"]),
        ("UTC", "DOY", ["31", "32"], ["2023-01-31 00:00", "2023-02-01 00:00"]),
    ],
)
def test_nasa_power(read, standard, parts, rows, stamps):
    table = read(
        f"-BEGIN HEADER-\nDates (month/day/year): 01/31/2023 through 02/01/2023 in {standard}\n"
        "Location: Latitude  25.79   Longitude -80.32\nParameter(s):\nT2M       Air at 2 Meters (C)\n"
        f"SUN     Shortwave (Wh/m^2)\n-END HEADER-\nYEAR,{parts},T2M,SUN\n2023,{rows[0]},1.5,0\n2023,{rows[1]},2,-999\n"
    )
    np.testing.assert_equal(readings(table), {"T2M": ("degC", 1.5, 2), "SUN": ("Wh/m^2", 0, np.nan)})
    assert (utc(table), covers(table, "T2M")) == (stamps, ["after"])


@pytest.mark.parametrize(
    "legend",
    [
        "T  = Temperatuur (in 0.1 graden Celsius) op 1.50 m; \nQ  = Straling (in J/cm2) per uurvak\n\n",
        "# STN  LON(east)  LAT(north)\n# 260  5.180  52.100\n"
        "# T   : Air (in 0.1 degrees Celsius)\n# Q : Sun (in J/cm2)\n",
    ],
)
def test_knmi(read, legend):
    table = read(
        f"{legend}# STN,YYYYMMDD,   HH,    T,    Q\n#\n"
        "  260,20231231,   23,  -45,    0\n  260,20231231,   24,   26,    1\n"
    )
    assert readings(table) == {"STN": (None, 260, 260), "T": ("degC", -4.5, 2.6), "Q": ("J/cm^2", 0, 1)}
    assert (utc(table), covers(table, "T", "Q")) == (["2023-12-31 23:00", "2024-01-01 00:00"], ["instant", "before"])
    assert table.text(table.column("T")).tolist() == ["-4.5", "2.6"]


@pytest.mark.parametrize("legend", ["", "# STN  LON(east)  ALT(m)\nTG = Etmaal (in 0.1 graden Celsius)\n\n"])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_the_codes_of_knmi(read, legend, case):
    header = case("# STN,YYYYMMDD,DDVEC,   TG,   SQ,   RH")
    rows = "260,20200101,  990,  -99,   -1,   -1\n260,20200102,  350,   20,   12,   35\n260,20200103,0,25,0,0\n"
    np.testing.assert_equal(
        {name.upper(): found for name, found in readings(read(f"{legend}{header}\n{rows}")).items()},
        {
            "STN": (None, 260, 260, 260),
            "DDVEC": ("deg", np.nan, 350, np.nan),
            "TG": ("degC", -9.9, 2, 2.5),
            "SQ": ("h", 0, 1.2, 0),
            "RH": ("mm", 0, 3.5, 0),
        },
    )


@pytest.mark.parametrize("design", [[], ["January", "July"], ["July", "December"], ["June", "July"]])
@pytest.mark.parametrize(("first", "count"), [(1, 12), (10, 6)])
def test_energyplus_design_days_among_months(read, design, first, count):
    months = [*design, *pd.date_range(f"2001-{first}", periods=count, freq="MS").month_name()]
    table = read("Date/Time,Air [C](Monthly) \n" + "".join(f"{month},{at % 3} \n" for at, month in enumerate(months)))
    assert table.text(table.columns[0]).tolist() == months[len(design) :]


def test_energyplus_design_days_among_daily_rows(read):
    days = ["01/21", "07/21", *(f"01/{day:02}" for day in range(1, 8))]
    table = read("Date/Time,Air [C](Daily) \n" + "".join(f" {day},{at} \n" for at, day in enumerate(days)))
    assert readings(table) == {"Air": ("degC", *range(2, 9))}
    assert "2 rows of design days" in table.notes[0]


@pytest.mark.parametrize("periods", [["+1", "+2", "+3"], ["January", "February", "March"]])
def test_trnsys_summaries_are_no_rows(read, periods):
    rows = "".join(f"   {period}\t +{at}.0E+00\t +2.5E+01\t\n" for at, period in enumerate(periods))
    summary = "  \n\t{}\n\tLabel not available\tLabel not available\n{}\t +2.0E+00\t +7.5E+01\t\n"
    summaries = summary.format("Maximum Instantaneous Values", "Maximum Value") + summary.format("Sum", "Total")
    table = read(f" \tLabel not available\t\nPeriod\tTIME\tQ\t\n{rows}{summaries}")
    assert [table.checked(table.column(name)).tolist() for name in ("TIME", "Q")] == [[0, 1, 2], [25] * 3]


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
def test_modelica(read, separator):
    rows = "0|1.5|7\n60|2.5|8\n120|3.5|9\n".replace("|", separator)
    text = f"#1\ndouble first(3, 3)   # a remark\n#LOCATION\n{rows}float second(2,3)\n{rows[: rows.index('120')]}"
    assert readings(read(text)) == {
        "column1": (None, 0, 60, 120),
        "column2": (None, 1.5, 2.5, 3.5),
        "column3": (None, 7, 8, 9),
    }
    assert read(text, sheet=2).rows == 2


def test_the_comments_of_modelica_are_no_names(read):
    table = read("#1\ndouble tab(3,2) # time and T\n# made for the rig in the lab\n  0 1.5\n  60 2.5\n  120 3.5\n")
    assert readings(table) == {"column1": (None, 0, 60, 120), "column2": (None, 1.5, 2.5, 3.5)}


def test_a_whole_tmy3_file_agrees_with_pvlib():
    import pvlib

    path = Path(pvlib.__file__).parent / "data" / "723170TYA.CSV"
    table, (expected, site) = read_table(path), pvlib.iotools.read_tmy3(path, 2001)
    assert (utc(table), table.site.altitude) == (in_utc(expected.index), site["altitude"])
    for name in ("ghi", "dni", "dhi", "temp_air", "wind_speed"):
        np.testing.assert_array_equal(table.column(name).values, expected[name])


def test_epw_agrees_with_pvlib(read):
    from pvlib.iotools import read_epw

    text = epw_text([*np.arange(70) / 10, 99.9, 7.1], "2001-01-30")
    table, (expected, site) = read(text), read_epw(io.StringIO(text), coerce_year=2001)
    assert utc(table) == in_utc(expected.index + pd.Timedelta("1h"))  # pvlib stamps the start of the hour.
    for column in table.columns[1:-1]:
        np.testing.assert_array_equal(column.values, expected[column.name].replace(99.9, np.nan))
    assert (table.site.latitude, table.site.longitude, table.site.altitude) == (52.5, 13.4, 40)
    assert (table.site.utc_offset, table.dates.cells.yearless) == (site["TZ"] * HOUR, True)
    assert covers(table, "temp_air", "wind_speed", "ghi") == ["instant", "instant", "before"]
    with pytest.raises(InputError, match="not a complete EPW"):
        read(text.replace("52.5", "north"))


@pytest.mark.parametrize("step", ["60min", "15min"])
def test_measured_weather_keeps_its_years(read, step):
    starts = pd.date_range("2022-12-31", "2023-01-02", freq=step, inclusive="left", tz="+01:00")
    table = read(HEADER + "".join(f"{at:%Y,%m,%d},{at.hour + 1},0,?,1.5,{REST}\n" for at in starts))
    assert (utc(table), table.dates.cells.yearless) == (in_utc(starts + pd.Timedelta(step)), False)


def test_measured_weather_keeps_its_years_over_a_gap(read):
    days = ["2022,12,29", "2023,1,2"]
    table = read(HEADER + "".join(f"{day},{hour},0,?,1.5,{REST}\n" for day in days for hour in range(1, 25)))
    assert utc(table)[::24] == ["2022-12-29 00:00", "2023-01-02 00:00"]


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs third-party files")
def test_the_radiation_of_pvgis_closes_only_with_the_sun_at_its_offset():
    from pvlib.solarposition import get_solarposition

    table = read_table(SHARED / "weather_pvgis.epw")
    ghi, dni, dhi = (table.column(name).values for name in ("ghi", "dni", "dhi"))
    seconds = table.dates.values - table.dates.cells.utc_offset + table.column("ghi").cells.centre(HOUR)
    zenith = get_solarposition(pd.to_datetime(seconds, unit="s", utc=True), 45, 8)["zenith"].to_numpy()
    assert np.sqrt(np.mean((dni * np.cos(np.radians(zenith)) + dhi - ghi) ** 2)) < 2


def test_an_epw_file_of_pvgis_is_in_utc(read):
    text = epw_text([1.5, 2.5], "2001-01-05").replace(",1.0,40", ",2,40")
    table = read(text.replace("COMMENTS 2,", "COMMENTS 2,Irradiance Time Offset (h):-0.75"))
    assert utc(table) == ["1991-01-05 00:00", "1991-01-05 01:00"]
    assert [table.column(name).cells.centre(HOUR) for name in ("temp_air", "dni")] == [0, 900]


def test_tmy3_agrees_with_pvlib(read):
    from pvlib.iotools import read_tmy3

    days = ["02/28/1996", "03/01/1983", "12/31/1990"]
    rows = [f"{day},{hour:02}:00,{hour},{hour / 2}\n" for day in days for hour in range(1, 25)]
    header = '999999,"TESTVILLE",XX,-5.0,40.0,-80.0,100\nDate (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),Dry-bulb (C)\n'
    table, (expected, site) = read(header + "".join(rows[:48])), read_tmy3(io.StringIO(header + "".join(rows)), 2001)
    assert (utc(table), table.dates.cells.yearless) == (in_utc(expected.index[:48]), True)
    for name in ("ghi", "temp_air"):
        assert table.column(name).values.tolist() == expected[name].tolist()[:48]
    assert (table.site.latitude, table.site.longitude) == (site["latitude"], site["longitude"])
    assert covers(table, "GHI", "Dry_bulb") == ["before", "instant"]


def test_pvgis_agrees_with_pvlib(read):
    from pvlib.iotools import read_pvgis_tmy

    hours, years = pd.date_range("2001-01-01", periods=8760, freq="h"), [2012, 2008, 2015] * 4
    text = (
        "Latitude (decimal degrees): 50.000\nLongitude (decimal degrees): 9.000\nElevation (m): 120.0\n"
        "Irradiance Time Offset (h): 0.25\nmonth,year\n"
        + "".join(f"{month},{year}\n" for month, year in enumerate(years, 1))
        + "time(UTC),T2m,G(h)\n"
        + "".join(f"{years[at.month - 1]}{at:%m%d:%H%M},{at.day}.5,{at.hour}.0\n" for at in hours)
        + "\nT2m: 2-m air temperature (degree Celsius)\nG(h): Global irradiance (W/m2)\n\nA credit, 2001-2025\n"
    )
    table, (expected, _) = read(text), read_pvgis_tmy(io.BytesIO(text.encode()), "csv")
    assert utc(table) == in_utc(expected.index.map(lambda moment: moment.replace(year=2001)))
    assert readings(table) == {"T2m": ("degC", *expected["temp_air"]), "G_h": ("W/m^2", *expected["ghi"])}
    assert (table.site.latitude, table.column("ghi").cells.centre(HOUR)) == (50, 900)


def test_cams_agrees_with_pvlib(read):
    from pvlib.iotools import read_cams

    text = (
        "# Time reference: Universal time (UT)\n"
        "# Summarization (integration) period: 0 year 0 month 0 day 1 h 0 min 0 s\n# Columns:\n"
        + "".join(f"#{at:2}. {'GHI' if at == 2 else 'Other'}. Words; and more, at 2 m (Wh/m2)\n" for at in range(1, 30))
        + "#\n# Observation period;GHI\n"
        + "".join(f"2023-06-01T1{at}:00:00.0/2023-06-01T1{at + 1}:00:00.0;{at}.1234\n" for at in range(3))
    )
    table, (expected, _) = read(text), read_cams(io.StringIO(text), integrated=True)
    assert (utc(table), covers(table, "GHI")) == (in_utc(expected.index), ["after"])
    assert readings(table) == {"GHI": ("Wh/m^2", *expected["ghi"])}
