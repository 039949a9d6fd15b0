"""A table as it was read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError, suggestion
from kanphys.formula.units import is_unit, standard
from kanphys.tables.names import listed, safe_symbol

if TYPE_CHECKING:
    import pandas as pd

# `index` is a row counter, and `clock` a time of day in hours.
Kind = Literal["number", "index", "date", "clock", "text", "empty"]


@dataclass(frozen=True)
class Cells:
    """What a column's cells hold. `values` is NaN where missing; dates are seconds since 1970, local time.

    A `problem` stops any job that uses the column, and a `note` becomes that job's warning.
    `utc_offset` [s] is set for dates that state one.
    """

    kind: Kind
    values: Array
    unit: str | None = None
    problem: str | None = None
    note: str | None = None
    utc_offset: float | None = None


@dataclass(frozen=True)
class Column:
    """A column: its `header` as written, its `name` without the unit, and its `symbol` in formulas.

    Where an option gave the `unit`, `overridden` is the different one in the file, or else empty.
    """

    header: str
    name: str
    symbol: str
    unit: str | None
    cells: Cells
    overridden: str | None = None

    @property
    def values(self) -> Array:
        return self.cells.values

    @property
    def is_numeric(self) -> bool:
        return self.cells.kind in ("number", "clock")

    @property
    def warnings(self) -> list[str]:
        """What a job that uses the column has to say about how it was read."""
        return [f'column "{self.header}" {self.cells.note}'] if self.cells.note else []

    def with_unit(self, unit: str) -> Column:
        """The column in a `unit` of standard spelling, whatever the file says."""
        written = self.unit or ""
        return replace(self, unit=unit, overridden="" if is_unit(written) and standard(written) == unit else written)


@dataclass(frozen=True)
class Table:
    """The `columns` read from `source`. `frame` holds their cells, text included, indexed by the file's row."""

    source: str
    columns: tuple[Column, ...]
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.frame)

    @property
    def steps(self) -> Array:
        """Each row's place from 0. An empty row takes up a place, unless there is one after every row."""
        places = self.frame.index.to_numpy(float)
        return (places - places[0]) / (np.diff(places).min() if self.rows > 1 else 1)

    def find(self, name: str, *, loosely: bool = False) -> Column | None:
        """The column with this header, symbol or name. `loosely` also ignores case and punctuation."""
        name = name.strip()
        searches = [
            [column for column in self.columns if name == column.header],
            [column for column in self.columns if name == column.name],
            [column for column in self.columns if name == column.symbol],
        ]
        if loosely and len(name) > 1:  # t and T are different quantities.
            key = safe_symbol(name).casefold()
            searches.append([column for column in self.columns if key == column.symbol.casefold()])
        if single := next((found for found in searches if len(found) == 1), None):
            return single[0]
        if several := next((found for found in searches if found), None):
            choices = listed(column.symbol for column in several)
            raise InputError(f'{self.source} has {len(several)} columns "{name}". Pick one of: {choices}')
        return None

    def column(self, name: str) -> Column:
        """The column that a user means by `name`."""
        if found := self.find(name, loosely=True):
            return found
        raise self.no_column(name)

    def no_column(self, name: str) -> InputError:
        names = [column.name for column in self.columns]
        return InputError(
            f'{self.source} has no column "{name}".{suggestion(name, names)} Its columns are: {listed(names)}'
        )

    def checked(self, column: Column) -> Array:
        """The values of a column that a job is about to use."""
        if problem := column.cells.problem:
            raise InputError(f'{self.source}, column "{column.header}", {problem}')
        return column.values

    def unit_of(self, column: Column) -> str | None:
        """The column's unit in standard spelling."""
        try:
            return None if column.unit is None else standard(column.unit)
        except InputError as error:
            fix = f'Correct the header, or give --unit "{column.name}=UNIT"'
            raise InputError(f'{self.source}, column "{column.header}": {error}. {fix}') from None

    def text(self, column: Column) -> pd.Series:
        """The column's cells as text, empty where missing."""
        position = next(index for index, each in enumerate(self.columns) if each is column)
        return self.frame.iloc[:, position].astype("string").fillna("").str.strip()

    def with_units(self, units: Mapping[str, str]) -> Table:
        """The table with the `units` of some columns stated or corrected."""
        stated = {self.column(name).symbol: standard(unit) for name, unit in units.items()}
        columns = tuple(each.with_unit(stated[each.symbol]) if each.symbol in stated else each for each in self.columns)
        return replace(self, columns=columns)
