"""A population: the best few formulas of every cost, fitted to one set of rows by the kernel on every core.

Keeping an elite in each band of cost, as MAP-Elites does in each niche, stops long formulas from crowding out the short
ones that they grow from. The work is cut the same way for any number of cores, so the results are the same too.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array, Indices
from kanphys.search.gp.coding import grammar_of, pieces_of, pool_of, rows_of
from kanphys.search.gp.plausibility import surcharge
from kanphys.search.kernel import breed as kernel
from kanphys.search.kernel.breed import PLAN, Plans
from kanphys.search.kernel.fitting import EXACT
from kanphys.search.kernel.genes import GENE, MAX_GENES, Genes
from kanphys.search.kernel.state import Pool, Problem, new_workspace
from kanphys.search.space import Space

# A task holds about this many children times rows: long enough to hide the call, short enough to share out.
TASK_SIZE = 4000
# The width of a band of cost [nats], about that of one more variable.
BAND = 3.0
SEEN_SLOTS = 2**19
# How often each kind of mutation is drawn.
MUTATIONS = {
    kernel.ADD_TERM: 16,
    kernel.ADD_FACTOR: 7,
    kernel.ADD_BINOMIAL: 12,
    kernel.SHIFT: 7,
    kernel.ADD_CALL: 14,
    kernel.WRAP: 5,
    kernel.RESHAPE: 14,
    kernel.MEAN: 3,
    kernel.CHANGE: 12,
    kernel.PRUNE: 9,
    kernel.MULTIPLY: 4,
}
# How often a child is loosened to level 0, 1, ... before it is fitted.
LOOSENESS = (0.27, 0.3, 0.23, 0.12, 0.08)
# The weight, beside crossover and mutation, of children that are only loosened.
REFITS = 0.03
# A parent is drawn e times less often for each so many nats, and half as often after so many children.
TEMPERATURE, FATIGUE = 9, 30
# A child is given up once it cannot come within this factor of the error of the member at this rank in its band.
CUTOFF_FACTOR, CUTOFF_RANK = 2, 5


@dataclass(frozen=True)
class Offspring:
    """Children on their way. `plans` and `genes` are complete once the `tasks` are."""

    plans: Plans
    genes: Genes
    tasks: Sequence[Future[Indices]]


@dataclass
class Workers:
    """`evaluated` and `fitted` count the formulas that were evaluated on their rows, and those that were fitted."""

    executor: ThreadPoolExecutor
    rng: np.random.Generator
    evaluated: int = 0
    fitted: int = 0

    def start(
        self, plans: Plans, parents: Pool, seen: NDArray[np.uint8], cutoffs: Array, problem: Problem
    ) -> Offspring:
        genes = np.zeros((len(plans), MAX_GENES), GENE)
        size = max(TASK_SIZE // len(problem[0].target), 4)

        def work_on(part: slice, seed: int) -> Indices:
            work = new_workspace(*problem[:2])
            kernel.breed(plans[part], parents, genes[part], seen, cutoffs, problem, work, seed)
            return work.counts

        parts = [slice(first, first + size) for first in range(0, len(plans), size)]
        seeds = self.rng.integers(2**31, size=len(parts)).tolist()
        return Offspring(
            plans, genes, [self.executor.submit(work_on, *task) for task in zip(parts, seeds, strict=True)]
        )

    def wait_for(self, offspring: Offspring) -> None:
        for task in offspring.tasks:
            evaluated, fitted = task.result().tolist()
            self.evaluated, self.fitted = self.evaluated + evaluated, self.fitted + fitted


@dataclass(frozen=True)
class Breeding:
    """`size` members survive, none dearer than `max_cost`. `crossover` and `mutation` weigh the two kinds of child.

    Parents are drawn as if there were `pressure` rows: the more, the more accuracy counts against cost.
    """

    size: int
    crossover: float
    mutation: float
    pressure: float = 8.0
    max_cost: float = 150.0


class Population:
    """`members` holds each one's error, cost, shape and length, best of its cost band first."""

    def __init__(
        self, space: Space, rows: Indices, weight: Array, breeding: Breeding, workers: Workers, knee: float = np.inf
    ) -> None:
        self.space, self.rows, self.breeding, self._workers = space, rows, breeding, workers
        self.members: Plans = np.zeros(0, PLAN)
        self.ranks: Indices = np.zeros(0, np.int64)
        self._genes: Genes = np.zeros((0, MAX_GENES), GENE)
        self._uses: Array = np.zeros(0)
        data = rows_of(space.values[:, rows], space.samples.target[rows], weight, knee)
        self._problem = (data, grammar_of(space, rows), pieces_of(space, rows))
        self._seen = np.zeros(SEEN_SLOTS, np.uint8)
        self._pending: list[Offspring] = []

    def genes(self, member: int) -> Genes:
        return self._genes[member, : self.members["length"][member]]

    def lengths(self, effective_rows: float) -> Array:
        """Each member's description length [nats], with so many independent rows."""
        return self.members["cost"] + 0.5 * effective_rows * np.log(np.maximum(self.members["error"], EXACT))

    def front(self) -> Indices:
        """The Pareto front: the members that are more accurate than every cheaper one, cheapest first."""
        order = np.lexsort((self.members["error"], self.members["cost"]))
        errors = np.maximum(self.members["error"][order], EXACT)
        return order[errors < 0.999 * np.minimum.accumulate(np.append(np.inf, errors[:-1]))]

    def admit(
        self, formulas: Sequence[Genes], effective_rows: float, looseness: int = -1, steps: int = 40, rounds: int = 8
    ) -> None:
        """Start fitting and tidying `formulas` from elsewhere."""
        formulas = [genes for genes in formulas if 1 < len(genes) <= MAX_GENES]
        plans = np.zeros(len(formulas), PLAN)
        plans["parent"] = plans["mate"] = np.arange(len(formulas))
        plans["move"], plans["looseness"], plans["steps"], plans["rounds"] = kernel.KEEP, looseness, steps, rounds
        plans["effective_rows"], plans["tolerance"] = effective_rows, min(0.1 / effective_rows, 1e-3)
        unseen, no_cutoff = np.zeros(1, np.uint8), np.full(1, np.inf)
        self._pending.append(self._workers.start(plans, pool_of(formulas), unseen, no_cutoff, self._problem))

    def breed(self, count: int, effective_rows: float) -> None:
        """Start on `count` children, tidied as if up to `effective_rows` rows were independent."""
        if not len(self.members):
            return
        rng, breeding = self._workers.rng, self.breeding
        plans = np.zeros(count, PLAN)
        parents, mates = self._draw(2 * count, breeding.pressure).reshape(2, count)
        # A law is often one good step from a crude formula, and many from an accurate imitation.
        plans["parent"] = np.where(rng.random(count) < 0.3, self._draw(count, breeding.pressure / 4), parents)
        plans["mate"] = np.where(rng.random(count) < 0.2, plans["parent"], mates)
        weights = np.array([*MUTATIONS.values()]) * breeding.mutation / sum(MUTATIONS.values())
        weights = np.array([*weights, breeding.crossover, REFITS])
        plans["move"] = rng.choice([*MUTATIONS, kernel.CROSS, kernel.KEEP], count, p=weights / weights.sum())
        looseness = rng.choice(len(LOOSENESS), count, p=LOOSENESS)
        plans["looseness"] = np.where(plans["move"] == kernel.KEEP, 2 + looseness % 3, looseness)
        plans["steps"], plans["rounds"] = np.where(plans["looseness"] >= 2, 30, 16), 3
        plans["effective_rows"] = 8 * (max(effective_rows, 8) / 8) ** rng.random(count)
        plans["tolerance"] = min(0.5 / effective_rows, 0.02)
        self._uses += np.bincount(plans["parent"], minlength=len(self._uses))
        pool = Pool(self._genes, self.members["length"].copy())
        self._pending.append(self._workers.start(plans, pool, self._seen, self._cutoffs(), self._problem))

    def collect(self) -> None:
        """Wait for the children and newcomers, and keep the fittest."""
        pending, self._pending = self._pending, []
        for offspring in pending:
            self._workers.wait_for(offspring)
        for offspring in pending:
            surcharge(offspring.plans, offspring.genes, self.space)
            tried = offspring.plans["tried"][offspring.plans["tried"] > 0]
            self._seen[tried] = np.minimum(self._seen[tried], 250) + 1
        members = np.concatenate([self.members, *(offspring.plans for offspring in pending)])
        uses = np.append(self._uses, np.zeros(len(members) - len(self._uses)))
        kept, self.ranks = _survivors(members, self.breeding)
        genes = np.concatenate(
            [part.view(np.uint64) for part in (self._genes, *(offspring.genes for offspring in pending))]
        )
        self.members, self._uses, self._genes = members[kept], uses[kept], genes[kept].view(GENE)

    def _draw(self, count: int, pressure: float) -> Indices:
        """Members at random: the short and accurate ones more often, the much-used ones less."""
        # Beyond a few digits, a better approximation is seldom any closer to the law.
        errors = self.members["error"]
        merit = self.members["cost"] + 0.5 * pressure * np.log(np.where(errors < EXACT, 1e-12, errors + 1e-7))
        weights = np.exp(-(merit - merit.min()) / TEMPERATURE) / (1 + self.ranks) / (1 + self._uses / FATIGUE)
        return self._workers.rng.choice(len(weights), count, p=weights / weights.sum())

    def _cutoffs(self) -> Array:
        """For each cost, the error of a middling member that is no dearer."""
        cutoffs = np.full(int(self.breeding.max_cost) + 1, np.inf)
        middling = self.members[self.ranks == CUTOFF_RANK]
        np.minimum.at(cutoffs, middling["cost"].astype(np.int64), middling["error"])
        return CUTOFF_FACTOR * np.minimum.accumulate(cutoffs) + EXACT


def _survivors(members: Plans, breeding: Breeding) -> tuple[Indices, Indices]:
    """The best-ranked members and their ranks within their bands of cost.

    Of those with one shape only the best stays. Of those with one error, which are the same function
    written differently, only the cheapest does; exact ones are spared, as the way to a shorter one.
    """
    cost, error = members["cost"], np.maximum(members["error"], EXACT)
    level = np.round(np.log(error) * 1e4)
    order = np.lexsort((cost, level))
    order = order[cost[order] < breeding.max_cost]
    order = order[np.sort(np.unique(members["shape"][order], return_index=True)[1])]
    order = order[(np.diff(level[order], prepend=-np.inf) > 0) | (error[order] == EXACT)]
    bands = (cost[order] // BAND).astype(np.int64)
    by_band = np.argsort(bands, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(bands[by_band], bands[by_band])
    best = np.argsort(ranks, kind="stable")[: breeding.size]
    return order[by_band][best], ranks[best]
