"""How the noise reaches the search: both sides of y = f(x) are put on the scale where their noise has one size.

For a variance σ₀² + (σ₁·f)² that scale is asinh(y/knee), with knee = σ₀/σ₁: linear below the knee, logarithmic above
it, and of either sign (Carroll and Ruppert's transform-both-sides model, JASA 79, 1984). Unlike weights 1/σ(f), it
does not depend on the formula, so all formulas are ranked by one loss, and one that is decades off still has a
gradient. An infinite knee is a constant noise.
"""

import math

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.noise import misfit_of

# Knees are judged under tails so heavy that neither outliers nor a formula's worst rows decide.
TAILS = 3.0
# They are tried at so many places, from below this quantile of the target's sizes up to its largest.
KNEES, LOWEST_QUANTILE = 9, 0.01
# Over a narrower range of sizes, relative and constant noise are alike.
NARROWEST_RANGE = 2.0
# Residuals below this share of the target's spread are the arithmetic's.
RESOLUTION = 1e-13


def stabilised(values: Array, knee: float) -> Array:
    """`values` on the scale where their noise is constant. It has their own slope at 0."""
    return values if knee == math.inf else knee * np.arcsinh(values / knee)


def linearised_weights(target: Array, knee: float) -> Array:
    """The weights under which small plain residuals are the stabilised ones."""
    return 1 / np.hypot(1, target / knee)


def knees_for(target: Array) -> list[float]:
    """The knees worth trying, the infinite one first."""
    sizes = np.abs(target[target != 0])
    if not len(sizes) or sizes.max() < NARROWEST_RANGE * (low := np.quantile(sizes, LOWEST_QUANTILE)):
        return [math.inf]
    # The kernel squares f/knee, which must not overflow.
    return [math.inf, *np.geomspace(max(low / 3, 1e-120 * sizes.max()), sizes.max() / 2, KNEES).tolist()]


def misfit(target: Array, predicted: Array, weight: Array, knee: float) -> float:
    """The negative log-likelihood of a row, with the transform's Jacobian, so that it compares across knees."""
    measured = stabilised(target, knee) * weight
    spread = float(np.abs(measured - np.median(measured)).mean()) or 1.0
    residuals = np.nan_to_num((measured - stabilised(predicted, knee) * weight) / spread, nan=1e100).clip(-1e100, 1e100)
    jacobian = float(np.log(linearised_weights(target, knee)).mean())
    return misfit_of(residuals, TAILS, RESOLUTION)[1] / len(target) + math.log(spread) - jacobian
