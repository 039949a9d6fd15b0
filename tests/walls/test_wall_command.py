import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from wall_samples import CAVITY, DAY, FLOW, HOUR, SOL_AIR, finite_volumes

import kanphys
from kanphys.cli.main import run
from kanphys.tasks.cases.files import builtin_cases
from kanphys.walls.sun import STEFAN_BOLTZMANN, typical_year

TEXT = builtin_cases()["cavity-wall"].read_text("utf-8")
SIDES = {"outside": "Te", "inside": "Ti"}


def changed(tmp_path, *pairs):
    text = TEXT
    for old, new in pairs:
        text = text.replace(old, new)
    (tmp_path / "wall.toml").write_text(text, "utf-8")
    return tmp_path / "wall.toml"


def sensed(skipped=0, cells=(20, 60)):
    """Three days of two noisy sensors in the cavity wall, after so many `skipped` rows, and their depths."""
    rng, seconds = np.random.default_rng(skipped), 900.0 * np.arange(skipped + 288)
    outside = 5 + 6 * np.sin(2 * np.pi * seconds / DAY) + 4 * np.sin(seconds / 70000)
    inside = 20 + np.sin(2 * np.pi * seconds / DAY + 1)
    _, depths, temperatures = finite_volumes(CAVITY, seconds, outside, inside)
    readings = temperatures[:, cells].T + 0.05 * rng.standard_normal((2, len(seconds)))
    frame = pd.DataFrame({"t [s]": seconds, "Te": outside, "Ti": inside, "A": readings[0], "B": readings[1]})
    return frame[skipped:], {"A": depths[cells[0]], "B": depths[cells[1]]}


def flow(frame, **options):
    return kanphys.wall("cavity-wall", frame, **options).table()["q [W/m^2]"].to_numpy()


@pytest.mark.parametrize("rows", [24, 25, 48])
def test_a_repeating_day_gives_the_published_flow(tmp_path, capsys, rows):
    pd.DataFrame({"Te [degC]": np.resize(SOL_AIR, rows)}).to_csv(tmp_path / "day.csv", index=False)
    line = f"wall cavity-wall --data {tmp_path}/day.csv --step 1h --outside Te --inside 24 --periodic --json"
    assert run([*line.split(), "-o", str(tmp_path / "flux.csv")]) == 0
    written, result = pd.read_csv(tmp_path / "flux.csv"), json.loads(capsys.readouterr().out)
    assert list(written) == ["Te [degC]", "t [h]", "q [W/m^2]"]
    assert written["q [W/m^2]"].to_numpy() == pytest.approx(np.resize(FLOW, rows), abs=1e-3)
    assert result["simulation"]["mean_flow"] == pytest.approx(result["u_value"] * (SOL_AIR.mean() - 24))
    assert sum(result["response_factors"]["Y"]) == pytest.approx(1.83033, abs=1e-5)


def test_other_units_orders_and_holes_give_the_same_flow():
    hours = np.array([0, 1, 2, 3, 5, 8, 9, 9.5, 12.0])
    outside = np.interp(hours, [0, 3, 9, 12], [5, 11, -1, 2])
    expected = flow({"t [h]": hours, "Te": outside}, outside="Te", inside=20)
    assert expected == pytest.approx(finite_volumes(CAVITY, HOUR * hours, outside, 20 + 0 * hours)[0], abs=0.01)
    fahrenheit = {"t [min]": 60 * hours, "Te [°F]": np.where(hours == 5, np.nan, 1.8 * outside + 32)}
    assert flow(fahrenheit, outside="Te", inside="68F", step="1d") == pytest.approx(expected)
    kelvin = pd.DataFrame({"t [h]": hours, "Te [K]": outside + 273.15}).iloc[[3, 3, 8, 7, 6, 5, 4, 2, 1, 0]]
    assert flow(kelvin, outside="Te", inside=293.15, time="t") == pytest.approx(expected)


