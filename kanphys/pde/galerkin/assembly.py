"""The weak form on products of splines: its residual, its Jacobian, and their banded solution.

The quadrature is a product of one-dimensional rules, so every integral is a few small matrix products, one along each
coordinate (sum factorisation).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, get_lapack_funcs

from kanphys.arrays import Array, Indices, Mask
from kanphys.pde.galerkin.knots import Matrix, Mesh, along, basis, spread
from kanphys.pde.galerkin.weak_form import Integral, WeakForm
from kanphys.pde.problem import REGION

Solve = Callable[[np.ndarray], np.ndarray]
CACHED_RULES = 200
gauss_rule = cache(np.polynomial.legendre.leggauss)


class Rule:
    """Quadrature `points` along one coordinate, the `splines` that are alive there, and the `cells` they lie in."""

    def __init__(self, knots: Array, degree: int, points: Array, weights: Array, cells: Indices, side: str) -> None:
        first, *self.local = basis(knots, degree, points, side)
        self.points, self.weights, self.cells, self.degree = points, weights, cells, degree
        self.splines = slice(first[0], first[-1] + degree + 1)
        self.first, self.count = first - first[0], first[-1] - first[0] + degree + 1
        self.trial = [spread(self.first, values, self.count) for values in self.local]
        self.test = [spread(self.first, values * weights[:, None], self.count).T for values in self.local]
        self.pairs = cache(self._pairs)

    def _pairs(self, test: bool, trial: bool) -> Matrix:
        """From a coefficient at the points to its integrals with each spline and each of that one's neighbours."""
        alive, width = np.arange(self.degree + 1), 2 * self.degree + 1
        rows = (self.first[:, None, None] + alive[:, None]) * width + alive - alive[:, None] + self.degree
        values = self.weights[:, None, None] * self.local[test][:, :, None] * self.local[trial][:, None, :]
        starts = len(alive) ** 2 * np.arange(len(self.points) + 1)
        return sparse.csc_array((values.ravel(), rows.ravel(), starts), shape=(self.count * width, len(self.points)))


def band_shape(form: WeakForm, meshes: Sequence[Mesh]) -> tuple[int, int]:
    """At most how many weights there are on `meshes`, and about the half width of their matrix's band."""
    sizes = sorted(mesh.size for mesh in meshes)
    fields, periodic = len(form.symbols.unknowns), any(axis.periodic for axis in form.problem.axes)
    return fields * prod(sizes), fields * (1 + periodic) * prod(sizes[:-1]) * max((m.degree for m in meshes), default=0)


