"""A report's content, free of any format. Every `str` in it is plain text, which each writer escapes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kanphys.formula.tree import Node


@dataclass(frozen=True)
class Math:
    """A formula, or the equation `left` = `node` in `unit`. `omitted` further terms are not shown."""

    node: Node
    left: str | None = None
    unit: str | None = None
    omitted: int = 0


@dataclass(frozen=True)
class Unit:
    text: str


Cell = str | Math | Unit


@dataclass(frozen=True)
class Table:
    """Column `wide` takes the width that is left, and the `numeric` ones align right. Row `marked` stands out.

    A table without `headers` lists facts: a label and a value in each row. `lead` stands above it.
    """

    title: str
    headers: Sequence[str] | None
    rows: Sequence[Sequence[Cell]]
    wide: int = 1
    numeric: Collection[int] = ()
    marked: int | None = None
    lead: Math | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """One result: its `law`, what the reader should be warned of, and its tables."""

    title: str
    law: Math | None
    warnings: Sequence[str]
    tables: Sequence[Table]


@dataclass(frozen=True)
class Document:
    """`overview` opens with the table of all results, one row for each section, where there are several."""

    title: str
    overview: Sequence[Table]
    sections: Sequence[Section]
