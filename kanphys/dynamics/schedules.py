"""Schedules: a sum of hinges, ramps and daily cycles, some of which hold only at certain hours or on certain days.

They are a short form of the time-of-week and temperature model (Mathieu, Price, Kiliccote and Piette, IEEE Transactions
on Smart Grid 2, 2011). They grow by the shape that explains most and lose those that no longer pay, as Friedman's
adaptive regression splines do (Annals of Statistics 19, 1991). All change points are refined together after each move.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.dynamics.change_points import (
    ONE,
    ZERO,
    Hinge,
    dips,
    from_the_base,
    overlap,
    product,
    side_rows,
    without_loose_ties,
)
from kanphys.dynamics.record import Rows
from kanphys.estimate.costs import formula_cost
from kanphys.estimate.least_squares import linear_least_squares
from kanphys.estimate.neighbours import effective_sample_size, shared_part
from kanphys.estimate.noise import RESOLUTION
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import (
    PI,
    Node,
    call,
    constant,
    constants,
    number,
    replace_constants,
    symbol,
    symbols,
    total,
    walk,
)

MAX_TERMS = 8
MAX_FLAGS = 3
# So many of the shapes that a scan prefers are refined.
TRIALS = 4
# A dead band is tried that reaches this many standard deviations of its input to either side.
DEAD_BAND = 0.2
# A scan takes an input at so many levels, and a daily cycle at so many phases. Refining finds what lies between.
LEVELS, PHASES = 48, 12
DAILY_HARMONICS = 4
# With many shapes to choose from, one would always fit fewer rows than these.
FEWEST_SIDE_ROWS = 4


@dataclass(frozen=True)
class _Shapes:
    """Formulas of one kind in one input. `table` holds their values as (levels, shapes), and `level` is each row's.

    `spellings` gives the ways to write shape number n. A `window` is a part of the day, in which other shapes may hold.
    """

    level: Indices
    table: Array
    spellings: Callable[[int], list[Node]]
    window: bool = False

    def best(self, gate: Array, basis: Array, residuals: Array) -> tuple[float, int]:
        """The most that `gate` times a shape takes off the squared `residuals` of an orthonormal `basis`, and which."""
        sums = np.array(
            [np.bincount(self.level, gate * column, len(self.table)) for column in (gate, residuals, *basis.T)]
        )
        size = sums[0] @ self.table**2
        novel = size - np.sum((sums[2:] @ self.table) ** 2, axis=0)
        gains = np.where(novel > 1e-6 * size, (sums[1] @ self.table) ** 2 / np.maximum(novel, 1e-300), 0.0)
        return float(gains.max()), int(gains.argmax())


@dataclass(frozen=True)
class _Block:
    """A weighted sum of `shapes`, times a `flag` and a `window` of the day, which has these other `spellings`."""

    flag: Node = ONE
    window: Node = ONE
    shapes: tuple[Node, ...] = ()
    spellings: tuple[Node, ...] = ()

    @property
    def gate(self) -> Node:
        return product(self.flag, self.window)


_Blocks = tuple[_Block, ...]


@dataclass(frozen=True)
class _Law:
    blocks: _Blocks
    formula: Node
    residuals: Array


class _Rows(Rows):
    def basis(self, blocks: _Blocks) -> Array:
        return np.array([self.values(product(shape, block.gate)) for block in blocks for shape in block.shapes]).T

    def fitted(self, blocks: _Blocks, steps: int = 6) -> _Law:
        """The law of `blocks`, with their change points moved by up to so many `steps`, and no overlapping slopes."""
        blocks = tuple(block for block in blocks if block.shapes)
        weights = (constant(weight) for weight in linear_least_squares(self.basis(blocks), self.target))
        sums = [total(product(next(weights), shape) for shape in block.shapes) for block in blocks]
        formula = total(product(part, block.flag, block.window) for part, block in zip(sums, blocks, strict=True))
        formula = self.refined(formula, steps) if steps else formula
        values, moved, readable = (node for node in walk(formula) if node.op == "constant"), [], []
        taken = {*self.columns, *(node.name for node in walk(formula))}
        for block in blocks:
            terms = [replace_constants(constant(0) * shape, values) for shape in block.shapes]
            window = replace_constants(block.window, values)
            moved.append(replace(block, shapes=tuple(term.args[1] for term in terms), window=window))
            unbent = self.unbent(moved[-1]) if steps else ()
            readable.append(replace(moved[-1], shapes=unbent or _readable(terms, taken)))
            taken |= {node.name for shape in readable[-1].shapes for node in walk(shape)}
        if readable != moved:
            return self.fitted(tuple(readable), steps // 2)
        return _Law(tuple(moved), without_loose_ties(formula), self.residuals(formula))

    def unbent(self, block: _Block) -> tuple[Node, ...]:
        """The shapes of `block` with a line for each hinge that has left its rows behind, or none if no hinge has."""
        holds, shapes = self.values(block.gate) != 0, []
        for shape in block.shapes:
            hinge = Hinge.of(shape)
            is_line = hinge and np.all(self.mean(evaluate(shape, self.finest) == 0)[holds] == 0)
            shapes += [ONE, symbol(hinge.name)] if hinge and is_line else [shape]
        return tuple(dict.fromkeys(shapes)) if len(shapes) > len(block.shapes) else ()

    def is_exact(self, law: _Law) -> bool:
        return rms(law.residuals) <= RESOLUTION * float(self.target.std())

    def shortest(self, laws: list[_Law]) -> _Law:
        """By Schwarz's criterion."""
        # A law that is still growing leaves a pattern, which is no noise yet. So count more rows than that allows.
        correlation = shared_part(min((law.residuals for law in laws), key=rms))
        rows = math.sqrt(effective_sample_size(len(self.target), correlation) * len(self.target))

        def length(law: _Law) -> float:
            error = max(rms(law.residuals), RESOLUTION * float(self.target.std()))
            return rows * math.log(error) + formula_cost(law.formula) + len(constants(law.formula)) * math.log(rows) / 2

        return min(laws, key=length)


