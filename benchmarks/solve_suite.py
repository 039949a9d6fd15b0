"""Varied problems against independent references: none may be called solved while it is off by over 1 % of its range.

python benchmarks/solve_suite.py [NAME ...] [--method auto|splines]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf, pi

import numpy as np
from scipy.integrate import quad, solve_bvp, solve_ivp
from scipy.optimize import brentq
from scipy.special import erf, erfc, exp1, i0, j0, j1, jn_zeros
from solve_references import finite_elements, finite_volumes, graded

from kanphys.clock import Clock
from kanphys.pde.field import SolutionField
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.solution import SolveOptions
from kanphys.pde.solver import solve_problem

ODD = np.arange(1, 4000, 2)[:, None]
UNIT, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}
SLAB = UNIT | {"t": (0, 1)}
SIDES = ("x = 0", "x = 1", "y = 0", "y = 1")


@dataclass(frozen=True)
class Case:
    """`reference` gives the first unknown from the coordinates. `spots` are checked besides random points."""

    spec: ProblemSpec
    reference: Callable
    spots: list = field(default_factory=list)

    def truth(self, solution):
        spans = [axis.view for axis in solution.problem.axes] + list(solution.problem.ranges.values())
        points = np.random.default_rng(1).uniform(*np.transpose(spans), (600, len(spans)))
        points = np.vstack([points, *self.spots])
        return points, self.reference(*points.T)


class Boxes(Case):
    """`reference` gives nodes and their values."""

    def truth(self, solution):
        return self.reference()[:2]


def problem(equation, domain, *conditions, until=None, **more):
    """Each condition is written as `at: equation`. A list is of regions, which may be followed `until` a time."""
    more |= {"domain": {"t": (0, until)}} if until else {}
    pairs = [dict(zip(("at", "equation"), text.split(": "), strict=True)) for text in conditions]
    stated = {"equations" if isinstance(equation, list) else "equation": equation}
    return ProblemSpec(
        **stated, **{"regions" if isinstance(domain, list) else "domain": domain}, conditions=pairs, **more
    )


def boxes(regions, surfaces, count):
    """A thermal bridge. Regions are (box, k), and surfaces (axis, place, air, R), or with a range along the face."""
    names = "xyz"[: len(regions[0][0])]
    conditions, tests = [], []
    for axis, place, air, resistance, *part in surfaces:
        within = "".join(f", {low} < {names[1 - axis]} < {high}" for low, high in part)
        condition = f"k*u_n = ({air} - u)/{resistance}" if resistance else f"u = {air}"
        conditions.append(f"{names[axis]} = {place}{within}: {condition}")

        def test(x, axis=axis, place=place, part=part):
            return np.all([np.isclose(x[axis], place), *((a < x[1 - axis]) & (x[1 - axis] < b) for a, b in part)], 0)

        tests.append((test, air, resistance or 1e-9))
    stated = [dict(zip(names, box, strict=True), k=k) for box, k in regions]
    spec = problem("div(k*grad(u)) = 0", stated, *conditions)
    return Boxes(spec, lambda: finite_elements(regions, tests, count, quadratic=True))


def lazily(make):
    return lambda *columns: make()(np.column_stack(columns))


def shooting(rate, ends, x, start):
    return lambda at: solve_bvp(rate, ends, x, start(x), tol=1e-7, max_nodes=100_000).sol(at)[0]


def one(*_):
    return 1.0


def insulated(u, t):
    return 0.0


def marching(rate, start, end, step):
    return lambda t: solve_ivp(
        rate, (0, end), start, "LSODA", dense_output=True, rtol=1e-9, atol=1e-12, max_step=step
    ).sol(t)[0]


def neumann_front(x, t):
    """Melting with a Stefan number of 0.5, from a solid at its melting point."""
    root = brentq(lambda s: s * np.exp(s * s) * erf(s) - 0.5 / np.sqrt(pi), 0.01, 2)
    return np.maximum(1 - erf(x / (2 * np.sqrt(t))) / erf(root), 0)


def periodic_layers(x, t):
    """Two layers under a daily wave, insulated behind, by their transfer matrices."""
    waves = np.sqrt(2j * pi / 86400 * np.array([2e6 / 1.4, 5e4 / 0.04]))

    def from_back(depth):
        inner, outer = waves[0] * np.minimum(depth, 0.2), waves[1] * np.maximum(depth - 0.2, 0)
        return np.cosh(inner) * np.cosh(outer) + 1.4 * waves[0] / (0.04 * waves[1]) * np.sinh(inner) * np.sinh(outer)

    return (from_back(x) / from_back(0.3) * np.exp(2j * pi * t / 86400)).real


def moving_spot(x, t):
    def heat(x, t):
        def kernel(age):
            spread = 1e-4 + 0.04 * age
            return np.exp(-((x - 0.2 - 0.6 * (t - age)) ** 2) / spread) * 0.01 / np.sqrt(spread)

        return quad(kernel, 0, t, limit=200)[0]

    return np.vectorize(heat)(x, t)


def cole_hopf(x, t):
    z = np.linspace(-40, 40, 8001)[:, None]
    start = x - np.sqrt(2e-3 * t) * z
    logs = -(z**2) / 2 - np.cos(pi * start) / (2e-3 * pi)
    weights = np.exp(logs - logs.max(0))
    return -(np.sin(pi * start) * weights).sum(0) / weights.sum(0)


def sinks(x, y):
    """A line source in a strip with cold sides, from its images."""
    far = np.cosh(pi * (x - 0.3))
    with np.errstate(divide="ignore"):
        point = np.log((far - np.cos(pi * (y + 0.4))) / (far - np.cos(pi * (y - 0.4))))
    return (point - exp1(((x - 0.3) ** 2 + (y - 0.4) ** 2) / 1e-6)) / (4 * pi)


HOURS = np.arange(241.0)
WEATHER = 5 + 6 * np.sin(2 * pi * HOURS / 24) + np.random.default_rng(0).normal(0, 0.7, len(HOURS)).cumsum()
WALL = graded([0, 0.2, 0.3], 60)
ZEROS = jn_zeros(0, 200)[:, None]


def layered(inner, outer):
    return lambda x, u: np.where(x < 0.2, inner, outer)


CASES = {
    "boundary layer": Case(
        problem("1e-5*u_xx = u_x", UNIT, "x = 0: u = 0", "x = 1: u = 1"),
        lambda x: np.exp((x - 1) / 1e-5),
        [[1 - 1e-5], [1 - 3e-5]],
    ),
    "turning point": Case(
        problem("1e-6*u_xx + (x - 0.37)*u_x = 0", UNIT, "x = 0: u = -1", "x = 1: u = 1"),
        lambda x: erf((x - 0.37) / np.sqrt(2e-6)),
        [[0.371], [0.3695]],
    ),
    "heating foil": Case(
        problem("u_xx + 1e5*Heaviside(x - 0.3)*Heaviside(0.30001 - x) = 0", UNIT, "x = 0: u = 0", "x = 1: u = 0"),
        lambda x: np.minimum(0.7 * x, 0.3 * (1 - x)),
    ),
    "hidden peak": Case(
        problem("u_xx + 1e-5/pi/(x**2 - 1.2*x + 0.36 + 1e-10) = 0", UNIT, "x = 0: u = 0", "x = 1: u = 0"),
        lambda x: np.minimum(0.4 * x, 0.6 * (1 - x)),
    ),
    "vapour barrier": Case(
        problem(
            "div(k*grad(u)) = 0",
            [{"x": (0, 1), "k": 1}, {"x": (0.5, 0.5001), "k": 1e-6}],
            "x = 0: u = 0",
            "x = 1: u = 1",
        ),
        lambda x: np.interp(x, [0, 0.5, 0.5001, 1], [0, 0.5, 100.5, 100.9999]) / 100.9999,
        [[0.50005]],
    ),
    "radiating fin": Case(
        problem("u_xx = 2e-8*(u**4 - 280**4)", UNIT, "x = 0: u = 1200", "x = 1: u_x = 0"),
        shooting(
            lambda x, y: [y[1], 2e-8 * (y[0] ** 4 - 280.0**4)],
            lambda a, b: [a[0] - 1200, b[1]],
            np.linspace(0, 1, 99),
            lambda x: [1200 - 700 * x, 0 * x],
        ),
    ),
    "conductivity of temperature": Case(
        problem("diff(exp(u/3)*u_x, x) = 0", UNIT, "x = 0: u = 0", "x = 1: u = 20"),
        lambda x: 3 * np.log(1 + x * np.expm1(20 / 3)),
        [[1e-3]],
    ),
    "Bratu near its fold": Case(
        problem("u_xx + 3.5*exp(u) = 0", UNIT, "x = 0: u = 0", "x = 1: u = 0"),
        shooting(
            lambda x, y: [y[1], -3.5 * np.exp(y[0])],
            lambda a, b: [a[0], b[0]],
            np.linspace(0, 1, 30),
            lambda x: [0 * x] * 2,
        ),
    ),
    "fifty waves": Case(
        problem("u_xx + 1e5*u = 0", UNIT, "x = 0: u = 0", "x = 1: u = 1"),
        lambda x: np.sin(1e5**0.5 * x) / np.sin(1e5**0.5),
    ),
    "wire": Case(problem("u_rr + u_r/r = 100*u", {"r": (0, 1)}, "r = 1: u = 1"), lambda r: i0(10 * r) / i0(10)),
    "lagged pipe": Case(
        problem(
            "diff(r*k*u_r, r)/r = 0",
            [{"r": (0.01, 0.012), "k": 50}, {"r": (0.012, 0.05), "k": 0.04}],
            "r = 0.01: u = 70",
            "r = 0.05: u = 10",
        ),
        lambda r: (
            70
            - 60
            * np.interp(
                np.log(r), np.log([0.01, 0.012, 0.05]), np.cumsum([0, np.log(1.2) / 50, np.log(50 / 12) / 0.04])
            )
            / (np.log(1.2) / 50 + np.log(50 / 12) / 0.04)
        ),
    ),
    "counterflow": Case(
        problem(["a_x = 3*(b - a)", "-2*b_x = 3*(a - b)"], UNIT, "x = 0: a = 80", "x = 1: b = 10", unknowns=["a", "b"]),
        shooting(
            lambda x, y: [3 * (y[1] - y[0]), 1.5 * (y[1] - y[0])],
            lambda a, b: [a[0] - 80, b[1] - 10],
            np.linspace(0, 1, 9),
            lambda x: [x, x],
        ),
    ),
    "a minute in a year": Case(
        problem("u_t = -u/24 + 100*exp(-((t - 5000.3)*120)**2)", {"t": (0, 8760)}, "t = 0: u = 0"),
        lambda t: 100 * np.sqrt(pi) / 120 * np.exp(-np.abs(t - 5000.3) / 24) * erfc(120 * (5000.3 - t)) / 2,
        [[5000.3], [5001], [5030]],
    ),
    "daily showers": Case(
        problem("u_t = -u/5 + 50*Heaviside(sin(2*pi*t/24) - 0.9999)", {"t": (0, 240)}, "t = 0: u = 0"),
        lambda t: sum(
            250 * (np.exp(-np.maximum(t - stop, 0) / 5) - np.exp(-np.maximum(t - start, 0) / 5))
            for start, stop in 6 + 24 * np.arange(10)[:, None] + np.arccos(0.9999) * 12 / pi * np.array([-1, 1])
        ),
    ),
    "flash that fades": Case(
        problem("u_t = 1e4*Heaviside(t - 3.3)*exp(-1e4*Max(t - 3.3, 0)) - u", {"t": (0, 10)}, "t = 0: u = 0"),
        lambda t: (t > 3.3) * (np.exp(3.3 - t) - np.exp(-1e4 * np.abs(t - 3.3))) / (1 - 1e-4),
    ),
    "source out of view": Case(
        problem("u_xx = u/100 - exp(-((x - 7)/0.01)**2)", {"x": (-inf, inf)}, view=UNIT),
        lambda x: 0.05 * np.sqrt(pi) * np.exp((x - 7) / 10),
    ),
    "Van der Pol": Case(
        problem("u_tt = 20*(1 - u**2)*u_t - u", {"t": (0, 60)}, "t = 0: u = 2", "t = 0: u_t = 0"),
        marching(lambda t, y: [y[1], 20 * (1 - y[0] ** 2) * y[1] - y[0]], [2, 0], 60, inf),
    ),
    "Lorenz, beyond prediction": Case(
        problem(
            ["a_t = 10*(b - a)", "b_t = a*(28 - c) - b", "c_t = a*b - 8*c/3"],
            {"t": (0, 60)},
            "t = 0: a = 1",
            "t = 0: b = 1",
            "t = 0: c = 1",
            unknowns=["a", "b", "c"],
        ),
        marching(
            lambda t, y: [10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 * y[2] / 3], [1, 1, 1], 60, inf
        ),
    ),
    "two bodies touch": Case(
        problem(
            "c*u_t = div(k*grad(u))",
            [{"x": (-inf, 0), "k": 1, "c": 1}, {"x": (0, inf), "k": 8, "c": 2}],
            "t = 0: u = Heaviside(x)",
            view={"x": (-2, 4)},
            until=1,
        ),
        lambda x, t: 0.8 + np.where(x < 0, 0.8 * erf(x / (2 * np.sqrt(t))), 0.2 * erf(x / (4 * np.sqrt(t)))),
    ),
    "quenched cylinder": Case(
        problem("u_t = u_rr + u_r/r", {"r": (0, 1), "t": (0, 0.3)}, "t = 0: u = 1", "r = 1: u = 0"),
        lambda r, t: (2 * j0(ZEROS * r) / (ZEROS * j1(ZEROS)) * np.exp(-(ZEROS**2) * t)).sum(0),
    ),
    "late step": Case(
        problem(
            "u_t = u_xx",
            {"x": (0, inf), "t": (0, 10)},
            "t = 0: u = 0",
            "x = 0: u = Heaviside(t - 7)",
            view={"x": (0, 4)},
        ),
        lambda x, t: erfc(x / (2 * np.sqrt(np.maximum(t - 7, 1e-30)))),
    ),
    "hot spot at the start": Case(
        problem("u_t = 1e-6*u_xx", SLAB, "t = 0: u = exp(-((x - 0.613)/2e-4)**2)", "x = 0: u = 0", "x = 1: u = 0"),
        lambda x, t: np.exp(-((x - 0.613) ** 2) / (4e-8 + 4e-6 * t)) / np.sqrt(1 + 100 * t),
        [[0.613, 0], [0.613, 0.01], [0.614, 0.5]],
    ),
    "moving torch": Case(
        problem(
            "u_t = 0.01*u_xx + exp(-((x - 0.2 - 0.6*t)/0.01)**2)",
            {"x": (-1, 2), "t": (0, 1)},
            "t = 0: u = 0",
            "x = -1: u = 0",
            "x = 2: u = 0",
        ),
        moving_spot,
        [[0.8, 1], [0.5, 0.5]],
    ),
    "pulse in a duct": Case(
        problem(
            "u_t + u_x = 1e-5*u_xx", SLAB, "t = 0: u = exp(-((x - 0.1)/0.01)**2)", "x = 0: u = 0", "x = 1: u_x = 0"
        ),
        lambda x, t: np.exp(-((x - 0.1 - t) ** 2) / (1e-4 + 4e-5 * t)) / np.sqrt(1 + 0.4 * t),
        [[0.9, 0.8], [0.505, 0.4]],
    ),
    "thin shock": Case(
        problem(
            "u_t + u*u_x = 1e-3*u_xx",
            {"x": (-1, 1), "t": (0, 1)},
            "t = 0: u = -sin(pi*x)",
            "x = -1: u = 0",
            "x = 1: u = 0",
        ),
        cole_hopf,
        [[0.002, 0.6], [-0.001, 0.9]],
    ),
    "shock without viscosity": Case(
        problem("u_t + u*u_x = 0", SLAB, "t = 0: u = Heaviside(0.2 - x)", "x = 0: u = 1"),
        lambda x, t: 1.0 * (x < 0.2 + t / 2),
    ),
    "plucked string": Case(
        problem("u_tt = u_xx", SLAB, "t = 0: u = Min(x, 1 - x)", "t = 0: u_t = 0", "x = 0: u = 0", "x = 1: u = 0"),
        lambda x, t: (4 * np.sin(ODD * pi / 2) / (ODD * pi) ** 2 * np.sin(ODD * pi * x) * np.cos(ODD * pi * t)).sum(0),
    ),
    "Fisher's front": Case(
        problem(
            "u_t = u_xx + 600*u*(1 - u)",
            {"x": (-2, 6), "t": (0, 0.08)},
            "t = 0: u = 1/(1 + exp(10*x))**2",
            "x = -2: u = 1",
            "x = 6: u = 0",
        ),
        lambda x, t: 1 / (1 + np.exp(10 * x - 500 * t)) ** 2,
    ),
    "sharp melting": Case(
        problem(
            "diff(u + tanh((u - 0.004)/0.002), t) = u_xx",
            {"x": (0, 1.2), "t": (0, 1)},
            "t = 0: u = -0.002",
            "x = 0: u = 1",
            "x = 1.2: u_x = 0",
        ),
        neumann_front,
    ),
    "wetting front": Case(
        problem("u_t = diff(1e-3*exp(6*u)*u_x, x)", SLAB, "t = 0: u = 0", "x = 0: u = 1", "x = 1: u_x = 0"),
        lazily(
            lambda: finite_volumes(
                np.linspace(0, 1, 1201) ** 1.5,
                [0, 1],
                np.zeros_like,
                one,
                lambda x, u: 1e-3 * np.exp(6 * u.clip(0, 1)),
                lambda u, t: 1e4 * (1 - u),
                insulated,
                rows=3000,
            )
        ),
    ),
    "fire": Case(
        problem(
            "2e6*u_t = 1.5*u_xx",
            {"x": (0, 0.1), "t": (0, 3600)},
            "t = 0: u = 293",
            "x = 0: -1.5*u_x = 25*(gas - u) + 4e-8*(gas**4 - u**4)",
            "x = 0.1: u_x = 0",
            definitions={"gas": "293 + 345*log10(8*t/60 + 1)"},
        ),
        lazily(
            lambda: finite_volumes(
                0.1 * np.linspace(0, 1, 300) ** 2,
                [0, 3600],
                lambda x: 293 + 0 * x,
                lambda *_: 2e6,
                lambda *_: 1.5,
                lambda u, t: 25 * ((gas := 293 + 345 * np.log10(8 * t / 60 + 1)) - u) + 4e-8 * (gas**4 - u**4),
                insulated,
                rows=300,
            )
        ),
    ),
    "logged weather": Case(
        problem(
            "c*u_t/3600 = div(k*grad(u))",
            [{"x": (0, 0.2), "k": 1.4, "c": 2e6}, {"x": (0.2, 0.3), "k": 0.04, "c": 5e4}],
            "t = 0: u = 15",
            "x = 0: k*u_n = 8*(20 - u)",
            "x = 0.3: k*u_n = 25*(air(t) - u)",
            tables={"air": {"of": "t", "points": HOURS.tolist(), "values": WEATHER.tolist()}},
            until=48,
        ),
        lazily(
            lambda: finite_volumes(
                WALL,
                HOURS[:49],
                lambda x: 15 + 0 * x,
                layered(2e6 / 3600, 5e4 / 3600),
                layered(1.4, 0.04),
                lambda u, t: 8 * (20 - u),
                lambda u, t: 25 * (np.interp(t, HOURS, WEATHER) - u),
                rows=20,
            )
        ),
    ),
    "night ventilation": Case(
        problem(
            "u_t = u_xx",
            {"x": (0, 1), "t": (0, 2)},
            "t = 0: u = 1",
            "x = 0: u_x = (0.1 + 50*Heaviside(t - 1)*Heaviside(1.01 - t))*u",
            "x = 1: u_x = 0",
        ),
        lazily(
            lambda: finite_volumes(
                np.linspace(0, 1, 200) ** 2,
                [0, 1, 1.01, 2],
                np.ones_like,
                one,
                one,
                lambda u, t: -(0.1 + 50 * (1 < t <= 1.01)) * u,
                insulated,
                rows=200,
            )
        ),
        [[0, 1.005], [0.05, 1.009]],
    ),
    "repeated day": Case(
        problem(
            "c*u_t = div(k*grad(u))",
            [{"x": (0, 0.2), "k": 1.4, "c": 2e6}, {"x": (0.2, 0.3), "k": 0.04, "c": 5e4}],
            "x = 0.3: u = cos(2*pi*t/86400)",
            periodic=["t"],
            until=86400,
        ),
        periodic_layers,
    ),
    "sorption": Case(
        problem(
            ["a_t + b_t = a_xx", "b_t = 1e6*(3*a - b)"],
            {"x": (0, inf), "t": (0, 1)},
            "t = 0: a = 0",
            "t = 0: b = 0",
            "x = 0: a = 1",
            unknowns=["a", "b"],
            view={"x": (0, 2)},
        ),
        lambda x, t: erfc(x / np.sqrt(t)),
    ),
    "warm lid": Case(
        problem("u_xx + u_yy = 0", SQUARE, *(f"{side}: u = {int(side == 'y = 1')}" for side in SIDES)),
        lambda x, y: (
            4
            / (pi * ODD)
            * np.sin(ODD * pi * x)
            * np.exp(ODD * pi * (y - 1))
            * np.expm1(-2 * ODD * pi * y)
            / np.expm1(-2 * ODD * pi)
        ).sum(0),
    ),
    "buried cable": Case(
        problem(
            "u_xx + u_yy + exp(-((x - 0.3)**2 + (y - 0.4)**2)/1e-6)/(1e-6*pi) = 0",
            {"x": (-inf, inf), "y": (0, 1)},
            "y = 0: u = 0",
            "y = 1: u = 0",
            view={"x": (-1, 1)},
        ),
        sinks,
        [[0.3005, 0.4], [0.3, 0.403]],
    ),
    "round heater": Case(
        problem(
            "u_xx + u_yy + 1e4*Heaviside(1e-4 - r2) = 0",
            SQUARE,
            *(f"{side}: u = -log(r2)/4" for side in SIDES),
            definitions={"r2": "(x - 0.43)**2 + (y - 0.57)**2"},
        ),
        lambda x, y: (
            np.where((r2 := (x - 0.43) ** 2 + (y - 0.57) ** 2) > 1e-4, -np.log(r2), 1 - np.log(1e-4) - r2 / 1e-4) / 4
        ),
        [[0.431, 0.57]],
    ),
    "crack tip": Case(
        problem(
            "u_xx + u_yy = 0",
            {"x": (-1, 1), "y": (0, 1)},
            "y = 0, x < 0: u = 0",
            *(f"{side}: u = sqrt((sqrt(x**2 + y**2) + x)/2)" for side in ("x = -1", "x = 1", "y = 1")),
        ),
        lambda x, y: np.sqrt(x + 1j * y).real,
        [[1e-3, 0], [0, 1e-4]],
    ),
    "skew anisotropy": Case(
        problem(
            "u_xx + 1.8*u_xy + u_yy = 0",
            SQUARE,
            *(f"{side}: u = exp(4*(0.19**0.5)*x)*cos(4*(y - 0.9*x))" for side in SIDES),
        ),
        lambda x, y: np.exp(4 * 0.19**0.5 * x) * np.cos(4 * (y - 0.9 * x)),
    ),
    "wall corner": boxes(
        [
            ([(0, 1.3), (0, 0.3)], 0.04),
            ([(0, 0.3), (0, 1.3)], 0.04),
            ([(0.1, 1.3), (0.1, 0.3)], 1.0),
            ([(0.1, 0.3), (0.1, 1.3)], 1.0),
        ],
        [(0, 0, -5, 0.04), (1, 0, -5, 0.04), (0, 0.3, 20, 0.13), (1, 0.3, 20, 0.13)],
        24,
    ),
    "balcony": boxes(
        [([(0, 0.15), (0, 2.2)], 0.035), ([(0.15, 0.35), (0, 2.2)], 0.8), ([(-1, 1.35), (1, 1.2)], 2.3)],
        [
            (0, 0, 0, 0.04),
            (0, -1, 0, 0.04),
            (0, 0.35, 20, 0.13),
            *(
                (1, y, air, r, part)
                for y in (1, 1.2)
                for air, r, part in ((0, 0.04, (-1, 0)), (20, 0.13, (0.35, 1.35)))
            ),
        ],
        30,
    ),
    "steel web": boxes(
        [
            ([(0, 0.6), (0, 0.2)], 0.03),
            ([(0.3, 0.3005), (0, 0.2)], 50),
            ([(0.3, 0.35), (0, 5e-4)], 50),
            ([(0.3, 0.35), (0.1995, 0.2)], 50),
        ],
        [(1, 0, 20, 0.13), (1, 0.2, 0, 0)],
        16,
    ),
    "chequerboard": boxes(
        [([(0, 1), (0, 1)], 1), ([(0, 0.5), (0, 0.5)], 20), ([(0.5, 1), (0.5, 1)], 20)],
        [(0, 0, 0, 0), (0, 1, 1, 0)],
        60,
    ),
    "room's corner": boxes(
        [([(0, 1), (0, 1), (0, 0.2)], 1.5), ([(0, 0.2), (0, 1), (0, 1)], 0.3), ([(0, 1), (0, 0.2), (0, 1)], 0.3)],
        [*((axis, 0, 0, 0.04) for axis in range(3)), *((axis, 0.2, 20, 0.25) for axis in range(3))],
        6,
    ),
    "warm face of a cube": Case(
        problem(
            "u_xx + u_yy + u_zz = 0",
            SQUARE | {"z": (0, 1)},
            *(f"{side}: u = 0" for side in (*SIDES, "z = 0")),
            "z = 1: u = sin(pi*x)*sin(2*pi*y)",
        ),
        lambda x, y, z: np.sin(pi * x) * np.sin(2 * pi * y) * np.sinh(5**0.5 * pi * z) / np.sinh(5**0.5 * pi),
    ),
    "cooling cube": Case(
        problem(
            "u_t = u_xx + u_yy + u_zz",
            SQUARE | {"z": (0, 1), "t": (0, 0.1)},
            "t = 0: u = cos(pi*x)*cos(pi*y)*cos(pi*z)",
            *(f"{side}: u_n = 0" for side in (*SIDES, "z = 0", "z = 1")),
        ),
        lambda x, y, z, t: np.cos(pi * x) * np.cos(pi * y) * np.cos(pi * z) * np.exp(-3 * pi**2 * t),
    ),
    "family of fins": Case(
        problem(
            "u_xx = m**2*u",
            {"x": (0, "L")},
            "x = 0: u = 1",
            "x = L: u_x = 0",
            parameters={"m": {"range": [0.5, 30]}, "L": {"range": [0.5, 2]}},
            view={"x": (0, 0.5)},
        ),
        lambda x, m, length: np.cosh(m * (length - x)) / np.cosh(m * length),
    ),
    "family of soils": Case(
        problem(
            "u_t = a*u_xx",
            {"x": (0, inf), "t": (0, 1)},
            "t = 0: u = 0",
            "x = 0: u = 1",
            parameters={"a": {"range": [0.1, 1]}},
            view={"x": (0, 2)},
        ),
        lambda x, t, a: erfc(x / (2 * np.sqrt(a * t))),
    ),
    "family of cables": Case(
        problem(
            "u_xx + exp(-((x - c)/0.002)**2)/(0.002*sqrt(pi)) = 0",
            UNIT,
            "x = 0: u = 0",
            "x = 1: u = 0",
            parameters={"c": {"range": [0.2, 0.8]}},
        ),
        lambda x, c: np.minimum(x * (1 - c), c * (1 - x)),
    ),
}


def measure(name, method="auto"):
    """A case's result, and its estimated and true errors as shares of the range."""
    result = solve_problem(name, CASES[name].spec, SolveOptions(method=method), Clock())
    solution = SolutionField.of(result)
    points, truth = CASES[name].truth(solution)
    error = np.nan_to_num(np.abs(solution(points) - truth), nan=inf).max()
    return result, (inf if result.error is None else result.error) / np.ptp(truth), error / np.ptp(truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--method", default="auto")
    arguments, solved, wrong = parser.parse_args(), 0, 0
    print("| problem | method | solved | estimated error | true error | seconds |\n" + "|---" * 6 + "|")
    for name in arguments.names:
        result, estimated, error = measure(name, arguments.method)
        solved, wrong = solved + result.solved, wrong + (result.solved and error > 0.01)
        method, verdict = "splines" if result.residual is None else "network", "yes" if result.solved else "no"
        print(f"| {name} | {method} | {verdict} | {estimated:.1e} | {error:.1e} | {result.seconds:.1f} |", flush=True)
    print(f"\n{solved} of {len(arguments.names)} solved; {wrong} of those are off by over 1 % of their range")


if __name__ == "__main__":
    main()
