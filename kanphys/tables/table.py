"""A table as it was read, and how large it may be."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError, suggestion
from kanphys.formula.units import is_unit, standard
from kanphys.tables.names import listed, safe_symbol

if TYPE_CHECKING:
    import pandas as pd

    from kanphys.tables.resampling.spans import Within

MAX_BYTES = 1_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 200_000_000
MAX_HEADER_LENGTH = 500
MAX_UNPACKED_BYTES = 1_000_000_000
# A constant's name this like that of an unused column is taken for a slip. 0.8 is one letter in five.
LIKENESS = 0.8
MAX_SHEET_CELLS = 30_000_000

# The note on times such as 12:30, until an option gives their unit.
HOURS_OR_MINUTES = 'may count hours or minutes, so it has no unit. State it with --unit, as "h" or "min"'

# `index` is a row counter, and `clock` a time of day in hours.
Kind = Literal["number", "index", "date", "clock", "text", "empty"]
# A value holds at the instant of its stamp, or is a mean or sum over the step before or after it.
Covers = Literal["instant", "before", "after"]


@dataclass(frozen=True)
class Cells:
    """What a column's cells hold. `values` is NaN where missing.

    A `problem` stops any job that uses the column, and a `note` becomes that job's warning.

    Dates are seconds since 1970 on a steady local clock, whose `utc_offset` [s] is set if they state one. Where
    the clocks changed, the written times are `ahead` [s] of it; `zone` has the rule, if that had to be found.
    `yearless` dates have a year only as a placeholder, and with `ends_interval` each stamp closes its row's time.

    Where the file's format says so, a column of readings `covers` its own part of that time, counted from `shift` [s]
    after the stamp. Elsewhere `covers` is None, and the dates decide for the whole row.

    A mean over finer readings has those `within` each row, for laws that are not linear in them.
    Values that a format corrects, as it does tenths or the years of a typical year, are also kept `uncorrected`.
    """

    kind: Kind
    values: Array
    unit: str | None = None
    problem: str | None = None
    note: str | None = None
    utc_offset: float | None = None
    ahead: Array | None = None
    zone: str | None = None
    yearless: bool = False
    ends_interval: bool = False
    covers: Covers | None = None
    shift: float = 0.0
    within: Within | None = None
    uncorrected: Array | None = None

    @property
    def written(self) -> Array:
        """The values, with dates as the clock on the wall showed them."""
        return self.values if self.ahead is None else self.values + self.ahead

    def centre(self, step: float) -> float:
        """The time [s] from a row's stamp to the middle of what its value covers, where rows are `step` [s] apart."""
        return self.shift + {"before": -step / 2, "after": step / 2}.get(self.covers or "instant", 0.0)

    def take(self, rows: Indices) -> Cells:
        ahead = None if self.ahead is None else self.ahead[rows]
        within = self.within and self.within[rows]
        return replace(self, values=self.values[rows], ahead=ahead, within=within, uncorrected=None)


@dataclass(frozen=True)
class Site:
    """Where a weather file was recorded: degrees north and east, `altitude` [m], and `utc_offset` [s] in winter."""

    name: str
    latitude: float
    longitude: float
    altitude: float
    utc_offset: float


@dataclass(frozen=True)
class Column:
    """A column: its `header` as written, its `name` without the unit, and its `symbol` in formulas.

    Where an option gave the `unit`, `overridden` is the different one in the file, or else empty.
    `former` is the file's header of a column that got another unit by being summed.
    In a weather file, `alias` is pvlib's name for the quantity.
    `nature` is what --treat said that the column is, or what resampling took it for.
    """

    header: str
    name: str
    symbol: str
    unit: str | None
    cells: Cells
    overridden: str | None = None
    former: str | None = None
    alias: str | None = None
    nature: str | None = None

    @property
    def values(self) -> Array:
        return self.cells.values

    @property
    def is_numeric(self) -> bool:
        return self.cells.kind in ("number", "clock")

    @property
    def warnings(self) -> list[str]:
        """What a job that uses the column has to say about how it was read."""
        is_settled = self.cells.note == HOURS_OR_MINUTES and self.unit
        return [f'column "{self.header}" {self.cells.note}'] if self.cells.note and not is_settled else []

    def with_cells(self, **changes: Any) -> Column:
        return replace(self, cells=replace(self.cells, **changes))

    def with_unit(self, unit: str) -> Column:
        """The column in a `unit` of standard spelling, whatever the file says."""
        written = self.unit or ""
        return replace(self, unit=unit, overridden="" if is_unit(written) and standard(written) == unit else written)


