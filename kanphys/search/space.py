"""A search space: the language and its pieces, evaluated on the rows that the search works with.

Pieces are the factors that terms are built from: powers, dimensionless groups by Buckingham's theorem, and differences
of like quantities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate.costs import (
    BARE_ANGLE_COST,
    GROUP_FACTOR_COST,
    GROUP_POWER_COST,
    PIECE_COSTS,
    PIECE_EXPONENTS,
    SINGLED_OUT_COST,
    SYMBOL_COST,
)
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbols
from kanphys.search.language import Atom, Dimension, Language, dimension_key, dimension_of
from kanphys.search.outcome import Samples
from kanphys.search.printing import product_node, to_node
from kanphys.search.sums import PLAIN, Factor, Product, Sum, applied, atoms_in, minus, plus, raised

# The pieces grow with the square of the atoms in focus, and the dimensionless groups faster still.
MAX_FOCUS = 10
# Values whose sizes span this factor, between their deciles, are spread over decades.
WIDE = 20
MAX_GROUP_SIZE = 6
MAX_GROUPS = 40


@dataclass(frozen=True)
class Piece:
    """A product with its `cost` [nats] and `dimension_key`. Mutations draw it in proportion to `weight`."""

    factors: Product
    cost: float
    dimension: float
    weight: int = 1


@dataclass(frozen=True)
class Space:
    """`values` is (atoms, rows) and `piece_values` (pieces, rows).

    `focus` lists the atoms that seem to matter, and `hints` the pieces that the KAN found.
    """

    samples: Samples
    language: Language
    values: Array
    focus: tuple[int, ...]
    hints: tuple[Piece, ...]
    pieces: list[Piece]
    piece_values: Array

    @property
    def columns(self) -> dict[str, Array]:
        """The table's inputs that the atoms in focus are made of."""
        names = (name for index in self.focus for name in symbols(self.language.atoms[index].node))
        return {name: self.samples.inputs[name] for name in names}

    @cached_property
    def weights(self) -> Array:
        """One over each row's stated uncertainty, but for a factor."""
        sigma = self.samples.sigma
        if sigma is None or not sigma.any():
            return np.ones(len(self.samples.target))
        least = sigma[sigma > 0].min()
        return np.asarray(least / np.maximum(sigma, least))

    @cached_property
    def typical_sizes(self) -> Array:
        """The median size of each atom, and last of the target."""
        return np.asarray(np.median(np.abs([*self.values, self.samples.target]), axis=1))

    def values_of(self, terms: Sum, rows: Indices | None = None) -> Array:
        return evaluate(to_node(terms, self.language), (self.samples if rows is None else self.samples.at(rows)).inputs)

    @staticmethod
    def is_wide(values: Array) -> bool:
        low, high = np.quantile(np.abs(values), [0.1, 0.9])
        return bool(high > WIDE * low)

    @cached_property
    def levels(self) -> Array:
        """How many distinct values each atom has."""
        return np.array([len(np.unique(values)) for values in self.values], float)

    @property
    def inputs(self) -> list[int]:
        """The atoms in focus that are no formulas of others."""
        return [index for index in self.focus if not self.language.atoms[index].surcharge] or list(self.focus)


def space_for(
    samples: Samples, language: Language, focus: Sequence[int] | None = None, hints: Sequence[Piece] = ()
) -> Space:
    """The space with the usual pieces and `hints`, less those that are undefined on some row."""
    values = np.array([evaluate(atom.node, samples.inputs) for atom in language.atoms])
    smooth = sum(atom.jump is None for atom in language.atoms)
    focus = sorted(most_related(values[:smooth], samples.target) if focus is None else focus)
    pieces = [*pieces_for(language, values, focus), *hints]
    columns = np.array([evaluate(product_node(piece.factors, language), samples.inputs) for piece in pieces])
    usable = np.all(np.abs(columns) < 1e150, axis=1)
    kept = [piece for piece, good in zip(pieces, usable, strict=True) if good]
    return Space(samples, language, values, tuple(focus), tuple(hints), kept, columns[usable])


