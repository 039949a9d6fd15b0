"""How a law's values on a table depend on its constants, whether it is static, has lags, or runs free."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.recursion import SETTLED_SHARE, held, respond, with_steady_start
from kanphys.dynamics.run import MAX_BAND_SIZE, flattened, lag_name, lags_of, run_law
from kanphys.estimate.least_squares import BLOCK_ROWS, least_squares
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, longest_lag, number, substitute, symbol, symbols, total
from kanphys.search.constants import Constants
from kanphys.tables.time.steps import Steps
from kanphys.tables.time.timeline import history


@dataclass(frozen=True)
class Series:
    """A table's `values` by symbol, and the `steps` on which a law with lags runs."""

    target: str
    values: Mapping[str, Array]
    steps: Steps

    def run(self, formula: Node, start: Sequence[float] = (), share: float = SETTLED_SHARE) -> tuple[Array, Mask]:
        """The law's values, and the rows on which it has settled to that `share`."""
        steps = self.steps
        if not lags_of(formula):
            return evaluate(formula, {"": steps.places, **self.values}), np.ones(len(steps.places), dtype=bool)
        run, settled = run_law(formula, self.target, steps.values, steps.follows, start, share)
        return steps.at_rows(run), settled[steps.below] & (self.reach(formula) >= longest_lag(formula))

    def reach(self, formula: Node) -> Indices:
        """For each row, the longest lag that it allows. A free run goes on where uneven rows lack a reading."""
        steps = self.steps
        return history(steps.follows)[steps.below] if self.target in symbols(formula) else steps.reach

    def without_lags(self, formula: Node, rows: Indices) -> tuple[Node, dict[str, Array]]:
        """`formula` with a symbol for each lag, and the columns that it reads at `rows`."""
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

    def slopes(self, formula: Node, start: Sequence[float] = ()) -> Callable[[Indices], Array]:
        """A function from settled rows to the law's derivatives there, as (rows, constants)."""
        fitted = Constants(formula)
        if not lags_of(formula):
            return lambda rows: fitted.linearize(
                fitted.values, {"": np.zeros(len(rows)), **self.without_lags(formula, rows)[1]}
            )[1]
        steps, order = self.steps, max((each for name, each in lags_of(formula) if name == self.target), default=0)
        if order * len(steps.follows) > MAX_BAND_SIZE:
            return _differences(lambda values: self.run(fitted.at(values), start)[0], fitted.values).__getitem__
        if order == 0 and not steps.uneven:
            before = history(steps.follows)
            return lambda rows: _direct_slopes(formula, steps.values, before, steps.places[rows].astype(np.int64))
        with np.errstate(all="ignore"):
            return steps.at_rows(self._run_slopes(formula, start, order)).__getitem__

    def _run_slopes(self, formula: Node, start: Sequence[float], order: int) -> Array:
        """On each step. The derivatives obey the law's own recursion, linearised along its run."""
        steps, before, longest = self.steps, history(self.steps.follows), longest_lag(formula)
        own = sorted(each for name, each in lags_of(formula) if name == self.target)
        values = {**steps.values, self.target: run_law(formula, self.target, steps.values, steps.follows, start)[0]}
        slopes = _direct_slopes(
            formula, values, before, np.arange(len(before)), [lag_name(self.target, n) for n in own]
        )
        forcing, feedback = slopes[:, len(own) :], np.zeros((order, len(before)))
        feedback[[each - 1 for each in own]] = slopes[:, : len(own)].T
        forcing = with_steady_start(forcing, feedback, before)
        if len(start) == order and len(before) > longest and before[longest] == longest:
            forcing[longest - order : longest], feedback[:, longest - order : longest] = 0.0, 0.0
        return respond(forcing, feedback, before)

    def refit(self, formula: Node, rows: Indices, start: Sequence[float] = ()) -> tuple[Node, list[float]]:
        """`formula` and the `start` of its free run, changed to fit the target best on `rows`."""
        fitted, measured = Constants(formula), self.values[self.target][rows]
        count = len(fitted.values)

        def linearize(values: Array) -> tuple[Array, Array]:
            trial, state = fitted.at(values[:count]), values[count:].tolist()
            by_state = _differences(lambda moved: self.run(trial, moved.tolist())[0][rows], values[count:])
            return self.run(trial, state)[0][rows] - measured, np.hstack([self.slopes(trial, state)(rows), by_state])

        values = least_squares(linearize, np.append(fitted.values, start), 30)
        return fitted.at(values[:count]), values[count:].tolist()


def _direct_slopes(
    formula: Node, values: Mapping[str, Array], before: Indices, steps: Indices, own: Sequence[str] = ()
) -> Array:
    """The derivatives at `steps` by the lags `own`, and then by the constants, with all lagged values held."""
    # A constant of 0 beside a lag gives the slope by that lag. Named first, they take the first columns.
    nudges = {key: Node("constant", name=key) for key in own}
    nudged = substitute(flattened(formula), {key: symbol(key) + nudge for key, nudge in nudges.items()})
    fitted = Constants(total([*(number(0) * nudge for nudge in nudges.values()), nudged]))
    terms = {*lags_of(formula), *((name, 0) for name in symbols(formula))}
    slopes = np.empty((len(steps), len(fitted.values)), order="F")
    for first in range(0, len(steps), BLOCK_ROWS):
        block = steps[first : first + BLOCK_ROWS]
        columns = {
            lag_name(name, lagged): values[name][block - np.minimum(before[block], lagged)] for name, lagged in terms
        }
        slopes[first : first + BLOCK_ROWS] = np.nan_to_num(fitted.linearize(fitted.values, columns)[1])
    return slopes


def _differences(function: Callable[[Array], Array], values: Array) -> Array:
    """The derivatives of `function` at `values`, as (rows, values)."""
    here, nudges = function(values), np.diag(1e-8 * np.abs(values) + 1e-12)
    with np.errstate(all="ignore"):
        slopes = [(function(values + nudge) - here) / nudge.sum() for nudge in nudges]
    return np.reshape(slopes, (len(values), len(here))).T
