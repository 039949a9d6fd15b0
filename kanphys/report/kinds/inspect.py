"""What was read from a table."""

from kanphys.command import Session
from kanphys.report.output import console, write_contents
from kanphys.report.printable import warn
from kanphys.report.terminal_tables import show_summary
from kanphys.tables.summary import Summary


def deliver(summary: Summary, session: Session) -> None:
    write_contents(session)
    warn(summary.warnings)
    if session.as_json:
        print(summary.model_dump_json(indent=1))
    else:
        show_summary(summary, console())
