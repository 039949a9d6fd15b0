"""A report as one HTML page that holds everything it shows."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kanphys import __version__
from kanphys.formula.typeset import unit_parts
from kanphys.report.document import Cell, Document, Math, Unit
from kanphys.report.kinds import view_of
from kanphys.report.mathml import to_mathml
from kanphys.report.plots.panels import panel_svg
from kanphys.result import Result

# Plots cost time and bytes for each result, and nobody reads hundreds of them on one page.
PLOTTED_RESULTS = 24


def to_html(document: Document, results: Sequence[Result]) -> str:
    """The page of `document`, with the plots of the `results` that its sections describe."""
    environment = Environment(
        loader=PackageLoader("kanphys.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    plots = [
        [(panel.title, b64encode(panel_svg(panel)).decode()) for panel in view_of(result).panels(result)]
        for result in results[:PLOTTED_RESULTS]
    ]
    return environment.get_template("page.html").render(document=document, plots=plots, version=__version__)


def _cell(cell: Cell) -> Markup:
    match cell:
        case Unit(text):
            parts = unit_parts(text)
            return Markup().join(Markup("<sup>%s</sup>") % part if raised else part for part, raised in parts)
        case Math(node, left, unit, omitted):
            html = Markup(to_mathml(node, left))
            if omitted:
                html += Markup(' <span class="aside">and %d more terms</span>') % omitted
            if unit and unit != "1":
                html += Markup(' <span class="aside unit">[%s]</span>') % _cell(Unit(unit))
            return Markup('<span class="formula">%s</span>') % html
        case tuple():
            return Markup("<br>").join(map(_cell, cell))
    return escape(cell)
