"""Small problems for the solver's tests."""

from kanphys.clock import Clock
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.solution import SolveOptions
from kanphys.pde.solver import solve_problem

HEAT = """
unknown = "u"
equation = "u_t = alpha*u_xx"
exact = "exp(-0.1*pi**2*t)*sin(pi*x)"

[domain]
x = [0, 1]
t = [0, 1]

[parameters]
alpha = 0.1

[[conditions]]
at = "t = 0"
equation = "u = sin(pi*x)"

[[conditions]]
at = "x = 0"
equation = "u = 0"

[[conditions]]
at = "x = 1"
equation = "u = 0"
"""


def spec_of(equation, domain, *conditions, **more):
    """Each condition is written as `at: equation` or `name: at: equation`. A list for `domain` is of regions."""
    parts = [dict(zip(("equation", "at", "name"), text.split(": ")[::-1], strict=False)) for text in conditions]
    place = {"regions" if isinstance(domain, list) else "domain": domain}
    return ProblemSpec(equation=equation, conditions=parts, **place, **more)


def solved(spec, readings=None, clock=None, **options):
    """By the splines, unless `options` name another method."""
    return solve_problem("test", spec, SolveOptions(**{"method": "splines"} | options), clock or Clock(), readings)


def problem_of(*arguments, **more):
    return read_problem(spec_of(*arguments, **more))
