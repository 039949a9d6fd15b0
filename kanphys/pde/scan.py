"""Where a problem's formulas have kinks, jumps and narrow peaks.

Sampling misses a one-minute pulse in a year. But a function is only narrow where its argument, which is smooth at a
much larger scale, passes through zero or turns. So those places are found first, and the function is then probed
around each at distances that double.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.formula.tree import Node, number
from kanphys.pde.calculus import Curve, Program, derivative, names_in, nodes_of, replaced
from kanphys.pde.problem import REGION, SIDE, Equation, Problem

Spans = Mapping[str, tuple[float, float]]

SAMPLES = 40_000
"""Of an argument along one coordinate: enough for the roots of a daily wave over ten years."""
NARROW = 0.03
"""A feature is narrow if half of its height is reached within this share of the range."""
NEAREST = 1e-13
"""The closest probe, as a share of the coordinate's size: a few hundred rounding errors."""
FAINT = 1e-3
"""Of a function's largest variation; smaller features are left to the error estimate."""
LINES = np.array([0.013, 0.26, 0.51, 0.76, 0.987])
"""Where a function of several coordinates is cut, besides at the features found in the others."""
BEYOND = 100.0
"""An infinite coordinate is scanned this many view lengths far."""
ANY_VALUE = 0.7319
SWITCHES = ("Abs", "Max", "Min", "Heaviside")


@dataclass
class Features:
    """Along one coordinate. `peaks` maps the centre of each narrow peak or steep step to its half width.

    A feature that moves with another coordinate leaves its `crossings` with a few lines, and its width as `ridge`.
    """

    kinks: set[float] = field(default_factory=set)
    jumps: set[float] = field(default_factory=set)
    peaks: dict[float, float] = field(default_factory=dict)
    crossings: set[float] = field(default_factory=set)
    ridge: float = np.inf

    @property
    def breaks(self) -> set[float]:
        """Where a solution may have a kink, or as good as one."""
        return self.kinks | self.jumps | self.peaks.keys()

    def __or__(self, other: "Features") -> "Features":
        sets = (self.kinks | other.kinks, self.jumps | other.jumps, other.peaks | self.peaks)
        return Features(*sets, self.crossings | other.crossings, min(self.ridge, other.ridge))

    def bands(self, length: float) -> Array:
        """The narrow stretches `[bands, 2]`: those of peaks, and those between neighbouring kinks or jumps."""
        edges = np.array(sorted(self.kinks | self.jumps))
        close = np.column_stack([edges[:-1], edges[1:]])[np.diff(edges) < NARROW * length]
        return np.vstack([close, *([centre - width, centre + width] for centre, width in self.peaks.items())])


def features_of(problem: Problem, equations: Iterable[Equation], parameters: Mapping[str, float]) -> list[Features]:
    """The features of `equations` along each of the problem's coordinates, in any of its regions."""
    roots = []
    for equation in equations:
        fixed = {problem.axes[index].name: value for index, value in equation.at.items()} | dict(parameters)
        # Any values of the unknowns serve: they only make the products that they stand in functions of place.
        fixed |= dict.fromkeys(problem.symbols.derivatives, ANY_VALUE) | {SIDE: 1.0}
        residual = replaced(equation.residual, {name: number(value) for name, value in fixed.items()})
        roots += [replaced(residual, {REGION: number(index)}) for index in range(len(problem.regions) or 1)]
    found = scan(roots, {axis.name: axis.span for axis in problem.axes}, problem.tables)
    if not all(axis.finite for axis in problem.axes):
        reaches = {axis.name: np.array(axis.span) + BEYOND * axis.length * np.array([-1, 1]) for axis in problem.axes}
        wider = {axis.name: tuple(reaches[axis.name].clip(axis.low, axis.high)) for axis in problem.axes}
        for axis, far in zip(problem.axes, scan(roots, wider, problem.tables).values(), strict=True):
            peaks = {place: width for place, width in far.peaks.items() if not axis.span[0] <= place <= axis.span[1]}
            found[axis.name] |= Features(far.kinks, far.jumps, peaks) if not axis.finite else Features()
    return list(found.values())


