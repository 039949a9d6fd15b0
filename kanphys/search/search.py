"""One search from start to end: sparse regression, jumps, the KAN beside the genetic search, and the proposals."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.clock import Clock, Progress, Stopped
from kanphys.cores import available_cores
from kanphys.estimate.poles import is_borne_out, is_regular
from kanphys.estimate.rounding import round_constants
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.search.enumeration import FEW, MANY, enumerated_formulas
from kanphys.search.gp.archive import SMOOTH, Archive
from kanphys.search.gp.compiling import load_kernel
from kanphys.search.gp.evolution import Evolution
from kanphys.search.gp.plausibility import ROUGH
from kanphys.search.gp.population import Breeding, Workers
from kanphys.search.jumps import jumps_of, relocated
from kanphys.search.kan.stage import KanStage
from kanphys.search.language import language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Proposed, Samples
from kanphys.search.parts import Part, in_variables
from kanphys.search.printing import to_node
from kanphys.search.regimes import Regimes
from kanphys.search.space import Space, hints_for, space_for
from kanphys.search.sparse import long_sums, plain_seeds, power_law, sparse_formulas, textbook_forms
from kanphys.search.sums import Sum

# The structure is sought on so many rows, and the jumps are then placed on up to so many.
SEARCH_ROWS, JUMP_ROWS = 1200, 200_000
# The deep KAN starts at one generation and is awaited at another, so that the result does not depend on its speed.
KAN_START, KAN_END = 5, 20
# From this generation on, a coarse error means that there is no short law.
LAWLESS_GENERATION = 50
# A formula then only has to predict, for which a part pays off sooner than it would be believed as a law's.
LAWLESS_COST_SHARE = 0.6
# The generations at which the residuals are scanned for jumps again, as a better formula shows smaller ones.
JUMP_GENERATIONS = (12, 40, 120)
# With so few inputs a split of the rows is tried early, as the genetic search would imitate it.
FEW_INPUTS = 2
# One regime gets a short search: the whole one goes on from what that finds.
REGIME_GENERATIONS, SHORT_PATIENCE = 12, 0.3
# At these generations each of the KAN's parts gets a search of at most so many.
PART_GENERATIONS = {KAN_END: 25, 45: 60, 110: 150, 260: 300, 600: 600}
# At these generations so many expressions are enumerated, if the residuals are smooth and so no noise.
ENUMERATIONS = {3: FEW, 30: MANY}
POLISH_ROUNDS, REPORT_EVERY = 12, 20
# Seconds kept for the choice.
RESERVE = 0.7
# With a time limit, the best formula must hold its lead this many times longer.
TIMED_PATIENCE = 2.0
# A search that is this far behind a rival law after so many generations gives up.
HOPELESS_RATIO, HOPELESS_GENERATION = 1.2, 40


def search(samples: Samples, options: FitOptions, clock: Clock, rival_rmse: float | None = None) -> Discovery:
    """Propose formulas for `samples`. The search gives up early if it stays well behind a rival law's RMSE."""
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
            return Discovery(run.proposals(samples), stopped, None if options.engine == "gp" else run.kan.picture())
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
        self.kan = KanStage(self.archive, workers, options.seed, options.device, self._is_late)
        self.regimes = Regimes(self.archive, self._solve_regime, self.kan.closer_predictions, self._is_late)
        self.archive.admit(plain_seeds(space, self.archive.shuffled_rows()))
        self.archive.collect()

    def all_stages(self, rival_rmse: float | None) -> Stopped:
        archive = self.archive
        self.clock.report(Progress("sparse regression"))
        self._regress()
        if self.options.engine == "kan+gp" and self.regimes.may_jump() and not self._is_late():
            self.kan.train_chain(archive.space.inputs)
            if self.kan.is_far_ahead():
                self.kan.read_formulas()
        if self.regimes.seek(self.kan.predictions()):
            self._confirm(sparse_formulas(archive.space, archive.shuffled_rows(), archive.knee))
        if archive.is_exact:
            self.polish(1)
        evolution = Evolution(archive, self.breeding, self.workers)
        try:
            while not (stopped := self._stopped(evolution, rival_rmse)):
                evolution.step()
                self._assist(evolution)
                if evolution.stagnation == 0 or evolution.generation % REPORT_EVERY == 1:
                    self.clock.report(Progress("genetic search", self.best()))
        finally:
            self.kan.cancel()
        return stopped

    def kan_alone(self) -> Stopped:
        self.clock.report(Progress("KAN"))
        self.kan.train_chain(self.archive.space.inputs)
        self.kan.start_the_rest()
        self.kan.wait()
        if self.kan.learned:
            self.kan.read_formulas()
        return self._is_late() or "converged"

    def polish(self, count: int) -> None:
        """Rewrite the best `count` formulas until none gets shorter."""
        self.archive.collect()
        for _ in range(POLISH_ROUNDS):
            if not self.archive.rewrite(self.archive.ranking()[:count]):
                break
            self.archive.collect()
            if self.clock.stopped(RESERVE / 2):
                break

    def best(self) -> str:
        samples = self.archive.space.samples
        return to_text(round_constants(self.archive.formula(self.archive.best()), samples.inputs, samples.target))

    def proposals(self, samples: Samples) -> list[Proposed]:
        """The archive's shortlist, with its jumps placed among all the `samples`, less those with doubtful poles."""
        archive, many = self.archive, samples.at_most(JUMP_ROWS, self.workers.rng)
        shortlist = archive.shortlist(self.regimes.textbook)
        language = relocated(archive.terms(archive.closest()), archive.space.language, many, archive.knee)
        share = LAWLESS_COST_SHARE if archive.is_lawless else 1.0
        proposed = [Proposed(to_node(terms, language), share * float(cost)) for terms, cost in shortlist]
        few = archive.space.samples.at(np.flatnonzero(~archive.left_out))
        regular = [proposal for proposal in proposed if is_regular(proposal.formula, archive.space.samples.inputs)]
        if (
            proposed[0] not in regular
            and not archive.has_pattern()
            and is_borne_out(proposed[0].formula, few.inputs, few.target)
        ):
            regular.insert(0, proposed[0])
        return [proposal for proposal in regular if np.isfinite(evaluate(proposal.formula, many.inputs)).all()]

    def _regress(self) -> None:
        """A power law gives the first idea of the noise. If sparse regression changes that much, it runs again."""
        archive = self.archive
        product = power_law(archive.space, archive.shuffled_rows())
        archive.learn_noise(to_node(product, archive.space.language))
        self._confirm([[product]])
        for _ in range(2):
            knee = archive.knee
            self._confirm(sparse_formulas(archive.space, archive.shuffled_rows(), knee))
            if knee / 10 <= archive.knee <= knee * 10:
                break

    def _assist(self, evolution: Evolution) -> None:
        """What the other methods add to the genetic search, each at its own generation."""
        archive, generation = self.archive, evolution.generation
        if generation in ENUMERATIONS:
            self._enumerate(Part(archive.space), ENUMERATIONS[generation])
        if generation == KAN_START and not archive.is_exact:
            self.kan.start_the_rest()
        if generation == KAN_END and self.kan.learned and not (archive.is_exact or self._is_late()):
            self.kan.wait()
            self.kan.read_formulas()
            self._narrow(evolution, self.kan.fewest_variables())
            self.kan.take_apart()
        if self.kan.parts and generation in PART_GENERATIONS and archive.is_imitation:
            solve = partial(self._solve_part, PART_GENERATIONS[generation])
            archive.admit_rough(self.kan.parts.sweep(solve, archive.knee, self._is_late))
        if generation == KAN_END and archive.best_of("error") > ROUGH and archive.has_pattern():
            self._confirm(long_sums(archive.space, archive.shuffled_rows(), archive.knee))
        if generation >= LAWLESS_GENERATION:
            archive.judge_lawlessness()
        if generation in JUMP_GENERATIONS:
            is_stuck = generation > KAN_END or len(archive.space.columns) <= FEW_INPUTS
            if self.regimes.seek([] if jumps_of(archive.space.language) else self.kan.predictions(), is_stuck):
                evolution.restart()

    def _narrow(self, evolution: Evolution, variables: Sequence[Sum]) -> None:
        """Pass on the KAN's `variables`, if they are fewer than the inputs: as pieces, and as a smaller problem."""
        archive, space = self.archive, self.archive.space
        if len(variables) < len(space.inputs) and not archive.is_exact:
            archive.reopen(space_for(space.samples, space.language, space.focus, hints_for(variables, space.language)))
            part = in_variables(archive.space, variables)
            batches = sparse_formulas(part.space, archive.shuffled_rows(), archive.knee)
            self._confirm(list(map(part.whole, formulas)) for formulas in batches)
            self._enumerate(part, FEW)
            evolution.narrow(part)

    def _enumerate(self, part: Part, most: int) -> None:
        archive = self.archive
        if archive.is_imitation and archive.pattern > SMOOTH and archive.space.samples.independent:
            batches = enumerated_formulas(part.space, archive.shuffled_rows(), most)
            self._confirm(list(map(part.whole, formulas)) for formulas in batches)

    def _solve_part(self, generations: int, space: Space, seeds: Sequence[Sum]) -> list[Sum]:
        archive = self._short_search(space, math.inf, generations, seeds)
        return [archive.terms(member) for member in dict.fromkeys([archive.closest(), *archive.ranking()[:5]])]

    def _solve_regime(self, space: Space) -> list[Sum]:
        """The best formula for one regime, and the best textbook form."""
        archive = self._short_search(space, self.archive.knee, REGIME_GENERATIONS)
        plain = [] if archive.is_solved else archive.fitted(textbook_forms(space, archive.shuffled_rows()))
        return [archive.terms(archive.best()), *(terms for terms, _ in plain[:1])]

    def _short_search(self, space: Space, knee: float, generations: int, seeds: Sequence[Sum] = ()) -> Archive:
        run = _Search(space, self.workers, self.options, self.clock, knee)
        run._confirm([list(seeds)])
        run._regress()
        run._enumerate(Part(space), MANY if generations > PART_GENERATIONS[KAN_END] else FEW)
        evolution = Evolution(run.archive, run.breeding, self.workers)
        while not (evolution.generation == generations or evolution.is_settled(SHORT_PATIENCE) or self._is_late()):
            evolution.step()
        run.polish(1)
        return run.archive

    def _confirm(self, batches: Iterable[list[Sum]]) -> None:
        """Admit formulas, a batch at a time, until one is exact."""
        for formulas in () if self.archive.is_exact else batches:
            self.archive.admit(formulas)
            self.archive.collect()
            if self.archive.is_exact or self._is_late():
                break

    def _stopped(self, evolution: Evolution, rival_rmse: float | None) -> Stopped | None:
        is_timed = self.clock.limit is not None
        rmse = np.sqrt(self.archive.best_of("error")) * np.std(self.archive.space.samples.target)
        is_behind = rival_rmse is not None and rmse > HOPELESS_RATIO * rival_rmse
        is_hopeless = is_behind and evolution.generation >= HOPELESS_GENERATION
        if is_hopeless or evolution.is_settled(TIMED_PATIENCE if is_timed else 1, is_timed):
            return "converged"
        has_budget = not is_timed or "generations" in self.options.model_fields_set
        is_spent = has_budget and evolution.generation >= self.options.generations
        return self._is_late() or ("budget" if is_spent else None)

    def _is_late(self) -> Stopped | None:
        return self.clock.stopped(RESERVE)
