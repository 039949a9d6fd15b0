"""Collocation points in the domain and on its faces, and an equation's residual at them, in torch."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from kanphys.formula.tree import Node
from kanphys.nets.jets import Streams
from kanphys.pde.problem import Axes, Axis, Equation, Problem
from kanphys.pde.solution import Corner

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


def one_per_cell(density: Tensor, generator: torch.Generator) -> Tensor:
    """A random point in each cell, in the order of the flattened grid, as `[cells, dimensions]`."""
    cells = torch.ones_like(density).nonzero()
    offsets = torch.rand(cells.shape, generator=generator, dtype=torch.float64)
    return (cells + offsets) / torch.tensor(density.shape)


def draw(density: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """Warp `uniform` points `[points, dimensions]` to follow `density`; also its value at each, with mean 1.

    Each coordinate goes through its inverse conditional distribution, which keeps the points evenly spread.
    """
    columns = []
    chosen = torch.zeros(len(uniform), dtype=torch.long)
    for axis, size in enumerate(density.shape):
        masses = density.reshape(density.shape[:axis].numel(), size, -1).sum(2)[chosen]
        totals = masses.cumsum(1)
        wanted = uniform[:, axis, None] * totals[:, -1:]
        cell = torch.searchsorted(totals, wanted).clamp(max=size - 1)
        within = 1 - (totals.gather(1, cell) - wanted) / masses.gather(1, cell)
        columns.append((cell + within) / size)
        chosen = chosen * size + cell[:, 0]
    return torch.cat(columns, dim=1), density.flatten()[chosen] / density.mean()


Values = Mapping[str, Tensor]
Residual = Callable[[Tensor, Tensor], Tensor]
"""From a jet `[streams, points]` and the estimated parameters `[points, parameters]` to `[points]`."""

# The other operators have the same name in torch.
_KERNELS: dict[str, Callable[..., Tensor]] = {
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Abs": torch.abs,
    "Heaviside": lambda a: 0.5 + 0.5 * torch.sign(a),
}


def streams_of(problem: Problem) -> Streams:
    """The derivatives that the network has to carry."""
    used = {axes for equation in problem.equations for axes in problem.used(equation)}
    return Streams(len(problem.axes), tuple(sorted((axes[0], axes[1]) for axes in used if len(axes) == 2)))


def bind(problem: Problem, equation: Equation, points: Tensor) -> Residual:
    """`equation` at `points` `[points, coordinates]`. What depends on them alone is computed once, here."""
    fixed = {axis.name: column for axis, column in zip(problem.axes, points.T, strict=True)}
    function = _fold(equation.residual, fixed, points)
    assert callable(function), "every equation holds the unknown"
    streams = streams_of(problem).axes
    rows = {name: streams.index(axes) for name, (_, axes) in problem.symbols.derivatives.items() if axes in streams}

    def residual(jet: Tensor, parameters: Tensor) -> Tensor:
        parts = jet.unbind()
        values = {name: parts[row] for name, row in rows.items()}
        return function(values | dict(zip(problem.guesses, parameters.unbind(1), strict=True)))

    return residual


def linearized(
    problem: Problem, equation: Equation, points: Tensor, value: float | Tensor = 0.0
) -> tuple[Tensor, dict[Axes, Tensor]]:
    """The residual where the unknown is `value` and flat, and its derivative by each of the unknown's derivatives."""
    streams = streams_of(problem).axes
    jet = points.new_zeros(len(streams), len(points))
    jet[0] = value
    guesses = points.new_tensor(list(problem.guesses.values())).expand(len(points), -1)
    with torch.enable_grad():
        residual = bind(problem, equation, points)(jet.requires_grad_(), guesses)
        (partials,) = torch.autograd.grad(residual.sum(), jet)
    return residual.detach(), dict(zip(streams, partials, strict=True))


def _fold(node: Node, fixed: Values, like: Tensor) -> Tensor | Callable[[Values], Tensor]:
    if node.is_numeric:
        return like.new_tensor(node.value)
    if node.op == "symbol":
        return fixed[node.name] if node.name in fixed else lambda values: values[node.name]
    kernel = _KERNELS.get(node.op) or getattr(torch, node.op)
    args = [_fold(arg, fixed, like) for arg in node.args]
    if not any(callable(arg) for arg in args):
        return kernel(*args)
    return lambda values: kernel(*[arg(values) if callable(arg) else arg for arg in args])
