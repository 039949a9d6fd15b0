from dataclasses import replace

import numpy as np
import pytest
from law_samples import assert_same_law, best, fitted, found, sample

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import complexity, symbols, walk
from kanphys.search.outcome import Samples

DECAY = "3 + 2*a*exp(-t/tau)", {"a": (1, 4), "t": (0, 10), "tau": (2, 8)}
LAWS = [
    DECAY,
    ("1/(0.2 + d/k)", {"d": (0.05, 0.4), "k": (0.03, 2)}),
    ("0.6*a**0.75/b**0.3", {"a": (1, 100), "b": (0.5, 9)}),
    ("q*(1 - exp(-0.4*n*t))/n", {"q": (1, 9), "n": (0.2, 3), "t": (0.1, 5)}),
    ("4 + 3*Max(x - 1.25, 0)", {"x": (-3, 5)}),
    ("r*sin(a - b)", {"r": (1, 5), "a": (-2, 2), "b": (-2, 2)}),
    ("sqrt(2.5*u**2 + v)", {"u": (-3, 3), "v": (1, 9)}),
]


def rmse(formula, samples):
    return np.sqrt(np.mean((evaluate(formula, samples.inputs) - samples.target) ** 2))


@pytest.mark.parametrize(("law", "ranges"), LAWS)
def test_an_exact_law_comes_back(law, ranges):
    discovery = found(sample(law, ranges))
    assert_same_law(discovery.proposals[0].formula, law, ranges)
    assert discovery.stopped == "converged"


def test_a_law_comes_back_through_noise():
    assert_same_law(best(sample(*DECAY, noise=0.02)), *DECAY)


def test_the_front_grows_in_size_and_accuracy():
    samples = sample(*DECAY)
    result = fitted(samples)
    front = [parse(law.formula) for law in result.front]
    sizes, errors = [complexity(formula) for formula in front], [rmse(formula, samples) for formula in front]
    assert result.formula in [law.formula for law in result.front]
    assert sizes[0] == 1
    assert sizes == sorted(sizes)
    assert errors == sorted(errors, reverse=True)


def test_the_result_does_not_depend_on_the_threads():
    samples = sample("x*erfc(y)/log(2 + x*y) + sin(3*y)/x", {"x": (1, 3), "y": (0, 2)}, noise=0.01)
    one, three = (found(samples, threads=threads, generations=4) for threads in (1, 3))
    assert one.proposals == three.proposals
    assert one.stopped == "budget"


def test_unrelated_columns_are_left_out():
    law, ranges = DECAY
    samples = sample(law, {f"other{index}": (1, 5) for index in range(20)} | ranges)
    assert_same_law(best(samples), law, ranges)


def test_outliers_are_named_and_do_not_bend_the_law():
    samples, spoiled = sample(*DECAY), np.array([3, 77, 140, 141, 250, 399])
    samples.target[spoiled] += [25, -14, 0.3, 9, -0.02, 40]
    assert_same_law(best(samples), *DECAY)
    assert fitted(samples).data.outlier_rows == (spoiled + 1).tolist()


def test_scatter_that_grows_with_the_target_is_no_outlier():
    samples = sample("exp(2*x)", {"x": (0, 4)})
    scatter = 1 + 0.02 * np.random.default_rng(1).standard_normal(400)
    assert fitted(replace(samples, target=samples.target * scatter), generations=10).data.outliers <= 2


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_a_constant(seed):
    x, y, z = np.random.default_rng(seed).uniform(1, 2, (3, 300))
    assert not symbols(best(Samples({"x": x, "z": z}, y)))


def test_celsius_turns_into_kelvin_where_the_law_needs_it():
    samples = sample("5e-8*e*(T + 273.15)**4", {"e": (0.1, 1), "T": (-20, 90)}, units={"T": "degC", "e": "1"})
    assert fitted(samples).formula == "5e-8*e*(T + 273.15)**4"


def test_constants_are_simple_where_the_data_allow():
    samples = sample("q/(4*pi*r**2)", {"q": (1, 9), "r": (1, 5)})
    assert fitted(samples).formula == "q/(4*pi*r**2)"


def test_only_the_listed_operators_are_used():
    discovery = found(sample(*DECAY), operators=("sqrt", "tanh"), generations=8)
    nodes = [node for proposal in discovery.proposals for node in walk(proposal.formula)]
    assert {node.op for node in nodes if node.args} <= {"add", "sub", "mul", "div", "neg", "pow", "sqrt", "tanh"}
    assert all(node.args[1].value.is_integer() for node in nodes if node.op == "pow")


def test_an_unknown_operator_is_refused():
    with pytest.raises(InputError, match='Did you mean "erfc"'):
        found(sample(*DECAY), operators=("erfcc",))


@pytest.mark.parametrize("engine", ["gp", "kan"])
def test_a_defined_operator_is_used(engine):
    law, ranges = "2*exp(17.6*(0.5*T)/(0.5*T + 243))*w", {"T": (0, 80), "w": (1, 3)}
    define = ("magnus(T)=exp(17.6*T/(T+243))",)
    formula = best(sample(law, ranges), define=define, operators=("magnus", "pow"), engine=engine)
    assert_same_law(formula, law, ranges)


def test_no_formula_on_the_front_has_a_pole_between_rows():
    x = np.concatenate([np.linspace(0, 0.9, 60), np.linspace(1.1, 2, 60)])
    discovery = found(Samples({"x": x}, 1 / (x - 1)), generations=10)
    between = {"x": np.linspace(0, 2, 200_001)}
    assert all(np.abs(evaluate(proposal.formula, between)).max() < 1e3 for proposal in discovery.proposals)


def test_an_interrupt_keeps_the_best_so_far():
    def interrupt(progress):
        if progress.stage == "genetic search":
            clock.interrupt.set()

    clock = Clock(report=interrupt)
    samples = sample("x*erfc(y)/log(2 + x*y) + sin(3*y)/x", {"x": (1, 3), "y": (0, 2)})
    discovery = found(samples, clock)
    assert discovery.stopped == "interrupted"
    assert rmse(discovery.proposals[0].formula, samples) < 0.3 * samples.target.std()


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_size_of_the_numbers_does_not_matter(scale):
    x = np.random.default_rng(0).uniform(1, 2, 200)
    formula = best(samples := Samples({"x": scale * x}, scale * np.exp(x)), engine="kan+gp")
    assert rmse(formula, samples) < 1e-5 * scale
    assert complexity(formula) <= 6


def test_a_timestamp_is_counted_from_its_start():
    seconds = 60.0 * np.arange(200)
    result = fitted(Samples({"t": 1.7e9 + seconds}, 20 + 5 * np.exp(-seconds / 4000)), form="static")
    assert result.formula == "20 + 5*exp(-0.00025*(t - 1700000000))"


def test_a_few_rows_are_not_interpolated():
    x, y = np.random.default_rng(0).uniform(1, 2, (2, 5))
    assert rmse(best(samples := Samples({"x": x}, y)), samples) > 0.1 * y.std()


def test_a_repeated_column_is_used_once():
    x = np.linspace(1, 2, 50)
    assert fitted(Samples({"x": x, "copy": x.copy()}, 2 * x)).formula == "2*x"


def test_a_target_that_is_zero_but_for_one_row_is_zero():
    result = fitted(Samples({"x": np.linspace(1, 2, 200)}, 1.0 * (np.arange(200) == 9)), generations=3)
    assert (result.formula, result.data.outlier_rows) == ("0", [10])
