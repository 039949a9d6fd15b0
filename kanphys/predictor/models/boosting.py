"""scikit-learn's histogram gradient boosting. It learns more rows by adding trees for what the old ones miss."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from kanphys.arrays import Array
from kanphys.predictor.models.common import Rows, Scale, Settings

MAX_TREES = 300
RATE = 0.15


@dataclass
class Model:
    settings: Settings
    forests: list[HistGradientBoostingRegressor] = field(default_factory=list)

    def learn(self, rows: Rows) -> bool:
        """The validation rows choose the number of trees, which are then grown on all rows."""
        if not self.forests:
            self.scale = Scale.of(rows.target)
        missed = Rows(rows.inputs, self.scale.applied(rows.target) - self._scaled(rows.inputs), rows.order)
        fitted, validation = missed.for_early_stopping(self.settings.seed)
        forest = HistGradientBoostingRegressor(
            learning_rate=RATE,
            max_iter=MAX_TREES,
            min_samples_leaf=int(np.clip(len(rows) // 100, 1, 20)),
            early_stopping=True,
            random_state=self.settings.seed % 2**32,
        )
        forest.fit(fitted.inputs, fitted.target, X_val=validation.inputs, y_val=validation.target)
        trees = max(int(np.argmax(forest.validation_score_)), 1)
        self.forests.append(forest.set_params(max_iter=trees, early_stopping=False).fit(missed.inputs, missed.target))
        return True

    def predict(self, inputs: Array) -> Array:
        return self.scale.undone(self._scaled(inputs))

    def _scaled(self, inputs: Array) -> Array:
        return sum((forest.predict(inputs) for forest in self.forests), np.zeros(len(inputs)))
