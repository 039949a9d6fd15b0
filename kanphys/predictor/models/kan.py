"""Our KAN."""

from dataclasses import dataclass

from kanphys.arrays import Array
from kanphys.predictor.lesson import Predictor
from kanphys.predictor.models.common import Rows, Settings
from kanphys.predictor.training import train_kan, update_kan


@dataclass
class Model:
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
