"""Text files with one row a line: their encoding, their separator, the table among their blocks, and its cells."""

import csv
import io
import math
import re
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from kanphys.errors import InputError
from kanphys.tables.formats.aligned import with_tabs
from kanphys.tables.formats.grid import Grid, no_numbers, with_whole_numbers
from kanphys.tables.formats.layout import (
    DECLARATION,
    MIN_NUMBERS,
    SAMPLE_ROWS,
    Block,
    Layout,
    Row,
    find_layout,
    find_tables,
    is_break,
    is_comment,
    is_measured,
    is_value,
    largest,
)
from kanphys.tables.numbers import MISSING, marks_in
from kanphys.tables.options import PLAIN, TableOptions
from kanphys.tables.table import check_shape

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# Among numbers, a lone ° or ² would pass for a letter of almost any further code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb2312", "latin_1"]
# Read as Windows-1252, another code page gives rare signs, or accents in a row.
_GARBLED = re.compile(r"[^\0-\x7f\xa0°²³µ·±×€£®©™º–—‘’“”„äöüÄÖÜßéÉèêàâçñáíóúãõôåøæÅØÆ]|[À-ÿ]{3}")
_SAMPLE_BYTES, _TAIL_BYTES = 4_000_000, 20_000
# These spare most gaps between rows of data a closer look.
_GAP = re.compile(rb'\n(?:[ \t,;|"\r]*+\n)++(?=([ "]*+[-+.]?\d)?)')
_OPENS_WITH_DIGIT = re.compile(rb'[ "]*+[-+.]?\d')
_LATER_NUMBER = re.compile(rb'[\t,;|][ "]?[-+]?[\d.]++(?:["\t,;|\r]|$)')
# Between spaces, a date with its time is one cell, as is Deg C, and a unit in brackets stays with the name before it.
_CELL = re.compile(
    r'"[^"]*"|\d+[-/.]\d+[-/.]\d+ +\d\d?:\d\d\S*(?: [AP]M(?!\S))?|[Dd]eg [CFK](?!\S)'
    r"|\S+(?: +\[[^\]]*\](?!\S)| \([^)]*\)(?!\S))?"
)


def read_delimited(content: bytes, source: str, options: TableOptions = PLAIN) -> Grid:
    """The grid in a CSV, TSV or space-separated file."""
    try:
        if len(content) > _SAMPLE_BYTES:
            _check_size(content, source)
        content, is_garbled = _as_utf8(content, options.encoding, source)
        grid = _read(content, source, options)
    except csv.Error:
        raise InputError(f"{source} has a cell of more than 100,000 characters. Check its quotation marks") from None
    if not is_garbled:
        return grid
    fix = "give its code page with --encoding, such as cp1250, cp1251 or shift_jis"
    # Half of a Japanese or Chinese letter may be a bar, which then makes a name too many.
    if "text between bars" in grid.facts and grid.cells.iloc[:, len(grid.layout.names) - 1].isna().all():
        raise InputError(f"{source} is not in UTF-8, and its names do not match its columns: {fix}")
    return replace(grid, notes=(*grid.notes, f"{source} is not in UTF-8. If its names look garbled, {fix}"))


def _check_size(content: bytes, source: str) -> None:
    """Refuse a table that is too large before decoding copies it. Separators are the same in every code page."""
    lines = [line.decode("latin_1") for line in content[:_SAMPLE_BYTES].replace(b"\0", b"").splitlines()[:SAMPLE_ROWS]]
    rows, _ = _split_rows(lines, _separator_of(lines, source))
    check_shape(_count_rows(content), max(map(len, rows), default=0), source)


def _count_rows(content: bytes) -> int:
    return (content.count(b"\n") or content.count(b"\r")) - 1


def _as_utf8(content: bytes, encoding: str | None, source: str) -> tuple[bytes, bool]:
    """`content` without its byte order mark and the NULs with which loggers pad, and whether it may be garbled."""
    if not encoding and content.isascii() and b"\0" not in content:
        return content, False
    try:
        text, found = (content.decode(encoding, "replace"), None) if encoding else _text_in(content)
    except (LookupError, ValueError):
        raise InputError(f'--encoding "{encoding}" is not known. Give one like utf-8, cp1252 or gbk') from None
    if re.search(r"\x00[\x01-\x08]", text[:1000]):
        raise InputError(f"{source} is not a text table. Save it as CSV or xlsx")
    is_garbled = bool(found and not found.startswith("utf") and _GARBLED.search(text, 0, _SAMPLE_BYTES))
    return text.removeprefix("\ufeff").replace("\0", "").encode(errors="replace"), is_garbled


def _text_in(content: bytes) -> tuple[str, str]:
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = min(readings, key=lambda reading: not reading.encoding.startswith("utf"))
    return str(best), best.encoding


def _lines(content: bytes, start: int = 0) -> list[str]:
    """The first lines from `start` on."""
    stream = io.BytesIO(content)
    stream.seek(start)
    return list(islice(io.TextIOWrapper(stream, "utf-8", newline=""), SAMPLE_ROWS))


