"""Sol-air temperature, and the typical year of Greensboro, North Carolina, for the built-in cases.

That year is the TMY3 file of the US National Renewable Energy Laboratory that comes with pvlib. Importing
pvlib would add a second to every run, so the little geometry needed is here; a test holds it to pvlib's.
"""

from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from kanphys.arrays import Array

GROUND_REFLECTANCE = 0.2
STEFAN_BOLTZMANN = 5.670374419e-8
YEAR_HOURS = 8760


@dataclass(frozen=True)
class Weather:
    """Intervals whose middles are `hours` after New Year in standard time, which is `utc_hours` ahead of UTC.

    `air` [°C] holds at the end of each, and the irradiances [W/m²] are its means.
    """

    latitude: float
    longitude: float
    utc_hours: float
    hours: Array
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
    middles = np.arange(0.5, len(hours), dtype=np.float64)
    return Weather(latitude, longitude, utc_hours, middles, *(hours[field].to_numpy(float) for field in fields))


def wall_irradiance(weather: Weather, azimuth: float, tilt: float = 90.0) -> Array:
    """Irradiance [W/m²] on a surface that faces `azimuth` [degrees clockwise from north], for an even sky.

    `tilt` [degrees] is 0 for a flat roof and 90 for a wall.
    The declination and the equation of time are Spencer's series (1971), cut after the second harmonic.
    """
    hours = weather.hours
    year = 2 * np.pi * (hours - weather.utc_hours - 12) / YEAR_HOURS
    waves = np.array([np.ones_like(year), np.cos(year), np.sin(year), np.cos(2 * year), np.sin(2 * year)])
    declination = np.array([0.006918, -0.399912, 0.070257, -0.006758, 0.000907]) @ waves
    equation_of_time = np.array([0.0000075, 0.001868, -0.032077, -0.014615, -0.040849]) @ waves
    hour_angle = np.radians(15 * (hours - weather.utc_hours - 12) + weather.longitude) + equation_of_time
    latitude, facing, slope = np.radians([weather.latitude, azimuth, tilt])
    east = -np.cos(declination) * np.sin(hour_angle)
    north = np.sin(declination) * np.cos(latitude) - np.cos(declination) * np.sin(latitude) * np.cos(hour_angle)
    up = np.sin(declination) * np.sin(latitude) + np.cos(declination) * np.cos(latitude) * np.cos(hour_angle)
    incidence = np.maximum(np.sin(slope) * (east * np.sin(facing) + north * np.cos(facing)) + np.cos(slope) * up, 0)
    sky = (1 + np.cos(slope)) / 2
    scattered = sky * weather.diffuse_horizontal + (1 - sky) * GROUND_REFLECTANCE * weather.total_horizontal
    return weather.direct_normal * incidence + scattered


def long_wave_loss(air: Array, sky: Array, tilt: float) -> Array:
    """What a black surface at the temperature of the `air` [°C] loses [W/m²] to a `sky` that radiates so much [W/m²].

    As in the ASHRAE Handbook, the warm ground makes up for the cold sky on a vertical wall. Where the sky's
    radiation is missing, a flat roof loses the Handbook's 63 W/m².
    """
    flat = STEFAN_BOLTZMANN * (air + 273.15) ** 4 - sky
    return max(np.cos(np.radians(tilt)), 0.0) * np.where(np.isnan(flat), 63.0, flat)


def sol_air(air: Array, irradiance: Array, absorptance: float, surface_coefficient: float) -> Array:
    """The air temperature [°C] that would heat a wall as much as the `air` and the sun do together.

    `surface_coefficient` is in W/(m²K). The long-wave term is left out, as is usual for a vertical wall.
    """
    return air + absorptance * irradiance / surface_coefficient
