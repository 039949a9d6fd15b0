"""Constants set to whole numbers, simple fractions and multiples of π, where their standard errors allow."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.uncertainty import uncertainty
from kanphys.formula.tree import PI, Node, constant, constants, number, replace_constants, rewrite
from kanphys.search.constants import fit_constants
from kanphys.search.printing import fraction_node
from kanphys.search.rounding import round_constants

SIGMAS = 2.0
# A match counts only if simple values lie this many standard errors apart, so that it is no coincidence.
SPACING = 25
_SETTLED = "settled"


def with_simple_constants(formula: Node, inputs: Mapping[str, Array], target: Array, independent: bool) -> Node:
    """Set one constant at a time, refit the others, and round those that remain."""
    for _ in constants(formula):
        values = constants(formula)
        errors = np.maximum(uncertainty(formula, inputs, target, None, independent).stderr, 1e-11 * np.abs(values))
        matches = [_simple(value, error) for value, error in zip(values, errors, strict=True)]
        found = [place for place, match in enumerate(matches) if match]
        if not found:
            break
        best = min(found, key=lambda place: errors[place] / abs(values[place]))
        nodes = [matches[best] or PI if place == best else constant(value) for place, value in enumerate(values)]
        formula = fit_constants(replace_constants(formula, nodes), inputs, target)
    formula = round_constants(formula, inputs, target)
    # A round value is still a measured one, with a unit and a standard error.
    formula = rewrite(formula, _regrouped)
    return rewrite(formula, lambda node: constant(node.value) if node.name == _SETTLED and node.is_numeric else node)


def _regrouped(node: Node) -> Node:
    """A product over a product, without ones: 1/(4·π)·q/r as q/(4·π·r)."""
    if node.op == "pow" and node.args[1].is_numeric and node.args[1].value == 1:
        return node.args[0]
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
