"""Cheap exact answers: a few products of pieces, picked by linear regression on the target or a transform of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.formula.evaluate import evaluate
from kanphys.search.language import dimension_key, dimension_of
from kanphys.search.pieces import products_like
from kanphys.search.printing import product_node
from kanphys.search.space import Space
from kanphys.search.sums import PLAIN, Factor, Group, Product, Sum, Term, applied, plus, raised

ROWS = 160
COLUMNS = 1500
MAX_TERMS = 14
KEPT_SIZES = (1, 2, 3, 4, 6)
UNIT_CHARGE = 4.0
EXACT = 1e-20
KNOTS, TURNS, PHASES = np.linspace(0.06, 0.94, 15), np.arange(1, 12, 0.25), np.linspace(0.1, 2.7, 4)


@dataclass(frozen=True)
class _Library:
    """Each column of `values` (columns, rows) is the product of the `factors` that `members` lists."""

    factors: Sequence[Product]
    members: Indices
    values: Array

    def product(self, column: int) -> Product:
        return tuple(factor for member in self.members[column] for factor in self.factors[member])


def sparse_formulas(space: Space, rows: Indices) -> Iterator[list[Sum]]:
    """Short formulas for y, then y², 1/y, 1/y², log y, y·Q = P, and y by kinks and waves: a list for each."""
    rows = rows[:ROWS]
    y, language = space.samples.target[rows], space.language
    key = dimension_key(language.target_dimension)
    leads = products_like(language.target_dimension, language, space.focus)[:12] + _leading_power(space, rows)
    one_sign = y.min() > 0 or y.max() < 0
    for power in (1, 2, -1, -2) if one_sign and language.roots else (1, -1) if one_sign else (1,):
        library = _library(space, rows, [raised(lead, power) for lead in leads], power * key)
        # Weighted so that each row's error is the one in y, but none outweighs the typical row tenfold.
        weight = np.abs(y) ** (1 - power)
        weight = np.minimum(weight, 10 * np.median(weight))
        sums = _sums(library, library.values * weight, y**power * weight)
        sign = 1.0 if power % 2 else np.sign(y[0])
        yield [(Term(sign, (applied(PLAIN, terms, 1 / power),)),) for terms in sums]
        if power == 1:
            numerator = library
    pure = _library(space, rows, [], 0.0)
    if one_sign and {"exp", "log"} <= set(language.functions):
        sums = _sums(pure, pure.values, np.log(np.abs(y)))
        yield [_exponential(terms, np.sign(y[0])) for terms in sums]
    yield list(_ratios(numerator, pure, y))
    bends = _bends(space, rows)
    yield _sums(bends, bends.values, y)


def _bends(space: Space, rows: Indices) -> _Library:
    """Lines, kinks and waves in each input, on a grid of places and periods that fitting then refines."""
    factors: list[Product] = [()]
    columns = [np.ones(len(rows))]
    for index in space.inputs:
        x, values = Factor(index), space.values[index, rows]
        factors.append((x,))
        columns.append(values)
        knots = np.quantile(values, KNOTS) if "Max" in space.language.functions else ()
        for knot, sign in product(knots, (1.0, -1.0)):
            factors.append((applied("Max", [Term(sign, (x,), free=False), Term(-sign * knot)]),))
            columns.append(np.maximum(sign * (values - knot), 0))
        rates = 2 * np.pi * TURNS / np.ptp(space.values[index]) if "sin" in space.language.functions else ()
        for rate, phase in product(rates, PHASES):
            factors.append((applied("sin", [Term(rate, (x,)), Term(phase)]),))
            columns.append(np.sin(rate * values + phase))
    return _Library(factors, np.arange(len(factors))[:, None], np.array(columns))


def _leading_power(space: Space, rows: Indices) -> list[Product]:
    """The product of powers, in whole or half exponents, that follows the size of the target best."""
    atoms = [index for index in space.focus if space.values[index, rows].min() > 0]
    size = np.abs(space.samples.target[rows])
    design = np.vstack([np.log(space.values[atoms][:, rows]), np.ones(len(rows))]).T
    exponents = np.linalg.lstsq(design, np.log(size + 1e-6 * size.max() + 1e-300))[0][:-1].clip(-6, 6)
    grids = (1, 2) if space.language.roots else (1,)
    return [tuple(Factor(a, e) for a, e in zip(atoms, np.round(exponents * g) / g, strict=True) if e) for g in grids]


def _library(space: Space, rows: Indices, leads: list[Product], dimension: float) -> _Library:
    """The cheapest products of up to three pieces and `leads`. One of the wrong `dimension` costs more."""
    inputs = {name: column[rows] for name, column in space.samples.inputs.items()}
    factors = [(), *leads, *(piece.factors for piece in space.pieces)]
    costs = np.array([0.0, *[2.0] * len(leads), *(piece.cost for piece in space.pieces)])
    lead_keys = [dimension_key(dimension_of((plus(*lead),), space.language)) for lead in leads]
    dimensions = np.array([0.0, *lead_keys, *(piece.dimension for piece in space.pieces)])
    lead_values = [evaluate(product_node(lead, space.language), inputs) for lead in leads]
    values = np.vstack([np.ones(len(rows)), *lead_values, space.piece_values[:, rows]])
    # Products that are the same function agree at a probe row, and so do these sums.
    marks = np.log(np.abs(values[:, np.argmax(np.count_nonzero(values, axis=0))]) + 1e-300)
    members = np.arange(len(factors))[:, None]
    for last in (False, True):
        cost = np.add.outer(costs[members].sum(axis=1), costs)
        wrong = np.abs(np.add.outer(dimensions[members].sum(axis=1), dimensions) - dimension) > 1e-9
        cost = (cost + UNIT_CHARGE * wrong * (1 if last else 0.3)).ravel()
        cheap = np.argsort(cost, kind="stable") if len(cost) < 8 * COLUMNS else _smallest(cost, 8 * COLUMNS)
        members = np.column_stack([members[cheap // len(costs)], cheap % len(costs)])
        distinct = np.sort(np.unique(np.round(marks[members].sum(axis=1), 9), return_index=True)[1])
        members = members[distinct[: COLUMNS if last else COLUMNS // 2]]
    return _Library(factors, members, values[members].prod(axis=1))


def _smallest(values: Array, count: int) -> Indices:
    some = np.argpartition(values, count)[:count]
    return some[np.argsort(values[some], kind="stable")]


def _sums(library: _Library, columns: Array, target: Array) -> list[Sum]:
    return [tuple(Term(value, library.product(column)) for column, value in fit) for fit in _select(columns, target)]


def _exponential(terms: Sum, sign: float) -> Sum:
    """exp(terms), with each c·log(s) among them as a power of s."""
    powers, rest = [], []
    for term in terms:
        match term.factors:
            case [Factor(Group("log", inner), 1)]:
                powers.append(Factor(Group(PLAIN, inner), term.coefficient, free=True))
            case _:
                rest.append(term)
    return (Term(sign, (*powers, applied("exp", rest))),)


def _ratios(numerator: _Library, denominator: _Library, y: Array) -> Iterator[Sum]:
    """y·(1 − Q) = P is linear in the coefficients of both."""
    count = len(numerator.values)
    for fit in _select(np.vstack([numerator.values, denominator.values[1 : COLUMNS // 4] * y]), y):
        upper = [Term(value, numerator.product(column)) for column, value in fit if column < count]
        lower = [Term(-value, denominator.product(column - count + 1)) for column, value in fit if column >= count]
        if upper and lower:
            yield (plus(applied(PLAIN, upper), applied(PLAIN, [plus(), *lower], -1)),)


def _select(columns: Array, target: Array) -> list[list[tuple[int, float]]]:
    """Fits of a few sizes, as (column, coefficient). Too many columns are taken, and the weakest swapped out."""
    lengths, scale = np.linalg.norm(columns, axis=1), np.linalg.norm(target)
    if not 0 < scale < np.inf:
        return []
    # A column that overflows or vanishes becomes zeros, and is never picked.
    columns, target = np.nan_to_num(columns / lengths[:, None], posinf=0, neginf=0), target / scale
    most = max(min(MAX_TERMS, len(target) // 3), 1)
    best: dict[int, tuple[float, list[int], Array]] = {}
    chosen: list[int] = []
    for keep in (4, 2, 1):
        chosen = _forward(columns, target, chosen, most)
        while chosen:
            basis, triangle = np.linalg.qr(columns[chosen].T)
            inverse, reach = np.linalg.pinv(triangle), target @ basis
            error, values = float(np.sum((target - basis @ reach) ** 2)), inverse @ reach
            if error < best.get(len(chosen), (np.inf,))[0]:
                best[len(chosen)] = error, list(chosen), values * scale / lengths[chosen]
            if len(chosen) <= keep:
                break
            del chosen[np.argmin(values**2 / np.sum(inverse**2, axis=1))]
        if exact := [size for size, (error, _, _) in best.items() if error < EXACT]:
            break
    sizes = [min(exact)] if exact else [size for size in KEPT_SIZES if size in best]
    return [list(zip(best[size][1], best[size][2].tolist(), strict=True)) for size in sizes]


def _forward(columns: Array, target: Array, start: list[int], most: int) -> list[int]:
    """Add to `start` the column that lowers the error most, again and again. A tie goes to the cheaper one."""
    chosen: list[int] = []
    basis, residual = np.zeros((0, len(target))), target.copy()
    remaining, overlap = np.sum(columns**2, axis=1), columns @ target
    thrift = 1 - 0.02 * np.arange(len(columns)) / len(columns)
    while len(chosen) < most and (residual @ residual > EXACT or not chosen):
        gains = np.where(remaining > 1e-12, thrift * overlap**2 / np.maximum(remaining, 1e-12), -1)
        if gains.max() < 0:
            break
        chosen.append(start[len(chosen)] if len(chosen) < len(start) else int(gains.argmax()))
        direction = columns[chosen[-1]]
        for _ in range(2):
            direction = direction - (basis @ direction) @ basis
        direction = direction / np.linalg.norm(direction)
        basis, share, along = np.vstack([basis, direction]), direction @ residual, columns @ direction
        residual -= share * direction
        remaining, overlap = remaining - along**2, overlap - share * along
    return chosen
