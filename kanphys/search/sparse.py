"""Sparse regression: a few products of pieces, picked by linear regression on the target or on a transform of it.

Columns are chosen by orthogonal least squares (Chen, Billings and Luo, 1989), and the weakest dropped again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate.costs import LEVELS_PER_TURN, SINGLED_OUT_COST, STEEPEST_POWER, WRONG_DIMENSION_COST
from kanphys.formula.evaluate import evaluate
from kanphys.search.language import dimension_key, dimension_of
from kanphys.search.loss import linearised_weights
from kanphys.search.printing import product_node
from kanphys.search.space import Space, products_like
from kanphys.search.sums import PLAIN, Factor, Product, Sum, Term, applied, exponential, plus, raised

# The size of one regression, which takes a few milliseconds. The archive confirms its results on all rows.
ROWS, COLUMNS = 160, 1500
# So many columns are taken before the weakest go, and the best sums of these sizes are proposed.
MAX_TERMS, KEPT_SIZES = 14, (1, 2, 3, 4, 6)
LONG_SIZES = (4, 5, 6, 7, 8, 10, 12)
# The products with the target's dimension that the library is built around.
MAX_LEADS = 12
REWEIGHTINGS = 4
# A periodogram covers so many turns. Noise gives it a power of 1 on average, and seldom one of 10.
MOST_TURNS, CLEAR_PEAK = 60, 15
EXACT = 1e-20
# Over an input's range: the quantiles of kinks, the turns of waves with their phases, and the e-foldings of decays.
DECAYS = np.array([-0.7, -1.5, -3, -6, -12, 1.5, 4])
KNOTS, TURNS, PHASES = np.linspace(0.06, 0.94, 15), np.arange(1, 12, 0.25), np.linspace(0.1, 2.7, 4)


@dataclass(frozen=True)
class _Library:
    """Each column of `values` (columns, rows) is the product of the `factors` that `members` lists."""

    factors: Sequence[Product]
    members: Indices
    values: Array

    def product(self, column: int) -> Product:
        return tuple(factor for member in self.members[column] for factor in self.factors[member])


def plain_seeds(space: Space, rows: Indices) -> list[Sum]:
    """A constant, a plane, and a product of powers with every exponent open."""
    values, level = space.values[:, rows], Term(float(np.abs(space.samples.target[rows]).mean()) or 1.0)
    plane = (level, *(Term(level.coefficient / np.abs(values[i]).mean(), (Factor(i),)) for i in space.inputs))
    product = tuple(Factor(index, 0.0, free=True) for index in space.inputs if values[index].min() > 0)
    return [(level,), plane, (level._replace(factors=product),), power_law(space, rows)]


def textbook_forms(space: Space, rows: Indices) -> list[Sum]:
    """The plain seeds, and for each input a line, a logarithm and a decay."""
    forms, functions = plain_seeds(space, rows), space.language.functions
    (level,), size = forms[0], forms[0][0].coefficient
    for index in space.inputs:
        x, values = Factor(index), space.values[index, rows]
        forms.append((level, Term(size / np.abs(values).mean(), (x,))))
        if "log" in functions and values.min() > 0:
            forms.append((level, Term(size, (applied("log", [plus(x)]),))))
        for rate in DECAYS[[1, 3]] / np.ptp(values) if "exp" in functions else ():
            forms.append((level, Term(size / np.exp(rate * values.min()), (applied("exp", [Term(rate, (x,))]),))))
    return forms


def power_law(space: Space, rows: Indices) -> Sum:
    """The product of powers that follows the target's size best, by robust regression on the logarithms.

    An atom that changes sign gets a whole exponent.
    """
    y, values = space.samples.target[rows], space.values[:, rows]
    y, values = y[y != 0], values[:, y != 0]
    atoms = [index for index in space.inputs if values[index].all()]
    if len(y) < len(atoms) + 2:
        return (Term(1.0),)
    design, sizes = np.vstack([np.log(np.abs(values[atoms])), np.ones(len(y))]).T, np.log(np.abs(y))
    fitted = robust_plane(design, sizes)
    is_signed = values[atoms].min(axis=1) < 0
    exponents = np.where(is_signed, fitted[:-1].round(), fitted[:-1]).clip(-STEEPEST_POWER, STEEPEST_POWER)
    signs = np.sign(y) * np.prod(np.sign(values[atoms]) ** (exponents * is_signed)[:, None], axis=0)
    coefficient = np.exp(np.median(sizes - design[:, :-1] @ exponents)) * (-1 if signs.mean() < 0 else 1)
    factors = (Factor(*fields) for fields in zip(atoms, exponents.tolist(), (~is_signed).tolist(), strict=True))
    return (Term(coefficient, tuple(factor for factor in factors if factor.exponent)),)


def robust_plane(design: Array, target: Array) -> Array:
    """The coefficients of a linear regression that a few wild rows do not move, by iterated reweighting."""
    weights = np.ones(len(target))
    for _ in range(REWEIGHTINGS):
        fitted = np.linalg.lstsq(design * weights[:, None], target * weights)[0]
        residuals = np.abs(target - design @ fitted)
        weights = 1 / np.hypot(residuals, 2 * np.median(residuals) + 1e-12)
    return np.asarray(fitted)


def sparse_formulas(space: Space, rows: Indices, knee: float) -> Iterator[list[Sum]]:
    """Short formulas for y, then y², 1/y, 1/y², log y, y·Q = P, and y by kinks and waves: a list for each."""
    leads = products_like(space.language.target_dimension, space.language, space.focus)[:MAX_LEADS]
    leads += _rounded(power_law(space, rows)[0].factors, space.language.roots)
    rows = rows[:ROWS]
    y, language = space.samples.target[rows], space.language
    noise_weight = linearised_weights(y, knee) * space.weights[rows]
    key = dimension_key(language.target_dimension)
    one_sign = y.min() > 0 or y.max() < 0
    for power in (1, 2, -1, -2) if one_sign and language.roots else (1, -1) if one_sign else (1,):
        library = _library(space, rows, [raised(lead, power) for lead in leads], power * key)
        # Each row's residual is the one in y. Unless the noise is relative, none outweighs the typical row tenfold.
        weight = np.abs(y) ** (1 - power)
        weight = noise_weight * (np.minimum(weight, 10 * np.median(weight)) if knee == np.inf else weight)
        sums = _sums(library, weight, y**power)
        sign = 1.0 if power % 2 else np.sign(y[0])
        yield [(Term(sign, (applied(PLAIN, terms, 1 / power),)),) for terms in sums]
        if power == 1:
            numerator = library
    pure = _library(space, rows, [], 0.0)
    if one_sign and {"exp", "log"} <= set(language.functions):
        sums = _sums(pure, np.abs(y) * noise_weight if knee < np.inf else np.ones(len(y)), np.log(np.abs(y)))
        yield [exponential(terms, np.sign(y[0])) for terms in sums]
    yield list(_ratios(numerator, pure, y, noise_weight))
    yield _sums(_bends(space, rows), noise_weight, y)
    if "sin" in language.functions:
        yield from (_sums(waves, noise_weight, y)[:2] for waves in _waves(space, rows))


def long_sums(space: Space, rows: Indices, knee: float) -> Iterator[list[Sum]]:
    """For a table with no short law: additive models of y and of log y, with interactions, fitted to all `rows`."""
    y, functions = space.samples.target[rows], space.language.functions
    shapes: list[Product] = [()]
    smooth: list[Product] = []
    for index in space.inputs:
        x, values = Factor(index), space.values[index]
        smooth += [(x,), *([(applied("log", [plus(x)]),)] if values.min() > 0 and "log" in functions else [])]
        shapes += [(Factor(index, power),) for power in ((2, -1, 0.5) if space.language.roots else (2, -1))]
        shapes += [(applied("exp", [Term(rate, (x,))]),) for rate in DECAYS[1:5] / np.ptp(values) if "exp" in functions]
    shapes += [*smooth, *(one + other for one, other in combinations_with_replacement(smooth, 2))]
    inputs = space.samples.at(rows).inputs
    columns = np.array([evaluate(product_node(shape, space.language), inputs) for shape in shapes])
    library, weight = _Library(shapes, np.arange(len(shapes))[:, None], columns), space.weights[rows]
    yield _sums(library, weight * linearised_weights(y, knee), y, LONG_SIZES)
    if y.min() > 0 and {"exp", "log"} <= set(functions):
        sums = _sums(library, weight * linearised_weights(y, knee) * y, np.log(y), LONG_SIZES)
        yield [exponential(terms, 1.0) for terms in sums]


def _rounded(factors: Product, halves: bool) -> list[Product]:
    """A product of powers with whole exponents, and with `halves` too."""
    fine = tuple(Factor(f.base, np.round(2 * f.exponent) / 2) for f in factors)
    whole = tuple(Factor(f.base, np.round(f.exponent)) for f in factors)
    return [tuple(factor for factor in product if factor.exponent) for product in (whole, fine)[: 1 + halves]]


def _bends(space: Space, rows: Indices) -> _Library:
    """Lines, kinks, decays and waves in each input, on a grid of places and rates that fitting then refines.

    The lines and kinks come times each other input too.
    """
    factors: list[Product] = [()]
    functions, columns = space.language.functions, [np.ones(len(rows))]
    for index in space.inputs:
        x, values, span = Factor(index), space.values[index, rows], np.ptp(space.values[index])
        kinks: list[tuple[Product, Array]] = [((x,), values)]
        for knot, sign in product(np.quantile(values, KNOTS) if "Max" in functions else (), (1.0, -1.0)):
            kink = applied("Max", [Term(sign, (x,), free=False), Term(-sign * knot)])
            kinks.append(((kink,), np.maximum(sign * (values - knot), 0)))
        others = [((Factor(other),), space.values[other, rows]) for other in space.inputs[:4] if other != index]
        for (kink, bent), (other, scale) in product(kinks, [((), 1.0), *others]):
            factors.append((*kink, *other))
            columns.append(bent * scale)
        for rate in DECAYS / span if "exp" in functions else ():
            factors.append((applied("exp", [Term(rate, (x,))]),))
            columns.append(np.exp(rate * values))
        for rate, phase in product(2 * np.pi * TURNS / span if "sin" in functions else (), PHASES):
            factors.append((applied("sin", [Term(rate, (x,)), Term(phase)]),))
            columns.append(np.sin(rate * values + phase))
    return _Library(factors, np.arange(len(factors))[:, None], np.array(columns))


def _waves(space: Space, rows: Indices) -> Iterator[_Library]:
    """For a clear peak in an input's periodogram: that wave, fading and shifting with each other input."""
    target = space.samples.target - space.samples.target.mean()
    for index in space.inputs:
        values = space.values[index]
        turns = np.arange(1, min(MOST_TURNS, space.levels[index] / LEVELS_PER_TURN), 0.2)
        rates = 2 * np.pi * turns / np.ptp(values)
        angles = np.outer(rates, values - values[0]).astype(np.float32)
        power = np.hypot(np.sin(angles) @ target, np.cos(angles) @ target) ** 2 / (target @ target)
        if not power.max(initial=0) > CLEAR_PEAK:
            continue
        factors: list[Product] = [()]
        rate, columns = rates[power.argmax()], [np.ones(len(rows))]
        others = [other for other in space.inputs if other != index and "exp" in space.language.functions]
        for other, decay, lag, phase in product(others, DECAYS[:3], (1, -1), PHASES):
            z, k = Factor(other), decay / np.ptp(space.values[other])
            angle = [Term(rate, (Factor(index),)), Term(lag * k, (z,)), Term(phase)]
            factors.append((applied("exp", [Term(k, (z,))]), applied("sin", angle)))
            depth = k * space.values[other, rows]
            columns.append(np.exp(depth) * np.sin(rate * values[rows] + lag * depth + phase))
        for phase in PHASES:
            factors.append((applied("sin", [Term(rate, (Factor(index),)), Term(phase)]),))
            columns.append(np.sin(rate * values[rows] + phase))
        yield _Library(factors, np.arange(len(factors))[:, None], np.array(columns))


