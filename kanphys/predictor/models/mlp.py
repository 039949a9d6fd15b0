"""The MLP of Chen et al.: n-64-32-1 with ReLU, trained by Adam on batches of 32, with torch's initial weights.

It is written in NumPy because a step on 32 rows is nearly all overhead, of which torch has ten times as much.
A test holds its steps to torch's.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kanphys.arrays import Array
from kanphys.predictor.models.common import Rows, Scale, Settings, stop_early

Single = NDArray[np.float32]

HIDDEN = (64, 32)
BATCH = 32
EPOCHS = 200
PATIENCE = 10
RATE, MOMENTUM, MEMORY, EPSILON = 1e-3, 0.9, 0.999, 1e-8
# Added to every gradient, it keeps the moments of a dead unit from decaying into subnormal numbers, which are slow.
FLOOR = 1e-15


class Network:
    """All `weights` in one vector, so that Adam moves them at once. `layers` are its views, as matrix and bias."""

    def __init__(self, inputs: int, random: np.random.Generator) -> None:
        self.shapes = [(before + 1, after) for before, after in pairwise((inputs, *HIDDEN, 1))]
        drawn = [random.uniform(-1, 1, rows * columns) / math.sqrt(rows - 1) for rows, columns in self.shapes]
        self.weights = np.concatenate(drawn, dtype=np.float32)
        self.gradient, self.mean, self.square = np.zeros((3, len(self.weights)), dtype=np.float32)
        self.layers, self.slopes = self._views(self.weights), self._views(self.gradient)
        self.steps = 0

    def _views(self, vector: Single) -> list[tuple[Single, Single]]:
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        blocks = [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), self.shapes, strict=True)]
        return [(block[:-1], block[-1]) for block in blocks]

    def activations(self, inputs: Single) -> list[Single]:
        """The inputs, each hidden layer, and the output as one column."""
        values = [inputs]
        for matrix, bias in self.layers[:-1]:
            values.append(np.maximum(values[-1].dot(matrix) + bias, 0))
        matrix, bias = self.layers[-1]
        return [*values, values[-1].dot(matrix) + bias]

    def step(self, inputs: Single, target: Single) -> None:
        """One step of Adam (Kingma and Ba, 2015) on the mean squared error. `target` is one column."""
        *values, output = self.activations(inputs)
        error = (output - target) * (2 / len(target))
        for depth in reversed(range(len(values))):
            matrix_slope, bias_slope = self.slopes[depth]
            np.dot(values[depth].T, error, out=matrix_slope)
            np.add.reduce(error, out=bias_slope)
            if depth:
                error = error.dot(self.layers[depth][0].T) * (values[depth] > 0)
        self.gradient += FLOOR
        self.mean += (1 - MOMENTUM) * (self.gradient - self.mean)
        self.square += (1 - MEMORY) * (self.gradient * self.gradient - self.square)
        self.steps += 1
        correction = math.sqrt(1 - MEMORY**self.steps)
        rate = RATE * correction / (1 - MOMENTUM**self.steps)
        self.weights -= rate * self.mean / (np.sqrt(self.square) + EPSILON * correction)


class Model:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.random = settings, np.random.default_rng(settings.seed)
        self.network: Network | None = None

    def learn(self, rows: Rows) -> bool:
        if self.network is None:
            self.network = Network(rows.inputs.shape[1], self.random)
            self.inputs, self.target = Scale.of(rows.inputs), Scale.of(rows.target)
        network, clock = self.network, self.settings.clock
        fitted, validation = rows.for_early_stopping(self.settings.seed)
        inputs = self.inputs.applied(fitted.inputs).astype(np.float32)
        target = self.target.applied(fitted.target).astype(np.float32)[:, None]

        def epoch() -> bool:
            shuffled = self.random.permutation(len(target))
            mixed_inputs, mixed_target = inputs[shuffled], target[shuffled]
            for first in range(0, len(target), BATCH):
                network.step(mixed_inputs[first : first + BATCH], mixed_target[first : first + BATCH])
            return not clock.stopped()

        def error() -> float:
            return float(np.mean((self.predict(validation.inputs) - validation.target) ** 2))

        network.weights[:], _ = stop_early(epoch, error, network.weights, EPOCHS, PATIENCE)
        return not clock.stopped()

    def predict(self, inputs: Array) -> Array:
        assert self.network
        output = self.network.activations(self.inputs.applied(inputs).astype(np.float32))[-1]
        return self.target.undone(output[:, 0].astype(float))
