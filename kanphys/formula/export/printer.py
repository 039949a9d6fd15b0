"""One infix printer for every language. It keeps the order of operations, so that rounding is the same too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kanphys.formula.operators import FUNCTIONS
from kanphys.formula.text import ATOM, POWER, PRODUCT, precedence, signed_sum, without_sign
from kanphys.formula.tree import Node

# The code for a column, given its name and how many steps back it is read.
Variable = Callable[[str, int], str]


@dataclass(frozen=True)
class Syntax:
    """`functions` names each function, or writes it out around {}.

    `power` is an infix operator, or None where `functions` has `pow`.
    """

    functions: Mapping[str, str]
    power: str | None
    number: Callable[[float], str] = repr
    space: str = " "

    def code(self, node: Node, variable: Variable) -> str:
        """`node` as one expression."""
        return _Printer(self, variable).print(node)

    def lines(self, node: Node, variable: Variable, indent: int, width: int = 100) -> str:
        """The same, with a long sum broken before its signs and continued at `indent`."""
        first, *terms = self.code(node, variable).replace(" + ", "\n+ ").replace(" - ", "\n- ").split("\n")
        lines = [first]
        for term in terms:
            if indent + len(lines[-1]) + len(term) < width:
                lines[-1] += f" {term}"
            else:
                lines.append(term)
        return f"\n{' ' * indent}".join(lines)


def function_names(spell: Callable[[str], str] = str, **exceptions: str) -> dict[str, str]:
    """A language's name for each function: `spell` of its name in lower case, but for the `exceptions`."""
    return {name: spell(name.lower()) for name in FUNCTIONS} | exceptions


@dataclass(frozen=True)
class _Printer:
    syntax: Syntax
    variable: Variable

    def print(self, node: Node) -> str:
        space = self.syntax.space
        match node.op:
            case "symbol":
                return self.variable(node.name, 0)
            case "lag":
                return self.variable(node.args[0].name, int(node.value))
            case "number" | "constant":
                return self.syntax.number(node.value + 0.0)
            case "add" | "sub":
                left, sign, right = signed_sum(node)
                return f"{self.print(left)}{space}{sign}{space}{self.unsigned(right, PRODUCT)}"
            case "mul" | "div":
                left, right = node.args
                return f"{self.within(left, PRODUCT)}{'*' if node.op == 'mul' else '/'}{self.within(right, POWER)}"
            case "neg":
                # Excel reads -x^2 as (-x)^2.
                return f"-{self.within(node.args[0], ATOM)}"
            case "pow" if self.syntax.power:
                return f"{self.within(node.args[0], ATOM)}{self.syntax.power}{self.within(node.args[1], ATOM)}"
        function, arguments = self.syntax.functions[node.op], f",{space}".join([self.print(arg) for arg in node.args])
        return function.format(arguments) if "{}" in function else f"{function}({arguments})"

    def within(self, node: Node, level: int) -> str:
        is_call = node.op == "pow" and not self.syntax.power
        return self.print(node) if is_call or precedence(node) >= level else f"({self.print(node)})"

    def unsigned(self, node: Node, level: int) -> str:
        """Modelica allows no sign after an operator."""
        return f"({self.print(node)})" if without_sign(node) else self.within(node, level)
