"""The sun on a surface and its sol-air temperature, and the typical year that the built-in cases use.

That year is Greensboro's, North Carolina: the TMY3 file of the US National Renewable Energy Laboratory in pvlib.
"""

from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.tables.time.timeline import HOUR

GROUND_REFLECTANCE = 0.2
STEFAN_BOLTZMANN = 5.670374419e-8
YEAR_HOURS = 8760
# What a flat roof loses to the sky [W/m²] where the weather file does not say (ASHRAE Handbook, Fundamentals).
_USUAL_LOSS = 63.0


@dataclass(frozen=True)
class Weather:
    """The irradiances [W/m²] hold at `times`, in seconds since 1970 UTC. For means, those are the middles.

    `air` [°C] is the temperature of the same rows.
    """

    latitude: float
    longitude: float
    times: Array
    air: Array
    total_horizontal: Array
    direct_normal: Array
    diffuse_horizontal: Array


def typical_year_file() -> str:
    return str(distribution("pvlib").locate_file("pvlib/data/723170TYA.CSV"))


def typical_year() -> Weather:
    path = typical_year_file()
    utc_hours, latitude, longitude = pd.read_csv(path, header=None, nrows=1).iloc[0, 3:6]
    fields = ["Dry-bulb (C)", "GHI (W/m^2)", "DNI (W/m^2)", "DHI (W/m^2)"]
    hours = pd.read_csv(path, skiprows=1, usecols=fields)
    middles = pd.Timestamp("2001-01-01").timestamp() + HOUR * (np.arange(0.5, len(hours)) - utc_hours)
    return Weather(latitude, longitude, middles, *(hours[field].to_numpy(float) for field in fields))


def wall_irradiance(weather: Weather, azimuth: float, tilt: float = 90.0) -> Array:
    """Irradiance [W/m²] on a surface that faces `azimuth` [degrees clockwise from north], for an even sky.

    `tilt` [degrees] is 0 for a flat roof and 90 for a wall.
    """
    from pvlib import irradiance, solarposition

    times = pd.to_datetime(weather.times, unit="s", utc=True)
    sun = solarposition.spa_python(times, weather.latitude, weather.longitude)
    position = sun["zenith"].to_numpy(), sun["azimuth"].to_numpy()
    light = weather.direct_normal, weather.total_horizontal, weather.diffuse_horizontal
    return irradiance.get_total_irradiance(tilt, azimuth, *position, *light, albedo=GROUND_REFLECTANCE)["poa_global"]


def long_wave_loss(air: Array, sky: Array, tilt: float) -> Array:
    """What a black surface at the temperature of the `air` [°C] loses [W/m²] to a `sky` that radiates so much [W/m²].

    As in the ASHRAE Handbook, the warm ground makes up for the cold sky on a vertical wall. Where the sky's
    radiation is missing, a flat roof loses the Handbook's usual amount.
    """
    flat = STEFAN_BOLTZMANN * (air + 273.15) ** 4 - sky
    return max(np.cos(np.radians(tilt)), 0.0) * np.where(np.isnan(flat), _USUAL_LOSS, flat)


def sol_air(air: Array, irradiance: Array, absorptance: float, surface_coefficient: float) -> Array:
    """The air temperature [°C] that would heat a wall as much as the `air` and the sun do together.

    `surface_coefficient` is in W/(m²K). The long-wave term is left out, as is usual for a vertical wall.
    """
    return air + absorptance * irradiance / surface_coefficient