def scan(roots: Sequence[Node], spans: Spans, tables: Mapping[str, Curve]) -> dict[str, Features]:
    """The features of those parts of `roots` that depend on nothing but the variables in `spans`."""
    found = {name: Features() for name in spans}
    anchors: dict[str, set[float]] = {name: set() for name in spans}
    functions = {}
    for node in nodes_of(*roots):
        if (argument := _argument(node)) is not None and set() < names_in(argument) <= spans.keys():
            functions[node if names_in(node) <= spans.keys() else Node("div", (number(1), argument))] = argument
    several = {node: argument for node, argument in functions.items() if len(names_in(node)) > 1}
    # A spot is only seen on a line through its centre, which the first pass finds.
    for node, argument in [*functions.items(), *several.items()]:
        for name in sorted(names_in(argument)):
            line = _Lines(name, spans, anchors, names_in(node), tables)
            if node.op == "table":
                found[name].kinks |= line.rows_of(argument, tables[node.name])
            else:
                anchors[name] |= line.examine(node, argument, found[name])
    # A switch may cut off a function that is steep on its other side, as in Heaviside(t - 5)*exp(-100*(t - 5)).
    switched: set[int] = set()
    for node in nodes_of(*roots):
        if node.op in SWITCHES or any(id(arg) in switched for arg in node.args):
            switched.add(id(node))
            if node.op not in (*SWITCHES, "add", "sub", "neg") and (names := names_in(node)) <= spans.keys():
                for name in sorted(names):
                    _Lines(name, spans, anchors, names, tables).examine_breaks(node, found[name])
    return found


def _argument(node: Node) -> Node | None:
    """What has to pass through zero, or turn, for `node` to do anything sudden."""
    match node.op, node.args:
        case (("add" | "sub" | "neg" | "mul" | "select" | "sin" | "cos"), _) | (_, ()):
            return None
        case (("Max" | "Min"), (left, right)):
            return left - right
        case "pow", (base, exponent):
            return None if exponent.is_numeric and exponent.value in range(9) else exponent if base.is_numeric else base
    return node.args[-1]


