"""--model and --reference."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import signal, special

import kanphys
from kanphys import InputError, WorkError

NIST = sorted((Path(__file__).parents[3] / "shared/data/nist").glob("*.dat"))
X = np.linspace(0.1, 5, 60)
NOISE = np.random.default_rng(0).standard_normal(60)
RISE = {"x [s]": X, "y [m]": 3 * (1 - np.exp(-0.7 * X)) + 0.02 * NOISE}


def values(result):
    return {each.name: each.value for each in result.constants}


def nist_problem(path):
    """The table, the model, and for each constant its two starts, certified value and standard error."""
    text = path.read_text()
    model = re.search(r"\n\s+y\s*=(.*?)\+\s*e\b", text, re.DOTALL)[1].replace("[", "(").replace("]", ")")
    rows = {name: [*map(float, row.split())] for name, row in re.findall(r"^\s*(b\d)\s*=(.*)$", text, re.MULTILINE)}
    y, x = np.loadtxt(path, skiprows=60).T
    return {"x": x, "y": y}, model, rows


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("path", NIST, ids=lambda path: path.stem)
def test_nist_certified_values_and_errors(path, start):
    data, model, rows = nist_problem(path)
    result = kanphys.fit(
        data, "y", model=model, start={name: row[start] for name, row in rows.items()}, test_fraction=0
    )
    assert len(result.constants) == len(rows)
    for each in result.constants:
        assert [each.value, each.stderr] == pytest.approx(rows[each.name][2:], rel=1e-5, abs=0)
    assert result.r2 is None


@pytest.mark.parametrize("path", NIST, ids=lambda path: path.stem)
def test_nist_without_starts_up_to_the_order_of_like_terms(path):
    data, model, rows = nist_problem(path)
    result = kanphys.fit(data, "y", model=model, test_fraction=0)
    found = sorted((abs(each.value), each.stderr) for each in result.constants)
    assert np.array(found) == pytest.approx(np.array(sorted((abs(row[2]), row[3]) for row in rows.values())), rel=1e-4)


def test_intervals_and_bands_cover_95_percent():
    rng, truth = np.random.default_rng(1), {"a": 3, "b": 0.7}
    x = X[::4]
    clean = 3 * (1 - np.exp(-0.7 * x))
    covered, inside = [], []
    for _ in range(200):
        y, fresh = clean + 0.05 * rng.standard_normal((2, len(x)))
        result = kanphys.fit({"x": x, "y": y}, "y", model="a*(1-exp(-b*x))", start=truth, test_fraction=0)
        covered.append([each.low <= truth[each.name] <= each.high for each in result.constants])
        band = result.predict({"x": x})
        inside.append((band["low"] <= fresh) & (fresh <= band["high"]))
    assert np.all((np.mean(covered, axis=0) >= 0.90) & (np.mean(covered, axis=0) <= 0.99))
    assert np.mean(inside) == pytest.approx(0.95, abs=0.02)


def test_constants_keep_their_names_and_get_units():
    result = kanphys.fit(RISE, "y", model="height*(1-exp(-x/tau))")
    assert [(each.name, each.unit) for each in result.constants] == [("height", "m"), ("tau", "s")]
    assert values(result) == pytest.approx({"height": 3, "tau": 1 / 0.7}, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_period_is_found_and_not_its_alias(seed):
    x = np.arange(60.0)
    result = kanphys.fit({"x": x, "y": np.sin(x / 2) + 0.1 * NOISE}, "y", model="a*sin(w*x)", seed=seed)
    assert values(result) == pytest.approx({"a": 1, "w": 0.5}, rel=0.05)


def test_on_exact_data_the_interval_allows_for_the_printed_digits():
    (slope,) = kanphys.fit({"x": X, "y": X / 3}, "y", model="a*x").constants
    assert slope.low <= 1 / 3 <= slope.high < slope.low + 1e-5


def test_a_bound_holds_and_is_reported():
    result = kanphys.fit(RISE, "y", model="a*(1-exp(-b*x))", bounds={"b": (0, 0.5)}, test_fraction=0)
    shape = 1 - np.exp(-0.5 * X)
    assert values(result) == pytest.approx({"a": shape @ RISE["y [m]"] / (shape @ shape), "b": 0.5}, rel=1e-5)
    assert any("b ended at a bound" in warning for warning in result.warnings)


def test_redundant_constants_are_reported():
    result = kanphys.fit(RISE, "y", model="a*b*x + c")
    assert [each.stderr is None for each in result.constants] == [True, True, False]
    assert any("do not determine a, b" in warning for warning in result.warnings)


def test_refit_uses_all_rows_and_keeps_the_held_out_score():
    plain, refitted = (kanphys.fit(RISE, "y", model="a*x + b", refit=refit) for refit in (False, True))
    assert [*values(refitted).values()] == pytest.approx(np.polyfit(X, RISE["y [m]"], 1), rel=1e-5)
    assert refitted.r2 == plain.r2
    assert refitted.formula != plain.formula


def test_a_feature_is_written_out_in_the_tables_names():
    result = kanphys.fit({"x": X, "y": 2 / np.sqrt(X)}, "y", features="u=1/sqrt(x)", model="a*u")
    assert (result.formula, result.inputs) == ("2*(1/sqrt(x))", ["x"])


def test_a_model_with_its_own_lags_is_fitted_running_free():
    rng = np.random.default_rng(2)
    drive = np.concatenate([np.zeros(5), rng.standard_normal(1500)])
    # Noise on the target biases a fit one step ahead: it would give a = 0.73.
    data = {"u": drive, "y": signal.lfilter([0.5], [1, -0.9], drive) + 0.5 * rng.standard_normal(len(drive))}
    result = kanphys.fit(data, "y", step="1h", model="a*lag(y, 1) + b*u")
    assert values(result) == pytest.approx({"a": 0.9, "b": 0.5}, rel=0.03)
    assert result.dynamics.gains["u"].value == pytest.approx(5, rel=0.1)


def test_a_free_run_starts_from_an_estimated_state():
    drive = np.random.default_rng(4).standard_normal(80)
    cooling = signal.lfilter([0.5], [1, -0.98], drive, zi=[40])[0]
    result = kanphys.fit({"u": drive, "y": cooling}, "y", step="1h", model="a*lag(y, 1) + b*u")
    assert (result.formula, result.verdict) == ("0.98*lag(y, 1) + 0.5*u", "exact")
    assert result.dynamics.start_state == pytest.approx([cooling[0]])


@pytest.mark.parametrize(
    ("reference", "same"),
    [("T0 + dT*erfc(x/(2*sqrt(alpha*t)))", True), ("T0 + dT*exp(-x/sqrt(alpha*t))", False)],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_reference_is_found_without_starts_and_compared(reference, same, noise):
    rng = np.random.default_rng(3)
    x, t = rng.uniform(0, 0.5, 400), rng.uniform(600, 86400, 400)
    data = {"x [m]": x, "t [s]": t, "T [degC]": 5 + 30 * special.erfc(x / (2 * np.sqrt(7e-7 * t)))}
    data["T [degC]"] += noise * rng.standard_normal(400)
    fitted = kanphys.fit(data, "T", model="a - b*erf(c*x/sqrt(t))", reference=reference).reference
    assert fitted.same_function == same
    assert [each.unit for each in fitted.constants] == ["degC", "K", "m^2/s"]
    assert (values(fitted) == pytest.approx({"T0": 5, "dT": 30, "alpha": 7e-7}, rel=0.01)) == same


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "a*x", "start": {"b": 1}}, 'names "b", which is no constant'),
        ({"start": {"b": 1}}, "needs --model"),
        ({"model": "a*x", "bounds": {"a": (2, 1)}}, "leaves no room"),
        ({"model": "a*x", "start": {"a": 5}, "bounds": {"a": (0, 1)}}, "outside its bounds"),
        ({"model": "a*x + y"}, "uses the target"),
        ({"model": "x*lag(a, 1)"}, "no column"),
        ({"model": "a*x", "reference": "a*z"}, 'the column "z", which is not an input'),
        ({"model": "a*lag(z, 1)", "units": {"x": "m"}}, "needs a time series"),
    ],
)
def test_slips_are_named(options, message):
    with pytest.raises(InputError, match=message):
        kanphys.fit({**RISE, "z": np.cumsum(1.3 ** np.arange(60)) / 1e6}, "y", **options)


def test_a_model_that_is_never_defined_fails_with_advice():
    with pytest.raises(WorkError, match="undefined on some rows"):
        kanphys.fit(RISE, "y", model="a*log(x - 1)")
