"""What a column is, for resampling: a reading, a rate, an amount, a meter's register or a direction."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.formula.unit_text import format_powers, multiply
from kanphys.formula.units import describe, is_energy, is_known, is_unit, seconds_in, standard, unit_powers
from kanphys.tables.resampling.series import is_on_change, words_of
from kanphys.tables.table import Column
from kanphys.tables.time.timeline import HOUR

# What --treat may say of a column of numbers. One that is `held` keeps its value until the next row.
NATURES = ("reading", "rate", "amount", "register", "direction", "held")
UNCLEAR = "amount or register"

# Amounts fall about as often and as far as they rise. Beyond either share of its rises, a column is no register.
_FALLS_OF_AMOUNTS, _DECLINE_OF_AMOUNTS = 0.5, 0.25
# Amounts may rise for half a year of months, so a register shows itself by more rises, and by so many for each fall.
_RISES_OF_A_REGISTER, _RISES_PER_FALL = 12, 8
_TURNS_OF_A_REGISTER = 2
# Amounts that are set, as a schedule's are, change a few times: in under this share of the rows, by over this share.
_FEW_STEPS, _SMALL = 2, 0.1
# The mean step of values that creep, in standard deviations. That of independent amounts is 1.1.
_CREEP = 0.2
# A reading that is off by so many times the rise between its neighbours is a glitch.
_GLITCH = 10
# A register may be corrected downwards once, and for this share of its rises. One that often is may run both ways.
_STRAY_FALLS = 0.01
# A register that rises so many times as fast as it otherwise ever does was replaced.
_LEAP = 100
# One that starts again so often does so by design, as a count of the day does, and loses nothing by it.
_RECURRING_RESETS = 3

_DIRECTION = re.compile(
    r"direc[tc]i|direzione|richt[iu]ng|azimuth|heading|bearing|\bwind ?(?:dir|deg)|\b(?:wd|wdir|wr|dd)\b|^dir$"
)
# A few codes for a calm or a fault may lie among directions.
_STRAY_ANGLES = 0.25
_CALLED_A_RATE = {"power", "leistung", "puissance", "potencia", "vermogen", "flow", "flux", "rate", "w"}
# Single units with these dimensions are rates: power, a flow of volume or of mass, speed, frequency and current.
_RATES = (
    {"mass": 1, "length": 2, "time": -3},
    {"length": 3, "time": -1},
    {"mass": 1, "time": -1},
    {"length": 1, "time": -1},
    {"time": -1},
    {"current": 1},
)
# The usual amounts, each with the time in which its usual rate gives one of it.
_AMOUNTS = {"Wh": "h", "kWh": "h", "MWh": "h", "GWh": "h", "mWh": "h", "gal": "min", "ft^3": "min", "L": "min"}
_AMOUNTS |= {"Btu": "h", "kBtu": "h"}


def nature_of(column: Column, series: Sequence[Indices], *, summed: bool) -> str:
    """What `column` is, by --treat, its unit, its name and its values in the rows of each of the `series`."""
    if column.nature in NATURES and column.nature != "held":
        return column.nature
    unit = standard(column.unit) if column.unit else None
    if _is_direction(column, unit):
        return "direction"
    if amount_of_rate(unit):
        return "rate"
    if not summed and not is_amount(unit):
        return "reading"
    found = {_amount_or_register(column.values[rows]) for rows in series} - {None}
    return UNCLEAR if len(found) > 1 else next(iter(found), None) or "amount"


def is_amount(unit: str | None) -> bool:
    """Whether `unit` is one of energy or of volume, which meters count."""
    return is_energy(unit) or (unit is not None and describe(unit).dimensions == {"length": 3})


def is_held(column: Column, time: Column) -> bool:
    """Whether a value holds until the next row, however late: by --treat, or as the header of its `time` says."""
    return column.nature == "held" or (is_on_change(time) and column.nature not in ("reading", "amount"))


def label(nature: str, column: Column, time: Column | None) -> str:
    """The `nature` of `column` as users see it."""
    if column.nature != "held" and not (time and is_held(column, time)):
        return nature
    return "held" if nature == "reading" else f"held {nature}"


def amount_of_rate(unit: str | None) -> tuple[str, float] | None:
    """For a rate such as kW or m^3/h: the unit of its sum over time, and the seconds in which 1 of it adds up to 1."""
    powers = unit_powers(unit) if unit else {}
    for name, power in powers.items():
        others = {other: exponent for other, exponent in powers.items() if other != name}
        if power == 1 and describe(name).dimensions in _RATES:
            amount, seconds = _amount(name)
            return format_powers(multiply(unit_powers(amount), others)), seconds
        if power == -1 and (per := seconds_in(name)):
            steps = {other: exponent for other, exponent in others.items() if other.isdigit() and exponent == -1}
            return format_powers(multiply(others, steps, -1)), per * math.prod(map(int, steps))  # As in kWh/15min.
    return None


def may_be_a_rate(column: Column) -> bool:
    """Whether `column` has a unit that is not known, or none and a name such as `power` or `P_kW`."""
    if column.unit:
        return not is_known(column.unit)
    words = re.findall(r"[^\W\d_]+", column.name)
    is_called_so = _CALLED_A_RATE & set(words_of(column.name)) and not any(map(is_amount, filter(is_unit, words)))
    return bool(is_called_so or any(len(word) > 1 and is_unit(word) and amount_of_rate(word) for word in words))


@dataclass(frozen=True)
class Increases:
    """How much a register rose from each of its `times` [s] to the next: `amounts`, NaN where that is unknown.

    `resets` counts where it started again or was replaced, and `dropouts` the readings that were passed over.
    """

    times: Array
    amounts: Array
    resets: int
    dropouts: int


def increases(times: Array, register: Array) -> Increases:
    """The increases of a `register` that was read at `times` [s]."""
    kept = _sound_readings(register)
    readings, rises = register[kept], np.diff(register[kept])
    changes = np.flatnonzero(rises)
    paces = rises[changes] / np.diff(times[kept][np.r_[0, changes + 1]]) if len(changes) else rises[:0]
    fastest = np.quantile(paces[paces > 0], 0.99, method="lower") if np.any(paces > 0) else np.inf
    largest = rises[changes[(paces > 0) & (paces <= _LEAP * fastest)]].max(initial=0)
    # A smaller fall corrects the reading before it, or is a meter that runs backwards.
    broken = (readings[1:] < readings[:-1] / 2) & (rises < 0) | (rises < -largest)
    broken[changes[paces > _LEAP * fastest]] = True
    # A count that reads 0 has lost its last interval, unless it had come to rest, as a day's solar yield has.
    is_whole = (readings[1:] > 0) | (np.r_[np.nan, rises][:-1] == 0)
    from_zero = (broken.sum() >= _RECURRING_RESETS) & is_whole & (readings[1:] <= largest)
    amounts = np.where(broken, np.where(from_zero, readings[1:], np.nan), rises)
    return Increases(times[kept], amounts, int(broken.sum()), int(np.isfinite(register).sum()) - len(kept))


def _sound_readings(register: Array) -> Indices:
    """The rows that have a reading, less those where it dropped to zero or slipped, and then went on as before."""
    rows = np.flatnonzero(np.isfinite(register))
    values = register[rows]
    if len(others := np.flatnonzero(values)) > 1:
        place = np.searchsorted(others, np.arange(len(values)))
        after = place.clip(1, len(others) - 1)
        low, high = values[others[after - 1]], values[others[after]]
        # Zeros are readings at the start of a count, and all through one that starts again and again.
        recurs = np.sum((np.diff(others) > 1) & (np.diff(values[others]) < 0)) >= _RECURRING_RESETS
        is_start = (high < low) | (high - low > low / 2) & (recurs | (place == 0)) | recurs & (place == len(others))
        rows = rows[(values != 0) | is_start]
        values = register[rows]
    steps, is_sound = np.diff(values), np.ones(len(values), dtype=bool)
    leaps = np.flatnonzero(np.abs(steps) > _GLITCH * np.median(steps[steps > 0])) if np.any(steps > 0) else rows[:0]
    # An excursion leaves and comes back by neighbouring steps, or by neighbouring leaps.
    for edges in (np.arange(len(steps)), leaps):
        out, back = edges[:-1], edges[1:]
        across = values[back + 1] - values[out]
        returns = (across >= 0) & (np.maximum(-steps[out], -steps[back]) > _GLITCH * across)
        is_off = np.zeros(len(values) + 1, dtype=int)
        is_off[out[returns] + 1] += 1
        is_off[back[returns] + 1] -= 1
        is_sound &= np.cumsum(is_off)[:-1] == 0
    return rows[is_sound]


def _amount_or_register(values: Array) -> str | None:
    """What `values` in the order of time are. None if they never change."""
    nonzero = values[np.isfinite(values) & (values != 0)]
    steps = np.diff(nonzero)
    if not steps.any():
        return None
    if np.sum(steps < 0) >= _FALLS_OF_AMOUNTS * np.sum(steps > 0):
        return UNCLEAR if _creeps(nonzero) else "amount"
    readings = values[_sound_readings(values)]
    changes = np.diff(readings)
    rises, falls = changes[changes > 0], changes < 0
    declines = -changes[falls & (readings[1:] >= readings[:-1] / 2)]
    if len(rises) >= max(_RISES_OF_A_REGISTER, _RISES_PER_FALL * falls.sum()):
        # A smooth curve may rise throughout as well, but its rises do not go up and down.
        bends = np.sign(np.round(np.diff(changes[~falls]) / rises.max(), 6))
        is_ragged = np.count_nonzero(np.diff(bends[bends != 0])) >= _TURNS_OF_A_REGISTER
        return "register" if is_ragged and len(declines) <= 1 + _STRAY_FALLS * len(rises) else UNCLEAR
    is_set = len(rises) <= min(_FEW_STEPS, _SMALL * len(changes)) and rises.sum() > _SMALL * readings.max()
    is_swinging = declines.sum() >= _DECLINE_OF_AMOUNTS * rises.sum() and not _creeps(readings)
    return "amount" if is_set or is_swinging else UNCLEAR


def _creeps(values: Array) -> bool:
    """Whether `values` move by small steps near a high level, or from one end of their range to the other.

    So do a meter that also runs backwards, and the level in a tank.
    """
    extent = np.ptp(values)
    is_slow = np.abs(np.diff(values)).mean() < _CREEP * values.std()
    return bool(is_slow and (extent < _SMALL * values.min() or abs(values[-1] - values[0]) > (1 - _SMALL) * extent))


def _is_direction(column: Column, unit: str | None) -> bool:
    """Whether `column` is an angle that may pass north: by its name, or in degrees over more than half the circle."""
    is_named = bool(_DIRECTION.search(" ".join(words_of(column.name))))
    is_degrees = unit == "deg" or bool(unit and re.match(r"(?i)deg(?![a-z])|degr|grad|[°ºø](?![CF])", unit))
    if not is_degrees and not (is_named and unit in (None, "rad")):
        return False
    present = column.values[np.isfinite(column.values)]
    if is_named and is_degrees and np.sum(present > 360) <= _STRAY_ANGLES * len(present):
        present = present[present <= 360]
    if len(present) == 0 or present.min() < -180 or present.max() > 360 or np.ptp(present) > 360:
        return False
    if unit is None:  # Small numbers may be radians, or the sense of a flow.
        return bool(present.max() > 180 or np.ptp(present) > 180)
    return is_named or bool(present.max() > 270 or np.ptp(present) > 180)


def _amount(rate: str) -> tuple[str, float]:
    """The unit of what the single unit `rate` adds up to, and the seconds in which it gives one of that."""
    wanted = describe(rate)
    for amount, time in _AMOUNTS.items() if "va" not in rate.lower() else ():  # Apparent power is no energy.
        known = describe(f"{amount}/{time}")
        if known.dimensions == wanted.dimensions and math.isclose(known.scale, wanted.scale):
            return amount, describe(time).scale
    return f"{rate}*h", HOUR
