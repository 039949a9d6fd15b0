"""The normal form against the plain evaluator: through the kernel, the printer and the rewrites."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kanphys.estimate.poles import is_regular
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import parse
from kanphys.search.gp.coding import decode, encode
from kanphys.search.gp.population import Breeding, Population, Workers
from kanphys.search.kernel import vector
from kanphys.search.kernel.genes import MAX_GENES
from kanphys.search.language import language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples
from kanphys.search.printing import to_node
from kanphys.search.rewrites import rewrites, without_a_kink
from kanphys.search.space import space_for
from kanphys.search.sums import Factor, Group, Term

ROWS = 30
INPUTS = dict(zip("xyz", np.random.default_rng(0).uniform(0.5, 2, (3, ROWS)), strict=True))
SAMPLES = Samples(INPUTS, np.random.default_rng(1).normal(size=ROWS))
LANGUAGE = language_for(SAMPLES, FitOptions())
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)


def sums_of(bases):
    factors = st.builds(Factor, bases, st.sampled_from([1.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1 / 3]), st.just(False))
    products = st.lists(factors, max_size=2, unique_by=lambda factor: factor.base).map(tuple)
    terms = st.builds(Term, st.sampled_from([1.0, -1.0, 0.3, 2.0, -0.45, 1.7]), products, st.just(True))
    return st.lists(terms, min_size=1, max_size=3).map(tuple)


functions = st.sampled_from(["add", "add", "add", "exp", "log", "sin", "cos", "tanh", "erf", "erfc", "Abs", "atan"])
sums = sums_of(st.recursive(st.integers(0, 2), lambda bases: st.builds(Group, functions, sums_of(bases)), max_leaves=5))


def value(terms):
    """The meaning of the normal form, written out directly."""

    def base_value(base):
        if not isinstance(base, Group):
            return INPUTS["xyz"[base]]
        return value(base.terms) if base.function == "add" else OPERATORS[base.function].kernel(value(base.terms))

    with np.errstate(all="ignore"):
        products = [np.prod([base_value(f.base) ** f.exponent for f in term.factors], axis=0) for term in terms]
        return sum(term.coefficient * product for term, product in zip(terms, products, strict=True)) + np.zeros(ROWS)


def tame(terms):
    values = value(terms)
    assume(np.all(np.abs(values) < 1e4))
    return values


@seeded
@given(sums)
def test_printing_keeps_the_values(terms):
    expected = tame(terms)
    assert evaluate(to_node(terms, LANGUAGE), INPUTS) == pytest.approx(expected, rel=1e-8, abs=1e-9)


@seeded
@given(sums)
def test_genes_decode_to_what_was_encoded(terms):
    assert decode(encode(terms, LANGUAGE), LANGUAGE) == terms


@seeded
@given(sums)
def test_the_kernel_reports_the_error_of_the_formula_that_it_returns(terms):
    tame(terms)
    genes = encode(terms, LANGUAGE)
    assume(len(genes) <= MAX_GENES)
    with ThreadPoolExecutor(1) as executor:
        workers = Workers(executor, np.random.default_rng(0))
        space = space_for(SAMPLES, LANGUAGE, focus=())
        population = Population(space, np.arange(ROWS), np.ones(ROWS), Breeding(9, 0, 0, max_cost=999), workers)
        population.admit([genes], effective_rows=ROWS, steps=3, rounds=1)
        population.collect()
    assume(len(population.members))
    errors = value(decode(population.genes(0), LANGUAGE)) - SAMPLES.target
    assert population.members["error"][0] == pytest.approx(np.mean(errors**2) / np.var(SAMPLES.target), rel=1e-6)


@seeded
@given(sums)
def test_a_rewrite_has_the_same_values_where_it_is_defined(terms):
    expected = tame(terms)
    for other in rewrites(terms):
        values = value(other)
        if np.isfinite(values).all():
            assert values == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("kink", ["Max", "Abs"])
def test_a_kink_that_no_row_reaches_can_go_at_any_depth(kink):
    def around(function):
        inner = Group(function, (Term(1.0, (Factor(0),)), Term(2.0, (Factor(1),))))
        return (Term(3.0), Term(1.0, (Factor(2), Factor(Group("log", (Term(1.0, (Factor(inner),)),))))))

    assert list(without_a_kink(around(kink))) == [around("add")]


@pytest.mark.parametrize(
    ("ours", "reference", "points"),
    [
        (vector.exp, np.exp, np.linspace(-690, 690, 4001)),
        (vector.log, np.log, np.geomspace(1e-300, 1e300, 4001)),
        (lambda x, out: vector.sin(x, 0.0, out), np.sin, np.linspace(-50, 50, 4001)),
        (lambda x, out: vector.sin(x, 0.5, out), np.cos, np.linspace(-50, 50, 4001)),
    ],
)
def test_the_vector_functions_match_numpy(ours, reference, points):
    out = np.empty_like(points)
    with np.errstate(over="ignore"):
        ours(points, out)
    assert out == pytest.approx(reference(points), rel=2e-13, abs=0 if reference is np.exp else 2e-14)


@pytest.mark.parametrize(
    ("formula", "regular"),
    [
        ("1/(x - 1.234)", False),
        ("1/(x - y)**2", False),
        ("tan(x)", False),
        ("log(x - 1)", False),
        ("1/(x + y)", True),
        ("sin(x - y)/(x - y)", True),
        ("(x - 1.234)**2", True),
    ],
)
def test_poles_are_told_from_harmless_zeros(formula, regular):
    assert is_regular(parse(formula), INPUTS) == regular
