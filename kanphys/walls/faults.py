"""Readings that come from a faulty sensor or logger, not from the wall."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kanphys.arrays import Array, Mask

# A glitch lasts at most so many rows. A longer run is a fault only if it is stuck, or far off.
GLITCH_ROWS = 6
# In kelvin and in W/m² alike, a smaller glitch, or a smaller leap at an end of a stuck run, does no harm.
_LEAST_GLITCH, _LEAST_LEAP = 5.0, 1.0
# A leap is so many times a large step, which is one that nine in ten stay below.
_LEAP_IN_STEPS = 5.0
# White noise bends the other way at three rows in four, and readings count as noisy from this share. If one run in
# twenty is longer than so many rows, their resolution is too coarse to tell a stuck sensor from a calm night.
_NOISY, _LONGEST_USUAL_RUN = 0.6, 4
# Without a leap, the runs of one value must hold this share of the readings, as where a sensor dies or saturates.
_STUCK_SHARE = 0.05
# Far off is so many interquartile ranges from the median, and at least so much: more than an open window does.
_FAR_IN_RANGES, _LEAST_FAR = 6.0, 15.0


def sensor_faults(values: Array) -> Mask:
    """The `values`, NaN where missing, that are stuck, far off or a glitch, such as a probe's -127 °C."""
    faults = np.zeros(len(values), bool)
    for find in (_stuck, _excursions, _glitches):
        rows = np.flatnonzero(np.isfinite(values) & ~faults)
        if len(rows) > 2 * GLITCH_ROWS:
            faults[rows] = find(values[rows])
    return faults


def _stuck(values: Array) -> Mask:
    """Long runs of one value, among readings that otherwise keep changing.

    They begin or end with a leap, or the other readings are noisy: a thermostat holds only a simulated room still.
    """
    steps = np.abs(np.diff(values))
    changes = np.flatnonzero(steps)
    lengths = np.diff(changes, prepend=-1, append=len(steps))
    stuck, usual = np.zeros(len(lengths), bool), float(np.quantile(lengths, 0.95))
    if len(changes) >= len(steps) / 2:
        leaps = np.pad(steps[changes] > max(_LEAP_IN_STEPS * float(np.quantile(steps, 0.9)), _LEAST_LEAP), 1)
        stuck = (lengths > GLITCH_ROWS) & (leaps[:-1] | leaps[1:])
    bends = np.sign(np.diff(np.diff(values)[changes]))
    if usual <= _LONGEST_USUAL_RUN and np.count_nonzero(np.diff(bends)) > max(_NOISY * len(changes), GLITCH_ROWS):
        _, level = np.unique(values[np.r_[0, changes + 1]], return_inverse=True)
        is_long = lengths > GLITCH_ROWS * usual
        stuck |= is_long & (np.bincount(level, lengths * is_long)[level] > _STUCK_SHARE * len(values))
    return np.repeat(stuck, lengths)


def _excursions(values: Array) -> Mask:
    """Runs of any length that are far off, and get there and back in one step."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    far = max(_FAR_IN_RANGES * (high - low), _LEAST_FAR)
    runs = np.cumsum(np.abs(np.diff(values, prepend=values[0])) > far)
    return np.bincount(runs, np.abs(values - median) <= far)[runs] == 0


def _glitches(values: Array) -> Mask:
    """Readings that differ from their running median by twice its whole range."""
    around = np.median(sliding_window_view(np.pad(values, GLITCH_ROWS, "reflect"), 2 * GLITCH_ROWS + 1), axis=1)
    return np.abs(values - around) > max(2 * np.ptp(around), _LEAST_GLITCH)
