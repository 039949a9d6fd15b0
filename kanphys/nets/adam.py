"""Adam on a sum of squares, stepped like `LevenbergMarquardt`."""

from collections.abc import Callable

import torch
from torch import Tensor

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
