"""What all families share: the training rows with lags and without, a fitted law, and the price of its terms."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.dynamics.run import held
from kanphys.dynamics.series import Readings, SeriesLaw
from kanphys.estimate.constants import Constants
from kanphys.estimate.costs import (
    CONSTANT_COST,
    FAMILY_COST,
    KIND_COST,
    LINEAR_TERM_COST,
    NUMBER_COST,
    SYMBOL_COST,
    formula_cost,
)
from kanphys.estimate.least_squares import least_squares
from kanphys.formula.tree import Node, constant, lag, symbols, total, walk
from kanphys.tables.time.steps import Steps
from kanphys.tables.time.timeline import history

# An input and its lag. The empty name stands for the constant term.
Term = tuple[str, int]
OFFSET: Term = ("", 0)


@dataclass(frozen=True)
class Record:
    """Consecutive `steps` of a series from step `first` on, with only its training rows. `target` is on those."""

    name: str
    target: Array
    steps: Steps
    first: int = 0

    @cached_property
    def history(self) -> Indices:
        """For each step, how many lie before it without a gap."""
        return history(self.steps.follows)

    def columns(self, terms: list[Term]) -> Array:
        """The value of each term on each step, as (steps, terms)."""
        return np.array([self._column(*term) for term in terms]).T

    def readings(self, terms: list[Term]) -> Array:
        """The value of each term on each row, as (rows, terms)."""
        return np.array([self.steps.at_rows(self._column(*term)) for term in terms]).T

    def _column(self, name: str, steps: int) -> Array:
        return held(self.steps.values[name], steps, self.history) if name else np.ones(len(self.history))


@dataclass(frozen=True)
class Rows(Readings):
    """The training rows of a law without lags."""

    target: Array

    def residuals(self, formula: Node) -> Array:
        return self.target - self.values(formula)

    def refined(self, formula: Node, steps: int) -> Node:
        """`formula` with its constants moved by up to so many `steps` of least squares."""
        fitted, model = Constants(formula), self.model(formula)

        def linearize(values: Array) -> tuple[Array, Array]:
            predicted, jacobian = model(values)
            return predicted - self.target, jacobian

        return fitted.at(least_squares(linearize, fitted.values, steps))


@dataclass(frozen=True)
class Fitted:
    """A `law` as its family fitted it, with its `residuals` on the `share` of the rows on which it has settled.

    `cost` [nats] is that of its structure.
    """

    law: SeriesLaw
    residuals: Array
    cost: float
    share: float = 1.0

    @property
    def error(self) -> float:
        """A law must not win by the luck of the rows that it leaves out: half of them cost it a fifth of its error."""
        return max(rms(self.residuals), 1e-300) / self.share**0.25

    @cached_property
    def length(self) -> float:
        """The cost with the parameters' digits, as Schwarz's criterion counts them."""
        return self.cost + len(self.law.values) * math.log(len(self.residuals)) / 2


def family_cost(formula: Node, entry: float = FAMILY_COST) -> float:
    """The nats of a sum of sines or hinges as a list of terms, which is shorter than spelling it node by node.

    A term is one of a few kinds, and its phase or change point has a known range. `entry` is the family's own cost.
    """
    shapes = sum(node.op in ("Max", "sin") for node in walk(formula))
    listed = CONSTANT_COST * len(Constants(formula).values) + SYMBOL_COST * len(symbols(formula))
    return min(entry + listed - shapes * (CONSTANT_COST - NUMBER_COST - KIND_COST), formula_cost(formula))


def shared_constant(value: float, stem: str, taken: Collection[str]) -> Node:
    """A constant that may stand in several places, by a name from `stem` that is not `taken`."""
    name = next(name for n in count(1) if (name := f"{stem}{n if n > 1 else ''}") not in taken)
    return Node("constant", value=float(value), name=name)


def linear_formula(terms: list[Term], coefficients: Array) -> Node:
    """The sum of `terms` times `coefficients`."""
    pairs = zip(terms, coefficients, strict=True)
    return total(constant(value) * lag(name, steps) if name else constant(value) for (name, steps), value in pairs)


def term_price(rows: float) -> float:
    """The share by which one more term must lower the error on `rows` independent rows to pay for itself."""
    return float(np.expm1((LINEAR_TERM_COST + 0.5 * np.log(rows)) / rows))
