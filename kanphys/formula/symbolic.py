"""A formula as a SymPy expression, built node by node so that no text is evaluated."""

import operator

import sympy

from kanphys.formula.tree import PI, Node

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def to_sympy(node: Node) -> sympy.Expr:
    if node.op == "symbol":
        return sympy.Symbol(node.name)
    if node == PI:
        return sympy.pi
    if node.is_numeric:
        whole = node.value.is_integer() and abs(node.value) < 1e15
        return sympy.Integer(int(node.value)) if whole else sympy.Float(node.value)
    args = [to_sympy(arg) for arg in node.args]
    if node.op == "lag":
        return sympy.Function("lag")(args[0], int(node.value))
    if node.op == "neg":
        return -args[0]
    if node.op == "pow":
        base, exponent = args
        # Exact arithmetic on 9**9**9 would never end.
        return base ** (exponent.evalf() if exponent.is_Rational and abs(exponent) > 64 else exponent)
    return (_ARITHMETIC.get(node.op) or getattr(sympy, node.op))(*args)
