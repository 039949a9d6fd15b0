"""`kanphys report`."""

import glob
import sys
from pathlib import Path
from typing import Annotated

import typer

from kanphys.cli.common import Json, Outputs
from kanphys.files import check_outputs, write_atomic
from kanphys.patterns import expand
from kanphys.report.render import SUFFIXES, render


def report(
    results: Annotated[
        list[str], typer.Argument(metavar="RESULT...", help="Saved results, or folders of them; - reads stdin.")
    ],
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """One report of many results: .html, .md, .tex, or its summary as .csv. One result's plots: .png, .svg, .pdf.

    \b
    Example:
      kanphys report law.json results/ -o report.html
    """
    sources = expand(str(Path(glob.escape(each), "*.json")) if Path(each).is_dir() else each for each in results)
    check_outputs(outputs or [], SUFFIXES, map(Path, sources))

    import json

    from kanphys.report.summary import summary_rows
    from kanphys.tasks.store import load

    loaded = [load(source) for source in sources]
    contents = {path: render(loaded, path.suffix.lower()) for path in outputs or []}
    for path, content in contents.items():
        write_atomic(path, content)
    if as_json:
        print(json.dumps({"format": 1, "kind": "report", "rows": summary_rows(loaded), "files": [*map(str, contents)]}))
    elif not outputs:
        sys.stdout.write(str(render(loaded, ".md")))
