"""The named variables of a job: a table's columns, and what is renamed or derived from them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.formula.constant_units import convert_derived, formula_unit
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import Macro, check_written, parse
from kanphys.formula.temperatures import Units
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, number, substitute, symbol, symbols, terms, walk
from kanphys.formula.units import describe
from kanphys.tables.names import safe_symbol, unique
from kanphys.tables.table import Column, Table

# Each such row counts as 24, so a law that is averaged over more would cost more than it could gain.
MAX_ROWS_WITH_QUANTILES = 20_000


@dataclass(frozen=True)
class Variable:
    """One value per row of the table. It comes from a `column`, from a `formula`, or from the time."""

    label: str
    unit: str | None
    values: Array
    column: Column | None = None
    formula: Node | None = None


@dataclass
class Variables:
    """The columns of `table`, and the variables `added` to them, which take precedence by name.

    Features may also use the `known` quantities, each a value and its unit.
    """

    table: Table
    added: dict[str, Variable] = field(default_factory=dict)
    known: Mapping[str, tuple[float, str | None]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def symbol_of(self, name: str) -> str:
        """The symbol of what a user means by `name`."""
        if name in self.added:
            return name
        try:
            column = self.table.column(name)
        except InputError as error:
            derived = f". There are also: {', '.join(self.added)}" if self.added else ""
            raise InputError(f"{error}{derived}") from None
        return next((new for new, added in self.added.items() if added.column is column), column.symbol)

    def knows(self, name: str) -> bool:
        return name in self.added or self.table.find(name) is not None

    def get(self, name: str) -> Variable:
        """The variable with the symbol `name`, checked for use."""
        if name in self.added:
            return self.added[name]
        return self._of(next(column for column in self.table.columns if column.symbol == name))

    def values(self, name: str) -> Array:
        return self.get(name).values

    def free_symbol(self, wanted: str) -> str:
        return unique(wanted, {*self.added, *(column.symbol for column in self.table.columns)})

    def rename(self, entry: str) -> str:
        """Carry out an `entry` of the form NEW=COLUMN, and return the name that stands for the entry from now on."""
        new, is_renamed, old = entry.partition("=")
        if not is_renamed or self.table.find(entry):
            return entry.strip()
        column = self.table.column(old)
        self._add(new.strip(), self._of(column), entry, besides=column)
        return new.strip()

    def define(self, feature: str, macros: Mapping[str, Macro]) -> str:
        """Add a `feature` of the form NAME=FORMULA, and return its name."""
        match = re.fullmatch(r"\s*(\w+)\s*=(.+)", feature, re.DOTALL)
        if match is None:
            raise InputError(f'cannot read the feature "{feature[:80]}". Write it like "eta=x/sqrt(t)"')
        written = parse(match[2], macros, [*self.known, *(column.name for column in self.table.columns)])
        named = {name: self.symbol_of(name) for name in symbols(written) if name not in self.known}
        formula = substitute(written, {name: self.get(part).formula or symbol(part) for name, part in named.items()})
        check_written(formula, f'the feature "{match[1]}"')
        if not named or any(part.op == "lag" and part.args[0].op != "symbol" for part in walk(formula)):
            raise InputError(f'the feature "{feature[:80]}" needs a column, and can lag nothing else. Change it')
        parts = {name: self.get(name) for name in symbols(formula) if name not in self.known}
        units = {name: parts[name].unit if name in parts else self.known[name][1] for name in symbols(formula)}
        try:
            formula, unit = _with_unit(formula, units, self.warnings, convert=len(parts) < len(units))
        except InputError as error:
            raise InputError(f'the feature "{feature[:80]}": {error}') from None
        formula = substitute(formula, {name: number(value) for name, (value, _) in self.known.items()})
        values = evaluate(formula, {name: part.values for name, part in parts.items()})
        self.warnings += unitless_beside_temperatures(formula, parts)
        finite = np.where(np.isfinite(values), values, np.nan)
        self._add(match[1], Variable(match[2].strip(), unit, finite, formula=formula), feature)
        return match[1]

    def restate(self, name: str, unit: str) -> None:
        self.added[name] = replace(self.added[name], unit=unit)

    def _of(self, column: Column) -> Variable:
        return Variable(column.header, self.table.unit_of(column), self.table.checked(column), column)

    def _add(self, name: str, variable: Variable, entry: str, besides: Column | None = None) -> None:
        if safe_symbol(name) != name:
            raise InputError(f'in "{entry[:80]}", "{name}" cannot be a symbol. Use "{safe_symbol(name)}"')
        if name in self.added or any(other.symbol == name and other is not besides for other in self.table.columns):
            raise InputError(f'in "{entry[:80]}", the name "{name}" is taken. Use "{self.free_symbol(name)}"')
        self.added[name] = variable


def quantiles_within(column: Column | None) -> Array | None:
    """For each row the quantiles of the finer readings whose mean it is. None if there are none, or too many rows."""
    within = column.cells.within if column else None
    return within.quantiles() if within and len(within.targets) <= MAX_ROWS_WITH_QUANTILES else None


def unitless_beside_temperatures(formula: Node, variables: Mapping[str, Variable]) -> list[str]:
    """A warning for each column without a unit that `formula` adds to, or takes from, a temperature."""
    found: dict[str, Variable] = {}
    for parts in _bare_sums(formula):
        added = [variables[name] for name in parts if name in variables]
        if scale := next((part for part in added if part.unit and describe(part.unit).offset), None):
            found |= {part.label: scale for part in added if part.unit is None and part.column}
    return [
        f'"{label}" has no unit, and is taken to be on the scale of "{scale.label}", {scale.unit}. See --unit'
        for label, scale in found.items()
    ]


def _bare_sums(formula: Node) -> list[list[str]]:
    """For each sum in `formula`, the symbols that are its terms as they are."""
    sums = (terms(node) for node in walk(formula) if node.op in ("add", "sub"))
    unsigned = ([part.args[0] if part.op == "neg" else part for part in parts] for parts in sums)
    return [[name for part in parts if part.op in ("symbol", "lag") for name in symbols(part)] for parts in unsigned]


def _with_unit(formula: Node, units: Units, warnings: list[str], *, convert: bool) -> tuple[Node, str | None]:
    """A feature's `formula` and its unit. Terms in different units are converted, unless it has numbers to do that."""
    scales = sorted({unit for unit in units.values() if unit and describe(unit).offset})
    is_mixed = len(scales) > 1 or any(len({units[name] for name in parts}) > 1 for parts in _bare_sums(formula))
    adds_a_number = any(part.is_numeric for node in walk(formula) if node.op in ("add", "sub") for part in node.args)
    if None not in units.values() and (convert or (is_mixed and not adds_a_number)):
        return convert_derived(formula, units)
    if len(scales) > 1:
        warnings.append(f"{to_text(formula)} holds both {' and '.join(scales)}, and is computed as it is written")
        return formula, None
    return formula, formula_unit(formula, units)
