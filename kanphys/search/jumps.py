"""Jumps: where a law changes at a threshold of one input, and the formulas that join the laws on either side.

A smooth model's residuals have a cliff at a jump. A scan with two windows side by side finds it (Müller, Ann. Statist.
20, 1992). A model that imitates the jump has a ramp there instead. The steps below and above it then become atoms
of the search, which any formula may use.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kanphys.arrays import Array
from kanphys.estimate.neighbours import even_sample
from kanphys.estimate.noise import MAD_TO_SIGMA
from kanphys.formula.evaluate import evaluate
from kanphys.search.language import Jump, Language
from kanphys.search.loss import stabilised
from kanphys.search.outcome import Samples
from kanphys.search.printing import to_node
from kanphys.search.sums import Factor, Sum, Term, applied, atoms_in, scaled

# Distinct values of the input in each window: narrow ones see a jump beside a bend, and wide ones a jump in noise.
WINDOWS = (3, 6, 15, 40)
# A cliff is this many standard errors high, and this many times the change over the windows beside it.
CLIFF_SIGMAS, CLIFF_RATIO = 6.0, 2.5
CLIPPED_SIGMAS = 15.0
# A cliff is only the fault of a crude model if a smooth one is off by less than this share of it there.
UNHARMED = 0.15
# With fewer distinct values, every gap between them looks like a jump.
FEWEST_LEVELS = 16
# A model is followed along so many points from so many rows. A ramp is this much steeper than its surroundings.
RAMP_POINTS, RAMP_ROWS, RAMP_RATIO = 50, 20, 3.0
# `joined` writes each choice of laws in so many ways.
WAYS_TO_JOIN = 3
# Segmented regression tries so many cuts of each input.
MOST_CUTS = 100
# Residuals below this share of the target's spread are rounding.
RESOLUTION = 1e-6


class Cliff(NamedTuple):
    """The residuals `rise` by so much at `jump`, which is `height` times the least that counts."""

    height: float
    rise: float
    jump: Jump

    def is_smooth_in(self, inputs: Mapping[str, Array], residuals: Array) -> bool:
        """Whether a smooth model with these `residuals` passes the place unharmed. A jump would leave it half."""
        beside = np.argsort(np.abs(inputs[self.jump.name] - self.jump.threshold))[: 2 * WINDOWS[1]]
        return bool(np.sqrt(np.mean(residuals[beside] ** 2)) < UNHARMED * self.rise)


def cliffs(inputs: Mapping[str, Array], residuals: Array) -> list[Cliff]:
    """For each input, its highest cliff. `residuals` are in spreads."""
    # Clipped, so that a small regime is a plateau, however much its rows differ from each other.
    centred = residuals - np.median(residuals)
    most = CLIPPED_SIGMAS * max(MAD_TO_SIGMA * float(np.median(np.abs(centred))), RESOLUTION)
    residuals, found = centred.clip(-most, most), []
    for name, column in inputs.items():
        levels, level_of = np.unique(column, return_inverse=True)
        means = np.bincount(level_of, residuals) / np.bincount(level_of)
        scans = [_scan(levels, means, window) for window in WINDOWS if len(levels) >= max(FEWEST_LEVELS, 5 * window)]
        height, rise, cut = max(scans, default=(0.0, 0.0, 0))
        if height > 1:
            found.append(Cliff(height, rise, Jump(name, roundest_between(levels[cut - 1], levels[cut]))))
    return found


def _scan(levels: Array, residuals: Array, window: int) -> tuple[float, float, int]:
    """The highest cliff's height and rise, and the number of residuals before it. Medians keep outliers out of it."""
    windows = sliding_window_view(residuals, window)
    medians = _medians(windows)
    scatter = MAD_TO_SIGMA * _medians(np.abs(windows - medians[:, None]))
    rises = medians[window:] - medians[:-window]
    heights = np.abs(rises - np.median(rises))
    local = np.hypot(scatter[window:], scatter[:-window]) * math.sqrt(math.pi / 2 / window)
    usual = max(MAD_TO_SIGMA * float(np.median(heights)), RESOLUTION)
    # Where the rows thin out, a smooth slope makes a greater height.
    runs = levels[window + window // 2 :][: len(heights)] - levels[window // 2 :][: len(heights)]
    changes = np.maximum(heights, np.abs(rises))
    beside = np.maximum(_beside(changes, window), runs * _beside(changes / runs, window))
    heights /= np.maximum(CLIFF_SIGMAS * np.maximum(local, usual), CLIFF_RATIO * beside)
    first = int(heights.argmax())
    near = residuals[first : first + 2 * window]
    preference = np.cumsum(np.abs(near - medians[first]) - np.abs(near - medians[first + window]))
    return float(heights[first]), abs(float(rises[first])), first + 1 + int(preference[:-1].argmin())


def _medians(rows: Array) -> Array:
    """Sorting many short rows is several times faster than NumPy's median."""
    ordered, count = np.sort(rows, axis=1), rows.shape[1]
    return np.asarray(ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2


def _beside(values: Array, distance: int) -> Array:
    """The larger of the two values at this `distance` from each."""
    padded = np.pad(values, distance)
    return np.maximum(padded[: -2 * distance], padded[2 * distance :])


def kinks(name: str, column: Array, target: Array) -> list[Jump]:
    """Where the gradient of a curve in one input has a cliff. Only a curve without noise shows one."""
    levels, first = np.unique(column, return_index=True)
    gradient, middles = np.diff(target[first]) / np.diff(levels), (levels[1:] + levels[:-1]) / 2
    scaled = np.arcsinh(gradient / (np.quantile(np.abs(gradient), 0.75) or 1.0))
    return [cliff.jump for cliff in cliffs({name: middles}, scaled)]


def ramps(
    model: Callable[[Mapping[str, Array]], Array], inputs: Mapping[str, Array], names: Iterable[str]
) -> Iterator[Jump]:
    """The places where a smooth `model` climbs far more steeply along one of the inputs `names` than just beside."""
    rows = even_sample(len(next(iter(inputs.values()))), RAMP_ROWS)
    for name in names:
        if len(levels := np.unique(inputs[name])) < FEWEST_LEVELS:
            continue
        grid = levels[even_sample(len(levels), RAMP_POINTS)]
        along = {other: np.tile(column[rows], len(grid)) for other, column in inputs.items()} | {
            name: np.repeat(grid, len(rows))
        }
        rises = np.abs(np.diff(model(along).reshape(len(grid), -1), axis=0)).mean(axis=1)
        slopes = rises / np.diff(grid)
        steepness = (slopes / (np.maximum(_beside(slopes, 2), _beside(slopes, 3)) + 1e-300))[2:-2]
        if (steepness := steepness * (rises[2:-2] > rises.mean())).max() > RAMP_RATIO:
            place = 2 + int(np.argmax(rises[2:-2] * (steepness > RAMP_RATIO)))
            cut = np.searchsorted(levels, grid[place : place + 2].mean())
            yield Jump(name, roundest_between(levels[cut - 1], levels[cut]))


def best_split(inputs: Mapping[str, Array], target: Array) -> tuple[Jump, Array] | None:
    """The cut at which a plane or a power law on either side fits best, and their prediction: segmented regression.

    It finds regimes that meet in a kink or a short transition, and so leave no cliff.
    """
    columns, rows = np.array(list(inputs.values())).T, len(target)
    readings = [(columns, target, False)]
    if target.min() > 0:
        readings.append(
            (np.where(columns.min(axis=0) > 0, np.log(np.abs(columns) + 1e-300), columns), np.log(target), True)
        )
    best: tuple[float, tuple[Jump, Array] | None] = (math.inf, None)
    for (x, y, is_log), (name, column) in product(readings, inputs.items()):
        order, least = np.argsort(column, kind="stable"), max(2 * (len(inputs) + 1), rows // 20)
        cuts = 1 + np.flatnonzero(np.diff(column[order]))
        cuts = cuts[(cuts >= least) & (cuts <= rows - least)]
        if not len(cuts) or len(np.unique(column)) < FEWEST_LEVELS:
            continue
        cuts = cuts[:: -(-len(cuts) // MOST_CUTS)]
        design = np.column_stack([np.ones(rows), np.nan_to_num((x - x.mean(axis=0)) / x.std(axis=0)), y])
        sums = np.cumsum(design[order, :, None] * design[order, None, :], axis=0)
        grams = np.array([sums[cuts - 1], sums[-1] - sums[cuts - 1]])
        planes = np.linalg.solve(grams[..., :-1, :-1] + 1e-6 * np.eye(len(inputs) + 1), grams[..., :-1, -1:])[..., 0]
        errors = np.sum(grams[..., -1, -1] - np.sum(planes * grams[..., :-1, -1], axis=-1), axis=0)
        place = int(errors.argmin())
        # With the Jacobian of the logarithm, the two readings compare by their likelihood.
        if (score := np.log(abs(errors[place])) + 2 * is_log * y.mean()) < best[0]:
            jump = Jump(name, roundest_between(*column[order[cuts[place] - 1 : cuts[place] + 1]]))
            fitted = np.where(column < jump.threshold, *(planes[:, place] @ design[:, :-1].T))
            best = score, (jump, np.exp(fitted) if is_log else fitted)
    return best[1]


def roundest_between(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between two others."""
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    return 0.0 if low < 0 < high else next((value for value in rounded if low < value < high), middle)


def jumps_of(language: Language) -> list[Jump]:
    return list(dict.fromkeys(atom.jump for atom in language.atoms if atom.jump))


def steps_of(jump: Jump, language: Language) -> tuple[Factor, Factor]:
    """The factors that are 1 below `jump`, and above it."""
    below = [atom.jump for atom in language.atoms].index(jump)
    return Factor(below), Factor(below + 1)


def uses(terms: Sum, jump: Jump, language: Language) -> bool:
    return any(language.atoms[index].jump == jump for term in terms for index in atoms_in(term.factors))


def with_jumps(language: Language, jumps: Sequence[Jump]) -> Language:
    """`language` with the atoms of just these `jumps`, after all its others."""
    smooth = [atom for atom in language.atoms if not atom.jump]
    return replace(language, atoms=(*smooth, *(atom for jump in jumps for atom in jump.atoms())))


def joined(regimes: Sequence[Sequence[Sum]], steps: Sequence[tuple[Factor, Factor]]) -> Iterator[Sum]:
    """Formulas that follow one law from each of `regimes`, which the `steps` divide.

    Each is written with a term for every regime, and as the first or the last law plus its changes. In the second
    form, what the regimes share cancels.
    """

    def times(terms: Sum, *factors: Factor) -> Sum:
        return tuple(Term(term.coefficient, (*term.factors, *factors)) for term in terms)

    belows, aboves = zip(*steps, strict=True)
    for laws in product(*regimes):
        inside = [(*aboves[place - 1 : place][:place], *belows[place : place + 1]) for place in range(len(laws))]
        yield tuple(term for law, factors in zip(laws, inside, strict=True) for term in times(law, *factors))
        for order, factors in ((laws, aboves), (laws[::-1], belows[::-1])):
            changes = (
                times((*new, *scaled(old, -1)), step) for old, new, step in zip(order, order[1:], factors, strict=False)
            )
            yield (*order[0], *(term for change in changes for term in change))


def as_kinks(terms: Sum, language: Language) -> Iterator[Sum]:
    """d·Heaviside as Max(d, 0) or −Max(−d, 0), which it is if the change d starts from 0."""
    for step in (Factor(index) for index, atom in enumerate(language.atoms) if atom.jump):
        rest = tuple(term for term in terms if step not in term.factors)
        change = tuple(Term(t.coefficient, tuple(f for f in t.factors if f != step)) for t in terms if t not in rest)
        if change and "Max" in language.functions:
            yield from ((*rest, Term(sign, (applied("Max", scaled(change, sign)),))) for sign in (1.0, -1.0))


def relocated(terms: Sum, language: Language, samples: Samples, knee: float) -> Language:
    """`language` with each jump that `terms` uses moved to the gap between rows where the formula fits best."""
    jumps, inputs, target = jumps_of(language), samples.inputs, samples.target
    for place, jump in enumerate(jumps):
        if not uses(terms, jump, language):
            continue
        levels, level_of = np.unique(inputs[jump.name], return_inverse=True)
        losses = []
        for threshold in (math.inf, -math.inf):
            one_sided = with_jumps(language, [*jumps[:place], replace(jump, threshold=threshold), *jumps[place + 1 :]])
            predicted = evaluate(to_node(terms, one_sided), inputs)
            losses.append(np.abs(stabilised(target, knee) - stabilised(predicted, knee)))
        # A law may be wild or undefined far beyond its regime, and must not drown the sum there.
        most = np.ptp(stabilised(target, knee))
        below, above = (np.fmin(loss, most) for loss in losses)
        cut = 1 + int(np.cumsum(np.bincount(level_of, below - above))[:-1].argmin())
        jumps[place] = Jump(jump.name, roundest_between(levels[cut - 1], levels[cut]))
    return with_jumps(language, jumps) if len(set(jumps)) == len(jumps) else language
