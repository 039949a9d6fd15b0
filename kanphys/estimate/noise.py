"""The noise of measurements, inferred from a model's residuals: its scale at each row, its tails, and the outliers.

The variance is σ₀² + (σ₁·f)², with f the prediction (Rocke and Lorenzato, Technometrics 37, 1995). The likelihood,
log-variance terms included, chooses between its forms, and between Gauss's and Student's tails.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.estimate.model import Observations
from kanphys.estimate.neighbours import effective_sample_size, even_sample, nearest, shared_part

Kind = Literal["constant", "relative", "mixed", "stated"]

# Residuals below this share of a row's magnitude are the arithmetic's.
RESOLUTION = 1e-9
# Nats by which a richer noise must beat a plainer one. Ordinary least squares is what a reader expects.
RELATIVE_COST, MIXED_COST, TAILS_COST = 4.0, 8.0, 10.0
# And those by which a mixed noise must beat a relative one.
TURN_COST = 2.0
# The form of the variance is judged on so many rows, under tails so heavy that no outlier can decide it.
TRIAL_ROWS, TRIAL_TAILS = 3000, 8.0
FEWEST_WITNESSES = 4.0
TAILS = (1.5, 2.0, 3.0, 5.0, 8.0)
# An outlier is off by so many robust standard deviations, and by most of that against its nearest neighbours.
OUTLIER_SIGMAS, LOCAL_SHARE, NEIGHBOURS = 6.0, 0.7, 7
# Where the residuals keep a pattern the model is itself in doubt, and a row must be off by this much more.
DOUBT = 7.0
# A correlation of neighbours is a pattern from so many standard errors, and on few rows from this size.
PATTERN_SIGMAS, CLEAR_PATTERN = 4.0, 0.25
# Nor is it then an outlier for less than this many times the resolution, which a solver's error may reach.
PATTERN_FLOOR = 2e5
MAX_OUTLIER_SHARE = 0.1
# Outliers and tails need so many rows. Below the second number, the threshold rises with the square of the ratio.
FEWEST_ROWS, AMPLE_ROWS = 8, 15
# So many outliers of a meter, all upward, are its peaks.
FEWEST_PEAKS = 6
# Strata differ in their noise if chance would part them so far less often than this.
STRATA_CHANCE = 0.001
# L-skewness counts from this size, and from so many standard errors. One Gaussian row would give it this variance.
SKEWNESS, SKEWNESS_SIGMAS, SKEWNESS_VARIANCE = 0.07, 3.3, 0.1866
# A positive quantity whose rows are typically off by this share of their value is skewed, however few they are.
WIDE_SCATTER = 0.25
MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Noise:
    """A row's scale is √(`absolute`² + (`relative`·f)²). For a `stated` noise these two only approximate it.

    `excess` is the scatter over the stated one. `tails` is the degrees of freedom of Student's t, or None for
    Gauss's. A `skewed` noise has peaks to one side. 95 % of the rows lie within `band` scales of their prediction.
    The `shared` part of the variance drifts over `memory` rows, or is common to the rows of each `group`.
    With outliers and tails included, the residuals have this `mean` and `rms`, in scales.
    """

    kind: Kind = "constant"
    absolute: float = 0.0
    relative: float = 0.0
    excess: float = 1.0
    tails: float | None = None
    skewed: bool = False
    band: tuple[float, float] | None = None
    shared: float = 0.0
    memory: float = 0.0
    group: str | None = None
    mean: float = 0.0
    rms: float = 1.0

    def scale(self, predicted: Array) -> Array:
        return np.hypot(self.absolute, self.relative * predicted)

    def times(self, factor: float) -> "Noise":
        return replace(self, absolute=factor * self.absolute, relative=factor * self.relative)


@dataclass(frozen=True)
class Scatter:
    """A `noise` on particular rows: the `scale` of each, the `outliers`, and the negative log-likelihood of all.

    `pattern` is the correlation of neighbouring residuals. If it `has_regime`, some rows are far off together.
    `factors` are the strata's scales over the noise's, if they differ.
    """

    noise: Noise
    scale: Array
    outliers: Mask
    misfit: float
    pattern: float = 0.0
    has_regime: bool = False
    factors: Array | None = None

    @property
    def weights(self) -> Array:
        """What a least-squares fit multiplies each residual by."""
        # A variance of f keeps a meter's total (Wedderburn, Biometrika 61, 1974). With f² its nights would decide.
        return ~self.outliers / (np.sqrt(self.scale * self.scale.mean()) if self.noise.skewed else self.scale)

    def robust_weights(self, residuals: Array) -> Array:
        """The same under heavy tails, for one round of reweighting."""
        return self.weights * np.sqrt(robustness(residuals / self.scale, self.noise.tails))


def infer_noise(
    observations: Observations,
    predicted: Array,
    variables: tuple[str, ...] = (),
    reject: bool = True,
    is_rough: bool = False,
) -> Scatter:
    """The noise that the residuals speak for. Without `reject`, no row is an outlier.

    A prediction that `is_rough` may have bent towards outliers, which makes the other residuals look skewed.
    """
    with np.errstate(all="ignore"):
        predicted = np.nan_to_num(predicted, nan=1e150).clip(-1e150, 1e150)
        residuals = observations.measured - predicted
        if np.all(np.abs(residuals) <= RESOLUTION * observations.magnitude):
            return _none(observations, predicted)
        if (free := ~observations.pinned(predicted)).sum() < len(free):
            return _on_all_rows(
                infer_noise(observations.at(free), predicted[free], variables, reject, is_rough), free, predicted
            )
        noise, shape, evidence = _variance(observations, predicted, residuals)
        # On a large grid the row before is nearer than any among the sample in which neighbours are sought.
        along_rows = shared_part(residuals / shape) if observations.is_series or observations.is_sorted else 0.0
        pattern = max(shared_part(residuals / shape, observations.neighbours(variables)), along_rows)
        # Rows that share a misfit are fewer witnesses to the noise than their number.
        witness = effective_sample_size(len(shape), pattern, FEWEST_WITNESSES) / len(shape)
        if evidence * witness < {"relative": RELATIVE_COST, "mixed": MIXED_COST}.get(noise.kind, -math.inf):
            noise, shape = Noise(absolute=1.0), np.ones(len(shape))

        factors = _by_stratum(residuals / shape, observations.strata)
        shape = shape if factors is None else shape * factors[observations.strata]
        scaled, floor = residuals / shape, RESOLUTION * float(np.median(observations.magnitude / shape))
        is_patterned = pattern > min(PATTERN_SIGMAS / math.sqrt(len(scaled)), CLEAR_PATTERN)
        is_gross, orders = np.abs(residuals) > observations.spread, observations.orders
        outliers = isolated(scaled, observations.points(variables), floor, is_patterned, is_gross, orders)
        has_regime = _is_regime(scaled, floor, orders)
        fills_to_zero = noise.relative > 0 and not is_patterned and _fills_to_zero(observations, residuals)
        has_peaks = observations.is_metered and _are_peaks(scaled, outliers, floor)
        if not is_rough and (fills_to_zero or has_peaks or _is_skewed(scaled[~outliers], floor, witness)):
            noise, outliers = replace(noise, skewed=True), outliers & _far_beyond_the_peaks(scaled)
        outliers &= reject

        size, misfit = misfit_of(scaled[~outliers], None, floor)
        # An outlier is paid for as a value from anywhere in the target's range, and for saying which row it is.
        reach = np.maximum(np.ptp(observations.measured), np.abs(residuals)) / shape
        misfit += np.log(reach[outliers] * len(scaled) / (1 + outliers.sum())).sum()
        # Heavy tails compete with the outliers that they would explain. They must not excuse a misfit.
        if not (noise.skewed or is_patterned or has_regime or size <= floor or len(scaled) < FEWEST_ROWS):
            floor = max(floor, _rounding(observations.measured) / float(np.median(shape)))
            (heavy_size, heavy), tails = min(
                ((misfit_of(scaled, dof, floor), dof) for dof in TAILS), key=lambda trial: trial[0][1]
            )
            if heavy + TAILS_COST < misfit:
                noise, size, misfit = replace(noise, tails=tails), heavy_size, heavy + TAILS_COST
                outliers[:] = False
        noise = _sized(noise, size, shape, predicted)
        return Scatter(noise, size * shape, outliers, misfit + np.log(shape).sum(), pattern, has_regime, factors)


def plain_noise(observations: Observations, predicted: Array) -> Scatter:
    """Independent Gaussian noise of one size, or of the stated ones: ordinary least squares."""
    stated = observations.stated(predicted)
    noise, shape = (Noise(absolute=1.0), np.ones(len(predicted))) if stated is None else (Noise("stated"), stated)
    floor = RESOLUTION * float(np.median(observations.magnitude / shape))
    size, misfit = misfit_of((observations.measured - predicted) / shape, None, floor)
    no_rows = np.zeros(len(shape), bool)
    return Scatter(_sized(noise, size, shape, predicted), size * shape, no_rows, misfit + np.log(shape).sum())


def misfit_of(scaled: Array, tails: float | None, floor: float) -> tuple[float, float]:
    """The likeliest scale of some residuals, not below `floor`, and their negative log-likelihood with it."""
    if tails is None:
        size = max(math.sqrt(np.mean(scaled**2)), floor, 1e-300)
        return size, len(scaled) * (math.log(size) + math.log(2 * math.pi * math.e) / 2)
    (size,), (misfit,) = _student(scaled[None], tails, floor)
    return float(size), float(misfit)


def robustness(standardised: Array, tails: float | None) -> Array:
    """The weight that Student's t gives each residual (Lange, Little and Taylor, JASA 84, 1989)."""
    return np.ones(len(standardised)) if tails is None else (tails + 1) / (tails + standardised**2)


