"""Solutions that share nothing with kanphys: finite volumes in one coordinate, and scikit-fem on boxes."""

from functools import partial
from itertools import pairwise

import numpy as np
import skfem
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator
from skfem.helpers import dot, grad


def finite_volumes(x, stops, start, capacity, conductivity, left, right, source=lambda x, t: 0.0, rows=60):
    """u(x, t) on the nodes `x`, by the method of lines. `left` and `right` give the inflow from u and t."""
    middles, widths = (x[1:] + x[:-1]) / 2, np.diff(x)

    def halves(values):
        return np.append(values[0] * widths / 2, 0) + np.append(0, values[1] * widths / 2)

    def rate(t, u):
        flux = -conductivity(middles, (u[1:] + u[:-1]) / 2) * np.diff(u) / widths
        gain = -np.diff(flux, prepend=left(u[0], t), append=-right(u[-1], t)) + halves([source(middles, t)] * 2)
        return gain / halves([capacity(middles, u[:-1]), capacity(middles, u[1:])])

    pattern = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(len(x), len(x)))
    times, states = [stops[0]], [start(x)]
    for span in pairwise(stops):
        moments = span[0] + np.diff(span) * np.linspace(0, 1, rows + 1)[1:-1] ** 2
        run = solve_ivp(rate, span, states[-1], "BDF", [*moments, span[1]], jac_sparsity=pattern, rtol=1e-6, atol=1e-7)
        times, states = [*times, *run.t], [*states, *run.y.T]
    return RegularGridInterpolator((x, times), np.transpose(states))


def graded(faces, count):
    """`count` intervals between each two faces, closing in on both."""
    shares = np.linspace(0, 1, count + 1)
    shares = shares**2.5 / (shares**2.5 + (1 - shares) ** 2.5)
    return np.unique([low * (1 - shares) + high * shares for low, high in pairwise(sorted(set(faces)))])


def finite_elements(regions, surfaces, count, quadratic=False):
    """The nodes, their temperatures and each surface's inflow. Regions are (box, k), surfaces (test, air, R)."""
    dimensions = len(regions[0][0])
    lines = [graded([end for box, _ in regions for end in box[axis]], count) for axis in range(dimensions)]
    mesh = (skfem.MeshTri if dimensions == 2 else skfem.MeshHex).init_tensor(*lines)

    def conductivity(x):
        k = np.zeros(x.shape[1:])
        for box, value in regions:
            k[np.all([(low < at) & (at < high) for at, (low, high) in zip(x, box, strict=True)], axis=0)] = value
        return k

    if len(empty := np.flatnonzero(conductivity(mesh.p[:, mesh.t].mean(axis=1)) == 0)):
        mesh = mesh.remove_elements(empty)
    element = (skfem.ElementTriP2 if dimensions == 2 else skfem.ElementHex2)() if quadratic else mesh.elem()
    basis = skfem.Basis(mesh, element, intorder=4 if quadratic else 2)
    if dimensions == 3:
        # Its default is below the rounding error of thin hexahedra, and it then finds no points on their faces.
        basis.mapping.invF = partial(basis.mapping.invF, newton_tol=1e-6)
    k = conductivity(np.asarray(basis.global_coordinates()))
    matrix = skfem.BilinearForm(lambda u, v, _: k * dot(grad(u), grad(v))).assemble(basis)
    masses = [
        skfem.BilinearForm(lambda u, v, _: u * v).assemble(basis.boundary(mesh.facets_satisfying(test, True))) / r
        for test, _, r in surfaces
    ]
    airs = [np.full(basis.N, float(air)) for _, air, _ in surfaces]
    load = sum(mass @ air for mass, air in zip(masses, airs, strict=True))
    temperatures = skfem.solve(matrix + sum(masses), load, permc_spec="MMD_AT_PLUS_A")
    flows = [(mass @ (air - temperatures)).sum() for mass, air in zip(masses, airs, strict=True)]
    return basis.doflocs.T, temperatures, flows
