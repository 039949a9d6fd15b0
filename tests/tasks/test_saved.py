"""Files that earlier versions saved. They are never rewritten: every later version has to open them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import kanphys
from kanphys.cli.main import run
from kanphys.tasks import command_named, help_texts, store

SAVED = sorted(Path(__file__).with_name("saved").glob("*.json"))
PREDICTED = ["predicted", "low", "high", "outside"]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def assert_holds(whole, part, place="result"):
    """`whole` may have gained fields, but has every value of `part`."""
    if isinstance(part, dict):
        for key, value in part.items():
            assert key in whole, f"{place} has lost {key}"
            assert_holds(whole[key], value, f"{place}.{key}")
    elif isinstance(part, list):
        for index, pair in enumerate(zip(whole, part, strict=True)):
            assert_holds(*pair, f"{place}.{index}")
    else:
        assert whole == part, place


def test_every_kind_has_a_saved_file():
    assert {json.loads(path.read_bytes())["kind"] for path in SAVED} == {
        name for name in help_texts() if command_named(name).result
    }


@each(SAVED)
def test_a_saved_file_opens_whole(path):
    fields = json.loads(path.read_bytes())
    fields.pop("fingerprint", None)  # A batch's note to itself.
    assert_holds(json.loads(kanphys.load(path).to_json()), fields)


@each([path for path in SAVED if path.with_suffix(".csv").exists()])
def test_a_saved_file_predicts_what_it_did(path, tmp_path):
    then, table, now = pd.read_csv(path.with_suffix(".csv")), tmp_path / "table.csv", tmp_path / "now.csv"
    then.drop(columns=PREDICTED).to_csv(table, index=False)
    assert run(["predict", str(path), str(table), "-o", str(now)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(now), then, rtol=1e-9, atol=1e-9)


def test_the_saved_files_make_one_report(capsys):
    assert run(["report", str(SAVED[0].parent)]) == 0
    assert capsys.readouterr().out.count("\n## ") >= len(SAVED)


def test_the_manual_names_every_field():
    page = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    fields = {field for path in SAVED for field in json.loads(store.load(path).to_json())}
    assert not [field for field in fields if f"`{field}`" not in page]
