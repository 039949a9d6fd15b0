"""The temperatures on both sides of a wall, from a table."""

import hashlib
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.formula.units import convert
from kanphys.tables.table import Table
from kanphys.tables.time.series import TimeSeries, time_series
from kanphys.tables.time.timeline import HOUR, duration_text
from kanphys.tables.write import with_columns
from kanphys.walls.boundary_options import BoundaryOptions, SideOptions
from kanphys.walls.sun import Weather, long_wave_loss, wall_irradiance

MAX_ROWS = 2_000_000
HOTTEST = 3000.0

_CONSTANT = re.compile(r"\s*([-+]?(?:\d+[.,]?\d*|\.\d+))\s*(?:(?:°|deg)?\s*([CFK]))?\s*", re.IGNORECASE)
_SCALES = {"C": "degC", "F": "degF", "K": "K"}
# No room is this warm in °C, and no wall this cold in kelvin.
_ROOM_IN_FAHRENHEIT, _ROOM_IN_KELVIN = 45.0, 200.0
_HOT_ROOM_IN_FAHRENHEIT = 95.0


@dataclass(frozen=True)
class Boundary:
    """The temperatures [°C] `outside` and `inside` at each row of `series`, whose `seconds` rise from 0.

    Rows that are not `measured` lacked one of them, and lie on the line between their neighbours.
    """

    series: TimeSeries
    outside: Array
    inside: Array
    measured: Mask

    @property
    def seconds(self) -> Array:
        return self.series.seconds

    @property
    def warnings(self) -> list[str]:
        """What there is to say about the table, and about a simulation across its gaps."""
        missing, steps = int(np.sum(~self.measured)), np.diff(self.seconds[self.measured])
        notes = list(self.series.warnings)
        if missing:
            notes.append(f"{missing:,} rows lack a temperature, which is taken from the rows around them")
        if steps.max() > max(5 * np.median(steps), 3 * HOUR):
            notes.append(f"the longest gap is {duration_text(steps.max())}. Temperatures are taken as linear across it")
        return notes

    def frame(self, columns: dict[str, Array]) -> pd.DataFrame:
        """The table's rows in the order of time, with a time if they have none, and then `columns`."""
        series, table = self.series, self.series.table
        if not table.dates and not any(column.symbol == series.timeline.symbol for column in table.columns):
            columns = {"t [h]": self.seconds / HOUR} | columns
        frame = with_columns(table, columns, series.rows)
        if table.site and (step := series.timeline.step_seconds) and step <= HOUR:
            # A weather file's temperature, and so the flow, holds at the end of each row's interval.
            frame["time"] = pd.to_datetime(table.column("time").values[series.rows] + step, unit="s")
        return frame

    def digest(self, *readings: Array) -> str:
        """A hash of the times, the temperatures and further `readings`."""
        return hashlib.sha256(np.array([self.seconds, self.outside, self.inside, *readings]).tobytes()).hexdigest()

    def check_scale(self, name: str, values: Array) -> None:
        """Refuse the column `name` if it has no unit, and its `values` look like kelvin beside degrees Celsius."""
        above = (values - np.minimum(self.outside, self.inside))[np.isfinite(values)]
        if len(above) and abs(np.median(above) - 273.15) < 60:
            _need_unit(self.series.table, name, "kelvin", "K")


def read_boundary(table: Table, options: BoundaryOptions, r_outside: float) -> Boundary:
    """The temperatures that `options` name. `r_outside` [m²K/W] turns a weather file into sol-air temperature."""
    if not options.sunlit() or (options.outside is None and table.site is None):
        return read_sides(table, options)
    if table.site is None:
        raise InputError(
            f"{table.source} is no EPW weather file, so it gives no sol-air temperature. "
            "Leave out --tilt, --azimuth, --absorptance and --emissivity"
        )
    shaded = read_sides(table, options.model_copy(update={"outside": options.outside or "temp_air"}))
    return replace(shaded, outside=shaded.outside + r_outside * _net_radiation(shaded, options))


def read_sides(table: Table, options: SideOptions) -> Boundary:
    """The temperatures that `options` name, each a column in any scale or a constant."""
    if options.outside is None or options.inside is None:
        absent = "--outside" if options.outside is None else "--inside"
        raise InputError(f"{absent} is missing. Give a column of {table.source}, or a temperature in °C")
    if table.rows > MAX_ROWS:
        raise InputError(f"{table.source} has {table.rows:,} rows, and a wall takes {MAX_ROWS:,}. Use --resample")
    series = time_series(table, options)
    sides = np.array([_side(series, options.outside, options.inside), _side(series, options.inside, options.outside)])
    series, sides = _without_repeats(series, sides)
    measured = np.isfinite(sides[0]) & np.isfinite(sides[1])
    if measured.sum() < 2:
        raise InputError(f"{table.source} has fewer than two rows with both temperatures. Name other columns")
    outside, inside = (_filled(series.seconds, side) for side in sides)
    boundary = Boundary(series, outside, inside, measured)
    boundary.check_scale(options.outside, outside)
    boundary.check_scale(options.inside, inside)
    if _ROOM_IN_FAHRENHEIT < np.median(inside) < _HOT_ROOM_IN_FAHRENHEIT:
        _need_unit(table, options.inside, "a room in °F", "degF")
    return boundary


