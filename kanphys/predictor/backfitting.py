"""Fitting the product nodes, one factor at a time.

With the others held, a factor is a linear model. Each is weighted by its partner's expected square, not by the square
of its estimate (variational Bayes), so a product that the rows do not support shrinks away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.predictor.factors import Factor, penalties_of, untaught

MOST_PRODUCTS, LEAST_NOISE = 4, 1e-7
WORTHWHILE = 0.95
"""A new product has to bring the expected error below this share."""
FIRST_SWEEPS, NEW_SWEEPS, MOST_SWEEPS, SETTLED = 4, 2, 10, 0.08
STALE = 0.15
"""A Gram matrix is summed again once the rows' weights have changed by this share."""
FIRST_DRIFT = 0.05
"""The drift starts this small, so that what the inputs can explain as well goes to them."""

Product = tuple[Factor, Factor]


@dataclass(frozen=True)
class Errors:
    """The sum of squared residuals over `rows` rows."""

    rows: int = 0
    squares: float = 0.0


@dataclass(frozen=True)
class Design:
    """`features` `[rows, modes]` holds a constant, each input's modes, the hidden layer's, and last any drift's.

    `strengths` has the strengths of each of these groups after the constant. `earlier_gram` is the Gram matrix of the
    same modes over the rows that are gone.
    """

    features: Array
    strengths: Sequence[Array]
    inputs: int
    earlier_gram: Array

    @property
    def narrow(self) -> int:
        """The number of modes before the hidden layer's."""
        return 1 + sum(map(len, self.strengths[: self.inputs]))

    @property
    def lasting(self) -> int:
        """The number of modes before the drift's."""
        return self.narrow + len(self.strengths[self.inputs])


class _Pupil:
    """A factor during one lesson: what it knew before, and its `values` at the lesson's rows."""

    def __init__(self, factor: Factor, design: Design, is_new: bool = False) -> None:
        self.earlier_modes = design.earlier_gram[: len(factor.weights), : len(factor.weights)] if is_new else None
        self.factor, self.features = factor, design.features[:, : len(factor.weights)]
        self.earlier_gram, self.earlier_moment = factor.gram, factor.moment
        self.gram, self.weighting = np.zeros_like(factor.gram), np.zeros(len(self.features))
        self.evaluate()

    def evaluate(self) -> None:
        self.values = (self.features @ self.factor.weights.astype(np.float32)).astype(float)

    def linearize(self, partner: "_Pupil", residuals: Array) -> None:
        """Set the factor's normal equations."""
        weighting = partner.values**2 + partner.factor.doubt + 1e-12
        change = weighting - self.weighting
        # A step on a Gram matrix that is less than half the true one would overshoot.
        if np.abs(change).mean() > STALE * weighting.mean() or np.any(change > 0.7 * self.weighting):
            weighted = self.features * np.sqrt(weighting)[:, None].astype(np.float32)
            self.gram, self.weighting = (weighted.T @ weighted).astype(float), weighting
        if self.earlier_modes is not None and partner.earlier_modes is not None:
            # The rows that are gone were explained without this product, so it has to stay near 0 on them.
            lasting, weights = len(self.earlier_modes), partner.factor.weights[: len(partner.earlier_modes)]
            square = weights @ partner.earlier_modes @ weights / max(self.earlier_modes[0, 0], 1)
            self.earlier_gram[:lasting, :lasting] = square * self.earlier_modes
        self.factor.gram = self.earlier_gram + self.gram
        # Starting from the gradient keeps a stale or rounded Gram matrix out of the solution.
        gradient = (partner.values * residuals - partner.factor.doubt * self.values).astype(np.float32)
        self.factor.moment = self.earlier_moment + self.gram @ self.factor.weights + gradient @ self.features


