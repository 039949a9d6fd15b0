"""Formulas and numbers as text. One infix printer serves SymPy's syntax and every exported language."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from kanphys.formula.tree import Node

# The code for a column, given its name and how many steps back it is read.
Variable = Callable[[str, int], str]

# An uncertainty below this share of its value is rounding error.
NEGLIGIBLE = 1e-10
SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
_LEVELS = {"add": SUM, "sub": SUM, "mul": PRODUCT, "div": PRODUCT, "neg": SIGN, "pow": POWER}


def precedence(node: Node) -> int:
    """How tightly `node` binds when it is printed."""
    return SIGN if node.is_numeric and node.value < 0 else _LEVELS.get(node.op, ATOM)


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`."""
    mantissa, _, exponent = repr(float(value) + 0.0).partition("e")
    return mantissa.removesuffix(".0") + (f"e{int(exponent)}" if exponent else "")


def last_place(stderr: float) -> int:
    """The power of ten of the last digit to print. An uncertainty keeps two if its first is 1 or 2, and else one."""
    leading, _, decade = f"{stderr:.1e}".partition("e")
    return int(decade) - 1 if float(leading) < 3 else _decade(stderr, 1)


def uncertain_digits(value: float, stderr: float | None) -> tuple[str, str, int]:
    """`value` and `stderr` to the same last place, and the power of ten that they share.

    The uncertainty is empty if it is unknown or negligible.
    """
    if stderr is None or not NEGLIGIBLE * abs(value) < stderr < math.inf:
        digits = 4 if stderr is None or not math.isfinite(stderr) else 10
        mantissa, _, exponent = number_text(float(f"{value:.{digits}g}")).partition("e")
        return mantissa, "", int(exponent or 0)
    place = last_place(stderr)
    size = max(_decade(value, 6) if value else place, _decade(stderr, 2))
    power = 0 if -4 < size < 6 else size
    first, second = (
        f"{round(x / 10.0**power, power - place) + 0.0:.{max(power - place, 0)}f}" for x in (value, stderr)
    )
    return first, second, power


def uncertain_text(value: float, stderr: float | None) -> str:
    """`2.21 ± 0.03` or `(6.674 ± 0.012)e-11`: the digits follow the uncertainty."""
    digits, error, power = uncertain_digits(value, stderr)
    text = f"{digits} ± {error}" if error else digits
    return text if not power else f"({text})e{power}" if error else f"{text}e{power}"


def _decade(value: float, digits: int) -> int:
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def without_sign(node: Node) -> Node | None:
    """−`node`, if `node` prints with a minus in front that applies to all of it."""
    if node.op == "neg":
        return node.args[0]
    if node.is_numeric:
        return Node(node.op, value=-node.value) if node.value < 0 else None
    if node.op in ("mul", "div") and (first := without_sign(node.args[0])):
        return Node(node.op, (first, node.args[1]))
    return None


def signed_sum(node: Node) -> tuple[Node, str, Node]:
    """A sum or difference as (left, sign, right), with `a + -2*x` turned into `a - 2*x`."""
    left, right = node.args
    flipped = without_sign(right)
    return left, "+" if (node.op == "add") == (flipped is None) else "-", flipped or right


def to_text(node: Node) -> str:
    """`node` in SymPy's syntax, which `parse` reads back to the same values."""
    return _TEXT.print(node)


@dataclass(frozen=True)
class Printer:
    """Prints SymPy's syntax. Another language overrides what it spells otherwise.

    The order of operations is kept, so that rounding is the same in every language.
    """

    variable: Variable

    def print(self, node: Node) -> str:
        match node.op:
            case "symbol" | "derivative" | "partial":
                return self.variable(node.name, 0)
            case "lag":
                return self.variable(node.args[0].name, int(node.value))
            case "number" | "constant":
                return self.number(node)
            case "add" | "sub":
                left, sign, right = signed_sum(node)
                level = ATOM if without_sign(right) else PRODUCT  # Modelica allows no sign after an operator.
                return f"{self.operand(left, SUM)}{self.sign(sign)}{self.operand(right, level)}"
            case "mul" | "div":
                sign = self.sign("*" if node.op == "mul" else "/")
                return f"{self.operand(node.args[0], PRODUCT)}{sign}{self.operand(node.args[1], POWER)}"
            case "neg":
                return f"{self.sign('neg')}{self.operand(node.args[0], self.negated(node.args[0]))}"
            case "pow" if sign := self.sign("**"):
                return f"{self.operand(node.args[0], ATOM)}{sign}{self.exponent(node.args[1])}"
        return self.call(node)

    def number(self, node: Node) -> str:
        return node.name or number_text(node.value)

    def sign(self, sign: str) -> str:
        """How one of + - * / ** and `neg` is written. Without a sign, a power is a call."""
        return {"+": " + ", "-": " - ", "neg": "-"}.get(sign, sign)

    def negated(self, node: Node) -> int:
        """How tightly `node` has to bind to follow a minus without brackets."""
        return ATOM if without_sign(node) else PRODUCT

    def operand(self, node: Node, level: int) -> str:
        is_call = node.op == "pow" and not self.sign("**")
        return self.print(node) if is_call or precedence(node) >= level else f"({self.print(node)})"

    def exponent(self, node: Node) -> str:
        return self.print(node) if precedence(node) >= ATOM else f"({self.print(node)})"

    def call(self, node: Node) -> str:
        return f"{node.name or node.op}({', '.join(map(self.print, node.args))})"


_TEXT = Printer(lambda name, steps: f"lag({name}, {steps})" if steps else name)
