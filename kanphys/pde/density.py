"""Sobol points that follow a density, given as a grid of cells over the unit cube."""

import torch
from torch import Tensor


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
