"""The archive: the best formulas from every source, confirmed on all rows and ranked by description length.

It also holds what the search believes of the noise. Whichever formula describes the rows best so far says where the
noise turns from constant to relative, and which rows are outliers.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.estimate.costs import formula_cost
from kanphys.estimate.neighbours import effective_sample_size, pairs_of, shared_part
from kanphys.estimate.noise import isolated
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constants, symbols
from kanphys.search.gp.coding import decode, encode
from kanphys.search.gp.population import Breeding, Population, Workers
from kanphys.search.kernel.fitting import EXACT
from kanphys.search.kernel.genes import POWER, Genes
from kanphys.search.loss import knees_for, misfit, stabilised
from kanphys.search.printing import digits, to_node
from kanphys.search.rewrites import rewrites
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Sum, Term, plus, with_atoms

SIZE, PRESSURE = 150, 20
MAX_REWRITES = 60
# The search tries so many formulas that each node must earn more than its bare cost.
COST_WEIGHT = 1.5
# On a handful of rows a costly formula is exact by its constants alone, so each row allows only so many nats.
COST_PER_ROW = 4.0
# Below this squared error what is left is a solver's or a logger's rounding, which counts as few rows.
FINE, FINE_ROWS = 1e-8, 12.0
# Among exact formulas each digit costs this much: a law's own constants tend to be round.
DIGIT_COST = 0.5
# Neighbours' residuals are a pattern if their correlation is this many standard errors, or else this high.
PATTERN_SIGMAS, PATTERN, SURE_PATTERN = 3.5, 0.24, 0.45
# Nats, in all and for each row, by which another knee must be better. Changing it refits the archive.
KNEE_COST, KNEE_COST_PER_ROW = 3.0, 0.015
# A formula within so many nats a row of the best description is as good a judge of the noise.
JUDGE_SLACK = 0.02


class Archive:
    """`left_out` marks the outliers, and `pattern` is the correlation of the best formula's neighbouring residuals."""

    def __init__(self, space: Space, breeding: Breeding, workers: Workers, knee: float = math.inf) -> None:
        self.space, self._workers, target = space, workers, space.samples.target
        max_cost = min(breeding.max_cost, COST_PER_ROW * (1 + len(target)))
        self._breeding = replace(breeding, size=SIZE, pressure=PRESSURE, max_cost=max_cost)
        self.left_out: Mask = np.zeros(len(target), bool)
        self.knee, self.pattern = knee, 0.0
        self._knees = knees_for(target) if np.ptp(space.weights) == 0 else [math.inf]
        self.population = self._populate()
        self._judged, self._shortest = (0, 0.0), math.inf
        self._rewritten: set[int] = set()

    @property
    def effective_rows(self) -> float:
        """How many independent rows a formula's residuals count as."""
        is_fine = EXACT < self.population.members["error"].min(initial=1) < FINE
        return FINE_ROWS if is_fine else effective_sample_size(len(self.left_out), self.pattern) / COST_WEIGHT

    @property
    def is_exact(self) -> bool:
        return bool(self.population.members["error"].min() <= EXACT)

    @property
    def is_noise(self) -> bool:
        """Whether the best formula leaves residuals that no other will explain: it has reached the noise floor."""
        return not self._is_pattern(self.pattern) and not self.is_exact

    def has_pattern(self, surely: bool = False) -> bool:
        """Whether the best formula leaves more than noise and rounding. On few rows that is seldom sure."""
        return self._is_pattern(self.pattern, surely) and self.best_of("error") > FINE

    def ranking(self) -> Indices:
        """The members, shortest description first."""
        lengths = self.population.lengths(self.effective_rows)
        return np.lexsort((lengths, self.population.members["error"] > EXACT))

    def best_of(self, field: str) -> float:
        return float(self.population.members[field][self.ranking()[0]])

    def terms(self, member: int) -> Sum:
        return decode(self.population.genes(member), self.space.language)

    def formula(self, member: int) -> Node:
        return to_node(self.terms(member), self.space.language)

    def leaders(self, count: int = 10) -> list[Genes]:
        """The `count` best members, and the Pareto front."""
        members = dict.fromkeys([*self.ranking()[:count], *self.population.front()])
        return [self.population.genes(member) for member in members]

    def shortlist(self, best: int, from_front: int) -> list[tuple[Sum, float]]:
        """The `best` formulas and some of the Pareto front, with their costs. Only the first may be implausible."""
        ranking, members = self.ranking(), self.population.members
        costs = members["cost"].copy()
        exact = ranking[members["error"][ranking] <= EXACT][: 2 * best].tolist()
        for member in exact:
            costs[member] += DIGIT_COST * sum(map(digits, constants(self.formula(member))))
        first, *others = [*sorted(exact, key=costs.__getitem__), *ranking[len(exact) :].tolist()]
        others = [member for member in others if not members["implausible"][member]][: best - 1]
        front = self.population.front(members["implausible"] == 0)
        front = (
            front[np.unique(np.linspace(0, len(front) - 1, from_front).round().astype(int))] if len(front) else front
        )
        return [
            (self.terms(member), float(costs[member])) for member in dict.fromkeys([first, *others, *front.tolist()])
        ]

    def admit(self, formulas: Iterable[Sum], looseness: int = -1) -> None:
        genes = [encode(terms, self.space.language) for terms in formulas]
        self.population.admit(genes, self.effective_rows, looseness)

    def admit_rough(self, formulas: Iterable[Sum]) -> Node | None:
        """Take in `formulas` whose constants and exponents are only guesses, fitted with care. Returns the best."""
        genes, trial = [encode(terms, self.space.language) for terms in formulas], self._populate()
        trial.admit(genes, FINE_ROWS, looseness=1, rounds=20)
        trial.admit(genes, self.effective_rows, looseness=2, rounds=20)
        trial.collect()
        if not len(trial.members):
            return None
        self.population.admit([trial.genes(member) for member in range(len(trial.members))], self.effective_rows)
        self.collect()
        best = trial.genes(int(trial.lengths(self.effective_rows).argmin()))
        return to_node(decode(best, self.space.language), self.space.language)

    def reopen(self, space: Space) -> None:
        """Go on with the best formulas, under the present noise, and with the atoms and pieces of `space`."""
        self.population.collect()
        atoms, level = len(space.language.atoms), Term(float(np.abs(space.samples.target).mean()) or 1.0)
        leaders = [genes for genes in self.leaders() if np.all(genes["index"][genes["kind"] == POWER] < atoms)]
        self.space, self._judged = space, (0, 0.0)
        self.population = self._populate()
        self.population.admit(
            [*leaders, encode((level,), space.language)],
            self.effective_rows,
        )
        self.population.collect()

    def collect(self) -> None:
        """Take in the newcomers. A new best formula measures the pattern anew, and may change the noise."""
        self.population.collect()
        for _ in range(5):
            best = self.ranking()[0]
            judged = (self.population.members["shape"][best], round(np.log(self.best_of("error") + EXACT), 2))
            if judged == self._judged:
                return
            self._judged, formula = judged, self.formula(best)
            self.pattern = self._pattern_of(formula)
            self.learn_noise(formula, self.pattern)

    def learn_noise(self, formula: Node, pattern: float | None = None) -> None:
        """Take the knee and the outliers from `formula`, if it describes the rows as well as any so far.

        It need not be a member. Under the wrong noise, the archive's best is paid for bending towards a few rows.
        """
        samples, rows = self.space.samples, len(self.left_out)
        predicted = evaluate(formula, samples.inputs)
        misfits = {
            knee: misfit(samples.target, predicted, self.space.weights, knee) for knee in {self.knee, *self._knees}
        }
        length = min(misfits.values()) + COST_WEIGHT * formula_cost(formula) / rows
        if not length < self._shortest + JUDGE_SLACK:
            return
        self._shortest, before = min(self._shortest, length), self.knee
        likeliest = min(sorted(misfits, reverse=True), key=misfits.__getitem__)
        if misfits[before] - misfits[likeliest] > KNEE_COST_PER_ROW + KNEE_COST / rows:
            self.knee = likeliest
        pattern = self._pattern_of(formula) if pattern is None or self.knee != before else pattern
        residuals = self.residuals(predicted)
        left_out = isolated(residuals, self._points(formula), 1e-9, self._is_pattern(pattern), np.abs(residuals) > 1)
        if self.knee != before or not np.array_equal(left_out, self.left_out):
            self.left_out = left_out
            self.reopen(self.space)

    def residuals(self, predicted: Array) -> Array:
        """The residuals of all rows on the scale where their noise is constant, in units of the target's spread."""
        measured, weights = stabilised(self.space.samples.target, self.knee), self.space.weights
        spread = math.hypot(*(weights * (measured - measured.mean()))) / math.sqrt(len(measured)) or 1.0
        return np.nan_to_num(weights * (measured - stabilised(predicted, self.knee)) / spread, nan=1e9).clip(-1e9, 1e9)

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

    def _points(self, formula: Node) -> Array:
        inputs = self.space.samples.inputs
        return np.array([inputs[name] for name in sorted(symbols(formula) or inputs)]).T

    def _pattern_of(self, formula: Node) -> float:
        residuals = self.residuals(evaluate(formula, self.space.samples.inputs))
        along_time = 0.0 if self.space.samples.independent else shared_part(residuals)
        return max(shared_part(residuals, pairs_of(self._points(formula))), along_time)

    def _is_pattern(self, pattern: float, surely: bool = False) -> bool:
        return pattern > min(PATTERN_SIGMAS / len(self.left_out) ** 0.5, SURE_PATTERN if surely else PATTERN)

    def _populate(self) -> Population:
        rows = np.flatnonzero(~self.left_out)
        return Population(self.space, rows, self.space.weights[rows], self._breeding, self._workers, self.knee)
