import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from wall_samples import CAVITY, CONCRETE, DAY, HOUR, between, finite_volumes, solid

import kanphys
from kanphys.cli.main import run
from kanphys.tasks.uvalue.average_method import checks, daily_sums
from kanphys.walls.faults import sensor_faults

LONDON = Path(__file__).parents[3] / "shared/data/wall_london.csv"
COLUMNS = {"flux": "q", "outside": "Te", "inside": "Ti"}
FOAM, BOARD = solid(0.08, 0.035, 30, 1400), solid(0.0125, 0.25, 900, 1000)
WALLS = [CAVITY, between(CONCRETE, FOAM, BOARD), between(BOARD, FOAM, CONCRETE), between(BOARD, FOAM, BOARD)]


def measured(wall, mean=4.0, noise=1.0, seed=0):
    """The last three of ten days, during which the weather turns, by finite volumes."""
    rng, seconds = np.random.default_rng(seed), 600.0 * np.arange(1440)
    day = 2 * np.pi * seconds / DAY
    outside, inside = mean + 4 * np.sin(day) + 4 * np.sin(day / 6.3 + 2), 20 + np.sin(day + 1) + np.sin(day / 4.7)
    columns = {"q": finite_volumes(wall, seconds, outside, inside, 20)[0], "Te": outside, "Ti": inside}
    frame = pd.DataFrame(columns)[-432:] + noise * rng.standard_normal((432, 3)) * [0.3, 0.05, 0.05]
    return frame.assign(**{"t [s]": seconds[:432]})


def test_the_dynamic_estimate_beats_the_average_and_covers_the_truth():
    results = [kanphys.uvalue(measured(wall, seed=seed), **COLUMNS) for seed, wall in enumerate(WALLS)]
    errors = [
        [abs(found.resistance / wall.resistance - 1) for found in (result.dynamic, result.average)]
        for wall, result in zip(WALLS, results, strict=True)
    ]
    dynamic, average = np.median(errors, axis=0)
    assert dynamic < min(average / 3, 0.01)
    for wall, result in zip(WALLS, results, strict=True):
        assert result.dynamic.low < wall.resistance < result.dynamic.high < 1.3 * result.dynamic.low
        assert result.dynamic.u_value == pytest.approx(1 / result.dynamic.resistance)
        assert not result.warnings


def test_sign_and_units_change_nothing():
    frame = measured(CAVITY)
    other = {"t [s]": frame["t [s]"], "q [Btu/(h ft2)]": -frame.q / 3.15459, "Te [°F]": 1.8 * frame.Te + 32}
    plain, turned = (kanphys.uvalue(table, **COLUMNS) for table in (frame, {**other, "Ti [K]": frame.Ti + 273.15}))
    assert (plain.plates[0].positive, turned.plates[0].positive) == ("into the room", "out of the room")
    assert turned.dynamic.model_dump() == pytest.approx(plain.dynamic.model_dump(), rel=1e-3)
    assert turned.average.resistance == pytest.approx((frame.Te - frame.Ti).sum() / frame.q.sum(), rel=1e-5)


def test_the_sign_holds_without_a_mean_temperature_difference():
    frame = measured(CAVITY, mean=20)
    frame = measured(CAVITY, mean=20 - (frame.Te - frame.Ti).mean())
    result = kanphys.uvalue(frame, **COLUMNS)
    assert result.plates[0].positive == "into the room"
    assert result.dynamic.low < CAVITY.resistance < result.dynamic.high < 1.5 * result.dynamic.low
    assert not all(check.passed for check in result.checks)


def test_gaps_missing_cells_and_spikes_are_bridged(tmp_path):
    frame = measured(CAVITY)
    frame.iloc[20:24, 1] = frame.iloc[300:330, 0] = np.nan
    frame.iloc[60, 2], frame.iloc[400, 0] = 85, 400
    result = kanphys.uvalue(frame.drop(frame.index[150:230]), **COLUMNS)
    assert result.dynamic.resistance == pytest.approx(CAVITY.resistance, rel=0.01)
    assert not result.checks[0].passed
    assert any("2 stretches" in warning for warning in result.warnings)
    assert any("2 readings leap" in warning for warning in result.warnings)
    result.save(tmp_path / "u.json")
    kanphys.load(tmp_path / "u.json").save(tmp_path / "u.svg")
    assert "<svg" in (tmp_path / "u.svg").read_text("utf-8")


def test_the_average_method_takes_whole_days_and_checks_them():
    seconds = HOUR * np.arange(84)
    flow = np.repeat([10.0, 10.0, 12.0, 99.0], 24)[:84]
    sums = daily_sums(seconds, np.full(84, 20.0), flow)
    assert sums.resistance() == pytest.approx(60 / 32)
    assert [check.passed for check in checks(sums, 84, 0.01)] == [True, False, False, True]
    steady = daily_sums(seconds[:48], np.full(48, 20.0), flow[:48])
    assert [check.passed for check in checks(steady, 48, 0.06)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[:8], "8 readings"),
        (lambda frame: frame.assign(q=0.0), "no wall's flux"),
        (lambda frame: frame.assign(Te=frame.Ti), "same temperature"),
        (lambda frame: frame.drop(columns="t [s]"), "no column of time"),
        (lambda frame: frame.assign(Te=1.8 * frame.Te + 32), "looks like weather in °F"),
        (lambda frame: frame.rename(columns={"Te": "Te [°F]", "Ti": "Ti [°F]"}), '"q", has no unit'),
    ],
)
def test_useless_measurements_are_refused(change, message):
    with pytest.raises(kanphys.InputError, match=message):
        kanphys.uvalue(change(measured(CAVITY)), **COLUMNS)


