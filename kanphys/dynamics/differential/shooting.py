"""A system's constants by multiple shooting (Bock, 1983), with a node at every row.

The equations are linearised along an estimate of the true course, and the Kalman filter turns their defects into
innovations. Without disturbances the optimum is that of a simulation, but it is reached from far away, and in
chaotic systems too. With disturbances it is that of the iterated extended Kalman smoother.
"""

import math
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.dynamics.differential.kalman import DIFFERENCE_STEP, VAGUE, Filter, kalman_filter
from kanphys.dynamics.differential.log import NOISE_FLOOR, Hold, Log, noise_levels, smoothed
from kanphys.dynamics.differential.system import System, advance, longest_step
from kanphys.estimate.least_squares import least_squares, projected_out
from kanphys.estimate.model import Model, by_differences

# The variance that disturbances add in a step, as a multiple of a reading's. Any but the first costs some nats.
DISTURBANCE_LEVELS = np.array([0.0, *10.0 ** np.arange(-5, 3.1, 0.5)])
DISTURBANCE_COST = 3.0
HOLD_COST = 4.0
MAX_PASSES, MAX_HALVINGS = 12, 6
# Passes end when the course moves by less than one share of the noise, and each constant by the other of itself.
SETTLED, SETTLED_SHARE = 0.02, 0.005
# A rate may be undefined on this share of the intervals, as a root is where noise takes its argument below zero.
UNDEFINED_SHARE = 0.02


@dataclass(frozen=True)
class Course:
    """An estimate of the `states` at every row, with the noise that it rests on and the integrator's `step`.

    `sigma` is a reading's standard deviation, and for a hidden state what it would be. `disturbance` is the
    variance that unknown causes add to each state in a unit of time.
    """

    states: Array
    sigma: Array
    disturbance: Array
    step: float = math.inf


@dataclass(frozen=True)
class Linearized:
    """The `defects` of the readings in each interval, and the derivatives of its end by its start and the constants."""

    defects: Array
    transitions: Array
    jacobian: Array


@dataclass(frozen=True)
class Fit:
    """A fitted `system`, with its `residuals` (see `Filter.residuals`) state after state, and their `jacobian`."""

    system: System
    course: Course
    residuals: Array
    jacobian: Array


def model_free(log: Log) -> Course:
    """The course of the measured states before any equation is known."""
    sigma = noise_levels(log)
    return Course(smoothed(log, sigma), sigma, sigma**2 / np.median(log.steps))


def linearized(system: System, log: Log, course: Course, transitions: Array | None = None) -> Linearized:
    """`system` along the `course`. Given `transitions` stand in for its own. It is NaN if the system is undefined."""
    size, errors = len(system.rates), _errors(log, course)
    starts, reached = course.states[log.ends - 1], course.states[log.ends]
    ends, derivatives = advance(system, log, starts, course.step, (*system.rates, *system.constants))
    undefined = ~(np.isfinite(ends).all(axis=1) & np.isfinite(derivatives).all(axis=(1, 2)))
    if undefined.mean() <= UNDEFINED_SHARE:
        ends[undefined], derivatives[undefined] = reached[undefined], np.eye(size, derivatives.shape[2])
    transitions = derivatives[:, :, :size] if transitions is None else transitions
    with np.errstate(all="ignore"):
        defects = reached - ends + errors[log.ends] - np.einsum("kij,kj->ki", transitions, errors[log.ends - 1])
    return Linearized(defects, transitions, derivatives[:, :, size:])


def _errors(log: Log, course: Course) -> Array:
    measured = len(log.states)
    return np.pad(log.readings - course.states[:, :measured], ((0, 0), (0, course.states.shape[1] - measured)))


def filter_for(transitions: Array, log: Log, course: Course) -> Filter:
    variances = (course.sigma * np.where(np.arange(len(course.sigma)) < len(log.states), 1.0, VAGUE)) ** 2
    with np.errstate(all="ignore"):
        spread = (transitions * course.disturbance) @ transitions.transpose(0, 2, 1) + np.diag(course.disturbance)
        return kalman_filter(transitions, log.steps[:, None, None] / 2 * spread, variances, log.linked)


def smoothed_course(linear: Linearized, log: Log, course: Course) -> Course:
    """The `course` that the smoother makes of the readings."""
    at_starts, at_ends = filter_for(linear.transitions, log, course).reading_errors(linear.defects)
    states = course.states + _errors(log, course)
    states[log.ends - 1] -= at_starts
    states[log.ends] -= at_ends
    return replace(course, states=states)


def informative(log: Log, size: int) -> Mask:
    """The intervals that are left once a run's first ones have found the hidden among `size` states."""
    intervals = np.arange(len(log.ends))
    age = intervals - np.maximum.accumulate(np.where(log.linked, 0, intervals))
    return age >= math.ceil(size / len(log.states)) - 1


def _whitened(linear: Linearized, kalman: Filter, log: Log) -> tuple[Array, Array]:
    """The residuals, and their Jacobian with the filter held as it is."""
    rows = informative(log, linear.defects.shape[1])
    both = kalman.residuals(np.dstack([linear.defects, -linear.jacobian]), rows, len(log.states))
    return both[:, 0], both[:, 1:]


