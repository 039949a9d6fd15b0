"""The factors that terms are built from: powers, dimensionless groups, and differences of like quantities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.tree import symbols
from kanphys.search.language import Dimension, Language, dimension_key, dimension_of
from kanphys.search.sums import PLAIN, Factor, Product, Sum, applied, atoms_in, minus, plus, raised

MAX_GROUP_SIZE = 6
MAX_GROUPS = 40
# The exponents of a lone atom: their cost [nats], and how often mutations draw them.
_EXPONENTS = {1: (0, 4), -1: (0.2, 3), 2: (1.5, 1), -2: (1.7, 1), 0.5: (2, 1), -0.5: (2, 1), 3: (3, 1), 4: (3, 1)}


@dataclass(frozen=True)
class Piece:
    """A product with its `cost` [nats] and `dimension_key`. Mutations draw it in proportion to `weight`."""

    factors: Product
    cost: float
    dimension: float
    weight: int = 1


def pieces_for(language: Language, values: Array, focus: Sequence[int]) -> list[Piece]:
    """Plain powers of every atom, and the richer pieces for the atoms in `focus`. `values` is (atoms, rows)."""
    found: list[Piece] = []
    for index, atom in enumerate(language.atoms):
        for exponent, (cost, weight) in _EXPONENTS.items():
            if (index in focus or abs(exponent) == 1) and (exponent % 1 == 0 or language.roots):
                key, weight = exponent * dimension_key(atom.dimension), weight if index in focus else 1
                found.append(Piece((Factor(index, exponent),), 2.5 + atom.surcharge + cost, key, weight))
    for index in focus:
        found += _functions_of(index, language, values[index])
    for first, second in combinations(focus, 2):
        found += _pairs(first, second, language, values)
    for group in products_like({}, language, focus):
        for exponent in (1, -1, 2, -2, 0.5, -0.5)[: 6 if language.roots else 4]:
            cost = 2.0 + 0.7 * len(group) + 1.5 * (abs(exponent) != 1)
            found.append(Piece(raised(group, exponent), cost, 0.0, 2 if abs(exponent) == 1 else 1))
    return found


def hints_for(variables: Sequence[Sum], language: Language) -> list[Piece]:
    """Powers of those `variables` that join several atoms."""
    joint = [terms for terms in variables if len(set(atoms_in(terms[0].factors))) > 1]
    return [
        Piece(raised(terms[0].factors, exponent), 2.0, exponent * dimension_key(dimension_of(terms, language)), weight)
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
    cost = 2.5 + atom.surcharge
    if "log" in language.functions:
        yield Piece((applied("log", [plus(x)]),), cost + 4, 0.0)
    if atom.dimension:
        return
    known = atom.dimension is not None
    if np.abs(values).max() < 20:
        for function in (name for name in ("sin", "cos") if name in language.functions):
            yield Piece((applied(function, [plus(x)]),), cost + (1.5 if known else 3), 0.0, 2 if known else 1)
        if known and {"sin", "cos"} <= set(language.functions):
            sine, secant = applied("sin", [plus(x)]), applied("cos", [plus(x)], -1)
            # Over x, the sine turns a small angle that a formula has already into the sine of it.
            for factors in ((secant,), (sine, secant), (sine, Factor(index, -1)), raised((sine,), -1)):
                yield Piece(factors, cost + 4, 0.0)
        for exponent in (1, -1):
            yield Piece((applied(PLAIN, [plus(), minus(x)], exponent),), cost + 3, 0.0)
            yield Piece((applied(PLAIN, [plus(), plus(x)], exponent),), cost + 3.5, 0.0)


def _pairs(first: int, second: int, language: Language, values: Array) -> Iterator[Piece]:
    """The difference and sum of like quantities. Without units, those of a similar size count as alike."""
    one, other = language.atoms[first], language.atoms[second]
    known = one.dimension is not None and other.dimension is not None
    sizes = np.abs(values[[first, second]]).mean(axis=1)
    alike = one.dimension == other.dimension if known else sizes.max() < 10 * sizes.min()
    if not alike or one.surcharge != other.surcharge:
        return
    a, b = (Factor(index) for index in sorted((first, second), key=lambda index: -values[index].mean()))
    key, cost = dimension_key(one.dimension), (3.5 if known else 5.5) + one.surcharge
    for exponent in (1, -1, 2):
        yield Piece((applied(PLAIN, [plus(a), minus(b)], exponent),), cost + abs(exponent) - 1, exponent * key)
    if known:
        for exponent in (1, -1):
            yield Piece((applied(PLAIN, [plus(a), plus(b)], exponent),), cost + 1, exponent * key)
        for power in (-1, 2, 4):
            powers = [plus(a._replace(exponent=power)), minus(b._replace(exponent=power))]
            yield Piece((applied(PLAIN, powers),), cost + 3, power * key)
        if "log" in language.functions:
            ratio = plus(a, b._replace(exponent=-1))
            yield from (Piece((applied("log", [ratio], exponent),), cost + 3, 0.0) for exponent in (1, -1))
