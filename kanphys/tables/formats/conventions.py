"""What the formats of weather services and loggers settle: the site, the clock, and the time that a reading covers.

EPW follows the data dictionary in EnergyPlus's Auxiliary Programs, and TMY3 NREL's Users Manual for TMY3 Data Sets.
pvlib reads EPW, whose fields have no names. Its readers of the other formats are only tested against: they take a
file just as it was served, and fail on part of a year (`read_pvgis_tmy`) or move its last row a year on (`read_tmy3`).
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from kanphys.errors import InputError
from kanphys.tables.cells import Spelling, read_cells
from kanphys.tables.formats.grid import Grid, to_table, with_whole_numbers
from kanphys.tables.formats.layout import Layout, Row
from kanphys.tables.formats.rows import data_rows
from kanphys.tables.names import tidy
from kanphys.tables.numbers import MISSING, stated_codes
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Column, Covers, Site, Table, as_text
from kanphys.tables.time.date_parts import with_dates_beside
from kanphys.tables.time.dates import placeholder_year
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.tables.time.zones import StatedZone

# The fields that are kept, by pvlib's names: each one's unit, and the value from which on it is missing.
_EPW_FIELDS = {
    "temp_air": ("degC", 99.9),
    "temp_dew": ("degC", 99.9),
    "relative_humidity": ("%", 999),
    "atmospheric_pressure": ("Pa", 999999),
    "ghi_infrared": ("W/m^2", 9999),
    "ghi": ("W/m^2", 9999),
    "dni": ("W/m^2", 9999),
    "dhi": ("W/m^2", 9999),
    "wind_direction": ("deg", 999),
    "wind_speed": ("m/s", 999),
    "total_sky_cover": ("1", 99),
}
_EPW_WIDTH = 35
# Measured weather may have gaps. The months of a typical year lie whole years apart.
_LONGEST_GAP = 300 * DAY
_ALIASES = {
    "Dry-bulb": "temp_air",
    "Dew-point": "temp_dew",
    "RHum": "relative_humidity",
    "GHI": "ghi",
    "DNI": "dni",
    "DHI": "dhi",
    "Wdir": "wind_direction",
    "Wspd": "wind_speed",
    "T2m": "temp_air",
    "RH": "relative_humidity",
    "G(h)": "ghi",
    "Gb(n)": "dni",
    "Gd(h)": "dhi",
    "IR(h)": "ghi_infrared",
    "WD10m": "wind_direction",
    "WS10m": "wind_speed",
}
# The columns that sum up or average the step before their stamp. The others are read at the stamp.
_TMY3_SUMS = re.compile(r"(?:ETRN?|[GD][HN]I|[GD][HN] illum|Zenith lum|Lprecip depth)$")
_KNMI_SUMS = re.compile(r"(?:FH|FX|SQ|Q|DR|RH)$", re.IGNORECASE)
# The units of KNMI's hourly and daily columns. Its legend gives them in Dutch, and is often cut off.
_KNMI_UNITS = {
    "0.1 degC": "T TD T10 T10N TG TN TX",
    "0.1 m/s": "FH FF FX FHVEC FG FHX FHN FXX",
    "0.1 h": "SQ DR",
    "0.1 mm": "RH RHX EV24",
    "0.1 hPa": "P PG PX PN",
    "J/cm2": "Q",
    "deg": "DD DDVEC",
    "%": "U UG UX UN SP",
}
_OPEN_METEO_SUMS = re.compile(
    r"(?!.*_instant)(?:.*radiation|.*irradiance|precipitation|rain|showers|snowfall|sunshine|.*evapotransp|wind_?gusts)"
)
_OPEN_METEO_OFFSET = "utc_offset_seconds"
# Campbell loggers write these for a value out of range.
_OUT_OF_RANGE = ("-7999", "7999")
_UTC = StatedZone(0.0)


def table_by_format(grid: Grid, source: str, options: TableOptions, *, is_epw: bool = False) -> Table:
    """The table in `grid`, by the conventions of its format if that is known. A suffix may tell that it `is_epw`."""
    layout, names = grid.layout, {name.upper() for name in grid.layout.names}
    if is_epw or (layout.title("LOCATION") and not layout.names):
        return _epw(grid, source, options)
    if {"DATE (MM/DD/YYYY)", "TIME (HH:MM)"} <= names and (site := _tmy3_site(layout.titles)):
        return _tmy3(grid, site, source, options)
    if layout.title("Latitude (decimal degrees)"):
        return _pvgis(grid, source, options)
    if layout.title("-BEGIN HEADER-"):
        return _nasa_power(grid, source, options)
    if {"STN", "YYYYMMDD"} <= names:
        return _knmi(grid, source, options)
    if any(_OPEN_METEO_OFFSET in map(str.lower, row) for row in layout.titles):
        return _open_meteo(grid, source, options)
    if layout.title("TOA5"):
        return _toa5(grid, source, options)
    if layout.title("***End_of_Header***") and layout.names[:1] == ["X_Value"]:
        return _labview(grid, source, options)
    if {"entity_id", "state", "last_changed"} <= set(layout.names):
        return _home_assistant(grid, source, options)
    return to_table(grid, source, options)


def _epw(grid: Grid, source: str, options: TableOptions) -> Table:
    """A row is stamped with the end of its hour in standard time. Only radiation covers that hour."""
    try:
        fields, years, site = _epw_fields(grid, source)
        moments, is_typical = _epw_moments(fields, years)
    except (ValueError, LookupError, TypeError, OverflowError):
        raise InputError(
            f"{source} is not a complete EPW weather file. It needs the site's coordinates under LOCATION, "
            "and a row for each hour below DATA PERIODS"
        ) from None
    offset = _number_after("Irradiance Time Offset", grid.layout.titles)
    if offset is not None:
        # PVGIS writes its row of 00:00 UTC as hour 1, whatever the zone under LOCATION, and counts the offset from 1.
        moments += pd.Timedelta(seconds=site.utc_offset - HOUR)
    cells = {"time": moments}
    for name, (unit, top) in _EPW_FIELDS.items():
        read = read_cells(fields[name], name, unit, Spelling(grid.marks, missing=options.missing, as_given=True))
        if read.problem and read.kind != "empty":
            raise InputError(f'{source}, field "{name}", {read.problem}')
        cells[f"{name} [{unit}]"] = pd.Series(read.values, fields.index).where(read.values < top)
    named = Grid(Layout(list(cells), [], grid.layout.first), pd.DataFrame(cells), typed_by_hand=False)
    table = to_table(replace(named, zone=StatedZone(site.utc_offset), ends_interval=True), source, options)
    table = table.replacing(table.columns[0].with_cells(yearless=is_typical))
    table = _with_covers(table, lambda column: "before" if column.unit == "W/m^2" else "instant")
    return _at_site(table if offset is None else _with_sun_at(table, (offset + 1) * HOUR), "EPW", site)


def _epw_fields(grid: Grid, source: str) -> tuple[pd.DataFrame, pd.Series, Site]:
    """The fields by their names, the year of each row, and the site.

    pvlib is handed the grid as plain CSV, since a spreadsheet may have saved the file in its own way.
    """
    from pvlib.iotools import read_epw

    location = [*filter(None, grid.layout.title("LOCATION") or [])]
    rows = data_rows(grid.cells, grid.layout, (), source)[0].iloc[:, :_EPW_WIDTH].apply(with_whole_numbers)
    # No coordinate has thousands, so a comma in one marks decimals.
    header = "," * 6 + ",".join(cell.replace(",", ".") for cell in location[-4:]) + f"\n{',' * (_EPW_WIDTH - 1)}" * 7
    fields, place = read_epw(io.StringIO(f"{header}\n{rows.to_csv(header=False, index=False)}"), coerce_year=2000)
    site = _site(location[1], place["latitude"], place["longitude"], place["altitude"], place["TZ"])
    return fields.set_axis(rows.index), pd.to_numeric(rows.iloc[:, 0], errors="coerce"), site


def _epw_moments(fields: pd.DataFrame, years: pd.Series) -> tuple[pd.Series, bool]:
    """The end of each row's time, and whether the rows are of a typical year: their own years do not run on.

    Hours run from 1 to 24, and the rows that share one divide it evenly.
    """
    month, day, hour = fields["month"], fields["day"], fields["hour"]
    alike = hour.groupby(np.cumsum(hour.diff() != 0))
    clock = pd.to_timedelta(np.round((hour - 1 + (alike.cumcount() + 1) / alike.transform("size")) * HOUR), unit="s")
    days = pd.DataFrame({"year": years, "month": month, "day": day})
    own = pd.to_datetime(days, errors="coerce") + clock
    if (
        own.notna().all()
        and own.diff().iloc[1:].dt.total_seconds().between(1, _LONGEST_GAP).all()
        and years.min() > 1800
    ):
        return own, False
    return pd.to_datetime(days.assign(year=placeholder_year(((month == 2) & (day == 29)).any()))) + clock, True


def _tmy3_site(titles: list[Row]) -> Site | None:
    """The site in the row above the names: its number, name, state, zone, latitude, longitude and altitude."""
    station = [*filter(None, next(filter(any, reversed(titles)), []))]
    try:
        zone, latitude, longitude, altitude = (float(cell.replace(",", ".")) for cell in station[3:7])
        return _site(station[1], latitude, longitude, altitude, zone)
    except ValueError:
        return None


def _tmy3(grid: Grid, site: Site, source: str, options: TableOptions) -> Table:
    """Stamps are in standard time, and close the hour that radiation, light and rain cover."""
    table = to_table(replace(grid, zone=StatedZone(site.utc_offset), ends_interval=True), source, options)
    return _at_site(_with_covers(table, _before_if(_TMY3_SUMS)), "TMY3", site)


def _pvgis(grid: Grid, source: str, options: TableOptions) -> Table:
    """Stamps are in UTC. The radiation is that of an instant, which the header may give as an offset from them."""
    table = to_table(replace(grid, zone=_UTC), source, options)
    place = [_number_after(label, grid.layout.titles) for label in ("Latitude", "Longitude", "Elevation")]
    latitude, longitude, altitude = (math.nan if number is None else number for number in place)
    if table.dates is None or not _is_on_earth(latitude, longitude, altitude):
        return table
    offset = _number_after("Irradiance Time Offset", grid.layout.titles) or 0.0
    site = _site("", latitude, longitude, altitude, round(longitude / 15))
    return _at_site(_with_sun_at(_with_covers(table, lambda _: "instant"), offset * HOUR), "PVGIS", site)


def _nasa_power(grid: Grid, source: str, options: TableOptions) -> Table:
    """A row has the means over the hour or the day that it opens. LST is the zone of the nearest 15° of longitude."""
    dates = " ".join(grid.layout.title("Dates") or [])
    longitude = _number_after("Longitude", grid.layout.titles)
    zone = _UTC if "UTC" in dates else None
    if "LST" in dates and "HR" in grid.layout.names and longitude is not None:
        zone = StatedZone(round(longitude / 15) * HOUR)
    table, parts = with_dates_beside(to_table(replace(grid, missing=("-999",)), source, options), zone)
    table = table.replacing(*(table.column(part).with_cells(kind="index") for part in parts))
    return replace(_with_covers(table, lambda _: "after"), facts=("NASA POWER weather", *table.facts))


def _knmi(grid: Grid, source: str, options: TableOptions) -> Table:
    """Hour 5 runs from 04:00 to 05:00 UT, and the observations are made at its end. Values are in tenths.

    -1 is a trace of rain or sun. A wind from 0 is a calm, and one from 990 is variable. -99 is a reading.
    """
    names, cells = ["HH" if name == "H" else name for name in grid.layout.names], grid.cells.copy()
    for at, name in enumerate(map(str.upper, names[: cells.shape[1]])):
        if name in ("SQ", "RH", "RHX"):
            cells[at] = cells[at].mask(cells[at].isin([-1]), 0)
        elif name in ("DD", "DDVEC"):
            cells[at] = cells[at].mask(cells[at].isin([0, 990]))
    units = {name: unit for unit, named in _KNMI_UNITS.items() for name in named.split()} | {"STN": "no unit"}
    legend = [[f"{name} = (in {units[name.upper()]})"] for name in names if name.upper() in units]
    layout = replace(grid.layout, names=names, titles=[*grid.layout.titles, *legend])
    grid = replace(grid, layout=layout, cells=cells, as_given=True)
    is_hourly = "HH" in map(str.upper, names)
    table = to_table(replace(grid, zone=_UTC, ends_interval=True) if is_hourly else grid, source, options)
    table = _with_covers(table, _before_if(_KNMI_SUMS)) if is_hourly else table
    return replace(table, facts=("KNMI weather", *table.facts))


def _open_meteo(grid: Grid, source: str, options: TableOptions) -> Table:
    """All stamps have the one offset that the first block gives. Sun and rain are those of the step before."""
    rows = [[cell.lower() for cell in row] for row in grid.layout.titles if any(row)]
    at = next(at for at, row in enumerate(rows) if _OPEN_METEO_OFFSET in row)
    place = rows[at].index(_OPEN_METEO_OFFSET)
    below = ("".join(row[place : place + 1]) for row in rows[at + 1 :])
    offsets = set(takewhile(re.compile(r"-?\d{1,5}").fullmatch, below))  # There is one for each location.
    table = to_table(replace(grid, zone=StatedZone(float(*offsets)) if len(offsets) == 1 else None), source, options)
    is_daily = table.dates is None or not np.nansum(table.dates.values % DAY)
    table = _with_covers(table, (lambda _: "after") if is_daily else _before_if(_OPEN_METEO_SUMS))
    return replace(table, facts=("Open-Meteo weather", *table.facts))


def _toa5(grid: Grid, source: str, options: TableOptions) -> Table:
    """A record is written when its interval ends. A sample (Smp) is of that instant, the rest of the interval."""
    facts = (*grid.facts, "a TOA5 logger file")
    table = to_table(replace(grid, missing=_OUT_OF_RANGE, ends_interval=True, facts=facts), source, options)
    taken = zip(grid.layout.names, grid.layout.statistics, strict=False)
    covers: dict[str, Covers] = {tidy(name): "instant" if how == "Smp" else "before" for name, how in taken if how}
    return _with_covers(table, lambda column: covers.get(column.header))


def _labview(grid: Grid, source: str, options: TableOptions) -> Table:
    """Each channel has its unit among the settings. Without a column of times, they give the start and the step."""
    layout, cells = grid.layout, grid.cells
    labels = [*(layout.title("Y_Unit_Label") or []), *[""] * len(layout.names)]
    seconds = "s" if (layout.title("X_Dimension") or ["", "Time"])[1:2] == ["Time"] else ""
    units = [seconds if name == "X_Value" else label for name, label in zip(layout.names, labels, strict=False)]
    settings = [cell for label in ("Samples", "X0", "Delta_X") for cell in (layout.title(label) or [])[1:2]]
    numbers = stated_codes(cell.replace(",", ".") for cell in settings)
    # With one sample at a time, the step is a mere default.
    if cells[0].isna().all() and len(numbers) == 3 and numbers[0] > 1:
        filled = cells.index[cells.notna().any(axis=1)]
        cells = cells.loc[filled].copy()
        cells[0] = np.round(numbers[1] + numbers[2] * np.arange(len(filled)), 12)
    facts = (*grid.facts, "a LabVIEW measurement file")
    return to_table(replace(grid, layout=replace(layout, units=units), cells=cells, facts=facts), source, options)


def _home_assistant(grid: Grid, source: str, options: TableOptions) -> Table:
    """All entities share one column of states. A switch's are 1 and 0, and modes such as `heat` are no readings."""
    at, cells = grid.layout.names.index("state"), grid.cells.copy()
    if at < cells.shape[1] and cells[at].dtype.kind not in "iuf":
        states, entities = as_text(cells[at]), cells.get(grid.layout.names.index("entity_id"), cells[at])
        is_switch = states.isin(["on", "off", *MISSING]).groupby(entities, dropna=False).transform("all")
        is_sensor = states.str.match(r"-?\d").groupby(entities, dropna=False).transform("any")
        if (is_switch | is_sensor).any():
            cells[at] = states.where(is_sensor, states.map({"on": "1", "off": "0"}).where(is_switch))
    return to_table(replace(grid, cells=cells), source, options)


