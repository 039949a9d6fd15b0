"""Levenberg-Marquardt on a flat weight vector, one step at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

TRIES = 12
GRAM_BLOCK = 192
PROBE = 0.1
"""The share of a step over which the residuals' curvature is measured."""


def gram(matrix: Tensor) -> Tensor:
    """The lower triangle of `matrix.T @ matrix`; what lies above it is unspecified.

    Torch has no symmetric product, and Cholesky reads one triangle, so blocks halve the work.
    """
    size = matrix.shape[1]
    block = max(GRAM_BLOCK, size // 8)
    if size < 2 * block:
        return matrix.T @ matrix
    product = matrix.new_zeros(size, size)
    for start in range(0, size, block):
        stop = start + block
        product[start:, start:stop] = matrix[:, start:].T @ matrix[:, start:stop]
    return product


@dataclass
class LevenbergMarquardt:
    """Minimises the sum of squares of `residuals(weights)`. The caller decides when to stop.

    Every step starts from `linearize`, so the objective may change between steps.
    """

    residuals: Callable[[Tensor], Tensor]
    linearize: Callable[[Tensor], tuple[Tensor, Tensor]]
    """The residuals and their Jacobian `[residuals, weights]`."""
    weights: Tensor
    damping: float = 1e-3
    """Relative to the mean diagonal of JᵀJ."""
    geodesic: bool = False
    """Bend each step along the valley (Transtrum and Sethna, 2012), for one more evaluation."""
    cost: float = float("inf")
    """The sum of squares at `weights`, once a step was tried."""

    def step(self) -> bool:
        """Move `weights` downhill. False if no damping gave a lower cost."""
        residuals, jacobian = self.linearize(self.weights)
        self.cost = float(residuals @ residuals)
        normal = gram(jacobian)
        diagonal = normal.diagonal().clone()
        scale = diagonal.mean()
        start = self.damping
        for attempt in range(TRIES):
            normal.diagonal().copy_(diagonal + self.damping * scale)
            factor, failed = torch.linalg.cholesky_ex(normal)
            if not failed:
                weights = self.weights + self._move(residuals, jacobian, factor)
                trial = self.residuals(weights)
                cost = float(trial @ trial)
                if cost < self.cost:
                    self.weights, self.cost = weights, cost
                    self.damping = max(self.damping / 3, 1e-16)
                    return True
            self.damping *= 3 * (attempt + 1)
        self.damping = start
        return False

    def _move(self, residuals: Tensor, jacobian: Tensor, factor: Tensor) -> Tensor:
        def descend(values: Tensor) -> Tensor:
            half = torch.linalg.solve_triangular(
                factor, (values @ jacobian)[:, None], upper=False
            )
            step: Tensor = torch.linalg.solve_triangular(factor.T, half, upper=True)
            return -step[:, 0]

        velocity = descend(residuals)
        if not self.geodesic:
            return velocity
        change = (self.residuals(self.weights + PROBE * velocity) - residuals) / PROBE
        return velocity + descend((change - jacobian @ velocity) / PROBE)
