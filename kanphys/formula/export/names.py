"""Columns' names as identifiers that a language allows."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, count

from kanphys.formula.export.subject import Subject
from kanphys.formula.typeset import GREEK

MAX_LENGTH = 28

_SPELLED = str.maketrans({letter: name for name, letter in GREEK.items()} | {"ß": "ss"})


@dataclass(frozen=True)
class Names:
    """Hands out distinct ASCII identifiers, none of which matches the pattern `reserved`."""

    reserved: str
    ignore_case: bool = False
    taken: set[str] = field(default_factory=set)

    def claim(self, wanted: str) -> str:
        """`wanted` itself if it is allowed and free, else the nearest name that is."""
        stem = _stem(wanted)
        choices = chain([stem, f"{stem}_"], (f"v{number}_{stem}_" for number in count(2)))
        name = next(name for name in choices if self._key(name) not in self.taken and not self._is_reserved(name))
        self.taken.add(self._key(name))
        return name

    def claim_all(self, wanted: Iterable[str]) -> dict[str, str]:
        return {name: self.claim(name) for name in wanted}

    def of_law(self, law: Subject) -> str:
        """The name of the function or program for `law`, such as `case2_T`, or `houses_Q_north` for a group's."""
        if law.group is None:
            return self.claim(f"{_stem(law.name)[: MAX_LENGTH - 8]}_{_stem(law.target)}")
        return self.claim(f"{_stem(law.name)[:10]}_{_stem(law.target)[:6]}_{law.group}")

    def inner(self) -> "Names":
        """A scope inside this one, which hides none of its names."""
        return Names(self.reserved, self.ignore_case, set(self.taken))

    def _is_reserved(self, name: str) -> bool:
        return re.fullmatch(self.reserved, name) is not None

    def _key(self, name: str) -> str:
        return name.lower() if self.ignore_case else name


def _stem(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).translate(_SPELLED)
    plain = "".join(char for char in plain if not unicodedata.combining(char))
    stem = re.sub(r"[^A-Za-z0-9]+", "_", plain)[:MAX_LENGTH].strip("_")
    return stem if stem[:1].isalpha() else f"v{stem}"
