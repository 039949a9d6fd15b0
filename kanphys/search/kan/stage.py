"""The KAN's part in one search: when its networks train, and what they hand to the genetic search."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from itertools import chain, islice
from threading import Event

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.rounding import round_constants
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, symbols
from kanphys.search.gp.archive import Archive
from kanphys.search.gp.population import Workers
from kanphys.search.jumps import jumps_of
from kanphys.search.kan.backfitting import Backfitting, taken_apart
from kanphys.search.kan.learning import GOOD, Learned, networks, placement
from kanphys.search.kan.matching import Matcher
from kanphys.search.kan.showing import network_of, picture_error, sentences, until_accurate
from kanphys.search.outcome import Network
from kanphys.search.printing import to_node
from kanphys.search.sums import Factor, Sum, plus

# A simpler network is preferred while its error stays within this factor of the lowest.
SLACK = 2.0
# A network is far ahead of the formulas at this ratio of the errors.
FAR_AHEAD = 10.0
# Beyond this error a network cannot tell parts.
COARSE = 0.05
# A network that is only to be shown trains on so many rows.
PICTURE_ROWS = 400


class KanStage:
    """`learned` holds the networks so far: a chain first, and the others once they were asked for."""

    def __init__(self, archive: Archive, workers: Workers, seed: int, device: str, stop: Callable[[], object]) -> None:
        self._archive, self._workers, self._seed, self._place, self._stop = (
            archive,
            workers,
            seed,
            placement(device),
            stop,
        )
        self.learned: list[Learned] = []
        self._untrained: Iterator[Learned] = iter(())
        self._training: Future[list[Learned]] | None = None
        self._cancelled = Event()
        self._reading: Node | None = None
        self.parts: Backfitting | None = None

    def train_chain(self, atoms: Sequence[int], goal: float = 0.0, most_rows: int | None = None) -> None:
        """Start a new series of networks on `atoms`, and train its first."""
        archive = self._archive

        def stop() -> object:
            return self._cancelled.is_set() or self._stop()

        rows = archive.shuffled_rows()[:most_rows]
        self._untrained = networks(archive.space, atoms, rows, archive.knee, self._seed, self._place, stop, goal)
        self.learned = [first] if (first := next(self._untrained, None)) else []

    def start_the_rest(self) -> None:
        """Train the other networks beside the genetic search."""

        def train() -> list[Learned]:
            with np.errstate(all="ignore"):
                return list(self._untrained)

        self._training = self._workers.executor.submit(train) if self.learned else None

    def wait(self) -> None:
        """Add the networks in training to those `learned`."""
        training, self._training = self._training, None
        self.learned += training.result() if training else []

    def cancel(self) -> None:
        """Drop the networks in training, so that the result does not depend on how far they got."""
        training, self._training = self._training, None
        if training:
            self._cancelled.set()
            training.result()
            self._cancelled.clear()

    def predictions(self) -> list[Array]:
        """Those of the first chain and the first deep network, which see every input."""
        space = self._archive.space
        return [learned.predict(space.language, space.samples.inputs) for learned in self.learned[:2]]

    def closer_predictions(self) -> Iterator[Array]:
        """The same, but a deep network that is asked for is trained or awaited."""
        yield from (known := self.predictions())
        if len(known) == 1:
            self.wait()
            self.learned += islice(self._untrained, len(self.learned) == 1)
            yield from self.predictions()[1:]

    def is_far_ahead(self) -> bool:
        """Whether a network is good, and so much closer than any formula that its edges are worth reading now."""
        error = self._lowest_error() if self.learned else np.inf
        return error < min(GOOD, self._archive.best_of("error") ** 0.5 / FAR_AHEAD)

    def read_formulas(self) -> None:
        """Give the archive the formulas that the last two good chains spell out, or else the best chain."""
        chains, samples = [learned for learned in self.learned if learned.is_chain], self._archive.space.samples
        read = [chain for chain in chains if self._is_good(chain, GOOD)][-2:]
        matcher = Matcher(self._archive.space.language, self._workers)
        formulas = (matcher.formulas(chain) for chain in read or [min(chains, key=lambda chain: chain.network.error)])
        best = self._archive.admit_rough(terms for batch in formulas for terms in batch)
        is_defined = best is not None and np.isfinite(evaluate(best, samples.inputs)).all()
        self._reading = round_constants(best, samples.inputs, samples.target) if best and is_defined else None

    def fewest_variables(self) -> Sequence[Sum]:
        """The fewest variables that the target was seen to depend on. A poor network's gradients do not count."""
        last_round = [learned for learned in self.learned if learned.variables == self.learned[-1].variables]
        better = min(last_round, key=lambda learned: learned.network.error)
        return better.reduced if self._is_good(better, GOOD) and better.network.error < COARSE else better.variables

    def take_apart(self) -> None:
        """Keep in `parts` the way whose largest part is smallest, of those that the good networks show."""
        good = [learned for learned in self.learned if self._is_good(learned, 3 * GOOD)]
        good = sorted((one for one in good if one.network.error < COARSE), key=lambda one: one.network.error)
        good = [] if jumps_of(self._archive.space.language) else good
        ways = (way for learned in good for way in taken_apart(learned, self._archive.space, self._workers.rng))
        self.parts = min(ways, key=lambda way: (max(map(len, way.variables)), len(way.variables)), default=None)

    def picture(self) -> Network | None:
        """The most telling of the accurate networks on the best formula's inputs, which is trained now if need be."""
        archive, space = self._archive, self._archive.space
        used = set(symbols(formula := archive.formula(archive.best())))

        def belongs(terms: Sum) -> bool:
            return used.issuperset(symbols(to_node(terms, space.language)))

        def accurate() -> list[Learned]:
            good = (learned for learned in self.learned if self._is_good(learned, 3 * GOOD))
            return [learned for learned in good if all(map(belongs, learned.variables))]

        if not (len(self.learned) > 1 and accurate()) and not self._stop():
            atoms = [index for index in space.inputs if belongs((plus(Factor(index)),))]
            wanted = picture_error(archive.best_of("error") ** 0.5)
            self.train_chain(atoms or space.inputs, wanted / 2, PICTURE_ROWS)
            self.learned = until_accurate(chain(self.learned, self._untrained), wanted)
        if not self.learned:
            return None
        shown = min(
            accurate() or self.learned,
            key=lambda learned: (not learned.is_chain, len(learned.variables) == 1, len(learned.variables)),
        )
        fewest = self.fewest_variables()
        findings = list(sentences(fewest, formula, space))
        if not self.parts:
            self.take_apart()
        if self.parts and self.parts.is_news():
            findings.append(self.parts.sentence())
        match = Matcher(space.language, self._workers).close_match
        return network_of(shown, space.language, match, findings, self._reading if shown.is_chain else None, fewest)

    def _lowest_error(self) -> float:
        return min(learned.network.error for learned in self.learned)

    def _is_good(self, learned: Learned, margin: float) -> bool:
        return learned.network.error <= SLACK * self._lowest_error() + margin
