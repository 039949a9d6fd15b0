"""Users' text for the terminal and for labels."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress


def printable(text: str) -> str:
    """`text` on one line, with control characters escaped so that a header cannot steer the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1] for char in text)


def without_unit(header: str) -> str:
    return re.sub(r"\s*\[[^\[\]]*\]$", "", header)


def tell(message: str) -> None:
    """One line on stderr. A log that takes no more must not cost the work."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        tell(f"warning: {message}")
