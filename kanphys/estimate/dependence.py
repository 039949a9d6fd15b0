"""Noise that rows share: a drift along their order, or an offset within groups.

Both are independent in other orthonormal coordinates: cosines for a drift (Whittle, 1953), and group means and
contrasts for offsets. Each possible strength is then a spectrum of variances over bands of those coordinates. The
spectra are weighed by their restricted likelihood (Patterson and Thompson, 1971), as the data seldom settle one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate.model import Observations

# Nats by which dependence must beat independence. A series is expected to drift. In another table the order of
# the rows counts only at odds of a thousand to one, as textbook standard errors are what a reader expects.
ASSUMED, EXPECTED, UNEXPECTED = -50.0, 1.0, 7.0
FEWEST_ROWS = 12
# The shared part's variance over the rest's, as logarithms: from a trace to all of it.
LOG_RATIOS = np.arange(-4.0, 9.0)
# Bands of cosines widen by this factor. Narrower ones follow a spectrum better, and take longer.
WIDENING = 1.15
# A band's own power corrects the spectrum, as for a daily cycle, against so many imagined cosines that agree with it.
SHRINKAGE = 10.0
# Noise that weighs the rows must forget itself so many times in the record. A slower one cannot be told from the
# model's slow response, and discounts the mean: 100 simulated walls were then a tenth further off.
LEAST_MEMORIES = 8.0
# If one memory has this share of the weight, the peak is narrower than the grid, which is then moved onto it.
DOMINANT = 0.8
# The likelihood lets the constants move. A wrong model then follows the rows within each group, and leaves its level to
# vast offsets (Hausman, Econometrica 46, 1978). If those make the variance so many times larger, the constants stay.
MOST_REFITTED = 2.0


@dataclass(frozen=True)
class Dependence:
    """The `shared` part of the noise's variance. It fades over `memory` rows, or is common to each of a `group`.

    `covariance` is the noise's along the basis of the fit, and `variance` that of one row. `gain` [nats] is the
    log-likelihood's over independent rows.
    """

    covariance: Array
    variance: float
    shared: float = 0.0
    memory: float = 0.0
    group: str | None = None
    gain: float = 0.0

    def whiten(self, columns: Array, observations: Observations) -> Array:
        """`columns` of the noise's rows in coordinates where it is independent, with unit variance."""
        own = 1 - self.shared
        if self.group:
            means, sizes, group_of_row = _group_means(columns, observations.groupings[self.group])
            between = means / np.sqrt(own + self.shared * sizes[:, None])
            columns = (columns - means[group_of_row]) / np.sqrt(own) + between[group_of_row]
        elif self.memory:
            columns = cosines(columns) / np.sqrt(drift_spectrum(len(columns), self.shared, self.memory))[:, None]
        return columns / np.sqrt(self.variance)


@dataclass(frozen=True)
class _Bands:
    """The Gram matrix of [basis, residuals] in each band, with its number of coordinates.

    `shared_spectrum` gives the shared part's variance by band, for each of some `memories`.
    """

    grams: Array
    counts: Array
    shared_spectrum: Callable[[Array], Array]
    memories: Array
    group: str | None = None

    def as_fitted(self) -> "_Bands":
        """The same, but no change along the basis can lower the residuals."""
        grams = self.grams.copy()
        grams[:, -1, :-1] = grams[:, :-1, -1] = 0.0
        return replace(self, grams=grams)

    def grid(self) -> tuple[Array, Array]:
        """The log-ratios and memories of the spectra that are weighed."""
        log_ratios, memories = np.meshgrid(LOG_RATIOS, self.memories)
        return log_ratios.ravel(), memories.ravel()

    def spectra(self, log_ratios: Array, memories: Array) -> Array:
        shares = _share(log_ratios)[:, None]
        return 1 - shares + shares * self.shared_spectrum(memories)

    def whitened(self, spectra: Array) -> Array:
        """For each spectrum the Gram matrix of all bands, whitened by it."""
        return (1 / spectra @ self.grams.reshape(len(self.counts), -1)).reshape(-1, *self.grams.shape[1:])

    def scores(self, spectra: Array) -> tuple[Array, Array, Array]:
        """For each spectrum the noise's variance, the log-likelihood, and the restricted log-likelihood."""
        rows, size = self.counts.sum(), self.grams.shape[1]
        pivots = _pivots(self.whitened(spectra))
        log_norm, log_volume = np.log(pivots[:, -1]), np.log(spectra) @ self.counts / 2
        restricted = -(rows - size + 1) * log_norm - log_volume - np.log(pivots[:, :-1]).sum(axis=1)
        return pivots[:, -1] ** 2 / (rows - size + 1), -rows * log_norm - log_volume, restricted


