"""What the plots of a fit show, read back from their axes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date
from matplotlib.figure import Figure
from report_results import static

import kanphys
from kanphys.report.plots.fit import fit_panels
from kanphys.tasks.fit.law import Rival

RANDOM = np.random.default_rng(0)
X = np.linspace(1, 10, 60)
NOISE = RANDOM.standard_normal(2400)


def drawn(result, title):
    """The axes of a panel, and its lines by label."""
    figure = Figure()
    next(panel for panel in fit_panels(result) if panel.title == title).draw(figure)
    return figure.axes[0], {line.get_label().strip(): line for line in figure.axes[0].lines}


def test_a_long_series_has_dates_and_its_first_held_out_week():
    times, outside = pd.date_range("2024-01-01 06:00", periods=2400, freq="h"), RANDOM.uniform(-5, 15, 2400)
    frame = pd.DataFrame({"time": times, "Te": outside, "q": 2 * (20 - outside) + NOISE})
    _, lines = drawn(kanphys.fit(frame, "q", model="H*(20 - Te)"), "A stretch up close")
    dates, values = lines["held out"].get_data()
    assert pd.to_datetime(num2date(dates)).tz_localize(None).round("s").tolist() == times[1920:2088].tolist()
    assert values.tolist() == frame.q[1920:2088].tolist()


def test_a_carpet_has_each_hour_of_each_day_in_its_place():
    times = pd.date_range("2024-01-01 06:00", periods=2400, freq="30min").delete(slice(100, 110))
    outside = RANDOM.uniform(-5, 15, len(times))
    frame = pd.DataFrame({"time": times, "Te": outside, "q": 2 * (20 - outside) + NOISE[: len(times)]})
    frame["Ti"] = RANDOM.normal(20, 0.1, len(times))
    law = kanphys.fit(frame, "q", model="H*(Ti - Te)")
    frame["residual"] = frame.q - law.constants[0].value * (frame.Ti - outside)
    axes, _ = drawn(law, "Carpet plot: each day by the hour")
    for panel, name in zip(axes.figure.axes, ["q", "residual"], strict=False):
        expected = frame.pivot_table(name, times.hour, times.date).to_numpy()
        np.testing.assert_allclose(panel.collections[0].get_array().filled(np.nan), expected, atol=1e-3)
    assert str(num2date(axes.collections[0].get_coordinates()[0, 0, 0])).startswith("2024-01-01 00:00")
    days = drawn(law, "Data and formula")[1]
    means = [*days["daily mean"].get_ydata(), *days["held out"].get_ydata()]
    assert means == pytest.approx(frame.pivot_table("q", times.hour, times.date).mean().tolist(), abs=1e-3)


@pytest.mark.filterwarnings("error")
def test_an_outlier_is_a_cross():
    law = kanphys.fit({"x": X, "y": 3 * X + 0.1 * NOISE[:60]}, "y", model="a*x")
    law.sample.outlier[7] = True
    outliers = drawn(law, "Residuals")[1]["outliers"]
    assert (outliers.get_marker(), outliers.get_xdata().tolist()) == ("x", [X[7]])


@pytest.mark.parametrize(
    ("formula", "has_exp", "caption"),
    [
        ("3 + 2*erfc(7*x/sqrt(t))", False, "reads as the chosen formula"),
        ("exp(x - t)", True, "reads as exp(x - t)"),
        (None, True, "need not be the terms of the chosen formula"),
    ],
)
def test_the_kan_says_which_formula_its_edges_belong_to(formula, has_exp, caption):
    law = static().model_copy(update={"kan": static().kan.model_copy(update={"formula": formula})})
    axes, _ = drawn(law, "The KAN and its learned edges")
    assert caption in " ".join(axes.figure.get_supxlabel().split())
    assert ("exp" in [text.get_text() for text in axes.texts]) is has_exp


def test_the_band_is_that_of_predict_and_the_curve_is_solid_only_over_the_data():
    law = kanphys.fit({"x": X, "y": 3 * X + NOISE[:60]}, "y", model="a*x + b")
    rival = Rival(**dict(kanphys.fit({"x": X, "y": 3 * X + NOISE[:60]}, "y", model="a*x**b").front[0]), weight=0.3)
    law = law.model_copy(update={"rivals": [rival]})
    axes, lines = drawn(law, "Data and formula")
    x, y = axes.collections[0].get_paths()[0].vertices.T
    predicted = law.predict({"x": [x.max()]})
    assert x.max() > 11
    assert np.unique(y[x == x.max()]) == pytest.approx(predicted[["low", "high"]].to_numpy()[0])
    assert lines["formula"].get_xdata()[[0, -1]] == pytest.approx([1, 10], abs=0.01)
    assert lines["rivals"].get_ydata()[-1] == pytest.approx(float(rival.sympy().subs("x", x.max())), rel=1e-3)


def test_each_group_has_its_points_and_its_curve_in_one_colour():
    frame = {"house": ["_A"] * 60 + ["B"] * 60, "x": [*X, *X], "y": np.r_[2 * X, 5 * X] + 0.1 * NOISE[:120]}
    axes, lines = drawn(kanphys.fit(frame, "y", model="a*x", per="house"), "Data and formula")
    curves = {line.get_color(): line.get_xydata()[-1] for line in axes.lines if line.get_linestyle() == "-"}
    slopes = [np.divide(*curves[lines[name].get_color()][::-1]) for name in ("_A", "B")]
    assert slopes == pytest.approx([2, 5], abs=0.02)


def test_a_second_input_with_few_levels_gets_a_curve_for_each():
    depth, x = np.repeat([5.0, 10, 20], 60), np.tile(X, 3)
    law = kanphys.fit({"z [cm]": depth, "x": x, "T_soil": x / depth + 0.01 * NOISE[:180]}, "T_soil", model="a*x/z")
    axes, lines = drawn(law, "Data and formula")
    curves = {tuple(line.get_color()): line.get_xydata()[-1] for line in axes.lines if line.get_linestyle() == "-"}
    depths = [np.divide(*curves[tuple(lines[f"$z$ = {z} cm"].get_color())]) for z in (5, 10, 20)]
    assert depths == pytest.approx([5, 10, 20], rel=0.01)
    assert axes.get_ylabel() == r"$T_\mathrm{soil}$"


def test_a_line_source_is_straight_against_hours_and_its_residuals_are_kelvins():
    seconds = 36_000 + 600.0 * np.arange(400)
    law = kanphys.fit({"t [s]": seconds, "T [degC]": 2 * np.log(seconds) + 0.01 * NOISE[:400]}, model="a*log(t) + b")
    axes, lines = drawn(law, "Residuals")
    assert (axes.get_xscale(), axes.get_xlabel(), axes.get_ylabel()) == ("log", "$t$ [h]", "data − formula [K]")
    assert lines["training"].get_xdata()[0] == pytest.approx(10)


def test_a_series_whose_time_has_no_unit_is_drawn_in_its_order():
    frame = {"Time": 1800.0 * np.arange(60), "u": NOISE[:60], "v": NOISE[60:120], "y": NOISE[:60] + NOISE[60:120]}
    assert drawn(kanphys.fit(frame, "y", model="a*u + b*v"), "Residuals")[0].get_xlabel() == "row"


def test_a_law_over_decades_has_logarithmic_axes_and_residuals_in_percent():
    x = np.geomspace(1, 1e5, 200)
    law = kanphys.fit({"x": x, "y": 2 * x**0.8 * (1 + 0.03 * NOISE[:200])}, "y", model="a*x**b")
    axes, _ = drawn(law, "Data and formula")
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert np.std(drawn(law, "Residuals")[1]["training"].get_ydata()) == pytest.approx(3, rel=0.2)
