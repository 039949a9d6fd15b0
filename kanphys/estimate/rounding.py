"""The digits that a formula's constants need."""

import math

import numpy as np

from kanphys.arrays import Array, rms
from kanphys.estimate.candidate import Candidate
from kanphys.estimate.constants import Columns, Constants
from kanphys.estimate.least_squares import triangular
from kanphys.estimate.model import Observations
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node

# Rounding may move the fit by this share of the target's spread, which leaves about six digits on exact data,
PRINT_ERROR = 2e-6
# or by this share of what one standard error of a constant moves it.
NOISE_SHARE = 0.1


def round_constants(
    formula: Node, inputs: Columns, target: Array, weights: Array | None = None, digits: int = 2
) -> Node:
    """`formula` with each constant cut to the fewest significant digits, from `digits` up, that keep the fit."""
    fitted = Constants(formula)
    linearize = fitted.residuals(inputs, target, weights)
    values = fitted.values.copy()
    errors, jacobian = linearize(values)
    if not len(values) or not np.isfinite(errors).all():
        return formula
    spread = float(np.std(target)) if weights is None else rms((weights * Observations(target).magnitude)[weights > 0])
    with np.errstate(all="ignore"):
        allowed = _allowed(errors, spread, len(values))
        leverage = np.linalg.norm(triangular(jacobian, errors)[:, :-1], axis=0)
    unrounded = evaluate(formula, inputs)

    def keeps_the_fit(trial: Array) -> bool:
        with np.errstate(all="ignore"):
            moved = evaluate(fitted.at(trial), inputs) - unrounded + np.zeros(len(target))
            moved = moved if weights is None else (weights * moved)[weights > 0]
            return bool(np.linalg.norm(moved) <= allowed * len(trial))

    # The derivatives say what a rounding costs. They mislead near a pole or the edge of a root, so check the outcome.
    for margin in (allowed, allowed / 30, allowed / 1e3, allowed / 1e6):
        rounded = np.array([_shortest(*each, margin, digits) for each in zip(values, leverage, strict=True)])
        if keeps_the_fit(rounded):
            return fitted.at(rounded)
    # Beside a jump they say nothing, and each constant has to be tried.
    for place, value in enumerate(values.tolist()):
        for count in range(digits, 18):
            values[place] = float(f"{value:.{count}g}")
            if keeps_the_fit(values):
                break
    return fitted.at(values)


def _shortest(value: float, leverage: float, allowed: float, fewest: int) -> float:
    """`value` with at least as many digits as keep `leverage` × its change within `allowed`."""
    for digits in range(fewest, 17):
        rounded = float(f"{value:.{digits}g}")
        if rounded == value or abs(rounded - value) * leverage <= allowed:
            return rounded
    return value


def shortest(candidate: Candidate) -> Array:
    """The values of a `candidate` that is no single formula, each with the digits that it needs, and at least four."""
    weights = candidate.scatter.weights
    allowed = _allowed(
        weights * candidate.residuals, rms(weights * candidate.observations.magnitude), len(candidate.values)
    )
    leverage = np.linalg.norm(np.nan_to_num(candidate.jacobian) * weights[:, None], axis=0)
    return np.array([_shortest(*pair, allowed, 4) for pair in zip(candidate.values, leverage, strict=True)])


def _allowed(errors: Array, spread: float, constants: int) -> float:
    """How far the rounding of one constant may move the vector of predictions."""
    return max(PRINT_ERROR * spread * math.sqrt(len(errors) / max(constants, 1)), NOISE_SHARE * rms(errors))
