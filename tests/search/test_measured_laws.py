"""What measurements bring that samples do not: noise that grows with the value, jumps, and room for nonsense."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from law_samples import assert_same_law, best, fitted, found

from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import constants, symbols, walk
from kanphys.search.jumps import best_split, cliffs, roundest_between
from kanphys.search.loss import knees_for, misfit
from kanphys.search.outcome import Samples


def over_decades(law, ranges, rows=300, relative=0.0, absolute=0.0, signed=(), seed=0):
    rng = np.random.default_rng(seed)
    inputs = {name: np.exp(rng.uniform(*np.log(span), rows)) for name, span in ranges.items()}
    inputs |= {name: inputs[name] * rng.choice([-1, 1], rows) for name in signed}
    truth = evaluate(parse(law), inputs)
    return Samples(inputs, truth + np.hypot(absolute, relative * truth) * rng.standard_normal(rows))


def thresholds(formula):
    return {value for node in walk(formula) if node.op == "Heaviside" for value in constants(node)}


@pytest.mark.parametrize(
    ("law", "ranges", "rows", "signed"),
    [
        ("6.674e-11*a*b/r**2", {"a": (1e22, 1e30), "b": (1e20, 1e26), "r": (1e8, 1e12)}, 25, ()),
        ("0.023*a**0.8*b**0.4", {"a": (1e4, 1e6), "b": (0.7, 100)}, 150, ()),
        ("3*a*b/r", {"a": (0.01, 10), "b": (0.1, 100), "r": (1, 100)}, 200, "ab"),
        ("2*a + 0.5*b**2", {"a": (0.01, 100), "b": (0.1, 30)}, 200, ()),
    ],
)
def test_a_law_over_decades_comes_back_through_relative_noise(law, ranges, rows, signed):
    formula = best(over_decades(law, ranges, rows, relative=0.03, signed=signed))
    assert_same_law(formula, law, ranges)
    fresh = over_decades(law, ranges, signed=signed, seed=1)
    assert evaluate(formula, fresh.inputs) == pytest.approx(fresh.target, rel=0.04)


def test_outliers_do_not_hide_relative_noise():
    law, ranges = "4*a*sqrt(b)", {"a": (0.01, 100), "b": (1, 1000)}
    samples = over_decades(law, ranges, relative=0.02)
    samples.target[::40] += 10 * samples.target.std()
    assert_same_law(best(samples), law, ranges)


def test_stated_uncertainties_weigh_the_rows():
    x, rng = np.linspace(1, 5, 120), np.random.default_rng(0)
    sigma = np.where(np.arange(120) % 3, 30.0, 0.01)
    formula = best(Samples({"x": x}, 2 + 3 / x + sigma * rng.standard_normal(120), sigma=sigma), generations=5)
    assert evaluate(formula, {"x": x}) == pytest.approx(2 + 3 / x, abs=0.02)


@pytest.mark.parametrize(
    ("relative", "absolute", "low", "high"), [(0, 1, 300, np.inf), (0.05, 0.5, 2, 50), (0.05, 0, 0, 0.1)]
)
def test_the_likeliest_knee_is_where_the_noise_turns_relative(relative, absolute, low, high):
    samples = over_decades("x", {"x": (0.01, 1000)}, 1000, relative, absolute)
    knee = min(knees_for(samples.target), key=lambda at: misfit(samples.target, samples.inputs["x"], np.ones(1000), at))
    assert low <= knee <= high


@pytest.mark.parametrize(
    ("law", "ranges", "noise", "place"),
    [
        ("2*z + 5*Heaviside(x - 4.8)", {"x": (1, 5), "z": (0.1, 5)}, {}, 4.8),
        ("0.4*z + 35*Heaviside(x - 24)", {"x": (15, 32), "z": (10, 150)}, {}, 24),
        ("50*(20 - x)*z*Heaviside(18 - x)", {"x": (5, 25), "z": (0.5, 3)}, {"absolute": 5}, 18),
        ("64/x*Heaviside(2300 - x) + 0.316/x**0.25*Heaviside(x - 2300)", {"x": (300, 1e5)}, {"relative": 0.02}, 2300),
    ],
)
def test_a_jump_is_found_and_placed(law, ranges, noise, place):
    formula = best(over_decades(law, ranges, 600, **noise), generations=3)
    (threshold,) = thresholds(formula)
    assert threshold == pytest.approx(place, rel=0.01)
    assert_same_law(formula, law.replace(str(place), repr(threshold)), ranges)


def test_a_jump_is_placed_among_all_rows():
    samples = over_decades("x + 3*Heaviside(x - 2.34567)", {"x": (1, 4)}, 50_000)
    assert evaluate(best(samples), samples.inputs) == pytest.approx(samples.target)


def test_jumps_need_their_operator():
    samples = over_decades("x + 3*Heaviside(x - 2)", {"x": (1, 4)})
    assert not any(thresholds(one.formula) for one in found(samples, operators=("pow",), generations=2).proposals)


@pytest.mark.parametrize("seed", range(5))
def test_noise_spikes_and_smooth_misfit_are_no_cliffs(seed):
    x, noise = np.random.default_rng(seed).standard_normal((2, 800))
    spikes = 50.0 * (np.arange(800) % 70 == 0)
    assert not any(cliffs({"x": x}, residuals) for residuals in (noise, noise + spikes, np.tanh(x), x**3 + noise / 100))


def test_segmented_regression_finds_where_two_power_laws_meet():
    samples = over_decades("Max(8/x, x**0.5)", {"x": (0.1, 100)}, relative=0.01)
    jump, predicted = best_split(samples.inputs, samples.target)
    assert jump.threshold == pytest.approx(4, rel=0.1)
    assert predicted == pytest.approx(samples.target, rel=0.1)


@settings(derandomize=True, database=None)
@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e6))
def test_a_threshold_lies_strictly_between_its_rows(low, gap):
    assert low < roundest_between(low, low + gap) < low + gap


def test_a_decay_far_from_the_origin_is_written_from_its_start():
    t = np.linspace(93, 113, 100)
    formula = best(Samples({"t": t}, 620 + 120 * np.exp(-0.15 * (t - 93))))
    assert "(t - 93)" in to_text(formula)
    assert sorted(np.abs(constants(formula))) == pytest.approx([0.15, 120, 620])


def test_a_wave_that_fades_with_depth_has_its_own_period_and_no_alias():
    z, t = (grid.ravel() for grid in np.meshgrid([0.05, 0.2, 0.5, 1, 1.5, 2], np.arange(0.0, 365, 3)))
    wave = 9 - 13 * np.exp(-z / 1.8) * np.cos(2 * np.pi * t / 365 - 0.3 - z / 1.8)
    formula = best(
        Samples({"z": z, "t": t}, wave + 0.3 * np.random.default_rng(0).standard_normal(len(z))), generations=2
    )
    between = 9 - 13 * np.exp(-z / 1.8) * np.cos(2 * np.pi * (t + 1.4) / 365 - 0.3 - z / 1.8)
    assert evaluate(formula, {"z": z, "t": t + 1.4}) == pytest.approx(between, abs=0.15)


def test_a_few_levels_are_not_memorised_by_sines_or_freak_powers():
    rng = np.random.default_rng(0)
    levels, level_of = rng.uniform(200, 400, 8), rng.integers(8, size=400)
    target = (0.1 * levels + rng.standard_normal(8))[level_of] + 0.5 * rng.standard_normal(400)
    for proposal in found(Samples({"x": levels[level_of]}, target), generations=12).proposals[1:]:
        powers = [node.args[1] for node in walk(proposal.formula) if node.op == "pow" and not symbols(node.args[1])]
        assert all(0.1 <= abs(evaluate(power, {})) <= 6 for power in powers)
        assert not {"sin", "cos"} & {node.op for node in walk(proposal.formula)}


@pytest.mark.parametrize("generations", [60, 61])
def test_specimens_that_differ_get_their_trend_whenever_the_search_ends(generations):
    rng = np.random.default_rng(1)
    specimen, z, sizes = rng.integers(12, size=400), rng.uniform(0, 1, 400), np.linspace(245, 416, 12)
    target = (0.03 * sizes * np.exp(0.25 * rng.standard_normal(12)))[specimen] * (1 + z)
    samples = Samples({"x": sizes[specimen], "z": z}, target + 0.1 * rng.standard_normal(400))
    formula = best(samples, generations=generations)
    assert len(constants(formula)) <= 3
    low, high = (evaluate(formula, {"x": sizes, "z": np.full(12, end)}) for end in (0.0, 1.0))
    assert high / low == pytest.approx(2, rel=0.15)


def test_a_resonance_keeps_its_pole():
    law, ranges = "a/(b - r)", {"a": (1, 3), "b": (1, 4), "r": (1, 4)}
    assert_same_law(best(over_decades(law, ranges)), law, ranges)


@pytest.mark.parametrize("rows", [5, 6, 9])
@pytest.mark.parametrize("engine", ["kan+gp", "kan"])
def test_a_handful_of_rows_get_few_constants(rows, engine):
    samples = over_decades("3*a/b", {"a": (1, 100), "b": (1, 10)}, rows, relative=0.03)
    assert len(constants(best(samples, engine=engine, generations=4))) <= rows - 2


@pytest.mark.parametrize(
    ("law", "places"),
    [
        ("1 + Heaviside(x - 2) + Heaviside(x - 3) + Heaviside(x - 4)", [2, 3, 4]),
        ("1 + 3*Heaviside(x - 2) + 2*Heaviside(z - 3)", [2, 3]),
    ],
)
def test_several_jumps_are_found(law, places):
    formula = best(over_decades(law, {"x": (1, 5), "z": (1, 5)}, absolute=0.02), generations=1)
    assert sorted(thresholds(formula)) == pytest.approx(places, rel=0.02)


def test_a_law_that_rests_at_zero_passes_its_held_out_rows_under_relative_noise():
    samples = over_decades("z*Max(4 - x, 0)", {"x": (1, 5), "z": (1, 5)}, 3000, relative=0.02)
    result = fitted(samples, model="c*z*Max(edge - x, 0)", start={"edge": 3.9}, test_fraction=0.9)
    assert result.verdict == "good"


def test_one_spike_does_not_widen_the_band_of_a_written_law():
    x = np.linspace(1, 10, 60)
    y = 3 * x + 0.1 * np.random.default_rng(0).standard_normal(60) + 40 * (np.arange(60) == 8)
    predicted = fitted(Samples({"x": x}, y), model="a*x").predict({"x": [5.0]})
    assert 0.2 < (predicted.high - predicted.low).item() < 1


def test_two_kinks_in_a_curve_are_found_as_kinks():
    law = "2 + 3*Max(1 - 4/x, 0) + Max(sqrt(x) - 5, 0)"
    samples = over_decades(law, {"x": (1, 400)}, 600)
    formula = best(samples, generations=13)
    assert evaluate(formula, samples.inputs) == pytest.approx(samples.target, rel=1e-9)
    assert not thresholds(formula)
