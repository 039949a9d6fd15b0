"""Handing over a result on the command line: its files, its warnings, and its view or its JSON."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

from kanphys.files import write_atomic
from kanphys.report.kinds import view_of
from kanphys.report.printable import warn
from kanphys.report.render import render

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.command import Session
    from kanphys.result import Result


def console() -> Console:
    """A console on stdout that takes text as it is, so that `[m]` in a header is not read as markup."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def deliver(result: Result, session: Session) -> None:
    """Write the outputs of `session`, and print the warnings and `result`."""
    saved = [path for path in session.outputs if path.suffix.lower() == ".json"]
    # The result file comes first: a closed pipe or a plot that fails must not cost the work.
    for path in saved:
        write_atomic(path, result.to_json())
    try:
        warn(result.warnings)
        if session.as_json:
            sys.stdout.write(result.to_json())
        else:
            from kanphys.report.terminal_text import show_result

            getattr(view_of(result), "show", show_result)(result, console())
        sys.stdout.flush()
    finally:
        for path in session.outputs:
            if path not in saved:
                suffix = path.suffix.lower()
                write_atomic(path, session.content(suffix) if suffix in session.contents else render([result], suffix))


def write_contents(session: Session) -> None:
    """Write the outputs of a command that has no result to save."""
    for path in session.outputs:
        write_atomic(path, session.content(path.suffix))


def print_json(kind: str, **fields: Any) -> None:
    print(json.dumps({"format": 1, "kind": kind, **fields}))
