"""The core against noise of known kinds, and against textbook least squares."""

import numpy as np
import pytest
from scipy import optimize, signal

from kanphys.estimate.candidate import estimate
from kanphys.estimate.model import Observations, Proposal, by_differences
from kanphys.estimate.noise import infer_noise
from kanphys.estimate.select import select

ROWS = 200
GROUPS = np.arange(ROWS) % 10


def drift(rng, memory):
    kept = np.exp(-1 / memory)
    return signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(ROWS + 500))[500:]


NOISES = {
    "constant": lambda rng, f: rng.standard_normal(ROWS),
    "relative": lambda rng, f: 0.05 * f * rng.standard_normal(ROWS),
    "mixed": lambda rng, f: np.hypot(1, 0.08 * f) * rng.standard_normal(ROWS),
    "heavy": lambda rng, f: rng.standard_t(2.5, ROWS),
    "skewed": lambda rng, f: f * (rng.lognormal(-0.18, 0.6, ROWS) - 1),
    "drift": lambda rng, f: drift(rng, 10) + 0.5 * rng.standard_normal(ROWS),
    "groups": lambda rng, f: rng.standard_normal(10)[GROUPS] + 0.5 * rng.standard_normal(ROWS),
    "outliers": lambda rng, f: rng.standard_normal(ROWS) + 100 * rng.standard_normal(ROWS) * (rng.random(ROWS) < 0.02),
}


def polynomial(x, degree, cost=0.0):
    columns = np.vander(x, degree + 1, increasing=True)
    return Proposal(degree, lambda values: (columns @ values, columns), np.ones(degree + 1), cost, degree)


def fitted_line(kind, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.5, 30, ROWS) if kind != "groups" else rng.uniform(3, 27, 10)[GROUPS] + rng.standard_normal(ROWS)
    x = 15 + 5 * drift(rng, 5) if kind == "drift" else x
    y = 1 + 2 * x + NOISES[kind](rng, 1 + 2 * x)
    observations = Observations(y, {"x": x}, groupings={"g": GROUPS} if kind == "groups" else {})
    line = polynomial(x, 1)
    return estimate(Proposal(1, line.model, np.polyfit(x, y, 1)[::-1]), observations)


@pytest.mark.parametrize("kind", NOISES)
def test_intervals_cover_the_true_line(kind):
    fits = [fitted_line(kind, seed) for seed in range(100)]
    covered = [fit.interval(index).holds(truth) for fit in fits for index, truth in enumerate((1.0, 2.0))]
    assert 0.90 <= np.mean(covered) <= 0.99


def test_each_kind_of_noise_is_named():
    noise = {kind: fitted_line(kind, 1).noise for kind in NOISES}
    assert (noise["constant"].kind, noise["constant"].absolute) == ("constant", pytest.approx(1, rel=0.15))
    assert (noise["relative"].kind, noise["relative"].relative) == ("relative", pytest.approx(0.05, rel=0.15))
    assert sum(fitted_line("mixed", seed).noise.kind == "mixed" for seed in range(10)) >= 9
    assert [kind for kind in noise if noise[kind].tails] == ["heavy"]
    assert [kind for kind in noise if noise[kind].skewed] == ["skewed"]
    assert [kind for kind in noise if noise[kind].memory] == ["drift"]
    assert noise["groups"].group == "g"


def test_a_model_gains_nothing_by_nearing_readings_of_zero_without_end():
    rng, x = np.random.default_rng(0), np.linspace(-1, 3, ROWS)
    observations = Observations(np.maximum(x, 0) * (1 + 0.1 * rng.standard_normal(ROWS)), {"x": x})
    near, nearer = (infer_noise(observations, np.where(x > 0, x, tail * np.exp(x))).misfit for tail in (1e-6, 1e-60))
    assert nearer == pytest.approx(near, abs=1)


def test_on_a_large_grid_the_pattern_is_that_of_adjacent_rows():
    rng, (place, time) = np.random.default_rng(0), np.mgrid[:60, :ROWS].reshape(2, -1)
    residuals = np.concatenate([drift(rng, 5) for _ in range(60)])
    scatter = infer_noise(Observations(residuals, {"place": place, "time": time}), np.zeros(len(time)))
    assert scatter.pattern == pytest.approx(np.exp(-1 / 5), abs=0.03)


