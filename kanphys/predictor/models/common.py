"""What the models share: their rows, their scaling, and when to stop."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.clock import Clock
from kanphys.predictor.drift import Drift
from kanphys.tables import split

Weights = TypeVar("Weights")

VALIDATION_SHARE = 0.2
STRETCHES = 10


@dataclass(frozen=True)
class Rows:
    """`inputs` is (rows, columns). Rows that are close in `order`, a time say, are alike. `drift` is for our KAN."""

    inputs: Array
    target: Array
    order: Array | None = None
    drift: Drift | None = None

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Indices | Mask) -> "Rows":
        order = None if self.order is None else self.order[rows]
        return Rows(self.inputs[rows], self.target[rows], order, self.drift and self.drift.take(rows))

    def for_early_stopping(self, seed: int) -> tuple["Rows", "Rows"]:
        """The rows to fit, and those to validate on: whole stretches of `order`, so that neighbours do not flatter."""
        if self.order is None or np.ptp(self.order) == 0:
            kept_back = split.at_random(len(self), VALIDATION_SHARE, seed)
        else:
            values, ranks = np.unique(self.order, return_inverse=True)
            kept_back = split.whole_groups((ranks * STRETCHES // len(values)).astype(float), VALIDATION_SHARE, seed)
        return self[~kept_back], self[kept_back]


@dataclass(frozen=True)
class Settings:
    """pykan alone heeds the rest: a lesson's most `steps`, its most `seconds`, and the `device`."""

    seed: int
    clock: Clock
    steps: int | None = None
    seconds: float = math.inf
    device: str = "cpu"


class Learner(Protocol):
    def learn(self, rows: Rows) -> bool:
        """Learn `rows` on top of what came before, without those earlier rows. False if a budget cut it short."""

    def predict(self, inputs: Array) -> Array: ...


@dataclass(frozen=True)
class Scale:
    """The mean and the standard deviation of each column."""

    mean: Array
    spread: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0))

    def applied(self, values: Array) -> Array:
        return (values - self.mean) / self.spread

    def undone(self, values: Array) -> Array:
        return values * self.spread + self.mean


def stop_early(
    step: Callable[[], bool], error: Callable[[], float], weights: Weights, steps: int, patience: int
) -> tuple[Weights, bool]:
    """A copy of the `weights` when `error` was least, and whether `patience` steps in a row then failed to lower it.

    `step` changes the weights in place, and returns False if there is no time for another.
    """
    best, least, stalled = copy.deepcopy(weights), math.inf, 0
    for _ in range(steps):
        going_on = step()
        if (now := error()) < least:
            best, least, stalled = copy.deepcopy(weights), now, 0
        elif (stalled := stalled + 1) == patience:
            return best, True
        if not going_on:
            break
    return best, False
