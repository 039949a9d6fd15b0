from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from series_samples import noise, outdoor, quick_fit

import kanphys
from kanphys.cli.main import run
from kanphys.dynamics.record import Rows
from kanphys.dynamics.schedules import schedule_laws
from kanphys.dynamics.series import SeriesLaw
from kanphys.formula.parse import parse
from kanphys.search.options import FitOptions
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame
from kanphys.tasks.fit.assessment import assess
from kanphys.tasks.fit.choice import Entry
from kanphys.tasks.fit.regression import Regression
from kanphys.tasks.fit.scoring import scored

SHARED = Path(__file__).parents[3] / "shared" / "data"


def office(step):
    when = pd.date_range("2023-03-01", periods=1600, freq=step)
    hour, outside = when.hour + when.minute / 60, outdoor(len(when))
    occupied = (hour >= 7.5) & (hour < 18) & (when.day_of_week < 5)
    return pd.DataFrame({"date": when, "T": outside, "y": 20 + 30 * occupied + 1.5 * np.maximum(12 - outside, 0)})


@pytest.mark.parametrize("step", ["1h", "30min"])
def test_working_hours_are_found_predicted_and_exported(step, tmp_path, capsys):
    table = office(step)
    result = quick_fit(table)
    assert result.verdict == "exact"
    assert sorted(each.value for each in result.constants) == [1.5, 12, 20, 30]
    assert result.predict(table).predicted.to_numpy() == pytest.approx(table.y)
    exported = {}
    result.save(tmp_path / "law.json")
    assert run(["export", str(tmp_path / "law.json"), "--to", "python"]) == 0
    exec(capsys.readouterr().out, exported)
    *_, law = exported.values()
    assert law(T=10, hour=np.array([6, 9, 9]), weekend=np.array([0, 0, 1])) == pytest.approx([23, 53, 23])


@pytest.mark.parametrize("seed", range(4))
def test_cooling_beside_weekends_has_no_plateau_and_no_change_point_beyond_the_data(seed):
    days = pd.date_range("2023-01-01", periods=730)
    outside = 12 - 10 * np.cos(2 * np.pi * np.arange(730) / 365) + 3 * noise(730, seed, 0.7)
    use = 300 + 200 * (days.day_of_week < 5) + 25 * np.maximum(outside - 16, 0) + 10 * noise(730, seed + 10)
    result = quick_fit(pd.DataFrame({"date": days, "T": outside, "y": use}))
    assert result.formula.count("Max") == 1
    heat_wave = pd.DataFrame({"date": pd.to_datetime(["2025-07-04", "2025-07-05"]), "T": 40.0})
    assert result.predict(heat_wave).predicted.to_numpy() == pytest.approx([1100, 900], rel=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_schedules_of_any_curve_end_and_fit_no_worse_than_the_mean(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 3, 150)
    y = np.maximum(np.sin(rng.uniform(0.3, 2) * x) + rng.normal(0, 1) * x, 0) + 0.01 * rng.standard_normal(150)
    rows = Rows({"x": x}, {}, y)
    assert all(rows.residuals(law).std() <= y.std() for law in schedule_laws(rows, None, {"Max", "Min"}))


def test_operators_that_lack_max_allow_no_schedule():
    assert "Max" not in quick_fit(office("1h")[:400], operators=["exp"], form="static").formula


def test_a_jump_is_no_outlier():
    x = np.linspace(0, 6, 60)
    result = quick_fit({"x": x, "y": 1.0 * (x > 3)})
    assert result.data.outliers == 0
    assert result.predict({"x": x}).predicted.to_numpy() == pytest.approx(1.0 * (x > 3), abs=1e-4)


def test_a_formula_that_loses_the_rows_beside_a_jump_is_not_exact():
    x = np.linspace(0, 6, 60)
    data = prepare(from_frame(pd.DataFrame({"x": x, "y": 1.0 * (x > 3)})), FitOptions(target="y", test_fraction=0))
    law = scored(Entry(SeriesLaw(parse("Max(Min((x - 2.85)/0.3, 1), 0)"))), Regression(data), data.train)
    assert assess(law, data, None, is_searched=True).verdict == "approximate"


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs third-party files")
def test_a_metered_building():
    result = kanphys.fit(SHARED / "building_power.csv", "Building 6 kW", engine="gp", generations=2, threads=1)
    assert result.r2 > 0.5
    assert len(result.constants) <= 15
