"""The costs that the kernel leaves to its caller, as they depend on what the atoms mean or on the whole formula."""

import numpy as np

from kanphys.arrays import Mask
from kanphys.estimate import costs
from kanphys.search.kernel.breed import Plans
from kanphys.search.kernel.genes import COS, GROUP, POWER, SIN, Genes
from kanphys.search.space import Space

# A formula whose squared error is below this is the law, however implausible.
ROUNDED = 1e-12
# One that leaves more than this share of the variance is not on the way to an exact law.
ROUGH = 0.003
# A law may have one freak part. A formula dearer than this has it for fitting's sake.
SHORT_COST = 60.0
# Beside a target of this size, an offset of just ±1 is a fitted one that happened to come out so.
LARGE_TARGET = 10
# The depths of the whole sum's terms, and of their factors.
TERMS, FACTORS = 1, 2


def surcharge(plans: Plans, genes: Genes, space: Space) -> None:
    """Add to the cost and the error in `plans`, whose formulas are the rows of `genes`."""
    atoms, depths, is_inexact = space.language.atoms, genes["depth"], plans["error"] > ROUNDED

    def uses(indices: list[int]) -> Mask:
        return np.asarray((genes["kind"] == POWER) & np.isin(genes["index"], indices))

    is_implausible = (plans["implausible"] > 0) | _has_extreme_number(genes, space)
    for jump in dict.fromkeys(atom.jump for atom in atoms if atom.jump):
        steps = uses([index for index, atom in enumerate(atoms) if atom.jump == jump])
        plans["cost"] += costs.JUMP_COST * steps.any(axis=1)
        # A step switches a term of the whole sum on or off. Deeper down nobody can read it.
        is_implausible |= np.any(steps & (depths > FACTORS), axis=1)
    if angles := [index for index, atom in enumerate(atoms) if atom.is_angle]:
        plans["cost"] += costs.BARE_ANGLE_COST * is_inexact * np.sum(uses(angles) & ~_is_in_wave(genes), axis=1)
    if space.typical_sizes[-1] > LARGE_TARGET:
        is_unit_offset = (depths[:, :-1] == TERMS) & (depths[:, 1:] <= TERMS) & ~genes["free"][:, :-1]
        plans["cost"] += costs.COEFFICIENT_COST * is_inexact * is_unit_offset.any(axis=1)
    plans["implausible"] = is_implausible = is_implausible & is_inexact
    plans["cost"][is_implausible] += costs.IMPLAUSIBLE_COST
    plans["error"][is_implausible] *= costs.IMPLAUSIBLE_ERROR
    # A long, rough freak is never proposed, and would crowd out the plausible formulas of its cost.
    plans["cost"][is_implausible & (plans["cost"] > SHORT_COST) & (plans["error"] > ROUGH)] = np.inf


def _has_extreme_number(genes: Genes, space: Space) -> Mask:
    own_decades = np.abs(np.log10(space.typical_sizes[space.typical_sizes > 0])).max(initial=0)
    largest = 10.0 ** min(max(costs.MOST_DECADES, costs.DECADES_PER_DECADE * own_decades), 300)
    sizes = np.abs(genes["value"])
    return np.asarray(np.any((sizes > largest) | ((sizes > 0) & (sizes < 1 / largest)), axis=1))


def _is_in_wave(genes: Genes) -> Mask:
    """Which genes stand inside a sine or a cosine. In outline order, an ancestor is the last gene of its depth."""
    depths, places = genes["depth"], np.arange(genes.shape[1])
    is_wave, inside = (genes["kind"] == GROUP) & np.isin(genes["index"], (SIN, COS)), np.zeros(genes.shape, bool)
    for depth in np.unique(depths[is_wave]):
        ancestors = np.maximum.accumulate(places * (depths <= depth), axis=1)
        inside |= (depths > depth) & np.take_along_axis(is_wave & (depths == depth), ancestors, axis=1)
    return inside
