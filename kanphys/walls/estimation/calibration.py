"""The likeliest wall behind some readings, when its past and the noise are unknown too.

The wall's `parameters` and the unknowns of its past are scaled so that their priors are standard normal. The past
and a drift are linear, and are solved for at each step (variable projection). Residuals are whitened in the cosine
basis, where correlated noise is nearly independent.

A few days do not determine a wall's layers or its past, so this fit needs priors, which `estimate` does not take.
With bounds in their place it finds as good a resistance, but its interval spans decades, where this one spans 6 %.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.optimize import least_squares

from kanphys.arrays import Array, Mask
from kanphys.walls.estimation.noise import Linearised, Noise, revised
from kanphys.walls.estimation.readings import Readings
from kanphys.walls.wall import Complex

# From parameters (wall, parameter) and Laplace variables to transfer functions (wall, probe, side, variable).
Model = Callable[[Array, Complex], Complex]

_NUDGE = 1e-6
# Beyond so many standard deviations a parameter is no longer physical, and would only overflow.
_MOST_SIGMAS = 7.0
# A drift is believed if it raises the evidence by so many nats. At 2, one sound wall in 50 is suspected.
_DRIFT_EVIDENCE = 4.0


@dataclass(frozen=True)
class Calibration:
    """The `parameters` of a `model`, held against `readings` under a `noise`.

    Each probe may drift steadily from the start: by the end, by a prior standard deviation of `drift`.
    """

    model: Model
    readings: Readings
    noise: Noise
    parameters: Array
    drift: float = 0.0

    @cached_property
    def misfit(self) -> float:
        """Minus the log of the parameters' posterior density, but for a constant."""
        return float(np.sum(self.residuals() ** 2) / 2)

    def log_evidence(self) -> float:
        return self.linearised().log_evidence(self.noise)

    def fitted(self, steps: int = 30, free: Mask | None = None) -> "Calibration":
        """After at most so many Levenberg-Marquardt `steps` in the `free` parameters.

        MINPACK stops at a loose tolerance and skips the Jacobian of a refused step: `estimate.least_squares` gives
        the same walls in four times as long.
        """
        free = np.ones(len(self.parameters), bool) if free is None else free

        def at(values: Array) -> Calibration:
            parameters = self.parameters.copy()
            parameters[free] = values
            return replace(self, parameters=parameters)

        fit = least_squares(
            lambda values: at(values).residuals(),
            self.parameters[free],
            lambda values: at(values)._jacobian()[:, free],
            method="lm",
            x_scale=1.0,
            ftol=1e-4,
            max_nfev=steps,
        )
        return at(fit.x)

    def settled(self, rounds: int) -> "Calibration":
        """With the noise and the parameters estimated in turn."""
        for _ in range(rounds):
            self = replace(self, noise=revised(self.noise, self.linearised(), self.readings)).fitted()
        return self

    def with_drift(self, drift: float) -> "Calibration | None":
        """The fit with probes that may drift by about so much, if the readings speak for that."""
        evidence, drifting = self.log_evidence(), replace(self, drift=drift)
        if drifting.log_evidence() <= evidence:
            return None
        drifting = drifting.fitted().settled(2)
        return drifting if drifting.log_evidence() > evidence + _DRIFT_EVIDENCE else None

    def residuals(self) -> Array:
        """The whitened misfit of each probe, then the past's and the parameters' distance from their priors."""
        residuals, nuisance = self._whitened(*self._weights(self.parameters[None]))
        past = _ridge(nuisance, residuals)
        return np.r_[nuisance @ past - residuals, past, self.parameters]

    def expected(self) -> list[Array]:
        """What each probe reads in this wall, after the past that fits best."""
        return [values[:, 0] for values in self._expected(*self._weights(self.parameters[None]))[0]]

    def linearised(self) -> Linearised:
        """The problem near these parameters, which come first among its unknowns."""
        nudged = self.parameters + _NUDGE * np.eye(len(self.parameters) + 1, len(self.parameters), -1)
        steady, weights = self._weights(nudged)
        expected, past = self._expected(steady, weights)
        jacobians, residuals = [], []
        for number, (probe, values) in enumerate(zip(self.readings.probes, expected, strict=True)):
            nuisance = self._nuisance(number, weights[0, number])
            jacobians.append(_cosines(np.hstack([(values[:, 1:] - values[:, :1]) / _NUDGE, nuisance])))
            residuals.append(_cosines(probe.values - values[:, 0]))
        return Linearised(jacobians, residuals, np.r_[self.parameters, past], len(self.parameters))

    def _weights(self, parameters: Array) -> tuple[Array, Complex]:
        modes = self.readings.modes
        return modes.weights(self.model(parameters.clip(-_MOST_SIGMAS, _MOST_SIGMAS), modes.nodes))

    def _whitened(self, steady: Array, weights: Complex) -> tuple[Array, Array]:
        """The first wall's residuals after the likeliest past, and the effects of other pasts, in units of noise."""
        parts = []
        for number, (probe, sigmas) in enumerate(zip(self.readings.probes, self.noise.sigmas, strict=True)):
            expected = self.readings.expected(number, steady[:1, number], weights[:1, number])
            nuisance = self._nuisance(number, weights[0, number])
            parts.append(_cosines(np.hstack([probe.values[:, None] - expected, nuisance])) / sigmas[:, None])
        joined = np.vstack(parts)
        return joined[:, 0], joined[:, 1:]

    def _expected(self, steady: Array, weights: Complex) -> tuple[list[Array], Array]:
        residuals, nuisance = self._whitened(steady, weights)
        past = _ridge(nuisance, residuals)
        start, drifts = np.split(past, [-len(self.readings.probes)])
        return [
            self.readings.expected(number, steady[:, number], weights[:, number], self.noise.unrest * start)
            + self._drifts(number) @ drifts[:, None]
            for number in range(len(drifts))
        ], past

    def _nuisance(self, number: int, weights: Complex) -> Array:
        """What each linear unknown adds to probe `number` (block, unknown)."""
        return np.hstack([self.noise.unrest * self.readings.aftermath(number, weights), self._drifts(number)])

    def _drifts(self, number: int) -> Array:
        probes = self.readings.probes
        return np.outer(probes[number].seconds / probes[number].seconds[-1], self.drift * np.eye(len(probes))[number])

    def _jacobian(self) -> Array:
        """Of `residuals`, in the approximation of Kaufman (1975)."""
        count = len(self.parameters)
        jacobian, nuisance = np.hsplit(self.linearised().whitened(self.noise)[0], [count])
        past = _ridge(nuisance, jacobian)
        return np.vstack([jacobian - nuisance @ past, -past, np.eye(count)])


def _cosines(values: Array) -> Array:
    return dct(values, axis=0, norm="ortho")


def _ridge(matrix: Array, target: Array) -> Array:
    return np.linalg.solve(matrix.T @ matrix + np.eye(matrix.shape[1]), matrix.T @ target).astype(float)
