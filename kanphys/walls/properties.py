"""A wall's unknown properties, from temperature sensors in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.posterior import Posterior
from kanphys.walls.boundary import Boundary
from kanphys.walls.diagnosis import THERMOMETER_ERROR, Diagnosis, diagnose
from kanphys.walls.readings import SensedWall, reduce_readings, stretches, white_channels, with_readings
from kanphys.walls.wall import SAME_DEPTH, Complex, Wall, build_wall
from kanphys.walls.wall_file import WallSpec

# A guess may well be ten times off. This is the prior's standard deviation of a property's logarithm.
_SPREAD = 2.3
# A property that the readings leave this uncertain in its logarithm is not determined by them.
_UNDETERMINED = 0.5
# A record is reduced to so many means for each sensor. More only take longer.
_BLOCKS = 400
# The noise [K] that a first fit assumes, and the least that any does.
_NOISE, _LEAST_NOISE = 0.1, 1e-3
# So many sensors at cavities are tried on both sides. Each doubles the work.
_MOST_SIDED = 3


@dataclass(frozen=True)
class Estimates:
    """The `values` by name, and the `covariance` of their logarithms.

    `depths` are the sensors', each on the side of a cavity that fits. `steady_start` says how the wall began.
    """

    values: dict[str, float]
    covariance: Array
    depths: tuple[float, ...]
    steady_start: bool
    diagnosis: Diagnosis

    def relative_error(self, *names: str) -> float | None:
        """The relative standard error of the product of some properties, or None if it is not determined."""
        chosen = np.isin(list(self.values), names)
        error = float(np.sqrt(chosen @ self.covariance @ chosen))
        return error if error < _UNDETERMINED else None


def estimate_properties(spec: WallSpec, boundary: Boundary, sensors: Array, depths: Sequence[float]) -> Estimates:
    """The properties with a guess, from `sensors` (sensor, row) [°C] at `depths` [m].

    The evidence decides whether the wall was steady at the start, on which side of a cavity a sensor is,
    and whether one is faulty.
    """
    sides, parts = np.column_stack([boundary.outside, boundary.inside]), stretches(boundary.seconds, boundary.measured)
    unsteady, steady = (
        reduce_readings(boundary.seconds, sides, sensors, parts, _BLOCKS, at_rest) for at_rest in (False, True)
    )
    count, channels = len(spec.guesses()), white_channels(unsteady, _NOISE, _LEAST_NOISE)
    starts = [np.zeros(count), *np.random.default_rng(0).normal(0, 0.5, (3, count))]
    places, fit = min(
        (
            (places, Posterior(SensedWall(partial(_sensed, spec, places), unsteady), channels, start).fitted())
            for places in _placements(build_wall(spec), depths)
            for start in starts
        ),
        key=lambda placed: placed[1].misfit,
    )
    fit = fit.settled(3).without_outliers()
    from_rest = with_readings(fit, steady).fitted()
    # Both are judged under the noise of the freer fit, or slow noise could pass for an unsteady start.
    fit = max(fit, from_rest, key=lambda start: start.log_evidence)
    diagnosis = diagnose(fit, THERMOMETER_ERROR)
    final = diagnosis.fit
    # The farthest rival explanation counts as one standard error.
    doubt = max(diagnosis.rivals - final.parameters, key=np.linalg.norm, default=np.zeros(count))
    covariance = _SPREAD**2 * (final.covariance + np.outer(doubt, doubt))
    return Estimates(_values(spec, final.parameters), covariance, places, fit is from_rest, diagnosis)


def _placements(wall: Wall, depths: Sequence[float]) -> list[tuple[float, ...]]:
    sided = [number for number, depth in enumerate(depths) if wall.jumps_at(depth)][:_MOST_SIDED]
    choices = [(depth, depth + 3 * SAME_DEPTH)[: 1 + (number in sided)] for number, depth in enumerate(depths)]
    return list(product(*choices))


def _values(spec: WallSpec, parameters: Array) -> dict[str, float]:
    guesses = spec.guesses().items()
    return {name: float(guess * np.exp(_SPREAD * x)) for (name, guess), x in zip(guesses, parameters, strict=True)}


def _sensed(spec: WallSpec, depths: Sequence[float], parameters: Array, s: Complex) -> Complex:
    walls = [build_wall(spec, _values(spec, row)) for row in parameters]
    return np.array([wall.temperatures(depths, s) for wall in walls])
