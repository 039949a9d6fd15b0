"""Laws that every exporter must reproduce: random ones over all operators, awkward names, and dynamic ones."""

import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from kanphys.formula.evaluate import evaluate
from kanphys.formula.export.subject import Subject
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import PI, call, constant, number, symbol, walk

ROWS = 12
STEP = 3600.0
HEADERS = ["=cmd()", "<script>alert(1)</script>", r"\input{x}", '*/ """ "; end;\n#error ??/', "a,b;c ! 100% $ & \\"]
NAMES = [
    ["lambda", "double", "time", "end"],
    ["np", "exp", "erfc", "pow"],
    ["E", "e", "Hour", "NAN"],
    ["α", "alpha", "温度", "湿度"],
    ["_x", "x_", "x", "M_PI"],
    ["state", "k", "n", "started"],
    ["Größe", "µ", "program", "a" * 120],
]
STATIC = [
    "-x**2",
    "(-x)**2 - -y",
    "2**-x**2",
    "(x**2)**y**2",
    "x/(y/z)/x*(y*z) - (x - (y - z))",
    "1/2*x + 2.5e-6*y + 1e22*z/3e21",
    "x + (-y)*z - (-(-z))*-2",
    "1e12*exp(-25 - x**2)",
    "1e20*erfc(6 + x/10) + erf(1e-7*y)*1e7",
    "erfc(3*x) + erf(3*y) + erfc(-4*z)",
    "1e8*sinh(1e-8*x) + 1e3*tanh(y/200) + tanh(900*z)",
    "atan(1e9*x) + 1e9*atan(y/1e9) + atan(0*z)",
    "2**Heaviside(x - 0.5)*y - 3/Heaviside(0*z) + Heaviside(-y)**2",
    "4.25",
]
DYNAMIC = [
    "0.1*x + 0.3*lag(x, 1) - 0.2*lag(x, 4) + 2*lag(y, 2) - 57",
    "1.2*lag(T, 1) - 0.35*lag(T, 2) + 0.02*x + 0.3*lag(x, 3) - 8",
    "lag(T, 3)*0.4 - (lag(T, 1) - y)/5 + erfc(lag(x, 1))*Max(y, 0)",
    "lag(T, 1) + 0.2*(x - lag(T, 1))",
]


@dataclass(frozen=True)
class Case:
    """A law, its inputs, and the values that kanphys itself gives for them."""

    law: Subject
    inputs: dict[str, np.ndarray]
    expected: np.ndarray

    def check(self, values):
        assert list(values) == pytest.approx(list(self.expected), rel=1e-9, abs=1e-12), to_text(self.law.formula)


def _run_after_a_long_rest(formula, inputs, target, rest=200):
    columns = {name: np.r_[np.full(rest, column[0]), column] for name, column in inputs.items()}
    columns[target] = np.zeros(rest + ROWS)
    for row in range(5, rest + ROWS):
        columns[target][row] = evaluate(formula, columns)[row]
    return columns[target][rest:]


def _case(name, formula, inputs, target="T"):
    labels = {each: HEADERS[index % len(HEADERS)] for index, each in enumerate([*inputs, target], start=len(name))}
    law = Subject(name, target, formula, labels, dict.fromkeys(inputs, (-2, 2)), STEP)
    expected = _run_after_a_long_rest(formula, inputs, target) if law.memory else evaluate(formula, inputs)
    return Case(law, {column: inputs[column] for column in law.inputs}, expected)


def random_formula(chance, depth, op=None):
    if op is None and (depth == 0 or chance.random() < 0.15):
        fitted = constant(float(f"{chance.uniform(-3, 3):.6g}"))
        return chance.choice([*map(symbol, "xyzxyz"), fitted, fitted, number(chance.choice([-2, 2, 3])), PI])
    op = op or chance.choice([*OPERATORS, *["add", "sub", "mul", "div", "neg"] * 3])
    return call(op, *[random_formula(chance, depth - 1) for _ in range(OPERATORS[op].arity)])


def _is_well_conditioned(formula, inputs):
    """Defined in every part, and not so sensitive that the last digit of a library's sine would show."""
    if not all(np.all(np.abs(evaluate(part, inputs)) < 1e6) for part in walk(formula)):
        return False
    values, nudged = evaluate(formula, inputs), evaluate(formula, {k: v * (1 + 1e-13) for k, v in inputs.items()})
    return np.ptp(values) > 1e-3 and np.allclose(values, nudged, rtol=1e-10, atol=0)


@cache
def cases():
    chance, generator = random.Random(0), np.random.default_rng(0)
    inputs = {name: generator.uniform(-2, 2, ROWS).round(5) for name in "xyz"}
    formulas = [parse(text) for text in [*STATIC, *DYNAMIC]]
    for op in [*OPERATORS] * 3:
        while not _is_well_conditioned(formula := random_formula(chance, 4, op), inputs):
            pass
        formulas.append(formula)
    found = [_case(f"law{index}", formula, inputs) for index, formula in enumerate(formulas)]
    for index, (a, b, c, target) in enumerate(NAMES):
        renamed = dict(zip([a, b, c], inputs.values(), strict=True))
        static = f"exp({a}) + erfc({b})*{c}**2"
        found.append(_case(HEADERS[index % len(HEADERS)], parse(static), renamed, target))
        found.append(_case("size", parse(f"{static} + lag({a}, 2) + lag({target}, 1)/2"), renamed, target))
    return found


def laws():
    return [case.law for case in cases()]