def _profiled(linear: Linearized, log: Log, course: Course) -> tuple[float, Array]:
    """The misfit [nats] at the best constants and size of the noise, and each state's factor for that size."""
    kalman, measured = filter_for(linear.transitions, log, course), len(log.states)
    residuals, jacobian = _whitened(linear, kalman, log)
    if not _are_finite(residuals, jacobian):
        return math.inf, np.ones(measured)
    usual = kalman.usual(informative(log, len(course.sigma)), measured)
    left = projected_out(jacobian, residuals).reshape(measured, -1) / usual
    least = NOISE_FLOOR * log.readings.std(axis=0) / course.sigma[:measured]
    factors = np.maximum(np.sqrt(np.mean(left**2, axis=1)), least)
    misfit = np.sum((left / factors[:, None]) ** 2) / 2 + left.shape[1] * np.log(factors * usual).sum()
    return float(misfit + DISTURBANCE_COST * np.count_nonzero(course.disturbance)), factors


def with_likeliest_noise(linear: Linearized, log: Log, course: Course) -> Course:
    """The `course` with the disturbances and the noise that the likelihood prefers: for all states, then for each."""
    unit = course.sigma**2 / np.median(log.steps)

    def trial(disturbance: Array) -> tuple[float, Array, Array]:
        return *_profiled(linear, log, replace(course, disturbance=disturbance)), disturbance

    trials = [trial(level * unit) for level in DISTURBANCE_LEVELS[::2]]
    # Only one state's cost counts here, as that one alone may be disturbed.
    best = min(trials, key=lambda found: found[0] - DISTURBANCE_COST * float(np.sum(found[2][1:] > 0)))
    for state in range(len(unit) if best[2].any() else 0):
        others = np.where(np.arange(len(unit)) == state, 0.0, best[2])
        trials = [trial(others + level * unit * (np.arange(len(unit)) == state)) for level in DISTURBANCE_LEVELS]
        best = min(trials, key=lambda found: found[0])
    factors = np.pad(best[1], (0, len(unit) - len(best[1])), constant_values=best[1].mean())
    return replace(course, sigma=course.sigma * factors, disturbance=best[2] * factors**2)


def with_likeliest_holds(system: System, log: Log, course: Course) -> Log:
    """The `log` with each input held between its rows, if the states say that it is."""

    def misfit(trial: Log) -> float:
        held = sum(hold != "linear" for hold in trial.holds.values())
        return _profiled(linearized(system, trial, course), trial, course)[0] + HOLD_COST * held

    least = misfit(log)
    for name in log.inputs:
        others = [hold for hold in get_args(Hold) if hold != log.holds.get(name, "linear")]
        for trial in [replace(log, holds={**log.holds, name: hold}) for hold in others]:
            if (cost := misfit(trial)) < least:
                log, least = trial, cost
    return log


def with_step_for(system: System, log: Log, course: Course, halvings: int = MAX_HALVINGS) -> Course:
    return replace(course, step=longest_step(system, log, course.states, course.sigma, halvings))


def shoot(
    system: System, log: Log, course: Course, passes: int = MAX_PASSES, *, tune: bool = True, exact: bool = False
) -> Fit | None:
    """`system` with its constants fitted, and the noise too if it is to `tune` it. None if it cannot be integrated.

    An `exact` fit counts in how the filter changes with the constants. That takes differences, and matters where
    states are hidden or disturbed.
    """
    linear = linearized(system, log, course)
    for number in range(passes):
        if not np.isfinite(linear.defects).all():
            return None
        if tune and number % 2 == 0:
            course = with_likeliest_noise(linear, log, course)
        last = system.values
        if system.constants:
            system, linear = (_improved_exactly if exact else _improved)(system, linear, log, course)
        before, course = course, smoothed_course(linear, log, course)
        linear = linearized(system, log, course)
        with np.errstate(all="ignore"):
            moved = ((course.states - before.states) / course.sigma)[:, : len(log.states)]
            if np.sqrt(np.mean(moved**2)) < SETTLED and np.allclose(system.values, last, SETTLED_SHARE, 0):
                break
    residuals, jacobian = _whitened(linear, filter_for(linear.transitions, log, course), log)
    if exact and system.constants:
        jacobian = _likelihood(system, log, course)(system.values)[1]
    return Fit(system, course, residuals, jacobian) if _are_finite(residuals, jacobian) else None


@np.errstate(all="ignore")
def _are_finite(residuals: Array, jacobian: Array) -> bool:
    return bool(np.isfinite(residuals @ residuals + np.sum(jacobian**2)))


def _improved(system: System, linear: Linearized, log: Log, course: Course) -> tuple[System, Linearized]:
    """Two steps of least squares with the filter held as it is."""
    kalman = filter_for(linear.transitions, log, course)
    seen = {system.values.tobytes(): linear}

    def residuals(values: Array) -> tuple[Array, Array]:
        if values.tobytes() not in seen:
            seen[values.tobytes()] = linearized(system.at(values), log, course, linear.transitions)
        return _whitened(seen[values.tobytes()], kalman, log)

    values = least_squares(residuals, system.values, 2)
    return system.at(values), seen[values.tobytes()]


def _improved_exactly(system: System, _: Linearized, log: Log, course: Course) -> tuple[System, Linearized]:
    system = system.at(least_squares(_likelihood(system, log, course), system.values, 3))
    return system, linearized(system, log, course)


def _likelihood(system: System, log: Log, course: Course) -> Model:
    def residuals(values: Array) -> Array:
        linear = linearized(system.at(values).fixed(), log, course)
        return _whitened(linear, filter_for(linear.transitions, log, course), log)[0]

    return by_differences(residuals, DIFFERENCE_STEP)
