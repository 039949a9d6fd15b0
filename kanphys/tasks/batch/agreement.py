"""How often fits that differ only in their seed found the same law."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kanphys.formula.tree import Node
from kanphys.tasks.fit.result import Fit

# Two laws are one function if they differ by less than this share of the target's spread.
SAME_FUNCTION = 1e-4
# Laws of one shape may differ by this many of their own errors, since each seed has its own split and noise.
SAME_FIT = 1.0

_FAMILIES = {"sub": "add", "div": "mul", "cos": "sin", "erfc": "erf"}


@dataclass(frozen=True)
class Agreement:
    """Of `seeds` fits, `same` found the law of `result`."""

    result: Fit
    same: int
    seeds: int


def agreements(results: Iterable[object]) -> list[Agreement]:
    """The most frequent law of each case that was fitted with several seeds."""
    cases: dict[tuple[str, str], dict[int, Fit]] = defaultdict(dict)
    for result in results:
        if isinstance(result, Fit):
            cases[result.name, result.options.model_dump_json(exclude={"seed"})][result.options.seed] = result
    return [_most_frequent([*by_seed.values()]) for by_seed in cases.values() if len(by_seed) > 1]


def _most_frequent(fits: list[Fit]) -> Agreement:
    shapes = [shape(fit.named_tree()) for fit in fits]
    values = [np.array(fit.sample.predicted, dtype=float) for fit in fits]

    def same(one: int, other: int) -> bool:
        if fits[one].formula == fits[other].formula:
            return True
        if fits[one].sample.row != fits[other].sample.row:
            return False
        allowed = SAME_FUNCTION * np.nanstd(np.array(fits[one].sample.measured, dtype=float))
        if shapes[one] == shapes[other]:
            allowed += SAME_FIT * max(fits[one].metrics.train.rmse or 0, fits[other].metrics.train.rmse or 0)
        return bool(np.sqrt(np.nanmean((values[one] - values[other]) ** 2)) <= allowed)

    counts = [sum(same(one, other) for other in range(len(fits))) for one in range(len(fits))]
    return Agreement(fits[counts.index(max(counts))], max(counts), len(fits))


def shape(node: Node) -> str:
    """`node` without its constants, signs and order: `2*x - 1` and `3 + x/7` have one shape, as erf and erfc do."""
    if node.is_numeric:
        return ""
    if node.op == "symbol":
        return node.name
    if node.op == "lag":
        return f"{node.args[0].name}[{node.value}]"
    family = _FAMILIES.get(node.op, node.op)
    if family in ("add", "mul", "neg"):
        parts = sorted(filter(None, _parts(node, family)))
        return "".join(parts) if len(parts) < 2 else f"{family}({','.join(parts)})"
    return f"{family}({','.join(map(shape, node.args))})"


def _parts(node: Node, family: str) -> list[str]:
    if _FAMILIES.get(node.op, node.op) not in (family, "neg"):
        return [shape(node)]
    return [part for arg in node.args for part in _parts(arg, family)]
