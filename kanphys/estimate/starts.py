"""Starting values for a formula's constants, from the scales of the data."""

import math

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.clock import Clock
from kanphys.estimate.constants import Columns
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, degree

ROWS = 200
DRAWS = 400
KEPT = 24


def linear_constants(template: Node, names: list[str]) -> Mask:
    """Marks a set of the constants `names` in which `template` is linear, all of them at once."""
    linear: set[str] = set()
    for name in names:
        if degree(template, linear | {name}) <= 1:
            linear.add(name)
    return np.array([name in linear for name in names])


def good_starts(
    template: Node,
    names: list[str],
    inputs: Columns,
    target: Array,
    limits: tuple[Array, Array, Array],
    rng: np.random.Generator,
    clock: Clock,
) -> list[Array]:
    """Varied values of the constants `names` that fit well, best first.

    `limits` holds the given starts (NaN where there is none) and the lower and upper bounds. Only the
    nonlinear constants are drawn. Each round redraws one of them in the best sets, and solves for the linear ones.
    """
    given, low, high = limits
    linear = linear_constants(template, names)
    rows = np.linspace(0, len(target) - 1, min(ROWS, len(target))).astype(int)
    columns = {name: column[rows] for name, column in inputs.items()}

    def draw() -> Array:
        drawn = _plausible([*columns.values()], target[rows], (DRAWS, len(names)), rng)
        drawn = np.where(np.isnan(given) | (rng.random(drawn.shape) < 0.1), drawn, given)
        with np.errstate(invalid="ignore"):
            between = low + rng.random(drawn.shape) * (high - low)
        within = np.where(
            np.isfinite(between), between, np.where(np.isfinite(low), low + abs(drawn), high - abs(drawn))
        )
        return np.where((low <= drawn) & (drawn <= high), drawn, within)

    best = np.zeros((0, len(names)))
    free = np.flatnonzero(~linear)
    for column in [None, None, *free, *free, *free][:26]:
        trials = draw()
        if column is not None and len(best):
            redrawn = trials[:, column]
            trials = best[rng.integers(len(best), size=DRAWS)]
            trials[:, column] = redrawn
        trials, costs = _solved(template, names, linear, np.vstack([best, trials]), columns, target[rows])
        # One set for each level of cost, or copies of the leader would crowd out all the others.
        with np.errstate(divide="ignore"):
            levels, firsts = np.unique(np.round(np.log(np.sort(costs)) * 20), return_index=True)
        best = trials[np.argsort(costs)[firsts[levels < math.inf][:KEPT]]]
        if clock.stopped():
            break
    return list(best)


def off_grid(column: Array, rng: np.random.Generator) -> Array:
    """`column` shaken a little if it is a fine, even grid, on which an aliased period would fit like the true one."""
    steps = np.diff(np.unique(column))
    if len(steps) < 20 or not np.isclose(np.median(steps), steps.min(), rtol=0.01, atol=0):
        return column
    return np.clip(column + steps.min() * rng.uniform(-0.3, 0.3, len(column)), column.min(), column.max())


def _plausible(columns: list[Array], target: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Random values of the kinds that constants have: a position, a width or rate, a pure number, or anything."""
    pool = np.array([*columns, *columns, target])
    which = rng.integers(len(pool), size=shape)
    position = pool[which, rng.integers(pool.shape[1], size=shape)]
    size = np.abs(pool).max(axis=1)[which] * 10 ** rng.uniform(-2.5, 0.7, shape)
    sign = rng.choice([1, 1, 1, -1], shape)
    with np.errstate(all="ignore"):
        kinds = [
            position,
            sign * size,
            sign / size,
            sign * size ** rng.choice([-3.0, -2.0, -1.0, 1.0, 2.0], shape),
            sign * 10 ** rng.uniform(-1, 1, shape),
            sign * 10 ** rng.uniform(-12, 9, shape),
        ]
    return np.nan_to_num(np.choose(rng.integers(len(kinds), size=shape), kinds), posinf=1.0, neginf=-1.0)


def _solved(
    template: Node, names: list[str], linear: Mask, trials: Array, columns: Columns, target: Array
) -> tuple[Array, Array]:
    """The `trials` with their linear constants solved for, and their sums of squared errors."""

    def values(coefficients: Array) -> Array:
        constants = {name: trials[:, [index]] for index, name in enumerate(names)}
        constants |= dict(zip(np.array(names)[linear], coefficients, strict=True))
        return evaluate(template, {**columns, **constants}) + np.zeros((len(trials), len(target)))

    count = int(linear.sum())
    with np.errstate(all="ignore"):
        offset = values(np.zeros(count))
        errors = target - offset
        if count:
            basis = np.stack([values(unit) - offset for unit in np.eye(count)], axis=1)
            scales = np.sqrt(np.einsum("tcr,tcr->tc", basis, basis))
            errors[~np.isfinite(scales).all(axis=1)] = math.inf
            scales[~(scales > 1e-150)] = math.inf
            basis = np.nan_to_num(basis / scales[..., None], posinf=0, neginf=0)
            gram = basis @ basis.swapaxes(1, 2) + 1e-12 * np.eye(count)
            solution = np.linalg.solve(gram, basis @ errors[..., None])
            errors -= (solution * basis).sum(axis=1)
            trials = trials.copy()
            trials[:, linear] = solution[..., 0] / scales
        return trials, np.nan_to_num(np.sum(errors**2, axis=1), nan=math.inf, posinf=math.inf)
