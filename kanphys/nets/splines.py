"""B-splines on equal intervals, with their derivatives, on NumPy arrays and torch tensors alike."""

import sys
from functools import cache
from math import comb, factorial, perm
from typing import Any

# A NumPy array or a torch tensor, of doubles. Only what the two libraries spell alike is used on it.
Tensor = Any


def library_of(tensor: Tensor) -> Any:
    """The module `numpy` or `torch`. A caller that brings arrays never loads torch."""
    return sys.modules[type(tensor).__module__.partition(".")[0]]


@cache
def _polynomials(order: int, intervals: int, derivatives: int, xp: Any, device: Any) -> Tensor:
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
    return xp.asarray(table, dtype=xp.float64, device=device)


def basis(position: Tensor, intervals: int, order: int, derivatives: int = 0) -> Tensor:
    """The `intervals + order` B-splines of degree `order` at each `position` in [0, 1].

    The shape is `[derivatives + 1, *position.shape, intervals + order]`: values, first derivatives, and so on.
    """
    xp, device, size = library_of(position), position.device, intervals + order
    scaled = position.reshape(-1) * intervals
    floors = xp.floor(xp.nan_to_num(scaled)).clip(0, intervals - 1)
    interval = floors.long() if hasattr(floors, "long") else floors.astype(int)
    local = scaled - interval
    powers = [xp.ones_like(local)]
    for _ in range(order):
        powers.append(powers[-1] * local)
    alive = xp.stack(powers).T @ _polynomials(order, intervals, derivatives, xp, device)
    first = interval + size * xp.arange(len(local), device=device)
    places = (first[:, None] + xp.arange(order + 1, device=device)).reshape(-1)
    dense = xp.zeros((derivatives + 1, len(local) * size), dtype=xp.float64, device=device)
    for derivative in range(derivatives + 1):
        dense[derivative, places] = alive[derivative].reshape(-1)
    return dense.reshape(derivatives + 1, *position.shape, size)
