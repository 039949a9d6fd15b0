"""Whether a network is a sum or a product of parts in separate inputs, and what each part looks like.

The test is Udrescu and Tegmark's (AI Feynman, 2020): change one input, another, and both. In a sum the two changes
add, and in a product they multiply.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kan.training import Trained

# Each pair of inputs is tested at so many rows, and judged by this quantile of them.
TESTED_ROWS, QUANTILE = 200, 0.75
# Two inputs are separate if their interaction is within so many times the network's error, and within this share of
# the weaker one's effect.
ERRORS, EFFECT_SHARE = 3.0, 0.02
# A part is the median of so many slices through the network.
SLICES = 7


@dataclass(frozen=True)
class Separation:
    """The target as `offset` plus the product, or else the sum, of one part for each of the `groups` of inputs."""

    groups: list[list[int]]
    is_product: bool
    offset: float = 0.0


def separation_of(network: Trained, values: Array, target: Array, rng: np.random.Generator) -> Separation | None:
    """The way with the most parts, if any has two. `values` is (rows, inputs)."""
    count, knee = values.shape[1], network.response.knee
    base, other = (values[rng.integers(len(values), size=TESTED_ROWS)] for _ in range(2))

    def changed(*inputs: int) -> Array:
        return network.predict(np.where(np.isin(np.arange(count), inputs), other, base))

    def size(differences: Array, around: Array) -> float:
        """On the scale where the network's error is even."""
        return float(np.quantile(np.abs(differences) / (np.hypot(around, knee) if knee else 1), QUANTILE))

    error, neither = size(network.predict(values) - target, target), changed()
    alone = [changed(index) for index in range(count)]
    effects = [size(one - neither, neither) for one in alone]
    corners = {(i, j): np.array([neither, changed(i, j), alone[i], alone[j]]) for i, j in combinations(range(count), 2)}

    def separated(is_product: bool, offset: float) -> Separation:
        linked = [
            (i, j)
            for (i, j), four in corners.items()
            if not size(_interaction(four - offset, is_product), np.abs(four).max(axis=0))
            < min(ERRORS * error, EFFECT_SHARE * min(effects[i], effects[j]))
        ]
        return Separation(_components(count, linked), is_product, offset)

    ways = [separated(True, 0.0), separated(False, 0.0), *(separated(True, _offset(four)) for four in corners.values())]
    finest = max(ways, key=lambda way: len(way.groups))
    return finest if len(finest.groups) > 1 else None


def parts_of(separation: Separation, network: Trained, values: Array, rng: np.random.Generator) -> list[Array]:
    """Each part at the rows `values`. The first takes the constant factor or term."""
    anchors, parts = values[rng.integers(len(values), size=SLICES)], []
    for group in separation.groups:
        is_varied = np.isin(np.arange(values.shape[1]), group)
        slices = np.array([network.predict(np.where(is_varied, values, anchor)) for anchor in anchors])
        slices -= separation.offset
        if separation.is_product:
            part = np.median(slices / np.median(slices / slices[0], axis=1, keepdims=True), axis=0)
            parts.append(part / np.median(np.abs(part)))
        else:
            parts.append(np.median(slices - slices.mean(axis=1, keepdims=True), axis=0))
    whole = network.predict(values) - separation.offset
    if separation.is_product:
        return [parts[0] * np.median(whole / np.prod(parts, axis=0)), *parts[1:]]
    return [parts[0] + np.median(whole - np.sum(parts, axis=0)), *parts[1:]]


def _interaction(four: Array, is_product: bool) -> Array:
    """In the target's unit, from its values with neither, both, the one and the other input changed."""
    neither, both, one, other = four
    return (neither * both - one * other) / np.abs(four).max(axis=0) if is_product else neither + both - one - other


def _offset(four: Array) -> float:
    """The constant that leaves a product. The rows with the smallest values tell it best."""
    neither, both, one, other = four
    weights, additive = np.abs(four).max(axis=0) ** -4.0, _interaction(four, False)
    return float((weights * additive) @ (neither * both - one * other) / ((weights * additive) @ additive))


def _components(count: int, links: list[tuple[int, int]]) -> list[list[int]]:
    """The connected groups, the smallest first."""
    labels = np.arange(count)
    for one, other in links:
        labels[labels == labels[other]] = labels[one]
    return sorted((np.flatnonzero(labels == label).tolist() for label in np.unique(labels)), key=len)
