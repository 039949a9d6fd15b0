"""A problem with its formulas read and its numbers known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.formula.tree import Node, symbol
from kanphys.pde.calculus import ONE, ZERO, Curve, Program, Values, chain_rule, names_in

Axes = tuple[int, ...]
"""The coordinates that a derivative is taken along, in order: `()` is the unknown itself."""
Box = Mapping[int, tuple[float, float]]
"""A range of some coordinates. The others are not restricted."""

REGION, SIDE = "#region", "#side"
"""Symbols that no user can write: the number of the region at a point, and the sign of a face's outward normal."""
TIME_NAMES = ("t", "time", "tau", "τ")


@dataclass(frozen=True)
class Axis:
    """A coordinate from `low` to `high`, either of which may be infinite. `view` is its finite part of interest."""

    name: str
    low: float
    high: float
    view: tuple[float, float]
    periodic: bool

    @property
    def finite(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def length(self) -> float:
        return self.high - self.low if self.finite else self.view[1] - self.view[0]

    @property
    def span(self) -> tuple[float, float]:
        """The whole range if it is finite, or else the view."""
        return (self.low, self.high) if self.finite else self.view


@dataclass(frozen=True)
class Equation:
    """`residual` is zero wherever the coordinates in `at` have these values, inside `within`. A PDE fixes none.

    `written` is the same formula with its derivatives not multiplied out: a node `diff` takes its argument's
    derivative along the coordinate with the number `value`.
    """

    label: str
    residual: Node
    written: Node
    at: dict[int, float] = field(default_factory=dict)
    within: Box = field(default_factory=dict)
    name: str = ""

    @cached_property
    def names(self) -> set[str]:
        return names_in(self.residual)


@dataclass(frozen=True)
class Region:
    """A box of one material."""

    label: str
    box: Box


@dataclass(frozen=True)
class Symbols:
    """The names of the unknowns and of their derivatives, as in `T_xy`."""

    unknowns: tuple[str, ...]
    coordinates: tuple[str, ...]

    def name(self, unknown: int, axes: Axes) -> str:
        suffix = "".join(self.coordinates[axis] for axis in sorted(axes))
        return self.unknowns[unknown] + ("_" + suffix if axes else "")

    @cached_property
    def derivatives(self) -> dict[str, tuple[int, Axes]]:
        """For each name, the unknown and the coordinates that it is differentiated along."""
        axes = range(len(self.coordinates))
        orders = [(), *((i,) for i in axes), *((i, j) for i in axes for j in axes if i <= j)]
        return {self.name(index, order): (index, order) for index in range(len(self.unknowns)) for order in orders}

    def along(self, node: Node, axis: int) -> Node:
        """The total derivative of `node` along a coordinate."""

        def of_symbol(name: str) -> Node:
            if name not in self.derivatives:
                return ONE if name == self.coordinates[axis] else ZERO
            unknown, axes = self.derivatives[name]
            if len(axes) == 2:
                raise InputError(f"a derivative of {name} is of the third order. Add an unknown for {name}")
            return symbol(self.name(unknown, (*axes, axis)))

        return chain_rule(node, of_symbol)


@dataclass(frozen=True)
class Problem:
    """Known parameters are already numbers in the formulas; `guesses` and `ranges` hold those that are not.

    Positions are those at the `reference` values of these parameters. `moving` has, for each coordinate, the
    positions that depend on them, with their formulas.
    """

    symbols: Symbols
    axes: tuple[Axis, ...]
    pdes: tuple[Equation, ...]
    conditions: tuple[Equation, ...]
    regions: tuple[Region, ...]
    tables: dict[str, Curve]
    guesses: dict[str, float]
    ranges: dict[str, tuple[float, float]]
    reference: dict[str, float]
    moving: dict[int, dict[float, Node]]

    @property
    def unknowns(self) -> tuple[str, ...]:
        return self.symbols.unknowns

    @property
    def equations(self) -> tuple[Equation, ...]:
        return (*self.pdes, *self.conditions)

    def used(self, equation: Equation, unknown: int | None = None) -> set[Axes]:
        """The derivatives in `equation`, of one unknown or of any."""
        found = (self.symbols.derivatives[name] for name in equation.names & self.symbols.derivatives.keys())
        return {axes for owner, axes in found if unknown in (None, owner)}

    def order(self, axis: int, unknown: int | None = None) -> int:
        """The order along one coordinate: of one unknown, or summed over all."""
        if unknown is None:
            return sum(self.order(axis, index) for index in range(len(self.unknowns)))
        return max((axes.count(axis) for pde in self.pdes for axes in self.used(pde, unknown)), default=0)

    def faces(self, axis: int) -> list[Equation]:
        """The conditions that fix this coordinate and no other."""
        return [condition for condition in self.conditions if list(condition.at) == [axis]]

    @cached_property
    def time(self) -> int | None:
        """The coordinate whose conditions all sit at one end, so that the solution evolves along it."""

        def evolves(index: int) -> bool:
            axis, faces = self.axes[index], self.faces(index)
            if axis.periodic or any(index in region.box for region in self.regions):
                return False
            counted = self.order(index) == len(faces) or (
                axis.name in TIME_NAMES and 0 < self.order(index) < len(faces)
            )
            return counted and {face.at[index] for face in faces} in ({axis.low}, {axis.high})

        candidates = filter(evolves, range(len(self.axes)))
        return min(candidates, key=lambda index: self.axes[index].name not in TIME_NAMES, default=None)

    def region_at(self, coordinates: Mapping[int, Array], margin: float = 0.0) -> Array:
        """The number of the region at each point, or -1 outside them all. `margin` is a share of each length."""
        found = np.full(np.broadcast_shapes(*map(np.shape, coordinates.values())), -1.0 if self.regions else 0.0)
        for index, region in enumerate(self.regions):
            inside = np.ones(found.shape, dtype=bool)
            for axis, (low, high) in region.box.items():
                slack = margin * self.axes[axis].length
                inside &= (low - slack <= coordinates[axis]) & (coordinates[axis] <= high + slack)
            found[inside] = index
        return found

    def sample(self, equation: Equation, count: int, levels: Sequence[float | Array]) -> dict[str, Array | float]:
        """Every symbol's value at up to `count` points where `equation` holds, with each unknown flat at its level."""
        generator = np.random.default_rng(0)
        coordinates = {}
        for index, axis in enumerate(self.axes):
            low, high = np.clip(equation.within.get(index, axis.span), *axis.span)
            coordinates[index] = generator.uniform(low, high, count)
            if index in equation.at:
                reach = 1e9 * axis.length
                coordinates[index][:] = np.clip(equation.at[index], axis.span[0] - reach, axis.span[1] + reach)
        region = self.region_at(coordinates)
        kept = region >= 0
        values: dict[str, Array | float] = {**self.reference, REGION: region[kept], SIDE: 1.0}
        values |= {axis.name: coordinates[index][kept] for index, axis in enumerate(self.axes)}
        flat = {name: 0.0 if axes else levels[owner] for name, (owner, axes) in self.symbols.derivatives.items()}
        return values | {name: value + np.zeros(kept.sum()) for name, value in flat.items()}

    def evaluate(self, node: Node, values: Values) -> Array:
        """`node` in the common shape of `values`."""
        (result,) = Program([node], self.tables)(values)
        return result + np.zeros(np.broadcast_shapes(*map(np.shape, values.values())))
