"""A transfer function without the terms that do not pay for themselves."""

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.record import solve, term_price
from kanphys.dynamics.transfer import Transfer, covariance_of, fit_transfer, refined
from kanphys.estimate.least_squares import triangular
from kanphys.estimate.length import ERROR_FLOOR, effective_rows
from kanphys.estimate.verdict import EXACT

# Terms stay if weights as large as theirs would arise by chance less often than this.
CHANCE = 1e-3


def pruned(fitted: Transfer) -> Transfer | None:
    """None if all terms pay. One that adds little but is clearly there stays: the others would make up for it."""
    record, count = fitted.record, len(fitted.terms)
    target, covariance = record.target[fitted.rows], covariance_of(fitted)[-count:, -count:]
    # Terms that others can replace without loss go in any case.
    lossless = max(EXACT * float(target.std()), fitted.error * (1 + 1 / len(target)))
    rounds = _ever_fewer(fitted.responses[fitted.rows], target, count, ERROR_FLOOR * float(target.std()))
    for kept, error in reversed(rounds):
        dropped = [index for index in range(count) if index not in kept]
        if error <= lossless or _may_be_zero(fitted.weights[dropped], covariance[np.ix_(dropped, dropped)]):
            terms = [fitted.terms[index] for index in kept if index < count]
            shorter = fit_transfer(record, terms, fitted.feedback) if any(name for name, _ in terms) else None
            return shorter and refined(shorter)
    return None


def _may_be_zero(weights: Array, covariance: Array) -> bool:
    """Wald's test."""
    from scipy.special import chdtrc

    with np.errstate(all="ignore"):
        errors = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
        scores, correlation = weights / errors, np.nan_to_num(covariance / np.outer(errors, errors))
        return bool(chdtrc(len(weights), abs(scores @ solve(correlation, scores))) > CHANCE)


def _ever_fewer(columns: Array, target: Array, optional: int, floor: float) -> list[tuple[list[int], float]]:
    """The indices of `columns`, and their error, after each round of backward elimination among the first `optional`.

    An error below `floor` counts as none.
    """
    rows = effective_rows(target - columns @ solve(columns, target))
    factor = triangular(columns, target)

    def error(kept: list[int]) -> float:
        left = factor[:, -1] - factor[:, kept] @ solve(factor[:, kept], factor[:, -1])
        return max(float(np.linalg.norm(left)) / np.sqrt(len(target)), floor)

    kept, rounds = list(range(columns.shape[1])), []
    while len(droppable := [index for index in kept if index < optional]) > 1:
        fewer = min(([index for index in kept if index != dropped] for dropped in droppable), key=error)
        if error(fewer) > error(kept) * (1 + term_price(rows)):
            break
        kept = fewer
        rounds.append((kept, error(kept)))
    return rounds
