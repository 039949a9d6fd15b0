"""Whether a problem can have exactly one solution, as far as counting and a few evaluations can tell."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.pde.calculus import Program, derivative, names_in, nodes_of
from kanphys.pde.problem import TIME_NAMES, Axes, Equation, Problem

PROBES = 64
MOST_CELLS = 50_000
TRIAL_VALUES = (0.5, -0.5, 2.0, 1e3)
"""A term such as log(u) is defined only for some values of the unknown."""


def check_problem(problem: Problem, *, measured: bool) -> None:
    """Refuse a problem that is undefined or underdetermined. `measured` says whether there is a table of data."""
    u = " or ".join(problem.unknowns)
    if not any(problem.used(pde) - {()} for pde in problem.pdes):
        example = problem.symbols.name(0, (0,))
        raise InputError(f"the equation has no derivative of {u}. Write them as {example}")
    for equation in problem.equations:
        if not problem.used(equation):
            raise InputError(f"the {_called(equation)} does not contain the unknown, {u}")
    _check_tables(problem)
    _check_connected(problem)
    levels = typical_levels(problem)
    for equation in problem.equations:
        _check_defined(problem, equation, levels)
    for index in range(len(problem.axes)):
        _check_count(problem, index, levels)
    _check_forward(problem, levels)
    for unknown, name in enumerate(problem.unknowns):
        if not measured and not any(() in problem.used(equation, unknown) for equation in problem.equations):
            raise InputError(
                f"too few conditions: only derivatives of {name} appear, so any constant could be added to it. "
                "Add a condition on its value, if only at one point"
            )
    _check_parameters(problem, measured=measured)


def stated_values(problem: Problem, unknown: int) -> Array:
    """The values that fixed-value conditions and convective faces pull an unknown to."""
    found, name = [np.zeros(0)], problem.unknowns[unknown]
    for condition in problem.conditions:
        if condition.names & set(problem.unknowns) == {name}:
            values = problem.sample(condition, PROBES, [1.0] * len(problem.unknowns))
            value = np.asarray(values.pop(name))
            program = Program([condition.residual, derivative(condition.residual, name)], problem.tables).bind(values)
            # Newton's method, since a face may radiate with the fourth power of the temperature.
            for _ in range(100):
                with np.errstate(all="ignore"):
                    value = value - (step := np.divide(*program({name: value})))
                if not (np.abs(step) > 1e-9 * np.abs(value).max(initial=0)).any():
                    found.append(value[np.isfinite(value)])
                    break
    return np.concatenate(found)


def typical_levels(problem: Problem) -> list[float]:
    """For each unknown, the middle of the values that the conditions state, or 1 if they state none."""
    stated = [stated_values(problem, unknown) for unknown in range(len(problem.unknowns))]
    return [float(values.min() + values.max()) / 2 if len(values) else 1.0 for values in stated]


def _called(equation: Equation) -> str:
    return f'condition "{equation.label}"' if equation.at else equation.label


def _check_tables(problem: Problem) -> None:
    """A logged boundary has to cover the whole of its coordinate."""
    for equation in problem.equations:
        for node in nodes_of(equation.residual):
            for index, axis in enumerate(problem.axes):
                if node.op == "table" and names_in(node) == {axis.name}:
                    ends = [equation.at[index]] if index in equation.at else equation.within.get(index, axis.span)
                    needed = problem.evaluate(node.args[0], {axis.name: np.array(ends)})
                    first, last = problem.tables[node.name].points[[0, -1]]
                    if (np.abs(needed - needed.clip(first, last)) > 1e-6 * (last - first)).any():
                        raise InputError(
                            f"the table {node.name} runs from {first:g} to {last:g}, but is needed from "
                            f"{needed.min():g} to {needed.max():g}. Check the unit of {axis.name}, or shorten its range"
                        )


def cell_regions(problem: Problem) -> Array:
    """The region in each cell between the faces."""
    faces = [np.nan_to_num(faces_along(problem, index)) / 2 for index in range(len(problem.axes))]
    return problem.region_at(dict(enumerate(np.ix_(*[halves[1:] + halves[:-1] for halves in faces]))))


def _check_connected(problem: Problem) -> None:
    """A gap between two regions is a slip of the pen: it would let no heat through."""
    if math.prod(len(faces_along(problem, index)) for index in range(len(problem.axes))) > MOST_CELLS:
        raise InputError(f"the faces cut the domain into more than {MOST_CELLS:,} cells. Use fewer, or align them")
    if (regions := cell_regions(problem)).min() < 0 and not any(
        problem.axes[i].periodic for i in problem.regions[0].box
    ):
        from scipy.ndimage import label

        bodies, count = label(regions >= 0)
        if count > 1:
            first, second = (problem.regions[int(regions[bodies == body][0])].label for body in (1, 2))
            raise InputError(
                f"{second} is not joined to {first} along any face. Close the gap, or fill it with a region"
            )


def _check_defined(problem: Problem, equation: Equation, levels: Sequence[float]) -> None:
    trials = [levels, *([value] * len(levels) for value in TRIAL_VALUES)]
    samples = [problem.sample(equation, PROBES, trial) for trial in trials]
    program = Program([equation.residual], problem.tables)
    defined = sum(np.isfinite(program(values)[0] + values[problem.unknowns[0]]) for values in samples)
    if len(bad := np.flatnonzero(defined == 0)):
        place = ", ".join(f"{axis.name} = {np.asarray(samples[0][axis.name])[bad[0]]:.4g}" for axis in problem.axes)
        raise InputError(f"the {_called(equation)} is undefined at {place}. Check its divisions, roots and logarithms")


def _check_count(problem: Problem, index: int, levels: Sequence[float]) -> None:
    axis, faces, order = problem.axes[index], problem.faces(index), problem.order(index)
    if axis.name in TIME_NAMES and any(index in condition.within for condition in problem.conditions):
        raise InputError(
            f"a condition holds for only part of {axis.name}. Write one for all times, and switch its "
            f"coefficients with Heaviside({axis.name} - 5)"
        )
    if axis.periodic or (problem.regions and axis.name not in TIME_NAMES):
        return
    bare = [end for end in (axis.low, axis.high) if all(face.at[index] != end for face in faces)]
    diffusing = sum(problem.order(index, unknown) == 2 for unknown in range(len(problem.unknowns)))
    implied = [end for end in bare if diffusing and (math.isinf(end) or _degenerate(problem, index, end, levels))]
    # A wave needs its initial velocity however long it runs.
    if wave := _hyperbolic_time(problem, index, levels):
        implied = []
    if len(faces) + diffusing * len(implied) < order:
        ends = [end for end in bare if math.isfinite(end)] or [axis.low]
        if wave:
            u = problem.unknowns[0]
            fix = f'Give both {u} and {u}_{axis.name} at "{axis.name} = {axis.low:g}"'
        else:
            fix = f'Add one at "{axis.name} = {ends[0]:g}", or list {axis.name} under periodic'
        subject = "the equation is" if len(problem.pdes) == 1 else "the system is"
        raise InputError(
            f"too few conditions: {subject} of order {order} in {axis.name}, so it needs {order} "
            f"on {axis.name}, and there {'is' if len(faces) == 1 else 'are'} {len(faces)}. {fix}"
        )


def _coefficient(problem: Problem, axes: Axes, at: dict[int, float], levels: Sequence[float]) -> Array:
    """The first equation's derivative by a derivative of the first unknown, at points where `at` holds."""
    pde = problem.pdes[0]
    values = problem.sample(Equation("", pde.residual, pde.written, at), PROBES, [level or 1.0 for level in levels])
    return problem.evaluate(derivative(pde.residual, problem.symbols.name(0, axes)), values)


