"""What the solver reads from a problem before it trains."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pde_problems import problem_of

from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import call, symbol
from kanphys.pde.pinn.collocation import bind, draw, sobol_shares, squeezed, stretched
from kanphys.pde.pinn.embedding import embed
from kanphys.pde.problem import Axis, Equation
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import exact_field
from kanphys.tasks.cases.source import load_source
from kanphys.tasks.solve.job import load_problem

SLAB = {"x": (0, 1), "t": (0, 1)}


def exact(name, points):
    return exact_field(load_problem(name)[1], {})(np.array(points, dtype=float))


def test_the_references_give_published_values():
    assert exact("burgers", [[0.5, 0.5]]) == pytest.approx(-0.5927695344020513, abs=1e-13)
    # The textbook call: S = K = 100, r = 5 %, a volatility of 20 %, one year.
    assert exact("black-scholes", [[100, 0]]) == pytest.approx(10.4506, abs=5e-5)


def test_case3_temperature_gives_the_flow_of_the_transfer_matrix():
    table = load_source("case3").table
    hours = table.column("t").values
    surface = exact("case3", np.column_stack([np.full_like(hours, 0.24), hours]))
    np.testing.assert_allclose(8.7 * (surface - 26), table.column("q").values, atol=1e-9)


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_every_operator_works_on_the_unknown(operator):
    node = call(operator.name, *[symbol("u"), symbol("x")][: operator.arity])
    problem = problem_of("u_x = 0", {"x": (0, 1)}, "x = 0: u = 0")
    x, u = np.array([0.2, 0.7]), np.array([0.6, 0.3])
    values = bind(problem, Equation("", node, node), torch.tensor(x[:, None]))(
        torch.tensor(u).expand(2, -1), torch.zeros(2, 0)
    )
    np.testing.assert_allclose(values, evaluate(node, {"x": x, "u": u}), rtol=1e-14)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(cycles=st.floats(1.5, 30), phase=st.floats(0, 6), length=st.floats(1e-3, 1e4))
def test_a_source_shows_its_frequency(cycles, phase, length):
    frequency = 2 * math.pi * cycles / length
    source = f"u_xx = sin({frequency!r}*x + {phase!r}) + x/{length!r}"
    problem = problem_of(source, {"x": (0, length)}, "x = 0: u = 0", f"x = {length!r}: u = 0")
    assert embed(problem, None).waves[0] == pytest.approx((frequency,), rel=1e-3)


def test_a_wave_equation_carries_initial_modes_into_time():
    conditions = "t = 0: u = sin(pi*x) + sin(4*pi*x)/2", "t = 0: u_t = 0", "x = 0: u = 0", "x = 1: u = 0"
    waves = embed(problem_of("u_tt = 9*u_xx", SLAB, *conditions), None).waves
    assert waves[1] == pytest.approx((3 * math.pi, 12 * math.pi), rel=1e-3)


@pytest.mark.parametrize(
    ("initial", "left", "expected"),
    [
        ("sin(pi*x)", "u = 0", {}),
        ("sin(pi*x)", "u = 1", {0: 0}),
        ("sin(pi*x)", "u_x = u", {0: 1}),
        ("sin(pi*x)", "u = t", {0: 2}),
        ("Min(2*x, 1 - x)", "u = 0", {1 / 3: 1}),
    ],
)
def test_corners_are_found_where_conditions_disagree(initial, left, expected):
    problem = problem_of("u_t = u_xx", SLAB, f"t = 0: u = {initial}", f"x = 0: {left}", "x = 1: u = 0")
    found = {round(corner.centre[0], 12): corner.order for corner in embed(problem, None).corners}
    assert found == {round(place, 12): order for place, order in expected.items()}


def test_scales_follow_the_units():
    embedding = embed(read_problem(load_problem("case2")[1]), None)
    assert (embedding.offset, embedding.scale) == pytest.approx((30, 10))
    assert embedding.corners[0].rate == pytest.approx(2.5e-6)


@pytest.mark.parametrize("ends", [(2, 5), (2, math.inf), (-math.inf, 5), (-math.inf, math.inf)])
def test_squeezing_a_coordinate_undoes_its_stretching(ends):
    axis, shares = Axis("x", *ends, view=(2, 5), periodic=False), torch.linspace(0.01, 0.99, 9, dtype=torch.float64)
    torch.testing.assert_close(squeezed(axis, stretched(axis, shares)), shares)


def test_weighted_points_from_a_density_still_integrate():
    density = 0.2 + torch.rand(7, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) ** 3
    points, values = draw(density, sobol_shares(2, 2**14, seed=0))
    assert float((points[:, 0] * points[:, 1] ** 2 / values).mean()) == pytest.approx(1 / 6, rel=3e-3)
    assert float((points[:, 0] < 1 / 7).double().mean()) == pytest.approx(
        float(density[0].sum() / density.sum()), rel=1e-2
    )
