"""Past a limit the command refuses, and says which."""

from pathlib import Path

import pytest

from kanphys import files
from kanphys.cli.main import run

SAVED = Path(__file__).parents[1] / "tasks" / "saved"
DOUBLING_OPERATORS = ["--define=f0(a)=a+a", *(f"--define=f{n + 1}(a)=f{n}(f{n}(a))" for n in range(20))]
DOUBLING_FEATURES = ["--feature=f0=x+x", *(f"--feature=f{n + 1}=f{n}*f{n}" for n in range(60))]
REFUSALS = {
    "length": (["fit", "case1", "--model", "a*x" + " " * 20_000], "20,000 characters"),
    "nesting": (["fit", "case1", "--model", "a" + "+x" * 301], "300 deep"),
    "brackets": (["fit", "case1", "--model", "(" * 201 + "a*x" + ")" * 201], "200 brackets"),
    "exponent": (["fit", "case1", "--model", "a*x**1e9"], "±1,000"),
    "tower": (["fit", "case1", "--feature", "f=x*9**9**9"], "±1,000"),
    "exponent by an operator": (["fit", "case1", "--define", "f(a,b)=a**b", "--model", "a*f(x,9999)"], "±1,000"),
    "doubling operators": (["fit", "case1", *DOUBLING_OPERATORS], "10,000 operations"),
    "repeated operator": (["fit", "case1", *DOUBLING_OPERATORS[:4], "--model", "f3(x)+" * 250 + "a"], "10,000"),
    "doubling features": (["fit", "case1", *DOUBLING_FEATURES], "10,000 operations"),
    "operators": (["fit", "case1", *(f"--define=f{n}(a)=a" for n in range(51))], "more than 50"),
    "features": (["fit", "case1", *(f"--feature=f{n}=x" for n in range(201))], "200"),
    "written lag": (["fit", "case1", "--model", "a*lag(x, 100001)"], "100,000"),
    "lags": (["fit", "case1", "--lags", "1000000"], "--lags"),
    "layers": (["solve", "case1", "--layers", "9"], "--layers"),
    "seeds": (["batch", "case1", "--seeds", "100001", "-o", "out"], "100,000 runs"),
    "sweeps": (["batch", "case1", *(f"--sweep=p{n}=1,2,3,4" for n in range(40)), "-o", "out"], "100,000 runs"),
    "points": (["generate", "case1", "--set", "points=1e9"], "5000000"),
    "grid": (["generate", "case2", "--set", "times=1e6"], "2000"),
    "name of an output": (["generate", "case1", "-o", "x" * 300 + ".csv"], "cannot write"),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capsys, *arguments):
    assert run(list(arguments)) == 2
    return capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(("arguments", "limit"), REFUSALS.values(), ids=REFUSALS)
def test_the_refusal_names_the_limit(arguments, limit, capsys):
    assert limit in refusal(capsys, *arguments)


def test_a_formula_at_the_limits_is_fitted(capsys):
    assert run(["fit", "case1", "--model", "a + b*x + x**1000" + "+x-x" * 148]) == 0
    assert "83.33" in capsys.readouterr().out


def test_a_pattern_may_match_only_so_many_files(capsys, monkeypatch):
    monkeypatch.setattr(files, "MAX_MATCHES", 2)
    assert "matches more than 2" in refusal(capsys, "report", str(SAVED))


def test_a_result_cannot_ask_for_a_huge_network(capsys):
    Path("huge.json").write_bytes((SAVED / "solve.json").read_bytes().replace(b'"width":5', b'"width":100000'))
    assert "width" in refusal(capsys, "predict", "huge.json", str(SAVED / "solve.csv"))
