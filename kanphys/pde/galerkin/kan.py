"""A solution as a KAN with product nodes, and its flows.

The Galerkin weights belong to every product of B-splines. The higher-order singular value decomposition (De Lathauwer,
De Moor and Vandewalle, 2000) turns them into a few spline edges on each coordinate, whose products are summed.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kanphys.arrays import Array
from kanphys.pde.galerkin.comparison import chunks
from kanphys.pde.galerkin.knots import along, design
from kanphys.pde.galerkin.stepping import BEZIER, Discrete
from kanphys.pde.galerkin.weak_form import WeakForm
from kanphys.pde.problem import TIME_NAMES, Problem
from kanphys.pde.solution import Knots, Products, SplineKan

PERIOD_SAMPLES = 193


def coordinate_knots(solution: Discrete) -> list[Knots]:
    """The splines along each of the problem's coordinates. In time they are the steps' cubics."""
    space = solution.system.space
    form, knots = space.form, []
    for index, mesh, cuts in zip(form.space, space.meshes, form.cuts, strict=True):
        moving = cuts.tolist() if index in form.problem.moving else []
        knots.append(Knots(degree=mesh.degree, knots=mesh.knots.tolist(), cuts=moving))
    if form.time is not None:
        times = np.sort(solution.times)
        knots.insert(form.time, Knots(degree=3, knots=[times[0], *np.repeat(times, 3).tolist(), times[-1]]))
    return knots


def spline_weights(form: WeakForm, at_nodes: Array) -> Array:
    """From fields `[nodes in time, fields, *splines]` to the unknowns' weights, in the order of the coordinates."""
    values = at_nodes[:, : len(form.problem.unknowns)]
    if form.time is None:
        return values[0]
    weights, steps = values.copy(), [values[node : len(values) - 3 + node : 3] for node in range(4)]
    for node in (1, 2):
        weights[node::3] = sum(share * step for share, step in zip(BEZIER[node], steps, strict=True))
    backwards = form.problem.faces(form.time)[0].at[form.time] != form.problem.axes[form.time].low
    return np.moveaxis(weights[::-1] if backwards else weights, 0, form.time + 1)


def decomposed(weights: Array, allowed: float) -> Products:
    """Weights `[terms, *splines]` as edges and a core, which differ from them by less than about `allowed`."""
    core, edges = np.nan_to_num(weights, posinf=0, neginf=0).clip(-1e150, 1e150), {}
    for axis in sorted(range(1, core.ndim), key=lambda axis: weights.shape[axis]):
        unfolded = core.swapaxes(0, axis).reshape(core.shape[axis], -1)
        wide = unfolded.shape[1] > 2 * len(unfolded)
        left, strengths, _ = np.linalg.svd(
            np.asarray(np.linalg.qr(unfolded.T, mode="r")).T if wide else unfolded, full_matrices=False
        )
        allowed = max(allowed, 1e-14 * strengths[0], 1e-300)
        count = 1 + np.flatnonzero(strengths * np.abs(left).max(axis=0) > allowed).max(initial=0)
        # Digits that change nothing would be most of a saved file.
        edges[axis] = left[:, :count].T.round(2 + math.ceil(math.log10(max(strengths[0] / allowed, 1))))
        core = along(np.linalg.pinv(edges[axis].T), core, axis)
    return Products(edges=[edges[axis].tolist() for axis in sorted(edges)], core=core.ravel().tolist())


def period_axis(form: WeakForm) -> int | None:
    """The space coordinate that is really a time, as in a repeated day."""
    return next((axis for axis, index in enumerate(form.space) if form.problem.axes[index].name in TIME_NAMES), None)


def flow_times(solution: Discrete) -> Array:
    """When flows are reported, in rising order: at each stage of each step, or evenly over a period."""
    form = solution.system.space.form
    if form.time is not None:
        return np.sort(solution.nodes)
    axis = period_axis(form)
    return np.zeros(0) if axis is None else np.linspace(form.cuts[axis][0], form.cuts[axis][-1], PERIOD_SAMPLES)


