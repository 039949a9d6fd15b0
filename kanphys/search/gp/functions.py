"""The operator table and users' macros, applied to a row of values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.extending import overload

from kanphys.arrays import Array
from kanphys.formula import operators
from kanphys.formula.operators import OPERATORS, Operator
from kanphys.search.gp import vector
from kanphys.search.gp.genes import COS, EXP, FIRST_MACRO, LOG, SIN
from kanphys.search.gp.jit import compiled, shared
from kanphys.search.gp.state import ARGUMENT, LITERAL, Grammar

overload(operators.erf)(lambda a: lambda a: math.erf(a))
overload(operators.erfc)(lambda a: lambda a: math.erfc(a))
overload(operators.heaviside)(lambda a: lambda a: 0.5 + 0.5 * np.sign(a))

_ARITIES = tuple(operator.arity for operator in OPERATORS.values())


def _switch(rows: Sequence[Operator], first: int) -> Callable[[int, float, float], Any]:
    """A compiled choice among `rows`, whose codes start at `first`."""
    half = len(rows) // 2
    if half:
        low, high = _switch(rows[:half], first), _switch(rows[half:], first + half)
        return compiled(lambda code, a, b: low(code, a, b) if code < first + half else high(code, a, b))
    kernel = rows[0].kernel
    return compiled((lambda code, a, b: kernel(a)) if rows[0].arity == 1 else (lambda code, a, b: kernel(a, b)))


_operate = _switch(list(OPERATORS.values()), 0)


@shared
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
