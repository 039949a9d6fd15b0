"""`kanphys export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import Outputs, Pick, tell, warn
from kanphys.errors import InputError, suggestion
from kanphys.files import check_outputs, write_atomic
from kanphys.patterns import expand

if TYPE_CHECKING:
    from kanphys.tasks.fit.result import FitResult

SUFFIXES = {
    "latex": (".tex",),
    "python": (".py",),
    "excel": (".xlsx",),
    "c": (".c", ".h"),
    "modelica": (".mo",),
    "energyplus": (".idf",),
}
FORMATS = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}


def export(
    results: Annotated[list[str], typer.Argument(metavar="RESULT...", help="Saved results of fit; - reads stdin.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help=f"One of {', '.join(SUFFIXES)}.  [default: by the suffix of -o]"),
    ] = None,
    outputs: Outputs = None,
    pick: Pick = None,
    front: Annotated[bool, typer.Option("--front", help="LaTeX: the whole front as a table.")] = False,
    document: Annotated[bool, typer.Option("--document", help="LaTeX: a whole document, ready to compile.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the text inside one JSON object.")] = False,
) -> None:
    """Write a law as LaTeX, Python, Excel, C, Modelica or EnergyPlus EMS.

    \b
    Example:
      kanphys export law.json --to python
      kanphys export law.json -o law.xlsx
    """
    sources, outputs, to = expand(results), outputs or [], to and to.lower()
    if to is not None and to not in SUFFIXES:
        raise InputError(f'there is no format "{to}".{suggestion(to, SUFFIXES)} Use one of: {", ".join(SUFFIXES)}')
    if to is None and not outputs:
        raise InputError(f"name a format with --to, one of: {', '.join(SUFFIXES)}")
    check_outputs(outputs, (*SUFFIXES[to], ".txt") if to else FORMATS, map(Path, sources))
    formats = [to or FORMATS[path.suffix.lower()] for path in outputs]
    if (front or document) and "latex" not in (to, *formats):
        raise InputError("--front and --document are for LaTeX. Add --to latex, or leave them out")

    import json

    from kanphys.report.exports import LatexPart, cell_directions, export_text, export_workbook

    fits = [_load_fit(source) for source in sources]
    part: LatexPart = "document" if document else "front" if front else "equation"
    contents = [
        export_workbook(fits, pick) if path.suffix.lower() == ".xlsx" else export_text(fits, name, pick, part)
        for path, name in zip(outputs, formats, strict=True)
    ]
    for path, content in zip(outputs, contents, strict=True):
        write_atomic(path, content)
    text = export_text(fits, to, pick, part) if to and not outputs else None
    warn(f"{fit.name} has the verdict {fit.verdict}" for fit in fits if fit.has_failed)
    if as_json:
        print(json.dumps({"format": 1, "kind": "export", "to": to, "text": text, "files": [*map(str, outputs)]}))
    elif text:
        sys.stdout.write(text)
    if text and to == "excel":
        for fit in fits:
            tell(cell_directions(fit, pick))


def _load_fit(source: str) -> "FitResult":
    from kanphys.tasks.fit.result import FitResult
    from kanphys.tasks.store import load

    result = load(source, ["fit", "solve"])
    if not isinstance(result, FitResult):
        raise InputError(
            f"{source} is a solution of a PDE, which has no formula. "
            "Write its field with solve -o field.csv, and fit that table"
        )
    return result
