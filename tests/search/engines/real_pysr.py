"""PySR itself, which compiles for minutes. pytest runs this file only by name:

PYSR_PYTHON=ENV/bin/python ./test tests/search/engines/real_pysr.py
"""

import os
import tempfile

import numpy as np
import psutil
import pytest

import kanphys

PYSR = {"engine": "pysr", "pysr_python": os.environ.get("PYSR_PYTHON")}


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.iterdir())
    assert not [
        process for process in psutil.process_iter(["cwd"]) if str(tmp_path / "kanphys") in (process.info["cwd"] or "")
    ]


def test_the_steady_wall():
    law = kanphys.fit("case1", **PYSR)
    assert (law.formula, law.stopped, law.warnings) == ("20 + 83.3333*x", "converged", [])


def test_defined_and_guarded_operators_on_two_threads():
    x, z = np.random.default_rng(0).uniform(1, 3, (2, 200))
    table = {"x": x, "z": z, "y": 5 * np.log(x + z) ** 1.5 / (1 + np.sqrt(x + z))}
    define = "bend(u)=log(u)^1.5/(1+sqrt(u))"
    law = kanphys.fit(table, "y", define=define, operators="bend,asin", threads=2, **PYSR)
    assert (law.formula, law.warnings) == ("5*log(x + z)**1.5/(1 + sqrt(x + z))", [])


def test_a_time_limit_ends_julia():
    assert kanphys.fit("case2", time_limit=15, **PYSR).stopped == "time"
