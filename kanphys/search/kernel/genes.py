"""A formula as a flat array of genes, and the cuts and joins on it.

Every formula is held in one normal form: a sum of terms, each a coefficient times powers of atoms and of
groups, where a group is a function of another such sum. Genes stand in outline order with their depth, so
read backwards they are a postfix program. Gene 0 is the group that holds the whole sum.
"""

import numpy as np
from numpy.typing import NDArray

from kanphys.formula.operators import OPERATORS
from kanphys.search.kernel.jit import allocating, compiled

TERM, POWER, GROUP, ANY = range(4)
MAX_GENES = 64

# `value` is a term's coefficient or a factor's exponent, and is fitted if `free`. `index` names the atom or function.
GENE = np.dtype([("value", "f8"), ("index", "i8"), ("depth", "i8"), ("kind", "i1"), ("free", "?")], align=True)
Genes = NDArray[np.void]

# A group applies its operator to (sum, 0): `add` leaves the sum as it is, and `Max` cuts it off at zero.
CODES = {name: code for code, name in enumerate(OPERATORS)}
PLAIN, EXP, LOG, SIN, COS = (CODES[name] for name in ("add", "exp", "log", "sin", "cos"))
FIRST_MACRO = len(CODES)


@compiled
def below(count: int) -> int:
    return int(np.random.random() * count)


@compiled
def chance(probability: float) -> bool:
    return np.random.random() < probability


@compiled
def end(genes: Genes, at: int) -> int:
    """The position after the subtree at `at`."""
    stop = at + 1
    while stop < len(genes) and genes[stop].depth > genes[at].depth:
        stop += 1
    return stop


@compiled
def parent(genes: Genes, at: int) -> int:
    above = at - 1
    while genes[above].depth >= genes[at].depth:
        above -= 1
    return above


@compiled
def count_children(genes: Genes, at: int) -> int:
    count = 0
    for k in range(at + 1, end(genes, at)):
        count += genes[k].depth == genes[at].depth + 1
    return count


@compiled
def random_child(genes: Genes, at: int, kind: int) -> int:
    """A child of `at` that is of `kind`, or 0 if it has none."""
    found = seen = 0
    for k in range(at + 1, end(genes, at)):
        if genes[k].depth == genes[at].depth + 1 and (kind == ANY or genes[k].kind == kind):
            seen += 1
            found = k if below(seen) == 0 else found
    return found


@compiled
def random_gene(genes: Genes, kind: int) -> int:
    """A gene of `kind` other than the root, or 0 if there is none."""
    found = seen = 0
    for k in range(1, len(genes)):
        if genes[k].kind == kind:
            seen += 1
            if below(seen) == 0:
                found = k
    return found


@allocating
def splice(genes: Genes, start: int, stop: int, piece: Genes, depth: int) -> Genes:
    """A copy of `genes` with the subtrees `piece`, moved to `depth`, in place of genes[start:stop]."""
    joined = np.empty(len(genes) - (stop - start) + len(piece), GENE)
    for k in range(start):
        joined[k] = genes[k]
    for k in range(len(piece)):
        joined[start + k] = piece[k]
        joined[start + k].depth += depth - piece[0].depth
    for k in range(stop, len(genes)):
        joined[k - stop + start + len(piece)] = genes[k]
    return joined


@allocating
def clone(genes: Genes) -> Genes:
    return splice(genes, 0, 0, genes[:0], 0)


@allocating
def replace(genes: Genes, at: int, piece: Genes) -> Genes:
    return splice(genes, at, end(genes, at), piece, genes[at].depth)


@allocating
def remove(genes: Genes, at: int) -> Genes:
    return replace(genes, at, genes[:0])


@allocating
def adopt(genes: Genes, at: int, piece: Genes) -> Genes:
    """`piece` as the last children of `at`, so that no earlier gene moves."""
    stop = end(genes, at)
    return splice(genes, stop, stop, piece, genes[at].depth + 1)


@allocating
def subtree(kind: int, index: int, value: float, free: bool, children: Genes) -> Genes:
    head = np.empty(1, GENE)
    head[0].kind, head[0].index, head[0].value, head[0].free, head[0].depth = kind, index, value, free, 0
    return adopt(head, 0, children)


@allocating
def term(coefficient: float, factors: Genes) -> Genes:
    return subtree(TERM, 0, coefficient, abs(coefficient) != 1, factors)


@allocating
def group(function: int, exponent: float, terms: Genes) -> Genes:
    return subtree(GROUP, function, exponent, False, terms)
