"""Noise that rows share: a drift along their order, or an offset within groups.

Both are independent in other orthonormal coordinates: cosines for a drift (Whittle, 1953), and group means and
contrasts for offsets. Each possible strength is then a spectrum of variances over bands of those coordinates. The
spectra are weighed by their restricted likelihood (Patterson and Thompson, 1971), as the data seldom settle one.
"""

from collections.abc import Callable
from dataclasses import dataclass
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
            from scipy.fft import dct

            spectrum = _autoregressive(np.array([self.memory]), np.arange(len(columns)) / len(columns)).T
            columns = dct(columns, axis=0, norm="ortho") / np.sqrt(own + self.shared * spectrum)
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

    def spectra(self, log_ratios: Array, memories: Array) -> Array:
        shares = _share(log_ratios)[:, None]
        return 1 - shares + shares * self.shared_spectrum(memories)

    def scores(self, spectra: Array) -> tuple[Array, Array, Array]:
        """For each spectrum the noise's variance, the log-likelihood, and the restricted log-likelihood."""
        rows, size = self.counts.sum(), self.grams.shape[1]
        gram = (1 / spectra @ self.grams.reshape(len(self.counts), -1)).reshape(-1, size, size)
        pivots = np.diagonal(np.linalg.cholesky(gram * (1 + 1e-12 * np.eye(size))), axis1=1, axis2=2)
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
        trials.append((_along_rows(columns), hurdle))
    for bands, hurdle in trials:
        found, evidence = _weighed(bands)
        if evidence - hurdle > lead:
            best, lead = found, evidence - hurdle
    return best


def variance_of_sum(rows: int, shared: float, memory: float) -> float:
    """The variance of the sum of so many consecutive `rows` of a drifting noise, over that of independent ones."""
    lags = np.arange(1, rows)
    return 1 + 2 * shared * float((1 - lags / rows) @ np.exp(-lags / memory)) if memory else 1.0


def _weighed(bands: _Bands) -> tuple[Dependence, float]:
    """The dependence, averaged over its possible strengths, and the log of its Bayes factor against none."""
    log_ratios, memories = (grid.ravel() for grid in np.meshgrid(LOG_RATIOS, bands.memories))
    spectra = bands.spectra(log_ratios, memories)
    variances, likelihood, restricted = bands.scores(spectra)
    _, (white,), (white_restricted,) = bands.scores(np.ones((1, len(bands.counts))))
    odds = np.exp(restricted - restricted.max())
    evidence, weights = restricted.max() + np.log(odds.mean()) - white_restricted, odds / odds.sum()

    spectrum = (weights * variances) @ spectra
    if bands.group is None:
        free = bands.counts - np.trace(bands.grams[:, :-1, :-1], axis1=1, axis2=2)
        spectrum = (bands.grams[:, -1, -1] + SHRINKAGE * spectrum) / (free + SHRINKAGE)
    covariance = np.tensordot(spectrum, bands.grams[:, :-1, :-1], 1)
    top = likelihood.argmax()
    gain = _peak(bands, log_ratios[top], memories[top]) - white
    shared = weights * variances * _share(log_ratios)
    variance, memory = float(weights @ variances), float(shared @ memories / shared.sum())
    return Dependence(covariance, variance, float(shared.sum() / variance), memory, bands.group, gain), float(evidence)


def _peak(bands: _Bands, log_ratio: float, memory: float) -> float:
    """The highest log-likelihood near a point of the grid. On long records the grid is too coarse to compare fits."""
    for reach in (1.0, 0.4, 0.15):
        offsets = np.linspace(-reach, reach, 5)
        log_ratios, memories = (grid.ravel() for grid in np.meshgrid(log_ratio + offsets, memory * 2**offsets))
        likelihood = bands.scores(bands.spectra(log_ratios, memories))[1]
        log_ratio, memory = log_ratios[likelihood.argmax()], memories[likelihood.argmax()]
    return float(likelihood.max())


def _along_rows(columns: Array) -> _Bands:
    """White noise plus a first-order autoregression."""
    from scipy.fft import dct

    rows = len(columns)
    edges = np.unique(np.r_[0, np.geomspace(1, rows, round(np.log(rows) / np.log(WIDENING))).round().astype(int)])
    grams = np.array([band.T @ band for band in np.split(dct(columns, axis=0, norm="ortho"), edges[1:-1])])
    spectrum = partial(_autoregressive, frequencies=(edges[:-1] + edges[1:] - 1) / 2 / rows)
    return _Bands(grams, np.diff(edges).astype(float), spectrum, 2.0 ** np.arange(-1, np.log2(rows / 3)))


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
