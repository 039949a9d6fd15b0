"""One solution on given meshes: Newton's method, and in time the three-stage Radau IIA method.

The steps follow Hairer and Wanner, Solving Ordinary Differential Equations II (1996), section IV.8. Each is a window
with a cubic of its own, so a history of any length costs no more per hour than a short one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError

from kanphys.arrays import Array
from kanphys.clock import Clock, Stopped
from kanphys.pde.galerkin.assembly import Solve, Space, System
from kanphys.pde.galerkin.knots import along
from kanphys.pde.galerkin.separated import first_edges, solve_separated

STAGES = np.array([(4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10, 1.0])
NODES = np.array([0.0, *STAGES])
PROBE = 0.4
"""Where in a step the cubic is put into the equation: between two stages, where it is worst."""
_POWERS = np.linalg.inv(np.vander(NODES, increasing=True))
_AT = np.array([*STAGES, PROBE])
VALUES = np.vander(_AT, 4, increasing=True) @ _POWERS
RATES = (np.vander(_AT, 3, increasing=True) * [1, 2, 3]) @ _POWERS[1:]
"""From the values at `NODES` to those of their cubic, and to its derivative, at the stages and the probe."""
BEZIER = np.linalg.inv([[math.comb(3, k) * s**k * (1 - s) ** (3 - k) for k in range(4)] for s in NODES])

_EIGEN = np.linalg.eig(RATES[:3, 1:])
_REAL, _COMPLEX = np.abs(_EIGEN[0].imag).argmin(), _EIGEN[0].imag.argmax()
SHIFTS = (float(_EIGEN[0][_REAL].real), complex(_EIGEN[0][_COMPLEX]))
DECOUPLE, COUPLE = np.linalg.inv(_EIGEN[1])[[_REAL, _COMPLEX]], _EIGEN[1][:, [_REAL, _COMPLEX]] * [1, 2]
"""They split the stages' Newton system into a real one and a complex one."""

SHORTEST = 1e-11
"""The shortest step, as a share of the size of time."""
NEWTON_STEPS, STAGE_ITERATIONS = 80, 7
CACHED_FLOATS, HISTORY_FLOATS = 3e7, 5e7
"""Kept of factorisations, and of a solution: 240 and 400 MB."""


class Exhausted(Exception):
    """The budget is spent."""


class Diverged(Exception):
    """Newton's method found no root."""


@dataclass
class Budget:
    """Work in nominal seconds, so that a run without a time limit ends in the same place on any machine."""

    clock: Clock
    limit: float = math.inf
    spent: float = 0.0
    reserve: float = 0.0

    @property
    def stopped(self) -> Stopped | None:
        return self.clock.stopped(self.reserve) or ("budget" if self.spent >= self.limit else None)

    def spend(self, seconds: float) -> None:
        self.spent += seconds
        if self.stopped:
            raise Exhausted


def factor_cost(size: int, bandwidth: int, symmetric: bool) -> float:
    return 5e-5 + size * bandwidth * (5e-9 + bandwidth * (2.5e-11 if symmetric else 1e-10))


