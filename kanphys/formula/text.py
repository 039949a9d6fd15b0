"""A formula as text in SymPy's syntax, which `parse` reads back to the same values."""

from kanphys.formula.tree import Node

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
_LEVELS = {"add": SUM, "sub": SUM, "mul": PRODUCT, "div": PRODUCT, "neg": SIGN, "pow": POWER}


def precedence(node: Node) -> int:
    """How tightly `node` binds when it is printed."""
    return SIGN if node.is_numeric and node.value < 0 else _LEVELS.get(node.op, ATOM)


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`."""
    mantissa, _, exponent = repr(float(value) + 0.0).partition("e")
    return mantissa.removesuffix(".0") + (f"e{int(exponent)}" if exponent else "")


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
    match node.op:
        case "symbol":
            return node.name
        case "number" | "constant":
            return node.name or number_text(node.value)
        case "lag":
            return f"lag({node.args[0].name}, {int(node.value)})"
        case "add" | "sub":
            left, sign, right = signed_sum(node)
            return f"{to_text(left)} {sign} {_within(right, PRODUCT)}"
        case "mul" | "div":
            left, right = node.args
            return f"{_within(left, PRODUCT)}{'*' if node.op == 'mul' else '/'}{_within(right, POWER)}"
        case "neg":
            inner = node.args[0]
            return f"-{_within(inner, ATOM if without_sign(inner) else PRODUCT)}"
        case "pow":
            return f"{_within(node.args[0], ATOM)}**{_within(node.args[1], ATOM)}"
    return f"{node.op}({', '.join([to_text(arg) for arg in node.args])})"


def _within(node: Node, level: int) -> str:
    return to_text(node) if precedence(node) >= level else f"({to_text(node)})"
