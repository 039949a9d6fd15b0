"""The one compiled entry point: from parents and plans to varied, fitted, tidied and priced children."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array
from kanphys.formula import operators
from kanphys.search.kernel import calls, guided, variation, vector
from kanphys.search.kernel.cost import cost, find_dimensions, fitted_cost, is_implausible
from kanphys.search.kernel.fitting import EXACT, SAVED, fit, snap
from kanphys.search.kernel.genes import MAX_GENES, TERM, Genes, chance, clone, random_gene
from kanphys.search.kernel.guided import FORMER, project
from kanphys.search.kernel.interpreter import backward, forward
from kanphys.search.kernel.jit import allocating, by_reference, compiled, entry_point
from kanphys.search.kernel.normal import digest, simplify
from kanphys.search.kernel.state import Grammar, Pieces, Pool, Problem, Rows, Workspace

# The kinds of child.
KEEP, CROSS, ADD_TERM, ADD_FACTOR, ADD_BINOMIAL, SHIFT, ADD_CALL = range(7)
WRAP, RESHAPE, MEAN, CHANGE, PRUNE, MULTIPLY = range(7, 13)

# How to make one child, and what became of it. It is tidied, for up to `rounds`, if its error gets below `cutoff`.
# `shape` is a hash of its form without the fitted numbers, and `tried` a short one of the form that it was born with.
PLAN = np.dtype(
    [(name, "i8") for name in ("parent", "mate", "move", "looseness", "steps", "rounds")]
    + [(name, "f8") for name in ("cutoff", "effective_rows", "tolerance", "error", "cost")]
    + [(name, "i8") for name in ("length", "shape", "tried", "implausible")]
)
Plans = NDArray[np.void]


@allocating
def vary(genes: Genes, mate: Genes, move: int, rows: Rows, grammar: Grammar, pieces: Pieces, work: Workspace) -> Genes:
    """Make `move` at a random term, or at a whole sum put in brackets. No genes means that it did not apply."""
    at = random_gene(genes, TERM)
    borrowed = calls.borrow(mate, rows, grammar, work) if move == ADD_CALL else mate
    if move != ADD_TERM and move < CHANGE and len(genes) + 2 <= MAX_GENES and chance(0.25):
        genes, at = variation.enclose(genes, at)
    if forward(genes, rows, grammar, work) == np.inf:
        return genes[:0]
    vector.scale(work.value[at], 1.0, work.spare[FORMER])
    basis, siblings = 0, _count_terms(genes, genes[at].depth)
    if ADD_TERM <= move <= ADD_CALL:
        backward(genes, rows, grammar, work)
        basis = project(genes, rows, work)
    if move == ADD_TERM:
        return guided.add_term(genes, at, basis, rows, pieces, work)
    if move == SHIFT:
        return guided.shift_atom(genes, basis, rows, pieces, work)
    if move == MEAN:
        return variation.change_mean(genes, at)
    if move == MULTIPLY:
        return variation.multiply_out(genes, at)
    depth = genes[at].depth
    if move == CROSS:
        genes = variation.cross(genes, at, mate)
    elif move == ADD_FACTOR:
        genes = guided.add_factor(genes, at, basis, pieces, work)
    elif move == ADD_BINOMIAL:
        genes = guided.add_binomial(genes, at, basis, grammar, pieces, work)
    elif move == ADD_CALL:
        genes = calls.add_call(genes, at, borrowed, basis, grammar, pieces, work)
    elif move == WRAP:
        genes = calls.wrap(genes, at, rows, grammar, work)
    elif move == RESHAPE:
        genes = calls.reshape(genes, at, grammar, work)
    elif move == CHANGE:
        genes = variation.change_factor(genes, at, grammar, pieces)
    else:
        genes = variation.prune(genes, at)
    if depth > 1 and at < len(genes) <= MAX_GENES and _count_terms(genes, depth) == siblings and chance(0.7):
        _restore_size(genes, at, rows, grammar, work)
    return genes


@compiled
def _count_terms(genes: Genes, depth: int) -> int:
    count = 0
    for gene in genes:
        count += gene.depth == depth
    return count


@allocating
def _restore_size(genes: Genes, at: int, rows: Rows, grammar: Grammar, work: Workspace) -> None:
    """Rescale a changed term to its former size, so that the functions around it see what they saw before."""
    forward(genes, rows, grammar, work)
    former, now = work.spare[FORMER], work.value[at]
    ratio = np.sqrt(vector.dot(former, former) / vector.dot(now, now))
    if 0 < ratio < np.inf:
        genes[at].value *= ratio if vector.dot(former, now) >= 0 else -ratio
        genes[at].free = True


@allocating
def _settle(genes: Genes, plan: Any, rows: Rows, grammar: Grammar, work: Workspace) -> Genes:
    """Fit, then snap and refit for as long as the description gets shorter. Records the outcome in `plan`."""
    best, shortest, most, snapped = genes[:0], np.inf, MAX_GENES, 0
    for round in range(plan.rounds + 1):
        steps, cutoff = plan.steps, plan.cutoff if round == 0 else 4 * plan.error + EXACT
        error = fit(genes, rows, grammar, work, steps, cutoff, plan.tolerance) if len(genes) else np.inf
        if error < np.inf:
            genes = simplify(genes, grammar, work.slots)
            error = forward(genes, rows, grammar, work) if len(genes) else np.inf
        price = fitted_cost(genes, rows, grammar, work, work.vectors[SAVED]) if error < np.inf else np.inf
        length = price + 0.5 * plan.effective_rows * np.log(error + EXACT)
        if length < shortest + 1e-6:
            best, shortest, plan.error, plan.cost = genes, length, error, price
            plan.implausible = error < np.inf and is_implausible(genes, grammar, work)
        elif snapped > 1:
            most = snapped // 2
            forward(best, rows, grammar, work)
        else:
            break
        if round == plan.rounds or plan.error > plan.cutoff or plan.error == np.inf:
            break
        genes = clone(best)
        snapped = snap(genes, plan.error, plan.effective_rows, most, rows, grammar, work)
        if not snapped:
            break
        genes = simplify(genes, grammar, work.slots)
    return best


def _compile(sources: int) -> Callable[..., None]:
    # numba checks only this file for changes, but it does key its cache on the closure: hence `sources`.
    @entry_point
    def breed(
        plans: Plans,
        parents: Pool,
        children: Genes,
        seen: NDArray[np.uint8],
        cutoffs: Array,
        problem: Problem,
        scratch: Workspace,
        seed: int,
    ) -> None:
        """Carry out `plans`, each into its row of `children`.

        `seen` counts how often each shape was fitted before; a much-tried one is passed over.
        `cutoffs` holds, for each whole number of nats, the error that a child of that cost should get below.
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
                plan.cutoff = cutoffs[int(min(cost(genes, 0, grammar, work.vectors[SAVED]), len(cutoffs) - 1))]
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
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(operators.__file__)]
    text = b"".join(path.read_bytes() for path in sources)
    return int.from_bytes(hashlib.sha256(text).digest()[:4])


breed = _compile(_fingerprint())
with suppress(RuntimeError):  # With no folder that may be written, each run compiles.
    breed.enable_caching()  # type: ignore[attr-defined]
