"""Dates and carpets in the plots of series other than a fit's, and the folding behind a carpet."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date
from matplotlib.figure import Figure

import kanphys
from kanphys.report.kinds import view_of
from kanphys.report.plots import panels
from kanphys.tables.time.carpet import MOST_DAYS, Carpet, carpet

HOURS = np.arange(30 * 24.0)
DATES = pd.date_range("2025-02-03 05:00", periods=len(HOURS), freq="h")
OUTSIDE = 3 + 5 * np.sin(HOURS * np.pi / 12) + 2 * np.sin(HOURS / 17)


def drawn(result, title):
    figure = Figure()
    next(panel for panel in view_of(result).panels(result) if panel.title.startswith(title)).draw(figure)
    return figure.axes[0]


def first_date(axes):
    return pd.Timestamp(num2date(axes.lines[0].get_xdata()[0])).tz_localize(None).round("s")


def test_a_wall_and_its_measured_u_value_are_drawn_on_the_dates_of_their_log():
    log = pd.DataFrame({"date": DATES, "Te [degC]": OUTSIDE, "Ti [degC]": 20.0})
    wall = kanphys.wall("cavity-wall", log, outside="Te", inside="Ti")
    log["q [W/m^2]"] = flow = wall.table()["q [W/m^2]"].to_numpy()
    assert first_date(drawn(wall, "Flow")) == DATES[0]
    by_hour = drawn(wall, "Carpet").collections[0].get_array().filled(np.nan)
    assert by_hour.T.ravel()[5 : 5 + len(flow)] == pytest.approx(flow, rel=1e-4)
    measured = kanphys.uvalue(log[:96], flux="q", inside="Ti", outside="Te")
    assert first_date(drawn(measured, "Temperatures")) == DATES[0]


def test_a_free_run_is_drawn_on_the_dates_of_its_log():
    log = pd.DataFrame({"date": DATES[:60], "T": 20 * np.exp(-HOURS[:60] / 30) + 0.01 * np.sin(HOURS[:60] ** 2)})
    assert first_date(drawn(kanphys.identify(log, model="T_t = -T/tau"), "Free run")) == DATES[0]


def test_a_long_header_is_whole_and_within_a_plot_one_column_wide(monkeypatch):
    header = "Mean supply air temperature behind the heat recovery unit"
    law = kanphys.fit({"x": HOURS, f"{header} [degC]": 2 * HOURS + OUTSIDE}, model="a*x + b")
    monkeypatch.setattr(panels, "_saved", lambda figure, *_: figure)
    figure = panels.panel_image(view_of(law).panels(law)[0], ".pdf", 90)
    figure.draw_without_rendering()
    label = figure.axes[0].yaxis.label
    assert " ".join(label.get_text().split()) == f"{header} [°C]"
    assert all(figure.bbox.contains(*corner) for corner in label.get_window_extent().corners())


def test_stamps_that_jitter_about_the_hour_fill_one_cell_each():
    seconds = 3600 * HOURS + np.random.default_rng(0).uniform(-30, 30, len(HOURS))
    assert np.ravel(carpet(seconds, {"y": HOURS}).layers["y"]).tolist() == HOURS.tolist()


def test_longer_steps_make_fewer_cells_and_only_the_last_days_are_kept():
    steps = np.arange(8 * 1000.0)
    found = carpet(3 * 3600 * steps, {"y": steps})
    assert (np.shape(found.layers["y"]), found.layers["y"][-1][-1]) == ((MOST_DAYS, 8), steps[-1])
    assert found.midnight == (1000 - MOST_DAYS) * 86400


@pytest.mark.parametrize("hours", [HOURS[: 27 * 24], 24 * HOURS, np.r_[HOURS, HOURS]], ids=["short", "daily", "two"])
def test_a_short_or_daily_series_or_several_have_no_carpet(hours):
    assert carpet(3600 * hours, {"y": hours}) is None


@pytest.mark.parametrize("layers", [{}, {"y": []}, {"y": [[1], [1, 2]]}, {"y": [[1]], "z": [[1], [2]]}])
def test_a_damaged_carpet_is_refused(layers):
    with pytest.raises(ValueError, match="same days"):
        Carpet(midnight=0, layers=layers)