@dataclass(frozen=True)
class Control:
    """How to step. A step's error is kept below `tolerance` times each field's `scales`, unless steps are `fixed`.

    Steps end on all `stops`. After each of the `shocks` errors count less for a while, whose length is its value.
    No step takes a weight right across one of its field's `bands`, in which a material does something sudden.
    """

    stops: Array
    scales: Array
    tolerance: float
    fixed: bool = False
    shocks: Mapping[float, float] = field(default_factory=dict)
    bands: Mapping[int, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Discrete:
    """Weights `[nodes, size]` on a space, at the start and the stages of steps that end at `times`, or a single row.

    A `failure` says why they are no solution. `mismatch` is how far the fixed values moved the initial state.
    `edges` are there if the weights were found as their products.
    """

    system: System
    weights: Array
    times: Array
    failure: str = ""
    mismatch: float = 0.0
    edges: Sequence[Array] = ()

    @property
    def nodes(self) -> Array:
        """The time of each row of weights."""
        return np.append(self.times[0], self.times[:-1, None] + np.diff(self.times)[:, None] * STAGES)

    def at(self, times: Array) -> Array:
        """The weights `[times, fields, *splines]`."""
        return self.system.space.unpack(self.vectors(times))

    def vectors(self, times: Array, derivative: bool = False) -> Array:
        if len(self.times) == 1:
            return np.repeat(self.weights * (not derivative), len(times), axis=0)
        sign = np.sign(self.times[-1] - self.times[0])
        step = (np.searchsorted(sign * self.times, sign * times) - 1).clip(0, len(self.times) - 2)
        lengths = np.diff(self.times)[step]
        powers = np.vander((times - self.times[step]) / lengths, 4, increasing=True)
        shares = (powers[:, :3] * [1, 2, 3]) @ _POWERS[1:] / lengths[:, None] if derivative else powers @ _POWERS
        return sum(shares[:, [node]] * self.weights[3 * step + node] for node in range(4))  # type: ignore[return-value]


def solve_on(
    space: Space, parameters: Mapping[str, float], control: Control, budget: Budget, near: Discrete | None = None
) -> Discrete:
    """The solution on `space`, or as much as could be found of it. A steady one starts from a solution `near` it."""
    form = space.form
    system = System(space, form.integrals, parameters)
    levels = np.array([*form.levels, *[0.0] * len(form.waves)])[space.fields]
    rows, times, failure, mismatch = [levels[None]], [control.stops[0]], "", 0.0
    edges = first_edges(space) if form.separable else []
    if near and not near.failure and form.time is None and (edges or not form.linear):
        moves = [mesh.interpolation(old) for mesh, old in zip(space.meshes, near.system.space.meshes, strict=True)]
        edges = [old @ move.T for old, move in zip(near.edges, moves, strict=False)]
        weights = near.at(near.times)
        for axis, move in enumerate(moves, start=2):
            weights = along(move, weights, axis)
        rows = [space.pack(weights) / space.pack(np.ones_like(weights))]
    try:
        if form.separable:
            rows[0], edges = solve_separated(system, parameters, edges, control.tolerance, budget.spend)
        elif form.time is None:
            rows = [newton(system, 0.0, rows[0], budget, linear=form.linear, symmetric=form.symmetric)]
        else:
            start, mismatch = _initial_state(system, parameters, levels[None], control, budget)
            rows = [start]
            for time, stages in Radau(system, control, budget).march(start[0]):
                times.append(time)
                rows.append(stages)
                if len(rows) * stages.size > HISTORY_FLOATS:
                    failure = "the history outgrew its memory"
                    break
    except Exhausted:
        failure = "the run was stopped"
    except Diverged:
        failure = "Newton's method found no solution"
    except LinAlgError:
        failure = "the equations are singular or undefined"
    if failure and form.time is not None:
        failure += f" at {form.problem.axes[form.time].name} = {times[-1]:.6g}"
        times.append(control.stops[-1])
        rows.append(rows[-1][[-1, -1, -1]])
    return Discrete(system, np.concatenate(rows), np.array(times), failure, mismatch, edges)


def newton(system: System, time: float, start: Array, budget: Budget, *, linear: bool, symmetric: bool) -> Array:
    """A root `[1, size]`, by Newton's method with Deuflhard's test of natural monotonicity for the damping."""
    space, times, weights = system.space, np.array([time]), start
    cost = factor_cost(space.size, space.bandwidth, symmetric) + 4 * system.cost
    for _ in range(NEWTON_STEPS):
        budget.spend(cost)
        state = () if linear else (weights,)
        solve = space.factor(system.jacobian(time, *state)[0], symmetric)
        step = -solve(system.residual(times, *state)[0])[None]
        if not np.isfinite(step).all():
            raise LinAlgError
        if linear:
            return step
        sizes = np.array([np.abs((weights + step)[:, space.fields == f]).max() for f in range(space.shape[0])])
        units = (sizes + 1e-300)[space.fields]
        size = np.abs(step / units).max()
        for damping in 0.5 ** np.arange(14):
            left = np.abs(solve(system.residual(times, weights + damping * step)[0]) / units).max()
            if left <= (1 - damping / 4) * size or size < 1e-8:
                break
        else:
            raise Diverged
        weights = weights + damping * step
        if size < 1e-8 or (damping == 1 and left < 1e-12):
            return weights
    raise Diverged


def _initial_state(
    system: System, parameters: Mapping[str, float], levels: Array, control: Control, budget: Budget
) -> tuple[Array, float]:
    """The projection of the initial conditions, with the fixed values on their faces, and how much those differ.

    Projecting both at once would make the splines ring where they disagree.
    """
    space, form, time = system.space, system.space.form, control.stops[0]
    free = newton(System(space, form.initial, parameters), time, levels, budget, linear=False, symmetric=False)
    fixing = [face for face in form.faces if face.fix and not any(jet.rate for jet in face.inputs.values())]
    if not fixing:
        return free, 0.0
    time += SHORTEST * (control.stops[-1] - time)
    held = newton(
        System(space, [*form.initial, *fixing], parameters), time, free, budget, linear=False, symmetric=False
    )
    state = np.where(space.pack(sum(system.areas)[None]) > 0, held, free)  # type: ignore[index]
    return state, float((np.abs(state - free) / control.scales[space.fields]).max())


class Radau:
    """Steps that halve and double between stops, so that a linear problem needs few factorisations."""

    def __init__(self, system: System, control: Control, budget: Budget) -> None:
        self.system, self.control, self.budget, self.space = system, control, budget, system.space
        space, self.linear = system.space, system.space.form.linear
        self.units = control.tolerance * control.scales[space.fields]
        self.size = np.abs(control.stops).max()
        self.solvers = lru_cache(max(int(CACHED_FLOATS / (9 * space.size * (space.bandwidth + 1))), 2))(self._solvers)
        self.solve_cost = 2e-5 + 4e-9 * space.size * space.bandwidth
        self.entries = system.jacobian(0.0) if self.linear else np.zeros(0)
        self.matrices = [space.matrix(entries) for entries in self.entries]
        self.free = space.pack(sum(system.areas)[None])[0] == 0  # type: ignore[index]

    def march(self, state: Array) -> Iterator[tuple[float, Array]]:
        """The end of each step from `state` on, and the weights at its stages."""
        control, rate, first = self.control, np.zeros_like(state), math.inf
        shock, calm, initial = control.stops[0], 0.0, state
        for start, stop in pairwise(control.stops.tolist()):
            if start in control.shocks:
                shock, calm, rate = start, control.shocks[start], np.zeros_like(state)
            parts = 1 if control.fixed else 2 ** math.ceil(math.log2(max(abs(stop - start) / first, 1)) - 1e-6)
            done = 0
            while done < parts:
                step = (stop - start) / parts
                time, shortest = start + done * step, abs(step) < SHORTEST * self.size
                leniency = max(calm / abs(time + step - shock), 1)
                stages, error = self._step(time, step, state, rate, leniency)
                if not control.fixed and leniency == 1 and error <= 1 and self._leaps(state, stages[-1]):
                    error = 2
                if error > 1 and not (shortest and math.isfinite(error)):
                    if shortest:
                        raise Diverged
                    halves = 2 ** (1 if math.isinf(error) else min(math.ceil(math.log2(error) / 3), 4))
                    parts, done = parts * halves, done * halves
                    continue
                with np.errstate(over="ignore"):
                    rate = (RATES[2, 0] * state + RATES[2, 1:] @ stages) / step
                first = first if done else abs(step) * (2 if error < 0.1 else 1)
                state, done = stages[-1], done + 1
                # A field may outgrow the scale that was expected of it.
                self.units = np.maximum(self.units, control.tolerance * np.abs(state - initial))
                yield (stop if done == parts else start + done * step), stages
                if error < 0.08 and done % 2 == 0:
                    parts, done = parts // 2, done // 2

    def _leaps(self, before: Array, after: Array) -> bool:
        for index, bands in self.control.bands.items():
            own = self.free & (self.space.fields == index)
            low, high = np.minimum(before, after)[own, None], np.maximum(before, after)[own, None]
            if ((low < bands[:, 0]) & (high > bands[:, 1])).any():
                return True
        return False

    def _solvers(self, step: float) -> list[Solve]:
        space, (stiffness, mass) = self.space, self.entries
        self.budget.spend(4 * factor_cost(space.size, space.bandwidth, False))
        return [space.factor(stiffness + shift / step * mass, space.form.symmetric) for shift in SHIFTS]

    def _correction(self, solvers: list[Solve], residuals: Array) -> Array:
        real, other = DECOUPLE @ residuals
        return -(COUPLE @ [solvers[0](real.real), solvers[1](other)]).real

    @np.errstate(all="ignore")
    def _step(self, time: float, step: float, state: Array, rate: Array, leniency: float) -> tuple[Array, float]:
        """The stages, and their error as a multiple of what is allowed: infinite if there are none."""
        times = time + step * _AT
        times[2] -= math.copysign(0.02 * SHORTEST * self.size, step)  # A jump at the end belongs to the next step.
        key, units = float(f"{step:.10e}"), leniency * self.units
        if self.linear:
            self.budget.spend(self.system.cost / 2 + 2 * self.solve_cost)
            (stiffness, mass), solvers = self.matrices, self.solvers(key)
            residuals = self.system.residual(times) + stiffness @ state
            change = self._correction(solvers, residuals[:3])
            defect = residuals[3] + stiffness @ (VALUES[3, 1:] @ change) + mass @ (RATES[3, 1:] @ change / step)
            if not np.isfinite(defect).all():
                raise LinAlgError
        else:
            change, defect = self._iterate(times, key, state, rate, units)
            if defect is None:
                return change, math.inf
        if self.control.fixed:
            return state + change, 0.0
        return state + change, float(np.nan_to_num(np.abs(self.solvers(key)[0](defect) / units).max(), nan=np.inf))

    def _iterate(
        self, times: Array, step: float, state: Array, rate: Array, units: Array
    ) -> tuple[Array, Array | None]:
        """The simplified Newton iteration for the stages' changes, and the residual at the probe if it converges."""
        change = np.outer(STAGES * step, rate)
        for attempt in range(0 if len(self.entries) else 1, 3):
            if attempt:
                # First with the Jacobian of an earlier step, then with one at the forecast, then from rest.
                change = np.outer(STAGES * step, rate * (attempt == 1))
                self.entries = self.system.jacobian(times[1], state + change[[1]], rate[None])
                self.solvers.cache_clear()
                self.budget.spend(4 * self.system.cost)
            try:
                solvers, before = self.solvers(step), math.inf
            except LinAlgError:
                continue
            for iteration in range(STAGE_ITERATIONS * (3 if self.control.fixed else 1)):
                self.budget.spend(1.5 * self.system.cost + self.solve_cost)
                residuals = self.system.residual(times, state + VALUES[:, 1:] @ change, RATES[:, 1:] @ change / step)
                correction = self._correction(solvers, residuals[:3])
                size, change = np.abs(correction / units).max(), change + correction
                if size < 0.05:
                    self.entries = self.entries if iteration < 3 else self.entries[:0]
                    return change, residuals[3]
                if not size < 0.8 * before:
                    break
                before = size
        self.entries = self.entries[:0]
        return change, None