def named_flows(solution: Discrete, times: Array) -> dict[str, Array]:
    """The flow into the domain through each named condition, at `times`. A steady one has a single value."""
    system, space = solution.system, solution.system.space
    if not any(condition.name for condition in space.form.problem.conditions):
        return {}
    if space.form.time is None:
        flows = system.inflows(solution.times, solution.weights, 0 * solution.weights)
        if (axis := period_axis(space.form)) is None:
            return {name: np.array([flow.sum()]) for name, flow in flows.items()}
        # Each test function has weighed the flow over its own stretch of time.
        rule, mesh = space.rule(axis, None, space.form.cuts[axis]), space.meshes[axis]
        wrap = np.eye(mesh.size)
        if space.form.problem.axes[space.form.space[axis]].periodic:
            wrap = wrap[:, :-1] + np.outer(wrap[-1], wrap[0, :-1])
        series = (
            design(mesh.knots, mesh.degree, times)
            @ wrap
            @ np.linalg.inv(wrap.T @ (rule.test[0] @ (rule.trial[0] @ wrap)))
            @ wrap.T
        )
        return {name: series @ flow.swapaxes(0, axis + 1).reshape(mesh.size, -1).sum(1) for name, flow in flows.items()}
    parts: dict[str, list[Array]] = {}
    early = times - 1e-12 * np.sign(solution.times[-1] - solution.times[0]) * np.abs(solution.times).max()
    for rows in chunks(len(times), 30 * space.size):
        state = solution.vectors(times[rows]), solution.vectors(times[rows], derivative=True)
        for name, flow in system.inflows(early[rows].clip(times.min(), times.max()), *state).items():
            parts.setdefault(name, []).append(flow.reshape(len(flow), -1).sum(1))
    return {name: np.concatenate(pieces) for name, pieces in parts.items()}


def scaled(ends: tuple[float, float], values: Array) -> Array:
    """A parameter on [-1, 1]. A positive one varies by factors."""
    with np.errstate(all="ignore"):
        (low, high), values = (np.log(ends), np.log(values)) if ends[0] > 0 else (np.array(ends), values)
        return 2 * (values - low) / (high - low) - 1


def unscaled(ends: tuple[float, float], shares: Array) -> Array:
    (low, high), shares = ends, (shares + 1) / 2
    return (low * (high / low) ** shares if low > 0 else low + (high - low) * shares).clip(low, high)


def family_terms(nodes: Sequence[float], degrees: Sequence[Sequence[int]], shares: Array) -> Array:
    """Each term's polynomial `[points, terms]` at scaled parameters `[points, parameters]`; 1 at its own nodes."""
    terms = np.ones((len(shares), len(degrees)))
    for column, own in zip(shares.T, np.array(degrees, dtype=int).reshape(len(degrees), -1).T, strict=True):
        earlier = [np.array(nodes[:degree]) for degree in range(own.max() + 1)]
        newton = [((column[:, None] - roots) / (nodes[len(roots)] - roots)).prod(axis=1) for roots in earlier]
        terms *= np.array(newton).T[:, own]
    return terms


def parameter_terms(kan: SplineKan, problem: Problem, parameters: Mapping[str, Array], count: int) -> Array:
    shares = [scaled(ends, parameters[name]) for name, ends in problem.ranges.items()]
    return family_terms(kan.nodes, kan.degrees, np.reshape(shares, (len(shares), count)).T)


def reference_points(kan: SplineKan, problem: Problem, points: Array, parameters: Mapping[str, Array]) -> Array:
    """Where `points` lie in the first period, and in the geometry at the middle of the ranges."""
    points = points.copy()
    for index, (axis, saved) in enumerate(zip(problem.axes, kan.coordinates, strict=True)):
        x, cuts, formulas = (
            points[:, index],
            np.array(saved.cuts or [axis.low, axis.high]),
            problem.moving.get(index, {}),
        )
        faces = [
            problem.evaluate(formulas[cut], parameters) if cut in formulas else np.full(len(x), cut) for cut in cuts
        ]
        if axis.periodic:
            x = faces[0] + (x - faces[0]) % (faces[-1] - faces[0])
        if formulas:
            cell, moved = (x >= np.array(faces)[1:-1]).sum(axis=0), np.array(faces)
            low, high = moved[cell, np.arange(len(x))], moved[cell + 1, np.arange(len(x))]
            x = cuts[cell] + (x - low) / (high - low) * np.diff(cuts)[cell]
        points[:, index] = x
    return points


def evaluate_kan(kan: SplineKan, points: Array, terms: Array) -> Array:
    """The unknowns `[points, unknowns]` at reference `points`. Beyond its knots an edge stays level."""
    values = np.empty((len(points), len(kan.unknowns)))
    knots = [np.array(axis.knots) for axis in kan.coordinates]
    for unknown, part in enumerate(kan.unknowns):
        edges, core = [np.array(weights).T for weights in part.edges], np.array(part.core)
        for rows in chunks(len(points), math.ceil(len(core) / max(len(kan.degrees), edges[0].shape[1])) + 100):
            factors = [terms[rows]] * (len(kan.degrees) > 1)
            for axis, vector, weights, x in zip(kan.coordinates, knots, edges, points[rows].T, strict=True):
                factors.append(design(vector, axis.degree, x.clip(vector[0], vector[-1])) @ weights)
            total = factors[0] @ core.reshape(factors[0].shape[1], -1)
            for factor in factors[1:]:
                total = (factor[:, None] @ total.reshape(*factor.shape, -1))[:, 0]
            values[rows, unknown] = total[:, 0]
    return values
