"""The search's generations. Two short-lived populations explore on few rows, and feed the hall of fame."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.estimate.residuals import Residuals, is_pattern
from kanphys.search.gp.coding import decode, encode
from kanphys.search.gp.genes import POWER, Genes
from kanphys.search.gp.hall import Hall
from kanphys.search.gp.population import Breeding, Population
from kanphys.search.gp.snapping import FLOOR
from kanphys.search.gp.workers import Workers
from kanphys.search.printing import to_node
from kanphys.search.space import MAX_FOCUS, Space, reduced, refocused
from kanphys.search.sums import Factor, Sum, Term, with_atoms

# The hall's share of a generation's work, and the rows that the others' shares are reckoned on.
HALL_SHARE, NOISY_HALL_SHARE = 0.12, 0.35
USUAL_ROWS = 64
ENTRANTS, NOISY_ENTRANTS = 3, 8
# A new population draws its number of rows and its limit on cost from these. Noise needs more rows.
FEW_ROWS, NOISY_ROWS = (40, 64, 96), (96, 128, 256)
DEAREST = (35, 42, 50, 60, 75, 100)
# Its shortest life [generations]. Every second lives longer, every fourth longer still, and so on.
LIFE = 18


@dataclass
class _Explorer:
    """A population with `life` generations left. With `variables`, those are its atoms."""

    population: Population
    life: int
    variables: Sequence[Sum] | None
    entered: set[tuple[int, int]] = field(default_factory=set)


def plain_seeds(space: Space) -> list[Sum]:
    """A constant, a plane, and a product of powers with every exponent open."""
    atoms, level = space.inputs, Term(float(np.abs(space.samples.target).mean()))
    plane = (level, *(Term(level.coefficient / np.abs(space.values[i]).mean(), (Factor(i),)) for i in atoms))
    product = tuple(Factor(index, 0.0, free=True) for index in atoms if space.values[index].min() > 0)
    return [(level,), plane, (level._replace(factors=product),)]


class Evolution:
    """`quiet` counts the generations since the hall's best formula last gained much."""

    def __init__(self, hall: Hall, breeding: Breeding, workers: Workers) -> None:
        self.hall, self._breeding, self._workers = hall, breeding, workers
        self.generation = self.quiet = self._epochs = 0
        self._record = (np.inf, 1.0)
        self._variables: Sequence[Sum] | None = None
        self._explorers = [self._explorer(hall.leaders()), self._explorer([])]

    def step(self) -> None:
        """One generation. While one population is sorted here, the cores are busy with the others' children."""
        share = NOISY_HALL_SHARE if self.hall.noisy else HALL_SHARE
        for place, explorer in enumerate(self._explorers):
            explorer.population.collect()
            self._enter(explorer)
            explorer.life -= 1
            if explorer.life <= 0 or self.hall.left_out[explorer.population.chosen].sum() > explorer.life % 4:
                self._explorers[place] = self._successor(place)
            else:
                rows = len(explorer.population.chosen)
                explorer.population.breed(self._children((1 - share) / 2, rows**0.5 * USUAL_ROWS**0.5), rows)
        self.hall.collect()
        self._note_progress()
        if self.quiet == 2 or self.hall.exact:
            self.hall.rewrite(self.hall.ranking()[:1])
        rows = len(self.hall.population.chosen)
        self.hall.population.breed(self._children(share, rows * 0.6), self.hall.evidence)
        self.generation += 1

    def narrow(self, variables: Sequence[Sum]) -> None:
        """From now on, let some populations search in these fewer `variables` alone."""
        self._variables = variables
        self._explorers[1] = self._explorer([], variables)

    def settled(self, patience: float) -> bool:
        """Whether nothing is left to gain: the errors are noise, and a shorter formula has had its chance."""
        cost = self.hall.best_of("cost")
        if self.hall.exact:
            return self.quiet >= patience * (max(cost - 22, 0) / 7) ** 2
        if self.hall.patterned:
            if is_pattern(self.hall.worth, len(self.hall.left_out), surely=True):
                return False
            patience *= 2
        unexplained = self.hall.best_of("error") ** 0.5
        return self.quiet >= patience * (10 + 40 * unexplained + (cost / 3.5) ** 2)

    def _chance(self, probability: float) -> bool:
        return bool(self._workers.rng.random() < probability)

    def _children(self, share: float, rows: float) -> int:
        return max(round(share * self._breeding.size * min(USUAL_ROWS / rows, 1)), 2)

    def _note_progress(self) -> None:
        cost, error = self.hall.best_of("cost"), max(self.hall.best_of("error"), FLOOR)
        gain = self._record[0] - cost + 0.5 * self.hall.evidence * np.log(self._record[1] / error)
        if self.hall.exact and self._record[1] > FLOOR:
            self._explorers[0] = self._explorer(self.hall.leaders())
        self.quiet = 0 if abs(gain) > 1.5 else self.quiet + 1
        self._record = (cost, error) if self.quiet == 0 else self._record

    def _successor(self, place: int) -> _Explorer:
        if self._variables and self._chance(0.85 if place else 0.2):
            return self._explorer([], self._variables)
        return self._explorer(self.hall.leaders() if self._chance(0.35) else [])

    def _explorer(self, seeds: Sequence[Genes], variables: Sequence[Sum] | None = None) -> _Explorer:
        """A new population, with its own rows, weights, temper and length of life."""
        rng, hall = self._workers.rng, self.hall
        self._epochs += 1
        noisy = hall.noisy
        rows = rng.permutation(np.flatnonzero(~hall.left_out))[: rng.choice(NOISY_ROWS if noisy else FEW_ROWS)]
        space = reduced(hall.space, variables) if variables else self._space()
        size = np.abs(space.samples.target[rows])
        # Errors relative to the target's size let its small values speak too, down to where noise drowns them.
        least = np.median(size) * rng.choice([0.1, 1]) + 20 * noisy * np.sqrt(hall.best_of("error")) * size.std()
        weight = 1 / np.hypot(size, least) if least > 0 and self._chance(0.6) else np.ones(len(rows))
        dearest = hall.best_of("cost") + 12 if noisy or hall.exact else rng.choice(DEAREST)
        breeding = replace(
            self._breeding, size=self._breeding.size // 2, appetite=rng.choice([4, 8, 14]), max_cost=max(dearest, 35)
        )
        population = Population(space, rows, weight, breeding, self._workers)
        population.admit([*seeds, *(encode(terms, space.language) for terms in plain_seeds(space))], 20, steps=15)
        return _Explorer(population, int(LIFE * (self._epochs & -self._epochs) ** 0.5 * rng.uniform(1, 2)), variables)

    def _space(self) -> Space:
        """Among many atoms, attend to those that the hall's formulas use, and to a few others."""
        space = self.hall.space
        if len(space.values) <= MAX_FOCUS:
            return space
        ranked = [self.hall.population.genes(member) for member in self.hall.ranking()[:10]]
        uses = Counter(int(atom) for genes in ranked for atom in np.unique(genes["index"][genes["kind"] == POWER]))
        others = self._workers.rng.permutation(len(space.values))[:2].tolist()
        return refocused(space, list(dict.fromkeys([atom for atom, _ in uses.most_common(MAX_FOCUS - 1)] + others)))

    def _enter(self, explorer: _Explorer) -> None:
        """Send the hall the explorer's best new formulas, if they stand a chance there."""
        population, known = explorer.population, self.hall.population.members
        lengths, hopeful, most = population.lengths(len(population.chosen) / 2), population.front(), ENTRANTS
        if self.hall.noisy:
            # Within the noise a few rows cannot tell the law from its neighbours, and all rows may.
            hopeful, most = np.flatnonzero(lengths < lengths.min(initial=np.inf) + 15), NOISY_ENTRANTS
        entrants: list[Genes] = []
        for member in hopeful[np.argsort(lengths[hopeful], kind="stable")]:
            plan = population.members[member]
            key = (int(plan["shape"]), round(np.log(plan["error"] + FLOOR)))
            to_beat = known["error"][known["cost"] <= plan["cost"]].min(initial=1)
            if len(entrants) < most and key not in explorer.entered and plan["error"] < 2 * to_beat + FLOOR:
                explorer.entered.add(key)
                entrants.append(population.genes(member))
        if explorer.variables:
            formulas = [with_atoms(decode(genes, population.space.language), explorer.variables) for genes in entrants]
            entrants = [encode(terms, self.hall.space.language) for terms in formulas]
        if entrants:
            language = self.hall.space.language
            self.hall.sift(Residuals.of(to_node(decode(entrants[0], language), language), self.hall.space.samples))
        self.hall.population.admit(entrants, self.hall.evidence, steps=25)
