"""EnergyPlus weather files (EPW) as tables, after the data dictionary in EnergyPlus's Auxiliary Programs."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from kanphys.errors import InputError
from kanphys.tables.cells import Spelling, read_cells
from kanphys.tables.formats.grid import Grid, to_table
from kanphys.tables.formats.layout import Layout, Row
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Site, Table
from kanphys.tables.time.dates import placeholder_year
from kanphys.tables.time.timeline import HOUR

# Each field's place in a row, its unit, and the value from which on it is missing. The names are pvlib's.
_FIELDS = {
    "temp_air": (6, "degC", 99.9),
    "temp_dew": (7, "degC", 99.9),
    "relative_humidity": (8, "%", 999),
    "atmospheric_pressure": (9, "Pa", 999999),
    "ghi_infrared": (12, "W/m^2", 9999),
    "ghi": (13, "W/m^2", 9999),
    "dni": (14, "W/m^2", 9999),
    "dhi": (15, "W/m^2", 9999),
    "wind_direction": (20, "deg", 999),
    "wind_speed": (21, "m/s", 999),
    "total_sky_cover": (22, "1", 99),
}
_YEAR, _MONTH, _DAY, _HOUR = range(4)


def weather_table(grid: Grid, source: str, options: TableOptions) -> Table:
    """The measured fields of an EPW file, each row stamped with the start of its hour in standard time.

    A typical year joins months of many years; here they share one.
    """
    try:
        rows = _numbers(grid, source)
        years = rows[_YEAR].unique()
        site = _site(grid.layout.location or [], int(years[0]) if len(years) == 1 else None)
        cells = {"time": _starts(rows)}
    except InputError:
        raise
    except (ValueError, LookupError, OverflowError):
        raise InputError(
            f"{source} is not a complete EPW weather file. It needs the site's coordinates under LOCATION, "
            "and a row for each hour below DATA PERIODS"
        ) from None
    cells |= {f"{name} [{unit}]": rows[at].where(rows[at] < top) for name, (at, unit, top) in _FIELDS.items()}
    named = Grid(Layout(list(cells), [], grid.layout.first), pd.DataFrame(cells), typed_by_hand=False)
    table = to_table(named, source, options)
    time = table.columns[0]
    time = replace(time, cells=replace(time.cells, utc_offset=site.utc_offset, yearless=True))
    place = f"{site.latitude:g}° N, {site.longitude:g}° E, UTC{site.utc_offset / HOUR:+g}"
    facts = (f"EPW weather of {site.year or 'a typical year'} at {site.name} ({place})",)
    step = float(np.median(np.diff(time.values))) if table.rows > 1 else HOUR
    readings = [
        replace(each, cells=replace(each.cells, covers="before" if each.unit == "W/m^2" else "instant", shift=step))
        for each in table.columns[1:]
    ]
    return replace(table, columns=(time, *readings), site=site, facts=facts)


def _numbers(grid: Grid, source: str) -> pd.DataFrame:
    """The fields that are used, by their place in a row."""
    places = (_YEAR, _MONTH, _DAY, _HOUR, *(place for place, _, _ in _FIELDS.values()))
    read = {at: read_cells(grid.cells[at], "", "1", Spelling(grid.decimal)) for at in places}
    for at, cells in read.items():
        if cells.problem and cells.kind != "empty":
            raise InputError(f"{source}, field {at + 1}, {cells.problem}")
    return pd.DataFrame({at: cells.values for at, cells in read.items()}, grid.cells.index).dropna(how="all")


def _site(location: Row, year: int | None) -> Site:
    # No coordinate has thousands, so a comma in one marks decimals.
    latitude, longitude, zone, altitude = [float(cell.replace(",", ".")) for cell in [*filter(None, location)][-4:]]
    if not (abs(latitude) <= 90 and abs(longitude) <= 360 and abs(zone) <= 14 and math.isfinite(altitude)):
        raise ValueError
    return Site(location[1][:80], latitude, longitude, altitude, zone * HOUR, year)


def _starts(rows: pd.DataFrame) -> pd.Series:
    """Hours run from 1 to 24, and the rows that share one divide it evenly."""
    month, day, hour = rows[_MONTH], rows[_DAY], rows[_HOUR]
    year = placeholder_year(((month == 2) & (day == 29)).any())
    days = pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": day}))
    if not hour.between(1, 24).all() or days.isna().any():
        raise ValueError
    alike = hour.groupby(np.cumsum(hour.diff() != 0))
    return days + pd.to_timedelta(np.round((hour - 1 + alike.cumcount() / alike.transform("size")) * HOUR), unit="s")