def _with_covers(table: Table, covers: Callable[[Column], Covers | None]) -> Table:
    """`table` with the time that each column of readings `covers`."""
    return table.replacing(*(column.with_cells(covers=covers(column)) for column in table.columns if column.is_numeric))


def _before_if(names: re.Pattern[str]) -> Callable[[Column], Covers]:
    return lambda column: "before" if names.match(column.name) else "instant"


def _number_after(label: str, titles: list[Row]) -> float | None:
    """The number in a title such as `Latitude (decimal degrees): 45.000`."""
    pattern = rf"{label}(?: \([^)]*\))?:? *(-?\d{{1,5}}(?:[.,]\d+)?)"
    found = (re.search(pattern, " ".join(row), re.IGNORECASE) for row in titles)
    return next((float(match[1].replace(",", ".")) for match in found if match), None)


def _is_on_earth(latitude: float, longitude: float, altitude: float) -> bool:
    return abs(latitude) <= 90 and abs(longitude) <= 360 and math.isfinite(altitude)


def _site(name: str, latitude: float, longitude: float, altitude: float, zone: float) -> Site:
    if not (_is_on_earth(latitude, longitude, altitude) and abs(zone) <= 24):
        raise ValueError
    return Site(name[:80], latitude, longitude, altitude, zone * HOUR)


