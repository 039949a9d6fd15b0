"""Parameters that the data alone do not determine: Gaussian priors, and several series that each have their own noise.

The fit is the posterior's mode, by generalised least squares under the drifting noise of `dependence`. Linear
coefficients are solved for at each step (variable projection: Golub and Pereyra, 1973). The evidence is Laplace's
approximation, and sets the noise and the coefficients' prior (MacKay, Bayesian Interpolation, 1992).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.estimate.candidate import Interval, coverage_factor
from kanphys.estimate.dependence import cosines, drift_spectrum, drift_under_prior
from kanphys.estimate.least_squares import levenberg_marquardt
from kanphys.estimate.noise import Noise, isolated
from kanphys.estimate.verdict import has_pattern

# A fit ends with a step that gains less than this in χ². No step is longer than so many of the priors' deviations.
TOLERANCE, RADIUS = 0.01, 2.0
# The coefficients' prior may widen up to so many times. So many imagined ones of the stated size steady that estimate.
MOST_WIDENING, IMAGINED_COEFFICIENTS = 30.0, 2.0
# Only the few slowest cosines show the noise that matters to an interval, so it has this many degrees of freedom.
PROFILE_DOF = 10
PROFILE_POINTS = 15


class Separable(Protocol):
    """A model of the rows of all channels, one channel after another, which is linear in some coefficients."""

    def predict(self, parameters: Array) -> tuple[Array, Array]:
        """The prediction with all coefficients at 0, and what each adds to it, as (rows, coefficients)."""

    def jacobian(self, parameters: Array, coefficients: Array) -> Array:
        """Of the prediction with these `coefficients`, as (rows, parameters)."""


AnyModel = TypeVar("AnyModel", bound=Separable)


@dataclass(frozen=True)
class Channel:
    """A series of `measured` values at even steps, with a constant `noise` that is at least their `resolution`."""

    measured: Array
    noise: Noise
    resolution: float

    @cached_property
    def deviations(self) -> Array:
        """The noise's standard deviation in each cosine."""
        spectrum = drift_spectrum(len(self.measured), self.noise.shared, self.noise.memory)
        return np.sqrt(self.noise.absolute**2 * spectrum + self.resolution**2)

    def whiten(self, columns: Array) -> Array:
        return cosines(columns) / self.deviations[:, None]


