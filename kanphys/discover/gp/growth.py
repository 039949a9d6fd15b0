"""Mutations that add a part, chosen by `guidance`. Each works at the term `at` and returns new genes."""

import numpy as np

from kanphys.discover.gp import vector
from kanphys.discover.gp.functions import apply
from kanphys.discover.gp.genes import (
    COS,
    EXP,
    GROUP,
    LOG,
    PLAIN,
    POWER,
    SIN,
    Genes,
    adopt,
    below,
    chance,
    end,
    group,
    random_child,
    random_gene,
    replace,
    term,
)
from kanphys.discover.gp.guidance import BORROWED, DIRECTION, PRODUCT, TRIAL, best_term, piece, score
from kanphys.discover.gp.interpreter import forward
from kanphys.discover.gp.jit import allocating, compiled
from kanphys.discover.gp.state import Grammar, Pieces, Rows, Work

_BINOMIAL_EXPONENTS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 0.5, -0.5, -0.5, 2.0, -2.0)
_FUNCTION_EXPONENTS = (1.0, 1.0, 1.0, 1.0, 1.0, 1.0, -1.0, -1.0, 2.0, 2.0, -2.0)
_ROUND_SCALES = (1.0, 1.0, 1.0, 1.0, 0.5, 2.0, np.pi, 2 * np.pi)
_ARGUMENT_EXPONENTS = (1.0, 1.0, 1.0, 1.0, -1.0, -1.0, 0.5, 0.5, -0.5, 2.0)
FUNCTION_TRIALS = 30


@compiled
def _starting_coefficient(estimate: float, limit: float) -> float:
    """A start short of the first-order `estimate` and of `limit`, or the ±1 that so many laws have."""
    if 0.2 < abs(estimate) < 5 and chance(0.3):
        return np.sign(estimate)
    return np.sign(estimate) * min(abs(estimate), limit) * (0.05 + 0.9 * np.random.random())


@allocating
def add_term(genes: Genes, at: int, basis: int, rows: Rows, pieces: Pieces, work: Work) -> Genes:
    """A new term beside `at`, which shares none, some or all of its factors."""
    direction, above = work.spare[DIRECTION], work.parents[at]
    vector.scale(work.slope[above], 1.0, direction)
    shared, keeping = term(1.0, genes[:0]), 0.5 * below(3)
    for k in range(at + 1, end(genes, at)):
        if genes[k].depth == genes[at].depth + 1 and vector.is_simple(genes[k].value) and chance(keeping):
            base = rows.values[genes[k].index] if genes[k].kind == POWER else work.base[k]
            vector.multiply_power(base, genes[k].value, direction)
            shared = adopt(shared, 0, genes[k : end(genes, k)])
    added = adopt(best_term(basis, pieces, work), 0, shared[1:])
    typical = np.sqrt(vector.dot(work.slope[at], work.slope[at]) / vector.dot(direction, direction))
    added[0].value = _starting_coefficient(added[0].value, typical)
    return adopt(genes, above, added)


@allocating
def add_factor(genes: Genes, at: int, basis: int, pieces: Pieces, work: Work) -> Genes:
    vector.scale(work.slope[at], 1.0, work.spare[DIRECTION])
    return adopt(genes, at, best_term(basis, pieces, work)[1:])


@allocating
def add_binomial(genes: Genes, at: int, basis: int, grammar: Grammar, pieces: Pieces, work: Work) -> Genes:
    """Multiply a term by (1 + c·m)^p, by exp(c·m) or by log(1 + c·m)."""
    exponent = _BINOMIAL_EXPONENTS[below(len(_BINOMIAL_EXPONENTS))]
    function = grammar.functions[below(len(grammar.functions))]
    function = function if function == EXP or (function == LOG and chance(0.5)) else PLAIN
    exponent = exponent if function == PLAIN or (function == LOG and abs(exponent) == 1) else 1.0
    vector.scale(work.slope[at], exponent, work.spare[DIRECTION])
    added = best_term(basis, pieces, work)
    low, high = vector.extent(work.spare[PRODUCT])
    keeps_sign = added[0].value * low >= 0 and added[0].value * high >= 0
    added[0].value = _starting_coefficient(added[0].value, (8 if keeps_sign else 1) / max(-low, high))
    factor = group(function, exponent, added)
    return adopt(genes, at, factor if function == EXP else adopt(factor, 0, term(1.0, genes[:0])))


@allocating
def shift_atom(genes: Genes, basis: int, rows: Rows, pieces: Pieces, work: Work) -> Genes:
    """Replace an atom x by x + c·m, in one place or in all."""
    chosen, everywhere = random_gene(genes, POWER), chance(0.6)
    if not chosen:
        return genes[:0]
    atom, direction = genes[chosen].index, work.spare[DIRECTION]
    vector.fill(direction, 0.0)
    for k in range(1, len(genes)):
        if k == chosen or (everywhere and genes[k].kind == POWER and genes[k].index == atom):
            vector.add_scaled(work.slope[work.parents[k]], genes[k].value, direction)
    values = rows.values[atom]
    for i in range(len(direction)):
        direction[i] = direction[i] / values[i] if values[i] else 0.0
    added = best_term(basis, pieces, work)
    typical = np.sqrt(vector.dot(values, values) / vector.dot(work.spare[PRODUCT], work.spare[PRODUCT]))
    added[0].value = _starting_coefficient(added[0].value, typical)
    shifted = adopt(group(PLAIN, 1.0, term(1.0, genes[chosen : chosen + 1])), 0, added)
    shifted[2].value, shifted[2].free = 1.0, False
    for k in range(len(genes) - 1, 0, -1):
        if k == chosen or (everywhere and genes[k].kind == POWER and genes[k].index == atom):
            shifted[0].value = genes[k].value if vector.is_simple(genes[k].value) else np.sign(genes[k].value)
            genes = replace(genes, k, shifted)
    return genes


