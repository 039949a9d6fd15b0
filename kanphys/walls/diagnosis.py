"""Systematic errors of a wall's sensors: each kind is fitted beside the wall, and judged by its Bayes factor.

`faults` finds the readings that are plainly wrong without a wall.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from kanphys.arrays import Array
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.readings import Calibration

Kind = Literal["drift", "offset", "jump", "clock"]
# The effect (row, time) of a jump in one sensor at each of some times [s].
_Steps = Callable[[Calibration, Array], Array]

# A failing thermometer is off by about this much [K].
THERMOMETER_ERROR = 1.0
# A fault is believed if it raises the evidence by so many nats. At 2, one sound wall in 50 is suspected of a drift.
# A jump pays too for the choice of its sensor and its time. At 4, a clock would take up one model's error in 50.
_HURDLES: dict[Kind, float] = {"drift": 4.0, "offset": 4.0, "clock": 8.0, "jump": 8.0}
# An explanation within so many nats of the best is a rival, whose wall the uncertainty must hold.
_RIVAL = 2.0
# A fault that was left out has passed for noise. Its evidence may grow by this much once the noise is found again,
# and by any amount where the residuals keep a pattern.
_HIDDEN = 4.0
# A jump has this share of the readings on either side, and is tried at so many times, then near the best of them.
_LEAST_SIDE, _COARSE_TIMES, _FINE_TIMES = 0.05, 150, 9
# A step response is tabulated at these ages [s].
_AGES = np.geomspace(10.0, 1e8, 200)


@dataclass(frozen=True)
class Fault:
    """A systematic error, as the `biases` (row, bias) that it gives the probes. A jump comes at `second`.

    Nothing tells when the sensor was right. It may be off throughout by any of `doubts` (doubt, row, bias) too.
    """

    kind: Kind
    biases: Array
    doubts: tuple[Array, ...] = ()
    second: float = 0.0

    @property
    def text(self) -> str:
        """What happened, and what a fit makes of it."""
        return {
            "drift": "a sensor drifts, or the wall changes. The sensors are taken to have been right at the start",
            "offset": "a sensor seems to be off by a constant amount, which is corrected",
            "jump": f"a sensor jumps after {self.second / HOUR:.1f} h. It is taken to be right for the longer part",
            "clock": "a sensor seems to have another clock than the temperatures on both sides, which is corrected",
        }[self.kind]


@dataclass(frozen=True)
class Diagnosis:
    """The best `fit`, which may allow for a `fault`, and the parameters (rival, parameter) of other explanations."""

    fit: Calibration
    fault: Fault | None
    rivals: Array

    @property
    def notes(self) -> list[str]:
        """What the fit has left out."""
        if (outliers := self.fit.outliers) is None:
            return []
        return [
            f"the readings lie far from the fitted wall's at {outliers.sum()} of {len(outliers)} times, which are left "
            f"out. The first is after {self.fit.model.readings.seconds[outliers].min() / HOUR:.1f} h"
        ]


def diagnose(sound: Calibration, size: float, gain: float = 0.0) -> Diagnosis:
    """The likeliest explanation of the readings, given the fit with `sound` sensors.

    A failing probe errs by about `size`, or by the share `gain` of its reading.
    """
    hidden = np.inf if sound.has_pattern else _HIDDEN
    tried: list[tuple[float, Fault | None, Calibration]] = [(sound.log_evidence, None, sound)]
    for likeliest in _suspicions(sound, size, gain):
        fault = likeliest(sound)
        faulty, hurdle = replace(sound, biases=fault.biases), _HURDLES[fault.kind]
        if faulty.log_evidence - hurdle > sound.log_evidence - hidden:
            faulty = faulty.fitted().settled(1)
            # A wall that was bent to the fault has misplaced it.
            fault = likeliest(replace(faulty, biases=None))
            faulty = replace(faulty, biases=fault.biases).settled(1)
            tried.append((faulty.log_evidence - hurdle, fault, faulty))
    best, chosen, fit = max(tried, key=lambda trial: trial[0])
    rivals = [sound.parameters] if chosen else []
    for evidence, suspected, rival in tried:
        if suspected and evidence > best - _RIVAL:
            shifts = [rival.influence(doubt @ rival.bias_sizes[:, None])[:, 0] for doubt in suspected.doubts]
            rivals += [rival.parameters, *(rival.parameters + shift for shift in shifts)]
    return Diagnosis(fit, chosen, np.reshape(rivals, (-1, len(fit.parameters))))


def offset_effect(fit: Calibration) -> Array:
    """The change of the parameters for each kelvin by which the inside thermometer is off."""
    gains = fit.model.weights(fit.parameters[None])[0][0, :, 1:]
    return fit.influence(_in_probe(fit) @ gains)[:, 0]


def _suspicions(sound: Calibration, size: float, gain: float) -> Iterator[Callable[[Calibration], Fault]]:
    """Functions that give the likeliest fault of one kind. A thermometer's drift or offset looks like a probe's."""
    offsets, seconds = size * _in_probe(sound), sound.model.readings.seconds
    errors = np.hstack([offsets, gain * _in_probe(sound) * np.concatenate(sound.predicted)[:, None]])
    errors = errors[:, errors.any(axis=0)]
    yield lambda _: Fault("drift", errors * seconds[:, None] / seconds.max(), (errors / 2, -errors / 2))
    yield lambda _: Fault("offset", offsets)
    yield _clock
    for side in (0, 1):
        yield partial(_jump, [partial(_side_steps, side)])
    yield partial(_jump, [partial(_probe_steps, error) for error in errors.T])


def _in_probe(fit: Calibration) -> Array:
    """1 where a row is of a probe, as (row, probe)."""
    probes = fit.model.readings.probes
    return np.repeat(np.eye(len(probes)), [len(probe.values) for probe in probes], axis=0)


def _clock(fit: Calibration) -> Fault:
    """The probes' logger is about an hour off, to first order."""
    probes = fit.model.readings.probes
    rates = [np.gradient(values, probe.seconds) for probe, values in zip(probes, fit.predicted, strict=True)]
    return Fault("clock", HOUR * np.concatenate(rates)[:, None])


