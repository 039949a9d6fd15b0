"""Parsing, printing, evaluation and SymPy agree with each other on random formulas."""

import math

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kanphys.errors import InputError
from kanphys.estimate.constants import Constants
from kanphys.formula.evaluate import evaluate, gradient
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import parse, parse_macros
from kanphys.formula.symbolic import to_sympy
from kanphys.formula.text import number_text, to_text, uncertain_digits, uncertain_text
from kanphys.formula.tree import PI, call, constant, constants, lag, number, symbol, terms, total, walk

quick = settings(max_examples=200, deadline=None, derandomize=True, database=None)

NAMES = ["x", "E", "I", "gamma", "T_out"]
POINTS = {name: np.random.default_rng(index).uniform(0.1, 0.9, 5) for index, name in enumerate(NAMES)}
LEAVES = st.one_of(
    st.sampled_from([*map(symbol, NAMES), PI]),
    st.sampled_from([-2, -1, 0.5, 1, 2, 3]).map(number),
    st.sampled_from([-2.5, -0.3, 0.0625, 0.7, 1.9]).map(constant),
)


def applications(children):
    return st.sampled_from([*OPERATORS.values()]).flatmap(
        lambda row: st.tuples(*[children] * row.arity).map(lambda args: call(row.name, *args))
    )


FORMULAS = st.recursive(LEAVES, applications, max_leaves=8)


def is_tame(formula):
    """Every part is finite and moderate, so that the order of rounding does not matter."""
    return all(np.all(np.abs(evaluate(part, POINTS)) < 1e3) for part in walk(formula))


@quick
@given(FORMULAS)
def test_printed_text_reads_back_to_the_same_values(formula):
    assume(is_tame(formula))
    assert evaluate(parse(to_text(formula)), POINTS) == pytest.approx(evaluate(formula, POINTS), rel=1e-9, abs=1e-7)


@quick
@given(FORMULAS)
def test_terms_add_up_to_the_formula(formula):
    assume(is_tame(formula))
    assert evaluate(total(terms(formula)), POINTS) == pytest.approx(evaluate(formula, POINTS), rel=1e-9, abs=1e-9)


@settings(quick, max_examples=100)
@given(FORMULAS)
def test_sympy_gives_the_same_value_from_the_tree_and_from_the_text(formula):
    assume(is_tame(formula))
    point = {sympy.Symbol(name): values[0] for name, values in POINTS.items()}
    from_text = sympy.parse_expr(to_text(formula), {name: sympy.Symbol(name) for name in NAMES})
    for expression in (to_sympy(formula), from_text):
        assert complex(expression.subs(point)) == pytest.approx(evaluate(formula, POINTS)[0], rel=1e-6, abs=1e-6)


@quick
@given(FORMULAS)
def test_gradient_matches_finite_differences(formula):
    values = np.array(constants(formula))
    assume(is_tame(formula))
    here, jacobian = gradient(formula, POINTS)
    assert here == pytest.approx(evaluate(formula, POINTS))
    for index, step in enumerate(1e-6 * np.eye(len(values))):
        up, down = ((evaluate(Constants(formula).at(values + s), POINTS) - here) / s[index] for s in (step, -step))
        smooth = np.isclose(up, down, rtol=1e-3, atol=1e-4) & np.isfinite(up + jacobian[:, index])
        assert jacobian[smooth, index] == pytest.approx((up + down)[smooth] / 2, rel=1e-3, abs=1e-4)


@quick
@given(st.floats(allow_nan=False, min_value=-1e308, max_value=1e308))
def test_a_number_reads_back_exactly(value):
    assert parse(number_text(value)).value == value


@quick
@given(st.text(max_size=30) | st.text("xy12.e+-*/^(), _'\"[]:=@#\\", max_size=20))
def test_any_text_is_a_formula_or_a_clear_refusal(text):
    try:
        formula = parse(text)
    except InputError as error:
        assert "formula" in str(error)
    else:
        assert to_text(parse(to_text(formula))).replace("-", "") == to_text(formula).replace("-", "")


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x.real",
        "[x]",
        "x if x else 1",
        "lambda: 1",
        "x < 1",
        "1j",
        "exp(x=1)",
        "2 x",
        "x # + y",
        "",
    ],
)
def test_python_that_is_no_formula_is_refused(text):
    with pytest.raises(InputError):
        parse(text)


@pytest.mark.parametrize("text", ["(" * 5000 + "x" + ")" * 5000, "-" * 5000 + "x", "x" + "+x" * 5000, "9" * 5000])
def test_huge_formulas_are_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_the_deepest_formula_allowed_can_be_printed_evaluated_and_converted():
    formula = parse("x" + "/(1 + x)" * 290)
    assert parse(to_text(formula)).op == "div"
    assert evaluate(formula, {"x": 0.01}) == pytest.approx(0.01 / 1.01**290)
    assert to_sympy(formula) == sympy.Symbol("x") / (1 + sympy.Symbol("x")) ** 290


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2**-1", 0.5),
        ("2^3^2", 512),
        ("log10(1000)", 3),
        ("max(1, 5, 2)", 5),
        ("ln(pi)", math.log(math.pi)),
    ],
)
def test_spellings_and_precedence(text, value):
    assert evaluate(parse(text), {}) == pytest.approx(value)


def test_a_macro_takes_its_arguments_by_position_even_if_their_names_clash():
    macros = parse_macros(["f(a, b)=a - 2*b"])
    assert evaluate(parse("f(b, a)", macros), {"a": 1.0, "b": 10.0}) == 8


def test_a_lag_is_undefined_before_the_first_row():
    np.testing.assert_array_equal(evaluate(lag("x", 2), {"x": np.arange(4.0)}), [np.nan, np.nan, 0, 1])


def test_a_jump_is_a_half_at_its_place_and_hides_no_undefined_value():
    values = evaluate(parse("heaviside(x - 2)"), {"x": np.array([1, 2, 3, np.nan])})
    np.testing.assert_array_equal(values, [0, 0.5, 1, np.nan])


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (2.21437, 0.0312, "2.21 ± 0.03"),
        (2.21437, 0.0124, "2.214 ± 0.012"),
        (2.21437, 0.0297, "2.21 ± 0.03"),
        (2.21437, 0.097, "2.2 ± 0.1"),
        (321456, 4100, "321000 ± 4000"),
        (6.6741e-11, 1.2e-13, "(6.674 ± 0.012)e-11"),
        (-7.8123e8, 5e6, "(-7.81 ± 0.05)e8"),
        (-0.001, 0.5, "0.0 ± 0.5"),
        (0, 4e-7, "(0 ± 4)e-7"),
        (20, 1e-14, "20"),
        (2.21437e-9, None, "2.214e-9"),
        (2.21437, math.inf, "2.214"),
    ],
)
def test_digits_follow_the_uncertainty(value, stderr, text):
    assert uncertain_text(value, stderr) == text


@quick
@given(st.floats(-1e3, 1e3), st.floats(1e-6, 1e3), st.integers(-200, 200))
def test_rounding_moves_a_value_by_little_of_its_uncertainty(value, stderr, decade):
    digits, error, power = uncertain_digits(value * 10.0**decade, stderr * 10.0**decade)
    assert float(f"{digits}e{power - decade}") == pytest.approx(value, abs=0.53 * stderr)
    assert float(f"{error}e{power - decade}") == pytest.approx(stderr, rel=0.17)
