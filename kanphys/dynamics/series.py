"""A law on a table as a model: static, averaged over finer readings, with lagged inputs, or running free.

The Jacobian of a free run comes from its sensitivity equations: the law's own recursion, linearised along the run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.run import (
    MAX_BAND_SIZE,
    SETTLED_SHARE,
    flattened,
    held,
    lag_name,
    lags_of,
    respond,
    run_law,
    with_steady_start,
)
from kanphys.estimate.constants import Constants
from kanphys.estimate.least_squares import BLOCK_ROWS
from kanphys.estimate.model import Model, by_differences
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, longest_lag, number, substitute, symbol, symbols, total
from kanphys.tables.time.steps import Steps
from kanphys.tables.time.timeline import history


@dataclass(frozen=True)
class SeriesLaw:
    """A `formula`, and how it runs.

    A free run begins at the `start` state, or else at the steady state, and has then settled once only the
    `settled_share` of its first error is left. A law without lags may be `averaged` over the readings of some inputs
    within each row. Each has its readings' typical deviations from their mean, for tables that hold only the mean.
    `drivers` are the inputs among which a search chose the terms of a linear law. A fit keeps to the constants that
    the law's family `admits`, such as those of a stable law.
    """

    formula: Node
    start: tuple[float, ...] = ()
    settled_share: float = SETTLED_SHARE
    averaged: Mapping[str, list[float]] = field(default_factory=dict)
    drivers: tuple[str, ...] = ()
    admits: Callable[[Node], bool] | None = None

    @property
    def values(self) -> Array:
        """The parameters: the constants in printed order, and then the starting state."""
        return np.r_[Constants(self.formula).values, self.start]

    def at(self, values: Array) -> "SeriesLaw":
        count = len(values) - len(self.start)
        return replace(self, formula=Constants(self.formula).at(values[:count]), start=tuple(values[count:].tolist()))


@dataclass(frozen=True)
class Readings:
    """The `columns` of a law without lags. It is averaged over the readings `within` each row, as (rows, readings)."""

    columns: Mapping[str, Array]
    within: Mapping[str, Array]

    @cached_property
    def finest(self) -> Mapping[str, Array]:
        """The columns with one row for each reading."""
        if not self.within:
            return self.columns
        repeated = {name: column.repeat(self._per_row) for name, column in self.columns.items()}
        return repeated | {name: readings.ravel() for name, readings in self.within.items()}

    def mean(self, by_reading: Array) -> Array:
        return by_reading.reshape(-1, self._per_row, *by_reading.shape[1:]).mean(axis=1) if self.within else by_reading

    def values(self, formula: Node) -> Array:
        return self.mean(evaluate(formula, self.finest))

    def model(self, formula: Node) -> Model:
        fitted = Constants(formula)

        def model(values: Array) -> tuple[Array, Array]:
            predicted, jacobian = fitted.linearize(values, self.finest)
            return self.mean(predicted), self.mean(jacobian)

        return model

    @property
    def _per_row(self) -> int:
        return max(readings.shape[1] for readings in self.within.values())


@dataclass(frozen=True)
class Series:
    """A table's `values` by symbol, and the `steps` on which a law with lags runs."""

    target: str
    values: Mapping[str, Array]
    steps: Steps

    def run(self, law: SeriesLaw) -> tuple[Array, Mask]:
        """The law's value on each row, and the rows on which it has settled."""
        steps, formula = self.steps, law.formula
        if not lags_of(formula):
            return self._static(law, slice(None)).values(formula), np.ones(len(steps.places), dtype=bool)
        run, settled = run_law(formula, self.target, steps.values, steps.follows, law.start, law.settled_share)
        return steps.at_rows(run), settled[steps.below] & (self.reach(formula) >= longest_lag(formula))

    def model(self, law: SeriesLaw, rows: Indices) -> tuple[Model, Array]:
        """The law on these `rows` as a function of its parameters, and their present values."""
        free = self._lagged_model(law, rows) if lags_of(law.formula) else self._static(law, rows).model(law.formula)

        # A fit asks for the same values several times over, and a long run is slow.
        @lru_cache(maxsize=1)
        def model(*values: float) -> tuple[Array, Array]:
            if law.admits and not law.admits(law.at(np.array(values)).formula):
                return np.full(len(rows), np.nan), np.zeros((len(rows), len(values)))
            return free(np.array(values))

        return lambda values: model(*values.tolist()), law.values

    def reach(self, formula: Node) -> Indices:
        """For each row, the longest lag that it allows. A free run goes on where uneven rows lack a reading."""
        steps = self.steps
        return history(steps.follows)[steps.below] if self.target in symbols(formula) else steps.reach

    def without_lags(self, formula: Node, rows: Indices) -> tuple[Node, dict[str, Array]]:
        """`formula` with a symbol for each lag, and the columns that it reads at `rows`: its ARX form."""
        names = [name for name in symbols(formula) if name in self.values]
        if not lags_of(formula):
            return formula, {name: self.values[name][rows] for name in names}
        steps, before = self.steps.for_rows(rows), history(self.steps.follows)
        on_steps = dict(steps.values)
        if self.target in names:
            on_steps[self.target] = np.interp(np.arange(len(before)), self.steps.places, self.values[self.target])
        terms = {*lags_of(formula), *((name, 0) for name in names)}
        columns = {lag_name(*term): held(on_steps[term[0]], term[1], before) for term in terms}
        return flattened(formula), {name: steps.at_rows(column) for name, column in columns.items()}

    def _static(self, law: SeriesLaw, rows: Indices | slice) -> Readings:
        columns = {name: self.values[name][rows] for name in symbols(law.formula) if name in self.values}
        within = {
            name: self.steps.within[name][rows]
            if name in self.steps.within
            else np.add.outer(columns[name], deviations)
            for name, deviations in law.averaged.items()
            if name in columns
        }
        return Readings({"": self.steps.places[rows], **columns}, within)

    def _lagged_model(self, law: SeriesLaw, rows: Indices) -> Model:
        steps, before = self.steps.for_rows(rows), history(self.steps.follows)
        order = max(self._own_lags(law.formula), default=0)
        if order * len(before) > MAX_BAND_SIZE:
            return by_differences(lambda values: self.run(law.at(values))[0][rows])
        if order == 0 and not steps.uneven:
            return lambda values: _linearized(law.at(values).formula, steps.values, before, steps.below)

        def model(values: Array) -> tuple[Array, Array]:
            with np.errstate(all="ignore"):
                run, jacobian = self._run_with_jacobian(law.at(values), before)
                return steps.at_rows(run), steps.at_rows(jacobian)

        return model

    def _own_lags(self, formula: Node) -> list[int]:
        return sorted(steps for name, steps in lags_of(formula) if name == self.target)

    def _run_with_jacobian(self, law: SeriesLaw, before: Indices) -> tuple[Array, Array]:
        """On each step."""
        steps, own, longest = self.steps, self._own_lags(law.formula), longest_lag(law.formula)
        run = run_law(law.formula, self.target, steps.values, steps.follows, law.start)[0]
        lagged = [lag_name(self.target, steps) for steps in own]
        direct = _linearized(law.formula, {**steps.values, self.target: run}, before, np.arange(len(before)), lagged)[1]
        order = max(own, default=0)
        feedback = np.zeros((order, len(before)))
        feedback[[steps - 1 for steps in own]] = direct[:, : len(own)].T
        forcing = with_steady_start(direct[:, len(own) :], feedback, before)
        forcing = np.hstack([forcing, np.zeros((len(before), len(law.start)))])
        if len(law.start) == order > 0 and len(before) > longest and before[longest] == longest:
            given = slice(longest - order, longest)
            forcing[given], feedback[:, given] = np.eye(forcing.shape[1])[-order:], 0.0
        return run, respond(forcing, feedback, before)


