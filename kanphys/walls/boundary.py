"""The temperatures on both sides of a wall, from a table."""

import hashlib
import re
from collections.abc import Mapping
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
from kanphys.walls.faults import sensor_faults
from kanphys.walls.records import BoundaryOptions, SideOptions
from kanphys.walls.sun import Weather, long_wave_loss, wall_irradiance

MAX_ROWS = 2_000_000
HOTTEST = 3000.0

_CONSTANT = re.compile(r"\s*([-+]?(?:\d+[.,]?\d*|\.\d+))\s*(?:(?:°|deg)?\s*([CFK]))?\s*", re.IGNORECASE)
_SCALES = {"C": "degC", "F": "degF", "K": "K"}
# No room is this warm in °C, and no wall this cold in kelvin.
_ROOM_IN_FAHRENHEIT, _ROOM_IN_KELVIN = 45.0, 200.0
_HOT_ROOM_IN_FAHRENHEIT = 95.0
# Readings that lie 273.15 above the others, give or take this much, are in kelvin.
_NEAR_KELVIN = 60.0


@dataclass(frozen=True)
class Boundary:
    """The temperatures [°C] `outside` and `inside` at each row of `series`, whose `seconds` rise from 0.

    Rows that are not `measured` lacked one of them, and lie on the line between their neighbours.
    `scales` holds the unit that was stated for each side, by its name. A `sunlit` outside is the sol-air temperature.
    """

    series: TimeSeries
    outside: Array
    inside: Array
    measured: Mask
    scales: Mapping[str, str | None]
    sunlit: bool = False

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
        for name, side in zip(self.scales, (self.outside, self.inside), strict=False):
            if not self.sunlit and len(rows := np.flatnonzero(sensor_faults(side))):
                notes.append(
                    f'{len(rows):,} readings of "{name}" look like a sensor\'s faults, as {side[rows[0]]:g} °C in row '
                    f"{_file_row(self.series, rows[0])}, and are simulated as they are. --missing leaves a value out"
                )
        if steps.max() > max(5 * np.median(steps), 3 * HOUR):
            notes.append(f"the longest gap is {duration_text(steps.max())}. Temperatures are taken as linear across it")
        return notes

    def frame(self, columns: dict[str, Array]) -> pd.DataFrame:
        """The table's rows in the order of time, with a time if they have none, and then `columns`."""
        series, table = self.series, self.series.table
        if not table.dates and not any(column.symbol == series.timeline.symbol for column in table.columns):
            columns = {"t [h]": self.seconds / HOUR} | columns
        return with_columns(table, columns, series.rows)

    def digest(self, *readings: Array) -> str:
        """A hash of the times, the temperatures and further `readings`."""
        return hashlib.sha256(np.array([self.seconds, self.outside, self.inside, *readings]).tobytes()).hexdigest()

    def sensor(self, name: str) -> Array:
        """A further column of temperatures in °C, NaN where missing."""
        values = _temperatures(self.series, name)
        self.check_scale(name, values)
        return values

    def check_scale(self, name: str, values: Array) -> None:
        """A column without a unit is in °C, unless its `values` or the other temperatures' units cast doubt on that."""
        table = self.series.table
        column = table.find(name, loosely=True)
        if column is None or column.unit is not None:
            return
        stated = {scale: other for other, scale in self.scales.items() if scale}
        above = (values - np.minimum(self.outside, self.inside))[np.isfinite(values)]
        if len(above) and abs(np.median(above) - 273.15) < _NEAR_KELVIN:
            raise needs_unit(table, name, "looks like kelvin", "K")
        if foreign := next((scale for scale in stated if scale != "degC"), None):
            raise needs_unit(table, name, f'"{stated[foreign]}" is in {foreign}', foreign)
        if stated:
            self.series.warnings.append(f'column "{column.header}" has no unit, and is taken to be in degC')

    def without_faults(self, readings: Array) -> "tuple[Boundary, Array]":
        """For a fit: the sides and further `readings` (sensor, row), with their sensors' faults taken as missing."""
        columns = np.vstack([self.outside, self.inside, readings])
        faults = np.array([sensor_faults(column) for column in columns])
        if len(rows := np.flatnonzero(faults.any(axis=0))):
            self.series.warnings.append(
                f"{faults.sum():,} readings leap far from all others or are stuck, and are left out as a sensor's "
                f"faults. The first is in row {_file_row(self.series, rows[0])}"
            )
        columns[faults] = np.nan
        outside, inside = (_filled(self.seconds, side) for side in columns[:2])
        measured = self.measured & ~faults[:2].any(axis=0)
        return replace(self, outside=outside, inside=inside, measured=measured), columns[2:]


def read_boundary(table: Table, options: BoundaryOptions, r_outside: float) -> Boundary:
    """The temperatures that `options` name. `r_outside` [m²K/W] turns a weather file into sol-air temperature."""
    described = options.model_fields_set & {"tilt", "azimuth", "absorptance", "emissivity"}
    if table.site is None and described - {"tilt"}:
        raise InputError(
            f"{table.source} is no weather file that says where it was recorded, so it gives no sol-air temperature. "
            "Leave out --azimuth, --absorptance and --emissivity"
        )
    if table.site is None or (options.outside and not described):
        return read_sides(table, options)
    air = options.outside or "temp_air"
    shaded = read_sides(table, options.model_copy(update={"outside": air}))
    return replace(shaded, outside=shaded.outside + r_outside * _net_radiation(shaded, air, options), sunlit=True)


