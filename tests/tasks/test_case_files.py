import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import erfc

from kanphys.cli.main import run
from kanphys.errors import InputError
from kanphys.tasks.cases.files import builtin_cases
from kanphys.tasks.cases.source import load_source

DATA = Path(__file__).parents[2] / "data"
CASES = ["case1", "case2", "case3", "case3star"]


@pytest.mark.parametrize("name", CASES)
def test_saved_data_sets_are_current(name):
    saved, made = pd.read_csv(DATA / f"{name}.csv"), load_source(name).table.frame
    assert list(saved) == list(made)
    np.testing.assert_allclose(saved, made, atol=1.1e-4)


def test_the_wall_of_case_3_has_its_u_value():
    source = load_source("case3star")
    assert source.model.wall().u_value == pytest.approx(2.20, abs=0.005)
    outside, flow = (source.table.column(name).values for name in ("Te", "q"))
    # The 48 factors leave out 0.2 % of the response.
    assert np.convolve(outside - 26, source.exact_factors()["Te"], "valid") == pytest.approx(flow[47:], abs=0.1)


def test_generate_with_settings_and_noise(capsys):
    assert run(["generate", "case2", "--set", "alpha=1e-6", "--set", "T1=-5", "--noise", "0.01"]) == 0
    x, t, noisy = pd.read_csv(io.StringIO(capsys.readouterr().out)).to_numpy().T
    exact = 20 - 25 * erfc(x / (2 * np.sqrt(1e-6 * t)))
    assert (len(x), x.max(), t.min(), t.max()) == (5000, 1, 864, 86400)
    assert np.std(noisy - exact) == pytest.approx(0.01 * exact.std(), rel=0.05)


def test_generate_then_inspect(tmp_path, capsys):
    assert run(["generate", "case3", "-o", str(tmp_path / "a.xlsx")]) == 0
    assert run(["inspect", str(tmp_path / "a.xlsx"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], found["time"]["step_seconds"], found["columns"][1]["unit"]) == (1344, 900, "W/m^2")


def test_cases_lists_every_file(capsys):
    assert run(["cases"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:-1]] == list(builtin_cases())


def test_a_case_may_name_a_table_beside_it(tmp_path):
    (tmp_path / "lab.csv").write_text("x,y\n1,2\n2,4\n")
    (tmp_path / "lab.toml").write_text('table = "lab.csv"\n[fit]\ntarget = "y"\ntest-fraction = 0.5\nunits = {x = "m"}')
    source = load_source(tmp_path / "lab.toml", {"target": "x", "units": {"y": "K"}})
    assert (source.table.rows, source.options.target, source.options.test_fraction) == (2, "x", 0.5)
    assert source.options.units == {"x": "m", "y": "K"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("points =", "point =", 'unknown parameter "point". Did you mean "points"'),
        ("points = 100", "points = 1e12", "points: input should be less than"),
        ("L = 0.24", "L = -1", "L: input should be greater than or equal to 0.000000000001"),
        ("steady-wall", "steady", 'unknown model "steady"'),
        ('model = "steady-wall"', "", "where its data come from"),
        ("target =", "targt =", 'unknown option "targt"'),
        ("[fit]", "[fit", "not valid TOML"),
    ],
)
def test_slips_in_a_case_file(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(builtin_cases()["case1"].read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        load_source(tmp_path / "mine.toml")


def test_an_unknown_case_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "case3star"'):
        load_source("case3-star")
