"""The figures of a thermal bridge, after ISO 10211: the coupling coefficient, f_Rsi, ψ or χ, and flow lines."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from kanphys.arrays import Array
from kanphys.pde.calculus import ZERO, derivative
from kanphys.pde.galerkin.knots import along, design
from kanphys.pde.galerkin.stepping import Discrete
from kanphys.pde.galerkin.weak_form import Integral, Jet, WeakForm
from kanphys.pde.problem import REGION, TIME_NAMES, Problem
from kanphys.pde.scan import Features
from kanphys.pde.solution import Bridge

VALUE = ((0, None), Jet(0, False, None))
"""The key of a term's derivative by the temperature itself."""


@dataclass(frozen=True)
class Surface:
    """A face that meets `air` through a surface `resistance`. `part` is its place among the integrals."""

    part: int
    face: Integral
    air: float
    resistance: float


def bridge_figures(solution: Discrete) -> Bridge | None:
    """The figures, if the problem is steady conduction through regions between two constant temperatures."""
    form = solution.system.space.form
    problem, volume = form.problem, form.integrals[0]
    steady = form.time is None and all(axis.finite and axis.name not in TIME_NAMES for axis in problem.axes)
    conduction = form.linear and form.symmetric and not volume.loads and VALUE not in volume.partials
    if not (problem.regions and steady and conduction and len(problem.unknowns) == 1):
        return None
    surfaces = _surfaces(form)
    if len(airs := sorted({surface.air for surface in surfaces})) != 2:
        return None
    outside, inside = airs
    warm = [surface for surface in surfaces if surface.air == inside]
    flows = solution.system.face_inflows([s.part for s in warm], solution.times, solution.weights, 0 * solution.weights)
    coupling = sum(float(flow.sum()) for flow in flows) / (inside - outside)
    lowest, place = min(_coldest(solution, surface.face) for surface in warm)
    plain = {axis: found for axis in range(len(form.space)) if (found := _plain_wall(form, surfaces, axis, airs))}
    external, internal = (coupling - sum(u * areas[side] for u, areas in plain.values()) for side in (0, 1))
    excess = {2: {"psi": external, "psi_internal": internal}, 3: {"chi": external}}.get(len(form.space), {})
    names = problem.symbols.coordinates
    # Where walls meet in three coordinates, χ would have to leave out the ψ of their edges, so there is none.
    return Bridge(
        inside=inside,
        outside=outside,
        coupling=coupling,
        lowest_surface_temperature=lowest,
        lowest_at=dict(zip(names, place, strict=True)),
        f_rsi=(lowest - outside) / (inside - outside),
        u_plain={names[axis]: u for axis, (u, _) in plain.items()},
        **(excess if 0 < len(plain) <= 4 - len(form.space) else {}),
    )


def _surfaces(form: WeakForm) -> list[Surface]:
    """The faces that are not insulated, or none if any has something other than a constant environment."""
    surfaces = []
    for part, face in enumerate(form.faces, start=1):
        nodes = (face.partials.get(VALUE, ZERO), face.loads.get((0, None), ZERO))
        coefficient, load = (form.by_cell(node, face) for node in nodes)
        if coefficient is None or load is None or len(face.at) > 1:
            return []
        coefficient, load = coefficient[face.cells], load[face.cells]
        if coefficient.any() or load.any():
            if (
                coefficient.min() <= 0
                or np.ptp(coefficient) > 1e-9 * coefficient[0]
                or np.ptp(load) > 1e-9 * abs(load[0])
            ):
                return []
            air = float(f"{-load[0] / coefficient[0]:.10g}") + 0.0
            surfaces.append(Surface(part, face, air, 0.0 if face.fix else 1 / float(coefficient[0])))
    return surfaces


def _coldest(solution: Discrete, face: Integral) -> tuple[float, list[float]]:
    """The lowest temperature on a face, and where it is."""
    space, lines, cells = solution.system.space, [], []
    values = solution.at(solution.times)[0, 0]
    for axis, (mesh, cuts) in enumerate(zip(space.meshes, space.form.cuts, strict=True)):
        line = (mesh.points[:-1, None] + mesh.widths[:, None] * np.linspace(0, 1, 5)).ravel()
        cell = np.repeat(np.searchsorted(cuts, mesh.points[:-1] + mesh.widths / 2) - 1, 5)
        lines.append(cuts[[face.at[axis][0]]] if axis in face.at else line)
        cells.append(np.zeros(1, dtype=int) if axis in face.at else cell)
        values = along(design(mesh.knots, mesh.degree, lines[-1]), values, axis)
    values = np.where(face.cells[np.ix_(*cells)], values, np.inf)
    place = np.unravel_index(values.argmin(), values.shape)
    return float(values.min()), [float(line[index]) for line, index in zip(lines, place, strict=True)]


