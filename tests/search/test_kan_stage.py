from itertools import islice

import numpy as np
import pytest
import torch
from law_samples import assert_same_law, found, sample

import kanphys
from kanphys.formula.parse import parse
from kanphys.search.kan.backfitting import taken_apart
from kanphys.search.kan.learning import networks
from kanphys.search.kan.showing import sentences
from kanphys.search.kan.structure import reduced_variables, similarity
from kanphys.search.kan.training import train
from kanphys.search.language import language_for
from kanphys.search.options import FitOptions
from kanphys.search.space import space_for
from kanphys.search.sums import Factor, Term, applied, minus, plus

STEP = "5 + 12*erfc(0.8*x/sqrt(t))", {"x": (0.05, 3), "t": (0.5, 9)}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_kan_alone_reads_erfc_of_the_similarity_variable(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    discovery = found(sample(*STEP), engine="kan", device=device)
    assert_same_law(discovery.proposals[0].formula, *STEP)
    summary, fresh = discovery.network.summary, sample(*STEP, seed=5)
    assert summary.widths == [2, 1, 1]
    assert [edge.operator for edge in summary.edges[:2]] == ["linear", "linear"]  # in the logarithms
    assert summary.edges[2].operator in ("erf", "erfc")
    assert summary.findings == ["x and t enter only as x**2/t"]
    assert np.std(discovery.network.predict(fresh.inputs) - fresh.target) < 0.01 * np.std(fresh.target)


@pytest.mark.parametrize("law, said", [("a*b/(3 + c)", ["a and b enter only as a*b"]), ("a/(3 + c) + b", [])])
def test_a_variable_is_reported_only_if_the_formula_bears_it_out(law, said):
    samples = sample(law, {"a": (1, 9), "b": (1, 9), "c": (1, 9)})
    space = space_for(samples, language_for(samples, FitOptions()))
    product = (plus(Factor(space.inputs[0]), Factor(space.inputs[1])),)
    assert list(sentences([product], parse(law), space)) == said


def test_a_target_that_reaches_zero_has_no_similarity_variable():
    assert similarity(np.array([[1.0, 2.0], [np.inf, np.nan], [1.0, 2.0]]), 0.02) is None


def test_an_input_that_acts_on_few_rows_is_linked_to_no_other():
    values = np.random.default_rng(0).uniform(1, 2, (200, 2))
    gradients = np.column_stack([np.ones(200), 5.0 * (np.arange(200) < 10)])
    with np.errstate(all="ignore"):
        assert reduced_variables(values, gradients, 0.01) == [(plus(Factor(0)),), (plus(Factor(1)),)]


def test_the_kan_finds_differences_and_an_idle_input():
    law = "m/((a - b)**2 + (c - d)**2)"
    ranges = {"m": (1, 3), "a": (3, 4), "b": (1, 2), "c": (3, 4), "d": (1, 2)}
    discovery = found(sample(law, ranges | {"idle": (1, 2)}, rows=700), engine="kan+gp")
    assert_same_law(discovery.proposals[0].formula, law, ranges)
    findings = " ".join(discovery.network.summary.findings)
    assert "a and b enter only as" in findings
    assert "no effect of idle" in findings


def test_exact_gradients_give_the_joint_variables():
    values = np.random.default_rng(0).uniform(1, 2, (200, 5))
    a, b, c, d, _ = values.T
    # y = sin(a − 2·b)·exp(c/d²)
    wave, slope, growth = np.sin(a - 2 * b), np.cos(a - 2 * b), np.exp(c / d**2)
    gradients = np.array([slope, -2 * slope, wave / d**2, -2 * wave * c / d**3, 0 * a]).T * growth[:, None]
    assert set(reduced_variables(values, gradients, 1e-4)) == {
        (plus(applied("add", [minus(Factor(0)), Term(2, (Factor(1),))])),),
        (plus(Factor(2), Factor(3, -2)),),
    }


def test_a_network_trains_alike_on_arrays_and_on_the_tensors_that_a_gpu_takes():
    samples = sample(*STEP, rows=150)
    values = np.array(list(samples.inputs.values())).T
    on_arrays, on_tensors = (
        train(values, samples.target, np.inf, (2,), (2, 3), np.random.default_rng(0), place, lambda: False, 0.0)
        for place in (np.asarray, torch.asarray)
    )
    assert on_arrays.error < 0.03
    assert on_tensors.predict(values) == pytest.approx(on_arrays.predict(values), abs=1e-3)
    assert on_tensors.gradients(values) == pytest.approx(on_arrays.gradients(values), abs=1e-2)


def test_a_law_that_sparse_regression_finds_still_gets_its_kan():
    law, ranges = "k*(a - b)/d", {"k": (1, 2), "a": (20, 30), "b": (0, 15), "d": (1, 3)}
    network, fresh = found(sample(law, ranges | {"idle": (1, 2)}), engine="kan+gp").network, sample(law, ranges, seed=5)
    assert np.std(network.predict(fresh.inputs) - fresh.target) < 0.03 * np.std(fresh.target)
    assert "no effect of idle was seen" in network.summary.findings


def parts_of_law(law, ranges):
    samples = sample(law, ranges, rows=600)
    space = space_for(samples, language_for(samples, FitOptions()))
    trained = networks(space, space.inputs, np.arange(600), np.inf, 0, np.asarray, bool, 0.0)
    best = min(islice(trained, 2), key=lambda learned: learned.network.error)
    with np.errstate(all="ignore"):
        return list(taken_apart(best, space, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("law", "sentences"),
    [
        ("(a - 0.5)*tanh(b + c*b**2/9)", ["the target is f(a) * g(b, c)"]),
        ("7 + (1 - exp(-a))*log(1 + b + c**2)", ["the target is c + f(a) * g(b, c)"]),
        ("sin(a) + c/(1 + b + c)", ["the target is f(a) + g(b, c)"]),
        ("log(a + b*c + c**2*a)", []),
    ],
)
def test_a_network_shows_sums_and_products_of_parts(law, sentences):
    ways = parts_of_law(law, dict.fromkeys("abc", (1, 3)))
    assert [way.sentence() for way in ways if len(way.variables) > 1] == sentences


def test_exact_elasticities_give_the_similarity_variable():
    _, x, t = np.random.default_rng(0).uniform(1, 2, (3, 200))
    # y = a·√t·exp(−x²/t)
    elasticities = np.array([np.ones(200), -2 * x**2 / t, 0.5 + x**2 / t]).T
    prefactor, groups = similarity(elasticities, 1e-6)
    assert set(prefactor) == {Factor(0), Factor(2, 0.5)}
    assert groups == [(Factor(1), Factor(2, -0.5))]


def test_a_law_in_five_inputs_is_found_in_its_one_similarity_variable():
    law = "q*(sqrt(a*t)*exp(-x**2/(4*a*t)) - 3*x*tanh(x/sqrt(a*t)))/k"
    ranges = {"q": (1, 5), "k": (1, 2), "a": (1, 2), "x": (0.1, 1), "t": (1, 6)}
    assert_same_law(
        found(sample(law, ranges, rows=600), engine="kan+gp", generations=21).proposals[0].formula, law, ranges
    )


@pytest.mark.parametrize(("case", "shown"), [("case1", "x"), ("case3", "t mod 24"), ("case3star", "lag(q, 1)")])
def test_every_case_has_an_accurate_kan_on_what_its_law_reads(case, shown):
    kan = kanphys.fit(case, threads=1).kan
    assert kan.r2 > 0.999
    assert shown in kan.inputs