def dependence(residuals: Array, basis: Array, observations: Observations) -> Dependence:
    """What the rows share, given the scaled `residuals` of a fit and the orthonormal `basis` of its Jacobian."""
    rows, rank = basis.shape
    variance = float(residuals @ residuals) / max(rows - rank, 1)
    best, lead = Dependence(variance * np.eye(rank), variance), 0.0
    # What is left along the basis was the fit's to take, so nothing beyond it means nothing to judge by.
    beyond = residuals - basis @ (basis.T @ residuals)
    if rows < max(FEWEST_ROWS, rank + 4) or not beyond @ beyond > 1e-10 * (residuals @ residuals) > 0:
        return best
    columns = np.column_stack([basis, residuals])
    trials = [(_within_groups(columns, labels, name), EXPECTED) for name, labels in observations.groupings.items()]
    if observations.is_series or not observations.is_sorted:
        hurdle = ASSUMED if observations.assumes_drift else EXPECTED if observations.is_series else UNEXPECTED
        trials.append((_along_rows(columns, 0.5, rows / 3), hurdle))
    for bands, hurdle in trials:
        found, evidence = _weighed(bands)
        if found.group and found.variance > MOST_REFITTED * variance:
            found, evidence = _weighed(bands.as_fitted())
        if evidence - hurdle > lead:
            best, lead = found, evidence - hurdle
    return best


def drift_under_prior(columns: Array, prior: Array, dof: float, least_variance: float) -> tuple[float, float, float]:
    """The variance, shared part and memory of a series' noise, where more is known of the parameters than it shows.

    `columns` are its [Jacobian, residuals], with `dof` degrees of freedom left. `prior` is the Gram matrix of the same
    for all else that is known, whitened. The marginal likelihood then takes the place of the restricted one.
    """
    bands = _along_rows(columns, 1.0, max(len(columns) / LEAST_MEMORIES, 2))
    log_ratios, memories = bands.grid()
    spectra = bands.spectra(log_ratios, memories)
    grams = bands.whitened(spectra)
    variances = grams[:, -1, -1] / dof + least_variance
    pivots = _pivots(grams / variances[:, None, None] + prior)
    log_volume = np.log(variances[:, None] * spectra) @ bands.counts / 2
    evidence = -(pivots[:, -1] ** 2) / 2 - np.log(pivots[:, :-1]).sum(axis=1) - log_volume
    return _averaged(_weights(evidence), variances, log_ratios, memories)


def cosines(columns: Array) -> Array:
    """`columns` in the orthonormal coordinates where a drift is independent."""
    from scipy.fft import dct

    return dct(columns, axis=0, norm="ortho")


def drift_spectrum(rows: int, shared: float, memory: float) -> Array:
    """The variance of each of the `cosines` of so many `rows` of a drifting noise, over that of one row."""
    if not memory:
        return np.ones(rows)
    return 1 - shared + shared * _autoregressive(np.array([memory]), np.arange(rows) / rows)[0]


def variance_of_sum(rows: int, shared: float, memory: float) -> float:
    """The variance of the sum of so many consecutive `rows` of a drifting noise, over that of independent ones."""
    lags = np.arange(1, rows)
    return 1 + 2 * shared * float((1 - lags / rows) @ np.exp(-lags / memory)) if memory else 1.0


