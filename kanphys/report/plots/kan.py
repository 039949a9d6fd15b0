"""A KAN from left to right, with the curve that each edge learned in a small frame on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from kanphys.formula.operators import FUNCTIONS
from kanphys.formula.parse import parse
from kanphys.formula.tree import symbols, walk
from kanphys.report.facts import r2_text
from kanphys.report.plots.panels import BLUE, GREY, INK, literal
from kanphys.search.kan.picture import KanEdge, KanSummary
from kanphys.tasks.batch.agreement import shape

FRAMES_PER_LAYER = 7
# As shares of a layer's width and of the plot's height.
FRAME_WIDTH, LABEL_HEIGHT = 0.34, 0.045
# The characters of a formula that fit below the network.
CAPTION_WIDTH = 60

Point = tuple[float, float]


def draw_kan(kan: KanSummary, target: str, chosen: str, figure: FigureBase) -> None:
    """The strongest edges of each layer get a frame; the others are thin lines. `chosen` is the result's formula."""
    axes = figure.subplots()
    axes.set(xlim=(-0.08, len(kan.widths) - 0.92), ylim=(-0.04, 1.02))
    figure.supxlabel(_caption(kan, chosen), fontsize="small")
    axes.set_axis_off()
    # An edge's best match is no part of the network's formula if that lacks the function.
    foreign = set(FUNCTIONS) - {part.op for part in walk(parse(kan.formula))} if kan.formula else set()

    def node(layer: int, index: int) -> Point:
        return layer, _height(index, kan.widths[layer])

    for layer in range(len(kan.widths) - 1):
        edges = sorted((edge for edge in kan.edges if edge.layer == layer), key=lambda edge: -edge.strength)
        framed = sorted(edges[:FRAMES_PER_LAYER], key=lambda edge: (edge.source, edge.target))
        for edge in edges[FRAMES_PER_LAYER:]:
            _line(axes, node(layer, edge.source), node(layer + 1, edge.target), edge.strength / 3)
        for index, edge in enumerate(framed):
            middle = _height(index, len(framed))
            left, right = layer + 0.5 - FRAME_WIDTH / 2, layer + 0.5 + FRAME_WIDTH / 2
            _line(axes, node(layer, edge.source), (left, middle), edge.strength)
            _line(axes, (right, middle), node(layer + 1, edge.target), edge.strength)
            label = None if edge.operator in foreign else edge.operator
            _frame(axes, edge, label, (left, middle), min(0.42, 0.92 / len(framed) - LABEL_HEIGHT))
    for layer, width in enumerate(kan.widths):
        axes.plot([layer] * width, [_height(index, width) for index in range(width)], "o", color=INK, markersize=7)
    for index, name in enumerate(kan.inputs):
        axes.annotate(literal(name, 20), node(0, index), (-9, 0), textcoords="offset points", ha="right", va="center")
    output = literal(kan.output or target, 20)
    axes.annotate(f"{output} ", node(len(kan.widths) - 1, 0), (9, 0), textcoords="offset points", va="center")


def _caption(kan: KanSummary, chosen: str) -> str:
    """Which formula the edges belong to, as the result's may come from another stage of the search."""
    network = "The network" + (f" (held-out R² {r2_text(kan.r2)})" if kan.r2 is not None else "")
    if kan.formula and shape(parse(kan.formula)) == shape(parse(chosen)):
        return f"{network}\nreads as the chosen formula."
    if kan.formula and symbols(parse(kan.formula)) and len(kan.formula) <= CAPTION_WIDTH:
        return f"{network} reads as\n{literal(kan.formula, CAPTION_WIDTH)}"
    return f"{network} learned these curves.\nThey need not be the terms of the chosen formula."


def _height(index: int, count: int) -> float:
    return 1 - (index + 0.5) / count


def _line(axes: Axes, start: Point, end: Point, strength: float) -> None:
    weight = min(max(strength, 0), 1)
    axes.plot(
        *zip(start, end, strict=True), color=GREY, linewidth=0.4 + 1.4 * weight, alpha=0.3 + 0.7 * weight, zorder=1
    )


def _frame(axes: Axes, edge: KanEdge, label: str | None, left_middle: Point, height: float) -> None:
    left, bottom = left_middle[0], left_middle[1] - height / 2
    axes.add_patch(Rectangle((left, bottom), FRAME_WIDTH, height, facecolor="white", edgecolor=GREY, linewidth=0.7))
    if edge.x and len(edge.x) == len(edge.y):
        axes.plot(left + FRAME_WIDTH * _inset(edge.x), bottom + height * _inset(edge.y), color=BLUE, linewidth=1.5)
    if label:
        axes.text(left + FRAME_WIDTH / 2, bottom - 0.004, literal(label, 16), ha="center", va="top", size="small")


def _inset(values: list[float]) -> np.ndarray:
    """`values` scaled to the middle of the range from 0 to 1."""
    return 0.5 + 0.8 * (np.array(values) - (max(values) + min(values)) / 2) / (np.ptp(values) or 1)