def _plain_wall(form: WeakForm, surfaces: list[Surface], axis: int, airs: list[float]) -> tuple[float, Array] | None:
    """The U-value that most of the sections along `axis` have, and the outer and inner areas that face that way."""
    volume, widths = form.integrals[0], [np.diff(cuts) for cuts in form.cuts]
    conductivity = form.by_cell(volume.partials.get(((0, axis), Jet(0, False, axis)), ZERO), volume)
    if conductivity is None:
        return None
    areas = reduce(np.multiply.outer, widths[:axis] + widths[axis + 1 :], np.ones(()))
    ends, covered = defaultdict(list), np.zeros((2, *areas.shape), dtype=bool)
    for surface in surfaces:
        if axis in surface.face.at:
            cells = surface.face.cells.squeeze(axis)
            covered[airs.index(surface.air)] |= cells
            for column in map(tuple, np.argwhere(cells)):
                ends[column].append((surface.face.at[axis][0], surface))
    sections: dict[float, float] = defaultdict(float)
    for column, found in ends.items():
        if len(found) == 2 and found[0][1].air != found[1][1].air:
            layers = slice(*sorted(cut for cut, _ in found))
            through = (*column[:axis], layers, *column[axis:])
            if volume.cells[through].all():
                resistance = (widths[axis][layers] / conductivity[through]).sum() + sum(s.resistance for _, s in found)
                sections[float(f"{1 / resistance:.12g}")] += float(areas[column])
    usual = max(sections, key=sections.__getitem__, default=0.0)
    if not usual or sections[usual] <= 0.6 * sum(sections.values()):
        return None
    return usual, np.array([(areas * side).sum() for side in covered])


def stream_function(problem: Problem, lines: list[Array], values: Array, regions: Array) -> Array | None:
    """The function on a plane grid whose level lines are flow lines, if the flux has no sources.

    It is the least-squares solution of dΨ = Q_x dy - Q_y dx along the sides of the cells, of which `regions` has the
    materials and `values` the corners.
    """
    form = WeakForm(problem, [Features() for _ in lines])
    if len(problem.unknowns) > 1 or form.time is not None or (0, None) in form.integrals[0].terms:
        return None
    first, second = np.nonzero(regions >= 0)
    corners = np.ravel_multi_index((first + np.c_[[0, 1, 0, 1]], second + np.c_[[0, 0, 1, 1]]), values.shape)
    at, dx, dy = values.ravel()[corners], np.diff(lines[0])[first], np.diff(lines[1])[second]
    state = (
        lines[0][first] + dx / 2,
        lines[1][second] + dy / 2,
        at.mean(0),
        [-1, 1, -1, 1] @ at / (2 * dx),
        [-1, -1, 1, 1] @ at / (2 * dy),
    )
    names = [*problem.symbols.coordinates, *(problem.symbols.name(0, axes) for axes in ((), (0,), (1,)))]
    known = dict(zip(names, state, strict=True)) | problem.reference | {REGION: regions[first, second]}
    along_x, along_y = (problem.evaluate(flux, known) for flux in form.fluxes[0])
    # The flux is known best where the material conducts least.
    resistivity = 1 / np.abs(problem.evaluate(derivative(form.fluxes[0][0], names[3]), known))
    weights = np.concatenate([resistivity * dy / dx] * 2 + [resistivity * dx / dy] * 2)
    rises = np.concatenate([-along_y * dx] * 2 + [along_x * dy] * 2)
    if not np.isfinite(weights * rises).all():
        return None
    ends = np.column_stack([corners[[0, 2, 0, 1]].ravel(), corners[[1, 3, 2, 3]].ravel()])
    used, numbers = np.unique(ends, return_inverse=True)
    steps = sparse.csr_array((np.tile([-1.0, 1.0], len(ends)), numbers.ravel(), 2 * np.arange(len(ends) + 1)))
    normal = (steps.T * weights) @ steps + 1e-9 * weights.min() * sparse.eye_array(len(used))
    stream = np.full(values.size, np.nan)
    stream[used[1:]], stream[used[0]] = (
        sparse.linalg.spsolve(normal.tocsc()[1:, 1:], (steps.T @ (weights * rises))[1:]),
        0,
    )
    return stream.reshape(values.shape)
