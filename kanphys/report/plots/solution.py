"""The plots of a PDE's solution: its field, its materials and flow lines, its flows, and the course of the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import FigureBase

from kanphys.arrays import Array
from kanphys.formula.units import difference_unit, seconds_in
from kanphys.pde.field import SolutionField
from kanphys.pde.galerkin.bridge import stream_function
from kanphys.pde.problem import TIME_NAMES
from kanphys.pde.solution import Course, SolveResult, SplineKan
from kanphys.report.plots.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Axis,
    Panel,
    column_label,
    legend_above,
    legend_entry,
    literal,
    quantity_label,
    symbol_label,
    time_axis,
)
from kanphys.tables.time.timeline import duration_text

EVEN_NODES, KNOT_NODES = 161, 300
NAMED_MATERIALS = 8
PROFILE_SHARES = (0.02, 0.08, 0.3, 1.0)
"""Of the duration, at which a history in one coordinate is drawn as profiles."""
LINES = 16
"""Isotherms, and flow lines."""


@dataclass(frozen=True)
class _Cut:
    """A grid along one or two coordinates, with the others `fixed`."""

    solution: SolutionField
    lines: dict[int, Array]
    fixed: dict[int, float]

    @classmethod
    def through(cls, solution: SolutionField) -> "_Cut":
        """Beyond two coordinates: at the last moment, and through the coldest spot or else the middle."""
        axes, result = solution.problem.axes, solution.result
        shown = sorted(range(len(axes)), key=lambda index: len(axes) > 2 and axes[index].name in TIME_NAMES)[:2]
        if result.bridge and len(axes) == 3 and list(result.bridge.u_plain) == [axes[2].name]:
            shown = [0, 2]
        places = {
            index: axis.view[1] if axis.name in TIME_NAMES else sum(axis.view) / 2 for index, axis in enumerate(axes)
        }
        if result.bridge:
            places = dict(enumerate(result.bridge.lowest_at.values()))
        lines = {index: np.linspace(*axes[index].view, EVEN_NODES) for index in shown}
        for index in shown if isinstance(result.network, SplineKan) else ():
            knots = np.unique(np.clip(result.network.coordinates[index].knots, *axes[index].view))  # type: ignore[union-attr]
            faces = [end for region in solution.problem.regions for end in region.box.get(index, ())]
            own = [*knots[:: len(knots) // KNOT_NODES + 1], *np.clip(faces, *axes[index].view)]
            apart = np.abs(lines[index][:, None] - own).min(axis=1) > 1e-6 * axes[index].length
            lines[index] = np.union1d(lines[index][apart], own)
        return cls(solution, lines, {index: place for index, place in places.items() if index not in shown})

    @property
    def title(self) -> str:
        places = [f"{self.solution.problem.axes[index].name} = {place:.4g}" for index, place in self.fixed.items()]
        return " at " * bool(places) + ", ".join(places)

    def points(self, centres: bool = False) -> Array:
        """`[*grid, coordinates]`"""
        lines = [(line[1:] + line[:-1]) / 2 if centres else line for line in self.lines.values()]
        columns = dict(zip(self.lines, np.meshgrid(*lines, indexing="ij"), strict=True)) | self.fixed
        return np.stack(np.broadcast_arrays(*(columns[index] for index in sorted(columns))), axis=-1)

    def label(self, name: str) -> str:
        return column_label(name, self.solution.result.problem.units.get(name))

    def axis(self, index: int) -> Axis:
        """Time in seconds is shown in a unit that suits its span, and as dates if a table has tied it to them."""
        spec, coordinate = self.solution.result.problem, self.solution.problem.axes[index]
        seconds = seconds_in(spec.units.get(coordinate.name)) if coordinate.name in TIME_NAMES else None
        origins = [table.origin for table in spec.tables.values() if table.origin is not None]
        if seconds and origins:
            return Axis("date", scale=seconds, start=origins[0])
        if seconds == 1:
            return time_axis(np.array(coordinate.view), name=symbol_label(coordinate.name))
        return Axis(self.label(coordinate.name))

    def places(self) -> list[Array]:
        return [self.axis(index).places(line) for index, line in self.lines.items()]

    def frame(self, figure: FigureBase) -> Axes:
        axes, names = figure.subplots(), [self.solution.problem.axes[index].name for index in self.lines]
        for upright, index in enumerate(self.lines):
            self.axis(index).set_up(axes, bool(upright))
        spans = [np.ptp(line) for line in self.lines.values()]
        if self.solution.problem.regions and len(names) == 2 and set(names).isdisjoint(TIME_NAMES):
            axes.set_aspect("equal" if max(spans) < 4 * min(spans) else "auto")
        return axes


def solution_panels(result: SolveResult) -> list[Panel]:
    solution = SolutionField.of(result)
    cut, problem = _Cut.through(solution), solution.problem
    points = cut.points()
    flat, shape = points.reshape(-1, len(problem.axes)), points.shape[:-1]
    fields = {name: values.reshape(shape) for name, values in solution.columns(flat).items()}
    first, draw = problem.unknowns[0], _line if len(shape) == 1 else _map
    titles = {name: name if len(fields) > 1 else "solution" for name in fields}
    panels = [
        Panel(titles[name] + cut.title, partial(draw, cut, values, cut.label(name))) for name, values in fields.items()
    ]
    if exact := solution.exact:
        known, unit = exact(flat).reshape(shape), difference_unit(result.problem.units.get(first))
        error = f"error of {column_label(first, unit)}"
        panels.append(Panel("exact" + cut.title, partial(draw, cut, known, cut.label(first))))
        panels.append(Panel("error" + cut.title, partial(draw, cut, fields[first] - known, error)))
    in_time = [problem.axes[index].name in TIME_NAMES for index in cut.lines]
    if problem.regions and in_time == [False, False]:
        panels.append(Panel("materials and flow lines" + cut.title, partial(_materials, cut, fields[first])))
    if not isinstance(result.network, SplineKan):
        return [*panels, *course_panels(result, [condition.label for condition in problem.conditions])]
    if in_time == [False, True]:
        panels += [Panel(f"profiles of {name}", partial(_profiles, cut, name)) for name in fields]
    series = [name for name, flow in result.flows.items() if isinstance(flow, list)]
    return panels + [Panel(f"flow in, {name}", partial(_flow, cut, name)) for name in series]


def course_panels(course: Course, conditions: Sequence[str]) -> list[Panel]:
    """The residual over the steps, and the multipliers and penalties of the `conditions`."""
    panels = [Panel("training", partial(_training, course))]
    if any(map(any, course.multipliers)):
        panels.append(Panel("multipliers λ", partial(_multipliers, course)))
    if course.multipliers:
        panels.append(Panel("penalties σ", partial(_penalties, course, conditions)))
    return panels


def _line(cut: _Cut, values: Array, label: str, figure: FigureBase) -> None:
    axes = cut.frame(figure)
    axes.plot(*cut.places(), values)
    axes.set(ylabel=label)
    for face in {end for region in cut.solution.problem.regions for end in region.box[0] if np.isfinite(end)}:
        axes.axvline(face, color=GREY, linewidth=0.5)


def _regions(cut: _Cut) -> Array:
    centres = cut.points(centres=True)
    return cut.solution.problem.region_at(dict(enumerate(np.moveaxis(centres, -1, 0))), 1e-9)


def _map(cut: _Cut, values: Array, label: str, figure: FigureBase) -> None:
    axes, values, solid = cut.frame(figure), np.ma.masked_invalid(values), _regions(cut) >= 0
    cells = np.ma.masked_where(~solid, (values[1:, 1:] + values[:-1, 1:] + values[1:, :-1] + values[:-1, :-1]) / 4)
    largest, bridge = float(np.abs(values).max()), cut.solution.result.bridge
    colours: dict[str, Any] = (
        {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest} if label.startswith("error of") else {"cmap": "viridis"}
    )
    image = axes.pcolormesh(*cut.places(), cells.T, rasterized=True, **colours)
    bar = figure.colorbar(image, ax=axes, label=label)
    if cut.solution.problem.regions and np.ptp(values.compressed()) and "vmin" not in colours:
        bar.add_lines(axes.contour(*cut.places(), values.T, LINES, colors="white", linewidths=0.5))
    if bridge:
        spot = np.array(list(bridge.lowest_at.values()))[list(cut.lines)]
        axes.plot(*spot, "o", color=ORANGE, markeredgecolor=INK, clip_on=False, label="coldest inside surface")
        legend_above(axes)
    elif cut.solution.problem.axes[list(cut.lines)[1]].name in TIME_NAMES:
        _zoom_to_change(axes, cut.places()[0], np.ptp(values, axis=1).filled(0))


def _zoom_to_change(axes: Axes, line: Array, change: Array) -> None:
    """A front that stays near one face would be lost in the whole width."""
    moving = line[change >= 0.02 * np.nanmax(change)]
    if len(moving) > 1 and np.ptp(moving) < 0.2 * np.ptp(line):
        axes.set_xlim(np.clip(moving[[0, -1]] + np.ptp(moving) * np.array([-0.3, 0.3]), line[0], line[-1]))


def _materials(cut: _Cut, values: Array, figure: FigureBase) -> None:
    """The regions, the isotherms and, in two coordinates, lines between which equal heat flows."""
    axes, spec, regions = cut.frame(figure), cut.solution.result.problem, _regions(cut)
    labels = [
        str(region.get("name") or ", ".join(f"{key} = {region[key]}" for key in spec.properties[:1] if key in region))
        for region in spec.regions
    ]
    names = list(dict.fromkeys(labels))
    colours = [colormaps["Set3"](index % 12) for index in range(len(names))]
    materials = np.ma.masked_where(regions < 0, np.array([names.index(label) for label in labels])[regions.astype(int)])
    scale: dict[str, Any] = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(names) - 0.5}
    axes.pcolormesh(*cut.lines.values(), materials.T, rasterized=True, **scale)
    if np.nanmax(values) > np.nanmin(values):
        axes.contour(*cut.lines.values(), np.ma.masked_invalid(values).T, LINES, colors=GREY, linewidths=0.4)
        stream = None if cut.fixed else stream_function(cut.solution.problem, list(cut.lines.values()), values, regions)
        if stream is not None:
            levels = np.linspace(np.nanmin(stream), np.nanmax(stream), 2 * LINES + 1)[1::2]
            axes.contour(*cut.lines.values(), stream.T, levels, colors=INK, linewidths=0.7, linestyles="solid")
        elif cut.fixed:
            _streamlines(cut, axes)
    for name, colour in list(zip(names, colours, strict=True))[:NAMED_MATERIALS]:
        axes.fill([], [], color=colour, label=legend_entry(name))
    legend_above(axes)


def _streamlines(cut: _Cut, axes: Axes) -> None:
    """Down the gradient within the cut. Their spacing means nothing."""
    lines = {index: np.linspace(line[0], line[-1], 2 * EVEN_NODES) for index, line in cut.lines.items()}
    points = _Cut(cut.solution, lines, cut.fixed).points()
    values = cut.solution(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])
    downhill = [-np.ma.masked_invalid(part).T for part in np.gradient(values, *lines.values())]
    (x, y), (along_x, along_y) = lines.values(), downhill
    axes.streamplot(x, y, along_x, along_y, color=INK, linewidth=0.6, density=0.9, arrowsize=0.6)


def _profiles(cut: _Cut, name: str, figure: FigureBase) -> None:
    (space, line), (time, times) = cut.lines.items()
    axes, profiles = _Cut(cut.solution, {space: line}, {}).frame(figure), []
    for moment in np.interp(PROFILE_SHARES, [0, 1], times[[0, -1]]):
        profiles.append(cut.solution.columns(_Cut(cut.solution, {space: line}, {time: moment}).points())[name])
        axes.plot(line, profiles[-1], label=_moment_label(cut, time, moment))
    _zoom_to_change(axes, line, np.ptp(profiles, axis=0))
    axes.set(ylabel=cut.label(name))
    legend_above(axes)


def _moment_label(cut: _Cut, index: int, moment: float) -> str:
    name = cut.solution.problem.axes[index].name
    unit = cut.solution.result.problem.units.get(name)
    text = duration_text(moment) if unit == "s" else quantity_label(float(f"{moment:.3g}"), unit)
    return f"{symbol_label(name)} = {text}"


def _flow(cut: _Cut, name: str, figure: FigureBase) -> None:
    result, axes = cut.solution.result, figure.subplots()
    times, flow = np.array(result.times), np.array(result.flows[name])
    axis = cut.axis(next(index for index, own in enumerate(cut.solution.problem.axes) if own.name in TIME_NAMES))
    axis.set_up(axes)
    axes.plot(axis.places(times), flow, linewidth=1)
    # A step in a fixed value draws an infinite flow at first.
    later = flow[times > times[0] + 0.005 * np.ptp(times)]
    if np.ptp(flow) > 3 * np.ptp(later) > 0:
        axes.set_ylim(later.min() - 0.1 * np.ptp(later), later.max() + 0.1 * np.ptp(later))
    axes.set(ylabel=cut.label(name))


def _training(result: Course, figure: FigureBase) -> None:
    axes, steps = figure.subplots(), [point.step for point in result.history]
    axes.semilogy(steps, [point.residual for point in result.history], color=BLUE, label="residual at new points")
    if any(point.error for point in result.history):
        axes.semilogy(steps, [point.error for point in result.history], color=ORANGE, label="relative L2 error")
    axes.set(xlabel="step")
    axes.legend()


def _multipliers(result: Course, figure: FigureBase) -> None:
    axes = figure.subplots()
    axes.hist(np.concatenate(result.multipliers), bins=40, color=BLUE)
    axes.set(xlabel="λ", ylabel="points on the conditions")


def _penalties(result: Course, conditions: Sequence[str], figure: FigureBase) -> None:
    axes = figure.subplots()
    lines = axes.plot([point.step for point in result.history], [point.sigma for point in result.history])
    axes.set(xlabel="step", ylabel="σ")
    axes.legend(lines, [literal(label, 40) for label in conditions])
