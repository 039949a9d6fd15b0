"""How a law's values on a table depend on its constants, whether it is static, has lags, or runs free."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.discover.constants import Constants, least_squares
from kanphys.discover.dynamic.run import lags_of, run_law
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, rewrite, symbol, symbols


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
        differences = np.empty((len(self.follows), len(fitted.values)))
        for index, step in enumerate(np.diag(1e-7 * np.abs(fitted.values) + 1e-12)):
            above, below = (self.run(fitted.at(fitted.values + sign * step), start)[0] for sign in (1, -1))
            with np.errstate(all="ignore"):
                differences[:, index] = (above - below) / (2 * step[index])
        return differences.__getitem__

    def refit(self, formula: Node, rows: Indices, start: Sequence[float] = ()) -> Node:
        """`formula` with the constants that fit the target best on `rows`, running free if it has its own lags."""
        fitted = Constants(formula)

        def linearize(values: Array) -> tuple[Array, Array]:
            trial = fitted.at(values)
            return self.run(trial, start)[0][rows] - self.values[self.target][rows], self.slopes(trial, start)(rows)

        return fitted.at(least_squares(linearize, fitted.values, 30)) if len(fitted.values) else formula


def longest_lag(formula: Node) -> int:
    return max((steps for _, steps in lags_of(formula)), default=0)
