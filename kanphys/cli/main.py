"""The `kanphys` command: its subcommands, their progress, and how failures become one line and an exit code."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from kanphys import __version__
from kanphys.errors import InputError, WorkError, suggestion
from kanphys.report.printable import printable, tell
from kanphys.tasks import command_named, help_texts

if TYPE_CHECKING:
    from kanphys.clock import Progress
    from kanphys.command import Command

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
# Time limits include start-up. Up to here the interpreter has only computed, so its CPU time is its age.
STARTED = time.monotonic() - time.process_time()


class Tasks(click.Group):
    """Only the command that runs is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(help_texts())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if (task := command_named(cmd_name)) is None:
            raise click.UsageError(f'there is no command "{cmd_name}".{suggestion(cmd_name, help_texts())}')
        from kanphys.cli.parameters import Subcommand

        return Subcommand(task, partial(_execute, task))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, text.partition("\n")[0]) for name, text in help_texts().items()])


@click.group(cls=Tasks, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="kanphys %(version)s", help="Print the version and exit.")
@click.pass_context
def app(context: click.Context) -> None:
    """Short physical laws from tables of measurements, and solutions of PDEs. Try: kanphys fit case2"""
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        try:
            with app.make_context("kanphys", list(arguments)) as context:
                code = app.invoke(context)
        except click.exceptions.Exit:  # After --help or --version.
            code = 0
        sys.stdout.flush()
    except click.ClickException as error:
        message = error.format_message().rstrip(".")
        return _failed(f"{message}{'' if message.endswith('?') else '.'} See --help", BAD_INPUT)
    except InputError as error:
        return _failed(str(error), BAD_INPUT)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:  # The reader (`| head`) has left.
        return FAILED
    except MemoryError:
        return _failed("out of memory. Use fewer rows or columns", FAILED)
    except (WorkError, OSError) as error:
        return _failed(str(error), FAILED)
    return code or 0


def _failed(message: str, code: int) -> int:
    tell(f"error: {message}")
    return code


def _execute(task: "Command[Any]", given: dict[str, Any]) -> int:
    from kanphys.command import Session
    from kanphys.report.output import deliver

    outputs, as_json = given.pop("outputs", ()), given.pop("as_json", False)
    attended = not as_json and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    with _progress_on_stderr() as progress:
        session = Session(STARTED, progress, tell, _ask if attended else None, True, outputs, as_json)
        outcome = task.execute(given, session)
    view = import_module(f"kanphys.report.kinds.{task.__name__}")
    getattr(view, "deliver", deliver)(outcome, session)
    if getattr(outcome, "stopped", None) == "interrupted":
        return INTERRUPTED
    return FAILED if getattr(outcome, "failure", None) else 0


@contextmanager
def _progress_on_stderr() -> Iterator[Callable[["Progress"], None]]:
    """A terminal gets one line that is rewritten in place; a log gets a line for each new stage."""
    live, stages = sys.stderr.isatty(), set[str]()

    def draw(line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{printable(line)[:width]:{width}}\r", end="", file=sys.stderr, flush=True)

    def report(progress: "Progress") -> None:
        line = f"{time.monotonic() - STARTED:5.1f} s  {progress.stage}  {progress.best}".rstrip()
        if live:
            draw(line)
        elif progress.stage not in stages:
            tell(line)
        stages.add(progress.stage)

    try:
        yield report
    finally:
        if live and stages:
            draw("")


def _ask(question: str, choices: Sequence[str], usual: str) -> str:
    """The choice that the user types, or the start of it."""
    while True:
        typed = click.prompt(f"{question} ({'/'.join(choices)})", usual, err=True)
        if len(meant := [choice for choice in choices if choice.startswith(typed.strip().lower())]) == 1:
            return meant[0]
        tell(f"Type one of: {', '.join(choices)}")
