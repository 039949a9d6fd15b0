"""A wall's resistance from heat flux plates, by fitting a wall of unknown layers.

The fit is Bayesian, with wide priors on three slabs. The interval comes from the profile of the posterior density.
There is no `estimate.verdict`, which judges by the share of the spread explained: a steady hot box would be `no-law`.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from operator import attrgetter

import numpy as np
from scipy.fft import dct, idct

from kanphys.arrays import Array, rms
from kanphys.estimate.candidate import Interval
from kanphys.estimate.posterior import Posterior, profile_interval, profile_rise
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.boundary import Boundary
from kanphys.walls.diagnosis import Diagnosis, diagnose, offset_effect
from kanphys.walls.readings import (
    Calibration,
    Readings,
    SensedWall,
    reduce_readings,
    stretches,
    white_channels,
    with_readings,
)
from kanphys.walls.wall import Complex, Slice, flow_between

SLABS = 3
# Log-normal priors, as a median and the standard deviation of the logarithm, wide enough for any building's wall.
_RESISTANCE = (1.2, 1.3)
_SURFACES = {False: ((0.05, 0.8), (0.13, 0.6)), True: ((0.003, 1.5), (0.003, 1.5))}
_SHARE = (1.0, 1.5)
_CAPACITY = (6e4, 1.7)
# Beyond so many of those deviations a wall is no building's: an inner surface of 0.02 or 0.8 m²K/W.
_PLAUSIBLE_SIGMAS = 3.0

# Starts for the fit, on the priors' scale: where the mass lies from outside to inside, and then the resistance.
_BUILDS = [(0, 0, 0), (-1.5, -1.5, -1.5), (1, -1, -1), (-1, -1, 1), (1, -1, 1), (-1, 1, -1), (1, 1, 1)]
_STARTS = (-1.2, -0.4, 0.4, 1.0)
# So many builds are fitted roughly, and those within so many nats of the best are fitted to the end.
_FITTED_BUILDS, _ROUGH_MARGIN = 4, 20.0
# The fewest and the most means that a record is reduced to. Fewer would hide the noise, and more only take longer.
_BLOCKS = (48, 500)
# Of a standard normal variable.
_MEDIAN_OF_A_SQUARE = 0.455
# Wiggles beyond this [K] are the weather's and not the thermometer's.
_MOST_NOISE = 0.25
# A failing plate is off by about this share of the flux.
_PLATE_ERROR = 0.1

# Each plate's sign, and a fit with those.
_Signed = tuple[tuple[int, ...], Calibration]


@dataclass(frozen=True)
class Dynamic:
    """The `resistance` [m²K/W] by the fit of the `diagnosis`.

    A thermometer that is 1 K off moves its logarithm by `offset_effect`.
    `signs` turn each plate's readings into flow into the room. `doubtful` says that other signs fit nearly as well.
    `uncorrected` is the resistance if the sensors are taken to be sound.
    """

    resistance: Interval
    offset_effect: float
    signs: tuple[int, ...]
    doubtful: bool
    diagnosis: Diagnosis
    uncorrected: float

    @property
    def is_implausible(self) -> bool:
        """Whether the resistance or that of a surface is far outside its prior, as under a wrong unit."""
        return bool(np.abs(self.diagnosis.fit.parameters[:3]).max() > _PLAUSIBLE_SIGMAS)


def dynamic_resistance(boundary: Boundary, fluxes: Array, surface: bool) -> Dynamic:
    """From the `fluxes` of the inner plate and perhaps the outer one, between the air or the `surface`s."""
    modes = _local_optima(_hourly(boundary, fluxes), surface)
    (signs, sound), plain = modes[0], profile_interval([fit for _, fit in modes], 0)
    doubtful = any(others != signs and fit.misfit < sound.misfit + profile_rise() for others, fit in modes)
    diagnosis = diagnose(sound, _PLATE_ERROR * _size(sound.model.readings), _PLATE_ERROR)
    found = profile_interval([diagnosis.fit], 0) if diagnosis.fault else plain
    rivals = diagnosis.rivals[:, 0]
    ends = np.r_[plain.low, plain.high, found.low, found.high, rivals - found.stderr, rivals + found.stderr]
    found = replace(found, low=ends.min(), high=ends.max())
    effect = _RESISTANCE[1] * abs(offset_effect(sound)[0])
    return Dynamic(_resistance(found), effect, signs, doubtful, diagnosis, _resistance(plain).value)


def _resistance(parameter: Interval) -> Interval:
    median, spread = _RESISTANCE
    value, low, high = (median * math.exp(spread * x) for x in (parameter.value, parameter.low, parameter.high))
    return Interval(value, value * spread * parameter.stderr, low, high)


def _size(readings: Readings) -> float:
    return rms(readings.probes[0].values)


def _hourly(boundary: Boundary, fluxes: Array) -> list[Readings]:
    """Means over hours, with the temperatures denoised and as they are. Faster changes say little of the resistance."""
    raw, parts = np.column_stack([boundary.outside, boundary.inside]), stretches(boundary.seconds, boundary.measured)
    smooth = raw.copy()
    for rows, side in product(parts, smooth.T):
        side[rows] = _denoised(side[rows])
    hours = sum(np.ptp(boundary.seconds[rows]) for rows in parts) / HOUR
    blocks = int(np.clip(np.ceil(hours) + 1, *_BLOCKS))
    return [reduce_readings(boundary.seconds, sides, fluxes, parts, blocks) for sides in (smooth, raw)]


def _local_optima(versions: list[Readings], surface: bool) -> list[_Signed]:
    """The fits that come near the best, which is first, all under its noise and the likeliest of the `versions`."""
    fits = _near_the_best(_rough_fits(versions[0], surface), _ROUGH_MARGIN)
    for _ in range(2):
        settled = [with_readings(fits[0][1], version).settled(2) for version in versions]
        best = max(settled, key=attrgetter("log_evidence")).without_outliers()
        readings, again = best.model.readings, []
        for signs, fit in fits:
            model = replace(fit.model, readings=readings)
            again.append((signs, replace(best, model=model, parameters=fit.parameters).fitted()))
        fits, versions = _near_the_best(again, 4 * profile_rise()), [readings]
    return fits


def _rough_fits(readings: Readings, surface: bool) -> Iterator[_Signed]:
    """For each way that the plates may face, a few steps from the most promising builds."""
    size = _size(readings)
    channels = white_channels(readings, 0.1 * size, 1e-3 * size)
    for signs in product((1, -1), repeat=len(readings.probes)):
        model, promising = SensedWall(partial(_plates, surface, signs), readings), []
        for build in np.array(_BUILDS):
            starts = [Posterior(model, channels, np.r_[r, 0, 0, -build / 2, build]) for r in _STARTS]
            promising.append(min(starts, key=attrgetter("misfit")))
        yield from ((signs, start.fitted(12)) for start in sorted(promising, key=attrgetter("misfit"))[:_FITTED_BUILDS])


def _near_the_best(fits: Iterable[_Signed], margin: float) -> list[_Signed]:
    ranked = sorted(fits, key=lambda signed: signed[1].misfit)
    return [(signs, fit) for signs, fit in ranked if fit.misfit <= ranked[0][1].misfit + margin]


def _plates(surface: bool, signs: tuple[int, ...], parameters: Array, s: Complex) -> Complex:
    """What the plates read in walls of some slabs between two surface resistances."""
    medians, spreads = np.array([_RESISTANCE, *_SURFACES[surface], *[_SHARE] * SLABS, *[_CAPACITY] * SLABS]).T
    values = (medians * np.exp(spreads * parameters)).T[:, :, None]
    total, surfaces, shares, capacities = np.split(values, [1, 3, 3 + SLABS])
    # The surfaces are what they are until they come close to the whole resistance.
    surfaces = surfaces / (1 + (surfaces.sum(axis=0) / total) ** 4) ** 0.25
    resistances = np.maximum(total - surfaces.sum(axis=0), 0) * shares / shares.sum(axis=0)
    slices: list[Slice] = [(surfaces[0], 0.0), *zip(resistances, capacities, strict=True), (surfaces[1], 0.0)]
    faces = [(slices, []), ([], slices)]
    return np.stack([sign * flow_between(*face, s) for sign, face in zip(signs, faces, strict=False)], axis=1)


def _denoised(values: Array) -> Array:
    """Temperatures through a Wiener filter against the white noise that their fastest wiggles show.

    A noisy temperature seems to move without moving the flux, and so biases a fit. Its expected value does not.
    """
    waves = dct(values, norm="ortho")
    power, order = waves**2, np.arange(len(values))
    noise = min(np.median(power[len(values) // 2 :]) / _MEDIAN_OF_A_SQUARE, _MOST_NOISE**2)
    reach, total = 3 + order // 5, np.r_[0, np.cumsum(power[::-1])][::-1]
    low, high = np.maximum(order - reach, np.minimum(order, 1)), np.minimum(order + reach + 1, len(values))
    nearby = np.maximum((total[low] - total[high]) / (high - low), power / 6)
    gain = 1 - np.divide(noise, nearby, out=np.ones_like(nearby), where=nearby > 2 * noise)
    return idct(waves * np.where(order > 0, gain, 1), norm="ortho")
