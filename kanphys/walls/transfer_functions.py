"""A wall in steps of time: response factors, and conduction transfer functions (Stephenson and Mitalas, 1971)."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.walls.transient import response_factors
from kanphys.walls.wall import Wall

MAX_FACTORS = 400_000

_POLES = 40
# A series ends where the rest is this share of the U-value.
_NEGLIGIBLE = 1e-9
# The recursion magnifies rounding errors by Σ|d| / Σd. Past this, double precision no longer hides them.
_MAX_MAGNIFICATION = 1e8
_GAIN_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Discrete:
    """The `factors` X, Y and Z, which are `complete` or else go on in the `common_ratio`.

    `coefficients` are the rows a, b and c, and the denominator d. They are None where no usable ones exist.
    """

    factors: Array
    complete: bool
    common_ratio: float
    coefficients: tuple[Array, Array] | None


def decay_rates(wall: Wall, count: int = _POLES) -> Array:
    """The slowest rates [1/s] at which the wall forgets: its poles, negated. A wall without mass has none.

    The nth is where the phase of a free mode has turned n times π across the wall (Prüfer, 1926). The phase
    rises with the rate, so bisection cannot miss a pole, however close its neighbour is.
    """
    crossing = sum(np.sqrt(layer.resistance * layer.capacity) for layer in wall.layers)
    if not crossing:
        return np.empty(0)
    turns = np.pi * np.arange(1, count + 1)
    low = np.full(count, 1 / (wall.resistance * wall.capacity))
    high = ((turns + np.pi * len(wall.layers)) / crossing) ** 2
    for _ in range(58):
        middle = np.sqrt(low * high)
        beyond = _phase(wall, middle) > turns
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return high


def discretised(wall: Wall, rates: Array, step: float) -> Discrete:
    """The wall with these decay `rates` for temperatures that are linear over each `step` [s]."""
    exponents = rates * step
    # At a face, the slowest mode can carry far more than the U-value.
    size = np.abs(response_factors(wall, step, 1)).max() / wall.u_value
    needed = _length(exponents[0], size) if len(rates) else 1
    factors = response_factors(wall, step, min(needed, MAX_FACTORS))
    # A complete series is padded, for the recursion's numerators are longer than it by the poles' number.
    padded = np.pad(factors, [(0, 0), (0, len(rates))]) if needed <= MAX_FACTORS else factors
    ratio = float(np.exp(-exponents[0])) if len(rates) else 0.0
    coefficients = _coefficients(padded, exponents, wall.u_value, size)
    complete = np.allclose(factors.sum(axis=1), wall.u_value, rtol=_GAIN_TOLERANCE, atol=0)
    listed = _trimmed(factors, _NEGLIGIBLE * wall.u_value)
    return Discrete(listed, complete or needed <= MAX_FACTORS, ratio, coefficients)


def _phase(wall: Wall, rates: Array) -> Array:
    """The angle whose tangent is temperature over flow, at the room, of a mode that is zero outside."""

    def mapped(angle: Array, scale: Array | float, shift: float = 0.0) -> Array:
        whole = np.pi * np.round(angle / np.pi)
        return whole + np.arctan(scale * np.tan(np.clip(angle - whole, -np.pi / 2, np.pi / 2)) + shift)

    angle = np.zeros_like(rates)
    for layer in wall.layers:
        if layer.capacity:
            turn = np.sqrt(rates * layer.resistance * layer.capacity)
            angle = mapped(mapped(angle, turn / layer.resistance) + turn, layer.resistance / turn)
        else:
            angle = mapped(angle, 1.0, layer.resistance)
    return angle


def _coefficients(factors: Array, exponents: Array, u_value: float, size: float) -> tuple[Array, Array] | None:
    """The denominator takes as many poles as double precision can bear, and longer numerators make up for the rest.

    With all poles, as in Stephenson and Mitalas (1971), a heavy wall at a short step has Σd below rounding error.
    """
    if not len(exponents):
        return factors, np.ones(1)
    poles, remainders = np.exp(-exponents), -np.expm1(-exponents)
    bearable = np.cumsum(np.log((1 + poles) / remainders)) < np.log(_MAX_MAGNIFICATION)
    for order in range(int(np.sum((bearable & (poles > _NEGLIGIBLE))[:-1])), -1, -1):
        denominator = np.atleast_1d(np.poly(poles[:order]))
        length = min(order + _length(exponents[order], size / np.prod(remainders[:order])), factors.shape[1])
        numerators = np.array([np.convolve(row[:length], denominator)[:length] for row in factors])
        numerators = _trimmed(numerators, _NEGLIGIBLE * u_value * denominator.sum())
        if np.allclose(numerators.sum(axis=1) / denominator.sum(), u_value, rtol=_GAIN_TOLERANCE, atol=0):
            return numerators, denominator
    return None


def _length(exponent: float, size: float) -> int:
    """After so many terms, a mode that starts at `size` times the U-value and falls by exp(−`exponent`) is spent."""
    return 3 + int(np.log(max(size, 1.0) / _NEGLIGIBLE) / exponent)


def _trimmed(rows: Array, negligible: float) -> Array:
    rest = np.abs(np.cumsum(rows[:, ::-1], axis=1)).max(axis=0)[::-1]
    return rows[:, : np.flatnonzero(rest > negligible)[-1] + 1]
