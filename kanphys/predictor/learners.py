"""What the learners of `compare` share (their rows, their scaling, and when to stop), and the two that need no more."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.clock import Clock
from kanphys.predictor.modes import Drift
from kanphys.predictor.training import Predictor, train_kan, update_kan
from kanphys.tables import split

Weights = TypeVar("Weights")

# Early stopping validates on this share of the rows. In a series they are drawn from so many stretches of time.
VALIDATION_SHARE, STRETCHES = 0.2, 10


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
    """pykan alone heeds the rest: a task's most `steps`, its most `seconds`, and the `device`."""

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
class Standardizer:
    """The mean and the standard deviation of each column."""

    mean: Array
    std: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0))

    def transform(self, values: Array) -> Array:
        return (values - self.mean) / self.std

    def inverse_transform(self, values: Array) -> Array:
        return values * self.std + self.mean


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


@dataclass
class Kan:
    """Our KAN."""

    settings: Settings
    predictor: Predictor | None = None

    def learn(self, rows: Rows) -> bool:
        seed, clock = self.settings.seed, self.settings.clock
        if self.predictor is None:
            self.predictor = train_kan(rows.inputs, rows.target, seed, clock, rows.drift)
        else:
            self.predictor = update_kan(self.predictor, rows.inputs, rows.target, clock, rows.drift)
        return not clock.stopped()

    def predict(self, inputs: Array) -> Array:
        assert self.predictor
        return self.predictor.predict(inputs)


class Linear:
    """The least-squares plane. It forgets nothing: the triangle of a QR factorisation stands for all earlier rows."""

    def __init__(self, settings: Settings) -> None:
        self.triangle: Array = np.empty((0, 0))

    def learn(self, rows: Rows) -> bool:
        if self.triangle.size == 0:
            self.scale, self.triangle = Standardizer.of(rows.inputs), np.empty((0, rows.inputs.shape[1] + 2))
        system = np.column_stack([self._design(rows.inputs), rows.target])
        self.triangle = np.asarray(np.linalg.qr(np.vstack([self.triangle, system]), mode="r"))
        self.weights = np.linalg.lstsq(self.triangle[:, :-1], self.triangle[:, -1], rcond=1e-10)[0]
        return True

    def predict(self, inputs: Array) -> Array:
        return self._design(inputs) @ self.weights

    def _design(self, inputs: Array) -> Array:
        return np.column_stack([np.ones(len(inputs)), self.scale.transform(inputs)])
