"""Mutations that add a part, chosen by `guidance`. Each works at the term `at` and returns new genes."""

import numpy as np

from kanphys.search.gp import vector
from kanphys.search.gp.genes import (
    EXP,
    GROUP,
    LOG,
    PLAIN,
    POWER,
    Genes,
    adopt,
    below,
    chance,
    end,
    group,
    random_gene,
    replace,
    term,
)
from kanphys.search.gp.guidance import (
    DIRECTION,
    PRODUCT,
    best_term,
)
from kanphys.search.gp.jit import allocating, compiled
from kanphys.search.gp.state import Grammar, Pieces, Rows, Work

_BINOMIAL_EXPONENTS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 0.5, -0.5, -0.5, 2.0, -2.0)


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
            place = len(shared)
            shared = adopt(shared, 0, genes[k : end(genes, k)])
            shared[place].value = 1.0 + below(2) if genes[k].kind == GROUP and chance(0.25) else genes[k].value
            vector.multiply_power(base, shared[place].value, direction)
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
    function = grammar.shapes[below(len(grammar.shapes))].function
    function = function if (function == EXP or function == LOG) and chance(0.5) else PLAIN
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
