"""Output-error models: y(n) = Σ a(k) y(n − k) + Σ b(i, j) u(i, n − j) + c, fitted to the error of their free run.

They are the conduction transfer functions of building physics (Ljung, System Identification, 1999). For given feedback
a, the run is linear in b, c and the starting state. So those are solved for, and Levenberg-Marquardt moves only a:
variable projection, with Kaufman's Jacobian (BIT 15, 1975).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kanphys.arrays import Array, Mask, rms
from kanphys.dynamics.drivers import dead_times, trial_poles
from kanphys.dynamics.record import OFFSET, Fitted, Record, Term, linear_formula, term_price
from kanphys.dynamics.run import (
    SETTLED_SHARE,
    held,
    poles,
    respond,
    settling_rows,
    slowest_decay,
    with_steady_start,
)
from kanphys.dynamics.series import SeriesLaw
from kanphys.estimate.candidate import estimate
from kanphys.estimate.costs import LAG_COST, LINEAR_TERM_COST
from kanphys.estimate.least_squares import least_squares, linear_least_squares, projected_out, triangular
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.neighbours import effective_sample_size, shared_part
from kanphys.estimate.noise import RESOLUTION
from kanphys.estimate.verdict import EXACT
from kanphys.formula.tree import Node, constants, symbols

MAX_ORDER = 4
# A mode with a time constant of so many records is an integrator. Slower ones would only lose digits.
INTEGRATOR_RECORDS = 100
# Unless its start dies within a quarter of the record, the inputs must make this share of a law's variation.
DRIVEN_SHARE = 0.1
# Terms stay if weights as large as theirs would arise by chance less often than this.
CHANCE = 1e-3


@dataclass(frozen=True)
class Transfer:
    """`weights` belong to the `terms`, then to the starting state.

    `forcing` holds what each weight puts into the run on each step, and `responses` what comes of it on each row.
    On the `rows` that are used, no more than the `settled_share` of a start from the steady state is left.
    """

    record: Record
    terms: list[Term]
    feedback: Array
    weights: Array
    forcing: Array
    responses: Array
    rows: Mask
    settled_share: float = SETTLED_SHARE

    @cached_property
    def run(self) -> Array:
        # The sum of the responses would be the same but for rounding, which a slow law magnifies.
        return respond(self.forcing @ self.weights[:, None], self.feedback[:, None], self.record.history)[:, 0]

    @cached_property
    def residuals(self) -> Array:
        return (self.record.target - self.record.steps.at_rows(self.run))[self.rows]

    @property
    def error(self) -> float:
        return rms(self.residuals)

    def by_feedback(self) -> Array:
        """The run's derivatives by the feedback, on the rows that are used."""
        history, feedback = self.record.history, self.feedback[:, None]
        past = np.array([held(self.run, steps, history) for steps in range(1, len(feedback) + 1)]).T
        jacobian = respond(with_steady_start(past, feedback, history), feedback, history)
        return self.record.steps.at_rows(jacobian)[self.rows]


def output_error_laws(record: Record, drivers: list[str], longest: int, any_start: bool = False) -> Iterator[Fitted]:
    """Stable laws of rising order, at once and after dead times, with no lag beyond `longest`.

    Without `any_start`, none is offered whose starting state, dying away, does the work of a trend.
    """
    prompt, late = dict.fromkeys(drivers, 0), dead_times(record, drivers, longest)
    for delays in [prompt] if late == prompt else [prompt, late]:
        for transfer in _rising_orders(record, delays, longest):
            for kept in filter(None, (transfer, _pruned(transfer))):
                if any_start or _is_driven(kept):
                    yield _as_fitted(kept, drivers)


