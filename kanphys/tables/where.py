"""Conditions on rows, read through Python's `ast` with an allow-list."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from kanphys.arrays import Indices, Mask
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import symbols
from kanphys.formula.units import describe
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Table
from kanphys.tables.time.dates import parse_times
from kanphys.tables.time.stamps import looks_like_time
from kanphys.tables.time.timing import add_time
from kanphys.tables.variables import Variables

MAX_LENGTH = 1000

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_WORDS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "=": "==", "<>": "!=", "^": "**"}
_WORDS |= {"≤": "<=", "≥": ">=", "AND": "and", "OR": "or", "NOT": "not", "and": "and", "or": "or", "not": "not"}
_NAME = r"(?<![\w.])[^\W\d]\w*(?!\w|\s*\()"
_TOKEN = re.compile(rf"""'[^']*'|"[^"]*"|`[^`]*`|\b(?:AND|OR|NOT)\b|{_NAME}|[<>!=]=|<>|&&?|\|\|?|[=^≤≥]""")


def kept(table: Table, options: TableOptions) -> Table:
    """The rows of `table` that --where keeps."""
    if not options.where:
        return table
    variables = Variables(table)
    add_time(variables, options.time, options.final_step)
    return table.take(kept_rows(options.where, variables))


def kept_rows(condition: str | None, variables: Variables) -> Indices:
    """The rows that --where keeps, and all rows without it."""
    table = variables.table
    rows = np.flatnonzero(rows_where(condition, variables)) if condition else np.arange(table.rows)
    if len(rows) == 0:
        raise InputError(f'no row of {table.source} meets --where "{condition}". Loosen it')
    return rows


def rows_where(condition: str, variables: Variables) -> Mask:
    """The rows for which `condition` holds. It never holds where a value that it compares is missing."""
    with _reading(condition):
        holds = _holds(_parsed(condition, variables.symbol_of), variables, wanted=True)
    return holds & np.ones(variables.table.rows, dtype=bool)


def conditions_on_one_name(condition: str) -> list[tuple[str, str]]:
    """The parts of `condition` that must all hold and use one name each: that name, and the part with `_` for it."""
    names: dict[str, str] = {}
    with _reading(condition):
        tree = _parsed(condition, lambda name: names.setdefault(name, f"_{len(names)}"))
        found, parts = [], [tree]
        for part in parts:
            used = [node for node in ast.walk(part) if isinstance(node, ast.Name)]
            if isinstance(part, ast.BoolOp) and isinstance(part.op, ast.And):
                parts += part.values
            elif len(alike := {node.id for node in used}) == 1 and alike <= set(names.values()):
                name = list(names)[int(used[0].id[1:])]
                for node in used:
                    node.id = "_"
                found.append((name, ast.unparse(part)))
    return found


def rows_by_column(condition: str, table: Table, symbol: str) -> Mask:
    """The rows for which a `condition` holds that has `_` for the column `symbol`."""
    with _reading(condition.replace("_", symbol, 1)):
        return _holds(_parsed(condition, lambda _: symbol), Variables(table), wanted=True)


def _parsed(condition: str, symbol_of: Callable[[str], str]) -> ast.expr:
    if len(condition) > MAX_LENGTH:
        raise InputError(f"--where is longer than {MAX_LENGTH:,} characters. Shorten it")

    def rename(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "`" or (token.isidentifier() and token not in _WORDS and token != "pi"):
            # Spaces keep it from running into a number beside it.
            return f" {symbol_of(token.strip('`'))} "
        return _WORDS.get(token, token)

    source = _TOKEN.sub(rename, condition).strip()
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, mode="eval").body


@contextmanager
def _reading(condition: str) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, UnicodeError, RecursionError, MemoryError):
        raise InputError(
            f'cannot read --where "{condition}". Write comparisons joined by and, or and not, like "t > 3600 and '
            "room == 'B'\", with dates in quotes and awkward headers in `backticks`"
        ) from None


def _holds(node: ast.expr, variables: Variables, *, wanted: bool) -> Mask:
    """The rows where `node` is known to be `wanted`."""
    match node:
        case ast.BoolOp(op=op, values=parts):
            join = np.logical_and if isinstance(op, ast.And) == wanted else np.logical_or
            return reduce(join, [_holds(part, variables, wanted=wanted) for part in parts])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _holds(operand, variables, wanted=not wanted)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _COMPARISONS for op in ops):
            links = []
            for test, first, second in zip(ops, [left, *others], others, strict=False):
                _check_units(first, second, variables)
                a, b = _side(first, second, variables), _side(second, first, variables)
                links.append((_COMPARISONS[type(test)](a, b) == wanted) & (a == a) & (b == b))
            return reduce(np.logical_and if wanted else np.logical_or, links)
    raise SyntaxError


def _side(node: ast.expr, other: ast.expr, variables: Variables) -> Any:
    """One side of a comparison. Quoted text is compared with a column's dates, or else with its text."""
    table = variables.table
    name, quoted = (other, node) if _is_quoted(node) else (node, other)
    if not _is_quoted(quoted):
        formula = parse(ast.unparse(node))
        columns = (table.find(used) for used in symbols(formula))
        if any(column and column.cells.kind == "date" for column in columns):
            raise SyntaxError
        return evaluate(formula, {used: variables.values(used) for used in symbols(formula)})
    column = table.find(name.id) if isinstance(name, ast.Name) else None
    if column is None or column.cells.kind == "number":
        raise SyntaxError
    text = str(ast.literal_eval(quoted)).strip()
    if column.cells.kind == "text":
        return text if node is quoted else table.text(column).to_numpy(str)
    moment = parse_times(pd.Series([text], dtype="string")) if looks_like_time(text) else None
    if moment is None or moment.problem or moment.yearless or np.isnan(moment.values[0]):
        raise InputError(f'--where cannot read "{text}" as a date. Write it like 2024-01-31 or 2024-01-31 15:30')
    if (moment.kind == "date") != (column.cells.kind == "date"):
        fix = "Compare the hour, as in hour >= 12.5" if column.cells.kind == "date" else "Compare it with a number"
        raise InputError(f'--where cannot compare the column "{column.header}" with "{text}". {fix}')
    table.checked(column)
    if moment.utc_offset is not None and column.cells.utc_offset is not None:
        return moment.values[0] - moment.utc_offset if node is quoted else column.values - column.cells.utc_offset
    return moment.written[0] if node is quoted else column.cells.written


def _check_units(first: ast.expr, second: ast.expr, variables: Variables) -> None:
    """Two columns are compared by their numbers, so they must not be one quantity in two units."""
    if isinstance(first, ast.Name) and isinstance(second, ast.Name) and "pi" not in (first.id, second.id):
        one, other = variables.get(first.id).unit, variables.get(second.id).unit
        if one and other and one != other and describe(one).dimensions == describe(other).dimensions:
            raise InputError(
                f"--where compares {first.id} in {one} with {second.id} in {other}. Write the conversion into it"
            )


def _is_quoted(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
