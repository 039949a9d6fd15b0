"""A log of states and inputs, and what can be said of it without a model: its runs, noise, spikes and smooth course."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg

from kanphys.arrays import Array, Indices, Mask

# What an input does between two rows: a straight line, the earlier row's value, or the later one's (a logger's mean).
Hold = Literal["linear", "until-next", "since-last"]

# A step this many times longer than most is a gap. Across it the inputs are unknown, so a new run starts.
GAP_STEPS = 8.0
MIN_RUN_ROWS = 6
# Noise below this share of a state's spread is taken as that much. It keeps rounding errors from earning terms.
NOISE_FLOOR = 1e-4
NOISE_ORDER, SMOOTHING_ORDER = 4, 3
# A spike stands this many standard deviations off both neighbours, and several times further than they move.
SPIKE_SIGMAS, SPIKE_RATIO = 10.0, 4.0
# Rows are averaged while that hides less than this share of any column's variance.
HIDDEN_VARIANCE = 0.002
WINDOWS = 6


@dataclass(frozen=True)
class Log:
    """The `readings` (rows, states) at `times`, run after run. `follows` marks rows in the run of the row before.

    An interval is the time from such a row's predecessor to it.
    """

    states: tuple[str, ...]
    times: Array
    readings: Array
    inputs: Mapping[str, Array]
    follows: Mask
    holds: Mapping[str, Hold] = field(default_factory=dict)

    @cached_property
    def ends(self) -> Indices:
        """The row at which each interval ends."""
        return np.flatnonzero(self.follows)

    @cached_property
    def steps(self) -> Array:
        """The length of each interval."""
        return self.times[self.ends] - self.times[self.ends - 1]

    @cached_property
    def linked(self) -> Mask:
        """Whether each interval starts where the one before it ends."""
        return self.follows[self.ends - 1]

    @cached_property
    def ramps(self) -> dict[str, tuple[Array, Array]]:
        """Each input at the start and at the end of each interval."""
        rows = {"linear": (1, 0), "until-next": (1, 1), "since-last": (0, 0)}
        back = {name: rows[self.holds.get(name, "linear")] for name in self.inputs}
        return {name: (u[self.ends - back[name][0]], u[self.ends - back[name][1]]) for name, u in self.inputs.items()}

    def inputs_at(self, share: Array | float, intervals: Indices | slice = slice(None)) -> dict[str, Array]:
        """The inputs when a `share` of each of the `intervals` has passed."""
        return {name: a[intervals] + share * (b[intervals] - a[intervals]) for name, (a, b) in self.ramps.items()}

    def rates(self, states: Array) -> Array:
        """The mean rate in each interval of `states` (rows, states)."""
        return (states[self.ends] - states[self.ends - 1]) / self.steps[:, None]

    def runs(self) -> list[slice]:
        starts = np.flatnonzero(~self.follows).tolist()
        return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(self.times)], strict=True)]

    def take(self, rows: Indices | slice, *, bridge: bool = False) -> "Log":
        """The log of some `rows`. A run ends where rows are skipped, unless they are to be bridged."""
        rows = np.arange(*rows.indices(len(self.times))) if isinstance(rows, slice) else rows
        follows = np.diff(rows, prepend=-2) == 1
        if bridge:
            follows = np.diff(np.cumsum(~self.follows)[rows], prepend=-1) == 0
        inputs = {name: column[rows] for name, column in self.inputs.items()}
        follows &= self.follows[rows]
        return replace(self, times=self.times[rows], readings=self.readings[rows], inputs=inputs, follows=follows)


def continuing(times: Array, groups: Array | None) -> Mask:
    """Which rows continue a run: those after a row of their group, with no gap between."""
    steps = np.diff(times, prepend=np.inf)
    follows = steps > 0 if groups is None else (steps > 0) & (np.diff(groups, prepend=np.nan) == 0)
    if not follows.any():
        return follows
    from scipy.ndimage import median_filter

    # Steps may be uneven, or lengthen along the log: each is held against the others near it, and against all.
    usual = np.maximum(median_filter(steps[follows], 9, mode="mirror"), np.quantile(steps[follows], 0.75))
    follows[follows] = steps[follows] <= GAP_STEPS * usual
    return follows


def in_long_runs(log: Log) -> Indices:
    """The rows of the runs that are long enough to say something about a rate."""
    run = np.cumsum(~log.follows)
    return np.flatnonzero(np.bincount(run)[run] >= MIN_RUN_ROWS)


def differences(log: Log, order: int) -> Array:
    """Weights (order + 1, rows − order) of divided differences, scaled to keep white noise as large as it is.

    Those that would reach from one run into the next are zero.
    """
    count = len(log.times) - order
    times = [log.times[shift : shift + count] for shift in range(order + 1)]
    inside = np.logical_and.reduce([log.follows[shift : shift + count] for shift in range(1, order + 1)])
    with np.errstate(all="ignore"):
        span = times[-1] - times[0]
        weights = np.array([1 / np.prod([(t - s) / span for s in times if s is not t], axis=0) for t in times])
        return np.where(inside, weights / np.linalg.norm(weights, axis=0), 0.0)


def _applied(weights: Array, columns: Array) -> Array:
    return sum(row[:, None] * columns[shift : shift + len(row)] for shift, row in enumerate(weights))  # type: ignore[return-value]


def noise_levels(log: Log) -> Array:
    """The standard deviation of each state's readings, from high differences (Gasser and others, 1986)."""
    weights = differences(log, NOISE_ORDER)
    squares = np.sort(_applied(weights, log.readings)[weights[0] != 0] ** 2, axis=0)
    # The largest tenth belongs to kinks and spikes. A normal variable has 62.3 % of its mean square in the rest.
    variances = squares[: max(int(0.9 * len(squares)), 1)].mean(axis=0) / 0.623
    return np.maximum(np.sqrt(variances), NOISE_FLOOR * log.readings.std(axis=0))


