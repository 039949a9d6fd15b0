import numpy as np
import pandas as pd
import pytest
from scipy import signal
from series_samples import ROWS, first_order, noise, outdoor, quick_fit, room

import kanphys
from kanphys.dynamics.gains import response_of
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.estimate.candidate import estimate
from kanphys.estimate.model import Observations, Proposal
from kanphys.formula.parse import parse
from kanphys.formula.tree import constant, lag, symbol
from kanphys.tables.time.steps import row_steps

RNG = np.random.default_rng
HOUR = 3600


def assert_is_the_room(result, hours=10, rel=0.01):
    assert result.dynamics.gains["u"].value == pytest.approx(2, rel=rel)
    assert result.dynamics.time_constants_seconds[0] == pytest.approx(hours * HOUR, rel=3 * rel)


def test_two_inputs_have_their_own_gains_and_time_constants():
    u, v = outdoor(ROWS), 3 * noise(ROWS, 1, 0.8)
    y = first_order(u, 20, 2) + first_order(v, 3, -1) + 0.05 * noise(ROWS, 2)
    dynamics = quick_fit({"u": u, "v": v, "y": y}, step="1h", form="ctf").dynamics
    found = [*dynamics.gains.values(), *dynamics.time_constants]
    assert [figure.value for figure in found] == pytest.approx([2, -1, 20 * HOUR, 3 * HOUR], rel=0.02)
    assert all(figure.low < figure.value < figure.high for figure in found)


def test_an_input_that_only_swings_has_no_gain_to_report():
    table = room().assign(v=25 - np.cos(2 * np.pi * np.arange(ROWS) / 17))
    result = quick_fit(table.assign(y=table.y + first_order(table.v.to_numpy(), 10, -8)), form="ctf")
    assert [gain.stderr is None for gain in result.dynamics.gains.values()] == [False, True]
    assert "do not determine the gain from v" in " ".join(result.warnings)


def test_a_time_constants_error_is_that_of_its_pole():
    u, rows = outdoor(400), np.arange(400)
    law = SeriesLaw(constant(1.4) * lag("y", 1) + constant(-0.45) * lag("y", 2) + constant(0.1) * symbol("u"))
    series = Series("y", {"u": u}, row_steps({"u": u}, rows > 0))
    fit = estimate(Proposal(law, *series.model(law, rows)), Observations(series.run(law)[0] + 0.02 * noise(400, 0)))
    draws = RNG(1).multivariate_normal(fit.values, fit.covariance, 2000)
    decays = [-60 / np.log(np.sort(np.roots([1, -a, -b]))[::-1]) for a, b, _ in draws]
    found = response_of(law.at(fit.values), fit, series, rows, {}, 60)
    assert [decay.stderr for decay in found.time_constants] == pytest.approx(np.std(decays, axis=0), rel=0.05)
    gains = np.quantile(draws[:, 2] / (1 - draws[:, :2].sum(axis=1)), [0.025, 0.975])
    assert [found.gains["u"].low - 2, found.gains["u"].high - 2] == pytest.approx(gains - 2, abs=0.1 * np.ptp(gains))


@pytest.mark.parametrize("start", [(), (3.0, 4.0)])
def test_the_jacobian_of_a_nonlinear_run_with_a_gap_matches_differences(start):
    formula = lag("y", 2) + constant(0.1) * (lag("u", 1) - constant(0.8) * lag("y", 1) * lag("y", 2))
    values, rows, law = {"u": outdoor(60) + 9}, np.arange(60), SeriesLaw(formula, start)
    series = Series("y", values, row_steps(values, rows % 30 > 0))
    model, here = series.model(law, rows)
    runs = [[series.run(law.at(here + sign * nudge))[0] for sign in (1, -1)] for nudge in np.eye(len(here)) / 1e7]
    expected = np.array([(above - below) * 5e6 for above, below in runs]).T
    assert model(here)[1] == pytest.approx(expected, rel=1e-4, abs=1e-5)


def heated_room(seed, hours, drift):
    """90 hours of a room that starts at 20 °C and loses 48 W/K, with the heating on for a day."""
    step, pole = np.arange(180), np.exp(-0.5 / hours)
    outside, heat = 7 + 5 * np.sin(2 * np.pi * step / 48) + noise(180, seed, 0.97), 2000.0 * (abs(step - 60) < 24)
    inside = 20 + signal.lfilter([0, 1 - pole], [1, -pole], outside + heat / 48 - 20)
    measured = inside + 0.02 * noise(180, 100 + seed) + drift * noise(180, 200 + seed, 0.95)
    return quick_fit({"t [s]": 1800 * step, "To": outside, "Q": heat, "y": measured}, inputs=["To", "Q"], form="ctf")


