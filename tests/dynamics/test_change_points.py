from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from series_samples import noise, quick_fit

import kanphys
from kanphys.dynamics.change_points import change_point_models, hinges_of, is_readable
from kanphys.dynamics.record import Rows
from kanphys.dynamics.schedules import schedule_laws
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import constants

SHARED = Path(__file__).parents[3] / "shared" / "data"
DAYS = pd.date_range("2023-01-01", periods=365)


def year(seed):
    return 11 - 11 * np.cos(2 * np.pi * np.arange(365) / 365) + 3.5 * noise(365, seed, 0.7)


def use(outside):
    return 40 + 9 * np.maximum(13 - outside, 0) + 6 * np.maximum(outside - 19, 0)


def change_points(formula):
    return sorted(hinge.point.value for hinge in hinges_of(formula))


@pytest.mark.parametrize("seed", range(6))
def test_both_change_points_of_an_energy_signature(seed):
    rows = Rows({"T": year(seed)}, {}, use(year(seed)) + 8 * noise(365, 100 + seed))
    *_, (five, _) = change_point_models(rows, ["T"])
    grown = min(schedule_laws(rows, None, {"Max", "Min"}), key=lambda law: abs(len(constants(law)) - 5))
    assert change_points(five) == pytest.approx([13, 19], abs=1.2)
    assert change_points(grown) == pytest.approx([13, 19], abs=1.2)


@pytest.mark.parametrize("dated", [True, False])
def test_a_fit_prefers_the_signature(dated):
    table = pd.DataFrame({"date": DAYS, "T": year(0), "y": use(year(0)) + 8 * noise(365, 100)})
    result = quick_fit(table if dated else table.drop(columns="date"))
    assert change_points(result.named_tree()) == pytest.approx([13, 19], abs=1)
    assert (len(result.constants), result.verdict) == (5, "good")


def test_a_straight_line_gets_no_change_point():
    table = pd.DataFrame({"date": DAYS, "T": year(0), "y": 3 * year(0) + 50 + noise(365, 1)})
    assert change_points(quick_fit(table).named_tree()) == []


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.floats(0.2, 3), st.floats(-0.15, 3), st.floats(0.2, 3), st.floats(4, 11), st.floats(2, 8))
@example(2, 0.5, 0.5625, 6, 7)  # No single hinge pays for itself.
@example(1, 1, 0.25, 9, 2)  # A hinge at the edge of the data can stand for a line.
def test_any_valley_is_written_from_its_base(heating, cooling, steeper, low, width):
    x = year(0)
    y = 7 + heating * np.maximum(low - x, 0) + cooling * np.maximum(x - low, 0)
    rows = Rows({"T": x}, {}, y + steeper * np.maximum(x - low - width, 0) + 0.2 * noise(365, 1))
    *_, law = laws = list(schedule_laws(rows, None, {"Max"}))
    assert all(map(is_readable, [*laws, *(model for model, _ in change_point_models(rows, ["T"]))]))
    assert rows.residuals(law).std() < 0.3
    assert constants(law)[0] == pytest.approx(evaluate(law, {"T": x}).min(), abs=1.3)


def test_overlapping_slopes_are_not_readable_unless_they_hold_at_different_times():
    assert not is_readable(parse("-6 + 2*Max(T - 60, 0) + 1.5*Max(73 - T, 0)"))
    assert is_readable(parse("6 + 2*Max(73 - T, 0) + (1 + 2*Max(T - 60, 0))*weekend"))


def test_two_slopes_without_a_dead_band_share_one_change_point():
    x = year(0)
    table = pd.DataFrame({"date": DAYS, "T": x, "y": 200 + 9 * np.maximum(10 - x, 0) - 3 * np.maximum(x - 10, 0)})
    result = quick_fit(table.assign(y=table.y + noise(365, 1)), operators=["Max"])
    assert [constant.value for constant in result.constants] == pytest.approx([200, 9, 10, -3], rel=0.02)


def test_a_cooling_slope_that_steepens_keeps_its_base():
    x = year(0)
    y = 7 + 2 * np.maximum(12 - x, 0) + 2.5 * np.maximum(x - 12, 0) + 3 * np.maximum(x - 19, 0)
    result = quick_fit(pd.DataFrame({"date": DAYS, "T": x, "y": y * (1 + 0.05 * noise(365, 1))}))
    assert [constant.value for constant in result.constants] == pytest.approx([7, 2, 12, 2.5, 3, 19], rel=0.1)


