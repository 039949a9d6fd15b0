"""One transfer function, y(n) = Σ a(k) y(n − k) + Σ b(i, j) u(i, n − j) + c, fitted to its free-running error.

For given feedback a, the run is linear in b, c and the starting state. So those are solved for, and
Levenberg-Marquardt moves only a (variable projection, with Kaufman's Jacobian).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.dynamics.record import Draft, Printed, Record, Term, linear_formula, rms, solve
from kanphys.dynamics.recursion import (
    SETTLED_SHARE,
    held,
    respond,
    settling_rows,
    slowest_decay,
    with_steady_start,
)
from kanphys.estimate.least_squares import least_squares
from kanphys.estimate.length import ERROR_FLOOR
from kanphys.estimate.uncertainty import uncertainty_from
from kanphys.search.rounding import PRINT_ERROR

# A record must be this many time constants long. A slower mode cannot be told from a drift.
DECAYS_PER_RECORD = 4
# Rounding may move the run by this share of its error.
ROUNDING_SHARE = 0.03


@dataclass(frozen=True)
class Transfer:
    """`weights` belong to the `terms`, then to the starting state.

    `forcing` holds what each weight puts into the run on each step, and `responses` what comes of it on each row.
    On the `rows` that are used, no more than the share `settling` of a start from the steady state is left.
    """

    record: Record
    terms: list[Term]
    feedback: Array
    weights: Array
    forcing: Array
    responses: Array
    rows: Mask
    settling: float = SETTLED_SHARE

    @cached_property
    def run(self) -> Array:
        # The sum of the responses would be the same but for rounding, which a slow law magnifies.
        return respond(self.forcing @ self.weights[:, None], self.feedback[:, None], self.record.history)[:, 0]

    @property
    def residuals(self) -> Array:
        return (self.record.target - self.record.steps.at_rows(self.run))[self.rows]

    @property
    def error(self) -> float:
        return rms(self.residuals)


def fit_transfer(record: Record, terms: list[Term], feedback: Array, rows: Mask | None = None) -> Transfer | None:
    """The best weights for this `feedback`; None if it is unstable or leaves too few rows to judge it."""
    if slowest_decay(feedback) * DECAYS_PER_RECORD > len(record.history):
        return None
    order, longest = len(feedback), _longest(terms, feedback)
    steps, before = record.steps, record.history
    # The starting state can be estimated only if training rows follow it at once.
    started = len(before) > longest and before[longest] == longest and steps.places[0] <= longest
    is_started = started & (before == np.arange(len(before)))

    def settled(share: float) -> Mask | None:
        mask = (before >= longest + np.where(is_started, 0, settling_rows(feedback, share)))[steps.below]
        return mask if mask.sum() >= max(4 * (len(terms) + 2 * order), len(mask) / 2) else None

    used = settled(SETTLED_SHARE) if rows is None else rows
    if used is None:
        return None
    # The start is set by a pulse and its differences: a slow law answers single pulses almost alike.
    pulses = np.zeros((len(before), order if started else 0))
    for index in range(pulses.shape[1]):
        pulses[longest - order :][: index + 1, index] = np.poly(np.ones(index))
    forcing = np.hstack([with_steady_start(record.columns(terms), feedback[:, None], record.history), pulses])
    responses = steps.at_rows(respond(forcing, feedback[:, None], before))
    fitted = Transfer(record, terms, feedback, solve(responses[used], record.target[used]), forcing, responses, used)
    # On precise data, what is left of the start after a gap would stand out, and be fitted. So wait longer.
    for _ in range(0 if rows is not None or is_started.all() else 3):
        share = max(fitted.error / float(np.std(record.target)), ERROR_FLOOR) / 10
        if share > SETTLED_SHARE or (used := settled(share)) is None:
            break
        fitted = replace(fitted, weights=solve(responses[used], record.target[used]), rows=used, settling=share)
    return fitted


def refined(fitted: Transfer) -> Transfer:
    """`fitted` with the feedback that runs closest to the target."""
    record, terms, order = fitted.record, fitted.terms, len(fitted.feedback)

    def linearize(feedback: Array) -> tuple[Array, Array]:
        # The rows stay fixed, or a slower law could gain by leaving hard ones unsettled.
        trial = fit_transfer(record, terms, feedback, fitted.rows)
        if trial is None:
            return np.full(1, np.inf), np.zeros((1, order))
        slopes, responses = _by_feedback(trial)[trial.rows], trial.responses[trial.rows]
        return -trial.residuals, slopes - responses @ solve(responses, slopes)

    for _ in range(12):
        better = fit_transfer(record, terms, least_squares(linearize, fitted.feedback, steps=3))
        if better is None or not better.error < fitted.error:
            break
        fitted, before = better, fitted.error
        if fitted.error > 0.998 * before:
            break
    return fitted


def covariance_of(fitted: Transfer) -> Array:
    """That of the feedback and the terms' weights."""
    slopes, size = np.hstack([_by_feedback(fitted), fitted.responses]), len(fitted.feedback) + len(fitted.terms)
    return uncertainty_from(fitted.residuals, slopes[fitted.rows], independent=False).covariance[:size, :size]


