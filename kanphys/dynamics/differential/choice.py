"""The link to the estimation core: fitted systems go in as proposals, and come out with their uncertainty."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.differential.log import Hold, Log, noise_levels
from kanphys.dynamics.differential.shooting import DISTURBANCE_COST, Course, Fit, informative
from kanphys.dynamics.differential.system import System
from kanphys.estimate.candidate import Candidate, Interval, estimate
from kanphys.estimate.model import Form, Observations, Proposal
from kanphys.formula.tree import complexity

# Rounding a constant may move the fit by this share of what one standard error of it would.
ROUNDING_SHARE = 0.1
# Or by this share of the readings' spread, which leaves about six digits on clean ones.
PRINT_ERROR = 5e-7
FEWEST_DIGITS, MOST_DIGITS = 3, 8
# Residuals are white unless chance would leave them so correlated this rarely, and they are more so than the second.
WHITE_P_VALUE, WEAKEST_PATTERN, LAGS = 0.001, 0.1, 24


@dataclass(frozen=True)
class Estimated:
    """A `system` with its constants rounded for print, their `intervals` and `covariance`, and its `course`."""

    system: System
    intervals: Sequence[Interval]
    covariance: Array
    course: Course
    residuals: Array


@dataclass(frozen=True)
class Identified:
    """The `choice`, its `rivals` with their weights, and the Pareto `front`, which holds the choice."""

    choice: Estimated
    rivals: Sequence[tuple[Estimated, float]] = ()
    front: Sequence[Estimated] = ()
    holds: Mapping[str, Hold] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def near_optimum(
    form: Form, values: Array, residuals: Array, jacobian: Array, measured: Array, cost: float, size: int
) -> Proposal[Form]:
    """A model that is linear about its fitted `values`. The core then weighs it without one more simulation."""
    return Proposal(form, lambda v: (measured - residuals - jacobian @ (v - values), -jacobian), values, cost, size)


def observations_of(log: Log, size: int) -> Observations:
    """The readings that a system of `size` states has residuals for, in their order and on their scale."""
    sigma = noise_levels(log)
    readings = log.readings[log.ends][informative(log, size)] / sigma * np.exp(np.log(sigma).mean())
    return Observations(readings.T.ravel(), is_series=True)


def proposal_of(form: Form, fit: Fit, observations: Observations, cost: float = 0.0) -> Proposal[Form]:
    cost += DISTURBANCE_COST * np.count_nonzero(fit.course.disturbance)
    size = sum(map(complexity, fit.system.rates.values()))
    return near_optimum(form, fit.system.values, fit.residuals, fit.jacobian, observations.measured, cost, size)


def estimated(fit: Fit, observations: Observations) -> Estimated:
    """`fit` under the noise that the core finds in its residuals."""
    candidate = estimate(proposal_of(None, fit, observations), observations, "keep")
    intervals = [candidate.interval(index) for index in range(len(candidate.values))]
    system = fit.system.at(rounded(candidate.values, conditional_errors(candidate)))
    return Estimated(system, intervals, candidate.covariance, fit.course, candidate.residuals)


def conditional_errors(candidate: Candidate) -> Array:
    """Each constant's standard error if all others were known."""
    least = PRINT_ERROR / ROUNDING_SHARE * candidate.observations.spread * math.sqrt(len(candidate.observations))
    with np.errstate(all="ignore"):
        return max(np.std(candidate.residuals), least) / np.linalg.norm(candidate.jacobian, axis=0)


def rounded(values: Array, errors: Array) -> Array:
    """`values` with the fewest digits that their conditional `errors` allow."""

    def shortest(value: float, error: float) -> float:
        trials = [float(f"{value:.{digits}g}") for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1)]
        # A fitted 1 would read as an exact one.
        near = (trial for trial in trials if not abs(trial - value) > ROUNDING_SHARE * error and abs(trial) != 1)
        return next(near, trials[-1])

    return np.array([shortest(value, error) for value, error in zip(values, errors, strict=True)])


def constant_names(taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"c{number}") not in taken)


def autocorrelation(residuals: Array) -> Array:
    """At lags from 1 on."""
    centred = residuals - residuals.mean()
    lags = range(1, max(min(LAGS, len(centred) // 5), 1) + 1)
    return np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / max(centred @ centred, math.ulp(0))


def is_white(residuals: Array) -> bool:
    return whiteness(residuals) > WHITE_P_VALUE or np.abs(autocorrelation(residuals)).max() < WEAKEST_PATTERN


def whiteness(residuals: Array) -> float:
    """The p-value of the test of Ljung and Box (1978)."""
    from scipy.special import chdtrc

    correlations, rows = autocorrelation(residuals), len(residuals)
    statistic = rows * (rows + 2) * np.sum(correlations**2 / (rows - np.arange(1, len(correlations) + 1)))
    return float(chdtrc(len(correlations), statistic))
