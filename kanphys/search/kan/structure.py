"""What a network's gradients say: which inputs matter, and which enter only together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.search.sums import PLAIN, Factor, Sum, Term, applied, plus, scaled

_RATIOS = np.array([1, 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 3 / 2, 2 / 3])
# Two slopes count as proportional if their ratio varies less than this, and less than the network's error allows.
LOOSEST = 0.08


@dataclass(frozen=True)
class _Link:
    scatter: float
    first: int
    second: int
    ratio: float
    product: bool
    simple: bool


def reduced_variables(values: Array, gradients: Array, error: float) -> list[Sum]:
    """Fewer variables that say as much as the columns of `values` (rows, inputs), each a sum in those.

    Inputs that enter only as a·x + b·y have proportional slopes. For a product of powers their slopes by the
    logarithms are proportional.
    """
    effects = np.sqrt(np.mean(gradients**2, axis=0)) * values.std(axis=0)
    relevant = np.flatnonzero(effects >= min(max(0.7 * error, 1e-4), 0.05 * effects.max())).tolist()
    families: dict[int, list[_Link]] = {}
    taken: set[int] = set()
    for link in sorted(_links(values, gradients, relevant, min(LOOSEST, 4 * error + 0.005)), key=lambda e: e.scatter):
        heads_like = link.first in families and families[link.first][0].product == link.product
        if link.second not in taken and (heads_like or link.first not in taken):
            families.setdefault(link.first, []).append(link)
            taken |= {link.first, link.second}
    alone: list[Sum] = [(plus(Factor(index)),) for index in relevant if index not in taken]
    return [*(_joined(first, links, values.mean(axis=0)) for first, links in families.items()), *alone]


def _links(values: Array, gradients: Array, relevant: list[int], tolerance: float) -> Iterator[_Link]:
    for product, slopes in ((False, gradients), (True, gradients * values)):
        for pair in combinations(relevant, 2):
            for first, second in (pair, pair[::-1]):
                a, b = slopes[:, first], slopes[:, second]
                ratio = float(np.nanmedian(b / a)) if np.any(a) else np.nan
                scatter = float(np.mean(np.sort(np.abs(b - ratio * a))[: -len(a) // 10]) / np.mean(np.abs(b)))
                if not scatter < tolerance:
                    continue
                nearest = float(np.sign(ratio) * _RATIOS[np.abs(np.log(_RATIOS / abs(ratio))).argmin()])
                simple = abs(nearest / ratio - 1) < 0.01 + scatter
                signed = values[:, second].min() < 0 or (ratio < 0 and not values[:, second].all())
                if (simple or scatter < 0.01) and not (product and signed and nearest not in (1, 2, 3, 4)):
                    yield _Link(scatter, first, second, nearest if simple else ratio, product, simple)


def _joined(first: int, links: list[_Link], means: Array) -> Sum:
    if not links[0].product:
        others = (Term(e.ratio, (Factor(e.second),), abs(e.ratio) != 1) for e in links)
        sign = -1.0 if means[first] + sum(e.ratio * means[e.second] for e in links) < 0 else 1.0
        return (plus(applied(PLAIN, scaled((plus(Factor(first)), *others), sign))),)
    # Whole exponents where that is possible, as in L²·h/k.
    whole = (by for by in (1, 2, 3, 4) if all(not e.simple or np.isclose(e.ratio * by % 1, 0) for e in links))
    by = next(whole, 1)
    return (plus(Factor(first, by), *(Factor(e.second, by * e.ratio, free=not e.simple) for e in links)),)
