import inspect
import io
import json
import runpy
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from report_results import dynamic, static

from kanphys.cli.main import run


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    static().save(tmp_path / "case2.json")
    dynamic().save(tmp_path / "case3star.json")


@pytest.mark.parametrize(("case", "pick"), [("case2", []), ("case3star", []), ("case3star", ["--pick", "1"])])
def test_the_exported_function_gives_the_numbers_of_predict(case, pick, capsys):
    assert run(["generate", case, "-o", "table.csv"]) == 0
    assert run(["predict", f"{case}.json", "table.csv", "-o", "predicted.csv", *pick]) == 0
    assert run(["export", f"{case}.json", "-o", "law.py", *pick]) == 0
    table = pd.read_csv("predicted.csv").rename(columns=lambda header: header.split()[0])
    (function,) = filter(inspect.isfunction, runpy.run_path("law.py").values())
    values = function(**{name: table[name] for name in inspect.signature(function).parameters})
    assert values == pytest.approx(table["predicted"].to_numpy(), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("to", "start"),
    [("latex", r"\begin{equation}"), ("python", "import"), ("excel", "="), ("c", "#include"), ("modelica", "package")],
)
def test_each_format_goes_to_stdout_from_stdin(to, start, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(static().to_json().encode())))
    assert run(["export", "-", "--to", to]) == 0
    assert capsys.readouterr().out.startswith(start)


def test_a_workbook_has_a_sheet_for_each_result_with_values_to_show():
    assert run(["export", "*.json", "-o", "laws.xlsx"]) == 0
    book = openpyxl.load_workbook("laws.xlsx", data_only=True)
    assert book.sheetnames == ["case2", "case3star"]
    assert book["case2"]["C2"].value == pytest.approx(static().sample.predicted[0])
    (_, first), (_, last) = inputs = [[cell.value for cell in book["case3star"][row][:2]] for row in (2, 201)]
    gain = (last - first) / (inputs[1][0] - inputs[0][0])
    assert gain == pytest.approx(dynamic().dynamics.gains["Te"].value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "case2.json"], "name a format"),
        (["export", "case2.json", "--to", "pyton"], 'Did you mean "python"'),
        (["export", "case2.json", "--to", "c", "-o", "law.py"], "suffix"),
        (["export", "case2.json", "--to", "c", "--front"], "for LaTeX"),
        (["export", "case2.json", "--to", "c", "--pick", "9"], "no formula 9"),
        (["export", "none*.json", "--to", "c"], "no file matches"),
        (["report", "case2.json", "-o", "report.docx"], "suffix"),
        (["report", "case2.json", "--summary", "-o", "table.html"], "suffix"),
        (["report", "case2.json", "--panel", "1"], "-o figure.pdf"),
        (["report", "case2.json", "--panel", "1", "--width", "9", "-o", "a.pdf"], "millimetres"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, capsys):
    assert run(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", [["export", "--to", "c"], ["report"]])
def test_a_cut_off_or_newer_result_is_named(command, tmp_path, capsys):
    (tmp_path / "cut.json").write_text(static().to_json()[:900])
    (tmp_path / "new.json").write_text('{"format": 2}')
    assert [run([*command, name]) for name in ("cut.json", "new.json")] == [2, 2]
    first, second = capsys.readouterr().err.splitlines()
    assert "cut.json is cut off" in first
    assert "newer format" in second


def test_report_takes_a_folder(tmp_path, capsys):
    assert run(["report", ".", "-o", "all.md", "-o", "all.csv", "--json"]) == 0
    assert [row["case"] for row in json.loads(capsys.readouterr().out)["rows"]] == ["case2", "case3star"]
    assert "## case3star" in (tmp_path / "all.md").read_text(encoding="utf-8")


def test_export_imports_no_slow_library():
    code = (
        "import sys; from kanphys.cli.main import run; run(['export', 'case2.json', '--to', 'c']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "kanphys.report.exports" in loaded
    assert not loaded & {"torch", "numba", "sympy", "scipy", "pandas", "pint", "matplotlib", "sklearn"}


@pytest.mark.parametrize("name", ["office.idf", "Office.MO"])
def test_a_model_file_is_replaced_only_if_it_is_an_untouched_export_or_by_force(name, tmp_path, capsys):
    path, command = tmp_path / name, ["export", "case2.json", "-o", "law.py", "-o", name]
    assert run(["export", "case3star.json", "-o", name]) == 0
    snippet = path.read_bytes()
    for own in (b"Zone,\n  B\xfcro;\n", b"Zone, Office;\n" + snippet, snippet + b"Zone, Office;\n"):
        path.write_bytes(own)
        assert run(command) == 2
        assert "--force" in capsys.readouterr().err
        assert (path.read_bytes(), (tmp_path / "law.py").exists()) == (own, False)
    assert run([*command, "--force"]) == 0
    path.write_bytes(snippet.replace(b"\n", b"\r\n"))
    assert run(command) == 0
    assert b"case2" in path.read_bytes()
