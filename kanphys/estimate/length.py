"""Description length: the one measure by which formulas of every kind are compared."""

import math

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, walk

SYMBOL_COST = 2.5
NUMBER_COST = 1.5
CONSTANT_COST = 4.0
# An error this small, as a share of the target's spread, is rounding and no longer worth a node.
ERROR_FLOOR = 1e-9


def formula_cost(formula: Node) -> float:
    """Nats needed to write down `formula`, apart from the digits of its fitted constants."""
    leaves = {"symbol": SYMBOL_COST, "number": NUMBER_COST, "constant": CONSTANT_COST, "lag": 0.0}
    return sum(leaves[node.op] if node.op in leaves else OPERATORS[node.op].cost for node in walk(formula))


def effective_rows(residuals: Array, beside: Array | None = None) -> float:
    """How many independent rows `residuals` are worth, by their correlation with those `beside` them.

    By default those are the ones a row earlier.
    """
    power = float(residuals @ residuals)
    overlap = float(residuals[1:] @ residuals[:-1] if beside is None else residuals @ beside)
    correlation = min(max(overlap / power, 0.0), 1.0) if power > 0 else 0.0
    return max(len(residuals) * (1 - correlation) / (1 + correlation), min(len(residuals), 30.0))


def description_length(formula: Node, rmse: float, spread: float, rows: float) -> float:
    """Nats for `formula` and for its errors on `rows` independent rows, relative to the target's `spread`."""
    fitted = sum(node.op == "constant" for node in walk(formula))
    error = max(rmse / spread, ERROR_FLOOR) if np.isfinite(rmse) else math.inf
    return rows * math.log(error) + formula_cost(formula) + 0.5 * fitted * math.log(rows)
