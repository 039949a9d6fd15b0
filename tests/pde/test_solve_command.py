"""`solve`, `ablate`, and `predict` on a solution, as a user runs them."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pde_problems import HEAT

from kanphys.cli.main import run
from kanphys.pde.pinn.plan import PLANS

LAST_CONDITION = HEAT[HEAT.rindex("[[conditions]]") :]
QUICK = ["--device", "cpu", "--threads", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.toml").write_text(HEAT)


def result_of(capsys, *arguments):
    code = run([*arguments, *QUICK, "--json"])
    result = json.loads(capsys.readouterr().out)
    assert code == (0 if result.get("solved", True) else 1)
    return result


def refusal(capsys, *arguments):
    assert run(list(arguments)) == 2
    return capsys.readouterr().err.splitlines()[-1]


def test_a_solution_is_printed_saved_and_predicted(capsys):
    outputs = ["-o", "wall.json", "-o", "field.csv", "-o", "wall.html"]
    assert run(["solve", "case1", "--tolerance", "1e-4", *QUICK, *outputs]) == 0
    assert "relative L2 error" in capsys.readouterr().out
    assert "penalties" in Path("wall.html").read_text(encoding="utf-8")
    field = pd.read_csv("field.csv")
    assert list(field) == ["x [m]", "T [degC]"]
    assert field["x [m]"][0] == pytest.approx(0.24 / len(field) / 2)
    np.testing.assert_allclose(field["T [degC]"], 20 + 20 * field["x [m]"] / 0.24, atol=1e-3)

    Path("points.csv").write_text("x [mm],note\n120,a\n,b\n300,c\n")
    assert run(["predict", "wall.json", "points.csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(table["predicted"][:2], [30, np.nan], atol=1e-3)
    assert list(table["outside"]) == [False, False, True]
    assert table["low"].isna().all()


def test_resume_keeps_an_infinite_domain_and_refuses_another_problem(capsys):
    first = result_of(capsys, "solve", "case2", "--steps", "2", "--layers", "1", "-o", "soil.json", "-o", "soil.png")
    resumed = result_of(capsys, "solve", "case2", "--resume", "soil.json", "--steps", "2")
    assert (first["steps"], resumed["steps"], resumed["network"]["layers"]) == (2, 4, 1)
    assert result_of(capsys, "solve", "--resume", "soil.json", "--steps", "1")["name"] == "case2"
    assert "another problem" in refusal(capsys, "solve", "heat.toml", "--resume", "soil.json")
    assert "--layers 1" in refusal(capsys, "solve", "--resume", "soil.json", "--layers", "3")
    first["network"]["weights"].pop()
    Path("cut.json").write_text(json.dumps(first))
    assert "damaged" in refusal(capsys, "solve", "--resume", "cut.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha*u_xx", "alpah*u_xx", 'unknown name "alpah". Did you mean "alpha"?'),
        ("alpha*u_xx", "u_xxx", "up to the second order"),
        ("alpha*u_xx", "__import__('os')", "may hold only numbers"),
        ("u_t = alpha*u_xx", "u_t - u_xx", 'exactly one "="'),
        ('at = "x = 1"', 'at = "x = 2"', "outside the domain, where x runs from 0 to 1"),
        ('at = "x = 1"', 'at = "y = 1"', "must fix a coordinate"),
        (LAST_CONDITION, "", "too few conditions: the equation is of order 2 in x, so it needs 2 on x, and there is 1"),
        ("alpha = 0.1", "alpha = -0.1", "diffuses against t"),
        ('at = "t = 0"', 'at = "t = 1"', "diffuses against t"),
        ("u_t =", "u_tt =", 'Give both u and u_t at "t = 0"'),
        ("x = [0, 1]", "x = [0, inf]", "Add [view]"),
        ("x = [0, 1]", "x = [1, 0]", "lower end first"),
        ("alpha = 0.1", "alpha = { guess = 0.1 }", "--data TABLE with the columns x, t, u"),
        ("alpha = 0.1", 'alpha = "fast"', "parameters.alpha: input should be a valid number"),
        ("u = sin(pi*x)", "u = log(x - 2)", "is undefined at x = "),
        ("u = sin(pi*x)", "x = 1", "does not contain the unknown"),
        ("exact =", "exakt =", 'Did you mean "exact"?'),
        ("exp(-0.1", "exp(-beta", 'exact uses the unknown name "beta"'),
    ],
)
def test_a_mistake_in_the_file_is_named(capsys, old, new, message):
    Path("heat.toml").write_text(HEAT.replace(old, new))
    error = refusal(capsys, "solve", "heat.toml")
    assert message in error
    assert "heat.toml" in error


def test_definitions_cannot_blow_up(capsys):
    doubling = "".join(f'd{n + 1} = "d{n} + d{n}"\n' for n in range(100))
    Path("heat.toml").write_text(f'{HEAT}\n[definitions]\nd0 = "x"\n{doubling}')
    assert "expands to more than" in refusal(capsys, "solve", "heat.toml")


def test_readings_outside_the_domain_are_refused(capsys):
    Path("readings.csv").write_text("x,t,u\n0.5,0.5,1\n0.2,0.1,1\n0.5,3600,1\n")
    assert "row 4, lies outside the domain" in refusal(capsys, "solve", "heat.toml", "--data", "readings.csv")


def test_cuda_without_a_gpu_is_refused(capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "needs a GPU" in refusal(capsys, "solve", "heat.toml", "--device", "cuda")


def test_every_loss_trains_in_the_ablation(capsys):
    rows = result_of(capsys, "ablate", "heat.toml", "--study", "loss", "--steps", "12", "-o", "loss.svg")["rows"]
    assert [row["variant"] for row in rows] == ["augmented", "augmented-fixed", "penalty", "likelihood", "gradient"]
    assert len({row["relative_l2"] for row in rows}) == 5
    assert all(row["relative_l2"] < 0.02 for row in rows)
    assert "likelihood" in Path("loss.svg").read_text(encoding="utf-8")


def test_the_ablation_covers_networks_and_depths(capsys):
    studies = ["--study", "network", "--study", "layers"]
    assert run(["ablate", "case1", *studies, "--steps", "1", *QUICK, "-o", "rows.csv", "-o", "rows.md"]) == 0
    assert "mlp + gru" in capsys.readouterr().out
    rows = pd.read_csv("rows.csv")
    networks, depths = (rows[rows["study"] == study] for study in ("network", "layers"))
    assert networks["residual"].nunique() == len(networks.groupby(["encoder", "decoder"])) == 9
    assert list(depths["weights"].diff()[1:] > 0) == [True] * 4
    assert "gru + kan" in Path("rows.md").read_text(encoding="utf-8")


def problem_file(equation, domain, conditions, more=""):
    entries = "".join(f'{{ at = "{at}", equation = "{stated}" }},' for at, stated in conditions.items())
    text = f'unknown = "T"\nequation = "{equation}"\ndomain = {{ {domain} }}\nconditions = [{entries}]\n{more}'
    Path("problem.toml").write_text(text)
    return "problem.toml"


def predicted(capsys, result, rows):
    Path("points.csv").write_text(rows)
    assert run(["predict", result, "points.csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


OPEN = "Max(Min(Min(t - 250, 250.17 - t)*200, 1), 0)"
HARD_FOR_THE_NETWORK = {
    "a pulse on a face": (
        ("T_t = 0.1*T_xx", "x = [0, 1], t = [0, 24]"),
        {"t = 0": "T = 20", "x = 0": "T = 20 + 500*exp(-((t - 7.3)/0.02)**2)", "x = 1": "T = 20"},
        ("x,t\n0,7.3", 520),
    ),
    "ten minutes of airing": (
        ("T_t = 0.0025*T_xx", "x = [0, 0.1], t = [0, 720]"),
        {"t = 0": "T = 18 - 100*x", "x = 0": f"-1.4*T_x = 20*(25 - 20*{OPEN} - T)", "x = 0.1": "T = 8"},
        ("x,t\n0,250.17", 13.53),
    ),
    "a flash of flux": (
        ("2e6*T_t = 1.4*T_xx", "x = [0, 0.1], t = [0, 86400]"),
        {"t = 0": "T = 20 - 100*x", "x = 0": "-1.4*T_x = 300 - 8*T + 2e4*exp(-((t - 3e4)/20)**2)", "x = 0.1": "T = 10"},
        ("x,t\n0.005,30600", 27.56),
    ),
    "a steep conductivity": (
        ("(0.42 - 0.38*tanh((x - 0.2)/1e-6))*T_xx = 0.38e6*(1 - tanh((x - 0.2)/1e-6)**2)*T_x", "x = [0, 0.3]"),
        {"x = 0": "T = 20", "x = 0.3": "T = 0"},
        ("x\n0.2", 18.18),
    ),
    "a laser's spot": (
        ("T_xx + T_yy = 0", "x = [-0.007, 0.007], y = [0, 0.005]"),
        dict.fromkeys(("x = -0.007", "x = 0.007", "y = 0"), "T = 293.15")
        | {"y = 0.005": "60.7*T_y = 2e7*exp(-8e6*x^2)"},
        ("x,y\n0,0.005", 544.49),
    ),
}


@pytest.mark.parametrize("name", HARD_FOR_THE_NETWORK)
def test_narrow_features_are_resolved_under_default_options(capsys, name):
    statement, conditions, (rows, expected) = HARD_FOR_THE_NETWORK[name]
    result = result_of(capsys, "solve", problem_file(*statement, conditions), "-o", "result.json")
    assert (result["solved"], result["warnings"]) == (True, [])
    assert predicted(capsys, "result.json", rows)["predicted"][0] == pytest.approx(expected, abs=0.01)


def test_an_unsolved_run_says_so_first_saves_its_result_and_fails(capsys):
    assert run(["solve", "heat.toml", "--steps", "1", *QUICK, "-o", "heat.json"]) == 1
    assert capsys.readouterr().out.startswith("heat: not solved")
    saved = json.loads(Path("heat.json").read_text())
    assert not saved["solved"]
    assert saved["error"] == pytest.approx(saved["max_error"], rel=0.1)


def test_a_network_that_falls_short_gives_way_to_the_splines(capsys, monkeypatch):
    monkeypatch.setitem(PLANS, "cpu", replace(PLANS["cpu"], budget=1))
    result = result_of(capsys, "solve", "heat.toml")
    assert (result["solved"], result["residual"]) == (True, None)
    assert result["max_error"] < 1e-5


def test_a_dated_log_drives_a_boundary_and_dated_sensors_give_its_parameter(capsys):
    hours = np.arange(49.0)
    dates = pd.Timestamp("2026-01-10") + pd.to_timedelta(hours, "h")
    pd.DataFrame({"when": dates, "Te [degC]": hours / 2}).to_csv("log.csv", index=False)
    room = (hours - 7 + 7 * np.exp(-hours / 7)) / 2 + np.random.default_rng(0).normal(0, 0.01, len(hours))
    pd.DataFrame({"when": dates, "T [degC]": room})[5:].to_csv("room.csv", index=False)
    more = """
        units = { t = "h", air = "degC", T = "degC" }
        parameters = { tau = { guess = 1 } }
        tables = { air = { file = "log.csv", column = "Te", of = "t" } }
    """
    problem = problem_file("tau*T_t = air(t) - T", "t = [0, 48]", {"t = 0": "T = 0"}, more)
    assert "an input of this command" in refusal(capsys, "solve", problem, "--data", "room.csv", "-o", "log.csv")
    result = result_of(capsys, "solve", problem, "--data", "room.csv", "-o", "room.json")
    assert result["parameters"]["tau"]["low"] < 7 < result["parameters"]["tau"]["high"] < 7.02
    Path(problem).write_text(Path(problem).read_text().replace("48", "49"))
    assert "runs from 0 to 48, but is needed from 0 to 49" in refusal(capsys, "solve", problem, "--data", "room.csv")
    Path("log.csv").unlink()
    assert predicted(capsys, "room.json", "when\n2026-01-12 00:00")["predicted"][0] == pytest.approx(20.5, abs=0.02)


def test_a_system_predicts_each_unknown(capsys):
    Path("pair.toml").write_text("""
        unknowns = ["a", "b"]
        equations = ["b_t = a", "a_t = -b"]
        domain = { t = [0, 3] }
        conditions = [{ at = "t = 0", equation = "a = 1" }, { at = "t = 0", equation = "b = 0" }]
    """)
    result_of(capsys, "solve", "pair.toml", "-o", "pair.json", "-o", "pair.md", "-o", "pair.csv")
    row = predicted(capsys, "pair.json", "t\n2").iloc[0]
    assert (row["predicted_a"], row["predicted_b"]) == pytest.approx((np.cos(2), np.sin(2)), abs=1e-6)
    assert list(pd.read_csv("pair.csv")) == ["t", "a", "b"]


def test_a_familys_flows_are_a_table_and_its_parameter_a_column(capsys):
    ends = {"x = 0": "T = 0", "x = 1": "k*T_x = 1 - T"}
    problem = problem_file("diff(k*T_x, x) = 0", "x = [0, 1]", ends, "parameters = { k = { range = [0.2, 2] } }")
    assert "--flows needs a condition with a name" in refusal(capsys, "solve", problem, "--flows", "flows.csv")
    Path(problem).write_text(Path(problem).read_text().replace('{ at = "x = 1"', '{ name = "q", at = "x = 1"'))
    result_of(capsys, "solve", problem, "--flows", "flows.csv", "-o", "family.json")
    flows = pd.read_csv("flows.csv")
    assert (list(flows), flows["k"].min(), flows["k"].max()) == (["k", "q"], 0.2, 2)
    np.testing.assert_allclose(flows["q"], flows["k"] / (1 + flows["k"]), rtol=1e-3)
    rows = predicted(capsys, "family.json", "x,k\n1,0.25\n1,3")
    assert (rows["predicted"][0], list(rows["outside"])) == (pytest.approx(0.8, abs=1e-3), [False, True])


def test_a_bridge_is_reported_and_drawn(capsys):
    assert run(["solve", "iso10211-2", "-o", "roof.html"]) == 0
    assert re.search(r"f_Rsi +0\.838.*ψ +0\.153 W/\(m K\)", capsys.readouterr().out, re.DOTALL)
    assert all(text in Path("roof.html").read_text(encoding="utf-8") for text in ("flow lines", "aluminium"))
