"""What a formula costs to write down, units included."""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.gp.genes import GROUP, PLAIN, POWER, TERM, Genes, end, parent
from kanphys.search.gp.jit import compiled, shared
from kanphys.search.gp.state import Grammar


@compiled
def exponent_cost(exponent: float, free: bool, grammar: Grammar) -> float:
    if free:
        return grammar.power_cost
    size = abs(exponent)
    if size % 1 == 0:
        return 0.2 * (exponent < 0) + (1.0 + 0.4 * size if size > 1 else 0.0)
    return grammar.root_cost + size - 0.5 if size % 0.5 == 0 else 0.75 * grammar.power_cost


@shared
def find_dimensions(genes: Genes, grammar: Grammar, dimensions: Array) -> None:
    """For a term, the dimension of its factors; for a group, the one that its terms should have."""
    for k in range(len(genes)):
        dimensions[k] = 0.0
    for k in range(len(genes) - 1, 0, -1):
        gene, above = genes[k], parent(genes, k)
        if gene.kind == POWER:
            dimensions[above] += gene.value * grammar.dimensions[gene.index]
        elif gene.kind == GROUP:
            dimensions[above] += gene.value * dimensions[k]
        elif grammar.scalable[genes[above].index] and not gene.free:
            dimensions[above] = dimensions[k]
    dimensions[0] = grammar.target_dimension


@compiled
def carries_unit(genes: Genes, at: int, dimensions: Array) -> bool:
    """Whether the coefficient of the term `at` needs a unit."""
    return abs(dimensions[at] - dimensions[parent(genes, at)]) > 1e-9


@compiled
def cost(genes: Genes, start: int, grammar: Grammar, dimensions: Array) -> float:
    """Nats for the subtree at `start`, after `find_dimensions`."""
    total = 0.0
    for k in range(max(start, 1), end(genes, start)):
        gene = genes[k]
        if gene.kind == TERM:
            unit = carries_unit(genes, k, dimensions)
            total += grammar.term_cost + grammar.constant_cost * (gene.free or unit) + grammar.unit_cost * unit
            total += 0.01 * (gene.value < 0)
        elif gene.kind == POWER:
            total += grammar.atom_costs[gene.index] + exponent_cost(gene.value, gene.free, grammar)
        else:
            # Functions of functions are rare in laws, and good at imitating them.
            nested = gene.depth > 2 and gene.index != PLAIN and genes[parent(genes, parent(genes, k))].index != PLAIN
            total += grammar.function_costs[gene.index] + exponent_cost(gene.value, gene.free, grammar) + 1.5 * nested
    return total if total == total else np.inf