def _none(observations: Observations, predicted: Array) -> Scatter:
    """The noise of an exact fit."""
    if not observations.is_wide or observations.stated(predicted) is not None:
        return plain_noise(observations, predicted)
    scale = RESOLUTION * observations.magnitude
    misfit = misfit_of(np.zeros(len(scale)), None, 1.0)[1] + np.log(scale).sum()
    return Scatter(Noise("relative", relative=RESOLUTION), scale, np.zeros(len(scale), bool), misfit)


def _on_all_rows(scatter: Scatter, rows: Mask, predicted: Array) -> Scatter:
    """The `scatter` of some `rows`, with the others as ordinary ones."""
    scale, outliers = np.maximum(scatter.noise.scale(predicted), scatter.scale.min()), np.zeros(len(rows), bool)
    scale[rows], outliers[rows] = scatter.scale, scatter.outliers
    return replace(scatter, scale=scale, outliers=outliers, misfit=scatter.misfit + np.log(scale[~rows]).sum())


def _by_stratum(scaled: Array, strata: Indices | None) -> Array | None:
    """Each stratum's scale over that of all, if Bartlett's test (1937) finds that they differ."""
    if strata is None:
        return None
    from scipy.special import chdtrc

    counts, squares = np.bincount(strata), np.bincount(strata, scaled**2)
    present, pooled = squares > 0, np.mean(scaled**2)
    # A stratum's own constants took up about half of its first few rows.
    free = np.maximum(counts - 2, counts / 2)[present]
    variances = squares[present] / free
    statistic = free @ np.log(free @ variances / free.sum() / variances) / (1 + np.mean(1 / free) / 3)
    if not chdtrc(len(free) - 1, statistic) < STRATA_CHANCE:
        return None
    factors = np.ones(len(counts))
    # One imagined row of the typical size steadies a small stratum.
    factors[present] = np.sqrt((squares[present] + np.median(variances)) / (free + 1) / pooled)
    return factors


