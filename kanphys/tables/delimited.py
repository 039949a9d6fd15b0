"""Text files with one row a line: their separator, their layout and their cells."""

import csv
import io
import math
import re
from itertools import islice

import pandas as pd
from charset_normalizer import from_bytes

from kanphys.errors import InputError
from kanphys.tables.grid import Grid, check_width, no_numbers
from kanphys.tables.layout import SAMPLE_ROWS, Layout, Row, find_layout, is_comment, is_measured, is_value
from kanphys.tables.numbers import MISSING, decimal_mark

_SEPARATORS = ("\t", ";", "|", ",")
# In order of preference. Numbers with a lone ° or ² are too little text to tell other code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_SAMPLE_BYTES = 4_000_000


def read_delimited(content: bytes, source: str) -> Grid:
    """The grid in a CSV, TSV or space-separated file."""
    content = _as_utf8(content, source)
    lines = list(islice(io.TextIOWrapper(io.BytesIO(content[:_SAMPLE_BYTES]), "utf-8", "ignore", ""), SAMPLE_ROWS))
    try:
        separator = _separator([line for line in lines if line.strip()])
        rows, ends = _rows(lines, separator)
    except csv.Error:
        raise InputError(f"{source} has a cell of more than 100,000 characters. Check its quotation marks") from None
    check_width(width := max(map(len, rows), default=0), source)
    if rows and rows[0][:1] == ["TOA5"]:
        rows[0] = []
    layout = find_layout(rows)
    if layout is None:
        raise no_numbers(source)
    data = [row for row in rows[layout.first :] if row and not is_comment(row[0])]
    layout = _without_label(layout, len(data[0]))
    decimal = decimal_mark(cell for row in data for cell in row if "," in cell or "." in cell)
    skipped = ends[layout.first - 1] if layout.first else 0
    body = io.BytesIO(content)
    body.seek(sum(len(line.encode()) for line in lines[:skipped]))
    try:
        cells = _read_body(body, separator, decimal or ".", data, width)
    except pd.errors.ParserError as error:
        found = re.search(r"in line (\d+), saw", str(error))
        if found is None:
            raise InputError(f"{source} has a quotation mark that is never closed. Remove or close it") from None
        raise _too_many_cells(source, skipped + int(found[1])) from None
    cells.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(cells))
    if lines[0].lstrip('"').startswith("TOA5"):  # Campbell loggers write these for a value out of range.
        cells = cells.mask(cells.isin([-7999, 7999]))
    _check_surplus(cells, layout, source)
    commas_only = separator == ";" and any("," in cell for row in data for cell in row if is_value(cell))
    return Grid(layout, cells, decimal or ("," if commas_only else None))


def _as_utf8(content: bytes, source: str) -> bytes:
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if decoded is None or b"\0\0" in decoded.output()[:_SAMPLE_BYTES]:
        raise InputError(f"{source} is not a text table. Save it as CSV in UTF-8, or as xlsx")
    return decoded.output()


def _read_body(body: io.BytesIO, separator: str, decimal: str, sample: list[Row], width: int) -> pd.DataFrame:
    # Markers are named here so that their columns parse at full speed. In text, "None" or "NA" is a word.
    markers = {spelling(marker) for marker in MISSING for spelling in (str.lower, str.upper, str.title)} | {"NaN"}
    worded = {at for row in sample for at, cell in enumerate(row) if not is_value(cell) and cell.lower() not in MISSING}
    # A code such as 007 goes back out with its zeros.
    padded = {at: "string" for row in sample for at, cell in enumerate(row) if re.fullmatch(r"0\d+", cell)}
    return pd.read_csv(
        body,
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        dtype=padded,
        decimal=decimal,
        keep_default_na=False,
        na_values={index: {""} if index in worded else markers for index in range(width)},
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )


def _separator(lines: list[str]) -> str:
    """The separator that gives the most numbers. Spaces serve only if no other does: dates and text hold them."""
    splits = {each: _rows(lines[len(lines) // 2 :][-40:], each)[0] for each in (*_SEPARATORS, " ")}
    counts = {each: _values_in(rows) for each, rows in splits.items()}
    present = [
        each for each in _SEPARATORS if counts[each] and 2 * sum(len(r) > 1 for r in splits[each]) > len(splits[each])
    ]
    return max(present or ["\t", " "], key=counts.__getitem__)


def _rows(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and for each the number of lines read up to its end: a quoted cell may span lines."""
    if separator == " ":  # A unit in brackets stays with the name before it.
        pattern = re.compile(r'"[^"]*"|\S+(?: +\[[^\]]*\](?!\S)| \([^)]*\)(?!\S))?')
        rows = [line.split() if line.lstrip().startswith(("[", "(")) else pattern.findall(line) for line in lines]
        return [[cell.strip('"') for cell in row] for row in rows], list(range(1, len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    read = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in read], [end for _, end in read]


def _values_in(rows: list[Row]) -> int:
    """How many cells are numbers or dates. Where several share a cell, the separator is wrong."""
    return sum(
        is_measured(cell) and not re.search(r"\d\s+\d{1,2}\b(?!:)|\s\s|\t", cell) for row in rows for cell in row
    )


def _without_label(layout: Layout, width: int) -> Layout:
    """`layout` without the `#` or `Data:` that may open the header's line."""
    names = layout.names
    if len(names) == width + 1 and (names[0] == "#" or names[0].endswith(":")):
        return Layout(names[1:], layout.units, layout.first)
    if names and names[0].startswith("#"):
        return Layout([names[0].lstrip("# "), *names[1:]], layout.units, layout.first)
    return layout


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
