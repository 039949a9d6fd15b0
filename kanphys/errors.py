"""The two ways in which a job fails. Each message is complete: the CLI prints it as it is."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """The user's file or options are at fault; the message names the place and the fix."""


class WorkError(RuntimeError):
    """The input was fine, but the work failed."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' for the known name closest to `word`, or nothing."""
    names = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), names, n=1)
    return f' Did you mean "{names[close[0]]}"?' if close else ""


def first_problem(error: "ValidationError") -> str:
    """The first complaint of a pydantic model as `field: what is wrong`."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, problem["loc"]))
    return (f"{place}: " if place else "") + message[0].lower() + message[1:]
