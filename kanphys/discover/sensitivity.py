"""How a law's values on a table depend on its constants, whether it is static, has lags, or runs free."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.cores import available_cores
from kanphys.discover.constants import Constants, least_squares
from kanphys.discover.dynamic.run import lags_of, run_law
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, rewrite, symbol, symbols

# On a long table the runs for several constants go side by side, each with its own memory.
LONG_ROWS, MAX_THREADS = 100_000, 4


@dataclass(frozen=True)
class Series:
    """A table's `values` by symbol. `follows` marks the rows that come one step after the row before."""

    target: str
    values: Mapping[str, Array]
    follows: Mask

    def run(self, formula: Node, start: Sequence[float] = ()) -> tuple[Array, Mask]:
        """The law's values, and the rows on which it has settled."""
        return run_law(formula, self.target, self.values, self.follows, start)

    def without_lags(self, formula: Node, rows: Indices) -> tuple[Node, dict[str, Array]]:
        """`formula` with a symbol for each lag, and the columns that it reads at `rows`."""
        columns = {name: self.values[name][rows] for name in symbols(formula) if name in self.values}

        def shift(node: Node) -> Node:
            if node.op != "lag":
                return node
            columns[to_text(node)] = self.values[node.args[0].name][np.maximum(rows - int(node.value), 0)]
            return symbol(to_text(node))

        return rewrite(formula, shift), columns

    def slopes(self, formula: Node, start: Sequence[float] = ()) -> Callable[[Indices], Array]:
        """A function from settled rows to the law's derivatives there, as (rows, constants)."""
        fitted = Constants(formula)
        if self.target not in symbols(formula):

            def exact(rows: Indices) -> Array:
                static, columns = self.without_lags(formula, rows)
                return Constants(static).linearize(fitted.values, columns or {"": np.zeros(len(rows))})[1]

            return exact
        differences = _differences(lambda values: self.run(fitted.at(values), start)[0], fitted.values)
        return lambda rows: differences[rows]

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


def _differences(function: Callable[[Array], Array], values: Array) -> Array:
    """The derivatives of `function` at `values`, as (rows, values)."""
    here = function(values)
    slopes, steps = np.empty((len(values), len(here))), np.diag(1e-8 * np.abs(values) + 1e-12)

    def fill(index: int) -> None:
        with np.errstate(all="ignore"):
            slopes[index] = (function(values + steps[index]) - here) / steps[index, index]

    with ThreadPoolExecutor(min(available_cores(), MAX_THREADS) if len(here) > LONG_ROWS else 1) as threads:
        list(threads.map(fill, range(len(values))))
    return slopes.T


def longest_lag(formula: Node) -> int:
    return max((steps for _, steps in lags_of(formula)), default=0)
