"""AL-PKAN on a problem file: training, the standard errors of its parameters, and a saved network as a function."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError
from kanphys.nets.device import device_named, using_threads
from kanphys.nets.optimizers import gram, solve_factored
from kanphys.pde.pinn.embedding import embed
from kanphys.pde.pinn.network import Model, first_design, saved_design, saved_fields
from kanphys.pde.pinn.objective import Objective, Sampler, measured_term
from kanphys.pde.pinn.plan import PLANS
from kanphys.pde.pinn.training import Method, Training
from kanphys.pde.problem import Problem
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reference import Field, errors, exact_field, scoring_grid
from kanphys.pde.solution import Estimate, Readings, SavedNetwork, SolveOptions, SolveResult

HISTORY_POINTS = 1500
MOST_READINGS = 4000
"""Each reading is a row of the Jacobian, so more would slow every step and add little."""
RIDGES = (1e-13, 1e-11, 1e-9, 1e-7)
DETERMINED = 1e-5
"""A parameter is undetermined if changing it e-fold moves the readings by less than this share of their range."""


def train(
    spec: ProblemSpec,
    problem: Problem,
    options: SolveOptions,
    clock: Clock,
    readings: Readings | None,
    earlier: SolveResult | None,
) -> dict[str, Any]:
    """The network's fields of a `SolveResult`. Training goes on from the weights of an `earlier` one."""
    device, measured, warnings = device_named(options.device), [], []
    if readings:
        rows = np.arange(len(readings.points))
        if len(rows) > MOST_READINGS:
            warnings.append(f"a random {MOST_READINGS:,} of the {len(rows):,} measurements were used")
            rows = np.random.default_rng(0).permutation(rows)[:MOST_READINGS]
        measured = [torch.tensor(readings.points[rows]), torch.tensor(readings.values[rows, 0])]
    with using_threads(options.threads):
        clock.report(Progress(f"solving on {device.type}"))
        if earlier:
            model, weights = restored(earlier, problem)
        else:
            embedding = embed(problem, measured[1] if measured else None)
            model = Model(first_design(options, PLANS[device.type]), problem, embedding)
            weights = model.first_weights(options.seed)
        terms = [measured_term(model, *(part.to(device) for part in measured))] if measured else []
        scorer = _Scorer.of(spec, problem, scoring_grid(problem, model.embedding.corners))
        history = earlier.history if earlier else ()
        training = Training(Method(Sampler, PLANS), model, weights.to(device), terms, options, scorer, history)
        stopped, best = training.run(clock), training.best
        return {
            "residual": best.residual,
            "parameters": estimates(problem, Objective(best.model, [*training.terms, *terms]), best.weights),
            "device": device.type,
            "steps": training.steps,
            "stopped": stopped,
            "warnings": warnings,
            **training.course(),
            "network": {**saved_fields(best.model, best.weights), "embedding": model.embedding},
        }


def restored(result: SolveResult, problem: Problem) -> tuple[Model, Tensor]:
    """A saved solution's model, and its weights on the CPU."""
    network = cast(SavedNetwork, result.network)
    model = Model(saved_design(network), problem, network.embedding)
    weights = torch.tensor(network.weights, dtype=torch.float64)
    if not model.takes(weights) or not result.has_conditions(len(problem.conditions)):
        raise InputError(f"the saved solution of {result.name} is damaged: its network and problem differ. Solve again")
    return model, weights


def network_field(result: SolveResult, problem: Problem) -> Field:
    model, weights = restored(result, problem)
    return lambda points: model.values(weights, points)


@dataclass(frozen=True)
class _Scorer:
    """The relative error on part of the scoring grid, for the history. None while parameters are unknown."""

    points: Array
    exact: Array | None

    @classmethod
    def of(cls, spec: ProblemSpec, problem: Problem, grid: Array) -> "_Scorer":
        points = np.random.default_rng(0).permutation(grid)[:HISTORY_POINTS]
        exact = None if problem.guesses else exact_field(spec, {})
        return cls(points, exact(points) if exact else None)

    def __call__(self, model: Model, weights: Tensor) -> float | None:
        return None if self.exact is None else errors(model.values(weights, self.points), self.exact).get("relative_l2")


def estimates(problem: Problem, objective: Objective, weights: Tensor) -> dict[str, Estimate]:
    """Each parameter with its standard error. The last term of `objective` holds the measurements.

    A change of a parameter moves the network so that it still obeys the PDE. How that moves the solution at the
    measured points gives the usual linearised covariance, with the noise estimated from the misfit.
    """
    model, count, readings = objective.model, len(problem.guesses), objective.counts[-1]
    if not count:
        return {}
    rows, jacobian = objective.linearize(weights)
    physics, measured = jacobian[:-readings], jacobian[-readings:]
    sensitivity = measured[:, :-count] @ _compensation(physics[:, :-count], physics[:, -count:])
    variance = rows[-readings:].square().sum() / (readings - count)
    inverse = torch.linalg.inv_ex(sensitivity.T @ sensitivity).inverse.diagonal()
    raw = model.parameter_weights(weights).detach().requires_grad_()
    with torch.enable_grad():
        values = model.parameters(raw)
        (partials,) = torch.autograd.grad(values.sum(), raw)
    stderr = torch.where(inverse < DETERMINED**-2, partials * (variance * inverse).sqrt(), torch.inf)
    pairs = zip(problem.guesses, values.tolist(), stderr.tolist(), strict=True)
    return {name: Estimate(value=value, stderr=error) for name, value, error in pairs}


def _compensation(by_weights: Tensor, by_parameters: Tensor) -> Tensor:
    """The change of the weights that best cancels a unit change of each parameter."""
    normal = gram(by_weights)
    mean = normal.diagonal().mean()
    for ridge in RIDGES:
        normal.diagonal().add_(ridge * mean)
        factor, failed = torch.linalg.cholesky_ex(normal)
        if not failed:
            break
    return -solve_factored(factor, by_weights.T @ by_parameters)
