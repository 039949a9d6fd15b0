"""The prior over formulas: what each part costs to write down [nats], and what makes one implausible.

A cost is −log of a prior probability, so it adds to the −log likelihood in a description length. Every stage reads
these numbers. An operator's own cost stands in its row of `formula.operators`, so that adding one is one line.
"""

import math

from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import FUNCTIONS, OPERATORS
from kanphys.formula.tree import Node, symbols, walk

# The leaves of a printed formula: a variable, an exact number such as the 2 of a square, and a fitted constant.
SYMBOL_COST = 2.5
NUMBER_COST = 1.5
CONSTANT_COST = 4.0
# Functions of functions are rare in laws, and good at imitating them.
NESTING_COST = 1.5

# What a physicist rejects at a glance costs this much more, and has to be earned by a clearly better fit.
IMPLAUSIBLE_COST = 8.0
# Steeper powers imitate exponentials and jumps, and flatter ones imitate logarithms.
STEEPEST_POWER, FLATTEST_POWER = 6.0, 0.02
# Constants of nature reach 1e±34 and their products further, so a number costs only a little for each decade beyond.
USUAL_DECADES, DECADE_COST = 12, 0.25


def formula_cost(formula: Node) -> float:
    """Nats needed to write down `formula`, apart from the digits of its fitted constants."""
    return sum(map(_node_cost, walk(formula)))


def _node_cost(node: Node) -> float:
    if node.is_numeric:
        decades = abs(math.log10(abs(node.value))) if 0 < abs(node.value) < math.inf else 0.0
        return (NUMBER_COST if node.op == "number" else CONSTANT_COST) + DECADE_COST * max(decades - USUAL_DECADES, 0)
    if node.op not in OPERATORS:
        return SYMBOL_COST if node.op == "symbol" else 0.0
    cost = OPERATORS[node.op].cost
    if node.op == "pow" and not symbols(node.args[1]):
        power = abs(float(evaluate(node.args[1], {})))
        return cost + IMPLAUSIBLE_COST * (power < FLATTEST_POWER or power > STEEPEST_POWER)
    return cost + NESTING_COST * (_is_function(node) and any(map(_is_function, list(walk(node))[1:])))


def _is_function(node: Node) -> bool:
    return node.op in FUNCTIONS and node.op != "sqrt"
