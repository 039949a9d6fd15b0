import pytest

from kanphys.estimate.costs import formula_cost
from kanphys.formula.parse import parse


@pytest.mark.parametrize(
    ("plain", "odd"),
    [
        ("x**3", "x**80"),
        ("x**(2/3)", "x**(32/3)"),
        ("x**2", "x**0"),
        ("7*x", "1e195*x"),
        ("7*x", "1e-195*x"),
        ("exp(x)*sin(y)", "exp(x*sin(y))"),
    ],
)
def test_the_odd_formula_costs_more(plain, odd):
    assert formula_cost(parse(odd)) > formula_cost(parse(plain))
