"""The hall of fame: the best formulas from every source, confirmed on all rows and judged by one measure."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.discover.gp.coding import decode, encode
from kanphys.discover.gp.genes import Genes
from kanphys.discover.gp.population import Breeding, Population
from kanphys.discover.gp.snapping import FLOOR
from kanphys.discover.gp.workers import Workers
from kanphys.discover.length import effective_rows
from kanphys.discover.printing import to_node
from kanphys.discover.residuals import neighbours, outliers
from kanphys.discover.rewrites import rewrites
from kanphys.discover.space import Space
from kanphys.discover.sums import Factor, Sum, Term, plus, with_atoms
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, symbols

SIZE = 150
MAX_REWRITES = 60
# The search tries so many formulas that each node must earn more than its bare cost.
COST_WEIGHT = 1.5
# Below this squared error what is left is a solver's or a logger's rounding, and worth few rows.
FINE, FINE_ROWS = 1e-8, 12.0


class Hall:
    """`left_out` marks the outliers. `worth` is how many independent rows the best formula's errors amount to."""

    def __init__(self, space: Space, breeding: Breeding, workers: Workers) -> None:
        self.space, self._breeding, self._workers = space, replace(breeding, size=SIZE, appetite=20), workers
        self.left_out: Mask = np.zeros(len(space.samples.target), bool)
        self.worth = float(len(self.left_out))
        self.population = self._populate()
        self._judged = (0, 0.0)
        self._rewritten: set[int] = set()
        self._nearest: dict[tuple[str, ...], np.ndarray] = {}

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
        rows = len(self.left_out)
        return self.worth < rows * (1 - min(7 / rows**0.5, 0.39))

    @property
    def patterned(self) -> bool:
        """Whether the best formula leaves more than noise and rounding."""
        return self.correlated and self.best_of("error") > FINE

    def ranking(self) -> np.ndarray:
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

    def widen(self, space: Space) -> None:
        """Go on in a `space` with the same rows and more atoms, other pieces or another focus."""
        self.population.collect()
        leaders, self.space = self.leaders(), space
        self.population = self._populate()
        self.population.admit(leaders, self.evidence)
        self.population.collect()

    def collect(self) -> None:
        """Take in the newcomers. A new best formula decides anew on the outliers and on the rows' worth."""
        self.population.collect()
        for _ in range(5):
            best = self.ranking()[0]
            judged = (self.population.members["shape"][best], round(np.log(self.best_of("error") + FLOOR), 2))
            if judged == self._judged:
                return
            self._judged, formula = judged, self.formula(best)
            errors, points = self.errors(formula)
            self._weigh(errors, points, tuple(sorted(symbols(formula))))
            spread = float(np.std(self.space.samples.target[~self.left_out]))
            left_out = outliers(errors, points, spread, self.correlated)
            if np.array_equal(left_out, self.left_out):
                return
            self.left_out = left_out
            self.widen(self.space)

    def errors(self, formula: Node) -> tuple[Array, Array]:
        """The errors on every row, and the rows' places: the formula's inputs, or else all of them."""
        samples = self.space.samples
        points = np.array([samples.inputs[name] for name in sorted(symbols(formula) or samples.inputs)]).T
        return samples.target - evaluate(formula, samples.inputs), points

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

    def _weigh(self, errors: Array, points: Array, names: tuple[str, ...]) -> None:
        if names not in self._nearest:
            self._nearest[names] = neighbours(points, np.arange(len(points)), 1)[:, 0]
        # Clipped, so that a few large errors neither fake a pattern nor hide one.
        errors = np.nan_to_num(errors - np.median(errors))
        errors = errors.clip(*np.quantile(errors, [0.05, 0.95]))
        self.worth = effective_rows(errors, errors[self._nearest[names]])
        if not self.space.samples.independent:
            self.worth = min(self.worth, effective_rows(errors))