class Space:
    """The products of the splines on `meshes` that reach into the domain, numbered so that the band is narrow."""

    def __init__(self, form: WeakForm, meshes: Sequence[Mesh]) -> None:
        self.form, self.meshes = form, meshes
        self.shape = (len(form.symbols.unknowns), *(mesh.size for mesh in meshes))
        self._rules: dict[tuple[int, tuple[int, int] | None, bytes], Rule] = {}
        alive = (form.regions >= 0).astype(float)
        keys = np.arange(self.shape[0]).reshape(-1, *[1] * len(meshes))
        stride = self.shape[0]
        for axis, mesh in sorted(enumerate(meshes), key=lambda pair: pair[1].size):
            cuts, places = form.cuts[axis], np.arange(mesh.size)
            starts, ends = mesh.knots[: mesh.size, None], mesh.knots[mesh.degree + 1 :, None]
            alive = along((starts < cuts[1:]) & (ends > cuts[:-1]), alive, axis)
            if form.problem.axes[form.space[axis]].periodic:
                # The last spline is the first, and counting inwards from both ends keeps neighbours close.
                places = np.minimum(2 * places, (2 * places[::-1] - 1).clip(0))
            keys = keys + stride * places.reshape(-1, *[1] * (len(meshes) - axis - 1))
            stride *= mesh.size
        alive = np.broadcast_to(alive > 0, self.shape)
        distinct, numbers = np.unique(keys[alive], return_inverse=True)
        self.size = len(distinct)
        self.index = np.full(self.shape, self.size)
        self.index[alive] = numbers
        self.fields = distinct % self.shape[0]

    def unpack(self, vectors: Array) -> Array:
        """From `[batch, size]` to weights `[batch, fields, *splines]`, which are zero outside the domain."""
        return np.concatenate([vectors, np.zeros((len(vectors), 1))], axis=1)[:, self.index]

    def pack(self, tensors: Array) -> Array:
        """The transpose of `unpack`."""
        index = self.index.ravel()
        return np.array([np.bincount(index, tensor.ravel(), self.size + 1)[:-1] for tensor in tensors])

    def rule(self, axis: int, at: tuple[int, int] | None, cuts: Array) -> Rule:
        """Gauss points along a coordinate, or the one point `at` a cut. The faces have moved to `cuts`."""
        moved = cuts is not self.form.cuts[axis]
        if (key := (axis, at, cuts.tobytes())) in self._rules:
            return self._rules[key]
        if len(self._rules) > CACHED_RULES:
            self._rules.clear()
        mesh = self.meshes[axis]
        knots = np.interp(mesh.knots, self.form.cuts[axis], cuts) if moved else mesh.knots
        if at:
            side = "left" if at[1] > 0 else "right"
            rule = Rule(knots, mesh.degree, cuts[[at[0]]], np.ones(1), np.zeros(1, dtype=int), side)
        else:
            edges, (nodes, weights) = np.unique(knots), gauss_rule(mesh.degree + 1)
            half = np.diff(edges)[:, None] / 2
            points = (edges[:-1, None] + half * (1 + nodes)).ravel()
            cells = (np.searchsorted(cuts, points) - 1).clip(0, len(cuts) - 2)
            rule = Rule(knots, mesh.degree, points, (half * weights).ravel(), cells, "right")
        return self._rules.setdefault(key, rule)

    @cached_property
    def pattern(self) -> tuple[Mask, np.ndarray, np.ndarray]:
        """Which entries of a stencil `[fields, fields, splines × neighbours, ...]` exist, with their places."""
        rows, columns = self.index[:, None].astype(np.int32), self.index[None].astype(np.int32)
        for axis, mesh in enumerate(self.meshes, start=2):
            neighbours = (np.arange(mesh.size)[:, None] + np.arange(-mesh.degree, mesh.degree + 1)).ravel()
            rows = rows.repeat(2 * mesh.degree + 1, axis)
            padded = np.insert(columns, mesh.size, self.size, axis=axis)
            columns = padded.take(np.where(neighbours < 0, mesh.size, neighbours.clip(max=mesh.size)), axis)
        rows, columns = np.broadcast_arrays(rows, columns)
        exists = (rows < self.size) & (columns < self.size)
        return exists, rows[exists], columns[exists]

    @cached_property
    def bandwidth(self) -> int:
        return int((self.pattern[1] - self.pattern[2]).max())

    @cached_property
    def _lower(self) -> tuple[Indices, Indices]:
        _, rows, columns = self.pattern
        kept = np.flatnonzero(rows >= columns)
        return kept, columns[kept].astype(np.int64) * self.bandwidth + rows[kept]

    def matrix(self, entries: Array) -> Matrix:
        matrix = sparse.csr_array((entries, self.pattern[1:]), shape=(self.size, self.size))
        return matrix.toarray() if self.size < 200 else matrix

    def factor(self, entries: np.ndarray, symmetric: bool) -> Solve:
        """The solver for a matrix: Cholesky's if it is positive definite, and otherwise LU with scaled rows."""
        (_, rows, columns), size, width = self.pattern, self.size, self.bandwidth
        if symmetric and entries.dtype == float:
            band = np.bincount(self._lower[1], entries[self._lower[0]], size * (width + 1)).reshape(size, -1).T
            pbtrf, pbtrs = get_lapack_funcs(("pbtrf", "pbtrs"), (band,))
            root, failed = pbtrf(band, lower=True, overwrite_ab=True)
            if not failed:
                return lambda right: pbtrs(root, right, lower=True)[0]
        norms = np.bincount(rows, np.abs(entries), size)
        if not (np.isfinite(norms).all() and norms.all()):
            raise LinAlgError
        band = np.zeros(size * (3 * width + 1), dtype=entries.dtype)
        np.add.at(band, columns.astype(np.int64) * 3 * width + 2 * width + rows, entries / norms[rows])
        gbtrf, gbtrs = get_lapack_funcs(("gbtrf", "gbtrs"), (band,))
        factors, pivots, failed = gbtrf(band.reshape(size, -1).T, width, width, overwrite_ab=True)
        if failed:
            raise LinAlgError
        return lambda right: gbtrs(factors, width, width, right / norms, pivots)[0]


