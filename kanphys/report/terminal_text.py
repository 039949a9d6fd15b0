"""Text and tables in the terminal, for any kind of result."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from kanphys.report import document
from kanphys.report.document import plain
from kanphys.report.kinds import view_of
from kanphys.report.printable import printable

if TYPE_CHECKING:
    from kanphys.result import Result


def show_result(result: Result, console: Console) -> None:
    view = view_of(result)
    console.print(Text(printable(f"{result.name}: {view.headline(result)}"), style="bold"), soft_wrap=True)
    show_tables(view.tables(result), console)


def show_tables(tables: Iterable[document.Table], console: Console) -> None:
    for table in tables:
        rows = [[plain(cell) for cell in row] for row in table.rows]
        section(console, table.title, text_table(table.headers, rows, table.numeric))
        for note in table.notes:
            console.print(Padding(Text(printable(note)), (0, 0, 0, 2), expand=False))


def section(console: Console, title: str, body: RenderableType) -> None:
    console.print(Text(f"\n{printable(title)}", style="bold"))
    console.print(Padding(body, (0, 0, 0, 2), expand=False))


def text_table(headers: Sequence[str] | None, rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Table:
    table = Table(box=None, pad_edge=False, show_header=headers is not None, header_style="dim")
    for index, header in enumerate(headers or ("", "")):
        table.add_column(Text(printable(header)), justify="right" if index in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
