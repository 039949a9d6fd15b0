"""Symbolic derivatives of a problem's formulas, and their evaluation on arrays.

A derivative shares its subexpressions with the formula, so both are graphs and every walk here visits a node once.
Beside the operators of `formula` there are two more kinds of node:

- `select`: a material property. `args[0]` is the region's number, and the rest are the values in each region.
- `table`: the column `name` at `args[0]`, linear between rows. With a `value` of 1 it is that line's slope.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, call, number

T = TypeVar("T")
Values = Mapping[str, Any]
ZERO, ONE, TWO = number(0), number(1), number(2)


@dataclass(frozen=True)
class Curve:
    """A table's column: linear between its rows, and constant beyond them."""

    points: Array
    values: Array

    def value(self, at: Array) -> Array:
        return np.interp(at, self.points, self.values)

    def slope(self, at: Array) -> Array:
        slopes = np.concatenate([[0], np.diff(self.values) / np.diff(self.points), [0]])
        return slopes[np.searchsorted(self.points, at)]


def nodes_of(*roots: Node) -> list[Node]:
    """Every node once, each after its arguments."""
    done: dict[int, Node] = {}
    stack = list(roots)
    while stack:
        if waiting := [arg for arg in stack[-1].args if id(arg) not in done]:
            stack += waiting
        else:
            node = stack.pop()
            done[id(node)] = node
    return list(done.values())


def fold(root: Node, visit: Callable[[Node, list[T]], T]) -> T:
    """`visit` applied from the leaves up. It gets a node and what it gave for the node's arguments."""
    results: dict[int, T] = {}
    for node in nodes_of(root):
        results[id(node)] = visit(node, [results[id(arg)] for arg in node.args])
    return results[id(root)]


def names_in(*roots: Node) -> set[str]:
    return {node.name for node in nodes_of(*roots) if node.op == "symbol"}


def is_number(node: Node, value: float) -> bool:
    return node.is_numeric and node.value == value


def rebuilt(node: Node, args: Sequence[Node]) -> Node:
    """`node` with other arguments, and with what is trivial about them worked out."""
    if not args:
        return node
    first, last = args[0], args[-1]
    if node.op in OPERATORS and all(arg.is_numeric for arg in args):
        with np.errstate(all="ignore"):
            return number(OPERATORS[node.op].kernel(*[np.float64(arg.value) for arg in args]))
    match node.op:
        case "add" | "sub" if is_number(last, 0):
            return first
        case "add" | "sub" if is_number(first, 0):
            return last if node.op == "add" else -last
        case "mul" | "div" if is_number(first, 0):
            return ZERO
        case "mul" if is_number(last, 0) or is_number(first, 1):
            return last
        case "mul" | "div" | "pow" if is_number(last, 1):
            return first
        case "select" if first.is_numeric:
            return args[1 + int(first.value)]
        case "select" if all(arg == last for arg in args[1:]):
            return last
    return Node(node.op, tuple(args), node.value, node.name)


def apply(op: str, *args: Node) -> Node:
    return rebuilt(Node(op), args)


def summed(parts: Iterable[Node]) -> Node:
    return reduce(partial(apply, "add"), parts, ZERO)


def replaced(root: Node, replacements: Mapping[str, Node]) -> Node:
    """`root` with formulas in the place of symbols."""
    return fold(
        root, lambda node, args: replacements.get(node.name, node) if node.op == "symbol" else rebuilt(node, args)
    )


def _bell(a: Node) -> Node:
    return number(2 / math.sqrt(math.pi)) * call("exp", -(a * a))


# The derivative of each function, from its argument and its value.
_RULES: dict[str, Callable[[Node, Node], Node]] = {
    "neg": lambda a, v: number(-1),
    "sqrt": lambda a, v: ONE / (TWO * v),
    "exp": lambda a, v: v,
    "log": lambda a, v: ONE / a,
    "sin": lambda a, v: call("cos", a),
    "cos": lambda a, v: -call("sin", a),
    "tan": lambda a, v: ONE + v * v,
    "sinh": lambda a, v: call("cosh", a),
    "cosh": lambda a, v: call("sinh", a),
    "tanh": lambda a, v: ONE - v * v,
    "erf": lambda a, v: _bell(a),
    "erfc": lambda a, v: -_bell(a),
    "asin": lambda a, v: ONE / call("sqrt", ONE - a * a),
    "acos": lambda a, v: -ONE / call("sqrt", ONE - a * a),
    "atan": lambda a, v: ONE / (ONE + a * a),
    "Abs": lambda a, v: TWO * call("Heaviside", a) - ONE,
    "Heaviside": lambda a, v: ZERO,
    "table": lambda a, v: ZERO if v.value else Node("table", (a,), 1.0, v.name),
}


