"""The search for a static law: cheap exact answers, then the KAN beside the genetic search, then the choice."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.arrays import Indices
from kanphys.clock import Clock, Progress, Stopped
from kanphys.cores import available_cores
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node
from kanphys.search.choice import choose, constant_law, spread_over
from kanphys.search.compiling import load_kernel
from kanphys.search.gp.evolution import Evolution, plain_seeds
from kanphys.search.gp.hall import Hall
from kanphys.search.gp.population import Breeding
from kanphys.search.gp.workers import Workers
from kanphys.search.language import language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Candidate, Discovery, Network, Samples
from kanphys.search.pieces import hints_for
from kanphys.search.rounding import round_constants
from kanphys.search.space import reduced, space_for
from kanphys.search.sparse import sparse_formulas
from kanphys.search.sums import Sum, with_atoms

if TYPE_CHECKING:
    from kanphys.search.kan.learning import Learned

SEARCH_ROWS = 1200
# The KAN's findings are awaited at this generation, so that the result does not depend on how fast it trained.
KAN_GENERATION = 20
# Seconds kept for the choice, and those that the KAN stage needs to be worth starting.
RESERVE, KAN_SECONDS = 0.7, 2.5
# With a time limit, the best formula must hold its lead this many times longer.
TIMED_PATIENCE = 2.5


def search(samples: Samples, options: FitOptions, clock: Clock, rival: Candidate | None = None) -> Discovery:
    """Find the front of formulas for `samples`. The search gives up early if it stays well behind a `rival`."""
    if options.device == "cuda":
        from kanphys.nets.device import device_named

        device_named(options.device)
    rng = np.random.default_rng(options.seed)
    few = spread_over(samples, SEARCH_ROWS, rng)
    language = language_for(few, options)
    if not language.atoms:
        only = constant_law(samples)
        return Discovery([only], only, "converged")
    executor = ThreadPoolExecutor(options.threads or available_cores())
    try:
        with threadpool_limits(1), np.errstate(all="ignore"):
            breeding = Breeding(options.population, options.crossover, options.mutation)
            workers = Workers(executor, rng)
            hall = Hall(space_for(few, language), breeding, workers)
            run = _Run(hall, workers, options, load_kernel(hall, clock))
            stopped = run.kan_alone() if options.engine == "kan" else run.all_stages(breeding, rival)
            run.clock.report(Progress("choosing", run.best()))
            run.polish(3)
            front, chosen, outliers = choose(hall, samples, rng)
    finally:
        executor.shutdown(cancel_futures=True)
    return Discovery(front, chosen, stopped, run.network, outliers)


@dataclass
class _Run:
    """The stages of one search. Each leaves what it finds in the `hall`."""

    hall: Hall
    workers: Workers
    options: FitOptions
    clock: Clock
    network: Network | None = None

    def all_stages(self, breeding: Breeding, rival: Candidate | None) -> Stopped:
        hall, options = self.hall, self.options
        self.clock.report(Progress("sparse regression"))
        self._try([plain_seeds(hall.space)])
        self._try(sparse_formulas(hall.space, self._rows()))
        learning = None
        if hall.exact:
            self.polish(1)
        elif options.engine == "kan+gp" and not self.clock.stopped(KAN_SECONDS):
            learning = self._start_kan()
        evolution = Evolution(hall, breeding, self.workers)
        while True:
            stopped = self._stopped(evolution, rival)
            if learning and (stopped or evolution.generation == KAN_GENERATION):
                self._use_kan(learning, evolution.narrow)
                learning = None
            elif stopped:
                return stopped
            else:
                evolution.step()
                if evolution.quiet == 0 or evolution.generation % 20 == 1:
                    self.clock.report(Progress("KAN and genetic search" if learning else "genetic search", self.best()))

    def kan_alone(self) -> Stopped:
        self.clock.report(Progress("KAN"))
        self._use_kan(self._start_kan(), None)
        return self.clock.stopped(RESERVE) or "converged"

    def polish(self, count: int) -> None:
        """Rewrite the best `count` formulas until none gets shorter."""
        self.hall.collect()
        for _ in range(12):
            if not self.hall.rewrite(self.hall.ranking()[:count]):
                break
            self.hall.collect()
            if self.clock.stopped(RESERVE / 2):
                break

    def best(self) -> str:
        return to_text(self._printed(self.hall.formula(self.hall.ranking()[0])))

    def _printed(self, formula: Node) -> Node:
        return round_constants(formula, self.hall.space.samples.inputs, self.hall.space.samples.target)

    def _rows(self) -> Indices:
        return self.workers.rng.permutation(np.flatnonzero(~self.hall.left_out))

    def _try(self, batches: Iterable[list[Sum]]) -> None:
        """Confirm formulas, a batch at a time, until one is exact."""
        for formulas in () if self.hall.exact else batches:
            self.hall.admit(formulas)
            self.hall.collect()
            if self.hall.exact or self.clock.stopped(RESERVE):
                break

    def _stopped(self, evolution: Evolution, rival: Candidate | None) -> Stopped | None:
        timed = self.clock.limit is not None
        error = np.sqrt(self.hall.best_of("error")) * np.std(self.hall.space.samples.target)
        hopeless = rival is not None and error > 1.2 * rival.rmse and evolution.generation >= 40
        if hopeless or evolution.settled(TIMED_PATIENCE if timed else 1):
            return "converged"
        chosen_budget = not timed or "generations" in self.options.model_fields_set
        spent = chosen_budget and evolution.generation >= self.options.generations
        return self.clock.stopped(RESERVE) or ("budget" if spent else None)

    def _start_kan(self) -> "Future[list[Learned]]":
        space, rows, options, clock = self.hall.space, self._rows(), self.options, self.clock

        def train() -> "list[Learned]":
            from kanphys.search.kan.learning import learn

            return learn(space, rows, options.seed, options.device, lambda: clock.stopped(2 * RESERVE))

        return self.workers.executor.submit(train)

    def _use_kan(self, learning: "Future[list[Learned]]", narrow: Callable[[list[Sum]], None] | None) -> None:
        """Confirm the networks' formulas, and pass on their variables: as pieces, and as a smaller problem."""
        networks = learning.result()
        if not networks or (narrow and self.clock.stopped(RESERVE)):
            return
        from kanphys.search.kan.matching import Matcher
        from kanphys.search.kan.stage import findings, network_of

        hall, space = self.hall, self.hall.space
        matcher = Matcher(space.language, self.workers)
        found = findings(networks, matcher)
        formula = hall.enter(found.formulas)
        self.network = network_of(found, formula and self._printed(formula), matcher, list(space.samples.inputs))
        if narrow and not hall.exact and len(found.variables) < len(space.inputs):
            variables = list(found.variables)
            hall.reopen(space_for(space.samples, space.language, space.focus, hints_for(variables, space.language)))
            batches = sparse_formulas(reduced(space, variables), self._rows())
            self._try([with_atoms(terms, variables) for terms in formulas] for formulas in batches)
            narrow(variables)
