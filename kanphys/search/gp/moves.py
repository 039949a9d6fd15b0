"""The kinds of child, and how each is made from its parent."""

import numpy as np

from kanphys.search.gp import calls, growth, variation, vector
from kanphys.search.gp.genes import MAX_GENES, TERM, Genes, chance, random_gene
from kanphys.search.gp.guidance import FORMER, project
from kanphys.search.gp.interpreter import backward, forward
from kanphys.search.gp.jit import compiled, inlined
from kanphys.search.gp.state import Grammar, Pieces, Rows, Work

KEEP, CROSS, ADD_TERM, ADD_FACTOR, ADD_BINOMIAL, SHIFT, ADD_CALL = range(7)
WRAP, RESHAPE, MEAN, CHANGE, PRUNE, MULTIPLY = range(7, 13)


@inlined
def vary(genes: Genes, mate: Genes, move: int, rows: Rows, grammar: Grammar, pieces: Pieces, work: Work) -> Genes:
    """Make `move` at a random term, or at a whole sum put in brackets. No genes means that it did not apply."""
    at = random_gene(genes, TERM)
    borrowed = calls.borrow(mate, rows, grammar, work) if move == ADD_CALL else mate
    if move != ADD_TERM and move < CHANGE and len(genes) + 2 <= MAX_GENES and chance(0.25):
        genes, at = variation.enclose(genes, at)
    if forward(genes, rows, grammar, work) == np.inf:
        return genes[:0]
    vector.scale(work.value[at], 1.0, work.spare[FORMER])
    basis, siblings = 0, _count_terms(genes, genes[at].depth)
    if ADD_TERM <= move <= ADD_CALL:
        backward(genes, rows, grammar, work)
        basis = project(genes, rows, work)
    if move == ADD_TERM:
        return growth.add_term(genes, at, basis, rows, pieces, work)
    if move == SHIFT:
        return growth.shift_atom(genes, basis, rows, pieces, work)
    if move == MEAN:
        return variation.change_mean(genes, at)
    if move == MULTIPLY:
        return variation.multiply_out(genes, at)
    depth = genes[at].depth
    if move == CROSS:
        genes = variation.cross(genes, at, mate)
    elif move == ADD_FACTOR:
        genes = growth.add_factor(genes, at, basis, pieces, work)
    elif move == ADD_BINOMIAL:
        genes = growth.add_binomial(genes, at, basis, grammar, pieces, work)
    elif move == ADD_CALL:
        genes = calls.add_call(genes, at, borrowed, basis, grammar, pieces, work)
    elif move == WRAP:
        genes = calls.wrap(genes, at, rows, grammar, work)
    elif move == RESHAPE:
        genes = calls.reshape(genes, at, grammar, work)
    elif move == CHANGE:
        genes = variation.change_factor(genes, at, grammar, pieces)
    else:
        genes = variation.prune(genes, at)
    if depth > 1 and at < len(genes) <= MAX_GENES and _count_terms(genes, depth) == siblings and chance(0.7):
        _restore_size(genes, at, rows, grammar, work)
    return genes


@compiled
def _count_terms(genes: Genes, depth: int) -> int:
    count = 0
    for gene in genes:
        count += gene.depth == depth
    return count


@inlined
def _restore_size(genes: Genes, at: int, rows: Rows, grammar: Grammar, work: Work) -> None:
    """Rescale a changed term to its former size, so that the functions around it see what they saw before."""
    forward(genes, rows, grammar, work)
    former, now = work.spare[FORMER], work.value[at]
    ratio = np.sqrt(vector.dot(former, former) / vector.dot(now, now))
    if 0 < ratio < np.inf:
        genes[at].value *= ratio if vector.dot(former, now) >= 0 else -ratio
        genes[at].free = True
