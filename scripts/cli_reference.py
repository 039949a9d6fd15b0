"""Write docs/cli.md from the commands' own help: python scripts/cli_reference.py"""

from pathlib import Path

import click

from kanphys.cli.main import app
from kanphys.tables.options import TableOptions

PAGE = Path(__file__).parent.parent / "docs" / "cli.md"
WIDTH = 110
INTRODUCTION = """\
# Command reference

This page is each command's `--help`, with shared options listed once. `python scripts/cli_reference.py` writes it.

- Results go to stdout, and progress and warnings to stderr. `--json` prints one JSON object and nothing else.
- Nothing is written unless `-o` asks for it. Paths are checked before the work starts, a file is written whole or
  not at all, and an input is never overwritten.
- The same input and `--seed` give the same answer, unless `--time-limit` ends the work.
- The exit code is 0 when done, 1 if the work failed, 2 for bad input, and 130 after Ctrl-C. The first Ctrl-C still
  prints and saves the best result so far.
"""


def reference() -> str:
    root = click.Context(app, info_name="kanphys", terminal_width=WIDTH, **app.context_settings)
    index, sections = ["| command | job |", "|---|---|"], []
    of_fit = app.get_command(root, "fit").params
    for_tables = [option for option in of_fit if option.name in TableOptions.model_fields]
    for name in app.list_commands(root):
        command = app.get_command(root, name)
        shared, link = (of_fit, "of [`fit`](#fit)") if name == "batch" else (for_tables, "[for tables](#tables)")
        records = {option.get_help_record(root) for option in shared} - {None}
        own = [option for option in command.params if option.get_help_record(root) not in records]
        note = ""
        if name == "batch" or len(command.params) - len(own) == len(records):
            command.params, note = own, f"\nIt also takes the options {link}.\n"
        text = command.get_help(click.Context(command, root, name))
        index.append(f"| [`{name}`](#{name}) | {command.short_help} |")
        sections.append(f"## {name}\n\n```text\n{text}\n```\n{note}")
    listing = root.make_formatter()
    listing.write_dl([record for option in for_tables if (record := option.get_help_record(root))])
    return "\n".join([INTRODUCTION, *index, "", *sections, f"## Tables\n\n```text\n{listing.getvalue()}```\n"])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