def schedule_laws(given: Rows, hour: str | None, allowed: Collection[str]) -> Iterator[Node]:
    """Ever longer laws on the `given` rows with the `allowed` functions. `hour` is that of the day."""
    rows, target = _Rows(given.columns, given.within, given.target), given.target
    varying = {name: column for name, column in rows.columns.items() if np.ptp(column)}
    kinds = [
        kind
        for name, column in varying.items()
        for kind in (_daily_shapes if name == hour else _input_shapes)(name, column, allowed)
    ]
    binary = [symbol(name) for name, column in varying.items() if np.isin(column, (0, 1)).all()][:MAX_FLAGS]
    flags = [*binary, *(ONE - flag for flag in binary)]
    law, has_failed = rows.fitted((_Block(shapes=(ONE,)),)), False
    for _ in range(MAX_TERMS):
        trials = [rows.fitted(blocks) for blocks in _grown(rows, law, kinds, flags)]
        if not (trials := [trial for trial in trials if len(constants(trial.formula)) <= len(target) / 3]):
            return
        grown = rows.shortest(trials)
        best = _tidied(rows, grown)
        if rows.shortest([law, best]) is law:
            if has_failed:
                return
            # One term may pay only together with the next, so it stays for one more round.
            best, has_failed = grown, True
        law = best
        yield law.formula
        if rows.is_exact(law):
            return


def _grown(rows: _Rows, law: _Law, kinds: list[_Shapes], flags: list[Node]) -> list[_Blocks]:
    """The blocks of `law` with one more shape, in the few ways that promise most."""
    basis, found = np.linalg.qr(rows.basis(law.blocks))[0], []
    residuals = law.residuals - basis @ (law.residuals @ basis)
    unused = [_Block(flag) for flag in flags if not any(_is_plain(block, flag) for block in law.blocks)]
    blocks = (*law.blocks, *unused)
    level = _Shapes(np.zeros(len(residuals), dtype=np.int64), np.ones((1, 1)), lambda _: [ONE])
    for block in blocks:
        gate = rows.values(block.gate)
        for kind in (level, *(kind for kind in kinds if block.window == ONE or not kind.window)):
            gain, index = kind.best(gate, basis, residuals)
            spellings = kind.spellings(index)
            if kind.window:
                found.append((gain, (*blocks, _Block(block.flag, spellings[0], (ONE,), tuple(spellings)))))
            elif gain > 0 and spellings[0] not in block.shapes:
                found.append((gain, _changed(blocks, block, shapes=(*block.shapes, *spellings))))
    return [blocks for _, blocks in sorted(found, key=lambda pair: -pair[0])[:TRIALS]]


