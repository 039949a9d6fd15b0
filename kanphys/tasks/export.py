"""Write a law as LaTeX, Python, Excel, C, Modelica or EnergyPlus EMS.

Example:
  kanphys export law.json --to python
  kanphys export law.json -o law.xlsx
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from kanphys.command import Session, command
from kanphys.errors import InputError, suggestion
from kanphys.files import check_replaceable, expand
from kanphys.options import Argument, Force, Option, Options, Pick
from kanphys.tasks.store import load

SUFFIXES = {
    "latex": (".tex",),
    "python": (".py",),
    "excel": (".xlsx",),
    "c": (".c", ".h"),
    "modelica": (".mo",),
    "energyplus": (".idf",),
}
FORMATS = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}
# A user's whole model has the suffix of the snippet that is meant for it, so it is easily named by mistake.
MODEL_FILES = {"modelica": ".mo", "energyplus": ".idf"}


class ExportOptions(Options):
    to: Annotated[str | None, Option(f"One of {', '.join(SUFFIXES)}.", "FORMAT", default="by the suffix of -o")] = None
    pick: Pick = None
    front: Annotated[bool, Option("LaTeX: the whole front as a table.")] = False
    document: Annotated[bool, Option("LaTeX: a whole document, ready to compile.")] = False
    width: Annotated[
        float | None,
        Option("LaTeX: break the equation for a column so wide.", "MM", default="a page"),
        Field(ge=60, le=300),
    ] = None
    force: Force = False


@dataclass(frozen=True)
class Export:
    """The `results` to write, and the format of each of the `files`. Without files they are printed as `to`."""

    results: list[Any]
    to: str | None
    files: dict[Path, str]
    options: ExportOptions


@command()
def run(
    results: Annotated[Sequence[str], Argument("Saved results of fit or identify; - reads stdin.", "RESULT...")],
    *,
    options: ExportOptions,
    session: Session,
) -> Export:
    sources, to = expand(results), options.to and options.to.lower()
    if to is not None and to not in SUFFIXES:
        raise InputError(f'there is no format "{to}".{suggestion(to, SUFFIXES)} Use one of: {", ".join(SUFFIXES)}')
    if to is None and not session.outputs:
        raise InputError(f"name a format with --to, one of: {', '.join(SUFFIXES)}")
    session.check_outputs((*SUFFIXES[to], ".txt") if to else FORMATS, sources)
    files = {path: to or FORMATS[path.suffix.lower()] for path in session.outputs}
    if (options.front or options.document or options.width) and "latex" not in (to, *files.values()):
        raise InputError("--front, --document and --width are for LaTeX. Add --to latex, or leave them out")
    for path in files:
        if path.suffix.lower() in MODEL_FILES.values() and not options.force:
            check_replaceable(path)
    laws = [_law_in(source) for source in sources]
    if len({law.kind for law in laws}) > 1:
        raise InputError("laws of fit and equations of identify do not go into one file. Export each kind by itself")
    return Export(laws, to, files, options)


def _law_in(source: str) -> Any:
    result = load(source)
    if result.kind == "solve":
        raise InputError(
            f"{source} is a solution of a PDE, which has no formula. "
            "Write its field with solve -o field.csv, and fit that table"
        )
    if result.kind not in ("fit", "identify"):
        raise InputError(f"{source} is a result of {result.kind}, which has no formula. Name one of fit or identify")
    return result
