"""From a problem to its saved solution, and back to a function."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError
from kanphys.nets.device import device_named, using_threads
from kanphys.pde.checks import check_problem
from kanphys.pde.estimates import estimates
from kanphys.pde.method import Method
from kanphys.pde.model import Model
from kanphys.pde.network import first_design, saved_design, saved_fields
from kanphys.pde.objective import Objective, Term, measured_term
from kanphys.pde.plan import PLANS
from kanphys.pde.problem import Problem
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.reference import Field, errors, exact_field, scoring_grid
from kanphys.pde.sampling import Sampler
from kanphys.pde.scales import embed
from kanphys.pde.solution import Estimate, Measurements, SolveOptions, SolveResult, unconverged
from kanphys.pde.training import Training
from kanphys.versions import versions

HISTORY_POINTS = 1500
METHOD = Method(Sampler, PLANS)


@dataclass(frozen=True)
class Readings:
    """Measured `values` of the unknown at `points` `[rows, coordinates]`."""

    points: Array
    values: Array
    warnings: tuple[str, ...] = ()


def solve_problem(
    name: str,
    spec: ProblemSpec,
    options: SolveOptions,
    clock: Clock,
    readings: Readings | None = None,
    earlier: SolveResult | None = None,
) -> SolveResult:
    """Train a network on `spec`, from the weights of an `earlier` result if there is one."""
    problem = read_problem(spec)
    exact_field(spec, problem.guesses)  # A mistake in it should show before the work, not after.
    device = device_named(options.device)
    with using_threads(options.threads):
        check_problem(problem, measured=readings is not None)
        clock.report(Progress(f"solving on {device.type}"))
        model, weights = restored(earlier) if earlier else _first(problem, options, readings, device)
        measured = [_measured(model, readings, device)] if readings else []
        history = earlier.history if earlier else ()
        grid = scoring_grid(problem, model.embedding.corners)
        scorer = _Scorer(spec, problem, grid)
        training = Training(METHOD, model, weights.to(device), measured, options, scorer, history)
        stopped = training.run(clock)
        best = training.best
        objective = Objective(best.model, [*training.terms, *measured])
        parameters = estimates(problem, objective, best.weights)
        exact = exact_field(spec, _values(parameters))
        return SolveResult.model_validate(
            {
                "name": name,
                **(errors(best.model.values(best.weights, grid), exact(grid)) if exact else {}),
                "residual": best.residual,
                "parameters": parameters,
                "data": _summary(readings, best.model.values(best.weights, readings.points)) if readings else None,
                "device": device.type,
                "steps": training.steps,
                "stopped": stopped,
                "warnings": [*(readings.warnings if readings else ()), *_warnings(best.residual, parameters)],
                "options": options,
                "versions": versions(),
                "problem": spec,
                **training.course(),
                "network": {**saved_fields(best.model, best.weights), "embedding": model.embedding},
                "seconds": clock.elapsed(),
            }
        )


def restored(result: SolveResult) -> tuple[Model, Tensor]:
    """A saved solution's model, and its weights on the CPU."""
    network = result.network
    model = Model(saved_design(network), read_problem(result.problem), network.embedding)
    weights = torch.tensor(network.weights, dtype=torch.float64)
    if not model.takes(weights) or not result.has_conditions(len(model.problem.conditions)):
        raise InputError(f"the saved solution of {result.name} is damaged: its network and problem differ. Solve again")
    return model, weights


def solution_fields(result: SolveResult) -> tuple[Problem, Field, Field | None]:
    """A saved solution's problem, the solution as a function, and the exact one if it is known."""
    model, weights = restored(result)
    exact = exact_field(result.problem, _values(result.parameters))
    return model.problem, lambda points: model.values(weights, points), exact


def _values(parameters: dict[str, Estimate]) -> dict[str, float]:
    return {name: estimate.value for name, estimate in parameters.items()}


def _first(
    problem: Problem, options: SolveOptions, readings: Readings | None, device: torch.device
) -> tuple[Model, Tensor]:
    embedding = embed(problem, torch.tensor(readings.values) if readings else None)
    model = Model(first_design(options, PLANS[device.type]), problem, embedding)
    return model, model.first_weights(options.seed)


def _measured(model: Model, readings: Readings, device: torch.device) -> Term:
    points, values = (torch.tensor(array, device=device) for array in (readings.points, readings.values))
    return measured_term(model, points, values)


def _summary(readings: Readings, predicted: Array) -> Measurements:
    digest = hashlib.sha256(np.column_stack([readings.points, readings.values]).tobytes()).hexdigest()
    return Measurements(rows=len(predicted), hash=digest, rmse=np.sqrt(np.mean((predicted - readings.values) ** 2)))


def _warnings(residual: float, parameters: dict[str, Estimate]) -> Iterator[str]:
    yield from unconverged(residual, "Check that the conditions agree with each other, or go on")
    for name, estimate in parameters.items():
        if estimate.stderr is None or estimate.stderr > abs(estimate.value):
            yield f"the measurements do not determine {name}. Measure where it matters, or give it a value"


class _Scorer:
    """The relative error on part of the scoring grid, for the history. None while parameters are unknown."""

    def __init__(self, spec: ProblemSpec, problem: Problem, grid: Array) -> None:
        self.points = np.random.default_rng(0).permutation(grid)[:HISTORY_POINTS]
        exact = None if problem.guesses else exact_field(spec, {})
        self.exact = exact(self.points) if exact else None

    def __call__(self, model: Model, weights: Tensor) -> float | None:
        if self.exact is None:
            return None
        return errors(model.values(weights, self.points), self.exact).get("relative_l2")
