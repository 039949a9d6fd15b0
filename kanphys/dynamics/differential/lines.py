"""A field along one coordinate by the method of lines: Chebyshev collocation in space (Trefethen, 2000), BDF3 in time.

The outermost sensors are the boundary. A nonlinear equation is linearised along a guess of the whole solution, so
that the formula is evaluated for all steps at once, and Newton's method improves that guess.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import Akima1DInterpolator, BarycentricInterpolator, CubicSpline

from kanphys.arrays import Array
from kanphys.dynamics.differential.log import Log
from kanphys.dynamics.differential.system import System

# Nodes beyond the number of sensors, and their limits. The time grows with their cube.
SPARE_NODES, FEWEST_NODES, MOST_NODES = 10, 18, 48
# A log gets about so many steps, and each of its rows at most so many.
STEPS, MAX_STEPS_PER_ROW = 1200, 8
BDF_NOW, BDF_PAST = 11 / 6, np.array([1 / 3, -3 / 2, 3.0])
# Newton's method ends with a step of this share of the field's spread. What is left is about its square.
NEWTON_STEPS, NEWTON_TOLERANCE = 10, 3e-3
WINDOW = 400


@dataclass(frozen=True)
class Field:
    """A `log` whose states are the quantity `name` at rising `places` of the coordinate `space`."""

    log: Log
    places: Array
    name: str
    space: str

    @property
    def symbols(self) -> tuple[str, str, str]:
        """Of the quantity and its two derivatives."""
        return self.name, f"{self.name}_{self.space}", f"{self.name}_{self.space * 2}"

    @cached_property
    def nodes(self) -> Array:
        count = min(max(len(self.places) + SPARE_NODES, FEWEST_NODES), MOST_NODES)
        return self.places[0] + np.ptp(self.places) * (1 - np.cos(np.linspace(0, np.pi, count))) / 2

    @cached_property
    def operators(self) -> Array:
        """The matrices that take the values at the nodes to the three `symbols` there."""
        gaps, weights = self.nodes[:, None] - self.nodes + np.eye(len(self.nodes)), self._weights
        first = weights / weights[:, None] / gaps
        first -= np.diag(first.sum(axis=1))
        return np.array([np.eye(len(first)), first, first @ first])

    @cached_property
    def to_sensors(self) -> Array:
        return self.to_places(self.places)

    def to_places(self, places: Array) -> Array:
        return BarycentricInterpolator(self.nodes, np.eye(len(self.nodes)), wi=self._weights)(places)

    def profile(self, readings: Array) -> Array:
        """The values at the nodes from one row of `readings`, of which some may be missing."""
        known = np.isfinite(readings)
        return CubicSpline(self.places[known], readings[known])(self.nodes)

    @property
    def _weights(self) -> Array:
        return (-1.0) ** np.arange(len(self.nodes)) * np.r_[0.5, np.ones(len(self.nodes) - 2), 0.5]


@dataclass(frozen=True)
class Steps:
    """The even steps through one run: their `length`, and the `boundary` and the `inputs` at the end of each.

    `rows` is the place of each row among them, from 0 for the start.
    """

    length: float
    boundary: Array
    inputs: dict[str, Array]
    rows: Array

    def part(self, steps: slice) -> "Steps":
        inputs = {name: column[steps] for name, column in self.inputs.items()}
        return replace(self, boundary=self.boundary[steps], inputs=inputs)

    def at_rows(self, values: Array) -> Array:
        """`values` at the start and after each step, interpolated to the rows."""
        before = np.minimum(self.rows.astype(np.int64), len(values) - 2)
        share = (self.rows - before).reshape(-1, *[1] * (values.ndim - 1))
        return (1 - share) * values[before] + share * values[before + 1]


def steps_through(log: Log, run: slice, longest: float) -> Steps:
    """Steps of at most `longest`, a whole number of which make the usual time between rows."""
    times, usual = log.times[run], float(np.median(np.diff(log.times[run])))
    count = max(round(np.ptp(times) / usual), 1) * max(math.ceil(usual / longest - 1e-6), 1)
    grid, length = np.linspace(times[0], times[-1], count + 1, retstep=True)
    # A straight line would flatten a wave, and a spline would ring at a step.
    boundary = Akima1DInterpolator(times, log.readings[run][:, [0, -1]], method="makima")(grid[1:])
    inputs = {name: np.interp(grid[1:], times, column[run]) for name, column in log.inputs.items()}
    return Steps(float(length), boundary, inputs, (times - times[0]) / length)


def time_step(log: Log) -> float:
    return float(np.median(log.steps)) / min(math.ceil(STEPS / len(log.times)), MAX_STEPS_PER_ROW)


def variables_of(field: Field, steps: Steps, solution: Array) -> dict[str, Array]:
    """What a rate may depend on, at every node of every step."""
    count, size = solution.shape
    own = zip(field.symbols, (solution @ field.operators.transpose(0, 2, 1)).reshape(3, -1), strict=True)
    inputs = {name: np.repeat(column, size) for name, column in steps.inputs.items()}
    return {**dict(own), field.space: np.tile(field.nodes, count), **inputs}


def march(system: System, field: Field, steps: Steps, past: Array, guess: Array, by: tuple[str, ...] | None) -> Array:
    """The solution (steps, nodes, columns) of `system`, linearised along a `guess`, after three `past` profiles.

    Unless `by` is None, its derivatives follow in more columns: by those constants, and by the start at each node.
    """
    count, size = guess.shape
    variables = variables_of(field, steps, guess)
    fields = np.reshape([variables[name] for name in field.symbols], (3, count, size))
    rates, jacobian = system.linearize(variables, (*field.symbols, *(by or ())))
    jacobian = jacobian.reshape(count, size, -1)
    forcing = jacobian[:, :, 2:].copy()
    forcing[:, :, 0] = rates.reshape(count, size) - np.einsum("kni,ikn->kn", jacobian[:, :, :3], fields)
    factors = jacobian[:1, :, :3] if np.all(jacobian[:, :, :3] == jacobian[:1, :, :3]) else jacobian[:, :, :3]
    matrices = BDF_NOW / steps.length * np.eye(size) - np.einsum("kni,inm->knm", factors, field.operators)

    # Unless diffusion reaches upstream as far as the first node, only the end where the flow enters can be prescribed.
    inflow = -jacobian[:, :, 1].mean()
    diffuses = jacobian[:, :, 2].mean() > abs(inflow) * (field.nodes[1] - field.nodes[0]) / 2
    inside = np.ones(size)
    for end, is_fixed in ((0, diffuses or inflow > 0), (-1, diffuses or inflow < 0)):
        if is_fixed:
            matrices[:, end], inside[end] = np.eye(size)[end], 0.0
            forcing[:, end], forcing[:, end, 0] = 0.0, steps.boundary[:, end]
    inverses = np.linalg.inv(matrices)
    carried = np.broadcast_to(inverses * (inside / steps.length), (count, size, size))
    solution = np.zeros((count + 3, size, forcing.shape[2] + (0 if by is None else size)))
    solution[:3, :, 0], solution[3:, :, : forcing.shape[2]] = past, inverses @ forcing
    if by is not None:
        solution[:3, :, -size:] = np.eye(size)
    flat = solution.reshape(count + 3, -1)
    for step in range(count):
        solution[step + 3] += carried[step] @ (BDF_PAST @ flat[step : step + 3]).reshape(size, -1)
    return solution[3:]


def solve(system: System, field: Field, steps: Steps, past: Array, guess: Array) -> Array:
    """The solution (steps, nodes) by Newton's method from a `guess`. NaN if that finds none."""
    tolerance = NEWTON_TOLERANCE * np.nanstd(field.log.readings)
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            before, guess = guess, march(system, field, steps, past, guess, None)[:, :, 0]
            if not np.isfinite(guess).all():
                break
            if _is_linear(system, field) or np.abs(guess - before).max() < tolerance:
                return guess
    return np.full_like(guess, np.nan)


