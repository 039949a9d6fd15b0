"""A formula's values and derivatives on NumPy arrays. Where it is undefined the value is NaN."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node

Values = Mapping[str, Any]


def evaluate(node: Node, values: Values) -> Array:
    """`node` for arrays or numbers `values`, in their common shape. A lag is NaN before the first row."""
    with np.errstate(all="ignore"):
        return _spread(_value(node, values), values)


def gradient(node: Node, values: Values) -> tuple[Array, Array]:
    """The values for columns of rows, and their derivatives by each fitted constant as (rows, constants)."""
    with np.errstate(all="ignore"):
        value, partials = _value_and_partials(node, values)
    value = _spread(value, values)
    jacobian = np.empty((len(partials), *value.shape))
    for row, partial in enumerate(partials):
        jacobian[row] = partial
    return value, jacobian.T


def _spread(value: Any, values: Values) -> Array:
    return value + np.zeros(np.broadcast_shapes(*{np.shape(column) for column in values.values()}))


def _value(node: Node, values: Values) -> Any:
    if node.is_numeric:
        return np.float64(node.value)
    if node.op == "symbol":
        return np.asarray(values[node.name], dtype=float)
    if node.op == "lag":
        column = _value(node.args[0], values)
        steps = min(int(node.value), len(column))
        return np.concatenate([np.full(steps, np.nan), column[: len(column) - steps]])
    return OPERATORS[node.op].kernel(*[_value(arg, values) for arg in node.args])


def _value_and_partials(node: Node, values: Values) -> tuple[Any, list[Any]]:
    if node.op not in OPERATORS:
        return _value(node, values), [1.0] if node.op == "constant" else []
    operator = OPERATORS[node.op]
    parts = [_value_and_partials(arg, values) for arg in node.args]
    args = [value for value, _ in parts]
    value, partials = operator.kernel(*args), []
    for derivative, (_, inner) in zip(operator.derivatives, parts, strict=True):
        if inner:
            outer = derivative(*args, value)
            partials += inner if isinstance(outer, float) and outer == 1 else [outer * partial for partial in inner]
    return value, partials