def _linearized(
    formula: Node, values: Mapping[str, Array], before: Indices, steps: Indices, own: Sequence[str] = ()
) -> tuple[Array, Array]:
    """The values at `steps`, and the derivatives by the lags `own` and then the constants, with all lags held."""
    # A constant of 0 beside a lag gives the derivative by that lag. Named first, they take the first columns.
    nudges = {key: Node("constant", name=key) for key in own}
    nudged = substitute(flattened(formula), {key: symbol(key) + nudge for key, nudge in nudges.items()})
    fitted = Constants(total([*(number(0) * nudge for nudge in nudges.values()), nudged]))
    terms = {*lags_of(formula), *((name, 0) for name in symbols(formula))}
    predicted, jacobian = np.empty(len(steps)), np.empty((len(steps), len(fitted.values)), order="F")
    for first in range(0, len(steps), BLOCK_ROWS):
        part = slice(first, first + BLOCK_ROWS)
        earlier = {lagged: steps[part] - np.minimum(before[steps[part]], lagged) for _, lagged in terms}
        columns = {lag_name(name, lagged): values[name][earlier[lagged]] for name, lagged in terms}
        predicted[part], jacobian[part] = fitted.linearize(fitted.values, columns)
    return predicted, np.nan_to_num(jacobian, copy=False)
