"""From a header to a name, a unit, and a symbol that is safe in formulas."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from kanphys.formula.operators import FUNCTIONS
from kanphys.formula.units import is_unit

MAX_SYMBOL_LENGTH = 60

# A formula's own words, and those that SymPy's parser writes into it. E, I and gamma are ordinary names.
_RESERVED = {*FUNCTIONS, *keyword.kwlist, "pi", "π", "lag", "log10", "Symbol", "Integer", "Float"}
_SQUARE = re.compile(r"(.*?\S)(?:\s*|_+)\[([^\[\]]*)\]", re.DOTALL)
_ROUND = re.compile(r"(.*?\S)(?:\s*|_+)\(((?:[^()]|\([^()]*\))+)\)", re.DOTALL)
_ENERGYPLUS_FREQUENCY = re.compile(
    r"(?<=\])\s*\((Hourly|Daily|Monthly|Annual|Run ?Period|Time ?Step|Each Call)\)$", re.I
)
# `Temp, °F`, as loggers write it, perhaps before a remark or a place; and a scale of temperature with no brackets.
_AFTER_COMMA = re.compile(r"([^,(]*\S), ([^,(]*[^,( ])(?: \((.*)\))?")
_BEFORE_PLACE = re.compile(r"([^,(]*\S) \([^()]*\), ([^,]*[^, ]), (.+)")
_BEFORE_SCALE = re.compile(r"(.*?[^\s_/])[\s_/]+(°[CF])")
_SCALE = re.compile(
    r"(?:[°º˚] ?([CF])|(?<![a-z])(?:deg(?:rees?)?[ _]?([CF])|(c)elsius|(f)ahrenheit))(?: \(.*\))?$", re.IGNORECASE
)
_AT_A_TEMPERATURE = re.compile(r"(?:\b(?:at|bei|base)|@) ?-?[\d.,]+$")
_SENSOR_LABEL = re.compile(r"LBL: *(.+)")
# The letter tells the plane on which the radiation falls: horizontal, inclined or normal to the beam.
_IRRADIANCE = re.compile(r"(?:G[bdr]?|Gcs|IR)\([hin]\)")


def tidy(header: str) -> str:
    """`header` on one line, with ordinary brackets and spaces, and no control characters."""
    text = " ".join(unicodedata.normalize("NFC", header).translate(str.maketrans("（）［］【】", "()[][]")).split())
    return "".join(letter for letter in text if letter.isprintable())


def split_headers(headers: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each header's name and unit. Round brackets hold a unit only if their text is one.

    They are also part of the name where they alone tell columns apart, as in `T (min)` and `T (max)`.
    """
    stems = Counter(match[1] for header in headers if (match := _ROUND.fullmatch(header)))
    return [_split(header, stems) for header in headers]


def reads_as_unit(text: str) -> bool:
    """Whether `text` is a unit where it could also be a remark, or a sensor's place as in `T (5 cm)`."""
    is_place = re.match(r"\d", text) and not re.match(r"1(/|$)", text)
    return not is_place and is_unit(text)


def safe_symbol(name: str) -> str:
    """An identifier close to `name` that no formula mistakes for something else."""
    letters = "".join(letter if f"_{letter}".isidentifier() else " " for letter in unicodedata.normalize("NFKC", name))
    symbol = "_".join(letters.split())[:MAX_SYMBOL_LENGTH].lstrip("_") or "column"
    if not symbol.isidentifier():
        symbol = f"x_{symbol}"
    return f"{symbol}_" if symbol in _RESERVED else symbol


def unique(symbol: str, taken: Collection[str]) -> str:
    """`symbol`, numbered if it is `taken`."""
    candidates = (f"{symbol.rstrip('_')}_{number}" for number in range(2, len(taken) + 3))
    return next(name for name in candidates if name not in taken) if symbol in taken else symbol


def symbols_for(names: Sequence[str]) -> list[str]:
    """A distinct symbol for each name. A name that can be a symbol as it is keeps it."""
    wanted = [safe_symbol(name) for name in names]
    symbols, taken = list(wanted), set[str]()
    for index in sorted(range(len(names)), key=lambda index: wanted[index] != names[index]):
        symbols[index] = unique(wanted[index], taken)
        taken.add(symbols[index])
    return symbols


def listed(names: Iterable[str], limit: int = 40) -> str:
    """`names` for a message."""
    every = list(names)
    return ", ".join(every[:limit]) + (f" and {len(every) - limit} more" if len(every) > limit else "")


def _split(header: str, stems: Counter[str]) -> tuple[str, str | None]:
    square = _SQUARE.fullmatch(_ENERGYPLUS_FREQUENCY.sub("", header))
    if square and (square[2] == "1" or not square[2].isdigit()):  # T[2] has a subscript.
        return square[1], square[2].strip() or None
    if (match := _ROUND.fullmatch(header)) and not _IRRADIANCE.fullmatch(header):
        text = match[2].strip()
        if not (stems[match[1]] > 1 and text.isalnum()) and reads_as_unit(text):
            return match[1], text
    # In `Room, A` and `T, in` a word follows the comma.
    match = _AFTER_COMMA.fullmatch(header)
    if match and (match[3] or not re.fullmatch("[A-J]|[NS]|[a-z]+", match[2])) and reads_as_unit(match[2]):
        remark = match[3] or ""
        label = _SENSOR_LABEL.search(remark)
        rest = label[1] if label else f"({remark})" if remark and "S/N" not in remark else ""
        return f"{match[1]} {rest}".strip(), match[2]
    if (match := _BEFORE_PLACE.fullmatch(header)) and reads_as_unit(match[2]):
        return f"{match[1]} {match[3]}", match[2]
    if (match := _BEFORE_SCALE.fullmatch(header)) and not _AT_A_TEMPERATURE.search(match[1]):
        return match[1], match[2]
    # In `T_degF` the scale stays part of the name, by which formulas know the column.
    match = _SCALE.search(header)
    if match and not re.search(r"(?:[/\d]|(?<![a-z])per)[ _]?$", header[: match.start()]):  # Not W/degC, or k_20degC.
        return header, f"deg{match[match.lastindex or 0].upper()}"
    return header, "%" if re.search(r"[^\W\d][ _]?%$", header) else None
