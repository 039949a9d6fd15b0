"""--stack: columns such as T5cm and T10cm become rows, with the number in their names as a new column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.errors import InputError
from kanphys.formula.units import is_unit, standard
from kanphys.tables.names import listed, safe_symbol
from kanphys.tables.table import Cells, Column, Table, check_shape

_PUNCTUATION = " _-.,:;@=()[]"
_NUMBER = r"([-+]?\d+(?:[.,]\d+)?)"


@dataclass(frozen=True)
class Pattern:
    """`T{z}cm`: the text `before` the braces, the `coordinate` in them, and the text `after` them."""

    before: str
    coordinate: str
    after: str

    def __str__(self) -> str:
        return f"{self.before}{{{self.coordinate}}}{self.after}"

    @property
    def name(self) -> str:
        """What the stacked values are called."""
        return self.before.strip(_PUNCTUATION) or "value"

    @property
    def unit(self) -> str | None:
        """The coordinate's."""
        text = self.after.strip(_PUNCTUATION)
        return standard(text) if text and is_unit(text) else None

    def matches(self, table: Table) -> list[tuple[float, Column]]:
        """The columns whose name or header fits, each after the number in it. If none does, then in any case."""
        return self._matches(table, re.NOFLAG) or self._matches(table, re.IGNORECASE)

    def _matches(self, table: Table, flags: re.RegexFlag) -> list[tuple[float, Column]]:
        shape = re.compile(rf"{re.escape(self.before.strip())}\s*{_NUMBER}\s*{re.escape(self.after.strip())}", flags)
        found = ((shape.fullmatch(column.name) or shape.fullmatch(column.header), column) for column in table.columns)
        return [(float(match[1].replace(",", ".")), column) for match, column in found if match]


def parse_pattern(text: str) -> Pattern:
    match = re.fullmatch(r"([^{}]*)\{\s*(\w+)\s*\}([^{}]*)", text)
    if match is None or safe_symbol(match[2]) != match[2]:
        raise InputError(f'cannot read --stack "{text[:80]}". Put a name in braces where the number is, as in T{{z}}cm')
    return Pattern(*match.groups())


def stack(table: Table, texts: Sequence[str]) -> Table:
    """`table` once for each number that the patterns in `texts` find, with one column of values for each pattern."""
    patterns = [parse_pattern(text) for text in texts]
    if len({(pattern.coordinate, pattern.unit) for pattern in patterns}) > 1:
        raise InputError(f"--stack {listed(texts)}: give all patterns the same name in braces, and the same unit")
    coordinate, unit = patterns[0].coordinate, patterns[0].unit
    families = [_family(table, pattern) for pattern in patterns]
    places = sorted({place for family in families for place in family})
    used = {column.symbol for family in families for column in family.values()}
    rest = table.without(used)
    check_shape(table.rows * len(places), len(rest.columns) + 1 + len(patterns), f"{table.source}, stacked,")

    columns = [_column(coordinate, unit, Cells("number", np.repeat(places, table.rows)))]
    columns += [_values(table, pattern, family, places) for pattern, family in zip(patterns, families, strict=True)]
    symbols = [column.symbol for column in (*rest.columns, *columns)]
    if taken := next((column.symbol for column in columns if symbols.count(column.symbol) > 1), None):
        raise InputError(f'--stack would give {table.source} two columns "{taken}". Rename one of them')
    stacked = rest.take(np.tile(np.arange(table.rows), len(places)))
    stacked = stacked.with_columns(columns, [column.values for column in columns], at=len(rest.columns))
    fact = f"{len(used)} columns stacked, {coordinate} from {places[0]:g} to {places[-1]:g} {unit or ''}".strip()
    return replace(stacked, facts=(*table.facts, fact), stacked_by=coordinate)


def _family(table: Table, pattern: Pattern) -> dict[float, Column]:
    """The columns that fit `pattern`, by their number. They must hold the same quantity."""
    matches = pattern.matches(table)
    if not matches:
        names = listed(column.name for column in table.columns)
        raise InputError(f'no column of {table.source} fits --stack "{pattern}". Its columns are: {names}')
    headers = listed(column.header for _, column in matches)
    if len(family := dict(matches)) < len(matches):
        raise InputError(f'--stack "{pattern}" finds one {pattern.coordinate} twice in {headers}. Remove one of them')
    for column in family.values():
        if column.cells.kind != "empty":
            table.checked(column)
    if len({table.unit_of(column) for column in family.values() if column.cells.kind != "empty"}) > 1:
        raise InputError(f"the columns to stack differ in their units: {headers}. Convert them, or correct a --unit")
    return family


def _values(table: Table, pattern: Pattern, family: dict[float, Column], places: list[float]) -> Column:
    absent = np.full(table.rows, np.nan)
    values = np.concatenate([family[place].values if place in family else absent for place in places])
    first = min(family.values(), key=lambda column: column.cells.kind == "empty")
    notes = [f"in {column.name} {column.cells.note}" for column in family.values() if column.cells.note]
    cells = Cells("number", values, note=listed(notes, 3) or None)
    return replace(_column(pattern.name, first.unit, cells), overridden=first.overridden, nature=first.nature)


def _column(name: str, unit: str | None, cells: Cells) -> Column:
    return Column(f"{name} [{unit}]" if unit else name, name, safe_symbol(name), unit, cells)
