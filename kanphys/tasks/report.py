"""One report of many results: .html, .md, .tex, or its summary as .csv. One result's plots: .png, .svg, .pdf.

Example:
  kanphys report law.json results/ -o report.html
  kanphys report results/ --summary -o table.tex
  kanphys report law.json --panel residuals -o residuals.pdf
"""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from kanphys.command import IMAGE_SUFFIXES, Session, command
from kanphys.errors import InputError
from kanphys.files import expand
from kanphys.options import Argument, Option, Options
from kanphys.result import COLUMN_WIDTH, Result
from kanphys.tasks.store import load

SUMMARY_SUFFIXES = (".md", ".tex", ".csv")


class ReportOptions(Options):
    summary: Annotated[bool, Option("Only the table of the results, ready to paste.")] = False
    panel: Annotated[str | None, Option("Only this plot, for print: its number, or words of its title.", "PLOT")] = None
    width: Annotated[float, Option("The width of --panel.", "MM")] = COLUMN_WIDTH


@dataclass(frozen=True)
class Report:
    results: list[Result]
    options: ReportOptions


@command()
def run(
    results: Annotated[Sequence[str], Argument("Saved results, or folders of them; - reads stdin.", "RESULT...")],
    *,
    options: ReportOptions,
    session: Session,
) -> Report:
    if options.panel is None and "width" in options.model_fields_set:
        raise InputError("--width is that of one plot. Name it with --panel")
    if options.panel is not None and (options.summary or not session.outputs):
        raise InputError("--panel writes an image and nothing else. Name its file, as in -o figure.pdf")
    suffixes = SUMMARY_SUFFIXES if options.summary else (".html", *SUMMARY_SUFFIXES, *IMAGE_SUFFIXES)
    sources = expand(str(Path(glob.escape(name), "*.json")) if Path(name).is_dir() else name for name in results)
    session.check_outputs(suffixes if options.panel is None else IMAGE_SUFFIXES, sources)
    return Report([load(source) for source in sources], options)
