"""What a formula costs to write down, units included, and whether it is plausible. The numbers are in the `Grammar`."""

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kernel import vector
from kanphys.search.kernel.genes import COS, GROUP, PLAIN, POWER, SIN, TERM, Genes, end, parent
from kanphys.search.kernel.jit import compiled
from kanphys.search.kernel.state import Grammar, Rows, Workspace


@compiled
def exponent_cost(exponent: float, free: bool, grammar: Grammar) -> float:
    if free:
        return grammar.power_cost
    size = abs(exponent)
    if size % 1 == 0:
        return grammar.divisor_cost * (exponent < 0) + (grammar.whole_cost + grammar.degree_cost * size) * (size > 1)
    return grammar.root_cost + size - 0.5 if size % 0.5 == 0 else 0.75 * grammar.power_cost


@compiled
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
            total += 0.01 * (gene.value < 0)  # which only breaks ties
        elif gene.kind == POWER:
            total += grammar.atom_costs[gene.index] + exponent_cost(gene.value, gene.free, grammar)
        else:
            nested = gene.depth > 2 and gene.index != PLAIN and genes[parent(genes, parent(genes, k))].index != PLAIN
            total += grammar.function_costs[gene.index] + exponent_cost(gene.value, gene.free, grammar)
            total += grammar.nesting_cost * nested
    return total if total == total else np.inf


@compiled
def fitted_cost(genes: Genes, rows: Rows, grammar: Grammar, work: Workspace, dimensions: Array) -> float:
    """The cost of a whole formula, more if a divisor changes sign among the rows. Follows `forward`."""
    find_dimensions(genes, grammar, dimensions)
    total = cost(genes, 0, grammar, dimensions)
    for k in range(1, len(genes)):
        if genes[k].kind != TERM and genes[k].value < 0:
            low, high = vector.extent(rows.values[genes[k].index] if genes[k].kind == POWER else work.base[k])
            total += grammar.pole_cost * (low < 0 < high)
    return total


@compiled
def is_implausible(genes: Genes, grammar: Grammar, work: Workspace) -> bool:
    """Whether a formula has a freak power, large terms that cancel, or a sine that is no wave. Follows `forward`."""
    found = False
    for k in range(1, len(genes)):
        gene, size = genes[k], end(genes, k) - k
        if gene.kind != TERM:
            found |= not grammar.flattest_power < abs(gene.value) <= grammar.steepest_power
            if gene.kind == GROUP and (gene.index == SIN or gene.index == COS):
                found |= not _is_wave(genes, k, grammar, work)
        elif size > 2 or (size == 2 and genes[k + 1].value != 1):
            # An input less its distant origin cancels too, and is spared.
            term, total = work.value[k], work.value[work.parents[k]]
            found |= vector.dot(term, term) > grammar.most_cancelling**2 * vector.dot(total, total)
    return found


@compiled
def _is_wave(genes: Genes, at: int, grammar: Grammar, work: Workspace) -> bool:
    """Whether the sine `at` is of an angle, or else goes round at a steady rate that the rows can follow."""
    levels, angles, fitted, steady = 0.0, True, False, True
    for k in range(at + 1, end(genes, at)):
        gene = genes[k]
        if gene.kind == TERM:
            halves = 2 * abs(gene.value)
            fitted |= end(genes, k) > k + 1 and abs(halves - np.floor(halves + 0.5)) > 0.01 * halves
            continue
        steady &= not gene.free and gene.value % 0.5 == 0
        if gene.kind == POWER:
            levels = max(levels, grammar.levels[gene.index])
            angles &= grammar.dimensions[gene.index] == 0
            steady &= not grammar.aperiodic[gene.index]
        else:
            steady &= gene.index == PLAIN
    low, high = vector.extent(work.value[at])
    turns = (high - low) / (2 * np.pi)
    is_followed = levels >= grammar.fewest_levels + grammar.levels_per_turn * turns
    is_turning = turns >= (grammar.fewest_turns if fitted else grammar.least_arc)
    return steady and ((angles and not fitted) or (is_followed and is_turning))