def moved_cuts(form: WeakForm, parameters: Mapping[str, Any]) -> list[Array]:
    """Where the faces are at these values of the parameters."""
    moved = list(form.cuts)
    for axis, index in enumerate(form.space):
        if formulas := form.problem.moving.get(index):
            places = [
                form.problem.evaluate(formulas[cut], parameters) if cut in formulas else cut for cut in moved[axis]
            ]
            moved[axis] = np.array(places)
    return moved


class Quadrature:
    """One integral on a space. Weights and rates come as `[batch, fields, *splines]`, with one time for each."""

    def __init__(
        self, space: Space, integral: Integral, cuts: Sequence[Array], parameters: Mapping[str, float]
    ) -> None:
        form, self.integral = space.form, integral
        self.rules = [space.rule(axis, integral.at.get(axis), places) for axis, places in enumerate(cuts)]
        self.cells, points = np.ix_(*[rule.cells for rule in self.rules]), np.ix_(*[rule.points for rule in self.rules])
        self.grid = [len(rule.points) for rule in self.rules]
        self.window = (slice(None), *(rule.splines for rule in self.rules))
        self.time = "" if form.time is None else form.problem.axes[form.time].name
        fixed = {form.problem.axes[index].name: values for index, values in zip(form.space, points, strict=True)}
        self.bound = cache(
            lambda name: integral.programs[name].bind({**fixed, **parameters, REGION: integral.regions[self.cells]})
        )

    @cached_property
    def mask(self) -> Mask | None:
        return None if self.integral.cells.all() else self.integral.cells[self.cells]

    def add_residual(self, total: Array, times: Array, weights: Array | None, rates: Array | None) -> None:
        """Add the integral with each test function to `total`. Without `weights` the fields are zero."""
        name, tests = ("loads", self.integral.loads) if weights is None else ("terms", self.integral.terms)
        for (equation, axis), values in zip(tests, self._values(name, times, weights, rates), strict=True):
            total[:, equation][self.window] += self.tested(values, axis)

    def tested(self, values: Array, derivative: int | None = None) -> Array:
        for axis, rule in enumerate(self.rules):
            values = along(rule.test[axis == derivative], values, axis + 1)
        return values

    def add_jacobian(self, stencils: Array, time: Array, weights: Array | None, rates: Array | None) -> None:
        """Add to `stencils` the derivatives by the weights and, second, by their rates."""
        places: list[Any] = [
            slice(r.splines.start * (2 * r.degree + 1), r.splines.stop * (2 * r.degree + 1)) for r in self.rules
        ]
        partials = zip(self.integral.partials, self._values("partials", time, weights, rates), strict=True)
        for ((equation, test), jet), values in partials:
            values = values[0]
            for axis, rule in reversed(list(enumerate(self.rules))):
                values = along(rule.pairs(axis == test, axis == jet.axis), values, axis)
            stencils[int(jet.rate), equation, jet.field, *places] += values

    def on_grid(self, values: Any, batch: int) -> Array:
        full = np.empty((batch, *self.grid))
        full[...] = values if self.mask is None else np.where(self.mask, values, 0)
        return full

    def _values(self, name: str, times: Array, weights: Array | None, rates: Array | None) -> list[Array]:
        known = {self.time: times.reshape(-1, *[1] * len(self.rules))}
        for symbol, jet in self.integral.inputs.items() if weights is not None and rates is not None else ():
            values = (rates if jet.rate else weights)[:, jet.field][self.window]  # type: ignore[index]
            for axis, rule in enumerate(self.rules):
                values = along(rule.trial[axis == jet.axis], values, axis + 1)
            known[symbol] = values
        return [self.on_grid(values, len(times)) for values in self.bound(name)(known)]


