"""--resample, --sum and --with, against pandas and against laws that the tests build in."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from weather_files import epw_text

import kanphys
from kanphys.cli.main import run
from kanphys.errors import InputError
from kanphys.report.exports import cell_directions, export_text
from kanphys.search.options import FitOptions
from kanphys.tables.load import load_table
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.selection import select
from kanphys.tables.time.timeline import date_text

RANDOM = np.random.default_rng(0).random(40_000)


def load(data, **options):
    return load_table(data, DataOptions(**options))


def meter(start="2023-01-01", periods=96 * 10, freq="15min", tz=None):
    times = pd.date_range(start, periods=periods, freq=freq, tz=tz, name="time")
    return pd.DataFrame({"T [degC]": 10 * RANDOM[-periods:], "E [kWh]": RANDOM[:periods]}, index=times)


def saved(frame, path, **options):
    frame.to_csv(path, **options)
    return path


def column(table, name):
    return table.column(name).values


@pytest.mark.parametrize(
    ("step", "rule", "periods"),
    [("1h", "h", 96), ("1d", "D", 960), ("1w", "W-MON", 96 * 28), ("1month", "MS", 96 * 90)],
)
def test_means_and_sums_are_those_of_pandas(step, rule, periods):
    frame = meter("2023-01-02" if step == "1w" else "2023-01-01", periods)
    table, expected = load(frame, resample=step, sum="E"), frame.resample(rule, label="left", closed="left")
    np.testing.assert_allclose(column(table, "T"), expected.mean()["T [degC]"])
    np.testing.assert_allclose(column(table, "E"), expected.sum()["E [kWh]"])
    assert [date_text(moment) for moment in column(table, "time")] == [str(moment) for moment in expected.sum().index]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.sampled_from([5, 7, 15, 45, 60]), st.integers(0, 1439), st.integers(0, 99))
@example(7, 530, 19)  # Its neighbours make a midnight look like the end of their day.
def test_sums_keep_a_steady_rate_in_any_order_and_phase(minutes, offset, seed):
    frame = meter(pd.Timestamp("2023-01-01") + pd.Timedelta(minutes=offset), 5000 // minutes, f"{minutes}min")
    frame = frame.assign(**{"E [kWh]": minutes / 60}).sample(frac=1, random_state=seed)
    sums = column(load(frame, resample="1d", sum="E"), "E")
    assert np.isfinite(sums).sum() >= 2
    np.testing.assert_allclose(sums[np.isfinite(sums)], 24)


def test_partial_days_give_no_sum_and_short_gaps_are_made_up():
    frame = meter("2023-01-01 12:00", 96 * 5).assign(**{"E [kWh]": 1.0})
    frame = frame.drop(frame.loc["2023-01-03"].index).drop(frame.loc["2023-01-04 03:00":"2023-01-04 03:45"].index)
    table = load(frame, resample="1d", sum="E")
    assert [date_text(moment)[8:10] for moment in column(table, "time")] == ["01", "02", "04", "05", "06"]
    np.testing.assert_allclose(column(table, "E"), [np.nan, 96, 96, 96, np.nan])
    assert "2 of 5 periods" in table.notes[0]
    assert "short gaps in 1 " in table.column("E").warnings[0]


@pytest.mark.parametrize(("unit", "summed", "value"), [("kW", "kWh", 24), ("W/m2", "Wh/m^2", 24), ("L/min", "L", 1440)])
def test_a_rate_is_summed_over_time(unit, summed, value):
    table = load(meter().assign(**{f"P [{unit}]": 1.0}), resample="1d", sum="P")
    assert (table.column(f"P [{unit}]").unit, table.column("P").header) == (summed, f"P [{summed}]")
    np.testing.assert_allclose(column(table, "P"), value)


def test_a_register_gives_its_increase():
    frame = meter()
    table = load(frame.assign(count=5000 + frame["E [kWh]"].cumsum().shift(fill_value=0)), resample="1d", sum="E,count")
    np.testing.assert_allclose(column(table, "count")[:-1], column(table, "E")[:-1])


def test_stamps_that_close_their_interval_count_for_the_day_before():
    frame = meter("2023-01-01 00:15")
    table = load(frame, resample="1d", sum="E")
    np.testing.assert_allclose(column(table, "E"), frame["E [kWh]"].to_numpy().reshape(10, 96).sum(axis=1))


@pytest.mark.parametrize("start", ["2023-03-24", "2023-10-27"])
@pytest.mark.parametrize("naive", [False, True])
def test_a_day_of_a_clock_change_has_23_or_25_hours(start, naive):
    frame = meter(start, 96 * 6, tz="Europe/Paris")
    table = load(frame.tz_localize(None) if naive else frame, resample="1d", sum="E")
    np.testing.assert_allclose(column(table, "E")[:5], frame["E [kWh]"].resample("D").sum()[:5])
    assert set(np.diff(column(table, "time"))) == {86400}


def test_a_logger_that_changes_its_step_is_weighted_by_time():
    frame = pd.concat([meter("2023-01-01", 144, "5min"), meter("2023-01-01 12:00", 36, "1h")])
    frame["T [degC]"] = np.where(frame.index.hour < 12, 0.0, 10.0)
    np.testing.assert_allclose(column(load(frame, resample="1d"), "T"), 5)


def test_directions_constants_and_text():
    frame = meter(periods=192).assign(**{"wind [deg]": [350, 30] * 96, "c": 0.1, "mode": ["on"] * 100 + ["off"] * 92})
    table = load(frame, resample="1d")
    assert (column(table, "wind").tolist(), column(table, "c").tolist()) == ([10, 10], [0.1, 0.1])
    assert table.text(table.column("mode")).tolist() == ["on", ""]


def test_several_series_are_resampled_apart():
    frame = pd.concat([meter().assign(room=room, **{"E [kWh]": size}) for room, size in (("A", 1.0), ("B", 2.0))])
    assert column(load(frame.sort_index(), resample="1d", sum="E"), "E").tolist() == [96] * 10 + [192] * 10
    numbered = frame.assign(room=frame["E [kWh]"])
    assert load(numbered, resample="1d", group="room").rows == 20
    with pytest.raises(InputError, match="--group"):
        load(numbered, resample="1d")


def test_rows_exported_twice_are_summed_once():
    np.testing.assert_allclose(
        column(load(pd.concat([meter(), meter()]), resample="1d", sum="E"), "E"),
        column(load(meter(), resample="1d", sum="E"), "E"),
    )


@pytest.mark.parametrize("time", [{}, {"t [h]": np.arange(72.0)}])
def test_a_series_without_dates(time):
    table = load({**time, "y": np.repeat([1.0, 2, 4], 24)}, step="1h", resample="1d")
    assert column(table, "y").tolist() == [1, 2, 4]
    assert column(table, "t").tolist() == ([0, 24, 48] if time else [0, 1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resample": "5min"}, "are 15 min apart"),
        ({"resample": "1m"}, "cannot read the step"),
        ({"sum": "E"}, "--resample"),
        ({"resample": "1d", "sum": "T"}, "no amounts"),
        ({"resample": "1d", "sum": "Q"}, 'no column "Q"'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        load(meter(), **options)


def test_a_coarser_table_is_interpolated_but_not_across_gaps(tmp_path):
    hourly = meter(periods=24, freq="h").assign(out=np.arange(24.0))[["out"]]
    path = saved(hourly.drop(hourly.index[10:12]), tmp_path / "w.csv")
    hours = np.arange(96) / 4
    expected = np.where(((hours > 9) & (hours < 12)) | (hours > 23), np.nan, hours)
    np.testing.assert_array_equal(column(load(meter(periods=96), with_=path), "out"), expected)


def test_a_finer_table_is_averaged_or_summed_and_its_names_are_kept_apart(tmp_path):
    table = load(meter(periods=10, freq="D"), with_=saved(meter(), tmp_path / "w.csv"), sum="E_2")
    assert [column.header for column in table.columns] == ["time", "T_2 [degC]", "E_2 [kWh]", "T [degC]", "E [kWh]"]
    np.testing.assert_allclose(column(table, "T_2"), meter()["T [degC]"].resample("D").mean())
    np.testing.assert_allclose(column(table, "E_2"), meter()["E [kWh]"].resample("D").sum())


def test_tables_in_two_time_zones_meet_at_the_same_instant(tmp_path):
    frame = meter("2023-03-24", tz="Europe/Oslo")
    table = load(frame, with_=saved(frame.tz_convert("UTC"), tmp_path / "w.csv"))
    np.testing.assert_array_equal(column(table, "T_2"), column(table, "T"))


@pytest.mark.parametrize("start", ["2023-03-24", "2023-10-27", "2022-12-30"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC", "naive"])
def test_a_typical_year_is_matched_by_day_and_hour_of_standard_time(tmp_path, start, zone):
    (tmp_path / "w.epw").write_text(epw_text(np.arange(8760) / 100))
    frame = meter(start, 96, "h", tz="Europe/Berlin")
    standard = frame.index.tz_convert("Etc/GMT-1")
    table = load(frame.tz_localize(None) if zone == "naive" else frame.tz_convert(zone), with_=tmp_path / "w.epw")
    hours = 24 * (standard.day_of_year - 1) + standard.hour
    # The file's first row is that of 01:00, and its last that of midnight at New Year.
    np.testing.assert_allclose(100 * column(table, "temp_air"), (hours - 1) % 8760, atol=1e-9)
    assert "not the weather in which" in table.notes[0]


def test_energyplus_output_meets_its_weather_hour_for_hour(tmp_path):
    (tmp_path / "w.epw").write_text(epw_text(np.arange(8760) / 100))
    rows = "".join(f" 01/{1 + n // 24:02}  {1 + n % 24:02}:00:00,{n / 100}\n" for n in range(72))
    (tmp_path / "out.csv").write_text("Date/Time,Site:Outdoor [C](Hourly)\n" + rows)
    for options in ({}, {"resample": "1d"}):
        table = load(tmp_path / "out.csv", with_=tmp_path / "w.epw", **options)
        np.testing.assert_allclose(column(table, "temp_air"), column(table, "Site:Outdoor"))


def test_tables_of_different_times_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"2020-01-01 00:00 to 2020-01-10 23:45\) covers no row"):
        load(meter(), with_=saved(meter("2020-01-01"), tmp_path / "w.csv"))


@pytest.fixture
def house(tmp_path, monkeypatch):
    """A meter of a house that loses 0.25 kW/K below 18 degC, and its weather."""
    monkeypatch.chdir(tmp_path)
    outside = np.round(5 + 8 * np.sin(np.arange(8760) / 100) + 3 * RANDOM[:8760], 1)
    (tmp_path / "w.epw").write_text(epw_text(outside))
    power = meter(periods=96 * 40)[[]].assign(P=0.25 * (18 - np.repeat(outside[: 24 * 40], 4)))
    power.to_csv("meter.csv")
    return power, 6 * (18 - outside.reshape(365, 24).mean(axis=1))


LAW = {"model": "H*(Tb - temp_air)", "start": {"H": 1, "Tb": 10}}


def test_an_energy_signature_predicts_on_raw_tables_at_its_own_step(house):
    power, daily = house
    law = kanphys.fit("meter.csv", "P", with_="w.epw", resample="1d", sum="P", units={"P": "kW"}, **LAW)
    assert [round(constant.value, 6) for constant in law.constants] == [6, 18]
    assert (law.units["P"], "resampled to 1 day; joined with w.epw" in law.data.read) == ("kWh", True)
    predicted = law.predict(power, with_="w.epw")["predicted"]
    np.testing.assert_allclose(predicted, daily[:40])
    assert predicted.index[1] == pd.Timestamp("2023-01-02")
    np.testing.assert_allclose(law.predict("w.epw")["predicted"], daily)
    assert law.predict({"temp_air": [8.0]})["predicted"][0] == pytest.approx(60)
    for options, message in (({}, "w.epw: give such a file with --with"), ({"resample": "1h"}, "rows of 1 day")):
        with pytest.raises(InputError, match=message):
            law.predict(power, **options)
    with pytest.raises(InputError, match="7 day apart"):
        law.predict(power.resample("W").mean(), with_="w.epw")


def test_a_law_of_joined_rows_keeps_their_step(house):
    power, daily = house
    law = kanphys.fit(power.resample("D").sum() / 4, "P", with_="w.epw", **LAW)
    np.testing.assert_allclose(law.predict("w.epw")["predicted"], daily)


def test_case_files_batches_and_commands_take_the_options(house, tmp_path, capsys):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "house.toml").write_text(
        'table = "../meter.csv"\n[fit]\nwith = "../w.epw"\nresample = "1d"\nsum = "P"\nunits = { P = "kW" }\n'
        'model = "a - H*temp_air"\n'
    )
    assert run(["batch", "cases/house.toml", "-o", "out", "--jobs", "1"]) == 0
    assert run(["predict", "out/house.json", "meter.csv", "--with", "w.epw", "-o", "days.csv"]) == 0
    days = pd.read_csv("days.csv")
    np.testing.assert_allclose(days["predicted"], house[1][:40])
    np.testing.assert_allclose(days["P [kWh]"], house[1][:40])
    capsys.readouterr()
    assert run(["inspect", "meter.csv", "--resample", "1d", "--where", "weekend == 1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 11
    weather = (tmp_path / "w.epw").rename("w.csv")
    assert run(["inspect", "meter.csv", "--with", str(weather), "-o", str(weather)]) == 2


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,Hour,E", "2024-02-{day},{hour},{day}"),
        ("Year,Month,Day,Hour,E", "2024,2,{day},{hour},{day}"),
        ("Date,until,E", "2024-02-{day},{clock}:00,{day}"),
    ],
)
def test_hours_that_close_a_day_count_for_it(tmp_path, header, row):
    rows = [row.format(day=day, hour=hour, clock=hour % 24) for day in (11, 12, 13) for hour in range(1, 25)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    table = load(tmp_path / "a.csv", resample="1d", sum="E")
    assert (date_text(table.columns[0].values[0])[:10], *column(table, "E")) == ("2024-02-11", 264, 288, 312)


def test_a_static_law_of_joined_readings_holds_at_any_step(house):
    hourly = house[0].iloc[::4].shift(freq="1h")  # A weather file's temperature is that at the end of its hour.
    law = kanphys.fit(hourly, "P", with_="w.epw", **LAW)
    np.testing.assert_allclose(law.predict("w.epw")["predicted"].to_numpy().reshape(365, 24).sum(axis=1), house[1])


def test_an_averaged_energy_is_pointed_out():
    assert "still that of 15 min: E [kWh]" in load(meter(), resample="1d").notes[0]


def test_the_export_of_a_law_of_days_says_so():
    outside = np.repeat(np.random.default_rng(0).normal(size=20), 24)
    law = kanphys.fit({"Te": outside, "P": 5 - 2 * outside}, "P", step="1h", resample="1d", model="a + b*Te")
    assert "means or sums over 1d" in export_text([law], "c")
    assert "stands for 1d" in cell_directions(law)


def test_a_time_without_a_unit_makes_a_series():
    options = DataOptions(target="y")
    columns = {"Time": 1800.0 * np.arange(50), "u": RANDOM[:50], "y": RANDOM[50:100]}
    assert prepare(load_table(columns, options), options).timeline.step == 1800
    assert prepare(load_table(columns | {"Time": np.sort(RANDOM[:50])}, options), options).timeline is None


def test_a_law_of_the_first_revision_keeps_its_weather(house):
    """Its constants were fitted to temperatures that opened their hour."""
    power, _ = house
    law = kanphys.fit(power.iloc[::4].shift(freq="1h"), "P", with_="w.epw", **LAW)
    np.testing.assert_allclose(of_revision_1(law).predict(power, with_="w.epw")["predicted"], power["P"])


def of_revision_1(law):
    return law.model_copy(update={"recipe": law.recipe.model_copy(update={"revision": 1})})


def test_a_law_of_the_first_revision_keeps_its_tenths_and_its_lack_of_a_unit(tmp_path):
    tenths = np.arange(1, 25) ** 2 % 50
    rows = "".join(f"260,20200101,{hour},{value}\n" for hour, value in enumerate(tenths, 1))
    (tmp_path / "knmi.txt").write_text(f"# STN,YYYYMMDD,HH,T\n{rows}")
    old = of_revision_1(kanphys.fit({"T": tenths, "y": 5 + 2.0 * tenths}, "y", model="a + b*T"))
    np.testing.assert_allclose(old.predict(tmp_path / "knmi.txt")["predicted"], 5 + 2 * tenths)
    assert old.predict({"T [degC]": [10.0]})["predicted"][0] == pytest.approx(25)


def test_a_law_of_the_first_revision_keeps_the_years_of_a_typical_year(tmp_path):
    stamps = pd.DatetimeIndex([*pd.date_range("1995-01-22", periods=10), *pd.date_range("1999-02-01", periods=10)])
    days = (stamps - stamps[0]).days.to_numpy(float)
    pd.DataFrame({"date": stamps, "y": 3 * days}).to_csv(tmp_path / "typical.csv", index=False)
    shuffled = pd.DataFrame({"date": stamps, "y": 3 * days}).iloc[np.r_[0:20:2, 1:20:2]]
    old = of_revision_1(kanphys.fit(shuffled, "y", model="a*t"))
    np.testing.assert_allclose(old.predict(tmp_path / "typical.csv")["predicted"], 3 * days)


@pytest.mark.parametrize("name", ["yerr", "y_err", "sigma_y", "u(y)"])
def test_a_column_of_uncertainties_is_neither_target_nor_input(name):
    columns = {"x": 1 + RANDOM[:20], "y": 2 + RANDOM[20:40], name: 0.1 * RANDOM[40:60]}
    chosen = select(load(columns), FitOptions())
    assert (chosen.target, chosen.inputs, list(chosen.sigma)) == ("y", ["x"], ["y"])
    stress = select(load(columns | {name: 300 * RANDOM[40:60]}), FitOptions())
    assert (stress.inputs, stress.sigma) == (["x", "y"], {})