def _degenerate(problem: Problem, index: int, end: float, levels: Sequence[float]) -> bool:
    """Whether diffusion vanishes or a term blows up at `end`, as on a cylinder's axis. Boundedness then suffices."""
    inside, there = (_coefficient(problem, (index, index), at, levels) for at in ({}, {index: end}))
    drift = _coefficient(problem, (index,), {index: end}, levels)
    return bool((inside.any() and not there.any()) or not np.isfinite(drift).any())


def _hyperbolic_time(problem: Problem, index: int, levels: Sequence[float]) -> bool:
    """Whether the second derivative along time has the opposite sign to those in space."""
    if problem.axes[index].name not in TIME_NAMES or problem.order(index, 0) < 2:
        return False
    second = [_coefficient(problem, (axis, axis), {}, levels) for axis in range(len(problem.axes))]
    return all((other * second[index] <= 0).all() for axis, other in enumerate(second) if axis != index)


def _check_forward(problem: Problem, levels: Sequence[float]) -> None:
    """Diffusion against time has no stable solution, though long implicit steps can seem to find one."""
    time, (pde, *others) = problem.time, problem.pdes
    if time is None or others or {axes for axes in problem.used(pde) if time in axes} != {(time,)}:
        return
    direction = 1 if problem.faces(time)[0].at[time] == problem.axes[time].low else -1
    for axis in range(len(problem.axes)):
        rate, curvature = (problem.symbols.name(0, axes) for axes in ((time,), (axis, axis)))
        read = names_in(derivative(pde.residual, rate), derivative(pde.residual, curvature))
        signs = [np.sign(_coefficient(problem, axes, {}, levels)) for axes in ((time,), (axis, axis))]
        if not read & problem.symbols.derivatives.keys() and (direction * signs[0] * signs[1] > 0).any():
            raise InputError(
                f"the equation diffuses against {problem.axes[time].name}, so it has no stable solution. "
                f"Check the signs of {rate} and {curvature}, and of the properties"
            )


