"""What a network's gradients say: which inputs matter, which enter only together, and how the target scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.costs import STEEPEST_POWER
from kanphys.search.sparse import robust_plane
from kanphys.search.sums import PLAIN, Factor, Product, Sum, Term, applied, plus, scaled

_RATIOS = np.array([1, 2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 3 / 2, 2 / 3])
# Two derivatives count as proportional if their ratio varies less than this, and less than the network's error allows.
LOOSEST = 0.08
# The exponents of a similarity variable are whole numbers of so many parts.
POWER_STEPS = 6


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

    Inputs that enter only as a·x + b·y have proportional derivatives. For a product of powers those by the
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


def similarity(elasticities: Array, tolerance: float) -> tuple[Product, list[Product]] | None:
    """The target as a product of powers, times a function of fewer such products than there are inputs.

    This is Buckingham's theorem without units. The `elasticities` (rows, inputs) are ∂ln y/∂ln x. One that is a linear
    function of others, to this `tolerance`, belongs to an input that enters only beside those.
    """
    if not np.isfinite(elasticities).all():
        return None
    pivots: dict[int, list[Factor]] = {}
    prefactor: list[Factor] = []
    for index in np.argsort(-np.median(np.abs(elasticities - np.median(elasticities, axis=0)), axis=0)).tolist():
        design, own = np.column_stack([np.ones(len(elasticities)), elasticities[:, [*pivots]]]), elasticities[:, index]
        powers = np.round(POWER_STEPS * robust_plane(design, own)) / POWER_STEPS
        if np.quantile(np.abs(own - design @ powers), 0.75) < tolerance:
            for factors, power in zip([prefactor, *pivots.values()], powers.tolist(), strict=True):
                factors += [Factor(index, power)] if power else []
        else:
            pivots[index] = [Factor(index)]
    is_fewer = 0 < len(pivots) < elasticities.shape[1]
    return (tuple(prefactor), [tuple(factors) for factors in pivots.values()]) if is_fewer else None


def _links(values: Array, gradients: Array, relevant: list[int], tolerance: float) -> Iterator[_Link]:
    for product, derivatives in ((False, gradients), (True, gradients * values)):
        for pair in combinations(relevant, 2):
            for first, second in (pair, pair[::-1]):
                a, b = derivatives[:, first], derivatives[:, second]
                ratio = float(np.nanmedian(b / a)) if np.any(a) else np.nan
                scatter = float(np.mean(np.sort(np.abs(b - ratio * a))[: -len(a) // 10]) / np.mean(np.abs(b)))
                if not (ratio and scatter < tolerance):
                    continue
                nearest = float(np.sign(ratio) * _RATIOS[np.abs(np.log(_RATIOS / abs(ratio))).argmin()])
                simple = abs(nearest / ratio - 1) < 0.01 + scatter
                signed = values[:, second].min() < 0 or (ratio < 0 and not values[:, second].all())
                is_power = 1 / STEEPEST_POWER <= abs(ratio) <= STEEPEST_POWER and not (
                    signed and nearest not in (1, 2, 3, 4)
                )
                if (simple or scatter < 0.01) and (is_power or not product):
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
