"""Dates and times of day as people and loggers write them, as seconds since 1970."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from kanphys.arrays import Array
from kanphys.tables.table import Cells
from kanphys.tables.timeline import DAY, HOUR, date_text

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|\d{{4}}-\d\d(?=$)"
    rf"|\d\d?\.?[-/ ]{_MONTH}[-/ ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}|\d\d/\d\d(?= )"
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
_OFFSET = re.compile(r"(?:(?:Z|UTC|GMT)|(?:UTC|GMT)?([-+])(\d\d):?(\d\d)?)", re.IGNORECASE)
_STAMP = re.compile(rf"({_DATE})(?:[T ,_]+({_CLOCK.pattern})\s*({_OFFSET.pattern})?)?", re.IGNORECASE)
_ORDERED = ("%Y/%m/%d", "%Y/%m", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%m/%d")
_YEARLESS = "2001"  # EnergyPlus writes no year; any without a leap day serves.


def looks_like_time(cell: str) -> bool:
    """Whether `cell` is a date, a time of day, or both."""
    return bool(_STAMP.fullmatch(cell) or _CLOCK.fullmatch(cell))


def parse_times(cells: list[str]) -> Cells:
    """Distinct `cells` in the file's order, as dates or as hours of the day. The unreadable ones are NaN."""
    if _CLOCK.fullmatch(cells[len(cells) // 2]):
        return Cells("clock", np.array([_clock(cell) for cell in cells]) / HOUR, "h")
    if all(len(cell) in (10, 16, 19) for cell in cells):
        plain = seconds_of(pd.to_datetime(pd.Series(cells), format="ISO8601", errors="coerce", utc=True))
        if np.isfinite(plain).all() and not any(_OFFSET.match(cell, 16) for cell in cells[:: len(cells) // 9 + 1]):
            return Cells("date", plain)
    stamps = [_STAMP.fullmatch(cell) for cell in cells]
    codes, days = pd.factorize(pd.Series([stamp[1] if stamp else "" for stamp in stamps]))
    clocks = np.array([_clock(stamp[2]) if stamp and stamp[2] else 0.0 for stamp in stamps])
    offsets = np.array([_offset(stamp[7]) if stamp and stamp[7] else np.nan for stamp in stamps])
    # Every row is put on the clock of the first, so that summer time makes neither gaps nor repeats.
    first = next((float(offset) for offset in offsets if np.isfinite(offset)), None)
    clocks -= np.nan_to_num(offsets - (first or 0.0))
    readings = [midnights[codes] + clocks for midnights in _readings(list(days))]
    values, problem, note = _choose(readings, cells[0])
    return Cells("date", values, problem=problem, note=note, utc_offset=first)


def dates_from_numbers(values: Array, name: str) -> Cells | None:
    """Numbers that are dates: 20240131, 202401311530, or, under a fitting `name`, serial days or Unix time."""
    present = values[np.isfinite(values)]
    low, high = present.min(), present.max()
    for size, spelling in ((1, "%Y%m%d"), (10**2, "%Y%m%d%H"), (10**4, "%Y%m%d%H%M"), (10**6, "%Y%m%d%H%M%S")):
        if 19000101 * size <= low < high < 21000101 * size and np.all(present % 1 == 0):
            text = pd.Series(values).astype("Int64").astype("string")
            seconds = seconds_of(pd.to_datetime(text, format=spelling, errors="coerce"))
            if np.isfinite(seconds).sum() == len(present):
                return Cells("date", seconds)
    if re.search(r"(?<![a-z])date|datum|time.?stamp", name, re.IGNORECASE) and 25569 < low < high < 73050:
        return Cells("date", np.round((values - 25569) * DAY), note="was read as a spreadsheet's serial dates")
    if re.search(r"(?<![a-z])date|time|epoch|unix", name, re.IGNORECASE):
        for per_second in (1, 1000):
            if 6e8 * per_second < low < high < 4e9 * per_second:
                return Cells("date", values / per_second, note="was read as Unix time, in UTC", utc_offset=0.0)
    return None


def seconds_of(moments: pd.Series) -> Array:
    """Pandas times as seconds since 1970, NaN where missing. Those with a zone count in UTC."""
    plain = moments.dt.tz_convert(None) if moments.dt.tz else moments
    return np.asarray((plain.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


@lru_cache(maxsize=100_000)
def _clock(text: str) -> float:
    match = _CLOCK.fullmatch(text.strip())
    if match is None:
        return np.nan
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "p") if match[4] else int(match[1])
    return hours * HOUR + int(match[2]) * 60 + float((match[3] or "0").replace(",", "."))


@lru_cache
def _offset(text: str) -> float:
    match = _OFFSET.fullmatch(text)
    if match is None or match[1] is None:
        return 0.0
    return (-1 if match[1] == "-" else 1) * (int(match[2]) * HOUR + int(match[3] or 0) * 60)


def _readings(days: list[str]) -> list[Array]:
    """The midnights of `days` under each order of day, month and year that reads the most of them."""
    text = pd.Series(["/".join(re.findall(r"\d+|(?<![A-Za-z])[A-Za-z]{3}", day)) for day in days])
    dotted = any("." in day for day in days)  # No country writes the month first with dots.
    orders = ["%d/%m/%Y", "%d/%m/%y", *([] if dotted else ["%m/%d/%Y", "%m/%d/%y"]), *_ORDERED]
    readings = []
    for order in orders:
        cells, spelling = (text + "/" + _YEARLESS, order + "/%Y") if order == "%m/%d" else (text, order)
        readings.append(seconds_of(pd.to_datetime(cells, format=spelling, errors="coerce")))
    most = max(np.isfinite(reading).sum() for reading in readings)
    return [reading for reading in readings if np.isfinite(reading).sum() == most][:2]


def _choose(readings: list[Array], example: str) -> tuple[Array, str | None, str | None]:
    """Day first or month first: the reading in which time runs more evenly. Also a problem and a note."""
    first, last = readings[0], readings[-1]
    if np.array_equal(first, last, equal_nan=True):
        return first, None, None
    if np.array_equal(np.diff(first), np.diff(last), equal_nan=True):
        return first, None, f'was read with the day first: "{example}" is {date_text(np.nanmin(first))[:10]}'
    unevenness = [_unevenness(reading) for reading in (first, last)]
    if min(unevenness) < 0.5 * max(unevenness):
        return readings[int(np.argmin(unevenness))], None, None
    return first, f'has dates like "{example}" that may give the day or the month first. Write 2024-01-31', None


def _unevenness(seconds: Array) -> float:
    """The share of the time that lies in gaps or runs backwards. Months count as even."""
    steps = np.diff(seconds[np.isfinite(seconds)])
    usual = np.median(steps)
    return float(np.abs(steps[np.abs(steps - usual) > 0.11 * abs(usual)]).sum() / (np.abs(steps).sum() or 1.0))
