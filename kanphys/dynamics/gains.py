"""What a linear law with lags does in time: its steady-state gains, time constants and response factors.

A gain is the ratio Σ b / (1 − Σ a). On a short record its denominator may be near 0, and the likelihood is then far
from a parabola. Numerator and denominator are still nearly normal, so the interval is Fieller's (JRSS B 16, 1954),
which is the profile likelihood's of the linearised law. It has an open end where the record allows an integrator.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeVar

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.dynamics.output_error import INTEGRATOR_RECORDS
from kanphys.dynamics.record import OFFSET, Term, linear_formula
from kanphys.dynamics.response import Dynamics, Gain, TimeConstant
from kanphys.dynamics.run import (
    MAX_ROOTS,
    PROBE,
    SETTLED_SHARE,
    flattened,
    lag_name,
    lags_of,
    poles,
    respond,
    slowest_decay,
)
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.estimate.candidate import Candidate, coverage_factor, estimate
from kanphys.estimate.constants import Constants
from kanphys.estimate.least_squares import projected_out
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.verdict import EXACT, LARGE
from kanphys.formula.constant_units import constant_units
from kanphys.formula.tree import Node, constant, degree, symbol, symbols, terms, total
from kanphys.tables.time.timeline import history

RESPONSE_STEPS = 48
# A record of fewer time constants than these is short: terms that a search dropped as zero could still move its gains.
SHORT_RECORD = 20
# A fit that has run on toward an integrator gives no estimate: from this share of the slowest time constant that is
# fitted if the record allows an integrator, and from that share in any case.
RUNAWAY_SHARE, BOUND_SHARE = 0.1, 0.5
# The terms that were dropped start at 0, not far from their best values.
REFIT_STEPS = 20
# An input only swings if its changes over so many lags give its level, but for this share.
SWING_LAGS, SWING_REST, SWING_STEPS = 6, 1e-4, 200_000

_Figure = TypeVar("_Figure", Gain, TimeConstant)


@dataclass(frozen=True)
class _Linear:
    """The weight of each term in a linear law, and its gradient by the constants, which have this `covariance`."""

    target: str
    weights: dict[Term, float]
    gradients: dict[Term, Array]
    covariance: Array
    dof: float

    @classmethod
    def of(cls, formula: Node, target: str, candidate: Candidate) -> "_Linear":
        fitted, found = Constants(flattened(formula)), [*lags_of(formula), *((name, 0) for name in symbols(formula))]
        probes = dict(zip((lag_name(*term) for term in found), PROBE * np.eye(len(found), len(found) + 1), strict=True))
        weights, gradients = ((part[:-1] - part[-1]) / PROBE for part in fitted.linearize(fitted.values, probes))
        covariance = candidate.covariance[: len(fitted.values), : len(fitted.values)]
        by_term = dict(zip(found, weights.tolist(), strict=True)), dict(zip(found, gradients, strict=True))
        return cls(target, *by_term, covariance, candidate.dof if candidate.is_defined else 0.0)

    def polynomial(self, name: str) -> tuple[Array, Array]:
        """The weights of `name` from lag 0 on, and their gradients as (lags, constants)."""
        found = [(name, steps) for steps in range(1 + max((n for of, n in self.weights if of == name), default=0))]
        gradients = [self.gradients.get(term, np.zeros(len(self.covariance))) for term in found]
        return np.array([self.weights.get(term, 0.0) for term in found]), np.array(gradients)

    @property
    def feedback(self) -> tuple[Array, Array]:
        weights, gradients = self.polynomial(self.target)
        return weights[1:], gradients[1:]

    def gain(self, name: str) -> Gain:
        (direct, by_direct), (feedback, by_feedback) = self.polynomial(name), self.feedback
        loss, by_loss = 1 - feedback.sum(), -by_feedback.sum(axis=0)
        value = direct.sum() / loss
        gradient, t_squared = by_direct.sum(axis=0) - value * by_loss, coverage_factor(self.dof) ** 2
        if not self.dof:
            return Gain(value=value)
        # The gains value + x that the data allow: (loss·x)² ≤ t² · var(numerator − (value + x)·loss).
        variance, mixed = abs(gradient @ self.covariance @ gradient), t_squared * gradient @ self.covariance @ by_loss
        lead = loss**2 - t_squared * by_loss @ self.covariance @ by_loss
        discriminant = mixed**2 + lead * t_squared * variance
        if discriminant < 0:
            return Gain(value=value)
        with np.errstate(all="ignore"):
            ends = (-mixed + np.array([-1, 1]) * math.sqrt(discriminant)) / lead
        if lead <= 0:
            # They are all but a range to one side. Beyond that range lie unstable laws.
            ends = np.array([ends.max(), math.inf] if mixed < 0 else [-math.inf, ends.min()])
        return Gain(value=value, stderr=math.sqrt(variance) / abs(loss), low=value + ends[0], high=value + ends[1])

    def time_constants(self, step: float) -> list[TimeConstant]:
        """One for each pole or pair of them, slowest first. The interval is that of the pole's radius."""
        (feedback, by_feedback), coverage, found = self.feedback, coverage_factor(self.dof), []

        def decay(radius: float) -> float:
            return math.inf if radius >= 1 else -step / math.log(radius) if radius > 0 else 0.0

        for pole in sorted(poles(feedback), key=abs, reverse=True) if 0 < len(feedback) <= MAX_ROOTS else ():
            # A negative pole only flips the sign at each step, which nothing physical does.
            if pole.imag < 0 or (pole.imag == 0 and pole.real <= 0):
                continue
            radius = float(abs(pole))
            with np.errstate(all="ignore"):
                moves = pole ** np.arange(len(feedback))[::-1] / np.polyval(np.polyder(np.r_[1, -feedback]), pole)
                gradient = np.real(moves * np.conj(pole)) / radius @ by_feedback
                error = float(np.sqrt(abs(gradient @ self.covariance @ gradient)))
            value = TimeConstant(value=decay(radius))
            if self.dof and math.isfinite(error):
                low, high = decay(radius - coverage * error), decay(radius + coverage * error)
                stderr = error * decay(radius) ** 2 / (step * radius)
                value = TimeConstant(value=decay(radius), stderr=stderr, low=low, high=high)
            found.append(value)
        return found


