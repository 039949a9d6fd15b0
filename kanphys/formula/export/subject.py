"""What an exporter is given: a law with its names, units and fitted ranges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kanphys.errors import InputError
from kanphys.formula.text import number_text
from kanphys.formula.tree import Node, number, rewrite, symbols, walk


class Estimate(Protocol):
    name: str
    value: float
    stderr: float | None
    unit: str | None


@dataclass(frozen=True)
class Subject:
    """The law `target` = `formula`. `labels` describe each column, and `ranges` say where the law was fitted.

    A law with lags advances by `step_seconds`. Before its first step each input is taken to have held its
    first value for ever, so the law starts from the steady state. One fitted to resampled rows holds for that
    `resampled` step only, unless it was `averaged` over the single readings of some inputs within each row.
    Of a law fitted to several groups, it is that of one `group`.
    """

    name: str
    target: str
    formula: Node
    labels: Mapping[str, str]
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    step_seconds: float | None = None
    resampled: str | None = None
    averaged: Sequence[str] = ()
    group: str | None = None

    @property
    def title(self) -> str:
        return self.name if self.group is None else f"{self.name[:8]}_{self.group}"

    @property
    def inputs(self) -> list[str]:
        """The columns that the law needs, in the order of `labels`."""
        used = set(symbols(self.formula)) - {self.target}
        return [name for name in self.labels if name in used]

    @property
    def memory(self) -> dict[str, int]:
        """For each lagged column, how many steps back the law looks."""
        depths: dict[str, int] = {}
        for part in walk(self.formula):
            if part.op == "lag":
                depths[part.args[0].name] = max(depths.get(part.args[0].name, 0), int(part.value))
        return depths

    @property
    def steady(self) -> Node:
        """The target once the inputs have been constant for ever, as a formula in those inputs."""
        settled = rewrite(self.formula, lambda part: part.args[0] if part.op == "lag" else part)
        offset, slope = self._affine(settled)
        return (offset or number(0)) / (number(1) - slope) if slope else settled

    def describe(self, name: str) -> str:
        """One printable line about the column `name`."""
        line = one_line(self.labels[name])
        return (
            f"{line}, fitted from {self.ranges[name][0]:g} to {self.ranges[name][1]:g}" if name in self.ranges else line
        )

    def summary(self) -> list[str]:
        """Printable lines that say what the law gives and how it runs."""
        lines = [f"{one_line(self.labels[self.target])} by the law that kanphys found for {one_line(self.name)}."]
        if self.group is not None:
            lines.append(f"Its constants are those of the group {one_line(self.group)}.")
        if self.memory:
            step = f"{number_text(self.step_seconds)} s" if self.step_seconds else "one row of the fitted table"
            lines.append(f"One step is {step}. The law starts from the steady state of its first inputs.")
        return [*lines, *self.scope()]

    def scope(self) -> list[str]:
        """A sentence on the readings that the law takes, if it was not fitted to them as they came."""
        period = one_line(self.resampled or "the time of a fitted row")
        if self.averaged:
            return [
                f"It holds for single readings of {', '.join(self.averaged)}, not for their means: "
                f"average its values over {period} to get {self.target}."
            ]
        if self.resampled and not self.memory:
            return [f"It holds for means or sums over {period}, not for single readings."]
        return []

    def _affine(self, node: Node) -> tuple[Node | None, Node | None]:
        """`node` as offset + slope · target, with None for a part that is zero."""
        if self.target not in symbols(node):
            return node, None
        if node.op == "symbol":
            return None, number(1)
        (offset, slope), *rest = [self._affine(arg) for arg in node.args]
        match node.op, rest:
            case "neg", _:
                return offset and -offset, slope and -slope
            case "add", [(other_offset, other_slope)]:
                return _plus(offset, other_offset), _plus(slope, other_slope)
            case "sub", [(other_offset, other_slope)]:
                return _plus(offset, other_offset and -other_offset), _plus(slope, other_slope and -other_slope)
            case "mul" | "div", [(Node() as factor, None)]:
                return _scaled(node.op, offset, factor), _scaled(node.op, slope, factor)
            case "mul", [(other_offset, other_slope)] if offset and not slope:
                return _scaled("mul", other_offset, offset), _scaled("mul", other_slope, offset)
        raise InputError(
            f"the law for {self.target} is not linear in its own past, so it has no steady state to start an export "
            "from. Use predict, or pick another formula"
        )


def one_line(text: str) -> str:
    """`text` without line breaks and control characters, for a comment."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _plus(left: Node | None, right: Node | None) -> Node | None:
    return left + right if left and right else left or right


def _scaled(op: str, part: Node | None, factor: Node) -> Node | None:
    if op == "mul" and part == number(1):
        return factor
    return part and Node(op, (part, factor))
