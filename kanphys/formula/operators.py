"""The one table of operators. Parsing, evaluation, units, typesetting and the search all read it.

To add an operator, give it a row under SymPy's name for it. Then tell only those who cannot guess it:

- numba, in `search/kernel/interpreter.py`, if its kernel is not a NumPy ufunc;
- `pde/calculus.py`, its derivative as a formula;
- torch, in `pde/pinn/collocation.py`, and each language in `formula/export/`, unless they call it by that name in lower
  case.

The tests run every row through the parser, SymPy, finite differences, torch and each export.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

TWO_OVER_ROOT_PI = 2 / np.sqrt(np.pi)

UnitRule = Literal["same", "product", "quotient", "power", "root", "pure", "sign"]


@dataclass(frozen=True)
class Operator:
    """One operator. A function's `name` is also SymPy's.

    `kernel` works on NumPy arrays, and gives NaN where the operator is undefined.
    `derivatives` holds the partial derivative by each argument, as a function of the arguments and the value.
    `units` says how units pass through: `same` needs equal ones and keeps them, `pure` takes and gives none,
    and `sign` takes any and gives none.
    `cost` [nats] is what one use adds to a formula's description length.
    `searched` operators are in the search unless the user lists others.
    """

    name: str
    kernel: Callable[..., Any]
    derivatives: tuple[Callable[..., Any], ...]
    units: UnitRule
    cost: float
    latex: str = ""
    searched: bool = True

    @property
    def arity(self) -> int:
        return len(self.derivatives)


def erf(a: Any) -> Any:
    from scipy import special

    return special.erf(a)


def erfc(a: Any) -> Any:
    from scipy import special

    return special.erfc(a)


def heaviside(a: Any) -> Any:
    """The unit step, which is 1/2 at 0, as in SymPy."""
    return 0.5 + 0.5 * np.sign(a)


_ROWS = (
    Operator("add", np.add, (lambda a, b, v: 1.0, lambda a, b, v: 1.0), "same", 1.5),
    Operator("sub", np.subtract, (lambda a, b, v: 1.0, lambda a, b, v: -1.0), "same", 1.5),
    Operator("mul", np.multiply, (lambda a, b, v: b, lambda a, b, v: a), "product", 1.0),
    Operator("div", np.divide, (lambda a, b, v: 1 / b, lambda a, b, v: -v / b), "quotient", 1.2),
    Operator(
        "pow",
        np.power,
        (lambda a, b, v: b * v / (a + (a == 0)), lambda a, b, v: v * np.log(np.abs(a) + (a == 0))),
        "power",
        2.5,
    ),
    Operator("Max", np.maximum, (lambda a, b, v: 1.0 * (a > b), lambda a, b, v: 1.0 * (a <= b)), "same", 5.0, r"\max"),
    Operator(
        "Min", np.minimum, (lambda a, b, v: 1.0 * (a < b), lambda a, b, v: 1.0 * (a >= b)), "same", 5.0, r"\min", False
    ),
    Operator("neg", np.negative, (lambda a, v: -1.0,), "same", 0.7),
    Operator("sqrt", np.sqrt, (lambda a, v: 0.5 / (v + (v == 0)),), "root", 2.5),
    Operator("exp", np.exp, (lambda a, v: v,), "pure", 3.0, r"\exp"),
    Operator("log", np.log, (lambda a, v: 1 / a,), "pure", 3.2, r"\ln"),
    Operator("sin", np.sin, (lambda a, v: np.cos(a),), "pure", 3.8, r"\sin"),
    Operator("cos", np.cos, (lambda a, v: -np.sin(a),), "pure", 3.8, r"\cos"),
    Operator("tanh", np.tanh, (lambda a, v: 1 - v * v,), "pure", 5.0, r"\tanh"),
    Operator("erfc", erfc, (lambda a, v: -TWO_OVER_ROOT_PI * np.exp(-a * a),), "pure", 5.0, r"\operatorname{erfc}"),
    Operator("erf", erf, (lambda a, v: TWO_OVER_ROOT_PI * np.exp(-a * a),), "pure", 5.5, r"\operatorname{erf}"),
    Operator("Abs", np.abs, (lambda a, v: np.sign(a),), "same", 5.5),
    Operator("asin", np.arcsin, (lambda a, v: 1 / np.sqrt(1 - a * a),), "pure", 6.0, r"\arcsin"),
    Operator("acos", np.arccos, (lambda a, v: -1 / np.sqrt(1 - a * a),), "pure", 6.0, r"\arccos"),
    Operator("atan", np.arctan, (lambda a, v: 1 / (1 + a * a),), "pure", 6.0, r"\arctan"),
    Operator("tan", np.tan, (lambda a, v: 1 + v * v,), "pure", 6.0, r"\tan", False),
    Operator("sinh", np.sinh, (lambda a, v: np.cosh(a),), "pure", 6.0, r"\sinh", False),
    Operator("cosh", np.cosh, (lambda a, v: np.sinh(a),), "pure", 6.0, r"\cosh", False),
    Operator("Heaviside", heaviside, (lambda a, v: 0.0,), "sign", 6.0, r"\operatorname{Heaviside}"),
)

OPERATORS = {row.name: row for row in _ROWS}
ARITHMETIC = ("add", "sub", "mul", "div", "neg")
FUNCTIONS = tuple(name for name in OPERATORS if name not in (*ARITHMETIC, "pow"))

_SPELLINGS = {name.lower(): name for name in FUNCTIONS}
_SPELLINGS |= {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}


def function_named(text: str) -> str | None:
    """The table's name for a function as a user may spell it (`max`, `ln`, `ArcTan`)."""
    return _SPELLINGS.get(text.lower())
