"""A case's data set."""

import sys

from kanphys.command import Session
from kanphys.report.output import print_json, write_contents
from kanphys.tasks.cases.source import Source


def deliver(source: Source, session: Session) -> None:
    frame = source.table.frame
    write_contents(session)
    for path in session.outputs:
        session.tell(f"wrote {len(frame):,} rows to {path}")
    if session.as_json:
        print_json("generate", case=source.name, rows=len(frame), columns=frame.to_dict("list"))
    elif not session.outputs:
        sys.stdout.buffer.write(session.content(".csv"))
