"""Whole processes in bad surroundings: no traceback, and no half-written file."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kanphys.cli.main import run

KANPHYS = [sys.executable, "-m", "kanphys"]
SAVED = Path(__file__).parents[1] / "tasks" / "saved"
INTERRUPTED_IMPORT = """
import signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from kanphys.__main__ import main
main()
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_full_disk_leaves_the_old_file_and_no_other(monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("data.csv").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    assert run(["generate", "case1", "-o", "data.csv"]) == 1
    assert "data.csv: No space left" in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"data.csv": b"old"}


def test_closed_pipes_do_not_cost_the_result():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*KANPHYS, "fit", "case1", "--model", "a + b*x", "-o", "law.json", "-o", "law.md"]
    done = subprocess.run(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 1
    assert json.loads(Path("law.json").read_bytes())["verdict"] == "exact"
    assert sorted(os.listdir()) == ["law.json", "law.md"]


@pytest.mark.parametrize("module", ["click", "numpy._core._multiarray_umath"])
def test_ctrl_c_during_an_import_ends_quietly(module):
    program = INTERRUPTED_IMPORT.format(module=module)
    done = subprocess.run([sys.executable, "-c", program, "fit", "case1", "-o", "law.json"], capture_output=True)
    assert (done.returncode, done.stderr, os.listdir()) == (130, b"", [])


def test_a_console_and_a_locale_without_utf8_change_nothing():
    Path("wärme.csv").write_text("Δ [°C],q [W/m²]\n" + "".join(f"{n},{2 * n}\n" for n in range(20)), encoding="utf-8")
    narrow = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    strict = [sys.executable, "-X", "warn_default_encoding", "-W", "error::EncodingWarning:kanphys", "-m", "kanphys"]
    command = [*strict, "fit", "wärme.csv", "--model", "a*Δ", "-o", "law.json", "-o", "law.md"]
    done = subprocess.run(command, capture_output=True, env=os.environ | narrow)
    assert done.returncode == 0, done.stderr.decode()
    assert "2*Δ" in done.stdout.decode()
    assert json.loads(Path("law.json").read_bytes())["name"] == "wärme"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name is always Unicode")
def test_a_file_whose_name_is_in_another_encoding_is_read():
    name = os.fsdecode("wärme.csv".encode("cp1252"))
    Path(name).write_text("x,y\n1,\n" + "".join(f"{n},{2 * n}\n" for n in range(20)), encoding="utf-8")
    assert run(["inspect", name, "--json"]) == run(["fit", name, "--model", "a*x", "-o", "law.json"]) == 0
    assert json.loads(Path("law.json").read_bytes())["name"] == "w?rme"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
@pytest.mark.parametrize("command", [["report", str(SAVED / "fit-static.json")], ["generate", "case1", "-o", "a.xlsx"]])
def test_output_that_is_cut_off_is_an_error_even_when_unbuffered(command):
    import resource

    with open("printed", "wb") as printed:
        done = subprocess.run(
            [*KANPHYS, *command],
            stdout=printed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        )
    assert (done.returncode, os.listdir()) == (1, ["printed"])
    assert done.stderr.startswith(b"error: ")
    assert done.stderr.count(b"\n") == 1
