"""One word for how far a candidate can be trusted."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.candidate import Candidate
from kanphys.estimate.neighbours import REFERENCE_ROWS, even_sample
from kanphys.estimate.noise import OUTLIER_SIGMAS

Verdict = Literal["exact", "good", "approximate", "fails-held-out", "no-law"]

VERDICTS: dict[Verdict, str] = {
    "exact": "the formula reproduces the data",
    "good": "what the formula leaves over looks like noise",
    "approximate": "the residuals keep a pattern, or the data are too few to test the form",
    "fails-held-out": "the formula does not hold on the held-out rows",
    "no-law": "no law was found",
}

# Errors below this share of the target's spread come from printing the constants. Over decades, each row must also
# be right to the second share of its own value.
EXACT, EXACT_BY_ROW = 2e-5, 1e-3
# Each constant of an imitation lowers its error by up to this factor, though never to that of the arithmetic. With
# fewer rows for each constant, the pattern that it leaves cannot be seen.
GAIN_PER_CONSTANT, ARITHMETIC, ROWS_PER_CONSTANT = 30.0, 1e-10, 10
# A held-out error is large from this share of the spread, unless it still leaves such an R².
LARGE, USEFUL_R2 = 0.1, 0.8
# A form is tested only by so many more distinct inputs than it has constants.
SPARE_POINTS = 3
# One held-out row contradicts a formula if it is off by so many times the worst training row.
CONTRADICTION = 3.0
# Cross-validation speaks against a formula if its error is so many times what the fit's own promises.
CROSS_VALIDATION_SLACK = 2.0
# A pattern must be so many standard errors from chance, and a correlation of at least this.
PATTERN_SIGMAS, NEIGHBOUR_SIGMAS, WEAKEST_PATTERN = 3.3, 3.7, 0.1
PATTERN_ROWS = 5000


def verdict_on(candidate: Candidate, held_measured: Array, held_predicted: Array, is_doubted: bool = False) -> Verdict:
    """The verdict on `candidate`, given its prediction of held-out rows. `is_doubted` rules out `good`."""
    noise, kept = candidate.scatter.noise, ~candidate.outliers
    is_tested = distinct_points(candidate) >= candidate.rank + SPARE_POINTS
    if _is_exact(candidate, held_measured, held_predicted):
        return "exact" if is_tested else "approximate"
    with np.errstate(all="ignore"):
        own = candidate.scatter.scale[kept]
        # Where a law reaches 0 a relative noise vanishes, and the error of the constants is all there is.
        reaches_zero = candidate.predicted.min() <= 0 <= candidate.predicted.max()
        least = np.median(own) * math.sqrt(candidate.rank / len(own)) if reaches_zero else 0.0
        scales = own, np.maximum(noise.scale(held_predicted), least)
        errors, held_errors = candidate.standardised, (held_measured - held_predicted) / scales[1]
    is_contradicted = np.abs(held_errors).max(initial=0) > max(CONTRADICTION * np.abs(errors).max(), OUTLIER_SIGMAS)
    errors, held_errors = _winsorised(candidate, errors), _winsorised(candidate, held_errors)
    is_doubted = is_doubted or is_contradicted or not is_tested or not reaches_noise_floor(candidate)
    measured, held = (
        _about_mean(*pair) for pair in zip((candidate.observations.measured[kept], held_measured), scales, strict=True)
    )
    verdict = judge(measured, errors, held, held_errors, is_doubted)
    return "approximate" if verdict == "exact" else verdict


def cross_validated_verdict(candidate: Candidate) -> Verdict:
    """The verdict on a `candidate` that needed all its few rows, each of which is predicted without itself."""
    kept, scale = ~candidate.outliers, candidate.scatter.scale
    measured = candidate.observations.measured
    unseen = _rms(_winsorised(candidate, ((measured - candidate.left_out) / scale)[kept]))
    # A fit to n rows leaves √((n − p)/n) of the noise, and its predictions are off by √(n/(n − p)) of it.
    expected = _rms(_winsorised(candidate, candidate.standardised)) * kept.sum() / max(kept.sum() - candidate.rank, 1)
    verdict = verdict_on(candidate, measured[:0], measured[:0], unseen > CROSS_VALIDATION_SLACK * expected)
    is_useless = not unseen < _rms(_about_mean(measured[kept], scale[kept]))
    return "fails-held-out" if is_useless and verdict in ("good", "approximate") else verdict


def judge(measured: Array, errors: Array, held_measured: Array, held_errors: Array, patterned: bool) -> Verdict:
    """The verdict from the `errors` on the training rows and the `held_errors` on the others, all of one scale."""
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
    slipped = grew and held > LARGE * spread
    if not math.isfinite(held) or (slipped and not still_useful) or (worse_than_mean and held > 3 * LARGE * spread):
        return "fails-held-out"
    return "approximate" if patterned or slipped or (grew and held > CONTRADICTION * error) else "good"


def is_imitation(candidate: Candidate) -> bool:
    """Whether a close fit owes its digits to its constants, as a series does. A law leaves only rounding."""
    is_unproven = (
        candidate.scatter.pattern > WEAKEST_PATTERN or len(candidate.standardised) < ROWS_PER_CONSTANT * candidate.rank
    )
    return is_unproven and candidate.relative_error > max(GAIN_PER_CONSTANT**-candidate.rank, ARITHMETIC)


def reaches_noise_floor(candidate: Candidate) -> bool:
    """Whether the residuals are as small as neighbouring rows, or a stated uncertainty, say that they could be."""
    kept = ~candidate.outliers & ~candidate.observations.pinned(candidate.predicted)
    errors = (candidate.residuals / candidate.scatter.scale)[kept]
    rows = len(errors)
    if candidate.scatter.pattern > max(NEIGHBOUR_SIGMAS / math.sqrt(min(rows, REFERENCE_ROWS)), WEAKEST_PATTERN):
        return False
    orders = [column[kept] for column in (candidate.predicted, *candidate.observations.inputs.values())]
    return not candidate.scatter.has_regime and not exceeds_stated_noise(candidate) and not has_pattern(errors, orders)


def exceeds_stated_noise(candidate: Candidate) -> bool:
    """By χ², with room for stated uncertainties that are a fifth too small."""
    return candidate.noise.excess > max(1 + PATTERN_SIGMAS / math.sqrt(2 * len(candidate.standardised)), 1.2)


def distinct_points(candidate: Candidate) -> int:
    """How many different values the inputs that `candidate` reads take together."""
    points = candidate.observations.points(candidate.proposal.variables)
    return len(np.unique(points[np.random.default_rng(0).permutation(len(points))[:PATTERN_ROWS]], axis=0))


def has_pattern(errors: Array, orders: Iterable[Array]) -> bool:
    """Whether neighbouring `errors` resemble each other, in the table's order or sorted by any of `orders`.

    This is von Neumann's ratio on ranks (Bartels, JASA 77, 1982). An offset that all errors share is a pattern, too.
    """
    if abs(np.mean(errors)) > max(4 / math.sqrt(len(errors)), 0.3) * np.std(errors):
        return True
    rows = even_sample(len(errors), PATTERN_ROWS)
    ranks = np.argsort(np.argsort(errors[rows], kind="stable")) - (len(rows) - 1) / 2
    sorted_ranks = [ranks, *(ranks[np.argsort(order[rows], kind="stable")] for order in orders)]
    threshold = max(PATTERN_SIGMAS / math.sqrt(len(ranks)), WEAKEST_PATTERN) * (ranks @ ranks)
    return any(ordered[1:] @ ordered[:-1] > threshold for ordered in sorted_ranks)


def _is_exact(candidate: Candidate, held_measured: Array, held_predicted: Array) -> bool:
    observations, kept = candidate.observations, ~candidate.outliers
    measured, errors, held_errors = (
        observations.measured[kept],
        candidate.residuals[kept],
        held_measured - held_predicted,
    )
    if max(_rms(errors), _rms(held_errors) if len(held_errors) else 0.0) > EXACT * np.std(measured):
        return False
    if not observations.is_wide:
        return True
    sizes = np.maximum(np.abs(np.r_[measured, held_measured]), observations.magnitude.min())
    is_right_by_row = _rms(np.r_[errors, held_errors] / sizes) <= EXACT_BY_ROW
    # A table with a fixed number of decimals has small values that are mostly rounding.
    last_digit = np.diff(np.unique(np.r_[0.0, np.abs(measured)])).min()
    return bool(is_right_by_row or np.median(np.abs(errors)) <= last_digit)


def _winsorised(candidate: Candidate, errors: Array) -> Array:
    """Under heavy tails or skew, a single peak must not decide a mean square."""
    if not (candidate.scatter.noise.tails or candidate.scatter.noise.skewed):
        return errors
    limit = CONTRADICTION * np.quantile(np.abs(candidate.standardised), 0.9)
    return np.where(np.isfinite(errors), errors.clip(-limit, limit), errors)


def _about_mean(measured: Array, scale: Array) -> Array:
    """The standardised errors of the best constant."""
    with np.errstate(all="ignore"):
        weights = (scale.min(initial=math.inf) / scale) ** 2
        return (measured - measured @ weights / weights.sum()) / scale


def _rms(errors: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=math.inf, posinf=math.inf))
