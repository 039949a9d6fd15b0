"""A saved law's values on new rows, their 95 % band, and the interval of their total."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.series import Series
from kanphys.estimate.candidate import coverage_factor
from kanphys.estimate.dependence import variance_of_sum
from kanphys.estimate.least_squares import BLOCK_ROWS
from kanphys.estimate.noise import Noise
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.series import as_saved

# A positive quantity's band bends away from 0 below this share of the prediction.
LOWEST_SHARE = 0.01


@dataclass(frozen=True)
class Band:
    """One law on some rows. Of the counted ones, `summed` is the uncertainty that the constants give their sum, and
    `scale` each one's noise.
    """

    predicted: Array
    low: Array
    high: Array
    settled: Mask
    summed: float = math.nan
    scale: Array = field(default_factory=lambda: np.zeros(0))


def band_of(law: Law, series: Series, counted: Mask) -> Band:
    """The band holds the noise of a new row, and the uncertainty of the constants to first order."""
    saved, rows = as_saved(law), np.arange(len(series.steps.places))
    predicted, settled = series.run(saved)
    counted = counted & np.isfinite(predicted)
    if law.sigma is None:
        return Band(predicted, predicted * np.nan, predicted * np.nan, settled, math.nan, predicted[counted] * np.nan)
    root, variance, gradient = _root(law), np.zeros(len(rows)), np.zeros(len(law.constants))
    # A free run needs all rows at once.
    blocks = [rows] if series.target in law.variables() else np.split(rows, rows[BLOCK_ROWS::BLOCK_ROWS])
    with np.errstate(all="ignore"):
        for block in blocks:
            model, values = series.model(saved, block)
            jacobian = np.nan_to_num(model(values)[1], copy=False)
            variance[block] = np.sum((jacobian @ root.T) ** 2, axis=1)
            gradient += counted[block] @ jacobian
        noise, factor = noise_of(law), coverage_factor(law.dof)
        scale = noise.scale(predicted)
        below, above = (np.sqrt((end * scale) ** 2 + factor**2 * variance) for end in noise.band or (factor, factor))
        return Band(
            predicted,
            predicted - below,
            predicted + above,
            settled,
            float(np.linalg.norm(root @ gradient)),
            scale[counted],
        )


def noise_of(law: Law) -> Noise:
    return law.noise or Noise(absolute=law.sigma or 0.0)


def kept_positive(predicted: Array, low: Array) -> Array:
    """`low`, bent so as never to reach 0 once it is below a small share of a positive prediction."""
    knee = LOWEST_SHARE * predicted
    with np.errstate(all="ignore"):
        return np.where((predicted > 0) & (low < knee), knee * (knee / (2 * knee - low)), low)


def interval_of_total(law: Law, bands: Sequence[Band], groups: Indices | None) -> tuple[float, float]:
    """How far below and above the predicted total of these `bands` that of new measurements lies, at 95 %.

    Rows share a drift or their group's offset, so their noise does not average out as that of independent ones would.
    Outliers that the fit left out may come again, or may not.
    """
    noise, scale = noise_of(law), np.concatenate([band.scale for band in bands])
    bias, scale = noise.mean * float(scale.sum()), noise.rms * scale
    variance = float(scale @ scale)
    if noise.group:
        sums = np.bincount(groups, scale) if groups is not None else scale.sum(keepdims=True)
        variance += noise.shared * (float(sums @ sums) - variance)
    else:
        variance += (variance_of_sum(len(scale), noise.shared, noise.memory) - 1) * scale.sum() ** 2 / len(scale)
    # The groups of one law may share constants, whose errors then add up.
    parts = [band.summed for band in bands]
    constants = sum(parts) if law.constants else math.hypot(*parts)
    # The outliers' mean is itself known only from the rows that were fitted.
    variance += (noise.rms > 1) * scale.sum() ** 2 / max(law.dof, 1)
    half_width = coverage_factor(law.dof) * math.sqrt(max(variance, 0) + constants**2)
    return half_width - min(bias, 0), half_width + max(bias, 0)


def _root(law: Law) -> Array:
    if law.covariance_root is not None:
        return np.reshape(law.covariance_root, (len(law.covariance_root), len(law.constants)))
    return covariance_root(law.covariance)


def covariance_root(saved: list[list[float]]) -> Array:
    """R, with RᵀR the `saved` covariance. It is found from the correlations, as constants differ by decades."""
    covariance = np.reshape(saved, (len(saved), len(saved)))
    scales = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance / scales / scales[:, None]).clip(-2, 2))
    return np.asarray((axes * np.sqrt(variances.clip(0))).T * scales)
