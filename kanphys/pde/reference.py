"""A problem's exact solution, and a solution's errors against it. They score a run and never steer it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.pde.calculus import Program
from kanphys.pde.problem import Problem
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import Reader
from kanphys.pde.solution import Corner

Field = Callable[[Array], Array]
"""From points `[points, coordinates]` to values."""

GAUSS_NODES = 200
SCORING_NODES = {1: 101, 2: 101, 3: 31, 4: 13}


def exact_field(spec: ProblemSpec, estimates: Mapping[str, float]) -> Field | None:
    """The file's `exact`. Any parameter that was estimated takes its value from `estimates`."""
    if (exact := spec.exact) is None:
        return None
    if len(spec.all_unknowns) > 1:
        raise InputError("exact is for one unknown. Leave it out of a system")
    reader = Reader(spec)
    free = [*spec.coordinates, *reader.reference]

    def values(points: Array) -> dict[str, Array | float]:
        return {**reader.reference, **estimates, **dict(zip(spec.coordinates, points.T, strict=True))}

    if isinstance(exact, str):
        formula = Program([reader.plain(exact, "exact", free)], reader.tables)
        return lambda points: formula(values(points))[0] + np.zeros(len(points))
    parts = [reader.plain(text, "exact", [*free, exact.over]) for text in (exact.mean, exact.log_weight)]
    integrand = Program(parts, reader.tables)
    nodes, weights = np.polynomial.hermite_e.hermegauss(GAUSS_NODES)

    def weighted_mean(points: Array) -> Array:
        mean, log_weight = integrand(values(points) | {exact.over: nodes[:, None]})
        logs = log_weight + np.log(weights)[:, None] + np.zeros(len(points))
        shares = np.exp(logs - logs.max(0))
        result: Array = (shares * mean).sum(0) / shares.sum(0)
        return result

    return weighted_mean


def grid(problem: Problem, sizes: list[int], centres: bool = False) -> Array:
    """Points `[points, coordinates]` over the view: a grid's nodes, or the `centres` of its cells."""
    lines = []
    for axis, size in zip(problem.axes, sizes, strict=True):
        edges = np.linspace(*axis.view, size + centres)
        lines.append((edges[:-1] + edges[1:]) / 2 if centres else edges)
    return np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))


def scoring_grid(problem: Problem, corners: Sequence[Corner]) -> Array:
    """A grid over the view. The solution has no value on a step's corner."""
    points = grid(problem, [SCORING_NODES[len(problem.axes)]] * len(problem.axes))
    lengths = np.array([axis.length for axis in problem.axes])
    for corner in corners:
        if corner.order == 0:
            plane = list(corner.axes)
            points = points[(np.abs(points[:, plane] - corner.centre) > 1e-9 * lengths[plane]).any(axis=1)]
    return points


def errors(predicted: Array, exact: Array) -> dict[str, float | None]:
    """The usual measures, over the points where `exact` is defined."""
    known = np.isfinite(exact) & np.isfinite(predicted)
    if not known.any():
        return {}
    error, exact = predicted[known] - exact[known], exact[known]
    mse = float(np.mean(error**2))
    return {
        "relative_l2": float(np.sqrt(mse / np.mean(exact**2))) if exact.any() else None,
        "mse": mse,
        "max_error": float(np.abs(error).max()),
        "r2": 1 - mse / float(exact.var()) if exact.var() else None,
    }
