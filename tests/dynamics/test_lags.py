from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from series_samples import quick_fit

import kanphys
from kanphys.dynamics.run import lags_of, run_law
from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.formula.tree import constants, symbols, terms
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame
from kanphys.tasks.cases.source import load_source

SHARED = Path(__file__).parents[3] / "shared" / "data"


def weather(rows, seed=0):
    return 10 + signal.lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal(rows))


def unbroken(rows):
    return np.arange(rows) > 0


def of_source(source, **options):
    return kanphys.fit(source, engine="gp", generations=2, population=100, threads=1, **options)


def of_columns(columns, **options):
    return quick_fit(columns, **{"step": "1h", **options})


def test_free_run_agrees_with_scipy():
    u, b, a = weather(200), [0.1, 0, 0.05], [1, -1.2, 0.35]
    law = parse("1.2*lag(y, 1) - 0.35*lag(y, 2) + 0.1*u + 0.05*lag(u, 2)")
    predicted, settled = run_law(law, "y", {"u": u}, unbroken(200))
    assert predicted == pytest.approx(signal.lfilter(b, a, u, zi=u[0] * signal.lfilter_zi(b, a))[0])
    assert np.argmax(settled) == 2 + np.ceil(np.log(0.01) / np.log(0.7))
    predicted, settled = run_law(law, "y", {"u": u}, unbroken(200), start=[3, 4])
    assert predicted[2:] == pytest.approx(signal.lfilter(b, a, u[2:], zi=signal.lfiltic(b, a, [4, 3], u[1::-1]))[0])
    assert np.argmax(settled) == 2


LAWS = {
    "u - 2*lag(u, 3)": lambda y, u: u[0] - 2 * u[3],
    "0.5*lag(y, 1) - lag(y, 3)/5 + lag(u, 1)**2": lambda y, u: 0.5 * y[1] - y[3] / 5 + u[1] ** 2,
    "lag(y, 1) + u*(3 - lag(y, 1))/40": lambda y, u: y[1] + u[0] * (3 - y[1]) / 40,
    "lag(y, 2) + 0.1*(u - lag(y, 2)**2)": lambda y, u: y[2] + 0.1 * (u[0] - y[2] ** 2),
}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from(list(LAWS)), st.lists(st.sampled_from(["step"] * 6 + ["gap", "missing"]), min_size=1, max_size=25)
)
def test_each_stretch_starts_from_its_steady_state(text, kinds):
    u, follows = np.where(np.array(kinds) == "missing", np.nan, weather(len(kinds))), np.array(kinds) != "gap"
    expected, inputs, past = [], [], []
    for value, goes_on in zip(u, follows, strict=True):
        fresh = not (goes_on and inputs and np.isfinite(inputs[0]))
        if fresh:
            inputs, past = [value] * 4, [1.0] * 4
        for _ in range(400 if fresh else 1):
            inputs = [value, *inputs[:3]]
            past = [LAWS[text]([None, *past], inputs), *past[:3]]
        expected.append(past[0] if np.isfinite(value) else np.nan)
    assert run_law(parse(text), "y", {"u": u}, follows)[0] == pytest.approx(expected, nan_ok=True, rel=1e-8)


def test_an_unstable_law_never_settles():
    assert not run_law(parse("1.1*lag(y, 1) + u"), "y", {"u": weather(50)}, unbroken(50))[1].any()


def test_case3_gives_its_six_periods():
    found = of_source("case3")
    assert constants(found.named_tree())[2::3] == [24, 12, 8, 6, 4.8, 4]
    assert found.metrics.test.r2 > 1 - 1e-9


@pytest.mark.parametrize("form", ["auto", "ctf", "response-factors"])
def test_case3star_gives_the_walls_factors(form):
    found, source = of_source("case3star", form=form), load_source("case3star")
    assert found.metrics.test.r2 > 0.999999
    assert found.dynamics.gains["Te"].value == pytest.approx(source.model.wall().u_value, rel=1e-4)
    assert found.dynamics.response_factors["Te"][:48] == pytest.approx(source.exact_factors()["Te"], abs=1e-5)
    assert (("q", 1) in lags_of(found.named_tree())) == (form != "response-factors")


