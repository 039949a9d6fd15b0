"""A model with its fitted parameters, their covariance, and its noise.

Parameters and noise are estimated in turn, by iteratively reweighted least squares (Carroll and Ruppert, 1988). What
rows share changes the covariance and the evidence, but not the parameters, which so remain those of a textbook.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Literal

import numpy as np

from kanphys.arrays import Array, Mask, rms
from kanphys.estimate.dependence import Dependence, dependence
from kanphys.estimate.least_squares import RANK_TOLERANCE, least_squares
from kanphys.estimate.model import Form, Observations, Proposal, by_differences
from kanphys.estimate.noise import RESOLUTION, Noise, Scatter, infer_noise, misfit_of, plain_noise, robustness

# `infer` finds the noise and leaves out outliers, `keep` leaves out none, and `plain` is ordinary least squares.
Treatment = Literal["infer", "keep", "plain"]

ROUNDS = 12
# The rounds end once no weight changes by more than this share.
SETTLED = 0.02
# A row that alone fixes a parameter cannot be predicted without itself. Its leverage counts as 1 minus this.
LEAST_FREE = 0.05
# Residuals count towards a total up to so many times the target's range.
FAULT_RANGES = 3.0
# Ordinary scatter does not reach so many scales, even where Student's t describes it.
GROSS_SCALES = 30.0
# A fit may have bent towards a row that is off by so many times the median. A robust start takes so many rounds.
# One row cannot bend a fit to more than so many.
BENDING, ROBUST_ROUNDS, ROBUST_ROWS = 4.5, 6, 2000


@dataclass(frozen=True)
class Interval:
    """A `value` with its standard error and its 95 % interval. They are infinite if the data do not determine it."""

    value: float
    stderr: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, stderr: float, dof: float) -> "Interval":
        half_width = coverage_factor(dof) * stderr
        return cls(value, stderr, value - half_width, value + half_width)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Candidate(Generic[Form]):
    """A `proposal` at its fitted `values`, with its prediction and Jacobian for each of the `observations`."""

    proposal: Proposal[Form]
    observations: Observations
    values: Array
    predicted: Array
    jacobian: Array
    scatter: Scatter
    treatment: Treatment = "infer"

    @property
    def form(self) -> Form:
        return self.proposal.form

    @property
    def outliers(self) -> Mask:
        return self.scatter.outliers

    @property
    def gross(self) -> Mask:
        """The rows that are far off even for heavy tails."""
        return np.abs(self.residuals) > GROSS_SCALES * self.scatter.scale

    @property
    def residuals(self) -> Array:
        return self.observations.measured - self.predicted

    @cached_property
    def is_defined(self) -> bool:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(self.standardised @ self.standardised))

    @cached_property
    def standardised(self) -> Array:
        """The residuals over their scales, on the rows that are no outliers."""
        with np.errstate(all="ignore"):
            return (self.residuals / self.scatter.scale)[~self.outliers]

    @cached_property
    def relative_error(self) -> float:
        """The root mean square of the residuals over their rows' magnitudes, outliers aside."""
        with np.errstate(all="ignore"):
            return rms((self.residuals / self.observations.magnitude)[~self.outliers])

    @property
    def attainable(self) -> float:
        """The share of the weighted residuals' size that a step of Gauss-Newton would leave."""
        weighted, basis = (self.residuals * self.scatter.weights)[~self.outliers], self._factors[0]
        if self.misfit[0] <= self._floor:
            return 1.0
        return float(np.linalg.norm(weighted - basis @ (basis.T @ weighted)) / np.linalg.norm(weighted))

    @property
    def rank(self) -> int:
        """How many combinations of the parameters the data determine."""
        return len(self._factors[1])

    @property
    def dof(self) -> float:
        """The degrees of freedom of the noise's size. A stated size that the residuals bear out has no doubt."""
        return 1e6 if self._is_as_stated else float(max(len(self.standardised) - self._pinned - self.rank, 0))

    @cached_property
    def root(self) -> Array:
        """R, with RᵀR the covariance. Where terms nearly cancel it keeps the digits that the covariance loses."""
        if not (self.is_defined and self.dof):
            return np.zeros((0, len(self.values)))
        variances, axes = np.linalg.eigh(self.dependence.covariance * self._inflation)
        with np.errstate(all="ignore"):
            return np.nan_to_num((axes * np.sqrt(np.abs(variances))).T @ self._factors[1])

    @cached_property
    def covariance(self) -> Array:
        """Of the parameters. It leaves out what the data do not determine, which changes no prediction."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.root.T @ self.root)

    @cached_property
    def stderr(self) -> Array:
        """Infinite for a parameter that the data do not determine, such as either factor of a·b·x."""
        is_determined = self._factors[2] & self.is_defined & (self.dof > 0)
        return np.where(is_determined, np.sqrt(np.abs(np.diag(self.covariance))), math.inf)

    def whiten(self, columns: Array) -> Array:
        """Residuals or their derivatives, as (rows, columns), made independent and of unit variance by the noise."""
        found, kept = self.dependence, ~self.outliers
        return found.whiten(columns[kept] / self.scatter.scale[kept, None], self.observations.at(kept))

    def interval(self, index: int) -> Interval:
        return Interval.around(float(self.values[index]), float(self.stderr[index]), self.dof)

    def derived(self, quantity: Callable[[Array], float]) -> Interval:
        """A function of the parameters, with its uncertainty to first order (the delta method)."""
        (value,), (gradient,) = by_differences(lambda values: np.array([quantity(values)]))(self.values)
        is_determined = np.isfinite(self.stderr[gradient != 0]).all()
        stderr = float(np.linalg.norm(self.root @ gradient)) if is_determined else math.inf
        return Interval.around(float(value), stderr, self.dof)

    @cached_property
    def noise(self) -> Noise:
        """The noise of a new row, with what the fit has taken from the residuals given back."""
        noise, found = self.scatter.noise, self.dependence
        if not self.is_defined:
            return noise
        # Under heavy tails the dependence is that of the bounded residuals, whose variance is not the scale's square.
        factor = math.sqrt(found.variance * self._inflation) if noise.tails is None else 1.0
        band = None
        if noise.skewed or noise.tails:
            low, high = np.quantile(self.standardised / factor, [0.025, 0.975], method="weibull")
            width = float(np.quantile(np.abs(self.standardised) / factor, 0.95, method="weibull"))
            band = (float(low), float(high)) if noise.skewed else (-width, width)
        if noise.tails or self.outliers.any():
            # A logger's overflow will not come again, but faults and tails of the target's own size will.
            limit = FAULT_RANGES * np.ptp(self.observations.measured[~self.outliers])
            every = self.residuals.clip(-limit, limit) / self.scatter.scale / factor
            noise = replace(noise, mean=float(every.mean()), rms=rms(every))
        excess = noise.excess * math.sqrt(found.variance) if noise.kind == "stated" else 1.0
        return replace(
            noise.times(factor), excess=excess, band=band, shared=found.shared, memory=found.memory, group=found.group
        )

    @cached_property
    def left_out(self) -> Array:
        """Each row's prediction by a fit without it, to first order in the parameters (Allen's PRESS, 1974)."""
        basis, kept, weights = self._factors[0], ~self.outliers, self.scatter.weights[~self.outliers]
        # What the fit could still take from the residuals is only the rounding of its parameters.
        weighted = self.residuals[kept] * weights
        free = np.maximum(1 - np.sum(basis**2, axis=1), LEAST_FREE)
        taken = basis @ (basis.T @ (weighted * robustness(self.standardised, self.scatter.noise.tails)))
        unseen = self.predicted.copy()
        unseen[kept] = self.observations.measured[kept] - (weighted - taken) / weights / free
        return unseen

    @cached_property
    def dependence(self) -> Dependence:
        """With the covariance of the standardised residuals along the basis of the weighted Jacobian."""
        basis, kept, scatter = self._factors[0], ~self.outliers, self.scatter
        if not self.is_defined:
            return Dependence(np.eye(self.rank), 1.0)
        if self.treatment == "plain" or self.misfit[0] <= self._floor:
            variance = float(self.standardised @ self.standardised) / max(len(basis) - self.rank, 1)
            variance = max(variance, min(RESOLUTION * self._floor, 1e150) ** 2)
            return Dependence(variance * np.eye(self.rank), variance)
        # An M-estimate varies as a least-squares one would under its bounded residuals (Huber, 1964).
        tails = scatter.noise.tails
        slope = 1.0 if tails is None else (tails + 1) / (tails + 3)
        bounded = self.standardised * robustness(self.standardised, tails) / slope
        if not scatter.noise.skewed:
            return dependence(bounded, basis, self.observations.at(kept))
        # Its weights are not the inverse variances, so the covariance is a sandwich.
        basis, mixing = np.linalg.qr(basis * (scatter.scale * scatter.weights)[kept, None])
        found = dependence(bounded, basis, self.observations.at(kept))
        return replace(found, covariance=mixing.T @ found.covariance @ mixing)

    @cached_property
    def misfit(self) -> tuple[float, float]:
        """The size of the standardised residuals, and their negative log-likelihood as independent rows."""
        if not self.is_defined:
            return math.inf, math.inf
        return misfit_of(self.standardised, self.scatter.noise.tails, self._floor)

    @cached_property
    def _floor(self) -> float:
        return RESOLUTION * float(np.median(self.observations.magnitude / self.scatter.scale))

    @property
    def _is_as_stated(self) -> bool:
        return self.scatter.noise.kind == "stated" and self._inflation > 1

    @cached_property
    def _pinned(self) -> int:
        return 0 if self.treatment == "plain" else int(self.observations.pinned(self.predicted).sum())

    @cached_property
    def _inflation(self) -> float:
        """Pinned rows say nothing of the noise. A stated one is believed unless the rows scatter more (Birge, 1932)."""
        noise, free = self.scatter.noise, len(self.standardised) - self.rank
        if noise.kind != "stated" or noise.tails or not self.is_defined:
            return max(free, 1) / max(free - self._pinned, 1)
        return max(1 / (noise.excess**2 * max(self.dependence.variance, 1e-300)), 1.0)

    @cached_property
    def _factors(self) -> tuple[Array, Array, Mask]:
        """The weighted Jacobian's orthonormal basis, the parameters' change along each column, and which are fixed."""
        with np.errstate(all="ignore"):
            weighted = np.nan_to_num(
                (self.jacobian * self.scatter.weights[:, None])[~self.outliers], posinf=0, neginf=0
            )
            norms = np.nan_to_num(np.linalg.norm(weighted, axis=0), posinf=1e300)
        norms[norms == 0] = 1.0
        basis, strengths, directions = np.linalg.svd(weighted / norms, full_matrices=False)
        kept = strengths > RANK_TOLERANCE * strengths.max(initial=0)
        is_determined = np.sum(directions[kept] ** 2, axis=0) > 1 - 1e-6
        return basis[:, kept], directions[kept] / strengths[kept, None] / norms, is_determined


def estimate(
    proposal: Proposal[Form], observations: Observations, treatment: Treatment = "infer", steps: int = 50
) -> Candidate[Form]:
    """Fit `proposal` under the noise that its residuals show, in at most so many `steps` a round."""
    found = _reweighted(proposal, observations, proposal.start, treatment, steps)
    for start in _other_starts(found, steps) if steps and treatment != "plain" and found.is_defined else ():
        other = _reweighted(proposal, observations, start, treatment, steps)
        is_revealing = observations.is_wide or other.gross.any() or other.outliers.any()
        found = other if is_revealing and other.scatter.misfit < found.scatter.misfit - 1 else found
    return found


def estimate_like(proposal: Proposal[Form], like: Candidate, steps: int = 20) -> Candidate[Form]:
    """Fit `proposal` with the scales, tails and outliers of another candidate, so that the two compare."""
    observations, scatter, values = like.observations, like.scatter, proposal.start
    for _ in range(1 if scatter.noise.tails is None else 3):
        residuals = observations.measured - proposal.model(values)[0] if scatter.noise.tails else like.residuals
        with np.errstate(all="ignore"):
            values = _solved(proposal, observations, values, scatter.robust_weights(residuals), steps)
    return Candidate(proposal, observations, values, *proposal.model(values), scatter, like.treatment)


def coverage_factor(dof: float) -> float:
    """The standard errors on either side that cover 95 %, for errors estimated with `dof` degrees of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, 0.975)) if dof else math.inf


