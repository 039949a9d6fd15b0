"""Ordinary differential equations, integrated by the classical Runge-Kutta method over all intervals of a log at once.

No loop runs over time. A free run is Newton's method on the states at all rows of a window (Bellen and Zennaro, 1989).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtbtrs

from kanphys.arrays import Array, Indices
from kanphys.dynamics.differential.log import Log
from kanphys.formula.evaluate import evaluate, gradient
from kanphys.formula.tree import Node, constant, rewrite, substitute, symbol, walk

# The integrator's error in one interval, as a share of the noise. It is systematic, so it has to be far smaller.
STEP_ERROR = 2e-3
NEWTON_STEPS, NEWTON_TOLERANCE = 8, 1e-10
FIRST_WINDOW, MAX_WINDOW = 256, 32_768


@dataclass(frozen=True)
class System:
    """The rate of each state, as a formula in the states, the inputs and the `constants`. Hidden states come last."""

    rates: Mapping[str, Node]
    constants: Mapping[str, float]

    @property
    def values(self) -> Array:
        return np.array(list(self.constants.values()), dtype=float)

    def at(self, values: Array) -> "System":
        return replace(self, constants=dict(zip(self.constants, values.tolist(), strict=True)))

    def formulas(self) -> dict[str, Node]:
        """The rates with the constants' values in place of their names."""
        values = {name: constant(value) for name, value in self.constants.items()}
        return {state: substitute(rate, values) for state, rate in self.rates.items()}

    def fixed(self) -> "System":
        """The same equations with no constant left to fit."""
        return System(self.formulas(), {})

    def linearize(self, variables: Mapping[str, Array], by: tuple[str, ...]) -> tuple[Array, Array]:
        """The rates (rows, states), and their derivatives (rows, states, names) `by` some variables and constants."""
        if by not in self._marked:
            self._marked[by] = [self._mark(rate, by) for rate in self.rates.values()]
        parts = [(*gradient(marked, variables), owners) for marked, owners in self._marked[by]]
        rates = np.stack([rate for rate, _, _ in parts], axis=1)
        return rates, np.stack([jacobian @ owners for _, jacobian, owners in parts], axis=1)

    @cached_property
    def _marked(self) -> dict[tuple[str, ...], list[tuple[Node, Array]]]:
        return {}

    def _mark(self, rate: Node, by: tuple[str, ...]) -> tuple[Node, Array]:
        """`rate` with a fitted constant at each use of a name, and the matrix that sums the uses of each name."""

        def marked(node: Node) -> Node:
            if node.op != "symbol":
                return node
            if node.name in self.constants:
                return Node("constant", value=self.constants[node.name], name=node.name)
            return symbol(node.name) + Node("constant", name=node.name) if node.name in by else node

        tree = rewrite(rate, marked)
        uses = [node.name for node in walk(tree) if node.op == "constant"]
        return tree, np.array([[use == name for name in by] for use in uses], dtype=float).reshape(len(uses), len(by))


def advance(
    system: System, log: Log, starts: Array, step: float, by: tuple[str, ...] = (), first: int = 0
) -> tuple[Array, Array]:
    """The states at the end of intervals from number `first` on, and their derivatives (intervals, states, names).

    `starts` are the states at their start. `by` is empty, or the states and then any constants.
    """
    names, lengths = tuple(system.rates), log.steps[first : first + len(starts)]
    counts = np.ceil(lengths / step - 1e-6).clip(1)
    # The first of the last axis is the state itself, and the others follow the variational equations.
    joint = np.concatenate([starts[:, :, None], np.tile(np.eye(len(names), len(by)), (len(starts), 1, 1))], axis=2)

    def rate_of(now: Array, inputs: dict[str, Array]) -> Array:
        variables = dict(zip(names, now[:, :, 0].T, strict=True)) | inputs
        if not by:
            rates = [evaluate(rate, variables | dict(system.constants)) for rate in system.rates.values()]
            return np.stack(rates, axis=1)[:, :, None]
        values, jacobian = system.linearize(variables, by)
        change = jacobian[:, :, : len(names)] @ now
        change[:, :, 0] = values
        change[:, :, 1 + len(names) :] += jacobian[:, :, len(names) :]
        return change

    with np.errstate(all="ignore"):
        for done in range(int(counts.max(initial=0))):
            active: Indices = np.flatnonzero(counts > done)
            now, h = joint[active], (lengths / counts)[active, None, None]
            early, middle, late = (log.inputs_at((done + s) / counts[active], first + active) for s in (0, 0.5, 1))
            k1 = rate_of(now, early)
            k2 = rate_of(now + h / 2 * k1, middle)
            k3 = rate_of(now + h / 2 * k2, middle)
            joint[active] = now + h / 6 * (k1 + 2 * (k2 + k3) + rate_of(now + h * k3, late))
    return joint[:, :, 0], joint[:, :, 1:]


def longest_step(system: System, log: Log, states: Array, sigma: Array, halvings: int) -> float:
    """The step whose error does not matter beside the noise `sigma`, along `states`, after at most `halvings`."""
    starts, step = states[log.ends - 1], float(np.quantile(log.steps, 0.9)) * 1.05
    coarse = advance(system, log, starts, step)[0]
    for _ in range(halvings):
        fine = advance(system, log, starts, step / 2)[0]
        with np.errstate(all="ignore"):
            errors = np.abs((fine - coarse) / sigma).max(axis=1)
            # No step helps where the rate is undefined.
            if np.mean(np.isfinite(errors)) > 0.9 and np.sqrt(np.nanmean(errors**2)) < STEP_ERROR:
                break
        coarse, step = fine, step / 2
    return step


def propagate(transitions: Array, forcing: Array) -> Array:
    """x₁, x₂, … of xₖ₊₁ = Aₖ·xₖ + fₖ from x₀ = 0, as one banded triangular system."""
    count, size = forcing.shape
    band = np.zeros((count, size, 2 * size))
    for column in range(size):
        band[:-1, column, size - column : 2 * size - column] = -transitions[1:, :, column]
    return dtbtrs(band.reshape(count * size, -1).T, forcing.reshape(-1, 1), uplo="L", diag="U")[0].reshape(count, size)


def free_run(system: System, log: Log, starts: Array, step: float) -> Array:
    """The states at every row, from the `starts` of the runs and the inputs alone. NaN once they are undefined."""
    states = np.full((len(log.times), len(system.rates)), np.nan)
    for number, (run, start) in enumerate(zip(log.runs(), starts, strict=True)):
        states[run.start], row, width = start, run.start, FIRST_WINDOW
        while row < run.stop - 1:
            reached = _window(system, log, states[row], step, row - number, min(width, run.stop - 1 - row))
            if not len(reached):
                break
            states[row + 1 : row + 1 + len(reached)] = reached
            row, width = row + len(reached), min(2 * len(reached), MAX_WINDOW)
    return states


def _window(system: System, log: Log, start: Array, step: float, first: int, width: int) -> Array:
    """The states after as many of `width` intervals as Newton's method settles. Each step settles at least one."""
    course = np.tile(start, (width + 1, 1))
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            ends, transitions = advance(system, log, course[:-1], step, tuple(system.rates), first)
            defects = ends - course[1:]
            settled = np.all(np.abs(defects) <= NEWTON_TOLERANCE * np.maximum.accumulate(np.abs(ends)), axis=1)
            if settled.all():
                break
            course[1:] += propagate(np.nan_to_num(transitions, posinf=0, neginf=0), defects)
    return ends[np.logical_and.accumulate(settled & np.isfinite(ends).all(axis=1))]