def response_of(
    law: SeriesLaw,
    candidate: Candidate,
    series: Series,
    rows: Indices,
    units: Mapping[str, str],
    step_seconds: float | None,
) -> Dynamics | None:
    """Of a `law` that was fitted to these `rows` as the `candidate`. None if it reads only each row's own values.

    Only a stable, linear law has gains.
    """
    formula, target = law.formula, series.target
    if not lags_of(formula):
        return Dynamics(step_seconds=None, averaged=dict(law.averaged)) if law.averaged else None
    # What is left of a start must hide in the law's band, however narrow that is.
    share = rms(candidate.residuals[~candidate.outliers]) / candidate.observations.spread
    share = float(np.clip(np.nan_to_num(share, nan=SETTLED_SHARE), EXACT / 2, SETTLED_SHARE))
    bare = Dynamics(step_seconds=step_seconds, start_state=list(law.start), settled_share=share)
    if degree(formula, symbols(formula)) > 1:
        return bare
    own = _Linear.of(formula, target, candidate)
    feedback, before = own.feedback[0], history(series.steps.follows)
    if len(feedback) and not np.isfinite(slowest_decay(feedback)):
        return bare
    records = slowest_decay(feedback) / max(np.ptp(series.steps.places[rows]), 1) if len(feedback) else 0.0
    others = _with_every_term(law, own, candidate, series, rows) if law.drivers and SHORT_RECORD * records > 1 else []
    length, gains, factors = max(RESPONSE_STEPS, 1 + max(steps for _, steps in lags_of(formula))), {}, {}
    for name in (name for name in symbols(formula) if name != target):
        unit, gain = _unit_of_gain(name, target, units), own.gain(name)
        is_shown = _shows_its_gain(series.steps.values[name], before)
        gain = reduce(_widened, (other.gain(name) for other in others), gain) if is_shown else Gain(value=gain.value)
        gains[name], direct = gain.model_copy(update={"unit": unit}), own.polynomial(name)[0]
        pulse = np.pad(direct, (0, length - len(direct)))
        factors[name] = respond(pulse[:, None], feedback[:, None], np.arange(length))[:, 0].tolist()
    decays = own.time_constants(step_seconds) if step_seconds else []
    for wider in (other.time_constants(step_seconds) for other in others if step_seconds):
        decays = [*map(_widened, decays, wider), *decays[len(wider) :]]
    dynamics = bare.model_copy(update={"gains": gains, "response_factors": factors, "time_constants": decays})
    if law.drivers and records > INTEGRATOR_RECORDS * (RUNAWAY_SHARE if dynamics.too_short else BOUND_SHARE):
        figures: list[Gain | TimeConstant] = [*gains.values(), *decays[:1]]
        for figure in figures:
            setattr(figure, "high" if (figure.value or 0) > 0 else "low", None)
            figure.value = None
    seconds, unresolved = [decay.value for decay in decays], _unresolved(law, others, series, rows, units)
    return dynamics.model_copy(update={"time_constants_seconds": seconds, "unresolved": unresolved})


