"""An equation's residual as a torch function of the unknown's jet."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from kanphys.formula.tree import Node
from kanphys.pde.problem import Axes, Equation, Problem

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


def bind(problem: Problem, equation: Equation, points: Tensor) -> Residual:
    """`equation` at `points` `[points, coordinates]`. What depends on them alone is computed once, here."""
    fixed = {axis.name: column for axis, column in zip(problem.axes, points.T, strict=True)}
    function = _fold(equation.residual, fixed, points)
    assert callable(function), "every equation holds the unknown"
    streams = problem.streams.axes
    rows = {name: streams.index(axes) for name, axes in problem.derivatives.items() if axes in streams}

    def residual(jet: Tensor, parameters: Tensor) -> Tensor:
        parts = jet.unbind()
        values = {name: parts[row] for name, row in rows.items()}
        return function(values | dict(zip(problem.guesses, parameters.unbind(1), strict=True)))

    return residual


def linearized(
    problem: Problem, equation: Equation, points: Tensor, value: float | Tensor = 0.0
) -> tuple[Tensor, dict[Axes, Tensor]]:
    """The residual where the unknown is `value` and flat, and its derivative by each of the unknown's derivatives."""
    streams = problem.streams.axes
    jet = points.new_zeros(len(streams), len(points))
    jet[0] = value
    guesses = points.new_tensor(list(problem.guesses.values())).expand(len(points), -1)
    with torch.enable_grad():
        residual = bind(problem, equation, points)(jet.requires_grad_(), guesses)
        (slopes,) = torch.autograd.grad(residual.sum(), jet)
    return residual.detach(), dict(zip(streams, slopes, strict=True))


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
