"""What resampling takes a column and its stamps for, on tables whose right sums and means are built in."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from weather_files import epw_text

import kanphys
from kanphys.errors import InputError
from kanphys.tables.load import load_table
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.summary import summarize
from kanphys.tables.where import kept
from kanphys.tasks.predict.table import table_for

USE = np.round(0.5 + np.random.default_rng(0).random(24 * 10 + 1), 2)
HOURS = pd.date_range("2024-01-01", periods=len(USE), freq="h", name="time")
DAILY = USE[:-1].reshape(10, 24).sum(axis=1)
REGISTER = 52000 + np.cumsum(USE) - USE
DAYS = pd.date_range("2021-12-01", "2024-02-01", name="date")
OUTSIDE = pd.Series(10 - 9 * np.cos(np.arange(len(DAYS)) / 58) + np.resize(USE, len(DAYS)), DAYS, name="Te [degC]")


def load(data, **options):
    return load_table(data, DataOptions(**options))


def values(table, name):
    return table.column(name).values


def by_days(readings, **options):
    table = load(pd.DataFrame({"E [kWh]": readings}, HOURS), resample="1d", sum="E", **options)
    return values(table, "E")[:10]


def changed(readings, rows, new):
    readings = readings.copy()
    readings[rows] = new
    return readings


@pytest.fixture
def weather(tmp_path):
    OUTSIDE.to_csv(tmp_path / "weather.csv")
    return tmp_path / "weather.csv"


@pytest.mark.parametrize(
    ("rows", "new"),
    [
        (30, 0),
        (slice(50, 66), 0),
        (slice(50, 66), np.nan),
        (100, 999999),
        (100, 5200),
        (slice(5, 200, 4), 0),
        (slice(100, 103), 655350),
        (slice(100, 104), -1),
    ],
)
def test_dropouts_and_glitches_of_a_register_cost_nothing(rows, new):
    np.testing.assert_allclose(by_days(changed(REGISTER, rows, new)), DAILY)


@pytest.mark.parametrize("start", [0, 13000, 40000, 90000])
def test_a_replaced_meter_loses_one_hour(start):
    sums = by_days(changed(REGISTER, slice(130, None), start + REGISTER[130:] - REGISTER[130]))
    np.testing.assert_allclose(sums, changed(DAILY, 5, (DAILY[5] - USE[129]) * 24 / 23))


def test_a_count_of_the_day_gives_the_day():
    today = np.r_[0, np.cumsum(USE[:-1].reshape(10, 24), axis=1).ravel()]
    np.testing.assert_allclose(by_days(today), DAILY)


def test_a_young_register_drops_out_too():
    np.testing.assert_allclose(by_days(changed(REGISTER - 51995, slice(3, 9), 0)), DAILY)


@pytest.mark.parametrize("cleared", [19, 24])
def test_a_solar_count_of_the_day_loses_nothing_at_night(cleared):
    hourly = USE[:-1].reshape(10, 24) * (np.abs(np.arange(24) - 12) < 6)
    today = np.cumsum(hourly, axis=1) * (np.arange(24) < cleared)
    np.testing.assert_allclose(by_days(np.append(today, 0)), hourly.sum(axis=1))


@pytest.mark.parametrize("header", ["P_kW", "Building 6 kW", "power", "P [kvar]"])
def test_what_may_be_a_rate_is_not_summed_as_an_amount(header):
    frame = pd.DataFrame({header: 10.0}, pd.date_range("2024-01-01", periods=96, freq="15min"))
    with pytest.raises(InputError, match="may be a rate"):
        load(frame, resample="1d", sum=header)
    assert load(frame, resample="1d", sum=header, units={header: "kW"}).columns[1].values[0] == pytest.approx(240)
    assert load(frame, resample="1d", sum=header, treat={header: "amount"}).columns[1].values[0] == pytest.approx(960)


@pytest.mark.parametrize(("header", "step"), [("power", "1h"), ("power_kWh", "15min"), ("E [kWh/15min]", "15min")])
def test_what_gives_one_sum_either_way_is_no_question(header, step):
    frame = pd.DataFrame({header: 10.0}, pd.date_range("2024-01-01", "2024-01-02", freq=step, inclusive="left"))
    assert load(frame, resample="1d", sum=header).columns[1].values[0] == pytest.approx(10 * len(frame))


def test_a_coarse_register_gives_its_ticks():
    ticks = np.floor(REGISTER / 10)
    np.testing.assert_allclose(by_days(ticks), np.diff(ticks[::24]))


def test_a_gap_over_midnight_is_not_shared_out():
    sums = by_days(changed(REGISTER, slice(60, 84), np.nan))
    np.testing.assert_allclose(sums, changed(DAILY, [2, 3], np.nan))


@pytest.mark.parametrize("seed, idle, base", list(product(range(5), [0.0, 0.5, 0.9], [0, 1000])))
def test_amounts_are_not_taken_for_a_register(seed, idle, base):
    random = np.random.default_rng(seed)
    amounts = (base + random.exponential(size=len(HOURS))) * (random.random(len(HOURS)) >= idle)
    np.testing.assert_allclose(by_days(amounts), amounts[:-1].reshape(10, 24).sum(axis=1))


def test_a_few_rising_rows_may_be_either_and_the_option_tells():
    frame = pd.DataFrame({"E [kWh]": [100, 130, 170, 180, 250, 260, 300, 310]}, pd.date_range("2024-01-01", periods=8))
    with pytest.raises(InputError, match='--treat "E=register" or "E=amount"'):
        load(frame, resample="1w", sum="E")
    sums = [values(load(frame, resample="1w", sum="E", treat=f"E={kind}"), "E")[0] for kind in ("register", "amount")]
    assert sums == [210, 1390]
    with pytest.raises(InputError, match="Use one of: reading"):
        load(frame, resample="1w", treat="E=end")


@pytest.mark.parametrize(
    ("unit", "summed", "value"),
    [("Watts", "Wh", 24), ("gpm", "gal", 1440), ("cfm", "ft^3", 1440), ("kVA", "kVA*h", 24), ("Btuh", "Btu", 24)],
)
def test_a_rate_is_known_by_its_dimension(unit, summed, value):
    table = load(pd.DataFrame({f"P [{unit}]": 1.0}, HOURS), resample="1d", sum="P")
    assert (table.column("P").unit, values(table, "P")[0]) == (summed, pytest.approx(value))


@pytest.mark.parametrize(
    ("header", "pair", "mean"),
    [
        ("a [deg]", (-170, 170), 180),
        ("a [deg]", (-170, 150), 170),
        ("wind_dir", (350, 10), 0),
        ("WD50M", (340, 10), 355),
        ("wind direction [rad]", (6.0, 0.5), 3.25 - np.pi),
        ("wind_deg", (350, 10), 0),
        ("WR [Grad]", (350, 10), 0),
        ("windrichting", (350, 10), 0),
        ("wind_dir [deg]", (350, 10) * 5 + (999, 999), 0),
        ("tilt [deg]", (10, 170), 90),
        ("G_dir", (350, 10), 180),
    ],
)
def test_directions_meet_across_north(header, pair, mean):
    table = load(pd.DataFrame({header: np.resize(pair, len(HOURS))}, HOURS), resample="1d")
    assert table.columns[1].values[0] == pytest.approx(mean)


def on_change(time):
    """A heater of 2 kW that runs for ten minutes of every half hour, and is logged often only while it runs."""
    seconds = (1800 * np.arange(8)[:, None] + np.r_[0:600:10, 600:1800:300]).ravel()
    stamps = pd.Timestamp("2024-01-09") + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"P [W]": np.where(seconds % 1800 < 600, 2000.0, 0), time: stamps})


def test_a_value_logged_on_change_holds_until_the_next():
    with pytest.raises(InputError, match='--treat "P=held"'):
        load(on_change("time"), resample="1h", sum="P")
    for time, options in (("last_changed", {}), ("time", {"treat": "P=held"})):
        np.testing.assert_allclose(
            values(load(on_change(time), resample="1h", sum="P", **options), "P"), [2000 / 3] * 4
        )
    np.testing.assert_allclose(
        values(load(on_change("last_changed"), resample="1min"), "P")[8:13], [2000, 2000, 0, 0, 0]
    )


@pytest.mark.parametrize(("changes", "means"), [([0], [21, 21]), ([0, 12], [19.5, 18])])
def test_an_entity_keeps_its_last_state_to_the_end_of_the_history(changes, means):
    setpoint = pd.DataFrame({"entity_id": "set", "state": [21, 18][: len(changes)], "last_changed": HOURS[changes]})
    sensor = pd.DataFrame({"entity_id": "T", "state": 3, "last_changed": HOURS[:48] + pd.Timedelta("1s")})
    assert values(load(pd.concat([setpoint, sensor]), resample="1d"), "state").tolist() == [*means, 3, 3]


def test_an_empty_cell_beside_a_change_keeps_its_value(tmp_path):
    rows = ["00:00,20,1", "00:30,,3", "01:00,22,", "02:00,22,5"]
    (tmp_path / "a.csv").write_text("time,T,Q\n" + "".join(f"2024-01-01 {row}\n" for row in rows))
    table = load(tmp_path / "a.csv", resample="1h", treat=["T=held", "Q=held"])
    assert (values(table, "T").tolist(), values(table, "Q").tolist()) == ([20, 22, 22], [2, 3, 5])


def two_meters(name, labels, delay):
    parts = [
        pd.DataFrame({"time": HOURS[:48] + pd.Timedelta(seconds=delay * at), name: label, "T": level})
        for at, (label, level) in enumerate(zip(labels, (20.0, 3.0), strict=True))
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(("name", "by_time"), [("entity_id", True), ("topic", True), ("what", False), ("what", True)])
def test_series_that_share_no_stamp_are_not_blended(name, by_time):
    frame = two_meters(name, "AB", 20)
    assert values(load(frame.sort_values("time") if by_time else frame, resample="1d"), "T").tolist() == [20, 20, 3, 3]


def test_weekdays_and_tariffs_are_states_of_one_series():
    days = pd.bdate_range("2024-01-01", periods=60)
    frame = pd.DataFrame({"day": days.day_name(), "tariff": np.resize(["high", "low"], 60), "E": 1.0}, days)
    assert load(frame, resample="1d").rows == 60
    assert summarize(load(frame)).time.series == 1


@pytest.mark.parametrize(("labels", "condition"), [("AB", "meter == 'B'"), ((1, 2), "meter == 2")])
def test_where_chooses_a_meter_before_resampling_and_values_after(labels, condition):
    frame = two_meters("meter", labels, 0).assign(E=np.tile(USE[:48], 2))
    limit = DAILY[:2].mean()
    options = DataOptions(resample="1d", sum="E", where=f"{condition} and E > {limit}")
    table = load_table(frame, options)
    np.testing.assert_allclose(values(table, "E"), DAILY[:2])
    assert values(table, "T").tolist() == [3, 3]
    assert kept(table, options).rows == 1


def test_where_chooses_a_station_of_the_joined_table(tmp_path):
    two_meters("station", "AB", 0).to_csv(tmp_path / "w.csv", index=False)
    meter = pd.DataFrame({"E": USE[:48]}, HOURS[:48])
    with pytest.raises(InputError, match="--where on station"):
        load(meter, with_=tmp_path / "w.csv")
    assert set(values(load(meter, with_=tmp_path / "w.csv", where="station == 'B'"), "T")) == {3}


@pytest.mark.parametrize("dated", ["MS", "ME"])
@pytest.mark.parametrize("step", ["1y", "12month"])
def test_months_add_up_to_years(dated, step):
    months = pd.date_range("2022-01-01", periods=24, freq=dated)
    table = load(pd.DataFrame({"E [kWh]": USE[:24]}, months), resample=step, sum="E")
    np.testing.assert_allclose(values(table, "E"), USE[:24].reshape(2, 12).sum(axis=1))
    assert values(table, "days").tolist() == [365, 365]


@pytest.mark.parametrize("dated", ["MS", "ME"])
def test_monthly_bills_get_the_weather_of_their_month(weather, dated):
    table = load(pd.DataFrame({"gas": USE[:24]}, pd.date_range("2022-01-01", periods=24, freq=dated)), with_=weather)
    expected = OUTSIDE["2022":"2023"].resample("MS")
    np.testing.assert_allclose(values(table, "Te"), expected.mean())
    np.testing.assert_allclose(values(table, "days"), expected.size())


@pytest.mark.parametrize("period", ["MS", "QS"])
def test_bills_of_the_1st_that_follow_the_period_before_are_a_question(weather, period):
    months = OUTSIDE["2022":"2023"].resample(period).mean()
    gas = 150 * np.maximum(15 - months.to_numpy(), 0) + 50 * USE[: len(months)]
    assert values(load({"date": months.index, "gas": gas}, with_=weather), "Te") == pytest.approx(months)
    bills = {"date": months.index.shift(1), "gas": gas}
    with pytest.raises(InputError, match=r'"date=end".* follow the weather before their dates'):
        load(bills, with_=weather)
    assert values(load(bills, with_=weather, treat="date=end"), "Te") == pytest.approx(months)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Adelaide", "Asia/Kolkata"])
@pytest.mark.parametrize("start", ["2024-01-10", "2024-03-08", "2024-03-29", "2024-07-10"])
def test_local_dates_meet_a_table_in_utc_by_their_zone(tmp_path, zone, start):
    moments = pd.date_range(start, periods=len(USE), freq="h", tz="UTC", name="time")
    pd.Series(USE, moments, name="Te").to_csv(tmp_path / "utc.csv")
    log = pd.DataFrame({"own": USE}, moments.tz_convert(zone).tz_localize(None))
    np.testing.assert_allclose(values(load(log, with_=tmp_path / "utc.csv", time_zone=zone), "Te"), USE)


def test_dates_with_summer_time_are_not_taken_for_utc(tmp_path):
    moments = pd.date_range("2024-03-29", periods=len(USE), freq="h", tz="UTC", name="time")
    pd.Series(USE, moments, name="Te").to_csv(tmp_path / "utc.csv")
    log = pd.DataFrame({"own": USE}, moments.tz_convert("Europe/Berlin").tz_localize(None))
    with pytest.raises(InputError, match=r"summer time.*--time-zone"):
        load(log, with_=tmp_path / "utc.csv")
    assert "--time-zone" in load(log[:24], with_=tmp_path / "utc.csv").notes[0]
    np.testing.assert_allclose(values(load(log[:24], with_=tmp_path / "utc.csv", time_zone="UTC+1"), "Te"), USE[:24])
    with pytest.raises(InputError, match="like Europe/Berlin"):
        load(log, time_zone="Berlin")


LENGTHS = np.array([29, 32, 31, 27, 33, 30, 28, 34, 30, 29, 33, 31, 28, 32])
EDGES = pd.Timestamp("2022-01-12") + pd.to_timedelta(np.r_[0, np.cumsum(LENGTHS)], "D")
FIRST, LAST = EDGES[:-1], EDGES[1:] - pd.Timedelta(days=1)
MEANS = np.array([OUTSIDE[first:last].mean() for first, last in zip(FIRST, LAST, strict=True)])


@pytest.mark.parametrize(
    ("dates", "options", "unknown"),
    [
        ({"start": FIRST}, {}, [-1]),
        ({"Period end": LAST}, {}, [0]),
        ({"from": FIRST, "to": LAST}, {}, []),
        ({"end": EDGES[1:], "start": FIRST}, {}, []),
        ({"date": FIRST}, {"treat": "date=start"}, [-1]),
        ({"date": LAST}, {"treat": "date=end"}, [0]),
    ],
)
def test_a_bill_gets_its_own_days_and_none_that_are_guessed(weather, dates, options, unknown):
    table = load({**dates, "gas": USE[:14]}, with_=weather, **options)
    np.testing.assert_allclose(values(table, "Te"), changed(MEANS, unknown, np.nan))
    np.testing.assert_allclose(values(table, "days"), changed(LENGTHS.astype(float), unknown, np.nan))


def test_dates_that_may_start_or_end_a_bill_are_a_question(weather):
    bills = {"date": FIRST, "gas": USE[:14]}
    with pytest.raises(InputError, match='--treat "date=start" or "date=end"'):
        load(bills, with_=weather)
    np.testing.assert_allclose(values(load(bills, with_=weather, treat="date=instant"), "Te"), OUTSIDE[FIRST])


def test_each_house_has_its_own_bills(weather):
    houses = [pd.DataFrame({"house": "A", "start": EDGES}), pd.DataFrame({"house": "B", "start": EDGES[::2]})]
    table = load(pd.concat(houses).assign(gas=1.0), with_=weather)
    np.testing.assert_allclose(values(table, "days"), [*LENGTHS, np.nan, *(LENGTHS[::2] + LENGTHS[1::2]), np.nan])


def test_readings_of_a_meter_give_a_law_in_days_that_predicts(weather):
    use = LENGTHS * (4 + 3 * (20 - MEANS))
    readings = {"date": EDGES, "gas [kWh]": 7000 + np.r_[0, np.cumsum(use)]}
    law = kanphys.fit(readings, "gas", with_=weather, sum="gas", model="days*(a - H*Te)")
    assert [constant.value for constant in law.constants] == pytest.approx([64, 3])
    np.testing.assert_allclose(law.predict(readings, with_=weather)["predicted"][:-1], use)
    months = OUTSIDE[:"2024-01"].resample("MS")
    np.testing.assert_allclose(law.predict(weather)["predicted"][:-1], months.size() * (64 - 3 * months.mean()))


def test_the_readings_within_a_day_reach_the_fit():
    frame = pd.DataFrame({"T": USE, "E": USE**2}, HOURS).iloc[:-1]
    options = DataOptions(resample="1d", target="E", inputs="T", test_fraction=0)
    within = prepare(load_table(frame, options), options).steps.within
    np.testing.assert_allclose(within["T"], np.sort(USE[:-1].reshape(10, 24)))


def test_inspect_shows_what_each_column_is_taken_for():
    columns = {"T [degC]": USE, "P [kW]": USE, "E [kWh]": USE, "meter [kWh]": REGISTER, "wind_dir": 200 * USE, "on": 1}
    summary = summarize(load(pd.DataFrame(columns, HOURS), treat="on=held"))
    assert " ".join(column.nature for column in summary.columns[1:]) == "reading rate amount register direction held"


@pytest.mark.parametrize(
    "readings",
    [52000 + np.cumsum(USE - 0.95), 900 - np.cumsum(USE), np.arange(len(USE)) % 24 + 1.0],
    ids=["a meter that runs both ways", "a tank", "a ramp"],
)
def test_what_is_plainly_neither_amounts_nor_a_register_is_a_question(readings):
    with pytest.raises(InputError, match="E=register"):
        by_days(readings)


def test_a_period_includes_its_last_minute():
    frame = pd.DataFrame({"from": HOURS, "to": HOURS + pd.Timedelta(minutes=59), "E": USE})
    np.testing.assert_allclose(values(load(frame, resample="1d", sum="E"), "E")[:10], DAILY)


def test_a_law_of_bills_sums_a_finer_meter_and_leaves_the_dates_of_the_weather_alone(weather):
    bills = {"date": LAST, "gas [kWh]": LENGTHS * (64 - 3 * MEANS)}
    options = DataOptions(with_=weather, treat="date=end")
    assert prepare(load_table(bills, options), options).inputs == ("t", "days", "Te")
    law = kanphys.fit(bills, "gas", with_=weather, treat="date=end", model="days*(a - H*Te)")
    daily = (64 - 3 * OUTSIDE[:"2024-01"]).rename("gas [kWh]")
    np.testing.assert_allclose(law.predict(weather)["predicted"][:-1], daily.resample("MS").sum())
    table = table_for(law, daily.to_frame().rename_axis("day"), TableOptions(with_=weather))
    np.testing.assert_allclose(values(table, "gas"), daily.resample("MS").sum())


def test_one_sensor_is_chosen_from_a_history_that_also_holds_switches(tmp_path):
    states = {"sensor.T": ["20", "unavailable", "22", "24"], "switch.pump": ["on", "off"] * 12}
    rows = [
        f"{name},{state},2024-01-01T{at:02}:00:00Z,{at}" for name in states for at, state in enumerate(states[name])
    ]
    (tmp_path / "a.csv").write_text("\n".join(["entity_id,state,last_changed,battery", *rows]))
    table = load(tmp_path / "a.csv", resample="1h", where="state > 0 and entity_id == 'sensor.T'")
    np.testing.assert_array_equal(table.checked(table.column("state")), [20, np.nan, 22, 24])


def test_a_weather_file_gives_its_temperature_at_a_time_and_its_sun_over_the_row(tmp_path):
    (tmp_path / "w.epw").write_text(epw_text(np.arange(8760) / 100))
    weather = load(tmp_path / "w.epw")
    log = pd.DataFrame({"E": 1.0}, pd.date_range("2023-01-01 01:00", periods=48, freq="30min"))
    table = load(log, with_=tmp_path / "w.epw")
    np.testing.assert_allclose(values(table, "temp_air"), np.arange(48) / 200)
    np.testing.assert_array_equal(values(table, "ghi"), np.repeat(values(weather, "ghi")[1:25], 2))
    hours = load(log, with_=tmp_path / "w.epw", resample="1h")
    np.testing.assert_allclose(values(hours, "temp_air"), (np.arange(24) + 0.5) / 100)


def test_a_sensor_that_joins_a_long_history_late_is_kept_apart():
    times = pd.date_range("2024-01-01", periods=1440 * 20, freq="min")
    late = pd.DataFrame({"time": times[-2880:] + pd.Timedelta(seconds=7), "what": "B", "T": 3.0})
    frame = pd.concat([pd.DataFrame({"time": times, "what": "A", "T": 20.0}), late])
    assert values(load(frame, resample="1d"), "T").tolist() == [20] * 20 + [3] * 2
