"""The MLP of Chen et al., and gradient boosting.

The MLP is n-64-32-1 with ReLU, trained by Adam on batches of 32, with torch's initial weights. It is written in NumPy
because a step on 32 rows is nearly all overhead, of which torch has ten times as much. A test holds its steps to
torch's.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor

from kanphys.arrays import Array
from kanphys.predictor.learners import Rows, Settings, Standardizer, stop_early

Single = NDArray[np.float32]

HIDDEN = (64, 32)
BATCH = 32
EPOCHS = 200
PATIENCE = 10
# Adam's, as torch sets them.
RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8
# Added to every gradient, it keeps the moments of a dead unit from decaying into subnormal numbers, which are slow.
FLOOR = 1e-15
# A higher rate of boosting needs fewer trees, and overfits sooner.
MAX_TREES, BOOSTING_RATE = 300, 0.15


class Network:
    """All `weights` in one vector, so that Adam moves them at once. `layers` are its views, as matrix and bias."""

    def __init__(self, inputs: int, random: np.random.Generator) -> None:
        self.shapes = [(before + 1, after) for before, after in pairwise((inputs, *HIDDEN, 1))]
        drawn = [random.uniform(-1, 1, rows * columns) / math.sqrt(rows - 1) for rows, columns in self.shapes]
        self.weights = np.concatenate(drawn, dtype=np.float32)
        self.gradient, self.first_moment, self.second_moment = np.zeros((3, len(self.weights)), dtype=np.float32)
        self.layers, self.layer_gradients = self._views(self.weights), self._views(self.gradient)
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
            matrix_gradient, bias_gradient = self.layer_gradients[depth]
            np.dot(values[depth].T, error, out=matrix_gradient)
            np.add.reduce(error, out=bias_gradient)
            if depth:
                error = error.dot(self.layers[depth][0].T) * (values[depth] > 0)
        self.gradient += FLOOR
        self.first_moment += (1 - BETA1) * (self.gradient - self.first_moment)
        self.second_moment += (1 - BETA2) * (self.gradient * self.gradient - self.second_moment)
        self.steps += 1
        correction = math.sqrt(1 - BETA2**self.steps)
        rate = RATE * correction / (1 - BETA1**self.steps)
        self.weights -= rate * self.first_moment / (np.sqrt(self.second_moment) + EPSILON * correction)


class Mlp:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.random = settings, np.random.default_rng(settings.seed)
        self.network: Network | None = None

    def learn(self, rows: Rows) -> bool:
        if self.network is None:
            self.network = Network(rows.inputs.shape[1], self.random)
            self.inputs, self.target = Standardizer.of(rows.inputs), Standardizer.of(rows.target)
        network, clock = self.network, self.settings.clock
        fitted, validation = rows.for_early_stopping(self.settings.seed)
        inputs = self.inputs.transform(fitted.inputs).astype(np.float32)
        target = self.target.transform(fitted.target).astype(np.float32)[:, None]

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
        output = self.network.activations(self.inputs.transform(inputs).astype(np.float32))[-1]
        return self.target.inverse_transform(output[:, 0].astype(float))


@dataclass
class Boosting:
    """scikit-learn's histogram gradient boosting. It learns more rows by adding trees for the residuals."""

    settings: Settings
    forests: list[HistGradientBoostingRegressor] = field(default_factory=list)

    def learn(self, rows: Rows) -> bool:
        """The validation rows choose the number of trees, which are then grown on all rows."""
        if not self.forests:
            self.scale = Standardizer.of(rows.target)
        residuals = Rows(rows.inputs, self.scale.transform(rows.target) - self._scaled(rows.inputs), rows.order)
        fitted, validation = residuals.for_early_stopping(self.settings.seed)
        forest = HistGradientBoostingRegressor(
            learning_rate=BOOSTING_RATE,
            max_iter=MAX_TREES,
            min_samples_leaf=int(np.clip(len(rows) // 100, 1, 20)),
            early_stopping=True,
            random_state=self.settings.seed % 2**32,
        )
        forest.fit(fitted.inputs, fitted.target, X_val=validation.inputs, y_val=validation.target)
        trees = max(int(np.argmax(forest.validation_score_)), 1)
        self.forests.append(
            forest.set_params(max_iter=trees, early_stopping=False).fit(residuals.inputs, residuals.target)
        )
        return True

    def predict(self, inputs: Array) -> Array:
        return self.scale.inverse_transform(self._scaled(inputs))

    def _scaled(self, inputs: Array) -> Array:
        return sum((forest.predict(inputs) for forest in self.forests), np.zeros(len(inputs)))
