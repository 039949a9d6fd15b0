"""A formula's values on the rows, and its derivatives by every part of it: reverse-mode differentiation."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.extending import overload

from kanphys.arrays import Array
from kanphys.formula import operators
from kanphys.formula.operators import OPERATORS, Operator
from kanphys.search.kernel import vector
from kanphys.search.kernel.genes import COS, EXP, FIRST_MACRO, GROUP, LOG, PLAIN, POWER, SIN, TERM, Genes, parent
from kanphys.search.kernel.jit import compiled
from kanphys.search.kernel.state import ARGUMENT, LITERAL, Grammar, Rows, Workspace

overload(operators.erf)(lambda a: lambda a: math.erf(a))
overload(operators.erfc)(lambda a: lambda a: math.erfc(a))
overload(operators.heaviside)(lambda a: lambda a: 0.5 + 0.5 * np.sign(a))

_ARITIES = tuple(operator.arity for operator in OPERATORS.values())


@compiled
def forward(genes: Genes, rows: Rows, grammar: Grammar, work: Workspace) -> float:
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
    if rows.knee < np.inf:
        vector.asinh(total, rows.knee, work.log[0], work.base[0])
        total = work.base[0]
    for i in range(len(residual)):
        residual[i] = (target[i] - total[i]) * weight[i]
    error = vector.dot(residual, residual)
    return error if error < 1e200 else np.inf


@compiled
def backward(genes: Genes, rows: Rows, grammar: Grammar, work: Workspace) -> None:
    """Fill `work.adjoint`, after `forward`."""
    root, total = work.adjoint[0], work.value[0]
    vector.scale(rows.weight, 1.0, root)
    if rows.knee < np.inf:
        for i in range(len(root)):
            root[i] /= rows.knee * np.sqrt(1 + (total[i] / rows.knee) ** 2)
    for k in range(1, len(genes)):
        gene, outer, adjoint = genes[k], work.adjoint[work.parents[k]], work.adjoint[k]
        if gene.kind == TERM:
            vector.product(outer, work.value[k], adjoint)
        elif gene.kind == GROUP and gene.index == EXP:
            vector.scale(outer, gene.value, adjoint)
        elif gene.kind == GROUP:
            base, exponent = work.base[k], gene.value
            for i in range(len(adjoint)):
                adjoint[i] = outer[i] * exponent / base[i] if abs(base[i]) > 1e-290 else 0.0
            if gene.index != PLAIN:
                _multiply_by_derivative(gene.index, k, grammar, work)


@compiled
def _multiply_by_derivative(code: int, at: int, grammar: Grammar, work: Workspace) -> None:
    # A difference quotient serves macros and table rows alike, and is ample for a Gauss-Newton step.
    argument, base, adjoint, nudged, value = (
        work.value[at],
        work.base[at],
        work.adjoint[at],
        work.spare[0],
        work.spare[1],
    )
    least = 1e-10 * np.sqrt(vector.dot(argument, argument) / len(argument)) + 1e-300
    for i in range(len(nudged)):
        nudged[i] = argument[i] * (1 - 1e-7) - least
    apply(code, nudged, value, grammar, work.stack)
    for i in range(len(adjoint)):
        quotient = (value[i] - base[i]) / (nudged[i] - argument[i])
        adjoint[i] *= quotient if abs(quotient) < np.inf else 0.0


def _switch(rows: Sequence[Operator], first: int) -> Callable[[int, float, float], Any]:
    """A compiled choice among `rows`, whose codes start at `first`. LLVM makes one jump table of the chain."""
    if not rows:
        return compiled(lambda code, a, b: np.nan)
    kernel, rest = rows[0].kernel, _switch(rows[1:], first + 1)
    if rows[0].arity == 1:
        return compiled(lambda code, a, b: kernel(a) if code == first else rest(code, a, b))
    return compiled(lambda code, a, b: kernel(a, b) if code == first else rest(code, a, b))


_operate = _switch(list(OPERATORS.values()), 0)


@compiled
def apply(code: int, argument: Array, out: Array, grammar: Grammar, stack: Array) -> None:
    """out = f(argument), for the function with `code`."""
    if code == EXP:
        vector.exp(argument, out)
    elif code == LOG:
        vector.log(argument, out)
    elif code == SIN or code == COS:
        vector.sin(argument, 0.5 * (code == COS), out)
    elif code < FIRST_MACRO:
        for i in range(len(out)):
            out[i] = _operate(code, argument[i], 0.0)
    else:
        for i in range(len(out)):
            out[i] = _run_macro(code - FIRST_MACRO, argument[i], grammar, stack)


@compiled
def _run_macro(macro: int, argument: float, grammar: Grammar, stack: Array) -> float:
    top = -1
    for step in range(grammar.macro_codes.shape[1]):
        code = grammar.macro_codes[macro, step]
        if code >= FIRST_MACRO:
            break
        if code == ARGUMENT or code == LITERAL:
            top += 1
            stack[top] = argument if code == ARGUMENT else grammar.macro_values[macro, step]
        else:
            last = stack[top]
            top -= _ARITIES[code] - 1
            stack[top] = _operate(code, stack[top], last)
    return stack[0]