def test_sol_air_temperature_follows_pvlib_at_the_end_of_each_hour(tmp_path):
    import pvlib

    year, starts = typical_year(), pd.date_range("2001-01-01", periods=8760, freq="h", tz="Etc/GMT+5")
    rows = np.zeros((8760, 35))
    rows[:, :4] = np.c_[starts.year, starts.month, starts.day, starts.hour + 1]
    light = (year.total_horizontal, year.direct_normal, year.diffuse_horizontal)
    rows[:, [6, 12, 13, 14, 15]] = np.column_stack([year.air, 300 + 0 * year.air, *light])
    head = f"LOCATION,Greensboro,NC,USA,TMY3,723170,{year.latitude},{year.longitude},-5,273\nDATA PERIODS,1,1"
    np.savetxt(tmp_path / "site.epw", rows, "%g", ",", header=head, comments="")
    table = kanphys.wall("cavity-wall", tmp_path / "site.epw", inside=20, tilt=40, azimuth=250, absorptance=0.8).table()
    sun = pvlib.solarposition.spa_python(starts + pd.Timedelta("30min"), year.latitude, year.longitude)
    sky = (light[1], light[0], light[2])
    gain = pvlib.irradiance.get_total_irradiance(40, 250, sun.zenith, sun.azimuth, *sky, albedo=0.2)["poa_global"]
    loss = 0.9 * np.cos(np.radians(40)) * (STEFAN_BOLTZMANN * (year.air + 273.15) ** 4 - 300)
    expected = year.air[:-1] + 0.06 * (0.8 * (gain.to_numpy()[:-1] + gain.to_numpy()[1:]) / 2 - loss[:-1])
    assert table["sol_air [degC]"].to_numpy()[:-1] == pytest.approx(expected, abs=0.02)
    assert table["time"].iloc[0] == pd.Timestamp("2001-01-01 01:00")
    with pytest.raises(kanphys.InputError, match="Leave out --resample"):
        kanphys.wall("cavity-wall", tmp_path / "site.epw", inside=20, resample="1h")


@pytest.mark.parametrize(("skipped", "guess"), [(0, "0.1"), (130, "5")])
def test_a_conductivity_is_estimated_whatever_the_start(tmp_path, skipped, guess):
    frame, depths = sensed(skipped)
    result = kanphys.wall(changed(tmp_path, ("0.84", f"{{ guess = {guess} }}")), frame, sensors=depths, **SIDES)
    found = result.parameters["brick.conductivity"]
    assert abs(found.value - 0.84) < 3 * found.stderr < 0.02 * 0.84
    assert any("not steady" in warning for warning in result.warnings) == bool(skipped)
    assert not any("drifts" in warning for warning in result.warnings)
    assert result.sensors["A"].rmse == pytest.approx(0.05, rel=0.2)


@pytest.mark.parametrize("column", ["A", "Te"])
def test_a_drifting_sensor_is_named_and_the_error_covers_the_truth(tmp_path, column):
    frame, depths = sensed()
    frame[column] += np.linspace(0, 1, len(frame))
    result = kanphys.wall(changed(tmp_path, ("0.84", "{ guess = 2 }")), frame, sensors=depths, **SIDES)
    found = result.parameters["brick.conductivity"]
    assert abs(found.value - 0.84) < min(2 * found.stderr, 0.02)
    assert any("a sensor drifts" in warning for warning in result.warnings)


def test_a_constant_offset_of_a_sensor_is_named_and_corrected(tmp_path):
    frame, depths = sensed(50)
    wall = changed(tmp_path, ("0.84", "{ guess = 2 }"))
    result = kanphys.wall(wall, frame.assign(Te=frame.Te + 1), sensors=depths, **SIDES)
    assert result.parameters["brick.conductivity"].value == pytest.approx(0.84, rel=0.01)
    assert any("off by a constant" in warning for warning in result.warnings)


def test_density_and_specific_heat_show_only_as_a_product(tmp_path):
    frame, depths = sensed()
    wall = changed(tmp_path, ("1700", "{ guess = 1000 }"), ("= 800", "= { guess = 900 }"), ("0.18", "{ guess = 0.1 }"))
    result = kanphys.wall(wall, frame, sensors=depths, **SIDES)
    found = result.parameters
    assert found["brick.density"].stderr is found["brick.specific_heat"].stderr is None
    assert "do not determine brick.density, brick.specific_heat" in result.warnings[0]
    assert found["brick.volumetric_heat_capacity"].value == pytest.approx(1700 * 800, rel=0.01)
    assert found["cavity.resistance"].value == pytest.approx(0.18, rel=0.01)


