"""The syntax of a language with ordinary infix arithmetic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kanphys.formula.operators import FUNCTIONS
from kanphys.formula.text import ATOM, Printer, Variable
from kanphys.formula.tree import Node


@dataclass(frozen=True)
class Syntax:
    """`functions` names each function, or writes it out around {}.

    `power` is an infix operator, or None where `functions` has `pow`. With `whole_exponents`, those are integers.
    """

    functions: Mapping[str, str]
    power: str | None
    number: Callable[[float], str] = repr
    space: str = " "
    whole_exponents: bool = False

    def code(self, node: Node, variable: Variable) -> str:
        """`node` as one expression."""
        return _Code(variable, self).print(node)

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
class _Code(Printer):
    syntax: Syntax

    def number(self, node: Node) -> str:
        return self.syntax.number(node.value + 0.0)

    def sign(self, sign: str) -> str:
        if sign in ("+", "-"):
            return f"{self.syntax.space}{sign}{self.syntax.space}"
        return {"neg": "-", "**": self.syntax.power or ""}.get(sign, sign)

    def negated(self, node: Node) -> int:
        return ATOM  # Excel reads -x^2 as (-x)^2.

    def exponent(self, node: Node) -> str:
        if self.syntax.whole_exponents and node.is_numeric and node.value.is_integer() and abs(node.value) < 2**31:
            return f"({node.value:.0f})" if node.value < 0 else f"{node.value + 0.0:.0f}"
        return super().exponent(node)

    def call(self, node: Node) -> str:
        function, arguments = self.syntax.functions[node.op], f",{self.syntax.space}".join(map(self.print, node.args))
        return function.format(arguments) if "{}" in function else f"{function}({arguments})"