def _tidied(rows: _Rows, law: _Law) -> _Law:
    """`law` with the best spelling of each window, without a term that does not pay, and fully refined."""
    for place, block in enumerate(law.blocks):
        others = [_changed(law.blocks, law.blocks[place], window=window) for window in block.spellings]
        law = rows.shortest([law, *(rows.fitted(blocks, 3) for blocks in others)])
    law = rows.shortest([law, *(rows.fitted(blocks, 2) for blocks in _straightened(law.blocks))])
    law = rows.shortest([law, *map(rows.fitted, _without_plateau(law.blocks))])
    law = rows.shortest([law, *map(rows.fitted, _with_dead_band(rows, law.blocks))])
    # Without its base level, a law saves a constant by letting two shapes overlap, and then reads wrongly.
    count = sum(len(block.shapes) for block in law.blocks)
    keeps_base = count > 2 and not rows.is_exact(law)
    fewer = [
        rows.fitted(_changed(law.blocks, block, shapes=block.shapes[:place] + block.shapes[place + 1 :]), 0)
        for block in law.blocks
        for place, shape in enumerate(block.shapes)
        if count > 1 and not (keeps_base and shape == ONE and _is_plain(block, ONE))
    ]
    closest = sorted(fewer, key=lambda trial: rms(trial.residuals))[:2]
    return rows.shortest([rows.fitted(law.blocks, 30), *(rows.fitted(trial.blocks) for trial in closest)])


def _straightened(blocks: _Blocks) -> Iterator[_Blocks]:
    """`blocks` with the input itself in the place of all hinges in one input."""
    for block in blocks:
        for name, hinges in _hinges_by_input(block.shapes).items():
            others = (shape for shape in block.shapes if Hinge.of(shape) not in hinges)
            yield _changed(blocks, block, shapes=(*others, symbol(name)))


def _without_plateau(blocks: _Blocks) -> Iterator[_Blocks]:
    """`blocks` with a hinge at either end of a ramp in its place. Refining leaves the other end on the last rows."""
    for block in blocks:
        for ramp in (shape for shape in block.shapes if shape.op == "Max" and shape.args[0].op == "Min"):
            (name,), (start, width) = symbols(ramp), constants(ramp)
            others = [shape for shape in block.shapes if shape not in (ramp, ONE)]
            for hinge in (Hinge(name, constant(start), width > 0), Hinge(name, constant(start + width), width < 0)):
                yield _changed(blocks, block, shapes=(ONE, *others, hinge.shape))


def _readable(terms: list[Node], taken: Collection[str]) -> tuple[Node, ...]:
    """The shapes of the weighted `terms`, with the slopes in each input opening away from a base."""
    shapes = [term.args[1] for term in terms]
    for name, hinges in _hinges_by_input(shapes).items():
        own = [symbol(name), *(hinge.shape for hinge in hinges)]
        curve = total(term for term in terms if term.args[1] in own)
        if overlap(hinges) or symbol(name) in shapes or dips(hinges, curve):
            redrawn = from_the_base(hinges, curve, taken)
            shapes = [*(shape for shape in shapes if shape not in own), *(hinge.shape for hinge in redrawn)]
            shapes = shapes if ONE in shapes else [ONE, *shapes]
    return tuple(shapes)


def _with_dead_band(rows: _Rows, blocks: _Blocks) -> Iterator[_Blocks]:
    """`blocks` with a dead band opened where two slopes meet. Refining stalls there."""
    for block in blocks:
        for name, hinges in _hinges_by_input(block.shapes).items():
            below, above = ([hinge for hinge in hinges if hinge.above == side] for side in (False, True))
            if below and above:
                low, high = max(below, key=lambda h: h.point.value), min(above, key=lambda h: h.point.value)
                middle, width = (low.point.value + high.point.value) / 2, DEAD_BAND * rows.columns[name].std()
                opened = [Hinge(name, constant(middle - width), False), Hinge(name, constant(middle + width), True)]
                others = [shape for shape in block.shapes if shape not in (low.shape, high.shape)]
                yield _changed(blocks, block, shapes=(*others, *(hinge.shape for hinge in opened)))


def _hinges_by_input(shapes: Iterable[Node]) -> dict[str, list[Hinge]]:
    found: dict[str, list[Hinge]] = {}
    for hinge in filter(None, map(Hinge.of, shapes)):
        found.setdefault(hinge.name, []).append(hinge)
    return found


def _changed(blocks: _Blocks, block: _Block, **changes: Node | tuple[Node, ...]) -> _Blocks:
    return tuple(replace(old, **changes) if old is block else old for old in blocks)  # type: ignore[arg-type]


def _is_plain(block: _Block, flag: Node) -> bool:
    return block.flag == flag and block.window == ONE


