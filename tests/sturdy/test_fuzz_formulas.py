"""Any text is a formula that every printer takes, or is refused with a message."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kanphys import InputError
from kanphys.formula.constant_units import formula_unit
from kanphys.formula.evaluate import evaluate
from kanphys.formula.latex import to_latex
from kanphys.formula.parse import check_written, parse, parse_macros
from kanphys.formula.symbolic import to_sympy
from kanphys.formula.text import to_text
from kanphys.formula.tree import symbols
from kanphys.report.mathml import to_mathml

ATOMS = ["x", "λ", "lambda", "pi", "0", "2", "9", "0.5", "1e9", "1e308", "1e-308", "lag(x, 1)"]
SCRAPS = [*ATOMS, *"()[],.=+-*/^#'\\\n\x00 ²", "**", "exp(", "Max(", "f(", "lag(", "f(x)=", "__import__", "1j", "if"]
FORMULAS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{}({})".format, st.sampled_from(["-", "exp", "log", "sqrt", "Abs", "erfc", "asin"]), inner),
        st.builds("({}){}({})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("Max({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)


def use(formula):
    values = {name: np.arange(1.0, 4.0) for name in ["x", *symbols(formula)]}
    assert evaluate(formula, values).shape == (3,)
    assert symbols(parse(to_text(formula))) == symbols(formula)
    assert to_latex(formula).count("{") == to_latex(formula).count("}")
    assert to_mathml(formula).endswith("</math>")
    with suppress(InputError):
        formula_unit(formula, dict.fromkeys(values, "m"))
    with suppress(InputError):
        assert {each.name for each in to_sympy(formula).free_symbols} <= set(values)
    with suppress(InputError):
        check_written(formula, "it")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(FORMULAS)
@example("x*9**9**9**9")
@example("((((9*x)**64)**64)**64)**64")
@example("Max(x, exp(exp(exp(exp(9)))))")
@example("Max(x, sqrt(-1))")
@example("x" + "**x" * 150)
@example("exp(" * 198 + "x" + ")" * 198)
def test_any_formula_can_be_used(text):
    use(parse(text))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SCRAPS) | st.text(max_size=2), max_size=8).map("".join))
def test_any_text_is_read_or_refused(text):
    with suppress(InputError):
        parse_macros([text])
    try:
        formula = parse(text, parse_macros(["f(a)=a*a"]))
    except InputError as error:
        assert str(error).startswith(("the formula", "cannot read the formula"))
    else:
        use(formula)


def test_sympy_keeps_small_numbers_exact_and_lets_huge_ones_overflow():
    assert str(to_sympy(parse("(2*x)**3/3 + 2**(1/2)"))) == "8*x**3/3 + sqrt(2)"
    assert float(to_sympy(parse("(9**64)**3"))) == pytest.approx(9.0**192)
    assert str(to_sympy(parse("9**9**9"))) == "oo"
