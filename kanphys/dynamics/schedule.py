"""Laws of change points and schedules: a sum of shapes, some of which hold only at certain hours or on certain days.

They grow by the shape that explains most and lose those that no longer pay, as in Friedman's adaptive regression
splines (Annals of Statistics 19, 1991). All change points are refined together after each move.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.record import rms, solve
from kanphys.dynamics.shapes import ONE, Shapes, daily_shapes, input_shapes, is_hinge, mirrored
from kanphys.estimate.length import (
    ERROR_FLOOR,
    description_length,
    effective_rows,
)
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constant, constants, replace_constants, symbol, symbols, total
from kanphys.search.constants import fit_constants

MAX_TERMS = 8
MAX_FLAGS = 3
# So many of the shapes that a scan prefers are refined.
TRIALS = 4


@dataclass(frozen=True)
class _Block:
    """A weighted sum of `shapes`, times a `flag` and a `window` of the day, which has these other `spellings`."""

    flag: Node = ONE
    window: Node = ONE
    shapes: tuple[Node, ...] = ()
    spellings: tuple[Node, ...] = ()


_Blocks = tuple[_Block, ...]


@dataclass(frozen=True)
class _Law:
    blocks: _Blocks
    formula: Node
    residuals: Array


@dataclass(frozen=True)
class _Rows:
    columns: Mapping[str, Array]
    target: Array

    def values(self, *factors: Node) -> Array:
        return evaluate(_product(*factors), self.columns)

    def basis(self, blocks: _Blocks) -> Array:
        gated = ((self.values(block.flag, block.window), block.shapes) for block in blocks)
        return np.array([gate * self.values(shape) for gate, shapes in gated for shape in shapes]).T

    def fitted(self, blocks: _Blocks, steps: int = 6) -> _Law:
        """The law of `blocks`, with their change points moved by up to so many `steps`."""
        blocks = tuple(block for block in blocks if block.shapes)
        weights = (constant(each) for each in solve(self.basis(blocks), self.target))
        sums = [total(_product(next(weights), shape) for shape in block.shapes) for block in blocks]
        formula = total(_product(part, block.flag, block.window) for part, block in zip(sums, blocks, strict=True))
        formula = fit_constants(formula, self.columns, self.target, steps=steps) if steps else formula
        values, moved = (constant(each) for each in constants(formula)), []
        for block in blocks:
            shapes = [replace_constants(constant(0) * shape, values).args[1] for shape in block.shapes]
            moved.append(replace(block, shapes=tuple(shapes), window=replace_constants(block.window, values)))
        return _Law(tuple(moved), formula, self.target - evaluate(formula, self.columns))

    def is_exact(self, law: _Law) -> bool:
        return rms(law.residuals) <= ERROR_FLOOR * float(self.target.std())

    def shortest(self, laws: list[_Law]) -> _Law:
        # A law that is still growing leaves a pattern, which is no noise yet. So count more rows than that allows.
        worth = effective_rows(min((law.residuals for law in laws), key=rms))
        rows, spread = math.sqrt(worth * len(self.target)), float(self.target.std())
        return min(laws, key=lambda law: description_length(law.formula, rms(law.residuals), spread, rows))


def schedule_laws(
    columns: Mapping[str, Array], target: Array, hour: str | None, allowed: Collection[str]
) -> Iterator[tuple[Node, Array]]:
    """Ever longer laws in `columns` with the `allowed` functions, and their residuals. `hour` is that of the day."""
    rows, varying = _Rows(columns, target), {name: column for name, column in columns.items() if np.ptp(column)}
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
        yield law.formula, law.residuals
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
        gate = rows.values(block.flag, block.window)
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
    law = rows.fitted(tuple(map(_two_sided, law.blocks)))
    law = rows.shortest([law, *map(rows.fitted, _parted(rows, law.blocks))])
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
        for name in dict.fromkeys(symbols(shape)[0] for shape in block.shapes if is_hinge(shape)):
            others = (shape for shape in block.shapes if not (is_hinge(shape) and symbols(shape) == [name]))
            yield _changed(blocks, block, shapes=(*others, symbol(name)))


def _two_sided(block: _Block) -> _Block:
    """`block` with a slope on either side of a change point, in place of one slope and a correction to it."""
    mirrors = {symbol(symbols(shape)[0]): mirrored(shape) for shape in block.shapes if is_hinge(shape)}
    return replace(block, shapes=tuple(mirrors.get(shape, shape) for shape in block.shapes))


def _parted(rows: _Rows, blocks: _Blocks) -> Iterator[_Blocks]:
    """`blocks` with two change points in one input set apart, either way. Refining stalls where they meet."""
    for block in blocks:
        for one, other in permutations(filter(is_hinge, block.shapes), 2):
            if symbols(one) == symbols(other):
                middle, width = np.mean(constants(one) + constants(other)), rows.columns[symbols(one)[0]].std() / 3
                ends = {one: middle - width, other: middle + width}
                shapes = (
                    replace_constants(each, [constant(ends[each])]) if each in ends else each for each in block.shapes
                )
                yield _changed(blocks, block, shapes=tuple(shapes))


def _changed(blocks: _Blocks, block: _Block, **changes: Node | tuple[Node, ...]) -> _Blocks:
    return tuple(replace(each, **changes) if each is block else each for each in blocks)  # type: ignore[arg-type]


def _is_plain(block: _Block, flag: Node) -> bool:
    return block.flag == flag and block.window == ONE


def _product(*factors: Node) -> Node:
    return reduce(Node.__mul__, [each for each in factors if each != ONE] or [ONE])