def _jump(sensors: Sequence[_Steps], fit: Calibration) -> Fault:
    """The likeliest jump in one of the `sensors`. Its longer side is taken to be right."""
    low, middle, high = np.quantile(fit.model.readings.seconds, [_LEAST_SIDE, 0.5, 1 - _LEAST_SIDE])

    def likeliest(steps: _Steps, times: Array) -> tuple[float, Fault]:
        after, throughout = np.hsplit(steps(fit, np.r_[times, -_AGES[-1]]), [-1])
        biases = after - (times < middle) * throughout
        evidence = fit.evidence_for(biases)
        at = evidence.argmax()
        other_side = -throughout if times[at] < middle else throughout
        return evidence[at], Fault("jump", biases[:, at, None], (other_side,), float(times[at]))

    times, spacing = np.linspace(low, high, _COARSE_TIMES, retstep=True)
    (_, rough), steps = max(((likeliest(steps, times), steps) for steps in sensors), key=lambda pair: pair[0][0])
    return likeliest(steps, rough.second + spacing * np.linspace(-1, 1, _FINE_TIMES))[1]


def _probe_steps(error: Array, fit: Calibration, times: Array) -> Array:
    return error[:, None] * np.vstack([np.diff(ages, axis=0)[0] / block for ages, block in _ages(fit, times)])


def _side_steps(side: int, fit: Calibration, times: Array) -> Array:
    """A jump in the temperature of one `side`, as the wall would pass it on to the probes."""
    steady, weights = (part[0, :, side] for part in fit.model.weights(fit.parameters[None]))
    exponents = np.outer(fit.model.readings.modes.rates, _AGES)
    means_so_far = steady[:, None] + (weights @ (np.expm1(exponents) / exponents)).imag
    responses = [
        np.diff(ages * np.interp(ages, _AGES, means), axis=0)[0] / block
        for means, (ages, block) in zip(means_so_far, _ages(fit, times), strict=True)
    ]
    return THERMOMETER_ERROR * np.vstack(responses)


def _ages(fit: Calibration, times: Array) -> Iterator[tuple[Array, float]]:
    """For each probe, the seconds since `times` at both ends of its blocks (end, block, time), and a block's length."""
    for probe in fit.model.readings.probes:
        block, elapsed = float(np.median(np.diff(probe.seconds))), probe.seconds[:, None] - times
        yield np.maximum([elapsed - block / 2, elapsed + block / 2], 0), block