def is_driven(fitted: Transfer) -> bool:
    """Whether the inputs make the run. Else its starting state, dying away, only mimics a trend."""
    count, target = len(fitted.terms), fitted.record.target[fitted.rows]
    dying = fitted.responses[fitted.rows, count:] @ fitted.weights[count:]
    is_brief = settling_rows(fitted.feedback) < len(fitted.record.history) / 4
    return is_brief or bool(dying.std() < 0.7 * target.std())


def as_draft(fitted: Transfer) -> Draft:
    states = len(fitted.weights) - len(fitted.terms)

    def on_record(whole: Record) -> Draft | None:
        again = fit_transfer(whole, fitted.terms, fitted.feedback)
        return as_draft(refined(again)) if again else None

    formula, share = _printed(fitted).formula, float(fitted.rows.mean())
    return Draft(
        formula, fitted.residuals, lambda: _finish(fitted), share, states, on_record if fitted.record.is_part else None
    )


def _longest(terms: list[Term], feedback: Array) -> int:
    return max(len(feedback), *(steps for _, steps in terms))


def _by_feedback(fitted: Transfer) -> Array:
    """The run's derivatives by the feedback, on each row, as (rows, order)."""
    run, history, feedback = fitted.run, fitted.record.history, fitted.feedback[:, None]
    past = np.array([held(run, steps, history) for steps in range(1, len(feedback) + 1)]).T
    return fitted.record.steps.at_rows(respond(with_steady_start(past, feedback, history), feedback, history))


def _printed(fitted: Transfer) -> Printed:
    order, count, longest = len(fitted.feedback), len(fitted.terms), _longest(fitted.terms, fitted.feedback)
    own = [(fitted.record.name, steps) for steps in range(1, order + 1)]
    formula = linear_formula([*own, *fitted.terms], np.r_[fitted.feedback, fitted.weights[:count]])
    started = len(fitted.weights) > count and fitted.record.first == 0
    return Printed(formula, start=tuple(fitted.run[longest - order : longest].tolist()) if started else ())


def _finish(fitted: Transfer) -> Printed:
    """The law with the fewest digits that keep its run. Slow laws need many: their coefficients nearly cancel."""
    rows, count, covariance = fitted.rows, len(fitted.terms), covariance_of(fitted)
    allowed = max(ROUNDING_SHARE * fitted.error, PRINT_ERROR * float(fitted.record.target[rows].std()))
    for digits in range(3, 17):
        trial = fit_transfer(fitted.record, fitted.terms, _rounded(fitted.feedback, digits), rows)
        if trial:
            trial = replace(trial, weights=np.r_[_rounded(trial.weights[:count], digits), trial.weights[count:]])
            if rms(trial.residuals - fitted.residuals) <= allowed:
                return replace(_printed(trial), covariance=covariance, settling=fitted.settling)
    return replace(_printed(fitted), covariance=covariance, settling=fitted.settling)


def _rounded(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])
