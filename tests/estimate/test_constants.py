import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, signal, stats

from kanphys.estimate.candidate import estimate
from kanphys.estimate.constants import Constants, fit_constants
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.rounding import round_constants
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, call, constant, constants, symbol

x = symbol("x")
X = np.linspace(0, 1, 200)
NOISE = np.random.default_rng(0).standard_normal(200)
LINE = constant(1) + constant(1) * x


def uncertainty(formula, inputs, target, **observed):
    free = Constants(formula)
    proposal = Proposal(formula, lambda values: free.linearize(values, inputs or {"": target}), free.values)
    return estimate(proposal, Observations(target, inputs, **observed), steps=0)


def test_a_line_and_its_errors_match_linear_regression():
    y = 3 - 2 * X + 0.1 * NOISE
    line, expected = fit_constants(LINE, {"x": X}, y), stats.linregress(X, y)
    assert constants(line) == pytest.approx([expected.intercept, expected.slope], rel=1e-10)
    assert uncertainty(line, {"x": X}, y).stderr == pytest.approx([expected.intercept_stderr, expected.stderr])


def test_a_weighted_curve_and_its_covariance_match_scipy():
    sigma = 0.01 + 0.1 * X
    y = 5 * np.exp(-3 * X) + sigma * NOISE
    values, covariance = optimize.curve_fit(lambda x, a, b: a * np.exp(b * x), X, y, [5, -3], sigma)
    curve = fit_constants(constant(1) * call("exp", constant(-1) * x), {"x": X}, y, 1 / sigma)
    assert constants(curve) == pytest.approx(values, rel=1e-6)
    # Stated far too small, so that the rows set the scale, as they do in SciPy.
    assert uncertainty(curve, {"x": X}, y, sigma=sigma / 10).covariance == pytest.approx(covariance, rel=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(-30, 30), st.integers(-30, 30))
def test_the_scales_of_the_columns_do_not_matter(input_exponent, target_exponent):
    wide, tall = 10.0**input_exponent, 10.0**target_exponent
    start = constant(tall) * call("exp", constant(-1 / wide) * x)
    curve = fit_constants(start, {"x": wide * X}, 5 * tall * np.exp(-3 * X))
    assert np.divide(constants(curve), [tall, 1 / wide]) == pytest.approx([5, -3], rel=1e-9)


def test_rows_of_weight_zero_are_ignored_even_where_the_formula_is_undefined():
    curve = fit_constants(constant(1) * call("log", x), {"x": X}, 2 * np.log(X + (X == 0)), 1.0 * (X > 0))
    assert constants(curve) == pytest.approx([2])


def test_redundant_constants_are_not_determined_and_leave_the_others_their_errors():
    y = 3 - 2 * X + 0.1 * NOISE
    line = fit_constants(constant(1) + constant(1) * constant(-1) * x, {"x": X}, y)
    stderr = uncertainty(line, {"x": X}, y).stderr
    assert stderr == pytest.approx([stats.linregress(X, y).intercept_stderr, np.inf, np.inf])


def test_constants_of_one_name_are_one_constant():
    a = Node("constant", value=1.0, name="a")
    assert constants(fit_constants(a * x + a * a, {"x": X}, 3 * X + 9)) == pytest.approx([3, 3, 3])


def test_correlated_residuals_widen_the_errors_as_theory_says():
    series = signal.lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal(20_000))
    mean = fit_constants(constant(1), {}, series)
    stderr = uncertainty(mean, {}, series, is_series=True).stderr
    assert stderr == pytest.approx([1 / (1 - 0.8) / np.sqrt(20_000)], rel=0.05)


def test_exact_data_keep_six_digits():
    inputs, y = {"x": 0.24 * X}, 20 + 20 * X
    assert to_text(round_constants(fit_constants(LINE, inputs, y), inputs, y)) == "20 + 83.3333*x"


@pytest.mark.parametrize("offset", [0, 1e3, 1e8])
@pytest.mark.parametrize("noise", [0, 0.01, 1])
def test_rounding_keeps_the_fit_even_where_terms_cancel(offset, noise):
    inputs, y = {"x": X + offset}, np.pi * X + np.e + noise * NOISE
    line = fit_constants(LINE, inputs, y)
    before, after = (np.linalg.norm(evaluate(each, inputs) - y) for each in (line, round_constants(line, inputs, y)))
    assert after <= 1.001 * before + 1e-5 * np.linalg.norm(y - y.mean())
