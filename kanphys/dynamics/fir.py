"""Response factors, or finite impulse response (FIR) models: the target as a weighted sum of the inputs' recent values.

For walls they go back to Mitalas and Stephenson (ASHRAE Transactions 73, 1967). They are fitted by least squares.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from kanphys.arrays import rms
from kanphys.dynamics.record import OFFSET, Fitted, Record, Term, linear_formula, term_price
from kanphys.dynamics.series import SeriesLaw
from kanphys.estimate.costs import formula_cost
from kanphys.estimate.least_squares import linear_least_squares

# A longer sum could not be read back as a formula.
MAX_FACTORS = 280
MAX_SPARSE_TERMS = 6
# The longest lags that are tried.
LENGTHS = (1, 2, 4, 8, 12, 24, 48, 96)


def full_laws(record: Record, drivers: list[str], lengths: Iterable[int]) -> Iterator[Fitted]:
    """For each of `lengths`, the law with every lag of the `drivers` up to it, where the rows suffice."""
    for longest in lengths:
        terms = [OFFSET, *((name, steps) for name in drivers for steps in range(longest + 1))]
        if len(terms) <= MAX_FACTORS and _has_rows(record, longest, len(terms)):
            yield _fitted(record, terms)


def sparse_laws(record: Record, drivers: list[str], longest: int) -> Iterator[Fitted]:
    """Laws of a few lags, by orthogonal forward selection. They find a pure delay."""
    while longest and not _has_rows(record, longest, MAX_SPARSE_TERMS):
        longest //= 2
    if longest == 0:
        return
    rows = record.steps.reach >= longest
    pool = [(name, steps) for name in drivers for steps in range(longest + 1)]
    columns, residuals = record.readings(pool)[rows], record.target[rows]
    columns, residuals = columns - columns.mean(axis=0), residuals - residuals.mean()
    least = 1e-8 * np.linalg.norm(columns, axis=0) + 1e-300
    chosen: list[Term] = []
    for _ in range(MAX_SPARSE_TERMS):
        norms = np.maximum(np.linalg.norm(columns, axis=0), least)
        best = int(np.argmax(np.abs(residuals @ columns) / norms))
        direction, before = columns[:, best] / norms[best], rms(residuals)
        columns = columns - np.outer(direction, direction @ columns)
        residuals = residuals - direction * (direction @ residuals)
        if rms(residuals) * (1 + term_price(len(residuals))) >= before:
            return
        chosen.append(pool[best])
        if any(steps for _, steps in chosen):
            yield _fitted(record, [OFFSET, *sorted(chosen)])


def _has_rows(record: Record, longest: int, terms: int) -> bool:
    return bool(np.sum(record.steps.reach >= longest) >= max(3 * terms, len(record.target) / 2))


def _fitted(record: Record, terms: list[Term]) -> Fitted:
    rows = record.steps.reach >= max(steps for _, steps in terms)
    columns, target = record.readings(terms)[rows], record.target[rows]
    factors = linear_least_squares(columns, target)
    formula = linear_formula(terms, factors)
    return Fitted(SeriesLaw(formula), target - columns @ factors, formula_cost(formula), float(rows.mean()))
