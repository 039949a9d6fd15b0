"""Long series as the few points that a result keeps."""

import numpy as np

from kanphys.arrays import Array
from kanphys.tables.time.timeline import HOUR
from kanphys.walls.traces import MAX_POINTS, Trace


def trace(seconds: Array, values: Array, fitted: Array | None = None) -> Trace:
    """The series to six digits, as means over runs of rows if it is long."""
    runs = np.arange(len(seconds)) // -(-len(seconds) // MAX_POINTS)

    def points(series: Array) -> list[float]:
        return [float(f"{mean:.6g}") for mean in np.bincount(runs, series) / np.bincount(runs)]

    return Trace(hours=points(seconds / HOUR), values=points(values), fitted=None if fitted is None else points(fitted))


def rmse(values: Array, fitted: Array) -> float:
    return float(np.sqrt(np.mean((values - fitted) ** 2)))