def _rounding(measured: Array) -> float:
    """The standard deviation of the readings' last digit, if they have few."""
    for decimals in range(7):
        if np.allclose(measured, np.round(measured, decimals), 1e-14, 0):
            return 10.0**-decimals / math.sqrt(12)
    return 0.0


def _student(scaled: Array, tails: float, floor: float | Array) -> tuple[Array, Array]:
    """The scale, by a few steps of EM, and the negative log-likelihood of each row of `scaled`."""
    with np.errstate(over="ignore"):
        squares, least = (np.square(part).clip(1e-300, 1e300) for part in (scaled, floor))
    variance = np.maximum(2 * np.median(squares, axis=1), least)
    for _ in range(5):
        weighed = (tails + 1) / (tails / squares + 1 / variance[:, None])
        variance = np.maximum(weighed.mean(axis=1), least)
    constant = math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(tails * math.pi) / 2
    misfit = (tails + 1) / 2 * np.log1p(squares / (tails * variance[:, None])).sum(axis=1)
    return np.sqrt(variance), misfit + scaled.shape[1] * (np.log(variance) / 2 + constant)


def _variance(observations: Observations, predicted: Array, residuals: Array) -> tuple[Noise, Array, float]:
    """The form of the variance, each row's scale but for a factor, and the nats by which it beats a constant one."""
    if (stated := observations.stated(predicted)) is not None:
        return Noise("stated"), np.maximum(stated, RESOLUTION * observations.magnitude), math.inf
    rows = even_sample(len(residuals), TRIAL_ROWS)
    noise, evidence = _form(residuals[rows], predicted[rows], observations.magnitude[rows], bool(predicted.all()))
    return noise, noise.scale(predicted), evidence * len(residuals) / len(rows)


