"""Crossover, and the mutations that change or rearrange a part at random. No genes means that none applied."""

import numpy as np

from kanphys.search.kernel.genes import (
    ANY,
    GROUP,
    MAX_GENES,
    PLAIN,
    POWER,
    TERM,
    Genes,
    adopt,
    below,
    chance,
    count_children,
    end,
    group,
    parent,
    random_child,
    random_gene,
    remove,
    replace,
    subtree,
    term,
)
from kanphys.search.kernel.guided import piece
from kanphys.search.kernel.jit import allocating
from kanphys.search.kernel.state import Grammar, Pieces

_EXPONENT_STEPS = (1.0, -1.0, 1.0, -1.0, 0.5, -0.5)
_OUTER_EXPONENTS = (-1.0, -1.0, 0.5, 0.5, 0.5, -0.5, 2.0)


@allocating
def enclose(genes: Genes, at: int) -> tuple[Genes, int]:
    """Put the term `at` and its siblings, or all its siblings, in brackets. Returns the term that holds them."""
    above = parent(genes, at)
    stop, apart = end(genes, above), count_children(genes, above) > 2 and chance(0.4)
    inside = genes[above:stop]
    inside = remove(inside, at - above) if apart else inside
    outside = adopt(genes[above : above + 1], 0, term(1.0, group(PLAIN, 1.0, inside[1:])))
    return replace(genes, above, adopt(outside, 0, genes[at : end(genes, at) if apart else at])), above + 1


@allocating
def cross(genes: Genes, at: int, mate: Genes) -> Genes:
    """Take a term or a factor from `mate`, beside or in place of one here."""
    gift = random_gene(mate, GROUP if chance(0.5) else TERM) or 1
    given, above = mate[gift : end(mate, gift)], parent(genes, at)
    if given[0].kind == TERM and chance(0.75):
        return replace(genes, at, given) if chance(0.4) else adopt(genes, above, given)
    if given[0].kind == TERM:
        given = given[1:]
    elif chance(0.25):
        given = subtree(GROUP, given[0].index, -given[0].value, given[0].free, given[1:])
    factor = random_child(genes, at, ANY)
    return replace(genes, factor, given) if factor and chance(0.5) else adopt(genes, at, given)


@allocating
def change_mean(genes: Genes, at: int) -> Genes:
    """Turn the sum around the term `at` from a + b into (a^(1/p) + b^(1/p))^p, such as √(a² + b²)."""
    above, exponent = parent(genes, at), _OUTER_EXPONENTS[below(len(_OUTER_EXPONENTS))]
    inside = group(PLAIN, exponent, genes[above + 1 : end(genes, above)])
    for gene in inside[1:]:
        if gene.depth == 1:
            gene.value = np.sign(gene.value) * abs(gene.value) ** (1 / exponent)
        elif gene.depth == 2:
            gene.value /= exponent
    return replace(genes, above, adopt(genes[above : above + 1], 0, term(1.0, inside)))


@allocating
def change_factor(genes: Genes, at: int, grammar: Grammar, pieces: Pieces) -> Genes:
    """Give one factor of a term another exponent, atom or function, or replace it by a piece."""
    factor = random_child(genes, at, ANY)
    if not factor:
        return genes[:0]
    gene, how = genes[factor], below(5)
    if how == 0:
        gene.value = -gene.value if chance(0.2) else gene.value + _EXPONENT_STEPS[below(len(_EXPONENT_STEPS))]
        gene.value, gene.free = np.floor(2 * gene.value + 0.5) / 2, False
    elif how == 1:
        return replace(genes, factor, piece(pieces, below(len(pieces.costs))))
    elif gene.kind == POWER:
        gene.index = below(len(grammar.atom_costs))
    else:
        shape = grammar.shapes[below(len(grammar.shapes))]
        gene.index = PLAIN if chance(0.15) else shape.function
        if chance(0.3):
            gene.value, gene.free = shape.exponent, False
    return genes


@allocating
def prune(genes: Genes, at: int) -> Genes:
    """Drop a term, or one of its factors."""
    factor = random_child(genes, at, ANY)
    return remove(genes, factor if factor and chance(0.55) else at)


@allocating
def multiply_out(genes: Genes, at: int) -> Genes:
    """Move factors of a term into a bracket beside them, or a factor out of the bracket's terms."""
    bracket = random_child(genes, at, GROUP)
    if not bracket or genes[bracket].index != PLAIN:
        return genes[:0]
    inside, rest = genes[bracket : end(genes, bracket)], remove(genes, bracket)
    source, factor = rest, random_child(rest, at, ANY)
    if not factor or chance(0.4):
        source, factor = inside, random_child(inside, random_child(inside, 0, ANY), ANY)
        if not factor:
            return genes[:0]
    whole = source is rest and chance(0.5)
    inward = term(1.0, rest[at + 1 : end(rest, at)] if whole else source[factor : end(source, factor)])
    outward = term(1.0, inward[1:])
    for k in range(1, len(inward)):
        if inward[k].depth == 1:
            inward[k].value *= 1 / inside[0].value if source is rest else -1.0
            inward[k].free = outward[k].free = False
            outward[k].value = -inward[k].value * inside[0].value
    for k in range(len(inside) - 1, 0, -1):
        if inside[k].depth == inside[0].depth + 1:
            inside = adopt(inside, k, inward[1:])
    return adopt(adopt(rest, at, outward[1:]), at, inside)


@allocating
def loosen(genes: Genes, level: int, grammar: Grammar) -> Genes:
    """Free the outer coefficients; from `level` 1 all of them, and from 2 the exponents of positive atoms.

    At 3 one term, and at 4 every term, also gets the formula's other atoms with a free exponent of 0:
    the fit then decides which variables belong where.
    """
    chosen, atoms = random_gene(genes, TERM), term(1.0, genes[:0])
    for k in range(1, len(genes)):
        if level >= 2 and genes[k].kind == POWER and grammar.positive[genes[k].index]:
            atoms = _with_atom(atoms, genes[k].index)
    extra = below(len(grammar.positive))
    atoms = _with_atom(atoms, extra) if grammar.positive[extra] else atoms
    for k in range(len(genes) - 1, 0, -1):
        gene = genes[k]
        if gene.kind == POWER:
            gene.free = gene.free or (level >= 2 and grammar.positive[gene.index])
        elif gene.kind == GROUP:
            gene.free = gene.free or (level >= 2 and (gene.value % 1 != 0 or (gene.value < 0 and chance(0.2))))
        else:
            # The fixed term of a bracket sets its scale. Loosening that too would only repeat the outside.
            anchor = not gene.free and gene.depth > 1 and grammar.scalable[genes[parent(genes, k)].index]
            gene.free = gene.free or level >= 1 or gene.depth == 1
            wanted = k == chosen if level == 3 else level == 4 and chance(0.2 if end(genes, k) == k + 1 else 0.9)
            if wanted and not anchor and len(genes) + len(atoms) <= MAX_GENES:
                genes = adopt(genes, k, atoms[1:])
    return genes


@allocating
def _with_atom(atoms: Genes, atom: int) -> Genes:
    for k in range(1, len(atoms)):
        if atoms[k].index == atom:
            return atoms
    return adopt(atoms, 0, subtree(POWER, atom, 0.0, True, atoms[:0]))
