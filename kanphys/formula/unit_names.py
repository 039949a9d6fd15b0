"""Which words are units, and their size in SI.

pint gives the sizes. But it puts any prefix on any unit, so that to it RH is a ronnahenry, Tg a teragram and hm a
hectometre. Here a unit takes only the prefixes that are used with it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from kanphys.formula.unit_text import Powers

if TYPE_CHECKING:
    import pint


@dataclass(frozen=True)
class Quantity:
    """A unit in SI: the SI value is `scale * value + offset`.

    `dimensions` maps length, mass, time, temperature, current, substance and luminosity to their
    exponents, and leaves out those that are zero. A label is a dimension of its own.
    `degrees` marks an angle in degrees.
    """

    dimensions: dict[str, float]
    scale: float = 1.0
    offset: float = 0.0
    degrees: bool = False


# The unit in which a difference of two temperatures is given.
DIFFERENCES = {"degC": "K", "delta_degC": "K", "degF": "delta_degF"}
OFFSETS = {"degC": 273.15, "degF": 459.67 * 5 / 9}

# Loading pint takes 0.29 s of CPU time, which these units spare most commands. A test holds them to pint's values.
COMMON_UNITS = {
    "m": Quantity({"length": 1}),
    "mm": Quantity({"length": 1}, 1e-3),
    "cm": Quantity({"length": 1}, 1e-2),
    "kg": Quantity({"mass": 1}),
    "s": Quantity({"time": 1}),
    "min": Quantity({"time": 1}, 60.0),
    "h": Quantity({"time": 1}, 3600.0),
    "day": Quantity({"time": 1}, 86400.0),
    "K": Quantity({"temperature": 1}),
    "J": Quantity({"mass": 1, "length": 2, "time": -2}),
    "W": Quantity({"mass": 1, "length": 2, "time": -3}),
    "kW": Quantity({"mass": 1, "length": 2, "time": -3}, 1e3),
    "kWh": Quantity({"mass": 1, "length": 2, "time": -2}, 3.6e6),
    "Wh": Quantity({"mass": 1, "length": 2, "time": -2}, 3600.0),
    "Pa": Quantity({"mass": 1, "length": -1, "time": -2}),
    "V": Quantity({"mass": 1, "length": 2, "time": -3, "current": -1}),
    "rad": Quantity({}),
    "deg": Quantity({}, math.pi / 180),
    "%": Quantity({}, 0.01),
}

# Spellings that pint lacks, or reads as something else (C as coulomb, Nm as a yarn count).
_SPELLINGS: dict[str, Powers] = {
    spelling: powers
    for spellings, powers in {
        "C c Celsius celsius": {"degC": 1.0},
        "F f Fahrenheit fahrenheit": {"degF": 1.0},
        "degK": {"K": 1.0},
        "delta_degK": {"delta_degC": 1.0},
        "° Deg degree degrees Degrees": {"deg": 1.0},
        "percent Percent pct Prozent": {"%": 1.0},
        "ACH ach": {"h": -1.0},
        "ppmv": {"ppm": 1.0},
        "Nm": {"N": 1.0, "m": 1.0},
        "Pas": {"Pa": 1.0, "s": 1.0},
        "w": {"W": 1.0},
        "Kd": {"K": 1.0, "d": 1.0},
        "Ws": {"W": 1.0, "s": 1.0},
        "mb": {"mbar": 1.0},
        "lum": {"lm": 1.0},
        "rev": {"revolution": 1.0},
        "sqft": {"ft": 2.0},
        "sqm": {"m": 2.0},
        "inWC inwc inwg": {"inH2O": 1.0},
        "Btuh BTUH BTUh btuh": {"Btu": 1.0, "h": -1.0},
        "kBtuh MBH": {"kBtu": 1.0, "h": -1.0},
        "lpm LPM": {"L": 1.0, "min": -1.0},
        "gph GPH": {"gal": 1.0, "h": -1.0},
        "cmh CMH": {"m": 3.0, "h": -1.0},
        "scfm SCFM": {"cfm": 1.0},
        "kWe kWel kWth kW_el kW_th": {"kW": 1.0},
        "kWhr kWhe kWhth": {"kWh": 1.0},
        "lps LPS": {"L": 1.0, "s": -1.0},
    }.items()
    for spelling in spellings.split()
}
# Within a longer unit, as in W/M2 or w/mk. There mK is a metre and a kelvin, never a millikelvin.
_IN_PRODUCTS = {"M": "m", "k": "K", "mK": "m K", "mk": "m K", "MK": "m K"}
_DEFINITIONS = (
    "cfm = foot ** 3 / minute",
    "gpm = gallon / minute",
    "ccf = 100 * foot ** 3",
    "MMBtu = 1e6 * Btu",
    "met = 58.15 * watt / meter ** 2",
    "clo = 0.155 * meter ** 2 * kelvin / watt",
    "ppb = 1e-9",
    "person = count = _ = people = occupant",
)
# These are read in any case. Others are not, as mW and MW differ.
_CASELESS = """kW kWh Wh kJ GJ kVA Pa hPa kPa bar mbar psi mm cm km kg Hz hr min sec ft gal lux ppm Btu kBtu MMBtu cfm
    gpm ccf"""
_BY_LOWER_CASE = {symbol.lower(): symbol for symbol in _CASELESS.split()} | {"mwh": "MWh"}
# Short symbols that are units wherever they stand. pint's others more often name a quantity: T, G, H, Ta, St.
_EVERYDAY = """g t A cd mol sr d a yr l L ha Hz rpm kn kt mph kph N cal VA Ah hp atm lm lx Ω ohm S Bq Sv eV in yd mi
    lb oz lbf ton met clo ppb ‰ dB pH $ € £ EUR USD GBP CHF CNY"""
_PLAIN = {*COMMON_UNITS, *_BY_LOWER_CASE.values(), *_EVERYDAY.split()}
_METRIC = """meter gram second ampere kelvin mole liter hertz newton joule watt watt_hour pascal bar volt ohm siemens
    volt_ampere ampere_hour lumen lux candela radian becquerel sievert gray calorie electron_volt tesla henry farad
    coulomb weber molar poise stokes torr meter_H2O meter_Hg byte bit"""
_LARGE = "joule watt watt_hour pascal hertz newton ohm volt volt_ampere becquerel calorie electron_volt byte bit"
_PREFIXED = {
    **dict.fromkeys(("pico", "nano", "micro", "milli"), _METRIC),
    **dict.fromkeys(("centi", "deci"), "meter liter poise stokes siemens meter_H2O meter_Hg"),
    "hecto": "pascal liter",
    "kilo": f"{_METRIC} british_thermal_unit gallon pound metric_ton year",
    "mega": f"{_LARGE} gram metric_ton",
    **dict.fromkeys(("giga", "tera", "peta"), _LARGE),
}
# Levels are plain numbers.
_LEVELS = ("dB", "decibel", "pH")
# Symbols that people run together, as in J/kgK, kJ/hmK and kWh/m2a. A day, a year or a scale comes last.
_JOINED = "[kM]?Wh|[kM]?[WJ]|k?Pa|kg|[uμm]?mol|Btu|min|[cm]?m|ft|lb|hr?|[sKN]"
_JOINED_LAST = "(?:day|yr|deg[CF]|[adCF])"


def read_word(word: str, in_product: bool) -> Sequence[Powers] | None:
    """The units that `word` stands for, which are several if their symbols run together. None if it is no unit."""
    if in_product and word in _IN_PRODUCTS:
        return [{name: 1.0} for name in _IN_PRODUCTS[word].split()]
    if word in _SPELLINGS:
        return [_SPELLINGS[word]]
    if name := _standard_name(word):
        return [{name: 1.0}]
    names = re.findall(f"{_JOINED_LAST}$|{_JOINED}", word) if in_product else []
    if "".join(names) == word and len(set(names)) == len(names):
        return [_SPELLINGS.get(name, {name: 1.0}) for name in names]
    return None


def is_plain(name: str) -> bool:
    """Whether the standard `name` is a unit that is seldom anything else."""
    if name in _PLAIN or name in DIFFERENCES:
        return True
    if name[0].isdigit():
        return size_of(name) is not None
    parts = _parts(name)
    return parts is not None and (len(name) > 3 or bool(parts[0]))


@lru_cache(maxsize=1024)
def size_of(name: str) -> Quantity | None:
    """The standard `name` in SI, with a temperature scale as its step. None for a label."""
    if name[0].isdigit():
        is_factor = re.fullmatch(r"[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", name) and 0 < float(name) < float("inf")
        return Quantity({}, float(name)) if is_factor else None
    if name in _LEVELS:
        return Quantity({})
    name = DIFFERENCES.get(name, name)
    return COMMON_UNITS.get(name) or from_pint(name)


def from_pint(name: str) -> Quantity | None:
    """The single unit `name` as pint defines it, or None if it does not."""
    if (parts := _parts(name)) is None:
        return None
    base = _registry().Quantity(1.0, "".join(parts)).to_base_units()
    exponents: dict[str, Any] = dict(base.dimensionality)
    return Quantity({key.strip("[]"): float(power) for key, power in exponents.items()}, float(base.magnitude))


def _standard_name(word: str) -> str | None:
    """`word` in its usual case, or the symbol of a metric unit that is spelled out: kpa is kPa, and Watts is W."""
    if word in _PLAIN or word in DIFFERENCES or word in _LEVELS:
        return word
    if word.lower() in _BY_LOWER_CASE and word not in ("mWh", "mM", "pA", "Mm"):
        return _BY_LOWER_CASE[word.lower()]
    for spelling in (word, word.lower()) if len(word) > 3 else (word,):  # Words may be capitalised; symbols may not.
        if parts := _parts(spelling):
            # The symbols of coulomb and farad are those of temperatures here.
            has_symbol = len(word) > 3 and parts[1] in _METRIC.split() and parts[1] not in ("coulomb", "farad")
            return _registry().get_symbol("".join(parts)) if has_symbol else spelling
    return None


@lru_cache(maxsize=1024)
def _parts(name: str) -> tuple[str, str] | None:
    """pint's names for the prefix and the unit of `name`."""
    if not name.replace("‰", "_").replace("%", "_").isidentifier():
        return None
    for prefix, unit, _ in _registry().parse_unit_name(name.replace("‰", "permille").replace("%", "percent")):
        if unit and (not prefix or unit in _PREFIXED.get(prefix, "").split()):
            return prefix, unit
    return None


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry()
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
