"""Results as the content of a file, in the format that its suffix names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kanphys.command import IMAGE_SUFFIXES
from kanphys.errors import InputError
from kanphys.report.kinds import view_of

if TYPE_CHECKING:
    from kanphys.result import Result


def render(results: Sequence[Result], suffix: str, failures: Mapping[str, str] | None = None) -> str | bytes:
    """A report of `results`; `.csv` is its summary alone, and an image the plots of one result.

    `failures` gives the reason for each case that has no result.
    """
    if suffix in IMAGE_SUFFIXES:
        return _image(results, suffix)
    from kanphys.report.latex import to_latex_document
    from kanphys.report.markdown import to_markdown
    from kanphys.report.outline import outline
    from kanphys.report.summary import summary_csv

    if suffix == ".csv":
        return summary_csv(results)
    document = outline(results, failures)
    if suffix == ".html":
        from kanphys.report.page import to_html

        return to_html(document, results)
    return {".md": to_markdown, ".tex": to_latex_document}[suffix](document)


def _image(results: Sequence[Result], suffix: str) -> bytes:
    from kanphys.report.plots.panels import image

    if len(results) != 1:
        raise InputError(f"a {suffix} file shows one result, not {len(results)}. Name one, or write a .html report")
    (result,) = results
    view = view_of(result)
    if not (panels := view.panels(result)):
        raise InputError(f"this result of {result.kind} has no plots. Write a .html or .md report")
    return image(f"{result.name}:  {view.headline(result)}", panels, suffix)
