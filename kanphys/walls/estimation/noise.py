"""The noise of a wall's sensors, estimated by its evidence (MacKay, 1992).

A sensor's noise is white plus a slow part that fades exponentially. The slow part also takes up what the model
lacks. The data seldom settle its size, so the spectra of all candidates are averaged by their evidence.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct, idct

from kanphys.arrays import Array
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.estimation.readings import Readings

# The slow part's density at zero frequency over the white part's, and the time [s] in which it fades.
_SLOW_PARTS = [(0.0, HOUR)] + [(4.0**power, hours * HOUR) for power in range(7) for hours in (1, 3, 9)]
_MEDIAN_OF_A_SQUARE = 0.455
# Wiggles beyond this [K] are the weather's and not the thermometer's.
_MOST_NOISE = 0.25


@dataclass(frozen=True)
class Noise:
    """Each probe's standard deviation by cosine coefficient, which is never below the `floor`.

    The past was `unrest` times as restless as the record.
    """

    sigmas: tuple[Array, ...]
    floor: float
    unrest: float = 1.0


@dataclass(frozen=True)
class Linearised:
    """Each probe's `jacobians` in the `unknowns` and its `residuals`.

    The first `count` unknowns are the wall's. Those of its past follow, and then each probe's drift.
    """

    jacobians: list[Array]
    residuals: list[Array]
    unknowns: Array
    count: int

    def whitened(self, noise: Noise) -> tuple[Array, Array]:
        """The Jacobian and residuals of all probes in units of the `noise`."""
        sigmas = np.concatenate(noise.sigmas)
        return np.vstack(self.jacobians) / sigmas[:, None], np.concatenate(self.residuals) / sigmas

    def precision(self, noise: Noise) -> Array:
        """The inverse of the unknowns' covariance."""
        jacobian, _ = self.whitened(noise)
        return jacobian.T @ jacobian + np.eye(len(self.unknowns))

    def log_evidence(self, noise: Noise) -> float:
        """Of the readings under this `noise`, with all unknowns integrated out, but for a constant."""
        (jacobian, residuals), precision = self.whitened(noise), self.precision(noise)
        step = np.linalg.solve(precision, jacobian.T @ residuals - self.unknowns)
        squares = np.sum((residuals - jacobian @ step) ** 2) + np.sum((self.unknowns + step) ** 2)
        return float(-(squares + np.linalg.slogdet(precision)[1]) / 2 - np.log(np.concatenate(noise.sigmas)).sum())


def denoised(values: Array) -> Array:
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


def white(readings: Readings, deviation: float, floor: float) -> Noise:
    return Noise(tuple(np.full(len(probe.values), max(deviation, floor)) for probe in readings.probes), floor)


def revised(noise: Noise, problem: Linearised, readings: Readings) -> Noise:
    """The noise that the residuals of a fit under `noise` speak for."""
    covariance = np.linalg.inv(problem.precision(noise))
    for number, probe in enumerate(readings.probes):
        jacobian = problem.jacobians[number] / noise.sigmas[number][:, None]
        dof = max(len(jacobian) - np.sum((jacobian @ covariance) * jacobian), 1.0)
        block = float(np.median(np.diff(probe.seconds)))
        spectra = _shapes(len(jacobian), block)
        spectra *= (problem.residuals[number] ** 2 / spectra).sum(axis=1, keepdims=True) / dof
        spectra += noise.floor**2
        evidence = np.array([problem.log_evidence(_with(noise, number, spectrum)) for spectrum in spectra])
        # Beforehand, no slow part at all is as likely as each size of one.
        odds = np.exp(evidence - evidence.max()) * np.r_[3, np.ones(len(spectra) - 1)]
        noise = _with(noise, number, odds @ spectra / odds.sum())
    past = slice(problem.count, -len(readings.probes))
    determined = np.sum(1 - np.diag(covariance)[past])
    # Two imagined unknowns of the usual size steady this estimate.
    unrest = np.sqrt((2 + noise.unrest**2 * np.sum(problem.unknowns[past] ** 2)) / (2 + determined))
    return replace(noise, unrest=float(np.clip(unrest, 1, 30)))


def _with(noise: Noise, number: int, spectrum: Array) -> Noise:
    return replace(noise, sigmas=(*noise.sigmas[:number], np.sqrt(spectrum), *noise.sigmas[number + 1 :]))


def _shapes(count: int, block: float) -> Array:
    """The candidates' spectra (candidate, coefficient) for `count` means over blocks of so many seconds."""
    ratio, fading = np.array(_SLOW_PARTS).T[:, :, None]
    kept = np.exp(-1 / np.maximum(fading / block, fading / HOUR / 3))
    return 1 + ratio * (1 - kept) ** 2 / (1 + kept**2 - 2 * kept * np.cos(np.pi * np.arange(count) / count))
