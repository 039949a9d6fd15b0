"""A formula's constants as one vector, and their least-squares values.

Constants with the same name are one constant. Rows on which a lag is still undefined must have weight 0.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.least_squares import Linearize, least_squares
from kanphys.formula.evaluate import gradient
from kanphys.formula.tree import Node, replace_constants, walk

Columns = Mapping[str, Array]


class Constants:
    """The distinct fitted constants of `formula` as one vector, in printed order."""

    def __init__(self, formula: Node) -> None:
        self.formula = formula
        self._nodes = [node for node in walk(formula) if node.op == "constant"]
        keys: dict[str | int, int] = {}
        self._slots = [keys.setdefault(node.name or place, len(keys)) for place, node in enumerate(self._nodes)]
        self.values = np.zeros(len(keys))
        self.values[self._slots] = [node.value for node in self._nodes]

    def at(self, values: Array) -> Node:
        """The formula with these `values`."""
        numbers = values[self._slots].tolist()
        return replace_constants(self.formula, [replace(n, value=v) for n, v in zip(self._nodes, numbers, strict=True)])

    def replaced(self, index: int, node: Node) -> Node:
        """The formula with `node` in every place of one constant."""
        pairs = zip(self._slots, self._nodes, strict=True)
        return replace_constants(self.formula, [node if slot == index else old for slot, old in pairs])

    def linearize(self, values: Array, inputs: Columns) -> tuple[Array, Array]:
        """The formula's values, and their derivatives as (rows, constants)."""
        predicted, jacobian = gradient(self.at(values), inputs)
        if len(values) == len(self._slots):
            return predicted, jacobian
        tied = np.zeros((len(values), len(predicted)))
        np.add.at(tied, self._slots, jacobian.T)
        return predicted, tied.T

    def residuals(self, inputs: Columns, target: Array, weights: Array | None) -> Linearize:
        """The function from values to the weighted residuals and their Jacobian."""
        columns = inputs or {"": target}
        used = slice(None) if weights is None else weights > 0
        scale = None if weights is None else weights[used]

        def linearize(values: Array) -> tuple[Array, Array]:
            predicted, jacobian = self.linearize(values, columns)
            with np.errstate(all="ignore"):
                errors = predicted - target
                return (errors, jacobian) if scale is None else (scale * errors[used], scale[:, None] * jacobian[used])

        return linearize


def fit_constants(formula: Node, inputs: Columns, target: Array, weights: Array | None = None, steps: int = 50) -> Node:
    """`formula` with the constants that minimise Σ (weights × error)², starting from its own.

    It comes back unchanged if it is undefined on some row at the start.
    """
    fitted = Constants(formula)
    if not len(fitted.values):
        return formula
    return fitted.at(least_squares(fitted.residuals(inputs, target, weights), fitted.values, steps))
