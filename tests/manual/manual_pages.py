"""The fenced blocks of the manual, and the command lines in them.

A block in `sh` or `python` is run. One with `title="NAME"` is written to that file. One in `console` cannot run here,
for want of the user's data, a cluster or minutes, so its `$ kanphys` lines are only checked against the options.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import click

from kanphys.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = {name: app.get_command(click.Context(app), name) for name in app.list_commands(click.Context(app))}
PROGRAMS = ("kanphys", "./run")


@dataclass(frozen=True)
class Block:
    language: str
    title: str
    text: str


@dataclass(frozen=True)
class Pipeline:
    """Each of `commands` reads what the one before printed. The last one prints to the file `output`, if named."""

    commands: list[list[str]]
    output: str | None


def blocks(page):
    fences = re.findall(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', page.read_text(encoding="utf-8"), re.M | re.S)
    return [Block(*fence) for fence in fences]


def pipelines(text):
    for line in text.replace("\\\n", " ").splitlines():
        words, output, commands = shlex.split(line, comments=True), None, [[]]
        if words[-2:-1] == [">"]:
            *words, _, output = words
        for word in words:
            commands.append([]) if word == "|" else commands[-1].append(word)
        if words:
            yield Pipeline(commands, output)


def check_options(words):
    """Raise if a `kanphys` command line has an unknown option, or lacks an argument."""
    _, name, *arguments = words
    if not name.startswith("-") and "--help" not in arguments:
        COMMANDS[name].make_context(name, arguments)
