"""Change-point models of energy use: a base, a heating slope below one temperature and a cooling slope above another.

They are the 3P, 4P and 5P models of ASHRAE's Inverse Modeling Toolkit (Kissock, Haberl and Claridge, ASHRAE
Transactions 109, 2003), found by a grid search over the change points. Where the rows are means over finer readings,
the hinges may be averaged over those, which gives the variable-base degree days of PRISM (Fels, Energy and
Buildings 9, 1986).
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from kanphys.arrays import Array
from kanphys.dynamics.record import Rows, family_cost, shared_constant
from kanphys.estimate.candidate import estimate
from kanphys.estimate.constants import Constants
from kanphys.estimate.costs import METER_COST, STEEPENING_COST, SYMBOL_COST, VALLEY_COST
from kanphys.estimate.least_squares import linear_least_squares
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.noise import RESOLUTION
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, call, constant, number, rewrite, symbol, symbols, terms, total, walk

# The grid only has to start the refinement in the right valley.
GRID_POINTS = 48
# A slope rests on at least this share of the rows, and on two of them, or it would only fit a stray row.
SIDE_SHARE, SIDE_ROWS = 0.03, 2
# Of several slopes, each differs from 0 by so many standard errors. Two would be too few: the grid sought out the best.
SLOPE_SIGMAS = 3.0
# Among so few inputs, each positive one is tried as a factor on the whole law, as the days of a bill are.
FEW_INPUTS = 4
ZERO, ONE = number(0), number(1)


@dataclass(frozen=True)
class Hinge:
    """The part of the input `name` that lies above a change point, or else below it."""

    name: str
    point: Node
    above: bool

    @classmethod
    def of(cls, shape: Node) -> "Hinge | None":
        if shape.op != "Max" or shape.args[0].op != "sub":
            return None
        first, second = shape.args[0].args
        return cls(first.name, second, True) if first.op == "symbol" else cls(second.name, first, False)

    @property
    def shape(self) -> Node:
        x = symbol(self.name)
        return call("Max", x - self.point if self.above else self.point - x, ZERO)


def change_point_models(rows: Rows, names: Collection[str], is_meter: bool = False) -> Iterator[tuple[Node, float]]:
    """The 3P models and the 5P or 4P model in the one of the inputs `names` that explains most, with their costs."""
    for formula in _models(rows, names):
        is_valley = len(hinges_of(formula)) > 1 and _is_valley(formula)
        named = METER_COST if is_meter else VALLEY_COST if is_valley else math.inf
        named += SYMBOL_COST * len(symbols(formula)) + STEEPENING_COST * (len(hinges_of(formula)) > 2)
        yield formula, min(named, family_cost(formula))


def _models(rows: Rows, names: Collection[str]) -> Iterator[Node]:
    positive = [name for name, column in rows.columns.items() if column.min() > 0 and np.ptp(column)]
    scans = [
        _Scan.of(rows, name, points, exposure)
        for name in names
        if len(points := _grid(rows.columns[name]))
        for exposure in (ONE, *(symbol(other) for other in positive if other != name and len(names) <= FEW_INPUTS))
    ]
    if not scans:
        return
    scan = max(scans, key=lambda scan: scan.explained.max())
    yield from filter(None, (scan.model([hinge]) for hinge in scan.best_singles()))
    five = scan.model(scan.best_pair())
    if five:
        yield five
    # Between opposite slopes a dead band is the rule, however narrow. Slopes of one sign seldom have a step between.
    four = None if five and _is_valley(five) else scan.model(tied(scan.name, scan.best_kink(), rows.columns))
    if four:
        yield four
    # A heat pump loses efficiency far from the base, so one side of a valley may steepen again.
    if (valley := four or five) and _is_valley(valley):
        bottom, column = float(np.mean([hinge.point.value for hinge in hinges_of(valley)])), rows.columns[scan.name]
        for above in (False, True):
            outer = Hinge(scan.name, constant(np.median(column[(column > bottom) == above])), above)
            if (steeper := scan.model([*tied(scan.name, bottom, rows.columns), outer])) and _is_valley(steeper):
                yield steeper


def side_rows(rows: int) -> int:
    """The rows that a change point needs on either side."""
    return max(round(SIDE_SHARE * rows), SIDE_ROWS)


def hinges_of(formula: Node) -> list[Hinge]:
    return [hinge for hinge in map(Hinge.of, walk(formula)) if hinge]


def overlap(hinges: Collection[Hinge]) -> bool:
    """Whether two slopes add up somewhere between their change points. The constant term is then no base."""
    return any(
        one.name == other.name and other.above and not one.above and one.point.value > other.point.value
        for one in hinges
        for other in hinges
    )


def dips(hinges: Sequence[Hinge], curve: Node) -> bool:
    """Whether the `curve` that these draw is below 0 at one of their change points. That point is then the base."""
    points = np.array([hinge.point.value for hinge in hinges])
    rounding = RESOLUTION * np.ptp(points) * np.abs(_slopes(curve)).max()
    return bool(evaluate(curve, {hinges[0].name: points}).min() < -rounding)


def is_readable(formula: Node) -> bool:
    """Whether no slopes overlap within any sum of `formula`. Hinges under different factors hold at different times."""
    sums = [formula, *(arg for node in walk(formula) if node.op == "mul" for arg in node.args if arg.op == "add")]
    return not any(overlap([h for term in terms(part) for h in map(Hinge.of, term.args) if h]) for part in sums)


def from_the_base(hinges: Sequence[Hinge], curve: Node, taken: Collection[str]) -> list[Hinge]:
    """Hinges that draw the same piecewise linear `curve` as these, and all open away from its lowest change point."""
    name, points = hinges[0].name, np.unique([hinge.point.value for hinge in hinges])
    lowest = points[np.argmin(evaluate(curve, {name: points}))]
    outer = [Hinge(name, constant(point), bool(point > lowest)) for point in points if point != lowest]
    return [*tied(name, lowest, taken), *outer]


def tied(name: str, point: float, taken: Collection[str]) -> list[Hinge]:
    """The hinges on both sides of one change point. A name that is not `taken` makes it one constant."""
    return [Hinge(name, shared_constant(point, f"{name}_break", taken), above) for above in (False, True)]


def without_loose_ties(formula: Node) -> Node:
    """`formula` without the names of change points that are no longer shared."""
    uses = Counter(node.name for node in walk(formula) if node.op == "constant")
    return rewrite(
        formula, lambda node: constant(node.value) if node.op == "constant" and uses[node.name] < 2 else node
    )


def product(*factors: Node) -> Node:
    return reduce(Node.__mul__, [factor for factor in factors if factor != ONE] or [ONE])


@dataclass(frozen=True)
class _Scan:
    """The squared residuals that hinges at `points` remove from a law that is `exposure` times their weighted sum.

    `explained[i, j]` is that of heating below point i with cooling above point j, and `alone` that of either.
    Both count from the sum of the squared target.
    """

    rows: Rows
    name: str
    points: Array
    exposure: Node
    alone: Array
    explained: Array

    @classmethod
    def of(cls, rows: Rows, name: str, points: Array, exposure: Node) -> "_Scan":
        level, above = rows.values(exposure), rows.finest[name][:, None] - points
        columns = level[:, None] * rows.mean(np.maximum(np.hstack([-above, above]), 0))
        level = level / np.linalg.norm(level)
        columns -= np.outer(level, level @ columns)
        columns /= np.linalg.norm(columns, axis=0) + 1e-300
        (heating, cooling), (by_heating, by_cooling) = np.hsplit(columns, 2), np.split(rows.target @ columns, 2)
        cosines = heating.T @ cooling
        beyond = (by_cooling - cosines * by_heating[:, None]) ** 2 / np.maximum(1 - cosines**2, 1e-9)
        explained = np.triu((level @ rows.target) ** 2 + by_heating[:, None] ** 2 + beyond)
        return cls(rows, name, points, exposure, np.array([by_heating, by_cooling]) ** 2, explained)

    def best_singles(self) -> list[Hinge]:
        return [self._hinge(int(np.argmax(self.alone[int(above)])), above) for above in (False, True)]

    def best_pair(self) -> list[Hinge]:
        low, high = divmod(int(np.argmax(np.triu(self.explained, 1))), len(self.points))
        return [self._hinge(low, False), self._hinge(high, True)]

    def best_kink(self) -> float:
        return float(self.points[np.argmax(np.diag(self.explained))])

    def model(self, hinges: list[Hinge]) -> Node | None:
        """The refined model with these `hinges`, if the rows determine it."""
        shapes = [ONE, *(hinge.shape for hinge in hinges)]
        basis = np.array([self.rows.values(product(self.exposure, shape)) for shape in shapes]).T
        parts = map(product, map(constant, linear_least_squares(basis, self.rows.target)), shapes)
        formula = self.rows.refined(product(self.exposure, total(parts)), steps=30)
        if not self._is_determined(formula):
            return None
        if len(hinges) == 1:
            return formula
        # A meter is least noisy near its base, so the noise decides whether there is a dead band.
        fitted, observations = Constants(formula), Observations(self.rows.target, self.rows.columns)
        found = estimate(Proposal(formula, self.rows.model(formula), fitted.values), observations, steps=5)
        formula = fitted.at(found.values)
        slopes = np.isin(found.values, _slopes(formula))
        are_clear = np.all(np.abs(found.values[slopes]) > SLOPE_SIGMAS * found.stderr[slopes])
        return formula if are_clear and self._is_determined(formula) else None

    def _hinge(self, index: int, above: bool) -> Hinge:
        return Hinge(self.name, constant(self.points[index]), above)

    def _is_determined(self, formula: Node) -> bool:
        """Whether each slope has its rows, the base has a reading, and two rows are left over to judge the fit."""
        hinges, rows = hinges_of(formula), self.rows
        sloped = [evaluate(hinge.shape, rows.columns) > 0 for hinge in hinges]
        on_base = np.all([evaluate(hinge.shape, rows.finest) == 0 for hinge in hinges], axis=0)
        return bool(
            len(Constants(formula).values) + 2 <= len(rows.target)
            and min(map(np.sum, sloped)) >= side_rows(len(rows.target))
            and not overlap(hinges)
            and (hinges[0].point.name or on_base.any())
        )


def _grid(column: Array) -> Array:
    """Change points with about equally many rows between them."""
    if len(np.unique(column)) < 2 * SIDE_ROWS:
        return np.zeros(0)
    edge = (side_rows(len(column)) - 0.5) / (len(column) - 1)
    return np.unique(np.quantile(column, np.linspace(edge, 1 - edge, GRID_POINTS)))


def _is_valley(formula: Node) -> bool:
    """Whether the law rises on both sides of its base."""
    return min(_slopes(formula)) > 0


def _slopes(formula: Node) -> list[float]:
    return [node.args[0].value for node in walk(formula) if node.op == "mul" and Hinge.of(node.args[1])]
