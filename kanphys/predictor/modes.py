"""The Karhunen-Loève modes of a group of edges, or of a drift: their shapes from the smoothest to the roughest.

They are the eigenfunctions of the prior over the rows. A few hundred of them stand for thousands of knots, and a
smoothness penalty is diagonal in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, sparse

from kanphys.arrays import Array, Indices, Mask
from kanphys.predictor.inner_layer import covariance
from kanphys.predictor.network import splines, spread_knots

if TYPE_CHECKING:
    from kanphys.tables.prepare import Dataset

# Solving a factor costs the cube of its modes. The sketch has a fifth more rows, so that it finds the last ones too.
MOST_MODES, SKETCH_ROWS = 400, 480
# A mode with a smaller share of the largest eigenvalue is rounding error.
LEAST_EIGENVALUE = 1e-9
# The prior variance of an edge's straight part, beside 1 for its curve: with few rows, an edge is nearly a line.
LINE_VARIANCE = 3.0
# The drift's knots, and how many of its correlation times the record spans. A faster drift would take the inputs' part.
DRIFT_KNOTS, DRIFT_LENGTHS = 320, 30


@dataclass(frozen=True)
class Modes:
    """Each mode has a mean square of 1 over the rows learned so far."""

    shapes: Array
    """`[knots, modes]`: each mode's values at the knots."""
    projector: Array
    """`[knots, modes]`: values at the knots, times this, are the modes' weights."""
    eigenvalues: Array
    """The prior variance of each mode, before the smoothness is chosen."""


def prior_root(knots: Array, places: Array, rounding: float) -> Array:
    """A square root of one edge's prior covariance: a straight line, plus a curve over the knots' `places`."""
    span = (knots[-1] - knots[0]) or 1.0
    line = (knots - knots.mean()) / span
    curve = covariance(np.subtract.outer(places, places), rounding)
    values, vectors = linalg.eigh(curve + LINE_VARIANCE * np.outer(line, line))
    return vectors * np.sqrt(np.maximum(values, 0))


def modes_of(
    basis: sparse.csr_array, roots: Sequence[Array], earlier: Array, rows: int, most: int = MOST_MODES
) -> tuple[Modes, Array]:
    """The `most` strongest modes of edges with the prior `roots` over `rows` rows in all, and their values.

    `basis` `[rows, knots]` holds the new rows, in random order. `earlier` `[any, knots]` stands for the others: its
    Gram matrix is theirs.
    """
    count = basis.shape[0]
    # Random sums of rows span the strongest modes, at a fraction of the cost of all (Clarkson and Woodruff, 2013).
    signs = np.random.default_rng(0).normal(size=count)
    sums = sparse.csr_array((signs, (np.arange(count) % SKETCH_ROWS, np.arange(count)))) @ basis
    sketch = _times([root.T for root in roots], np.vstack([earlier, sums.toarray()]).T)
    space = _times(roots, linalg.qr(sketch, mode="economic", overwrite_a=True, check_finite=False)[0])
    new, old = basis @ space, earlier @ space
    eigenvalues, vectors = linalg.eigh((new.T @ new + old.T @ old) / rows, driver="evd", check_finite=False)
    kept = np.flatnonzero(eigenvalues > LEAST_EIGENVALUE * eigenvalues[-1])[::-1][:most]
    mix = vectors[:, kept] / np.sqrt(eigenvalues[kept])
    values = new.astype(np.float32) @ mix.astype(np.float32)
    projector = (basis.T.astype(np.float32) @ values + earlier.T @ (old @ mix)) / rows
    return Modes(space @ mix, projector, eigenvalues[kept]), values


def _times(blocks: Sequence[Array], matrix: Array) -> Array:
    """The block-diagonal matrix of `blocks`, times `matrix`."""
    parts = np.split(matrix, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
    return np.vstack([block @ part for block, part in zip(blocks, parts, strict=True)])


@dataclass(frozen=True)
class Drift:
    """What rows share because they lie close in time, or in one group: a random effect.

    It is learned beside the inputs' effects, so that they do not take the credit for it, and is left out of
    predictions. `places` holds each row's time or, if not `ordered`, the number of its group.
    """

    places: Array
    ordered: bool = True

    def take(self, rows: Indices | Mask) -> "Drift":
        return Drift(self.places[rows], self.ordered)

    def separations(self) -> Array:
        """How far each two rows lie apart, as a share of the whole time. Different groups lie all of it apart."""
        distance = np.abs(np.subtract.outer(self.places, self.places))
        return distance / (distance.max() or 1.0) if self.ordered else np.sign(distance)

    def modes(self) -> tuple[Modes, Array]:
        """The shapes that the drift can take, and their values at the rows."""
        places = self.places if self.ordered else self.places % DRIFT_KNOTS
        knots = spread_knots(places, DRIFT_KNOTS)
        root = prior_root(knots, np.linspace(0, DRIFT_LENGTHS, len(knots)), 0) if self.ordered else np.eye(len(knots))
        return modes_of(splines(places[:, None], [knots]), [root], np.zeros((0, len(knots))), len(places))


def drift_of(dataset: "Dataset", split: str) -> Drift | None:
    """The drift of all rows, if this method of `split` holds out other times or groups than it trains on."""
    if split == "group" and dataset.groups is not None:
        return Drift(dataset.groups, ordered=False)
    if split == "time":
        return Drift(dataset.timeline.times if dataset.timeline else np.arange(dataset.rows, dtype=float))
    return None
