"""`kanphys fit` and `kanphys predict` as a user runs them."""

import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy

from kanphys import __version__
from kanphys.cli.main import run

COMMAND = [sys.executable, "-m", "kanphys"]
RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, 200)
Z = RNG.uniform(1, 5, 200)
NOISE = RNG.standard_normal(200)


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes columns to wall.csv in a new working folder."""
    monkeypatch.chdir(tmp_path)

    def write(columns, name="wall.csv"):
        pd.DataFrame(columns).to_csv(name, index=False)
        return name

    write({"x [m]": X, "z [s]": Z, "y [W]": 3 * X / Z + 2})
    return write


def fitted(capsys, *arguments):
    assert run(["fit", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_the_steady_wall_is_shown_with_its_constants_and_front(capsys):
    assert run(["fit", "case1"]) == 0
    shown = capsys.readouterr().out
    assert shown.startswith("T [degC] = 20 + 83.3333*x\n")
    for part in ("exact", "complexity 5, 2 terms", "K/m", "held out", "Size against accuracy", "the same function"):
        assert part in shown


def test_json_has_the_documented_fields_and_equals_the_saved_file(table, capsys):
    result = fitted(capsys, "wall.csv", "--target", "y", "-o", "law.json")
    with open("law.json", encoding="utf-8") as file:
        assert json.load(file) == result
    assert sympy.sympify(result["formula"]) == sympy.sympify("2 + 3*x/z")
    expected = {
        "format": 1,
        "kind": "fit",
        "target": "y",
        "inputs": ["x", "z"],
        "units": {"x": "m", "z": "s", "y": "W"},
        "symbols": {"x": "x [m]", "z": "z [s]", "y": "y [W]"},
        "split": {"method": "blocks", "train_rows": 160, "test_rows": 40},
        "complexity": 7,
        "terms": 2,
        "verdict": "exact",
        "stopped": "converged",
        "reference": None,
        "dynamics": None,
    }
    assert {key: result[key] for key in expected} == expected
    assert result["front"][result["chosen"] - 1]["formula"] == result["formula"]
    assert 0.5 < result["baselines"]["linear"]["r2"] < result["baselines"]["boosting"]["r2"] < result["r2"]


def test_metrics_come_from_the_printed_formula_and_held_out_rows_choose_nothing(table, capsys):
    y = np.exp(X / 3) + 0.05 * NOISE
    arguments = ["--target", "y", "--split", "time", "--engine", "gp", "--generations", "3"]
    result = fitted(capsys, table({"x": X, "y": y}), *arguments)
    errors = (y - sympy.lambdify("x", sympy.sympify(result["formula"]), ["scipy"])(X))[160:]
    assert result["r2"] == pytest.approx(1 - np.mean(errors**2) / np.var(y[160:]), rel=1e-12)

    spoiled = fitted(capsys, table({"x": X, "y": np.where(np.arange(200) < 160, y, -y)}), *arguments)
    assert (spoiled["formula"], spoiled["constants"]) == (result["formula"], result["constants"])
    assert (result["verdict"], spoiled["verdict"]) == ("good", "fails-held-out")


def test_pure_noise_gives_a_constant_and_says_so(table, capsys):
    result = fitted(capsys, table({"x": X, "y": 5 + NOISE}), "--target", "y", "--generations", "3")
    assert (result["verdict"], float(result["formula"])) == ("no-law", pytest.approx(5, abs=0.3))
    assert any("no law was found" in warning for warning in result["warnings"])


def test_outliers_and_missing_values_are_reported_by_the_files_rows(table, capsys):
    y = 3 * X + 2
    y[[10, 50, 190]] += 40
    y[3] = np.nan
    result = fitted(capsys, table({"x": X, "y": y}), "--target", "y", "--split", "time", "--engine", "gp")
    assert (result["formula"], result["verdict"]) == ("2 + 3*x", "exact")
    assert (result["data"]["missing"], result["data"]["outlier_rows"]) == (1, [12, 52, 192])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "none.csv"], "none.csv"),
        (["fit", "cas2"], 'Did you mean "case2"'),
        (["fit", "wall.csv", "--target", "Tout"], 'no column "Tout"'),
        (["fit", "wall.csv", "--unit", "x"], "--unit T=degC"),
        (["fit", "wall.csv", "--where", "x > 4.95"], "too few rows"),
        (["fit", "wall.csv", "--test-fraction", "1"], "--test-fraction"),
        (["fit", "wall.csv", "--engine", "fast"], "kan+gp"),
        (["fit", "wall.csv", "--seed", "x"], "--seed"),
        (["fit", "wall.csv", "--targt", "y"], "--target"),
        (["fit", "wall.csv", "--model", "a x"], "write every product with *"),
        (["fit", "wall.csv", "--model", "y = a*x"], "only the right side"),
        (["fit", "wall.csv", "--model", "a*X"], "some of: x, z"),
        (["fit", "wall.csv", "--test-fraction", "0.99"], "lower --test-fraction"),
        (["fit", "wall.csv", "--model", "a*x", "--bounds", "a=1"], "a=0:1"),
        (["fit", "wall.csv", "--form", "ctf"], "time series"),
        (["fit", "wall.csv", "-o", "law.doc"], ".json"),
        (["fit", "wall.csv", "-o", "none/law.json"], "no folder"),
        (["fit"], "SOURCE"),
        (["fitt"], "fitt"),
        (["predict", "wall.csv", "wall.csv"], "not a result"),
        (["predict", "law.json", "wall.csv", "-o", "wall.csv"], "an input of this command"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(table, capsys, arguments, message):
    assert run(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("error: ")
    assert message in err
    assert os.listdir() == ["wall.csv"]


def test_predict_adds_its_columns_and_keeps_odd_headers_as_text(table, capsys):
    fitted(capsys, "wall.csv", "--target", "y", "--model", "a*x/z + b", "-o", "law.json")
    new = table({"=cmd()": ["a,b", "=1"], "z [min]": [0.05, 1], "x": [2000, 2000], "low": [1, 2]}, "new.csv")
    assert run(["predict", "law.json", new, "--unit", "x=mm"]) == 0
    out, err = capsys.readouterr()
    frame = pd.read_csv(io.StringIO(out))
    assert [*frame] == ["'=cmd()", "z [min]", "x [mm]", "low_2", "predicted", "low", "high", "outside"]
    assert frame["'=cmd()"].tolist() == ["a,b", "'=1"]
    assert (frame["predicted"].tolist(), frame["outside"].tolist()) == (pytest.approx([4, 2.1]), [False, True])
    assert "1 of 2 rows lie beyond the fitted range" in err


def test_fit_writes_its_rows_with_predictions(table, capsys):
    fitted(capsys, "wall.csv", "--target", "y", "--model", "a*x/z + b", "-o", "rows.xlsx")
    frame = pd.read_excel("rows.xlsx", engine="openpyxl")
    assert frame["predicted"].to_numpy() == pytest.approx(frame["y [W]"])


def test_headers_cannot_steer_the_terminal(table, capsys):
    assert run(["fit", table({"<b>\x1b[2J:smile:": X, "y": 2 * X}), "--target", "y", "--engine", "gp"]) == 0
    out, err = capsys.readouterr()
    assert "\x1b" not in out + err
    assert ":smile:" in out


def test_help_and_version_import_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "predict" in done.stdout
    assert not imported & {"numpy", "pandas", "pydantic", "rich", "torch", "numba"}
    assert subprocess.check_output([*COMMAND, "--version"], text=True) == f"kanphys {__version__}\n"


def test_output_is_utf8_whatever_the_code_page(table):
    arguments = ["fit", table({"α": X, "y": 2 * X}), "--target", "y", "--model", "k*α"]
    shown = subprocess.check_output([*COMMAND, *arguments], env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert shown.decode().startswith("y = 2*α")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_prints_and_saves_the_best_formula_so_far(table):
    data = table({"x": X, "z": Z, "y": np.floor(3 * X) * np.sin(X * Z) + 10 * X})
    arguments = ["fit", data, "--target", "y", "--json", "-o", "law.json", "--engine", "gp", "--time-limit", "300"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "search" in line)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in err) == (130, False)
    with open("law.json", encoding="utf-8") as file:
        assert json.load(file) == json.loads(out)
    assert json.loads(out)["stopped"] == "interrupted"


def test_the_origin_of_the_time_and_new_names_are_shown(table, capsys):
    data = table({"when": pd.date_range("2024-03-01 06:00", periods=200, freq="h"), "Temp": X, "y": X + Z})
    assert run(["fit", data, "--target", "y", "--inputs", "t,T=Temp", "--model", "a*t + b*T"]) == 0
    assert 't is "time since 2024-03-01 00:00 [h]"; T is "Temp"' in capsys.readouterr().out


def test_a_model_that_is_worse_than_a_constant_is_not_called_good(table, capsys):
    result = fitted(capsys, table({"x": X, "y": 3 + NOISE}), "--target", "y", "--model", "a*x")
    assert (result["r2_train"] < 0, result["verdict"]) == (True, "no-law")
