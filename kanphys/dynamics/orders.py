"""Which inputs drive a series, and transfer functions of rising order in them."""

from collections.abc import Iterable, Iterator

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.pruning import pruned
from kanphys.dynamics.record import OFFSET, Draft, Record, Term, rms, solve, term_price
from kanphys.dynamics.recursion import held, poles, respond, with_steady_start
from kanphys.dynamics.transfer import (
    DECAYS_PER_RECORD,
    Transfer,
    as_draft,
    fit_transfer,
    is_driven,
    refined,
)
from kanphys.estimate.length import ERROR_FLOOR

MAX_ORDER = 4
MAX_DRIVERS = 4
DECAYS_TRIED = 7

# Each driver's dead time in steps.
Delays = dict[str, int]


def ranked_drivers(record: Record, names: list[str]) -> list[str]:
    """The few of the inputs `names` that explain most, by forward selection."""
    if len(names) <= 2:
        return names
    blocks = {name: _at_every_scale(record, name) for name in names}
    left, chosen = record.target - record.target.mean(), list[str]()
    while blocks and len(chosen) < MAX_DRIVERS:
        rests = {name: left - block @ solve(block, left) for name, block in blocks.items()}
        best = min(rests, key=lambda name: rms(rests[name]))
        if chosen and rms(rests[best]) * (1 + 2 * term_price(len(left))) >= rms(left):
            break
        block, left = blocks.pop(best), rests[best]
        blocks = {name: each - block @ solve(block, each) for name, each in blocks.items()}
        chosen.append(best)
    return chosen


def rough_error(record: Record, drivers: list[str]) -> float:
    """About what a linear law in `drivers` leaves, at the cost of one regression. A few large errors do not count."""
    columns = np.hstack([_at_every_scale(record, name) for name in drivers])
    target = record.target - record.target.mean()
    return float(np.mean(np.abs(target - columns @ solve(columns, target))))


def _at_every_scale(record: Record, name: str) -> Array:
    """The input as it is and smoothed ever more, less the mean, as (rows, scales)."""
    plain = record.columns([(name, 0)])
    block = record.steps.at_rows(np.hstack([plain, *(_smoothed(record, plain, pole) for pole in _trial_poles(record))]))
    return block - block.mean(axis=0)


def transfer_laws(record: Record, drivers: list[str], longest: int) -> Iterator[Draft]:
    """Transfer functions up to MAX_ORDER, with no lag beyond `longest`."""
    prompt = dict.fromkeys(drivers, 0)
    yield from _rising_orders(record, prompt, longest)
    if (late := _dead_times(record, drivers, longest)) != prompt:
        yield from _rising_orders(record, late, longest)


def _rising_orders(record: Record, delays: Delays, longest: int) -> Iterator[Draft]:
    floor = ERROR_FLOOR * float(np.std(record.target))
    fitted: Transfer | None = None
    for order in range(1, min(MAX_ORDER, longest) + 1):
        lags = [(name, delay + steps) for name, delay in delays.items() for steps in range(order + 1)]
        terms = [*(term for term in lags if term[1] <= longest), OFFSET]
        kept = poles(fitted.feedback) if fitted else np.zeros(0)
        starts = [-np.poly([*kept, pole])[1:].real.astype(float) for pole in _trial_poles(record)]
        best = _best(fit_transfer(record, terms, each) for each in [*starts, _one_step_feedback(record, terms, order)])
        if best is None:
            return
        before, fitted = fitted, refined(best)
        yield from (as_draft(each) for each in (fitted, pruned(fitted)) if each and is_driven(each))
        if fitted.error <= floor or (before and fitted.error * (1 + term_price(len(fitted.residuals))) > before.error):
            return


def _best(trials: Iterable[Transfer | None]) -> Transfer | None:
    return min(filter(None, trials), key=lambda each: each.error, default=None)


def _trial_poles(record: Record) -> Array:
    """Poles for time constants from half a step to half the slowest that the record can show."""
    return np.exp(-1 / np.geomspace(0.5, max(len(record.history) / DECAYS_PER_RECORD / 2, 1), DECAYS_TRIED))


def _smoothed(record: Record, columns: Array, pole: float) -> Array:
    feedback = np.array([[pole]])
    return respond(with_steady_start((1 - pole) * columns, feedback, record.history), feedback, record.history)


def _one_step_feedback(record: Record, terms: list[Term], order: int) -> Array:
    """The feedback that predicts one step ahead best. Noise biases it, but it finds the poles that oscillate."""
    steps, before = record.steps, record.history
    target = np.interp(np.arange(len(before)), steps.places, record.target)
    past = np.array([held(target, each, before) for each in range(1, order + 1)]).T
    # Where the target is interpolated for want of training rows, it would teach the interpolation.
    known = np.zeros(len(before), dtype=bool)
    known[np.round(steps.places).astype(np.int64)] = True
    rows = np.logical_and.reduce([held(known, each, before) for each in range(order + 1)])
    rows &= before >= max(order, *(each for _, each in terms))
    if rows.sum() <= order + len(terms):
        return np.zeros(order)
    return solve(np.hstack([past, record.columns(terms)])[rows], target[rows])[:order]


def _dead_times(record: Record, drivers: list[str], longest: int) -> Delays:
    """For each driver in turn, one step less than the delay at which it explains most, once smoothed."""
    rows = record.history[record.steps.below] >= longest
    if rows.mean() < 0.5:
        return dict.fromkeys(drivers, 0)
    delays, chosen = {}, [np.ones(rows.sum())]
    for name in drivers:
        basis = np.array(chosen).T
        left = record.target[rows] - basis @ solve(basis, record.target[rows])
        delayed, scored = record.columns([(name, steps) for steps in range(longest + 1)]), []
        for pole in _trial_poles(record):
            columns = record.steps.at_rows(_smoothed(record, delayed, pole))[rows]
            columns -= basis @ solve(basis, columns)
            reach = np.abs(left @ columns) / (np.linalg.norm(columns, axis=0) + 1e-300)
            scored.append((reach.max(), int(reach.argmax()), columns[:, reach.argmax()]))
        _, delay, column = max(scored, key=lambda each: each[0])
        delays[name] = max(delay - 1, 0)
        chosen.append(column)
    return delays
