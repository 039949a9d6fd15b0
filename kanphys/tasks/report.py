"""One report of many results: .html, .md, .tex, or its summary as .csv. One result's plots: .png, .svg, .pdf.

Example:
  kanphys report law.json results/ -o report.html
"""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from kanphys.command import IMAGE_SUFFIXES, Session, command
from kanphys.files import expand
from kanphys.options import Argument
from kanphys.result import Result
from kanphys.tasks.store import load

SUFFIXES = (".html", ".md", ".tex", ".csv", *IMAGE_SUFFIXES)


@command()
def run(
    results: Annotated[Sequence[str], Argument("Saved results, or folders of them; - reads stdin.", "RESULT...")],
    *,
    session: Session,
) -> list[Result]:
    sources = expand(str(Path(glob.escape(name), "*.json")) if Path(name).is_dir() else name for name in results)
    session.check_outputs(SUFFIXES, sources)
    return [load(source) for source in sources]