def test_a_time_constant_may_be_longer_than_the_record():
    found = heated_room(0, 85, 0).dynamics
    assert [found.gains["Q"].value, found.time_constants[0].value] == pytest.approx([1 / 48, 85 * HOUR], rel=0.03)
    assert not found.too_short


def test_a_short_records_intervals_hold_under_drift():
    held = 0
    for seed in range(12):
        found = heated_room(seed, 85, 0.1).dynamics
        pairs = ((found.gains["Q"], 1 / 48), (found.time_constants[0], 85 * HOUR))
        held += all(figure.low < truth < (figure.high or np.inf) for figure, truth in pairs)
    assert held >= 10


def test_a_short_record_gives_an_input_that_it_hardly_shows_an_interval():
    step, pole = np.arange(180), np.exp(-0.5 / 85)
    outside, heat = 20 + np.sin(2 * np.pi * step / 48) + noise(180, 1, 0.97), 2000.0 * (abs(step - 60) < 24)
    inside, held = 20 + signal.lfilter([0, 1 - pole], [1, -pole], outside + heat / 48 - 20), []
    for seed in range(2, 8):
        table = {"t [s]": 1800 * step, "To": outside, "Q": heat, "y": inside + 0.2 * noise(180, seed, 0.95)}
        found = quick_fit(table, inputs=["To", "Q"], form="ctf").dynamics
        gain = (found.gains | found.unresolved)["To"]
        held.append((gain.low or -np.inf) < 1 < (gain.high or np.inf))
    assert sum(held) >= 5
    assert not quick_fit(room().assign(decoy=outdoor(ROWS, 3)), form="ctf").dynamics.unresolved


def test_a_record_that_allows_an_integrator_is_called_too_short():
    results = [result for seed in range(6) if (result := heated_room(seed, 3000, 0.01)).dynamics.too_short]
    assert len(results) >= 5
    for result in results:
        slowest, gain = result.dynamics.time_constants[0], result.dynamics.gains["Q"]
        assert (slowest.high, gain.high) == (None, None)
        assert 10 * HOUR < slowest.low < 3000 * HOUR
        assert 0 < gain.low < 1 / 48
        assert "too short" in " ".join(result.warnings)
    assert None in [result.dynamics.time_constants[0].value for result in results]


def test_an_integrator_has_no_time_constant():
    dynamics = quick_fit({"u": noise(300, 1), "y": np.cumsum(noise(300, 1))}, step="1h", form="ctf").dynamics
    assert (dynamics.too_short, dynamics.time_constants_seconds[0], dynamics.gains["u"].value) == (True, None, None)


def test_a_stated_uncertainty_weighs_the_rows():
    table, sigma = room(error=0), np.where(np.arange(ROWS) % 2, 1.0, 0.001)
    result = quick_fit(table.assign(y=table.y + sigma * noise(ROWS, 1), s=sigma), form="ctf", sigma={"y": "s"})
    assert_is_the_room(result, rel=1e-4)


def test_a_run_goes_on_through_missing_targets():
    table = room()
    result = quick_fit(table.assign(y=table.y.where(RNG(1).random(ROWS) > 0.4)), form="ctf")
    assert_is_the_room(result, rel=0.003)
    assert result.verdict == "good"


def test_an_exact_law_with_gaps_is_exact_and_its_band_holds():
    table = room(4, error=0).drop([*range(300, 340), *range(780, 790)])
    result = quick_fit(table, form="ctf")
    band = result.predict(table)
    assert result.verdict == "exact"
    assert band.outside.loc[[340, 790]].all()
    assert np.abs(band.predicted - table.y)[~band.outside].max() < 1e-3


@pytest.mark.parametrize(("hours", "lost"), [(10, 0.2), (40, 0.015)])
def test_a_slow_law_is_found_among_lost_rows(hours, lost):
    table = room(hours)[RNG(1).random(ROWS) > lost]
    result = quick_fit(table, form="ctf")
    assert_is_the_room(result, hours)
    assert result.predict(table).outside.mean() < 0.3


