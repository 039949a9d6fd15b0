"""Case files: where the built-in ones are, and what a case file says."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from kanphys.errors import InputError, first_problem, suggestion
from kanphys.files import read_bytes
from kanphys.options import refuse_unknown
from kanphys.tasks.cases.published import Published

MAX_BYTES = 1_000_000


class PublishedTable(BaseModel):
    """The published file behind a case: its `target`, and each part of its `date` as a column or a number."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str
    date: dict[Literal["year", "month", "day", "hour", "minute"], int | str]

    @field_validator("date")
    @classmethod
    def _has_a_day(cls, date: dict[str, int | str]) -> dict[str, int | str]:
        if not {"year", "month", "day"} <= set(date):
            raise ValueError("a date needs a year, a month and a day")
        return date


class Case(BaseModel):
    """A case file. Its data are a `table`, by a path relative to the file, or come from a `model`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    description: str = ""
    command: Literal["fit", "compare", "identify"] = "fit"
    table: str | None = None
    model: str | None = None
    noise: float = 0.0
    parameters: dict[str, float] = {}
    fit: dict[str, Any] = {}
    identify: dict[str, Any] = {}
    published: Published | None = None
    published_table: PublishedTable | None = None
    problem: dict[str, Any] | None = None


def builtin_cases() -> dict[str, Path]:
    """The file of each built-in case and PDE problem by name, the cases first."""
    package = Path(__file__).parents[2]
    folder = package / "cases" if (package / "cases").is_dir() else package.parent / "cases"
    paths = sorted(folder.glob("*.toml"), key=lambda path: (not path.stem.startswith("case"), path.stem))
    return {path.stem: path for path in paths}


def list_cases() -> list[dict[str, str]]:
    """Each built-in file's name, description and path, and the command that runs it."""
    documents = {path: read_toml(path) for path in builtin_cases().values()}
    return [
        {
            "name": path.stem,
            "command": command_of(document),
            "description": document.get("description", ""),
            "file": str(path),
        }
        for path, document in documents.items()
    ]


def command_of(document: Mapping[str, Any]) -> str:
    """The command that a TOML file is meant for."""
    if document.keys() & {"equation", "equations"}:
        return "solve"
    if "wall" in document:
        return "wall"
    return str(document.get("command") or ("identify" if "identify" in document and "fit" not in document else "fit"))


def case_path(source: str | Path) -> Path | None:
    """The TOML file that `source` names, or None if it names a table. A built-in name never names a table."""
    builtin, path = builtin_cases(), Path(source)
    if (name := str(source).replace("*", "star")) in builtin:
        return builtin[name]
    if not path.suffix and not path.exists():
        raise InputError(
            f'there is no case or file "{source}".{suggestion(str(source), builtin)} '
            f"The built-in cases are: {', '.join(builtin)}"
        )
    return path if path.suffix.lower() == ".toml" else None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_bytes(path, MAX_BYTES).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8, as TOML must be. Save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line") from None
    except RecursionError:
        raise InputError(f"{path} nests its brackets too deeply. Simplify it") from None


def read_case(path: Path, settings: Mapping[str, float | str] | None = None) -> Case:
    """The case in `path`, with `settings` in place of some of its parameters, or of its `noise`."""
    document = read_toml(path)
    if command_of(document) == "solve":
        raise InputError(f"{path.stem} is a PDE problem, and has no table. Run: kanphys solve {path.stem}")
    if "wall" in document:
        raise InputError(f"{path.stem} is a wall, and has no table. Give it to: kanphys wall")
    refuse_unknown(document, Case, f"{path} has the unknown key")
    try:
        case = Case.model_validate(document)
        changed = dict(settings or {})
        noise = changed.pop("noise", case.noise)
        if unknown := next((name for name in changed if name not in case.parameters), None):
            known = f"Its parameters are: {', '.join(case.parameters)}" if case.parameters else "It has none"
            raise InputError(f'{path.stem} has no parameter "{unknown}".{suggestion(unknown, case.parameters)} {known}')
        case = Case.model_validate({**document, "noise": noise, "parameters": {**case.parameters, **changed}})
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
    if (case.table is None) == (case.model is None):
        raise InputError(f'{path} must say where its data come from. Give either table = "FILE" or model = "NAME"')
    if not 0 <= case.noise <= 1000 or (case.table and case.noise):
        raise InputError(f"{path.stem}: noise is a share of the target's spread, like 0.01, for a model's data only")
    return case
