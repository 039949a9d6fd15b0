import numpy as np
import pytest
from law_samples import fitted, sample

from kanphys.search.enumeration import FEW, enumerated_formulas
from kanphys.search.language import language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples
from kanphys.search.parts import left_by, splits_of
from kanphys.search.space import space_for
from kanphys.search.sums import Factor, Term, applied, plus

RANGES = {"a": (0.2, 2), "b": (0.3, 1.5)}


def space_of(law, **options):
    samples = sample(law, RANGES, rows=100)
    return space_for(samples, language_for(samples, FitOptions(**options)))


def lowest_error(space):
    """On all rows, of which the enumeration sees a few."""
    target = space.samples.target
    with np.errstate(all="ignore"):
        formulas = [terms for batch in enumerated_formulas(space, np.arange(100), FEW) for terms in batch if terms]
        errors = [np.std(space.values_of(terms) - target) / target.std() for terms in formulas]
    return np.nanmin([np.inf, *errors])


@pytest.mark.parametrize(
    "law",
    [
        "1.7*tanh(a*b) - 0.43*log(a + b) + 2*a",
        "1/(3.1*erfc(a/b) + 0.2*sqrt(1 + b**2))",
        "2.3*a**0.37*(1 + a*b)**1.3/(1 - exp(-b))**0.6",
        "cos(a) + 0.8*exp(-0.3*a*b)*tanh(a + b)**1.4",
    ],
)
def test_two_expressions_with_fitted_coefficients_or_exponents_are_found(law):
    assert lowest_error(space_of(law)) < 1e-9


def test_rows_that_repeat_an_input_hide_no_expression():
    samples = sample("a", RANGES, rows=100)
    a, b = samples.inputs.values()
    a[1] = a[0]
    samples = Samples(samples.inputs, np.cos(a) + 0.8 * np.tanh(a + b) ** 1.4)
    assert lowest_error(space_for(samples, language_for(samples, FitOptions()))) < 1e-9


def test_the_enumeration_ends_where_no_expression_varies():
    flag = 1.0 * (np.arange(100) > 90)
    samples = Samples({"flag": flag}, 2 + flag + np.linspace(0, 1, 100))
    assert lowest_error(space_for(samples, language_for(samples, FitOptions()))) > 0.1


def test_only_the_allowed_and_the_defined_functions_are_enumerated():
    law = "2*tanh(a*b)/(1 + (a*b)**3) + b"
    assert lowest_error(space_of(law, operators=("exp",))) > 1e-7
    assert lowest_error(space_of(law, operators=("exp",), define=("hump(u) = tanh(u)/(1 + u**3)",))) < 1e-9


def test_a_gap_inside_a_function_is_given_what_would_fit_there():
    space = space_of("tanh(a/2 + sqrt(b)/3)")
    guess = plus(applied("log", [plus(), Term(0.39, (Factor(1),))]))
    imitation = (plus(applied("tanh", [Term(0.5, (Factor(0),)), guess])),)
    split = next(split for split in splits_of(imitation) if split.atoms == (1,))
    wanted, part = np.sqrt(space.values[1]) / 3, left_by(split, space, np.inf)
    assert np.abs(space.values_of((guess,)) - wanted).max() > 0.05
    assert part.space.samples.target == pytest.approx(wanted, abs=0.005)


def test_a_close_imitation_is_not_called_exact():
    samples = sample("1 + exp(-x)*erfc(x**1.37)**0.71/(1 + 0.3*x**2.3)", {"x": (0.3, 1)})
    result = fitted(samples, operators="pow", generations=25)
    assert result.r2_train > 1 - 1e-10
    assert result.verdict == "approximate"
