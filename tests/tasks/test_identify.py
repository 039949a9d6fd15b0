"""`identify` as its users meet it: ordinary equations, written models, RC networks and fields."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from rate_samples import integrate, noisy, room, two_node_house, waves, weather
from scipy.signal import lfilter

import kanphys
from kanphys.cli.main import run

SHARED = Path(__file__).parents[3] / "shared" / "data"
HOURS = np.arange(400) / 4
HIDDEN = ["Ti_t = (Tm - Ti)/tau + P/C", "Tm_t = (Ti - Tm)/inner + (Te - Tm)/outer"]


def coefficients(result, state):
    """Each term of a rate, multiplied out."""
    return {str(term): float(value) for term, value in result.sympy()[state].expand().as_coefficients_dict().items()}


def constants(result):
    return {constant.name: constant for constant in result.constants}


@pytest.fixture(scope="module")
def windy():
    return kanphys.identify("windy-room")


@pytest.fixture(scope="module")
def house():
    return kanphys.identify(two_node_house(), states="Ti", rc=True, outside="Te", heat="P")


@pytest.fixture(scope="module")
def soil_table():
    times, depths = np.arange(200) / 10, np.arange(0, 101, 10)
    readings = waves(times, depths / 100, 0.1, 0.2)
    readings += 0.01 * readings.std() * np.random.default_rng(0).standard_normal(readings.shape)
    return pd.DataFrame(
        {"t [h]": times} | {f"T{z}cm [degC]": column for z, column in zip(depths, readings.T, strict=True)}
    )


@pytest.fixture(scope="module")
def soil(soil_table):
    return kanphys.identify(soil_table, stack="T{z}cm", states="T", space="z")


def test_the_built_in_room_gives_its_law_with_units_and_intervals(windy):
    assert windy.templates == {"T": "(Te - T)*(c1 + c2*v) + Q/c3"}
    for constant, true in zip(windy.constants, (0.03, 0.012, 2500), strict=True):
        assert constant.low < true < constant.high and constant.stderr < 0.01 * true
    assert (windy.constants[0].unit, windy.constants[2].unit) == ("1/h", "W*h/K")
    assert (windy.verdict, windy.holds) == ("good", {"Q": "until-next"}) and windy.r2 > 0.998


def test_gaps_uneven_steps_spikes_and_an_unrelated_column_do_no_harm():
    rng = np.random.default_rng(1)
    table = room(np.cumsum(rng.uniform(0.1, 0.4, 500)))
    table["other [Pa]"] = 3 + np.sin(table["t [h]"] / 7.1)
    table.loc[[40, 300], "T [degC]"] += 30
    table.loc[rng.choice(500, 20), "Q [W]"] = np.nan
    result = kanphys.identify(table.drop(range(150, 210)).sample(frac=1, random_state=0), states="T", time="t")
    assert coefficients(result, "T") == pytest.approx({"Te": 0.05, "T": -0.05, "Q": 4e-4}, rel=0.02)
    assert (result.data.outliers, result.verdict) == (2, "good")


def test_coupled_states_in_several_runs():
    def rates(x, y):
        return [y, -1.5 * np.sin(x) - 0.3 * y]

    times = np.linspace(0, 10, 200)
    runs = [noisy(integrate(rates, start, times), 0.02, seed) for seed, start in enumerate([[2.5, 0], [-1, 2]])]
    table = pd.DataFrame(np.vstack(runs), columns=["x", "y"]).assign(
        t=np.tile(times, 2), run=np.repeat(["a", "b"], 200)
    )
    result = kanphys.identify(table, states="x,y", time="t", group="run")
    assert result.equations["x"] == "y"
    assert coefficients(result, "y") == pytest.approx({"sin(x)": -1.5, "y": -0.3}, rel=0.02)
    assert list(result.predict(table).columns[:4]) == ["predicted_x", "low_x", "high_x", "predicted_y"]


def test_a_power_of_a_difference_is_found():
    times = np.linspace(0, 8, 300)
    air = 15 + 5 * np.sin(times)
    hot = integrate(lambda T, Ta: [-0.12 * (T - Ta) ** 1.25], [90.0], times, (air,))
    table = {"t [h]": times, "Ta [degC]": air, "T [degC]": noisy(hot, 0.005)[:, 0]}
    result = kanphys.identify(table, states="T")
    assert result.templates["T"] == "-c1*(T - Ta)**c2" and result.constants[1].value == pytest.approx(1.25, abs=0.02)


def test_clean_readings_are_fitted_exactly():
    result = kanphys.identify(room(HOURS, noise=0), states="T")
    assert (result.equations["T"], result.verdict) == ("(Te - T)/20 + Q/2500", "exact")


def test_held_out_rows_choose_nothing_and_a_change_in_them_is_told():
    table = room(HOURS)
    changed = table.assign(**{"T [degC]": table["T [degC]"] - np.maximum(HOURS - 85, 0)})
    results = [kanphys.identify(data, model="T_t = (Te - T)/tau + Q/C") for data in (table, changed)]
    assert results[0].equations == results[1].equations
    assert [result.verdict for result in results] == ["good", "fails-held-out"]


def test_a_model_that_lacks_a_term_is_not_called_good():
    result = kanphys.identify(room(HOURS), model="T_t = (Te - T)/tau + gains")
    assert result.verdict != "good" and result.noise.whiteness < 0.001


def test_two_inputs_that_move_as_one_are_named():
    table = room(HOURS)
    result = kanphys.identify(table.assign(**{"Tg [degC]": table["Te [degC]"] + 1e-3 * np.cos(HOURS)}), states="T")
    assert any("Te and Tg rise and fall together" in warning for warning in result.warnings)


def test_intervals_hold_under_unknown_disturbances():
    outside, heat, covered = *weather(HOURS), []
    for seed in range(12):
        rng, inside = np.random.default_rng(seed), [19.0]
        for drive in (outside / 20 + heat / 2500)[:-1]:
            inside.append(20 * drive + np.exp(-0.25 / 20) * (inside[-1] - 20 * drive) + 0.05 * rng.standard_normal())
        table = {"t [h]": HOURS, "Te": outside, "Q": heat, "T": inside + 0.1 * rng.standard_normal(len(HOURS))}
        tau = constants(kanphys.identify(table, model="T_t = (Te - T)/tau + Q/C", start={"tau": 10, "C": 1000}))["tau"]
        covered.append(tau.low < 20 < tau.high and tau.stderr < 3)
    assert sum(covered) >= 10


def test_a_written_model_with_a_hidden_state_needs_no_starting_values():
    result = kanphys.identify(two_node_house(), model=HIDDEN)
    found = {name: constant.value for name, constant in constants(result).items()}
    assert found == pytest.approx({"tau": 1.5, "C": 600, "inner": 7.5, "outer": 22.5}, rel=0.03)
    assert (result.hidden, result.units["Tm"], constants(result)["outer"].unit) == (["Tm"], "degC", "h")


def test_an_equation_of_second_order_has_a_hidden_rate():
    times = np.linspace(0, 10, 200)
    swing = integrate(lambda x, v: [v, -4 * x - 0.5 * v], [1.0, 0.0], times)[:, :1]
    result = kanphys.identify({"t [s]": times, "x": noisy(swing, 0.02)[:, 0]}, model=["x' = v", "dv/dt = -k*x - c*v"])
    assert [constant.value for constant in result.constants] == pytest.approx([4, 0.5], rel=0.02)


def test_a_network_gives_the_heat_loss_and_the_time_constants(house):
    assert house.heat_loss.low < 100 < house.heat_loss.high < 1.1 * house.heat_loss.low
    assert house.networks[0].parts == ["envelope"] and house.solar_aperture is None
    exact = -1 / np.linalg.eigvals([[-400 / 600, 400 / 600], [400 / 3000, -(400 + 400 / 3) / 3000]])
    assert [tau.value for tau in house.time_constants] == pytest.approx(sorted(exact, reverse=True), rel=0.05)
    assert house.verdict == "good" and not house.warnings


@pytest.mark.parametrize(
    ("hold", "weights", "rows"),
    [("until-next", [0, 1], 240), ("since-last", [1, 0], 240), ("until-next", [0, 1], 2400)],
)
def test_held_inputs_give_a_room_of_one_node_no_second(hold, weights, rows):
    rng, times, kept = np.random.default_rng(0), np.arange(rows) / 2, np.exp(-0.5 / 20)
    outside, heat = weather(times)[0] + lfilter([0.3], [1, -0.9], rng.standard_normal(rows)), weather(times)[1]
    inside = lfilter((1 - kept) * np.array(weights), [1, -kept], outside + heat / 100) + rng.normal(0, 0.02, rows)
    table = {"t [h]": times, "Te [degC]": outside, "P [W]": heat, "Ti [degC]": inside}
    result = kanphys.identify(table, states="Ti", rc=True, outside="Te", heat="P")
    assert (result.networks[0].parts, result.holds) == ([], {"Te": hold, "P": hold})
    assert [result.heat_loss.value, result.time_constants[0].value] == pytest.approx([100, 20], rel=0.005)


def test_the_heat_loss_is_in_watts_per_kelvin_whatever_the_columns_are_in(house):
    table = two_node_house()
    table = {
        "t [min]": 60 * table["t [h]"],
        "Te [K]": table["Te [degC]"] + 273.15,
        "P [kW]": table["P [W]"] / 1000,
        "Ti [degF]": 1.8 * table["Ti [degC]"] + 32,
    }
    result = kanphys.identify(table, states="Ti", rc=True, outside="Te", heat="P")
    assert result.heat_loss.value == pytest.approx(house.heat_loss.value, rel=0.005)
    assert result.time_constants[0].value == pytest.approx(house.time_constants[0].value, rel=0.01)


def test_a_record_that_is_too_short_says_so():
    table = two_node_house(noise=0.1)[:24]
    result = kanphys.identify(table, states="Ti", rc=True, outside="Te", heat="P", test_fraction=0)
    assert any("does not determine the heat loss" in warning for warning in result.warnings)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the third-party files")
def test_the_measured_house_loses_about_fifty_watts_per_kelvin():
    columns = {"states": "T_int", "outside": "T_ext", "heat": "P_hea", "sun": "I_sol"}
    loss = kanphys.identify(SHARED / "house_armadillo.csv", rc=True, **columns).heat_loss
    assert 45 < loss.value < 55 and 42 < loss.low < 51 < loss.high < 60


def test_a_field_gives_diffusion_and_advection(soil):
    assert coefficients(soil, "T") == pytest.approx({"T_zz": 1000, "T_z": -20}, rel=0.02)
    assert [constant.unit for constant in soil.constants] == ["cm^2/h", "cm/h"] and soil.r2 > 0.999


def test_a_field_with_holes_and_a_diffusivity_that_grows_with_it():
    # Barenblatt's solution of u_t = (u·u_x)_x, within its front.
    times, places = np.meshgrid(np.linspace(1, 4, 80), np.linspace(-1.2, 2.0, 12))
    exact = times ** (-1 / 3) - places**2 / (6 * times)
    table = pd.DataFrame({"t": times.ravel(), "x": places.ravel(), "u": noisy(exact.ravel(), 0.002)})
    result = kanphys.identify(table.drop([100, 333, 334]), states="u", space="x", time="t")
    assert coefficients(result, "u") == pytest.approx({"u*u_xx": 1, "u_x**2": 1}, rel=0.03)


def test_a_written_field_is_fitted_and_predicted(soil_table):
    result = kanphys.identify(soil_table, stack="T{z}cm", space="z", model="T_t = a*(T_zz - T_z/L)")
    assert [constant.value for constant in result.constants] == pytest.approx([1000, 50], rel=0.02)
    predicted = result.predict(soil_table, stack="T{z}cm")["predicted"].to_numpy()
    np.testing.assert_allclose(
        predicted, waves(np.arange(200) / 10, np.linspace(0, 1, 11), 0.1, 0.2).T.ravel(), atol=0.06
    )


def test_a_field_becomes_a_problem_whose_solution_meets_the_sensors(soil, soil_table, tmp_path):
    soil.save(tmp_path / "problem.toml")
    problem = tomllib.loads((tmp_path / "problem.toml").read_text("utf-8"))
    assert problem["equation"] == "T_t = c1*T_zz - c2*T_z" and problem["domain"]["z"] == [0, 100]
    np.testing.assert_allclose(problem["tables"]["first"]["values"], soil_table.iloc[:, 1], atol=0.05)
    solution = kanphys.solve(tmp_path / "problem.toml", soil_table, stack="T{z}cm")
    assert solution.solved and solution.data.rmse < 2 * soil.noise.sigma["T"]


def test_predict_runs_from_one_reading_under_new_inputs(tmp_path):
    kanphys.identify(room(HOURS), model="T_t = (Te - T)/tau + Q/C").save(tmp_path / "room.json")
    new = room(200 + np.arange(100) / 2, noise=0)
    true = new["T [degC]"].to_numpy().copy()
    new.loc[1:, "T [degC]"] = np.nan
    found = kanphys.load(tmp_path / "room.json").predict(new)
    np.testing.assert_allclose(found["predicted"], true, atol=0.1)
    assert (found["low"] < true).all() and (found["high"] - found["low"]).max() < 0.5
    at_rest = kanphys.load(tmp_path / "room.json").predict(new.drop(columns="T [degC]"))
    assert at_rest["predicted"][0] == pytest.approx(new["Te [degC]"][0] + new["Q [W]"][0] / 125, abs=0.2)
    assert "starts from rest" in at_rest.attrs["warnings"][0]


@pytest.mark.parametrize("damage", [{"metrics": {}}, {"networks": []}])
def test_a_damaged_result_is_refused(house, damage, tmp_path):
    (tmp_path / "house.json").write_text(json.dumps(json.loads(house.to_json()) | damage))
    with pytest.raises(kanphys.InputError, match="is damaged"):
        kanphys.load(tmp_path / "house.json")


def exported(result, to, tmp_path, capsys):
    result.save(tmp_path / "result.json")
    assert run(["export", str(tmp_path / "result.json"), "--to", to]) == 0
    return capsys.readouterr().out


def test_exported_python_runs_as_predict_does(windy, tmp_path, capsys):
    exec(exported(windy, "python", tmp_path, capsys), module := {})
    outside, heat = weather(times := HOURS[:60])
    table = {"t [h]": times, "Te [degC]": outside, "v [m/s]": times / 3, "Q [W]": heat, "T [degC]": [19] + [None] * 59}
    (found,) = module["windy_room_run"](times, [19.0], outside, times / 3, heat)
    np.testing.assert_allclose(found, windy.predict(table)["predicted"], atol=2e-3)


def test_exported_modelica_parses_and_counts_seconds(house, tmp_path, capsys):
    from pymoca.parser import parse

    text = exported(house, "modelica", tmp_path, capsys)
    assert len(parse(text, bypass_cache=True).classes["table"].classes["Law"].equations) == 2
    assert "3600.0*der(Ti) = (Hie*(T_envelope - Ti) + P)/Ci;" in text


def test_exported_latex_has_derivatives(windy, soil, tmp_path, capsys):
    assert r"\frac{\mathrm{d}T}{\mathrm{d}t} =" in exported(windy, "latex", tmp_path, capsys)
    assert r"\frac{\partial T}{\partial t} =" in exported(soil, "latex", tmp_path, capsys)
    assert run(["export", str(tmp_path / "result.json"), "--to", "modelica"]) == 2


def test_a_report_takes_every_kind(windy, house, soil, tmp_path):
    for name, result in {"a": windy, "b": house, "c": soil}.items():
        result.save(tmp_path / f"{name}.json")
    assert run(["report", *map(str, sorted(tmp_path.glob("*.json"))), "-o", str(tmp_path / "all.html")]) == 0
    page = (tmp_path / "all.html").read_text("utf-8")
    assert all(text in page for text in ("The network", "heat loss", "Free run of T", "holds until the next row"))


def test_the_command_prints_json_and_a_case_file_runs_in_a_batch(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    room(HOURS).to_csv("log.csv", index=False)
    Path("mine.toml").write_text('table = "log.csv"\n[identify]\nmodel = "T_t = (Te - T)/tau + Q/C"\n')
    assert run(["identify", "mine.toml", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert sympy.sympify(result["equations"]["T"], {"Q": sympy.Symbol("Q")}).subs(
        {"Te": 0, "T": -20, "Q": 0}
    ) == pytest.approx(1, rel=0.01)
    assert run(["batch", "mine.toml", "-o", "results", "--jobs", "1"]) == 0
    assert kanphys.load("results/mine.json").equations == result["equations"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {}, "name the quantities whose rates are wanted with --states"),
        (None, {"states": "Ti"}, 'no column "Ti"'),
        (None, {"states": "T", "inputs": "T,Q"}, "Name it once"),
        (None, {"states": "T", "rc": True}, "needs all of --rc, --outside, --heat"),
        (None, {"states": "T", "rc": True, "outside": "Q", "heat": "Te"}, "W"),
        (None, {"model": "T = a*Te"}, "Write a rate"),
        (None, {"model": "dT/dx = a*Te"}, "Write a rate"),
        (None, {"model": "T_t = a*T_xx"}, "Give --space x"),
        (None, {"model": "T_t = a*T_tt"}, "of first order"),
        (None, {"model": "T_t = (T_e - T)/tau"}, 'Did you mean "Te"'),
        (None, {"model": ["T_t = -T/tau", "M_t = T - M"]}, "no measured state depends on it"),
        (None, {"model": "T_t = -T/tau", "start": {"tao": 1}}, "no constant of the --model"),
        (None, {"states": "T", "space": "Te", "time": "t"}, "move, or are not read at the same times"),
        (lambda table: table[:12], {"states": "T"}, "too few rows"),
        (lambda table: table.drop(columns="t [h]"), {"states": "T"}, "no column of time"),
        (lambda table: pd.concat([table, table]), {"states": "T", "time": "t"}, "Tell its runs apart with --group"),
        (lambda table: table.assign(**{"T [degC]": 20.0}), {"states": "T"}, "does not change in time"),
        (lambda table: table.assign(note="a"), {"states": "note"}, "is not a number"),
        (
            lambda table: table.assign(P=0.0),
            {"states": "T", "rc": True, "outside": "Te", "heat": "P"},
            "is 0 in every row",
        ),
    ],
)
def test_bad_input_gets_a_message_with_the_fix(change, options, message):
    table = pd.DataFrame(
        {"t [h]": HOURS, "Te [degC]": weather(HOURS)[0], "Q [W]": weather(HOURS)[1], "T [degC]": np.cos(HOURS)}
    )
    with pytest.raises(kanphys.InputError, match=message):
        kanphys.identify(change(table) if change else table, **options)
