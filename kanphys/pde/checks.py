"""Whether a problem can have exactly one solution, as far as counting and a few evaluations can tell."""

import math

from kanphys.errors import InputError
from kanphys.formula.tree import symbols
from kanphys.pde.equations import linearized
from kanphys.pde.points import sobol
from kanphys.pde.problem import Equation, Problem

PROBES = 64


def check_problem(problem: Problem, *, measured: bool) -> None:
    """Refuse a problem that is undefined or underdetermined. `measured` says whether there is a table of data."""
    u = problem.unknown
    if not problem.used(problem.pde) - {()}:
        raise InputError(f"the equation has no derivative of {u}. Write them as {u}_{problem.axes[0].name}")
    for equation in problem.equations:
        if not problem.used(equation):
            raise InputError(f'the condition "{equation.label}" does not contain the unknown, {u}')
        _check_defined(problem, equation)
    for index in range(len(problem.axes)):
        _check_count(problem, index)
    if not measured and not any(() in problem.used(equation) for equation in problem.equations):
        raise InputError(
            f"too few conditions: only derivatives of {u} appear, so any constant could be added to it. "
            "Add a condition on its value, if only at one point"
        )
    for name in problem.guesses:
        if not any(name in symbols(equation.residual) for equation in problem.equations):
            raise InputError(f"the parameter {name} is in no equation, so it cannot be estimated. Remove it")
        if not measured:
            columns = ", ".join([*(axis.name for axis in problem.axes), u])
            raise InputError(f"{name} has only a guess. Give it a value, or --data TABLE with the columns {columns}")


def _check_defined(problem: Problem, equation: Equation) -> None:
    points = sobol(problem, equation.at, PROBES)
    # A term such as log(u) is defined only for some values of the unknown.
    defined = sum(linearized(problem, equation, points, value)[0].isfinite() for value in (0.5, -0.5, 2.0, 1e3))
    if len(bad := points[defined == 0]):
        place = ", ".join(f"{axis.name} = {value:.4g}" for axis, value in zip(problem.axes, bad[0], strict=True))
        what = f'condition "{equation.label}"' if equation.at else "equation"
        raise InputError(f"the {what} is undefined at {place}. Check its divisions, roots and logarithms")


def _check_count(problem: Problem, index: int) -> None:
    axis, faces, order = problem.axes[index], problem.faces(index), problem.order(index)
    if axis.periodic:
        return
    bare = [end for end in (axis.low, axis.high) if all(face.at[index] != end for face in faces)]
    implied = [end for end in bare if order == 2 and (math.isinf(end) or _degenerate(problem, index, end))]
    # A wave needs its initial velocity however long it runs.
    if _hyperbolic_time(problem, index):
        implied = []
    if len(faces) + len(implied) < order:
        ends = [end for end in bare if math.isfinite(end)] or [axis.low]
        if _hyperbolic_time(problem, index):
            fix = f'Give both {problem.unknown} and {problem.unknown}_{axis.name} at "{axis.name} = {axis.low:g}"'
        else:
            fix = f'Add one at "{axis.name} = {ends[0]:g}", or list {axis.name} under periodic'
        raise InputError(
            f"too few conditions: the equation is of order {order} in {axis.name}, so it needs {order} "
            f"on {axis.name}, and there {'is' if len(faces) == 1 else 'are'} {len(faces)}. {fix}"
        )


def _degenerate(problem: Problem, index: int, end: float) -> bool:
    """Whether diffusion vanishes or a term blows up at `end`, as on a cylinder's axis. Boundedness then suffices."""
    _, slopes = linearized(problem, problem.pde, sobol(problem, {index: end}, PROBES), 1.0)
    _, inside = linearized(problem, problem.pde, sobol(problem, {}, PROBES), 1.0)
    vanishes = inside[index, index].any() and not slopes[index, index].any()
    return bool(vanishes or slopes[index,].isinf().all())


def _hyperbolic_time(problem: Problem, index: int) -> bool:
    """Whether the second derivative along `t` has the opposite sign to those in space."""
    if problem.axes[index].name != "t" or problem.order(index) < 2:
        return False
    _, slopes = linearized(problem, problem.pde, sobol(problem, {}, PROBES), 1.0)
    others = [slope for axes, slope in slopes.items() if len(axes) == 2 and axes[0] == axes[1] != index]
    return all((slope * slopes[index, index] <= 0).all() for slope in others)
