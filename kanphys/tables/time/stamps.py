"""How people and loggers spell a date and a time of day."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kanphys.tables.time.timeline import HOUR

# By their first letters, in English, German, French, Spanish, Italian, Dutch and the Nordic languages.
_MONTHS = {
    "Jan": "jan|jän|ene|gen",
    "Feb": "feb|fév|fev",
    "Mar": "mar|mär|mrz|mrt|maa",
    "Apr": "apr|avr|abr",
    "May": "may|mai|mag|mei|maj",
    "Jun": "jun|juin|giu",
    "Jul": "jul|juil|lug",
    "Aug": "aug|aoû|aou|ago",
    "Sep": "sep|set",
    "Oct": "oct|okt|ott",
    "Nov": "nov",
    "Dec": "dec|dez|déc|dic|des",
}
_MONTH = rf"(?:{'|'.join(_MONTHS.values())})[a-zéû]{{0,7}}\.?"
_YEAR, _DAY = r"(?:\d{4}|\d\d)", r"\d\d?(?:st|nd|rd|th|\.)?"
_DATES = (
    r"\d{4}(?:[-/.年]|\. )\d\d?(?:[-/.月]|\. )\d\d?[日.]?",
    rf"\d\d?(?:[-/.]|\. )\d\d?(?:[-/.]|\. ){_YEAR}",
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ] ?{_DAY}(?:, ?|[-/ ]){_YEAR}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?",
    rf"\d{{4}}(?:[-/][01]\d|年\d\d?月)|[01]?\d/\d{{4}}|{_MONTH}[-/ ]{_YEAR}",
    r"(?:19|20)\d\d[01]\d[0-3]\d|[0-3]\d/[0-3]\d",
)
_WEEKDAY = r"(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]{0,8}\.?,? "
# Python's `re` and Arrow's RE2 both read this.
_STAMP = rf"(?i)^(?:{_WEEKDAY})?(?P<day>{'|'.join(_DATES)})(?:[T ,_:]+(?P<time>.+))?$"
# ISO 8601 names an interval by its start, a slash and its end.
_ISO_END = r"/\d{4}-\d\d-\d\dT[-+\d:.Z]+$"
# Stamps with the time before the date or the year, or spelled as in file names, and their usual form.
_REORDERED = (
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? +(\w[^:]{5,})$", r"\2 \1"),
    (r"^([A-Za-z ]{4,} \d\d?|[A-Za-z]{3} \d\d?) (\d\d?:\d\d:\d\d(?: [A-Z]{3,4})?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d{4}-\d\d-\d\d)_(\d\d)-(\d\d)-(\d\d)$", r"\1 \2:\3:\4"),
    ("[\u202f\xa0]", " "),
    (_ISO_END, ""),
)
_CLOCK = r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
_LOOSE_CLOCK = r"(?P<hours>\d{1,2})(?:[:.h时時]?(?P<minutes>[0-5]\d)(?:[:.分]?(?P<seconds>[0-6]\d(?:[.,]\d+)?))?)?"
_HALF = r"\s*(?:(?P<half>[ap])\.?m\.?|Uhr|[时時分秒])?"
_SUMMER_ZONES = "CEST|MESZ|WEST|EEST|BST|[ECMP]DT|A[EC]DT|NZDT"
_ZONE = (
    r"\s*(?:(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<ahead>[01]?\d):?(?P<more>\d\d)?)?"
    rf"|(?P<summer>{_SUMMER_ZONES})|CET|MEZ|WET|EET|[ECMPJ]ST|A[EC]ST|NZST)"
)
# Meters name an interval by both its ends, of which the first counts.
_UNTIL = r"(?: [-–] .{4,30})?"
_TIME_ALONE = re.compile(_CLOCK + _HALF + _UNTIL, re.IGNORECASE)
_TIME_AFTER_DATE = re.compile(_LOOSE_CLOCK + _HALF + _ZONE + _UNTIL, re.IGNORECASE)
_STOPWATCH = re.compile(r"(\d{1,3}):([0-5]\d[.,]\d+)")
_MAX_LENGTH = 80


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_ALONE.fullmatch(cell) or _STOPWATCH.fullmatch(cell))


def is_interval(cell: str) -> bool:
    """Whether a stamp names both ends of its row's time."""
    return bool(re.search(rf"{_ISO_END}|\d [-–] \d", cell))


