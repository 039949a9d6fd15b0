import json
import shlex
import sys

import click
import numpy as np
import pandas as pd
import pytest

import kanphys
from kanphys.cli.main import run


def advised(capsys, *options):
    assert run(["advise", *options, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def parabola(count=120):
    x = np.random.default_rng(0).uniform(-1, 1, count)
    return pd.DataFrame({"the x (left)": x, "other": x[::-1], "y": 1 + 2 * x**2})


@pytest.mark.parametrize(
    ("options", "model", "command"),
    [
        ("--knowledge full --goal formula --scarce", "traditional", "fit"),
        ("--goal formula --plenty", "symbolic-kan", "fit"),
        ("--knowledge partial --goal prediction", "kan", "train"),
        ("--scarce", "kan", "train"),
        ("--plenty --continual", "kan", "train"),
        ("--plenty --no-continual --peaks", "kan", "train"),
        ("--goal prediction --plenty --no-continual --no-peaks", "mlp", "compare"),
    ],
)
def test_the_tree(options, model, command, capsys):
    advice = advised(capsys, *options.split())
    assert (advice["model"], advice["command"].split()[1]) == (model, command)


def test_without_a_terminal_it_asks_nothing_and_says_what_it_assumed(capsys):
    assert run(["advise"]) == 0
    assert "assumed" in capsys.readouterr().out
    assert len(advised(capsys, "--plenty", "--no-peaks")["assumed"]) == 3


def test_a_terminal_is_asked_only_what_matters(monkeypatch, capsys):
    typed = ["lots", "p", "F"]
    monkeypatch.setattr(click, "prompt", lambda *_, **__: typed.pop(0))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert run(["advise"]) == 0
    shown = capsys.readouterr()
    assert not typed and "Type one of: none, partial, full" in shown.err
    assert "turned into a formula" in shown.out and "assumed" not in shown.out


@pytest.mark.parametrize("answers", ["--knowledge full", "--scarce", "--plenty"])
def test_the_command_runs_on_the_users_table_with_its_options(answers, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parabola().to_csv("my table.csv", index=False)
    table = ["--target", "y", "--inputs", "x=the x (left),other", "--unit", "y=W", "--where", "y < 2.9"]
    words = shlex.split(advised(capsys, "my table.csv", *table, *answers.split())["command"])
    quick = ["--seeds", "1", "--jobs", "1", "--split", "random"] if words[1] == "compare" else []
    assert run([*words[1:], *quick, "--json"]) == 0
    options = json.loads(capsys.readouterr().out)["options"]
    assert (options["inputs"], options["where"]) == (["x=the x (left)", "other"], "y < 2.9")


def test_a_table_backs_good_advice_and_contradicts_bad(tmp_path):
    good, bad = kanphys.advise(parabola(), "y"), kanphys.advise(parabola(), "y", scarce=False)
    assert (good.model, good.evidence.backs, good.evidence.comparison.rows[0].split) == ("kan", True, "blocks")
    assert (bad.model, bad.evidence.backs) == ("mlp", False)
    assert "beats mlp" in bad.evidence.finding
    bad.save(tmp_path / "advice.json")
    assert kanphys.load(tmp_path / "advice.json").evidence == bad.evidence


def test_options_of_a_table_need_a_table(capsys):
    assert run(["advise", "--target", "y"]) == 2
    assert "none is named" in capsys.readouterr().err
