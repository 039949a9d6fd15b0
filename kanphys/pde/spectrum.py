"""The frequencies that a problem's sources and conditions impose on its solution."""

import math

import numpy as np
import torch

from kanphys.arrays import Array
from kanphys.pde.equations import linearized
from kanphys.pde.points import placed, sobol, sobol_shares
from kanphys.pde.problem import Equation, Problem

SAMPLES = 256
LINES = 4
TRENDS = (1, 3, 5)
MOST_PEAKS = 4
MOST_WAVES = 8
MOST_CYCLES = 60
FAINT = 0.01
"""A wave below this share of the forcing is left to the network."""
SHARES = (np.arange(SAMPLES) + 0.5) / SAMPLES


def find_waves(problem: Problem, level: float) -> tuple[tuple[float, ...], ...]:
    """Each coordinate's angular frequencies. `level` is a typical value of the unknown."""
    found = [
        [cycles * 2 * math.pi / axis.length for cycles in _cycles(problem, index, level)] if axis.finite else []
        for index, axis in enumerate(problem.axes)
    ]
    if (time := problem.time) is not None and problem.axes[time].finite:
        found[time] += _dispersion(problem, time, found, level)
    waves = []
    for axis, frequencies in zip(problem.axes, found, strict=True):
        turn = 2 * math.pi / axis.length
        kept = [turn] if axis.periodic else []
        for frequency in frequencies:
            # A network learns less than one cycle as easily from the coordinate itself.
            if 0.95 < frequency / turn < MOST_CYCLES and all(abs(frequency - other) > 0.3 * turn for other in kept):
                kept.append(frequency)
        waves.append(tuple(sorted(kept[:MOST_WAVES])))
    return tuple(waves)


def _cycles(problem: Problem, index: int, level: float) -> list[float]:
    """The numbers of cycles over one coordinate's range, in every equation that varies along it."""
    cycles = []
    for equation in problem.equations:
        if index not in equation.at:
            lines = _lines(problem, equation, index, level)
            if np.ptp(lines, axis=0).max() > 1e-9 * np.abs(lines).max():
                cycles += _harmonics(lines) if problem.axes[index].periodic else _peaks(lines)
    return cycles


def _lines(problem: Problem, equation: Equation, index: int, level: float) -> Array:
    """The forcing along a few lines parallel to one axis, as `[samples, lines]`."""
    starts = sobol_shares(len(problem.axes), LINES, seed=0)
    shares = starts.repeat(SAMPLES, 1, 1)
    shares[..., index] = torch.from_numpy(SHARES)[:, None]
    forcing, _ = linearized(problem, equation, placed(problem, equation.at, shares.flatten(0, 1)), level)
    return forcing.nan_to_num(0, 0, 0).view(SAMPLES, LINES).numpy()


def _harmonics(lines: Array) -> list[float]:
    amplitudes = np.linalg.norm(np.fft.rfft(lines, axis=0), axis=1)[1:]
    strong = np.flatnonzero(amplitudes > 1e-3 * amplitudes.max())
    return [float(harmonic + 1) for harmonic in strong[np.argsort(-amplitudes[strong])]]


def _peaks(lines: Array) -> list[float]:
    """The cycles in the shortest description of `lines` as a polynomial plus sinusoids, if there is one."""
    fits = [(trend + 3 * len(cycles), cycles) for trend in TRENDS if (cycles := _sinusoids(lines, trend)) is not None]
    return min(fits)[1] if fits else []


def _sinusoids(lines: Array, trend: int) -> list[float] | None:
    """Sinusoids added greedily to a polynomial of `trend` terms, until they explain all but a faint rest."""

    def left(cycles: Array) -> Array:
        phases = 2 * np.pi * np.outer(SHARES, cycles)
        design = np.column_stack([np.vander(SHARES, trend), np.sin(phases), np.cos(phases)])
        return lines - design @ np.linalg.lstsq(design, lines)[0]

    def refined(cycles: Array) -> Array:
        for _ in range(6):
            rest = left(cycles).ravel()
            slopes = [(left(cycles + 1e-6 * unit).ravel() - rest) / 1e-6 for unit in np.eye(len(cycles))]
            cycles = np.abs(cycles - np.linalg.lstsq(np.array(slopes).T, rest)[0].clip(-0.2, 0.2))
        return cycles

    cycles, before, spread = np.zeros(0), np.inf, np.linalg.norm(lines - lines.mean(0))
    while (share := float(np.linalg.norm(rest := left(cycles)) / spread)) > FAINT:
        if len(cycles) == MOST_PEAKS:
            return None
        power = np.linalg.norm(np.fft.rfft(rest, 8 * SAMPLES, axis=0), axis=1)
        cycles, before = refined(np.append(cycles, max(power.argmax() / 8, 0.4))), share
    # A true line takes nearly all that is left; a pulse or a kink gives way slowly.
    return [float(value) for value in cycles] if share < 0.1 * before else None


def _dispersion(problem: Problem, time: int, wavenumbers: list[list[float]], level: float) -> list[float]:
    """The frequencies in time at which the PDE carries the waves in space."""
    _, slopes = linearized(problem, problem.pde, sobol(problem, {}, 64), level)
    lowest = {axis: min(found, default=0.0) for axis, found in enumerate(wavenumbers)}
    others = [lowest | {axis: each} for axis, found in enumerate(wavenumbers) if axis != time for each in found]
    frequencies = []
    for wave in [lowest, *others]:
        polynomial = np.zeros(3, dtype=complex)
        for axes, slope in slopes.items():
            in_space = math.prod(1j * wave[axis] for axis in axes if axis != time)
            polynomial[2 - axes.count(time)] += float(slope.nan_to_num(0, 0, 0).mean()) * in_space
        frequencies += [float(abs(root.imag)) for root in np.roots(polynomial) if abs(root.imag) > abs(root.real)]
    return frequencies
