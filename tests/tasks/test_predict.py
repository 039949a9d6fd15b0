import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import kanphys
from kanphys import InputError
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.formula.tree import constant, lag, symbol
from kanphys.tables.time.steps import row_steps

RNG = np.random.default_rng(0)
X = np.linspace(10, 30, 40)
Y = 2 + 0.5 * X + 0.3 * RNG.standard_normal(40)
DRIVE = np.concatenate([np.full(3, 2.0), 2 + RNG.standard_normal(300)])
RESPONSE = 10 + signal.lfilter([0.5], [1, -0.9], DRIVE - 2)


@pytest.fixture(scope="module")
def line():
    return kanphys.fit({"T [degC]": X, "q [W]": Y}, "q", model="a + b*T", test_fraction=0)


@pytest.fixture(scope="module")
def dynamic():
    data = {"t [h]": np.arange(len(DRIVE)), "u": DRIVE, "y": RESPONSE}
    return kanphys.fit(data, "y", model="a*lag(y, 1) + b*u")


def test_the_band_is_the_textbook_prediction_interval(line):
    new = np.array([0.0, 20, 35])
    fit = stats.linregress(X, Y)
    centre = fit.intercept + fit.slope * new
    sigma = np.sqrt(np.sum((Y - fit.intercept - fit.slope * X) ** 2) / 38)
    reach = stats.t.ppf(0.975, 38) * sigma * np.sqrt(1 + 1 / 40 + (new - 20) ** 2 / np.sum((X - 20) ** 2))
    band = line.predict({"T [degC]": new})
    assert (
        pytest.approx(np.array([centre, centre - reach, centre + reach]), rel=1e-5)
        == band[["predicted", "low", "high"]].to_numpy().T
    )
    assert band["outside"].tolist() == [True, False, True]


def test_units_are_converted_and_the_ends_of_the_range_stay_inside(line):
    converted = line.predict({"T [degF]": X * 1.8 + 32})
    assert converted["predicted"].to_numpy() == pytest.approx(line.predict({"T [degC]": X})["predicted"])
    assert not converted["outside"].any()


@pytest.mark.parametrize(
    ("header", "message"),
    [("T [K]", "temperatures or differences"), ("T [m]", "cannot be converted"), ("U", "no column")],
)
def test_an_unclear_or_wrong_column_is_refused(line, header, message):
    with pytest.raises(InputError, match=message):
        line.predict({header: X})


def test_a_missing_input_leaves_its_row_empty_and_the_index_is_kept(line):
    band = line.predict(pd.DataFrame({"T [degC]": [20, None, 25]}, index=[7, 5, 9]))
    assert band["predicted"].isna().to_dict() == {7: False, 5: True, 9: False}
    assert band.attrs["warnings"] == ["1 of 3 rows lack an input, and have no prediction"]


def test_a_dynamic_law_runs_free_in_the_order_of_time_and_never_reads_its_target(dynamic):
    frame = pd.DataFrame({"t [h]": np.arange(len(DRIVE)), "u": DRIVE, "y": 0.0}).sample(frac=1, random_state=0)
    band = dynamic.predict(frame).sort_index()
    assert band["predicted"].to_numpy() == pytest.approx(RESPONSE)
    assert band["outside"].iloc[0]
    assert not band["outside"].iloc[150:].any()


def test_the_derivatives_of_a_free_run_match_its_closed_form():
    law = constant(0.9) * lag("y", 1) + constant(0.5) * symbol("u")
    series = Series("y", {"u": DRIVE - 2}, row_steps({"u": DRIVE - 2}, np.arange(len(DRIVE)) > 0))
    by_feedback = signal.lfilter([0, 0.5], [1, -1.8, 0.81], DRIVE - 2)
    by_drive = signal.lfilter([1], [1, -0.9], DRIVE - 2)
    model, values = series.model(SeriesLaw(law), np.arange(len(DRIVE)))
    assert model(values)[1] == pytest.approx(np.column_stack([by_feedback, by_drive]), abs=1e-4)


