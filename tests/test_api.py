import random
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import kanphys

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"A [m^2]": RNG.uniform(1, 5, 120), "dT [K]": RNG.uniform(5, 30, 120)})
FLOW = pd.Series(2.2 * FRAME["A [m^2]"] * FRAME["dT [K]"], name="Q [W]")


def test_a_fit_is_quiet_leaves_global_state_alone_and_survives_saving(tmp_path, capfd):
    state = random.getstate(), np.random.get_state()[1].tolist(), np.geterr()
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        result = kanphys.fit(FRAME.join(FLOW), target="Q")
    assert (random.getstate(), np.random.get_state()[1].tolist(), np.geterr()) == state
    assert capfd.readouterr() == ("", "")

    result.save(tmp_path / "law.json")
    loaded = kanphys.load(tmp_path / "law.json")
    assert loaded.sympy() == 2.2 * sympy.Symbol("A") * sympy.Symbol("dT")
    assert loaded.constants[0].unit == "W/(m^2*K)"
    assert loaded.predict(FRAME)["predicted"].to_numpy() == pytest.approx(FLOW)
    assert loaded._repr_latex_() == rf"$\displaystyle Q = {result.latex}$"
    assert loaded.predict(FRAME, pick=1)["predicted"][0] == pytest.approx(float(loaded.front[0].sympy()))


def test_the_same_seed_gives_the_same_result():
    noisy = FRAME.join(np.tanh(FLOW / 100) + 0.01 * RNG.standard_normal(120))
    first, second = (kanphys.fit(noisy, "Q", engine="gp", generations=3, seed=5) for _ in range(2))
    assert first.front == second.front


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (FRAME, {"generation": 5}, 'Did you mean "generations"'),
        (FRAME, {"test_fraction": 2}, "test_fraction"),
        ({"a": [1, 2], "b": [1]}, {}, "make no table"),
    ],
)
def test_bad_arguments_raise_an_input_error(data, options, message):
    with pytest.raises(kanphys.InputError, match=message):
        kanphys.fit(data, **options)


def test_a_solution_is_saved_loaded_and_evaluated(tmp_path):
    kanphys.solve("klein-gordon", steps=1).save(tmp_path / "u.json")
    values = kanphys.load(tmp_path / "u.json").predict({"x": [0.5, 2], "t": [0.5, 0.5]})
    assert np.isfinite(values["predicted"][0])
    assert values["low"].isna().all()
    assert values["outside"].tolist() == [False, True]


def test_the_regressor_finds_the_law_in_the_frames_names():
    regressor = kanphys.LawRegressor(engine="gp")
    assert regressor.fit(FRAME, FLOW).formula_ == "2.2*A*dT"
    assert cross_val_score(regressor, FRAME, FLOW, cv=2) == pytest.approx([1, 1])


def test_the_regressor_passes_scikit_learns_checks():
    checks = check_estimator(kanphys.LawRegressor(engine="gp", population=10, generations=1), on_skip=None)
    assert sum(check["status"] == "passed" for check in checks) > 40


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (tmp_path / "law.json").exists()


def test_the_regressor_takes_a_random_state_and_checks_its_options_as_fit_does():
    regressor = kanphys.LawRegressor(model="U*A*dT", operators="sqrt", random_state=np.random.RandomState(0))
    assert regressor.fit(FRAME, FLOW).formula_ == "2.2*A*dT"
    with pytest.raises(kanphys.InputError, match="engine"):
        kanphys.LawRegressor(engine="fast").fit(FRAME, FLOW)


def test_an_input_that_is_zero_while_training_raises_no_warning():
    hours = np.arange(60.0)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        law = kanphys.fit({"t [h]": hours, "heater": hours > 55, "y": np.sin(hours)}, "y", engine="gp")
    assert law.formula == "sin(t)"


def test_a_series_too_short_for_its_lags_is_not_asked_for_a_step():
    with pytest.raises(kanphys.InputError, match="fewer --lags"):
        kanphys.fit(FRAME.join(FLOW), "Q", step="1h", form="response-factors", lags=100)