@dataclass(frozen=True)
class Posterior(Generic[AnyModel]):
    """A `model` at some `parameters`, held against its `channels`. All unknowns have standard normal priors.

    The model's coefficients are `widening` times as uncertain as it states. `biases` (rows, biases) are what one
    standard deviation of each systematic error would add to the rows. The `outliers` count for nothing.
    """

    model: AnyModel
    channels: tuple[Channel, ...]
    parameters: Array
    widening: float = 1.0
    biases: Array | None = None
    outliers: Mask | None = None

    @cached_property
    def misfit(self) -> float:
        """Minus the log of the posterior density, but for a constant that depends on the noise."""
        return float(self._augmented_residuals @ self._augmented_residuals / 2)

    @cached_property
    def log_evidence(self) -> float:
        """The log of the rows' density, with all unknowns integrated out."""
        deviations = np.concatenate([channel.deviations for channel in self.channels])
        precision, gradient = self._gram[:-1, :-1], self._gram[:-1, -1]
        squares = 2 * self.misfit - gradient @ np.linalg.solve(precision, gradient)
        log_volume = np.linalg.slogdet(precision)[1] + np.log(2 * np.pi * deviations**2).sum()
        return float(-(squares + log_volume) / 2)

    @property
    def covariance(self) -> Array:
        """Of the parameters."""
        return self._joint_covariance[: len(self.parameters), : len(self.parameters)]

    @property
    def predicted(self) -> list[Array]:
        """For each channel, with its biases."""
        prediction, design = self._design
        own = design.shape[1] - self._outlier_columns.shape[1]
        return self._by_channel(prediction + design[:, :own] @ self._linear[:own])

    @property
    def bias_sizes(self) -> Array:
        """The likeliest size of each of the `biases`, in its own standard deviations."""
        return self._linear[len(self._coefficients) : len(self._linear) - self._outlier_columns.shape[1]]

    @property
    def has_pattern(self) -> bool:
        """Whether neighbouring residuals resemble each other in some channel, so that the model is approximate."""
        return any(has_pattern(residuals, ()) for residuals in self._by_channel(self._columns[:, -1]))

    def fitted(self, steps: int = 30, free: Mask | None = None) -> "Posterior[AnyModel]":
        """At the nearest mode in the `free` parameters, or after so many `steps` towards it."""
        varied = np.ones(len(self.parameters), bool) if free is None else free
        visited = {self.parameters[varied].tobytes(): self}

        def at(values: Array) -> Posterior[AnyModel]:
            if (key := values.tobytes()) not in visited:
                parameters = self.parameters.copy()
                parameters[varied] = values
                visited[key] = replace(self, parameters=parameters)
            return visited[key]

        def linearize(values: Array) -> tuple[Array, Callable[[], Array]]:
            point = at(values)
            return point._augmented_residuals, lambda: point._augmented_jacobian()[:, varied]

        return at(levenberg_marquardt(linearize, self.parameters[varied], steps, TOLERANCE, RADIUS))

    def settled(self, rounds: int) -> "Posterior[AnyModel]":
        """With the noise and the parameters estimated in turn."""
        for _ in range(rounds):
            self = replace(self, channels=self._revised_channels(), widening=self._revised_widening()).fitted()
        return self

    def without_outliers(self) -> "Posterior[AnyModel]":
        """Fitted again without any rows that are far from the prediction, and from their neighbours too."""
        found = []
        for channel, predicted in zip(self.channels, self.predicted, strict=True):
            residuals, order = channel.measured - predicted, np.arange(float(len(predicted)))
            no_rows = np.zeros(len(order), bool)
            found.append(isolated(residuals, order[:, None], channel.resolution, False, no_rows, [order]))
        outliers = np.concatenate(found)
        return replace(self, outliers=outliers).fitted().settled(2) if outliers.any() else self

    def influence(self, errors: Array) -> Array:
        """How far the parameters move (parameters, errors) if each column of `errors` is added to the measurements."""
        pull = self._whitened_columns[:, :-1].T @ self._whiten(errors)
        return self._joint_covariance[: len(self.parameters)] @ pull

    def evidence_for(self, biases: Array) -> Array:
        """The log Bayes factor for each of some further `biases` alone, to first order and under the present noise."""
        whitened = self._whiten(biases)
        overlap = self._whitened_columns.T @ whitened
        absorbed = self._joint_covariance @ overlap[:-1]
        precision = 1 + np.sum(whitened**2, axis=0) - np.sum(overlap[:-1] * absorbed, axis=0)
        return ((overlap[-1] - self._gram[-1, :-1] @ absorbed) ** 2 / precision - np.log(precision)) / 2

    def _by_channel(self, rows: Array) -> list[Array]:
        ends = np.cumsum([len(channel.measured) for channel in self.channels])
        return [rows[end - len(channel.measured) : end] for channel, end in zip(self.channels, ends, strict=True)]

    def _whiten(self, columns: Array) -> Array:
        return np.vstack(list(map(Channel.whiten, self.channels, self._by_channel(columns))))

    @property
    def _measured(self) -> Array:
        return np.concatenate([channel.measured for channel in self.channels])

    @cached_property
    def _outlier_columns(self) -> Array:
        """An outlier has a coefficient of its own, which lets it be anywhere in its channel's range."""
        rows = np.arange(len(self._measured))
        if self.outliers is None:
            return np.zeros((len(rows), 0))
        ranges = [np.full(len(channel.measured), np.ptp(channel.measured)) for channel in self.channels]
        return np.concatenate(ranges)[:, None] * (rows[:, None] == rows[self.outliers])

    @cached_property
    def _prediction(self) -> tuple[Array, Array]:
        return self.model.predict(self.parameters)

    @cached_property
    def _design(self) -> tuple[Array, Array]:
        """The prediction, and what each linear unknown adds: the model's coefficients, the biases, the outliers."""
        prediction, effects = self._prediction
        biases = [] if self.biases is None else [self.biases]
        return prediction, np.hstack([self.widening * effects, *biases, self._outlier_columns])

    @cached_property
    def _whitened_design(self) -> tuple[Array, Array]:
        prediction, design = self._design
        whitened = self._whiten(np.column_stack([design, self._measured - prediction]))
        return whitened[:, :-1], whitened[:, -1]

    @cached_property
    def _linear(self) -> Array:
        return _ridge(*self._whitened_design)

    @property
    def _coefficients(self) -> Array:
        return self.widening * self._linear[: self._prediction[1].shape[1]]

    @cached_property
    def _augmented_residuals(self) -> Array:
        """The whitened residuals, then each unknown's distance from its prior."""
        design, target = self._whitened_design
        return np.concatenate([design @ self._linear - target, self._linear, self.parameters])

    def _augmented_jacobian(self) -> Array:
        """In the approximation of Kaufman (1975)."""
        jacobian, design = self._whiten(self._jacobian), self._whitened_design[0]
        absorbed = _ridge(design, jacobian)
        return np.vstack([jacobian - design @ absorbed, -absorbed, np.eye(len(self.parameters))])

    @cached_property
    def _jacobian(self) -> Array:
        return self.model.jacobian(self.parameters, self._coefficients)

    @cached_property
    def _columns(self) -> Array:
        """[Jacobian, residuals] in all unknowns, the parameters first."""
        prediction, design = self._design
        return np.column_stack([self._jacobian, design, self._measured - prediction - design @ self._linear])

    @cached_property
    def _whitened_columns(self) -> Array:
        return self._whiten(self._columns)

    @cached_property
    def _prior_gram(self) -> Array:
        unknowns = np.r_[self.parameters, self._linear]
        rows = np.column_stack([np.eye(len(unknowns)), -unknowns])
        return rows.T @ rows

    @cached_property
    def _gram(self) -> Array:
        return self._whitened_columns.T @ self._whitened_columns + self._prior_gram

    @cached_property
    def _joint_covariance(self) -> Array:
        return np.linalg.inv(self._gram[:-1, :-1]).astype(float)

    def _revised_channels(self) -> tuple[Channel, ...]:
        """Each with the noise that its residuals speak for, given the priors and the other channels."""
        channels, whitened = list(self.channels), self._by_channel(self._whitened_columns)
        grams = [rows.T @ rows for rows in whitened]
        for number, (channel, columns) in enumerate(zip(self.channels, self._by_channel(self._columns), strict=True)):
            dof = max(len(columns) - np.sum(grams[number][:-1, :-1] * self._joint_covariance), 1.0)
            known = sum(grams[:number] + grams[number + 1 :], self._prior_gram)
            variance, shared, memory = drift_under_prior(columns, known, dof, channel.resolution**2)
            channels[number] = replace(channel, noise=Noise(absolute=variance**0.5, shared=shared, memory=memory))
            rows = channels[number].whiten(columns)
            grams[number] = rows.T @ rows
        return tuple(channels)

    def _revised_widening(self) -> float:
        coefficients = self._coefficients
        determined = np.sum(1 - np.diag(self._joint_covariance)[len(self.parameters) :][: len(coefficients)])
        variance = (IMAGINED_COEFFICIENTS + coefficients @ coefficients) / (IMAGINED_COEFFICIENTS + determined)
        return float(np.clip(np.sqrt(variance), 1, MOST_WIDENING))


