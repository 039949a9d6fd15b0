"""The covariance of fitted constants."""

import math
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.correlation import error_covariance
from kanphys.estimate.least_squares import RANK_TOLERANCE, triangular
from kanphys.estimate.length import effective_rows
from kanphys.formula.tree import Node
from kanphys.search.constants import Columns, Constants


@dataclass(frozen=True)
class Uncertainty:
    """`sigma` is the standard deviation of one residual, with `dof` degrees of freedom.

    `stderr` is infinite for a constant that the data do not determine, such as either factor of `a*b*x`.
    `covariance` leaves such directions out; they do not change a prediction.
    """

    covariance: Array
    stderr: Array
    sigma: float
    dof: float


def uncertainty(
    formula: Node, inputs: Columns, target: Array, weights: Array | None = None, independent: bool = True
) -> Uncertainty:
    """The uncertainty of the constants of `formula`, in printed order."""
    fitted = Constants(formula)
    return uncertainty_from(*fitted.residuals(inputs, target, weights)(fitted.values), independent)


def uncertainty_from(errors: Array, jacobian: Array, independent: bool = True) -> Uncertainty:
    """The covariance σ² (JᵀJ)⁻¹, or its like for a series whose `errors` are not `independent` from row to row.

    On a long table the `jacobian` may be that of an even sample of the rows.
    """
    rows, count = len(errors), jacobian.shape[1]
    with np.errstate(all="ignore"):
        factor = triangular(jacobian, errors[: len(jacobian)])[:, :-1] * math.sqrt(rows / max(len(jacobian), 1))
        scales = np.linalg.norm(factor, axis=0)
        if not (np.isfinite(scales).all() and math.isfinite(errors @ errors)):
            return Uncertainty(np.zeros((count, count)), np.full(count, math.inf), math.inf, 0.0)
        scales[scales == 0] = 1.0
        _, strengths, directions = np.linalg.svd(factor / scales, full_matrices=False)
        kept = strengths > RANK_TOLERANCE * strengths.max(initial=0)
        rank, directions = int(kept.sum()), directions[kept]
        worth = rows if independent else effective_rows(errors)
        if rows <= rank:
            return Uncertainty(np.zeros((count, count)), np.full(count, math.inf), math.inf, 0.0)
        variance = float(errors @ errors) / (rows - rank)
        root = directions / strengths[kept, None] / scales
        # The noise in each of the orthonormal directions in which the constants move the fit.
        spread = None
        if not independent:
            basis = np.nan_to_num(jacobian, posinf=0, neginf=0) @ root.T * math.sqrt(rows / len(jacobian))
            spread = error_covariance(errors, basis)
        covariance = np.nan_to_num(variance * root.T @ root if spread is None else root.T @ spread @ root)
    determined = np.sum(directions**2, axis=0) > 1 - 1e-6
    stderr = np.where(determined, np.sqrt(np.diag(covariance)), math.inf)
    return Uncertainty(covariance, stderr, math.sqrt(variance), max(worth - rank, 1.0))


def coverage_factor(dof: float) -> float:
    """The standard errors on either side that cover 95 %, for errors estimated with `dof` degrees of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, 0.975))
