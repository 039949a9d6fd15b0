"""From sums of terms to equations as a physicist writes them: (Te − T)·(a + b·v) + Q/C."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kanphys.dynamics.differential.system import System
from kanphys.dynamics.differential.terms import ZERO, Factor, Rate, Term, product
from kanphys.formula.tree import Node, replace_constants, substitute, symbol, symbols

# A lone term's coefficient below this is written as a divisor: a time constant or a capacity.
DIVISOR_BELOW = 0.1


def arranged(
    rates: Mapping[str, Rate], ones: Collection[tuple[str, Term]], levels: Collection[str], names: Iterator[str]
) -> System:
    """`rates` with their common factors drawn out, and constants with `names` in the order in which they are read.

    The coefficients of the terms in `ones` are ±1. A state among `levels` may be written as its distance from one.
    """
    writer = _Writer(levels)
    formulas = {
        state: writer.sum([_Part(value, term, (state, term) in ones) for term, value in rate.items()], is_outer=True)
        for state, rate in rates.items()
    }
    used = dict.fromkeys(name for formula in formulas.values() for name in symbols(formula) if name in writer.values)
    renamed = dict(zip(used, names, strict=False))
    formulas = {
        state: substitute(f, {old: symbol(new) for old, new in renamed.items()}) for state, f in formulas.items()
    }
    return System(formulas, {new: writer.values[old] for old, new in renamed.items()})


@dataclass(frozen=True)
class _Part:
    value: float
    term: Term
    is_one: bool

    def without(self, factors: Sequence[Factor]) -> "_Part":
        return _Part(self.value, tuple((Counter(self.term) - Counter(factors)).elements()), self.is_one)


@dataclass
class _Writer:
    levels: Collection[str]
    values: dict[str, float] = field(default_factory=dict)
    nodes: dict[Factor, Node] = field(default_factory=dict)

    def constant(self, value: float) -> Node:
        self.values[name := f"#{len(self.values)}"] = value
        return symbol(name)

    def factors(self, term: Sequence[Factor]) -> list[Node]:
        """Variables first, then differences, then functions."""
        for factor in term:
            if factor not in self.nodes:
                self.nodes[factor] = replace_constants(factor.node, [*map(self.constant, factor.shape)])
        return [self.nodes[factor] for factor in sorted(term, key=lambda factor: (factor.cost, factor))]

    def sum(self, parts: list[_Part], is_outer: bool = False) -> Node:
        signed = sorted(self.summands(parts, is_outer), key=lambda summand: summand[0] < 0)
        if not signed:
            return ZERO
        total = signed[0][1] if signed[0][0] > 0 else _negated(signed[0][1])
        for sign, node in signed[1:]:
            total = total + node if sign > 0 else total - node
        return total

    def summands(self, parts: list[_Part], is_outer: bool) -> list[tuple[float, Node]]:
        """Each with its sign. A function or a difference is drawn out before a variable is."""
        counts = Counter(factor for part in parts for factor in dict.fromkeys(part.term))
        shared = [
            factor for factor, count in counts.items() if count > 1 and _is_worth_drawing(factor, parts, is_outer)
        ]
        if not shared:
            if level := self.towards_level(parts, []):
                return [(1.0, level)]
            return [self.lone(part, is_outer) for part in sorted(parts, key=_reading_order)]
        drawn = max(shared, key=lambda factor: (factor.node.op != "symbol", counts[factor], factor.cost))
        inside = [part for part in parts if drawn in part.term]
        common = Counter(inside[0].term)
        for part in inside:
            common &= Counter(part.term)
        outside, sign = [*common.elements()], 1.0 if any(part.value > 0 for part in inside) else -1.0
        inside = [_Part(sign * part.value, part.term, part.is_one).without(outside) for part in inside]
        bracket = self.towards_level(inside, outside) or product([*self.factors(outside), self.sum(inside)])
        return [(sign, bracket), *self.summands([part for part in parts if drawn not in part.term], is_outer)]

    def towards_level(self, parts: list[_Part], outside: Sequence[Factor]) -> Node | None:
        """a − b·T as b·(T₀ − T)."""
        match sorted(parts, key=lambda part: len(part.term)):
            case [_Part(offset, (), False), _Part(slope, (state,), False)] if state.form in self.levels and slope < 0:
                level = self.constant(-offset / slope) - state.node
                return product([self.constant(-slope), *self.factors(outside), level])
        return None

    def lone(self, part: _Part, is_outer: bool) -> tuple[float, Node]:
        size, factors = abs(part.value), self.factors(part.term)
        if part.is_one:
            return part.value, product(factors)
        if is_outer and 0 < size < DIVISOR_BELOW and len(factors) == 1 and part.term[0].is_polynomial:
            return part.value, factors[0] / self.constant(1 / size)
        return part.value, product([self.constant(size), *factors])


def _is_worth_drawing(factor: Factor, parts: list[_Part], is_outer: bool) -> bool:
    """A plain variable is not, if that gives nested brackets, or splits its powers while other terms stay outside."""
    powers = {part.term.count(factor) for part in parts}
    return factor.node.op != "symbol" or (is_outer and (0 not in powers or len(powers) == 2))


def _reading_order(part: _Part) -> tuple[bool, int]:
    """A constant, then an exchange with something else, then the sources."""
    return bool(part.term) and all(factor.node.op != "sub" for factor in part.term), len(part.term)


def _negated(node: Node) -> Node:
    """A product with a difference in it is turned around, and any other gets a minus in front."""
    return _turned(node) or _with_minus(node)


def _turned(node: Node) -> Node | None:
    if node.op == "sub":
        return node.args[1] - node.args[0]
    for place in range({"mul": 2, "div": 1}.get(node.op, 0)):
        if turned := _turned(node.args[place]):
            return Node(node.op, (*node.args[:place], turned, *node.args[place + 1 :]))
    return None


def _with_minus(node: Node) -> Node:
    return Node(node.op, (_with_minus(node.args[0]), node.args[1])) if node.op in ("mul", "div") else -node
