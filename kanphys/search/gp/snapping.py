"""Drop the terms and factors that do not matter, and fix exponents and coefficients at simple values."""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.gp import vector
from kanphys.search.gp.cost import carries_unit, cost, exponent_cost, find_dimensions
from kanphys.search.gp.fitting import (
    GRADIENT,
    SAVED,
    SCALES,
    STEP,
    differentiate,
    factorise,
    move,
    normal_equations,
    solve,
)
from kanphys.search.gp.genes import TERM, Genes, count_children, end
from kanphys.search.gp.interpreter import backward
from kanphys.search.gp.jit import compiled
from kanphys.search.gp.state import Grammar, Rows, Work

# A squared error this small is rounding: the formula is exact.
FLOOR = 1e-23


@compiled
def snap(genes: Genes, error: float, evidence: float, most: int, rows: Rows, grammar: Grammar, work: Work) -> int:
    """Fix up to `most` free genes, where that shortens the description of `evidence` rows. Returns how many.

    Follows `forward`. Each change is priced by the quadratic model at the fit, and the other genes make up for it.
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
                gain = saving - 0.5 * evidence * np.log(1 + step**2 / covariance[a, a] / (error + FLOOR))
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
def _option(genes: Genes, at: int, option: int, step: float, grammar: Grammar, work: Work) -> tuple[float, float]:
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
def _invert_normal(count: int, work: Work) -> None:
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