def temperatures(series: TimeSeries, name: str) -> Array:
    """The column `name` in °C, NaN where missing."""
    values = series.values(name, "degC")
    if len(absurd := np.flatnonzero((values < -273.15) | (values > HOTTEST))):
        raise InputError(
            f'{series.table.source}, column "{name}", row {_file_row(series, absurd[0])}: {values[absurd[0]]:g} °C is '
            "no temperature. If it stands for a missing value, give it to --missing"
        )
    return values


def _side(series: TimeSeries, name: str, other: str) -> Array:
    table, constant = series.table, _CONSTANT.fullmatch(name)
    if constant is None or table.find(name):
        return temperatures(series, name)
    number, scale = float(constant[1].replace(",", ".")), _SCALES.get((constant[2] or "").upper())
    column = table.find(other, loosely=True)
    beside = table.unit_of(column) if column else None
    if scale is None and beside == "degF" and number > _ROOM_IN_FAHRENHEIT:
        raise InputError(f'"{other}" is in °F, so {name} may be in °F or °C. Write {name}F or {name}C')
    scale = scale or ("K" if beside == "K" and number > _ROOM_IN_KELVIN else "degC")
    celsius = convert(number, scale, "degC", difference=False)
    if not -273.15 <= celsius <= HOTTEST:
        raise InputError(f"{name} is no temperature. Give one between -273.15 and {HOTTEST:g} °C")
    return np.full(len(series.rows), celsius)


def _need_unit(table: Table, name: str, looks: str, unit: str) -> None:
    """Refuse the column `name` if it has no unit: it `looks` like readings in `unit`, not in °C."""
    column = table.find(name, loosely=True)
    if column and column.unit is None:
        raise InputError(
            f'{table.source}, column "{column.header}", has no unit and looks like {looks}. Give each temperature '
            f'its unit, as in --unit "{column.name}={unit}" or --unit "{column.name}=degC"'
        )


def _without_repeats(series: TimeSeries, sides: Array) -> tuple[TimeSeries, Array]:
    repeats = np.diff(series.seconds, prepend=-1.0) == 0
    if len(clashes := np.flatnonzero(repeats[1:] & (np.abs(np.diff(sides)) > 0).any(axis=0))):
        rows = " and ".join(str(_file_row(series, clashes[0] + offset)) for offset in (0, 1))
        raise InputError(
            f"{series.table.source}, rows {rows}, have the same time and different temperatures. "
            "Keep one series with --where, or average them with --resample"
        )
    if repeats.any():
        series.warnings.append(f"{repeats.sum():,} rows repeat the time of another, and are left out")
    return replace(series, rows=series.rows[~repeats], seconds=series.seconds[~repeats]), sides[:, ~repeats]


def _file_row(series: TimeSeries, position: int) -> int:
    return int(series.table.frame.index[series.rows[position]])


def _filled(seconds: Array, values: Array) -> Array:
    known = np.isfinite(values)
    return np.interp(seconds, seconds[known], values[known])


def _net_radiation(boundary: Boundary, options: BoundaryOptions) -> Array:
    """Sun gained less long-wave lost [W/m²] at the end of each row's interval, when its air temperature was read."""
    series, site = boundary.series, boundary.series.table.site
    step = float(np.median(np.diff(series.seconds)))
    if site is None or step > HOUR:
        raise InputError("the sun cannot be placed in rows that are more than an hour apart. Leave out --resample")
    starts = series.table.column("time").values[series.rows]
    new_year = starts.astype("datetime64[s]").astype("datetime64[Y]").astype("datetime64[s]").astype(float)
    light = [series.values(name, "W/m^2") for name in ("ghi", "dni", "dhi")]
    hours = (starts - new_year + step / 2) / HOUR
    weather = Weather(site.latitude, site.longitude, site.utc_offset / HOUR, hours, boundary.outside, *light)
    sun = wall_irradiance(weather, options.azimuth, options.tilt)
    if np.isnan(sun).mean() > 0.5:
        raise InputError(f"{series.table.source} lacks the sun's radiation. Give --outside temp_air to do without")
    infrared = series.table.column("ghi_infrared").values[series.rows]
    loss = long_wave_loss(boundary.outside, np.where(infrared > 0, infrared, np.nan), options.tilt)
    net = _filled(series.seconds, options.absorptance * sun - options.emissivity * loss)
    return np.interp(series.seconds + step / 2, series.seconds, net)