@dataclass(frozen=True)
class Table:
    """The `columns` read from `source`. `frame` holds their cells, text included, indexed by the file's row.

    `notes` are warnings, and `facts` tell how it was read. `site` is a weather file's. `units_stated` is set once
    --unit has been carried out. One that `is_resampled` has its time first. After --stack it holds one series
    after another, one for each value of the column `stacked_by`.
    The `hint` ends the message about a column that is not there.
    """

    source: str
    columns: tuple[Column, ...]
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    site: Site | None = None
    units_stated: bool = False
    is_resampled: bool = False
    stacked_by: str | None = None
    hint: str = ""

    @property
    def rows(self) -> int:
        return len(self.frame)

    @property
    def dates(self) -> Column | None:
        """The first column of dates."""
        return next((column for column in self.columns if column.cells.kind == "date"), None)

    @property
    def steps(self) -> Array:
        """Each row's place from 0. An empty row takes up a place, unless there is one after every row."""
        places = self.frame.index.to_numpy(float)
        return (places - places[0]) / (np.diff(places).min() if self.rows > 1 else 1)

    def find(self, name: str, *, loosely: bool = False) -> Column | None:
        """The column with this header, symbol or name. `loosely` also ignores case and punctuation."""
        name = name.strip()
        searches = [
            [column for column in self.columns if name in (column.header, column.former)],
            [column for column in self.columns if name == column.name],
            [column for column in self.columns if name == column.symbol],
            [column for column in self.columns if name == column.alias],
        ]
        if loosely and len(name) > 1:  # t and T are different quantities.
            key = safe_symbol(name).casefold()
            searches.append([column for column in self.columns if key == column.symbol.casefold()])
            searches.append([column for column in self.columns if key == safe_symbol(column.header).casefold()])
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

    def check_spelling(self, constants: Collection[str], used: Collection[str], option: str) -> None:
        """Refuse `constants` that are named like a column that is not `used`: the fit would look fine without it."""

        def plain(name: str) -> str:
            return name.replace("_", "").casefold()

        numeric = (column.symbol for column in self.columns if column.is_numeric)
        unused = {plain(name): name for name in numeric if name not in used}
        for name in sorted(constants):
            close = get_close_matches(plain(name), unused, 1, LIKENESS if len(plain(name)) > 3 else 1.0)
            if close and len(name) > 1:
                raise InputError(
                    f'{option} has "{name}", which is no column. Did you mean "{unused[close[0]]}"? '
                    f"If it is a constant to fit, give it another name or a --start"
                )

    def no_column(self, name: str) -> InputError:
        names = [column.name for column in self.columns]
        return InputError(
            f'{self.source} has no column "{name}".{suggestion(name, names)} '
            f"Its columns are: {listed(names)}{self.hint}"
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
        return as_text(self.frame.iloc[:, [other.symbol for other in self.columns].index(column.symbol)])

    def groups(self, column: Column | None) -> Indices:
        """A number for each row, the same where `column` reads the same. Without a column, all rows are one group."""
        return self.text(column).factorize()[0] if column else np.zeros(self.rows, dtype=np.int64)

    def take(self, rows: Indices) -> Table:
        """The table of these `rows`."""
        columns = tuple(replace(column, cells=column.cells.take(rows)) for column in self.columns)
        return replace(self, columns=columns, frame=self.frame.iloc[rows])

    def mapped(self, change: Callable[[Column], Column]) -> Table:
        """The table with the `change` made to each column."""
        return replace(self, columns=tuple(map(change, self.columns)))

    def replacing(self, *columns: Column) -> Table:
        """The table with these `columns` in place of those that have their symbols."""
        new = {column.symbol: column for column in columns}
        return self.mapped(lambda column: new.get(column.symbol, column))

    def without(self, symbols: Collection[str]) -> Table:
        """The table less the columns with these `symbols`."""
        kept = [at for at, column in enumerate(self.columns) if column.symbol not in symbols]
        return replace(self, columns=tuple(self.columns[at] for at in kept), frame=self.frame.iloc[:, kept])

    def with_columns(self, columns: Sequence[Column], cells: Sequence[Any], at: int) -> Table:
        """The table with more `columns` and their `cells`, the first of them `at` this place."""
        import pandas as pd

        every = (*self.columns[:at], *columns, *self.columns[at:])
        own = [content.array for _, content in self.frame.items()]
        frame = pd.DataFrame(dict(enumerate([*own[:at], *cells, *own[at:]])), index=self.frame.index, copy=False)
        return replace(self, columns=every, frame=frame.set_axis([column.header for column in every], axis=1))

    def with_units(self, units: Mapping[str, str]) -> Table:
        """The table with the `units` of some columns stated or corrected."""
        return self.replacing(*(self.column(name).with_unit(standard(unit)) for name, unit in units.items()))


def as_text(cells: pd.Series) -> pd.Series:
    """`cells` as text, empty where missing."""
    return cells.astype("string").fillna("").str.strip()


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table that is too large, before it is read."""
    for count, limit, what in ((columns, MAX_COLUMNS, "columns"), (rows, MAX_ROWS, "rows")):
        if count > limit:
            raise InputError(f"{source} has {count:,} {what}, and the limit is {limit:,}. Keep those you need")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Keep those you need"
        )
