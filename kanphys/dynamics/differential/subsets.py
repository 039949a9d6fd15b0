"""Best-subset regression by a beam search that adds, drops and swaps columns (after Miller, 2002)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kanphys.arrays import Array

Subset = frozenset[int]

# Subsets that are followed at each size: more find more among columns that are nearly alike, in as much more time.
BEAM = 6
# A column is new to a subset if this share of its square is left beside it.
INDEPENDENT = 1e-11
# Sizes are tried until this many in a row bring nothing.
PATIENCE = 2
# Backward elimination sets out from so many of the first columns.
ELIMINATED = (8, 16, 30)


@dataclass
class _Beam:
    columns: Array
    target: Array
    misfit: Callable[[Array], Array]
    prices: Callable[[Subset], tuple[float, Array]]
    scores: dict[Subset, float] = field(default_factory=dict)
    expanded: set[Subset] = field(default_factory=set)
    gram: dict[int, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.overlap = self.columns @ self.target

    def best(self, size: int, count: int) -> list[Subset]:
        return sorted((subset for subset in self.scores if len(subset) == size), key=self.scores.__getitem__)[:count]

    def expand(self, subset: Subset) -> None:
        """Score `subset`, and the best of those with one more column."""
        if subset in self.expanded:
            return
        self.expanded.add(subset)
        chosen = sorted(subset)
        for column in subset - self.gram.keys():
            self.gram[column] = self.columns @ self.columns[column]
        gram = np.array([self.gram[column] for column in chosen]).reshape(len(chosen), len(self.columns))
        strengths, directions = np.linalg.eigh(gram[:, chosen])
        basis = (directions / np.sqrt(np.maximum(strengths, INDEPENDENT))).T
        along, explained = basis @ gram, basis @ self.overlap[chosen]
        left = self.target @ self.target - explained @ explained
        remaining = 1 - np.einsum("ij,ij->j", along, along)
        gains = (self.overlap - explained @ along) ** 2 / np.maximum(remaining, INDEPENDENT)
        price, added = self.prices(subset)
        self.scores[subset] = float(self.misfit(left)) + price
        scores = np.where(remaining > 100 * INDEPENDENT, self.misfit(left - gains) + price + added, np.inf)
        for column in np.argpartition(scores, min(BEAM, len(scores) - 1))[:BEAM].tolist():
            if scores[column] < np.inf:
                self.scores.setdefault(subset | {column}, float(scores[column]))

    def eliminate(self, count: int, most: int) -> None:
        """Drop the weakest of the first `count` columns, one by one. That finds columns which only work together."""
        chosen = list(range(min(count, len(self.columns), len(self.target) // 2)))
        gram = self.columns[chosen] @ self.columns[chosen].T + 1e3 * INDEPENDENT * np.eye(len(chosen))
        while len(chosen) > 1:
            inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
            losses = (inverse @ self.overlap[chosen]) ** 2 / np.diag(inverse)
            # Of columns that stand in for each other the last goes first.
            del chosen[np.argmin(losses - np.array(chosen) / count)]
            if len(chosen) <= most:
                self.expand(frozenset(chosen))

    def sweep(self, most: int) -> None:
        least, quiet, size = np.inf, 0, 0
        while size < most and quiet <= PATIENCE and (leaders := self.best(size, BEAM)):
            for subset in leaders:
                self.expand(subset)
            least, quiet = (self.scores[leaders[0]], 0) if self.scores[leaders[0]] < least else (least, quiet + 1)
            size += 1
        for down in range(size, 1, -1):
            for subset in self.best(down, 2):
                for column in subset:
                    self.expand(subset - {column})


def best_subsets(
    columns: Array,
    target: Array,
    misfit: Callable[[Array], Array],
    prices: Callable[[Subset], tuple[float, Array]],
    most: int,
    starts: Sequence[Subset] = (),
) -> dict[Subset, float]:
    """Good subsets of up to `most` of the `columns` (columns, rows), which have length 1, with their scores.

    A score is the `misfit` of the sum of squares that is left, plus a price. `prices` gives a subset's own, and
    what each column would add to it. Without `starts`, the likeliest columns should come first.
    """
    beam = _Beam(columns, target, misfit, prices)
    for subset in (frozenset(), *starts):
        beam.expand(subset)
    for count in ELIMINATED if not starts else ():
        beam.eliminate(count, most)
    beam.sweep(most)
    beam.sweep(most)
    return {subset: score for subset, score in beam.scores.items() if len(subset) <= most}
