import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from kanphys.estimate.baselines import boosting, linear
from kanphys.estimate.verdict import has_pattern, judge

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 3, (1500, 4)) * [1, 1, 1, 1e9]
NOISE = RNG.standard_normal(1500)
Y = X[:, 0] * np.sin(2 * X[:, 1]) / X[:, 2] + 0.2 * NOISE


def test_the_plane_matches_scikit_learn():
    expected = LinearRegression().fit(X[:1000] / X[0], Y[:1000]).predict(X[1000:] / X[0])
    assert linear(X[:1000], Y[:1000], X[1000:]) == pytest.approx(expected)


def test_the_trees_are_as_good_as_scikit_learns():
    expected = HistGradientBoostingRegressor().fit(X[:1000], Y[:1000]).score(X[1000:], Y[1000:])
    assert r2_score(Y[1000:], boosting(X[:1000], Y[:1000], X[1000:])) == pytest.approx(expected, abs=0.02)


def test_a_pattern_is_found_along_an_input_but_rarely_in_noise():
    assert has_pattern(NOISE + np.sin(4 * X[:, 2]), X.T)
    assert has_pattern(NOISE + 1, X.T)
    assert sum(has_pattern(RNG.standard_normal(200), X[:200].T) for _ in range(200)) <= 3


@pytest.mark.parametrize(
    ("error", "held_error", "patterned", "verdict"),
    [
        (1e-7, 1e-7, True, "exact"),
        (0.05, 0.05, False, "good"),
        (0.05, 0.05, True, "approximate"),
        (1e-7, 1e-3, False, "approximate"),
        (0.05, 0.5, False, "fails-held-out"),
        (0.05, np.nan, False, "fails-held-out"),
    ],
)
def test_verdicts(error, held_error, patterned, verdict):
    assert judge(Y[:1000], error * NOISE[:1000], Y[1000:], held_error * NOISE[1000:], patterned) == verdict


def test_a_flat_held_out_stretch_is_no_failure_although_its_r2_is_not_positive():
    assert judge(Y[:1000], 0.05 * NOISE[:1000], 0.05 * NOISE[1000:], 0.06 * NOISE[1000:], False) == "good"


def test_a_large_error_that_loses_to_the_held_out_mean_fails_although_it_did_not_grow():
    errors = 0.4 * Y.std() * NOISE
    assert judge(Y[:1000], errors[:1000], 0.2 * Y[1000:], errors[1000:], True) == "fails-held-out"


def test_an_error_that_doubles_but_leaves_a_high_r2_is_approximate():
    errors = 0.15 * Y.std() * NOISE
    assert judge(Y[:1000], errors[:1000], Y[1000:], 2 * errors[1000:], False) == "approximate"
