"""`kanphys advise`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, Device, Json, Outputs, TimeLimit, deliver, running, tell, with_options
from kanphys.cli.table_options import Text, checked, data_options, option
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.tables.options import DataOptions
    from kanphys.tasks.advise.result import Advice, AdviseOptions
    from kanphys.tasks.advise.tree import Question

Flag = bool | None


@with_options(data_options)
def advise_options(
    options: "DataOptions",
    knowledge: Annotated[Text, option("none|partial|full", "How much of the physics is known.")] = None,
    model: Annotated[Text, option("FORMULA", "The known law, in the table's columns; it means full knowledge.")] = None,
    goal: Annotated[Text, option("formula|prediction", "What is wanted.")] = None,
    scarce: Annotated[Flag, typer.Option("--scarce/--plenty", help="Data is scarce. A table shows it.")] = None,
    continual: Annotated[Flag, typer.Option("--continual/--no-continual", help="Data keeps arriving.")] = None,
    peaks: Annotated[Flag, typer.Option("--peaks/--no-peaks", help="The peaks matter most.")] = None,
    time_limit: TimeLimit = None,
    threads: Annotated[int | None, option("N", "Cores for the quick comparison.  [default: 1]")] = None,
    device: Device = None,
) -> "AdviseOptions":
    given = dict(locals())

    from kanphys.tasks.advise.result import AdviseOptions

    # Here False is an answer, and not a flag that was left out.
    return checked(AdviseOptions, given).model_copy(update={"scarce": scarce, "continual": continual, "peaks": peaks})


@with_options(advise_options)
def advise(
    options: "AdviseOptions",
    source: Annotated[
        Text, typer.Argument(metavar="[SOURCE]", help="A table or a case, to test the advice on.")
    ] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Say which kind of model suits a job, why, and which command to run.

    With no answer among the options, it asks in a terminal. Otherwise it says what it assumed for the rest.

    \b
    Example:
      kanphys advise --goal prediction --scarce --peaks
    """
    from kanphys.tasks.advise import job as adviser
    from kanphys.tasks.advise.result import Answers

    subject = None
    if source is not None:
        from kanphys.tasks.compare.subject import load_subject

        subject = load_subject(source, options)
    images = () if subject else (".png", ".svg", ".pdf")
    check_outputs(
        outputs or [], [each for each in RESULT_SUFFIXES if each not in images], subject.files if subject else ()
    )
    unanswered = options.model is None and all(getattr(options, name) is None for name in Answers.model_fields)
    if unanswered and not as_json and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        options = adviser.interviewed(options, _ask, has_table=subject is not None)
    with running(options.time_limit) as clock:
        result = adviser.advise(options, subject, source, clock)
    deliver(result, outputs, as_json, show=_show)


def _ask(question: "Question") -> str:
    """The choice that the user types, or the start of it."""
    while True:
        typed = typer.prompt(f"{question.text} ({'/'.join(question.choices)})", question.usual, err=True)
        if len(meant := [each for each in question.choices if each.startswith(typed.strip().lower())]) == 1:
            return meant[0]
        tell(f"Type one of: {', '.join(question.choices)}")


def _show(result: "Advice", console: "Console") -> None:
    """The command comes last and unbroken, so that it can be copied."""
    from kanphys.report.printable import printable
    from kanphys.report.terminal_text import show_result

    show_result(result.model_copy(update={"command": ""}), console)
    console.print(f"\n{printable(result.command)}", soft_wrap=True)
