"""Names for the array types in annotations, and what every layer does with arrays."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def rms(values: Array) -> float:
    """The root mean square of a vector."""
    return float(np.sqrt(values @ values / len(values)))


def evenly_spaced(count: int, most: int) -> Indices:
    """At most `most` of the indices below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