def reduced(space: Space, variables: Sequence[Sum]) -> Space:
    """The space whose only atoms are `variables`, each a sum in the atoms of `space`."""
    language = space.language
    atoms = tuple(Atom(to_node(terms, language), dimension_of(terms, language)) for terms in variables)
    return space_for(space.samples, replace(language, atoms=atoms))


def refocused(space: Space, focus: Sequence[int]) -> Space:
    return space_for(space.samples, space.language, focus, space.hints)


def most_related(values: Array, target: Array) -> list[int]:
    """The atoms that add most to a cubic regression of the target's ranks on theirs, taken one by one."""
    if len(values) <= MAX_FOCUS:
        return list(range(len(values)))
    ranks = np.argsort(np.argsort(np.vstack([values, target]), axis=1), axis=1) / len(target) - 0.5
    powers = ranks[:-1, :, None] ** np.arange(1, 4)
    bases = np.linalg.qr(powers - powers.mean(axis=1, keepdims=True))[0]
    residual = ranks[-1]
    chosen: list[int] = []
    for _ in range(MAX_FOCUS):
        gains = np.sum((residual @ bases) ** 2, axis=1)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        residual = residual - bases[best] @ (residual @ bases[best])
    return chosen


def pieces_for(language: Language, values: Array, focus: Sequence[int]) -> list[Piece]:
    """Plain powers of every atom, and the richer pieces for the atoms in `focus`. `values` is (atoms, rows)."""
    found: list[Piece] = []
    for index, atom in enumerate(language.atoms):
        if atom.jump:
            found.append(Piece((Factor(index),), SYMBOL_COST, 0.0, PIECE_EXPONENTS[1][1]))
            continue
        for exponent, (cost, weight) in PIECE_EXPONENTS.items():
            if (index in focus or abs(exponent) == 1) and (exponent % 1 == 0 or language.roots):
                key, weight = exponent * dimension_key(atom.dimension), weight if index in focus else 1
                found.append(
                    Piece(
                        (Factor(index, exponent),),
                        SYMBOL_COST + atom.surcharge + cost + BARE_ANGLE_COST * atom.is_angle,
                        key,
                        weight,
                    )
                )
    for index in focus:
        found += _functions_of(index, language, values[index])
    for first, second in combinations(focus, 2):
        found += _pairs(first, second, language, values)
    for group in products_like({}, language, focus):
        for exponent in (1, -1, 2, -2, 0.5, -0.5)[: 6 if language.roots else 4]:
            cost = SINGLED_OUT_COST + GROUP_FACTOR_COST * len(group) + GROUP_POWER_COST * (abs(exponent) != 1)
            found.append(Piece(raised(group, exponent), cost, 0.0, 2 if abs(exponent) == 1 else 1))
    return found


def hints_for(variables: Sequence[Sum], language: Language) -> list[Piece]:
    """Powers of those `variables` that join several atoms."""
    joint = [terms for terms in variables if len(set(atoms_in(terms[0].factors))) > 1]
    return [
        Piece(
            raised(terms[0].factors, exponent),
            SINGLED_OUT_COST,
            exponent * dimension_key(dimension_of(terms, language)),
            weight,
        )
        for terms in joint
        for exponent, weight in ((1, 6), (-1, 3), (2, 2))
    ]


def products_like(dimension: Dimension | None, language: Language, focus: Sequence[int]) -> list[Product]:
    """Products of powers with `dimension`, from which no atom can be left out. The empty one gives Π groups."""
    usable = [index for index in focus if language.atoms[index].dimension]
    if dimension is None or not usable:
        return []
    dimensions = [*(language.atoms[index].dimension or {} for index in usable), dimension]
    bases = sorted({base for each in dimensions for base in each})
    matrix = np.array([[each.get(base, 0.0) for base in bases] for each in dimensions])
    found = []
    for size in range(1 if dimension else 2, min(len(usable), len(bases) + 1, MAX_GROUP_SIZE) + 1):
        subsets = np.array([(*s, *[len(usable)] * bool(dimension)) for s in combinations(range(len(usable)), size)])
        left, strengths, _ = np.linalg.svd(matrix[subsets])
        single = (strengths > 1e-9).sum(axis=1) == subsets.shape[1] - 1
        for subset, null in zip(subsets[single], left[single, :, -1], strict=True):
            if np.abs(null).min() > 1e-9:
                exponents = np.round(null / (-null[-1] if dimension else null[np.abs(null).argmin()]), 9)
                atoms = [usable[place] for place in subset[:size]]
                if not _overlap(atoms, language):
                    found.append(tuple(Factor(a, float(e)) for a, e in zip(atoms, exponents, strict=False)))
    return sorted(found, key=lambda product: sum(1 + abs(factor.exponent) for factor in product))[:MAX_GROUPS]


