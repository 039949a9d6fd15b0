"""Bring genes back to the normal form, so that equal formulas look equal."""

import numpy as np

from kanphys.arrays import Indices
from kanphys.search.kernel.genes import (
    COS,
    EXP,
    GROUP,
    LOG,
    MAX_GENES,
    PLAIN,
    SIN,
    TERM,
    Genes,
    count_children,
    end,
    parent,
    remove,
    replace,
)
from kanphys.search.kernel.jit import allocating, compiled
from kanphys.search.kernel.state import Grammar

# A fixed exponent is a whole number of these; any other is fitted.
_TWELFTHS = tuple(k / 12 for k in range(12))


@compiled
def _mix(a: int, b: int) -> int:
    mixed = (a ^ (a >> 29)) * 0x2545F4914F6CDD1D + b * 0x1E3779B97F4A7C15 + 1
    return (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D


@compiled
def digest(genes: Genes, with_fitted: bool, contents: Indices) -> int:
    """A hash that ignores the order of siblings. `contents` gets each subtree's, less its own value."""
    for k in range(len(genes)):
        contents[k] = _mix(genes[k].index, 7 * genes[k].kind)
    for k in range(len(genes) - 1, 0, -1):
        value = np.float64(genes[k].value if with_fitted or not genes[k].free else 0.123)
        contents[parent(genes, k)] += _mix(contents[k], int(value.view(np.int64) >> 12))
    return contents[0]


@allocating
def simplify(genes: Genes, grammar: Grammar, contents: Indices) -> Genes:
    """The normal form, or no genes if nothing is left or it is too long. May change `genes`."""
    if len(genes) > MAX_GENES:
        return genes[:0]
    for gene in genes:
        # A mutation may have rescaled a fixed coefficient, which can only be 1 or −1.
        gene.free = gene.free or (gene.kind == TERM and abs(gene.value) != 1)
    at = len(genes) - 1
    digest(genes, True, contents)
    while at > 0:
        if _absorb(genes, at, contents):
            genes = remove(genes, at)
        elif _dissolve(genes, at):
            genes = replace(genes, at, genes[at + 2 : end(genes, at)])
        else:
            if genes[at].kind == GROUP:
                _standardise(genes, at, grammar)
            if genes[at].kind != TERM and not genes[at].free:
                twelfths = np.floor(12 * genes[at].value + 0.5)
                genes[at].free = not abs(12 * genes[at].value - twelfths) <= 1e-9
                genes[at].value = genes[at].value if genes[at].free else _TWELFTHS[int(twelfths % 12)] + twelfths // 12
            at -= 1
            continue
        at = len(genes) - 1
        digest(genes, True, contents)
    return genes if len(genes) > 1 else genes[:0]


@compiled
def _absorb(genes: Genes, at: int, contents: Indices) -> bool:
    """Whether the subtree at `at` can go, once its value has been moved into a twin or a coefficient."""
    gene, above = genes[at], parent(genes, at)
    if gene.value == 0 and (gene.kind == TERM or not gene.free):
        return True
    for twin in range(above + 1, at):
        if genes[twin].depth == gene.depth and contents[twin] == contents[at]:
            genes[twin].value += gene.value
            genes[twin].free = genes[twin].free or gene.free or gene.kind == TERM
            return True
    if gene.kind == GROUP and end(genes, at) - at - 1 == count_children(genes, at):
        genes[above].free = True
        return True
    if gene.kind == TERM and genes[above].index == EXP and end(genes, at) == at + 1:
        outer = genes[parent(genes, above)]
        outer.value, outer.free = outer.value * np.exp(gene.value * genes[above].value), True
        return True
    return False


@compiled
def _dissolve(genes: Genes, at: int) -> bool:
    """Whether the grandchildren of `at` can take its place, once they have taken over its value."""
    gene, stop = genes[at], end(genes, at)
    if stop == at + 1 or end(genes, at + 1) != stop:
        return False
    child = genes[at + 1]
    if gene.kind == GROUP:
        if gene.index != PLAIN:
            return False
        outer = genes[parent(genes, at)]
        outer.value *= abs(child.value) ** gene.value * (np.sign(child.value) if gene.value % 2 == 1 else 1.0)
        outer.free = outer.free or child.free
    else:
        if child.kind != GROUP or child.index != PLAIN or child.value != 1 or child.free:
            return False
        # c·(a − b) has one constant fewer than c·a − c·b.
        tied = gene.free
        for k in range(at + 2, stop):
            tied = tied and not (genes[k].depth == gene.depth + 2 and genes[k].free)
        if tied:
            return False
    for k in range(at + 2, stop):
        if genes[k].depth == gene.depth + 2:
            genes[k].value *= gene.value
            genes[k].free = genes[k].free or gene.free
    return True


@compiled
def _standardise(genes: Genes, at: int, grammar: Grammar) -> None:
    """Remove a group's freedom that its surroundings have too: a common scale, or quarter turns of a phase."""
    gene, outer, stop = genes[at], genes[parent(genes, at)], end(genes, at)
    anchor, fixed, bare = at + 1, False, 0
    for k in range(at + 1, stop):
        if genes[k].depth == gene.depth + 1:
            fixed = fixed or not genes[k].free
            bare = k if end(genes, k) == k + 1 else bare
            anchor = k if abs(genes[k].value) == 1 else anchor
    factor = 1.0
    if gene.index == EXP:
        factor, gene.value, gene.free = gene.value, 1.0, False
    elif grammar.scalable[gene.index] and not fixed:
        factor = 1 / abs(genes[anchor].value)
        outer.value *= factor**-gene.value
        outer.free = outer.free or factor != 1
    elif gene.index == LOG and end(genes, at + 1) == stop and not bare:
        # log(c·x^p) is p·log(c'·x).
        lead, all_free = at + 2, True
        for k in range(at + 2, stop):
            all_free = all_free and (genes[k].free or genes[k].depth > gene.depth + 2)
            lead = k if genes[k].depth == gene.depth + 2 and abs(genes[k].value) > abs(genes[lead].value) else lead
        power = abs(genes[lead].value)
        if all_free and power > 0 and outer.free and genes[at + 1].value > 0:
            for k in range(at + 2, stop):
                if genes[k].depth == gene.depth + 2:
                    genes[k].value, genes[k].free = genes[k].value / power, k != lead
            genes[at + 1].value **= 1 / power
            outer.value *= power**gene.value
    elif bare and genes[bare].free and (gene.index == SIN or gene.index == COS) and gene.value % 1 == 0:
        quarters = np.floor(genes[bare].value / (np.pi / 2) + 0.5)
        genes[bare].value -= quarters * np.pi / 2
        quarters = (quarters + (gene.index == COS)) % 4
        gene.index = COS if quarters % 2 == 1 else SIN
        outer.value *= -1 if quarters >= 2 and gene.value % 2 == 1 else 1
    for k in range(at + 1, stop):
        if genes[k].depth == gene.depth + 1 and factor != 1:
            genes[k].value *= factor
            genes[k].free = abs(genes[k].value) != 1
    if grammar.scalable[gene.index] and not fixed:
        genes[anchor].value, genes[anchor].free = np.sign(genes[anchor].value), False
