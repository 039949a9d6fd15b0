"""One search from start to end: sparse regression, jumps, the KAN beside the genetic search, and the proposals."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock, Progress, Stopped
from kanphys.cores import available_cores
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, symbols
from kanphys.search.gp.archive import Archive
from kanphys.search.gp.compiling import load_kernel
from kanphys.search.gp.evolution import Evolution
from kanphys.search.gp.population import Breeding, Workers
from kanphys.search.jumps import relocated
from kanphys.search.kan.learning import Learned, networks, placement
from kanphys.search.kan.matching import Matcher
from kanphys.search.kan.stage import fewest_variables, network_of, readings
from kanphys.search.language import language_for
from kanphys.search.loss import soars
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Network, Proposed, Samples
from kanphys.search.poles import is_regular
from kanphys.search.printing import to_node
from kanphys.search.regimes import Regimes
from kanphys.search.rounding import round_constants
from kanphys.search.space import Space, hints_for, reduced, space_for
from kanphys.search.sparse import long_sums, plain_seeds, power_law, sparse_formulas, textbook_forms
from kanphys.search.sums import Sum, with_atoms

# The structure is sought on so many rows, and the jumps are then placed on up to so many.
SEARCH_ROWS, JUMP_ROWS = 1200, 200_000
# The deep KAN starts at one generation and is awaited at another, so that the result does not depend on its speed.
KAN_START, KAN_END = 5, 20
# A chain is a good picture of the law if its error is below this, or below twice the formula's. So many rows do.
PICTURE_ERROR, PICTURE_ROWS = 0.02, 400
# If by then this share of the variance is unexplained, there may be no short law.
LAWLESS = 0.003
# The generations at which the residuals are scanned for jumps again, as a better formula shows smaller ones.
JUMP_GENERATIONS = (12, 40, 120)
# A part of the problem, such as one regime, gets a short search: the whole one goes on from what that finds.
PART_GENERATIONS, PART_PATIENCE = 12, 0.3
# Seconds kept for the choice.
RESERVE = 0.7
# With a time limit, the best formula must hold its lead this many times longer.
TIMED_PATIENCE = 2.0
# A search that is this far behind a rival law after so many generations gives up.
HOPELESS_RATIO, HOPELESS_GENERATION = 1.2, 40


def search(samples: Samples, options: FitOptions, clock: Clock, rival_rmse: float | None = None) -> Discovery:
    """Propose formulas for `samples`. The search gives up early if it stays well behind a rival law's RMSE."""
    placement(options.device)  # which refuses a GPU that is not there
    rng = np.random.default_rng(options.seed)
    few = samples.at_most(SEARCH_ROWS, rng)
    language = language_for(few, options)
    if not language.atoms:
        return Discovery([], "converged")
    executor = ThreadPoolExecutor(options.threads or available_cores())
    try:
        with threadpool_limits(1), np.errstate(all="ignore"):
            space, workers = space_for(few, language), Workers(executor, rng)
            run = _Search(space, workers, options, load_kernel(space, clock))
            stopped = run.kan_alone() if options.engine == "kan" else run.all_stages(rival_rmse)
            run.clock.report(Progress("choosing", run.best()))
            run.polish(3)
            return Discovery(run.proposals(samples), stopped, run.network())
    finally:
        executor.shutdown(cancel_futures=True)


