"""A column of dates or times of day as seconds since 1970, with the order of day and month settled."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.tables.table import Cells
from kanphys.tables.time.stamps import day_parts, days_and_times, is_time_of_day, time_after_date, time_of_day
from kanphys.tables.time.timeline import DAY, HOUR

First = Literal["day", "month", "year"]

# What each spelling puts first, where another spelling could read the same text otherwise.
_SPELLINGS = {
    **dict.fromkeys(("%d/%m/%Y", "%d/%m/%y", "%d/%m"), "day"),
    **dict.fromkeys(("%m/%d/%Y", "%m/%d/%y", "%m/%d"), "month"),
    "%y/%m/%d": "year",
    **dict.fromkeys(("%Y/%m/%d", "%Y/%b/%d", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%b/%d/%y"), ""),
    **dict.fromkeys(("%Y/%m", "%m/%Y", "%b/%Y", "%b/%y"), ""),
}
# A header may spell its dates out, in English, German or French letters.
_STATED_ORDERS: dict[First, str] = {
    "year": r"(?:yy|jj)\Wmm\W(?:dd|tt)",
    "day": r"(?:d|tt|jj)\Wmm?\W(?:yy|jj|aa)",
    "month": r"m\Wdd?\Wyy",
}
_SERIAL_1970, _SERIAL_2100 = 25569, 73050
# The start of 2015. 24/01/05 is as likely of 2024 as of 2005, while 31/01/24 is hardly of 2031.
_LONG_AGO = 1420070400
_DATE_NAME = re.compile(r"(?<![a-z])date|datum|time.?stamp", re.IGNORECASE)
TIME_NAME = re.compile(r"(?<![a-z])date|datum|time|epoch|unix|yymmdd", re.IGNORECASE)


def parse_times(cells: pd.Series, first: First | None = None) -> Cells:
    """Text `cells` in the file's order, as dates or as hours of the day. The unreadable ones are NaN.

    `first` settles dates that can be read in more than one order.
    """
    if is_time_of_day(cells.iloc[len(cells) // 2]):
        codes, distinct = pd.factorize(cells)
        return Cells("clock", np.array([time_of_day(cell) for cell in distinct.tolist()])[codes] / HOUR, "h")
    (day_codes, days), (time_codes, times) = map(pd.factorize, days_and_times(cells))
    clocks, offsets, summer = np.array([time_after_date(time) for time in times.tolist()])[time_codes].T
    parts = _with_earlier_years(pd.Series([day_parts(day) for day in days.tolist()]))
    yearless = bool(2 * parts.str.fullmatch(r"\d\d/\d\d").sum() > len(parts))
    readings = {order: midnights[day_codes] + clocks for order, midnights in _readings(parts, yearless).items()}
    # No country writes the month first with dots, and EnergyPlus, which writes no year, always does.
    custom: First | None = "month" if yearless else "day" if days.str.contains(".", regex=False).any() else None
    read = _chosen(readings, first, custom, cells.iloc[0])
    if yearless and not clocks.any() and np.sum(np.diff(read.values) == DAY) <= (len(cells) - 1) / 2:
        return Cells("date", np.full(len(cells), np.nan))  # Such as the temperatures 35/28.
    # A day's last row is at 24:00 only where each stamp closes its interval.
    read = replace(read, yearless=yearless, ends_interval=bool(np.any(clocks == DAY)))
    stated = offsets[np.isfinite(offsets)]
    if len(stated):
        return on_steady_clock(read, pd.Series(offsets).ffill().fillna(stated[0]).to_numpy() - stated[0], stated[0])
    return on_steady_clock(read, summer)


def stated_order(header: str) -> First | None:
    """What comes first in the dates under a header such as `Date (MM/DD/YYYY)`."""
    return next((first for first, letters in _STATED_ORDERS.items() if re.search(letters, header, re.I)), None)


def on_steady_clock(dates: Cells, ahead: Array, utc_offset: float | None = None) -> Cells:
    """`dates` of a clock that is `ahead` [s] of a steady one, so that its changes make neither gaps nor repeats."""
    ahead = np.nan_to_num(ahead)
    return replace(dates, values=dates.values - ahead, ahead=ahead if ahead.any() else None, utc_offset=utc_offset)


def dates_from_moments(moments: pd.Series) -> Cells:
    """A column of pandas times, with or without a zone."""
    if moments.dt.tz is None:
        return Cells("date", seconds_of(moments))
    dates = Cells("date", seconds_of(moments.dt.tz_localize(None)))
    offsets = np.round(dates.values - seconds_of(moments))
    first = offsets[np.isfinite(offsets)][0]
    return on_steady_clock(dates, offsets - first, float(first))


def dates_from_numbers(values: Array, name: str) -> Cells | None:
    """Numbers that are dates: 20240131, 202401311530, or, by their `name` or their step, serial days or Unix time."""
    present = values[np.isfinite(values)]
    low, high = present.min(), present.max()
    if low == high and not TIME_NAME.search(name):  # Such as a station's number.
        return None
    for size, spelling in ((1, "%Y%m%d"), (10**2, "%Y%m%d%H"), (10**4, "%Y%m%d%H%M"), (10**6, "%Y%m%d%H%M%S")):
        if 19000101 * size <= low <= high < 21000101 * size and np.all(present % 1 == 0):
            text = pd.Series(values).astype("Int64").astype("string")
            seconds = seconds_of(pd.to_datetime(text, format=spelling, errors="coerce"))
            if np.isfinite(seconds).sum() == len(present):
                return Cells("date", seconds)
    if _SERIAL_1970 < low <= high < _SERIAL_2100 and (_DATE_NAME.search(name) or _ticks_in_minutes(present)):
        return Cells("date", np.round((values - _SERIAL_1970) * DAY), note="was read as a spreadsheet's serial dates")
    if TIME_NAME.search(name):
        for per_second in (1, 1000):
            if 6e8 * per_second < low <= high < 4e9 * per_second:
                return Cells("date", values / per_second, note="was read as Unix time, in UTC", utc_offset=0.0)
    return None


def seconds_of(moments: pd.Series) -> Array:
    """Pandas times as seconds since 1970, NaN where missing. Those with a zone count in UTC."""
    plain = moments.dt.tz_convert(None) if moments.dt.tz else moments
    return np.asarray((plain.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def moments_of(seconds: Array) -> pd.Series:
    """`seconds` since 1970 as pandas times without a zone."""
    return pd.Series(np.round(seconds * 1e6).astype("datetime64[us]"))


def placeholder_year(has_leap_day: bool) -> int:
    """The year given to dates that have none."""
    return 2000 if has_leap_day else 2001


def _ticks_in_minutes(days: Array) -> bool:
    """Whether `days` mostly go on by one round number of minutes, which in decimals is no round number."""
    if len(days) < 2:
        return False
    step = float(np.median(np.diff(days))) * DAY / 60
    is_even = np.mean(np.abs(np.diff(days) * DAY / 60 - step) < 0.02) > 0.9
    return bool(is_even and round(step, 1) in (1, 2, 5, 10, 15, 20, 30, 60, 120, 240, 480))


def _with_earlier_years(days: pd.Series) -> pd.Series:
    """A spreadsheet adds a year to EnergyPlus's dates, but leaves those at 24:00 as they are."""
    years = days.str.extract(r"^\d\d?/\d\d?(/\d+)$")[0].ffill().fillna("")
    return days.mask(days.str.fullmatch(r"\d\d/\d\d"), days + years)


