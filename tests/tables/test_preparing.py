import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from kanphys.errors import InputError
from kanphys.search.options import FitOptions
from kanphys.tables import split
from kanphys.tables.metrics import score
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame, read_table
from kanphys.tables.recipe import apply
from kanphys.tables.summary import summarize

N = np.arange(48.0)
PLAIN = pd.DataFrame({"x [m]": N % 7, "lambda": np.cos(N), "room": ["A", "B", "C"] * 16, "y [W]": np.sin(N)})
DATED = pd.DataFrame({"when": pd.date_range("2024-01-05 06:00", periods=48, freq="h"), "T [degC]": N % 5, "y": N**2})


def prepared(frame, **options):
    return prepare(from_frame(frame), FitOptions(**{"target": "y", **options}))


def test_defaults():
    data = prepared(PLAIN.assign(fixed=1.0))
    assert (data.inputs, data.units) == (("x", "lambda_"), {"x": "m", "y": "W"})
    assert (data.split_method, len(data.train), len(data.test), data.timeline) == ("blocks", 38, 10, None)
    assert data.warnings == ["left out of the inputs as constant: fixed"]


def test_renames_units_and_features():
    data = prepared(PLAIN, inputs=("d=x [m]",), units={"lambda": "W/mK"}, features=("R=x/lambda",))
    assert data.inputs == ("d", "R")
    assert data.units["R"] == "m^2*K/W"
    assert data.values["R"] == pytest.approx(N % 7 / np.cos(N))


def test_only_missing_values_that_matter_cost_rows():
    frame = PLAIN.copy()
    frame.loc[[3, 4], "lambda"] = np.nan
    assert [prepared(frame, **given).missing for given in ({}, {"inputs": ("x",)}, {"model": "a*x"})] == [2, 0, 0]
    assert prepared(frame).file_rows[:4].tolist() == [1, 2, 3, 6]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("x > 2", N % 7 > 2),
        ("x > 2 AND (x < 6)", (N % 7 > 2) & (N % 7 < 6)),
        ("1 <= x < 5 and room != 'B'", (N % 7 >= 1) & (N % 7 < 5) & (N % 3 != 1)),
        ("(lambda > 0) | (`x [m]`^2 = 4)", (np.cos(N) > 0) | (N % 7 == 2)),
        ("not abs(y) < 0.5", np.abs(np.sin(N)) >= 0.5),
        ("not sqrt(y) > 0.9", (np.sin(N) >= 0) & (np.sin(N) <= 0.81)),
    ],
)
def test_where(where, kept):
    assert prepared(PLAIN, where=where).file_rows.tolist() == (N[kept] + 1).tolist()