@pytest.mark.skipif(not LONDON.exists(), reason="needs the measurements of Gori et al.")
@pytest.mark.parametrize(("more", "tolerance"), [([], 0.05), (["--outer-flux", "Q_out"], 0.02)])
def test_the_published_resistance_of_a_london_wall(capsys, more, tolerance):
    columns = ["--flux", "Q_in", "--inside", "T_int", "--outside", "T_ext"]
    assert run(["uvalue", str(LONDON), *columns, "--surface", "--json", *more]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["dynamic"]["resistance"] == pytest.approx(0.426, rel=tolerance)
    assert result["dynamic"]["u_value"] == pytest.approx(1 / (result["dynamic"]["resistance"] + 0.17))
    assert result["average"]["resistance"] == pytest.approx(0.372, abs=5e-4)


@pytest.mark.parametrize(("column", "rows", "value"), [("Te", 3, -127), ("Ti", 40, 85), ("Te", 30, 0), ("q", 25, 0)])
def test_a_run_of_faulty_readings_is_left_out(column, rows, value):
    frame = measured(CAVITY)
    frame.loc[frame.index[200 : 200 + rows], column] = value
    result = kanphys.uvalue(frame, **COLUMNS)
    assert result.dynamic.low < CAVITY.resistance < result.dynamic.high < 1.05 * result.dynamic.low
    assert any(f"{rows} readings leap" in warning for warning in result.warnings)


@pytest.mark.parametrize(("column", "drift"), [("Ti", 1.5), ("Te", -2), ("q", 3)])
def test_a_drifting_sensor_is_named_and_the_interval_holds_the_truth(column, drift):
    frame = measured(CAVITY)
    frame[column] += np.linspace(0, drift, len(frame))
    result = kanphys.uvalue(frame, **COLUMNS)
    assert result.dynamic.low < CAVITY.resistance < result.dynamic.high
    assert any("a sensor drifts" in warning for warning in result.warnings)


def test_a_long_fault_of_a_coarse_thermometer_is_found_and_a_real_step_is_not():
    coarse, rows = np.round(2 * np.sin(np.arange(400) / 30)) / 2 + 20, np.arange(400)
    faulty = (rows >= 100) & (rows < 160)
    assert np.array_equal(sensor_faults(np.where(faulty, -127, coarse)), faulty)
    assert not sensor_faults(np.where(faulty, coarse - 8, coarse)).any()


ROWS = np.arange(432)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda frame: frame.assign(Ti=frame.Ti + (ROWS > 250)), "a sensor jumps after 41."),
        (lambda frame: frame.assign(q=frame.q * np.where(ROWS > 260, 0.8, 1)), "a sensor jumps after 43."),
        (lambda frame: frame.assign(q=frame.q.shift(6)), "another clock"),
        (lambda frame: frame.assign(q=frame.q + 4 * (abs(ROWS - 206) < 6)), "lie far from the fitted wall's"),
        (lambda frame: frame.assign(Te=np.where(ROWS > 280, frame.Te.iloc[280], frame.Te)), "are stuck"),
        (lambda frame: frame.assign(q=frame.q.clip(lower=frame.q.quantile(0.35))), "are stuck"),
    ],
)
def test_a_failing_sensor_is_named_and_the_resistance_is_right(change, warning):
    result = kanphys.uvalue(change(measured(CAVITY)), **COLUMNS)
    assert result.dynamic.resistance == pytest.approx(CAVITY.resistance, rel=0.01)
    assert result.dynamic.low < CAVITY.resistance < result.dynamic.high
    assert any(warning in text for text in result.warnings)


@pytest.mark.parametrize("mean", [4, 16])
def test_the_interval_with_calibration_holds_an_offset_that_no_record_shows(mean):
    frame = measured(CAVITY, mean)
    result = kanphys.uvalue(frame.assign(Ti=frame.Ti + 0.45), **COLUMNS)
    assert CAVITY.resistance < result.dynamic.resistance
    assert result.with_calibration.low < CAVITY.resistance
    expected = np.hypot(0.05, 0.5 / result.mean_difference)
    assert np.log(result.dynamic.resistance / result.with_calibration.low) == pytest.approx(expected, rel=0.2)


def test_a_plate_read_in_millivolts_gives_no_building_s_wall():
    frame = measured(CAVITY)
    assert "no building has" in kanphys.uvalue(frame.assign(q=0.06 * frame.q), **COLUMNS).warnings[0]


def test_a_simulated_thermostat_is_no_stuck_sensor():
    assert not sensor_faults(np.minimum(20 + 2 * np.sin(ROWS / 23), 21)).any()