def _other_starts(found: Candidate[Form], steps: int) -> Iterator[Array]:
    """Where else to start, if the first fit may have hidden the noise that would have changed it."""
    proposal, observations, scatter = found.proposal, found.observations, found.scatter
    if observations.is_wide and scatter.noise.kind in ("constant", "mixed"):
        # It saw only the largest rows.
        yield _solved(proposal, observations, proposal.start, 1 / observations.magnitude, steps)
    sizes = np.abs(found.standardised)
    is_explained = scatter.noise.tails or scatter.outliers.any() or len(sizes) > ROBUST_ROWS
    if not is_explained and sizes.max() > BENDING * np.median(sizes) > 0:
        # It bent towards an outlier. One that discounts large residuals does not.
        values = found.values
        for _ in range(ROBUST_ROUNDS):
            errors = np.abs(observations.measured - proposal.model(values)[0]) + RESOLUTION * observations.magnitude
            values = _solved(
                proposal, observations, values, np.maximum(errors, np.median(errors)) ** -1.0, min(steps, 3)
            )
        yield values


def _reweighted(
    proposal: Proposal[Form], observations: Observations, values: Array, treatment: Treatment, steps: int
) -> Candidate[Form]:
    weights = None
    for done in range(ROUNDS):
        predicted, jacobian = proposal.model(values)
        with np.errstate(all="ignore"):
            if treatment == "plain" or not np.isfinite(predicted).all():
                scatter = plain_noise(observations, np.nan_to_num(predicted).clip(-1e150, 1e150))
            else:
                is_rough = done == 0 and steps > 0
                scatter = infer_noise(observations, predicted, proposal.variables, treatment == "infer", is_rough)
            before, weights = weights, scatter.robust_weights(observations.measured - predicted)
            weights /= weights.max()
        if done == ROUNDS - 1 or not steps or (before is not None and np.allclose(weights, before, SETTLED, 0)):
            break
        values = _solved(proposal, observations, values, weights, steps)
    return Candidate(proposal, observations, values, predicted, jacobian, scatter, treatment)


def _solved(proposal: Proposal[Form], observations: Observations, start: Array, weights: Array, steps: int) -> Array:
    used = weights != 0

    def linearize(values: Array) -> tuple[Array, Array]:
        predicted, jacobian = proposal.model(values)
        return ((predicted - observations.measured) * weights)[used], (jacobian * weights[:, None])[used]

    return least_squares(linearize, start, steps, proposal.bounds) if len(start) else start
