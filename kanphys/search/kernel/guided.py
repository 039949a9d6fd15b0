"""Mutations that add a part, chosen by how much of the residuals its first-order effect explains: a score test.

One score costs a few dot products, so a mutation can choose among a hundred pieces for the price of one fit.
Each mutation works at the term `at` and returns new genes.
"""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kernel import vector
from kanphys.search.kernel.fitting import differentiate
from kanphys.search.kernel.genes import (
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
from kanphys.search.kernel.jit import allocating, compiled
from kanphys.search.kernel.state import Grammar, Pieces, Rows, Workspace

# The rows of `Workspace.spare` that mutations use.
DIRECTION, TRIAL, PRODUCT, FORMER, BORROWED = range(2, 7)
# More pieces make each choice better, and the children more alike.
SAMPLED_PIECES = 40
_BINOMIAL_EXPONENTS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 0.5, -0.5, -0.5, 2.0, -2.0)


@compiled
def project(genes: Genes, rows: Rows, work: Workspace) -> int:
    """Leave in `work.jacobian` an orthonormal basis of what refitting can do, and the rest in `work.residual`.

    Follows `backward`. Returns the size of the basis.
    """
    size = 0
    for a in range(differentiate(genes, rows, work, len(genes))):
        column = work.jacobian[a]
        before = vector.dot(column, column)
        for b in range(size):
            vector.add_scaled(work.jacobian[b], -vector.dot(work.jacobian[b], column), column)
        after = vector.dot(column, column)
        if after > 1e-14 * before:
            vector.scale(column, 1 / np.sqrt(after), work.jacobian[size])
            vector.add_scaled(work.jacobian[size], -vector.dot(work.jacobian[size], work.residual), work.residual)
            size += 1
    return size


@compiled
def score(change: Array, basis: int, error: float, work: Workspace) -> tuple[float, float]:
    """The log of the factor by which adding a multiple of `change` cuts the `error`, and that multiple."""
    whole = rest = vector.dot(change, change)
    for b in range(basis):
        rest -= vector.dot(work.jacobian[b], change) ** 2
    if not 1e-11 * whole < rest < np.inf:
        return -np.inf, 0.0
    overlap = vector.dot(work.residual, change)
    return -np.log(max(1 - overlap**2 / rest / error, 1e-9)), overlap / rest


@allocating
def piece(pieces: Pieces, index: int) -> Genes:
    return pieces.pool.genes[index][: pieces.pool.lengths[index]]


@allocating
def best_term(basis: int, pieces: Pieces, work: Workspace) -> Genes:
    """The term, built piece by piece, whose product with `work.spare[DIRECTION]` explains most of the error.

    The product of its factors is left in `work.spare[PRODUCT]`.
    """
    direction, trial, product = work.spare[DIRECTION], work.spare[TRIAL], work.spare[PRODUCT]
    vector.fill(product, 1.0)
    error = vector.dot(work.residual, work.residual)
    built = term(1.0, pieces.pool.genes[0][:0])
    gain, coefficient = score(direction, basis, error, work)
    thrift = 0.04 * np.random.random() ** 2
    for step in range(1 + below(4)):
        chosen, spent = -1, 0.0
        if step == 0 and below(3) == 0:
            gain = -np.inf
        for _ in range(SAMPLED_PIECES if step or below(4) else 1):
            index = below(len(pieces.costs))
            vector.product(direction, pieces.values[index], trial)
            value, multiple = score(trial, basis, error, work)
            if value - thrift * pieces.costs[index] > gain - spent:
                chosen, gain, coefficient, spent = index, value, multiple, thrift * pieces.costs[index]
        if chosen < 0:
            break
        vector.multiply(pieces.values[chosen], direction)
        vector.multiply(pieces.values[chosen], product)
        built = adopt(built, 0, piece(pieces, chosen))
    built[0].value, built[0].free = coefficient, True
    return built


@compiled
def _starting_coefficient(estimate: float, limit: float) -> float:
    """A start short of the first-order `estimate` and of `limit`, or the ±1 that so many laws have."""
    if 0.2 < abs(estimate) < 5 and chance(0.3):
        return np.sign(estimate)
    return np.sign(estimate) * min(abs(estimate), limit) * (0.05 + 0.9 * np.random.random())


@allocating
def add_term(genes: Genes, at: int, basis: int, rows: Rows, pieces: Pieces, work: Workspace) -> Genes:
    """A new term beside `at`, which shares none, some or all of its factors."""
    direction, above = work.spare[DIRECTION], work.parents[at]
    vector.scale(work.adjoint[above], 1.0, direction)
    shared, keeping = term(1.0, genes[:0]), 0.5 * below(3)
    for k in range(at + 1, end(genes, at)):
        if genes[k].depth == genes[at].depth + 1 and vector.is_simple(genes[k].value) and chance(keeping):
            base = rows.values[genes[k].index] if genes[k].kind == POWER else work.base[k]
            place = len(shared)
            shared = adopt(shared, 0, genes[k : end(genes, k)])
            shared[place].value = 1.0 + below(2) if genes[k].kind == GROUP and chance(0.25) else genes[k].value
            vector.multiply_power(base, shared[place].value, direction)
    added = adopt(best_term(basis, pieces, work), 0, shared[1:])
    typical = np.sqrt(vector.dot(work.adjoint[at], work.adjoint[at]) / vector.dot(direction, direction))
    added[0].value = _starting_coefficient(added[0].value, typical)
    return adopt(genes, above, added)


@allocating
def add_factor(genes: Genes, at: int, basis: int, pieces: Pieces, work: Workspace) -> Genes:
    vector.scale(work.adjoint[at], 1.0, work.spare[DIRECTION])
    return adopt(genes, at, best_term(basis, pieces, work)[1:])


@allocating
def add_binomial(genes: Genes, at: int, basis: int, grammar: Grammar, pieces: Pieces, work: Workspace) -> Genes:
    """Multiply a term by (1 + c·m)^p, by exp(c·m) or by log(1 + c·m)."""
    exponent = _BINOMIAL_EXPONENTS[below(len(_BINOMIAL_EXPONENTS))]
    function = grammar.shapes[below(len(grammar.shapes))].function
    function = function if (function == EXP or function == LOG) and chance(0.5) else PLAIN
    exponent = exponent if function == PLAIN or (function == LOG and abs(exponent) == 1) else 1.0
    vector.scale(work.adjoint[at], exponent, work.spare[DIRECTION])
    added = best_term(basis, pieces, work)
    low, high = vector.extent(work.spare[PRODUCT])
    keeps_sign = added[0].value * low >= 0 and added[0].value * high >= 0
    added[0].value = _starting_coefficient(added[0].value, (8 if keeps_sign else 1) / max(-low, high))
    factor = group(function, exponent, added)
    return adopt(genes, at, factor if function == EXP else adopt(factor, 0, term(1.0, genes[:0])))


@allocating
def shift_atom(genes: Genes, basis: int, rows: Rows, pieces: Pieces, work: Workspace) -> Genes:
    """Replace an atom x by x + c·m, in one place or in all."""
    chosen, everywhere = random_gene(genes, POWER), chance(0.6)
    if not chosen:
        return genes[:0]
    atom, direction = genes[chosen].index, work.spare[DIRECTION]
    vector.fill(direction, 0.0)
    for k in range(1, len(genes)):
        if k == chosen or (everywhere and genes[k].kind == POWER and genes[k].index == atom):
            vector.add_scaled(work.adjoint[work.parents[k]], genes[k].value, direction)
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