def test_lags_sets_the_number_of_factors():
    assert len(terms(of_source("case3star", form="response-factors", lags=24).named_tree())) == 26


def test_noise_has_no_dynamic_law():
    found = of_columns({"u": weather(500), "y": np.random.default_rng(1).standard_normal(500)})
    assert found.variables() == []


def test_gaps_leave_an_exact_law_exact():
    u = weather(900)
    y = signal.lfilter([0, 0.2], [1, -0.8], u)
    u[[200, 450, 451]] = np.nan
    assert constants(of_columns({"u": u, "y": y}).named_tree()) == [0.8, 0.2]


def test_a_pure_delay_among_decoys():
    u = weather(407)
    found = of_columns({**{f"d{n}": weather(400, n) for n in range(1, 6)}, "u": u[7:], "y": 3 * u[:-7] + 1})
    assert lags_of(found.named_tree()) == {("u", 7)}
    assert constants(found.named_tree()) == [1, 3]


@pytest.mark.parametrize(
    ("b", "a"), [([0, 0.2], [1, -0.9]), ([0] * 9 + [0.2], [1, -0.9]), ([0, 0.3], [1, -1.7, 0.9])], ids=range(3)
)
def test_a_system_that_starts_far_from_rest_and_has_a_gap(b, a):
    u = weather(1200)
    y = signal.lfilter(b, a, u) + np.random.default_rng(1).normal(0, 0.05, 1200)
    u[500:505] = np.nan
    found = of_columns({"u": u[10:], "other": weather(1190, 2), "y": y[10:]})
    assert symbols(found.named_tree()) == ["y", "u"]
    assert constants(found.named_tree()) == pytest.approx([*np.negative(a[1:]), b[-1]], rel=0.01)
    assert found.metrics.test.rmse < 0.06


def test_gain_intervals_hold_under_correlated_noise():
    u, covered = weather(600), 0
    for seed in range(1, 31):
        y = signal.lfilter([0, 0.2], [1, -0.9], u) + 0.05 * (weather(600, seed) - 10)
        gain = of_columns({"u": u, "y": y}, form="ctf", lags=1).dynamics.gains["u"]
        covered += abs(gain.value - 2) < 2 * gain.stderr
    assert covered >= 25


def test_held_out_rows_choose_nothing():
    u = weather(400)
    y = signal.lfilter([0, 0.2], [1, -0.9], u) + 0.1 * weather(400, 1)
    first = of_columns({"u": u, "y": y}, split="blocks")
    y[prepare(from_frame(pd.DataFrame({"u": u, "y": y})), first.options).test] = 0
    assert of_columns({"u": u, "y": y}, split="blocks").named_tree() == first.named_tree()


def test_an_exact_static_law_beats_its_dynamic_disguise():
    t = np.arange(300.0)
    assert of_columns({"u": weather(300), "y": 3 * np.exp(-t / 50)}, form="auto").dynamics is None
    assert of_columns({"y": np.sin(t / 5) ** 2}, inputs=["t"]).verdict == "exact"


def test_a_form_says_what_it_needs():
    with pytest.raises(InputError, match="an input besides the time"):
        of_source("case3", form="ctf")


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs third-party files")
def test_measured_series():
    wall = of_source(SHARED / "wall_hangzhou.xlsx", target="Heat_flow", step="1h")
    assert wall.metrics.test.rmse < 1.5e-3
    assert wall.dynamics.gains["Outdoor_temp"].value == pytest.approx(0.955, abs=1e-3)
    soil = of_source(SHARED / "soil_kansas.csv", target="SOIL_TEMP_100_DAILY", inputs=("t",))
    assert constants(soil.named_tree())[2] == pytest.approx(365.25, abs=1)
    assert soil.metrics.test.r2 == pytest.approx(0.89, abs=0.01)
