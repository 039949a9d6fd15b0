"""A family of walls held against its sensors, for `estimate.posterior`, and the errors that those sensors may have."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.noise import Noise
from kanphys.estimate.posterior import Channel, Posterior
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.readings import Readings
from kanphys.walls.wall import Complex

# From parameters (wall, parameter) and Laplace variables to transfer functions (wall, probe, side, variable).
Transfer = Callable[[Array, Complex], Complex]

_NUDGE = 1e-6
# Beyond so many standard deviations a parameter is no longer physical, and would only overflow.
_MOST_SIGMAS = 7.0
# A failing thermometer is off by about this much [K].
THERMOMETER_ERROR = 1.0

FaultKind = Literal["drift", "offset", "jump"]

# A fault is believed if it raises the evidence by so many nats. At 2, one sound wall in 50 is suspected of a drift.
# A jump pays too for the choice of its sensor and its time.
_HURDLES: dict[FaultKind, float] = {"drift": 4.0, "offset": 4.0, "jump": 8.0}
_HIDDEN_EVIDENCE = 4.0
# A jump has this share of the readings on either side, and is tried at so many times on each grid.
_LEAST_SIDE, _JUMP_TIMES = 0.05, 24
# A step response is tabulated at these ages [s].
_AGES = np.geomspace(10.0, 1e8, 200)


@dataclass(frozen=True)
class Fault:
    """A systematic error of a sensor, as the `biases` (row, bias) that it gives the probes.

    A jump comes at `second`. If the sensor was right on its `other_side`, the probes are off by that much more.
    """

    kind: FaultKind
    biases: Array
    second: float = 0.0
    other_side: Array | None = None

    @property
    def text(self) -> str:
        """What happened, and what a fit makes of it."""
        return {
            "drift": "a sensor drifts, or the wall changes. The sensors are taken to have been right at the start",
            "offset": "a sensor is off by a constant amount, or heat comes from elsewhere, as from the sun",
            "jump": f"a sensor jumps after {self.second / HOUR:.1f} h. It is taken to be right for the longer part",
        }[self.kind]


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


def outlier_notes(fit: Calibration) -> list[str]:
    if fit.outliers is None:
        return []
    seconds = np.concatenate([probe.seconds for probe in fit.model.readings.probes])[fit.outliers]
    return [
        f"the readings lie far from the fitted wall's at {len(seconds)} of {len(fit.outliers)} times, which are left "
        f"out. The first is after {seconds.min() / HOUR:.1f} h"
    ]


def diagnosed(fit: Calibration, size: float) -> tuple[Fault, Calibration] | None:
    """The fault that the readings speak for, if any, and the fit with it. A probe may be off by about `size`."""
    best, lead = None, 0.0
    for fault in _likeliest_faults(fit, size):
        hurdle, faulty = fit.log_evidence + _HURDLES[fault.kind], replace(fit, biases=fault.biases)
        # A fault that was left out has passed for noise, so its evidence grows once the noise is found again.
        if faulty.log_evidence > hurdle - _HIDDEN_EVIDENCE:
            faulty = faulty.fitted().settled(2)
            if faulty.log_evidence - hurdle > lead:
                best, lead = (fault, faulty), faulty.log_evidence - hurdle
    return best


def doubt_of(fault: Fault, faulty: Calibration, sound: Calibration) -> Array:
    """How far the parameters may be from those of the `faulty` fit, as nothing tells when the sensor was right.

    It is their distance from those of the `sound` fit, or after a jump from those with its other side right.
    """
    if fault.other_side is None:
        return sound.parameters - faulty.parameters
    return faulty.influence(fault.other_side @ faulty.bias_sizes[:, None])[:, 0]


def offset_effect(fit: Calibration) -> Array:
    """The change of the parameters for each kelvin by which the inside thermometer is off."""
    return fit.influence(_jumps(fit, np.array([-np.inf]), 0.0)[1])[:, 0]


def _likeliest_faults(fit: Calibration, size: float) -> list[Fault]:
    """One of each kind. A thermometer's drift or offset looks like one of the probes."""
    probes = fit.model.readings.probes
    offsets = size * np.repeat(np.eye(len(probes)), [len(probe.values) for probe in probes], axis=0)
    seconds = np.concatenate([probe.seconds for probe in probes])
    drifts = offsets * seconds[:, None] / seconds.max()
    return [Fault("drift", drifts), Fault("offset", offsets), _likeliest_jump(fit, size, seconds)]


def _likeliest_jump(fit: Calibration, size: float, seconds: Array) -> Fault:
    """The sensor and the time are searched on ever finer grids. The longer side of the jump is taken to be right."""
    first, last = np.quantile(seconds, [_LEAST_SIDE, 1 - _LEAST_SIDE])
    low, high = first, last
    for _ in range(3):
        times = np.linspace(low, high, _JUMP_TIMES)
        jumps = _jumps(fit, np.r_[times, -np.inf], size)
        biases = jumps[..., :-1] - (times < np.median(seconds)) * jumps[..., -1:]
        evidence = np.array([fit.evidence_for(columns) for columns in biases])
        sensor, time = np.unravel_index(evidence.argmax(), evidence.shape)
        low, high = times[max(time - 1, 0)], times[min(time + 1, len(times) - 1)]
    other_side = jumps[sensor, :, -1:] * (-1 if times[time] < np.median(seconds) else 1)
    return Fault("jump", biases[sensor, :, time, None], float(times[time]), other_side)


def _jumps(fit: Calibration, times: Array, size: float) -> Array:
    """The effect (sensor, row, time) of a jump at each of `times` [s]: outside, inside, then in each probe."""
    readings, (steady, weights) = fit.model.readings, fit.model.weights(fit.parameters[None])
    exponents, parts = np.outer(_AGES, readings.modes.rates), []
    # The mean of the lagging part of the step response, from the jump until each of the ages.
    lagging = (weights[0] @ (np.expm1(exponents) / exponents).T).imag
    for number, probe in enumerate(readings.probes):
        block = np.median(np.diff(probe.seconds))
        elapsed = np.minimum(probe.seconds[:, None] - times, _AGES[-1] * 10)
        ages = np.maximum([elapsed - block / 2, elapsed + block / 2], 0)
        part = np.zeros((2 + len(readings.probes), *elapsed.shape))
        after = (ages[1] - ages[0]) / block
        for side in (0, 1):
            heat = np.minimum(ages, _AGES[-1]) * np.interp(ages, _AGES, lagging[number, side])
            part[side] = THERMOMETER_ERROR * (steady[0, number, side] * after + (heat[1] - heat[0]) / block)
        part[2 + number] = size * after
        parts.append(part)
    return np.concatenate(parts, axis=1)
