"""Clocks that jump: summer time in dates that state no offset, typical years, and dates without a year."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Mask
from kanphys.tables.table import Cells
from kanphys.tables.time.dates import moments_of, on_steady_clock, placeholder_year, seconds_of
from kanphys.tables.time.timeline import DAY, HOUR, STEP_TOLERANCE, month_of, month_start
from kanphys.tables.time.zones import ZONES, StatedZone, winter_offset

# Where more than this share of the steps jump by an hour, one that falls on a clock change may be a gap.
_RARE = 0.002
# Only so many jumps are looked up in the zones' rules: a century of clock changes.
_MAX_JUMPS = 200
# Rows in the order of time go back in no more than this share of their steps, as where another series starts.
_STEPS_BACK = 0.1
_EPOCH = datetime(1970, 1, 1)
_YEAR_2100 = 4.1e9


def steady(dates: Cells, zone: StatedZone | None = None) -> Cells:
    """`dates` on a clock that runs evenly, in the `zone` that the file states if the stamps do not."""
    if dates.problem:
        return dates
    dates = _over_new_year(dates) if dates.yearless else _as_typical_year(_with_closing_midnights(dates))
    if zone is None or dates.utc_offset is not None:
        return _without_clock_changes(dates)
    # People also say CET for a clock that goes over to CEST.
    if zone.rule and (changed := _without_clock_changes(dates)).ahead is not None:
        return replace(changed, utc_offset=zone.winter_offset)
    if zone.rule and zone.offset is None:
        if dates.yearless:  # Simulations and typical years keep standard time.
            return replace(dates, utc_offset=zone.winter_offset)
        return on_steady_clock(dates, summer_time(dates.values, zone.rule), zone.winter_offset)
    return replace(dates, utc_offset=zone.offset)


def in_one_year(seconds: Array) -> Array:
    """Moments by their month, day and time, in the year that stands for any."""
    months = month_of(seconds)
    into_month, month = seconds - month_start(months), months % 12
    year = placeholder_year(bool(np.any((month == 1) & (into_month >= 28 * DAY))))
    return month_start(12 * (year - 1970) + month) + into_month


def _without_clock_changes(dates: Cells) -> Cells:
    """`dates` in standard time, if they skip or repeat an hour just when a zone's clocks changed."""
    known = np.flatnonzero(np.isfinite(dates.values))
    if dates.utc_offset is not None or dates.ahead is not None or dates.yearless or len(known) < 3:
        return dates
    if np.ptp(np.diff(dates.values)) == 0:
        return dates
    rows = known if np.diff(dates.values[known]).clip(-1, 1).sum() >= 0 else known[::-1]
    written = dates.values[rows]
    steps = np.diff(written)
    step = float(np.median(steps[steps > 0])) if np.any(steps > 0) else DAY
    zone = _zone(written, step) if step <= 6 * HOUR else None
    if zone is None:
        return dates
    # The stamp that closes the last interval before a change may still be on the old clock.
    ways = [summer_time(written - early, zone) for early in (0, 1)]
    best = min(ways, key=lambda ahead: _odd_steps(written - ahead, step))
    if _odd_steps(written - best, step) >= _odd_steps(written, step):
        return dates
    ahead = np.zeros(len(dates.values))
    ahead[rows] = best
    note = "skips or repeats an hour where the clocks changed, and is counted in elapsed time"
    return replace(on_steady_clock(dates, ahead), zone=zone, note=dates.note or note)


def summer_time(written: Array, zone: str) -> Array:
    """What summer time adds [s] to times that were `written` in `zone`, in the order in which they passed."""
    moments = moments_of(written).dt
    once, again = (
        written - seconds_of(moments.tz_localize(zone, np.full(len(written), first), "shift_backward"))
        for first in (True, False)
    )
    offsets = np.where(_second_pass(written, np.abs(once - again) > 1), again, once)
    return np.where(offsets > winter_offset(zone) + HOUR / 2, HOUR, 0.0)


