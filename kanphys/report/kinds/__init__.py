"""One view for each command, in a module that has the command's name.

A command that has a `Result` needs the functions of `View`. It may add `equations(result)`, a list of `Math` for
reports to typeset, and `show(result, console)` for a layout of its own in the terminal. Any other command has
`deliver(outcome, session)`, which writes its files and prints it.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from kanphys.report.document import Table
    from kanphys.report.plots.panels import Panel
    from kanphys.result import Result


class View(Protocol):
    """The terminal, pages, documents and images are all made from these."""

    def headline(self, result: Any) -> str:
        """The outcome in one line."""

    def tables(self, result: Any) -> list[Table]: ...

    def panels(self, result: Any) -> list[Panel]: ...


def view_of(result: Result) -> View:
    return cast(View, import_module(f"{__name__}.{result.kind}"))