def spikes(log: Log) -> Mask:
    """The rows in which a state jumps and comes back at once, or jumps at an end of a run, while no input does."""
    rows, is_last = np.arange(len(log.times)), ~np.append(log.follows[1:], False)
    before, after = np.where(log.follows, rows - 1, rows + 2), np.where(is_last, rows - 2, rows + 1)

    def isolated(columns: Array, least: Array | float) -> Mask:
        rise, fall = columns - columns[before], columns - columns[after]
        height = np.minimum(np.abs(rise), np.abs(fall))
        outer = [np.abs(columns[side] - columns[side[side]]) for side in (before, after)]
        around = np.maximum(np.abs(rise - fall), np.minimum(*outer))
        return np.sum((rise * fall > 0) & (height > least) & (height > SPIKE_RATIO * around), axis=1) > 0

    found = isolated(log.readings, SPIKE_SIGMAS * noise_levels(log))
    for column in log.inputs.values():
        pulses = isolated(column[:, None], 2 * column.std())
        found &= ~(pulses | np.roll(pulses, 1))
    return found


def smoothed(log: Log, sigma: Array) -> Array:
    """Whittaker's smoother (Eilers, 2003), as stiff as leaves residuals a little smaller than the noise `sigma`."""
    weights = differences(log, SMOOTHING_ORDER)
    penalty = np.zeros((SMOOTHING_ORDER + 1, len(log.times)))
    for first, row in enumerate(weights):
        for second in range(first, len(weights)):
            penalty[second - first, first : first + len(row)] += row * weights[second]
    smooth = log.readings.copy()
    for state, readings in enumerate(log.readings.T):
        low, high = -3.0, 9.0
        for _ in range(7):
            band = 10 ** ((low + high) / 2) * penalty
            band[0] += 1
            smooth[:, state] = linalg.solveh_banded(band, readings, lower=True)
            too_stiff = np.std(readings - smooth[:, state]) > 0.92 * sigma[state]
            low, high = (low, (low + high) / 2) if too_stiff else ((low + high) / 2, high)
    return smooth


def averaged(log: Log, size: int) -> Log:
    """The means of blocks of `size` rows, with linear inputs. What is left over at the end of a run is dropped."""
    starts = np.concatenate([np.arange(run.start, run.stop - size + 1, size) for run in log.runs()])

    def means(columns: Array) -> Array:
        return (
            np.add.reduceat(np.concatenate([columns, columns[:1]]), np.ravel([starts, starts + size], "F"))[::2] / size
        )

    def centred(name: str) -> Array:
        """A held input is half a step early or late. The mean of the intervals on both sides of a row is not."""
        if log.holds.get(name, "linear") == "linear":
            return log.inputs[name]
        rows, count = np.r_[log.ends - 1, log.ends], len(log.times)
        return np.bincount(rows, np.concatenate(log.ramps[name]), count) / np.bincount(rows, minlength=count).clip(1)

    inputs = {name: means(centred(name)) for name in log.inputs}
    return Log(log.states, means(log.times), means(log.readings), inputs, log.follows[starts])


def condensed(log: Log, most: int) -> Log:
    """At most about `most` rows: means of neighbours as far as they are alike, then windows spread through the log."""
    while len(log.times) > most and np.median([run.stop - run.start for run in log.runs()]) >= 8 * MIN_RUN_ROWS:
        columns = np.column_stack([log.readings, *log.inputs.values()])
        within = np.mean((columns[log.ends] - columns[log.ends - 1]) ** 2, axis=0) / 4
        noise = np.pad(noise_levels(log) ** 2, (0, len(log.inputs)))
        if np.any(within - 0.6 * noise > HIDDEN_VARIANCE * columns.var(axis=0)):
            break
        log = averaged(log, 2)
        log = log.take(in_long_runs(log))
    return windows(log, most)


def windows(log: Log, most: int) -> Log:
    """At most `most` rows as they are, in windows spread through the log."""
    if len(log.times) <= most:
        return log
    starts = np.linspace(0, len(log.times) - most // WINDOWS, WINDOWS).astype(np.int64)
    log = log.take(np.unique(starts[:, None] + np.arange(most // WINDOWS)))
    return log.take(in_long_runs(log))


def thinned(log: Log, most: int, most_averaged: int) -> Log:
    """About `most` rows for a linear system, which holds for means too: of up to `most_averaged` rows that differ."""
    log = condensed(log, most * most_averaged)
    usual_run = np.median([run.stop - run.start for run in log.runs()])
    size = min(round(len(log.times) / most), int(usual_run // (4 * MIN_RUN_ROWS)))
    return condensed(log, 2 * most) if size < 2 else (log := averaged(log, size)).take(in_long_runs(log))
