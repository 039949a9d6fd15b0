"""Insulated concrete roofs over offices that are heated on working days, under the typical year."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanphys.arrays import Array
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.sun import YEAR_HOURS, sol_air, typical_year, typical_year_file
from kanphys.walls.transient import simulate
from kanphys.walls.wall import Layer, Wall

# Surface resistances [m²K/W] for heat that flows upwards, from ISO 6946.
R_OUTSIDE, R_INSIDE = 0.04, 0.10
# Dense concrete: conductivity [W/(m K)] and heat capacity [J/(m³K)].
CONCRETE_CONDUCTIVITY, CONCRETE_CAPACITY = 2.0, 2.4e6
WORKING_HOURS = (7, 19)
# The share of the way to a new set point that the room's air goes in an hour.
ROOM_RESPONSE = 0.6
# A typical year has no weekdays of its own. This one starts on a Sunday.
NEW_YEAR = np.datetime64("2023-01-01T00:00")
# Simulated before the first row, so that the roofs forget their steady start.
WARM_UP_HOURS = 14 * 24

# Each header, with its column in the weather file and the factor between their units.
_WEATHER = {
    "Temp [degC]": ("Dry-bulb (C)", 1),
    "Dew [degC]": ("Dew-point (C)", 1),
    "Hum [%]": ("RHum (%)", 1),
    "Pres [Pa]": ("Pressure (mbar)", 100),
}


@dataclass(frozen=True)
class Climate:
    """Hourly `moments` from the start of the warm-up, with the sol-air temperature and the room's [°C]."""

    moments: NDArray[np.datetime64]
    weather: dict[str, Array]
    outside: Array
    inside: Array


def climate(first_day: int, days: int, absorptance: float, occupied: float, setback: float) -> Climate:
    """`days` from 0:00 on the `first_day` of the year. The room tends to `occupied` or `setback` [°C]."""
    hours = 24 * (first_day - 1) + np.arange(-WARM_UP_HOURS, 24 * days)
    rows = (hours - 1) % YEAR_HOURS  # The file's first row is for 1:00.
    year = typical_year()
    readings = pd.read_csv(typical_year_file(), skiprows=1, usecols=[field for field, _ in _WEATHER.values()])
    weather = {header: factor * readings[field].to_numpy(float)[rows] for header, (field, factor) in _WEATHER.items()}
    moments = NEW_YEAR + hours.astype("timedelta64[h]")
    working = np.is_busday(moments.astype("datetime64[D]")) & np.isin(hours % 24, range(*WORKING_HOURS))
    warmed = np.convolve(working, ROOM_RESPONSE * (1 - ROOM_RESPONSE) ** np.arange(24))[: len(hours)]
    outside = sol_air(year.air, year.total_horizontal, absorptance, 1 / R_OUTSIDE)[rows]
    return Climate(moments, weather, outside, setback + (occupied - setback) * warmed)


def roof(u_value: float, capacity: float) -> Wall:
    """Weightless insulation on a slab, to give this `u_value` [W/(m²K)] and heat `capacity` [J/(m²K)]."""
    slab = Layer(capacity / CONCRETE_CAPACITY / CONCRETE_CONDUCTIVITY, capacity)
    insulation = Layer(1 / u_value - R_OUTSIDE - slab.resistance - R_INSIDE)
    return Wall((Layer(R_OUTSIDE), insulation, slab, Layer(R_INSIDE)))


def roof_table(climate: Climate, areas: Array, u_values: Array, capacities: Array) -> dict[str, Any]:
    """One row for each roof and hour, by header. The flow [W] is that from the room into the roof."""
    areas, u_values, capacities = areas.round(1), u_values.round(3), np.ceil(capacities)
    seconds, shown = np.arange(0, len(climate.moments) * HOUR, HOUR, dtype=np.float64), slice(WARM_UP_HOURS, None)
    flows = [
        -area * simulate(roof(u_value, capacity), seconds, climate.outside, climate.inside).inner_flow[shown]
        for area, u_value, capacity in zip(areas, u_values, capacities, strict=True)
    ]
    hourly = {"time": np.datetime_as_string(climate.moments), **climate.weather}
    own = {
        "roof": np.arange(1, len(areas) + 1),
        "Area [m^2]": areas,
        "u-Value (Roof) [W/(m^2 K)]": u_values,
        "Heat Capacity [J/(m^2 K)]": capacities,
    }
    return {
        **{header: np.tile(values[shown], len(areas)) for header, values in hourly.items()},
        **{header: np.repeat(values, len(flows[0])) for header, values in own.items()},
        "Simulated outward heat flow [W]": np.concatenate(flows).round(1),
    }