@compiled
def random_function(grammar: Grammar) -> tuple[int, float]:
    """An allowed function, and an exponent for it."""
    function = grammar.functions[below(len(grammar.functions))]
    return function, 1.0 if function == EXP else _FUNCTION_EXPONENTS[below(len(_FUNCTION_EXPONENTS))]


@compiled
def random_scale(function: int, argument: np.ndarray) -> float:
    """A multiplier that brings `argument` to where `function` bends, or for a sine up to several turns."""
    low, high = vector.extent(argument)
    size, sign = max(-low, high), -1.0 if chance(0.7 if function == EXP else 0.1) else 1.0
    if (function == LOG or 0.1 < size < 60) and chance(0.5):
        return sign * _ROUND_SCALES[below(len(_ROUND_SCALES))]
    if function == SIN or function == COS:  # noqa: SIM109
        return np.exp(3.6 * np.random.random()) / (high - low)
    return sign * np.exp(2.5 * np.random.random() - 0.7) / size


@allocating
def borrow(mate: Genes, rows: Rows, grammar: Grammar, work: Work) -> Genes:
    """A bracket around an inner sum or term of `mate`, with its values in `work.spare[BORROWED]`.

    Even a poor approximation tends to have the right variables together.
    """
    at = random_gene(mate, GROUP)
    if not at or forward(mate, rows, grammar, work) == np.inf:
        return mate[:0]
    inner = random_child(mate, at)
    if chance(0.3) or end(mate, inner) == inner + 1:
        vector.scale(work.value[at], 1.0, work.spare[BORROWED])
        return group(PLAIN, 1.0, mate[at + 1 : end(mate, at)])
    vector.scale(work.value[inner], 1 / mate[inner].value, work.spare[BORROWED])
    return group(PLAIN, 1.0, term(1.0, mate[inner + 1 : end(mate, inner)]))


@allocating
def _random_argument(borrowed: Genes, pieces: Pieces, work: Work) -> Genes:
    """A term made of the `borrowed` bracket or a piece, and perhaps of one more. Its values go to `PRODUCT`."""
    values, from_mate = work.spare[PRODUCT], len(borrowed) > 0 and chance(0.5)
    vector.fill(values, 1.0)
    argument = term(1.0, borrowed if from_mate else borrowed[:0])
    if from_mate:
        argument[1].value = _ARGUMENT_EXPONENTS[below(len(_ARGUMENT_EXPONENTS))]
        vector.multiply_power(work.spare[BORROWED], argument[1].value, values)
    for _ in range((not from_mate) + chance(0.25 if from_mate else 0.4)):
        index = below(len(pieces.costs))
        vector.multiply(pieces.values[index], values)
        argument = adopt(argument, 0, piece(pieces, index))
    return argument


@allocating
def _random_call(borrowed: Genes, grammar: Grammar, pieces: Pieces, work: Work) -> Genes:
    """A term with the factor f(s)^p, where s = c·m + d. Its values go to `TRIAL`.

    At times f gives way to 1 ± f, or to f(s)/s, which starts out flat where f starts from zero.
    """
    function, exponent = random_function(grammar)
    argument = _random_argument(borrowed, pieces, work)
    product, inner, value, trial = work.spare[PRODUCT], work.spare[DIRECTION], work.spare[0], work.spare[TRIAL]
    multiplier, offset = random_scale(function, product), 0.0
    if grammar.scalable[function]:
        multiplier = 1.0 if chance(0.5) else -1.0
        offset = -multiplier * product[below(len(product))]
    elif function != EXP and chance(0.5 if function == LOG else 0.2):
        offset = 1.0 if function == LOG else 3 * np.random.random() - 1.5
        multiplier = -multiplier if function == LOG and chance(0.4) else multiplier
    argument = term(multiplier, argument[1:])
    vector.fill(inner, offset)
    vector.add_scaled(product, multiplier, inner)
    apply(function, inner, value, grammar, work.stack)
    factor = adopt(group(function, exponent, argument), 0, term(offset, argument[:0]))
    if chance(0.5 if function == EXP else 0.15):
        sign, exponent = -1.0 if chance(0.7) else 1.0, _BINOMIAL_EXPONENTS[below(len(_BINOMIAL_EXPONENTS))]
        factor = adopt(group(PLAIN, exponent, term(sign, factor)), 0, term(1.0, factor[:0]))
        factor[2].value = 1.0
        for i in range(len(value)):
            value[i] = 1 + sign * value[i]
    built = term(1.0, factor)
    vector.fill(trial, 1.0)
    vector.multiply_power(value, exponent, trial)
    if chance(0.25):
        vector.multiply_power(product, -exponent, trial)
        built = adopt(built, 0, group(PLAIN, -exponent, term(1.0, argument[1:])))
    return built


@allocating
def add_function(
    genes: Genes, at: int, borrowed: Genes, basis: int, grammar: Grammar, pieces: Pieces, work: Work
) -> Genes:
    """The best of some random functions: as a factor of the term, of a copy of it, or as a new term."""
    place, above = below(4), work.parents[at]
    error = vector.dot(work.residual, work.residual)
    best, best_gain, best_multiple = genes[:0], -np.inf, 0.0
    # The best first-order score tends to go to a mere approximation, so often take the first that is defined.
    wanted = 1 + FUNCTION_TRIALS * np.random.random() ** 3
    for trial in range(FUNCTION_TRIALS):
        if trial >= int(wanted) and len(best):
            break
        call = _random_call(borrowed, grammar, pieces, work)
        vector.multiply(work.slope[at if place < 3 else above], work.spare[TRIAL])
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
