import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from kanphys.clock import Clock
from kanphys.predictor.baselines import Boosting, Mlp, Network
from kanphys.predictor.learners import Linear, Rows, Settings, stop_early
from kanphys.predictor.pykan import Pykan
from kanphys.tasks.compare.trial import figures

SETTINGS = Settings(0, Clock())


def saddle(count, seed=0):
    inputs = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return Rows(1000 * inputs + 5000, 300 * inputs[:, 0] * inputs[:, 1] + 20)


def r2(model, rows):
    return metrics.r2_score(rows.target, model.predict(rows.inputs))


def test_the_mlp_takes_the_steps_of_torch():
    random = np.random.default_rng(0)
    ours = Network(7, random)
    layers = [torch.nn.Linear(*shape) for shape in [(7, 64), (64, 32), (32, 1)]]
    for layer, (matrix, bias) in zip(layers, ours.layers, strict=True):
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
    theirs = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    adam, start = torch.optim.Adam(theirs.parameters(), lr=1e-3), ours.weights.copy()
    for _ in range(30):
        inputs = random.standard_normal((32, 7), dtype=np.float32)
        target = np.sin(inputs[:, :1]) * inputs[:, 1:2]
        ours.step(inputs, target)
        adam.zero_grad()
        torch.nn.functional.mse_loss(theirs(torch.tensor(inputs)), torch.tensor(target)).backward()
        adam.step()
    assert np.abs(ours.weights - start).max() > 0.02
    for layer, (matrix, bias) in zip(layers, ours.layers, strict=True):
        np.testing.assert_allclose(matrix.T, layer.weight.detach(), atol=1e-5)
        np.testing.assert_allclose(bias, layer.bias.detach(), atol=1e-5)


@pytest.mark.parametrize("learner", [Mlp, Boosting])
def test_a_rival_learns_a_saddle_and_goes_on_learning(learner):
    model, fresh = learner(SETTINGS), saddle(500, seed=9)
    assert model.learn(saddle(200))
    at_first = r2(model, fresh)
    assert model.learn(saddle(600, seed=1))
    assert r2(model, fresh) > max(at_first, 0.93)


def test_the_plane_learnt_in_parts_is_the_plane_of_all_rows():
    rows, model = saddle(90), Linear(SETTINGS)
    for part in np.array_split(np.arange(90), 3):
        model.learn(rows[part])
    whole = LinearRegression().fit(rows.inputs, rows.target)
    np.testing.assert_allclose(model.predict(rows.inputs), whole.predict(rows.inputs), rtol=1e-9)


def test_pykan_is_the_published_network_and_says_when_its_steps_ran_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model, state = Pykan(Settings(0, Clock(), steps=2)), torch.get_rng_state()
    assert not model.learn(saddle(300))
    assert r2(model, saddle(200, seed=1)) > 0.95
    assert [tuple(layer.coef.shape) for layer in model.network.act_fun] == [(2, 20, 20), (20, 1, 20)]
    assert (list(tmp_path.iterdir()), capsys.readouterr()) == ([], ("", ""))
    assert torch.equal(state, torch.get_rng_state())


def test_early_stopping_returns_the_best_weights():
    errors, weights = [5, 3, 4, np.nan, 4, 1], [-1]

    def step():
        weights[0] += 1
        return True

    assert stop_early(step, lambda: errors[weights[0]], weights, steps=6, patience=3) == ([1], True)


def test_validation_rows_of_a_series_share_no_time_with_the_fitted_ones():
    rows = saddle(1000)
    fitted, validation = Rows(rows.inputs, rows.target, np.repeat(np.arange(100.0), 10)).for_early_stopping(0)
    assert (len(fitted), len(validation)) == (800, 200)
    assert not set(fitted.order // 10) & set(validation.order // 10)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(3, 50), st.floats(-50, 50))
def test_figures_agree_with_scikit_learn_and_scipy(seed, count, level):
    measured, predicted = level + np.random.default_rng(seed).standard_normal((2, count))
    found = figures(measured, predicted)
    assert found["r2"] == pytest.approx(metrics.r2_score(measured, predicted))
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(measured, predicted))
    assert found["mape"] == pytest.approx(metrics.mean_absolute_percentage_error(measured, predicted))
    assert found["pearson_r"] == pytest.approx(pearsonr(measured, predicted).statistic)


def test_figures_by_hand():
    found = figures(np.array([100.0, -100, 0, 0]), np.array([60.0, -100, 0, 8]))
    assert (found["mape"], found["smape"]) == pytest.approx((0.2, (0.5 + 2) / 4))
    assert (found["underestimation"], found["underestimated"]) == (8, 0.25)