def _with_sun_at(table: Table, shift: float) -> Table:
    """`table`, whose short-wave radiation is that of the instant `shift` [s] after each stamp."""
    sun = (column for column in table.columns if _ALIASES.get(column.name, column.name) in ("ghi", "dni", "dhi"))
    return table.replacing(*(column.with_cells(covers="instant", shift=round(shift, 3)) for column in sun))


def _at_site(table: Table, name: str, site: Site) -> Table:
    """`table` as the weather at `site` in the format `name`, with pvlib's names for its columns beside their own."""
    dates = table.dates
    if dates is None:
        return table
    starts = dates.values[np.isfinite(dates.values)] - dates.cells.ends_interval
    years = np.unique(starts.astype("datetime64[s]").astype("datetime64[Y]")).astype(str).tolist()
    period = "a typical year" if dates.cells.yearless else " to ".join(sorted({*years[:1], *years[-1:]}))
    place = f"{site.latitude:g}° N, {site.longitude:g}° E, UTC{(dates.cells.utc_offset or 0) / HOUR:+g}"
    fact = f"{name} weather of {period} " + (f"at {site.name} ({place})" if site.name else f"at {place}")
    table = table.mapped(lambda column: replace(column, alias=_ALIASES.get(column.name)))
    return replace(table, site=site, facts=(fact,))
