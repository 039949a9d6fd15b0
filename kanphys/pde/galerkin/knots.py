"""B-splines along one coordinate: their knots, values and derivatives (de Boor, A Practical Guide to Splines, 1978)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kanphys.arrays import Array, Indices, Mask

Matrix: TypeAlias = Array | sparse.csr_array
DENSE = 40_000
"""Up to this many entries a dense product is quicker than a sparse one."""


def basis(knots: Array, degree: int, at: Array, side: str = "right") -> tuple[Indices, Array, Array]:
    """The first spline that is alive at each point, and the values and derivatives `[points, degree + 1]` from it on.

    On a knot they are those of the interval on that `side`.
    """
    span = (np.searchsorted(knots, at, side) - 1).clip(degree, len(knots) - degree - 2)  # type: ignore[call-overload]
    values, derivatives = np.ones((len(at), 1)), np.zeros((len(at), 1))
    for order in range(1, degree + 1):
        lower = span[:, None] + np.arange(1 - order, 1)
        left, right = knots[lower], knots[lower + order]
        shares = values / (right - left)
        values, derivatives = np.zeros((2, len(at), order + 1))
        values[:, 1:] = shares * (at[:, None] - left)
        values[:, :-1] += shares * (right - at[:, None])
        derivatives[:, 1:] = order * shares
        derivatives[:, :-1] -= order * shares
    return span - degree, values, derivatives


def spread(first: Indices, values: Array, columns: int) -> Matrix:
    """The matrix `[points, columns]` whose rows hold `values` from column `first` on."""
    rows, width = values.shape
    places = first[:, None] + np.arange(width)
    if rows * columns > DENSE:
        return sparse.csr_array((values.ravel(), places.ravel(), width * np.arange(rows + 1)), shape=(rows, columns))
    matrix = np.zeros((rows, columns))
    matrix[np.arange(rows)[:, None], places] = values
    return matrix


def design(knots: Array, degree: int, at: Array) -> Matrix:
    """Every spline's value at each point."""
    first, values, _ = basis(knots, degree, at)
    return spread(first, values, len(knots) - degree - 1)


def along(matrix: Matrix, tensor: Array, axis: int) -> Array:
    """`matrix` applied to one axis of `tensor`."""
    front = tensor.swapaxes(0, axis)
    product: Array = matrix @ front.reshape(len(front), -1)
    return product.reshape(-1, *front.shape[1:]).swapaxes(0, axis)


@dataclass(frozen=True)
class Mesh:
    """Splines of `degree` on the intervals between `points`. They may have a kink at `breaks`.

    Intervals shrink faster towards `sharp` points, where the solution may be singular.
    """

    points: Array
    breaks: Array
    sharp: Array
    degree: int

    @cached_property
    def knots(self) -> Array:
        repeats = np.where(np.isin(self.points, self.breaks), self.degree, 1)
        repeats[[0, -1]] = self.degree + 1
        return np.repeat(self.points, repeats)

    @property
    def size(self) -> int:
        """The number of splines."""
        return len(self.knots) - self.degree - 1

    @property
    def greville(self) -> Array:
        """Where each spline has its weight: the mean of its inner knots."""
        return np.convolve(self.knots[1:-1], np.full(self.degree, 1 / self.degree), "valid")

    @property
    def widths(self) -> Array:
        return np.diff(self.points)

    @property
    def beside_sharp(self) -> Mask:
        return np.isin(self.points[1:], self.sharp) | np.isin(self.points[:-1], self.sharp)

    def split(self, marked: Mask | None = None) -> "Mesh":
        """The mesh with the `marked` intervals, or all, halved in the root of the distance to a sharp point."""
        low, high = self.points[:-1], self.points[1:]
        middles = (low + high) / 2
        if len(self.sharp):
            nearest = self.sharp[np.abs(middles[:, None] - self.sharp).argmin(axis=1)]
            distance = ((np.sqrt(np.abs(low - nearest)) + np.sqrt(np.abs(high - nearest))) / 2) ** 2
            between = np.isin(low, self.sharp) & np.isin(high, self.sharp)
            middles = np.where(between, middles, nearest + np.sign(middles - nearest) * distance)
        wide = high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high))
        return replace(self, points=np.union1d(self.points, middles[wide if marked is None else wide & marked]))

    def interpolation(self, source: "Mesh") -> Array:
        """From weights on another mesh to those of the spline on this one that agrees at Greville's points."""
        if source is self:
            return np.eye(self.size)
        own, other = (design(mesh.knots, mesh.degree, self.greville) for mesh in (self, source))
        other = other if isinstance(other, np.ndarray) else other.toarray()
        return np.linalg.solve(own, other) if isinstance(own, np.ndarray) else sparse.linalg.spsolve(own, other)
