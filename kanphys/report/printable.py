"""Users' text for the terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control characters escaped so that a header cannot steer the terminal."""
    return "".join(each if each.isprintable() else " " if each.isspace() else ascii(each)[1:-1] for each in text)
