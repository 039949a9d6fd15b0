"""Standard errors of the parameters that measurements gave."""

import torch
from torch import Tensor

from kanphys.nets.levenberg import gram, solve_factored
from kanphys.pde.objective import Objective
from kanphys.pde.problem import Problem
from kanphys.pde.solution import Estimate

RIDGES = (1e-13, 1e-11, 1e-9, 1e-7)
DETERMINED = 1e-5
"""A parameter is undetermined if changing it e-fold moves the readings by less than this share of their range."""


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
        (slopes,) = torch.autograd.grad(values.sum(), raw)
    errors = torch.where(inverse < DETERMINED**-2, slopes * (variance * inverse).sqrt(), torch.inf)
    pairs = zip(problem.guesses, values.tolist(), errors.tolist(), strict=True)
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
