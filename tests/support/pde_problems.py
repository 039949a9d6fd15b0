"""Small problems for the solver's tests."""

from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem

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
    """Each condition is written as `at: equation`."""
    pairs = [dict(zip(("at", "equation"), text.split(": "), strict=True)) for text in conditions]
    return ProblemSpec(equation=equation, domain=domain, conditions=pairs, **more)


def problem_of(*arguments, **more):
    return read_problem(spec_of(*arguments, **more))