def _weighed(bands: _Bands) -> tuple[Dependence, float]:
    """The dependence, averaged over its possible strengths, and the log of its Bayes factor against none."""
    log_ratios, memories = bands.grid()
    spectra = bands.spectra(log_ratios, memories)
    variances, likelihood, restricted = bands.scores(spectra)
    _, (white,), (white_restricted,) = bands.scores(np.ones((1, len(bands.counts))))
    weights = _weights(restricted)
    evidence = restricted.max() - np.log(weights.max() * len(weights)) - white_restricted

    top = likelihood.argmax()
    log_ratio, memory, highest = _peak(bands, log_ratios[top], memories[top])
    if memory and weights[memories == memories[top]].sum() > DOMINANT:
        log_ratios, memories = log_ratios + log_ratio - log_ratios[top], memories * memory / memories[top]
        spectra = bands.spectra(log_ratios, memories)
        variances, _, restricted = bands.scores(spectra)
        weights = _weights(restricted)
    spectrum = (weights * variances) @ spectra
    if bands.group is None:
        free = bands.counts - np.trace(bands.grams[:, :-1, :-1], axis1=1, axis2=2)
        spectrum = (bands.grams[:, -1, -1] + SHRINKAGE * spectrum) / (free + SHRINKAGE)
    covariance = np.tensordot(spectrum, bands.grams[:, :-1, :-1], 1)
    variance, shared, memory = _averaged(weights, variances, log_ratios, memories)
    return Dependence(covariance, variance, shared, memory, bands.group, highest - white), float(evidence)


def _weights(log_likelihoods: Array) -> Array:
    odds = np.exp(log_likelihoods - log_likelihoods.max())
    return odds / odds.sum()


def _averaged(weights: Array, variances: Array, log_ratios: Array, memories: Array) -> tuple[float, float, float]:
    """The variance, shared part and memory of a mixture of spectra."""
    shared, variance = weights * variances * _share(log_ratios), float(weights @ variances)
    return variance, float(shared.sum() / variance), float(shared @ memories / shared.sum())


def _pivots(grams: Array) -> Array:
    """Of each matrix, the norm that each column keeps beyond those before it."""
    return np.diagonal(np.linalg.cholesky(grams * (1 + 1e-12 * np.eye(grams.shape[1]))), axis1=1, axis2=2)


def _peak(bands: _Bands, log_ratio: float, memory: float) -> tuple[float, float, float]:
    """The likeliest point near one of the grid, and its log-likelihood. On long records the grid is too coarse."""
    for reach in (1.0, 0.4, 0.15):
        offsets = np.linspace(-reach, reach, 5)
        log_ratios, memories = (grid.ravel() for grid in np.meshgrid(log_ratio + offsets, memory * 2**offsets))
        likelihood = bands.scores(bands.spectra(log_ratios, memories))[1]
        log_ratio, memory = log_ratios[likelihood.argmax()], memories[likelihood.argmax()]
    return log_ratio, memory, float(likelihood.max())


def _along_rows(columns: Array, shortest: float, longest: float) -> _Bands:
    """White noise plus a first-order autoregression, with memories from the `shortest` to below the `longest`."""
    rows = len(columns)
    edges = np.unique(np.r_[0, np.geomspace(1, rows, round(np.log(rows) / np.log(WIDENING))).round().astype(int)])
    grams = np.array([band.T @ band for band in np.split(cosines(columns), edges[1:-1])])
    spectrum = partial(_autoregressive, frequencies=(edges[:-1] + edges[1:] - 1) / 2 / rows)
    memories = np.exp2(np.arange(np.log2(shortest), np.log2(longest)), dtype=float)
    return _Bands(grams, np.diff(edges).astype(float), spectrum, memories)


def _autoregressive(memories: Array, frequencies: Array) -> Array:
    """The spectra of unit variance, as (memories, frequencies). The highest frequency is 1."""
    kept = np.exp(-1 / memories)[:, None]
    return (1 - kept**2) / (1 + kept**2 - 2 * kept * np.cos(np.pi * frequencies))


def _group_means(columns: Array, labels: Indices) -> tuple[Array, Indices, Indices]:
    """The groups' means and sizes, and each row's group."""
    _, group_of_row, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.array([np.bincount(group_of_row, column) / sizes for column in columns.T]).T, sizes, group_of_row


def _within_groups(columns: Array, labels: Indices, name: str) -> _Bands:
    """A random offset for each group. The contrasts are one band, and the means of groups of one size another."""
    means, sizes, group_of_row = _group_means(columns, labels)
    contrasts = columns - means[group_of_row]
    distinct, groups = np.unique(sizes, return_counts=True)
    grams = [contrasts.T @ contrasts, *(size * means[sizes == size].T @ means[sizes == size] for size in distinct)]
    counts = np.r_[len(columns) - len(sizes), groups].astype(float)
    return _Bands(np.array(grams), counts, lambda _: np.r_[0.0, distinct], np.zeros(1), name)


def _share(log_ratios: Array) -> Array:
    return 1 / (1 + np.exp(-log_ratios))