class Backfit:
    """`products` and `earlier` hold what rows that are gone have taught. Their normal equations are the prior."""

    def __init__(self, design: Design, target: Array, products: Sequence[Product], earlier: Errors) -> None:
        self.design, self.target, self.earlier = design, target, earlier
        self.penalties = penalties_of(design.strengths)
        self.pairs = [(_Pupil(wide, design), _Pupil(narrow, design)) for wide, narrow in products]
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
            if self._expected_error() > WORTHWHILE * before:
                self.pairs, self.noise = self.pairs[:-1], noise
                break
        if len(self.pairs) > fitted:
            self._sweep(self.pairs, 1, clock)
        return [(wide.factor, narrow.factor) for wide, narrow in self.pairs]

    def errors(self) -> Errors:
        residuals = self._residuals()
        return Errors(self.earlier.rows + len(residuals), self.earlier.squares + float(residuals @ residuals))

    def left_out_residuals(self, rows: int) -> Array:
        """The residuals of the first `rows` rows, each as if neither it nor the drift at its time had been learned."""
        residuals, lasting = self._residuals()[:rows], self.design.lasting
        left_out = residuals.copy()
        for wide, narrow in self.pairs:
            left_out += wide.features[:rows, lasting:] @ wide.factor.weights[lasting:] * narrow.values[:rows]
            for pupil, partner in ((wide, narrow), (narrow, wide)):
                white = pupil.features[:rows] @ pupil.factor.root.T.astype(np.float32)
                leverage = np.minimum(partner.values[:rows] ** 2 * np.sum(white**2, axis=1), 0.995)
                left_out += residuals * leverage / (1 - leverage)
        return left_out

    def _residuals(self) -> Array:
        return self.target - sum(wide.values * narrow.values for wide, narrow in self.pairs)

    def _freedom(self) -> float:
        return sum(pupil.factor.freedom for pair in self.pairs for pupil in pair)

    def _spare_rows(self) -> float:
        rows = self.earlier.rows + len(self.target)
        return max(rows - self._freedom(), 0.02 * rows)

    def _noise(self) -> float:
        return max(self.errors().squares / self._spare_rows(), LEAST_NOISE)

    def _expected_error(self) -> float:
        """The mean square error on new rows, by generalised cross-validation."""
        return self._noise() * (self.earlier.rows + len(self.target)) / self._spare_rows()

    def _add(self, partner: Array, size: float) -> None:
        """A product of a wide factor, with a prior variance of `size`, and a narrow one that starts as `partner`."""
        design, inputs = self.design, self.design.inputs
        sizes = [0.1 * size / inputs] * inputs + [size, FIRST_DRIFT * size]
        wide = untaught(np.zeros(design.features.shape[1]), design.strengths, sizes)
        narrow = untaught(partner, design.strengths, [0.3 / inputs] * inputs)
        self.pairs.append((_Pupil(wide, design, is_new=True), _Pupil(narrow, design, is_new=True)))

    def _strongest_partner(self) -> Array:
        """The narrow factor whose product with some wide one explains most of the residuals."""
        narrow, wide = np.hsplit(self.design.features, [self.design.narrow])
        # The inputs' modes overlap, so the search runs over an orthonormal mix of them.
        values, vectors = linalg.eigh((narrow.T @ narrow).astype(float) / len(narrow), driver="evd")
        white = vectors / np.sqrt(np.maximum(values, 0) + 0.05)
        cross = wide.T @ (narrow * self._residuals()[:, None].astype(np.float32)) @ white
        partner = white @ linalg.eigh(cross.T @ cross, driver="evd")[1][:, -1]
        return partner / max(np.sqrt(np.mean((narrow @ partner) ** 2)), 1e-12)

    def _sweep(self, pairs: Sequence[tuple[_Pupil, _Pupil]], sweeps: int, clock: Clock) -> None:
        """At least `sweeps` passes over `pairs`, and more while the noise or the degrees of freedom still move."""
        for sweep in range(1, MOST_SWEEPS + 1):
            before = np.array([self.noise, self._freedom() + 10])
            for wide, narrow in pairs:
                for pupil, partner in ((wide, narrow), (narrow, wide)):
                    pupil.linearize(partner, self._residuals())
                    pupil.factor.choose_penalties(self.penalties)
                    pupil.factor.solve(self.noise)
                    pupil.evaluate()
                    self.noise = self._noise()
            if clock.stopped() or (
                sweep >= sweeps and np.allclose([self.noise, self._freedom() + 10], before, SETTLED, 0)
            ):
                return
