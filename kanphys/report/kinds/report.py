"""One report of many results."""

import sys

from kanphys.command import Session
from kanphys.files import write_atomic
from kanphys.report.output import print_json
from kanphys.report.render import render
from kanphys.report.summary import summary_rows
from kanphys.result import Result


def deliver(results: list[Result], session: Session) -> None:
    contents = {path: render(results, path.suffix.lower()) for path in session.outputs}
    for path, content in contents.items():
        write_atomic(path, content)
    if session.as_json:
        print_json("report", rows=summary_rows(results), files=[*map(str, contents)])
    elif not contents:
        sys.stdout.write(str(render(results, ".md")))