def test_sensors_on_both_faces_of_a_cavity_are_told_apart_across_a_gap(tmp_path):
    frame, _ = sensed(50, cells=(39, 40))
    frame = frame.drop(frame.index[100:160])
    wall = changed(tmp_path, ("0.18", "{ guess = 0.5 }"))
    result = kanphys.wall(wall, frame, sensors={"B": 0.105, "A": 0.105}, **SIDES)
    assert result.parameters["cavity.resistance"].value == pytest.approx(0.18, rel=0.01)


def test_a_result_is_saved_loaded_and_reported(tmp_path):
    frame, depths = sensed()
    result = kanphys.wall("cavity-wall", frame, sensors=depths, depths=[0.0], **SIDES)
    assert result.sensors["B"].rmse == pytest.approx(0.05, rel=0.2)
    assert list(result.table())[-4:] == ["A simulated [degC]", "B simulated [degC]", "T at 0 m [degC]", "q [W/m^2]"]
    result.save(tmp_path / "wall.json")
    loaded = kanphys.load(tmp_path / "wall.json")
    assert loaded.model_dump() == result.model_dump()
    loaded.save(tmp_path / "wall.html")
    assert "decrement factor" in (tmp_path / "wall.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.105", "105", r"layer 1 \(brick\): thickness: 105 is not between .* in m"),
        ("= 800", "= 0.8", r"specific_heat: 0.8 is not between"),
        ("0.84", '"0.84"', "conductivity: write a number"),
        ("0.84", "nan", "conductivity: write a number"),
        ("0.84", "{ guess = 1 }", "brick.conductivity is a guess"),
        ("conductivity = 1.63", "conductivty = 1.63", 'layer 3 .* Did you mean "conductivity"'),
        (", density = 1700", "", "add its density"),
        ("resistance = 0.18", "resistance = 0.18, density = 1", "either a resistance"),
        ("[wall]", "[walls]", r"no \[wall\] table"),
        ("layers = [", "layers = [" + "{ resistance = 1 }," * 200, "203 layers, and the limit is 200"),
    ],
)
def test_a_bad_wall_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(kanphys.InputError, match=message):
        kanphys.wall(changed(tmp_path, (old, new)))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"Te [degF]": [40, 50, 60]}, {"inside": 68}, "Write 68F or 68C"),
        ({"Te": [280, 281, 282]}, {}, "looks like kelvin"),
        ({"Te": [40, 50, 60], "Ti": [68, 69, 70]}, {"inside": "Ti"}, "looks like a room in °F"),
        ({"Te": [1, -400, 3]}, {}, "row 2: -400 °C is no temperature"),
        ({"Te [m]": [1, 2, 3]}, {}, "cannot be converted"),
        ({"Te": [1, 2, 3], "t [h]": [0, 1, 1]}, {}, "rows 2 and 3, have the same time"),
        ({"Te": [1, 2, 3]}, {"inside": None}, "--inside is missing"),
        ({"Te": [1, 2, 3]}, {"azimuth": 0}, "no weather file"),
        ({"Te": [40, 50, 60]}, {"inside": "68F"}, '"Te", has no unit, and "68F" is in degF'),
        ({"Te": [40, 50, 60], "Ti [K]": [293, 294, 293]}, {"inside": "Ti"}, '"Te", has no unit'),
        ({"Te": [40, 50, 60]}, {"inside": 68}, "Write 68F or 68C"),
        ({"Ti [degF]": [68, 69, 70]}, {"outside": 32, "inside": "Ti"}, "Write 32F or 32C"),
        ({"Te": [1, 2, 3]}, {"depths": [105]}, "not in the wall"),
    ],
)
def test_bad_temperatures_are_refused(columns, options, message):
    with pytest.raises(kanphys.InputError, match=message):
        flow({"t [h]": [0, 1, 2]} | columns, **{"outside": "Te", "inside": 20, "time": "t"} | options)


