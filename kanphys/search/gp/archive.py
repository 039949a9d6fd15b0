"""The archive: the best formulas from every source, confirmed on all rows and ranked by description length.

It also holds what the search believes of the noise. Whichever formula describes the rows best so far says where the
noise turns from constant to relative, and which rows are outliers.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.estimate.costs import TEXTBOOK_SHARE, formula_cost
from kanphys.estimate.neighbours import effective_sample_size, pairs_of, shared_part
from kanphys.estimate.noise import MAD_TO_SIGMA, RESOLUTION, isolated
from kanphys.estimate.select import COARSE_ERROR
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constants, symbols
from kanphys.search.gp.coding import atoms_of, decode, encode
from kanphys.search.gp.plausibility import ROUGH, ROUNDED, SHORT_COST
from kanphys.search.gp.population import Breeding, Population, Workers
from kanphys.search.jumps import as_kinks
from kanphys.search.kernel.fitting import EXACT
from kanphys.search.kernel.genes import Genes
from kanphys.search.loss import knees_for, misfit, stabilised
from kanphys.search.printing import digits, to_node
from kanphys.search.rewrites import rewrites, with_sines, without_a_kink
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Sum, Term, is_power_law, plus, with_atoms

SIZE, PRESSURE = 150, 20
MAX_REWRITES = 60
# The shortlist: its length, and on it the best formulas, the cheapest, and those for each other weight of the rows.
SHORTLIST, BEST, CHEAPEST, RUNNERS_UP = 36, 10, 16, 4
# The search tries so many formulas that each node must earn more than its bare cost.
COST_WEIGHT = 1.5
# On a handful of rows a costly formula is exact by its constants alone, so each row allows only so many nats.
COST_PER_ROW = 4.0
# Below this squared error what is left is a solver's or a logger's rounding, which counts as few rows.
FINE, FINE_ROWS = 1e-8, 12.0
# Rounding this fine may gather in a corner. But no rounding and no noise is as smooth as this pattern.
ARITHMETIC, SMOOTH = 1e-18, 0.5
# Among exact formulas each digit costs this much: a law's own constants tend to be round.
DIGIT_COST = 0.5
# Neighbours' residuals are surely a pattern at a correlation of so many standard errors, and perhaps at this one.
PATTERN_SIGMAS, PATTERN = 3.5, 0.24
# A formula that fails in one corner leaves that pattern if, of at least so many rows that are off by so many standard
# deviations, this share have a neighbour that is off by half as much in the same direction.
CORNER_PATTERN, CORNER_ROWS, CORNER_SIGMAS, CORNER_SHARE = 0.25, 4, 4.0, 0.5
# It does so too if, among so many rows, this quantile of them is off by more than even heavy-tailed noise would be.
SPIKY_ROWS, SPIKY_QUANTILE, SPIKY_SIGMAS = 100, 0.95, 6.0
# Nats, in all and for each row, by which another knee must be better. Changing it refits the archive.
KNEE_COST, KNEE_COST_PER_ROW = 3.0, 0.015
# A formula within so many nats a row of the best description is as good a judge of the noise.
JUDGE_SLACK = 0.02


class Archive:
    """`left_out` marks the outliers, and `pattern` is the correlation of the best formula's neighbouring residuals.

    Once a table `is_lawless`, the aim is a close formula, and all its rows count.
    """

    def __init__(self, space: Space, breeding: Breeding, workers: Workers, knee: float = math.inf) -> None:
        self.space, self._workers, target = space, workers, space.samples.target
        max_cost = min(breeding.max_cost, COST_PER_ROW * (1 + len(target)))
        self._breeding = replace(breeding, size=SIZE, pressure=PRESSURE, max_cost=max_cost)
        self.left_out: Mask = np.zeros(len(target), bool)
        self.knee, self.pattern, self.is_lawless = knee, 0.0, False
        self._knees = knees_for(target) if np.ptp(space.weights) == 0 else [math.inf]
        self._orders = {name: np.argsort(column, kind="stable") for name, column in space.samples.inputs.items()}
        self.population = self._populate()
        self._least_pattern, self._shortest = 0.0, math.inf
        self._pairs: dict[frozenset[str], tuple[Indices, Indices]] = {}
        self._patterns: dict[tuple[int, float], float] = {}
        self._rewritten: set[int] = set()

    @property
    def effective_rows(self) -> float:
        """How many independent rows the residuals count as, by those of the formula that fits closest for its cost."""
        is_fine = EXACT < self.population.members["error"].min(initial=1) < FINE
        rows = len(self.left_out)
        pattern = 0.0 if self.is_lawless else self._least_pattern
        return FINE_ROWS if is_fine else effective_sample_size(rows, pattern) / COST_WEIGHT

    @property
    def is_exact(self) -> bool:
        return bool(self.population.members["error"].min() <= EXACT)

    @property
    def is_solved(self) -> bool:
        """Whether the best formula is exact but for rounding, in the data or in a difference of close numbers."""
        error = self.best_of("error")
        is_arithmetic = error <= EXACT or (error < ARITHMETIC and self.pattern <= SMOOTH)
        return is_arithmetic or (error < ROUNDED and not self._is_pattern(self.pattern))

    @property
    def is_noise(self) -> bool:
        """Whether the best formula leaves residuals that no other will explain: it has reached the noise floor."""
        return not self._is_pattern(self.pattern) and not self.is_exact

    def has_pattern(self, surely: bool = False) -> bool:
        """Whether the best formula leaves more than noise and rounding. On few rows that is seldom sure."""
        return self._is_pattern(self.pattern, surely) and self.best_of("error") > FINE

    @property
    def is_imitation(self) -> bool:
        """Whether the best formula leaves a pattern, however fine."""
        return self._is_pattern(self.pattern) and not self.is_solved

    def judge_lawlessness(self) -> None:
        """A table has no short law while the formula that would be taken for it leaves a coarse pattern."""
        self.is_lawless = False
        law = self.best()
        is_coarse = self.space.samples.independent and self.population.members["error"][law] > COARSE_ERROR**2
        self.is_lawless = bool(is_coarse) and self._is_pattern(self._judge(law), surely=True)

    def ranking(self) -> Indices:
        """The members, shortest description first."""
        lengths = self.population.lengths(self.effective_rows)
        return np.lexsort((lengths, self.population.members["error"] > EXACT))

    def best(self) -> int:
        return int(self.ranking()[0])

    def closest(self) -> int:
        """The member that would be best if all rows were independent."""
        return self.best() if self.is_exact else int(self.population.lengths(len(self.left_out) / COST_WEIGHT).argmin())

    def best_of(self, field: str) -> float:
        return float(self.population.members[field][self.best()])

    def shuffled_rows(self) -> Indices:
        """The rows that are no outliers."""
        return self._workers.rng.permutation(np.flatnonzero(~self.left_out))

    def terms(self, member: int) -> Sum:
        return decode(self.population.genes(member), self.space.language)

    def formula(self, member: int) -> Node:
        return to_node(self.terms(member), self.space.language)

    def leaders(self, count: int = 10) -> list[Genes]:
        """The `count` best members, and the Pareto front."""
        members = dict.fromkeys([*self.ranking()[:count], *self.population.front()])
        return [self.population.genes(member) for member in members]

    def shortlist(self, textbook: Iterable[Sum]) -> list[tuple[Sum, float]]:
        """Formulas to choose from, with their costs. Only the first may be implausible, if it may be the law.

        They are the best few, the Pareto front up to their cost, those that would be best if the rows counted for less
        or for more, and some `textbook` forms from outside.
        """
        ranking, members = self.ranking(), self.population.members
        costs = members["cost"].copy()
        exact = ranking[members["error"][ranking] <= EXACT][: 2 * BEST].tolist()
        for member in exact:
            costs[member] += DIGIT_COST * sum(map(digits, constants(self.formula(member))))
        ranked: list[int] = sorted(exact, key=costs.__getitem__) + ranking[len(exact) :].tolist()
        is_plausible = members["implausible"] == 0
        may_be_law = (costs < SHORT_COST) & ((members["error"] < ROUGH) | (not self.has_pattern(surely=True)))
        first = next((at for at in ranked if is_plausible[at] or may_be_law[at]), ranked[0])
        others = [at for at in ranked if at != first]
        weighings = np.geomspace(0.3, 4 * len(self.left_out), 16)
        orders = [np.argsort(self.population.lengths(rows), kind="stable") for rows in weighings]
        podiums = [order[is_plausible[order]][:RUNNERS_UP].tolist() for order in orders]
        winners, runners_up = [at for podium in podiums for at in podium[:1]], chain(*zip(*podiums, strict=True))
        cheaper = [member for member in self.population.front()[:CHEAPEST].tolist() if costs[member] < costs[first]]
        others = [at for at in chain(others[: BEST - 1], winners, cheaper, runners_up) if is_plausible[at]]
        listed = [(self.terms(member), costs[member]) for member in list(dict.fromkeys([first, *others]))[:SHORTLIST]]
        listed = [(terms, cost * (TEXTBOOK_SHARE if is_power_law(terms) else 1)) for terms, cost in listed]
        return listed + [
            (terms, TEXTBOOK_SHARE * plan["cost"]) for terms, plan in ([] if exact else self.fitted(textbook))
        ]

    def fitted(self, formulas: Iterable[Sum]) -> list[tuple[Sum, np.void]]:
        """The plausible ones among `formulas`, fitted as they are and also tidied, best first. They stay outside."""
        if not (genes := [encode(terms, self.space.language) for terms in formulas]):
            return []
        trial = self._populate()
        for rounds in (0, 8):
            trial.admit(genes, self.effective_rows * COST_WEIGHT, rounds=rounds)
        trial.collect()
        order = np.argsort(trial.lengths(self.effective_rows * COST_WEIGHT**2), kind="stable")
        order = order[trial.members["implausible"][order] == 0]
        return [(decode(trial.genes(member), self.space.language), trial.members[member]) for member in order]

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
        leaders = [genes for genes in self.leaders() if atoms_of(genes).max(initial=0) < atoms]
        self.space, self._patterns = space, {}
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
            members = self.population.members
            self._least_pattern = self._judge(self.closest())
            best = self.best() if members is self.population.members else None
            self.pattern = self.pattern if best is None else self._judge(best)
            if members is self.population.members and best == self.best():
                return

    def _judge(self, member: int) -> float:
        """The pattern in a member's residuals. The first time, the noise is learned from it too."""
        plan = self.population.members[member]
        key = (int(plan["shape"]), round(np.log(plan["error"] + EXACT), 2))
        if key not in self._patterns:
            formula = self.formula(member)
            self._patterns[key] = pattern = self._pattern_of(formula)
            self.learn_noise(formula, pattern)
            return pattern
        return self._patterns[key]

    def learn_noise(self, formula: Node, pattern: float | None = None) -> None:
        """Take the knee and the outliers from `formula`, if it describes the rows as well as any so far.

        It need not be a member. Under the wrong noise, the archive's best is paid for bending towards a few rows.
        """
        samples, rows = self.space.samples, len(self.left_out)
        predicted = evaluate(formula, samples.inputs)
        misfits = self.misfits(predicted)
        length = min(misfits.values()) + formula_cost(formula) / rows
        if not length < self._shortest + JUDGE_SLACK:
            return
        self._shortest, before = min(self._shortest, length), self.knee
        likeliest = min(misfits, key=misfits.__getitem__)
        if misfits[before] - misfits[likeliest] > KNEE_COST_PER_ROW + KNEE_COST / rows:
            self.knee = likeliest
        pattern = self._pattern_of(formula) if pattern is None or self.knee != before else pattern
        residuals = self.residuals(predicted)
        points, is_gross = self._points(symbols(formula)), np.abs(residuals) > 1
        left_out = isolated(residuals, points, RESOLUTION, self._is_pattern(pattern), is_gross)
        if self.knee != before or not np.array_equal(left_out, self.left_out):
            self.left_out = left_out
            self.reopen(self.space)

    def misfits(self, predicted: Array) -> dict[float, float]:
        """The negative log-likelihood of a row, for each knee."""
        target, knees = self.space.samples.target, {self.knee, *self._knees}
        return {knee: misfit(target, predicted, self.space.weights, knee) for knee in sorted(knees, reverse=True)}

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
            others = [
                with_atoms(terms, unshifted),
                *with_sines(terms, self.space.language),
                *without_a_kink(terms),
                *as_kinks(terms, self.space.language),
            ]
            self.admit([*others, *islice(rewrites(terms), MAX_REWRITES)], looseness=1)
        return bool(fresh)

    def _points(self, names: Iterable[str]) -> Array:
        inputs = self.space.samples.inputs
        return np.array([inputs[name] for name in sorted(names) or inputs]).T

    def _pattern_of(self, formula: Node) -> float:
        samples, names, columns = self.space.samples, frozenset(symbols(formula)), frozenset(self.space.columns)
        residuals = self.residuals(evaluate(formula, samples.inputs))
        for subset in {names, columns} - self._pairs.keys():
            self._pairs[subset] = pairs_of(self._points(subset))
        along_time = 0.0 if samples.independent else shared_part(residuals)
        # What the inputs that the formula lacks would explain looks like noise among the others.
        along_others = [shared_part(residuals[self._orders[name]]) for name in columns - names]
        along_others.append(shared_part(residuals, self._pairs[columns]))
        is_local = _worst_agree(residuals, *self._pairs[names]) or _is_spiky(residuals[~self.left_out])
        overall = shared_part(residuals, self._pairs[names])
        return max(overall, CORNER_PATTERN * is_local, along_time, *filter(self._is_pattern, along_others))

    def _is_pattern(self, pattern: float, surely: bool = False) -> bool:
        chance = PATTERN_SIGMAS / len(self.left_out) ** 0.5
        return pattern > (chance if surely else min(chance, PATTERN))

    def _populate(self) -> Population:
        rows = np.flatnonzero(~self.left_out)
        return Population(self.space, rows, self.space.weights[rows], self._breeding, self._workers, self.knee)


def _worst_agree(residuals: Array, rows: Indices, neighbours: Indices) -> bool:
    """Whether the largest residuals are shared by their neighbours, as noise and outliers are not."""
    centred = residuals - np.median(residuals)
    limit = CORNER_SIGMAS * max(MAD_TO_SIGMA * float(np.median(np.abs(centred))), RESOLUTION)
    worst = np.abs(centred[rows]) > limit
    agree = np.sign(centred[rows[worst]]) * centred[neighbours[worst]] > limit / 2
    return bool(agree.sum() >= CORNER_ROWS and agree.mean() >= CORNER_SHARE)


def _is_spiky(residuals: Array) -> bool:
    """Whether the residuals are far from the one size that noise would have on this scale."""
    sizes = np.abs(residuals - np.median(residuals))
    typical = max(MAD_TO_SIGMA * float(np.median(sizes)), RESOLUTION)
    return len(sizes) >= SPIKY_ROWS and bool(np.quantile(sizes, SPIKY_QUANTILE) > SPIKY_SIGMAS * typical)
