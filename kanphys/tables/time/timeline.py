"""The steps of a time series."""

import re
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.errors import InputError
from kanphys.formula.units import seconds_in

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.25 * DAY
MONTH = YEAR / 12
# The first Monday since 1970 began.
MONDAY = 4 * DAY

# Loggers jitter, and times are rounded when they are written.
STEP_TOLERANCE = 0.1
# A year of 365 days is twelve months, and 91 days are not three.
_MONTH_TOLERANCE = 1e-3

_TIME_UNITS = {"H": "h", "d": "day", "D": "day", "w": "week", "W": "week", "mo": "month", "M": "month"}
_TIME_UNITS |= dict.fromkeys(("y", "Y", "yr", "a"), "year")


@dataclass(frozen=True)
class Timeline:
    """The `times` of a series' rows, in the unit of the variable `symbol`.

    `step` is the usual one in that unit, and None if the rows are irregular. `seconds` is the length of that
    unit, if it is known. `follows` marks the rows that come one step after the row before them.
    """

    symbol: str
    times: Array
    step: float | None
    seconds: float | None
    follows: Mask

    @property
    def step_seconds(self) -> float | None:
        return float(f"{self.step * self.seconds:.6g}") if self.step and self.seconds else None


def usual_step(times: Array) -> float | None:
    """The step between most of the sorted `times`, or None if no step is shared by half of them."""
    steps = np.diff(times[np.isfinite(times)])
    if not np.any(steps > 0):
        return None
    middle = np.quantile(steps[steps > 0], 0.5, method="lower")
    usual = steps[np.abs(steps - middle) <= STEP_TOLERANCE * middle]
    return float(usual.mean()) if 2 * len(usual) > len(steps) else None


def follows_by(times: Array, step: float | None) -> Mask:
    """Which of `times` come one `step` after the one before."""
    if step is None:
        return np.zeros(len(times), dtype=bool)
    return np.abs(np.diff(times, prepend=np.nan) - step) <= STEP_TOLERANCE * step


def history(follows: Mask) -> Indices:
    """For each row, how many rows lie before it without a gap."""
    rows = np.arange(len(follows))
    return rows - np.maximum.accumulate(np.where(follows, 0, rows))


def duration_seconds(text: str) -> float:
    """The seconds in a duration such as `1h`, `15 min` or `0.5 day`."""
    match = re.fullmatch(r"\s*(\d{0,9}\.?\d{1,9})\s*([^\W\d]+)\s*", text)
    seconds = seconds_in(_TIME_UNITS.get(match[2], match[2])) if match else None
    if not match or not seconds or not float(match[1]):
        raise InputError(f'cannot read the step "{text}". Give a number and a unit of time, like 15min, 1d or 1month')
    return float(match[1]) * seconds


def duration_text(seconds: float) -> str:
    """`seconds` in the largest unit of which they make at least one."""
    unit, size = next(((u, s) for u, s in (("day", DAY), ("h", HOUR), ("min", 60)) if seconds >= s), ("s", 1))
    return f"{seconds / size:.4g} {unit}"


def whole_months(seconds: float) -> int:
    """How many months a step of `seconds` stands for, or 0. A month has 30.44 days, so 30 days are none."""
    months = round(seconds / MONTH)
    return months if abs(seconds / MONTH - months) < _MONTH_TOLERANCE * months else 0


def step_text(seconds: float) -> str:
    """A step of `seconds`, in months or years if it is the calendar's."""
    months = whole_months(seconds)
    return duration_text(seconds) if not months else f"{months} month" if months % 12 else f"{months // 12} year"


def month_of(seconds: Array) -> Indices:
    """The month in which `seconds` since 1970 lie, counted from January 1970."""
    return np.floor(seconds).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Indices) -> Array:
    """The seconds since 1970 at which `months` begin."""
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(float)


def unit_for_step(seconds: float) -> str:
    """The unit in which a series with this step counts its time."""
    return "day" if seconds >= 0.9 * DAY else "h" if seconds >= 60 else "s"


def date_text(seconds: float) -> str:
    """`seconds` since 1970 as 2024-01-31 15:30:00."""
    return str(np.datetime64(round(seconds), "s")).replace("T", " ")
