import numpy as np
import pandas as pd
import pytest

from kanphys.tasks.cases.conduction import step_response
from kanphys.walls.sun import GROUND_REFLECTANCE, typical_year, wall_irradiance


def test_step_response_solves_the_heat_equation():
    x, t, alpha, dx, dt = np.linspace(0.05, 0.5, 10), 2e4, 2.5e-6, 1e-4, 1.0
    rate = (step_response(x, t + dt, alpha) - step_response(x, t - dt, alpha)) / (2 * dt)
    curvature = np.diff([step_response(x + shift, t, alpha) for shift in (-dx, 0, dx)], 2, axis=0)[0] / dx**2
    assert rate == pytest.approx(alpha * curvature, rel=1e-5)


@pytest.mark.parametrize(("azimuth", "tilt"), [(0, 90), (90, 90), (180, 90), (270, 90), (0, 0), (135, 30), (0, 160)])
def test_irradiance_agrees_with_pvlib(azimuth, tilt):
    import pvlib

    year = typical_year()
    times = pd.date_range("1990-01-01 00:30", periods=8760, freq="h", tz="Etc/GMT+5")
    sun = pvlib.solarposition.ephemeris(times, year.latitude, year.longitude)
    sky = (year.direct_normal, year.total_horizontal, year.diffuse_horizontal)
    expected = pvlib.irradiance.get_total_irradiance(
        tilt, azimuth, sun.zenith, sun.azimuth, *sky, albedo=GROUND_REFLECTANCE
    )
    assert wall_irradiance(year, azimuth, tilt) == pytest.approx(expected["poa_global"].to_numpy(), abs=8)
