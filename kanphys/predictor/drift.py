"""What rows share because they lie close in time, or in one group.

It is learned beside the inputs' effects, so that they do not take the credit for it, and is left out of predictions.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.predictor.grids import spread_knots
from kanphys.predictor.modes import Modes, modes_of, prior_root
from kanphys.predictor.network import splines

if TYPE_CHECKING:
    from kanphys.tables.prepare import Dataset

KNOTS, BENDS = 320, 30


@dataclass(frozen=True)
class Drift:
    """Each row's time or, if not `ordered`, the number of its group."""

    places: Array
    ordered: bool = True

    def take(self, rows: Indices | Mask) -> "Drift":
        return Drift(self.places[rows], self.ordered)

    def apart(self) -> Array:
        """How far each two rows lie apart, as a share of the whole time. Different groups lie all of it apart."""
        distance = np.abs(np.subtract.outer(self.places, self.places))
        return distance / (distance.max() or 1.0) if self.ordered else np.sign(distance)

    def modes(self) -> tuple[Modes, Array]:
        """The shapes that the drift can take, and their values at the rows."""
        places = self.places if self.ordered else self.places % KNOTS
        knots = spread_knots(places, KNOTS)
        root = prior_root(knots, np.linspace(0, BENDS, len(knots)), 0) if self.ordered else np.eye(len(knots))
        return modes_of(splines(places[:, None], [knots]), [root], np.zeros((0, len(knots))), len(places))


def drift_of(dataset: "Dataset", split: str) -> Drift | None:
    """The drift of all rows, if this method of `split` holds out other times or groups than it trains on."""
    if split == "group" and dataset.groups is not None:
        return Drift(dataset.groups, ordered=False)
    if split == "time":
        return Drift(dataset.timeline.times if dataset.timeline else np.arange(dataset.rows, dtype=float))
    return None
