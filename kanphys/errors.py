"""The two ways in which a job fails. Each message is complete: the CLI prints it as it is."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's file or options are at fault; the message names the place and the fix."""


class WorkError(RuntimeError):
    """The input was fine, but the work failed."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """' Did you mean "x"?' for the known name closest to `word`, or nothing."""
    names = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), names, n=1)
    return f' Did you mean "{names[close[0]]}"?' if close else ""
