from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pvlib.iotools import read_tmy3
from scipy.signal import lsim

from kanphys.tasks.cases import offices
from kanphys.tasks.cases.source import load_source
from kanphys.walls.sun import typical_year_file


@pytest.fixture(scope="module")
def roofs():
    return load_source("case4").table.frame


def test_the_saved_data_set_is_current(roofs):
    saved = pd.read_csv(Path(__file__).parents[2] / "data" / "case4.csv")
    assert list(saved) == list(roofs) and (len(saved), saved.roof.nunique()) == (15_600, 50)
    np.testing.assert_allclose(saved.iloc[:, 1:], roofs.iloc[:, 1:].to_numpy(float), atol=0.11)


def test_the_weather_is_pvlibs(roofs):
    weather = read_tmy3(typical_year_file(), coerce_year=2023)[0].tz_localize(None).loc["2023-01-05":"2023-01-17"]
    expected = weather[["temp_air", "temp_dew", "relative_humidity", "pressure"]] * [1, 1, 1, 100]
    np.testing.assert_allclose(roofs.iloc[:312, 1:5].to_numpy(float), expected)


def test_a_roofs_flow_agrees_with_finite_volumes(roofs):
    area, u_value, capacity, _ = roofs.iloc[0, -4:]
    climate, cells = offices.climate(5, 13, 0.7, 21, 17), 60
    cell = capacity / 2.4e6 / 2.0 / cells
    inner = 0.10 + cell / 2
    links = 1 / np.array([1 / u_value - inner - (cells - 1) * cell, *[cell] * (cells - 1), inner])
    coupling = np.diag(links[1:-1], 1) + np.diag(links[1:-1], -1) - np.diag(links[:-1] + links[1:])
    drive = np.zeros((cells, 2))
    drive[0, 0], drive[-1, 1] = links[0], links[-1]
    temperatures = np.column_stack([climate.outside, climate.inside])
    steady = np.linalg.solve(coupling, -drive @ temperatures[0])
    system = coupling * cells / capacity, drive * cells / capacity, -np.eye(cells)[-1:] / inner, [[0, 1 / inner]]
    _, flow, _ = lsim(system, temperatures, 3600.0 * np.arange(len(temperatures)), steady)
    np.testing.assert_allclose(roofs.iloc[:312, -1].to_numpy(float) / area, flow[-312:], atol=0.02)