def profile_rise() -> float:
    """A 95 % interval holds the values whose misfit is within this of the least."""
    return coverage_factor(PROFILE_DOF) ** 2 / 2


def profile_interval(modes: Sequence[Posterior], index: int) -> Interval:
    """A parameter at the best of some `modes` under one noise, with its profile-likelihood interval over all."""
    best, *others = sorted(modes, key=lambda mode: mode.misfit)
    ceiling = best.misfit + profile_rise()
    low, high = (_profile_end(best, index, direction, ceiling) for direction in (-1, 1))
    for mode in others:
        if mode.misfit < ceiling and not low < mode.parameters[index] < high:
            low = min(low, _profile_end(mode, index, -1, ceiling))
            high = max(high, _profile_end(mode, index, 1, ceiling))
    return Interval(float(best.parameters[index]), float(np.sqrt(best.covariance[index, index])), low, high)


def _profile_end(mode: Posterior, index: int, direction: int, ceiling: float) -> float:
    """The parameter where the misfit reaches the `ceiling`, the others being fitted again at each point."""
    others, covariance = np.arange(len(mode.parameters)) != index, mode.covariance[index]
    point, step = mode, direction * 1.2 * covariance / np.sqrt(covariance[index])
    for _ in range(PROFILE_POINTS):
        before, point = point, replace(point, parameters=point.parameters + step).fitted(20, others)
        if point.misfit > ceiling:
            # Near a minimum it is the root of the rise that is linear.
            rises = np.sqrt(np.maximum(np.array([ceiling, before.misfit, point.misfit]) - mode.misfit, 0))
            return float(np.interp(rises[0], rises[1:], [before.parameters[index], point.parameters[index]]))
        step = (point.parameters - before.parameters) * (1.5 if point.misfit < before.misfit + 0.5 else 1)
    return float(point.parameters[index])


def _ridge(matrix: Array, target: Array) -> Array:
    return np.linalg.solve(matrix.T @ matrix + np.eye(matrix.shape[1]), matrix.T @ target).astype(float)