def _rising_orders(record: Record, delays: dict[str, int], longest: int) -> Iterator[Transfer]:
    """Each order starts from the poles of the one before, with one more, or from the ARX model."""
    floor = RESOLUTION * float(np.std(record.target))
    fitted: Transfer | None = None
    for order in range(1, min(MAX_ORDER, longest) + 1):
        lags = [(name, delay + steps) for name, delay in delays.items() for steps in range(order + 1)]
        terms = [*(term for term in lags if term[1] <= longest), OFFSET]
        kept = poles(fitted.feedback) if fitted else np.zeros(0)
        starts = [-np.poly([*kept, pole])[1:].real.astype(float) for pole in trial_poles(record)]
        trials = (_solved(record, terms, feedback) for feedback in [*starts, _arx_feedback(record, terms, order)])
        best = min(filter(None, trials), key=lambda trial: trial.error, default=None)
        if best is None:
            return
        before, fitted = fitted, _refined(best)
        yield fitted
        if fitted.error <= floor or (before and fitted.error * (1 + term_price(len(fitted.residuals))) > before.error):
            return


def _arx_feedback(record: Record, terms: list[Term], order: int) -> Array:
    """The feedback that predicts one step ahead best. Noise biases it, but it finds the poles that oscillate."""
    steps, before = record.steps, record.history
    target = np.interp(np.arange(len(before)), steps.places, record.target)
    past = np.array([held(target, lag, before) for lag in range(1, order + 1)]).T
    # Where the target is interpolated for want of training rows, it would teach the interpolation.
    known = np.zeros(len(before), dtype=bool)
    known[np.round(steps.places).astype(np.int64)] = True
    rows = np.logical_and.reduce([held(known, lag, before) for lag in range(order + 1)])
    rows &= before >= _longest(terms, order)
    if rows.sum() <= order + len(terms):
        return np.zeros(order)
    return linear_least_squares(np.hstack([past, record.columns(terms)])[rows], target[rows])[:order]


def _solved(record: Record, terms: list[Term], feedback: Array, rows: Mask | None = None) -> Transfer | None:
    """The best weights for this `feedback`; None if it is unstable or leaves too few rows to judge it."""
    if not _decays(record, feedback):
        return None
    order, longest = len(feedback), _longest(terms, len(feedback))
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
    forcing = np.hstack([with_steady_start(record.columns(terms), feedback[:, None], before), pulses])
    responses = steps.at_rows(respond(forcing, feedback[:, None], before))
    weights = linear_least_squares(responses[used], record.target[used])
    fitted = Transfer(record, terms, feedback, weights, forcing, responses, used)
    # On precise data, what is left of the start after a gap would stand out, and be fitted. So wait longer.
    for _ in range(0 if rows is not None or is_started.all() else 3):
        share = max(fitted.error / float(np.std(record.target)), RESOLUTION) / 10
        if share > SETTLED_SHARE or (used := settled(share)) is None:
            break
        weights = linear_least_squares(responses[used], record.target[used])
        fitted = replace(fitted, weights=weights, rows=used, settled_share=share)
    return fitted


def _refined(fitted: Transfer) -> Transfer:
    """`fitted` with the feedback that runs closest to the target."""
    record, terms, order = fitted.record, fitted.terms, len(fitted.feedback)

    def linearize(feedback: Array) -> tuple[Array, Array]:
        # The rows stay fixed, or a slower law could gain by leaving hard ones unsettled.
        trial = _solved(record, terms, feedback, fitted.rows)
        if trial is None:
            return np.full(1, np.inf), np.zeros((1, order))
        jacobian, responses = trial.by_feedback(), trial.responses[trial.rows]
        return -trial.residuals, projected_out(responses, jacobian)

    for _ in range(12):
        better = _solved(record, terms, least_squares(linearize, fitted.feedback, steps=3))
        if better is None or not better.error < fitted.error:
            break
        fitted, before = better, fitted.error
        if fitted.error > 0.998 * before:
            break
    return fitted


def _pruned(fitted: Transfer) -> Transfer | None:
    """None if all terms pay. One that adds little but is clearly there stays: the others would make up for it."""
    record, count = fitted.record, len(fitted.terms)
    target = record.target[fitted.rows]
    rounds = _backward_elimination(fitted.responses[fitted.rows], target, count)
    covariance = _covariance(fitted) if rounds else np.zeros(0)
    # Terms that others can replace without loss go in any case.
    lossless = max(EXACT * float(target.std()), fitted.error * (1 + 1 / len(target)))
    for kept, error in reversed(rounds):
        dropped = [index for index in range(count) if index not in kept]
        if error <= lossless or _may_be_zero(fitted.weights[dropped], covariance[np.ix_(dropped, dropped)]):
            terms = [fitted.terms[index] for index in kept if index < count]
            shorter = _solved(record, terms, fitted.feedback) if any(name for name, _ in terms) else None
            return shorter and _refined(shorter)
    return None