def looks_like_time(cell: str) -> bool:
    """Whether `cell` is a date, a time of day, or both. Digits alone are a number."""
    if len(cell) > _MAX_LENGTH or cell.isdigit():
        return False
    for pattern, usual in _REORDERED:
        cell = re.sub(pattern, usual, cell)
    stamp = re.match(_STAMP, cell)
    return bool(not stamp["time"] or _TIME_AFTER_DATE.fullmatch(stamp["time"])) if stamp else is_time_of_day(cell)


def days_and_times(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The two halves of each stamp. Both are empty where a cell is no stamp."""
    sample = cells.iloc[:: len(cells) // 50 + 1].tolist()
    for pattern, usual in _REORDERED:
        if any(re.search(pattern, cell) for cell in sample):
            cells = cells.str.replace(pattern, usual, regex=True)
    # Most stamps part at their first space, which is found ten times as fast as the pattern is matched.
    spaced = cells.str.replace("T", " ", n=1) if re.search(r"\dT\d", sample[0]) else cells
    parts = pc.split_pattern(pa.array(spaced + " "), " ", max_splits=1)
    days, times = (pc.utf8_trim(pc.list_element(parts, at), " ") for at in (0, 1))
    if all(not day or ((stamp := re.match(_STAMP, day)) and not stamp["time"]) for day in pc.unique(days).to_pylist()):
        return days.to_pandas(), times.to_pandas()
    halves = pc.extract_regex(pa.array(cells), _STAMP)
    days, times = (pc.struct_field(halves, name).fill_null("").to_pandas() for name in ("day", "time"))
    return days, times


def day_parts(day: str) -> str:
    """The numbers and the month of `day` between slashes: `1st März 24` is `1/Mar/24`."""
    if len(day) == 8 and day.isdigit():
        return f"{day[:4]}/{day[4:6]}/{day[6:]}"
    parts = re.findall(r"\d+|[^\W\d_]{3,}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", day.lower()))
    return "/".join(part if part.isdigit() else _month(part) for part in parts)


def _month(word: str) -> str:
    return next((name for name, start in _MONTHS.items() if re.match(start, word)), word)


def time_of_day(text: str) -> float:
    """The seconds since midnight, or since the start, of a time without a date. NaN if `text` is none."""
    if stopwatch := _STOPWATCH.fullmatch(text):  # Only seconds have decimals.
        return 60 * int(stopwatch[1]) + float(stopwatch[2].replace(",", "."))
    match = _TIME_ALONE.fullmatch(text)
    return _seconds(match) if match else np.nan


def time_after_date(text: str) -> tuple[float, float, float]:
    """The seconds since midnight, the offset from UTC [s] if it is stated, and what summer time adds [s]."""
    match = _TIME_AFTER_DATE.fullmatch(text or "0")
    if match is None or int(match["hours"]) > 24:
        return np.nan, np.nan, 0.0
    offset = 0.0 if match["utc"] else np.nan
    if match["sign"]:
        offset = int(f"{match['sign']}1") * (int(match["ahead"]) * HOUR + int(match["more"] or 0) * 60)
    return _seconds(match), offset, HOUR if match["summer"] else 0.0


def _seconds(match: re.Match[str]) -> float:
    hours = int(match["hours"])
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "p")
    return hours * HOUR + int(match["minutes"] or 0) * 60 + float((match["seconds"] or "0").replace(",", "."))
