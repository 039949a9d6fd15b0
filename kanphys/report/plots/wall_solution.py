"""The plots of a wall that AL-PKAN solved: its flow beside the exact one, its temperatures, and the training."""

from functools import partial

import numpy as np
from matplotlib.figure import FigureBase

from kanphys.arrays import Array
from kanphys.report.plots.panels import BLUE, GREY, ORANGE, Panel, unit_label
from kanphys.report.plots.solution import course_panels
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.layered.field import WallField
from kanphys.walls.layered.solution import WallSolution
from kanphys.walls.layered.solver import exact_flow, wall_field
from kanphys.walls.layered.terms import CONDITIONS

DEPTHS, MOMENTS = 120, 600


def wall_solution_panels(result: WallSolution) -> list[Panel]:
    field = wall_field(result)
    hours, flow, exact = field.history.seconds / HOUR, np.array(result.flow), exact_flow(field.wall, field.history)
    panels = [
        Panel("flow into the room", partial(_lines, hours, {"AL-PKAN": flow, "exact": exact}, "q [W/m²]")),
        Panel("error of the flow", partial(_lines, hours, {"error": flow - exact}, "error of q [W/m²]")),
        Panel(
            "both sides",
            partial(_lines, hours, {str(side): each for side, each in field.history.sides.items()}, "T [°C]"),
        ),
    ]
    if field.wall.thickness:
        panels.append(Panel("temperature in the wall", partial(_temperatures, field)))
    for side, response in result.responses.items():
        panels += [Panel(f"{panel.title}, {side}", panel.draw) for panel in course_panels(response, CONDITIONS)]
    return panels


def _lines(hours: Array, lines: dict[str, Array], quantity: str, figure: FigureBase) -> None:
    axes = figure.subplots()
    for (label, values), colour, style in zip(lines.items(), (BLUE, ORANGE), ("-", "--"), strict=False):
        axes.plot(hours, values, style, color=colour, linewidth=1.2, label=label)
    axes.set(xlabel=unit_label("t", "h"), ylabel=quantity)
    if len(lines) > 1:
        figure.legend(loc="outside lower center", ncols=len(lines))


def _temperatures(field: WallField, figure: FigureBase) -> None:
    axes, thickness, end = figure.subplots(), field.wall.thickness, field.history.seconds[-1]
    depths, seconds = np.meshgrid(np.linspace(0, thickness, DEPTHS), np.linspace(0, end, MOMENTS), indexing="ij")
    values = field.temperature(np.column_stack([depths.ravel(), seconds.ravel()])).reshape(depths.shape)
    image = axes.imshow(values, aspect="auto", extent=(0, end / HOUR, thickness, 0))
    for interface in np.cumsum([layer.thickness for layer in field.wall.layers]):
        axes.axhline(interface, color=GREY, linewidth=0.6)
    axes.set(xlabel=unit_label("t", "h"), ylabel="depth from the outer face [m]")
    figure.colorbar(image, ax=axes, label="T [°C]")
