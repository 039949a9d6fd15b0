"""Readings that come from a faulty sensor or logger, not from the wall."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kanphys.arrays import Array, Mask

# A glitch lasts at most so many rows. A longer run is a fault only if its value never changes.
GLITCH_ROWS = 6
# In kelvin and in W/m² alike, a smaller glitch, or a smaller leap at an end of a stuck run, does no harm.
_LEAST_GLITCH, _LEAST_LEAP = 5.0, 1.0
# A leap is so many times a large step, which is one that nine in ten stay below.
_LEAP_IN_STEPS = 5.0


def sensor_faults(values: Array) -> Mask:
    """The `values`, NaN where missing, that are stuck or a glitch, such as a probe's -127 °C."""
    faults = np.zeros(len(values), bool)
    for find in (_stuck, _glitches):
        rows = np.flatnonzero(np.isfinite(values) & ~faults)
        if len(rows) > 2 * GLITCH_ROWS:
            faults[rows] = find(values[rows])
    return faults


def _stuck(values: Array) -> Mask:
    """Long runs of one value that begin or end with a leap, among readings that otherwise keep changing."""
    steps = np.abs(np.diff(values))
    changes = np.flatnonzero(steps)
    if len(changes) < len(steps) / 2:
        return np.zeros(len(values), bool)
    lengths = np.diff(changes, prepend=-1, append=len(steps))
    leaps = np.pad(steps[changes] > max(_LEAP_IN_STEPS * float(np.quantile(steps, 0.9)), _LEAST_LEAP), 1)
    return np.repeat((lengths > GLITCH_ROWS) & (leaps[:-1] | leaps[1:]), lengths)


def _glitches(values: Array) -> Mask:
    """Readings that differ from their running median by twice its whole range."""
    around = np.median(sliding_window_view(np.pad(values, GLITCH_ROWS, "reflect"), 2 * GLITCH_ROWS + 1), axis=1)
    return np.abs(values - around) > max(2 * np.ptp(around), _LEAST_GLITCH)
