"""Result files: plain JSON, read back with every field checked."""

import json
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kanphys import __version__
from kanphys.errors import InputError, first_problem
from kanphys.files import write_atomic

# Each kind's module, and its class. Only the kind that is read is imported.
KINDS = {
    "fit": ("tasks.fit.result", "FitResult"),
    "solve": ("walls.layered.solution", "AnySolution"),
    "ablate": ("tasks.ablate.result", "Ablation"),
    "wall": ("tasks.wall.result", "WallResult"),
    "uvalue": ("tasks.uvalue.result", "UValueResult"),
    "compare": ("tasks.compare.result", "Comparison"),
    "train": ("tasks.train.result", "TrainResult"),
    "advise": ("tasks.advise.result", "Advice"),
}
FORMAT = 1
MAX_BYTES = 64 * 2**20
# In memory a list or an object takes fifty times its two brackets.
MAX_BRACKETS = 500_000


def to_json(result: BaseModel) -> str:
    """One JSON object on one line, with null for every figure that is not finite."""
    return result.model_dump_json() + "\n"


def save(result: BaseModel, path: Path) -> None:
    write_atomic(path, to_json(result))


def load(source: str | Path, kinds: Collection[str] = KINDS) -> Any:
    """The result in the file `source`, which has to be of one of `kinds`; `-` reads the standard input."""
    if str(source) == "-":
        return from_json(sys.stdin.buffer.read(MAX_BYTES + 1), "the standard input", kinds)
    try:
        with open(source, "rb") as file:
            return from_json(file.read(MAX_BYTES + 1), str(source), kinds)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}. Name a result saved with -o result.json") from None


def from_json(content: str | bytes, name: str, kinds: Collection[str] = KINDS) -> Any:
    """The result in `content`, which messages call `name`."""
    fields = _fields(content, name)
    if fields["kind"] not in kinds:
        raise InputError(f"{name} is a result of {fields['kind']}. Name a result of {' or '.join(kinds)}")
    module, model = KINDS[fields["kind"]]
    try:
        return getattr(import_module(f"kanphys.{module}"), model).model_validate(fields)
    except ValidationError as error:
        problem = first_problem(error)
    except UnicodeError:
        problem = "it holds a broken character"
    raise InputError(f"{name} is damaged: {problem}. Run the command that made it again")


def _fields(content: str | bytes, name: str) -> dict[str, Any]:
    foreign = InputError(f"{name} is not a result of kanphys. Save one with -o result.json")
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
    if not isinstance(fields.get("kind"), str) or fields["kind"] not in KINDS:
        raise foreign
    return fields
