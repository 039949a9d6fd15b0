"""What a law with lags does in time: its gains, time constants and response factors."""

from collections.abc import Mapping, Sequence

import numpy as np

from kanphys.arrays import Array
from kanphys.discover.constants import Constants
from kanphys.discover.dynamic.record import Term
from kanphys.discover.dynamic.recursion import poles, respond, slowest_decay
from kanphys.discover.dynamic.run import PROBE, degree, lags_of
from kanphys.formula.constant_units import constant_units
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constant, rewrite, symbol, symbols
from kanphys.results.dynamics import Dynamics, Gain

RESPONSE_STEPS = 48


def dynamics_of(
    formula: Node,
    covariance: Array | None,
    target: str,
    units: Mapping[str, str],
    step_seconds: float | None,
    start: Sequence[float] = (),
) -> Dynamics | None:
    """None for a law without lags. Only a stable, linear law has gains; `covariance` is that of its constants."""
    lags = lags_of(formula)
    if not lags:
        return None
    bare = Dynamics(step_seconds=step_seconds, start_state=list(start))
    if degree(formula, symbols(formula)) > 1:
        return bare
    coefficients = _coefficients(formula, [*lags, *((name, 0) for name in symbols(formula))])
    order = max((steps for name, steps in lags if name == target), default=0)
    feedback = np.array([coefficients.get((target, steps), 0.0) for steps in range(1, order + 1)])
    if order and not np.isfinite(slowest_decay(feedback)):
        return bare
    steps = max(RESPONSE_STEPS, 1 + max(steps for _, steps in lags))
    gains, factors = {}, {}
    for name in (name for name in symbols(formula) if name != target):
        direct = np.array([coefficients.get((name, each), 0.0) for each in range(steps)])
        gain = direct.sum() / (1 - feedback.sum())
        slopes = _steady_slopes(formula, {name: 1.0, target: gain}) / (1 - feedback.sum())
        stderr = None if covariance is None else np.sqrt(abs(slopes @ covariance @ slopes))
        (unit,) = constant_units(constant(1) * symbol(name), units, units.get(target))
        gains[name] = Gain(value=gain, stderr=stderr, unit=unit)
        factors[name] = respond(direct[:, None], feedback[:, None], np.arange(steps))[:, 0].tolist()
    radii = [abs(pole) for pole in poles(feedback) if pole.imag >= 0 and pole != 0] if 0 < order <= 200 else []
    decays = sorted((-step_seconds / np.log(radius) for radius in radii), reverse=True) if step_seconds else []
    found = {"gains": gains, "response_factors": factors, "time_constants_seconds": [float(each) for each in decays]}
    return bare.model_copy(update=found)


def _coefficients(formula: Node, terms: list[Term]) -> dict[Term, float]:
    """The weight of each term in a linear `formula`."""

    def key(term: Term) -> str:
        return f"{term[0]} {term[1]}" if term[1] else term[0]

    flat = rewrite(
        formula, lambda node: symbol(key((node.args[0].name, int(node.value)))) if node.op == "lag" else node
    )
    probes = PROBE * np.eye(len(terms), len(terms) + 1)
    values = evaluate(flat, dict(zip(map(key, terms), probes, strict=True)))
    return dict(zip(terms, ((values[:-1] - values[-1]) / PROBE).tolist(), strict=True))


def _steady_slopes(formula: Node, levels: Mapping[str, float]) -> Array:
    """By how much more the law depends on each constant at the steady `levels` than with all at zero."""
    steady = Constants(rewrite(formula, lambda node: node.args[0] if node.op == "lag" else node))
    slopes = steady.linearize(
        steady.values, {name: np.array([levels.get(name, 0.0), 0.0]) for name in symbols(formula)}
    )[1]
    return slopes[0] - slopes[1]