def _is_linear(system: System, field: Field) -> bool:
    """Whether the rate's derivatives are the same at the two ends of the readings' range."""
    ends = np.nanquantile(field.log.readings, [0, 1])
    variables = {name: np.ones(2) for name in (field.space, *field.log.inputs)}
    variables |= dict(zip(field.symbols, (ends, np.array([-0.3, 0.7]), np.array([0.2, -0.9])), strict=True))
    low, high = system.linearize(variables, field.symbols)[1]
    return bool(np.allclose(low, high, rtol=1e-12, atol=0))


def run_field(system: System, field: Field, longest: float) -> Array:
    """The sensors at every row, from the first row of each run and the boundary alone."""
    log = field.log
    predicted = np.full(log.readings.shape, np.nan)
    for run in log.runs():
        predicted[run] = log.readings[run.start]
        if run.stop - run.start < 2:
            continue
        steps, past = steps_through(log, run, longest), np.tile(field.profile(log.readings[run.start]), (3, 1))
        sensors = [past[-1:] @ field.to_sensors.T]
        for first in range(0, len(steps.boundary), WINDOW):
            part = steps.part(slice(first, first + WINDOW))
            solution = solve(system, field, part, past, np.tile(past[-1], (len(part.boundary), 1)))
            past = np.vstack([past, solution])[-3:]
            sensors.append(solution @ field.to_sensors.T)
        predicted[run] = steps.at_rows(np.vstack(sensors))
    return predicted
