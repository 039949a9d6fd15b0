"""Advice on the kind of model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kanphys.report.document import Table, fact_table
from kanphys.report.kinds import compare
from kanphys.report.printable import printable
from kanphys.report.terminal_text import show_result
from kanphys.tasks.advise.result import Advice

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel

_VERDICTS = {True: "the table backs this", False: "the table contradicts this", None: "the table shows"}


def show(result: Advice, console: Console) -> None:
    """The command comes last and unbroken, so that it can be copied."""
    show_result(result.model_copy(update={"command": ""}), console)
    console.print(f"\n{printable(result.command)}", soft_wrap=True)


def headline(result: Advice) -> str:
    contradicted = result.evidence is not None and result.evidence.backs is False
    simulated = result.evidence is not None and result.evidence.comparison.data.simulated
    return (
        "simulated data; " * simulated
        + f"use {result.title}"
        + ", says the decision tree, but the table does not bear it out" * contradicted
    )


def tables(result: Advice) -> list[Table]:
    evidence = result.evidence
    facts = [
        ("because", result.reason),
        ("assumed", "; ".join(result.assumed)),
        *([(_VERDICTS[evidence.backs], evidence.finding)] if evidence else []),
        ("run", result.command),
        ("note", result.hint),
    ]
    return [*(compare.study_tables(evidence.comparison) if evidence else []), fact_table("Advice", facts)]


def panels(result: Advice) -> list[Panel]:
    return compare.panels(result.evidence.comparison) if result.evidence else []