def _form(residuals: Array, predicted: Array, magnitude: Array, may_be_relative: bool) -> tuple[Noise, float]:
    sizes = np.abs(predicted[predicted != 0])
    if len(sizes) == 0:
        return Noise(absolute=1.0), 0.0
    if (measured := np.abs(predicted + residuals)).any() and not measured.all():
        # A reading of 0 is only less than the smallest other one. Else a model gains without end by nearing it.
        sizes, may_be_relative = sizes.clip(measured[measured > 0].min()), False
    # A mixed noise turns from constant to relative at some size of the prediction.
    turns = np.r_[0.0, np.geomspace(sizes.min(), sizes.max(), min(4 + int(np.ptp(np.log(sizes)) * 1.5), 24))]
    shapes = np.vstack([np.ones(len(predicted)), np.hypot(turns[:, None], predicted)])
    floors = RESOLUTION * np.median(magnitude / shapes, axis=1)
    misfits = np.nan_to_num(
        _student(residuals / shapes, TRIAL_TAILS, floors)[1] + np.log(shapes).sum(axis=1), nan=np.inf
    )
    mixed = 2 + int(misfits[2:].argmin())
    # Near a prediction of 0 a purely relative noise would give one row all the weight.
    is_one_sided = may_be_relative and (predicted.min() > 0 or predicted.max() < 0)
    if misfits[1] < misfits[mixed] + (TURN_COST if is_one_sided else TURN_COST / 4) and may_be_relative:
        return Noise("relative", relative=1.0), float(misfits[0] - misfits[1])
    return Noise("mixed", float(turns[mixed - 1]), 1.0), float(misfits[0] - misfits[mixed])


def _sized(noise: Noise, size: float, shape: Array, predicted: Array) -> Noise:
    if noise.kind != "stated":
        return noise.times(size)
    rows = even_sample(len(shape), TRIAL_ROWS)
    like, evidence = _form(shape[rows], predicted[rows], shape[rows], bool(predicted.all()))
    like = like if evidence > 0 else Noise(absolute=1.0)
    like = like.times(size * math.sqrt(np.mean((shape / like.scale(predicted)) ** 2)))
    return replace(noise, absolute=like.absolute, relative=like.relative, excess=size)


