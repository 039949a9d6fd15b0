"""Plots as panels, which stand alone on a page or together in one image."""

import io
import math
import re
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
from matplotlib.ticker import LogFormatterSciNotation, MaxNLocator

from kanphys.arrays import Array
from kanphys.errors import InputError, WorkError
from kanphys.formula.typeset import split_name, unit_parts
from kanphys.formula.units import seconds_in
from kanphys.report.printable import printable
from kanphys.tables.time.timing import Calendar

INK, GREY, BLUE, ORANGE, RED = "#1c2733", "#8793a0", "#2166ac", "#e08214", "#b2182b"
PANEL_INCHES = (5.0, 3.5)
# The characters of a title that fit over one panel, and the lines beyond which a result's headline is no title.
TITLE_WIDTH, TITLE_LINES = 48, 6
# The characters in a legend's line, and those that an entry's marker takes.
LEGEND_WIDTH, HANDLE_WIDTH = 56, 4
# An axis label wraps at so many characters, which leave room for a unit beside a plot in a journal's column.
LABEL_WIDTH, LABEL_LINES = 28, 3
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
    "axes.formatter.use_mathtext": True,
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
    """An axis that shows values times `scale`. With a `start` [s since 1970] those are seconds after it."""

    label: str
    scale: float = 1.0
    start: float | None = None
    is_log: bool = False

    def places(self, values: Array) -> Array:
        if self.start is None:
            return self.scale * values
        return date2num(np.datetime64("1970-01-01")) + (self.start + self.scale * values) / _TIME_UNITS["days"]

    def set_up(self, axes: Axes, upright: bool = False) -> None:
        """Make it the horizontal axis of `axes`, or else the `upright` one."""
        name, axis = ("y", axes.yaxis) if upright else ("x", axes.xaxis)
        axes.set(**{f"{name}label": self.label, f"{name}scale": "log" if self.is_log else "linear"})
        if self.start is not None:
            # The dates are on the table's own clock, so they are shown without a change of zone.
            locator = AutoDateLocator(tz=UTC, minticks=3, maxticks=8)
            axis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, tz=UTC))
        elif self.is_log:
            axis.set(major_formatter=_PlainPowers(), minor_formatter=_PlainPowers(minor_thresholds=(2, 0.4)))
        else:
            axis.set(major_locator=MaxNLocator(7, steps=[1, 2, 5, 10]))


class _PlainPowers(LogFormatterSciNotation):
    """Where the axis spans too few decades for powers of ten, 20 in place of 2×10¹."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        label = super().__call__(x, pos)
        low, high = self.axis.get_view_interval() if self.axis else (x, x)
        return f"{x:g}" if label and 1e-3 < low < high < 1e5 else label


def time_axis(seconds: Array, start: float | None = None, name: str = "time") -> Axis:
    """Dates if the `start` is known, and else the longest unit of which `seconds` span several."""
    if start is not None:
        return Axis("date", start=start)
    span = np.nanmax(seconds) - np.nanmin(seconds)
    unit = next((unit for unit, length in _TIME_UNITS.items() if span >= 4 * length), "s")
    return Axis(f"{name} [{unit}]", scale=1 / _TIME_UNITS[unit])


def column_time_axis(name: str, values: Array, unit: str | None, calendar: Calendar | None) -> Axis:
    """The axis of a table's time, with dates if it was counted from the `calendar`."""
    if calendar and name == calendar.t:
        return Axis("date", scale=seconds_in(calendar.unit) or 1.0, start=calendar.origin)
    # Nobody reads 3e5 s as days.
    return time_axis(values, name=symbol_label(name)) if unit == "s" else Axis(column_label(name, unit))


def legend_above(axes: Axes) -> None:
    """The legend between the title and the plot, where it hides nothing."""
    spacing: dict[str, Any] = {"handletextpad": 0.4, "handlelength": 1.3, "columnspacing": 1.0, "labelspacing": 0.2}
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        widths = [HANDLE_WIDTH + len(re.sub(r"\\\w+|[${}_^]", "", label)) for label in labels]
        columns = len(labels) if sum(widths) <= LEGEND_WIDTH else max(LEGEND_WIDTH // max(widths), 1)
        # A legend fills column by column, and is read row by row.
        order = sorted(range(len(labels)), key=lambda index: index % columns)
        entries = [handles[index] for index in order], [labels[index] for index in order]
        axes.legend(*entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0, **spacing)


def legend_entry(text: str) -> str:
    """Users' `text` in a legend. matplotlib would hide an entry that starts with an underscore."""
    return f" {literal(text, 30)}"


def literal(text: str, length: int = 60) -> str:
    """Users' `text` for a label: on one line, cut to `length`, and never read as mathematics."""
    line = printable(text)
    return (line if len(line) <= length else line[: length - 1] + "…").replace("$", r"\$")


def unit_label(name: str, unit: str | None) -> str:
    """An axis label such as `q [W/m²]`."""
    lines = textwrap.wrap(printable(name), LABEL_WIDTH, max_lines=LABEL_LINES, placeholder="…")
    return with_unit("\n".join(map(literal, lines)), unit)


def with_unit(label: str, unit: str | None) -> str:
    return f"{label} [{_unit(unit)}]" if unit and unit != "1" else label


def column_label(symbol: str, unit: str | None) -> str:
    """The same for a symbol, set as in the formula."""
    return with_unit(symbol_label(symbol), unit)


def quantity_label(value: float, unit: str | None) -> str:
    return f"{value:.10g}" + (f" {_unit(unit)}" if unit and unit != "1" else "")


def _unit(unit: str) -> str:
    return "".join(f"${{}}^{{{part}}}$" if raised else literal(part) for part, raised in unit_parts(unit))


def symbol_label(symbol: str) -> str:
    """A letter with its subscript as in the typeset formula. A longer name stays as it is."""
    name = split_name(symbol)
    if not re.fullmatch(r"[A-Za-zΑ-Ωα-ω] [A-Za-z0-9,]{0,16}", f"{name.base} {name.subscript}"):
        return unit_label(symbol, None)
    subscript = rf"_\mathrm{{{name.subscript}}}" if name.subscript else ""
    return "Δ" * name.difference + f"${name.base}{subscript}$"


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
    line = printable(text).replace(", ", ",\N{NO-BREAK SPACE}")  # A call's arguments stay together.
    return textwrap.fill(line, width, break_on_hyphens=False).replace("$", r"\$")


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