def test_where_on_dates():
    assert prepared(DATED, where="when >= '2024-01-06' and hour < 12").rows == 18


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PLAIN, {"target": "lamda"}, 'no column "lamda". Did you mean "lambda"'),
        (PLAIN, {"inputs": ("room",)}, '"A" is not a number'),
        (PLAIN.assign(c=2.0), {"target": "c"}, "is constant"),
        (PLAIN[:4], {}, "too few rows"),
        (PLAIN[:1], {}, "too few rows"),
        (PLAIN, {"features": ("z=2*y",)}, "holds the target"),
        (PLAIN, {"features": ("x=2*x",)}, "is taken"),
        (PLAIN, {"where": "x > 99"}, "no row"),
        (PLAIN, {"where": "x.real > 1"}, "may hold only"),
        (PLAIN, {"where": "[1][0] > x"}, "may hold only"),
        (PLAIN, {"where": "x > \udce9"}, "cannot read --where"),
        (DATED, {"where": "when > '12:00'"}, "Compare the hour"),
        (PLAIN, {"where": "x"}, "cannot read --where"),
        (PLAIN, {"step": "often"}, "cannot read the step"),
        (PLAIN, {"time": "x"}, "is in m"),
        (DATED, {"step": "1d"}, "rows are 1 h apart"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(InputError, match=message):
        prepared(frame, **options)


def test_dates_give_time_hour_and_weekend_in_order():
    data = prepared(DATED[::-1].drop(index=10))
    assert data.inputs == ("t", "hour", "weekend", "T")
    assert data.symbols["t"] == "time since 2024-01-05 00:00 [h]"
    kept = DATED.when.drop(index=10)
    assert data.values["t"].tolist() == (kept.index + 6).tolist()
    assert data.values["hour"].tolist() == kept.dt.hour.tolist()
    assert data.values["weekend"].tolist() == (kept.dt.day_of_week >= 5).tolist()
    assert (data.timeline.step_seconds, np.flatnonzero(~data.timeline.follows).tolist()) == (3600, [0, 10])
    assert data.train.max() < data.test.min()


@pytest.mark.parametrize(
    ("time", "header", "options", "is_series"),
    [
        (N, "t [h]", {}, True),
        (N, "t [m]", {}, False),
        (N // 4, "t [h]", {}, False),
        (np.cos(N), "t [h]", {}, False),
        (N // 3, "t [h]", {"where": "room == 'A'"}, True),
        (N, "t", {"time": "t"}, True),
        (np.cos(N), "u", {"step": "15min"}, True),
    ],
)
def test_what_is_a_time_series(time, header, options, is_series):
    assert (prepared(PLAIN.assign(**{header: time}), **options).timeline is not None) == is_series


def test_groups_are_held_out_whole():
    data = prepared(PLAIN, group="room")
    assert len(set(data.test % 3)) == 1 and len(data.test) == 16


@settings(derandomize=True)
@given(st.integers(10, 500), st.floats(0.05, 0.8))
def test_splits_hold_out_their_share(rows, fraction):
    for held_out in (
        split.blocks(rows, fraction),
        split.last_part(np.arange(rows), fraction),
        split.at_random(rows, fraction, 0),
    ):
        assert held_out.sum() == max(round(rows * fraction), 2)


def test_a_series_is_cut_between_times_and_after_a_whole_day_if_that_is_near():
    assert split.last_part(np.repeat(np.arange(6.0), 7), 0.2).sum() == 7
    assert split.last_part(np.arange(13 * 24.0), 0.2, seconds=3600).sum() == 72
    assert split.last_part(np.arange(26.0), 0.5, seconds=3600).sum() == 13


def test_blocks_are_runs_inside_the_file():
    edges = np.flatnonzero(np.diff(split.blocks(1000, 0.2)))
    assert np.diff(edges).tolist() == [20, 80] * 9 + [20]


def test_the_digest_follows_the_data():
    assert prepared(PLAIN).digest == prepared(PLAIN.copy(), seed=1).digest != prepared(PLAIN[1:]).digest


def test_a_new_table_keeps_the_origin_and_the_units():
    later = pd.DataFrame({"Date": pd.date_range("2024-01-08", periods=3, freq="h")[::-1], "T (°F)": [32, 50, None]})
    derived = apply(prepared(DATED).recipe, from_frame(later), ["t", "weekend", "T"], lagged=True)
    np.testing.assert_allclose(list(derived.values.values()), [[74, 73, 72], [0, 0, 0], [0, 10, np.nan]], atol=1e-12)
    assert (derived.rows.tolist(), derived.steps.follows.tolist()) == ([1, 0], [False, True])


def test_a_new_table_in_another_zone_is_put_on_the_fits_clock():
    frame = DATED.assign(when=DATED.when.dt.tz_localize("Europe/Oslo"))
    data, moved = prepared(frame), from_frame(frame.assign(when=frame.when.dt.tz_convert("Asia/Tokyo")))
    assert apply(data.recipe, moved, ["hour"]).values["hour"].tolist() == data.values["hour"].tolist()


def test_a_new_table_with_another_step_or_an_unclear_unit_is_refused():
    recipe = prepared(DATED).recipe
    with pytest.raises(InputError, match="2 of its steps apart"):
        apply(recipe, from_frame(DATED[::2]), ["T"], lagged=True)
    with pytest.raises(InputError, match="temperatures or differences"):
        apply(recipe, from_frame(pd.DataFrame({"T [K]": [5.0]})), ["T"])


def test_summary_counts_gaps_and_repeats():
    time = summarize(from_frame(DATED.iloc[[0, 1, 2, 2, 3, 4, 5, 9, 10]])).time
    assert (time.column, time.step_seconds, time.gaps, time.repeats) == ("when", 3600, 1, 1)


def test_metrics_agree_with_scikit_learn():
    measured, predicted = N + 1, N + np.sin(N)
    found, rmse = score(measured, predicted), metrics.root_mean_squared_error(measured, predicted)
    assert found.r2 == pytest.approx(metrics.r2_score(measured, predicted))
    assert (found.rmse, found.mae) == pytest.approx((rmse, metrics.mean_absolute_error(measured, predicted)))
    assert (found.cv_rmse, found.nmbe) == pytest.approx((rmse / 24.5, 1 - predicted.sum() / measured.sum()))
    assert score(measured, predicted * np.nan).rmse is None and score(N[:1], N[:1]).r2 is None


def test_a_new_name_serves_in_the_unit_and_time_options():
    frame = pd.DataFrame({"elapsed": N, "ambient": N % 5, "y": N**2})
    data = prepared(frame, inputs=("t=elapsed", "Ta=ambient"), units={"t": "min", "Ta": "C"}, time="t")
    assert (data.units, data.timeline.symbol, data.timeline.step_seconds) == ({"t": "min", "Ta": "degC"}, "t", 60)


def test_values_whose_squares_vanish_are_refused():
    with pytest.raises(InputError, match="only values below 1e-150"):
        prepared(pd.DataFrame({"x": N, "y": 1e-200 * N}))


@pytest.mark.parametrize("newline", ["\n", "\n\n"])
def test_a_row_without_values_is_a_step_of_a_series_without_times(tmp_path, newline):
    lines = ["NaN,NaN" if row == 5 else f"{row % 3},{row}" for row in range(20)]
    (tmp_path / "a.csv").write_text(newline.join(["u,y", *lines]))
    data = prepare(read_table(tmp_path / "a.csv"), FitOptions(target="y", step="1h"))
    assert data.values["t"].tolist() == data.values["y"].tolist()
    assert np.flatnonzero(~data.timeline.follows).tolist() == [0, 5]
    assert data.missing == 1
