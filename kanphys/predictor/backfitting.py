"""Fitting the product nodes by variational Bayesian backfitting, one factor at a time.

With the others held, a factor is a linear model. Each is weighted by its partner's expected square, not by the square
of its estimate, so a product that the rows do not support shrinks away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.predictor.factors import Factor, penalties_of, prior_factor

MOST_PRODUCTS = 4
"""Each product adds as much to the time and to the saved model as the first."""
LEAST_NOISE = 1e-7
"""The smallest residual variance, as a share of the target's: single precision resolves no less."""
ERROR_RATIO = 0.95
"""A new product has to bring the expected error below this share."""
FIRST_SWEEPS, NEW_SWEEPS, MOST_SWEEPS, TOLERANCE = 4, 2, 10, 0.08
"""The fewest sweeps from nothing and from a start, the most, and the relative change at which they end."""
MOST_LEVERAGE = 0.995
"""Keeps the leave-one-out residual of a row that alone fixes a weight finite."""
STALE = 0.15
"""A Gram matrix is summed again once the rows' weights have changed by this share."""
FIRST_DRIFT = 0.05
"""The drift starts this small, so that what the inputs can explain as well goes to them."""

Product = tuple[Factor, Factor]


@dataclass(frozen=True)
class ResidualSum:
    """The sum of squared residuals over `rows` rows."""

    rows: int = 0
    squares: float = 0.0


@dataclass(frozen=True)
class Design:
    """`features` `[rows, modes]` holds a constant, each input's modes, the hidden layer's, and last any drift's.

    `spectra` has the eigenvalues of each of these groups after the constant. `earlier_gram` is the Gram matrix of the
    same modes over the rows that are gone.
    """

    features: Array
    spectra: Sequence[Array]
    inputs: int
    earlier_gram: Array

    @property
    def narrow(self) -> int:
        """The number of modes before the hidden layer's."""
        return 1 + sum(map(len, self.spectra[: self.inputs]))

    @property
    def permanent(self) -> int:
        """The number of modes before the drift's."""
        return self.narrow + len(self.spectra[self.inputs])


class _FactorFit:
    """A factor while it learns a batch: its normal equations from before, and its `values` at the batch's rows."""

    def __init__(self, factor: Factor, design: Design, is_new: bool = False) -> None:
        self.earlier_modes = design.earlier_gram[: len(factor.weights), : len(factor.weights)] if is_new else None
        self.factor, self.features = factor, design.features[:, : len(factor.weights)]
        self.earlier_gram, self.earlier_moment = factor.gram, factor.moment
        self.gram, self.weighting = np.zeros_like(factor.gram), np.zeros(len(self.features))
        self.evaluate()

    def evaluate(self) -> None:
        self.values = (self.features @ self.factor.weights.astype(np.float32)).astype(float)

    def linearize(self, partner: "_FactorFit", residuals: Array) -> None:
        """Set the factor's normal equations."""
        weighting = partner.values**2 + partner.factor.value_variance + 1e-12
        change = weighting - self.weighting
        # A step on a Gram matrix that is less than half the true one would overshoot.
        if np.abs(change).mean() > STALE * weighting.mean() or np.any(change > 0.7 * self.weighting):
            weighted = self.features * np.sqrt(weighting)[:, None].astype(np.float32)
            self.gram, self.weighting = (weighted.T @ weighted).astype(float), weighting
        if self.earlier_modes is not None and partner.earlier_modes is not None:
            # The rows that are gone were explained without this product, so it has to stay near 0 on them.
            permanent, weights = len(self.earlier_modes), partner.factor.weights[: len(partner.earlier_modes)]
            square = weights @ partner.earlier_modes @ weights / max(self.earlier_modes[0, 0], 1)
            self.earlier_gram[:permanent, :permanent] = square * self.earlier_modes
        self.factor.gram = self.earlier_gram + self.gram
        # Starting from the gradient keeps a stale or rounded Gram matrix out of the solution.
        gradient = (partner.values * residuals - partner.factor.value_variance * self.values).astype(np.float32)
        self.factor.moment = self.earlier_moment + self.gram @ self.factor.weights + gradient @ self.features


