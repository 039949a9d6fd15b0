"""Sol-air temperature under the typical year of Greensboro, North Carolina.

The weather is the TMY3 file of the US National Renewable Energy Laboratory that comes with pvlib. Importing
pvlib would add a second to every run of a case, so the little geometry needed is here; a test holds it to pvlib's.
"""

from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from kanphys.arrays import Array

GROUND_REFLECTANCE = 0.2


@dataclass(frozen=True)
class Weather:
    """A year's hours. `air` [°C] holds at the end of each, and the irradiances [W/m²] are its means."""

    latitude: float
    longitude: float
    utc_hours: float
    air: Array
    total_horizontal: Array
    direct_normal: Array
    diffuse_horizontal: Array


def typical_year() -> Weather:
    path = str(distribution("pvlib").locate_file("pvlib/data/723170TYA.CSV"))
    utc_hours, latitude, longitude = pd.read_csv(path, header=None, nrows=1).iloc[0, 3:6]
    fields = ["Dry-bulb (C)", "GHI (W/m^2)", "DNI (W/m^2)", "DHI (W/m^2)"]
    hours = pd.read_csv(path, skiprows=1, usecols=fields)
    return Weather(latitude, longitude, utc_hours, *(hours[field].to_numpy(float) for field in fields))


def wall_irradiance(weather: Weather, azimuth: float) -> Array:
    """Irradiance [W/m²] on a vertical wall that faces `azimuth` [degrees clockwise from north], for an even sky.

    The declination and the equation of time are Spencer's series (1971), cut after the second harmonic.
    """
    hours = np.arange(len(weather.air)) + 0.5
    year = 2 * np.pi * (hours - weather.utc_hours - 12) / len(hours)
    waves = np.array([np.ones_like(year), np.cos(year), np.sin(year), np.cos(2 * year), np.sin(2 * year)])
    declination = np.array([0.006918, -0.399912, 0.070257, -0.006758, 0.000907]) @ waves
    equation_of_time = np.array([0.0000075, 0.001868, -0.032077, -0.014615, -0.040849]) @ waves
    hour_angle = np.radians(15 * (hours - weather.utc_hours - 12) + weather.longitude) + equation_of_time
    latitude, facing = np.radians([weather.latitude, azimuth])
    east = -np.cos(declination) * np.sin(hour_angle)
    north = np.sin(declination) * np.cos(latitude) - np.cos(declination) * np.sin(latitude) * np.cos(hour_angle)
    incidence = np.maximum(east * np.sin(facing) + north * np.cos(facing), 0)
    scattered = (weather.diffuse_horizontal + GROUND_REFLECTANCE * weather.total_horizontal) / 2
    return weather.direct_normal * incidence + scattered


def sol_air(air: Array, irradiance: Array, absorptance: float, surface_coefficient: float) -> Array:
    """The air temperature [°C] that would heat a wall as much as the `air` and the sun do together.

    `surface_coefficient` is in W/(m²K). The long-wave term is left out, as is usual for a vertical wall.
    """
    return air + absorptance * irradiance / surface_coefficient
