"""One word for how far a formula can be trusted."""

import math
from collections.abc import Iterable

import numpy as np

from kanphys.arrays import Array
from kanphys.tasks.fit.result import Verdict

# Errors below this share of the target's spread come from printing the constants.
EXACT = 2e-5
USEFUL_R2 = 0.8
PATTERN_ROWS = 5000


def judge(measured: Array, errors: Array, held_measured: Array, held_errors: Array, patterned: bool) -> Verdict:
    """The verdict on a formula with `errors` on the training rows and `held_errors` on the held-out ones."""
    spread, error = float(np.std(measured)), _rms(errors)
    held = _rms(held_errors) if len(held_errors) else error
    if max(error, held) <= EXACT * spread:
        return "exact"
    if error >= spread:
        return "no-law"
    # A few rows scatter more, and a narrow stretch of them has a poor R² even where the formula holds.
    grew = held > error * (1.5 + 3 / math.sqrt(len(held_errors) or 1))
    held_spread = float(np.std(held_measured)) if len(held_errors) >= 10 else math.nan
    worse_than_mean = held > held_spread and held > 1.2 * min(error, held_spread)
    still_useful = held < 3 * error and held < math.sqrt(1 - USEFUL_R2) * held_spread
    slipped = grew and held > 0.1 * spread
    if not math.isfinite(held) or (slipped and not still_useful) or (worse_than_mean and held > 0.3 * spread):
        return "fails-held-out"
    return "approximate" if patterned or slipped or (grew and held > 5 * error) else "good"


def has_pattern(errors: Array, orders: Iterable[Array]) -> bool:
    """Whether neighbouring `errors` resemble each other, in the table's order or sorted by any of `orders`.

    An offset that they all share is a pattern, too.
    """
    if abs(np.mean(errors)) > max(4 / math.sqrt(len(errors)), 0.3) * np.std(errors):
        return True
    rows = slice(None, None, math.ceil(len(errors) / PATTERN_ROWS))
    # Ranks, so that a few large errors neither fake a pattern nor hide one.
    ranks = np.argsort(np.argsort(errors[rows], kind="stable")) - (len(errors[rows]) - 1) / 2
    sorted_ranks = [ranks, *(ranks[np.argsort(order[rows], kind="stable")] for order in orders)]
    threshold = max(3.3 / math.sqrt(len(ranks)), 0.1) * (ranks @ ranks)
    return any(each[1:] @ each[:-1] > threshold for each in sorted_ranks)


def _rms(errors: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=math.inf, posinf=math.inf))
