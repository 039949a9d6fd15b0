"""What the commands share: common options, progress, Ctrl-C, and handing over a result."""

from __future__ import annotations

import functools
import inspect
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kanphys.cli import STARTED
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError
from kanphys.files import write_atomic
from kanphys.report.printable import printable

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Console

    from kanphys.result import Result

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
RESULT_SUFFIXES = (".json", ".tex", ".html", ".md", ".png", ".svg", ".pdf")
ROW_SUFFIXES = (".csv", ".xlsx")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write this file; the suffix picks the format. Repeatable."),
]
Pick = Annotated[int | None, typer.Option(metavar="N", help="Use formula N of the front, not the chosen one.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Seed of every random choice.  [default: 0]")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Wall time, start-up included, in place of the work budget.")
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="Cores to use.  [default: all]")]
Device = Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="Where networks train.  [default: auto]")]


def tell(message: str) -> None:
    """One line on stderr. A log that takes no more must not cost the work."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"warning: {message}")


def console() -> Console:
    """A console on stdout that takes text as it is, so that `[m]` in a header is not read as markup."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def assignments(texts: Iterable[str] | None, option: str, example: str) -> dict[str, str]:
    """Repeated `NAME=VALUE` arguments of `option` as a mapping."""
    pairs = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise InputError(f'cannot read {option} "{text}". Write it as {option} {example}')
        pairs[name] = value
    return pairs


def with_options(
    reader: Callable[..., Any], parameter: str = "options"
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the parameters of `reader` in place of its `parameter`, which gets what `reader` returns.

    The command may itself be a reader.
    """
    shared = inspect.signature(reader).parameters

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def wrapper(**given: Any) -> Any:
            options = reader(**{name: given.pop(name) for name in shared})
            return command(**{parameter: options}, **given)

        own = inspect.signature(command).parameters
        merged = [each for name in own for each in (shared.values() if name == parameter else [own[name]])]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in merged]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate


@contextmanager
def running(limit: float | None = None) -> Iterator[Clock]:
    """A clock that counts from the start of the process, shows progress on stderr, and takes Ctrl-C.

    A terminal gets one line that is rewritten in place; a log gets a line for each new stage.
    """
    live, stages = sys.stderr.isatty(), set[str]()

    def draw(line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{printable(line)[:width]:{width}}\r", end="", file=sys.stderr, flush=True)

    def report(progress: Progress) -> None:
        line = f"{clock.elapsed():5.1f} s  {progress.stage}  {progress.best}".rstrip()
        if live:
            draw(line)
        elif progress.stage not in stages:
            stages.add(progress.stage)
            tell(line)

    clock = Clock(limit, STARTED, report)
    try:
        with clock.catching_interrupts():
            yield clock
    finally:
        if live:
            draw("")


def deliver(
    result: Result,
    outputs: list[Path] | None,
    as_json: bool,
    show: Callable[[Any, Console], None] | None = None,
    rows: Callable[[], DataFrame] | None = None,
) -> None:
    """Print the warnings and `result`, write the `outputs`, and exit with 130 if the work was interrupted.

    `show` replaces the usual view in the terminal. `rows` makes the table for an output with one of `ROW_SUFFIXES`.
    """
    from kanphys.tasks.store import save, to_json

    saved = [path for path in outputs or [] if path.suffix.lower() == ".json"]
    # The result file comes first: a closed pipe or a plot that fails must not cost the work.
    for path in saved:
        save(result, path)
    try:
        warn(result.warnings)
        if as_json:
            sys.stdout.write(to_json(result))
        else:
            from kanphys.report.terminal_text import show_result

            (show or show_result)(result, console())
        sys.stdout.flush()
    finally:
        for path in outputs or []:
            if path not in saved:
                write_atomic(path, _content(result, path.suffix.lower(), rows))
    if result.stopped == "interrupted":
        raise typer.Exit(INTERRUPTED)


def _content(result: Result, suffix: str, rows: Callable[[], DataFrame] | None) -> str | bytes:
    if rows and suffix in ROW_SUFFIXES:
        from kanphys.tables.write import table_file

        return table_file(rows(), suffix)
    from kanphys.report.render import render

    return render([result], suffix)
