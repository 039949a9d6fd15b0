"""Write docs/cli.md from the commands' own help: python scripts/cli_reference.py"""

import textwrap
from collections import Counter
from pathlib import Path

import click

from kanphys.cli.main import app
from kanphys.tables.options import TableOptions

PAGE = Path(__file__).parent.parent / "docs" / "cli.md"
WIDTH = 118
INTRODUCTION = """\
# Commands

This page is each command's `--help`, with shared options listed once. `python scripts/cli_reference.py` writes it.
An option marked `*` may be repeated, and a default stands in brackets.

- Results go to stdout, and progress and warnings to stderr.
- Nothing is written unless `-o` asks for it. Paths are checked before the work starts, a file is written whole or
  not at all, and an input is never overwritten.
- The same input and `--seed` give the same answer, unless `--time-limit` ends the work.
- The exit code is 0 when done, 1 if the work failed or its output was cut off, 2 for bad input, and 130 after Ctrl-C.
  The first Ctrl-C prints and saves the best result so far; a second one aborts.
"""

# An option as click lists it: its flags with their value, and its help.
Record = tuple[str, str]


def reference() -> str:
    root = click.Context(app, info_name="kanphys", terminal_width=WIDTH, **app.context_settings)
    commands = {name: app.get_command(root, name) for name in app.list_commands(root)}
    options = {name: records(command.params, root) for name, command in commands.items()}
    options["batch"] = [record for record in options["batch"] if record not in options["fit"]]
    for_tables = records([one for one in commands["fit"].params if one.name in TableOptions.model_fields], root)
    uses = Counter(record for listed in options.values() for record in listed if record not in for_tables)
    shared = [record for record, count in uses.most_common() if count > 1]
    sections = []
    for name, command in commands.items():
        own = [record for record in options[name] if uses[record] == 1]
        others = [f"`{flags.split()[0].rstrip(',')}`" for flags, text in options[name] if (flags, text) in shared]
        others += ["those for [tables](#options-for-tables)"] * (for_tables[0] in options[name])
        others += ["those of [`fit`](#fit)"] * (name == "batch")
        sections.append(section(command, own, others, root))
    return "\n".join(
        [
            INTRODUCTION,
            *sections,
            f"## Shared options\n\n```text\n{listing(shared, root)}```\n",
            f"## Options for tables\n\n```text\n{listing(for_tables, root)}```\n",
        ]
    )


def section(command: click.Command, own: list[Record], others: list[str], root: click.Context) -> str:
    description, _, examples = (command.help or "").partition("\b\nExample:\n")
    rows = [*command.arguments, *own]
    body = textwrap.dedent(examples).strip() + "\n" + ("\n" + listing(rows, root) if rows else "")
    summary, also = (
        textwrap.fill(" ".join(text.split()), WIDTH, break_on_hyphens=False)
        for text in (description, f"[Shared](#shared-options): {', '.join(others)}.")
    )
    return f"## {command.name}\n\n{summary}\n\n```text\n{body}```\n\n{also}\n"


def records(parameters: list[click.Parameter], root: click.Context) -> list[Record]:
    return [parameter.get_help_record(root) for parameter in parameters if isinstance(parameter, click.Option)]


def listing(options: list[Record], root: click.Context) -> str:
    formatter = root.make_formatter()
    formatter.write_dl(
        [
            (flags + "*" * (" Repeatable." in text), text.replace(" Repeatable.", "").replace(" [default: ", "["))
            for flags, text in options
        ],
        col_max=34,
    )
    return formatter.getvalue()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
