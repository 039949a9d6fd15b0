"""A long series folded into days and hours, as a carpet plot shows it."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, FiniteFloat, model_validator

from kanphys.arrays import Array
from kanphys.records import Figure
from kanphys.tables.time.timeline import DAY, HOUR, STEP_TOLERANCE, usual_step

# A shorter series can be read as a line. Of a longer one the last days are kept, as each adds to the result's file.
FEWEST_DAYS, MOST_DAYS = 28, 732
# With fewer readings a day has no shape.
FEWEST_SLOTS = 4


class Carpet(BaseModel):
    """Each of the `layers` has a row for each day, of means over its hours or longer steps; null without a reading.

    The first day begins at `midnight` [s], on the clock of the series.
    """

    midnight: FiniteFloat
    layers: dict[str, list[list[Figure]]]

    @model_validator(mode="after")
    def _has_layers_of_one_shape(self) -> Self:
        shapes = {(len(days), len(day)) for days in self.layers.values() for day in days or [[]]}
        if len(shapes) != 1 or 0 in shapes.pop():
            raise ValueError("its layers need the same days and hours")
        return self


def carpet(seconds: Array, layers: Mapping[str, Array]) -> Carpet | None:
    """None unless `seconds` are one series of many days, with several readings in each."""
    step = usual_step(seconds)
    if step is None or np.any(np.diff(seconds) < 0) or (slots := round(DAY / max(step, HOUR))) < FEWEST_SLOTS:
        return None
    # A logger's stamp may come a little before its hour.
    cells = np.floor((seconds + STEP_TOLERANCE * step) * slots / DAY).astype(np.int64)
    last = cells[-1] // slots
    kept = cells // slots > last - MOST_DAYS
    first = cells[kept][0] // slots
    if len(np.unique(cells[kept])) < FEWEST_DAYS * slots:
        return None

    def folded(values: Array) -> list[list[Figure]]:
        read, size = kept & np.isfinite(values), (last + 1 - first) * slots
        sums, counts = (np.bincount(cells[read] - first * slots, part, size) for part in (values[read], None))
        means = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
        return [[float(f"{mean:.5g}") for mean in day] for day in means.reshape(-1, slots)]

    return Carpet(midnight=first * DAY, layers={name: folded(values) for name, values in layers.items()})
