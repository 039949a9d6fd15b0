"""A rate as a sum of terms, each a product of factors, and what it costs to name them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby

from kanphys.arrays import Array
from kanphys.dynamics.differential.system import System
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, constant, constants, number, replace_constants, symbol, total

# Nats to name a term, and each variable in it. A constant term costs as much as a variable's.
TERM_COST, VARIABLE_COST = 3.5, 1.3
# A factor or a whole term that the system has already. What leaves one state often enters another.
REUSE_COST = 1.3
# A rate is long from so many terms on, where each function counts as one and a half more.
LONG, FUNCTION_LENGTH = 4.5, 1.5
ONE, ZERO = number(1), number(0)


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
    return len(rate) + FUNCTION_LENGTH * len(unusual_factors(rate)) >= LONG


def system_cost(rates: Mapping[str, Rate]) -> float:
    earlier = [[term for rate in list(rates.values())[:count] for term in rate] for count in range(len(rates))]
    return sum(terms_cost(rate, known) for rate, known in zip(rates.values(), earlier, strict=True))


def product(nodes: Sequence[Node]) -> Node:
    """The product of `nodes`, with equal neighbours as a power and each 1/x as a divisor."""
    upper: list[Node] = []
    lower: list[Node] = []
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
