"""What the temperatures on both sides of a wall may have been before its first reading.

They went through the record's own daily cycle, and wandered from it as the record does: an Ornstein-Uhlenbeck
process about an uncertain mean, which joins the first reading.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kanphys.arrays import Array
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.walls.transient import Modes
from kanphys.walls.wall import Complex

# The past is steady before the first of these ages [s], and linear between them.
_AGES = HOUR * np.arange(256.0, -1, -1)
# The wandering is linear between these.
_KNOTS = HOUR * 2.0 ** np.arange(9)
_FADING = DAY
# However calm a record is, the days before it may have wandered by this much [K], outside and inside.
# A short record knows less about them, and allows more.
_LEAST_WANDERING = np.array([1.5, 0.3])
# The standard deviation of the way from that past towards a steady one, as in a laboratory.
_STEADINESS = 0.3


@dataclass(frozen=True)
class Past:
    """The daily `cycle` (wave, side), the `wandering` [K] from it, and `states` (age, rate) per kelvin at an age."""

    cycle: Array
    wandering: Array
    states: Complex

    @classmethod
    def like(cls, seconds: Array, sides: Array, modes: Modes) -> Self:
        """A past like the record of `sides` (row, side)."""
        days = np.ptp(seconds) / DAY
        # Less than a day cannot tell the waves from the mean, and nor can daily rows, for which the ridge is there.
        waves = _waves(seconds) * np.r_[1, [days > 0.9] * 4]
        ridge = np.diag([0, 1, 1, 1, 1]) * len(seconds) * 0.01
        cycle = np.linalg.solve(waves.T @ waves + ridge, waves.T @ sides)
        wandering = np.maximum((sides - waves @ cycle).std(axis=0), _LEAST_WANDERING * np.clip(1.5 / days, 1, 4))
        exponents = modes.rates * HOUR
        rises = np.exp(np.outer(_AGES[1:], modes.rates)) * np.expm1(exponents) / exponents
        return cls(cycle, wandering, -np.diff(rises, axis=0, prepend=0, append=0))

    def before(self, second: float, first: Array) -> tuple[Complex, Complex]:
        """The likeliest state (side, rate) at `second`, when the sides read `first`, and its unknown parts.

        Those (side, unknown, rate) are what one standard deviation of each independent unknown adds.
        """
        usual = _waves(second - _AGES) @ self.cycle
        likeliest = (usual + np.outer(np.exp(-_AGES / _FADING), first - usual[-1])).T @ self.states
        kept = np.exp(-_KNOTS / _FADING)
        covariance = np.exp(-np.abs(_KNOTS[:, None] - _KNOTS) / _FADING) - np.outer(kept, kept)
        shapes = np.linalg.cholesky(covariance + np.outer(1 - kept, 1 - kept)).T
        paths = np.array([np.interp(_AGES, np.r_[0, _KNOTS], np.r_[0, shape]) for shape in shapes])
        wandered = self.wandering[:, None, None] * (paths @ self.states)
        return likeliest, np.concatenate([wandered, -_STEADINESS * likeliest[:, None]], axis=1)


def _waves(seconds: Array) -> Array:
    angles = np.outer(seconds, 2 * np.pi / DAY * np.array([1, 2]))
    return np.column_stack([np.ones(len(seconds)), np.cos(angles), np.sin(angles)])
