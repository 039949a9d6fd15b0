"""The plots of a wall that AL-PKAN solved: its flow beside the exact one, its temperatures, and the training."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase

from kanphys.arrays import Array
from kanphys.report.plots.panels import GREY, Axis, Panel, legend_above, time_axis
from kanphys.report.plots.solution import course_panels
from kanphys.walls.layered.field import WallField
from kanphys.walls.layered.solution import WallSolution
from kanphys.walls.layered.solver import exact_flow, wall_field
from kanphys.walls.layered.terms import CONDITIONS

DEPTHS, MOMENTS = 120, 600


def wall_solution_panels(result: WallSolution) -> list[Panel]:
    field = wall_field(result)
    seconds, flow, exact = field.history.seconds, np.array(result.flow), exact_flow(field.wall, field.history)
    axis = time_axis(seconds, result.temperatures.start)
    lines = partial(_lines, axis, seconds)
    panels = [
        Panel("flow into the room", partial(lines, {"AL-PKAN": flow, "exact": exact}, "$q$ [W/m²]")),
        Panel("error of the flow", partial(lines, {"error": flow - exact}, "error of $q$ [W/m²]")),
        Panel("both sides", partial(lines, dict(field.history.sides), "$T$ [°C]")),
    ]
    if field.wall.thickness:
        panels.append(Panel("temperature in the wall", partial(_temperatures, field, axis)))
    for side, response in result.responses.items():
        panels += [Panel(f"{panel.title}, {side}", panel.draw) for panel in course_panels(response, CONDITIONS)]
    return panels


def _lines(axis: Axis, seconds: Array, lines: Mapping[Any, Array], quantity: str, figure: FigureBase) -> None:
    axes = figure.subplots()
    axis.set_up(axes)
    for (label, values), style in zip(lines.items(), ("-", "--"), strict=False):
        axes.plot(axis.places(seconds), values, style, linewidth=1.1, label=label if len(lines) > 1 else None)
    axes.set(ylabel=quantity)
    axes.grid()
    legend_above(axes)


def _temperatures(field: WallField, axis: Axis, figure: FigureBase) -> None:
    axes, thickness, end = figure.subplots(), field.wall.thickness, field.history.seconds[-1]
    depths, seconds = np.meshgrid(np.linspace(0, thickness, DEPTHS), np.linspace(0, end, MOMENTS), indexing="ij")
    values = field.temperature(np.column_stack([depths.ravel(), seconds.ravel()])).reshape(depths.shape)
    first, last = axis.places(np.array([0, end]))
    image = axes.imshow(values, aspect="auto", extent=(first, last, thickness, 0))
    for interface in np.cumsum([layer.thickness for layer in field.wall.layers]):
        axes.axhline(interface, color=GREY, linewidth=0.6)
    axis.set_up(axes)
    axes.set(ylabel="depth from the outer face [m]")
    figure.colorbar(image, ax=axes, label="$T$ [°C]")
