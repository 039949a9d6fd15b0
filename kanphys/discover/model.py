"""The constants of a formula that the user wrote, found with or without starting values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.clock import Clock
from kanphys.discover.constants import Columns, Constants, Linearize, least_squares, uncertainty_from
from kanphys.discover.starts import good_starts, linear_constants
from kanphys.errors import WorkError
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, substitute, symbols

Bounds = Mapping[str, tuple[float | None, float | None]]

# Starts are compared on this many rows; only the winner is fitted to all of them.
TRIAL_ROWS = 2000


@dataclass(frozen=True)
class _Problem:
    linearize: Linearize
    linear: Mask
    low: Array
    high: Array

    def cost(self, values: Array) -> float:
        errors = self.linearize(values)[0]
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(errors @ errors, nan=math.inf, posinf=math.inf))

    def pins_down(self, values: Array) -> bool:
        """Whether every nonlinear constant is larger than its error, as it is not on a plateau or an asymptote."""
        return bool(np.all((uncertainty_from(*self.linearize(values)).stderr < np.abs(values))[~self.linear]))

    def solve(self, start: Array, steps: int) -> Array:
        """The nearest minimum within the bounds."""
        values = least_squares(self.linearize, start, steps)
        if np.all((self.low <= values) & (values <= self.high)):
            return values
        from scipy import optimize

        inside = min((np.clip(each, self.low, self.high) for each in (start, values)), key=self.cost)
        if math.isinf(self.cost(inside)):
            return inside
        with np.errstate(all="ignore"):
            return optimize.least_squares(
                lambda trial: self.linearize(trial)[0],
                inside,
                lambda trial: np.nan_to_num(self.linearize(trial)[1], posinf=0, neginf=0),
                (self.low, self.high),
                method="dogbox",
                x_scale="jac",
                ftol=1e-14,
                xtol=1e-14,
                gtol=None,
                max_nfev=steps,
            ).x

    def solve_projected(self, start: Array, steps: int) -> Array:
        """Variable projection: the linear constants are solved for at every step, which widens the valley."""
        if self.linear.all() or not self.linear.any():
            return self.solve(start, steps)

        def project(others: Array) -> tuple[Array, Array]:
            values = np.zeros(len(start))
            values[~self.linear] = others
            errors, jacobian = self.linearize(values)
            basis = jacobian[:, self.linear]
            scales = np.linalg.norm(basis, axis=0)
            if not (np.isfinite(scales).all() and np.isfinite(errors).all()):
                return start, np.zeros_like(basis)
            scales[scales == 0] = 1.0
            values[self.linear] = -np.linalg.lstsq(basis / scales, errors)[0] / scales
            return values, basis / scales

        def linearize(others: Array) -> tuple[Array, Array]:
            values, basis = project(others)
            errors, jacobian = self.linearize(values)
            slopes = np.nan_to_num(jacobian[:, ~self.linear], posinf=0, neginf=0)
            return errors, slopes - basis @ np.linalg.lstsq(basis, slopes)[0]

        with np.errstate(all="ignore"):
            return self.solve(project(least_squares(linearize, start[~self.linear], steps))[0], steps)


def fit_model(
    template: Node, inputs: Columns, target: Array, start: Mapping[str, float], bounds: Bounds, seed: int, clock: Clock
) -> Node:
    """`template` with a named, fitted constant for each symbol that is not among the `inputs`.

    A full `start` is followed to its own minimum. Starts that are missing, or that lead nowhere, are searched for.
    """
    names = [name for name in symbols(template) if name not in inputs]
    if not names:
        return template
    fitted = Constants(substitute(template, {name: Node("constant", name=name) for name in names}))
    ends = np.array([bounds.get(name, (None, None)) for name in names], dtype=float)
    low, high = np.where(np.isnan(ends), [-math.inf, math.inf], ends).T
    linear = linear_constants(template, names)
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(target))[:TRIAL_ROWS])
    some = {name: inputs[name][rows] for name in symbols(template) if name in inputs}
    trial = _Problem(fitted.residuals(some, target[rows], None), linear, low, high)

    given = np.array([start.get(name, math.nan) for name in names])
    found = []
    if not np.isnan(given[~linear]).any():
        first = np.clip(np.nan_to_num(given, nan=1.0), low, high)
        found = [] if np.isnan(given).any() else [trial.solve(first, 1000)]
        found = [_best(trial, [*found, trial.solve_projected(first, 1000)], target[rows])[0]]
    if not found or not trial.pins_down(found[0]):
        searched = []
        neutral = [np.clip(np.nan_to_num(given, nan=value), low, high) for value in (0.0, 1.0)]
        for guess in [*good_starts(template, names, some, target[rows], (given, low, high), rng), *neutral]:
            searched.append(trial.solve_projected(guess, 40))
            if clock.stopped():
                break
        searched.sort(key=trial.cost)
        leaders = [trial.solve(each, 200) for each in searched[: 1 if clock.stopped() else 5]]
        for leader in leaders[:1]:
            ascending = leader.copy()
            ascending[~linear] = np.sort(np.abs(leader[~linear]))
            leaders.append(trial.solve_projected(np.clip(ascending, low, high), 10))
        equals = _best(trial, leaders + searched, target[rows])
        found += sorted(equals, key=lambda values: _oddness(values[~linear], given[~linear]))
    best = _best(trial, found, target[rows])[0] if found else given
    whole = _Problem(fitted.residuals(inputs, target, None), linear, low, high)
    if math.isinf(whole.cost(best)):
        raise WorkError(
            f"{to_text(template)} is undefined on some rows for every value tried. "
            "Give --start values, or leave those rows out with --where"
        )
    return fitted.at(whole.solve(best, 20))


def _best(problem: _Problem, solutions: list[Array], target: Array) -> list[Array]:
    """The `solutions` that tie for the least cost, in their order."""
    costs = [problem.cost(values) for values in solutions]
    tie = min(costs, default=0) * (1 + 1e-6) + 1e-24 * (target @ target)
    return [values for values, cost in zip(solutions, costs, strict=True) if cost <= tie]


def _oddness(values: Array, given: Array) -> tuple[float, int, int]:
    """Orders mirror images of one fit: near the given starts, positive widths, and rates that ascend."""
    known = ~np.isnan(given)
    distance = np.sum(np.abs(values - given)[known] / (np.abs(values) + np.abs(given) + 1e-300)[known])
    return round(float(distance), 2), int(np.sum(values < 0)), int(np.sum(np.diff(values) < 0))
