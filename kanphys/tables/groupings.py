"""Columns that sort rows into groups: the one that `--per` names, and any that may give rows a shared offset."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Indices
from kanphys.errors import InputError
from kanphys.tables.table import Column, Table

MAX_GROUPS = 500
# Columns of names are tried as groups: at most so many, and only those with so many rows to a name.
MAX_GROUPINGS, ROWS_PER_NAME = 3, 2


@dataclass(frozen=True)
class Grouping:
    """The groups' `names` as the `column` has them, and each row's index into those: -1 where it has none."""

    column: str
    names: list[str]
    codes: Indices


def grouping_of(table: Table, column: Column, rows: Indices) -> Grouping:
    codes, found = table.text(column).iloc[rows].factorize()
    # One file may hold 7 where another holds 7.0.
    labels = [label.removesuffix(".0") if column.is_numeric else label for label in found]
    names = list(dict.fromkeys(filter(None, labels)))
    places = {name: place for place, name in enumerate(names)}
    return Grouping(column.header, names, np.array([*(places.get(label, -1) for label in labels), -1])[codes])


def per_grouping(table: Table, name: str, rows: Indices) -> Grouping:
    found = grouping_of(table, table.column(name), rows)
    if len(unnamed := np.flatnonzero(found.codes < 0)):
        row = table.frame.index[rows[unnamed[0]]]
        raise InputError(f'--per "{name}": row {row} of {table.source} names no group. Fill it in, or use --where')
    if not 2 <= len(found.names) <= MAX_GROUPS:
        raise InputError(
            f'--per "{name}" has {len(found.names):,} values, where 2 to {MAX_GROUPS} are needed. Name another column'
        )
    return found


def columns_of_names(table: Table, rows: Indices) -> dict[str, Indices]:
    """Each row's group, by each column of text whose cells repeat."""
    texts = [column for column in table.columns if column.cells.kind == "text"][: 2 * MAX_GROUPINGS]
    found = (grouping_of(table, column, rows) for column in texts)
    repeating = [grouping for grouping in found if 2 <= len(grouping.names) <= len(rows) / ROWS_PER_NAME]
    return {grouping.column: grouping.codes for grouping in repeating[:MAX_GROUPINGS]}
