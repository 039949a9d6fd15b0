"""Laws of change points and schedules: a sum of shapes, some of which hold only at certain hours or on certain days.

They grow by the shape that explains most and lose those that no longer pay, as in Friedman's adaptive regression
splines (Annals of Statistics 19, 1991). All change points are refined together after each move.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.change_points import ONE, Hinge, from_the_base, overlap, product, without_loose_ties
from kanphys.dynamics.record import Rows, rms, solve
from kanphys.dynamics.shapes import Shapes, daily_shapes, input_shapes
from kanphys.estimate.length import (
    ERROR_FLOOR,
    description_length,
    effective_rows,
)
from kanphys.formula.tree import Node, constant, constants, replace_constants, symbol, total, walk

MAX_TERMS = 8
MAX_FLAGS = 3
# So many of the shapes that a scan prefers are refined.
TRIALS = 4
# A dead band is tried that reaches this many standard deviations of its input to either side.
DEAD_BAND = 0.2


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
        weights = (constant(weight) for weight in solve(self.basis(blocks), self.target))
        sums = [total(product(next(weights), shape) for shape in block.shapes) for block in blocks]
        formula = total(product(part, block.flag, block.window) for part, block in zip(sums, blocks, strict=True))
        formula = self.refined(formula, steps) if steps else formula
        values, moved, readable = (node for node in walk(formula) if node.op == "constant"), [], []
        taken = {*self.columns, *(node.name for node in walk(formula))}
        for block in blocks:
            terms = [replace_constants(constant(0) * shape, values) for shape in block.shapes]
            window = replace_constants(block.window, values)
            moved.append(replace(block, shapes=tuple(term.args[1] for term in terms), window=window))
            readable.append(replace(moved[-1], shapes=_readable(terms, taken)))
            taken |= {node.name for shape in readable[-1].shapes for node in walk(shape)}
        if readable != moved:
            return self.fitted(tuple(readable), steps // 2)
        return _Law(tuple(moved), without_loose_ties(formula), self.residuals(formula))

    def is_exact(self, law: _Law) -> bool:
        return rms(law.residuals) <= ERROR_FLOOR * float(self.target.std())

    def shortest(self, laws: list[_Law]) -> _Law:
        # A law that is still growing leaves a pattern, which is no noise yet. So count more rows than that allows.
        worth = effective_rows(min((law.residuals for law in laws), key=rms))
        rows, spread = math.sqrt(worth * len(self.target)), float(self.target.std())
        return min(laws, key=lambda law: description_length(law.formula, rms(law.residuals), spread, rows))


def schedule_laws(given: Rows, hour: str | None, allowed: Collection[str]) -> Iterator[Node]:
    """Ever longer laws on the `given` rows with the `allowed` functions. `hour` is that of the day."""
    rows, target = _Rows(given.columns, given.within, given.target), given.target
    varying = {name: column for name, column in rows.columns.items() if np.ptp(column)}
    kinds = [
        kind
        for name, column in varying.items()
        for kind in (daily_shapes if name == hour else input_shapes)(name, column, allowed)
    ]
    binary = [symbol(name) for name, column in varying.items() if np.isin(column, (0, 1)).all()][:MAX_FLAGS]
    flags = [*binary, *(ONE - each for each in binary)]
    law, misses = rows.fitted((_Block(shapes=(ONE,)),)), 0
    for _ in range(MAX_TERMS):
        trials = [rows.fitted(blocks) for blocks in _grown(rows, law, kinds, flags)]
        if not (trials := [each for each in trials if len(constants(each.formula)) <= len(target) / 3]):
            return
        best = _tidied(rows, rows.shortest(trials))
        # One term may pay only together with the next.
        misses += rows.shortest([law, best]) is law
        if misses == 2:
            return
        law = best
        yield law.formula
        if rows.is_exact(law):
            return


def _grown(rows: _Rows, law: _Law, kinds: list[Shapes], flags: list[Node]) -> list[_Blocks]:
    """The blocks of `law` with one more shape, in the few ways that promise most."""
    basis, found = np.linalg.qr(rows.basis(law.blocks))[0], []
    residuals = law.residuals - basis @ (law.residuals @ basis)
    unused = [_Block(flag) for flag in flags if not any(_is_plain(block, flag) for block in law.blocks)]
    blocks = (*law.blocks, *unused)
    level = Shapes(np.zeros(len(residuals), dtype=np.int64), np.ones((1, 1)), lambda _: [ONE])
    for block in blocks:
        gate = rows.values(block.gate)
        for kind in (level, *(each for each in kinds if block.window == ONE or not each.window)):
            gain, index = kind.best(gate, basis, residuals)
            spellings = kind.spellings(index)
            if kind.window:
                found.append((gain, (*blocks, _Block(block.flag, spellings[0], (ONE,), tuple(spellings)))))
            elif gain > 0 and spellings[0] not in block.shapes:
                found.append((gain, _changed(blocks, block, shapes=(*block.shapes, *spellings))))
    return [blocks for _, blocks in sorted(found, key=lambda each: -each[0])[:TRIALS]]


def _tidied(rows: _Rows, law: _Law) -> _Law:
    """`law` with the best spelling of each window, without a term that does not pay, and fully refined."""
    for place, block in enumerate(law.blocks):
        others = [_changed(law.blocks, law.blocks[place], window=each) for each in block.spellings]
        law = rows.shortest([law, *(rows.fitted(each, 3) for each in others)])
    law = rows.shortest([law, *(rows.fitted(each, 2) for each in _straightened(law.blocks))])
    law = rows.shortest([law, *map(rows.fitted, _with_dead_band(rows, law.blocks))])
    # Without its base level, a law saves a constant by letting two shapes overlap, and then reads wrongly.
    keeps_base = sum(len(block.shapes) for block in law.blocks) > 2 and not rows.is_exact(law)
    fewer = [
        rows.fitted(_changed(law.blocks, block, shapes=block.shapes[:place] + block.shapes[place + 1 :]), 0)
        for block in law.blocks
        for place, shape in enumerate(block.shapes)
        if not (keeps_base and shape == ONE and _is_plain(block, ONE))
    ]
    closest = sorted(fewer, key=lambda each: rms(each.residuals))[:2]
    return rows.shortest([rows.fitted(law.blocks, 30), *(rows.fitted(each.blocks) for each in closest)])


def _straightened(blocks: _Blocks) -> Iterator[_Blocks]:
    """`blocks` with the input itself in the place of all hinges in one input."""
    for block in blocks:
        for name, hinges in _hinges_by_input(block.shapes).items():
            others = (shape for shape in block.shapes if Hinge.of(shape) not in hinges)
            yield _changed(blocks, block, shapes=(*others, symbol(name)))


def _readable(terms: list[Node], taken: Collection[str]) -> tuple[Node, ...]:
    """The shapes of the weighted `terms`, with the slopes in each input opening away from a base."""
    shapes = [term.args[1] for term in terms]
    for name, hinges in _hinges_by_input(shapes).items():
        own = [symbol(name), *(hinge.shape for hinge in hinges)]
        if overlap(hinges) or symbol(name) in shapes:
            redrawn = from_the_base(hinges, total(term for term in terms if term.args[1] in own), taken)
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
    return tuple(replace(each, **changes) if each is block else each for each in blocks)  # type: ignore[arg-type]


def _is_plain(block: _Block, flag: Node) -> bool:
    return block.flag == flag and block.window == ONE