def _overlap(atoms: Sequence[int], language: Language) -> bool:
    """Whether two of `atoms` stand for the same input, as a temperature in °C and in K do."""
    names = [tuple(symbols(language.atoms[index].node)) for index in atoms]
    return len(set(names)) < len(names)


def _functions_of(index: int, language: Language, values: Array) -> Iterator[Piece]:
    atom, x = language.atoms[index], Factor(index)
    cost = SYMBOL_COST + atom.surcharge
    if "log" in language.functions:
        yield Piece((applied("log", [plus(x)]),), cost + PIECE_COSTS["log(x)"], 0.0)
    if atom.dimension:
        return
    known = atom.dimension is not None
    if np.abs(values).max() < 20:
        for function in (name for name in ("sin", "cos") if name in language.functions):
            yield Piece(
                (applied(function, [plus(x)]),),
                cost + PIECE_COSTS["sin(angle)" if known else "sin(x)"],
                0.0,
                2 if known else 1,
            )
        if known and {"sin", "cos"} <= set(language.functions):
            sine, secant = applied("sin", [plus(x)]), applied("cos", [plus(x)], -1)
            # Over x, the sine turns a small angle that a formula has already into the sine of it.
            for factors in ((secant,), (sine, secant), (sine, Factor(index, -1)), raised((sine,), -1)):
                yield Piece(factors, cost + PIECE_COSTS["tan(angle)"], 0.0)
        for exponent in (1, -1):
            yield Piece((applied(PLAIN, [plus(), minus(x)], exponent),), cost + PIECE_COSTS["1 - x"], 0.0)
            yield Piece((applied(PLAIN, [plus(), plus(x)], exponent),), cost + PIECE_COSTS["1 + x"], 0.0)


def _pairs(first: int, second: int, language: Language, values: Array) -> Iterator[Piece]:
    """The difference and sum of like quantities. Without units, those of a similar size count as alike."""
    one, other = language.atoms[first], language.atoms[second]
    known = one.dimension is not None and other.dimension is not None
    sizes = np.abs(values[[first, second]]).mean(axis=1)
    alike = one.dimension == other.dimension if known else sizes.max() < 10 * sizes.min()
    if not alike or one.surcharge != other.surcharge:
        return
    a, b = (Factor(index) for index in sorted((first, second), key=lambda index: -values[index].mean()))
    key, cost = dimension_key(one.dimension), PIECE_COSTS["a - b" if known else "a - b without units"] + one.surcharge
    for exponent in (1, -1, 2):
        yield Piece((applied(PLAIN, [plus(a), minus(b)], exponent),), cost + abs(exponent) - 1, exponent * key)
    if known:
        for exponent in (1, -1):
            yield Piece((applied(PLAIN, [plus(a), plus(b)], exponent),), cost + PIECE_COSTS["a + b"], exponent * key)
        for power in (-1, 2, 4):
            powers = [plus(a._replace(exponent=power)), minus(b._replace(exponent=power))]
            yield Piece((applied(PLAIN, powers),), cost + PIECE_COSTS["a**p - b**p"], power * key)
        if "log" in language.functions:
            ratio = plus(a, b._replace(exponent=-1))
            for exponent in (1, -1):
                yield Piece((applied("log", [ratio], exponent),), cost + PIECE_COSTS["log(a/b)"], 0.0)
