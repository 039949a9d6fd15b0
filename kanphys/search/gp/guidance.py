"""Score a change before fitting it, by how much of the error its first-order effect explains.

One score costs a few dot products, so a mutation can choose among a hundred pieces for the price of one fit.
"""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.gp import vector
from kanphys.search.gp.fitting import differentiate
from kanphys.search.gp.genes import Genes, adopt, below, term
from kanphys.search.gp.jit import allocating, compiled
from kanphys.search.gp.state import Pieces, Rows, Work

# The rows of `Work.spare` that mutations use.
DIRECTION, TRIAL, PRODUCT, FORMER, BORROWED = range(2, 7)
SAMPLED_PIECES = 40


@compiled
def project(genes: Genes, rows: Rows, work: Work) -> int:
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
def score(change: Array, basis: int, error: float, work: Work) -> tuple[float, float]:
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
def best_term(basis: int, pieces: Pieces, work: Work) -> Genes:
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