def _readings(days: pd.Series, yearless: bool) -> dict[str, Array]:
    """The midnights of `days` in each spelling that reads the most of them, by what it puts first."""
    year = f"/{placeholder_year(days.isin(['02/29', '29/02']).any())}" if yearless else ""
    readings = [
        (first, seconds_of(pd.to_datetime(days + year, format=spelling + "/%Y" * yearless, errors="coerce")))
        for spelling, first in _SPELLINGS.items()
        if (spelling in ("%d/%m", "%m/%d")) == yearless
    ]
    most = max(np.isfinite(midnights).sum() for _, midnights in readings)
    return {first: midnights for first, midnights in readings if np.isfinite(midnights).sum() == most}


def _chosen(readings: dict[str, Array], first: First | None, custom: First | None, example: str) -> Cells:
    """The reading that `first` asks for, or else the one in which time runs more evenly."""
    if first in readings:
        return Cells("date", readings[first])
    unevenness = {order: _unevenness(seconds) if len(readings) > 1 else 0.0 for order, seconds in readings.items()}
    evenest = min(unevenness.values())
    left = {order: readings[order] for order, share in unevenness.items() if share <= 2 * evenest}
    order = custom if custom in left else next(iter(left))
    if first and order:
        return Cells("date", left[order], note=f"has dates that can only be read with the {order} first")
    if not custom and {"day", "month"} <= set(left) and not np.array_equal(left["day"], left["month"], equal_nan=True):
        choice = "the day or the month first. Give --day-first or --month-first"
    elif "year" in left and _is_less_likely(left[order], left["year"]):
        choice = f"the year or the {order} first. Give --year-first or --{order}-first"
    else:
        return Cells("date", left[order])
    return Cells("date", left[order], problem=f'has dates like "{example}" that may give {choice}')


def _is_less_likely(usual: Array, year_first: Array) -> bool:
    """Whether dates would be a year apart in their `usual` order, or long ago, and would not with the `year_first`."""
    is_older = np.isfinite(usual).any() and np.nanmax(usual) < _LONG_AGO <= np.nanmin(year_first)
    return bool(is_older or (_is_yearly(usual) and not _is_yearly(year_first)))


def _is_yearly(seconds: Array) -> bool:
    steps = np.diff(np.unique(seconds[np.isfinite(seconds)]))
    return bool(len(steps) and np.median(steps) >= 365 * DAY)


def _unevenness(seconds: Array) -> float:
    """The share of the time that lies in gaps or runs backwards. Months count as even."""
    steps = np.diff(seconds[np.isfinite(seconds)])
    steps = steps[steps != 0]
    usual = np.median(steps) if len(steps) else 0.0
    odd = np.abs(steps[np.abs(steps - usual) > 0.11 * abs(usual)]).sum() / (np.abs(steps).sum() or 1.0)
    return float(odd)
