"""How the conditions are weighed against the PDE: the augmented Lagrangian, and the losses it is compared with.

Each condition with violation h adds mean(λ·h) + σ/2·mean(h²). Up to a constant that is the sum of squares
σ/2·mean((h + λ/σ)²), which Levenberg-Marquardt can minimise. The plainer losses keep λ at 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from kanphys.pde.solution import Loss

FIRST_SIGMA = 2.0
MOST_SIGMA = 200.0
SIGMA_RATE = 0.25
LAMBDA_RATE = 0.5
LAMBDA_MEMORY = 0.5
"""A network cannot meet more point conditions than it has weights, so λ has to forget or it would grow forever."""
SMOOTHING = 0.3
SIGMA_RANGE = (1e-2, 1e4)


@dataclass
class Multipliers:
    """One σ for each condition, and one λ for each of its points."""

    loss: Loss
    sigma: list[float]
    lambdas: list[Tensor]

    @property
    def shifts(self) -> list[Tensor]:
        return [values / sigma for values, sigma in zip(self.lambdas, self.sigma, strict=True)]

    def update(self, inside: Tensor, violations: Sequence[Tensor], spreads: Callable[[], list[float]]) -> None:
        """Learn from the PDE's residuals `inside` and each condition's `violations`.

        `spreads` gives the standard deviation of the loss's gradient for the PDE, then for each condition.
        """
        ratios = [float(h.square().mean() / inside.square().mean().clamp(min=1e-300)) for h in violations]
        if self.loss in ("augmented", "augmented-fixed"):
            parts = zip(self.lambdas, self.sigma, violations, strict=True)
            self.lambdas = [LAMBDA_MEMORY * values + LAMBDA_RATE * sigma * h for values, sigma, h in parts]
        if self.loss == "augmented":
            # Ascent on log σ: its gradient is σ/2·mean(h²), here as a share of the PDE's loss.
            growth = [1 + SIGMA_RATE * min(1, 10 * s * ratio) for s, ratio in zip(self.sigma, ratios, strict=True)]
            self.sigma = [min(sigma * factor, MOST_SIGMA) for sigma, factor in zip(self.sigma, growth, strict=True)]
        elif self.loss == "likelihood":
            self._approach([2 / max(ratio, 1e-300) for ratio in ratios])
        elif self.loss == "gradient":
            equation, *conditions = spreads()
            self._approach([2 * equation / max(spread, 1e-300) for spread in conditions])

    def _approach(self, targets: list[float]) -> None:
        bounded = torch.tensor(targets, dtype=torch.float64).clamp(*SIGMA_RANGE).tolist()
        self.sigma = [s ** (1 - SMOOTHING) * target**SMOOTHING for s, target in zip(self.sigma, bounded, strict=True)]
