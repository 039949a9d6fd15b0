"""The library of terms, the search among its subsets, and how a sum is printed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kanphys.dynamics.differential.choice import constant_names
from kanphys.dynamics.differential.library import factors_for, factors_in, library_for, simplifications
from kanphys.dynamics.differential.printing import arranged
from kanphys.dynamics.differential.subsets import best_subsets
from kanphys.dynamics.differential.terms import as_sums
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import call, constant, number, symbol

RNG = np.random.default_rng(0)
VARIABLES = {"T": RNG.uniform(15, 25, 50), "Te": RNG.uniform(0, 10, 50), "v": RNG.uniform(0, 9, 50)}
FACTORS = factors_for(VARIABLES, {"T": "degC", "Te": "degC", "v": "m/s"}, ["T"])
BY_FORM = {factor.form: factor for factor in FACTORS}
LIBRARY = library_for(FACTORS, [], VARIABLES, 100)


def printed(*terms, ones=()):
    rate = {tuple(BY_FORM[form] for form in forms): value for value, *forms in terms}
    system = arranged({"T": rate}, [("T", list(rate)[index]) for index in ones], ["T"], constant_names(["c1"]))
    return to_text(system.rates["T"]), pytest.approx(list(system.constants.values()))


def test_a_temperature_in_celsius_has_no_root_but_radiates_in_kelvins():
    assert "sqrt(v)" in BY_FORM and "sqrt(T)" not in BY_FORM and "sin(v)" not in BY_FORM
    assert "(Te + 273.15)**4 - (T + 273.15)**4" in BY_FORM


def test_common_factors_are_drawn_out_and_small_coefficients_divide():
    assert printed((0.03, "Te - T"), (0.01, "Te - T", "v"), (0.002, "v")) == (
        "(Te - T)*(c2 + c3*v) + v/c4",
        [0.03, 0.01, 500],
    )
    assert printed((4.0, "v"), (-0.2, "T", "v")) == ("c2*v*(c3 - T)", [0.2, 20])
    assert printed((-1.0, "T"), (2.0, "v"), ones=[0]) == ("c2*v - T", [2])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(0, len(LIBRARY.costs) - 1), st.floats(0.001, 5) | st.floats(-5, -0.001), max_size=7))
def test_printing_keeps_a_rate_and_the_library_has_its_values(coefficients):
    rates = {"T": {LIBRARY.term(index): value for index, value in coefficients.items()}}
    expected = np.array(list(coefficients.values())) @ LIBRARY.values[list(coefficients)]
    for system in (as_sums(rates).system, arranged(rates, [], ["T"], constant_names([]))):
        found = evaluate(parse(to_text(system.formulas()["T"])), VARIABLES)
        np.testing.assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())


def test_a_formula_from_the_genetic_search_lends_its_factors():
    forms = [factor.form for factor in factors_in(parse("3*v**2*erf(T*v) - Te/(v*(1 + exp(T)))"))]
    assert forms == ["erf(T*v)", "1/v", "1/(1 + exp(T))"]


def test_a_lent_factor_is_also_offered_without_each_doubtful_constant():
    x = symbol("x")
    formula = call("tanh", constant(1.02) * x * (number(1) - constant(1e-4) * x))
    assert {"tanh(x*(1 - 0.0001*x))", "tanh(1.02*x)"} <= set(map(to_text, simplifications(formula)))


def test_columns_that_only_work_together_are_found():
    rng = np.random.default_rng(1)
    columns = rng.standard_normal((25, 120))
    target = rng.standard_normal(120)
    # Three columns nearly cancel, and many others each resemble what is left.
    columns[2] = -columns[0] - columns[1] + 0.01 * target
    columns[3:] += 0.7 * target
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    prices = np.full(25, 5.0)
    scores = best_subsets(
        columns, target, lambda left: 60 * np.log(np.abs(left) + 1e-3), lambda s: (5.0 * len(s), prices), 6
    )
    assert min(scores, key=scores.get) == {0, 1, 2}
