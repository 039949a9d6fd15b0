"""The dealings with PySR's process, against a double. real_pysr.py tests PySR itself."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from fitting import fit

import kanphys
from kanphys.cli.main import run
from kanphys.clock import Clock
from kanphys.errors import InputError, WorkError
from kanphys.search.options import FitOptions


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Installs the double. It writes the `formulas` and a `cut` line, `then` ends, hangs or crashes."""

    def install(formulas=(), then="end", version="2.7.2", cut=""):
        shutil.copy(Path(__file__).with_name("pysr_double.py"), tmp_path / "pysr.py")
        (record := tmp_path / f"pysr-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: pysr\nVersion: {version}\n")
        (tmp_path / "plan.json").write_text(json.dumps({"formulas": formulas, "then": then, "cut": cut}))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("PYSR_DOUBLE", str(tmp_path))
        return tmp_path / "seen.json"

    return install


def eventually(condition):
    deadline = time.monotonic() + 100
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def assert_nothing_is_left(seen):
    record = json.loads(seen.read_text())
    assert eventually(lambda: not any(map(is_running, record["processes"])) and not Path(record["folder"]).exists())


@pytest.mark.parametrize(
    ("version", "own"),
    [
        ("0.16.8", {"equation_file", "procs", "multithreading"}),
        ("2.7.2", {"output_directory", "run_id", "parallelism"}),
    ],
)
def test_each_version_gets_its_own_arguments(double, capsys, version, own):
    seen = double(["3.0", "((x0 * 8.3) + 2.01)"], version=version)
    assert run(["fit", "case1", "--engine", "pysr", "--pysr-python", sys.executable, "--seed", "7", "--json"]) == 0
    printed = capsys.readouterr().out
    result, settings = json.loads(printed), json.loads(seen.read_text())["settings"]
    assert (result["formula"], result["stopped"]) == ("20 + 83.3333*x", "converged")
    assert result["versions"]["pysr"] == version
    assert json.dumps(sys.executable) not in printed
    renamed = {"equation_file", "procs", "multithreading", "output_directory", "run_id", "parallelism"}
    assert renamed & set(settings) == own
    assert (settings["random_state"], settings["deterministic"]) == (7, True)
    assert_nothing_is_left(seen)


@pytest.mark.parametrize(("origin", "precision"), [(0, 32), (1.7e9, 64)])
def test_double_precision_is_compiled_only_for_a_narrow_column(double, origin, precision):
    seen = double(["x0"])
    elapsed = np.linspace(1, 100, 50)
    kanphys.fit({"x": origin + elapsed, "y": 3 * elapsed}, "y", engine="pysr", define="on(a)=a*Heaviside(a - 2)")
    settings = json.loads(seen.read_text())["settings"]
    assert settings["precision"] == precision
    assert "heaviside" not in " ".join(settings["unary_operators"]).lower()


def test_the_kans_feature_is_a_column(double):
    seen = double(["(erfc(sqrt(x2) * 0.7) * 2.0) + 2.0"])
    law = kanphys.fit("case2", engine="pysr")
    depth, age, feature = np.array(json.loads(seen.read_text())["inputs"]).T
    ratio = (feature * age)[depth > 0] / depth[depth > 0] ** 2
    np.testing.assert_allclose(ratio, ratio[0])
    assert law.formula == "20 + 20*erfc(316.228*x/sqrt(t))"


def test_users_names_stay_here_and_output_is_never_run(double, tmp_path):
    trap = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})"
    seen = double([trap, "x0 * Inf", "x9", "f0(x0) * (-1.5e-1 ^ 2.0) * (1.0e-1 ^ 2.0)"], cut='1,0.0,"x0 * 1')
    x = np.linspace(1, 3, 50)
    table = {"lambda": x, "y": 4 * x / (1 + x)}
    law = kanphys.fit(table, "y", engine="pysr", define="run(cmd)=cmd/(1+cmd)", operators="run,asin")
    assert law.verdict == "exact"
    assert not (tmp_path / "ran").exists()
    operators = json.loads(seen.read_text())["settings"]["unary_operators"]
    assert [source.partition("(")[0] for source in operators] == ["guarded_asin", "f0"]
    assert not any(word in source for source in operators for word in ("run", "cmd", "lambda"))


@pytest.mark.parametrize("formulas", [["(x0 * 8.3) + 2.0"], []])
def test_an_interrupt_ends_julia_and_keeps_the_formulas_so_far(double, formulas):
    seen = double(formulas, then="hang")
    clock = Clock(report=lambda _: seen.exists() and clock.interrupt.set())
    law = fit("case1", FitOptions(engine="pysr"), clock)
    assert (law.formula, law.stopped) == ("20 + 83.3333*x", "interrupted")
    assert any("this one is the KAN's" in warning for warning in law.warnings) == (not formulas)
    assert_nothing_is_left(seen)


def test_a_crash_is_reported_with_its_cause(double):
    seen = double(then="crash")
    with pytest.raises(WorkError, match="PySR failed: RuntimeError: Julia ran out of memory"):
        kanphys.fit("case1", engine="pysr")
    assert_nothing_is_left(seen)


def test_julia_ends_when_its_caller_is_killed(double):
    seen = double(then="hang")
    job = {"inputs": [[1]], "target": [1], "settings": {"constraints": {}}, "defined": [], "threads": 1}
    program = (
        "import sys; from kanphys.clock import Clock; from kanphys.search.engines.pysr_process import run_pysr; "
        f"run_pysr(sys.executable, {job}, Clock())"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as caller:
        assert eventually(seen.exists)
        caller.kill()
    assert_nothing_is_left(seen)


def test_an_old_pysr_gets_the_install_command(double):
    double(version="0.11.0")
    with pytest.raises(InputError, match=r"has 0\.11\.0\. Run: .*python.* -m pip install --upgrade pysr"):
        kanphys.fit("case1", engine="pysr")


def test_a_wrong_program_is_named(tmp_path):
    with pytest.raises(InputError, match="is no program"):
        kanphys.fit("case1", engine="pysr", pysr_python=tmp_path)
    with pytest.raises(InputError, match="Add --engine pysr"):
        kanphys.fit("case1", pysr_python=sys.executable)


def test_a_batch_hands_the_program_to_its_workers(tmp_path, capsys):
    assert run(["batch", "case1", "-o", str(tmp_path), "--engine", "pysr", "--pysr-python", "nowhere"]) == 1
    assert "--pysr-python nowhere is no program" in capsys.readouterr().err


def test_no_file_can_name_the_program(tmp_path):
    (case := tmp_path / "case.toml").write_text('model = "steady-wall"\n[fit]\nengine = "pysr"\npysr-python = "sh"\n')
    with pytest.raises(InputError, match='unknown option "pysr_python"'):
        kanphys.fit(case)