class Backfit:
    """`products` and `earlier` hold what was learned of rows that are gone. Their normal equations are the prior."""

    def __init__(self, design: Design, target: Array, products: Sequence[Product], earlier: ResidualSum) -> None:
        self.design, self.target, self.earlier = design, target, earlier
        self.penalties = penalties_of(design.spectra)
        self.pairs = [(_FactorFit(wide, design), _FactorFit(narrow, design)) for wide, narrow in products]
        self.noise = self._noise() if products else 0.1

    def run(self, clock: Clock, grow: bool = True) -> list[Product]:
        """Fit the products that there are, and if asked to `grow`, add more for as long as they predict better."""
        if not self.pairs:
            self._add(np.eye(1, self.design.narrow)[0], 1.0)
        self._sweep(self.pairs, NEW_SWEEPS if self.earlier.rows else FIRST_SWEEPS, clock)
        fitted = len(self.pairs)
        while grow and len(self.pairs) < MOST_PRODUCTS and self.noise > 10 * LEAST_NOISE and not clock.stopped():
            before, noise = self._expected_error(), self.noise
            self._add(self._strongest_partner(), before)
            self._sweep(self.pairs[-1:], NEW_SWEEPS, clock)
            if self._expected_error() > ERROR_RATIO * before:
                self.pairs, self.noise = self.pairs[:-1], noise
                break
        if len(self.pairs) > fitted:
            self._sweep(self.pairs, 1, clock)
        return [(wide.factor, narrow.factor) for wide, narrow in self.pairs]

    def errors(self) -> ResidualSum:
        residuals = self._residuals()
        return ResidualSum(self.earlier.rows + len(residuals), self.earlier.squares + float(residuals @ residuals))

    def left_out_residuals(self, rows: int) -> Array:
        """The residuals of the first `rows` rows, each as if neither it nor the drift at its time had been learned."""
        residuals, permanent = self._residuals()[:rows], self.design.permanent
        left_out = residuals.copy()
        for wide, narrow in self.pairs:
            left_out += wide.features[:rows, permanent:] @ wide.factor.weights[permanent:] * narrow.values[:rows]
            for fit, partner in ((wide, narrow), (narrow, wide)):
                whitened = fit.features[:rows] @ fit.factor.covariance_root.T.astype(np.float32)
                leverage = np.minimum(partner.values[:rows] ** 2 * np.sum(whitened**2, axis=1), MOST_LEVERAGE)
                left_out += residuals * leverage / (1 - leverage)
        return left_out

    def _residuals(self) -> Array:
        return self.target - sum(wide.values * narrow.values for wide, narrow in self.pairs)

    def _effective_dof(self) -> float:
        return sum(fit.factor.effective_dof for pair in self.pairs for fit in pair)

    def _residual_dof(self) -> float:
        rows = self.earlier.rows + len(self.target)
        return max(rows - self._effective_dof(), 0.02 * rows)

    def _noise(self) -> float:
        return max(self.errors().squares / self._residual_dof(), LEAST_NOISE)

    def _expected_error(self) -> float:
        """The mean square error on new rows, by generalised cross-validation."""
        return self._noise() * (self.earlier.rows + len(self.target)) / self._residual_dof()

    def _add(self, partner: Array, size: float) -> None:
        """A product of a wide factor, with a prior variance of `size`, and a narrow one that starts as `partner`."""
        design, inputs = self.design, self.design.inputs
        sizes = [0.1 * size / inputs] * inputs + [size, FIRST_DRIFT * size]
        wide = prior_factor(np.zeros(design.features.shape[1]), design.spectra, sizes)
        narrow = prior_factor(partner, design.spectra, [0.3 / inputs] * inputs)
        self.pairs.append((_FactorFit(wide, design, is_new=True), _FactorFit(narrow, design, is_new=True)))

    def _strongest_partner(self) -> Array:
        """The narrow factor whose product with some wide one explains most of the residuals."""
        narrow, wide = np.hsplit(self.design.features, [self.design.narrow])
        # The inputs' modes overlap, so the search runs over an orthonormal mix of them.
        values, vectors = linalg.eigh((narrow.T @ narrow).astype(float) / len(narrow), driver="evd")
        whitened = vectors / np.sqrt(np.maximum(values, 0) + 0.05)
        cross = wide.T @ (narrow * self._residuals()[:, None].astype(np.float32)) @ whitened
        partner = whitened @ linalg.eigh(cross.T @ cross, driver="evd")[1][:, -1]
        return partner / max(np.sqrt(np.mean((narrow @ partner) ** 2)), 1e-12)

    def _sweep(self, pairs: Sequence[tuple[_FactorFit, _FactorFit]], sweeps: int, clock: Clock) -> None:
        """At least `sweeps` passes over `pairs`, and more while the noise or the degrees of freedom still move."""
        for sweep in range(1, MOST_SWEEPS + 1):
            before = np.array([self.noise, self._effective_dof() + 10])
            for wide, narrow in pairs:
                for fit, partner in ((wide, narrow), (narrow, wide)):
                    fit.linearize(partner, self._residuals())
                    fit.factor.choose_penalties(self.penalties)
                    fit.factor.solve(self.noise)
                    fit.evaluate()
                    self.noise = self._noise()
            if clock.stopped() or (
                sweep >= sweeps and np.allclose([self.noise, self._effective_dof() + 10], before, TOLERANCE, 0)
            ):
                return
