"""The first knots and steps, from the problem's own formulas."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.tree import number
from kanphys.pde.calculus import replaced
from kanphys.pde.checks import stated_values
from kanphys.pde.galerkin.assembly import Space
from kanphys.pde.galerkin.knots import Mesh
from kanphys.pde.galerkin.stepping import Budget, Control, Discrete, solve_on
from kanphys.pde.galerkin.weak_form import WeakForm, merged
from kanphys.pde.problem import REGION
from kanphys.pde.scan import Features, features_of, scan

DEGREES = {0: 3, 1: 3, 2: 3, 3: 2}
INTERVALS = {0: 0, 1: 12, 2: 4, 3: 3}
"""Along each coordinate of the first mesh, by the number of space coordinates."""
MOST_INTERVALS = 3000
EDGE_RATIO = 1.7
"""Dropped edges may cost the coarser solution this much less than the tolerance, and the finer one less again."""
SHOCK_TIMES = {0: 1e-3, 1: 1e-3, 2: 1e-2, 3: 2e-2}
"""After a step in a fixed value, errors fade in over this share of the time that is left."""


def seeds(features: Features, low: float, high: float) -> Array:
    """The knots that the formulas ask for: closing in on each narrow peak, and evenly where one moves."""
    places = [np.array(sorted(features.crossings)[:: len(features.crossings) // 24 + 1])]
    centres = np.array(sorted(features.peaks))
    reaches = np.diff(centres, prepend=2 * low - centres[:1], append=2 * high - centres[-1:]) / 2
    for index, centre in enumerate(centres):
        distances = features.peaks[centre] * np.array([1, 2, *4.0 ** np.arange(1, 20)])
        places += [centre - distances[distances < 0.7 * reaches[index]]]
        places += [centre + distances[distances < 0.7 * reaches[index + 1]]]
    if features.ridge < math.inf:
        places.append(np.linspace(low, high, min(math.ceil((high - low) / (4 * features.ridge)), MOST_INTERVALS) + 1))
    return np.concatenate(places)


def _joined(kept: Array, more: Sequence[float] | Array, gap: float) -> Array:
    """`kept`, and those of `more` that lie between its ends and no closer than `gap` to any other."""
    new = merged(np.array(more, dtype=float), gap)
    new = new[(kept[0] < new) & (new < kept[-1])]
    after = np.searchsorted(kept, new)
    return np.union1d(kept, new[np.minimum(kept[after] - new, new - kept[after - 1]) > gap])


def first_mesh(form: WeakForm, axis: int, corners: Sequence[Array]) -> Mesh:
    """Knots on every face and feature, closing in on the points where the solution may be singular."""
    index, dimensions = form.space[axis], len(form.space)
    coordinate, features, cuts = form.problem.axes[index], form.features[index], form.cuts[axis]
    gap = 1e-10 * coordinate.length
    breaks = _joined(cuts, list(features.breaks), gap)
    sharp = _joined(cuts, list(features.peaks), gap)[1:-1]
    # A face has a boundary layer early in time, or where two materials meet in it.
    layered = [face for face in form.faces if form.time is not None or np.ptp(face.regions[face.cells])]
    ends = [face.at[axis][0] for face in layered if axis in face.at]
    singular = [end for box in corners for end in box[axis] if box[axis][0] == box[axis][1]]
    sharp = np.unique([*sharp, *cuts[ends], *singular])
    (low, high), outwards = coordinate.span, coordinate.length * 4.0 ** np.arange(-1, 10)
    places = [*seeds(features, low, high), low, high, *(low - outwards), *(high + outwards)]
    mesh = Mesh(_joined(breaks, places, gap), breaks, sharp, DEGREES[dimensions])
    widest = 1.001 * coordinate.length / INTERVALS[dimensions]
    while (wide := (mesh.widths > widest) & (mesh.points[1:] > low) & (mesh.points[:-1] < high)).any():
        mesh = mesh.split(wide)
    for _ in range(3 if (dimensions == 1 and form.time is not None) or form.separable else 1):
        mesh = mesh.split(mesh.beside_sharp)
    return mesh


def first_control(
    form: WeakForm, budget: Budget, meshes: Sequence[Mesh], parameters: Mapping[str, float], tolerance: float
) -> Control:
    """In time, a pilot run on steps that are not controlled says how large the fields get."""
    stated = [stated_values(form.problem, unknown) for unknown in range(len(form.problem.unknowns))]
    spans = [(np.ptp(values) or np.abs(values).max()) if len(values) else 0.0 for values in stated]
    scales = np.array([span or 1.0 for span in spans] + [np.inf] * len(form.waves))
    if form.time is None:
        return Control(np.zeros(1), scales, tolerance / EDGE_RATIO)
    axis, features = form.problem.axes[form.time], form.features[form.time]
    start, gap = form.problem.faces(form.time)[0].at[form.time], 1e-10 * np.abs(axis.span).max()
    ends = np.array([start, axis.view[1]] if start == axis.low else [axis.view[0], start])
    ends = np.array(axis.span) if axis.finite else ends
    jumps = _joined(ends, [*features.jumps], gap)[1:-1].tolist()
    stops = _joined(_joined(ends, jumps, gap), [*features.breaks], gap)
    stops = _joined(stops, seeds(features, *ends), gap)
    stops = _joined(stops, np.linspace(ends[0], ends[1], 17), (ends[1] - ends[0]) / 64)
    order = slice(None, None, 1 if start == ends[0] else -1)
    control = Control(stops[order], scales, 1e-3, fixed=True)
    pilot = solve_on(Space(form, meshes), parameters, control, budget)
    fixing = [condition for condition in form.problem.conditions if form.problem.used(condition) == {()}]
    fixed = features_of(form.problem, fixing, parameters)
    starts_rough = pilot.mismatch > 3 * tolerance or pilot.failure or any(fixed[index].jumps for index in form.space)
    starts_rough = starts_rough or any(c.within or REGION in c.names for c in form.problem.faces(form.time))
    instants = [start, *jumps[order], control.stops[-1]] if fixed[form.time].jumps else [start, control.stops[-1]]
    shocks = dict(zip(instants, SHOCK_TIMES[len(form.space)] * np.abs(np.diff(instants)), strict=False))
    # Whatever happens soon after a shock is not to be forgiven with it.
    breaks = np.array([*features.breaks, math.inf])
    soon = {time: np.abs(breaks - time)[np.abs(breaks - time) > 1e3 * gap].min() / 10 for time in shocks}
    shocks = {time: min(length, soon[time]) for time, length in shocks.items() if time != start or starts_rough}
    control = Control(control.stops, scales, 2 * tolerance, shocks=shocks)
    fields = pilot.system.space.fields
    ranges = np.array([np.ptp(pilot.weights[:, fields == unknown]) for unknown in range(len(form.problem.unknowns))])
    usable = (ranges > 1e-9 * np.abs(form.levels)) & (not pilot.failure)
    return with_ranges(form, control, pilot, np.where(usable, ranges, scales[: len(form.problem.unknowns)]), parameters)


def with_ranges(
    form: WeakForm, control: Control, solution: Discrete, ranges: Array, parameters: Mapping[str, float]
) -> Control:
    """`control` for fields of these ranges, with the narrow features that materials have within them."""
    known = {name: number(value) for name, value in parameters.items()}
    roots, bands = [replaced(pde.residual, known) for pde in form.problem.pdes], {}
    for unknown, name in enumerate(form.problem.unknowns if form.time is not None else ()):
        values = solution.weights[:, solution.system.space.fields == unknown]
        if not form.linear and np.ptp(values) > 0:
            found = scan(roots, {name: (values.min(), values.max())}, form.problem.tables)[name]
            # The rows of a long table are a smooth curve's, and no narrow feature.
            if 0 < len(narrow := found.bands(np.ptp(values))) <= 12:
                bands[unknown] = narrow
    return replace(control, scales=np.array([*ranges, *control.scales[len(form.problem.unknowns) :]]), bands=bands)
