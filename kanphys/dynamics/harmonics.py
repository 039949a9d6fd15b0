"""Harmonic regression with unknown periods, and waves that fade and lag with depth.

Each period is the peak of the periodogram of what is left, and then all are refined together (Bloomfield, Fourier
Analysis of Time Series, 2000). The fading wave is the periodic solution of heat conduction into a half space (Carslaw
and Jaeger, Conduction of Heat in Solids, 1959).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, rms
from kanphys.dynamics.record import Rows, shared_constant, term_price
from kanphys.estimate.least_squares import least_squares, linear_least_squares, memoised, projected_out
from kanphys.estimate.noise import RESOLUTION
from kanphys.formula.tree import PI, Node, call, constant, number, symbol, total
from kanphys.tables.time.timeline import DAY, usual_step

MAX_TERMS = 16
MAX_GRID = 2**22
# The periodogram has this many frequencies for each that the record resolves, and irregular times as many slots.
OVERSAMPLING = 8
# Over fewer cycles, a sine of unknown period cannot be told from a trend. Refining may lose a fifth of them.
MIN_CYCLES, MIN_REFINED_CYCLES = 1.5, 1.2
# The day and the year [s] need not be found, so a record shows their sines once it has passed both turning points.
CALENDAR_PERIODS, MIN_CALENDAR_CYCLES = (DAY, 365.25 * DAY), 0.7
# At a period of exactly two steps, amplitude and phase cannot be told apart.
NYQUIST_SHARE = 0.99
# A line's power is so many times the median of the spectrum within so many resolved frequencies of it. Drift has
# broad humps instead, and white noise reaches that once in a million frequencies.
LINE_FACTOR, LINE_NEIGHBOURS = 20.0, 8
# A sum that leaves this share of the spread is right even if its lines crowd each other, as those of a sawtooth do.
CLOSE_SHARE = 1e-3
# The damping depths that are tried, as shares of the range of depths.
DAMPING_DEPTHS = np.geomspace(0.1, 10, 9)


@dataclass(frozen=True)
class _Series:
    """`phase` is the time from the middle of the series in half spans, which keeps the fit well conditioned.

    Frequencies are in radians per half span. The distinct times are `spacing` half spans apart, evenly or on average.
    """

    time: str
    rows: Rows
    middle: float
    half_span: float
    phase: Array
    spacing: float
    is_even: bool

    @property
    def nyquist(self) -> float:
        return NYQUIST_SHARE * np.pi / self.spacing

    def basis(self, linear: tuple[str, ...], frequencies: Array) -> Array:
        angles = np.outer(self.phase, frequencies)
        plain = [np.ones(len(self.phase)), *(self.rows.columns[name] for name in linear)]
        return np.column_stack([*plain, np.sin(angles), np.cos(angles)])


@dataclass(frozen=True)
class _Sum:
    """A mean, the `linear` inputs, and sines at `frequencies`, of which the first `known` are the calendar's."""

    linear: tuple[str, ...]
    frequencies: Array
    known: int
    weights: Array
    residuals: Array

    @property
    def amplitudes(self) -> np.ndarray:
        """Each sine as amplitude × exp(i × phase)."""
        count = len(self.frequencies)
        return self.weights[-2 * count : -count] + 1j * self.weights[-count:]


def harmonic_laws(rows: Rows, time: str, seconds: float | None) -> Iterator[Node]:
    """Ever longer sums of sines in the column `time`, whose unit has these `seconds`, and waves that fade.

    Any other column may join as a linear term, or be the depth if it tells apart rows of one time.
    """
    times = rows.columns[time]
    distinct, middle, half_span = np.unique(times), (times.max() + times.min()) / 2, np.ptp(times) / 2
    if half_span == 0:
        return
    step = usual_step(distinct)
    spacing = step / half_span if step else 2 / (len(distinct) - 1)
    series = _Series(time, rows, middle, half_span, (times - middle) / half_span, spacing, step is not None)
    cycles = [2 * half_span * seconds / period for period in CALENDAR_PERIODS] if seconds else []
    calendar = [float(np.pi * count) for count in cycles if MIN_CALENDAR_CYCLES <= count < MIN_CYCLES]
    order = np.argsort(times)
    repeats = np.diff(times[order]) == 0
    depths = [name for name, column in rows.columns.items() if np.diff(column[order])[repeats].any()]
    for index, fitted in enumerate(fitted for fitted in _growing_sums(series, calendar) if len(fitted.frequencies)):
        yield _formula(series, fitted)
        for depth in depths if index == 0 else ():
            yield from _fading_waves(series, fitted, depth)


