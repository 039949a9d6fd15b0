"""The sizes of the unknown and of each residual, so that problems may be written in any units."""

import math

import torch
from torch import Tensor

from kanphys.pde.corners import find_corners
from kanphys.pde.embedding import Embedding
from kanphys.pde.equations import linearized
from kanphys.pde.points import sobol
from kanphys.pde.problem import Axes, Equation, Problem
from kanphys.pde.spectrum import find_waves

PROBES = 256


def embed(problem: Problem, measured: Tensor | None) -> Embedding:
    """Scales and features for `problem`, from its equations and any `measured` values of the unknown."""
    values = _stated_values(problem, measured)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    offset = (low + high) / 2
    waves = find_waves(problem, offset)
    driven = [_response(problem, equation, offset, waves) for equation in problem.equations]
    scale = max((high - low) / 2, *driven) or abs(offset) or 1.0
    return Embedding(offset=offset, scale=scale, waves=waves, corners=find_corners(problem, offset, scale))


def residual_scale(problem: Problem, equation: Equation, embedding: Embedding) -> float:
    """The size of an equation's largest term, for a solution of the expected size and smoothness."""
    points = sobol(problem, equation.at, PROBES)
    levels = (embedding.offset + shift * embedding.scale for shift in (-0.5, 0.5))
    stiffness = max(_stiffness(problem, linearized(problem, equation, points, u)[1], embedding.waves) for u in levels)
    return embedding.scale * stiffness or 1.0


def _stated_values(problem: Problem, measured: Tensor | None) -> Tensor:
    """The values that measurements, fixed-value conditions and convective faces pull the unknown to."""
    values = [torch.zeros(0, dtype=torch.float64) if measured is None else measured]
    for condition in problem.conditions:
        if () in problem.used(condition):
            points = sobol(problem, condition.at, PROBES)
            value = torch.ones_like(points[:, 0])
            # Newton's method, since a face may radiate with the fourth power of the temperature.
            for _ in range(100):
                residual, slopes = linearized(problem, condition, points, value)
                value = value - (step := residual / slopes[()])
                if not (step.abs() > 1e-9 * value.abs().max()).any():
                    values.append(value[value.isfinite()])
                    break
    return torch.cat(values)


def _response(problem: Problem, equation: Equation, level: float, waves: tuple[tuple[float, ...], ...]) -> float:
    """How far a source or a flux moves the unknown from `level`."""
    residual, slopes = linearized(problem, equation, sobol(problem, equation.at, PROBES), level)
    stiffness = _stiffness(problem, slopes, waves)
    return _typical(residual) / stiffness if stiffness else 0.0


def _stiffness(problem: Problem, slopes: dict[Axes, Tensor], waves: tuple[tuple[float, ...], ...]) -> float:
    rates = [min(found, default=0.0) or 2 / axis.length for axis, found in zip(problem.axes, waves, strict=True)]
    return max(_typical(slope) * math.prod(rates[axis] for axis in axes) for axes, slope in slopes.items())


def _typical(values: Tensor) -> float:
    """A large magnitude among `values`, but not that of a few points next to a pole such as 1/r."""
    sizes = values.nan_to_num(0, 0, 0).abs()
    return float(sizes.quantile(0.75)) or float(sizes.mean())
