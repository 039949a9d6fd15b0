"""Engines' formulas keep their values when they are tidied, and lose the constants that no data could fix."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from kanphys.clock import Clock
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import call, constant, symbol, walk
from kanphys.search.engines.finish import Finisher
from kanphys.search.engines.folding import folded
from kanphys.search.engines.vocabulary import vocabulary_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples

RNG = np.random.default_rng(0)
ROWS = {"x0": RNG.uniform(0.5, 2, 60), "x1": RNG.uniform(-2, 2, 60)}
VOCABULARY = vocabulary_for(Samples(ROWS, ROWS["x0"]), FitOptions())


def calls(parts):
    return st.sampled_from([*OPERATORS.values(), *[OPERATORS[name] for name in ("add", "mul", "div")] * 3]).flatmap(
        lambda row: st.tuples(*[parts] * row.arity).map(lambda args: call(row.name, *args))
    )


LEAVES = st.sampled_from([*map(symbol, ROWS), *map(symbol, ROWS), *map(constant, (0, 1, -1, 2, 0.5, -1.7, 4.3))])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.recursive(LEAVES, calls, max_leaves=8))
@example(symbol("x0") ** call("exp", constant(1)))
def test_folding_keeps_the_values(draft):
    tidy = folded(draft, VOCABULARY)
    parts = np.array([evaluate(node, ROWS) for node in walk(draft)])
    # A varying exponent becomes a logarithm, which takes no negative base.
    assume(all(np.all(evaluate(n.args[0], ROWS) > 0) or n.args[1].is_numeric for n in walk(draft) if n.op == "pow"))
    assume(np.all(np.abs(parts) < 1e4))
    np.testing.assert_allclose(evaluate(tidy, ROWS), parts[0], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("draft", "law"),
    [
        ("2*(1.4*((x0 - 1)/0.3) + 0.2) + 5", "20 + 7*x0"),
        ("0.3*(2*x0 + 0.1)**2 + 0.1", "3*x0**2"),
        ("2*exp(1.1*x1 + 0.3) + 0.1*x0 + 0.2", "5*exp(1.25*x1)"),
        ("1.1*sin(3.1 - 2.1*x1) + 0.01", "sin(2*x1)"),
        ("9 - 4*erfc(0.1 - 0.8*x0)", "2 + 3*erfc(0.75*x0)"),
        ("sqrt(4*x0**2/(x0*x0*x0))", "3/sqrt(x0)"),
        ("x1*(2*x0)/(x0*x0*3) + x1/x0", "4*x1/x0"),
    ],
)
def test_a_rough_draft_becomes_the_law(draft, law):
    rng = np.random.default_rng(0)
    finisher = Finisher.of(VOCABULARY, Samples(ROWS, evaluate(parse(law), ROWS)), rng, Clock())
    (proposed,) = finisher.proposals([finisher.fit(parse(draft))])
    assert to_text(finisher.rounded(proposed.formula, finisher.few)) == law


def test_a_draft_with_a_pole_among_the_rows_is_dropped():
    finisher = Finisher.of(VOCABULARY, Samples(ROWS, ROWS["x0"]), np.random.default_rng(0), Clock())
    assert finisher.fit(parse("x0/x1")) is None
