"""B-splines on equal intervals, with their derivatives."""

from functools import cache
from math import comb, factorial, perm

import torch
from torch import Tensor


@cache
def _pieces(order: int, intervals: int, derivatives: int, device: torch.device) -> Tensor:
    """Coefficients `[derivative, power, spline]` of the splines that are alive in one interval."""

    def coefficient(power: int, spline: int) -> float:
        # The truncated-power formula cancels badly, so it is summed in exact integers.
        shift = order - spline
        total: int = sum(
            (-1) ** knot * comb(order + 1, knot) * (shift - knot) ** (order - power) for knot in range(shift + 1)
        )
        return total * comb(order, power) / factorial(order)

    alive = range(order + 1)
    table = [
        [
            [coefficient(p + d, spline) * perm(p + d, d) * intervals**d if p + d <= order else 0 for spline in alive]
            for p in alive
        ]
        for d in range(derivatives + 1)
    ]
    return torch.tensor(table, dtype=torch.float64, device=device)


def basis(position: Tensor, intervals: int, order: int, derivatives: int = 0) -> Tensor:
    """The `intervals + order` B-splines of degree `order` at each `position` in [0, 1].

    The shape is `[derivatives + 1, *position.shape, intervals + order]`: values, slopes, and so on.
    """
    scaled = position.reshape(-1) * intervals
    interval = scaled.detach().nan_to_num().floor().clamp(0, intervals - 1)
    local = scaled - interval
    powers = [torch.ones_like(local)]
    for _ in range(order):
        powers.append(powers[-1] * local)
    alive = torch.stack(powers).T @ _pieces(order, intervals, derivatives, position.device)
    columns = interval.long()[:, None] + torch.arange(order + 1, device=position.device)
    dense = alive.new_zeros(derivatives + 1, len(local), intervals + order)
    dense.scatter_(2, columns.expand_as(alive), alive)
    return dense.view(derivatives + 1, *position.shape, intervals + order)
