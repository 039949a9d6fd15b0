"""Plots as panels, which stand alone on a page or together in one image."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure, FigureBase
from matplotlib.rcsetup import cycler

from kanphys.arrays import Array
from kanphys.errors import InputError, WorkError
from kanphys.formula.typeset import unit_parts
from kanphys.report.printable import printable

INK, GREY, BLUE, ORANGE, RED = "#1c2733", "#8793a0", "#2166ac", "#e08214", "#b2182b"
PANEL_INCHES = (5.0, 3.5)
# The characters of a title that fit over one panel, and the lines beyond which a result's headline is no title.
TITLE_WIDTH, TITLE_LINES = 48, 6
# What journals ask of a figure at its printed size: lettering of about 8 pt, and 600 dpi for mixed line art.
PRINT_DPI = 600
_PRINT_STYLE = {"font.size": 8, "legend.fontsize": 7, "lines.linewidth": 1.1, "lines.markersize": 4, "pdf.fonttype": 42}
_TIME_UNITS = {"days": 86400, "h": 3600, "min": 60, "s": 1}

_STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 5),
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, "#1b7837", RED, "#762a83", GREY]),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6eaee",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.hashsalt": "kanphys",
}


@dataclass(frozen=True)
class Panel:
    """One plot. `draw` adds its axes to the figure or subfigure that it is given."""

    title: str
    draw: Callable[[FigureBase], None]


@dataclass(frozen=True)
class Axis:
    """A horizontal axis that shows values times `scale`. With a `start` [s since 1970] those are seconds after it."""

    label: str
    scale: float = 1.0
    start: float | None = None
    is_log: bool = False

    def places(self, values: Array) -> Array:
        if self.start is None:
            return self.scale * values
        return date2num(np.datetime64("1970-01-01")) + (self.start + self.scale * values) / _TIME_UNITS["days"]

    def set_up(self, axes: Axes) -> None:
        axes.set(xlabel=self.label, xscale="log" if self.is_log else "linear")
        if self.start is not None:
            # The dates are on the table's own clock, so they are shown without a change of zone.
            locator = AutoDateLocator(tz=UTC, minticks=3, maxticks=8)
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, tz=UTC))
        elif not self.is_log:
            axes.locator_params(axis="x", nbins=7)


def time_axis(seconds: Array, start: float | None = None) -> Axis:
    """Dates if the `start` is known, and else the longest unit of which `seconds` span several."""
    if start is not None:
        return Axis("date", start=start)
    span = np.nanmax(seconds) - np.nanmin(seconds)
    unit = next((unit for unit, length in _TIME_UNITS.items() if span >= 4 * length), "s")
    return Axis(f"time [{unit}]", scale=1 / _TIME_UNITS[unit])


def literal(text: str, length: int = 60) -> str:
    """Users' `text` for a label: on one line, cut to `length`, and never read as mathematics."""
    line = printable(text)
    return (line if len(line) <= length else line[: length - 1] + "…").replace("$", r"\$")


def unit_label(name: str, unit: str | None) -> str:
    """An axis label such as `q [W/m²]`."""
    if not unit or unit == "1":
        return literal(name)
    parts = [f"${{}}^{{{part}}}$" if raised else literal(part) for part, raised in unit_parts(unit)]
    return f"{literal(name, 40)} [{''.join(parts)}]"


def panel_svg(panel: Panel) -> bytes:
    """`panel` without its title, for a page. The browser sets the text, so that every script has glyphs."""
    with _styled({"svg.fonttype": "none"}):
        figure = Figure(PANEL_INCHES, layout="constrained")
        panel.draw(figure)
        return _saved(figure, "svg", dpi=130)


def panel_image(panel: Panel, suffix: str, width: float) -> bytes:
    """`panel` for print, `width` millimetres wide and without its title, as a paper has a caption for that."""
    inches = width / 25.4
    with _styled(_PRINT_STYLE):
        figure = Figure((inches, min(0.75 * inches, 1.2 * PANEL_INCHES[1])), layout="constrained")
        panel.draw(figure)
        return _saved(figure, suffix.removeprefix("."), PRINT_DPI)


def image(name: str, headline: str, panels: Sequence[Panel], suffix: str) -> bytes:
    """`panels` in two columns under a result's `name` and `headline`, as the content of a PNG, SVG or PDF file."""
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    title = _wrapped(f"{name}:  {headline}", TITLE_WIDTH * columns)
    if title.count("\n") >= TITLE_LINES:
        title = _wrapped(name, TITLE_WIDTH * columns)
    height = (PANEL_INCHES[1] + 0.2) * rows + 0.4 + 0.2 * title.count("\n")
    with _styled({"pdf.fonttype": 42}):
        figure = Figure((PANEL_INCHES[0] * columns, height), layout="constrained")
        figure.suptitle(title, fontsize=12)
        for panel, part in zip(panels, figure.subfigures(rows, columns, squeeze=False).flat, strict=False):
            part.suptitle(_wrapped(panel.title, TITLE_WIDTH), fontsize=10, fontweight="bold")
            panel.draw(part)
        return _saved(figure, suffix.removeprefix("."), dpi=150)


def _wrapped(text: str, width: int) -> str:
    """Users' `text` as a title: whole, and never read as mathematics."""
    return textwrap.fill(printable(text), width, break_on_hyphens=False).replace("$", r"\$")


@contextmanager
def _styled(extra: dict[Any, Any]) -> Iterator[None]:
    with matplotlib.rc_context(_STYLE | extra), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        try:
            yield
        except InputError:
            raise
        except (ArithmeticError, LookupError, ValueError) as error:
            # matplotlib refuses figures near 1e308 and series of unequal length, as an edited result may have.
            raise WorkError(f"cannot plot this result: {error}. A .md or .tex report needs no plots") from error


def _saved(figure: Figure, kind: str, dpi: int) -> bytes:
    content = io.BytesIO()
    undated: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    if engine := figure.get_layout_engine():
        # Left to savefig, the layout would be worked out twice, and that is half of the time.
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(content, format=kind, dpi=dpi, metadata=undated.get(kind))
    return content.getvalue()
