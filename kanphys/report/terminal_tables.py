"""What was read from a table, in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Console

from kanphys.report.printable import printable
from kanphys.report.terminal_text import text_table
from kanphys.tables.time.timeline import duration_text

if TYPE_CHECKING:
    from kanphys.tables.summary import Summary, TimeSummary


def show_summary(summary: Summary, console: Console) -> None:
    console.print(printable(f"{summary.source}: {summary.rows:,} rows, {len(summary.columns)} columns"), soft_wrap=True)
    if summary.read:
        console.print(printable(f"read as: {'; '.join(summary.read)}"), soft_wrap=True)
    console.print(printable(_time(summary.time)), end="\n\n", soft_wrap=True)
    rows = [
        (each.header, each.symbol, each.type, each.unit or "", _end(each.min), _end(each.max), f"{each.missing:,}")
        for each in summary.columns
    ]
    console.print(text_table(("column", "symbol", "type", "unit", "min", "max", "missing"), rows, right=(4, 5, 6)))


def _end(value: float | str | None) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value or ""


def _time(time: TimeSummary | None) -> str:
    if time is None:
        return "not a time series (--time or --step makes it one)"
    facts = ["irregular steps"]
    if time.step:
        step = duration_text(time.step_seconds) if time.step_seconds else f"{time.step:.4g}"
        facts = [f"step {step}", f"{time.gaps:,} gap{'s' * (time.gaps != 1)}"]
    if time.repeats:
        facts.append(f"{time.repeats:,} repeated time{'s' * (time.repeats != 1)}")
    return f'a time series in {time.symbol}, "{time.meaning}": {", ".join(facts)}'
