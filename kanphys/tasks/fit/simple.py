"""Constants set to whole numbers, simple fractions and multiples of π, where their standard errors allow."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.constants import Constants
from kanphys.formula.tree import PI, Node, call, constant, constants, number, rewrite
from kanphys.search.printing import fraction_node

SIGMAS = 2.0
# A match counts only if simple values lie this many standard errors apart, so that it is no coincidence.
SPACING = 25
_SETTLED = "settled"


def with_simple_constants(formula: Node, refit: Callable[[Node], tuple[Node, Array]]) -> Node:
    """Set one constant at a time. `refit` gives a formula with its constants fitted, and their standard errors."""
    formula, stderr = refit(formula)
    for _ in constants(formula):
        fitted = Constants(formula)
        errors = np.maximum(stderr, 1e-11 * np.abs(fitted.values))
        matches = {
            place: match
            for place, pair in enumerate(zip(fitted.values, errors, strict=True))
            if (match := _simple(*pair))
        }
        if not matches:
            break
        best = min(matches, key=lambda place: errors[place] / abs(fitted.values[place]))
        formula, stderr = refit(fitted.replaced(best, matches[best]))
    return formula


def as_printed(formula: Node) -> Node:
    """Without the ones that simple constants left. A round value is still a measured one, with a standard error."""
    formula = rewrite(formula, _regrouped)
    return rewrite(formula, lambda node: constant(node.value) if node.name == _SETTLED and node.is_numeric else node)


def _regrouped(node: Node) -> Node:
    """A product over a product, without ones: 1/(4·π)·q/r as q/(4·π·r). A simple exponent is part of the form."""
    if node.op == "pow" and node.args[1].is_numeric and node.args[1].value == 1:
        return node.args[0]
    if node.op == "pow" and node.args[1].name == _SETTLED:
        base, power = node.args[0], node.args[1].value
        raised = {0.5: call("sqrt", base), 1.0: base}.get(abs(power), base ** number(abs(power)))
        return raised if power > 0 else number(1) / raised
    if node.op not in ("mul", "div"):
        return node
    upper, lower = ([part for part in side if not (part.is_numeric and part.value == 1)] for side in _sides(node))
    if len(upper) > 1 and upper[0].is_numeric and upper[0].value == -1:
        upper = [-upper[1], *upper[2:]]
    product = reduce(Node.__mul__, upper or [number(1)])
    return product / reduce(Node.__mul__, lower) if lower else product


def _sides(node: Node) -> tuple[list[Node], list[Node]]:
    if node.op not in ("mul", "div"):
        return [node], []
    (upper, lower), other = _sides(node.args[0]), _sides(node.args[1])
    return (upper + other[0], lower + other[1]) if node.op == "mul" else (upper + other[1], lower + other[0])


def _simple(value: float, error: float) -> Node | None:
    if not 0 < abs(value) < 1e9:
        return None
    for denominator in (1, 2, 3, 4, 6):
        ratio = Fraction(round(value * denominator), denominator)
        modest = denominator == 1 or abs(ratio.numerator) < 10
        if ratio and modest and abs(ratio - value) <= SIGMAS * error and SPACING * error * denominator**2 < 1:
            node = fraction_node(ratio)
            return node if node.args else replace(node, name=_SETTLED)
    for power in (1, -1):
        ratio = Fraction(value / math.pi**power).limit_denominator(16)
        close = abs(ratio * math.pi**power - value) <= SIGMAS * error < 1e-5 * abs(value)
        if close and 0 < abs(ratio.numerator) <= 16:
            return _times_pi(ratio, power)
    return None


def _times_pi(ratio: Fraction, power: int) -> Node:
    upper, lower = number(ratio.numerator), number(ratio.denominator)
    if power < 0:
        return upper / (PI if ratio.denominator == 1 else lower * PI)
    upper = {1: PI, -1: -PI}.get(ratio.numerator, upper * PI)
    return upper if ratio.denominator == 1 else upper / lower