def _growing_sums(series: _Series, calendar: list[float]) -> Iterator[_Sum]:
    """Forward selection among the periodogram's peak, a frequency of the `calendar`, and the best input."""
    target, current, are_lines = series.rows.target, _fit(series, (), np.zeros(0), 0), True
    for _ in range(MAX_TERMS):
        linear, frequencies, known = current.linear, current.frequencies, current.known
        peak, is_line = _peak(series, current)
        options = [_fit(series, linear, np.r_[frequencies, peak], known)] if peak else []
        options += [_fit(series, linear, np.r_[frequency, frequencies], 1) for frequency in calendar if not known]
        if unused := [name for name in series.rows.columns if name not in linear]:
            options.append(_fit(series, (*linear, _best_input(series, current, unused)), frequencies, known))
        sound = (option for option in options if _is_sound(series, option))
        best = min(sound, key=lambda option: rms(option.residuals), default=current)
        too_many = len(best.weights) + len(best.frequencies) - best.known > len(target) / 3
        if too_many or rms(best.residuals) * (1 + term_price(len(target))) >= rms(current.residuals):
            return
        current, are_lines = best, are_lines and (is_line or not peak or best is not options[0])
        if are_lines or rms(current.residuals) <= CLOSE_SHARE * target.std():
            yield current
        if rms(current.residuals) <= RESOLUTION * target.std():
            return


def _best_input(series: _Series, current: _Sum, names: list[str]) -> str:
    basis = series.basis(current.linear, current.frequencies)
    columns = np.array([series.rows.columns[name] for name in names]).T
    orthogonal = projected_out(basis, columns)
    norms = np.linalg.norm(orthogonal, axis=0) + 1e-9 * np.linalg.norm(columns, axis=0) + 1e-300
    return names[int(np.argmax(np.abs(current.residuals @ orthogonal) / norms))]