def _outer(node: Node) -> tuple[Node, ...]:
    """The derivative of `node` by each of its arguments."""
    a, b = node.args[0], node.args[-1]
    match node.op:
        case "add" | "sub":
            return ONE, ONE if node.op == "add" else number(-1)
        case "mul":
            return b, a
        case "div":
            return apply("div", ONE, b), -node / b
        case "pow":
            return b * apply("pow", a, apply("sub", b, ONE)), node * apply("log", a)
        case "Max" | "Min":
            first = call("Heaviside", a - b if node.op == "Max" else b - a)
            return first, ONE - first
    return (_RULES[node.op](a, node),)


def chain_rule(root: Node, of_symbol: Callable[[str], Node]) -> Node:
    """The derivative of `root`, given that of each symbol."""

    def visit(node: Node, inner: list[Node]) -> Node:
        if node.op == "symbol":
            return of_symbol(node.name)
        if all(is_number(part, 0) for part in inner):
            return ZERO
        if node.op == "select":
            return rebuilt(node, [node.args[0], *inner[1:]])
        return summed(apply("mul", *pair) for pair in zip(_outer(node), inner, strict=True))

    return fold(root, visit)


def derivative(root: Node, name: str) -> Node:
    """The partial derivative by one symbol."""
    return chain_rule(root, lambda other: ONE if other == name else ZERO)


def _select(region: Any, *choices: Any) -> Any:
    return reduce(lambda rest, pair: np.where(region == pair[0], pair[1], rest), enumerate(choices), choices[0])


class Program:
    """Formulas as one list of array operations, in which each common subexpression occurs once."""

    def __init__(self, roots: Sequence[Node], tables: Mapping[str, Curve]) -> None:
        self.constants: list[Any] = []
        self.inputs: dict[str, int] = {}
        self.operations: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        slots: dict[int, int] = {}
        distinct: dict[tuple[str, tuple[int, ...], float, str], int] = {}
        for node in nodes_of(*roots):
            args = tuple(slots[id(arg)] for arg in node.args)
            slots[id(node)] = slot = distinct.setdefault((node.op, args, node.value, node.name), len(distinct))
            if slot == len(self.constants):
                self.constants.append(np.float64(node.value))
                if node.op == "symbol":
                    self.inputs[node.name] = slot
                elif args:
                    self.operations.append((slot, _kernel(node, tables), args))
        self.outputs = [slots[id(root)] for root in roots]

    def __call__(self, values: Values) -> list[Any]:
        """Each formula's values, in the smallest shape that broadcasts to that of `values`."""
        return self.bind(values)({})

    def bind(self, fixed: Values) -> Callable[[Values], list[Any]]:
        """The formulas as a function of the other symbols. What depends on `fixed` alone is computed once, here."""
        known = list(self.constants)
        free = {name: slot for name, slot in self.inputs.items() if name not in fixed}
        varying, later = set(free.values()), []
        for name in self.inputs.keys() - free.keys():
            known[self.inputs[name]] = fixed[name]
        with np.errstate(all="ignore"):
            for slot, kernel, args in self.operations:
                if varying.isdisjoint(args):
                    known[slot] = kernel(*[known[arg] for arg in args])
                else:
                    varying.add(slot)
                    later.append((slot, kernel, args))

        @np.errstate(all="ignore")
        def run(values: Values) -> list[Any]:
            results = list(known)
            for name, slot in free.items():
                results[slot] = values[name]
            for slot, kernel, args in later:
                results[slot] = kernel(*[results[arg] for arg in args])
            return [results[slot] for slot in self.outputs]

        return run


def _kernel(node: Node, tables: Mapping[str, Curve]) -> Callable[..., Any]:
    if node.op == "table":
        return tables[node.name].slope if node.value else tables[node.name].value
    return _select if node.op == "select" else OPERATORS[node.op].kernel
