"""What the network is told of a problem before it trains: its scales, singular corners and frequencies.

With them a problem may be written in any units, and a kink or a fast wave costs no accuracy.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbols, walk
from kanphys.pde.pinn.collocation import bind, linearized, placed, sobol, sobol_shares, streams_of, stretched
from kanphys.pde.problem import Axes, Equation, Problem
from kanphys.pde.solution import Corner, Embedding

PROBES = 256


def embed(problem: Problem, measured: Tensor | None) -> Embedding:
    """Scales and features for `problem`, from its equations and any `measured` values of the unknown."""
    values = _stated_values(problem, measured)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    offset = (low + high) / 2
    waves = find_waves(problem, offset)
    driven = [_response(problem, equation, offset, waves) for equation in problem.equations]
    scale = max((high - low) / 2, *driven) or abs(offset) or 1.0
    return Embedding(offset=offset, scale=scale, waves=waves, corners=find_corners(problem, offset, scale))


def residual_scale(problem: Problem, equation: Equation, embedding: Embedding) -> float:
    """The size of an equation's largest term, for a solution of the expected size and smoothness."""
    points = sobol(problem, equation.at, PROBES)
    levels = (embedding.offset + shift * embedding.scale for shift in (-0.5, 0.5))
    stiffness = max(_stiffness(problem, linearized(problem, equation, points, u)[1], embedding.waves) for u in levels)
    return embedding.scale * stiffness or 1.0


def _stated_values(problem: Problem, measured: Tensor | None) -> Tensor:
    """The values that measurements, fixed-value conditions and convective faces pull the unknown to."""
    values = [torch.zeros(0, dtype=torch.float64) if measured is None else measured]
    for condition in problem.conditions:
        if () in problem.used(condition):
            points = sobol(problem, condition.at, PROBES)
            value = torch.ones_like(points[:, 0])
            # Newton's method, since a face may radiate with the fourth power of the temperature.
            for _ in range(100):
                residual, partials = linearized(problem, condition, points, value)
                value = value - (step := residual / partials[()])
                if not (step.abs() > 1e-9 * value.abs().max()).any():
                    values.append(value[value.isfinite()])
                    break
    return torch.cat(values)


def _response(problem: Problem, equation: Equation, level: float, waves: tuple[tuple[float, ...], ...]) -> float:
    """How far a source or a flux moves the unknown from `level`."""
    residual, partials = linearized(problem, equation, sobol(problem, equation.at, PROBES), level)
    stiffness = _stiffness(problem, partials, waves)
    return _typical(residual) / stiffness if stiffness else 0.0


def _stiffness(problem: Problem, partials: dict[Axes, Tensor], waves: tuple[tuple[float, ...], ...]) -> float:
    rates = [min(found, default=0.0) or 2 / axis.length for axis, found in zip(problem.axes, waves, strict=True)]
    return max(_typical(slope) * math.prod(rates[axis] for axis in axes) for axes, slope in partials.items())


def _typical(values: Tensor) -> float:
    """A large magnitude among `values`, but not that of a few points next to a pole such as 1/r."""
    sizes = values.nan_to_num(0, 0, 0).abs()
    return float(sizes.quantile(0.75)) or float(sizes.mean())


CORNER_PROBES = 16
MOST_CORNERS = 8


def find_corners(problem: Problem, level: float, scale: float) -> tuple[Corner, ...]:
    """The singular corners of a problem whose unknown varies by about `scale` around `level`."""
    time = problem.time
    space = [
        axis for axis in range(len(problem.axes)) if axis != time and (axis, axis) in problem.used(problem.pdes[0])
    ]
    corners = [corner for pair in combinations(space, 2) for corner in _steady(problem, pair, level, scale)]
    if time is not None and problem.order(time) == 1 and _sets_value(problem, problem.faces(time)[0]):
        corners += [corner for axis in space for corner in _diffusive(problem, (axis, time), level, scale)]
    return tuple(sorted(dict.fromkeys(corners), key=lambda corner: corner.order)[:MOST_CORNERS])


def _sets_value(problem: Problem, condition: Equation) -> bool:
    return problem.used(condition) == {()}


def _value(problem: Problem, condition: Equation, points: Tensor, level: float) -> Tensor:
    residual, partials = linearized(problem, condition, points, level)
    return level - residual / partials[()]


def _ends(problem: Problem, axis: int) -> list[Equation]:
    ends = [end for end in (problem.axes[axis].low, problem.axes[axis].high) if math.isfinite(end)]
    return [face for face in problem.faces(axis) if face.at[axis] in ends]


def _steady(problem: Problem, axes: tuple[int, int], level: float, scale: float) -> Iterator[Corner]:
    i, j = axes
    for first in _ends(problem, i):
        for second in _ends(problem, j):
            if _sets_value(problem, first) and _sets_value(problem, second):
                points = sobol(problem, first.at | second.at, CORNER_PROBES)
                jump = _value(problem, first, points, level) - _value(problem, second, points, level)
                _, partials = linearized(problem, problem.pdes[0], points, level)
                rate = float((partials[i, i] / partials[j, j]).median())
                if jump.abs().max() > 1e-6 * scale and 0 < rate < math.inf:
                    size = min(problem.axes[i].length, problem.axes[j].length * math.sqrt(rate)) / 2
                    centre = (first.at[i], second.at[j])
                    yield Corner(axes=axes, centre=centre, diffusive=False, order=0, rate=rate, size=size)


