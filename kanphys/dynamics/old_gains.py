"""What a law with lags does in time: its gains, time constants and response factors."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.dynamics.record import Term, rms, solve
from kanphys.dynamics.recursion import MAX_ROOTS, poles, respond, slowest_decay
from kanphys.dynamics.response import Dynamics, Gain, TimeConstant
from kanphys.dynamics.run import PROBE, degree, flattened, lag_name, lags_of
from kanphys.estimate.uncertainty import Uncertainty, coverage_factor
from kanphys.formula.constant_units import constant_units
from kanphys.formula.tree import Node, constant, symbol, symbols
from kanphys.search.constants import Constants

RESPONSE_STEPS = 48
# An input only swings if its changes over so many lags give its level, but for this share.
SWING_LAGS, SWING_REST, SWING_STEPS = 6, 1e-4, 200_000


def dynamics_of(
    formula: Node,
    spread: Uncertainty,
    target: str,
    units: Mapping[str, str],
    step_seconds: float | None,
    start: Sequence[float] = (),
) -> Dynamics | None:
    """None for a law without lags. Only a stable, linear law has gains; `spread` is that of its constants."""
    lags = lags_of(formula)
    if not lags:
        return None
    bare = Dynamics(step_seconds=step_seconds, start_state=list(start))
    if degree(formula, symbols(formula)) > 1:
        return bare
    weights, slopes = _coefficients(formula, [*lags, *((name, 0) for name in symbols(formula))])
    order = max((steps for name, steps in lags if name == target), default=0)
    feedback, by_feedback = _polynomial(weights, slopes, target, range(1, order + 1))
    if order and not np.isfinite(slowest_decay(feedback)):
        return bare
    steps, reach = max(RESPONSE_STEPS, 1 + max(steps for _, steps in lags)), coverage_factor(spread.dof)
    gains, factors = {}, {}
    for name in (name for name in symbols(formula) if name != target):
        direct, by_direct = _polynomial(weights, slopes, name, range(steps))
        gain = direct.sum() / (1 - feedback.sum())
        error = _stderr((by_direct.sum(axis=0) + gain * by_feedback.sum(axis=0)) / (1 - feedback.sum()), spread)
        (unit,) = constant_units(constant(1) * symbol(name), units, units.get(target))
        gains[name] = Gain(value=gain, stderr=error, unit=unit, low=gain - reach * error, high=gain + reach * error)
        factors[name] = respond(direct[:, None], feedback[:, None], np.arange(steps))[:, 0].tolist()
    decays = _time_constants(feedback, by_feedback, spread, step_seconds) if step_seconds else []
    times = {"time_constants": decays, "time_constants_seconds": [each.value for each in decays]}
    return bare.model_copy(update={"gains": gains, "response_factors": factors, **times})


def shows_its_gain(column: Array, before: Indices) -> bool:
    """False for an input that only swings, as a sine does: its lags then add up to a constant, whatever the gain."""
    steps = np.flatnonzero(before >= SWING_LAGS)[:SWING_STEPS]
    if len(steps) < 5 * SWING_LAGS or not np.ptp(column[steps]):
        return True
    changes = np.column_stack([column[steps] - column[steps - each] for each in range(1, SWING_LAGS + 1)])
    basis = np.column_stack([np.ones(len(steps)), changes])
    return rms(column[steps] - basis @ solve(basis, column[steps])) > SWING_REST * float(column[steps].std())


def _time_constants(feedback: Array, slopes: Array, spread: Uncertainty, step: float) -> list[TimeConstant]:
    """One for each pole or pair of them. The interval is that of the pole's radius, which is nearly normal."""
    order, reach, found = len(feedback), coverage_factor(spread.dof), []

    def decay(radius: float) -> float:
        return math.inf if radius >= 1 else -step / math.log(radius) if radius > 0 else 0.0

    for pole in sorted(poles(feedback), key=abs, reverse=True) if 0 < order <= MAX_ROOTS else ():
        # A negative pole only flips the sign at each step, which nothing physical does.
        if pole.imag > 0 or (pole.imag == 0 and pole.real > 0):
            radius = float(abs(pole))
            with np.errstate(all="ignore"):
                moves = pole ** np.arange(order)[::-1] / np.polyval(np.polyder(np.r_[1, -feedback]), pole)
                error = _stderr(np.real(moves * np.conj(pole)) / radius @ slopes, spread)
            low, value, high = (decay(radius + each * reach * error) for each in (-1, 0, 1))
            stderr = error * value**2 / (step * radius)
            interval = {"stderr": stderr, "low": low, "high": high} if math.isfinite(error) else {}
            found.append(TimeConstant(value=value, **interval))
    return found


def _stderr(slopes: Array, spread: Uncertainty) -> float:
    with np.errstate(all="ignore"):
        return float(np.sqrt(abs(slopes @ spread.covariance @ slopes))) if math.isfinite(spread.sigma) else math.nan


def _coefficients(formula: Node, terms: list[Term]) -> tuple[dict[Term, float], dict[Term, Array]]:
    """The weight of each term in a linear `formula`, and that weight's derivatives by the constants."""
    fitted = Constants(flattened(formula))
    probes = dict(zip((lag_name(*term) for term in terms), PROBE * np.eye(len(terms), len(terms) + 1), strict=True))
    weights, slopes = ((each[:-1] - each[-1]) / PROBE for each in fitted.linearize(fitted.values, probes))
    return dict(zip(terms, weights.tolist(), strict=True)), dict(zip(terms, slopes, strict=True))


def _polynomial(weights: dict[Term, float], slopes: dict[Term, Array], name: str, lags: range) -> tuple[Array, Array]:
    """The weights of `name` at these `lags`, and their derivatives as (lags, constants)."""
    zero = np.zeros_like(next(iter(slopes.values())))
    by_lag = np.reshape([slopes.get((name, each), zero) for each in lags], (len(lags), len(zero)))
    return np.array([weights.get((name, each), 0.0) for each in lags]), by_lag
