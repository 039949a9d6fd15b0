"""What was read from a table."""

from rich.console import Console

from kanphys.command import Session
from kanphys.report.output import console, write_contents
from kanphys.report.printable import printable, warn
from kanphys.report.terminal_text import text_table
from kanphys.tables.summary import ColumnSummary, Summary, TimeSummary
from kanphys.tables.time.timeline import step_text


def deliver(summary: Summary, session: Session) -> None:
    write_contents(session)
    warn(summary.warnings)
    if session.as_json:
        print(summary.model_dump_json(indent=1))
    else:
        _show(summary, console())


def _show(summary: Summary, terminal: Console) -> None:
    lines = [f"{summary.source}: {summary.rows:,} rows, {len(summary.columns)} columns"]
    lines += [f"read as: {'; '.join(summary.read)}"] if summary.read else []
    for line in (*lines, _time(summary.time), ""):
        terminal.print(printable(line), soft_wrap=True)
    header = ("column", "symbol", "type", "unit", "min", "max", "missing")
    terminal.print(text_table(header, [_row(column) for column in summary.columns], right=(4, 5, 6)))


def _row(column: ColumnSummary) -> tuple[str, ...]:
    """In a time series, the type of a column of numbers is what resampling takes it for."""
    kind = (column.nature or column.type) if column.type == "number" else column.type
    ends = (f"{end:.6g}" if isinstance(end, float) else end or "" for end in (column.min, column.max))
    return column.header, column.symbol, kind, column.unit or "", *ends, f"{column.missing:,}"


def _time(time: TimeSummary | None) -> str:
    if time is None:
        return "not a time series (--time or --step makes it one)"
    facts = ["irregular steps"]
    if time.step:
        step = step_text(time.step_seconds) if time.step_seconds else f"{time.step:.4g}"
        facts = [f"step {step}", f"{time.gaps:,} gap{'s' * (time.gaps != 1)}"]
    if time.repeats:
        facts.append(f"{time.repeats:,} repeated time{'s' * (time.repeats != 1)}")
    what = f"{time.series:,} time series, one for each {time.series_by}," if time.series > 1 else "a time series"
    return f'{what} in {time.symbol}, "{time.meaning}": {", ".join(facts)}'
