"""Text whose columns line up. Its names and cells may hold spaces, and a cell may be blank."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kanphys.errors import InputError
from kanphys.tables.formats.layout import SAMPLE_ROWS, Layout, is_comment
from kanphys.tables.numbers import looks_numeric

_MAX_WIDTH = 50_000
_WORD = re.compile(r'"[^"]*"|\S+')
_WORD_OR_STAMP = re.compile(r'"[^"]*"|\S+(?: +\d\d?:\d\d\S*(?: [AP]M)?)?')
_TWO_NUMBERS = re.compile(r"(?:^|\s)[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s+[-+]?[\d.,]+(?:[eE][-+]?\d+)?$")


@dataclass(frozen=True)
class _Field:
    start: int
    end: int


def with_tabs(text: str, header: int, layout: Layout, source: str, skipped: int) -> str | None:
    """`text` with tabs between its columns, or None if its spaces alone part every row as they part the `header`.

    The file has `skipped` more lines above it.
    """
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    data = [line for line in lines[layout.first :] if line.strip() and not is_comment(line.lstrip())]
    widths = {len(_WORD.findall(line)) if '"' in line else len(line.split()) for line in data}
    # Only its place tells which unit a short row of units lacks.
    is_even = len(widths) == 1 and len(layout.units) in (0, len(layout.names))
    if is_even and len(layout.names) in (0, *widths):
        return None
    if is_even and len(_WORD_OR_STAMP.findall(data[0])) == len(layout.names):
        tabbed = ["\t".join(_WORD_OR_STAMP.findall(line)) for line in lines[layout.first :]]
        heads = ["\t".join(row) for row in (layout.names, layout.units) if row]
        return "\n".join([*lines[:header], *[""] * (layout.first - header - len(heads)), *heads, *tabbed])
    lines[header] = re.sub("^#", " ", lines[header])
    return "\n".join(_by_place([line.expandtabs() for line in lines], header, layout.first, source, skipped))


def _by_place(lines: list[str], header: int, first: int, source: str, skipped: int) -> list[str]:
    data = [line for line in lines[first:] if line.strip() and not is_comment(line.lstrip())]
    sample = data[:: len(data) // SAMPLE_ROWS + 1]
    above = [line for line in lines[header:first] if line.strip("-=_ ")]
    fields = _joined(_fields([*above, *sample]), lines[header], sample)
    cuts = [0, *(_cut(left, right, sample) for left, right in pairwise(fields)), None]
    tabbed = lines[:header]
    for number, line in enumerate(lines[header:], header + 1):
        if not line.strip("-=_ ") or (number > first and is_comment(line.lstrip())):
            tabbed.append("")
            continue
        cells = [line[start:end] for start, end in pairwise(cuts)]
        is_split = any(left[-1:].strip() and right[:1].strip() for left, right in pairwise(cells))
        cells = [cell.strip() for cell in cells]
        if number > first and (is_split or any(" " in cell and _TWO_NUMBERS.search(cell) for cell in cells)):
            raise InputError(
                f"{source}, row {skipped + number}: its cells match the header neither in number nor in place. "
                "Separate them by commas or tabs, or write NaN for a missing value and names without spaces"
            )
        tabbed.append("\t".join(cells))
    return tabbed


def _fields(lines: list[str]) -> list[_Field]:
    """The runs of places at which some line has a character."""
    used = np.zeros(_MAX_WIDTH + 1, dtype=np.int8)
    for line in lines:
        letters = np.frombuffer(line[:_MAX_WIDTH].encode("utf-32-le"), np.uint32)
        used[: len(letters)] |= letters != ord(" ")
    edges = np.flatnonzero(np.diff(used, prepend=0)).tolist()
    return [_Field(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _cells(field: _Field, lines: list[str]) -> list[str]:
    return [cell for line in lines if (cell := line[field.start : field.end].strip())]


def _ends_flush(field: _Field, data: list[str]) -> bool:
    return all(line[field.end - 1 : field.end].strip() for line in data if line[field.start : field.end].strip())


def _cut(left: _Field, right: _Field, data: list[str]) -> int:
    """Where two fields part. A longer cell than any in `data` grows away from the end at which it is aligned."""
    return left.end if _ends_flush(left, data) else right.start


def _joined(fields: list[_Field], header: str, data: list[str]) -> list[_Field]:
    """`fields`, where a word without cells, or cells without a name, have joined the field that is one space away."""
    to_the_right = _ends_flush(fields[-1], data) and bool(_cells(fields[-1], data))
    joined: list[_Field] = []
    for field in reversed(fields) if to_the_right else fields:
        last = joined[-1] if joined else None
        if last and max(field.start, last.start) - min(field.end, last.end) == 1 and _belong(last, field, header, data):
            joined[-1] = _Field(min(field.start, last.start), max(field.end, last.end))
        else:
            joined.append(field)
    return sorted(joined, key=lambda field: field.start)


def _belong(one: _Field, other: _Field, header: str, data: list[str]) -> bool:
    cells = [_cells(field, data) for field in (one, other)]
    if not all(cells):
        return True
    if all(_cells(field, [header]) for field in (one, other)):
        return False
    # A date goes on with its time, and a label with its number, but a number ends its cell.
    return not looks_numeric(cells[other.start < one.start][0])