def _separator_of(lines: list[str], source: str) -> str:
    """The separator that gives the most numbers. Spaces serve only if no other does: dates and text hold them."""
    lines = [line for line in lines if re.search(r"\d", line) and not is_comment(line.lstrip())]
    splits = {mark: _split_rows(lines[len(lines) // 2 :][-40:], mark)[0] for mark in (*_SEPARATORS, " ")}
    check_shape(0, max((len(row) for mark in _SEPARATORS for row in splits[mark]), default=0), source)
    counts = {mark: _values_in(rows) for mark, rows in splits.items()}
    parting = [mark for mark in _SEPARATORS if 2 * sum(len(row) > 1 for row in splits[mark]) > len(splits[mark])]
    return max([mark for mark in parting if counts[mark]] or ["\t", " "], key=counts.__getitem__)


def _split_rows(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and for each the number of lines read up to its end: a quoted cell may span lines."""
    if separator == " ":
        return _split_at_spaces(lines), list(range(1, len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    read = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in read], [end for _, end in read]


def _split_at_spaces(lines: list[str]) -> list[Row]:
    """A line that starts to the right of the last line's first words has empty cells for them."""
    words = [line.split() if line.lstrip().startswith(("[", "(")) else _CELL.findall(line) for line in lines]
    last = next((line for line in reversed(lines) if line.strip()), "")
    ends = [cell.end() for cell in _CELL.finditer(last)]
    rows = []
    for line, row in zip(lines, words, strict=True):
        absent = bisect(ends, len(line) - len(line.lstrip())) if row else 0
        if line.startswith(" ") and not last.startswith(" ") and "  " not in line and row:
            absent = 1  # Single spaces part the cells, as commas would.
        rows.append([""] * min(absent, len(ends) - len(row)) + [cell.strip('"') for cell in row])
    return rows


def _values_in(rows: list[Row]) -> int:
    """How many cells are numbers or dates. Where several share a cell, the separator is wrong."""
    return sum(
        is_measured(cell) and not re.search(r"\d\s+\d{1,2}\b(?!:)|\s\s|\t", cell) for row in rows for cell in row
    )


def _read(content: bytes, source: str, options: TableOptions) -> Grid:
    """The grid of the largest table in `content`, or of the one that `options` name by its number."""
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    separator = _separator_of(_lines(content), source)
    if separator == " ":  # Long titles may have numbers between spaces too.
        closing = _separator_of(content[-_TAIL_BYTES:].decode(errors="ignore").splitlines()[1:][-20:], source)
        separator = closing if closing in ",;|" else separator
    edges = [0, *_breaks(content, separator, options), len(content)]
    blocks = (_block(content[start:stop], start, separator) for start, stop in pairwise(edges))
    tables = find_tables(blocks, options.missing) if len(edges) > 2 else []
    numbered = {str(at): table for at, table in enumerate((table for table in tables if table.rows > 1), 1)}
    if options.sheet is not None and options.sheet not in numbered:
        fix = f"Give --sheet a number up to {len(numbered)}" if len(numbered) > 1 else "Leave out --sheet"
        raise InputError(f'{source} is no workbook, and has no table "{options.sheet}". {fix}')
    if not tables:
        return _table(content, [], 0, separator, source, options)
    table = numbered[options.sheet] if options.sheet else largest(tables)
    above = content[: table.start]
    titles = _split_rows(_lines(above), separator)[0]
    grid = _table(content[table.start : table.stop], titles, len(above.splitlines()), separator, source, options)
    others = [at for at, other in numbered.items() if other is not table and other.numbers >= MIN_NUMBERS]
    note = f"{source} holds several tables. The largest was read; --sheet picks another by its number: "
    notes = (note + ", ".join(others[:10]),) if others and not options.sheet else ()
    return replace(grid, notes=notes, footer=_split_rows(_lines(content, table.stop), separator)[0])


def _breaks(content: bytes, separator: str, options: TableOptions) -> Iterator[int]:
    """Where the blocks after the first begin."""
    if content.startswith(b"#1") and (declared := list(re.finditer(DECLARATION.pattern.encode(), content))):
        yield from (match.start() for match in declared)
        return
    opening = None
    for gap in (gap for gap in _GAP.finditer(content) if gap[1] is None):
        start, stop = content.rfind(b"\n", 0, gap.start()) + 1, content.find(b"\n", gap.end())
        lines = content[start : gap.start()], content[gap.end() : stop if stop > 0 else None]
        # A block that opens like the last one goes on with its table.
        if lines[1] == opening or (_LATER_NUMBER.search(lines[1]) and not _OPENS_WITH_DIGIT.match(lines[0])):
            continue
        before, after = (_split_rows([line.decode().replace("\r", "")], separator)[0][0] for line in lines)
        if is_break(before, after, options.missing):
            opening = lines[1]
            yield gap.end()


def _block(content: bytes, start: int, separator: str) -> Block:
    rows = _split_rows(_lines(content), separator)[0]
    return Block(start, start + len(content), rows, max(content.count(b"\n"), len(rows)))


def _table(content: bytes, titles: list[Row], skipped: int, separator: str, source: str, options: TableOptions) -> Grid:
    """The grid of the one table in `content`. Above it the file has `skipped` lines, which begin with `titles`."""
    lines = _lines(content)
    rows, ends = _split_rows(lines, separator)
    width = max(map(len, rows), default=0)
    check_shape(_count_rows(content), width, source)
    found = find_layout(titles + rows, options.missing, len(titles))
    if found is None or found.first < len(titles):
        raise no_numbers(source, is_cut=len(lines) == SAMPLE_ROWS)
    layout = replace(found, first=found.first - len(titles))
    data = [row for row in rows[layout.first :] if row and not is_comment(row[0])]
    if not data:
        raise no_numbers(source)
    above = ends[layout.first - 1] if layout.first else 0
    layout = replace(layout, names=_names(layout.names, len(data[0]), separator, lines[above]))
    if separator == " ":
        header = max((at for at in range(layout.first) if rows[at] == found.names), default=layout.first)
        if tabbed := with_tabs(content.decode(), header, layout, source, skipped):
            return replace(_table(tabbed.encode(), titles, skipped, "\t", source, options), facts=("aligned text",))
        width = max(width, len(lines[above].split()))  # A date and its time are two columns here.
    marks = marks_in(data, separator, options.decimal)
    read = partial(_read_body, content, sum(len(line.encode()) for line in lines[:above]), separator, width)
    try:
        # Where a dot is in doubt, pandas is given a mark that no cell has, and leaves the numbers as text.
        cells = read(decimal=marks.decimal or ("\x1f" if marks.may_group_by_dots else "."), **_types(data, width))
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+), saw", str(error))
        if line is None:
            raise InputError(f"{source} has a quotation mark that is never closed. Remove or close it") from None
        raise _too_many_cells(source, skipped + above + int(line[1])) from None
    first = skipped + above + 1
    marked = tuple(first + row for row in _marked_rows(cells, read))
    cells.index = pd.RangeIndex(first, first + len(cells))
    _check_surplus(cells, layout, source)
    whole = [at for at in range(width) if all(re.fullmatch(r"-?\d*", row[at]) for row in data if at < len(row))]
    cells[whole] = cells[whole].apply(with_whole_numbers)
    return Grid(layout, cells, marks, marked=marked, facts=(f"text between {_SEPARATORS.get(separator, 'spaces')}",))


def _read_body(content: bytes, start: int, separator: str, width: int, **options: Any) -> pd.DataFrame:
    body = io.BytesIO(content)
    body.seek(start)
    return pd.read_csv(
        body,
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=options.get("usecols", range(width)),
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **options,
    )


def _types(sample: list[Row], width: int) -> dict[str, Any]:
    # Markers are named here so that their columns parse at full speed. In text, "None" or "NA" is a word.
    markers = {spelling(marker) for marker in MISSING for spelling in (str.lower, str.upper, str.title)} | {"NaN"}
    worded = {at for row in sample for at, cell in enumerate(row) if not is_value(cell) and cell.lower() not in MISSING}
    # A code such as 007 goes back out with its zeros, and a long one with all its digits.
    codes = {at: "string" for row in sample for at, cell in enumerate(row) if re.fullmatch(r"0\d+|\d{16,}", cell)}
    return {"dtype": codes, "na_values": {index: {""} if index in worded else markers for index in range(width)}}


def _marked_rows(cells: pd.DataFrame, read: Callable[..., pd.DataFrame]) -> list[int]:
    """The rows without values that are not blank, but hold markers such as NaN."""
    empty = cells.index[cells.isna().all(axis=1)]
    if empty.empty or len(empty) == len(cells):
        return []
    last = max(empty[-1], cells.index.difference(empty)[0])  # pandas cannot read blank lines alone.
    first = read(usecols=[0], dtype="string", nrows=last + 1, index_col=False)[0].reindex(empty)
    return empty[first.fillna("").str.strip() != ""].tolist()


def _names(names: Row, width: int, separator: str, first_line: str) -> Row:
    """`names` without the `#` or `Data:` that may open their line, for rows of `width` cells."""
    if separator == " " and len(names) == width + 1 and (names[0] == "#" or names[0].endswith(":")):
        return names[1:]
    if len(names) + 1 == width and first_line.startswith('"1"'):  # R gives its row numbers no name.
        return ["", *names]
    return [names[0].lstrip("# "), *names[1:]] if names else names


def _check_surplus(cells: pd.DataFrame, layout: Layout, source: str) -> None:
    surplus = cells.iloc[:, len(layout.names) :].dropna(how="all") if layout.names else cells.iloc[:0]
    rows = (row for row in surplus.index if not is_comment(str(cells.at[row, 0])))
    if (row := next(rows, None)) is not None:
        raise _too_many_cells(source, row)


def _too_many_cells(source: str, row: int) -> InputError:
    return InputError(
        f"{source}, row {row}, has more cells than the header has names. Name every column, "
        "and put quotes round any cell that holds the separator, such as a decimal comma"
    )
