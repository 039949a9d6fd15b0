"""Sums of sines with unknown periods: each comes from the periodogram of what is left, and then all are refined."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.record import Draft, Printed, family_saving, rms, solve, term_price
from kanphys.estimate.least_squares import least_squares
from kanphys.estimate.length import ERROR_FLOOR
from kanphys.formula.tree import PI, Node, call, constant, number, symbol, total
from kanphys.search.rounding import round_constants

MAX_TERMS = 16
MAX_GRID = 2**22
# Over fewer cycles, a sine cannot be told from a trend.
MIN_CYCLES = 1.5


@dataclass(frozen=True)
class _Series:
    """`phase` is the time from the middle of the series in half spans, which keeps the fit well conditioned."""

    time: str
    columns: Mapping[str, Array]
    target: Array
    middle: float
    half_span: float
    phase: Array

    def basis(self, linear: tuple[str, ...], speeds: Array) -> Array:
        angles = np.outer(self.phase, speeds)
        plain = [np.ones(len(self.target)), *(self.columns[name] for name in linear)]
        return np.column_stack([*plain, np.sin(angles), np.cos(angles)])


@dataclass(frozen=True)
class _Sum:
    """A mean, the `linear` inputs, and sines at `speeds` [rad per half span]."""

    linear: tuple[str, ...]
    speeds: Array
    weights: Array
    residuals: Array


def harmonic_laws(time: str, columns: Mapping[str, Array], target: Array, step: float | None) -> Iterator[Draft]:
    """Ever longer sums of sines in the column `time`. Any of `columns` may join as a linear term."""
    times = columns[time]
    middle, half_span = (times.max() + times.min()) / 2, np.ptp(times) / 2
    if half_span == 0:
        return
    series = _Series(time, columns, target, middle, half_span, (times - middle) / half_span)
    current = _fit(series, (), np.zeros(0))
    for _ in range(MAX_TERMS):
        peak = _peak(series, current.residuals, step)
        options = [_refined(series, current.linear, np.r_[current.speeds, peak])] if peak else []
        options = [each for each in options if _is_sound(series, each)]
        if unused := [name for name in columns if name not in current.linear]:
            options.append(_with_best_input(series, current, unused))
        best = min(options, key=lambda each: rms(each.residuals), default=current)
        too_many = len(best.weights) + len(best.speeds) > len(target) / 3
        if too_many or rms(best.residuals) * (1 + term_price(len(target))) >= rms(current.residuals):
            return
        current = best
        if len(current.speeds):
            yield _draft(series, current)
        if rms(current.residuals) <= ERROR_FLOOR * target.std():
            return


def _fit(series: _Series, linear: tuple[str, ...], speeds: Array) -> _Sum:
    basis = series.basis(linear, speeds)
    weights = solve(basis, series.target)
    return _Sum(linear, speeds, weights, series.target - basis @ weights)


def _with_best_input(series: _Series, current: _Sum, names: list[str]) -> _Sum:
    basis, columns = series.basis(current.linear, current.speeds), np.array([series.columns[n] for n in names]).T
    news = columns - basis @ solve(basis, columns)
    least = 1e-9 * np.linalg.norm(columns, axis=0) + 1e-300
    reach = np.abs(current.residuals @ news) / (np.linalg.norm(news, axis=0) + least)
    linear = (*current.linear, names[int(np.argmax(reach))])
    return _refined(series, linear, current.speeds) if len(current.speeds) else _fit(series, linear, current.speeds)


def _peak(series: _Series, residuals: Array, step: float | None) -> float | None:
    """The speed of the strongest sine. Irregular times go to the nearest point of a fine grid."""
    spacing = step / series.half_span if step else 2 / len(residuals) / 8
    spacing = max(spacing, 8 / MAX_GRID)
    grid = np.bincount(np.round((series.phase + 1) / spacing).astype(np.int64), residuals)
    size = min(2 ** math.ceil(math.log2(8 * len(grid))), MAX_GRID)
    speeds = 2 * np.pi * np.fft.rfftfreq(size, spacing)
    # At the Nyquist frequency itself, amplitude and phase cannot be told apart.
    fastest = 0.99 * np.pi / (spacing if step else 8 * spacing)
    power = np.abs(np.fft.rfft(grid, size)) * ((speeds >= np.pi * MIN_CYCLES) & (speeds < fastest))
    return float(speeds[np.argmax(power)]) if power.any() else None


def _refined(series: _Series, linear: tuple[str, ...], speeds: Array) -> _Sum:
    count = len(speeds)

    def linearize(values: Array) -> tuple[Array, Array]:
        basis, weights = series.basis(linear, values[:count]), values[count:]
        sines, cosines = basis[:, -2 * count : -count], basis[:, -count:]
        by_speed = series.phase[:, None] * (cosines * weights[-2 * count : -count] - sines * weights[-count:])
        return basis @ weights - series.target, np.hstack([by_speed, basis])

    values = np.r_[speeds, _fit(series, linear, speeds).weights]
    error = rms(linearize(values)[0])
    # Only a nearly exact sum gains from more than a few steps.
    for _ in range(10):
        values, before = least_squares(linearize, values, steps=2), error
        if (error := rms(linearize(values)[0])) > 0.98 * before:
            break
    return _Sum(linear, values[:count], values[count:], -linearize(values)[0])


def _amplitudes(fitted: _Sum) -> np.ndarray:
    """Each sine as amplitude × exp(i × phase)."""
    count = len(fitted.speeds)
    return fitted.weights[-2 * count : -count] + 1j * fitted.weights[-count:]


def _is_sound(series: _Series, fitted: _Sum) -> bool:
    """Whether no sine has drifted into a trend, and no two large ones cancel."""
    slow = fitted.speeds.min() < np.pi * MIN_CYCLES * 0.8
    return not slow and np.abs(_amplitudes(fitted)).max() <= np.ptp(series.target)


def _formula(series: _Series, fitted: _Sum, *, by_period: bool) -> Node:
    time, parts = symbol(series.time), [constant(fitted.weights[0])]
    parts += [constant(weight) * symbol(name) for name, weight in zip(fitted.linear, fitted.weights[1:], strict=False)]
    for index in np.argsort(fitted.speeds):
        speed, amplitude = fitted.speeds[index] / series.half_span, _amplitudes(fitted)[index]
        angle = number(2) * PI * time / constant(2 * np.pi / speed) if by_period else constant(speed) * time
        shift = math.remainder(np.angle(amplitude) - speed * series.middle, 2 * np.pi)
        parts.append(constant(abs(amplitude)) * call("sin", angle + constant(shift)))
    return total(parts)


def _draft(series: _Series, fitted: _Sum) -> Draft:
    def finish() -> Printed:
        return Printed(round_constants(_formula(series, fitted, by_period=True), series.columns, series.target))

    formula = _formula(series, fitted, by_period=False)
    return Draft(formula, fitted.residuals, finish, saving=family_saving(formula))
