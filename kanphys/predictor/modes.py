"""The shapes that a group of edges can take together, from the smoothest to the roughest.

They are the eigenfunctions of the edges' prior over the rows. A few hundred of them stand for thousands of knots, and
a smoothness penalty is diagonal in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from kanphys.arrays import Array
from kanphys.predictor.wide_limit import covariance

SKETCHED, MOST_MODES, FAINTEST, STRAIGHTNESS = 480, 400, 1e-9, 3.0


@dataclass(frozen=True)
class Modes:
    """Each mode has a mean square of 1 over the rows learned so far."""

    shapes: Array
    """`[knots, modes]`: each mode's values at the knots."""
    reader: Array
    """`[knots, modes]`: values at the knots, times this, are the modes' weights."""
    strength: Array
    """The prior variance of each mode, before the smoothness is chosen."""


def prior_root(knots: Array, places: Array, rounding: float) -> Array:
    """A square root of one edge's prior covariance: a straight line, plus a curve over the knots' `places`."""
    span = (knots[-1] - knots[0]) or 1.0
    line = (knots - knots.mean()) / span
    curve = covariance(np.subtract.outer(places, places), rounding)
    values, vectors = linalg.eigh(curve + STRAIGHTNESS * np.outer(line, line))
    return vectors * np.sqrt(np.maximum(values, 0))


def modes_of(
    splines: sparse.csr_array, roots: Sequence[Array], earlier: Array, rows: int, most: int = MOST_MODES
) -> tuple[Modes, Array]:
    """The `most` strongest modes of edges with the prior `roots` over `rows` rows in all, and their values.

    `splines` `[rows, knots]` holds the new rows, in random order. `earlier` `[any, knots]` stands for the others: its
    Gram matrix is theirs.
    """
    count = splines.shape[0]
    # Random sums of rows span the strongest modes, at a fraction of the cost of all (Clarkson and Woodruff, 2013).
    signs = np.random.default_rng(0).normal(size=count)
    sums = sparse.csr_array((signs, (np.arange(count) % SKETCHED, np.arange(count)))) @ splines
    sketch = _times([root.T for root in roots], np.vstack([earlier, sums.toarray()]).T)
    space = _times(roots, linalg.qr(sketch, mode="economic", overwrite_a=True, check_finite=False)[0])
    new, old = splines @ space, earlier @ space
    strength, vectors = linalg.eigh((new.T @ new + old.T @ old) / rows, driver="evd", check_finite=False)
    kept = np.flatnonzero(strength > FAINTEST * strength[-1])[::-1][:most]
    mix = vectors[:, kept] / np.sqrt(strength[kept])
    values = new.astype(np.float32) @ mix.astype(np.float32)
    reader = (splines.T.astype(np.float32) @ values + earlier.T @ (old @ mix)) / rows
    return Modes(space @ mix, reader, strength[kept]), values


def _times(blocks: Sequence[Array], matrix: Array) -> Array:
    """The block-diagonal matrix of `blocks`, times `matrix`."""
    parts = np.split(matrix, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
    return np.vstack([block @ part for block, part in zip(blocks, parts, strict=True)])
