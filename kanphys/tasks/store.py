"""Result files: plain JSON, read back with every field checked."""

import json
import sys
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from kanphys import __version__
from kanphys.errors import InputError, first_problem
from kanphys.tasks import command_named

FORMAT = 1
MAX_BYTES = 64 * 2**20
# In memory a list or an object takes fifty times its two brackets.
MAX_BRACKETS = 500_000


def load(source: str | Path, kinds: Collection[str] | None = None) -> Any:
    """The result that `save` or `-o result.json` wrote to `source`, of one of `kinds` if given; `-` is stdin."""
    if str(source) == "-":
        return from_json(sys.stdin.buffer.read(MAX_BYTES + 1), "the standard input", kinds)
    try:
        with open(source, "rb") as file:
            return from_json(file.read(MAX_BYTES + 1), str(source), kinds)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}. Name a result saved with -o result.json") from None


def from_json(content: str | bytes, name: str, kinds: Collection[str] | None = None) -> Any:
    """The result in `content`, which messages call `name`."""
    fields = _fields(content, name)
    command = command_named(fields["kind"])
    if command is None or command.result is None:
        raise _foreign(name)
    if kinds is not None and fields["kind"] not in kinds:
        raise wrong_kind(name, fields["kind"], kinds)
    try:
        return resolve_name(command.result).read(fields)
    except ValidationError as error:
        problem = first_problem(error)
    except UnicodeError:
        problem = "it holds a broken character"
    raise InputError(f"{name} is damaged: {problem}. Run the command that made it again")


def wrong_kind(name: str, kind: str, kinds: Collection[str]) -> InputError:
    return InputError(f"{name} is a result of {kind}. Name a result of {' or '.join(kinds)}")


def _foreign(name: str) -> InputError:
    return InputError(f"{name} is not a result of kanphys. Save one with -o result.json")


def _fields(content: str | bytes, name: str) -> dict[str, Any]:
    foreign = _foreign(name)
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES // 2**20} MB, which no result is. Name a saved result")
    raw = content.encode() if isinstance(content, str) else content
    if raw.count(b"[") + raw.count(b"{") > MAX_BRACKETS:
        raise foreign
    try:
        fields = json.loads(content, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        if error.doc.strip()[:1] not in ("{", ""):
            raise foreign from None
        raise InputError(f"{name} is cut off or damaged: its JSON is not complete. Save the result again") from None
    except (ValueError, RecursionError):
        raise foreign from None
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise foreign
    if fields["format"] > FORMAT:
        raise InputError(
            f"{name} has the newer format {fields['format']}, and kanphys {__version__} reads format {FORMAT}. "
            "Upgrade kanphys"
        )
    if not isinstance(fields.get("kind"), str):
        raise foreign
    return fields