class _Lines:
    """Lines along the variable `name`, through a few values of the other `names`."""

    def __init__(
        self, name: str, spans: Spans, anchors: Mapping[str, set[float]], names: set[str], tables: Mapping[str, Curve]
    ) -> None:
        self.name, self.tables, (self.low, self.high) = name, tables, spans[name]
        others = sorted(names - {name})
        cuts = [[*islice(sorted(anchors[other]), 6), *np.interp(LINES, [0, 1], spans[other])] for other in others]
        self.cuts = dict(zip(others, np.array(list(product(*cuts))).T, strict=True))
        self.count = int(np.prod([len(values) for values in cuts]))
        self.nearest = NEAREST * max(abs(self.low), abs(self.high))
        even = np.linspace(self.low, self.high, max(SAMPLES // self.count, 200))
        self.grid = np.union1d(even, list(anchors[name]))

    def values(self, program: Program, lines: Indices, at: Array) -> Array:
        (values,) = program({self.name: at, **{name: cut[lines] for name, cut in self.cuts.items()}})
        return values + np.zeros(np.broadcast_shapes(lines.shape, at.shape))

    def roots(self, node: Node) -> tuple[Indices, Array]:
        """The line and the place of each change of sign, by bisection."""
        program = Program([node], self.tables)
        values = self.values(program, np.arange(self.count)[:, None], self.grid)
        positive, defined = values > 0, ~np.isnan(values)
        lines, cells = np.nonzero(np.diff(positive) & defined[:, 1:] & defined[:, :-1])
        low, high = self.grid[cells], self.grid[cells + 1]
        for _ in range(48 if len(lines) else 0):
            middle = (low + high) / 2
            beyond = (self.values(program, lines, middle) > 0) == positive[lines, cells]
            low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
        return lines, (low + high) / 2

    def rows_of(self, argument: Node, curve: Curve) -> set[float]:
        """Where a table's line bends, if its argument runs one way along this variable."""
        values = self.values(Program([argument], self.tables), np.zeros(1, dtype=int), self.grid)
        order = slice(None, None, 1 if values[0] < values[-1] else -1)
        if self.cuts or not (np.diff(values[order]) > 0).all():
            return set()
        bends = curve.points[1:-1][np.diff(np.diff(curve.values) / np.diff(curve.points)) != 0]
        return set(np.interp(bends, values[order], self.grid[order]).tolist()) - {self.low, self.high}

    def examine(self, node: Node, argument: Node, features: Features) -> set[float]:
        """Add the features of `node` to `features`, and return the places where its argument vanishes or turns."""
        zeros, turns = self.roots(argument), self.roots(derivative(argument, self.name))
        ends = (np.repeat(np.arange(self.count), 2), np.tile([self.low, self.high], self.count))
        lines, places = np.concatenate([zeros[0], turns[0], ends[0]]), np.concatenate([zeros[1], turns[1], ends[1]])
        _, same, counts = np.unique(np.round(places / (1e3 * self.nearest)), return_inverse=True, return_counts=True)
        fixed, zero = counts[same] >= self.count, np.arange(len(places)) < len(zeros[0])
        jump, width = self._probe(Program([node], self.tables), lines, places)
        features.jumps.update(places[fixed & jump].tolist())
        features.crossings.update(places[~fixed & zero].tolist())
        if node.op in SWITCHES:
            features.kinks.update(places[fixed & zero & ~jump].tolist())
            return set(places[fixed].tolist()) - {self.low, self.high}
        narrow = ~jump & (width < NARROW * (self.high - self.low))
        inner = narrow & (self.low < places) & (places < self.high)
        for end in np.flatnonzero(narrow & ~inner):
            # What a probe from an end meets may be no layer of its own, but a peak farther in.
            met = (lines == lines[end]) & (width <= width[end]) & (np.abs(places - places[end]) < 2 * width[end])
            narrow[end] = not (inner & met).any()
        # Nested functions find one centre, each to its own rounding.
        known = np.array([*sorted(features.peaks), np.inf])
        found = known[np.searchsorted(known, places - self.nearest)]
        centres = np.where(found <= places + self.nearest, found, places)
        for centre, half in zip(centres[fixed & narrow].tolist(), width[fixed & narrow].tolist(), strict=True):
            features.peaks[centre] = min(half, features.peaks.get(centre, half))
        for place, half in zip(places[~fixed & narrow], width[~fixed & narrow], strict=True):
            if all(abs(place - centre) > 4 * half for centre in features.peaks):
                features.ridge = min(features.ridge, half)
        return set(places[fixed].tolist()) - {self.low, self.high}

    def examine_breaks(self, node: Node, features: Features) -> None:
        """Add a peak at each kink or jump from which `node` changes long before the next."""
        if 0 < len(breaks := np.array(sorted(features.kinks | features.jumps))) * self.count < SAMPLES:
            lines, places = np.repeat(np.arange(self.count), len(breaks)), np.tile(breaks, self.count)
            widths = self._probe(Program([node], self.tables), lines, places)[1].reshape(self.count, -1).min(axis=0)
            gaps = np.diff(breaks, prepend=-np.inf, append=np.inf).clip(max=self.high - self.low)
            for index in np.flatnonzero(widths < NARROW * np.minimum(gaps[1:], gaps[:-1])):
                features.peaks.setdefault(float(breaks[index]), float(widths[index]))

    def _probe(self, program: Program, lines: Indices, places: Array) -> tuple[np.ndarray, Array]:
        """Whether the function jumps at each place, and the distance within which it makes half of its change."""
        distances = self.nearest * 2.0 ** np.arange(max(np.log2((self.high - self.low) / self.nearest) - 1, 4))
        at = (places[:, None, None] + np.outer([-1, 1], distances)).clip(self.low, self.high)
        values = self.values(program, lines[:, None, None], at)
        values = np.where(np.isfinite(values), values, values[..., :1])
        values[~np.isfinite(values).all(axis=(1, 2))] = 0
        change = np.abs(values - values[..., :1]).max(axis=1)
        step = np.abs(values[:, 1, 0] - values[:, 0, 0])
        floor = max(FAINT * max(change.max(), step.max()), 1e-12 * np.abs(values).max())
        steady = change[:, 2] < 0.01 * np.maximum(step, change[:, -1])  # Next to a pole it is not.
        width = distances[(change >= change.max(axis=1, keepdims=True) / 2).argmax(axis=1)]
        return steady & (step > floor), np.where(steady & (change.max(axis=1) > floor), width, np.inf)