def _input_shapes(name: str, column: Array, allowed: Collection[str]) -> list[_Shapes]:
    """The input itself, its parts above and below a change point, and a ramp from one level to another."""
    level, centres = _levels(column)
    x, found = symbol(name), [_Shapes(level, centres[:, None] - centres.mean(), lambda _: [symbol(name)])]
    below, least = np.cumsum(np.bincount(level))[:-1], max(side_rows(len(column)), FEWEST_SIDE_ROWS)
    cuts = np.flatnonzero((below >= least) & (len(column) - below >= least))
    if "Max" not in allowed or len(centres) < 4 or len(cuts) == 0:
        return found
    lows, highs = centres[cuts], centres[cuts + 1]
    knots = (lows + highs) / 2
    above = centres[:, None] - knots
    found.append(_Shapes(level, np.maximum(above, 0), lambda n: [call("Max", x - constant(knots[n]), ZERO)]))
    found.append(_Shapes(level, np.maximum(-above, 0), lambda n: [call("Max", constant(knots[n]) - x, ZERO)]))

    def ramp(n: int) -> list[Node]:
        # A little wider than the two levels, so that rows lie on it and tell the fit which way to move.
        width = highs[n] - lows[n]
        return [_clipped((x - constant(lows[n] - width / 4)) / constant(1.5 * width))]

    return [*found, _Shapes(level, (above > 0).astype(float), ramp)] if "Min" in allowed else found


def _daily_shapes(name: str, hours: Array, allowed: Collection[str]) -> list[_Shapes]:
    """Harmonics of the day, and the hours from one time of it to another."""
    per_hour = int(np.clip(np.round(1 / np.diff(np.unique(hours.round(4))).min(initial=24)), 1, 60))
    split = 2 if per_hour % 2 == 0 else 1
    slots, level = np.unique(np.floor(hours * split + 1e-6), return_inverse=True)
    starts, hour, found = slots / split, symbol(name), []
    if "sin" in allowed and (orders := range(1, min(DAILY_HARMONICS, (len(slots) - 1) // 2) + 1)):
        waves = list(itertools.product(orders, np.linspace(np.pi, 0, PHASES, endpoint=False)))
        centres = np.bincount(level, hours) / np.bincount(level)

        def wave(n: int) -> list[Node]:
            period = 24 / waves[n][0]
            since = hour - constant(waves[n][1] * period / (2 * np.pi))
            return [call("sin", number(2) * PI * since / number(period))]

        found.append(_Shapes(level, np.array([np.sin(np.pi * n * centres / 12 - p) for n, p in waves]).T, wave))
    if {"Max", "Min"} <= {*allowed} and len(slots) >= 4:
        # One that reaches midnight needs only one edge. The hours around midnight are the rest of another.
        spans = [(on, off) for on in range(1, len(slots)) for off in range(on + 1, len(slots) + 1)]
        table = np.array([(np.arange(len(slots)) >= on) & (np.arange(len(slots)) < off) for on, off in spans], float)

        def window(n: int) -> list[Node]:
            rises = _edges(hour, starts[spans[n][0]], per_hour, rising=True)
            if spans[n][1] == len(slots):
                return [_clipped(rise) for rise in rises]
            falls = _edges(hour, starts[spans[n][1]], per_hour, rising=False)
            return [_clipped(call("Min", rise, fall)) for rise, fall in itertools.product(rises, falls)]

        found.append(_Shapes(level, table.T, window, window=True))
    return found


def _edges(hour: Node, time: float, per_hour: int, *, rising: bool) -> list[Node]:
    """Lines that pass between 0 and 1 at `time` [h]: within one step, within a step that may move, and slowly."""
    count, foot = hour if per_hour == 1 else number(per_hour) * hour, time * per_hour - rising
    if rising:
        return [count - number(foot), count - constant(foot - 0.1), (hour - constant(time - 1.9)) / constant(2.7)]
    return [number(foot) - count, constant(foot + 0.1) - count, (constant(time + 0.9) - hour) / constant(2.7)]


def _clipped(line: Node) -> Node:
    return call("Max", call("Min", line, ONE), ZERO)


def _levels(column: Array) -> tuple[Indices, Array]:
    """Each row's level, among some that hold equally many rows, and the mean of each level."""
    cuts = np.quantile(column, np.linspace(0, 1, LEVELS + 1)[1:-1], method="lower")
    level = np.unique(np.searchsorted(cuts, column), return_inverse=True)[1]
    return level, np.bincount(level, column) / np.bincount(level)
