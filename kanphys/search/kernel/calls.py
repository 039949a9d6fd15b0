"""Mutations that bring in a function. Each works at the term `at`, after `forward`, and returns new genes."""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kernel import vector
from kanphys.search.kernel.genes import (
    COS,
    GROUP,
    LOG,
    PLAIN,
    POWER,
    SIN,
    TERM,
    Genes,
    adopt,
    below,
    chance,
    count_children,
    end,
    group,
    random_child,
    random_gene,
    remove,
    replace,
    term,
)
from kanphys.search.kernel.guided import (
    BORROWED,
    DIRECTION,
    PRODUCT,
    TRIAL,
    piece,
    score,
)
from kanphys.search.kernel.interpreter import apply, forward
from kanphys.search.kernel.jit import allocating, compiled
from kanphys.search.kernel.state import Grammar, Pieces, Rows, Workspace

_ROUND_SCALES = (1.0, 1.0, 1.0, 1.0, 0.5, 2.0, np.pi, 2 * np.pi)
_ARGUMENT_EXPONENTS = (1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.5, -1.0, -1.0, -0.5, 2.0)
TRIALS = 30


@compiled
def _random_scale(function: int, argument: Array) -> float:
    """A multiplier that brings `argument` to where `function` bends, or for a sine up to several turns."""
    low, high = vector.extent(argument)
    size = max(-low, high)
    if (function == LOG or 0.1 < size < 60) and chance(0.4):
        return _ROUND_SCALES[below(len(_ROUND_SCALES))]
    if (function == SIN or function == COS) and chance(0.6):
        return np.exp(3.6 * np.random.random()) / (high - low)
    return np.exp(2.5 * np.random.random() - 0.7) / size


@allocating
def _random_call(argument: Genes, flat: float, grammar: Grammar, work: Workspace) -> Genes:
    """A term that holds a random shape of the factors `argument`, whose values are in `PRODUCT`.

    Its own values go to `TRIAL`. With probability `flat`, a shape that starts from zero is divided by its
    argument, so that it starts from one and changes a formula gently.
    """
    shape = grammar.shapes[below(len(grammar.shapes))]
    product, inner, value, trial = work.spare[PRODUCT], work.spare[DIRECTION], work.spare[0], work.spare[TRIAL]
    multiplier, offset = shape.sign * _random_scale(shape.function, product), shape.offset
    if grammar.scalable[shape.function]:
        multiplier, offset = shape.sign, -shape.sign * product[below(len(product))]
    elif np.isnan(offset):
        offset = 3 * np.random.random() - 1.5
    elif offset and multiplier < 0:
        multiplier = max(multiplier, -0.95 / vector.extent(product)[1])
    vector.fill(inner, offset)
    vector.add_scaled(product, multiplier, inner)
    apply(shape.function, inner, value, grammar, work.stack)
    factor = adopt(group(shape.function, 1.0, term(multiplier, argument)), 0, term(offset, argument[:0]))
    if shape.beside_one:
        factor = adopt(group(PLAIN, 1.0, term(shape.beside_one, factor)), 0, term(1.0, argument[:0]))
        for i in range(len(value)):
            value[i] = 1 + shape.beside_one * value[i]
    factor[0].value = shape.exponent
    built = term(1.0, factor)
    vector.fill(trial, 1.0)
    vector.multiply_power(value, shape.exponent, trial)
    if shape.from_zero and chance(flat):
        vector.multiply_power(product, -shape.exponent, trial)
        built = adopt(built, 0, _bracket(argument, -shape.exponent))
    return built


@allocating
def _bracket(factors: Genes, exponent: float) -> Genes:
    return group(PLAIN, exponent, term(1.0, factors))


@allocating
def _inner_variable(genes: Genes, at: int, work: Workspace) -> tuple[Genes, int]:
    """What the group `at` is a function of, with its values in `BORROWED`, and the term that was divided by.

    That is one term or all of them; in a bracket, it is one or all of the others over one term.
    """
    out, divisor = work.spare[BORROWED], random_child(genes, at, TERM) if genes[at].index == PLAIN else 0
    inside = genes[at : end(genes, at)]
    vector.scale(work.value[at], 1.0, out)
    if divisor and count_children(genes, at) > 1:
        inside = remove(inside, divisor - at)
        vector.add_scaled(work.value[divisor], -1.0, out)
    single = random_child(genes, at, TERM)
    if single != divisor and end(genes, single) > single + 1 and chance(0.6):
        inside = group(PLAIN, 1.0, genes[single : end(genes, single)])
        vector.scale(work.value[single], 1.0, out)
    inside = group(PLAIN, 1.0, inside[1:])
    if divisor:
        vector.multiply_power(work.value[divisor], -1.0, out)
    # Without its coefficients and positive, as a law would write it.
    scale = (genes[divisor].value if divisor else 1.0) / inside[1].value
    sign = -1.0 if out[0] * scale < 0 else 1.0
    vector.scale(out, sign * scale, out)
    for k in range(len(inside) - 1, 0, -1):
        if inside[k].depth == 1:
            inside[k].value *= sign / inside[1].value
    variable = term(1.0, inside)
    if divisor:
        variable = adopt(variable, 0, _bracket(genes[divisor + 1 : end(genes, divisor)], -1.0))
    return variable[1:], divisor


