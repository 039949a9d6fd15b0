"""What a command does not use, it does not import."""

import json
import subprocess
import sys
from pathlib import Path

SAVED = Path(__file__).parents[1] / "tasks" / "saved"
STATIC, DYNAMIC = (str(SAVED / f"fit-{name}.json") for name in ("static", "dynamic"))
PROGRAM = """
import json, sys
from kanphys.cli.main import run
commands, unwanted, code = json.load(sys.stdin)
for command in commands:
    assert run(command) == code, command
    assert not (imported := set(unwanted) & set(sys.modules)), (command, imported)
"""


def assert_run_without(unwanted, commands, folder, code=0):
    task = json.dumps([commands, unwanted, code]).encode()
    done = subprocess.run([sys.executable, "-c", PROGRAM], input=task, capture_output=True, cwd=folder)
    assert done.returncode == 0, done.stderr.decode()


def test_help_imports_no_numerical_library(tmp_path):
    assert_run_without(["numpy", "rich"], [["--version"], ["--help"], ["fit", "--help"]], tmp_path)


def test_commands_without_a_network_import_neither_torch_nor_numba(tmp_path):
    commands = [
        ["cases"],
        ["generate", "case3star", "-o", "wall.csv"],
        ["inspect", "wall.csv"],
        ["wall", "cavity-wall", "--data", "wall.csv", "--outside", "Te", "--inside", "40", "-o", "flux.csv"],
        ["uvalue", "wall.csv", "--flux", "q", "--outside", "Te", "--inside", "26", "--where", "t < 200"],
        ["fit", "case1", "--model", "a + b*x"],
        ["predict", STATIC, str(SAVED / "fit-static.csv")],
        ["predict", DYNAMIC, str(SAVED / "fit-dynamic.csv")],
        ["export", DYNAMIC, "-o", "law.xlsx", "-o", "law.c", "-o", "law.tex"],
        ["report", str(SAVED), "-o", "all.md", "-o", "all.csv"],
        ["report", STATIC, "-o", "law.html"],
    ]
    assert_run_without(["torch", "numba"], commands, tmp_path)


def test_commands_without_a_table_do_not_import_pandas(tmp_path):
    commands = [["cases"], ["advise", "--scarce"], ["export", STATIC, "--to", "python"], ["report", DYNAMIC]]
    assert_run_without(["pandas", "scipy", "sympy", "matplotlib"], commands, tmp_path)


def test_a_problem_past_a_limit_is_refused_before_torch_is_imported(tmp_path):
    layer = "{thickness = 0.01, conductivity = 1, density = 1000, specific_heat = 900},"
    (tmp_path / "wall.toml").write_text(f"[wall]\nlayers = [{layer * 31}]", encoding="utf-8")
    (tmp_path / "pde.toml").write_text('equation = "u_x = 9**9**9"\ndomain = {x = [0, 1]}', encoding="utf-8")
    air = ["--data", str(SAVED / "fit-dynamic.csv"), "--outside", "Te", "--inside", "20"]
    commands = [["solve", "pde.toml"], ["ablate", "pde.toml"], ["solve", "wall.toml", *air]]
    assert_run_without(["torch"], commands, tmp_path, code=2)
