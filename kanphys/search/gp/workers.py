"""Run the kernel on every core. The work is cut the same way for any number of them, so results are too."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array, Indices
from kanphys.search.gp.genes import GENE, MAX_GENES, Genes
from kanphys.search.gp.kernel import Plans, breed
from kanphys.search.gp.state import Pool, Problem, new_work

# A task holds about this many children times rows: long enough to hide the call, short enough to share out.
TASK_SIZE = 4000


@dataclass(frozen=True)
class Brood:
    """Children on their way. `plans` and `genes` are complete once the `tasks` are."""

    plans: Plans
    genes: Genes
    tasks: Sequence[Future[Indices]]


@dataclass
class Workers:
    """`evaluated` and `fitted` count the formulas that were evaluated on their rows, and those that were fitted."""

    executor: ThreadPoolExecutor
    rng: np.random.Generator
    evaluated: int = 0
    fitted: int = 0

    def start(self, plans: Plans, parents: Pool, seen: NDArray[np.uint8], bars: Array, problem: Problem) -> Brood:
        genes = np.zeros((len(plans), MAX_GENES), GENE)
        size = max(TASK_SIZE // len(problem[0].target), 4)

        def work_on(part: slice, seed: int) -> Indices:
            work = new_work(*problem[:2])
            breed(plans[part], parents, genes[part], seen, bars, problem, work, seed)
            return work.counts

        parts = [slice(first, first + size) for first in range(0, len(plans), size)]
        seeds = self.rng.integers(2**31, size=len(parts)).tolist()
        return Brood(plans, genes, [self.executor.submit(work_on, *task) for task in zip(parts, seeds, strict=True)])

    def wait_for(self, brood: Brood) -> None:
        for task in brood.tasks:
            evaluated, fitted = task.result().tolist()
            self.evaluated, self.fitted = self.evaluated + evaluated, self.fitted + fitted