def test_a_delay_does_not_reach_across_a_lost_row():
    u = outdoor(ROWS)
    table = pd.DataFrame({"t [h]": np.arange(ROWS), "u": u, "y": 3 * np.roll(u, 2)})[RNG(1).random(ROWS) > 0.1]
    result = quick_fit(table)
    assert (result.verdict, result.dynamics.response_factors["u"][:3]) == ("exact", pytest.approx([0, 0, 3]))


MINUTES = {
    "irregular": np.cumsum(RNG(1).integers(5, 100, ROWS)),
    "jittered": 60 * np.arange(1, ROWS - 1) + RNG(1).integers(-20, 21, ROWS - 2),
    "faster": np.r_[np.arange(0, 36_000, 60), np.arange(36_000, 42_000, 15)],
    "slower": np.r_[np.arange(0, 12_000, 20), np.arange(12_000, 36_000, 60)],
}


@pytest.mark.parametrize("kind", MINUTES)
def test_uneven_rows_give_the_systems_law(kind):
    u, rows = signal.resample_poly(outdoor(ROWS) - 10, 60, 1) + 10, MINUTES[kind]
    y = first_order(u, 600, 2)[rows] + 0.05 * noise(len(rows), 1)
    table = pd.DataFrame({"t [min]": rows, "u": u[rows], "y": y})
    result = quick_fit(table, form="ctf")
    assert_is_the_room(result)
    band = result.predict(table)
    assert np.mean(((band.low < y) & (y < band.high))[~band.outside]) > 0.9


def rooms():
    drives = [outdoor(300, seed) + 8 * seed for seed in range(4)]
    parts = [{"t [h]": np.arange(200), "u": u[100:], "y": first_order(u, 4, 2)[100:]} for u in drives]
    return pd.concat([pd.DataFrame(part).assign(name=f"room {n}") for n, part in enumerate(parts)], ignore_index=True)


@pytest.mark.parametrize(
    "table", [rooms(), rooms().sort_values("t [h]"), rooms().assign(**{"t [h]": np.arange(800)})], ids=range(3)
)
def test_lags_stay_within_a_group(table):
    result = quick_fit(table, group="name", form="ctf")
    assert_is_the_room(result, 4, rel=1e-4)
    band = result.predict(table)
    assert band.outside.loc[[0, 200, 400, 600]].all()
    assert np.abs(band.predicted - table.y)[~band.outside].max() < 1e-3


def test_a_lagged_feature_stays_within_a_group():
    table = rooms().assign(y=lambda rows: 3 * rows.u.shift(1, fill_value=0)).sort_values("t [h]")
    result = quick_fit(table, group="name", features=["before=lag(u, 1)"], form="static")
    assert (result.tree(), result.data.outliers) == (parse("3*lag(u, 1)"), 0)


def test_repeated_times_are_reported():
    assert "24 rows repeat the time" in " ".join(quick_fit(pd.concat([room()[:24]] * 2), time="t").warnings)


def test_spikes_in_the_target_are_left_out():
    table, rows = room(), np.arange(40, ROWS, 70)
    table.loc[rows, "y"] += RNG(3).uniform(3, 60, len(rows))
    result = quick_fit(table, form="ctf")
    assert_is_the_room(result, rel=0.003)
    assert (result.data.outliers, result.verdict) == (len(rows), "good")


@pytest.mark.parametrize("real", [False, True])
def test_a_spike_in_an_input_is_kept_only_if_the_target_answers_it(real):
    table = room()
    table.loc[[100, 350, 600, 800], "u"] = 85.0
    if real:
        table["y"] = first_order(table.u.to_numpy(), 10, 2) + 0.05 * noise(ROWS, 1)
    result = quick_fit(table, form="ctf")
    assert_is_the_room(result, rel=0.003)
    assert result.metrics.test.rmse < 0.15
    assert any("has spikes" in warning for warning in result.warnings) != real


def test_a_long_series_is_searched_where_it_moves_and_fitted_throughout():
    u = np.r_[np.full(35_000, 10.0), outdoor(35_000)]
    y = first_order(u, 10, 2) + 0.05 * noise(len(u), 1)
    assert_is_the_room(kanphys.fit({"u": u, "y": y}, "y", step="1h", form="ctf", lags=1), rel=0.001)
