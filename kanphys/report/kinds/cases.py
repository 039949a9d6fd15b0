"""The built-in cases."""

from pathlib import Path

from kanphys.command import Session
from kanphys.report.output import console, print_json
from kanphys.report.printable import printable
from kanphys.report.terminal_text import text_table


def deliver(cases: list[dict[str, str]], session: Session) -> None:
    if session.as_json:
        print_json("cases", cases=cases)
        return
    rows = [(case["name"], case["command"], case["description"]) for case in cases]
    console().print(text_table(("name", "command", "what it is"), rows))
    print(printable(f"Their files, to copy and edit, are in {Path(cases[0]['file']).parent}"))
