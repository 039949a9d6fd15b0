"""One factor of a product node, as a Bayesian linear model in the modes of its edges.

Its prior variances maximise the evidence, as in sparse Bayesian learning (Tipping and Faul, 2003).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from kanphys.arrays import Array

TOTAL_VARIANCES = np.exp(np.linspace(np.log(1e-9), np.log(1e2), 39))
"""The prior variances that a group of edges may have in all."""
SMOOTHNESS = np.array([1, 1.2, 1.5, 2, 3])
"""The powers of the modes' eigenvalues that their prior variances may follow.

Below 1, modes that the rows barely see would swing widely between them.
"""
CONSTANT_VARIANCE = 100.0
"""The prior variance of a factor's constant, which leaves it free."""
DRIFT_ROWS = 6
"""The independent rows that a drift counts as. With more, slow inputs get more of it, deserved or not."""
STEP_SHARE = 0.6
"""How far, in logarithms, a prior variance moves towards its optimum in one sweep. Whole steps oscillate."""


@dataclass(frozen=True)
class Penalties:
    """The candidate prior variances `[candidates, modes]` of the modes at `columns`."""

    columns: slice
    candidates: Array


def penalties_of(spectra: Sequence[Array]) -> list[Penalties]:
    """For groups of edges whose modes have these `spectra`, and follow a constant."""
    groups, first = [], 1
    for eigenvalues in spectra:
        shares = (eigenvalues / eigenvalues[0]) ** SMOOTHNESS[:, None]
        candidates = TOTAL_VARIANCES[:, None, None] * shares / shares.sum(1, keepdims=True)
        groups.append(
            Penalties(slice(first, first + len(eigenvalues)), candidates.reshape(-1, len(eigenvalues)) + 1e-14)
        )
        first += len(eigenvalues)
    return groups


@dataclass
class Factor:
    """`weights` and their prior `variances`, with the normal equations `gram` and `moment` of all rows so far."""

    weights: Array
    variances: Array
    gram: Array
    moment: Array
    value_variance: float = 0.0
    """The posterior variance of the factor's value, as a mean over the rows."""
    effective_dof: float = 0.0
    """The number of weights that the rows determine."""
    covariance_root: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """Rᵀ R times the noise is the weights' posterior covariance."""
    weight_variances: Array | None = None
    """That covariance's diagonal."""

    def cholesky(self, noise: float) -> Array:
        """The lower factor of the normal equations' matrix under a residual variance of `noise`."""
        matrix = self.gram + np.diag(noise / self.variances + _damping(self.gram))
        return linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, noise: float) -> None:
        """The posterior under a residual variance of `noise`."""
        damping = _damping(self.gram)
        self.covariance_root = linalg.lapack.dtrtri(self.cholesky(noise), lower=True, overwrite_c=True)[0]
        self.weights = self.covariance_root.T @ (self.covariance_root @ (self.moment + damping * self.weights))
        self.weight_variances = noise * np.einsum("ij,ij->j", self.covariance_root, self.covariance_root)
        self.effective_dof = max(float(np.sum(1 - self.weight_variances * (1 / self.variances + damping / noise))), 0.0)
        self.value_variance = noise * self.effective_dof / (self.gram.diagonal().max() + 1e-9)

    def choose_penalties(self, groups: Sequence[Penalties]) -> None:
        """Move each group's penalty towards the one under which the rows are likeliest.

        Each mode is judged by its sparsity and quality factors, with the others held. Modes
        that overlap would all answer the same evidence at once, so each goes only part of the way.
        """
        if self.weight_variances is None:
            return
        sparsity, quality = (
            np.maximum(1 / self.weight_variances - 1 / self.variances, 0),
            self.weights / self.weight_variances,
        )
        for group in groups:
            if group.columns.stop <= len(self.weights):
                gain = 1 + group.candidates * sparsity[group.columns]
                evidence = (group.candidates / gain) @ quality[group.columns] ** 2 - np.log(gain).sum(1)
                best = group.candidates[evidence.argmax()]
                self.variances[group.columns] = best**STEP_SHARE * self.variances[group.columns] ** (1 - STEP_SHARE)

    def starting_as(self, other: "Factor") -> "Factor":
        """This factor, with the weights and penalties of `other`."""
        return replace(self, weights=other.weights, variances=other.variances)

    def joined(self, other: "Factor") -> "Factor":
        """This factor, with the modes of `other`, less its constant, at its end."""
        return replace(
            self,
            weights=np.append(self.weights, other.weights[1:]),
            variances=np.append(self.variances, other.variances[1:]),
            gram=linalg.block_diag(self.gram, other.gram[1:, 1:]),
            moment=np.append(self.moment, other.moment[1:]),
        )

    def without_drift(self, count: int, noise: float) -> "Factor":
        """What is known of the first `count` modes, once the drift's, which follow them, are integrated out.

        Fitted beside a drift, an input is judged by the jumps that it causes, which misses a response that builds up
        over hours. So the inputs also get what they explain of the drift, on the evidence of a few independent rows.
        """
        kept, rest, damping = slice(count), slice(count, None), _damping(self.gram)
        kept_matrix, cross, drift = (
            self.gram[kept, kept] + np.diag(damping[kept]),
            self.gram[kept, rest],
            self.weights[rest],
        )
        drift_matrix = self.gram[rest, rest] + np.diag(noise / self.variances[rest] + damping[rest])
        regression = np.linalg.solve(drift_matrix, cross.T)
        gram, weights = kept_matrix - cross @ regression, self.weights[kept]
        moment = self.moment[kept] + damping[kept] * weights - self.moment[rest] @ regression
        if len(drift):
            scatter = noise + drift @ self.gram[rest, rest] @ drift / DRIFT_ROWS
            explained = np.linalg.solve(kept_matrix + np.diag(scatter / self.variances[kept]), cross @ drift)
            weights, moment = weights + explained, moment + gram @ explained
        return Factor(weights, self.variances[kept], gram, moment, self.value_variance, self.effective_dof)


def _damping(gram: Array) -> Array:
    """A Gram matrix is summed in single precision. This much damping outweighs its error, and moves no optimum."""
    return 2e-6 * gram.diagonal() + 1e-9


def prior_factor(weights: Array, spectra: Sequence[Array], sizes: Sequence[float]) -> Factor:
    """A factor that has seen no rows, whose groups of edges start with prior variances that sum to `sizes`."""
    shares = [size * eigenvalues / eigenvalues.sum() for size, eigenvalues in zip(sizes, spectra, strict=False)]
    count = len(weights)
    return Factor(weights, np.concatenate([[CONSTANT_VARIANCE], *shares]), np.zeros((count, count)), np.zeros(count))
