"""The equations of a wall's response to a ramp, each as a share of the local size of its terms.

In a layer of resistance R and capacity C, with z running from 0 to 1 across it, the heat balance is
q_z + C·T_t = 0 and Fourier's law is T_z + R·q = 0. Neither divides by R or C, so a steel sheet and a cavity
are layers like any other.
"""

import torch
from torch import Tensor

from kanphys.pde.pinn.collocation import draw, one_per_cell, sobol_shares
from kanphys.pde.pinn.objective import Term
from kanphys.walls.layered.ramp import Ramp

CONDITIONS = ("at rest at first", "the side that warms", "the other side")
FACE_SHARE = 0.05
CELLS = (12, 40)
"""Cells of the density's grid across each layer, and along s."""
EARLY = 2.0
"""The first few onsets weigh less: the response has a corner there, and they are a small part of one step."""


class RampSampler:
    """Draws the terms of a `Ramp` on `device`, more densely where they are still violated."""

    def __init__(self, model: Ramp, generator: torch.Generator, device: torch.device) -> None:
        self.model, self.generator, self.device = model, generator, device
        self.lengths = [float(len(model.stack.layers)), model.span]
        self.density = torch.ones(CELLS[0] * len(model.stack.layers), CELLS[1], dtype=torch.float64)

    def terms(self, inside: int) -> list[Term]:
        """The two equations at `inside` points, then each of `CONDITIONS`."""
        seed = int(torch.randint(2**31, (), generator=self.generator))
        shares, density = draw(self.density, sobol_shares(2, inside // 2, seed))
        along = sobol_shares(1, round(FACE_SHARE * inside), seed)[:, 0].to(self.device)
        return [
            self._equations(shares.to(self.device), density.rsqrt().to(self.device)),
            self._at_rest(along),
            self._driven(along),
            self._held(along),
        ]

    @torch.no_grad()
    def adapt(self, model: Ramp, weights: Tensor) -> None:
        """Move the density towards equal halves: even, and by the residual."""
        shares = one_per_cell(self.density, self.generator).to(self.device)
        term = self._equations(shares, torch.ones_like(shares[:, 0]))
        jet, _ = model.jet(weights, term.features, model.streams)
        violation = (term.unit * term.residual(jet, weights[:0])).view(2, *self.density.shape).norm(dim=0).cpu()
        self.density = (self.density + (1 + (violation / violation.mean()).nan_to_num(1)) / 2) / 2

    def _laid_out(self, shares: Tensor) -> tuple[Tensor, Tensor]:
        """Points for `shares` of the unit square, and the share of its layer that each one's surroundings stand for.

        A front is as wide as it is deep, so the points of a layer thin out with the depth.
        """
        model, (resistance, capacity) = self.model, self.model.properties(shares)
        depths = (resistance * capacity).sqrt()
        across, s = (shares * shares.new_tensor(self.lengths)).T
        layer = across.long()
        reach = ((depths.cumsum(0) - depths)[layer] + (model.onset * s.exp()).sqrt()) / depths[layer]
        reach = reach.clamp(max=1e3)
        stretch = torch.log1p(1 / reach)
        within = reach * torch.expm1((across - layer) * stretch)
        return torch.stack([layer + within, s], dim=1), (within + reach) * stretch

    def _equations(self, shares: Tensor, weight: Tensor) -> Term:
        """The heat balance at the points for `shares`, then Fourier's law at the same points."""
        model, (points, length) = self.model, self._laid_out(shares)
        resistance, capacity = (values[points[:, 0].long()] for values in model.properties(points))
        age, share, impedance = model.sizes(points)
        storing, conducting = capacity * share * impedance / age, resistance / impedance
        falling, zero = resistance / model.stack.resistance, torch.zeros_like(age)
        # The factors of (T, q), of their derivatives in z, and of those in s, all as the network gives them.
        balance = _factors((storing, -conducting), (zero, zero + 1), (storing, zero)) / (1 / length + storing)[:, None]
        fourier = _factors((-falling, conducting), (share, zero), (zero, zero)) / (share / length + conducting)[:, None]
        unit = weight * _tempering(points)
        return self._term(points.repeat(2, 1), torch.cat([balance, fourier], dim=1), 0.0, unit.repeat(2))

    def _at_rest(self, along: Tensor) -> Term:
        points, _ = self._laid_out(torch.stack([along, torch.zeros_like(along)], dim=1))
        one = torch.ones_like(along)
        return self._term(points, _factors((one, 0 * one)), 0.0, one / (1 + EARLY))

    def _driven(self, along: Tensor) -> Term:
        """T + `front`·q = t."""
        points = torch.stack([torch.zeros_like(along), along * self.model.span], dim=1)
        _, share, impedance = self.model.sizes(points)
        factors = _factors((share, self.model.stack.front / impedance))
        return self._term(points, factors, -torch.expm1(-points[:, 1]), _tempering(points))

    def _held(self, along: Tensor) -> Term:
        """T = `back`·q. Divided by `back` it stays true where that is zero, as Fourier's law on the face."""
        points = torch.stack([torch.full_like(along, self.lengths[0]), along * self.model.span], dim=1)
        impedance = self.model.sizes(points).impedance
        factors = _factors((torch.ones_like(along), -self.model.stack.resistance / impedance))
        return self._term(points, factors, 0.0, _tempering(points))

    def _term(self, points: Tensor, factors: Tensor, value: Tensor | float, unit: Tensor) -> Term:
        features = self.model.features(points, self.model.streams)
        return Term(points, features, lambda jet, _: (factors * jet[: len(factors)]).sum((0, 2)) - value, unit)


def _factors(*streams: tuple[Tensor, Tensor]) -> Tensor:
    """A linear equation as `[streams, points, outputs]`."""
    return torch.stack([torch.stack(pair, dim=1) for pair in streams])


def _tempering(points: Tensor) -> Tensor:
    return 1 / (1 + EARLY * torch.exp(-points[:, 1]))