class _Search:
    """The stages of one search. Each leaves what it finds in the `archive`."""

    def __init__(
        self, space: Space, workers: Workers, options: FitOptions, clock: Clock, knee: float = math.inf
    ) -> None:
        self.workers, self.options, self.clock = workers, options, clock
        self.breeding = Breeding(options.population, options.crossover, options.mutation)
        self.archive = Archive(space, self.breeding, workers, knee)
        self.regimes = Regimes(self.archive, self._solve_part, lambda: clock.stopped(RESERVE))
        self._learned: list[Learned] = []
        self._reading: Node | None = None
        self._untrained: Iterator[Learned] = iter(())
        self._cancelled = Event()
        self.archive.admit(plain_seeds(space, self._rows())[:3])
        self.archive.collect()

    def all_stages(self, rival_rmse: float | None) -> Stopped:
        archive, regimes = self.archive, self.regimes
        self.clock.report(Progress("sparse regression"))
        self._regress()
        if self.options.engine == "kan+gp" and regimes.may_jump() and not self.clock.stopped(2 * RESERVE):
            self._train_chain(archive.space.inputs)
        if regimes.seek(self._predictions_of_kans()):
            self._confirm(sparse_formulas(archive.space, self._rows(), archive.knee))
        if archive.is_exact:
            self.polish(1)
        evolution = Evolution(archive, self.breeding, self.workers)
        training: Future[list[Learned]] | None = None
        try:
            while not (stopped := self._stopped(evolution, rival_rmse)):
                evolution.step()
                if evolution.generation == KAN_START and self._learned and not archive.is_exact:
                    training = self.workers.executor.submit(self._train_the_rest)
                if evolution.generation == KAN_END and training:
                    self._learned += training.result()
                    self._use_kan(evolution)
                if evolution.generation == KAN_END and archive.best_of("error") > LAWLESS and archive.has_pattern():
                    self._confirm(long_sums(archive.space, self._rows(), archive.knee))
                is_stuck = evolution.generation > KAN_END or len(archive.space.columns) <= 2
                if evolution.generation in JUMP_GENERATIONS and regimes.seek(self._predictions_of_kans(), is_stuck):
                    evolution.restart()
                if evolution.stagnation == 0 or evolution.generation % 20 == 1:
                    self.clock.report(Progress("genetic search", self.best()))
            return stopped
        finally:
            if training:
                self._cancelled.set()
                training.result()
                self._cancelled.clear()

    def kan_alone(self) -> Stopped:
        self.clock.report(Progress("KAN"))
        self._train_chain(self.archive.space.inputs)
        self._learned += self._train_the_rest()
        self._use_kan(None)
        return self.clock.stopped(RESERVE) or "converged"

    def polish(self, count: int) -> None:
        """Rewrite the best `count` formulas until none gets shorter."""
        self.archive.collect()
        for _ in range(12):
            if not self.archive.rewrite(self.archive.ranking()[:count]):
                break
            self.archive.collect()
            if self.clock.stopped(RESERVE / 2):
                break

    def best(self) -> str:
        return to_text(self._printed(self.archive.formula(self.archive.best())))

    def proposals(self, samples: Samples) -> list[Proposed]:
        """The archive's shortlist, with its jumps placed among all the `samples`, less those with doubtful poles."""
        archive, many = self.archive, samples.at_most(JUMP_ROWS, self.workers.rng)
        shortlist = archive.shortlist(self.regimes.textbook)
        language = relocated(archive.terms(archive.closest()), archive.space.language, many, archive.knee)
        proposed = [Proposed(to_node(terms, language), float(cost)) for terms, cost in shortlist]
        regular = [proposal for proposal in proposed if is_regular(proposal.formula, archive.space.samples.inputs)]
        target = archive.space.samples.target[~archive.left_out]
        if proposed[0] not in regular and not archive.has_pattern() and soars(target):
            regular.insert(0, proposed[0])
        return [proposal for proposal in regular if np.isfinite(evaluate(proposal.formula, many.inputs)).all()]

    def network(self) -> Network | None:
        """The KAN to show. If the search ended without a good one, one is trained on the best formula's inputs."""
        archive, space = self.archive, self.archive.space
        if self.options.engine == "gp" or (not self._learned and self.clock.stopped(RESERVE / 2)):
            return None
        used = symbols(archive.formula(archive.best()))
        atoms = [index for index in space.inputs if set(symbols(space.language.atoms[index].node)) <= set(used)]
        if len(self._learned) <= 1 and not self.clock.stopped(RESERVE):
            wanted = max(PICTURE_ERROR, 2 * archive.best_of("error") ** 0.5)
            self._train_chain(atoms or space.inputs, wanted / 2, PICTURE_ROWS)
            while min((one.network.error for one in self._learned), default=0) > wanted and (
                more := next(self._untrained, None)
            ):
                self._learned.append(more)
        matcher = Matcher(space.language, self.workers)
        return network_of(self._learned, self._reading, matcher, list(space.samples.inputs)) if self._learned else None

    def _printed(self, formula: Node) -> Node:
        return round_constants(formula, self.archive.space.samples.inputs, self.archive.space.samples.target)

    def _rows(self) -> Indices:
        return self.workers.rng.permutation(np.flatnonzero(~self.archive.left_out))

    def _stopped(self, evolution: Evolution, rival_rmse: float | None) -> Stopped | None:
        is_timed = self.clock.limit is not None
        rmse = np.sqrt(self.archive.best_of("error")) * np.std(self.archive.space.samples.target)
        is_behind = rival_rmse is not None and rmse > HOPELESS_RATIO * rival_rmse
        is_hopeless = is_behind and evolution.generation >= HOPELESS_GENERATION
        if is_hopeless or evolution.is_settled(TIMED_PATIENCE if is_timed else 1, is_timed):
            return "converged"
        has_budget = not is_timed or "generations" in self.options.model_fields_set
        is_spent = has_budget and evolution.generation >= self.options.generations
        return self.clock.stopped(RESERVE) or ("budget" if is_spent else None)

    def _regress(self) -> None:
        """A power law gives the first idea of the noise. If sparse regression changes that much, it runs again."""
        archive = self.archive
        product = power_law(archive.space, self._rows())
        archive.learn_noise(to_node(product, archive.space.language))
        self._confirm([[product]])
        for _ in range(2):
            knee = archive.knee
            self._confirm(sparse_formulas(archive.space, self._rows(), knee))
            if knee / 10 <= archive.knee <= knee * 10:
                break

    def _confirm(self, batches: Iterable[list[Sum]]) -> None:
        """Admit formulas, a batch at a time, until one is exact."""
        for formulas in () if self.archive.is_exact else batches:
            self.archive.admit(formulas)
            self.archive.collect()
            if self.archive.is_exact or self.clock.stopped(RESERVE):
                break

    def _train_chain(self, atoms: Sequence[int], goal: float = 0.0, rows: int | None = None) -> None:
        """Start a new series of networks on `atoms`, and train its first."""
        archive, options = self.archive, self.options

        def stop() -> bool:
            return self._cancelled.is_set() or bool(self.clock.stopped(RESERVE))

        place = placement(options.device)
        self._untrained = networks(
            archive.space, atoms, self._rows()[:rows], archive.knee, options.seed, place, stop, goal
        )
        self._learned = [first] if (first := next(self._untrained, None)) else []

    def _train_the_rest(self) -> list[Learned]:
        with np.errstate(all="ignore"):
            return list(self._untrained)

    def _use_kan(self, evolution: Evolution | None) -> None:
        """Confirm the networks' formulas, and pass on their variables: as pieces, and as a smaller problem."""
        archive = self.archive
        if not self._learned or (evolution and (archive.is_exact or self.clock.stopped(RESERVE))):
            return
        space = archive.space
        reading = archive.admit_rough(readings(self._learned, Matcher(space.language, self.workers)))
        self._reading, variables = reading and self._printed(reading), fewest_variables(self._learned)
        if evolution and not archive.is_exact and len(variables) < len(space.inputs):
            archive.reopen(space_for(space.samples, space.language, space.focus, hints_for(variables, space.language)))
            batches = sparse_formulas(reduced(space, variables), self._rows(), archive.knee)
            self._confirm([with_atoms(terms, variables) for terms in formulas] for formulas in batches)
            evolution.narrow(variables)

    def _predictions_of_kans(self) -> list[Array]:
        space = self.archive.space
        return [learned.predict(space.language, space.samples.inputs) for learned in self._learned[:2]]

    def _solve_part(self, space: Space) -> list[Sum]:
        """The best formula for a part of the problem, by a short search of its own, and the best textbook form."""
        run = _Search(space, self.workers, self.options, self.clock, self.archive.knee)
        run._regress()
        evolution = Evolution(run.archive, run.breeding, self.workers)
        while evolution.generation < PART_GENERATIONS and not evolution.is_settled(PART_PATIENCE):
            if self.clock.stopped(RESERVE):
                break
            evolution.step()
        run.polish(1)
        plain = [] if run.archive.is_solved else run.archive.fitted(textbook_forms(space, run._rows()))
        return [run.archive.terms(run.archive.best()), *(terms for terms, _ in plain[:1])]
