"""Time zones: the rules of summer time that dates may follow, and the zone that a header names."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from kanphys.errors import InputError
from kanphys.tables.time.timeline import HOUR

# One zone for each common rule of summer time.
ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Santiago", "Asia/Jerusalem"),
)
# Any year serves to tell a zone's standard time, as zones seldom move.
_RECENT_YEAR = 2024
# A zone's names in winter and in summer, its offset in winter [h], and its rule. CST alone may be China's.
_NAMED = (
    ("WET", "WEST", 0, "Europe/London"),
    ("GMT", "BST", 0, "Europe/London"),
    ("CET", "CEST", 1, "Europe/Berlin"),
    ("MEZ", "MESZ", 1, "Europe/Berlin"),
    ("EET", "EEST", 2, "Europe/Athens"),
    ("EST", "EDT", -5, "America/New_York"),
    ("", "CDT", -6, "America/New_York"),
    ("MST", "MDT", -7, "America/New_York"),
    ("PST", "PDT", -8, "America/New_York"),
    ("AEST", "AEDT", 10, "Australia/Sydney"),
    ("NZST", "NZDT", 12, "Pacific/Auckland"),
)
_OFFSET = re.compile(r"(?<![A-Za-z])(?:(?i:UTC|GMT)|UT)(?![A-Za-z])(?: ?([-+−]) ?([01]?\d)(?::?([0-5]\d))?(?![.\d]))?")


@dataclass(frozen=True)
class StatedZone:
    """A clock that is `offset` [s] ahead of UTC.

    One that is named has the `rule` of its summer time and its `winter_offset`. Where both its names are
    given, it has no one `offset`.
    """

    offset: float | None
    rule: str | None = None
    winter_offset: float = 0.0


def stated_zone(text: str) -> StatedZone | None:
    """The zone in a header such as `Date Time, GMT-05:00`, `time_utc` or `Time (CET/CEST)`."""
    match, words = _OFFSET.search(text), set(re.findall("[A-Za-z]+", text))
    if match and match[1]:
        return StatedZone((1 if match[1] == "+" else -1) * (int(match[2]) * HOUR + int(match[3] or 0) * 60))
    for winter, summer, hours, rule in _NAMED:
        if words & {winter, summer}:
            is_both = summer in words and (winter or "CST") in words
            return StatedZone(None if is_both else (hours + (summer in words)) * HOUR, rule, hours * HOUR)
    return StatedZone(0.0) if match and not re.match(" ?[-+−]", text[match.end() :]) else None


def given_zone(text: str) -> StatedZone:
    """The zone that --time-zone names: by its place, or as a header would."""
    if "/" in text and text in available_timezones():
        return StatedZone(None, text, winter_offset(text))
    if zone := stated_zone(text):
        return zone
    raise InputError(f'--time-zone "{text[:80]}" is not known. Give one like Europe/Berlin, UTC or UTC-5')


def winter_offset(zone: str) -> float:
    """How far [s] the standard time of `zone` is ahead of UTC."""
    offsets = (ZoneInfo(zone).utcoffset(datetime(_RECENT_YEAR, month, 1)) for month in (1, 7))
    return min(offset or timedelta() for offset in offsets).total_seconds()


def known_zone(zone: str) -> str:
    if zone not in ZONES:
        raise ValueError(f"the zone must be one of {', '.join(ZONES)}")
    return zone
