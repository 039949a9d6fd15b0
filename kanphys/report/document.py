"""A report's content, free of any format. Every `str` in it is plain text, which each writer escapes."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from kanphys.errors import InputError
from kanphys.formula.parse import Macro, parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, call, symbol

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CALCULUS = {
    name: Macro(name, parameters, Node("named", tuple(map(symbol, parameters)), name=name))
    for name, parameters in {"div": ("u",), "grad": ("u",), "diff": ("u", "x")}.items()
}


@dataclass(frozen=True)
class Math:
    """A formula, or the equation `left` = `node` in `unit`. `omitted` further terms are not shown.

    The left side is a column, or its derivative in time.
    """

    node: Node
    left: str | Node | None = None
    unit: str | None = None
    omitted: int = 0


@dataclass(frozen=True)
class Unit:
    text: str


# Several equations in one cell stand below each other.
Cell = str | Math | Unit | tuple[Math, ...]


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

    def for_print(self) -> "Table":
        """With true minus signs and powers of ten in the numeric columns, where a terminal has `-3.1e-7`."""

        def printed(text: str) -> str:
            text = re.sub(r"(?<=[\d)])e\+?(-?)0*(\d+)", lambda m: " × 10" + (m[1] + m[2]).translate(_RAISED), text)
            return re.sub(r"(?<!\w)-(?=\d)", "−", text)

        rows = [
            [
                printed(cell) if isinstance(cell, str) and index in self.numeric else cell
                for index, cell in enumerate(row)
            ]
            for row in self.rows
        ]
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Section:
    """One result: its `laws`, what the reader should be warned of, and its tables."""

    title: str
    laws: Sequence[Math]
    warnings: Sequence[str]
    tables: Sequence[Table]


@dataclass(frozen=True)
class Document:
    """`overview` opens with the table of all results, one row for each section, where there are several."""

    title: str
    overview: Sequence[Table]
    sections: Sequence[Section]


def fact_table(title: str, facts: Iterable[tuple[str, Cell | None]]) -> Table:
    """Labels and their values. A fact without a value is left out."""
    return Table(title, None, [(label, value) for label, value in facts if value])


def stated(equation: str) -> Math | str:
    """An equation of a PDE problem, to be typeset. One with a table stays as it is written."""
    left, _, right = equation.replace("==", "=").partition("=")
    try:
        return Math(call("equals", parse(left, _CALCULUS), parse(right, _CALCULUS)))
    except InputError:
        return equation


def plain(cell: Cell) -> str:
    """`cell` without typesetting."""
    match cell:
        case Math(node, left):
            sides = map(to_text, node.args if node.op == "equals" else [node])
            return " = ".join([f"{left.args[0].name}_t" if isinstance(left, Node) else left, *sides] if left else sides)
        case Unit(text):
            return text
        case tuple():
            return "; ".join(map(plain, cell))
    return cell