def _with_closing_midnights(dates: Cells) -> Cells:
    """`dates`, where a 00:00 that closes a day, but bears that day's date, counts as 24:00."""
    seconds = dates.values
    before, after = seconds - np.r_[np.nan, seconds[:-1]], np.r_[seconds[1:], np.inf] - seconds
    closing = (seconds % DAY == 0) & (before < -DAY / 2) & (before > -DAY) & (after > DAY)
    is_in_order = np.mean((before < 0) & ~closing) <= _STEPS_BACK
    if not (closing.any() and is_in_order) or seconds[0] % DAY == 0:
        return dates
    return replace(dates, values=seconds + DAY * closing, ends_interval=True)


def _over_new_year(dates: Cells) -> Cells:
    """Dates without a year, which run on into the next where December ends."""
    seconds = dates.values.copy()
    for start in np.flatnonzero(np.diff(seconds) < -363 * DAY)[:_MAX_JUMPS] + 1:
        seconds[start:] += np.ceil((seconds[start - 1] - seconds[start] + 1) / DAY) * DAY
    return replace(dates, values=seconds)


def _as_typical_year(dates: Cells) -> Cells:
    """`dates` in one year, if their months follow each other to the step but come from different years."""
    jumps = np.abs(np.diff(dates.values)) > 364 * DAY
    if not 0 < jumps.sum() < 12 or dates.ahead is not None or np.isnan(dates.values).any():
        return dates
    # The midnight that closes a month bears that month's year.
    for early in (0, 1):
        seconds = in_one_year(dates.values - early) + early
        steps = np.diff(seconds)
        if steps.min() > 0 and steps[jumps].max() <= min(np.median(steps), DAY):
            return replace(dates, values=seconds, yearless=True, uncorrected=dates.values)
    return dates


def _zone(written: Array, step: float) -> str | None:
    """The zone whose changes explain the most jumps of an hour.

    The rules are zoneinfo's. Neither it nor pandas finds a zone from stamps, and pandas' `ambiguous="infer"`
    raises on a log that is sorted, or that lacks the repeated hour.
    """
    steps, slack = np.diff(written), STEP_TOLERANCE * min(step, HOUR)
    forward, back = (np.abs(steps - step - change) <= slack for change in (HOUR, -HOUR))
    could_change = ((written[1:] + HOUR) % DAY <= 10 * HOUR) & (written[:-1] > 0) & (written[1:] < _YEAR_2100)
    votes = Counter[str]()
    # In a table that was sorted by its stamps, the repeated hour has each of them twice.
    for jumps, change in ((forward, HOUR), (back | (steps == 0), -HOUR)):
        rows = np.flatnonzero(jumps & could_change)[:_MAX_JUMPS]
        for zone in ZONES:
            explained = sum(_change(written[at], written[at + 1], zone) == change for at in rows)
            if jumps.sum() - explained <= max(explained, _RARE * len(written)):
                votes[zone] += explained
    return max(+votes, key=votes.__getitem__, default=None)


def _change(before: float, after: float, zone: str) -> float:
    """How far the clocks of `zone` moved [s] between two written times."""
    first, last = (_EPOCH + timedelta(seconds=seconds) for seconds in (before - 1, after))
    offsets = [ZoneInfo(zone).utcoffset(moment) or timedelta() for moment in (first, last.replace(fold=1))]
    return (offsets[1] - offsets[0]).total_seconds()


def _second_pass(written: Array, twice: Mask) -> Mask:
    """Which of the times that passed `twice` lie after the change: those after a step back, or the later of a pair."""
    rows = np.flatnonzero(twice)
    times = pd.Series(written[rows])
    night = np.cumsum((np.diff(rows, prepend=-2) > 1) | (times.diff().abs() > HOUR))
    went_back = (times.groupby(night).diff() < 0).groupby(night).cummax()
    equal = times.groupby([night, times])
    later = 2 * equal.cumcount() >= equal.transform("size")
    second = np.zeros(len(written), dtype=bool)
    second[rows] = went_back | later
    return second


def _odd_steps(seconds: Array, step: float) -> int:
    return int(np.sum(np.abs(np.diff(np.unique(seconds)) - step) > STEP_TOLERANCE * step)) - len(np.unique(seconds))
