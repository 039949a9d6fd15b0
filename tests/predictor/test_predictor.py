import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.optimize import approx_fprime
from sklearn.ensemble import HistGradientBoostingRegressor

from kanphys.clock import Clock
from kanphys.predictor.inner_layer import WarpedProcess
from kanphys.predictor.modes import Drift
from kanphys.predictor.network import splines, spread_knots, widened
from kanphys.predictor.training import train_kan, update_kan
from kanphys.tables.metrics import score

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)
VALUES = st.lists(st.floats(-1e6, 1e6).map(lambda each: round(each, 3)), min_size=2, max_size=60, unique=True)


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def r2(predictor, x, y):
    return score(y, predictor.predict(x)).r2


@SEEDED
@given(VALUES)
def test_the_splines_are_scipys(values):
    knots = np.sort(values)
    x = np.linspace(knots[0], knots[-1], 23)
    expected = BSpline.design_matrix(x, np.r_[knots[0], knots, knots[-1]], 1).toarray()
    assert splines(x[:, None], [knots]).toarray() == pytest.approx(expected, abs=1e-6)


@SEEDED
@given(VALUES, st.floats(-1e7, 1e7), st.integers(1, 20))
def test_a_wider_grid_keeps_every_knot(values, goal, most):
    knots = spread_knots(np.array(values), 8)
    wider = widened(knots, goal, goal, most)
    assert (knots[0], knots[-1]) == (min(values), max(values))
    assert np.isin(knots, wider).all() and wider[0] <= goal <= wider[-1] and len(wider) <= len(knots) + most


@pytest.mark.parametrize("drifting", [False, True])
def test_the_likelihoods_gradient_matches_finite_differences(drifting):
    random = np.random.default_rng(0)
    separations = Drift(random.random(30)).separations() if drifting else None
    limit = WarpedProcess(random.random((30, 2, 3)), random.normal(size=(2, 3)), random.normal(size=30), separations)
    free = 0.3 * random.normal(size=4 + 3 * 2 + 6)
    assert limit.negative_log_posterior(free)[1] == pytest.approx(
        approx_fprime(free, lambda each: limit.negative_log_posterior(each)[0]), abs=1e-4
    )


def test_it_beats_boosting_on_friedmans_function_and_its_band_holds():
    random = np.random.default_rng(0)
    x, new = random.random((2, 400, 8))
    y, truth = friedman(x) + random.normal(0, 0.5, 400), friedman(new)
    predictor = train_kan(x, y, 0, Clock())
    boosted = score(truth, HistGradientBoostingRegressor().fit(x, y).predict(new)).r2
    assert 1 - r2(predictor, new, truth) < (1 - boosted) / 10
    assert 0.9 < np.mean(np.abs(truth + random.normal(0, 0.5, 400) - predictor.predict(new)) < predictor.band) < 0.99


def test_noise_is_not_learned():
    random = np.random.default_rng(1)
    predictor = train_kan(random.random((300, 4)), random.normal(size=300), 0, Clock())
    assert np.std(predictor.predict(random.random((500, 4)))) < 0.25


def test_a_second_product_is_found_in_a_table_of_objects_by_hours():
    random = np.random.default_rng(0)
    weather, objects = random.random((40, 2)), random.random((30, 1))
    by_hour, by_object = random.normal(size=(40, 2)), random.normal((1, 0), (0.1, 0.5), (30, 2))
    x = np.hstack([np.repeat(weather, 30, axis=0), np.tile(objects, (40, 1))])
    y, held = (by_hour @ by_object.T).ravel(), random.random(1200) < 0.2
    assert r2(train_kan(x[~held], y[~held], 0, Clock()), x[held], y[held]) > 0.98


def test_beyond_its_grid_it_follows_the_trend():
    random = np.random.default_rng(0)
    x, far = random.random((300, 2)), random.uniform(-3, 4, (200, 2))
    predictor = train_kan(x, x @ [2.0, -1.0] + random.normal(0, 0.01, 300), 0, Clock())
    assert r2(predictor, far, far @ [2.0, -1.0]) > 0.99


def test_it_keeps_one_range_while_it_learns_the_next():
    def law(x):
        return np.sin(4 * x[:, 0]) * (1 + x[:, 1])

    random = np.random.default_rng(0)
    first, *later = parts = [random.random((250, 2)) + np.array([shift, 0]) for shift in (0, 1, -1)]
    predictor = train_kan(first, law(first), 0, Clock())
    for x in later:
        predictor = update_kan(predictor, x, law(x), Clock())
    assert min(r2(predictor, x, law(x)) for x in parts) > 0.999


def test_an_input_that_was_constant_can_be_learned_later():
    x = np.column_stack([np.random.default_rng(0).random(200), np.repeat([0.0, 1.0], 100)])
    y = x[:, 0] * (1 + x[:, 1])
    predictor = update_kan(train_kan(x[:100], y[:100], 0, Clock()), x[100:], y[100:], Clock())
    assert r2(predictor, x, y) > 0.999


def test_a_slow_input_gets_no_credit_for_drift():
    random = np.random.default_rng(0)
    times = np.arange(600.0)
    x = np.column_stack([random.random(600), np.sin(times / 170)])
    y = 3 * x[:, 0] + np.cumsum(random.normal(0, 0.1, 600))
    grid = np.column_stack([np.full(50, 0.5), np.linspace(0, 1, 50)])
    naive, wary = (train_kan(x, y, 0, Clock(), drift).predict(grid).std() for drift in (None, Drift(times)))
    assert wary < naive / 2


def test_the_drift_leaves_a_new_input_its_effect():
    random = np.random.default_rng(0)
    hours = np.arange(24.0 * 17)
    x = np.column_stack([random.random(len(hours)), hours // 24 % 7 >= 5])
    y, first = 3 * x[:, 0] - 2 * x[:, 1] + random.normal(0, 0.1, len(hours)), hours < 72
    predictor = train_kan(x[first], y[first], 0, Clock(), Drift(hours[first]))
    predictor = update_kan(predictor, x[~first], y[~first], Clock(), Drift(hours[~first]))
    assert np.diff(predictor.predict(np.array([[0.5, 0], [0.5, 1]]))) == pytest.approx(-2, abs=0.2)
