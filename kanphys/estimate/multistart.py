"""The constants of a formula that the user wrote, found with or without starting values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.clock import Clock
from kanphys.errors import WorkError
from kanphys.estimate.candidate import estimate
from kanphys.estimate.constants import Columns, Constants
from kanphys.estimate.least_squares import Linearize, cost, least_squares, linear_least_squares, projected_out
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.starts import good_starts, linear_constants, off_grid
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, substitute, symbol, symbols

Bounds = Mapping[str, tuple[float | None, float | None]]

# Starts are compared on this many rows; only the winner is fitted to all of them.
TRIAL_ROWS = 2000
_WEIGHT = "the weight"


@dataclass(frozen=True)
class _Problem:
    """Least squares between `low` and `high`. Costs that differ by less than `rounding` are the same."""

    linearize: Linearize
    linear: Mask
    low: Array
    high: Array
    rounding: float

    def cost(self, values: Array) -> float:
        return cost(self.linearize, values)

    def best(self, solutions: list[Array], within: float = 1e-6) -> list[Array]:
        """The `solutions` whose cost is `within` a share of the least, in their order."""
        costs = [self.cost(values) for values in solutions]
        tie = min(costs) * (1 + within) + self.rounding
        return [values for values, reached in zip(solutions, costs, strict=True) if reached <= tie]

    def pins_down(self, values: Array) -> bool:
        """Whether every nonlinear constant is larger than its error, as it is not on a plateau or an asymptote."""
        zeros = Observations(np.zeros(len(self.linearize(values)[0])))
        stderr = estimate(Proposal(None, self.linearize, values), zeros, "plain", steps=0).stderr
        return bool(np.all((stderr < np.abs(values))[~self.linear]))

    def solve(self, start: Array, steps: int) -> Array:
        return least_squares(self.linearize, start, steps, (self.low, self.high))

    def solve_projected(self, start: Array, steps: int) -> Array:
        """Variable projection: the linear constants are solved for at every step, which widens the valley."""
        if self.linear.all() or not self.linear.any():
            return self.solve(start, steps)

        def project(others: Array) -> tuple[Array, Array]:
            values = np.zeros(len(start))
            values[~self.linear] = others
            errors, jacobian = self.linearize(values)
            basis = jacobian[:, self.linear]
            if not (np.isfinite(np.linalg.norm(basis, axis=0)).all() and np.isfinite(errors).all()):
                return start, np.zeros_like(basis)
            values[self.linear] = -linear_least_squares(basis, errors)
            return values, basis

        def linearize(others: Array) -> tuple[Array, Array]:
            values, basis = project(others)
            errors, jacobian = self.linearize(values)
            return errors, projected_out(basis, np.nan_to_num(jacobian[:, ~self.linear], posinf=0, neginf=0))

        with np.errstate(all="ignore"):
            return self.solve(project(least_squares(linearize, start[~self.linear], steps))[0], steps)


def bounds_of(names: list[str], bounds: Bounds) -> tuple[Array, Array]:
    """The lowest and the highest value of each constant."""
    ends = np.array([bounds.get(name, (None, None)) for name in names], dtype=float).reshape(-1, 2)
    low, high = np.where(np.isnan(ends), [-math.inf, math.inf], ends).T
    return low, high


def fit_model(
    template: Node,
    inputs: Columns,
    target: Array,
    start: Mapping[str, float],
    bounds: Bounds,
    seed: int,
    clock: Clock,
    weights: Array | None = None,
) -> Node:
    """`template` with a named, fitted constant for each symbol that is not among the `inputs`.

    A full `start` is followed to its own minimum. Starts that are missing, or that lead nowhere, are searched for.
    """
    names = [name for name in symbols(template) if name not in inputs]
    if not names:
        return template
    if weights is not None:
        weighted = template * symbol(_WEIGHT), {**inputs, _WEIGHT: weights}, target * weights
        return fit_model(*weighted, start, bounds, seed, clock).args[0]
    fitted = Constants(substitute(template, {name: Node("constant", name=name) for name in names}))
    low, high = bounds_of(names, bounds)
    linear = linear_constants(template, names)
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(target))[:TRIAL_ROWS])
    some = {name: inputs[name][rows] for name in symbols(template) if name in inputs}
    trial = _Problem(fitted.residuals(some, target[rows], None), linear, low, high, 1e-24 * float(target @ target))

    given = np.array([start.get(name, math.nan) for name in names])
    found = []
    if not np.isnan(given[~linear]).any():
        first = np.clip(np.nan_to_num(given, nan=1.0), low, high)
        found = [] if np.isnan(given).any() else [trial.solve(first, 1000)]
        found = trial.best([*found, trial.solve_projected(first, 1000)])[:1]
    if not found or not trial.pins_down(found[0]):
        shaken = {name: off_grid(column, rng) for name, column in some.items()}
        guesses = good_starts(template, names, shaken, target[rows], (given, low, high), rng, clock)
        guesses += [np.clip(np.nan_to_num(given, nan=neutral), low, high) for neutral in (0.0, 1.0)]
        # Of equally good fits, one with an aliased period does worse between the rows.
        between = replace(trial, linearize=fitted.residuals(shaken, target[rows], None))
        equals = between.best(trial.best(_minima(trial, guesses, clock)), within=0.1)
        found += sorted(equals, key=lambda values: _oddness(values[~linear], given[~linear]))
    best = trial.best(found)[0]
    whole = replace(trial, linearize=fitted.residuals(inputs, target, None))
    if math.isinf(whole.cost(best)):
        raise WorkError(
            f"{to_text(template)} is undefined on some rows for every value tried. "
            "Give --start values, or leave those rows out with --where"
        )
    return fitted.at(whole.solve(best, 20))


def _minima(problem: _Problem, guesses: list[Array], clock: Clock) -> list[Array]:
    """Where the `guesses` lead. Only the most promising are followed to the end."""
    reached = []
    for guess in guesses:
        reached.append(problem.solve_projected(guess, 40))
        if clock.stopped():
            break
    reached.sort(key=problem.cost)
    leaders = [problem.solve(values, 200) for values in reached[: 1 if clock.stopped() else 5]]
    mirror, nonlinear = leaders[0].copy(), ~problem.linear
    mirror[nonlinear] = np.sort(np.abs(mirror[nonlinear]))
    return [*leaders, problem.solve_projected(np.clip(mirror, problem.low, problem.high), 10), *reached]


def _oddness(values: Array, given: Array) -> tuple[float, float, int, int]:
    """Orders mirror images of one fit: near the given starts, with small phases, positive widths and rising rates."""
    known = ~np.isnan(given)
    distance = np.sum(np.abs(values - given)[known] / (np.abs(values) + np.abs(given) + 1e-300)[known])
    return (
        round(float(distance), 2),
        float(f"{np.abs(values).sum():.2g}"),
        int(np.sum(values < 0)),
        int(np.sum(np.diff(values) < 0)),
    )
