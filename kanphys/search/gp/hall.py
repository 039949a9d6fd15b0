"""The hall of fame: the best formulas from every source, confirmed on all rows and judged by one measure."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from kanphys.arrays import Indices, Mask
from kanphys.estimate.residuals import Patterns, Residuals, is_pattern
from kanphys.formula.tree import Node
from kanphys.search.gp.coding import decode, encode
from kanphys.search.gp.genes import Genes
from kanphys.search.gp.population import Breeding, Population
from kanphys.search.gp.snapping import FLOOR
from kanphys.search.gp.workers import Workers
from kanphys.search.printing import to_node
from kanphys.search.rewrites import rewrites
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Sum, Term, plus, with_atoms

SIZE = 150
MAX_REWRITES = 60
# The search tries so many formulas that each node must earn more than its bare cost.
COST_WEIGHT = 1.5
# Below this squared error what is left is a solver's or a logger's rounding, and worth few rows.
FINE, FINE_ROWS = 1e-8, 12.0


class Hall:
    """`left_out` marks the outliers. `worth` is how many independent rows the best formula's errors amount to."""

    def __init__(self, space: Space, breeding: Breeding, workers: Workers) -> None:
        self.space, self._workers = space, workers
        # On a handful of rows a dear formula is exact by its constants alone.
        dearest = min(breeding.max_cost, 4.0 + 4 * len(space.samples.target))
        self._breeding = replace(breeding, size=SIZE, appetite=20, max_cost=dearest)
        self.left_out: Mask = np.zeros(len(space.samples.target), bool)
        self.worth = float(len(self.left_out))
        self.population = self._populate()
        self._judged = (0, 0.0)
        self._rewritten: set[int] = set()
        self._patterns, self._closest = Patterns(), np.inf

    @property
    def evidence(self) -> float:
        fine = FLOOR < self.population.members["error"].min(initial=1) < FINE
        return FINE_ROWS if fine else self.worth / COST_WEIGHT

    @property
    def exact(self) -> bool:
        return bool(self.population.members["error"].min() <= FLOOR)

    @property
    def correlated(self) -> bool:
        """Whether the best formula's errors are more alike at neighbouring rows than chance would have it."""
        return is_pattern(self.worth, len(self.left_out))

    @property
    def patterned(self) -> bool:
        """Whether the best formula leaves more than noise and rounding."""
        return self.correlated and self.best_of("error") > FINE

    @property
    def noisy(self) -> bool:
        """Whether the best formula leaves errors that no other will explain."""
        return not self.correlated and not self.exact

    def ranking(self) -> Indices:
        """The members, shortest description first."""
        lengths = self.population.lengths(self.evidence)
        return np.lexsort((lengths, self.population.members["error"] > FLOOR))

    def best_of(self, field: str) -> float:
        return float(self.population.members[field][self.ranking()[0]])

    def terms(self, member: int) -> Sum:
        return decode(self.population.genes(member), self.space.language)

    def formula(self, member: int) -> Node:
        return to_node(self.terms(member), self.space.language)

    def admit(self, formulas: Iterable[Sum], looseness: int = -1) -> None:
        self.population.admit([encode(terms, self.space.language) for terms in formulas], self.evidence, looseness)

    def enter(self, formulas: Iterable[Sum]) -> Node | None:
        """Take in rough `formulas`, fitted with care. Returns the best of them."""
        genes, heat = [encode(terms, self.space.language) for terms in formulas], self._populate()
        heat.admit(genes, FINE_ROWS, looseness=1, rounds=20)
        heat.admit(genes, self.evidence, looseness=2, rounds=20)
        heat.collect()
        if not len(heat.members):
            return None
        self.population.admit([heat.genes(member) for member in range(len(heat.members))], self.evidence)
        self.collect()
        best = heat.genes(int(heat.lengths(self.evidence).argmin()))
        return to_node(decode(best, self.space.language), self.space.language)

    def leaders(self) -> list[Genes]:
        members = dict.fromkeys([*self.ranking()[:10], *self.population.front()])
        return [self.population.genes(member) for member in members]

    def reopen(self, space: Space) -> None:
        """Go on with the best formulas, on the rows that are not left out, and with the pieces of `space`."""
        self.population.collect()
        leaders, self.space = self.leaders(), space
        self.population = self._populate()
        self.population.admit(leaders, self.evidence)
        self.population.collect()

    def collect(self) -> None:
        """Take in the newcomers. A new best formula decides anew on the rows' worth, and perhaps on the outliers."""
        self.population.collect()
        for _ in range(5):
            best = self.ranking()[0]
            judged = (self.population.members["shape"][best], round(np.log(self.best_of("error") + FLOOR), 2))
            if judged == self._judged:
                return
            self._judged, residuals = judged, Residuals.of(self.formula(best), self.space.samples)
            self.worth = self._patterns.worth(residuals)
            self.sift(residuals)

    def sift(self, residuals: Residuals) -> None:
        """Let a formula name the outliers, if it fits the bulk of the rows about as well as any so far.

        The best one here may not: until they are left out, it is paid for bending towards them.
        """
        if residuals.typical > 1.3 * self._closest:
            return
        self._closest = min(self._closest, max(residuals.typical, 1e-9 * float(np.std(residuals.samples.target))))
        left_out = residuals.outliers(is_pattern(self._patterns.worth(residuals), len(self.left_out)))
        if not np.array_equal(left_out, self.left_out):
            self.left_out = left_out
            self.reopen(self.space)

    def rewrite(self, members: Iterable[int]) -> bool:
        """Start on other ways to write `members`. False if all of them had their turn."""
        shapes = {int(self.population.members["shape"][member]): member for member in members}
        fresh = [member for shape, member in shapes.items() if shape not in self._rewritten]
        self._rewritten.update(shapes)
        unshifted = [
            (plus(Factor(index - 1)), Term(atom.shift)) if atom.shift else (plus(Factor(index)),)
            for index, atom in enumerate(self.space.language.atoms)
        ]
        for member in fresh:
            terms = self.terms(member)
            self.admit([with_atoms(terms, unshifted), *islice(rewrites(terms), MAX_REWRITES)], looseness=1)
        return bool(fresh)

    def _populate(self) -> Population:
        rows = np.flatnonzero(~self.left_out)
        return Population(self.space, rows, np.ones(len(rows)), self._breeding, self._workers)
