"""What the lines above and below a table say of its units and its time zone."""

import re
from dataclasses import dataclass

from kanphys.tables.formats.layout import Row
from kanphys.tables.names import reads_as_unit
from kanphys.tables.table import MAX_HEADER_LENGTH
from kanphys.tables.time.zones import StatedZone, stated_zone

# `T2m: air temperature (degree Celsius)`, `# 2. TOA. Irradiation (Wh/m2)`, `T = temperature (in 0.1 °C)`
_ENTRY = re.compile(r"[# ]*(?:\d+\. )?(\S.{0,60}?)(?: *[:=]|\. |  )(.*)")
_BRACKETED = re.compile(r"[(\[](?:in (?:0\.(0*)1 )?)?((?:[^()\[\]]|\([^()]*\))+)[)\]]")
_DUTCH = {"graden": "degrees", "procenten": "%", "uur": "h"}
# Windows follows the offset with towns, and then means their summer time too.
_ZONE = re.compile(r"time ?(?:zone|reference|standard)\W(?!.*\d\) *\w)(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Legend:
    """`entries` has the words that explain each name."""

    entries: dict[str, str]
    zone: StatedZone | None

    def unit_of(self, name: str) -> tuple[str | None, int]:
        """The unit of the column `name`, and how many steps of the column make one: 10 where it counts tenths."""
        for match in _BRACKETED.finditer(self.entries.get(name, "")):
            unit = " ".join(_DUTCH.get(word, word) for word in match[2].split())
            if reads_as_unit(unit):
                return unit, 1 if match[1] is None else 10 ** (len(match[1]) + 1)
        return None, 1


def read_legend(rows: list[Row]) -> Legend:
    lines = [" ".join(filter(None, row))[:MAX_HEADER_LENGTH] for row in rows]
    entries = {match[1]: match[2] for line in lines if (match := _ENTRY.match(line))}
    zones = (stated_zone(match[1]) for line in lines if (match := _ZONE.search(line)))
    return Legend(entries, next(filter(None, zones), None))
