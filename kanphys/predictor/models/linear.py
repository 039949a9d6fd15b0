"""The least-squares plane. It forgets nothing, as the triangle of a QR factorisation stands for all earlier rows."""

import numpy as np

from kanphys.arrays import Array
from kanphys.predictor.models.common import Rows, Scale, Settings


class Model:
    def __init__(self, settings: Settings) -> None:
        self.triangle: Array = np.empty((0, 0))

    def learn(self, rows: Rows) -> bool:
        if self.triangle.size == 0:
            self.scale, self.triangle = Scale.of(rows.inputs), np.empty((0, rows.inputs.shape[1] + 2))
        system = np.column_stack([self._design(rows.inputs), rows.target])
        self.triangle = np.asarray(np.linalg.qr(np.vstack([self.triangle, system]), mode="r"))
        self.weights = np.linalg.lstsq(self.triangle[:, :-1], self.triangle[:, -1], rcond=1e-10)[0]
        return True

    def predict(self, inputs: Array) -> Array:
        return self._design(inputs) @ self.weights

    def _design(self, inputs: Array) -> Array:
        return np.column_stack([np.ones(len(inputs)), self.scale.applied(inputs)])
