import numpy as np
import pandas as pd
import pytest
from series_samples import noise, quick_fit

import kanphys
from kanphys.dynamics.harmonics import harmonic_laws
from kanphys.dynamics.record import Rows
from kanphys.formula.tree import constants, walk


def periods(formula):
    return [node.args[1].value for node in walk(formula) if node.op == "div" and node.args[0].op == "mul"]


@pytest.mark.parametrize("regular", [True, False])
def test_unrelated_periods_in_noise_with_a_trend(regular):
    rng = np.random.default_rng(1)
    t = np.arange(600.0) if regular else np.sort(rng.uniform(0, 600, 600))
    y = 5 + 0.01 * t + 3 * np.sin(2 * np.pi * t / 37.3 + 1) + np.sin(2 * np.pi * t / 8.71) + rng.normal(0, 0.1, 600)
    values = constants(quick_fit({"t [s]": t, "y": y}, form="harmonic").named_tree())
    assert values[:4] + values[5:7] == pytest.approx([5, 0.01, 3, 37.3, 1, 8.71], rel=0.02)


def test_lines_that_crowd_each_other_are_found_where_they_leave_nothing():
    t = np.arange(72.0)
    rows = Rows({"t": t}, {}, sum(np.sin(2 * np.pi * n * t / 24) / n for n in range(1, 7)))
    *_, law = harmonic_laws(rows, "t", None)
    assert periods(law) == pytest.approx(24 / np.arange(1, 7))


def test_drift_seldom_passes_for_a_sine():
    t = np.arange(800.0)
    laws = [list(harmonic_laws(Rows({"t": t}, {}, noise(800, seed, 0.98)), "t", None)) for seed in range(20)]
    assert sum(map(bool, laws)) <= 2


def test_a_weak_daily_cycle_stands_out_of_a_larger_drift():
    t = np.arange(2000.0)
    law, *_ = harmonic_laws(Rows({"t": t}, {}, noise(2000, 0, 0.99) + 0.3 * np.sin(2 * np.pi * t / 24)), "t", None)
    assert periods(law) == pytest.approx([24], rel=1e-3)


def test_a_drifting_log_stays_a_logarithm():
    t = 36_000 + 300 * np.arange(900)
    y = 4 + 1.7 * np.log(t) + 0.015 * noise(900, 0, 0.99) + 0.003 * noise(900, 1)
    power = 7000 + 20 * noise(900, 2)
    result = quick_fit({"t [s]": t, "P": power, "y": y + 1e-4 * (power - 7000)})
    assert result.variables() == ["t"]
    assert [node.op for node in walk(result.tree()) if node.op in ("log", "sin", "cos", "lag")] == ["log"]


def soil():
    """One year of daily rows, with a column for each depth."""
    angle, table = 2 * np.pi * np.arange(366) / 365.25, {"date": pd.date_range("2020-01-01", periods=366)}
    for z in (5, 20, 50, 100, 150, 225):
        table[f"y{z}cm"] = 9 + 13 * np.exp(-z / 180) * np.sin(angle - z / 180 - 1.9) + 0.3 * noise(366, z, 0.7)
    return pd.DataFrame(table)


@pytest.mark.parametrize("stacked", [True, False])
def test_a_yearly_wave_fades_and_lags_with_depth(stacked):
    long = soil().melt("date", var_name="z", value_name="y").assign(z=lambda rows: rows.z.str[1:-2].astype(float))
    result = quick_fit(soil(), stack=["y{z}cm"]) if stacked else quick_fit(long)
    assert periods(result.tree()) == [365.25]
    assert [constant.value for constant in result.constants] == pytest.approx([9, 13, 180, -1.9], rel=0.02)


def test_weather_that_all_depths_share_does_not_bend_the_wave():
    angle, weather = 2 * np.pi * np.arange(366) / 365.25, 2 * noise(366, 0, 0.85)
    table = {"date": pd.date_range("2021-01-01", periods=366)}
    for z in range(5, 230, 18):
        table[f"y{z}cm"] = 9 + 13 * np.exp(-z / 180) * np.sin(angle - z / 180 - 1.9) + weather * np.exp(-z / 60)
    result = kanphys.fit(pd.DataFrame(table), stack=["y{z}cm"], engine="gp", threads=1)
    assert [constant.value for constant in result.constants] == pytest.approx([9, 13, 180, -1.9], rel=0.08)


def test_no_period_is_shorter_than_two_steps_however_many_rows_share_a_time():
    t = np.arange(200.0).repeat(10)
    laws = harmonic_laws(Rows({"t": t}, {}, np.sin(2 * np.pi * t / 290 + 1) + 0.1 * noise(2000, 0)), "t", None)
    assert all(2 < period < 200 for law in laws for period in periods(law))