def isolated(
    scaled: Array, points: Array, floor: float, is_patterned: bool, is_gross: Mask, orders: Iterable[Array] = ()
) -> Mask:
    """The rows that are far off, and far from their neighbours too. Rows that agree with each other are a regime.

    Neighbours are the nearest of `points`, and the rows that come before and after in any of the `orders`.
    """
    sizes, suspects = _suspects(scaled, PATTERN_FLOOR * floor if is_patterned else floor)
    found = np.zeros(len(sizes), bool)
    if 0 < len(suspects) <= 3 * MAX_OUTLIER_SHARE * len(sizes) and len(sizes) >= FEWEST_ROWS:
        beside = nearest(points, suspects, min(NEIGHBOURS, len(sizes) - 2))
        local = np.maximum(np.median(sizes[beside], axis=1), _along(sizes, suspects, orders))
        doubt = np.where(is_patterned & ~is_gross[suspects], DOUBT, 1.0)
        found[suspects] = sizes[suspects] > doubt * LOCAL_SHARE * OUTLIER_SIGMAS * MAD_TO_SIGMA * local
    return found & (found.sum() <= max(MAX_OUTLIER_SHARE * len(sizes), 1))


def _suspects(scaled: Array, floor: float) -> tuple[Array, Indices]:
    """Each residual's distance from the median, and the rows on which that is far beyond the usual."""
    sizes = np.abs(scaled - np.median(scaled))
    sigmas = OUTLIER_SIGMAS * max(AMPLE_ROWS / len(sizes), 1) ** 2
    return sizes, np.flatnonzero(sizes > sigmas * max(MAD_TO_SIGMA * float(np.median(sizes)), floor))


def _along(sizes: Array, rows: Indices, orders: Iterable[Array]) -> Array:
    """The largest, over the `orders`, of the median of the `sizes` around each of `rows`."""
    largest = np.zeros(len(rows))
    for order in orders:
        by_place = np.argsort(order)
        places = np.empty(len(order), int)
        places[by_place] = np.arange(len(order))
        around = np.clip(places[rows] - NEIGHBOURS // 2, 0, len(sizes) - NEIGHBOURS)[:, None] + np.arange(NEIGHBOURS)
        largest = np.maximum(largest, np.median(sizes[by_place[around]], axis=1))
    return largest


def _is_regime(scaled: Array, floor: float, orders: Iterable[Array]) -> bool:
    """Whether most of the rows that are far off lie together, in one of the `orders`."""
    sizes, suspects = _suspects(scaled, floor)
    if len(suspects) <= NEIGHBOURS // 2 or len(sizes) < AMPLE_ROWS:
        return False
    return bool(np.mean(_along(sizes, suspects, orders) >= sizes[suspects].min()) > 0.5)


def _is_skewed(scaled: Array, floor: float, witness: float) -> bool:
    """By the L-skewness of the bulk (Hosking, 1990). Faults stand apart from the bulk, but peaks grow out of it."""
    centred = scaled - np.median(scaled)
    typical = MAD_TO_SIGMA * float(np.median(np.abs(centred)))
    if typical <= floor:
        return False
    bulk = np.sort(centred[np.abs(centred) < OUTLIER_SIGMAS * typical])
    place = np.linspace(-1, 1, len(bulk))
    bulk -= bulk.mean()
    skewness = bulk @ (3 * place**2 - 1) / 2 / (bulk @ place)
    error = math.sqrt(SKEWNESS_VARIANCE / (witness * len(bulk))) * max(bulk.std() / typical, 1)
    return bool(abs(skewness) > max(SKEWNESS, SKEWNESS_SIGMAS * error))


def _are_peaks(scaled: Array, outliers: Mask, floor: float) -> bool:
    """Whether the outliers among noisy rows are too many, and too nearly all upward, to be a sensor's faults."""
    upward = np.sum(scaled[outliers] > 0)
    return bool(upward >= max(FEWEST_PEAKS, 0.9 * outliers.sum()) and np.median(np.abs(scaled)) > PATTERN_FLOOR * floor)


def _fills_to_zero(observations: Observations, residuals: Array) -> bool:
    """Whether a positive quantity scatters so widely that only the room above it can hold the scatter."""
    measured = observations.measured
    return bool(measured.min() > 0 and np.median(np.abs(residuals) / measured) > WIDE_SCATTER)


def _far_beyond_the_peaks(scaled: Array) -> Mask:
    """Among skewed residuals, those that no tail of peaks would reach, such as a logger's overflow."""
    return np.abs(scaled) > 5 * OUTLIER_SIGMAS * np.quantile(np.abs(scaled), 0.99)
