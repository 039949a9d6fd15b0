"""The library of terms: products of variables, differences, and functions of either, as the units allow.

A factor with a shape, such as the knee of Max(x − c, 0), is in it for a grid of values, which fitting then refines.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.differential.shooting import UNDEFINED_SHARE
from kanphys.dynamics.differential.terms import (
    ONE,
    REUSE_COST,
    TERM_COST,
    VARIABLE_COST,
    ZERO,
    Factor,
    Term,
    factor_of,
    variable,
)
from kanphys.estimate.costs import formula_cost
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, call, constant, constants, number, symbol, symbols

# Nats to name a factor, beside those of a variable. Balances and mass action are polynomials, so those come cheap.
DIFFERENCE_COST, COMMON_COST, RARE_COST = 2.0, 5.0, 7.5
# And more for a difference of quantities that are not known to be alike.
UNLIKE_COST = 2.0
# A factor from outside the library costs this share of spelling it out, which puts it on the library's scale.
FORMULA_SHARE = 0.5
NEARLY_ONE = 0.1
MAX_DEGREE = 5
# Where knees are tried, and how near to an end of the data one may come, as shares of the range or of the rows.
PLACES, EDGE = np.linspace(0.1, 0.9, 5), 0.04
ZERO_KELVIN = {"K": 0.0, "degC": 273.15, "degF": 459.67, "degR": 0.0}
PURE, MAX_ANGLE = (None, "1", "rad"), 200.0
# No function of a variable with so few values, such as a switch, can be told from a polynomial.
FEW_LEVELS = 3
SHAPE = constant(1)


def factors_for(variables: Mapping[str, Array], units: Mapping[str, str], states: Collection[str]) -> list[Factor]:
    """The factors that the values and the units of the `variables` allow."""
    found = [factor for name, values in variables.items() for factor in _of_variable(name, values, units.get(name))]
    for first, second in combinations(variables, 2):
        if units.get(first) == units.get(second):
            # What drives a state comes first, as in Te − T.
            first, second = (second, first) if first in states and second not in states else (first, second)
            found += _of_difference(first, second, variables[first] - variables[second], units.get(first))
    return found


def _family(node: Node, cost: float, *grids: tuple[Iterable[float], float, float]) -> Iterator[Factor]:
    """`node` for each shape on a grid. Each constant has its values, and the limits of its meaning."""
    factor = replace(factor_of(node, cost), limits=tuple((low, high) for _, low, high in grids))
    return map(factor.at, itertools.product(*(values for values, _, _ in grids)))


def _of_variable(name: str, values: Array, unit: str | None) -> Iterator[Factor]:
    x, spread, size = symbol(name), float(values.std()), float(np.abs(values).max())
    low, high = np.quantile(values, [UNDEFINED_SHARE / 2, 1])
    yield variable(name)
    if len(np.unique(values)) <= FEW_LEVELS:
        return
    # Knees are tried evenly in the range, and evenly among the rows.
    places = np.union1d(low + PLACES * (high - low), np.quantile(values, PLACES))
    ends = np.quantile(values, [EDGE, 1 - EDGE])
    knees = places, min(ends[0], low + EDGE * (high - low)), max(ends[1], high - EDGE * (high - low))
    widths = spread * np.array([0.07, 0.2, 0.6]), 0.02 * spread, 2 * spread
    for sign, offset in ((1, x - SHAPE), (-1, SHAPE - x)):
        yield from _family(call("Max", offset, ZERO), RARE_COST, knees)
        logistic = ONE / (ONE + call("exp", offset / SHAPE))
        yield from _family(logistic, RARE_COST - 1, (places, low - 0.2 * spread, high + 0.2 * spread), widths)
        growths = sign / spread * np.array([0.4, 1, 2, 4])
        least, most = sorted((0.1 * sign / spread, 100 * sign / size))
        yield from _family(call("exp", SHAPE * x), RARE_COST, (growths[np.abs(growths) * size < 100], least, most))
    # Nothing else makes sense on a scale whose zero is a convention.
    if ZERO_KELVIN.get(unit or ""):
        return
    halves = size * np.geomspace(0.02, 1, 6)
    yield from _family(ONE / (x ** number(2) + SHAPE), COMMON_COST + 1, (halves**2, 0.0, 2 * size**2))
    if values.min() > 0 or high < 0:
        yield factor_of(ONE / x, COMMON_COST - 1)
    if low > -0.02 * size:
        pole = -min(values.min(), 0)
        yield from _family(ONE / (x + SHAPE), COMMON_COST + 0.5, (halves + pole, pole, 2 * size))
    if low >= 0:
        yield factor_of(call("sqrt", x), COMMON_COST)
        yield from _family(x**SHAPE, RARE_COST, ((0.3, 0.7, 1.3, 1.7, 2.5), 0.1, 6.0))
    if low > 0:
        yield factor_of(call("log", x), COMMON_COST + 1)
        yield from _family(call("log", x / SHAPE), COMMON_COST + 1, (size * np.geomspace(0.03, 10, 6), 0.0, 1e3 * size))
    if low < 0 < high:
        yield factor_of(call("Abs", x), COMMON_COST - 1)
    if unit in PURE and size < MAX_ANGLE:
        # The sine and the cosine of an angle that stays small are no more than polynomials.
        yield from (factor_of(call(wave, x), COMMON_COST - (1.0 if size > 1 else -1.0)) for wave in ("sin", "cos"))
        yield factor_of(call("exp", -x), COMMON_COST + 0.5)
        yield from (factor_of(node, RARE_COST) for node in (call("exp", x), call("tanh", x), ONE / call("tan", x)))


def _of_difference(first: str, second: str, values: Array, unit: str | None) -> Iterator[Factor]:
    a, b, extra = symbol(first), symbol(second), UNLIKE_COST if unit in PURE else 0.0
    yield factor_of(a - b, DIFFERENCE_COST + extra)
    if unit in PURE and np.abs(values).max() < MAX_ANGLE:
        yield factor_of(call("sin", a - b), COMMON_COST)
    for difference, excess in ((a - b, values), (b - a, -values)):
        if np.quantile(excess, UNDEFINED_SHARE / 2) > 0:
            yield factor_of(call("sqrt", difference), COMMON_COST + extra)
            yield factor_of(difference ** number(1.5), COMMON_COST + extra)
            yield from _family(difference**SHAPE, COMMON_COST + extra, ((0.7, 1.2, 1.35, 1.6), 0.1, 6.0))
            if excess.min() > 0:
                yield factor_of(ONE / difference, COMMON_COST + extra)
        elif excess.max() > 0 > np.quantile(excess, UNDEFINED_SHARE / 2):
            yield factor_of(call("Max", difference, ZERO), COMMON_COST + extra)
    if values.min() < 0 < values.max():
        yield from _family(call("Abs", a - b) ** SHAPE, COMMON_COST + extra, ((0.25, 0.5, 1.0), 0.1, 3.0))
    if unit in ZERO_KELVIN:
        hot, cold = (x + number(ZERO_KELVIN[unit]) if ZERO_KELVIN[unit] else x for x in (a, b))
        yield factor_of(hot ** number(4) - cold ** number(4), COMMON_COST)


@dataclass(frozen=True)
class Library:
    """Terms with their `costs`, as rows of `members` that index `factors`, and their `values` by row."""

    factors: Sequence[Factor]
    members: Indices
    costs: Array
    values: Array

    def term(self, index: int) -> Term:
        return tuple(sorted(self.factors[member] for member in self.members[index] if member < len(self.factors)))

    def holds(self) -> Mask:
        """Whether each factor is in each term."""
        found = np.zeros((len(self.factors) + 1, len(self.members)), dtype=bool)
        found[self.members.T, np.arange(len(self.members))] = True
        return found[:-1]


def library_for(
    factors: Sequence[Factor], used: Collection[Term], variables: Mapping[str, Array], most: int
) -> Library:
    """The `most` cheapest products of `factors`, and twice as many that have one shape each.

    The `used` terms are in it in any case, and their factors go into more products than their costs would allow.
    """
    reused = dict.fromkeys(factor for term in used for factor in term)
    factors = list(dict.fromkeys([*reused, *factors]))
    values = np.array([*(evaluate(f.node, variables) for f in factors), evaluate(ONE, variables)])
    defined = np.mean(~(np.abs(values) < 1e60), axis=1) <= UNDEFINED_SHARE
    values[~(np.abs(values) < 1e60)] = 0.0
    costs = np.array([*(factor.cost for factor in factors), 0.0])
    ranks, shaped = np.where(defined, costs, np.inf), np.array([bool(factor.shape) for factor in factors])
    # Each kind of shape is to meet the cheapest products, however rare it is.
    ranks[:-1][shaped & defined[:-1]] = COMMON_COST
    ranks[: len(reused)] = np.minimum(ranks[: len(reused)], 2 * REUSE_COST)

    def times(members: Indices, choices: Indices, most: int) -> Indices:
        """The cheapest of `members` with their first place, which is free, given to one of the `choices`."""
        cost = np.add.outer(ranks[members].sum(axis=1), ranks[choices]).ravel()
        cheap = np.argsort(cost, kind="stable")[: min(MAX_DEGREE * most, np.isfinite(cost).sum())]
        grown = np.sort(np.column_stack([members[cheap // len(choices), :-1], choices[cheap % len(choices)]]), axis=1)
        return grown[np.sort(np.unique(grown, axis=0, return_index=True)[1])][:most]

    plain = np.full((1, MAX_DEGREE + 1), len(factors))
    for _ in range(MAX_DEGREE):
        plain = times(plain, np.append(np.flatnonzero(~shaped), len(factors)), most)
    given = [[*map(factors.index, term), *[len(factors)] * (MAX_DEGREE + 1 - len(term))] for term in used]
    groups = [np.reshape(given, (-1, MAX_DEGREE + 1)).astype(np.int64), plain]
    members = np.vstack([*groups, times(plain[:200], np.flatnonzero(shaped), 2 * most)])
    members = members[np.argsort(costs[members].sum(axis=1), kind="stable")]
    # Products that are the same function, such as x²/x and x, agree at a few rows.
    probes = values[:, np.linspace(0, values.shape[1] - 1, 40).astype(int)][members].prod(axis=1)
    marks = probes @ np.sqrt(np.arange(2, 42)) / np.maximum(np.linalg.norm(probes, axis=1), 1e-300)
    members = members[np.sort(np.unique(np.abs(marks).round(11), return_index=True)[1])]
    products = values[members[:, 0]]
    for column in members.T[1:]:
        rows = np.flatnonzero(column < len(factors))
        products[rows] *= values[column[rows]]
    return Library(factors, members, TERM_COST + np.maximum(costs[members].sum(axis=1), VARIABLE_COST), products)


def factors_in(formula: Node) -> list[Factor]:
    """The factors of a formula's terms, and of the sums among those. Polynomials are in every library anyway."""
    if formula.op in ("add", "sub", "mul", "neg"):
        return [factor for part in formula.args for factor in factors_in(part)]
    if formula.op == "div":
        upper, lower = formula.args
        if lower.op == "mul":
            return factors_in(upper / lower.args[0] / lower.args[1])
        found, formula = factors_in(upper), ONE / lower
    else:
        found = []
    if formula.op == "pow" and formula.args[0].op == "symbol" and formula.args[1] in map(number, range(2, 6)):
        return found
    is_new = symbols(formula) and formula.op != "symbol"
    return [*found, factor_of(formula, max(FORMULA_SHARE * formula_cost(formula), RARE_COST))] if is_new else found


def simplifications(formula: Node) -> Iterator[Node]:
    """`formula` without one of its constants, in every way: as a summand, or as a factor that is nearly 1."""
    for place, part in enumerate(formula.args):
        is_unit = part.op == "constant" and abs(part.value - 1) < NEARLY_ONE
        if formula.op == "mul" and is_unit:
            yield formula.args[1 - place]
        elif formula.op in ("add", "sub") and constants(part):
            yield -formula.args[1] if formula.op == "sub" and place == 0 else formula.args[1 - place]
        for simpler in simplifications(part):
            is_idle = formula.op == "mul" and simpler == ONE
            args = (*formula.args[:place], simpler, *formula.args[place + 1 :])
            yield formula.args[1 - place] if is_idle else Node(formula.op, args)
