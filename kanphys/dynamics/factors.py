"""Response factors: the target as a weighted sum of the inputs' recent values."""

from collections.abc import Iterator

import numpy as np

from kanphys.dynamics.record import OFFSET, Draft, Printed, Record, Term, linear_formula, rms, solve, term_price
from kanphys.estimate.uncertainty import uncertainty_from
from kanphys.formula.tree import constant, constants, symbol, total
from kanphys.search.rounding import round_constants

# A longer sum could not be read back as a formula.
MAX_FACTORS = 280
MAX_SPARSE_TERMS = 6
LADDER = (1, 2, 4, 8, 12, 24, 48, 96)


def full_laws(record: Record, drivers: list[str], lengths: tuple[int, ...]) -> Iterator[Draft]:
    """For each of `lengths`, the law with every lag of the `drivers` up to it, where the rows suffice."""
    for longest in lengths:
        terms = [OFFSET, *((name, steps) for name in drivers for steps in range(longest + 1))]
        if len(terms) <= MAX_FACTORS and _has_rows(record, longest, len(terms)):
            yield _draft(record, terms)


def sparse_laws(record: Record, drivers: list[str], longest: int) -> Iterator[Draft]:
    """Laws of a few lags, by forward selection. They find a pure delay."""
    while longest and not _has_rows(record, longest, MAX_SPARSE_TERMS):
        longest //= 2
    if longest == 0:
        return
    rows = record.steps.reach >= longest
    pool = [(name, steps) for name in drivers for steps in range(longest + 1)]
    columns, left = record.readings(pool)[rows], record.target[rows]
    columns, left = columns - columns.mean(axis=0), left - left.mean()
    least = 1e-8 * np.linalg.norm(columns, axis=0) + 1e-300
    chosen: list[Term] = []
    for _ in range(MAX_SPARSE_TERMS):
        sizes = np.maximum(np.linalg.norm(columns, axis=0), least)
        best = int(np.argmax(np.abs(left @ columns) / sizes))
        direction, before = columns[:, best] / sizes[best], rms(left)
        columns, left = columns - np.outer(direction, direction @ columns), left - direction * (direction @ left)
        if rms(left) * (1 + term_price(len(left))) >= before:
            return
        chosen.append(pool[best])
        if any(steps for _, steps in chosen):
            yield _draft(record, [OFFSET, *sorted(chosen)])


def _has_rows(record: Record, longest: int, terms: int) -> bool:
    return bool(np.sum(record.steps.reach >= longest) >= max(3 * terms, len(record.target) / 2))


def _draft(record: Record, terms: list[Term]) -> Draft:
    rows = record.steps.reach >= max(steps for _, steps in terms)
    columns, target = record.readings(terms)[rows], record.target[rows]
    factors = solve(columns, target)
    residuals = target - columns @ factors

    def finish() -> Printed:
        # As a static law in one symbol per term, it is rounded like any other.
        named = {str(index): column for index, column in enumerate(columns.T)}
        plain = total(constant(factor) * symbol(name) for name, factor in zip(named, factors, strict=True))
        rounded = np.array(constants(round_constants(plain, named, target)))
        return Printed(
            linear_formula(terms, rounded), uncertainty_from(residuals, columns, independent=False).covariance
        )

    on_record = (lambda whole: _draft(whole, terms)) if record.is_part else None
    return Draft(linear_formula(terms, factors), residuals, finish, float(rows.mean()), on_record=on_record)
