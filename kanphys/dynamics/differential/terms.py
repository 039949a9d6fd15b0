"""The library of terms that a rate is a sum of: products of variables, differences, and functions of either.

A factor with a shape, such as the knee of Max(x − c, 0), is in it for a grid of values, which fitting then refines.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations, groupby

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.differential.shooting import UNDEFINED_SHARE
from kanphys.dynamics.differential.system import System
from kanphys.estimate.costs import formula_cost
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, call, constant, constants, number, replace_constants, symbol, symbols, total

# Nats to name a term, and each kind of factor in it. Balances and mass action are polynomials, so those come cheap.
TERM_COST, VARIABLE_COST, DIFFERENCE_COST = 3.5, 1.3, 2.0
COMMON_COST, RARE_COST = 5.0, 7.5
# A difference of quantities that are not known to be alike, beyond `DIFFERENCE_COST`.
UNLIKE_COST = 2.0
# A factor or a whole term that the system has already. What leaves one state often enters another.
REUSE_COST = 1.3
LONG = 4.5
# A factor from outside the library costs this share of spelling it out, which puts it on the library's scale.
FORMULA_SHARE = 0.5
NEARLY_ONE = 0.1
MAX_DEGREE = 5
PLACES, EDGE = np.linspace(0.1, 0.9, 5), 0.04
ZERO_KELVIN = {"K": 0.0, "degC": 273.15, "degF": 459.67, "degR": 0.0}
PURE, MAX_ANGLE = (None, "1", "rad"), 200.0
# No function of a variable with so few values, such as a switch, can be told from a polynomial.
FEW_LEVELS = 3
ONE, ZERO, SHAPE = number(1), number(0), constant(1)


@dataclass(frozen=True, order=True)
class Factor:
    """A factor of a term, with its `cost` [nats]. Its `form` is its text without the values of its `shape`."""

    form: str
    shape: tuple[float, ...]
    node: Node = field(compare=False)
    cost: float = field(compare=False)
    limits: tuple[tuple[float, float], ...] = field(default=(), compare=False)

    @property
    def is_polynomial(self) -> bool:
        return all(node.op == "symbol" for node in (self.node.args if self.node.op == "sub" else [self.node]))

    def at(self, shape: Sequence[float]) -> "Factor":
        return replace(self, shape=tuple(shape), node=replace_constants(self.node, map(constant, shape)))


Term = tuple[Factor, ...]
# Terms with their coefficients.
Rate = Mapping[Term, float]
Form = frozenset[tuple[str, ...]]


def factor_of(node: Node, cost: float) -> Factor:
    shape = tuple(constants(node))
    return Factor(to_text(replace_constants(node, [symbol("_")] * len(shape))), shape, node, cost)


def variable(name: str) -> Factor:
    return factor_of(symbol(name), VARIABLE_COST)


def form_of(terms: Iterable[Term]) -> Form:
    return frozenset(tuple(factor.form for factor in term) for term in terms)


def terms_cost(terms: Iterable[Term], known: Collection[Term] = ()) -> float:
    """Nats to name the `terms` of one rate, given the `known` ones of the others."""
    seen, cost = {factor for term in known for factor in term}, 0.0
    for term in terms:
        own = sum(min(factor.cost, REUSE_COST) if factor in seen else factor.cost for factor in term)
        cost += TERM_COST + max(min(own, REUSE_COST) if term in known else own, VARIABLE_COST)
        seen |= set(term)
    return cost


def is_plausible(rate: Rate) -> bool:
    """Whether every shape shows within the data. A knee or a saturation beyond them only imitates a polynomial."""
    shapes = (pair for term in rate for factor in term for pair in zip(factor.shape, factor.limits, strict=False))
    return all(low < value < high for value, (low, high) in shapes)


def without_idle_differences(rate: Rate) -> Rate:
    """`rate` with a·(x − y) + b·y as a·x + (b − a)·y. A difference says something only if it saves a term."""
    for term, value in rate.items():
        for place, factor in enumerate(term):
            if factor.is_polynomial and factor.node.args:
                rest = (*term[:place], *term[place + 1 :])
                parts = [tuple(sorted((*rest, variable(node.name)))) for node in factor.node.args]
                if any(part in rate for part in parts):
                    others = {other: coefficient for other, coefficient in rate.items() if other != term}
                    split = {
                        part: rate.get(part, 0.0) + sign * value for part, sign in zip(parts, (1, -1), strict=True)
                    }
                    return without_idle_differences(others | split)
    return rate


def unusual_factors(rate: Rate) -> set[Factor]:
    return {factor for term in rate for factor in term if not factor.is_polynomial}


def is_long(rate: Rate) -> bool:
    """Whether `rate` has so many parts, or such unusual ones, that it may only imitate a shorter one."""
    return len(rate) + 1.5 * len(unusual_factors(rate)) >= LONG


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


def system_cost(rates: Mapping[str, Rate]) -> float:
    earlier = [[term for rate in list(rates.values())[:count] for term in rate] for count in range(len(rates))]
    return sum(terms_cost(rate, known) for rate, known in zip(rates.values(), earlier, strict=True))


def product(nodes: Sequence[Node]) -> Node:
    """The product of `nodes`, with equal neighbours as a power and each 1/x as a divisor."""
    upper, lower = [], []
    for node, alike in groupby(nodes):
        divides, count = node.op == "div" and node.args[0] == ONE, len(list(alike))
        base = node.args[1] if divides else node
        (lower if divides else upper).append(base ** number(count) if count > 1 else base)
    above = reduce(Node.__mul__, upper or [ONE])
    return above / reduce(Node.__mul__, lower) if lower else above


@dataclass(frozen=True)
class Sums:
    """Rates as a `system`, whose constants are the coefficients and then the shapes. Equal factors share theirs."""

    rates: Mapping[str, Rate]
    system: System

    def at(self, values: Array) -> dict[str, Rate]:
        """The rates with other `values` for the system's constants."""
        supply = iter(values.tolist())
        coefficients = {state: [next(supply) for _ in rate] for state, rate in self.rates.items()}
        moved = {factor: factor.at([next(supply) for _ in factor.shape]) for factor in _factors_in(self.rates)}
        return {
            state: {tuple(map(moved.__getitem__, term)): c for term, c in zip(rate, coefficients[state], strict=True)}
            for state, rate in self.rates.items()
        }


def _factors_in(rates: Mapping[str, Rate]) -> list[Factor]:
    return list(dict.fromkeys(factor for rate in rates.values() for term in rate for factor in term))


def as_sums(rates: Mapping[str, Rate]) -> Sums:
    values: dict[str, float] = {}

    def named(value: float) -> Node:
        values[name := f"#{len(values)}"] = value
        return symbol(name)

    coefficients = {state: [named(value) for value in rate.values()] for state, rate in rates.items()}
    nodes = {factor: replace_constants(factor.node, [*map(named, factor.shape)]) for factor in _factors_in(rates)}
    formulas = {
        state: total(
            [product([c, *map(nodes.__getitem__, t)]) for c, t in zip(coefficients[state], rate, strict=True)] or [ZERO]
        )
        for state, rate in rates.items()
    }
    return Sums(rates, System(formulas, values))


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
        limits = sorted((0.1 * sign / spread, 100 * sign / size))
        yield from _family(call("exp", SHAPE * x), RARE_COST, (growths[np.abs(growths) * size < 100], *limits))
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
