"""Steady conduction through boxes in three coordinates, by training the KAN's edges one coordinate at a time.

All products of splines would be too many for a banded matrix. With the edges of two coordinates fixed, the Ritz energy
is a small banded system in the splines of the third, whose leading singular vectors become that coordinate's edges.
This is the alternating linear scheme (Holtz, Rohwedder and Schneider, 2012) in Tucker's format.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import solveh_banded

from kanphys.arrays import Array, Mask
from kanphys.pde.galerkin.assembly import Rule, Space, System
from kanphys.pde.galerkin.knots import along, spread
from kanphys.pde.problem import REGION

VOID = 1e-5
"""Empty cells conduct this share of what the poorest material does, so that every product has an energy."""
MOST_EDGES, MOST_SWEEPS = 22, 5
AT_REST = 4.0
"""Dropping edges stirs the weights by a few times what is allowed, so no sweep changes them less."""


@dataclass(frozen=True)
class _Term:
    """One term of the energy: its `coefficients` by cell, and along each coordinate a matrix for each cell."""

    coefficients: Array
    matrices: list[Array]


def first_edges(space: Space) -> list[Array]:
    """Lines from face to face."""
    edges = []
    for mesh, cuts in zip(space.meshes, space.form.cuts, strict=True):
        places = np.linspace(cuts[0], cuts[-1], 3) if len(cuts) == 2 else cuts
        edges.append(np.array([np.interp(mesh.greville, places, hat) for hat in np.eye(len(places))]))
    return edges


def solve_separated(
    system: System,
    parameters: Mapping[str, float],
    start: list[Array],
    tolerance: float,
    spend: Callable[[float], None],
) -> tuple[Array, list[Array]]:
    """The weights `[1, size]` and their edges, as many as `tolerance`, a share of the range, needs."""
    space = system.space
    terms, load = _terms(system, parameters), -space.unpack(system.residual(np.zeros(1)))[0, 0]
    solid, edges = space.index[0] < space.size, [np.linalg.qr(own.T)[0].T for own in start]
    weights, changes = np.zeros(load.shape), []
    for axis in [0, 1, 2] * MOST_SWEEPS:
        rank, splines = np.prod([len(other) for other in edges]) // len(edges[axis]), load.shape[axis]
        spend(1e-3 + splines * rank**2 * (1e-8 + 2e-10 * rank))
        core = _solved_along(axis, terms, edges, load, space.meshes[axis].degree)
        before, weights = weights, core
        for other in {0, 1, 2} - {axis}:
            weights = along(edges[other].T, weights, other)
        allowed = tolerance * np.ptp(weights[solid])
        edges[axis] = _leading(core.swapaxes(0, axis), weights.swapaxes(0, axis), solid.swapaxes(0, axis), allowed)
        changes.append(np.abs(weights - before)[solid].max())
        if max(changes[-2:]) <= AT_REST * allowed:
            break
    return space.pack(weights[None, None]), edges


def _leading(core: Array, weights: Array, solid: Mask, allowed: float) -> Array:
    """The fewest orthonormal edges along the first axis that leave out no more than `allowed` of any weight.

    The constant is always one, so that the flows balance exactly.
    """
    unfolded, rest = core.reshape(len(core), -1), (weights - weights.mean(axis=0)).reshape(len(core), -1)
    left, solid = np.linalg.svd(unfolded - unfolded.mean(axis=0), full_matrices=False)[0], solid.reshape(rest.shape)
    parts, count = left[:, :MOST_EDGES].T @ rest, min(MOST_EDGES - 1, len(left) - 1, left.shape[1])
    lost = rest - left[:, :count] @ parts[:count]
    while count > 1:
        lost += np.outer(left[:, count - 1], parts[count - 1])
        if np.abs(lost).max(where=solid, initial=0) > allowed:
            break
        count -= 1
    return np.linalg.qr(np.column_stack([np.ones(len(left)), left[:, :count]]))[0].T


def _terms(system: System, parameters: Mapping[str, float]) -> list[_Term]:
    space, terms = system.space, []
    for part in system.parts:
        integral = part.integral
        for ((_, test), _), node in integral.partials.items():
            values = space.form.problem.evaluate(node, {**parameters, REGION: integral.regions})
            empty = 0.0 if test is None else VOID * values[integral.cells].min()
            matrices = [_by_cell(rule, axis == test, space.meshes[axis].size) for axis, rule in enumerate(part.rules)]
            terms.append(_Term(np.where(integral.cells, values, empty), matrices))
    return terms


def _by_cell(rule: Rule, differentiated: bool, size: int) -> Array:
    """The integrals `[cells, splines, splines]` of products of two splines, or of their derivatives."""
    values = spread(rule.first + rule.splines.start, rule.local[differentiated], size) @ np.eye(size)
    weights = rule.weights * (rule.cells == np.arange(rule.cells[-1] + 1)[:, None])
    return (values.T * weights[:, None]) @ values


def _solved_along(axis: int, terms: list[_Term], edges: list[Array], load: Array, degree: int) -> Array:
    """The weights of the products of every spline along `axis` with every pair of the other coordinates' edges."""
    first, second = (other for other in range(3) if other != axis)
    splines, rank = load.shape[axis], len(edges[first]) * len(edges[second])
    lines, blocks = [], []
    for term in terms:
        left, right = (edges[other] @ term.matrices[other] @ edges[other].T for other in (first, second))
        inner = np.tensordot(np.moveaxis(term.coefficients, axis, 0), right, 1)
        block = np.tensordot(inner, left, (1, 0)).transpose(0, 3, 1, 4, 2)
        blocks.append(block.reshape(-1, rank * rank))
        lines.append(term.matrices[axis])
    line, stacked = np.concatenate(lines), np.concatenate(blocks)
    # Each column of the matrix from its own block down, with room to shift the diagonal into the first place.
    columns = np.zeros((splines, rank, degree + 2, rank))
    for offset in range(degree + 1):
        columns[: splines - offset, :, offset] = (line.diagonal(-offset, 1, 2).T @ stacked).reshape(-1, rank, rank)
    strides = (columns.strides[0], columns.strides[1] + columns.itemsize, columns.itemsize)
    band = as_strided(columns, (splines, rank, (degree + 1) * rank), strides).reshape(splines * rank, -1)
    band[:, 0] *= 1 + 1e-14
    right = np.moveaxis(along(edges[second], along(edges[first], load, first), second), axis, 0)
    solution = solveh_banded(band.T, right.ravel(), lower=True, overwrite_ab=True, check_finite=False)
    return np.moveaxis(solution.reshape(right.shape), 0, axis)
