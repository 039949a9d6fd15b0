"""Laws in other languages."""

import sys

from kanphys.command import Session
from kanphys.files import signed, write_atomic
from kanphys.report.exports import LatexPart, cell_directions, export_text, export_warnings, export_workbook
from kanphys.report.output import print_json
from kanphys.report.printable import warn
from kanphys.tasks.export import MODEL_FILES, Export


def deliver(export: Export, session: Session) -> None:
    fits, pick = export.results, export.options.pick
    contents = {
        path: _workbook(export) if path.suffix.lower() == ".xlsx" else _text(export, to, path.suffix)
        for path, to in export.files.items()
    }
    for path, content in contents.items():
        write_atomic(path, content)
    text = _text(export, export.to) if export.to and not contents else None
    warn(export_warnings(fits, pick))
    if session.as_json:
        print_json("export", to=export.to, text=text, files=[*map(str, contents)])
    elif text:
        sys.stdout.write(text)
    if text and export.to == "excel":
        for fit in fits:
            session.tell(cell_directions(fit, pick))


def _workbook(export: Export) -> bytes:
    if export.results[0].kind == "fit":
        return export_workbook(export.results, export.options.pick)
    from kanphys.report.identify_exports import equations_workbook  # It loads SciPy.

    return equations_workbook(export.results, export.options.pick)


def _text(export: Export, to: str, suffix: str = "") -> str:
    part: LatexPart = "document" if export.options.document else "front" if export.options.front else "equation"
    language = "c-header" if suffix.lower() == ".h" else to
    if export.results[0].kind == "fit":
        text = export_text(export.results, language, export.options.pick, part, export.options.width)
    else:
        from kanphys.report.identify_exports import equations_text  # It loads SciPy.

        text = equations_text(export.results, language, export.options.pick, part, export.options.width)
    return signed(text, MODEL_FILES[to]) if to in MODEL_FILES else text
