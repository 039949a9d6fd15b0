"""Sensors' readings in a wall, reduced once so that any wall can be held against them in microseconds.

`SensedWall` is the model that `estimate.posterior` fits to them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.errors import InputError
from kanphys.estimate.noise import Noise
from kanphys.estimate.posterior import Channel, Posterior
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.walls.boundary import Boundary
from kanphys.walls.transient import Modes
from kanphys.walls.wall import Complex

# From parameters (wall, parameter) and Laplace variables to transfer functions (wall, probe, side, variable).
Transfer = Callable[[Array, Complex], Complex]

MAX_STRETCHES = 8
MIN_READINGS = 12

# Far below any sensor's noise, for walls with a resistance times capacity of up to `_MEMORY` [s].
_TOLERANCE, _MEMORY = 1e-5, 1e7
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
# The step of the Jacobian's differences, in the priors' standard deviations.
_NUDGE = 1e-6
# Beyond so many standard deviations a parameter is no longer physical, and would only overflow.
_MOST_SIGMAS = 7.0


@dataclass(frozen=True)
class Past:
    """What the temperatures on both sides of a wall may have been before its first reading.

    They went through the record's own daily `cycle` (wave, side), and strayed from it by the record's `wandering` [K]:
    an Ornstein-Uhlenbeck process about an uncertain mean, which joins the first reading.
    `states` (age, rate) are those of one kelvin at an age.
    """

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


@dataclass(frozen=True)
class Probe:
    """One sensor's means over blocks of rows: their `seconds`, its `values`, and the `stretch` that each is in.

    `sides` (block, side) and `states` (block, side, rate) are those of the temperatures outside and inside, and
    `decay` (block, rate) is what is left of a state from the start of the stretch.
    """

    seconds: Array
    values: Array
    stretch: Indices
    sides: Array
    states: Complex
    decay: Complex


@dataclass(frozen=True)
class Readings:
    """`past` (stretch, side, unknown, rate) is what one standard deviation of each unknown adds to a start.

    A row is a block of a probe. Those of one probe follow those of another.
    """

    modes: Modes
    probes: tuple[Probe, ...]
    past: Complex

    @property
    def seconds(self) -> Array:
        return np.concatenate([probe.seconds for probe in self.probes])

    def expected(self, steady: Array, weights: Complex, past: Array | None = None) -> Array:
        """What the probes read (row, wall) in some walls, after the likeliest `past` or the given one."""
        starts = None if past is None else np.einsum("tsu,tsur->tsr", past.reshape(self.past.shape[:3]), self.past)
        parts = []
        for number, probe in enumerate(self.probes):
            states = probe.states if starts is None else probe.states + probe.decay[:, None] * starts[probe.stretch]
            lagging = states.reshape(len(states), -1) @ weights[:, number].reshape(len(weights), -1).T
            parts.append(probe.sides @ steady[:, number].T + lagging.imag)
        return np.vstack(parts)

    def aftermath(self, weights: Complex) -> Array:
        """What each unknown of the past adds to the probes (row, unknown) in one wall."""
        parts = []
        for probe, own in zip(self.probes, weights, strict=True):
            effects = (probe.decay @ (self.past * own[:, None]).reshape(-1, own.shape[-1]).T).imag
            owners = np.arange(effects.shape[1]) * len(self.past) // effects.shape[1]
            parts.append(effects * (probe.stretch[:, None] == owners))
        return np.vstack(parts)


@dataclass(frozen=True)
class SensedWall:
    """What the probes read in the wall of some parameters. The coefficients are the unknowns of its past."""

    transfer: Transfer
    readings: Readings

    def predict(self, parameters: Array) -> tuple[Array, Array]:
        steady, weights = self.weights(parameters[None])
        return self.readings.expected(steady, weights)[:, 0], self.readings.aftermath(weights[0])

    def jacobian(self, parameters: Array, coefficients: Array) -> Array:
        nudged = parameters + _NUDGE * np.eye(len(parameters) + 1, len(parameters), -1)
        expected = self.readings.expected(*self.weights(nudged), coefficients)
        return (expected[:, 1:] - expected[:, :1]) / _NUDGE

    def weights(self, parameters: Array) -> tuple[Array, Complex]:
        """The steady gains (wall, probe, side), and the weights of the states (wall, probe, side, rate)."""
        modes = self.readings.modes
        return modes.weights(self.transfer(parameters.clip(-_MOST_SIGMAS, _MOST_SIGMAS), modes.nodes))


Calibration = Posterior[SensedWall]


def white_channels(readings: Readings, deviation: float, resolution: float) -> tuple[Channel, ...]:
    return tuple(Channel(probe.values, Noise(absolute=deviation), resolution) for probe in readings.probes)


def with_readings(fit: Calibration, readings: Readings) -> Calibration:
    """The same sensors, after another past or between other temperatures."""
    return replace(fit, model=replace(fit.model, readings=readings))


def stretches(seconds: Array, measured: Mask) -> list[Indices]:
    """The rows between gaps too long to draw a line across. Of very many stretches, the longest."""
    rows = np.flatnonzero(measured)
    steps = np.diff(seconds[rows])
    breaks = np.flatnonzero(steps > max(2 * HOUR, 4.5 * np.median(steps))) + 1
    every = [np.arange(part[0], part[-1] + 1) for part in np.split(rows, breaks)]
    return sorted(sorted(every, key=len)[-MAX_STRETCHES:], key=lambda part: part[0])


def check_readings(boundary: Boundary, sensors: Mapping[str, Array]) -> list[str]:
    """Refuse a sensor with too few readings to fit, and say what a fit has to do about gaps."""
    parts = stretches(boundary.seconds, boundary.measured)
    used, notes = np.concatenate(parts), []
    for name, values in sensors.items():
        if (count := np.isfinite(values[used]).sum()) < MIN_READINGS:
            raise InputError(
                f'{boundary.series.table.source}, column "{name}", has {count} readings beside both temperatures, '
                f"where at least {MIN_READINGS} are needed. Add rows"
            )
        if count < len(used):
            notes.append(f'{len(used) - count:,} rows have no reading in "{name}"')
    if len(parts) > 1:
        notes.append(f"gaps split the record. A fit takes {len(parts)} stretches of {len(used):,} rows, each afresh")
    return notes


def reduce_readings(
    seconds: Array, sides: Array, sensors: Array, parts: Sequence[Indices], blocks: int, steady_start: bool = False
) -> Readings:
    """`sensors` (sensor, row), NaN where missing, between `sides` (row, side), as about so many `blocks` each.

    Averaging is exact, as the model's states are averaged alike. It also quiets the noise of the temperatures,
    which a fit takes as known. With a `steady_start`, the first stretch has no unknown past.
    """
    modes = Modes.spanning(min(np.diff(seconds).min(), HOUR), _MEMORY, _TOLERANCE)
    used = np.concatenate(parts)
    past = Past.like(seconds[used], sides[used], modes)
    sizes = np.ceil(np.isfinite(sensors[:, used]).sum(axis=1) / blocks).astype(int)
    pieces, unknowns = [], []
    for number, rows in enumerate(parts):
        likeliest, unknown = past.before(seconds[rows[0]], sides[rows[0]])
        known = steady_start and rows[0] == 0
        unknowns.append(0 * unknown if known else unknown)
        # A third temperature that stays zero shows how a start fades.
        start = np.vstack([0 * likeliest if known else likeliest, np.ones_like(modes.rates)])
        pieces.append(_block_means(modes, seconds[rows], sides[rows], sensors[:, rows], sizes, start, number))
    probes = tuple(Probe(*map(np.concatenate, zip(*probe, strict=True))) for probe in zip(*pieces, strict=True))
    return Readings(modes, probes, np.array(unknowns))


def _block_means(
    modes: Modes, seconds: Array, sides: Array, sensors: Array, sizes: Indices, start: Complex, stretch: int
) -> list[tuple[np.ndarray, ...]]:
    """The fields of each sensor's `Probe` within one stretch."""
    read = np.isfinite(sensors)
    labels = np.where(read, (read.cumsum(axis=1) - 1) // sizes[:, None], -1)
    sums = [np.zeros((label.max() + 1, start.size), complex) for label in labels]
    first = 0
    for chunk in modes.states(seconds, np.column_stack([sides, 0 * seconds]), start):
        for total, here in zip(sums, labels[:, first : first + len(chunk)], strict=True):
            blocks, edges = np.unique(here[here >= 0], return_index=True)
            total[blocks] += np.add.reduceat(chunk.reshape(len(chunk), -1)[here >= 0], edges)
        first += len(chunk)
    fields: list[tuple[np.ndarray, ...]] = []
    for total, label, values, known in zip(sums, labels, sensors, read, strict=True):
        counts = np.bincount(label[known])
        columns = (seconds, values, *sides.T)
        times, means, *both = (np.bincount(label[known], column[known]) / counts for column in columns)
        states = (total / counts[:, None]).reshape(len(counts), *start.shape)
        fields.append((times, means, np.full(len(counts), stretch), np.column_stack(both), states[:, :2], states[:, 2]))
    return fields
