"""Levenberg-Marquardt on a formula's free coefficients and exponents."""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.gp import vector
from kanphys.search.gp.genes import POWER, TERM, Genes
from kanphys.search.gp.interpreter import backward, forward
from kanphys.search.gp.jit import compiled
from kanphys.search.gp.state import MAX_FREE, Grammar, Rows, Work

# The rows of `Work.vectors`.
GRADIENT, SCALES, STEP, SAVED = range(4)
ROUNDING = 1e-27


@compiled
def _centre(genes: Genes, at: int, rows: Rows, work: Work) -> float:
    """A free coefficient moves with an atom's exponent, so that the term keeps its typical size."""
    return rows.centres[genes[at].index] if genes[at].kind == POWER and genes[work.parents[at]].free else 0.0


@compiled
def differentiate(genes: Genes, rows: Rows, work: Work, deepest: int) -> int:
    """Fill `work.jacobian` for the free genes down to `deepest`, listed in `work.slots`. Returns their number.

    A coefficient's step is relative, an exponent's absolute.
    """
    count = 0
    for k in range(1, len(genes)):
        gene = genes[k]
        if not gene.free or gene.depth > deepest or count == MAX_FREE:
            continue
        column = work.jacobian[count]
        if gene.kind == TERM:
            vector.scale(work.slope[k], 1.0, column)
        else:
            log = rows.logs[gene.index] if gene.kind == POWER else work.log[k]
            slope, centre = work.slope[work.parents[k]], _centre(genes, k, rows, work)
            for i in range(len(column)):
                column[i] = slope[i] * (log[i] - centre)
        work.slots[count] = k
        count += 1
    return count


@compiled
def normal_equations(count: int, work: Work) -> None:
    """The lower half of JᵀJ, and Jᵀr, with each column of J scaled to length 1."""
    scales, jacobian, normal = work.vectors[SCALES], work.jacobian, work.normal
    for a in range(count):
        square = vector.dot(jacobian[a], jacobian[a])
        scales[a] = 1 / np.sqrt(square) if square > 1e-200 else 0.0
        work.vectors[GRADIENT, a] = scales[a] * vector.dot(jacobian[a], work.residual)
        normal[a, a] = 1.0
        for b in range(a):
            normal[a, b] = scales[a] * scales[b] * vector.dot(jacobian[a], jacobian[b])


@compiled
def factorise(count: int, damping: float, work: Work) -> None:
    """Cholesky's factor of the damped normal matrix, with the reciprocals on its diagonal."""
    factor = work.factor
    for a in range(count):
        for b in range(a + 1):
            rest = work.normal[a, b]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            factor[a, b] = rest * factor[b, b] if b < a else 1 / np.sqrt(max(rest + damping, 1e-15))


@compiled
def solve(count: int, factor: Array, x: Array) -> None:
    """Replace the right-hand side `x` by the solution."""
    for a in range(count):
        for b in range(a):
            x[a] -= factor[a, b] * x[b]
        x[a] *= factor[a, a]
    for a in range(count - 1, -1, -1):
        x[a] *= factor[a, a]
        for b in range(a):
            x[b] -= factor[a, b] * x[a]


@compiled
def move(genes: Genes, count: int, rows: Rows, work: Work) -> None:
    """Take the scaled step in `work.vectors[STEP]`."""
    for a in range(count):
        k, step = work.slots[a], work.vectors[STEP, a] * work.vectors[SCALES, a]
        if genes[k].kind == TERM:
            genes[k].value *= 1 + step if step != -1 else 1e-16
        else:
            genes[k].value += step
            genes[work.parents[k]].value *= np.exp(-step * _centre(genes, k, rows, work))


@compiled
def fit(genes: Genes, rows: Rows, grammar: Grammar, work: Work, steps: int, bar: float, tolerance: float) -> float:
    """Fit in place, and return the error. Gives up early on a formula that will not get below `bar`.

    The first step solves for the outer coefficients alone, which enter linearly.
    """
    work.counts[1] += 1
    error, damping = forward(genes, rows, grammar, work), 1e-3
    for step in range(steps):
        if error == np.inf or error < ROUNDING:
            break
        backward(genes, rows, grammar, work)
        count = differentiate(genes, rows, work, len(genes) if step else 1)
        normal_equations(count, work)
        for k in range(len(genes)):
            work.vectors[SAVED, k] = genes[k].value
        before = error
        for _ in range(6 if step else 1):
            factorise(count, damping if step else 1e-12, work)
            vector.scale(work.vectors[GRADIENT], 1.0, work.vectors[STEP])
            solve(count, work.factor, work.vectors[STEP])
            if vector.dot(work.vectors[STEP][:count], work.vectors[GRADIENT][:count]) < 0.01 * tolerance * error:
                break
            move(genes, count, rows, work)
            trial = forward(genes, rows, grammar, work)
            if trial < error:
                error, damping = trial, max(damping / 8, 1e-14) if step else damping
                break
            for k in range(len(genes)):
                genes[k].value = work.vectors[SAVED, k]
            damping *= 6 if step else 1
            if not step:
                forward(genes, rows, grammar, work)
        ratio = error / before
        if step and (ratio == 1 or (ratio > 1 - tolerance and (damping < 1e-5 or step > 5))):
            break
        if step >= 4 and error * ratio ** (steps - step) > bar:
            break
    return error