def read_sides(table: Table, options: SideOptions) -> Boundary:
    """The temperatures that `options` name, each a column in any scale or a constant."""
    if options.outside is None or options.inside is None:
        absent = "--outside" if options.outside is None else "--inside"
        raise InputError(f"{absent} is missing. Give a column of {table.source}, or a temperature in °C")
    if table.rows > MAX_ROWS:
        raise InputError(f"{table.source} has {table.rows:,} rows, and a wall takes {MAX_ROWS:,}. Use --resample")
    series = time_series(table, options)
    scales = {name: _stated_scale(series.table, name) for name in (options.outside, options.inside)}
    outside = _side(series, options.outside, scales[options.inside], is_room=False)
    sides = np.array([outside, _side(series, options.inside, scales[options.outside], is_room=True)])
    series, sides = _without_repeats(series, sides)
    measured = np.isfinite(sides[0]) & np.isfinite(sides[1])
    if measured.sum() < 2:
        raise InputError(f"{table.source} has fewer than two rows with both temperatures. Name other columns")
    outside, inside = (_filled(series.seconds, side) for side in sides)
    boundary = Boundary(series, outside, inside, measured, scales)
    boundary.check_scale(options.outside, outside)
    boundary.check_scale(options.inside, inside)
    if table.find(options.inside, loosely=True) and not scales[options.inside] and _is_room_in_fahrenheit(inside):
        raise needs_unit(table, options.inside, "looks like a room in °F", "degF")
    return boundary


def _temperatures(series: TimeSeries, name: str) -> Array:
    """The column `name` in °C, NaN where missing."""
    values = series.values(name, "degC")
    if len(absurd := np.flatnonzero((values < -273.15) | (values > HOTTEST))):
        raise InputError(
            f'{series.table.source}, column "{name}", row {_file_row(series, absurd[0])}: {values[absurd[0]]:g} °C is '
            "no temperature. If it stands for a missing value, give it to --missing"
        )
    return values


def _constant(table: Table, name: str) -> re.Match[str] | None:
    return None if table.find(name) else _CONSTANT.fullmatch(name)


def _stated_scale(table: Table, name: str) -> str | None:
    if constant := _constant(table, name):
        return _SCALES.get((constant[2] or "").upper())
    return table.unit_of(table.column(name))


def _side(series: TimeSeries, name: str, beside: str | None, is_room: bool) -> Array:
    """A column or a constant in °C. A bare number is in °C, unless the scale `beside` it is as likely."""
    if (constant := _constant(series.table, name)) is None:
        return _temperatures(series, name)
    number, scale = float(constant[1].replace(",", ".")), _stated_scale(series.table, name)
    in_fahrenheit = beside == "degF" and (number > _ROOM_IN_FAHRENHEIT or not is_room)
    if scale is None and (in_fahrenheit or (beside is None and is_room and _is_room_in_fahrenheit(number))):
        raise InputError(f"the temperature {name} may be in °F or °C. Write {name}F or {name}C")
    scale = scale or ("K" if beside == "K" and number > _ROOM_IN_KELVIN else "degC")
    celsius = convert(number, scale, "degC", difference=False)
    if not -273.15 <= celsius <= HOTTEST:
        raise InputError(f"{name} is no temperature. Give one between -273.15 and {HOTTEST:g} °C")
    return np.full(len(series.rows), celsius)


def _is_room_in_fahrenheit(values: Array | float) -> bool:
    return bool(_ROOM_IN_FAHRENHEIT < np.median(values) < _HOT_ROOM_IN_FAHRENHEIT)


def needs_unit(table: Table, name: str, doubt: str, unit: str) -> InputError:
    column = table.column(name)
    return InputError(
        f'{table.source}, column "{column.header}", has no unit, and {doubt}. Give each temperature '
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


def _net_radiation(boundary: Boundary, air: str, options: BoundaryOptions) -> Array:
    """Sun gained less long-wave lost [W/m²], at the times for which the column `air` holds."""
    series, table = boundary.series, boundary.series.table
    step = float(np.median(np.diff(series.seconds)))
    if table.site is None or table.dates is None or table.is_resampled or step > HOUR:
        raise InputError(
            "the sun can be placed only in a weather file's own rows, an hour apart or less. Leave out --resample"
        )

    def radiation(name: str) -> Array:
        return series.values(name, "W/m^2") if table.find(name) else np.full(len(series.rows), np.nan)

    def centre(name: str) -> float:
        return column.cells.centre(step) if (column := table.find(name, loosely=True)) else 0.0

    utc_offset = table.dates.cells.utc_offset
    stamps = table.dates.values[series.rows] - (table.site.utc_offset if utc_offset is None else utc_offset)
    light = map(radiation, ("ghi", "dni", "dhi"))
    weather = Weather(table.site.latitude, table.site.longitude, stamps + centre("ghi"), boundary.outside, *light)
    sun = wall_irradiance(weather, options.azimuth, options.tilt)
    if np.isnan(sun).mean() > 0.5:
        raise InputError(f"{table.source} lacks the sun's radiation. Give --outside temp_air to do without")
    sun = np.interp(series.seconds + centre(air) - centre("ghi"), series.seconds, _filled(series.seconds, sun))
    infrared = radiation("ghi_infrared")
    loss = long_wave_loss(boundary.outside, np.where(infrared > 0, infrared, np.nan), options.tilt)
    return options.absorptance * sun - options.emissivity * loss
