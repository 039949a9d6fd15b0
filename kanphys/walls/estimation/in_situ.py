"""A wall's resistance from heat flux plates, by fitting a wall of unknown layers.

The fit is Bayesian, with wide priors on three slabs. The interval comes from the profile of the posterior density.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from operator import attrgetter

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.candidate import coverage_factor
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.boundary import Boundary
from kanphys.walls.estimation.calibration import Calibration
from kanphys.walls.estimation.noise import denoised, white
from kanphys.walls.estimation.readings import Readings, reduce_readings, stretches
from kanphys.walls.wall import Complex, Slice, flow_between

SLABS = 3
# Log-normal priors, as a median and the standard deviation of the logarithm, wide enough for any building's wall.
_RESISTANCE = (1.2, 1.3)
_SURFACES = {False: ((0.05, 0.8), (0.13, 0.6)), True: ((0.003, 1.5), (0.003, 1.5))}
_SHARE = (1.0, 1.5)
_CAPACITY = (6e4, 1.7)

# Starts for the fit, on the priors' scale: where the mass lies from outside to inside, and then the resistance.
_BUILDS = [(0, 0, 0), (-1.5, -1.5, -1.5), (1, -1, -1), (-1, -1, 1), (1, -1, 1), (-1, 1, -1), (1, 1, 1)]
_STARTS = (-1.2, -0.4, 0.4, 1.0)
_FITTED_BUILDS = 4
_ROUGH_MARGIN = 20.0
_BLOCKS = (48, 500)
# The interval holds the resistances whose misfit is within t²/2 of the least. Student's t has 10 degrees of freedom
# here, for only the few slowest waves of the residuals show the noise that matters.
_RISE = coverage_factor(10) ** 2 / 2
_PROFILE_STEPS = 15
# A failing plate may drift by this share of the flux. A thermometer's drift looks the same.
_DRIFT = 0.1

# Each plate's sign, and a fit with those.
_Signed = tuple[tuple[int, ...], Calibration]


@dataclass(frozen=True)
class Dynamic:
    """The `resistance` [m²K/W] with its 95 % interval, and the `fit`.

    `signs` turn each plate's readings into flow into the room. `doubtful` says that other signs fit nearly as well.
    If a sensor drifts, the fit takes it to have been right at the start, and `uncorrected` is the resistance without.
    """

    resistance: float
    low: float
    high: float
    signs: tuple[int, ...]
    doubtful: bool
    fit: Calibration
    uncorrected: float | None = None


def dynamic_resistance(boundary: Boundary, fluxes: Array, surface: bool) -> Dynamic:
    """From the `fluxes` of the inner plate and perhaps the outer one, between the air or the `surface`s."""
    fits = _local_optima(_hourly(boundary, fluxes), surface)
    steady = _profiled(fits)
    if (drifting := steady.fit.with_drift(_DRIFT * _size(steady.fit.readings))) is None:
        return steady
    found = _profiled([(steady.signs, drifting)])
    # The sensor may have been off at the start too, by as much as it has drifted on average.
    ratio = max(found.resistance / steady.resistance, steady.resistance / found.resistance)
    low = min(found.low, steady.low, found.resistance / ratio)
    high = max(found.high, steady.high, found.resistance * ratio)
    return replace(found, low=low, high=high, doubtful=steady.doubtful, uncorrected=steady.resistance)


def _size(readings: Readings) -> float:
    return float(np.sqrt(np.mean(readings.probes[0].values ** 2)))


def _profiled(fits: list[_Signed]) -> Dynamic:
    """The first of the `fits`, with the profile-likelihood interval over all of them."""
    signs, best = fits[0]
    ceiling, ends = best.misfit + _RISE, [best.parameters[0]] * 2
    rivals = [(others, fit) for others, fit in fits if fit.misfit < ceiling]
    for _, fit in rivals:
        if fit is best or not ends[0] < fit.parameters[0] < ends[1]:
            ends = [min(ends[0], _edge(fit, -1, ceiling)), max(ends[1], _edge(fit, 1, ceiling))]
    resistance, low, high = _RESISTANCE[0] * np.exp(_RESISTANCE[1] * np.array([best.parameters[0], *ends]))
    return Dynamic(resistance, low, high, signs, any(others != signs for others, _ in rivals), best)


def _hourly(boundary: Boundary, fluxes: Array) -> list[Readings]:
    """Means over hours, with the temperatures denoised and as they are. Faster changes say little of the resistance."""
    raw, parts = np.column_stack([boundary.outside, boundary.inside]), stretches(boundary.seconds, boundary.measured)
    smooth = raw.copy()
    for rows, side in product(parts, smooth.T):
        side[rows] = denoised(side[rows])
    hours = sum(np.ptp(boundary.seconds[rows]) for rows in parts) / HOUR
    blocks = int(np.clip(np.ceil(hours) + 1, *_BLOCKS))
    return [reduce_readings(boundary.seconds, sides, fluxes, parts, blocks) for sides in (smooth, raw)]


def _local_optima(versions: list[Readings], surface: bool) -> list[_Signed]:
    """The fits that come near the best, which is first, all under its noise and the likeliest of the `versions`."""
    fits = _near_the_best(_rough_fits(versions[0], surface), _ROUGH_MARGIN)
    for _ in range(2):
        settled = [replace(fits[0][1], readings=version).settled(2) for version in versions]
        best = max(settled, key=Calibration.log_evidence)
        again = [(signs, replace(fit, readings=best.readings, noise=best.noise).fitted()) for signs, fit in fits]
        fits, versions = _near_the_best(again, 4 * _RISE), [best.readings]
    return fits


def _rough_fits(readings: Readings, surface: bool) -> Iterator[_Signed]:
    """For each way that the plates may face, a few steps from the most promising builds."""
    size = _size(readings)
    noise = white(readings, 0.1 * size, 1e-3 * size)
    for signs in product((1, -1), repeat=len(readings.probes)):
        model, promising = partial(_plates, surface, signs), []
        for build in np.array(_BUILDS):
            starts = [Calibration(model, readings, noise, np.r_[r, 0, 0, -build / 2, build]) for r in _STARTS]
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


def _edge(fit: Calibration, direction: int, ceiling: float) -> float:
    """The first parameter where the misfit reaches the `ceiling`, the others being fitted again at each step."""
    others = np.arange(len(fit.parameters)) > 0
    covariance = np.linalg.inv(fit.linearised().precision(fit.noise))[0, : len(others)]
    point, step = fit, direction * 1.2 * covariance / np.sqrt(covariance[0])
    for _ in range(_PROFILE_STEPS):
        before, point = point, replace(point, parameters=point.parameters + step).fitted(20, others)
        if point.misfit > ceiling:
            # Near a minimum it is the root of the rise that is linear.
            rises = np.sqrt(np.maximum(np.array([ceiling, before.misfit, point.misfit]) - fit.misfit, 0))
            return float(np.interp(rises[0], rises[1:], [before.parameters[0], point.parameters[0]]))
        step = (point.parameters - before.parameters) * (1.5 if point.misfit < before.misfit + 0.5 else 1)
    return float(point.parameters[0])