def _diffusive(problem: Problem, axes: tuple[int, int], level: float, scale: float) -> Iterator[Corner]:
    axis, time = axes
    start, length = problem.faces(time)[0], problem.axes[axis].length
    orders = {face.at[axis]: _mismatch(problem, face, start, level, scale) for face in _ends(problem, axis)}
    for kink in _kinks(problem, start, axis):
        sides = [sobol(problem, start.at | {axis: kink + side * 1e-9 * length}, CORNER_PROBES) for side in (-1, 1)]
        jump = _value(problem, start, sides[0], level) - _value(problem, start, sides[1], level)
        orders[kink] = 0 if jump.abs().max() > 1e-4 * scale else 1
    for place, order in orders.items():
        _, partials = linearized(
            problem, problem.pdes[0], sobol(problem, start.at | {axis: place}, CORNER_PROBES), level
        )
        rate = float((partials[axis, axis] / partials[time,]).abs().median())
        if order is not None and 0 < rate < math.inf:
            size = min(math.sqrt(rate * problem.axes[time].length), length / 2)
            yield Corner(axes=axes, centre=(place, start.at[time]), diffusive=True, order=order, rate=rate, size=size)


def _mismatch(problem: Problem, face: Equation, start: Equation, level: float, scale: float) -> int | None:
    """The derivative in which the initial state breaks a boundary condition, if it does."""
    ((axis, place),), ((time, _),) = face.at.items(), start.at.items()
    length, streams = problem.axes[axis].length, streams_of(problem).axes
    step = 1e-5 * length * (1 if place == problem.axes[axis].low else -1)
    lines = [sobol(problem, start.at | {axis: place + n * step}, CORNER_PROBES) for n in range(3)]
    here, near, far = (_value(problem, start, points, level) for points in lines)
    jet = here.new_zeros(len(streams), len(here))
    jet[0], jet[streams.index((axis,))] = here, (4 * near - 3 * here - far) / (2 * step)
    guesses = here.new_tensor(list(problem.guesses.values())).expand(len(here), -1)
    _, partials = linearized(problem, face, lines[0], here)
    typical = scale * (partials[()].abs() + partials[axis,].abs() / length)
    # A parameter to estimate may break a condition that its guess happens to keep.
    if (bind(problem, face, lines[0])(jet, guesses * 1.01).abs() > 1e-5 * typical).any():
        return 0 if _sets_value(problem, face) else 1
    if not _sets_value(problem, face):
        return None
    moment = 1e-7 * problem.axes[time].length * (1 if start.at[time] == problem.axes[time].low else -1)
    later = _value(problem, face, sobol(problem, face.at | {time: start.at[time] + moment}, CORNER_PROBES), level)
    jet[streams.index((time,))] = (later - here) / moment
    jet[streams.index((axis, axis))] = (here - 2 * near + far) / step**2
    _, partials = linearized(problem, problem.pdes[0], lines[0], here)
    typical = scale * (partials[time,].abs() / problem.axes[time].length + partials[axis, axis].abs() / length**2)
    return 2 if (bind(problem, problem.pdes[0], lines[0])(jet, guesses).abs() > 0.05 * typical).any() else None


def _kinks(problem: Problem, start: Equation, axis: int) -> Iterator[float]:
    """Where an Abs, Max or Min of this coordinate alone changes its branch."""
    name = problem.axes[axis].name
    grid = stretched(problem.axes[axis], torch.linspace(1e-6, 1 - 1e-6, 1000, dtype=torch.float64)).numpy()
    for node in walk(start.residual):
        if node.op in ("Abs", "Max", "Min") and symbols(node) == [name]:
            switch = node.args[0] if node.op == "Abs" else node.args[0] - node.args[1]
            for index in np.flatnonzero(np.diff(evaluate(switch, {name: grid}) > 0))[:MOST_CORNERS]:
                span = grid[index : index + 2]
                for _ in range(6):
                    finer = np.linspace(span[0], span[1], 1000)
                    span = finer[np.diff(evaluate(switch, {name: finer}) > 0).argmax() :][:2]
                yield float(span[0])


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
            partials = [(left(cycles + 1e-6 * unit).ravel() - rest) / 1e-6 for unit in np.eye(len(cycles))]
            cycles = np.abs(cycles - np.linalg.lstsq(np.array(partials).T, rest)[0].clip(-0.2, 0.2))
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
    _, partials = linearized(problem, problem.pdes[0], sobol(problem, {}, 64), level)
    lowest = {axis: min(found, default=0.0) for axis, found in enumerate(wavenumbers)}
    others = [lowest | {axis: number} for axis, found in enumerate(wavenumbers) if axis != time for number in found]
    frequencies = []
    for wave in [lowest, *others]:
        polynomial = np.zeros(3, dtype=complex)
        for axes, slope in partials.items():
            in_space = math.prod(1j * wave[axis] for axis in axes if axis != time)
            polynomial[2 - axes.count(time)] += float(slope.nan_to_num(0, 0, 0).mean()) * in_space
        frequencies += [float(abs(root.imag)) for root in np.roots(polynomial) if abs(root.imag) > abs(root.real)]
    return frequencies
