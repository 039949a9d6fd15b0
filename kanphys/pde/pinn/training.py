"""Training in rounds: draw points, score the weights there, take a few steps, update the multipliers.

The points are new when they score the weights, so that score picks the best weights and decides when to stop.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol

import torch
from torch import Tensor

from kanphys.clock import Clock, Progress, Stopped
from kanphys.errors import WorkError
from kanphys.nets.optimizers import Adam, LevenbergMarquardt
from kanphys.pde.pinn.lagrangian import FIRST_SIGMA, Multipliers
from kanphys.pde.pinn.network import N, widened
from kanphys.pde.pinn.objective import Objective, Term, carried_over
from kanphys.pde.pinn.plan import Plan, work
from kanphys.pde.solution import LARGE_RESIDUAL, Checkpoint, SolveOptions


class Sampling(Protocol[N]):
    """Draws a problem's equations at new points. `lengths` are the domain's sizes along its coordinates."""

    model: N
    lengths: list[float]

    def terms(self, inside: int) -> list[Term]:
        """The PDE at `inside` points, then each condition."""

    def adapt(self, model: N, weights: Tensor) -> None:
        """Learn from a solution where the next points are needed."""


@dataclass(frozen=True)
class Method(Generic[N]):
    """What a kind of problem brings to a run: its `sampler`, and its `plans` for each kind of device."""

    sampler: Callable[[N, torch.Generator, torch.device], Sampling[N]]
    plans: Mapping[str, Plan]


ROUND_STEPS = {"lm": 8, "adam": 200}
DATA_WEIGHT = 1e-2
"""Measurements weigh little, so that the network obeys the PDE rather than follow their noise."""
OVERFIT = 2.0
"""More points are drawn once the residual at new points is this many times that at the old ones."""
PATIENCE, GAIN = 4, 0.6
"""The network grows once this many rounds fail to bring the residual below this share."""
STILL = 20
"""A converged solution moved by less than this many tolerances in the last round."""
RESERVE = 1.2
"""Seconds kept back from a time limit to score the result, print it and exit."""


@dataclass(frozen=True)
class Snapshot(Generic[N]):
    """Weights with their `residual` at new points, and their `score`, which adds the misfit to any measurements."""

    model: N
    weights: Tensor
    residual: float
    score: float


class Training(Generic[N]):
    """One run from `weights`. `error` scores a model for the history alone; `history` is that of an earlier run."""

    def __init__(
        self,
        method: Method[N],
        model: N,
        weights: Tensor,
        measured: Sequence[Term],
        options: SolveOptions,
        error: Callable[[N, Tensor], float | None],
        history: Sequence[Checkpoint] = (),
    ) -> None:
        self.model, self.weights, self.measured, self.options, self.error = model, weights, measured, options, error
        self.plan, self.history = method.plans[weights.device.type], list(history)
        self.steps = self.first_step = history[-1].step if history else 0
        self.generator = torch.Generator().manual_seed(options.seed + 1_000_003 * (self.steps + 1))
        self.sampler = method.sampler(model, self.generator, weights.device)
        self.points = min(max(self.plan.points, round(1.5 * len(weights))), self.plan.most_points)
        for _ in range(3 if history else 0):
            self.sampler.adapt(model, weights)
        self.terms = self.sampler.terms(self.points)
        sigma = list(history[-1].sigma) if history else [FIRST_SIGMA for _ in self.terms[1:]]
        self.multipliers = Multipliers(options.loss, sigma, [torch.zeros_like(term.unit) for term in self.terms[1:]])
        self.best = Snapshot(model, weights, math.inf, math.inf)
        self.scores: list[float] = []
        self.watched = model.probes(256).numpy()
        self.values, self.movement = model.values(weights, self.watched), math.inf
        self.optimizer: LevenbergMarquardt | Adam | None = None
        self.work, self.trained_residual, self.step_seconds = 0.0, math.inf, 0.0

    def run(self, clock: Clock) -> Stopped:
        """Train until there is a reason to stop. The outcome is `best`."""
        while not (stopped := self.advance(clock)):
            pass
        return stopped

    def advance(self, clock: Clock) -> Stopped | None:
        """Score the weights, then train for one round unless there is a reason to stop."""
        objective = Objective(self.model, [*self.terms, *self.measured])
        self._score(objective)
        if math.isinf(self.best.score):
            raise WorkError("the equation is undefined at the network's first guess. Check its roots and logarithms")
        stage = f"training {len(self.weights):,} weights"
        clock.report(Progress(stage, f"step {self.steps}, residual {self.best.residual:.1e}"))
        if stopped := "converged" if self._converged() else self._stopped(clock):
            return stopped
        self._descend(objective, clock)
        if not self._stopped(clock):
            self._update_multipliers(objective)
            self._grow(clock)
        self._redraw()
        return None

    def course(self) -> dict[str, Any]:
        """The fields of a result's `Course`."""
        return {"history": self.history, "multipliers": [values.tolist() for values in self.multipliers.lambdas]}

    def _physical(self, violations: Sequence[Tensor]) -> float:
        return math.sqrt(sum(float(values.square().mean()) for values in violations[: len(self.terms)]))

    def _score(self, objective: Objective) -> None:
        violations = objective.violations(self.weights)
        residual = self._physical(violations)
        misfit = sum(float(values.square().mean()) for values in violations[len(self.terms) :])
        score = math.sqrt(residual**2 + DATA_WEIGHT * misfit)
        if score < self.best.score:
            self.best = Snapshot(self.model, self.weights, residual, score)
        self.scores.append(self.best.score)
        error = self.error(self.model, self.weights)
        self.history.append(Checkpoint(step=self.steps, residual=residual, error=error, sigma=self.multipliers.sigma))
        if residual > OVERFIT * self.trained_residual:
            self.points = min(round(1.25 * self.points), self.plan.most_points)

    def _stalled(self, gain: float) -> bool:
        return len(self.scores) > PATIENCE and self.scores[-1] > gain * self.scores[-1 - PATIENCE]

    def _noise_limited(self) -> bool:
        """Whether the misfit to the measurements, and no longer the PDE, makes up the score."""
        return self.best.residual < min(0.2 * self.best.score, LARGE_RESIDUAL)

    def _converged(self) -> bool:
        tolerance = self.options.tolerance or self.plan.tolerance
        # An unstable equation amplifies a small residual, so the solution itself has to be at rest too.
        at_rest = self.best.score <= tolerance and self.movement <= STILL * tolerance
        # Noise keeps the score from falling further, and only its standing still shows that the estimates do.
        return at_rest or (self._noise_limited() and self._stalled(0.998))

    def _stopped(self, clock: Clock) -> Stopped | None:
        if self.options.steps:
            spent = self.steps - self.first_step >= self.options.steps
        else:
            spent = clock.limit is None and self.work >= self.plan.budget
        return clock.stopped(RESERVE + 1.5 * self.step_seconds) or ("budget" if spent else None)

    def _descend(self, objective: Objective, clock: Clock) -> None:
        importance = [1.0, *(sigma / 2 for sigma in self.multipliers.sigma), *(DATA_WEIGHT for _ in self.measured)]
        unshifted = [torch.zeros_like(term.unit) for term in (self.terms[0], *self.measured)]
        objective.weigh(importance, [unshifted[0], *self.multipliers.shifts, *unshifted[1:]])
        self.optimizer = optimizer = self._optimizer(objective)
        for _ in range(ROUND_STEPS[self.options.optimizer]):
            began = time.monotonic()
            moved = optimizer.step()
            self.steps, self.step_seconds = self.steps + 1, time.monotonic() - began
            self.work += work(sum(objective.counts), len(self.weights), second_order=self.options.optimizer == "lm")
            if not moved or self._stopped(clock):
                break
        self.weights = optimizer.weights
        before, self.values = self.values, self.model.values(self.weights, self.watched)
        self.movement = math.sqrt(((self.values - before) ** 2).mean()) / self.model.level[1]

    def _optimizer(self, objective: Objective) -> LevenbergMarquardt | Adam:
        """The optimiser for this round's objective, with what it learned in the last."""
        if isinstance(self.optimizer, Adam):
            self.optimizer.residuals = objective.rows
            return self.optimizer
        if self.options.optimizer == "adam":
            return Adam(objective.rows, self.weights, self.steps)
        damping = self.optimizer.damping if self.optimizer else min(1e-2, self.best.residual**2 + 1e-14)
        return LevenbergMarquardt(
            objective.rows, objective.linearize, self.weights, damping, geodesic=True, corrections=5, scaling=0.5
        )

    def _update_multipliers(self, objective: Objective) -> None:
        inside, *violations = objective.violations(self.weights)[: len(self.terms)]
        self.trained_residual = self._physical([inside, *violations])
        if math.isfinite(self.trained_residual):
            self.multipliers.update(inside, violations, lambda: objective.spreads(self.weights)[: len(self.terms)])

    def _grow(self, clock: Clock) -> None:
        """Widen a network that has stalled, unless too little of the run is left to pay for it."""
        spent = self.work / self.plan.budget if clock.limit is None else clock.elapsed() / clock.limit
        fixed = self.options.optimizer == "adam" or self.options.steps
        if fixed or self._noise_limited() or spent > 0.7 or not self._stalled(GAIN):
            return
        model, weights = widened(self.model, self.weights, self.generator)
        if len(weights) <= self.plan.most_weights:
            self.points = min(max(self.points, round(1.5 * len(weights))), self.plan.most_points)
            self.model, self.weights, self.scores = model, weights, []

    def _redraw(self) -> None:
        self.sampler.adapt(self.model, self.weights)
        old, self.terms = self.terms, self.sampler.terms(self.points)
        parts = zip(self.multipliers.lambdas, old[1:], self.terms[1:], strict=True)
        lambdas = [carried_over(*part, self.sampler.lengths) for part in parts]
        self.multipliers = replace(self.multipliers, lambdas=lambdas)
