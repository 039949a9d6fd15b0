"""A population: the best few formulas of every cost, fitted to one set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.search.gp import moves
from kanphys.search.gp.coding import grammar_of, pieces_of, pool_of, rows_of
from kanphys.search.gp.genes import GENE, MAX_GENES, Genes
from kanphys.search.gp.kernel import PLAN, Plans
from kanphys.search.gp.snapping import FLOOR
from kanphys.search.gp.state import Pool
from kanphys.search.gp.workers import Brood, Workers
from kanphys.search.space import Space

BAND = 3.0
SEEN_SLOTS = 2**19
MUTATIONS = {
    moves.ADD_TERM: 16,
    moves.ADD_FACTOR: 7,
    moves.ADD_BINOMIAL: 12,
    moves.SHIFT: 7,
    moves.ADD_CALL: 14,
    moves.WRAP: 5,
    moves.RESHAPE: 14,
    moves.MEAN: 3,
    moves.CHANGE: 12,
    moves.PRUNE: 9,
    moves.MULTIPLY: 4,
}
# How often a child is loosened to level 0, 1, ... before it is fitted.
LOOSENESS = (0.27, 0.3, 0.23, 0.12, 0.08)
# The weight, beside crossover and mutation, of children that are only loosened.
REFITS = 0.03


@dataclass(frozen=True)
class Breeding:
    """`size` members survive, none dearer than `max_cost`. `crossover` and `mutation` weigh the two kinds of child.

    Parents are drawn as if `appetite` rows were evidence: the higher, the more accuracy counts against cost.
    """

    size: int
    crossover: float
    mutation: float
    appetite: float = 8.0
    max_cost: float = 150.0


class Population:
    """`members` holds each one's error, cost, shape and length, best of its cost band first."""

    def __init__(self, space: Space, chosen: Indices, weight: Array, breeding: Breeding, workers: Workers) -> None:
        self.space, self.chosen, self.breeding, self._workers = space, chosen, breeding, workers
        self.members: Plans = np.zeros(0, PLAN)
        self.ranks: Indices = np.zeros(0, np.int64)
        self._genes: Genes = np.zeros((0, MAX_GENES), GENE)
        self._uses: Array = np.zeros(0)
        rows = rows_of(space.values[:, chosen], space.samples.target[chosen], weight)
        self._problem = (rows, grammar_of(space.language, space.values), pieces_of(space, chosen))
        self._seen = np.zeros(SEEN_SLOTS, np.uint8)
        self._broods: list[Brood] = []

    def genes(self, member: int) -> Genes:
        return self._genes[member, : self.members["length"][member]]

    def lengths(self, evidence: float) -> Array:
        """Each member's description length [nats], with `evidence` independent rows."""
        return self.members["cost"] + 0.5 * evidence * np.log(np.maximum(self.members["error"], FLOOR))

    def front(self) -> Indices:
        """The members that are more accurate than every cheaper one, cheapest first."""
        order = np.lexsort((self.members["error"], self.members["cost"]))
        errors = np.maximum(self.members["error"][order], FLOOR)
        return order[errors < 0.999 * np.minimum.accumulate(np.append(np.inf, errors[:-1]))]

    def admit(
        self, formulas: Sequence[Genes], evidence: float, looseness: int = -1, steps: int = 40, rounds: int = 8
    ) -> None:
        """Start fitting and tidying `formulas` from elsewhere."""
        formulas = [genes for genes in formulas if 1 < len(genes) <= MAX_GENES]
        plans = np.zeros(len(formulas), PLAN)
        plans["parent"] = plans["mate"] = np.arange(len(formulas))
        plans["move"], plans["looseness"], plans["steps"], plans["rounds"] = moves.KEEP, looseness, steps, rounds
        plans["evidence"], plans["tolerance"] = evidence, min(0.1 / evidence, 1e-3)
        unseen, no_bar = np.zeros(1, np.uint8), np.full(1, np.inf)
        self._broods.append(self._workers.start(plans, pool_of(formulas), unseen, no_bar, self._problem))

    def breed(self, count: int, evidence: float) -> None:
        """Start on `count` children, tidied as if up to `evidence` rows were independent."""
        if not len(self.members):
            return
        rng, breeding = self._workers.rng, self.breeding
        plans = np.zeros(count, PLAN)
        parents, mates = self._draw(2 * count, breeding.appetite).reshape(2, count)
        # A law is often one good step from a crude formula, and many from an accurate imitation.
        plans["parent"] = np.where(rng.random(count) < 0.3, self._draw(count, breeding.appetite / 4), parents)
        plans["mate"] = np.where(rng.random(count) < 0.2, plans["parent"], mates)
        weights = np.array([*MUTATIONS.values()]) * breeding.mutation / sum(MUTATIONS.values())
        weights = np.array([*weights, breeding.crossover, REFITS])
        plans["move"] = rng.choice([*MUTATIONS, moves.CROSS, moves.KEEP], count, p=weights / weights.sum())
        looseness = rng.choice(len(LOOSENESS), count, p=LOOSENESS)
        plans["looseness"] = np.where(plans["move"] == moves.KEEP, 2 + looseness % 3, looseness)
        plans["steps"], plans["rounds"] = np.where(plans["looseness"] >= 2, 30, 16), 3
        plans["evidence"] = 8 * (max(evidence, 8) / 8) ** rng.random(count)
        plans["tolerance"] = min(0.5 / evidence, 0.02)
        self._uses += np.bincount(plans["parent"], minlength=len(self._uses))
        pool = Pool(self._genes, self.members["length"].copy())
        self._broods.append(self._workers.start(plans, pool, self._seen, self._bars(), self._problem))

    def collect(self) -> None:
        """Wait for the children and newcomers, and keep the fittest."""
        broods, self._broods = self._broods, []
        for brood in broods:
            self._workers.wait_for(brood)
        for brood in broods:
            tried = brood.plans["tried"][brood.plans["tried"] > 0]
            self._seen[tried] = np.minimum(self._seen[tried], 250) + 1
        members = np.concatenate([self.members, *(brood.plans for brood in broods)])
        uses = np.append(self._uses, np.zeros(len(members) - len(self._uses)))
        kept, self.ranks = _survivors(members, self.breeding)
        genes = np.concatenate([each.view(np.uint64) for each in (self._genes, *(brood.genes for brood in broods))])
        self.members, self._uses, self._genes = members[kept], uses[kept], genes[kept].view(GENE)

    def _draw(self, count: int, appetite: float) -> Indices:
        """Members at random: the short and accurate ones more often, the much-used ones less."""
        # Beyond a few digits, a better approximation is seldom any closer to the law.
        errors = self.members["error"]
        merit = self.members["cost"] + 0.5 * appetite * np.log(np.where(errors < FLOOR, 1e-12, errors + 1e-7))
        weights = np.exp(-(merit - merit.min()) / 9) / (1 + self.ranks) / (1 + self._uses / 30)
        return self._workers.rng.choice(len(weights), count, p=weights / weights.sum())

    def _bars(self) -> Array:
        """For each cost, the error of a middling member that is no dearer."""
        bars = np.full(int(self.breeding.max_cost) + 1, np.inf)
        middling = self.members[self.ranks == 5]
        np.minimum.at(bars, middling["cost"].astype(np.int64), middling["error"])
        return 2 * np.minimum.accumulate(bars) + FLOOR


def _survivors(members: Plans, breeding: Breeding) -> tuple[Indices, Indices]:
    """The best-ranked members and their ranks within their bands of cost.

    Of those with one shape only the best stays. Of those with one error, which are the same function
    written differently, only the cheapest does; exact ones are spared, as the way to a shorter one.
    """
    cost, error = members["cost"], np.maximum(members["error"], FLOOR)
    level = np.round(np.log(error) * 1e4)
    order = np.lexsort((cost, level))
    order = order[cost[order] < breeding.max_cost]
    order = order[np.sort(np.unique(members["shape"][order], return_index=True)[1])]
    order = order[(np.diff(level[order], prepend=-np.inf) > 0) | (error[order] == FLOOR)]
    bands = (cost[order] // BAND).astype(np.int64)
    by_band = np.argsort(bands, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(bands[by_band], bands[by_band])
    best = np.argsort(ranks, kind="stable")[: breeding.size]
    return order[by_band][best], ranks[best]
