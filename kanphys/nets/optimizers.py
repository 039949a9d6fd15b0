"""Two ways to minimise a sum of squares over a flat weight vector, one step at a time.

Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012), and Adam (Kingma and Ba, 2015).
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

TRIES = 12
LEAST_DAMPING = 1e-16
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
    corrections: int = 0
    """Up to this many more evaluations improve a step, all with the one factorisation."""
    scaling: float = 0.0
    """Each weight is damped by its diagonal entry to this power: 0 is Levenberg's choice and 1 Marquardt's."""
    cost: float = float("inf")
    """The sum of squares at `weights`, once a step was tried."""

    def step(self) -> bool:
        """Move `weights` downhill. False if no damping gave a lower cost."""
        residuals, jacobian = self.linearize(self.weights)
        self.cost = float(residuals @ residuals)
        normal = gram(jacobian)
        diagonal = normal.diagonal().clone()
        mean = diagonal.mean()
        scale = mean * (diagonal / mean + 1e-6) ** self.scaling
        start = self.damping
        for attempt in range(TRIES):
            ridge = self.damping * scale
            normal.diagonal().copy_(diagonal + ridge)
            factor, failed = torch.linalg.cholesky_ex(normal)
            if not failed:
                move, cost, promised = self._move(residuals, jacobian, factor, ridge)
                if cost < self.cost:
                    # Nielsen's rule: the better the linear model's promise was kept, the less damping.
                    kept = (self.cost - cost) / (self.cost - promised) if promised < cost else 1.0
                    self.damping = max(self.damping * max(1 / 3, 1 - (2 * kept - 1) ** 3), LEAST_DAMPING)
                    self.weights, self.cost = self.weights + move, cost
                    return True
            self.damping *= 3 * (attempt + 1)
        self.damping = start
        return False

    def _move(self, residuals: Tensor, jacobian: Tensor, factor: Tensor, ridge: Tensor) -> tuple[Tensor, float, float]:
        """A step, the cost after it, and the cost that the linear model promised."""
        move = -solve_factored(factor, residuals @ jacobian)
        change = jacobian @ move
        promised = float((residuals + change).square().sum())
        if self.geodesic:
            probed = (self.residuals(self.weights + PROBE * move) - residuals) / PROBE
            move = move - solve_factored(factor, ((probed - change) / PROBE) @ jacobian)
        best, lowest = move, float("inf")
        updates, targets = [], []
        for left in range(self.corrections, -1, -1):
            trial = self.residuals(self.weights + move)
            cost, before = float(trial @ trial), lowest
            if cost < lowest:
                best, lowest = move, cost
            worthwhile = promised + 0.1 * (self.cost - promised) < cost < min(0.97 * before, 1e3 * self.cost)
            if not left or not worthwhile:
                break
            updates.append(-solve_factored(factor, trial @ jacobian + ridge * move))
            targets.append(move + updates[-1])
            move = _anderson(torch.stack(updates), torch.stack(targets))
        return best, lowest, promised


def solve_factored(factor: Tensor, right: Tensor) -> Tensor:
    """x in `factor` @ `factor`.T @ x = `right`. Unlike `torch.cholesky_solve`, this does not copy the factor."""
    half = torch.linalg.solve_triangular(factor, right.reshape(len(right), -1), upper=False)
    solution: Tensor = torch.linalg.solve_triangular(factor.T, half, upper=True)
    return solution.view(right.shape)


def _anderson(updates: Tensor, targets: Tensor) -> Tensor:
    """Anderson's extrapolation of a fixed-point iteration, from its `updates` and the `targets` that they led to."""
    if len(updates) == 1:
        return targets[0]
    changes = updates.diff(dim=0)
    mixture: Tensor = torch.linalg.solve_ex(changes @ changes.T, changes @ updates[-1]).result
    return targets[-1] - mixture @ targets.diff(dim=0)


RATE = 5e-3
HALVED_AFTER = 2000
"""Steps after which the rate is half its first value."""


class Adam:
    """Minimises the sum of squares of `residuals(weights)`, which may be replaced between steps."""

    def __init__(self, residuals: Callable[[Tensor], Tensor], weights: Tensor, steps_taken: int) -> None:
        self.residuals, self.steps_taken = residuals, steps_taken
        self._leaf = weights.clone().requires_grad_()
        self._adam = torch.optim.Adam([self._leaf])

    @property
    def weights(self) -> Tensor:
        return self._leaf.detach().clone()

    def step(self) -> bool:
        """Move the weights. False if the gradient is undefined there."""
        (gradient,) = torch.autograd.grad(self.residuals(self._leaf).square().sum(), self._leaf)
        if not gradient.isfinite().all():
            return False
        self._leaf.grad = gradient
        self._adam.param_groups[0]["lr"] = RATE / (1 + self.steps_taken / HALVED_AFTER)
        self._adam.step()
        self.steps_taken += 1
        return True