def _peak(series: _Series, current: _Sum) -> tuple[float | None, bool]:
    """The frequency of the strongest line in the residuals, or else of their strongest sine, and which it is.

    Irregular times go to the nearest point of a fine grid.
    """
    from scipy.ndimage import median_filter

    spacing = max(series.spacing / (1 if series.is_even else OVERSAMPLING), OVERSAMPLING / MAX_GRID)
    grid = np.bincount(np.round((series.phase + 1) / spacing).astype(np.int64), current.residuals)
    size = min(2 ** math.ceil(math.log2(OVERSAMPLING * len(grid))), MAX_GRID)
    frequencies, power = 2 * np.pi * np.fft.rfftfreq(size, spacing), np.abs(np.fft.rfft(grid, size)) ** 2
    stride = max(size // len(grid) // 2, 1)
    background = median_filter(power[::stride], 4 * LINE_NEIGHBOURS + 1, mode="mirror").repeat(stride)[: len(power)]
    is_summit = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    power *= (frequencies >= np.pi * MIN_CYCLES) & (frequencies < series.nyquist)
    lines = power * (is_summit & (power > LINE_FACTOR * background))
    return float(frequencies[np.argmax(lines if lines.any() else power)]) if power.any() else None, bool(lines.any())


def _fit(series: _Series, linear: tuple[str, ...], frequencies: Array, known: int) -> _Sum:
    """The best weights, and all frequencies refined but the first `known`."""
    target, count, free = series.rows.target, len(frequencies), len(frequencies) - known

    @memoised
    def linearize(values: Array) -> tuple[Array, Array]:
        basis, weights = series.basis(linear, np.r_[frequencies[:known], values[:free]]), values[free:]
        sines, cosines = (slice(len(weights) - 2 * count, len(weights) - count), slice(len(weights) - count, None))
        by_frequency = series.phase[:, None] * (basis[:, cosines] * weights[sines] - basis[:, sines] * weights[cosines])
        return basis @ weights - target, np.hstack([by_frequency[:, known:], basis])

    values = np.r_[frequencies[known:], linear_least_squares(series.basis(linear, frequencies), target)]
    error = rms(linearize(values)[0])
    # Only a nearly exact sum gains from more than a few steps.
    for _ in range(10 if free else 0):
        values, before = least_squares(linearize, values, steps=2), error
        if (error := rms(linearize(values)[0])) > 0.98 * before:
            break
    return _Sum(linear, np.r_[frequencies[:known], values[:free]], known, values[free:], -linearize(values)[0])


def _is_sound(series: _Series, fitted: _Sum) -> bool:
    """Whether no sine has drifted into a trend or past two steps to a period, and no two large ones cancel."""
    if len(fitted.frequencies) == 0:
        return True
    is_slow = np.any(fitted.frequencies[fitted.known :] < np.pi * MIN_REFINED_CYCLES)
    is_aliased = fitted.frequencies.max() >= series.nyquist
    return not (is_slow or is_aliased) and np.abs(fitted.amplitudes).max() <= np.ptp(series.rows.target)


def _angle(series: _Series, fitted: _Sum, index: int) -> Node:
    """2πt/P for one of the sines."""
    period = 2 * np.pi * series.half_span / fitted.frequencies[index]
    written = number(float(f"{period:.12g}")) if index < fitted.known else constant(period)
    return number(2) * PI * symbol(series.time) / written


def _phase(series: _Series, frequency: float, amplitude: complex) -> Node:
    """The phase at time 0."""
    return constant(math.remainder(np.angle(amplitude) - frequency * series.middle / series.half_span, 2 * np.pi))


def _formula(series: _Series, fitted: _Sum) -> Node:
    parts = [constant(fitted.weights[0])]
    parts += [constant(weight) * symbol(name) for name, weight in zip(fitted.linear, fitted.weights[1:], strict=False)]
    for index in np.argsort(fitted.frequencies).tolist():
        amplitude = fitted.amplitudes[index]
        angle = _angle(series, fitted, index) + _phase(series, fitted.frequencies[index], amplitude)
        parts.append(constant(abs(amplitude)) * call("sin", angle))
    return total(parts)


def _fading_waves(series: _Series, sine: _Sum, depth: str) -> Iterator[Node]:
    """The one `sine` as a wave that fades and lags with `depth`: over one damping depth, and over one for each.

    Each also comes with a mean that changes with depth.
    """
    rows, z, frequency = series.rows, series.rows.columns[depth], sine.frequencies[0]
    # A depth counts from the surface, so its values lie near 0.
    if np.abs(z).min() > np.ptp(z):
        return
    sign = 1.0 if z.mean() > 0 else -1.0

    def scanned(damping: float) -> tuple[float, float, Array]:
        wave = np.exp(1j * frequency * series.phase - (1 + 1j) * sign * z / damping)
        basis = np.column_stack([np.ones(len(z)), wave.imag, wave.real])
        weights = linear_least_squares(basis, rows.target)
        return rms(rows.target - basis @ weights), damping, weights

    _, damping, (mean, real, imaginary) = min(map(scanned, DAMPING_DEPTHS * np.ptp(z)), key=lambda scan: scan[0])
    amplitude, below = complex(real, imaginary), symbol(depth) if sign > 0 else -symbol(depth)
    for length in (shared_constant(damping, f"{depth}_damping", rows.columns), constant(damping)):
        angle = _angle(series, sine, 0) - below / length + _phase(series, frequency, amplitude)
        wave = constant(abs(amplitude)) * call("exp", -below / length) * call("sin", angle)
        for level in (constant(mean), constant(mean) + constant(0) * symbol(depth)):
            yield rows.refined(level + wave, steps=20)
