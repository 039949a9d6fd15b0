"""Sobol points in the domain and on its faces."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from kanphys.pde.embedding import Corner
from kanphys.pde.problem import Axis, Problem

MOST_REMOTE = 300.0
FAR = 1e9
"""An infinite end is taken this many view lengths away."""


def stretched(axis: Axis, share: Tensor) -> Tensor:
    """The coordinate at `share` in [0, 1] of its range. The inverse of `squeezed`."""
    if axis.finite:
        return axis.low + share * axis.length
    if math.isfinite(axis.low):
        return axis.low + _reach(axis) * share / (1 - share + 1 / FAR)
    if math.isfinite(axis.high):
        return axis.high - _reach(axis) * (1 - share) / (share + 1 / FAR)
    return sum(axis.view) / 2 + axis.length * (share - 0.5) / (4 * share * (1 - share) + FAR**-2).sqrt()


def squeezed(axis: Axis, x: Tensor) -> Tensor:
    """The share in [0, 1] of its range at which a coordinate is `x`. Infinite ranges close in algebraically."""
    if axis.finite:
        return (x - axis.low) / axis.length
    if math.isfinite(axis.low):
        return 1 - _reach(axis) / (x - axis.low + _reach(axis))
    if math.isfinite(axis.high):
        return _reach(axis) / (axis.high - x + _reach(axis))
    centred = (x - sum(axis.view) / 2) / axis.length
    return 0.5 + centred / (1 + 4 * centred**2).sqrt()


def remoteness(axis: Axis, x: Tensor) -> Tensor:
    """1 within the view of an infinite coordinate, and the squared distance beyond it, up to `MOST_REMOTE`."""
    beyond = (x - x.clamp(*axis.view)).abs() / axis.length
    return torch.ones_like(x) if axis.finite else (1 + 2 * beyond).square().clamp(max=MOST_REMOTE)


def placed(problem: Problem, at: Mapping[int, float], shares: Tensor) -> Tensor:
    """Points `[points, coordinates]` at `shares` of the ranges, except for the coordinates that `at` fixes."""
    points = torch.stack([stretched(axis, shares[:, index]) for index, axis in enumerate(problem.axes)], dim=1)
    for index, value in at.items():
        points[:, index] = value if math.isfinite(value) else math.copysign(FAR * problem.axes[index].length, value)
    return points


def sobol_shares(dimensions: int, count: int, seed: int) -> Tensor:
    """Scrambled Sobol points `[count, dimensions]` strictly inside the unit cube."""
    # They are multiples of 2⁻³⁰; half a step keeps them off the faces, where terms may be singular.
    return SobolEngine(dimensions, scramble=True, seed=seed).draw(count, dtype=torch.float64) + 2**-31


def laid_out(problem: Problem, at: Mapping[int, float], shares: Tensor) -> Tensor:
    """Like `placed`, but denser near the faces, where a fit is least held."""
    bounded = shares.new_tensor([axis.finite and not axis.periodic for axis in problem.axes])
    return placed(problem, at, shares - bounded * torch.sin(2 * math.pi * shares) * (0.6 / (2 * math.pi)))


def sobol(problem: Problem, at: Mapping[int, float], count: int, seed: int = 0) -> Tensor:
    """`count` points where `at` holds, or the one point if it fixes every coordinate."""
    free = [index for index in range(len(problem.axes)) if index not in at]
    shares = torch.zeros(count if free else 1, len(problem.axes), dtype=torch.float64)
    if free:
        shares[:, free] = sobol_shares(len(free), count, seed)
    return laid_out(problem, at, shares)


def near_corners(problem: Problem, at: Mapping[int, float], count: int, seed: int, corners: Sequence[Corner]) -> Tensor:
    """Up to `count` points where `at` holds, crowded around those `corners` that touch it."""
    touching = [c for c in corners if all(c.position.get(index, value) == value for index, value in at.items())]
    clouds = [torch.zeros(0, len(problem.axes), dtype=torch.float64)]
    for corner in touching if len(at) < len(problem.axes) else ():
        shares = sobol_shares(len(problem.axes) + 1, max(count // len(touching), 1), seed)
        clouds.append(_towards(corner, problem, laid_out(problem, at, shares[:, :-1]), shares[:, -1] ** 1.5, at))
    return torch.cat(clouds)


def _towards(corner: Corner, problem: Problem, points: Tensor, shrink: Tensor, at: Mapping[int, float]) -> Tensor:
    """`points` with their distances from the corner shrunk. A layer's width goes with the root of its age."""
    across, along = corner.axes
    reach = min(1, 6 * corner.size / problem.axes[across].length)
    shrink = shrink.clamp(min=1e-3)
    for index, factor in ((across, reach * shrink), (along, shrink**2 if corner.diffusive else shrink)):
        if index not in at:
            points[:, index] = corner.position[index] + factor * (points[:, index] - corner.position[index])
    return points


def _reach(axis: Axis) -> float:
    """Half the distance from the finite end to the far side of the view."""
    return (axis.view[1] - axis.low if math.isfinite(axis.low) else axis.high - axis.view[0]) / 2
