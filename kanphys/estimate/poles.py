"""Whether a formula stays finite at the rows and between neighbouring ones."""

from collections.abc import Iterator, Mapping

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate.neighbours import REFERENCE_ROWS, even_sample, nearest
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, call, rewrite, symbols, walk

# Between rows a formula may leave the range of its values at them by this many times that range.
OVERSHOOT = 10
HALVINGS = 24
# Measurements that reach this many times their median size bear out a pole.
SOARING = 30


def is_regular(formula: Node, inputs: Mapping[str, Array]) -> bool:
    names = symbols(formula)
    values = evaluate(formula, inputs)
    if not np.isfinite(values).all():
        return False
    if not names:
        return True
    limit = (OVERSHOOT + 1) * np.ptp(values) + 1e-9 * np.abs(values).max()
    points = np.array([inputs[name] for name in names]).T

    def at(node: Node, places: Array) -> Array:
        return evaluate(node, dict(zip(names, places.T, strict=True)))

    def bounded(places: Array) -> bool:
        return bool(np.all(np.abs(at(formula, places) - values.mean()) <= limit))

    rows = even_sample(len(points), REFERENCE_ROWS)
    if not bounded((points[rows] + points[_beside(points, rows)]) / 2):
        return False
    for divisor in set(_divisors(formula)):
        signs = at(divisor, points)
        below, above = points[signs < 0], points[signs > 0]
        if len(below) and len(above):
            # Close in on the zero from the rows nearest to it. The formula may survive it, as sin(x)/x does.
            closest = np.argsort(-signs[signs < 0])[:8], np.argsort(signs[signs > 0])[:8]
            low, high = np.broadcast_arrays(below[closest[0], None], above[None, closest[1]])
            low, high = low.reshape(-1, len(names)), high.reshape(-1, len(names))
            for _ in range(HALVINGS):
                middle = 0.487 * low + 0.513 * high
                negative = (at(divisor, middle) < 0)[:, None]
                low, high = np.where(negative, middle, low), np.where(negative, high, middle)
            if not bounded(low):
                return False
    return True


def is_borne_out(formula: Node, inputs: Mapping[str, Array], measured: Array) -> bool:
    """Whether a formula that leaves nothing but noise may be the law, though it is not regular.

    It may if the measurements climb its pole, or if it only has a root that ends where they do.
    """

    def extended(node: Node) -> Node:
        return call("sqrt", call("Abs", *node.args)) if node.op == "sqrt" else node

    soars = np.abs(measured).max() > SOARING * np.median(np.abs(measured))
    return bool(soars) or is_regular(rewrite(formula, extended), inputs)


def _beside(points: Array, rows: Indices) -> Indices:
    if points.shape[1] > 1:
        return nearest(points, rows, 1)[:, 0]
    # On a line the nearest row never lies across a gap, and the next one does.
    order = rows[np.argsort(points[rows, 0])]
    return order[np.minimum(np.searchsorted(points[order, 0], points[rows, 0], "right"), len(order) - 1)]


def _divisors(formula: Node) -> Iterator[Node]:
    """The parts whose passing through zero could make the formula infinite or undefined."""
    for node in walk(formula):
        if node.op == "tan":
            yield call("cos", *node.args)
        elif node.op in ("div", "log") or (node.op == "pow" and not node.args[1].value > 0):
            yield from _factors(node.args[1] if node.op == "div" else node.args[0])


def _factors(node: Node) -> Iterator[Node]:
    if node.op in ("mul", "pow", "neg", "Abs", "sqrt"):
        for arg in node.args[: 2 if node.op == "mul" else 1]:
            yield from _factors(arg)
    elif not node.is_numeric:
        yield node