def _backward_elimination(columns: Array, target: Array, optional: int) -> list[tuple[list[int], float]]:
    """The indices of `columns`, and their error, after each round that drops one of the first `optional`."""
    rows = effective_sample_size(len(target), shared_part(projected_out(columns, target)))
    factor, floor = triangular(columns, target), RESOLUTION * float(target.std())

    def error(kept: list[int]) -> float:
        residuals = projected_out(factor[:, kept], factor[:, -1])
        return max(float(np.linalg.norm(residuals)) / math.sqrt(len(target)), floor)

    kept, rounds = list(range(columns.shape[1])), []
    while len(droppable := [index for index in kept if index < optional]) > 1:
        fewer = min(([index for index in kept if index != dropped] for dropped in droppable), key=error)
        if error(fewer) > error(kept) * (1 + term_price(rows)):
            break
        kept = fewer
        rounds.append((kept, error(kept)))
    return rounds


def _covariance(fitted: Transfer) -> Array:
    """Of the weights, and then the feedback."""
    target, jacobian = (
        fitted.record.target[fitted.rows],
        np.hstack([fitted.responses[fitted.rows], fitted.by_feedback()]),
    )
    at_optimum = Proposal(None, lambda _: (target - fitted.residuals, jacobian), np.r_[fitted.weights, fitted.feedback])
    return estimate(at_optimum, Observations(target, is_series=True), "keep", steps=0).covariance


def _may_be_zero(weights: Array, covariance: Array) -> bool:
    """Wald's test."""
    from scipy.special import chdtrc

    with np.errstate(all="ignore"):
        errors = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
        scores, correlation = weights / errors, np.nan_to_num(covariance / np.outer(errors, errors))
        return bool(chdtrc(len(weights), abs(scores @ linear_least_squares(correlation, scores))) > CHANCE)


def _is_driven(fitted: Transfer) -> bool:
    """Whether the inputs make the run, beyond what a level and the decay of any starting state could."""
    if settling_rows(fitted.feedback) < len(fitted.record.history) / 4:
        return True
    target = fitted.record.target[fitted.rows]
    run = target - fitted.residuals
    unforced = np.column_stack([np.ones(len(run)), fitted.responses[fitted.rows, len(fitted.terms) :]])
    return rms(projected_out(unforced, run)) > DRIVEN_SHARE * float(target.std())


def _as_fitted(fitted: Transfer, drivers: list[str]) -> Fitted:
    order, count, record = len(fitted.feedback), len(fitted.terms), fitted.record
    own, longest = [(record.name, steps) for steps in range(1, order + 1)], _longest(fitted.terms, order)
    formula = linear_formula([*own, *fitted.terms], np.r_[fitted.feedback, fitted.weights[:count]])
    states = len(fitted.weights) - count
    start = tuple(fitted.run[longest - order : longest].tolist()) if states and record.first == 0 else ()
    law = SeriesLaw(
        formula, start, fitted.settled_share, drivers=tuple(drivers), admits=partial(_is_stable, record, order)
    )
    cost = LINEAR_TERM_COST * len(symbols(formula)) + LAG_COST * (order + count + states - len(symbols(formula)))
    return Fitted(law, fitted.residuals, cost, float(fitted.rows.mean()))


def _is_stable(record: Record, order: int, formula: Node) -> bool:
    return _decays(record, np.array(constants(formula)[:order]))


def _decays(record: Record, feedback: Array) -> bool:
    return slowest_decay(feedback) <= INTEGRATOR_RECORDS * len(record.history)


def _longest(terms: list[Term], order: int) -> int:
    return max(order, *(steps for _, steps in terms))