def test_after_a_missing_value_a_dynamic_law_starts_from_the_steady_state(dynamic):
    drive = np.where(np.arange(len(DRIVE)) == 200, np.nan, DRIVE)
    band = dynamic.predict({"t [h]": np.arange(len(DRIVE)), "u": drive})
    assert band["predicted"].iloc[201] == pytest.approx(5 * DRIVE[201])
    assert band["outside"].iloc[[199, 201]].tolist() == [False, True]


def test_a_dynamic_law_refuses_another_step(dynamic):
    with pytest.raises(InputError, match="one time step"):
        dynamic.predict({"t [min]": np.arange(len(DRIVE)), "u": DRIVE})


def test_a_pick_beyond_the_front_is_refused(line):
    with pytest.raises(InputError, match="from 1 to 1"):
        line.predict({"T": X}, pick=2)


def test_columns_with_one_header_keep_their_places():
    frame = pd.DataFrame(np.c_[X, Y, X - 2 * Y], columns=["T", "T", "q"])
    law = kanphys.fit(frame, "q", model="a*T + b*T_2")
    assert law.predict(frame)["predicted"].to_numpy() == pytest.approx(frame["q"])
    with pytest.raises(InputError, match='no column "T_2"'):
        law.predict({"T": X})


def test_a_column_does_not_stand_in_for_one_that_differs_in_case():
    law = kanphys.fit({"dT": Y, "dt": X, "q": Y / X}, "q", model="a*dT/dt")
    with pytest.raises(InputError, match='no column "dt"'):
        law.predict({"dT": Y})


def test_a_unit_that_was_corrected_for_the_fit_stays_corrected():
    frame = pd.DataFrame({"x [m]": X, "y": 2 * X})
    law = kanphys.fit(frame, "y", model="a*x", units={"x": "mm"})
    band = law.predict(frame)
    assert band["predicted"].to_numpy() == pytest.approx(2 * X)
    assert band.attrs["warnings"] == ['column "x [m]" is taken to be in mm, as --unit said for the fit']
    assert law.predict(frame, units={"x": "m"})["predicted"].to_numpy() == pytest.approx(2000 * X)


def test_a_failed_law_and_a_target_in_another_unit_are_pointed_out():
    law = kanphys.fit({"x": X, "q [W]": np.where(X < 26, Y, -Y)}, "q", model="a + b*x", split="time")
    assert law.predict({"x": X, "q [kW]": Y}).attrs["warnings"] == [
        "the fit has the verdict fails-held-out: the formula does not hold on the held-out rows",
        'the predictions are in W, as the fit was, unlike the column "q [kW]"',
    ]


def test_guesses_about_the_time_are_pointed_out():
    dated = kanphys.fit({"when": pd.date_range("2024-01-01", periods=40, freq="h"), "y": Y}, "y", model="a + b*t")
    unclear = {"when": ["1/2/2024 3:00", "1/2/2024 4:00"]}
    with pytest.raises(InputError, match="--day-first or --month-first"):
        dated.predict(unclear)
    assert dated.predict(unclear, day_first=True).equals(
        dated.predict({"when": ["2024-02-01 3:00", "2024-02-01 4:00"]})
    )
    counted = kanphys.fit({"y": Y}, "y", model="a + b*t", step="1h")
    assert "starts at 0" in counted.predict({"y": Y}).attrs["warnings"][0]


def test_a_model_in_its_own_past_alone_is_fitted():
    law = kanphys.fit({"t [min]": np.arange(50), "T": 20 + 60 * 0.9 ** np.arange(50)}, "T", model="a*lag(T, 1) + b")
    assert [each.value for each in law.constants] == pytest.approx([0.9, 2])
    assert law.predict({"t [min]": np.arange(3)})["predicted"].tolist() == pytest.approx([20] * 3)
