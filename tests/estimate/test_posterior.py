from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import fft, signal, stats

from kanphys.estimate.least_squares import levenberg_marquardt
from kanphys.estimate.noise import Noise
from kanphys.estimate.posterior import PROFILE_DOF, Channel, Posterior, profile_interval


@dataclass(frozen=True)
class Linear:
    by_parameter: np.ndarray
    by_coefficient: np.ndarray

    def predict(self, parameters):
        return self.by_parameter @ parameters, self.by_coefficient

    def jacobian(self, parameters, coefficients):
        return self.by_parameter


def two_channels(seed, rows=100):
    """A drifting series, and a white one in units a thousand times as large. Then the true parameters."""
    rng, waves = np.random.default_rng(seed), np.sin(np.outer(np.arange(rows), [0.05, 0.3, 0.11, 0.7]) + 1)
    columns, truth = np.vstack([waves, 1000 * waves[:, ::-1]]), rng.standard_normal(4)
    drift = signal.lfilter([0.6], [1, -0.8], rng.standard_normal(2 * rows))[rows:]
    measured = columns @ truth + np.r_[0.2 * drift, 500 * rng.standard_normal(rows)]
    channels = tuple(Channel(part, Noise(absolute=part.std()), 1e-6) for part in np.split(measured, 2))
    return Posterior(Linear(columns[:, :2], columns[:, 2:]), channels, np.zeros(2)), truth[:2]


def test_a_linear_model_has_the_exact_gaussian_posterior_and_evidence():
    fit = two_channels(0)[0].settled(2)
    columns = np.hstack([fit.model.by_parameter, fit.widening * fit.model.by_coefficient])
    cosines, noise = fft.dct(np.eye(100), axis=0, norm="ortho"), np.zeros((200, 200))
    for rows, channel in zip((slice(100), slice(100, 200)), fit.channels, strict=True):
        noise[rows, rows] = cosines.T * channel.deviations**2 @ cosines
    measured = np.concatenate([channel.measured for channel in fit.channels])
    covariance = np.linalg.inv(columns.T @ np.linalg.solve(noise, columns) + np.eye(4))
    assert fit.parameters == pytest.approx((covariance @ columns.T @ np.linalg.solve(noise, measured))[:2])
    assert fit.covariance == pytest.approx(covariance[:2, :2])
    marginal = stats.Covariance.from_cholesky(np.linalg.cholesky(noise + columns @ columns.T))
    assert fit.log_evidence == pytest.approx(stats.multivariate_normal(cov=marginal).logpdf(measured))
    found = profile_interval([fit], 1)
    assert found.high - found.value == pytest.approx(stats.t.ppf(0.975, PROFILE_DOF) * found.stderr, rel=1e-3)

    bias = np.linspace(0, 1, 200)[:, None]
    assert fit.evidence_for(bias)[0] == pytest.approx(replace(fit, biases=bias).log_evidence - fit.log_evidence)
    assert fit.influence(bias) == pytest.approx((covariance @ columns.T @ np.linalg.solve(noise, bias))[:2])


def test_each_channel_gets_its_own_noise_and_the_intervals_cover():
    fits = [(fit.settled(3), truth) for fit, truth in map(two_channels, range(100))]
    noises = [[(channel.noise.absolute, channel.noise.shared) for channel in fit.channels] for fit, _ in fits]
    drifting, white = np.median(noises, axis=0)
    assert (drifting[0], white[0]) == pytest.approx((0.2, 500), rel=0.15)
    assert drifting[1] > 0.8
    assert white[1] < 0.4
    assert np.mean([profile_interval([fit], 0).holds(truth[0]) for fit, truth in fits]) > 0.9


def test_an_outlier_is_found_and_moves_nothing():
    clean = two_channels(1)[0]
    first, second = clean.channels
    spiked = replace(clean, channels=(replace(first, measured=first.measured + 20 * (np.arange(100) == 40)), second))
    clean, spiked = (fit.settled(3).without_outliers() for fit in (clean, spiked))
    assert clean.outliers is None
    assert list(np.flatnonzero(spiked.outliers)) == [40]
    assert spiked.parameters == pytest.approx(clean.parameters, abs=0.02)


def test_a_refused_step_costs_no_jacobian_and_none_exceeds_the_radius():
    tried, accepted = [], []

    def rosenbrock(point):
        def jacobian():
            accepted.append(point)
            return np.array([[-20 * point[0], 10], [-1, 0]])

        tried.append(point)
        return np.array([10 * (point[1] - point[0] ** 2), 1 - point[0]]), jacobian

    assert levenberg_marquardt(rosenbrock, np.array([-1.2, 1]), 100, radius=0.8) == pytest.approx([1, 1])
    assert len(accepted) < len(tried)
    assert np.linalg.norm(np.diff(accepted, axis=0), axis=1).max() <= 0.8
