"""Which inputs drive a series, and transfer functions of rising order in them."""

from collections.abc import Iterable, Iterator

import numpy as np

from kanphys.arrays import Array
from kanphys.discover.dynamic.record import OFFSET, Draft, Record, Term, rms, solve, term_price
from kanphys.discover.dynamic.recursion import held, poles, respond, with_steady_start
from kanphys.discover.dynamic.transfer import (
    DECAYS_PER_RECORD,
    Transfer,
    as_draft,
    fit_transfer,
    is_driven,
    pruned,
    refined,
)
from kanphys.discover.length import ERROR_FLOOR

MAX_ORDER = 4
MAX_DRIVERS = 4
DECAYS_TRIED = 7

# Each driver's dead time in steps.
Delays = dict[str, int]


def ranked_drivers(record: Record) -> list[str]:
    """The few inputs that explain most, by forward selection. Each enters as it is, and smoothed at every scale."""
    names, known = list(record.inputs), record.known
    if len(names) <= 2:
        return names
    plain = record.columns([(name, 0) for name in names])
    versions = [plain, *(_smoothed(record, plain, pole) for pole in _trial_poles(record))]
    blocks = {name: np.array([each[known, index] for each in versions]).T for index, name in enumerate(names)}
    blocks = {name: block - block.mean(axis=0) for name, block in blocks.items()}
    left, chosen = record.target[known] - record.target[known].mean(), list[str]()
    while blocks and len(chosen) < MAX_DRIVERS:
        rests = {name: left - block @ solve(block, left) for name, block in blocks.items()}
        best = min(rests, key=lambda name: rms(rests[name]))
        if chosen and rms(rests[best]) * (1 + 2 * term_price(len(left))) >= rms(left):
            break
        block, left = blocks.pop(best), rests[best]
        blocks = {name: each - block @ solve(block, each) for name, each in blocks.items()}
        chosen.append(best)
    return chosen


def transfer_laws(record: Record, drivers: list[str], longest: int) -> Iterator[Draft]:
    """Transfer functions up to MAX_ORDER, with no lag beyond `longest`."""
    prompt = dict.fromkeys(drivers, 0)
    yield from _rising_orders(record, prompt, longest)
    if (late := _dead_times(record, drivers, longest)) != prompt:
        yield from _rising_orders(record, late, longest)


def _rising_orders(record: Record, delays: Delays, longest: int) -> Iterator[Draft]:
    floor = ERROR_FLOOR * float(np.nanstd(record.target))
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
    return np.exp(-1 / np.geomspace(0.5, max(len(record.target) / DECAYS_PER_RECORD / 2, 1), DECAYS_TRIED))


def _smoothed(record: Record, columns: Array, pole: float) -> Array:
    feedback = np.array([[pole]])
    return respond(with_steady_start((1 - pole) * columns, feedback, record.history), feedback, record.history)


def _one_step_feedback(record: Record, terms: list[Term], order: int) -> Array:
    """The feedback that predicts one step ahead best. Noise biases it, but it finds the poles that oscillate."""
    past = np.array([held(record.target, steps, record.history) for steps in range(1, order + 1)]).T
    rows = record.known & np.isfinite(past).all(axis=1) & (record.history >= max(order, *(s for _, s in terms)))
    if rows.sum() <= order + len(terms):
        return np.zeros(order)
    return solve(np.hstack([past, record.columns(terms)])[rows], record.target[rows])[:order]


def _dead_times(record: Record, drivers: list[str], longest: int) -> Delays:
    """For each driver in turn, one step less than the delay at which it explains most, once smoothed."""
    rows = record.known & (record.history >= longest)
    if 2 * rows.sum() < record.known.sum():
        return dict.fromkeys(drivers, 0)
    delays, chosen = {}, [np.ones(rows.sum())]
    for name in drivers:
        basis = np.array(chosen).T
        left = record.target[rows] - basis @ solve(basis, record.target[rows])
        delayed, scored = record.columns([(name, steps) for steps in range(longest + 1)]), []
        for pole in _trial_poles(record):
            columns = _smoothed(record, delayed, pole)[rows]
            columns -= basis @ solve(basis, columns)
            reach = np.abs(left @ columns) / (np.linalg.norm(columns, axis=0) + 1e-300)
            scored.append((reach.max(), int(reach.argmax()), columns[:, reach.argmax()]))
        _, delay, column = max(scored, key=lambda each: each[0])
        delays[name] = max(delay - 1, 0)
        chosen.append(column)
    return delays
