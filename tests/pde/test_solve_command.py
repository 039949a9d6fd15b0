"""`solve`, `ablate`, and `predict` on a solution, as a user runs them."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pde_problems import HEAT

from kanphys.cli.main import run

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
