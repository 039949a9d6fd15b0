"""A formula's values on the rows, and its derivatives by every part of it."""

import numpy as np

from kanphys.search.gp import vector
from kanphys.search.gp.functions import apply
from kanphys.search.gp.genes import EXP, GROUP, PLAIN, POWER, TERM, Genes, parent
from kanphys.search.gp.jit import compiled, shared
from kanphys.search.gp.state import Grammar, Rows, Work


@shared
def forward(genes: Genes, rows: Rows, grammar: Grammar, work: Work) -> float:
    """Evaluate every gene. Returns the weighted sum of squared errors, infinite for an undefined formula."""
    work.counts[0] += 1
    for k in range(len(genes)):
        work.parents[k] = parent(genes, k) if k else 0
        work.has_log[k] = False
        if genes[k].kind != POWER:
            vector.fill(work.value[k], genes[k].value if genes[k].kind == TERM else 0.0)
    for k in range(len(genes) - 1, 0, -1):
        gene, above = genes[k], work.parents[k]
        if gene.kind == TERM:
            if work.has_log[k]:
                vector.exp(work.log[k], work.base[k])
                vector.multiply(work.base[k], work.value[k])
            vector.add_scaled(work.value[k], 1.0, work.value[above])
            continue
        real = gene.free or not vector.is_simple(gene.value)
        if gene.kind == POWER:
            base, log = rows.values[gene.index], rows.logs[gene.index]
        else:
            base, log = work.base[k], work.log[k]
            if gene.index == PLAIN:
                vector.scale(work.value[k], 1.0, base)
            else:
                apply(gene.index, work.value[k], base, grammar, work.stack)
            if real:
                vector.log(base, log)
        if not real:
            vector.multiply_power(base, gene.value, work.value[above])
        elif work.has_log[above]:
            vector.add_scaled(log, gene.value, work.log[above])
        else:
            vector.scale(log, gene.value, work.log[above])
            work.has_log[above] = True
    total, residual, target, weight = work.value[0], work.residual, rows.target, rows.weight
    for i in range(len(residual)):
        residual[i] = (target[i] - total[i]) * weight[i]
    error = vector.dot(residual, residual)
    return error if error < 1e200 else np.inf


@shared
def backward(genes: Genes, rows: Rows, grammar: Grammar, work: Work) -> None:
    """Fill `work.slope`, after `forward`."""
    vector.scale(rows.weight, 1.0, work.slope[0])
    for k in range(1, len(genes)):
        gene, outer, slope = genes[k], work.slope[work.parents[k]], work.slope[k]
        if gene.kind == TERM:
            vector.product(outer, work.value[k], slope)
        elif gene.kind == GROUP and gene.index == EXP:
            vector.scale(outer, gene.value, slope)
        elif gene.kind == GROUP:
            base, exponent = work.base[k], gene.value
            for i in range(len(slope)):
                slope[i] = outer[i] * exponent / base[i] if abs(base[i]) > 1e-290 else 0.0
            if gene.index != PLAIN:
                _multiply_by_derivative(gene.index, k, grammar, work)


@compiled
def _multiply_by_derivative(code: int, at: int, grammar: Grammar, work: Work) -> None:
    # A difference quotient serves macros and table rows alike, and is ample for a Gauss-Newton step.
    argument, base, slope, nudged, value = work.value[at], work.base[at], work.slope[at], work.spare[0], work.spare[1]
    least = 1e-10 * np.sqrt(vector.dot(argument, argument) / len(argument)) + 1e-300
    for i in range(len(nudged)):
        nudged[i] = argument[i] * (1 - 1e-7) - least
    apply(code, nudged, value, grammar, work.stack)
    for i in range(len(slope)):
        quotient = (value[i] - base[i]) / (nudged[i] - argument[i])
        slope[i] *= quotient if abs(quotient) < np.inf else 0.0