def _unresolved(
    law: SeriesLaw, others: list[_Linear], series: Series, rows: Indices, units: Mapping[str, str]
) -> dict[str, Gain]:
    """A gain of 0 for each driver that the law lacks, if the `others` with every term allow it a large effect."""
    found = {}
    for name in law.drivers if others else ():
        if name not in symbols(law.formula) and (name, max(n for _, n in others[0].weights)) in others[0].weights:
            none = Gain(value=0, stderr=0, unit=_unit_of_gain(name, series.target, units), low=0, high=0)
            gain = reduce(_widened, (other.gain(name) for other in others), none)
            largest = math.inf if gain.low is None or gain.high is None else max(-gain.low, gain.high)
            if largest * np.std(series.values[name][rows]) > LARGE * np.std(series.values[series.target][rows]):
                found[name] = gain
    return found


def _unit_of_gain(name: str, target: str, units: Mapping[str, str]) -> str | None:
    return constant_units(constant(1) * symbol(name), units, units.get(target))[0]


def _with_every_term(
    law: SeriesLaw, own: _Linear, candidate: Candidate, series: Series, rows: Indices
) -> list[_Linear]:
    """The law with an offset and all lags of its drivers, fitted by ordinary and by generalised least squares.

    The first relies on the slow part of the record, where the noise drifts. The second relies on the fast part, where
    the law's form may be off. Neither assumes that a term is zero.
    """
    order, longest = len(own.feedback[0]), max(steps for _, steps in own.weights)
    # A law in a feature is printed in the feature's columns, whose lags it must not get twice.
    drivers = law.drivers if {*symbols(law.formula)} <= {series.target, *law.drivers} else ()
    lags = [(name, steps) for name in drivers for steps in range(longest - order, longest + 1)]
    absent = [term for term in lags if term not in own.weights] + [OFFSET] * all(map(symbols, terms(law.formula)))
    wide = replace(law, formula=total([law.formula, *(linear_formula([term], np.zeros(1)) for term in absent)]))
    observations = replace(candidate.observations, assumes_drift=True)
    fits = [estimate(Proposal(wide, *series.model(wide, rows)), observations, steps=REFIT_STEPS)]
    if fits[0].noise.shared:
        # The first fit has taken some of the drift for its own, so the noise is inferred once more.
        first = replace(fits[0].proposal, start=_generalised(fits[0]).values)
        fits.append(_generalised(estimate(first, observations, steps=0)))
    return [_Linear.of(wide.at(fit.values).formula, series.target, fit) for fit in fits]


def _generalised(fit: Candidate) -> Candidate:
    """The same model fitted to residuals that the noise of `fit` has whitened (Aitken, 1935)."""

    def whitened(values: Array) -> tuple[Array, Array]:
        columns = fit.whiten(np.column_stack(fit.proposal.model(values)))
        return columns[:, 0], columns[:, 1:]

    measured = fit.whiten(fit.observations.measured[:, None])[:, 0]
    return estimate(Proposal(fit.form, whitened, fit.values), Observations(measured), "plain", steps=REFIT_STEPS)


def _widened(own: _Figure, other: _Figure) -> _Figure:
    """The value of `own`, with an interval that holds both intervals."""

    def outer(field: str, pick: Callable[[float, float], float]) -> float | None:
        ours, theirs = getattr(own, field), getattr(other, field)
        return None if ours is None or theirs is None else pick(ours, theirs)

    return own.model_copy(update={"stderr": outer("stderr", max), "low": outer("low", min), "high": outer("high", max)})


def _shows_its_gain(column: Array, before: Indices) -> bool:
    """False for an input that only swings, as a sine does: its lags then add up to a constant, whatever the gain."""
    steps = np.flatnonzero(before >= SWING_LAGS)[:SWING_STEPS]
    if len(steps) < 5 * SWING_LAGS or not np.ptp(column[steps]):
        return True
    changes = np.column_stack([column[steps] - column[steps - lag] for lag in range(1, SWING_LAGS + 1)])
    basis = np.column_stack([np.ones(len(steps)), changes])
    return rms(projected_out(basis, column[steps])) > SWING_REST * float(column[steps].std())
