"""The integrators and the Kalman filter, against exact solutions and textbook recursions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rate_samples import integrate, log_of, system_of, waves, weather

from kanphys.dynamics.differential.kalman import VAGUE, kalman_filter
from kanphys.dynamics.differential.lines import Field, run_field
from kanphys.dynamics.differential.log import averaged, condensed, continuing, noise_levels, spikes
from kanphys.dynamics.differential.system import advance, free_run

LORENZ = {"x": "10*(y - x)", "y": "x*(r - z) - y", "z": "x*y - b*z"}


def test_the_integrator_has_order_four():
    times = np.linspace(0, 2, 11)
    log, system = log_of("x", times, np.zeros((11, 1))), system_of({"x": "-x**2"})
    errors = [
        np.abs(free_run(system, log, np.ones((1, 1)), step)[:, 0] - 1 / (1 + times)).max() for step in (0.1, 0.05)
    ]
    assert errors[0] / errors[1] == pytest.approx(16, rel=0.15)


def test_a_free_run_follows_a_chaotic_system():
    times = np.linspace(0, 4, 401)
    exact = integrate(lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], [2, 8, 12], times)
    found = free_run(system_of(LORENZ, r=28, b=8 / 3), log_of("xyz", times, exact), exact[:1], 0.002)
    np.testing.assert_allclose(found, exact, atol=1e-3)


def test_a_free_run_takes_uneven_steps_and_ends_where_the_solution_does():
    times = np.sort(np.random.default_rng(0).uniform(0, 60, 200))
    outside, heat = weather(times)
    exact = integrate(lambda T, Te, Q: [(Te - T) / 20 + Q / 2500], [19.0], times, (outside, heat))
    log = log_of("T", times, exact, Te=outside, Q=heat)
    np.testing.assert_allclose(
        free_run(system_of({"T": "(Te - T)/20 + Q/2500"}), log, exact[:1], 0.2), exact, atol=1e-4
    )
    blown = free_run(system_of({"T": "T**2"}), log, np.array([[0.1]]), 0.05)[:, 0]
    assert np.isfinite(blown[times < times[0] + 9]).all() and np.isnan(blown[-1])


def test_sensitivities_are_the_derivatives_of_a_step():
    system, starts = system_of(LORENZ, r=28.0, b=2.5), np.array([[2.0, 8, 12]])
    log = log_of("xyz", np.array([0, 0.05]), np.zeros((2, 3)))
    ends, derivatives = advance(system, log, starts, 0.02, ("x", "y", "z", "r", "b"))
    nudged = [advance(system.at(system.values + d[3:]), log, starts + d[:3], 0.02)[0] for d in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(derivatives[0], (np.vstack(nudged) - ends).T / 1e-6, atol=1e-5)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_banded_filter_gives_the_innovations_of_kalmans_recursion(seed):
    rng = np.random.default_rng(seed)
    transitions = np.array([[0.8, 0.15], [0.1, 0.85]]) + 0.02 * rng.standard_normal((40, 2, 2))
    disturbance, readings = np.diag(rng.uniform(0.01, 1, 2)), rng.standard_normal(41)
    state, covariance, expected = np.array([readings[0], 0.0]), np.diag([1.0, VAGUE**2]), []
    for transition, reading in zip(transitions, readings[1:], strict=True):
        state, covariance = transition @ state, transition @ covariance @ transition.T + disturbance
        variance, gain = covariance[0, 0] + 1, covariance[0] / (covariance[0, 0] + 1)
        expected.append((reading - state[0]) / np.sqrt(variance))
        state, covariance = state + gain * (reading - state[0]), covariance - np.outer(gain, covariance[0])
    guesses = np.column_stack([readings, np.zeros(41)])
    kalman = kalman_filter(transitions, disturbance[None], np.array([1.0, VAGUE**2]), np.ones(40, dtype=bool))
    found = kalman.whiten(guesses[1:] - np.einsum("kij,kj->ki", transitions, guesses[:-1]))[:, 0]
    np.testing.assert_allclose(found[1:], expected[1:], atol=1e-4)


def test_the_method_of_lines_gives_a_fading_wave():
    times, places = np.linspace(0, 10, 201), np.linspace(0, 1, 9)
    exact = waves(times, places, 0.1, 0.2)
    field = Field(log_of("abcdefghi", times, exact), places, "u", "x")
    found = run_field(system_of({"u": "0.1*u_xx - 0.2*u_x"}), field, 0.01)
    np.testing.assert_allclose(found[100:], exact[100:], atol=2e-3)


def test_the_method_of_lines_gives_a_front_of_burgers():
    times, places = np.linspace(0, 1.5, 101), np.linspace(-0.5, 1.5, 21)
    exact = 0.5 * (1 - np.tanh((places - 0.5 * times[:, None]) / 0.4))
    field = Field(log_of([*map(str, places)], times, exact), places, "u", "x")
    np.testing.assert_allclose(run_field(system_of({"u": "0.1*u_xx - u*u_x"}), field, 0.002), exact, atol=2e-3)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0.01, 0.3))
def test_the_noise_is_found_without_a_model_on_uneven_steps(seed, sigma):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.01, 0.05, 2000))
    log = log_of("x", times, (np.sin(times) + sigma * rng.standard_normal(2000))[:, None])
    assert noise_levels(log)[0] == pytest.approx(sigma, rel=0.12)


def test_a_gap_and_a_new_group_start_a_run():
    times = np.r_[np.arange(20.0), 100 + np.arange(20.0), np.arange(20.0)]
    assert np.flatnonzero(~continuing(times, np.repeat([0.0, 0, 1], 20))).tolist() == [0, 20, 40]
    assert continuing(np.geomspace(1, 1e4, 80), None)[1:].all()


def test_a_spike_is_told_from_a_step_and_from_the_answer_to_a_pulse():
    readings, pulse = 0.01 * np.random.default_rng(0).standard_normal(200), np.zeros(200)
    readings[[30, 80, 199]] += 1
    readings[120:] += 1
    pulse[80] = 1
    assert np.flatnonzero(spikes(log_of("x", np.arange(200.0), readings[:, None], u=pulse))).tolist() == [30, 199]


def test_a_long_log_is_averaged_only_as_far_as_its_rows_are_alike():
    times = np.arange(40_000.0)
    slow, fast = (log_of("x", times, np.sin(times / period)[:, None]) for period in (2000, 3))
    assert len(condensed(slow, 3000).runs()) == 1 and len(condensed(slow, 3000).times) <= 3000
    assert set(condensed(fast, 3000).steps) == {1.0} and len(condensed(fast, 3000).times) <= 3000
    assert averaged(slow, 3).times[:2].tolist() == [1.0, 4.0]