@allocating
def _raised(variable: Genes, work: Workspace) -> Genes:
    """A random power of the `variable` whose values are in `BORROWED`. Its values go to `PRODUCT`."""
    exponent = _ARGUMENT_EXPONENTS[below(len(_ARGUMENT_EXPONENTS))]
    vector.fill(work.spare[PRODUCT], 1.0)
    vector.multiply_power(work.spare[BORROWED], exponent, work.spare[PRODUCT])
    return _bracket(variable, exponent)


@allocating
def borrow(mate: Genes, rows: Rows, grammar: Grammar, work: Workspace) -> Genes:
    """The variable of a group of `mate`, or the whole group, with its values in `BORROWED`.

    Even a poor approximation tends to have the right variables together.
    """
    at = random_gene(mate, GROUP)
    if not at or forward(mate, rows, grammar, work) == np.inf:
        return mate[:0]
    if chance(0.2):
        vector.scale(work.value[at], 1.0, work.spare[BORROWED])
        return group(PLAIN, 1.0, mate[at + 1 : end(mate, at)])
    return _inner_variable(mate, at, work)[0]


@allocating
def add_call(
    genes: Genes, at: int, borrowed: Genes, basis: int, grammar: Grammar, pieces: Pieces, work: Workspace
) -> Genes:
    """The best of some random calls: as a factor of the term, of a copy of it, or as a new term."""
    place, above, values = below(4), work.parents[at], work.spare[PRODUCT]
    error = vector.dot(work.residual, work.residual)
    best, best_gain, best_multiple = genes[:0], -np.inf, 0.0
    # The best first-order score tends to go to a mere imitation, so often take the first that is defined.
    wanted = int(1 + TRIALS * np.random.random() ** 3)
    for trial in range(TRIALS):
        if trial >= wanted and len(best):
            break
        vector.fill(values, 1.0)
        from_mate = len(borrowed) > 0 and chance(0.5)
        argument = term(1.0, _raised(borrowed, work) if from_mate else genes[:0])
        for _ in range((not from_mate) + chance(0.2 if from_mate else 0.4)):
            index = below(len(pieces.costs))
            vector.multiply(pieces.values[index], values)
            argument = adopt(argument, 0, piece(pieces, index))
        call = _random_call(argument[1:], 0.35, grammar, work)
        vector.multiply(work.adjoint[at if place < 3 else above], work.spare[TRIAL])
        gain, multiple = score(work.spare[TRIAL], basis, error, work)
        if gain > best_gain:
            best, best_gain, best_multiple = call[1:], gain, multiple
    if len(best) == 0:
        return best
    if place < 2:
        return adopt(genes, at, best)
    added = adopt(genes[at : end(genes, at) if place == 2 else at + 1], 0, best)
    added[0].value, added[0].free = best_multiple * (genes[at].value if place == 2 else 1.0), True
    return adopt(genes, above, added)


@allocating
def reshape(genes: Genes, at: int, grammar: Grammar, work: Workspace) -> Genes:
    """Replace a group by another function of its variable: (a + b)^p by a^p·f(b/a), and g(m) by f(m).

    The term's other groups may go too, as they often only patch up the first.
    """
    old = random_child(genes, at, GROUP)
    if not old:
        return genes[:0]
    variable, divisor = _inner_variable(genes, old, work)
    new = _random_call(_raised(variable, work), 0.75, grammar, work)
    if divisor:
        new = adopt(new, 0, _bracket(genes[divisor + 1 : end(genes, divisor)], genes[old].value))
    for k in range(end(genes, at) - 1, at, -1):
        if k == old:
            genes = replace(genes, k, new[1:])
        elif work.parents[k] == at and genes[k].kind == GROUP and chance(0.3):
            genes = remove(genes, k)
    return genes


@allocating
def wrap(genes: Genes, at: int, rows: Rows, grammar: Grammar, work: Workspace) -> Genes:
    """Move or copy some factors of a term into a function."""
    values, taking, copying = work.spare[PRODUCT], 1.0 if chance(0.5) else 0.5, chance(0.25)
    vector.fill(values, 1.0)
    argument = term(1.0, genes[:0])
    for k in range(end(genes, at) - 1, at, -1):
        if work.parents[k] == at and chance(taking):
            argument = adopt(argument, 0, genes[k : end(genes, k)])
            base = rows.values[genes[k].index] if genes[k].kind == POWER else work.base[k]
            vector.multiply_power(base, max(min(np.floor(2 * genes[k].value + 0.5) / 2, 8.0), -8.0), values)
            genes = genes if copying else remove(genes, k)
    return adopt(genes, at, _random_call(argument[1:], 0.7 * copying, grammar, work)[1:])