def test_a_wrong_model_cannot_pass_its_misfit_off_as_vast_offsets():
    rng, (mass, frequency) = np.random.default_rng(0), np.mgrid[:6, :16].reshape(2, -1)
    x = 2.0 ** (mass + frequency / 3)
    y = 13 + 20 * np.log10(x) + rng.standard_normal(6)[mass] + rng.standard_normal(len(x))
    power = Proposal(None, by_differences(lambda values: values[0] * x ** values[1]), np.array([20.0, 0.2]))
    fit = estimate(power, Observations(y, {"x": x}, groupings={"mass": mass}))
    assert fit.noise.scale(fit.predicted).mean() < 2 * np.std(fit.residuals)


@pytest.mark.parametrize("seed", range(3))
def test_offsets_of_sensors_do_not_hide_which_model_follows_each_of_them(seed):
    rng, (sensor, time) = np.random.default_rng(seed), np.mgrid[:8, :60].reshape(2, -1)
    y = 5 + 20 * np.exp(-time / 20) + rng.standard_normal(8)[sensor] + 0.05 * rng.standard_normal(len(time))
    forms = {
        "decay": (lambda values: values[0] + values[1] * np.exp(-time / values[2]), [5, 20, 20], 30),
        "hyperbola": (lambda values: values[0] / (values[1] + time), [450, 17], 15),
    }
    proposals = [
        Proposal(name, by_differences(model), np.array(start, float), cost)
        for name, (model, start, cost) in forms.items()
    ]
    observations = Observations(y, {"sensor": sensor, "time": time}, groupings={"sensor": sensor})
    assert select(proposals, observations).choice.form == "decay"


def test_two_models_that_each_win_under_the_others_noise_are_equal_rivals():
    rng = np.random.default_rng(2)
    x = rng.permutation(np.geomspace(1, 30, 60))
    y = (1 + x + 0.1 * x**2) * (1 + 0.2 * rng.standard_normal(60))
    proposals = [
        Proposal("power", by_differences(lambda values: values[0] * x ** values[1]), np.array([1, 1.3]), 10),
        Proposal("square", by_differences(lambda values: values[0] + values[1] * x**2), np.array([5, 0.13]), 10),
    ]
    selection = select(proposals, Observations(y, {"x": x}))
    assert {candidate.form for candidate, _ in selection.ranking} == {"power", "square"}
    assert [weight for _, weight in selection.rivals] == [0.5]


def test_peaks_are_kept_and_their_total_with_them():
    fit = fitted_line("skewed", 2)
    assert not fit.outliers.any()
    assert fit.predicted.sum() == pytest.approx(fit.observations.measured.sum(), rel=1e-3)


@pytest.mark.parametrize("is_stated", [False, True])
def test_plain_noise_gives_scipys_values_and_covariance(is_stated):
    rng = np.random.default_rng(0)
    x, sigma = np.linspace(0, 4, 30), np.linspace(0.05, 0.2, 30) if is_stated else None

    def decay(x, a, k):
        return a * np.exp(-k * x)

    y = decay(x, 3, 0.7) + 0.04 * rng.standard_normal(30)
    values, covariance = optimize.curve_fit(decay, x, y, sigma=sigma, absolute_sigma=is_stated)
    model = by_differences(lambda values: decay(x, *values))
    fit = estimate(Proposal(None, model, np.array([2.9, 0.75])), Observations(y, {"x": x}, sigma=sigma))
    assert fit.values == pytest.approx(values, rel=1e-5)
    assert fit.covariance == pytest.approx(covariance, rel=1e-3)


def test_the_true_degree_is_chosen_and_leads_up_the_front():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 60)
    y = 1 + x - 2 * x**2 + 0.1 * rng.standard_normal(60)
    selection = select([polynomial(x, degree, 5.0 * degree) for degree in range(7)], Observations(y, {"x": x}))
    assert selection.choice.form == 2
    assert [each.form for each in selection.front][:3] == [0, 1, 2]
    assert all(rival.form > 2 and weight < 0.5 for rival, weight in selection.rivals)
