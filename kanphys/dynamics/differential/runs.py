"""Free runs of a system through a log. Only the state from which each starts is taken from the readings."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.differential.log import Log
from kanphys.dynamics.differential.shooting import Course, linearized, smoothed_course
from kanphys.dynamics.differential.system import System, advance, free_run
from kanphys.formula.evaluate import evaluate

# A start is found from at most so many rows before it. Where there are none, it takes a share of the run's own.
HISTORY_ROWS, HEAD_SHARE, HEAD_ROWS = 400, 0.1, 50
SMOOTHING_PASSES = 3
# Runs start anew where a small error has grown by the first factor, if it would grow by the second in a whole run.
FORESEEABLE_GROWTH, CHAOTIC_GROWTH = 10.0, 300.0
GROWTH_ROWS = 3000
# What is left of a state after three time constants.
FORGOTTEN = 0.05


@dataclass(frozen=True)
class Starter:
    """What finds the state of a system from a few readings: its noise, and `typical` values of its states."""

    sigma: Array
    disturbance: Array
    step: float
    typical: Array

    @classmethod
    def of(cls, course: Course) -> "Starter":
        return cls(course.sigma, course.disturbance, course.step, course.states.mean(axis=0))

    def states(self, system: System, log: Log) -> Array:
        """The smoother's estimate at every row. Where it fails, the readings are left as they are."""
        states = np.tile(self.typical, (len(log.times), 1))
        states[:, : len(log.states)] = log.readings
        course = Course(states, self.sigma, self.disturbance, self.step)
        for _ in range(SMOOTHING_PASSES if len(log.ends) else 0):
            better = smoothed_course(linearized(system, log, course), log, course)
            course = better if np.isfinite(better.states).all() else course
        return course.states


def _transitions(system: System, log: Log, starter: Starter) -> Array:
    return advance(system, log, starter.states(system, log)[log.ends - 1], starter.step, tuple(system.rates))[1]


def is_too_quick(system: System, log: Log, starter: Starter) -> bool:
    """Whether the system forgets its state within a step, so that the log shows little but its equilibrium."""
    transitions = np.nan_to_num(_transitions(system, log.take(slice(0, GROWTH_ROWS)), starter), posinf=1, neginf=1)
    return bool(np.median(np.abs(np.linalg.eigvals(transitions)).max(axis=1)) < FORGOTTEN)


def horizon(system: System, log: Log, starter: Starter) -> float:
    """How far ahead the system can be foreseen, by its largest Lyapunov exponent (Benettin and others, 1980)."""
    duration = max(np.ptp(log.times[run]) for run in log.runs())
    log = log.take(slice(0, GROWTH_ROWS))
    error, growth = np.ones(len(system.rates)), 0.0
    with np.errstate(all="ignore"):
        for transition in _transitions(system, log, starter):
            size = np.linalg.norm(error := transition @ error)
            error, growth = error / size, growth + np.log(size)
    exponent = growth / log.steps.sum()
    return math.log(FORESEEABLE_GROWTH) / exponent if exponent * duration > math.log(CHAOTIC_GROWTH) else math.inf


def free_runs(system: System, log: Log, held: Mask, starter: Starter, longest: float = math.inf) -> tuple[Array, Mask]:
    """The measured states at every row, and the rows to score. A run starts anew where the `held` rows begin.

    It does so from the readings before that, and also after the `longest` time. The held rows that had to find the
    start of a run of their own are not scored.
    """
    run = np.cumsum(~log.follows) - 1
    period = (log.times - log.times[~log.follows][run]) // longest
    is_first = ~log.follows | (np.diff(held, prepend=False)) | (np.diff(period, prepend=0) != 0)
    firsts, scored = np.flatnonzero(is_first), np.ones(len(held), dtype=bool)
    beginnings = np.flatnonzero(~log.follows)[run]
    known, pieces = [], []
    for first, stop in zip(firsts.tolist(), [*firsts[1:].tolist(), len(held)], strict=True):
        if log.follows[first]:
            known.append(np.arange(max(beginnings[first], first - HISTORY_ROWS), first))
        else:
            head = min(math.ceil(HEAD_SHARE * (stop - first)), HEAD_ROWS) if held[first] else HISTORY_ROWS
            known.append(np.arange(first, min(first + head, stop)))
            scored[known[-1]] = not held[first]
        pieces.append(np.arange(first - log.follows[first], stop))
    ends = np.cumsum([len(rows) for rows in known])
    places = np.where(log.follows[firsts], ends - 1, np.r_[0, ends[:-1]])
    starts = starter.states(system, _joined(log, known))[places]
    states = free_run(system, _joined(log, pieces), starts, starter.step)
    # A piece that sets out from the row before it must not replace that row's own prediction.
    is_own = np.concatenate([rows >= first for rows, first in zip(pieces, firsts, strict=True)])
    return states[is_own, : len(log.states)], scored


def starts_for(system: System, log: Log, starter: Starter) -> tuple[Array, Mask]:
    """The state from which each run sets out, and whether it was found from the run's first readings.

    Readings may be missing. What they leave open is at rest under the first inputs.
    """
    from scipy.optimize import root

    runs, is_read = log.runs(), np.isfinite(log.readings.sum(axis=1))
    limits = [min(math.ceil(HEAD_SHARE * (run.stop - run.start)), HEAD_ROWS) for run in runs]
    heads = [
        run.start + np.flatnonzero(np.logical_and.accumulate(is_read[run][:most]))
        for run, most in zip(runs, limits, strict=True)
    ]
    is_found = np.array([len(head) * len(log.states) >= len(system.rates) for head in heads])
    starts = np.tile(starter.typical, (len(runs), 1))
    if known := [head for head, found in zip(heads, is_found, strict=True) if found]:
        joined = _joined(log, known)
        starts[is_found] = starter.states(system, joined)[~joined.follows]
    for number in np.flatnonzero(~is_found):
        row, start = runs[number].start, starts[number]
        is_open = np.r_[~np.isfinite(log.readings[row]), np.ones(len(start) - len(log.states), dtype=bool)]
        start[~is_open] = log.readings[row][np.isfinite(log.readings[row])]

        def rates(values: Array, row: int = row, start: Array = start, is_open: Mask = is_open) -> Array:
            states = start.copy()
            states[is_open] = values
            variables = dict(zip(system.rates, states, strict=True)) | {n: u[row] for n, u in log.inputs.items()}
            return np.array([evaluate(rate, variables) for rate in system.formulas().values()])[is_open]

        if (rest := root(rates, start[is_open])).success:
            start[is_open] = rest.x
    return starts, is_found


def _joined(log: Log, pieces: list[Indices]) -> Log:
    """A log in which each of the `pieces` is a run."""
    follows = np.concatenate([rows > rows[0] for rows in pieces])
    return replace(log.take(np.concatenate(pieces)), follows=follows)
