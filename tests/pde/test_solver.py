"""The solver against exact solutions."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from pde_problems import spec_of
from scipy.optimize import curve_fit

from kanphys.clock import Clock
from kanphys.pde.field import SolutionField
from kanphys.pde.pinn.plan import PLANS
from kanphys.pde.solution import Readings, SolveOptions, SolveResult
from kanphys.pde.solver import solve_problem
from kanphys.tasks.solve.job import load_problem

SQUARE = {"x": (0, 1), "y": (0, 1)}
SINE_DECAY = ({"x": (0, 1), "t": (0, 1)}, "t = 0: u = sin(pi*x)", "x = 0: u = 0", "x = 1: u = 0")
HEAT = spec_of("u_t = 0.1*u_xx", *SINE_DECAY, exact="exp(-0.1*pi**2*t)*sin(pi*x)")
PROBLEMS = {
    "fin in millimetres": spec_of(
        "u_xx = 1e4*u", {"x": (0, 0.02)}, "x = 0: u = 80", "x = 0.02: u_x + 100*u = 0", exact="80*exp(-100*x)"
    ),
    "initial velocity": spec_of(
        "u_tt + 400*u = 0", {"t": (0, 1)}, "t = 0: u = 0", "t = 0: u_t = 20", exact="sin(20*t)"
    ),
    "mixed derivative": spec_of(
        "u_xx + u_xy + u_yy = 3*exp(x + y)",
        SQUARE,
        *(f"{at}: u = exp(x + y)" for at in ("x = 0", "x = 1", "y = 0")),
        "y = 1: u_y = u",
        exact="exp(x + y)",
    ),
    "two temperatures at a corner": spec_of(
        "u_xx + u_yy = 0",
        SQUARE,
        *("x = 0: u = 1", "y = 0: u = 0", "x = 1: u = 2*atan(y)/pi", "y = 1: u = 1 - 2*atan(x)/pi"),
        exact="2*atan(y/x)/pi",
    ),
    "periodic and semi-infinite": spec_of(
        "u_t = pi*u_xx",
        {"x": (0, math.inf), "t": (0, 1)},
        *("x = 0: u = cos(2*pi*t)", "x = inf: u = 0"),
        exact="exp(-x)*cos(2*pi*t - x)",
        periodic=["t"],
        view={"x": (0, 4)},
    ),
    "three coordinates": spec_of(
        "u_t + u_x + u*u_y = 0",
        SQUARE | {"t": (0, 1)},
        *("t = 0: u = y", "x = 0: u = y/(1 + t)", "y = 0: u = 0"),
        exact="y/(1 + t)",
    ),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def solved(spec, readings=None, earlier=None, clock=None, **options):
    options = SolveOptions(**{"device": "cpu", "threads": 1, "method": "network"} | options)
    return solve_problem("test", spec, options, clock or Clock(), readings, earlier)


@pytest.mark.parametrize("name", PROBLEMS)
def test_exact_solutions_are_met(name):
    result = solved(PROBLEMS[name], tolerance=3e-5, steps=100)
    assert result.stopped == "converged"
    assert result.relative_l2 < 2e-4
    assert result.solved


@pytest.mark.parametrize("name", ["case2", "black-scholes"])
def test_a_step_and_a_kink_are_resolved(name):
    result = solved(load_problem(name)[1], steps=40)
    assert result.relative_l2 < 5e-5
    assert result.solved
    assert result.error < 5 * result.max_error


def test_an_estimate_and_its_error_match_a_fit_of_the_closed_form():
    def law(points, alpha):
        return np.exp(-alpha * np.pi**2 * points[:, 1]) * np.sin(np.pi * points[:, 0])

    generator = np.random.default_rng(0)
    points = generator.random((200, 2))
    values = law(points, 0.1) * (1 + 0.01 * generator.standard_normal(200))
    (expected,), ((variance,),) = curve_fit(law, points, values, [0.3])
    spec = spec_of("u_t = alpha*u_xx", *SINE_DECAY, parameters={"alpha": {"guess": 0.5}})
    result = solved(spec, Readings(points, values[:, None]))
    assert result.stopped == "converged"
    assert result.parameters["alpha"].value == pytest.approx(expected, abs=0.1 * math.sqrt(variance))
    assert result.parameters["alpha"].stderr == pytest.approx(math.sqrt(variance), rel=0.03)


def test_a_parameter_that_the_data_cannot_see_is_reported():
    spec = spec_of("k*u_xx = 0", {"x": (0, 1)}, "x = 0: u = 0", "x = 1: u = 1", parameters={"k": {"guess": 2}})
    x = np.linspace(0, 1, 20)
    result = solved(spec, Readings(x[:, None], (x + 0.01 * np.sin(40 * x))[:, None]), steps=32)
    assert any("do not determine k" in warning for warning in result.warnings)


def test_a_problem_without_a_solution_is_reported():
    spec = spec_of("u_x = 1", {"x": (0, 1)}, "x = 0: u = 0", "x = 0: u = 1")
    result = solved(spec, steps=16)
    assert result.stopped == "budget"
    assert not result.solved
    assert "did not converge" in result.warnings[0]


def test_the_seed_decides_and_the_exact_solution_does_not():
    state = torch.get_rng_state()
    first = solved(HEAT, steps=9)
    assert solved(HEAT.model_copy(update={"exact": "x"}), steps=9).network == first.network
    assert solved(HEAT, steps=9, seed=1).network != first.network
    assert torch.equal(torch.get_rng_state(), state)


def test_a_stalled_network_grows_within_the_budget(monkeypatch):
    monkeypatch.setitem(PLANS, "cpu", replace(PLANS["cpu"], width=2, hidden=2, points=200, budget=6e9))
    result = solved(HEAT)
    assert result.stopped == "budget"
    assert result.network.width > 2
    assert result.relative_l2 < 1e-3


def test_adam_descends_and_the_penalties_ascend():
    result = solved(HEAT, optimizer="adam", steps=400)
    assert result.relative_l2 < 0.1 * result.history[0].error
    assert min(result.history[-1].sigma) > max(result.history[0].sigma)


def test_an_interrupted_run_resumes_from_its_best_weights():
    clock = Clock(report=lambda progress: progress.best.startswith("step 16") and clock.interrupt.set())
    stopped = solved(HEAT, clock=clock)
    assert (stopped.stopped, stopped.steps) == ("interrupted", 16)
    resumed = solved(HEAT, earlier=SolveResult.model_validate_json(stopped.model_dump_json()), steps=16)
    assert resumed.steps == 32
    assert resumed.history[len(stopped.history)].error == pytest.approx(stopped.history[-1].error)
    assert resumed.relative_l2 < stopped.relative_l2 / 3


@needs_gpu
@pytest.mark.parametrize(("first", "second"), [("auto", "cpu"), ("cpu", "cuda")])
def test_a_solution_moves_between_devices(first, second):
    trained = solved(HEAT, device=first, steps=24)
    assert trained.device == {"auto": "cuda"}.get(first, first)
    saved = SolveResult.model_validate_json(trained.model_dump_json())
    solution = SolutionField.of(saved)
    points = np.random.default_rng(0).random((50, 2))
    np.testing.assert_allclose(solution(points), solution.exact(points), atol=2 * trained.max_error)
    resumed = solved(HEAT, earlier=saved, device=second, steps=1, threads=None)
    assert resumed.device == second
    assert resumed.history[len(saved.history)].error == pytest.approx(saved.history[-1].error, rel=1e-6)


@needs_gpu
@pytest.mark.parametrize("options", [{"optimizer": "adam", "steps": 400}, {"loss": "gradient", "steps": 32}])
def test_other_optimisers_and_losses_run_on_a_gpu(options):
    assert solved(HEAT, device="cuda", **options).relative_l2 < 0.05


@needs_gpu
def test_parameters_are_estimated_on_a_gpu():
    points = np.random.default_rng(0).random((100, 2))
    values = np.exp(-0.1 * np.pi**2 * points[:, 1]) * np.sin(np.pi * points[:, 0])
    spec = spec_of("u_t = alpha*u_xx", *SINE_DECAY, parameters={"alpha": {"guess": 0.3}})
    result = solved(spec, Readings(points, values[:, None]), device="cuda", steps=56)
    assert result.parameters["alpha"].value == pytest.approx(0.1, rel=1e-4)
