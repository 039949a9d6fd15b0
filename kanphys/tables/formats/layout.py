"""Where a file's tables lie, and where the names, the units and the data lie among a table's first rows."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from kanphys.formula.units import is_unit
from kanphys.tables.numbers import MISSING, looks_numeric
from kanphys.tables.time.stamps import looks_like_time

Row = list[str]

# Titles and notes above the table must end well within this many rows.
SAMPLE_ROWS = 400
# A sheet or a block with fewer numbers holds facts about a table, and no warning names it.
MIN_NUMBERS = 10
# So does a block in which a smaller share of the rows is free of words where the numbers stand.
_CLEAN_SHARE = 0.75
# The fence comes along when a table is copied from a web page.
COMMENTS = ("#", "```")

_STATISTICS = {"avg", "min", "max", "smp", "tot", "std", "wvc", "tmx", "tmn", "mean", "sum", "average", "total"}
# Modelica declares each matrix of a file like `double tab1(6,2)`.
DECLARATION = re.compile(r"(?:double|float) +\w+ *\( *\d+[ ,]+\d+ *\)")
# As units these are the year, the tonne and the siemens.
_MOSTLY_NAMES = ("a", "t", "S")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?[^\d\s.,;|][^\s,;|]{0,8}")


@dataclass(frozen=True)
class Layout:
    """The `names` and `units` as written (empty lists if there are none), and the index of the `first` data row.

    `titles` are the rows above the names. A logger may write the `statistics` that it took, such as Avg.
    """

    names: Row
    units: Row
    first: int
    titles: list[Row] = field(default_factory=list)
    statistics: Row = field(default_factory=list)

    def title(self, label: str) -> Row | None:
        """The first of the titles that opens with `label`, in any case."""
        return next((row for row in self.titles if row and row[0].upper().startswith(label.upper())), None)


@dataclass(frozen=True)
class Block:
    """A file's part from `start` to `stop`, counted in bytes or rows. It has `length` rows, which begin with `rows`."""

    start: int
    stop: int
    rows: list[Row]
    length: int


@dataclass(frozen=True)
class Extent:
    """A table among a file's blocks, with about so many `numbers` in its `rows` of data."""

    start: int
    stop: int
    rows: int
    numbers: float


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_like_time(cell)


def is_comment(cell: str) -> bool:
    """Whether a row that opens with `cell` is a comment. `#1` is a label, but `#10. Text` an item of a list."""
    return cell.startswith(COMMENTS) and not re.match(r"#\d++(?!\. )", cell) and cell.lower() not in MISSING


def is_break(before: Row, after: Row, missing: Collection[str]) -> bool:
    """Whether a block ends at the empty row between these two.

    Values come before it. After it come words alone, or a label where the last row opened with a value.
    """
    codes = MISSING | {code.lower() for code in missing}
    words = [cell.lower() not in codes and not is_measured(cell) for cell in after]
    if not any(words) or is_comment(after[0]) or not any(map(is_value, before)):
        return False
    return not any(map(is_measured, after)) or (words[0] and is_value(before[0]))


def find_tables(blocks: Iterable[Block], missing: Collection[str]) -> list[Extent]:
    """The tables in `blocks`. One goes on in a block that repeats its header, or has its columns and no header."""
    tables: list[Extent] = []
    headers: dict[tuple[str, ...], int] = {}
    last_columns = None
    for block in blocks:
        if (layout := find_layout(block.rows, missing)) is None:
            continue
        columns = _value_columns(block.rows)
        rows, numbers = _size(block.rows[layout.first :], columns, block.length - layout.first)
        names = tuple(filter(None, layout.names))
        is_remark = len(set(names)) < 2 and not any(map(any, layout.titles))  # Such as "Run 2", or ERR in every cell.
        at = len(tables) - 1 if is_remark and columns == last_columns else headers.get(names) if names else None
        if at is None:
            headers[names] = len(tables)
            tables.append(Extent(block.start, block.stop, rows, numbers))
        else:
            tables[at] = Extent(tables[at].start, block.stop, tables[at].rows + rows, tables[at].numbers + numbers)
        last_columns = columns
    return tables


