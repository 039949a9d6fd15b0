"""The one compiled entry point: from parents and plans to fitted, tidied and priced children."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array
from kanphys.formula import operators
from kanphys.search.gp import variation, vector
from kanphys.search.gp.cost import cost, find_dimensions
from kanphys.search.gp.fitting import SAVED, fit
from kanphys.search.gp.genes import MAX_GENES, POWER, TERM, Genes, chance, clone
from kanphys.search.gp.interpreter import forward
from kanphys.search.gp.jit import OPTIONS, compiled, inlined
from kanphys.search.gp.moves import KEEP, vary
from kanphys.search.gp.normal import digest, simplify
from kanphys.search.gp.reference import by_reference
from kanphys.search.gp.snapping import FLOOR, snap
from kanphys.search.gp.state import Grammar, Pool, Problem, Rows, Work

POLE_COST = 6.0

# How to make one child, and what became of it. It is tidied, for up to `rounds`, if its error gets below `bar`.
PLAN = np.dtype(
    [(name, "i8") for name in ("parent", "mate", "move", "looseness", "steps", "rounds", "length", "shape", "tried")]
    + [(name, "f8") for name in ("bar", "evidence", "tolerance", "error", "cost")]
)
Plans = NDArray[np.void]


@compiled
def _price(genes: Genes, rows: Rows, grammar: Grammar, work: Work) -> float:
    """The cost of a formula, more if a divisor changes sign among the rows. Follows `forward`."""
    find_dimensions(genes, grammar, work.vectors[SAVED])
    total = cost(genes, 0, grammar, work.vectors[SAVED])
    for k in range(1, len(genes)):
        if genes[k].kind != TERM and genes[k].value < 0:
            low, high = vector.extent(rows.values[genes[k].index] if genes[k].kind == POWER else work.base[k])
            total += POLE_COST * (low < 0 < high)
    return total


@inlined
def _settle(genes: Genes, plan: Any, rows: Rows, grammar: Grammar, work: Work) -> Genes:
    """Fit, then snap and refit for as long as the description gets shorter. Records the outcome in `plan`."""
    best, shortest, most, snapped = genes[:0], np.inf, MAX_GENES, 0
    for round in range(plan.rounds + 1):
        steps, bar = plan.steps, plan.bar if round == 0 else 4 * plan.error + FLOOR
        error = fit(genes, rows, grammar, work, steps, bar, plan.tolerance) if len(genes) else np.inf
        if error < np.inf:
            genes = simplify(genes, grammar, work.slots)
            error = forward(genes, rows, grammar, work) if len(genes) else np.inf
        price = _price(genes, rows, grammar, work) if error < np.inf else np.inf
        length = price + 0.5 * plan.evidence * np.log(error + FLOOR)
        if length < shortest + 1e-6:
            best, shortest, plan.error, plan.cost = genes, length, error, price
        elif snapped > 1:
            most = snapped // 2
            forward(best, rows, grammar, work)
        else:
            break
        if round == plan.rounds or plan.error > plan.bar or plan.error == np.inf:
            break
        genes = clone(best)
        snapped = snap(genes, plan.error, plan.evidence, most, rows, grammar, work)
        if not snapped:
            break
        genes = simplify(genes, grammar, work.slots)
    return best


def _compile(sources: int) -> Callable[..., None]:
    # numba checks only this file for changes, but it does key its cache on the closure: hence `sources`.
    @numba.njit(nogil=True, **OPTIONS)
    def breed(
        plans: Plans,
        parents: Pool,
        children: Genes,
        seen: NDArray[np.uint8],
        bars: Array,
        problem: Problem,
        scratch: Work,
        seed: int,
    ) -> None:
        """Carry out `plans`, each into its row of `children`.

        `seen` counts how often each shape was fitted before; a much-tried one is passed over.
        `bars` holds, for each whole number of nats, the error that a child of that cost should get below.
        """
        np.random.seed(seed + 0 * sources)
        rows, grammar, pieces = by_reference(problem[0]), by_reference(problem[1]), by_reference(problem[2])
        work = by_reference(scratch)
        for row in range(len(plans)):
            plan = plans[row]
            plan.error = plan.cost = np.inf
            mate = parents.genes[plan.mate][: parents.lengths[plan.mate]]
            for _ in range(3):
                genes = clone(parents.genes[plan.parent][: parents.lengths[plan.parent]])
                if plan.move != KEEP:
                    varied = vary(genes, mate, plan.move, rows, grammar, pieces, work)
                    genes = simplify(varied, grammar, work.slots)
                if len(genes) == 0:
                    continue
                find_dimensions(genes, grammar, work.vectors[SAVED])
                plan.bar = bars[int(min(cost(genes, 0, grammar, work.vectors[SAVED]), len(bars) - 1))]
                if plan.looseness >= 0:
                    genes = variation.loosen(genes, plan.looseness, grammar)
                genes = simplify(genes, grammar, work.slots)
                if len(genes) == 0:
                    continue
                plan.tried = (digest(genes, False, work.slots) >> 20) % len(seen)
                if chance(1 / (1 + float(seen[plan.tried])) ** 2):
                    genes = _settle(genes, plan, rows, grammar, work)
                    if len(genes):
                        plan.length, plan.shape = len(genes), digest(genes, False, work.slots)
                        for k in range(len(genes)):
                            children[row, k] = genes[k]
                        break

    return breed


def _fingerprint() -> int:
    driver = ("__init__.py", "coding.py", "evolution.py", "hall.py", "population.py", "shapes.py", "workers.py")
    sources = [path for path in sorted(Path(__file__).parent.glob("*.py")) if path.name not in driver]
    sources += [Path(operators.__file__)]
    text = b"".join(path.read_bytes() for path in sources)
    return int.from_bytes(hashlib.sha256(text).digest()[:4])


breed = _compile(_fingerprint())
with suppress(RuntimeError):  # With no folder that may be written, each run compiles.
    breed.enable_caching()  # type: ignore[attr-defined]
