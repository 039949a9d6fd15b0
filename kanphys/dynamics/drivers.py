"""The inputs that drive a series: which ones, after what dead time, and which of their spikes are a sensor's faults.

Each is judged by one regression on the input smoothed over ever longer times, which stands in for any linear response.
"""

from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask, rms
from kanphys.dynamics.record import Record, term_price
from kanphys.dynamics.run import respond, with_steady_start
from kanphys.estimate.least_squares import projected_out
from kanphys.tables.time.steps import Steps

MAX_DRIVERS = 4
# So many time constants are tried, from half a step up to this share of the record.
DECAYS_TRIED, SLOWEST_SHARE = 7, 1 / 8
# A spike stands out from the median of the readings AROUND it by this many times what nearly all steps change.
SPIKE_FACTOR, USUAL_SHARE, AROUND = 4.0, 0.95, 5


def trial_poles(record: Record) -> Array:
    return np.exp(-1 / np.geomspace(0.5, max(SLOWEST_SHARE * len(record.history), 1), DECAYS_TRIED))


def ranked_drivers(record: Record, names: list[str]) -> list[str]:
    """The few of the inputs `names` that explain most, by forward selection."""
    if len(names) <= 2:
        return names
    blocks = {name: _at_every_scale(record, name) for name in names}
    residuals, chosen = record.target - record.target.mean(), list[str]()
    while blocks and len(chosen) < MAX_DRIVERS:
        rests = {name: projected_out(block, residuals) for name, block in blocks.items()}
        best = min(rests, key=lambda name: rms(rests[name]))
        if chosen and rms(rests[best]) * (1 + 2 * term_price(len(residuals))) >= rms(residuals):
            break
        taken, residuals = blocks.pop(best), rests[best]
        blocks = {name: projected_out(taken, block) for name, block in blocks.items()}
        chosen.append(best)
    return chosen


def dead_times(record: Record, drivers: list[str], longest: int) -> dict[str, int]:
    """For each driver in turn, one step less than the delay at which it explains most, once smoothed."""
    rows = record.history[record.steps.below] >= longest
    if rows.mean() < 0.5:
        return dict.fromkeys(drivers, 0)
    delays, chosen = {}, [np.ones(rows.sum())]
    for name in drivers:
        basis = np.array(chosen).T
        residuals = projected_out(basis, record.target[rows])
        delayed, scored = record.columns([(name, steps) for steps in range(longest + 1)]), []
        for pole in trial_poles(record):
            columns = record.steps.at_rows(_smoothed(record, delayed, pole))[rows]
            columns = projected_out(basis, columns)
            explained = np.abs(residuals @ columns) / (np.linalg.norm(columns, axis=0) + 1e-300)
            scored.append((explained.max(), int(explained.argmax()), columns[:, explained.argmax()]))
        _, delay, column = max(scored, key=lambda score: score[0])
        delays[name] = max(delay - 1, 0)
        chosen.append(column)
    return delays


def without_spikes(steps: Steps, record: Record, names: list[str]) -> tuple[Steps, dict[str, Indices]]:
    """`steps` with spikes in the inputs `names` interpolated, and the steps of each input that were.

    A pulse that the target answers is real. So an input changes only if that explains the training `record` better.
    """
    found = {}
    for name in names:
        smooth, spikes = _despiked(steps.values[name], steps.follows)
        part = smooth[record.first : record.first + len(record.history)]
        if np.array_equal(part, record.steps.values[name]):
            continue
        trial = replace(record, steps=replace(record.steps, values={**record.steps.values, name: part}))
        if _rough_error(trial, names) * (1 + term_price(len(record.target))) < _rough_error(record, names):
            steps, record, found[name] = replace(steps, values={**steps.values, name: smooth}), trial, spikes
    return steps, found


def _despiked(column: Array, follows: Mask) -> tuple[Array, Indices]:
    from scipy.ndimage import median_filter

    off = np.abs(column - median_filter(column, AROUND, mode="mirror"))
    usual = np.quantile(np.abs(np.diff(column)), USUAL_SHARE)
    # Beside a gap, a reading may well differ from its neighbours in the table.
    is_spike = (off > SPIKE_FACTOR * usual) & follows & np.roll(follows, -1)
    spikes, others = np.flatnonzero(is_spike), np.flatnonzero(~is_spike)
    smooth = column.copy()
    smooth[spikes] = np.interp(spikes, others, column[others])
    return smooth, spikes


def _rough_error(record: Record, drivers: list[str]) -> float:
    """About what a linear law in `drivers` leaves. A few large residuals do not count."""
    columns = np.hstack([_at_every_scale(record, name) for name in drivers])
    target = record.target - record.target.mean()
    return float(np.mean(np.abs(projected_out(columns, target))))


def _at_every_scale(record: Record, name: str) -> Array:
    """The input as it is and smoothed ever more, less the mean, as (rows, scales)."""
    plain = record.columns([(name, 0)])
    block = record.steps.at_rows(np.hstack([plain, *(_smoothed(record, plain, pole) for pole in trial_poles(record))]))
    return block - block.mean(axis=0)


def _smoothed(record: Record, columns: Array, pole: float) -> Array:
    feedback = np.array([[pole]])
    return respond(with_steady_start((1 - pole) * columns, feedback, record.history), feedback, record.history)
