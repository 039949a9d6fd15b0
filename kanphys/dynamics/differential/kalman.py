"""The Kalman filter and smoother of a linear system, as one banded Cholesky decomposition.

Let xₖ₊₁ = Aₖ·xₖ + bₖ + wₖ, read as yₖ = xₖ + eₖ. The defects yₖ₊₁ − Aₖ·yₖ − bₖ hold no state, not even the
first, and only neighbours are correlated. Whitened in the order of time they are the filter's innovations (Ansley,
1979). A hidden state is one whose "readings" are a guess with a vast variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from kanphys.arrays import Array, Mask

# The error of a hidden state's guess, in standard deviations of a reading. Its square leaves half of a double's digits.
VAGUE = 1e4
# So derivatives of the innovations need a longer step than most.
DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True)
class Filter:
    """The Cholesky `factor` of the defects' covariance in LAPACK's band storage, and what it was made from."""

    factor: Array
    transitions: Array
    variances: Array

    @property
    def deviations(self) -> Array:
        """The standard deviation of each innovation (intervals, states)."""
        return self.factor[0].reshape(self.transitions.shape[:2])

    def whiten(self, defects: Array) -> Array:
        """`defects` (intervals, states, …) as innovations, in their standard deviations."""
        return dtbtrs(self.factor, defects.reshape(self.factor.shape[1], -1), uplo="L")[0].reshape(defects.shape)

    def usual(self, intervals: Mask, measured: int) -> float:
        """The geometric mean of the deviations of the first `measured` states in some `intervals`."""
        return float(np.exp(np.log(self.deviations[intervals, :measured]).mean()))

    def residuals(self, defects: Array, intervals: Mask, measured: int) -> Array:
        """Those innovations as (rows, columns), state after state, each scaled to the usual deviation.

        That takes the determinant in: their least squares are the maximum of the likelihood (Ansley, 1979).
        """
        white = self.whiten(defects)[intervals, :measured].swapaxes(0, 1)
        with np.errstate(all="ignore"):
            return white.reshape(-1, defects.shape[2]) * self.usual(intervals, measured)

    def reading_errors(self, defects: Array) -> tuple[Array, Array]:
        """Each interval's share of the smoother's estimate of e, at its start and at its end."""
        weights = dtbtrs(self.factor, self.whiten(defects).reshape(-1, 1), uplo="L", trans="T")[0]
        weights = weights.reshape(defects.shape)
        return -self.variances * np.einsum("kij,ki->kj", self.transitions, weights), self.variances * weights


def kalman_filter(transitions: Array, disturbances: Array, variances: Array, linked: Mask) -> Filter:
    """The filter for Aₖ and the covariances of wₖ (intervals, states, states), and the `variances` of e.

    Those are by state, or by interval and state. `linked` intervals start at the row where the one before ends.
    A covariance that overflows gives a filter of NaN.
    """
    count, size, _ = transitions.shape
    with np.errstate(all="ignore"):
        carried = transitions * variances[..., None, :]
        diagonal = carried @ transitions.transpose(0, 2, 1) + disturbances + np.eye(size) * variances[..., None, :]
        below = -carried[1:] * linked[1:, None, None]
    band = np.zeros((count, size, 2 * size))
    for column in range(size):
        band[:, column, : size - column] = diagonal[:, column:, column]
        band[:-1, column, size - column : 2 * size - column] = below[:, :, column]
    factor, failed = dpbtrf(band.reshape(count * size, -1).T, lower=1, overwrite_ab=1)
    return Filter(np.full_like(factor, np.nan) if failed else factor, transitions, variances)
