"""The loss as a sum of squares, with one row for each collocation point, and how those points are drawn.

They are new in every round, and denser where the solution is steep or still wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kanphys.nets.pkan import Pass, jacobian
from kanphys.pde.pinn.collocation import (
    Residual,
    bind,
    draw,
    laid_out,
    near_corners,
    one_per_cell,
    remoteness,
    sobol_shares,
    streams_of,
)
from kanphys.pde.pinn.embedding import residual_scale
from kanphys.pde.pinn.network import CHUNK, Model, Network, tempering
from kanphys.pde.problem import Equation


@dataclass(frozen=True)
class Term:
    """One equation at its points. `residual` × `unit` is its violation, as a share of a typical term."""

    points: Tensor
    features: Tensor
    residual: Residual
    unit: Tensor


def term_of(model: Model, equation: Equation, scale: float, points: Tensor) -> Term:
    """`equation`, whose terms are of size `scale`, at `points`."""
    problem = model.problem
    derivatives = max(len(axes) for axes in problem.used(equation))
    unit = tempering(model.embedding, points, derivatives) / scale
    if not equation.at:
        # A point far out stands for a long stretch, along which a faint residual adds up to a large drift.
        for axis, x in zip(problem.axes, points.T, strict=True):
            unit = unit * remoteness(axis, x)
    return Term(points, model.features(points, streams_of(problem)), bind(problem, equation, points), unit)


def measured_term(model: Model, points: Tensor, values: Tensor) -> Term:
    """The misfit to `values` measured at `points`."""
    unit = torch.full_like(values, 1 / model.embedding.scale)
    return Term(points, model.features(points, model.streams), lambda jet, _: jet[0] - values, unit)


class Objective:
    """Σ over the terms of `weight` × mean((violation + `shift`)²)."""

    def __init__(self, model: Network, terms: Sequence[Term]) -> None:
        self.model, self.terms, self.streams = model, terms, model.streams
        self.counts = [len(term.points) for term in terms]
        self.features = torch.cat([term.features for term in terms], dim=1)
        self.unit = torch.cat([term.unit for term in terms])
        self.weigh([1.0] * len(terms), [torch.zeros_like(term.unit) for term in terms])

    def weigh(self, weights: Sequence[float], shifts: Sequence[Tensor]) -> None:
        factors = zip(self.terms, weights, self.counts, strict=True)
        self.factor = torch.cat([torch.full_like(term.unit, (weight / n) ** 0.5) for term, weight, n in factors])
        self.shift = torch.cat(list(shifts))

    @torch.no_grad()
    def violations(self, weights: Tensor) -> tuple[Tensor, ...]:
        """Each term's violation at its points."""
        return self._evaluate(weights)[0].split(self.counts)

    def rows(self, weights: Tensor) -> Tensor:
        """The residuals whose squares add up to the loss; differentiable if `weights` are."""
        with torch.set_grad_enabled(weights.requires_grad):
            return self.factor * (self._evaluate(weights)[0] + self.shift)

    def linearize(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The rows, and their Jacobian."""
        with torch.enable_grad():
            violations, network, raw = self._evaluate(weights.detach().requires_grad_())
            rows = self.factor * (violations + self.shift)
            return rows.detach(), jacobian(rows, network.taps, raw)

    def spreads(self, weights: Tensor) -> list[float]:
        """For each term, the standard deviation over the weights of its mean square's gradient."""
        leaf = weights.detach().requires_grad_()
        with torch.enable_grad():
            losses = [values.square().mean() for values in self._evaluate(leaf)[0].split(self.counts)]
            return [float(torch.autograd.grad(loss, leaf, retain_graph=True)[0].std()) for loss in losses]

    def _evaluate(self, weights: Tensor) -> tuple[Tensor, Pass, Tensor]:
        jet, network = self.model.jet(weights, self.features, self.streams)
        raw = self.model.parameter_weights(weights).expand(jet.shape[1], -1)
        parts = zip(self.terms, jet.split(self.counts, 1), self.model.parameters(raw).split(self.counts), strict=True)
        return self.unit * torch.cat([term.residual(*values) for term, *values in parts]), network, raw


CELLS = {1: 1024, 2: 90, 3: 20}
"""Cells along each coordinate of the density's grid, by the number of coordinates."""
CORNER_SHARE = 0.25
FACE_SHARE = {1: 0.0, 2: 0.04, 3: 0.1}
"""Points on each condition, as a share of those inside."""
ALL_FACES = 0.6
"""The most for all conditions together, which bounds the Jacobian's memory."""


class Sampler:
    """Draws a problem's terms on `device`, from a density that `adapt` keeps up to date."""

    def __init__(self, model: Model, generator: torch.Generator, device: torch.device) -> None:
        problem = model.problem
        self.model, self.generator, self.device = model, generator, device
        self.lengths = [axis.length for axis in problem.axes]
        self.scales = [residual_scale(problem, equation, model.embedding) for equation in problem.equations]
        self.density = torch.ones([CELLS[len(problem.axes)]] * len(problem.axes), dtype=torch.float64)

    def terms(self, inside: int) -> list[Term]:
        """The PDE at `inside` points, then each condition."""
        problem = self.model.problem
        face = round(min(FACE_SHARE[len(problem.axes)], ALL_FACES / max(len(problem.conditions), 1)) * inside)
        counts = [inside, *[face] * len(problem.conditions)]
        return [self._term(*parts) for parts in zip(problem.equations, self.scales, counts, strict=True)]

    @torch.no_grad()
    def adapt(self, model: Model, weights: Tensor) -> None:
        """Move the density towards equal thirds: even, by the residual, and by the curvature."""
        problem = model.problem
        probes = laid_out(problem, {}, one_per_cell(self.density, self.generator)).to(self.device)
        parts = [self._signals(model, weights, points) for points in probes.split(CHUNK)]
        signals = torch.cat(parts, dim=1).nan_to_num(0, 0, 0).cpu()
        wanted = (1 + (signals / signals.mean(1, keepdim=True)).nan_to_num(1).sum(0)) / 3
        self.density = (self.density + wanted.view(self.density.shape)) / 2

    def _signals(self, model: Model, weights: Tensor, points: Tensor) -> Tensor:
        problem, streams = model.problem, model.streams
        term = term_of(model, problem.pdes[0], self.scales[0], points)
        jet, _ = model.jet(weights, term.features, streams)
        parameters = model.parameters(model.parameter_weights(weights)).expand(len(points), -1)
        highest = max(map(len, streams.axes))
        lengths = jet.new_tensor(self.lengths)
        bends = [
            row.abs() * lengths[list(axes)].prod()
            for row, axes in zip(jet, streams.axes, strict=True)
            if len(axes) == highest
        ]
        return term.unit * torch.stack([term.residual(jet, parameters).abs(), torch.stack(bends).sum(0)])

    def _term(self, equation: Equation, scale: float, count: int) -> Term:
        problem, at = self.model.problem, equation.at
        free = [index for index in range(len(problem.axes)) if index not in at]
        seed = int(torch.randint(2**31, (), generator=self.generator))
        shares = torch.zeros(count if free else 1, len(problem.axes), dtype=torch.float64)
        density = torch.ones(1, dtype=torch.float64)
        if free:
            marginal = self.density.mean(list(at)) if at else self.density
            shares[:, free], density = draw(marginal, sobol_shares(len(free), count, seed))
        crowd = near_corners(problem, at, int(CORNER_SHARE * count), seed, self.model.embedding.corners)
        term = term_of(self.model, equation, scale, torch.cat([laid_out(problem, at, shares), crowd]).to(self.device))
        # Crowded points weigh less, so that the loss stays an integral over the domain. A conservation law's
        # shock sits in the right place only if that integral is true.
        weight = torch.cat([density, torch.ones_like(crowd[:, 0])]).rsqrt()
        return replace(term, unit=term.unit * weight.to(self.device))


def carried_over(values: Tensor, old: Term, new: Term, lengths: Sequence[float]) -> Tensor:
    """`values` at the points of `old`, moved to the nearest points of `new`."""
    scale = values.new_tensor(lengths)
    distances = torch.cdist(new.points / scale, old.points / scale, compute_mode="donot_use_mm_for_euclid_dist")
    return new.unit * (values / old.unit)[distances.argmin(1)]
