"""A formula as an immutable tree."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce


@dataclass(frozen=True, slots=True)
class Node:
    """One node of a formula. `op` is a key of `OPERATORS`, or one of these:

    - `symbol`: the variable `name`.
    - `number`: an exact `value` that is part of the form, such as the 2 of a square. π is named `pi`.
    - `constant`: a fitted `value`.
    - `lag`: the symbol `args[0]`, `value` steps earlier.
    """

    op: str
    args: tuple[Node, ...] = ()
    value: float = 0.0
    name: str = ""

    def __add__(self, other: Node) -> Node:
        return Node("add", (self, other))

    def __sub__(self, other: Node) -> Node:
        return Node("sub", (self, other))

    def __mul__(self, other: Node) -> Node:
        return Node("mul", (self, other))

    def __truediv__(self, other: Node) -> Node:
        return Node("div", (self, other))

    def __pow__(self, other: Node) -> Node:
        return Node("pow", (self, other))

    def __neg__(self) -> Node:
        return Node("neg", (self,))

    @property
    def is_numeric(self) -> bool:
        return self.op in ("number", "constant")


PI = Node("number", value=math.pi, name="pi")


def symbol(name: str) -> Node:
    return Node("symbol", name=name)


def number(value: float) -> Node:
    return Node("number", value=float(value))


def constant(value: float) -> Node:
    return Node("constant", value=float(value))


def call(op: str, *args: Node) -> Node:
    return Node(op, args)


def lag(name: str, steps: int) -> Node:
    return Node("lag", (symbol(name),), float(steps)) if steps else symbol(name)


def total(parts: Iterable[Node]) -> Node:
    """The sum of one or more `parts`."""
    return reduce(Node.__add__, parts)


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first and from left to right, which is the order of the printed text."""
    stack = [node]
    while stack:
        top = stack.pop()
        yield top
        stack.extend(reversed(top.args))


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every node, children first and from left to right."""
    if node.args:
        node = Node(node.op, tuple([rewrite(arg, change) for arg in node.args]), node.value, node.name)
    return change(node)


def substitute(node: Node, replacements: Mapping[str, Node]) -> Node:
    """Replace symbols by formulas."""
    return rewrite(node, lambda part: replacements.get(part.name, part) if part.op == "symbol" else part)


def symbols(node: Node) -> list[str]:
    """The names of the variables, each once, in printed order."""
    return list(dict.fromkeys(part.name for part in walk(node) if part.op == "symbol"))


def longest_lag(node: Node) -> int:
    return max((int(part.value) for part in walk(node) if part.op == "lag"), default=0)


def degree(formula: Node, names: Collection[str]) -> float:
    """0 if `formula` lacks the symbols `names`, 1 if it is linear in them and their lags, and else more."""
    if not formula.args:
        return float(formula.op == "symbol" and formula.name in names)
    parts = [degree(arg, names) for arg in formula.args]
    if formula.op in ("add", "sub", "neg", "lag"):
        return max(parts)
    if formula.op == "mul" or (formula.op == "div" and parts[1] == 0):
        return sum(parts)
    return math.inf if any(parts) else 0.0


def constants(node: Node) -> list[float]:
    """The fitted constants, in printed order."""
    return [part.value for part in walk(node) if part.op == "constant"]


def replace_constants(node: Node, replacements: Iterable[Node]) -> Node:
    """Put `replacements` in the places of the fitted constants, in printed order."""
    supply = iter(replacements)
    return rewrite(node, lambda part: next(supply) if part.op == "constant" else part)


def complexity(node: Node) -> int:
    """The number of nodes."""
    return sum(1 for _ in walk(node))


def terms(node: Node) -> list[Node]:
    """The additive terms, a subtracted one wrapped in `neg`."""
    found: list[Node] = []
    while node.op in ("add", "sub"):
        node, last = node.args[0], terms(node.args[1]) if node.op == "add" else [-t for t in terms(node.args[1])]
        found.extend(reversed(last))
    return [node, *reversed(found)]
