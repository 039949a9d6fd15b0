"""A formula with one jump, taken apart into its two branches, as a paper writes it."""

from collections.abc import Collection
from dataclasses import dataclass

from kanphys.formula.tree import Node, number, rewrite, walk

ZERO, ONE = number(0), number(1)


@dataclass(frozen=True)
class Branches:
    """The formula is `below` where `variable` < `threshold`, and else `above`."""

    variable: Node
    threshold: Node
    below: Node
    above: Node


def branches(formula: Node, constants: Collection[str] = ()) -> Branches | None:
    """None unless every unit step in `formula` compares the same two things, of which one may be among `constants`."""
    steps = [part.args[0] for part in walk(formula) if part.op == "Heaviside"]
    if not steps or any(step.op != "sub" or set(step.args) != set(steps[0].args) for step in steps):
        return None
    variable, threshold = sorted(steps[0].args, key=lambda side: side.is_numeric or side.name in constants)

    def branch(is_above: bool) -> Node:
        def settled(node: Node) -> Node:
            if node.op == "Heaviside":
                return ONE if (node.args[0].args[0] == variable) == is_above else ZERO
            return _simplified(node)

        return rewrite(formula, settled)

    return Branches(variable, threshold, branch(False), branch(True))


def _simplified(node: Node) -> Node:
    """`node` without a term of 0 or a factor of 1."""
    left, right = (*node.args, None, None)[:2]
    if left is None or (node.op == "neg" and left == ZERO):
        return left or node
    if (node.op in ("mul", "div") and left == ZERO) or (node.op == "mul" and right == ZERO):
        return ZERO
    if node.op == "sub" and left == right:
        return ZERO
    if (node.op in ("add", "sub") and right == ZERO) or (node.op in ("mul", "div") and right == ONE):
        return left
    if right and ((node.op == "add" and left == ZERO) or (node.op == "mul" and left == ONE)):
        return right
    return -right if right and node.op == "sub" and left == ZERO else node
