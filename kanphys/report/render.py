"""Results as the content of a file, in the format that its suffix names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kanphys.command import IMAGE_SUFFIXES
from kanphys.errors import InputError
from kanphys.report.kinds import view_of

if TYPE_CHECKING:
    from kanphys.report.plots.panels import Panel
    from kanphys.result import Result

# Millimetres. A narrower plot has no room for its labels.
NARROWEST, WIDEST = 60, 300


def render(results: Sequence[Result], suffix: str, failures: Mapping[str, str] | None = None) -> str | bytes:
    """A report of `results`; `.csv` is its summary alone, and an image the plots of one result.

    `failures` gives the reason for each case that has no result.
    """
    if suffix in IMAGE_SUFFIXES:
        return _image(results, suffix)
    from kanphys.report.latex import to_latex_document
    from kanphys.report.markdown import to_markdown
    from kanphys.report.outline import outline, summary_csv

    if suffix == ".csv":
        return summary_csv(results)
    document = outline(results, failures)
    if suffix == ".html":
        from kanphys.report.page import to_html

        return to_html(document, results)
    return {".md": to_markdown, ".tex": to_latex_document}[suffix](document)


def render_summary(results: Sequence[Result], suffix: str) -> str:
    """The table of `results` alone, to paste into a paper (.tex), a page (.md) or a sheet (.csv)."""
    from kanphys.report.latex import latex_float
    from kanphys.report.markdown import markdown_table
    from kanphys.report.outline import summary_csv, summary_table

    if suffix == ".csv":
        return summary_csv(results)
    table = summary_table(results, timed=False)
    return (latex_float(table, "tab:results") if suffix == ".tex" else markdown_table(table)) + "\n"


def render_panel(results: Sequence[Result], suffix: str, name: str, width: float) -> bytes:
    """One plot of one result, `width` millimetres wide. `name` is its number, or words of its title."""
    from kanphys.report.plots.panels import panel_image

    if not NARROWEST <= width <= WIDEST:
        raise InputError(f"a plot is {NARROWEST} to {WIDEST} mm wide, not {width:g}. Give --width in millimetres")
    panels = _panels(results, suffix)
    titles = [panel.title.casefold() for panel in panels]
    exact = [index for index, title in enumerate(titles) if name.casefold() in (title, str(index + 1))]
    meant = exact or [index for index, title in enumerate(titles) if name.casefold() in title]
    if len(meant) != 1:
        listed = "; ".join(f"{number} {panel.title}" for number, panel in enumerate(panels, 1))
        raise InputError(f'--panel "{name}" names {len(meant) or "no"} plots. Give a number or a title of: {listed}')
    return panel_image(panels[meant[0]], suffix, width)


def _image(results: Sequence[Result], suffix: str) -> bytes:
    from kanphys.report.plots.panels import image

    panels, (result,) = _panels(results, suffix), results
    return image(result.name, view_of(result).headline(result), panels, suffix)


def _panels(results: Sequence[Result], suffix: str) -> list[Panel]:
    if len(results) != 1:
        raise InputError(f"a {suffix} file shows one result, not {len(results)}. Name one, or write a .html report")
    if not (panels := view_of(results[0]).panels(results[0])):
        raise InputError(f"this result of {results[0].kind} has no plots. Write a .html or .md report")
    return panels