def _size(sample: list[Row], columns: list[int], length: int) -> tuple[int, float]:
    """The rows and the numbers in `length` rows like those of `sample`. Prose with some numbers in it has no rows."""
    filled = [_cells(row, columns) for row in sample if any(row)]
    clean = [row for row in filled if all(is_measured(cell) or cell.lower() in MISSING for cell in row)]
    scale = length / len(sample)
    return round(scale * len(clean)) if len(clean) > _CLEAN_SHARE * len(filled) else 0, scale * numbers_in(clean)


def largest(tables: list[Extent]) -> Extent:
    """Of equal ones the last, as facts about a table come before it."""
    return max(reversed(tables), key=lambda table: table.numbers)


def numbers_in(rows: list[Row]) -> int:
    return sum(is_measured(cell) for row in rows for cell in row)


def find_layout(rows: list[Row], missing: Collection[str] = (), start: int = 0) -> Layout | None:
    """The layout of the table in `rows` from `start` on, or None if no column holds numbers.

    `missing` are the user's codes for no value.
    """
    labels = [row[0].upper() if row else "" for row in rows]
    # An EPW file has no names, and LabVIEW's settings are rows of numbers as wide as its data.
    for opening, closing in (("LOCATION", "DATA PERIODS"), ("***END_OF_HEADER***", "X_VALUE")):
        if opening in labels and closing in labels and any(map(any, rows[labels.index(closing) + 1 :])):
            last = labels.index(closing)
            return Layout(rows[last] if closing == "X_VALUE" else [], [], last + 1, rows[:last])
    titled = (at + 1 for at, row in enumerate(rows) if labels[at] == "TOA5" or DECLARATION.match(" ".join(row)))
    start = next((below for below in titled if below > start), start)
    if start and DECLARATION.match(" ".join(rows[start - 1])):  # Modelica's comments need not name the columns.
        width = len(next((row for row in rows[start:] if row and not is_comment(row[0])), []))
        while start < len(rows) and len(rows[start]) > width + 1 and is_comment(rows[start][0]):
            start += 1
    codes = {code.lower() for code in missing if not is_value(code)}
    below = [
        ["" if cell.lower() in codes else cell for cell in row] if codes and any(map(is_value, row)) else row
        for row in rows[start:]
    ]
    layout = _layout(below)
    return layout and replace(layout, first=start + layout.first, titles=rows[:start] + layout.titles)


def _layout(rows: list[Row]) -> Layout | None:
    """The header is found from below: it is the nearest row above the data that holds neither units nor a
    logger's statistics. Whatever lies above it is a title.
    """
    columns = _value_columns(rows)
    # Where the data are bare numbers, a cell such as 5cm is a name.
    has_units = any(is_measured(cell) and not is_value(cell) for row in rows[1:][-3:] for cell in _cells(row, columns))
    accepts = is_measured if has_units else is_value
    # A few facts above the header, such as the year of each month, have no dates where the data have.
    times = [index for index in columns if _holds_times(rows, index)]
    first = next((index for index, row in enumerate(rows) if _is_data(row, columns, times, accepts)), None)
    if first is None:
        return None
    above = [index for index in range(first) if any(rows[index])]
    # The column of times may lack a name, and so may pandas' index.
    named = [index for index in columns if not looks_like_time(_cells(rows[first], [index])[0])] or columns
    top = next((index for index in above if _is_header(rows[index], named)), first)
    while len(above) > 1 and (
        _has_only_holes(rows[above[-1]], columns, accepts)
        or (top < above[-1] and _is_partly_data(rows[above[-1]], columns))
    ):
        first = above.pop()
    while above and _is_remark(rows[above[-1]], columns):
        above.pop()
    units: Row = []
    statistics: Row = []
    spacing = 1 if any(map(any, rows[first + 1 :: 2])) else 2  # Some programs leave every other line empty.
    while above:
        row = rows[index := above.pop()]
        if not any(_is_header(rows[higher], named) for higher in above[-3:]):
            return Layout(row, units, first, rows[:index], statistics)
        if index - above[-1] <= spacing and _is_units(row) and _is_header(rows[above[-1]], named):
            units = [_unbracketed(cell) for cell in row]
        elif any(map(looks_numeric, _cells(row, columns))) and not units:
            first = index  # A data row with text in it.
        elif _is_statistics(row):
            statistics = row
        elif not all(cell.lower() in MISSING for cell in row):
            return Layout(row, units, first, rows[:index], statistics)
    return Layout([], units, first, rows[:first])


