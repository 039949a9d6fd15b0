"""Options, declared once. A field with an `Option` is a command-line option, a keyword in Python and a key in files.

    class WallOptions(Options):
        period: Annotated[str, Option("The period of the ISO 13786 figures.", "DURATION")] = "24h"

The field's type says the rest: a `bool` is a flag, a `Literal` lists its choices, a tuple or a dict is repeatable.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from kanphys.errors import InputError, first_problem, suggestion


@dataclass(frozen=True)
class Option:
    """How an option appears on the command line.

    `flag` is needed where it is not the name with dashes, and `default` where the value does not speak for itself.
    """

    help: str
    metavar: str | None = None
    flag: str | None = None
    default: str | None = None


@dataclass(frozen=True)
class Argument:
    """A command's positional argument. One whose `metavar` ends in dots takes several values."""

    help: str
    metavar: str


class Options(BaseModel):
    """Only what the user gave is set, so that a case file or a saved result keeps its own values for the rest."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


Model = TypeVar("Model", bound=BaseModel)


def declared(model: type[BaseModel]) -> dict[str, Option]:
    """The fields of `model` that users can set."""
    fields = model.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Option)}


def flag_of(model: type[BaseModel], name: str) -> str:
    return (declared(model)[name].flag or f"--{name.replace('_', '-')}").partition("/")[0]


def checked(model: type[Model], given: Mapping[str, Any], typed: bool = False) -> Model:
    """The options that a user has `given`, in Python or `typed` on the command line. None stands for the default."""
    refuse_unknown(given, declared(model), "there is no option")
    values = {name: value for name, value in given.items() if value is not None}
    for option, value in values.items():
        # Only a file's name may hold such bytes. No result could be saved with them.
        if declared(model)[option].metavar != "FILE" and _has_stray_bytes(value):
            raise InputError(f"{flag_of(model, option) if typed else option} is not valid UTF-8. Type it again")
    try:
        return model.model_validate(values, context={"typed": typed})
    except ValidationError as error:
        problem = error.errors()[0]
        if not typed or not problem["loc"]:
            raise InputError(first_problem(error)) from None
        name, *entry = problem["loc"]
        # The place in a list says less than the item.
        item = [str(problem["input"] if isinstance(key, int) else key) for key in entry[:1]]
        message = first_problem(error).removeprefix(".".join(map(str, problem["loc"])))
        flag = flag_of(model, str(name))
        raise InputError(" ".join([flag, *item]) + message.replace("Write it as", f"Write it as {flag}")) from None


def _has_stray_bytes(value: Any) -> bool:
    """Whether a text in `value` has a lone surrogate, which is how Python passes on a byte of another encoding."""
    if isinstance(value, dict | list | tuple):
        return any(map(_has_stray_bytes, value.items() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(re.search("[\ud800-\udfff]", value))


def refuse_unknown(given: Mapping[str, Any], known: type[BaseModel] | Collection[str], complaint: str) -> None:
    """Refuse the first key that is not among the `known` names, or fields, and suggest the closest."""
    names = list(known.model_fields if isinstance(known, type) else known)
    if unknown := next((key for key in given if key not in names), None):
        raise InputError(f'{complaint} "{unknown}".{suggestion(unknown, names)} The known ones are: {", ".join(names)}')


def split_items(text: str) -> list[str]:
    """The items between commas. A comma in brackets belongs to its header, as in `T (in, mean)`."""
    items = re.findall(r"(?:\([^()]*\)|\[[^\[\]]*\]|[^,])+", text)
    return [item.strip() for item in items if item.strip()]


def _as_list(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [str(item) if hasattr(item, "__fspath__") else item for item in value]
    return [str(value)] if isinstance(value, str | int | float) or hasattr(value, "__fspath__") else value


def _as_items(value: Any, info: ValidationInfo) -> Any:
    if info.context and info.context["typed"]:
        return [item for text in value for item in split_items(text)]
    return split_items(value) if isinstance(value, str) else _as_list(value)


def pairs(example: str, commas: bool = False) -> BeforeValidator:
    """Lets a dict be written as `NAME=VALUE` texts, such as the `example`. With `commas`, a text may hold several."""

    def read(value: Any) -> Any:
        texts = [value] if isinstance(value, str) else value
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            return value
        mapping = {}
        for text in split_items(",".join(texts)) if commas else texts:
            name, _, setting = (part.strip() for part in text.rpartition("="))
            if not name or not setting:
                raise ValueError(f'cannot read "{text}". Write it as {example}')
            mapping[name] = setting
        return mapping

    return BeforeValidator(read)


# One text holds several `Items` between commas, but only one of `Texts`, which may have commas of their own.
COMMA_SEPARATED = BeforeValidator(_as_items)
Items = Annotated[tuple[str, ...], COMMA_SEPARATED]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Cores = Annotated[int, Field(ge=1, le=1024)]

# The options that several commands share.
Seed = Annotated[int, Option("Seed of every random choice."), Field(ge=0)]
TimeLimit = Annotated[
    float | None, Option("Wall time, start-up included, in place of the work budget.", "SECONDS"), Field(gt=0)
]
Threads = Annotated[Cores | None, Option("Cores to use.", default="all")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option("Where networks train.")]
Jobs = Annotated[Cores | None, Option("Runs at a time.", default="cores / threads")]
Scheduler = Annotated[str | None, Option("Run on this Dask cluster.", "ADDRESS")]
Force = Annotated[bool, Option("Replace a file that this command did not write.")]
Pick = Annotated[int | None, Option("Use formula N of the front, not the chosen one.")]