def _check_parameters(problem: Problem, *, measured: bool) -> None:
    moving = [node for places in problem.moving.values() for node in places.values()]
    used = names_in(*moving, *(equation.residual for equation in problem.equations))
    for name in problem.reference.keys() - used:
        purpose = "be estimated" if name in problem.guesses else "vary"
        raise InputError(f"the parameter {name} is in no equation, so it cannot {purpose}. Remove it")
    if problem.guesses and not measured:
        columns = ", ".join([*(axis.name for axis in problem.axes), *problem.unknowns])
        name = next(iter(problem.guesses))
        raise InputError(f"{name} has only a guess. Give it a value, or --data TABLE with the columns {columns}")
    if problem.ranges and measured:
        name = next(iter(problem.ranges))
        raise InputError(f"{name} has a range, and there are measurements. Give it a value or a guess")
    for index, places in problem.moving.items():
        axis = problem.axes[index]
        if axis.name in TIME_NAMES or index == problem.time:
            raise InputError(f"the range of {axis.name} depends on a parameter that varies. Give it fixed ends")
        faces = np.array(faces_along(problem, index))
        for corner in product(*problem.ranges.values()):
            values = problem.reference | dict(zip(problem.ranges, corner, strict=True))
            moved = [problem.evaluate(places[face], values) if face in places else face for face in faces]
            if not (np.diff(moved) > 0).all():
                where = ", ".join(f"{name} = {values[name]:g}" for name in problem.ranges)
                raise InputError(f"at {where} two faces along {axis.name} meet or cross. Narrow the range")


def faces_along(problem: Problem, index: int) -> list[float]:
    """Where the domain, a region or a condition begins or ends on one coordinate, in order."""
    axis = problem.axes[index]
    boxes = [*(region.box for region in problem.regions), *(condition.within for condition in problem.conditions)]
    places = {end for box in boxes for end in box.get(index, ())}
    places |= {condition.at[index] for condition in problem.conditions if index in condition.at}
    return sorted(place for place in places | {axis.low, axis.high} if axis.low <= place <= axis.high)
