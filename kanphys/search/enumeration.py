"""Every short expression without fitted constants, and the pairs of them that give the target exactly.

A law that theory derived has round constants inside its functions, and on exact data it beats its imitations by many
digits, which no gradual search can see from afar. So expressions are enumerated from the bottom up on a few rows, and
those with equal values merged (Udupa and others, 2013). Two of them, with fitted coefficients or exponents, give the
target if they are parallel once the target is projected out. One sort finds such pairs among all: a meet in the middle.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate.costs import BINARY_STEPS, UNARY_STEPS
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbol
from kanphys.search.language import Atom, Language
from kanphys.search.printing import to_node
from kanphys.search.space import Space
from kanphys.search.sums import (
    PLAIN,
    Factor,
    Product,
    Sum,
    Term,
    applied,
    atoms_in,
    exponential,
    minus,
    plus,
    scaled,
    with_atoms,
)

MAX_VARIABLES = 3
# The rows beyond those that the fitted coefficients take up. With fewer, imitations match by chance.
SPARE_ROWS = 6
# Pairs are sought whenever the expressions have grown to these numbers. Among few, rounded data find their match too.
FEW, MANY = 40_000, 500_000
SIZES = (3_000, FEW, MANY)
# Inputs that hardly vary on the rows give few expressions, whose cost must end somewhere.
MOST_COST = 30
# Expressions whose values agree to so many digits are one, and those that span more decades are dropped.
DIGITS, DECADES = 10, 12
# A pair is proposed if its error is below this share of the target, and so many of the best are.
CLOSE, PAIRS = 1e-5, 2
# The error of the arithmetic, and one that says no more than that.
ROUNDING, EXACT = 1e-14, 1e-11

_A, _B, _ONE = Factor(0), Factor(1), plus()


@dataclass(frozen=True)
class _Step:
    """A `template` in the atoms 0 and 1, which makes an expression of one or two others."""

    template: Sum
    cost: int
    is_symmetric: bool = False


def _unary_steps(language: Language) -> Iterator[_Step]:
    square, decay = Factor(0, 2), applied("exp", [minus(_A)])
    steps: dict[str, tuple[str, Sum]] = {
        "1 + a": ("", (_ONE, plus(_A))),
        "1 - a": ("", (_ONE, minus(_A))),
        "1/a": ("", (plus(Factor(0, -1)),)),
        "a**2": ("", (plus(square),)),
        "2*a": ("", (Term(2.0, (_A,)),)),
        "a/2": ("", (Term(0.5, (_A,)),)),
        "pi*a": ("", (Term(math.pi, (_A,)),)),
        "sqrt(a)": ("sqrt", (plus(Factor(0, 0.5)),)),
        "sqrt(1 + a**2)": ("sqrt", (plus(applied(PLAIN, [_ONE, plus(square)], 0.5)),)),
        "exp(-a)": ("exp", (plus(decay),)),
        "1 - exp(-a)": ("exp", (_ONE, minus(decay))),
        "exp(-a**2)": ("exp", (plus(applied("exp", [minus(square)])),)),
    }
    allowed = {"", *language.functions, *["sqrt"] * language.roots}
    yield from (_Step(template, UNARY_STEPS[name]) for name, (needs, template) in steps.items() if needs in allowed)
    for function in language.functions:
        if cost := UNARY_STEPS.get("macro" if function in language.macros else function):
            yield _Step((plus(applied(function, [plus(_A)])),), cost)


def _binary_steps(language: Language) -> Iterator[_Step]:
    yield _Step((plus(_A, _B),), BINARY_STEPS["*"], is_symmetric=True)
    yield _Step((plus(_A, Factor(1, -1)),), BINARY_STEPS["/"])
    yield _Step((plus(_A), plus(_B)), BINARY_STEPS["+"], is_symmetric=True)
    yield _Step((plus(_A), minus(_B)), BINARY_STEPS["-"])
    if {"exp", "log"} <= set(language.functions):
        yield _Step((plus(applied("exp", [plus(_B, applied("log", [plus(_A)]))])),), BINARY_STEPS["**"])


class _Library:
    """Expressions in rising cost. `values` is (expressions, rows), and `origins` has each one's step and operands."""

    def __init__(self, space: Space, rows: Indices) -> None:
        self._language = replace(space.language, atoms=(Atom(symbol("a"), None), Atom(symbol("b"), None)), spans={})
        self._leaves = list(_leaves(space))
        self._steps = [*_unary_steps(space.language), *_binary_steps(space.language)]
        self.values = np.array([space.values_of(leaf, rows) for leaf in self._leaves])
        self._origins = np.full((len(self.values), 3), -1)
        self._probe = np.random.default_rng(0).uniform(1, 2, len(rows))
        self._keys = self._key(self.values)
        # Where the expressions of each cost begin. A leaf costs 1.
        self._starts = [0, 0, len(self.values)]

    def grow(self, size: int) -> None:
        """Add whole levels of cost until there are about `size` expressions. Each level triples their number."""
        while len(self.values) < size / 3 and len(self._starts) < MOST_COST:
            values, origins = (np.concatenate(parts) for parts in zip(*self._level(), strict=True))
            keys = self._key(values)
            new = np.sort(np.unique(np.r_[self._keys, keys], return_index=True)[1])[len(self._keys) :] - len(self._keys)
            self.values, self._origins = np.r_[self.values, values[new]], np.r_[self._origins, origins[new]]
            self._keys = np.r_[self._keys, keys[new]]
            self._starts.append(len(self.values))

    def expression(self, index: int) -> Sum:
        step, *operands = self._origins[index].tolist()
        if step < 0:
            return self._leaves[index]
        return with_atoms(self._steps[step].template, [self.expression(operand) for operand in operands])

    def _level(self) -> Iterator[tuple[Array, Indices]]:
        yield self.values[:0], self._origins[:0]
        for number, step in enumerate(self._steps):
            node = to_node(step.template, self._language)
            for first, second in self._operands(step):
                values = evaluate(node, {"a": self.values[first], "b": self.values[second]})
                sizes = np.abs(values)
                smallest, largest = sizes.min(axis=1), sizes.max(axis=1)
                varies = largest - smallest > 10.0**-DIGITS * largest
                kept = varies & (largest < 10.0**DECADES * smallest) & (largest < 1e100)
                yield values[kept], np.column_stack([np.full(len(first), number), first, second])[kept]

    def _operands(self, step: _Step) -> Iterator[tuple[Indices, Indices]]:
        def of_cost(cost: int) -> Indices:
            return np.arange(*self._starts[cost : cost + 2])

        left = len(self._starts) - 1 - step.cost
        if max(atom for term in step.template for atom in atoms_in(term.factors)) == 0:
            yield from [(of_cost(left), of_cost(left))] if left > 0 else ()
            return
        for cost in range(1, left // 2 + 1 if step.is_symmetric else left):
            first, second = np.meshgrid(of_cost(cost), of_cost(left - cost))
            yield first.ravel(), second.ravel()

    def _key(self, values: Array) -> Array:
        mantissas, exponents = np.frexp(values @ self._probe)
        return np.ldexp(mantissas.round(DIGITS), exponents)


def _leaves(space: Space) -> Iterator[Sum]:
    """The inputs. Of a lone one, which may be a group, nobody knows the natural power."""
    is_lone = len(space.inputs) == 1 and space.language.roots and space.values[space.inputs[0]].min() > 0
    for index in space.inputs:
        yield from ((plus(Factor(index, power)),) for power in ((1, -1, 0.5, -0.5) if is_lone else (1,)))


def enumerated_formulas(space: Space, rows: Indices, most: int) -> Iterator[list[Sum]]:
    """Batches of formulas that fit a few of the `rows` very closely, from ever more expressions up to about `most`."""
    inputs = [Factor(index) for index in space.inputs]
    positive = [Factor(index) for index in space.inputs if space.values[index].min() > 0]
    lines = [(), *((x,) for x in inputs), *((x._replace(exponent=-1),) for x in positive)]
    logs = [(), *((applied("log", [plus(x)]),) for x in positive)]
    gaussians = [*logs, *((x,) for x in inputs), *combinations_with_replacement(inputs, 2)]
    rows = rows[: len(gaussians) + SPARE_ROWS + 2]
    if len(inputs) > MAX_VARIABLES or len(rows) < len(gaussians) + SPARE_ROWS:
        return
    search = _Pairs(space, rows, _Library(space, rows))
    y, language = space.samples.target[rows], space.language
    one_sign = y.min() > 0 or y.max() < 0
    for size in (size for size in SIZES if size <= most):
        search.library.grow(size)
        logarithms = _one_signed(search.library.values)
        if one_sign and language.powers:
            yield [exponential(terms, np.sign(y[0])) for terms in search.sums(np.log(np.abs(y)), logs, logarithms)]
        for power in (1, -1, 2) if one_sign and language.roots else (1, -1):
            sign = 1.0 if power % 2 else np.sign(y[0])
            yield [(Term(sign, (applied(PLAIN, terms, 1 / power),)),) for terms in search.sums(y**power, lines)]
        for power in (1, -1) if language.powers else ():
            found = search.beside(y**power, gaussians if "exp" in language.functions else logs, logarithms)
            yield [(plus(applied(PLAIN, terms, power)),) for terms in found]


@dataclass(frozen=True)
class _Logarithms:
    """Those of the library's expressions, at `places`, that keep their sign."""

    places: Indices
    values: Array


@dataclass(frozen=True)
class _Pairs:
    space: Space
    rows: Indices
    library: _Library

    def sums(self, target: Array, free: Sequence[Product], logarithms: _Logarithms | None = None) -> Iterator[Sum]:
        """`target` as a linear combination of the `free` products and two expressions, or else their `logarithms`."""
        values = logarithms.values if logarithms else self.library.values
        weights = np.ones(len(target)) if logarithms else 1 / np.abs(target).clip(np.median(np.abs(target)))
        basis = _complement([*self._columns(free), target], weights, 1)
        along, directions, lengths = _projected(values, basis)
        ratios = along / lengths
        first, second, gaps = _neighbours(directions)
        errors = (gaps + ROUNDING) / np.abs(ratios[first] - ratios[second])
        for pair in _best(errors, first, second):
            twins = [_cheapest_like(at, directions, ratios) for at in (first[pair], second[pair])]
            members = [self._factor(at, logarithms) for at in twins]
            yield self._fitted([*free, *((member,) for member in members)], target, weights)

    def beside(self, target: Array, free: Sequence[Product], logarithms: _Logarithms) -> Iterator[Sum]:
        """`target` as one expression plus a power of another, times the exponential of some `free` products."""
        rests = _one_signed(target - self.library.values)
        basis = _complement(self._columns(free), np.ones(len(target)), 0)
        (_, ours, lengths), (_, theirs, _) = (_projected(part.values, basis) for part in (rests, logarithms))
        directions = np.r_[ours, theirs]
        first, second, gaps = _neighbours(directions)
        first, second = np.minimum(first, second), np.maximum(first, second)
        mixed = (first < len(ours)) & (second >= len(ours))
        first, second, gaps = first[mixed], second[mixed] - len(ours), gaps[mixed]
        # What is left may be tiny beside the target or dwarf it, and either way it has lost its digits.
        ratios = np.exp(rests.values[first]) / np.abs(target)
        errors = (gaps * np.abs(lengths[first]) + ROUNDING / ratios.min(axis=1)) * np.maximum(ratios.max(axis=1), 1)
        for pair in _best(errors, first, second):
            place = int(rests.places[_cheapest_like(first[pair], ours, lengths)])
            rest = target - self.library.values[place]
            factor = self._factor(_cheapest_like(second[pair], theirs), logarithms)
            exponent = self._fitted([*free, (factor,)], np.log(np.abs(rest)), np.ones(len(rest)))
            yield (*self.library.expression(place), *exponential(exponent, np.sign(rest[0])))

    def _factor(self, at: int, logarithms: _Logarithms | None) -> Factor:
        if logarithms is None:
            return applied(PLAIN, self.library.expression(at))
        place = int(logarithms.places[at])
        return applied("log", scaled(self.library.expression(place), np.sign(self.library.values[place, 0])))

    def _columns(self, products: Sequence[Product]) -> list[Array]:
        return [self.space.values_of((plus(*product),), self.rows) for product in products]

    def _fitted(self, products: Sequence[Product], target: Array, weights: Array) -> Sum:
        """By least squares, without the terms that are only rounding."""
        design = np.nan_to_num(np.array(self._columns(products)) * weights, posinf=0, neginf=0).T
        sizes = np.linalg.norm(design, axis=0) + 1e-300
        shares = np.linalg.lstsq(design / sizes, target * weights)[0]
        least = CLOSE * np.linalg.norm(target * weights)
        terms = zip(products, shares, sizes, strict=True)
        return tuple(Term(share / size, product) for product, share, size in terms if abs(share) > least)


def _one_signed(values: Array) -> _Logarithms:
    places = np.flatnonzero((values * values[:, :1] > 0).all(axis=1))
    return _Logarithms(places, np.log(np.abs(values[places])))


def _complement(columns: Sequence[Array], weights: Array, kept: int) -> Array:
    """The weighted directions (rows, 1 + spare) that the `columns` leave. The first is the last column's if `kept`."""
    design = np.nan_to_num(np.array(columns) * weights, posinf=0, neginf=0).T
    basis = np.linalg.qr(design / (np.linalg.norm(design, axis=0) + 1e-300), mode="complete")[0]
    return basis[:, len(columns) - kept :][:, : SPARE_ROWS + 1] * weights[:, None]


def _projected(values: Array, basis: Array) -> tuple[Array, Array, Array]:
    """Each expression's first coordinate, and the direction and signed length of its others."""
    coordinates = values @ basis
    lengths = np.copysign(np.sqrt(np.einsum("ij,ij->i", coordinates[:, 1:], coordinates[:, 1:])), coordinates[:, 1])
    return coordinates[:, 0], coordinates[:, 1:] / lengths[:, None], lengths


def _neighbours(directions: Array) -> tuple[Indices, Indices, Array]:
    """The pairs that are adjacent in one coordinate and close in another, with their distances in all."""
    order = np.argsort(directions[:, -1])
    close = np.flatnonzero(np.abs(np.diff(directions[order, -2])) < 100 * CLOSE)
    first, second = order[close], order[close + 1]
    return first, second, np.linalg.norm(directions[first] - directions[second], axis=1)


def _best(errors: Array, first: Indices, second: Indices) -> list[int]:
    """The closest pairs, where an expression has to be as much closer as it comes later."""
    close = np.flatnonzero(errors < CLOSE)
    lengths = np.log(errors[close].clip(EXACT)) + np.log1p(first[close]) / 2 + np.log1p(second[close]) / 2
    return close[np.argsort(lengths)[:PAIRS]].tolist()


def _cheapest_like(at: int, directions: Array, marks: Array | None = None) -> int:
    """The first expression that differs from the one `at` only by what is fitted anyway."""
    is_like = np.abs(directions[:, -1] - directions[at, -1]) < 1e-9
    return int(np.argmax(is_like if marks is None else is_like & (np.abs(marks / marks[at] - 1) < 1e-7)))