def test_a_bad_value_is_named_by_its_option(capsys):
    assert run(["wall", "cavity-wall", "--sensor", "T1=deep"]) == 2
    assert capsys.readouterr().err.startswith("error: --sensor T1: ")


def test_a_wall_without_a_table_imports_nothing_heavy():
    heavy = "{'pandas', 'scipy', 'torch', 'numba'}"
    code = (
        f"import sys; from kanphys.cli.main import run; run(['wall', 'cavity-wall']); print({heavy} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", code], capture_output=True, check=True
    ).stdout.decode()
    assert "U = 1.83" in printed
    assert printed.split()[-1] == "set()"


@pytest.mark.parametrize(("tilt", "r_inside"), [(0, 0.10), (59, 0.10), (60, 0.13), (120, 0.13), (180, 0.17)])
def test_the_inside_resistance_follows_the_tilt_unless_the_file_gives_it(tilt, r_inside):
    layers = {"layers": [{"resistance": 1.0}]}
    assert kanphys.wall(layers, tilt=tilt).resistance == pytest.approx(1.04 + r_inside)
    assert kanphys.wall(layers | {"r_inside": 0.13}, tilt=tilt).resistance == pytest.approx(1.17)
    table = kanphys.wall(layers, {"t [h]": [0, 1], "Te": [0, 0]}, outside="Te", inside=20, tilt=tilt, time="t").table()
    assert table["q [W/m^2]"].iloc[0] == pytest.approx(-20 / (1.04 + r_inside))


def test_a_simulation_names_a_column_without_a_unit_and_readings_that_look_faulty():
    outside = np.where(np.arange(48) == 30, -127, np.sin(np.arange(48)))
    result = kanphys.wall("cavity-wall", {"t [h]": np.arange(48), "Te": outside}, outside="Te", inside="20C")
    assert '"Te" has no unit' in result.warnings[0]
    assert "-127 °C in row 31" in result.warnings[1]


def weather_file(path, ends, comment=""):
    """Beam radiation of 500 W/m² alone, at 45° N, 8° E, in the hours that close at `ends`."""
    starts, rows = ends - pd.Timedelta("1h"), np.zeros((len(ends), 35))
    rows[:, :4], rows[:, 14] = np.c_[starts.year, starts.month, starts.day, starts.hour + 1], 500
    head = ["LOCATION,Site,-,-,-,0,45,8,1,250", *[""] * 4, "COMMENTS 1,", f"COMMENTS 2,{comment}", "DATA PERIODS,1,1"]
    np.savetxt(path, rows, "%g", ",", header="\n".join(head), comments="")
    return path


def test_a_weather_file_keeps_its_own_years_across_new_year(tmp_path):
    ends = pd.date_range("2022-12-30 01:00", periods=96, freq="h")
    result = kanphys.wall("cavity-wall", weather_file(tmp_path / "site.epw", ends), inside=20)
    assert list(result.table()["time"]) == list(ends)


def test_the_time_offset_of_pvgis_moves_the_sun(tmp_path):
    """Its radiation is an instant's, counted from the row's stamp in UTC."""
    import pvlib

    ends = pd.date_range("2021-06-01 01:00", periods=48, freq="h")
    path = weather_file(tmp_path / "site.epw", ends, "Irradiance Time Offset (h):-0.8")
    table = kanphys.wall("cavity-wall", path, inside=20, azimuth=90, absorptance=1).table()
    sun = pvlib.solarposition.spa_python(ends.tz_localize("UTC") - pd.Timedelta(hours=0.8), 45, 8)
    beam = 500 * pvlib.irradiance.aoi_projection(90, 90, sun.zenith, sun.azimuth).clip(lower=0).to_numpy()
    expected = 0.06 * np.interp(np.arange(48), np.arange(48) + 0.2, beam)
    assert table["sol_air [degC]"].to_numpy() == pytest.approx(expected, abs=0.01)
