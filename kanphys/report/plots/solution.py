"""The plots of a PDE's solution: the field beside the exact one, its error, and the course of training."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import FigureBase

from kanphys.arrays import Array
from kanphys.pde.problem import Problem
from kanphys.pde.reference import grid
from kanphys.pde.solution import Course, SolveResult
from kanphys.pde.solver import solution_fields
from kanphys.report.plots.panels import BLUE, ORANGE, Panel, literal, unit_label

NODES = {1: [400], 2: [161, 161], 3: [161, 161, 3]}


def solution_panels(result: SolveResult) -> list[Panel]:
    """A problem in three coordinates is cut at the middle of the last."""
    problem, solution, exact = solution_fields(result)
    sizes, cut = NODES[len(problem.axes)], ""
    points = grid(problem, sizes)
    if len(sizes) == 3:
        points, sizes = points[1::3], sizes[:2]
        cut = f" at {problem.axes[2].name} = {points[0, 2]:g}"
    fields = {"solution": solution(points).reshape(sizes)}
    if exact:
        fields["exact"] = np.ma.masked_invalid(exact(points).reshape(sizes))
        fields["error"] = fields["solution"] - fields["exact"]
    draw = _line if len(sizes) == 1 else _map
    panels = [Panel(title + cut, partial(draw, result, problem, values, title)) for title, values in fields.items()]
    return [*panels, *course_panels(result, [condition.label for condition in problem.conditions])]


def course_panels(course: Course, conditions: Sequence[str]) -> list[Panel]:
    """The residual over the steps, and the multipliers and penalties of the `conditions`."""
    panels = [Panel("training", partial(_training, course))]
    if any(map(any, course.multipliers)):
        panels.append(Panel("multipliers λ", partial(_multipliers, course)))
    if course.multipliers:
        panels.append(Panel("penalties σ", partial(_penalties, course, conditions)))
    return panels


def _label(result: SolveResult, name: str) -> str:
    return unit_label(name, result.problem.units.get(name))


def _quantity(result: SolveResult, title: str) -> str:
    return ("error of " if title == "error" else "") + _label(result, result.problem.unknown)


def _line(result: SolveResult, problem: Problem, values: Array, title: str, figure: FigureBase) -> None:
    (axis,), axes = problem.axes, figure.subplots()
    axes.plot(np.linspace(*axis.view, len(values)), values)
    axes.set(xlabel=_label(result, axis.name), ylabel=_quantity(result, title))


def _map(result: SolveResult, problem: Problem, values: Array, title: str, figure: FigureBase) -> None:
    (first, second, *_), axes = problem.axes, figure.subplots()
    reach = float(np.abs(values).max())
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if title == "error" else {"cmap": "viridis"}
    image = axes.imshow(values.T, origin="lower", aspect="auto", extent=(*first.view, *second.view), **colours)
    axes.set(xlabel=_label(result, first.name), ylabel=_label(result, second.name))
    figure.colorbar(image, ax=axes, label=_quantity(result, title))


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