def _holds_times(rows: list[Row], column: int) -> bool:
    """Whether the last cells of `column` are all dates or times."""
    last = [row[column] for row in rows if column < len(row) and row[column]][-3:]
    return all(looks_like_time(cell) and not looks_numeric(cell) for cell in last)


def _value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates, judged near the end of the sample to be below any title."""
    filled = [row for row in rows if any(row) and not is_comment(row[0])]
    last = next((index for index in reversed(range(len(filled))) if any(map(is_measured, filled[index]))), -1)
    tail = filled[max(last - max(min(last // 8, 50), 2), min(last, 1)) : last + 1] if last >= 0 else []
    votes: dict[int, int] = {}
    for row in (row for row in tail if any(map(is_measured, row))):
        for index, cell in enumerate(row):
            votes[index] = votes.get(index, 0) + (1 if is_measured(cell) else 0 if cell.lower() in MISSING else -1)
    return [index for index, vote in votes.items() if vote > 0]


def is_measured(cell: str) -> bool:
    """Whether `cell` is a value, perhaps with its unit beside it."""
    return is_value(cell) or bool(_WITH_UNIT.fullmatch(cell) and not cell.startswith("1/"))


def _cells(row: Row, columns: list[int]) -> Row:
    return [row[index] if index < len(row) else "" for index in columns]


def _is_data(row: Row, columns: list[int], times: list[int], accepts: Callable[[str], bool]) -> bool:
    present = [cell for cell in _cells(row, columns) if cell.lower() not in MISSING]
    is_timed = not any(cell.isdigit() for cell in _cells(row, times))
    return 2 * len(present) > len(columns) and is_timed and all(map(accepts, present)) and not is_comment(row[0])


def _has_only_holes(row: Row, columns: list[int], accepts: Callable[[str], bool]) -> bool:
    """Whether `row` would be data but for its missing values, as when a sensor starts late."""
    fits = all(cell.lower() in MISSING or accepts(cell) for cell in _cells(row, columns))
    return fits and not is_comment(row[0]) and not _is_units(row)


def _is_partly_data(row: Row, columns: list[int]) -> bool:
    """Whether `row` is data with some text in it, as when a sensor reports a fault."""
    cells = _cells(row, columns)
    return 2 * sum(map(is_value, cells)) >= len(cells) and not is_comment(row[0]) and not _is_units(row)


def _is_remark(row: Row, columns: list[int]) -> bool:
    """A comment between the header and the data, or a rule such as ----. A header may itself start with #."""
    is_rule = all(re.fullmatch(r"(:?[-=_]{3,}:?)?", cell) for cell in row)
    return is_rule or (is_comment(row[0]) and sum(map(bool, row)) < len(columns))


def _is_header(row: Row, columns: list[int]) -> bool:
    """Whether `row` names the `columns`, of which the first may lack a name."""
    names = [cell for cell in _cells(row, columns) if cell and not is_value(cell)]
    return len(names) >= max(len(columns) - (columns[0] == 0 and not row[0]), 1)


def _unbracketed(cell: str) -> str:
    match = re.fullmatch(r"\[(.*)\]|\(([^()]*(?:\([^()]*\)[^()]*)*)\)", cell)
    return (match[1] or match[2] or "").strip() if match else cell


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    if any(is_value(cell) and cell != "1" for cell in cells) or _is_statistics(row):
        return False
    if {"Month", "Day"} <= set(cells):
        return False
    if "1" in cells and not any(is_unit(_unbracketed(cell)) for cell in cells if cell != "1" and cell not in MISSING):
        return False
    likely = [cell for cell in cells if cell not in _MOSTLY_NAMES]
    known = sum(cell.startswith("[") or cell == "RN" or is_unit(_unbracketed(cell)) for cell in likely)
    return 2 * known >= len(cells)


def _is_statistics(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(cell.lower() in _STATISTICS and cell != "min" for cell in cells) > len(cells)