def _library(space: Space, rows: Indices, leads: list[Product], dimension: float) -> _Library:
    """The cheapest products of up to three pieces and `leads`. One of the wrong `dimension` costs more."""
    inputs = {name: column[rows] for name, column in space.samples.inputs.items()}
    factors = [(), *leads, *(piece.factors for piece in space.pieces)]
    costs = np.array([0.0, *[SINGLED_OUT_COST] * len(leads), *(piece.cost for piece in space.pieces)])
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
        cost = (cost + WRONG_DIMENSION_COST * wrong * (1 if last else 0.3)).ravel()
        cheap = np.argsort(cost, kind="stable") if len(cost) <= 8 * COLUMNS else _smallest(cost, 8 * COLUMNS)
        members = np.column_stack([members[cheap // len(costs)], cheap % len(costs)])
        distinct = np.sort(np.unique(np.round(marks[members].sum(axis=1), 9), return_index=True)[1])
        members = members[distinct[: COLUMNS if last else COLUMNS // 2]]
    return _Library(factors, members, values[members].prod(axis=1))


def _smallest(values: Array, count: int) -> Indices:
    some = np.argpartition(values, count)[:count]
    return some[np.argsort(values[some], kind="stable")]


def _sums(library: _Library, weight: Array, target: Array, sizes: Sequence[int] = KEPT_SIZES) -> list[Sum]:
    fits = _select(library.values * weight, target * weight, sizes)
    return [tuple(Term(value, library.product(column)) for column, value in fit) for fit in fits]


def _ratios(numerator: _Library, denominator: _Library, y: Array, weight: Array) -> Iterator[Sum]:
    """y·(1 − Q) = P is linear in the coefficients of both."""
    count = len(numerator.values)
    for fit in _select(np.vstack([numerator.values, denominator.values[1 : COLUMNS // 4] * y]) * weight, y * weight):
        upper = [Term(value, numerator.product(column)) for column, value in fit if column < count]
        lower = [Term(-value, denominator.product(column - count + 1)) for column, value in fit if column >= count]
        if upper and lower:
            yield (plus(applied(PLAIN, upper), applied(PLAIN, [plus(), *lower], -1)),)


def _select(columns: Array, target: Array, sizes: Sequence[int] = KEPT_SIZES) -> list[list[tuple[int, float]]]:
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
            inverse, projection = np.linalg.pinv(triangle), target @ basis
            error, values = float(np.sum((target - basis @ projection) ** 2)), inverse @ projection
            if error < best.get(len(chosen), (np.inf,))[0]:
                best[len(chosen)] = error, list(chosen), values * scale / lengths[chosen]
            if len(chosen) <= keep:
                break
            del chosen[np.argmin(values**2 / np.sum(inverse**2, axis=1))]
        if exact := [size for size, (error, _, _) in best.items() if error < EXACT]:
            break
    sizes = [min(exact)] if exact else [size for size in sizes if size in best]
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
