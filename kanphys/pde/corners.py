"""Where conditions contradict each other or have a kink, so that the solution is not smooth."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbols, walk
from kanphys.pde.embedding import Corner
from kanphys.pde.equations import bind, linearized
from kanphys.pde.points import sobol, stretched
from kanphys.pde.problem import Equation, Problem

PROBES = 16
MOST_CORNERS = 8


def find_corners(problem: Problem, level: float, scale: float) -> tuple[Corner, ...]:
    """The singular corners of a problem whose unknown varies by about `scale` around `level`."""
    time = problem.time
    space = [axis for axis in range(len(problem.axes)) if axis != time and (axis, axis) in problem.used(problem.pde)]
    corners = [corner for pair in combinations(space, 2) for corner in _steady(problem, pair, level, scale)]
    if time is not None and problem.order(time) == 1 and _sets_value(problem, problem.faces(time)[0]):
        corners += [corner for axis in space for corner in _diffusive(problem, (axis, time), level, scale)]
    return tuple(sorted(dict.fromkeys(corners), key=lambda corner: corner.order)[:MOST_CORNERS])


def _sets_value(problem: Problem, condition: Equation) -> bool:
    return problem.used(condition) == {()}


def _value(problem: Problem, condition: Equation, points: Tensor, level: float) -> Tensor:
    residual, slopes = linearized(problem, condition, points, level)
    return level - residual / slopes[()]


def _ends(problem: Problem, axis: int) -> list[Equation]:
    ends = [end for end in (problem.axes[axis].low, problem.axes[axis].high) if math.isfinite(end)]
    return [face for face in problem.faces(axis) if face.at[axis] in ends]


def _steady(problem: Problem, axes: tuple[int, int], level: float, scale: float) -> Iterator[Corner]:
    i, j = axes
    for first in _ends(problem, i):
        for second in _ends(problem, j):
            if _sets_value(problem, first) and _sets_value(problem, second):
                points = sobol(problem, first.at | second.at, PROBES)
                jump = _value(problem, first, points, level) - _value(problem, second, points, level)
                _, slopes = linearized(problem, problem.pde, points, level)
                rate = float((slopes[i, i] / slopes[j, j]).median())
                if jump.abs().max() > 1e-6 * scale and 0 < rate < math.inf:
                    size = min(problem.axes[i].length, problem.axes[j].length * math.sqrt(rate)) / 2
                    centre = (first.at[i], second.at[j])
                    yield Corner(axes=axes, centre=centre, diffusive=False, order=0, rate=rate, size=size)


def _diffusive(problem: Problem, axes: tuple[int, int], level: float, scale: float) -> Iterator[Corner]:
    axis, time = axes
    start, length = problem.faces(time)[0], problem.axes[axis].length
    orders = {face.at[axis]: _mismatch(problem, face, start, level, scale) for face in _ends(problem, axis)}
    for kink in _kinks(problem, start, axis):
        sides = [sobol(problem, start.at | {axis: kink + side * 1e-9 * length}, PROBES) for side in (-1, 1)]
        jump = _value(problem, start, sides[0], level) - _value(problem, start, sides[1], level)
        orders[kink] = 0 if jump.abs().max() > 1e-4 * scale else 1
    for place, order in orders.items():
        _, slopes = linearized(problem, problem.pde, sobol(problem, start.at | {axis: place}, PROBES), level)
        rate = float((slopes[axis, axis] / slopes[time,]).abs().median())
        if order is not None and 0 < rate < math.inf:
            size = min(math.sqrt(rate * problem.axes[time].length), length / 2)
            yield Corner(axes=axes, centre=(place, start.at[time]), diffusive=True, order=order, rate=rate, size=size)


def _mismatch(problem: Problem, face: Equation, start: Equation, level: float, scale: float) -> int | None:
    """The derivative in which the initial state breaks a boundary condition, if it does."""
    ((axis, place),), ((time, _),) = face.at.items(), start.at.items()
    length, streams = problem.axes[axis].length, problem.streams.axes
    step = 1e-5 * length * (1 if place == problem.axes[axis].low else -1)
    lines = [sobol(problem, start.at | {axis: place + n * step}, PROBES) for n in range(3)]
    here, near, far = (_value(problem, start, points, level) for points in lines)
    jet = here.new_zeros(len(streams), len(here))
    jet[0], jet[streams.index((axis,))] = here, (4 * near - 3 * here - far) / (2 * step)
    guesses = here.new_tensor(list(problem.guesses.values())).expand(len(here), -1)
    _, slopes = linearized(problem, face, lines[0], here)
    typical = scale * (slopes[()].abs() + slopes[axis,].abs() / length)
    # A parameter to estimate may break a condition that its guess happens to keep.
    if (bind(problem, face, lines[0])(jet, guesses * 1.01).abs() > 1e-5 * typical).any():
        return 0 if _sets_value(problem, face) else 1
    if not _sets_value(problem, face):
        return None
    moment = 1e-7 * problem.axes[time].length * (1 if start.at[time] == problem.axes[time].low else -1)
    later = _value(problem, face, sobol(problem, face.at | {time: start.at[time] + moment}, PROBES), level)
    jet[streams.index((time,))] = (later - here) / moment
    jet[streams.index((axis, axis))] = (here - 2 * near + far) / step**2
    _, slopes = linearized(problem, problem.pde, lines[0], here)
    typical = scale * (slopes[time,].abs() / problem.axes[time].length + slopes[axis, axis].abs() / length**2)
    return 2 if (bind(problem, problem.pde, lines[0])(jet, guesses).abs() > 0.05 * typical).any() else None


def _kinks(problem: Problem, start: Equation, axis: int) -> Iterator[float]:
    """Where an Abs, Max or Min of this coordinate alone changes its branch."""
    name = problem.axes[axis].name
    grid = stretched(problem.axes[axis], torch.linspace(1e-6, 1 - 1e-6, 1000, dtype=torch.float64)).numpy()
    for node in walk(start.residual):
        if node.op in ("Abs", "Max", "Min") and symbols(node) == [name]:
            switch = node.args[0] if node.op == "Abs" else node.args[0] - node.args[1]
            for index in np.flatnonzero(np.diff(evaluate(switch, {name: grid}) > 0))[:MOST_CORNERS]:
                span = grid[index : index + 2]
                for _ in range(6):
                    finer = np.linspace(span[0], span[1], 1000)
                    span = finer[np.diff(evaluate(switch, {name: finer}) > 0).argmax() :][:2]
                yield float(span[0])
