"""Levenberg-Marquardt on a formula's free coefficients and exponents, and the snapping that follows it.

Snapping drops the parts that do not matter and fixes numbers at simple values. As in Hassibi and Stork's optimal brain
surgeon, each change is priced by the quadratic model at the fit, and the other numbers make up for it.
"""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kernel import vector
from kanphys.search.kernel.cost import carries_unit, cost, exponent_cost, find_dimensions
from kanphys.search.kernel.genes import POWER, TERM, Genes, count_children, end
from kanphys.search.kernel.interpreter import backward, forward
from kanphys.search.kernel.jit import compiled
from kanphys.search.kernel.state import MAX_FREE, Grammar, Rows, Workspace

# The rows of `Workspace.vectors`.
GRADIENT, SCALES, STEP, SAVED = range(4)
# Squared errors, as shares of the target's variance: a formula this close is exact, and a fit this close is done.
EXACT, ROUNDING = 1e-23, 1e-27


@compiled
def _centre(genes: Genes, at: int, rows: Rows, work: Workspace) -> float:
    """A free coefficient moves with an atom's exponent, so that the term keeps its typical size."""
    return rows.centres[genes[at].index] if genes[at].kind == POWER and genes[work.parents[at]].free else 0.0


@compiled
def differentiate(genes: Genes, rows: Rows, work: Workspace, deepest: int) -> int:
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
            vector.scale(work.adjoint[k], 1.0, column)
        else:
            log = rows.logs[gene.index] if gene.kind == POWER else work.log[k]
            adjoint, centre = work.adjoint[work.parents[k]], _centre(genes, k, rows, work)
            for i in range(len(column)):
                column[i] = adjoint[i] * (log[i] - centre)
        work.slots[count] = k
        count += 1
    return count


@compiled
def normal_equations(count: int, work: Workspace) -> None:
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
def factorise(count: int, damping: float, work: Workspace) -> None:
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
def move(genes: Genes, count: int, rows: Rows, work: Workspace) -> None:
    """Take the scaled step in `work.vectors[STEP]`."""
    for a in range(count):
        k, step = work.slots[a], work.vectors[STEP, a] * work.vectors[SCALES, a]
        if genes[k].kind == TERM:
            genes[k].value *= 1 + step if step != -1 else 1e-16
        else:
            genes[k].value += step
            genes[work.parents[k]].value *= np.exp(-step * _centre(genes, k, rows, work))


@compiled
def _match_size(genes: Genes, rows: Rows, work: Workspace) -> None:
    """Bring a formula that is compared on a logarithmic scale to the target's size, which linear steps do slowly."""
    gap, transformed = 0.0, work.base[0]
    for i in range(len(transformed)):
        gap += (abs(rows.target[i]) - abs(transformed[i])) / len(transformed)
    factor = np.exp(gap if abs(gap) > 0.5 else 0.0) * (-1 if vector.dot(rows.target, transformed) < 0 else 1)
    for k in range(1, len(genes)):
        if genes[k].depth == 1 and genes[k].free:
            genes[k].value *= factor


@compiled
def fit(
    genes: Genes, rows: Rows, grammar: Grammar, work: Workspace, steps: int, cutoff: float, tolerance: float
) -> float:
    """Fit in place, and return the error. Gives up early on a formula that will not get below `cutoff`.

    The first step solves for the outer coefficients alone, which enter linearly.
    """
    work.counts[1] += 1
    error, damping = forward(genes, rows, grammar, work), 1e-3
    if rows.knee < np.inf and error < np.inf:
        _match_size(genes, rows, work)
        error = forward(genes, rows, grammar, work)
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
        if step >= 4 and error * ratio ** (steps - step) > cutoff:
            break
    return error


@compiled
def snap(
    genes: Genes, error: float, effective_rows: float, most: int, rows: Rows, grammar: Grammar, work: Workspace
) -> int:
    """Fix up to `most` free genes, where that shortens the description. Returns how many.

    Follows `forward`.
    """
    backward(genes, rows, grammar, work)
    count = differentiate(genes, rows, work, len(genes))
    _invert_normal(count, work)
    covariance = work.normal
    steps, scales, dimensions = work.vectors[STEP], work.vectors[SCALES], work.vectors[SAVED]
    settled = work.vectors[GRADIENT]
    vector.fill(settled, np.nan)
    vector.fill(steps, 0.0)
    find_dimensions(genes, grammar, dimensions)
    done = 0
    while done < most:
        best, best_gain, best_value, best_step = -1, 0.0, 0.0, 0.0
        for a in range(count):
            k = work.slots[a]
            for option in range(4 * np.isnan(settled[a])):
                value, saving = _option(genes, k, option, steps[a] * scales[a], grammar, work)
                step = value / genes[k].value - 1 if genes[k].kind == TERM else value - genes[k].value
                step = step / scales[a] - steps[a] if scales[a] else 0.0
                gain = saving - 0.5 * effective_rows * np.log(1 + step**2 / covariance[a, a] / (error + EXACT))
                if saving > 0 and gain > best_gain:
                    best, best_gain, best_value, best_step = a, gain, value, step
        if best < 0:
            break
        error += best_step**2 / covariance[best, best]
        _condition(covariance, count, best, best_step, steps)
        k = work.slots[best]
        settled[best] = best_value
        done += 1
        if best_value == 0 and _holds_free(genes, k):
            break  # the model no longer holds: the free genes inside have gone too
    move(genes, count, rows, work)
    for a in range(count):
        if not np.isnan(settled[a]):
            genes[work.slots[a]].value, genes[work.slots[a]].free = settled[a], False
    return done


@compiled
def _holds_free(genes: Genes, at: int) -> bool:
    found = False
    for k in range(at + 1, end(genes, at)):
        found = found or genes[k].free
    return found


@compiled
def _option(genes: Genes, at: int, option: int, step: float, grammar: Grammar, work: Workspace) -> tuple[float, float]:
    """One simple value for a gene that has moved by `step`, and the nats that it saves."""
    gene, dimensions = genes[at], work.vectors[SAVED]
    if option == 0:
        alone = gene.kind == TERM and count_children(genes, work.parents[at]) == 1
        return 0.0, 0.0 if alone else cost(genes, at, grammar, dimensions)
    if gene.kind != TERM:
        value = np.floor((gene.value + step) * option + 0.5) / option
        return value, grammar.power_cost - exponent_cost(value, False, grammar) if value else 0.0
    if option > 1 or work.has_log[at] or not 0.5 < abs(gene.value) < 2:
        return 0.0, 0.0
    return np.sign(gene.value), 0.01 if carries_unit(genes, at, dimensions) else grammar.constant_cost


@compiled
def _invert_normal(count: int, work: Workspace) -> None:
    normal_equations(count, work)
    factorise(count, 1e-13, work)
    for a in range(count):
        vector.fill(work.normal[a], 0.0)
        work.normal[a, a] = 1.0
        solve(count, work.factor, work.normal[a])


@compiled
def _condition(covariance: Array, count: int, fixed: int, step: float, steps: Array) -> None:
    """Update the others' best `steps` and `covariance`, given that gene `fixed` moves by `step`."""
    pivot = covariance[fixed]
    vector.add_scaled(pivot[:count], step / pivot[fixed], steps[:count])
    for a in range(count):
        if a != fixed:
            vector.add_scaled(pivot[:count], -covariance[a, fixed] / pivot[fixed], covariance[a][:count])
