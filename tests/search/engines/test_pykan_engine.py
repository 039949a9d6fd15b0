"""Real pykan: it finds simple laws, can be stopped and repeated, and leaves nothing behind."""

import os
import random
import subprocess
import sys
import warnings

import matplotlib
import numpy as np
import pytest
import torch
from fitting import fit
from scipy.special import erfc

import kanphys
from kanphys.clock import Clock
from kanphys.nets.pykan import contained, train
from kanphys.search.options import FitOptions

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(1, 3, (2, 80))


def global_state():
    with contained() as kan:
        library, method = dict(kan.SYMBOLIC_LIB), kan.KAN.fit
    generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    settings = torch.get_default_dtype(), torch.get_num_threads(), torch.linalg.lstsq, np.geterr()
    return library, method, generators, settings, list(warnings.filters), matplotlib.get_backend(auto_select=False)


def test_the_steady_wall_is_recovered_without_a_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    kanphys.fit("case1", model="a + b*x")  # Libraries add filters of their own when they are first imported.
    before = global_state()
    law = kanphys.fit("case1", engine="pykan")
    assert global_state() == before
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert (law.formula, law.verdict, law.stopped) == ("20 + 83.3333*x", "exact", "converged")
    assert [(c.unit, c.stderr < 1e-3) for c in law.constants] == [("degC", True), ("K/m", True)]
    assert law.kan.r2 > 0.9999
    assert law.versions["pykan"] == "0.2.8"


def test_the_first_optimiser_leaves_no_folder_among_the_temporary_files(tmp_path):
    program = "import torch, kanphys.nets.pykan as p\nwith p.contained(): torch.optim.LBFGS([torch.ones(1)])"
    others = {name: value for name, value in os.environ.items() if name != "TORCHINDUCTOR_CACHE_DIR"}
    subprocess.run([sys.executable, "-c", program], env=others | {"TMPDIR": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


def test_erfc_is_read_from_an_edge():
    law = kanphys.fit({"x": X, "y": 20 + 15 * erfc(0.8 * X)}, "y", engine="pykan")
    assert law.formula == "20 + 15*erfc(0.8*x)"
    assert [edge.operator for edge in law.kan.edges] == ["erfc"]


def test_a_defined_operator_is_used():
    celsius = 20 * X - 25
    table = {"T": celsius, "y": 6.11 * np.exp(17.6 * celsius / (celsius + 243)) + 3 * Z, "z": Z}
    law = kanphys.fit(table, "y", engine="pykan", define="magnus(T)=exp(17.6*T/(T+243))", operators="magnus")
    assert law.formula == "6.11*exp(17.6*T/(T + 243)) + 3*z"
    assert [edge.operator for edge in law.kan.edges] == ["magnus", "linear"]


def test_only_the_listed_operators_appear_and_a_seed_repeats(monkeypatch):
    monkeypatch.setattr("kanphys.search.engines.pykan_search.HIDDEN", [(1,)])
    monkeypatch.setattr("kanphys.search.engines.pykan_network.SPARSE_STEPS", 6)
    table = {"x": X[:30], "y": np.sin(2 * X[:30])}
    first, second = (kanphys.fit(table, "y", engine="pykan", operators="exp", seed=3) for _ in range(2))
    assert not any("sin" in law.formula or "cos" in law.formula for law in first.front)
    assert (first.formula, first.kan) == (second.formula, second.kan)


@pytest.mark.parametrize("reason", ["time", "interrupted"])
def test_a_stopped_search_still_gives_a_formula(reason):
    stages = []

    def stop_at_once(progress):
        stages.append(progress.stage)
        if reason == "interrupted":
            clock.interrupt.set()

    clock = Clock(1e-3 if reason == "time" else None, report=stop_at_once)
    law = fit("case2", FitOptions(engine="pykan", reference=""), clock)
    assert law.stopped == reason
    assert law.r2 > 0.5
    assert sum("pykan" in stage for stage in stages) == 1


def test_a_step_that_ends_in_nan_is_taken_back():
    inputs, target = torch.from_numpy(X[:, None] - 2), torch.from_numpy(Z)
    with contained() as kan:
        network = kan.KAN([1, 2, 1], auto_save=False)
        before = network(inputs).detach()
        assert not train(network, inputs, target * np.nan, 3, lambda: False)
        assert torch.equal(network(inputs), before)


def test_a_written_model_says_that_it_uses_no_engine():
    law = kanphys.fit("case1", engine="pykan", model="a + b*x")
    assert "pykan" not in law.versions
    assert any("--model does not use it" in warning for warning in law.warnings)
