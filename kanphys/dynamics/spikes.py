"""Single readings that a sensor got wrong, in an input or in the target."""

from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.orders import rough_error
from kanphys.dynamics.record import Record, term_price
from kanphys.estimate.length import effective_rows
from kanphys.estimate.residuals import Residuals, is_pattern
from kanphys.search.outcome import Samples
from kanphys.tables.time.steps import Steps

# A spike stands out from the readings around it by this many times what nearly all others do.
SPIKE_FACTOR, USUAL_SHARE, AROUND = 4.0, 0.95, 5


@dataclass(frozen=True)
class Repair:
    """`steps` in which the inputs are interpolated over their `spikes`, which are given as steps by input."""

    steps: Steps
    spikes: dict[str, Indices]


def target_spikes(target: Array, errors: Array) -> Mask:
    """The rows of a series whose error is far beyond those before and after them."""
    residuals = Residuals(Samples({}, target), (), errors - np.median(errors))
    clipped = residuals.errors.clip(*np.quantile(residuals.errors, [0.05, 0.95]))
    return residuals.outliers(is_pattern(effective_rows(clipped), len(errors)))


def without_input_spikes(steps: Steps, record: Record, names: list[str]) -> Repair:
    """`steps` with spikes in the inputs `names` interpolated.

    A pulse that the target answers is real. So an input changes only if that explains the training `record` better.
    """
    found = {}
    for name in names:
        smooth, spikes = _smoothed(steps.values[name], steps.follows)
        part = smooth[record.first : record.first + len(record.history)]
        if np.array_equal(part, record.steps.values[name]):
            continue
        trial = replace(record, steps=replace(record.steps, values={**record.steps.values, name: part}))
        if rough_error(trial, names) * (1 + term_price(len(record.target))) < rough_error(record, names):
            steps, record, found[name] = replace(steps, values={**steps.values, name: smooth}), trial, spikes
    return Repair(steps, found)


def _smoothed(column: Array, follows: Mask) -> tuple[Array, Indices]:
    from scipy.ndimage import median_filter

    off = np.abs(column - median_filter(column, AROUND, mode="mirror"))
    usual = np.quantile(np.abs(np.diff(column)), USUAL_SHARE)
    # Beside a gap, a reading may well differ from its neighbours in the table.
    is_spike = (off > SPIKE_FACTOR * usual) & follows & np.roll(follows, -1)
    spikes, others = np.flatnonzero(is_spike), np.flatnonzero(~is_spike)
    smooth = column.copy()
    smooth[spikes] = np.interp(spikes, others, column[others])
    return smooth, spikes