def hourly_home(seed):
    """Outdoor air that swings by 5 K each day, and a home whose use follows it hour by hour."""
    when = pd.date_range("2023-01-01", periods=8760, freq="1h")
    outside = year(seed).repeat(24) + 2 - 5 * np.cos(2 * np.pi * (when.hour.to_numpy() - 3) / 24)
    return pd.DataFrame({"date": when, "T": outside, "y": use(outside) / 24 * (1 + 0.2 * noise(8760, 50 + seed))})


def test_days_give_the_change_points_of_the_hours(tmp_path):
    hours = hourly_home(0)
    quick_fit(hours, resample="1d", sum=["y"], inputs=["T"]).save(tmp_path / "law.json")
    result = kanphys.load(tmp_path / "law.json")
    assert [constant.value for constant in result.constants] == pytest.approx([40, 9, 13, 6, 19], rel=0.04)
    assert list(result.dynamics.averaged) == ["T"]
    expected = use(hours["T"].to_numpy()).reshape(365, 24).mean(axis=1)
    means = pd.DataFrame({"date": DAYS, "T": hours["T"].to_numpy().reshape(365, 24).mean(axis=1)})
    for table in (hours, means):
        assert result.predict(table).predicted.to_numpy() == pytest.approx(expected, rel=0.02)


def test_a_home_that_follows_the_days_mean_is_not_averaged():
    hours = hourly_home(0)
    hours["y"] = use(hours.groupby(hours.date.dt.date)["T"].transform("mean")) / 24 * (1 + 0.2 * noise(8760, 1))
    result = quick_fit(hours, resample="1d", sum=["y"], inputs=["T"])
    assert result.dynamics is None
    assert change_points(result.named_tree()) == pytest.approx([13, 19], abs=0.3)


def test_twelve_bills_of_unequal_length(tmp_path):
    hours = hourly_home(1)
    hours[["date", "T"]].to_csv(tmp_path / "weather.csv", index=False)
    firsts = np.cumsum([0, 28, 34, 27, 33, 29, 26, 35, 30, 31, 28, 33, 30])
    bills = pd.DataFrame(
        {"start": DAYS[firsts], "y": np.r_[np.add.reduceat(hours.y.to_numpy(), 24 * firsts)[:-1], np.nan]}
    )
    result = quick_fit(bills, with_=[tmp_path / "weather.csv"])
    assert result.formula.startswith("days*(")
    assert [constant.value for constant in result.constants] == pytest.approx([40, 9, 13, 6, 19], rel=0.12)


@pytest.mark.parametrize("cooling", [0, 25])
def test_twelve_monthly_means(cooling):
    outside = np.array([0.5, 2, 6, 10.5, 15, 20, 24.5, 23, 17, 11.5, 5, 1.5])
    y = 300 + 40 * np.maximum(13 - outside, 0) + 2.5 * cooling * np.maximum(outside - 18, 0) + 12 * noise(12, 3)
    result = quick_fit(pd.DataFrame({"date": pd.date_range("2023-01-01", periods=12, freq="MS"), "T": outside, "y": y}))
    assert change_points(result.named_tree()) == pytest.approx([13, 18] if cooling else [13], abs=1)


def test_a_meters_peaks_are_no_outliers_and_its_total_is_kept():
    hours = hourly_home(0)[::3]
    table = hours.assign(y=use(hours["T"]) * np.exp(0.9 * noise(len(hours), 2) - 0.9**2 / 2))
    result = quick_fit(table, inputs=["T"], test_fraction=0, lags=1)
    assert result.data.outliers == 0
    assert result.predict(table).predicted.sum() == pytest.approx(table.y.sum(), rel=0.005)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs third-party files")
@pytest.mark.parametrize("name", ["meter_hourly", "meter_bills"])
def test_a_simulated_home(name):
    days = {"resample": "1d", "sum": ["value"]} if name == "meter_hourly" else {}
    table, weather = SHARED / f"{name}.csv.gz", SHARED / "meter_weather.csv.gz"
    options = {"engine": "gp", "generations": 2, "population": 100, "threads": 1}
    result = kanphys.fit(table, "value", with_=[weather], where="start < '2016-12-19'", **days, **options)
    base, _, heating, _, cooling = result.constants
    assert all(point.low < truth < point.high for point, truth in [(heating, 60), (cooling, 65)])
    assert base.value == pytest.approx(5.5, abs=2.5 * base.stderr)
