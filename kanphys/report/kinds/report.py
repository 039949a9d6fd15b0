"""One report of many results."""

import sys

from kanphys.command import Session
from kanphys.files import write_atomic
from kanphys.report.outline import summary_rows
from kanphys.report.output import print_json
from kanphys.report.render import render, render_panel, render_summary
from kanphys.tasks.report import Report


def deliver(report: Report, session: Session) -> None:
    contents = {path: _content(report, path.suffix.lower()) for path in session.outputs}
    for path, content in contents.items():
        write_atomic(path, content)
    if session.as_json:
        print_json("report", rows=summary_rows(report.results), files=[*map(str, contents)])
    elif not contents:
        sys.stdout.write(str(_content(report, ".md")))


def _content(report: Report, suffix: str) -> str | bytes:
    if report.options.panel is not None:
        return render_panel(report.results, suffix, report.options.panel, report.options.width)
    return (render_summary if report.options.summary else render)(report.results, suffix)
