"""The generations of the genetic search. Two short-lived islands explore on few rows, and feed the archive."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.search.gp.archive import Archive
from kanphys.search.gp.coding import atoms_of, decode, encode
from kanphys.search.gp.population import Breeding, Population, Workers
from kanphys.search.kernel.fitting import EXACT
from kanphys.search.kernel.genes import Genes
from kanphys.search.parts import Part, left_by, splits_of
from kanphys.search.printing import to_node
from kanphys.search.space import MAX_FOCUS, Space, refocused
from kanphys.search.sparse import plain_seeds, sparse_formulas

# The archive's share of a generation's work, and the rows that the islands' shares are reckoned on.
ARCHIVE_SHARE, NOISY_ARCHIVE_SHARE = 0.12, 0.35
USUAL_ROWS = 64
# The formulas that an island sends in a generation. Under noise, any within `NOISY_MARGIN` nats of its best may go.
MIGRANTS, NOISY_MIGRANTS, NOISY_MARGIN = 3, 8, 15
# A new island draws its number of rows, its limit on cost and its selection pressure from these. Noise needs more rows.
FEW_ROWS, NOISY_ROWS = (40, 64, 96), (96, 128, 256)
MAX_COSTS, PRESSURES = (35, 42, 50, 60, 75, 100), (4, 8, 14)
# Where no short law is left to find, long formulas gain a little at a time, which only many rows can see.
LAWLESS_ROWS, LAWLESS_PRESSURES = (512,), (100, 300)
# Once the residuals are noise or nothing, only formulas within so many nats of the best one's cost are of interest.
COST_MARGIN = 12
# An island's shortest life [generations]. Every second lives longer, every fourth longer still, and so on.
LIFE = 18
# Variety among the islands. The shares that work on what a split leaves; in the KAN's variables, for the first and the
# second island; from the archive's leaders; and on positive rows only.
SPLIT_SHARE, NARROWED_SHARES, SEEDED_SHARE, POSITIVE_SHARE = 0.25, (0.2, 0.85), 0.35, 0.4
# The shares that take the archive's knee. Of the rest, those with a relative loss, and of these, those by a knee.
OWN_KNEE_SHARE, NOISY_OWN_KNEE_SHARE, RELATIVE_SHARE, STABILISED_SHARE = 0.4, 0.85, 0.6, 0.5
# A change of so many nats in the best description is progress.
PROGRESS = 1.5
# The wait for a shorter formula grows with the best one's cost, as ((cost - free) / step) ** power generations.
# Under noise a long formula is often an imitation, so there it grows faster.
EXACT_WAIT, NOISY_WAIT = (22, 7, 2), (12, 5.2, 3)
# With a sure pattern left it is so many generations.
PATTERN_WAIT = 150
# Under noise it is at least so many, longer the less the formula explains, and at most so many for each row.
LEAST_WAIT, UNEXPLAINED_WAIT, WAIT_PER_ROW = 4, 40, 2


@dataclass
class _Island:
    """A population with `life` generations left. It may work on a `part` of the law alone."""

    population: Population
    life: int
    part: Part | None
    sent: set[tuple[int, int]] = field(default_factory=set)


class Evolution:
    """`stagnation` counts the generations since the archive's best formula last gained much."""

    def __init__(self, archive: Archive, breeding: Breeding, workers: Workers) -> None:
        self.archive, self._breeding, self._workers = archive, breeding, workers
        self.generation = self.stagnation = self._epochs = 0
        self._record = (np.inf, 1.0)
        self._leaders: set[tuple[float, float]] = set()
        self._narrowed: Part | None = None
        self._islands = [self._island(archive.leaders()), self._island([])]

    def step(self) -> None:
        """One generation. While one population is sorted here, the cores are busy with the others' children."""
        archive = self.archive
        share = NOISY_ARCHIVE_SHARE if archive.is_noise else ARCHIVE_SHARE
        for place, island in enumerate(self._islands):
            island.population.collect()
            self._migrate(island)
            island.life -= 1
            if island.life <= 0 or archive.left_out[island.population.rows].sum() > island.life % 4:
                self._islands[place] = self._successor(place)
            else:
                rows = len(island.population.rows)
                island.population.breed(self._children((1 - share) / 2, math.sqrt(rows * USUAL_ROWS)), rows)
        archive.collect()
        self._note_progress()
        if self.stagnation == 2 or archive.is_exact:
            archive.rewrite(archive.ranking()[:1])
        archive.population.breed(self._children(share, len(archive.population.rows) * 0.6), archive.effective_rows)
        self.generation += 1

    def narrow(self, part: Part) -> None:
        """From now on, let some islands search in the fewer variables of `part` alone."""
        self._narrowed = part
        self._islands[1] = self._island([], self._narrowed)

    def restart(self) -> None:
        """Let an island start from the archive as it is now."""
        self._islands[0] = self._island(self.archive.leaders())

    def is_settled(self, patience: float, is_tireless: bool = False) -> bool:
        """Whether nothing is left to gain: the residuals are noise, and a shorter formula has had its chance.

        While the residuals keep a pattern, a search that `is_tireless` goes on, and any other waits longer.
        """
        archive = self.archive
        free, step, power = EXACT_WAIT if archive.is_solved else NOISY_WAIT
        wait = (max(archive.best_of("cost") - free, 0) / step) ** power
        if archive.is_solved:
            return self.stagnation >= patience * wait
        # In a series a pattern may be drift, which no formula explains.
        if archive.has_pattern(surely=True) and archive.space.samples.independent:
            return not is_tireless and self.stagnation >= PATTERN_WAIT
        wait += LEAST_WAIT + UNEXPLAINED_WAIT * archive.best_of("error") ** 0.5
        wait = 2 * wait + 2 * LIFE if archive.has_pattern() else wait
        # A few rows allow only short formulas, which are soon all tried.
        return self.stagnation >= patience * min(wait, WAIT_PER_ROW * len(archive.left_out))

    def _chance(self, probability: float) -> bool:
        return bool(self._workers.rng.random() < probability)

    def _children(self, share: float, rows: float) -> int:
        return max(round(share * self._breeding.size * min(USUAL_ROWS / rows, 1)), 2)

    def _note_progress(self) -> None:
        cost, error = self.archive.best_of("cost"), max(self.archive.best_of("error"), EXACT)
        gain = self._record[0] - cost + 0.5 * self.archive.effective_rows * np.log(self._record[1] / error)
        if self.archive.is_exact and self._record[1] > EXACT:
            self.restart()
        # As the rows' effective number changes, former leaders take turns, which is no progress.
        leader = (self.archive.best_of("shape"), round(math.log(error), 1))
        self.stagnation = 0 if abs(gain) > PROGRESS and leader not in self._leaders else self.stagnation + 1
        self._leaders.add(leader)
        self._record = (cost, error) if self.stagnation == 0 else self._record

    def _successor(self, place: int) -> _Island:
        archive = self.archive
        if archive.is_imitation and self._chance(SPLIT_SHARE):
            splits = [split for split in splits_of(archive.terms(archive.closest())) if self._is_smooth(split.atoms)]
            if splits and (
                part := left_by(splits[self._workers.rng.integers(len(splits))], archive.space, archive.knee)
            ):
                rows = archive.shuffled_rows()
                seeds = (terms for batch in sparse_formulas(part.space, rows, math.inf) for terms in batch)
                return self._island([encode(terms, part.space.language) for terms in seeds], part)
        if self._narrowed and self._chance(NARROWED_SHARES[place]):
            return self._island([], self._narrowed)
        return self._island(archive.leaders() if self._chance(SEEDED_SHARE) else [])

    def _is_smooth(self, atoms: Sequence[int]) -> bool:
        return not any(self.archive.space.language.atoms[atom].jump for atom in atoms)

    def _island(self, seeds: Sequence[Genes], part: Part | None = None) -> _Island:
        """A new island, with its own rows, loss, limit on cost, selection pressure and length of life."""
        rng, archive = self._workers.rng, self.archive
        self._epochs += 1
        space = part.space if part else self._space()
        rows = self._rows(space)
        is_done = archive.is_noise or archive.is_exact
        max_cost = max(archive.best_of("cost") + COST_MARGIN if is_done else rng.choice(MAX_COSTS), MAX_COSTS[0])
        pressure = rng.choice(PRESSURES)
        if archive.is_lawless:
            max_cost, pressure = self._breeding.max_cost, rng.choice(LAWLESS_PRESSURES)
        breeding = replace(self._breeding, size=self._breeding.size // 2, pressure=pressure, max_cost=max_cost)
        weight, knee = self._loss(space, rows)
        population = Population(space, rows, weight, breeding, self._workers, knee)
        plain = (encode(terms, space.language) for terms in plain_seeds(space, rows))
        population.admit([*seeds, *plain], 20, steps=15)
        return _Island(population, int(LIFE * (self._epochs & -self._epochs) ** 0.5 * rng.uniform(1, 2)), part)

    def _rows(self, space: Space) -> Indices:
        """A few rows at random. Only a positive atom's exponent can be fitted, so at times only rows where all are."""
        rng = self._workers.rng
        count = rng.choice(
            LAWLESS_ROWS if self.archive.is_lawless else NOISY_ROWS if self.archive.is_noise else FEW_ROWS
        )
        rows = self.archive.shuffled_rows()
        if self._chance(POSITIVE_SHARE):
            for values in rng.permutation(space.values[space.inputs]):
                positive = rows[values[rows] >= 0]
                rows = positive if len(positive) >= FEW_ROWS[1] and space.is_wide(values) else rows
        return rows[:count]

    def _loss(self, space: Space, rows: Indices) -> tuple[Array, float]:
        """The archive's own weights and knee, or others: the misfit of a formula is not the noise of the data."""
        archive, sizes = self.archive, np.abs(space.samples.target[rows])
        if space.samples.sigma is not None:
            return space.weights[rows], math.inf
        if archive.is_lawless or (
            archive.knee < math.inf and self._chance(NOISY_OWN_KNEE_SHARE if archive.is_noise else OWN_KNEE_SHARE)
        ):
            return space.weights[rows], archive.knee
        # Residuals relative to the target's size let its small values speak too, down to where noise drowns them.
        knee = np.median(sizes) * self._workers.rng.choice([0.1, 1])
        if archive.is_noise and archive.knee == math.inf:
            knee += 20 * np.sqrt(archive.best_of("error")) * sizes.std()
        if not (knee > 0 and self._chance(RELATIVE_SHARE)):
            return space.weights[rows], math.inf
        return (space.weights[rows], knee) if self._chance(STABILISED_SHARE) else (1 / np.hypot(sizes, knee), math.inf)

    def _space(self) -> Space:
        """Among many atoms, attend to those that the archive's formulas use, and to a few others."""
        space = self.archive.space
        smooth = sum(atom.jump is None for atom in space.language.atoms)
        if smooth <= MAX_FOCUS:
            return space
        ranked = [self.archive.population.genes(member) for member in self.archive.ranking()[:10]]
        used = (int(atom) for genes in ranked for atom in np.unique(atoms_of(genes)))
        favourites = [atom for atom, _ in Counter(atom for atom in used if atom < smooth).most_common(MAX_FOCUS - 1)]
        return refocused(space, list(dict.fromkeys(favourites + self._workers.rng.permutation(smooth)[:2].tolist())))

    def _migrate(self, island: _Island) -> None:
        """Send the archive the island's best new formulas, if they stand a chance there."""
        archive, population, known = self.archive, island.population, self.archive.population.members
        lengths, hopeful, most = population.lengths(len(population.rows) / 2), population.front(), MIGRANTS
        if archive.is_noise:
            # Within the noise a few rows cannot tell the law from its neighbours, and all rows may.
            hopeful, most = np.flatnonzero(lengths < lengths.min(initial=np.inf) + NOISY_MARGIN), NOISY_MIGRANTS
        migrants: list[Genes] = []
        is_remainder = population.space.samples is not archive.space.samples
        for member in hopeful[np.argsort(lengths[hopeful], kind="stable")]:
            plan = population.members[member]
            key = (int(plan["shape"]), round(np.log(plan["error"] + EXACT)))
            to_beat = 1 if is_remainder else known["error"][known["cost"] <= plan["cost"]].min(initial=1)
            if len(migrants) < most and key not in island.sent and plan["error"] < 2 * to_beat + EXACT:
                island.sent.add(key)
                migrants.append(population.genes(member))
        language = archive.space.language
        if island.part:
            formulas = [island.part.whole(decode(genes, population.space.language)) for genes in migrants]
            migrants = [encode(terms, language) for terms in formulas]
        # The archive may have given up a jump since the island was founded.
        migrants = [genes for genes in migrants if atoms_of(genes).max(initial=0) < len(language.atoms)]
        if migrants:
            archive.learn_noise(to_node(decode(migrants[0], language), language))
        archive.population.admit(migrants, archive.effective_rows, steps=25)
