"""The models that make a case's data set. Each field is a parameter that a case file sets."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from kanphys.arrays import Array
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.tasks.cases import offices
from kanphys.tasks.cases.conduction import Slab, fourier_formula, profile_formula, steady_profile, step_response
from kanphys.tasks.cases.room import windy_room
from kanphys.walls.sun import sol_air, typical_year, wall_irradiance
from kanphys.walls.transient import response_factors
from kanphys.walls.wall import Layer, Wall, fourier_amplitudes, periodic_flow

Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
Celsius = Annotated[float, Field(ge=-273.15, le=1e4)]
DayOfYear = Annotated[int, Field(ge=1, le=365)]

SHOWN_FACTORS = 48


class DataModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @abstractmethod
    def columns(self) -> dict[str, Array]:
        """The data set by header. The target comes last."""

    def exact_factors(self) -> dict[str, list[float]] | None:
        """The response factors of each input, if the data come from some."""
        return None

    def formulas(self) -> dict[str, str]:
        """Named formulas that the case's PDE may use."""
        return {}


class SteadyWall(DataModel):
    """A wall of thickness `L` [m] with its faces at `T0` and `TL`."""

    L: Positive
    T0: Celsius
    TL: Celsius
    points: int = Field(ge=2, le=5_000_000)

    def columns(self) -> dict[str, Array]:
        depth = np.linspace(0, self.L, self.points)
        return {"x [m]": depth, "T [degC]": steady_profile(depth, self.L, self.T0, self.TL)}


class SurfaceStep(DataModel):
    """Deep soil at `T0` whose surface is stepped to `T1`, down to `depth` [m] and up to `duration` [s]."""

    T0: Celsius
    T1: Celsius
    alpha: Positive
    depth: Positive
    duration: Positive
    depths: int = Field(ge=2, le=2000)
    times: int = Field(ge=2, le=2000)

    def columns(self) -> dict[str, Array]:
        depth = np.tile(np.linspace(0, self.depth, self.depths), self.times)
        time = np.repeat(self.duration * np.arange(1, self.times + 1) / self.times, self.depths)
        temperature = self.T0 + (self.T1 - self.T0) * step_response(depth, time, self.alpha)
        return {"x [m]": depth, "t [s]": time, "T [degC]": temperature}


class _SunlitWall(DataModel):
    """A uniform wall: `L` [m], `k` [W/(m K)], `a` [m²/h], and surface coefficients [W/(m²K)]. The room is at `Ti`."""

    L: Positive
    k: Positive
    a: Positive
    h_out: Positive
    h_in: Positive
    Ti: Celsius
    absorptance: float = Field(ge=0, le=1)
    azimuth: float = Field(ge=0, le=360)

    def wall(self) -> Wall:
        solid = Layer(self.L / self.k, self.L * self.k / (self.a / HOUR))
        return Wall((Layer(1 / self.h_out), solid, Layer(1 / self.h_in)))

    def outside(self) -> Array:
        """The year's sol-air temperature [°C] on the hour from 1 January 0:00, to a hundredth of a kelvin."""
        weather = typical_year()
        hourly = sol_air(weather.air, wall_irradiance(weather, self.azimuth), self.absorptance, self.h_out)
        return np.roll(hourly, 1).round(2)


class DesignDay(_SunlitWall):
    """The hottest day repeated for `days`, at a `step` [h], by the harmonic method."""

    harmonics: int = Field(ge=0, le=12)
    days: int = Field(ge=1, le=1000)
    step: float = Field(ge=0.01, le=24)

    def hottest(self) -> Array:
        """The hourly sol-air temperature [°C] of the hottest day."""
        days = self.outside().reshape(-1, 24)
        hottest: Array = days[days.mean(axis=1).argmax()]
        return hottest

    def formulas(self) -> dict[str, str]:
        outside = fourier_amplitudes(self.hottest(), self.harmonics)
        slab = Slab(self.L, self.a, self.h_out / self.k, self.h_in / self.k)
        return {"Te": fourier_formula(outside, 24), "harmonic_method": profile_formula(slab, outside, self.Ti, 24)}

    def columns(self) -> dict[str, Array]:
        hours: Array = self.step * np.arange(round(24 * self.days / self.step), dtype=float)
        flow = periodic_flow(self.wall(), self.hottest() - self.Ti, DAY, hours * HOUR, self.harmonics)
        return {"t [h]": hours, "q [W/m^2]": flow}


class HourlyWeather(_SunlitWall):
    """`days` of real weather from the `first_day` of the year on, by response factors."""

    first_day: DayOfYear
    days: DayOfYear

    def columns(self) -> dict[str, Array]:
        year = self.outside()
        # The year repeats, so the wall has no start to forget.
        factors = response_factors(self.wall(), HOUR, len(year))[1]
        flow = np.fft.irfft(np.fft.rfft(factors) * np.fft.rfft(year - self.Ti))
        hours = np.arange(24 * self.days)
        rows = (24 * (self.first_day - 1) + hours) % len(year)
        return {"t [h]": hours.astype(float), "Te [degC]": year[rows], "q [W/m^2]": flow[rows].round(4)}

    def exact_factors(self) -> dict[str, list[float]]:
        return {"Te": response_factors(self.wall(), HOUR, SHOWN_FACTORS)[1].tolist()}


class OfficeRoofs(DataModel):
    """Flat `roofs` over offices, hour by hour. Area [m²], U-value and heat capacity [J/(m²K)] are drawn evenly."""

    roofs: int = Field(ge=1, le=500)
    draw: int = Field(ge=0)
    area_min: Positive
    area_max: Positive
    u_min: float = Field(ge=0.01, le=2.5)
    u_max: float = Field(ge=0.01, le=2.5)
    capacity_min: float = Field(gt=0, le=1.2e6)
    capacity_max: float = Field(gt=0, le=1.2e6)
    absorptance: float = Field(ge=0, le=1)
    occupied: Celsius
    setback: Celsius
    first_day: DayOfYear
    days: DayOfYear

    def columns(self) -> dict[str, Array]:
        lowest = np.array([self.area_min, self.u_min, self.capacity_min])
        highest = np.array([self.area_max, self.u_max, self.capacity_max])
        drawn = lowest + (highest - lowest) * np.random.default_rng(self.draw).random((self.roofs, 3))
        climate = offices.climate(self.first_day, self.days, self.absorptance, self.occupied, self.setback)
        return offices.roof_table(climate, *drawn.T)


class WindyRoom(DataModel):
    """A room with one `capacity` [Wh/K], which loses a share of its excess over the outside in each hour."""

    days: int = Field(ge=1, le=3650)
    loss: Positive
    wind_loss: float = Field(ge=0, le=1e3)
    capacity: Positive
    draw: int = Field(ge=0)

    def columns(self) -> dict[str, Array]:
        return windy_room(self.days, self.loss, self.wind_loss, self.capacity, self.draw)


MODELS: dict[str, type[DataModel]] = {
    "steady-wall": SteadyWall,
    "surface-step": SurfaceStep,
    "design-day": DesignDay,
    "hourly-weather": HourlyWeather,
    "office-roofs": OfficeRoofs,
    "windy-room": WindyRoom,
}
