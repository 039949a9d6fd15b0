"""The spline solver against exact solutions and the standards, and what it refuses."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pde_problems import problem_of, solved, spec_of
from scipy.interpolate import BSpline
from scipy.optimize import curve_fit
from scipy.special import erfc

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import call, number, symbol
from kanphys.pde.calculus import Program, derivative
from kanphys.pde.field import SolutionField
from kanphys.pde.galerkin.knots import basis, spread
from kanphys.pde.reading import read_problem
from kanphys.pde.scan import features_of
from kanphys.pde.solution import Readings, SolveResult
from kanphys.pde.solver import is_rough
from kanphys.tasks.solve.job import load_problem

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import solve_suite

QUICK = [
    *("boundary layer", "turning point", "heating foil", "hidden peak", "vapour barrier", "radiating fin", "wire"),
    *("lagged pipe", "counterflow", "a minute in a year", "daily showers", "flash that fades", "source out of view"),
    *("two bodies touch", "late step", "hot spot at the start", "moving torch", "fire", "repeated day", "sorption"),
    *("warm lid", "buried cable", "skew anisotropy", "wall corner", "warm face of a cube", "family of fins"),
    "family of soils",
]
LAYERS = [{"x": (0, 0.2), "k": 0.8}, {"x": (0.2, 0.3), "k": 0.04}]
CONDUCTION = "div(k*grad(u)) = 0"


def at(result, *points):
    saved = SolveResult.model_validate_json(result.model_dump_json())
    return SolutionField.of(saved)(np.array(points, dtype=float))


@pytest.mark.parametrize("name", QUICK)
def test_varied_problems_meet_their_references_and_their_estimates(name):
    result, estimated, error = solve_suite.measure(name, "splines")
    assert result.solved
    assert error < 2e-3
    assert error < 2 * estimated + 2e-4


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_symbolic_derivatives_match_differences(operator):
    x = symbol("x")
    node = call(operator.name, *[x * x, number(1) - x][: operator.arity])
    program, places = Program([node, derivative(node, "x")], {}), np.array([0.3, 0.8])
    above, below = (program({"x": places + step})[0] for step in (1e-6, -1e-6))
    np.testing.assert_allclose(program({"x": places})[1], (above - below) / 2e-6, rtol=1e-6, atol=1e-9)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(inner=st.lists(st.integers(1, 99), max_size=8, unique=True), degree=st.integers(1, 4))
def test_the_basis_is_scipys(inner, degree):
    knots = np.sort([0] * (degree + 1) + inner + inner[:1] * (degree - 1) + [100] * (degree + 1)) / 100
    places, count = np.linspace(0.001, 0.999, 37) + 1e-5, len(knots) - degree - 1
    first, *parts = basis(knots, degree, places)
    for order, part in enumerate(parts):
        expected = BSpline(knots, np.eye(count), degree)(places, order)
        np.testing.assert_allclose(spread(first, part, count), expected, atol=1e-10)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    centre=st.floats(1, 8759),
    decades=st.floats(-5, 0),
    shape=st.sampled_from(["exp(-z**2)", "1/(1 + z**2)", "1/cosh(z)", "exp(-Abs(z))", "tanh(z + 1) - tanh(z - 1)"]),
)
@example(centre=24.0, decades=-0.5, shape="1/(1 + z**2)")  # A probe from the start meets it too.
@example(centre=1.933567039688527, decades=-0.5, shape="1/cosh(z)")  # Two functions find it, an ulp apart.
def test_a_narrow_pulse_is_found_wherever_it_is(centre, decades, shape):
    pulse = {"z": f"(t - {centre!r})/{10**decades!r}"}
    problem = problem_of(f"u_t = sin(t/4) + {shape}", {"t": (0, 8760)}, "t = 0: u = 0", definitions=pulse)
    (features,) = features_of(problem, problem.equations, {})
    assert features.peaks
    for place, width in features.peaks.items():
        assert abs(place - centre) < 2 * 10**decades
        assert 0.2 < width / 10**decades < 5


def test_the_network_keeps_its_benchmarks():
    others = (Path(solve_suite.__file__).parent / "problems").glob("*.toml")
    for source in ("helmholtz", "burgers", "klein-gordon", "black-scholes", "case1", "case2", "case3", *others):
        assert not is_rough(read_problem(load_problem(source)[1])), source


def test_iso_10211_case_1():
    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(1, 5) / 4, np.arange(1, 8) / 4))
    n = np.arange(1, 200, 2)[:, None] * np.pi
    exact = (80 / n * np.sin(n * x / 2) * np.sinh(n * y / 2) / np.sinh(n)).sum(axis=0)
    np.testing.assert_allclose(at(solved(load_problem("iso10211-1")[1]), *zip(x, y, strict=True)), exact, atol=1e-3)


def test_iso_10211_case_2():
    result = solved(load_problem("iso10211-2")[1])
    points = np.array([[0, 500, 0, 15, 500, 0, 15, 0, 500], [47.5, 47.5, 41.5, 41.5, 41.5, 36.5, 36.5, 0, 0]]) / 1e3
    np.testing.assert_allclose(at(result, *points.T), [7.1, 0.8, 7.9, 6.3, 0.8, 16.4, 16.3, 16.8, 18.3], atol=0.05)
    assert result.flows == pytest.approx({"inside": 9.49, "outside": -9.49}, abs=0.005)
    plain = 1 / (0.11 + 0.0015 / 230 + 0.04 / 0.029 + 0.006 / 1.15 + 0.06)
    assert result.bridge.psi == pytest.approx(9.49 / 20 - 0.5 * plain, abs=2e-4)
    assert (result.bridge.f_rsi, result.bridge.lowest_at) == (pytest.approx(16.77 / 20, abs=5e-4), {"x": 0, "y": 0})


def test_iso_10211_case_4():
    result = solved(load_problem("iso10211-4")[1])
    assert result.solved
    assert result.flows == pytest.approx({"inside": 0.540, "outside": -0.540}, abs=5e-4)
    assert at(result, (0.5, 0, 0.5)) == pytest.approx(0.805, abs=0.002)
    assert result.bridge.chi == pytest.approx(0.540 - 1 / 2.2, abs=5e-4)


def test_en_15026():
    solution = SolutionField.of(solved(load_problem("en15026")[1], tolerance=0.02))
    days = 86400 * np.repeat([7, 30, 365], 3)
    moisture = solution.columns(np.column_stack([np.tile([0.01, 0.02, 0.05], 3), days]))["w"]
    np.testing.assert_allclose(moisture, [52.4, 43.4, 42.9, 83.1, 53.3, 43.0, 119.7, 106.6, 64.9], atol=0.2)
    heat = solution(np.column_stack([np.tile([0.5, 2, 5], 3), days]))
    np.testing.assert_allclose(heat, [26.64, 20.82, 20.0, 28.35, 24.01, 20.35, 29.54, 28.11, 25.47], atol=0.02)


def test_a_corner_has_a_psi_by_each_kind_of_dimension():
    regions = [{"x": (0, 2), "y": (0, 0.3), "k": 1}, {"x": (0, 0.3), "y": (0, 2), "k": 1}]
    faces = ("x = 0: u = 0", "y = 0: u = 0", "x = 0.3: u = 1", "y = 0.3: u = 1")
    result = solved(spec_of(CONDUCTION, regions, *faces))
    # The shape factor of a corner, by conformal mapping, is 1 - 2 ln 2/π.
    assert result.bridge.psi_internal == pytest.approx(1 - 2 * np.log(2) / np.pi, abs=1e-4)
    assert result.bridge.psi == pytest.approx(result.bridge.psi_internal - 2)
    assert np.isnan(at(result, (1, 1)))


def test_a_later_condition_replaces_part_of_an_earlier_one():
    box = [{"x": (0, 1), "y": (0, 1), "k": 2}]
    faces = ("rest: y = 0: k*u_n = 1", "part: y = 0, 0.2 < x < 0.5: k*u_n = 10*x", "top: y = 1: u = 0")
    flows = solved(spec_of(CONDUCTION, box, *faces)).flows
    assert flows == pytest.approx({"rest": 0.7, "part": 1.05, "top": -1.75})


def test_flows_over_time_are_series():
    soil = {"x": (0, np.inf), "t": (0, 2)}
    spec = spec_of("2*u_t = diff(8*u_x, x)", soil, "t = 0: u = 0", "face: x = 0: u = 1", view={"x": (0, 5)})
    result = solved(spec)
    times = np.array([0.05, 0.4, 2])
    np.testing.assert_allclose(np.interp(times, result.times, result.flows["face"]), 4 / np.sqrt(np.pi * times), 5e-3)
    day = spec_of("u_t = 2*u_xx", {"x": (0, 30), "t": (0, 2 * np.pi)}, "face: x = 0: u = cos(t)", "x = 30: u = 0")
    result = solved(day.model_copy(update={"periodic": ("t",)}))
    np.testing.assert_allclose(result.flows["face"], 2**0.5 * np.cos(np.array(result.times) + np.pi / 4), atol=2e-3)


def test_the_flow_between_two_touching_fixed_values_is_infinite():
    box = [{"x": (0, 1), "y": (0, 1), "k": 1}]
    result = solved(spec_of(CONDUCTION, box, "warm: y = 0: u = 1", "x = 0: u = 0"))
    assert (result.solved, result.flows) == (True, {"warm": None})


def test_a_family_has_the_flows_of_its_members():
    regions = [{"x": (0, "d"), "k": "wool"}, {"x": ("d", "d + 0.2"), "k": 0.8}]
    ranges = {"wool": {"range": [0.02, 0.2]}, "d": {"range": [0.02, 0.3]}, "R": {"range": [0.04, 0.5]}}
    faces = ("x = 0: u = 0", "q: x = d + 0.2: k*u_n = (1 - u)/R")
    solution = SolutionField.of(solved(spec_of(CONDUCTION, regions, *faces, parameters=ranges)))
    wool, d, r = np.random.default_rng(0).uniform([0.02, 0.02, 0.04], [0.2, 0.3, 0.5], (200, 3)).T
    flow = 1 / (d / wool + 0.25 + r)
    np.testing.assert_allclose(solution.flows({"wool": wool, "d": d, "R": r})["q"][:, 0], flow, rtol=5e-3)
    np.testing.assert_allclose(solution(np.column_stack([d, wool, d, r])), flow * d / wool, atol=3e-3)


def test_a_material_curve_is_a_table_of_the_unknown():
    curve = {"k": {"of": "u", "points": [0, 1, 2], "values": [1, 1, 3]}}
    result = solved(spec_of("diff(k(u)*u_x, x) = 0", {"x": (0, 1)}, "x = 0: u = 0", "q: x = 1: u = 3", tables=curve))
    assert result.flows["q"] == pytest.approx(1 + 2 + 3, rel=1e-5)
    assert "runs from 0 to 2" in result.warnings[0]


def test_a_narrow_peak_of_heat_capacity_is_not_stepped_over():
    spec = spec_of("(1 + 1e4/sqrt(pi)*exp(-((u - 0.37)*1e4)**2))*u_t = 1", {"t": (0, 3)}, "t = 0: u = 0")
    assert at(solved(spec), [3]) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("start", "faces", "expected"), [("u_t = 0", ["x = 0: u = 11", "x = 0.3: u = 0"], 10), ("u = k", [], 0.164 / 0.3)]
)
def test_layers_start_steady_or_each_at_its_own_value(start, faces, expected):
    spec = spec_of("u_t = div(k*grad(u))", LAYERS, f"t = 0: {start}", *faces)
    result = solved(spec.model_copy(update={"domain": {"t": (0.0, 5.0)}}), tolerance=1e-3)
    assert result.solved
    assert at(result, (0.2, 5)) == pytest.approx(expected, abs=1e-3)


def test_growth_from_next_to_nothing_comes_at_the_right_time():
    result = solved(spec_of("u_t = 60*u*(1 - u)", {"t": (0, 1)}, "t = 0: u = exp(-45)"))
    assert result.solved
    assert at(result, [0.75]) == pytest.approx(0.5, abs=1e-3)


def test_a_wave_that_runs_backwards_in_time():
    spec = spec_of(
        "u_tt = u_xx", {"x": (0, 1), "t": (0, 1)}, "t = 1: u = 0", "t = 1: u_t = sin(2*pi*x)", periodic=["x"]
    )
    assert at(solved(spec), (1.25, 0.25)) == pytest.approx(1 / (2 * np.pi), rel=1e-3)


@pytest.mark.parametrize(
    "spec",
    [
        spec_of("u_xx + 4*exp(u) = 0", {"x": (0, 1)}, "x = 0: u = 0", "x = 1: u = 0"),
        spec_of("u_xx + pi**2*u = 1", {"x": (0, 1)}, "x = 0: u = 0", "x = 1: u = 0"),
        spec_of("u_t = u**2", {"t": (0, 2)}, "t = 0: u = 1"),
    ],
    ids=["beyond the fold", "resonance", "blow-up"],
)
def test_a_problem_without_a_solution_is_not_solved(spec):
    result = solved(spec, tolerance=1e-3)
    assert not result.solved
    assert result.warnings[0].startswith("not solved")
    assert np.isfinite(at(result, [0.5]))


def test_an_interrupted_run_keeps_what_it_has():
    clock = Clock(report=lambda progress: clock.interrupt.set())
    result = solved(load_problem("iso10211-2")[1], clock=clock)
    assert (result.stopped, result.solved) == ("interrupted", False)
    assert result.flows["inside"] == pytest.approx(9.49, rel=0.02)


@pytest.mark.parametrize(
    ("equation", "regions", "face", "message"),
    [
        ("k*u_xx = 0", LAYERS, "x = 0.3: u = 0", r"jumps along x.*div\(k\*grad\(u\)\)"),
        ("k*div(grad(u)) = 0", LAYERS, "x = 0.3: u = 0", "jumps along x"),
        ("div(grad(k*u)) = 0", LAYERS, "x = 0.3: u = 0", "differentiates something that jumps"),
        ("div(k*u_x) = 0", LAYERS, "x = 0.3: u = 0", "needs a grad inside"),
        (CONDUCTION, LAYERS, "x = 0.3: k*grad(u) = 0", "grad outside div"),
        (CONDUCTION, LAYERS, "x = 0.2: k*u_x = 1", "lies on no surface"),
        (CONDUCTION, [LAYERS[0], {"x": (0.21, 0.3), "k": 1}], "x = 0.3: u = 0", "region 2 is not joined to region 1"),
        (CONDUCTION, [LAYERS[0], {"x": (0.2, 0.3)}], "x = 0.3: u = 0", "region 2 has no k"),
        (CONDUCTION, [LAYERS[0], {"x": (0.2, 0.3), "k": -1}], "x = 0.3: u = 0", "negative in some regions"),
        (CONDUCTION, [{"x": (0, 0.3), "k": "2*k"}], "x = 0.3: u = 0", "defined by itself"),
    ],
)
def test_a_mistake_in_a_drawing_is_named(equation, regions, face, message):
    with pytest.raises(InputError, match=message):
        solved(spec_of(equation, regions, "x = 0: u = 20", face))


def test_faces_of_a_family_must_not_cross():
    regions = [{"x": (0, 1), "k": 1}, {"x": (0.2, "d"), "k": 2}]
    with pytest.raises(InputError, match=r"at d = 1\.5 two faces along x meet or cross"):
        solved(spec_of(CONDUCTION, regions, "x = 0: u = 1", parameters={"d": {"range": [0.3, 1.5]}}))


def test_intervals_of_a_diffusivity_and_a_surface_value_cover_the_truth():
    generator = np.random.default_rng(0)
    points = np.column_stack([np.tile([0.1, 0.3, 0.6], 40), np.repeat(np.linspace(0.05, 1, 40), 3)])
    values = 5 * erfc(points[:, 0] / (2 * np.sqrt(0.07 * points[:, 1]))) + generator.normal(0, 0.02, len(points))
    guesses = {"a": {"guess": 300}, "top": {"guess": -1}}
    soil = ({"x": (0, 4), "t": (0, 1)}, "t = 0: u = 0", "x = 0: u = top", "x = 4: u = 0")
    result = solved(spec_of("u_t = a*u_xx", *soil, parameters=guesses), Readings(points, values[:, None]))
    expected, covariance = curve_fit(
        lambda p, a, top: top * erfc(p[:, 0] / (2 * np.sqrt(a * p[:, 1]))), points, values, [0.1, 4]
    )
    assert result.solved
    for found, value, variance in zip(result.parameters.values(), expected, covariance.diagonal(), strict=True):
        assert found.value == pytest.approx(value, abs=0.1 * np.sqrt(variance))
        assert found.stderr == pytest.approx(np.sqrt(variance), rel=0.1)


def test_a_layers_thickness_is_estimated_and_a_redundant_pair_is_not():
    x = np.linspace(0.01, 0.29, 30)
    values = np.interp(x, [0, 0.12, 0.3], [0, 1.2 / 1.38, 1]) + 1e-3 * np.sin(1e3 * x)
    regions = [{"x": (0, "d"), "k": "0.1*scale"}, {"x": ("d", 0.3), "k": "scale"}]
    guesses = {"d": {"guess": 0.2}, "scale": {"guess": 3}}
    spec = spec_of(CONDUCTION, regions, "x = 0: u = 0", "x = 0.3: u = 1", parameters=guesses)
    result = solved(spec, Readings(x[:, None], values[:, None]))
    assert result.parameters["d"].value == pytest.approx(0.12, abs=2e-4)
    assert result.parameters["scale"].stderr is None
    assert result.data.rmse < 1e-3


def test_the_splines_need_no_torch():
    script = "import sys, kanphys; assert kanphys.solve('iso10211-1').solved; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