class System:
    """The equations R(t, weights, rates) = 0 that some integrals give. Vectors come as `[batch, size]`."""

    def __init__(self, space: Space, integrals: Sequence[Integral], parameters: Mapping[str, float]) -> None:
        self.space, cuts = space, moved_cuts(space.form, parameters)
        if any((np.diff(places) <= 0).any() for places in cuts):
            raise LinAlgError
        self.parts = [Quadrature(space, integral, cuts, parameters) for integral in integrals]
        # Seconds for one residual, which the budget counts in place of the clock.
        self.cost = sum(
            (len(part.integral.programs["terms"].operations) + 25 * len(part.integral.terms) * len(cuts) + 15)
            * (6e-7 + 8e-10 * prod(part.grid))
            for part in self.parts
        )

    @np.errstate(all="ignore")
    def residual(self, times: Array, weights: Array | None = None, rates: Array | None = None) -> Array:
        """Without `weights`, that of fields which are zero."""
        tensors, total = self._unpacked(weights, rates), np.zeros((len(times), *self.space.shape))
        for part in self.parts:
            if weights is not None or part.integral.loads:
                part.add_residual(total, times, *tensors)
        return self.space.pack(total)

    @np.errstate(all="ignore")
    def jacobian(self, time: float, weights: Array | None = None, rates: Array | None = None) -> Array:
        """The entries of the stiffness matrix and, in time, of the mass matrix. Linear equations need no `weights`."""
        exists, tensors = self.space.pattern[0], self._unpacked(weights, rates)
        in_time = any(jet.rate for part in self.parts for _, jet in part.integral.partials)
        stencils = np.zeros((1 + in_time, *exists.shape))
        for part in self.parts:
            part.add_jacobian(stencils, np.array([time]), *tensors)
        return np.array([stencil[exists] for stencil in stencils])

    @cached_property
    def areas(self) -> list[Array]:
        """For each integral that fixes values, the integral of each test function over its cells."""
        areas = []
        for part in self.parts:
            areas.append(area := np.zeros(self.space.shape))
            for equation in part.integral.names if part.integral.fix else ():
                area[equation : equation + 1][part.window] = part.tested(part.on_grid(1.0, 1))
        return areas

    @np.errstate(all="ignore")
    def face_inflows(self, faces: Sequence[int], times: Array, weights: Array, rates: Array) -> list[Array]:
        """The flow into the domain through some parts, with each test function, as `[batch, fields, *splines]`.

        Where values are fixed it is the reaction, which converges as fast as the energy and conserves it exactly.
        """
        tensors, shape = self._unpacked(weights, rates), (len(times), *self.space.shape)
        reaction, flows = np.zeros(shape), []
        held = [face for face in faces if self.parts[face].integral.fix and not self.space.form.separable]
        for part in self.parts if held else ():
            if not part.integral.fix:
                part.add_residual(reaction, times, *tensors)
        for face in faces:
            if face in held:
                flows.append(reaction * np.nan_to_num(self.areas[face] / sum(self.areas)))
            else:
                self.parts[face].add_residual(outflow := np.zeros(shape), times, *tensors)
                flows.append(-outflow)
        return flows

    def inflows(self, times: Array, weights: Array, rates: Array) -> dict[str, Array]:
        """The same for each named condition, as `[batch, *splines]`."""
        faces, flows = [i for i, part in enumerate(self.parts) if any(part.integral.names.values())], dict[str, Array]()
        for face, inflow in zip(faces, self.face_inflows(faces, times, weights, rates), strict=True):
            for equation, name in self.parts[face].integral.names.items():
                flows[name] = flows.get(name, 0) + inflow[:, equation]
        return {name: flow for name, flow in flows.items() if name}

    def _unpacked(self, weights: Array | None, rates: Array | None) -> tuple[Array | None, Array | None]:
        if weights is None:
            return None, None
        return self.space.unpack(weights), self.space.unpack(np.zeros_like(weights) if rates is None else rates)
