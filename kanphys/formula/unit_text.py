"""The spelling of units: text as people write it to powers of unit names, and back."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kanphys.errors import InputError

Powers: TypeAlias = dict[str, float]
# From a word, and whether it is only a part of the unit, to the units that run together in it. None for a label.
Lexicon: TypeAlias = Callable[[str, bool], Sequence[Powers] | None]

MAX_LENGTH = 100
MAX_NESTING = 6
MAX_EXPONENT = 24

_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+")
_TEMPERATURE = re.compile(
    r"(?<![A-Za-z_])(?:deg(?:rees?)?[ ._]*|o(?=(?-i:[CF])))(c|f|k)(?:elsius|ahrenheit|elvin)?\b"
    r"|°\s*(c|f|k)(?:elsius|ahrenheit|elvin)?\b",
    re.IGNORECASE,
)
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_WORD = re.compile(r"(?:mm|cm|in|m)H2O|[^\W\d]+|[%‰°$€£]")
_LABEL = re.compile(r"\{([^{}]+)\}|[^\W\d]\w*|[%‰°$€£]")
_EXPONENT = re.compile(rf"\s*\^\s*(?:({_NUMBER})|[({{]({_NUMBER})(?:/([1-9]\d*))?[)}}])|(-?\d+)")
_FACTOR = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?")
_TIMES = re.compile(r"[\s*·⋅∙×.-]*")
_PURE_NUMBER = {"", "-", "--", "/", "-/-", "none", "unitless", "dimensionless", "fraction", "ratio"}


def parse_powers(unit: str, lexicon: Lexicon) -> Powers:
    """The names in `unit` with their exponents: `W/m²K` gives W 1, m -2 and K -1.

    All that follows a slash divides, since that is what `W/m·K` and `W/m*K` mean in a table.
    Text that is no product of powers, such as `0..10`, is one label.
    """
    if len(unit) > MAX_LENGTH:
        raise InputError(f'the unit "{unit[:30]}..." is longer than {MAX_LENGTH} characters')
    text = _plain(unit)
    if text.lower() in _PURE_NUMBER:
        return {}
    try:
        powers, end = _Reader(text, lexicon).quotient(0, depth=0)
    except ValueError:
        return whole_label(unit)
    return powers if end == len(text) else whole_label(unit)


def whole_label(unit: str) -> Powers:
    """All of `unit` as one name."""
    return {" ".join(unit.translate(str.maketrans("{}", "()")).split()): 1.0}


def format_powers(powers: Mapping[str, float]) -> str:
    """`powers` in the form `W/(m^2*K)`; a pure number is `1`. In a product, a label of several words is in braces."""
    if list(powers.values()) == [1]:
        return next(iter(powers))
    # By custom named units come first and temperature last.
    names = sorted(powers, key=lambda name: (name in ("K", "delta_degF"), name.islower()))

    def factors(sign: int) -> list[str]:
        exponents = {_braced(name): round(sign * powers[name], 4) for name in names}
        return [n if p == 1 else f"{n}^{p:g}" for n, p in exponents.items() if p > 0]

    above, below = "*".join(factors(1)) or "1", factors(-1)
    if not below:
        return above
    return f"{above}/{below[0]}" if len(below) == 1 else f"{above}/({'*'.join(below)})"


def multiply(left: Mapping[str, float], right: Mapping[str, float], power: float = 1) -> Powers:
    """`left` times `right` to the `power`."""
    product = dict(left)
    for name, exponent in right.items():
        product[name] = product.get(name, 0.0) + power * exponent
    return {name: exponent for name, exponent in product.items() if abs(exponent) > 1e-9}


def _braced(name: str) -> str:
    return name if _LABEL.fullmatch(name) or _FACTOR.fullmatch(name) else f"{{{name}}}"


def _plain(unit: str) -> str:
    # Superscripts and the ordinal sign go first: normalising turns them into digits and an "o".
    text = _SUPERSCRIPT.sub(r"^\g<0>", unit).translate(str.maketrans("º˚", "°°"))
    text = unicodedata.normalize("NFKC", text).replace("**", "^")
    text = re.sub("[\u2010-\u2015\u2212]", "-", text).replace("\u2215", "/")
    text = re.sub(r"\s+per\s+", "/", text)
    # ms-1 and kg/ms hold no millisecond, and M3/H and M/S no henry or siemens.
    text = re.sub(r"(?<=\bm)(?=s\^?-\d)|(?<=g/m)(?=s)", " ", text)
    text = re.sub(r"(?<=/)[HS]\b", lambda match: match[0].lower(), text)
    text = re.sub(r"%\s*r\.?\s*[hf]\.?", "%", text, flags=re.IGNORECASE)
    # What a mass is of does not change its unit: kgCO2e, kgWater/kgDryAir.
    text = re.sub(r"(?<=[gt]) ?CO2(-?eq?)?|(?<=g)[ _]?(H2O|(?i:water|(dry ?)?air))\b", "", text)
    # A normal cubic metre holds no newton, a degree-day no angle, and a latitude no newton either.
    text = re.sub(r"\bNm\^?3", "{Nm3}", re.sub(r"(?i)\bdegree[- ]?days?", "degree_days", text))
    text = re.sub(r"(?<=^°) ?[NE]$", "", text)
    text = re.sub(r"dB ?(\([ACZ]\)|[ACZ]\b)", "dB", text)
    text = _TEMPERATURE.sub(lambda match: f" deg{(match[1] or match[2]).upper()}", text)
    return re.sub(r"(?:Δ|\b[dD]elta_?)\s*(?:deg)?([CFK])\b", r"delta_deg\1", text).strip()


@dataclass(frozen=True)
class _Reader:
    """Each method reads on from the position `at`, and also returns where it stopped. Bad syntax is a ValueError."""

    text: str
    lexicon: Lexicon

    def quotient(self, at: int, depth: int) -> tuple[Powers, int]:
        powers: Powers = {}
        sign, complete = 1, False
        while depth <= MAX_NESTING and (at := self.skip(at)) < len(self.text) and self.text[at] != ")":
            if self.text[at] == "/":
                sign, complete, at = -1, False, at + 1
                continue
            (*first, last), at = self.bases(at, depth)
            exponent, at = self.exponent(at)
            for base in first:  # In Wm-2 and m3/hm2 the exponent belongs to the last symbol alone.
                powers = multiply(powers, base, sign)
            powers, complete = multiply(powers, last, sign * exponent), True
        if not complete or any(abs(power) > MAX_EXPONENT for power in powers.values()):
            raise ValueError
        return powers, at

    def skip(self, at: int) -> int:
        match = _TIMES.match(self.text, at)
        return match.end() if match else at

    def bases(self, at: int, depth: int) -> tuple[Sequence[Powers], int]:
        if self.text[at] == "(":
            powers, end = self.quotient(at + 1, depth + 1)
            if end == len(self.text):
                raise ValueError
            return [powers], end + 1
        if (word := _WORD.match(self.text, at)) and (units := self.lexicon(word[0], word[0] != self.text)):
            return units, word.end()
        if label := _LABEL.match(self.text, at):
            return [{label[1] or label[0]: 1.0}], label.end()
        if (factor := _FACTOR.match(self.text, at)) and float(factor[0]):
            return [{} if factor[0] == "1" else {factor[0]: 1.0}], factor.end()
        raise ValueError

    def exponent(self, at: int) -> tuple[float, int]:
        match = _EXPONENT.match(self.text, at)
        if match is None:
            return 1.0, at
        return float(match[1] or match[2] or match[4]) / float(match[3] or 1), match.end()
