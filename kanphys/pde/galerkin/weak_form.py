"""A problem as integrals over its volume and its faces.

Each equation is brought to the form S + div Q = 0, with Q a flux such as -k grad T. For every test function v,

    ∫ (v S - grad v · Q) dV + ∮ v Q·n dA = 0.

A condition on a normal derivative is solved for it, and so gives Q·n. A face without a condition has none. A
condition on a value is a penalty so large that it replaces the equations of the face's own splines.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.formula.tree import Node, number, symbol
from kanphys.pde.calculus import (
    ONE,
    ZERO,
    Curve,
    Program,
    apply,
    derivative,
    fold,
    is_number,
    names_in,
    nodes_of,
    rebuilt,
    replaced,
    summed,
)
from kanphys.pde.checks import PROBES, faces_along, typical_levels
from kanphys.pde.problem import REGION, SIDE, Equation, Problem, Symbols
from kanphys.pde.scan import Features, features_of

PENALTY = 1e60
"""Elimination is indifferent to the scale of a row, so this costs no accuracy."""
SOFT_PENALTY = 1e6
"""Against the best conductor. Edges mix the splines on a face with the others, so their penalty has to be finite."""
FAR = 1e6
"""An infinite end is taken this many view lengths away."""


class Unsupported(Exception):
    """The problem has no weak form here. The message says why, as the end of a sentence."""


class Jet(NamedTuple):
    """A field or its rate, or the derivative of either along the space coordinate `axis`."""

    field: int
    rate: bool
    axis: int | None


Test = tuple[int, int | None]
"""An equation's number, and the space coordinate along which its test function is differentiated."""


@dataclass(frozen=True)
class Integral:
    """`terms` over some `cells` of the grid of faces: in the volume, or where the coordinates in `at` are fixed.

    `at` maps a space coordinate to the number of its cut and the sign of the outward normal. `regions` holds each
    cell's material. `names` are those of the conditions, by equation; these `fix` values or give a flux.
    """

    terms: dict[Test, Node]
    jets: Mapping[str, Jet]
    tables: Mapping[str, Curve]
    cells: Mask
    regions: Array
    at: dict[int, tuple[int, int]] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    fix: bool = False

    @cached_property
    def inputs(self) -> dict[str, Jet]:
        return {name: self.jets[name] for name in sorted(names_in(*self.terms.values()) & self.jets.keys())}

    @cached_property
    def loads(self) -> dict[Test, Node]:
        """What is left of the terms where the fields vanish."""
        zeros = dict.fromkeys(self.inputs, ZERO)
        return _nonzero({test: replaced(node, zeros) for test, node in self.terms.items()})

    @cached_property
    def partials(self) -> dict[tuple[Test, Jet], Node]:
        pairs = product(self.terms.items(), self.inputs.items())
        return _nonzero({(test, jet): derivative(node, name) for (test, node), (name, jet) in pairs})

    @cached_property
    def programs(self) -> dict[str, Program]:
        parts: dict[str, Mapping] = {"terms": self.terms, "loads": self.loads, "partials": self.partials}
        return {name: Program(list(nodes.values()), self.tables) for name, nodes in parts.items()}


def _nonzero(nodes: dict) -> dict:
    return {key: node for key, node in nodes.items() if not is_number(node, 0)}


class WeakForm:
    """The integrals of `problem`. Its fields are the unknowns, then the rates of those of second order in time.

    `space` lists the coordinates other than the one along which the solution evolves. `cuts` divide them into
    cells of one material, on whose faces one set of conditions holds.
    """

    def __init__(self, problem: Problem, features: Sequence[Features]) -> None:
        self.problem, self.features, self.time = problem, features, problem.time
        self.space = [index for index in range(len(problem.axes)) if index != self.time]
        self.warnings: dict[str, str] = {}
        self.levels = typical_levels(problem)
        self.cuts = [self._cuts(index) for index in self.space]
        centres = np.ix_(*[(cuts[1:] + cuts[:-1]) / 2 for cuts in self.cuts])
        self.regions = problem.region_at(dict(zip(self.space, centres, strict=True)))
        self._name_fields()
        balances = self._matched([self._balance(pde) for pde in problem.pdes])
        self.fluxes = [fluxes for _, fluxes in balances]
        terms: dict[Test, Node] = {}
        for index, (source, fluxes) in enumerate(balances):
            terms |= {(index, None): source} | {(index, axis): apply("neg", flux) for axis, flux in enumerate(fluxes)}
        volume = self._volume(terms, self._rate_equations())
        starts = problem.faces(self.time) if self.time is not None else []
        self.penalty = PENALTY
        self.faces = list(self._faces([condition for condition in problem.conditions if condition not in starts]))
        self.integrals = [volume, *self.faces]
        if self.separable:
            conductivities = [
                self.by_cell(node, volume) for (test, _), node in volume.partials.items() if test[1] is not None
            ]
            self.penalty = (
                SOFT_PENALTY * float(np.max(np.array(conductivities))) / min(axis.length for axis in problem.axes)
            )
            self.faces = list(self._faces(problem.conditions))
            self.integrals = [volume, *self.faces]
        self.initial = self._initial(starts, terms) if starts else []

    @cached_property
    def linear(self) -> bool:
        """Whether the Jacobian depends neither on the fields nor on time."""
        partials = [node for integral in self.integrals for node in integral.partials.values()]
        time = [] if self.time is None else [self.problem.axes[self.time].name]
        return names_in(*partials).isdisjoint([*self.jets, *time])

    @cached_property
    def symmetric(self) -> bool:
        pairs = [pair for integral in self.integrals for pair in integral.partials]
        return all(test == (jet.field, jet.axis) for test, jet in pairs)

    @cached_property
    def separable(self) -> bool:
        """Whether this is steady conduction in three coordinates, with coefficients that are constant in each cell."""
        plain = all(axis.finite and not axis.periodic for axis in self.problem.axes) and len(self.problem.unknowns) == 1
        if not (plain and self.time is None and len(self.space) == 3 and self.linear and self.symmetric):
            return False
        values = [(self.by_cell(node, part), part.cells) for part in self.integrals for node in part.partials.values()]
        positive = all(found is not None and (found[cells] >= 0).all() for found, cells in values)
        return positive and all(len(face.at) == 1 for face in self.faces)

    def by_cell(self, node: Node, integral: Integral) -> Array | None:
        """`node` in each cell, unless it varies within one."""
        values = {**self.problem.reference, REGION: integral.regions}
        return self.problem.evaluate(node, values) if names_in(node) <= values.keys() else None

    def _cuts(self, index: int) -> Array:
        axis = self.problem.axes[index]
        faces = np.array(faces_along(self.problem, index))
        faces = faces.clip(axis.view[0] - FAR * axis.length, axis.view[1] + FAR * axis.length)
        apart = [jump for jump in self.features[index].jumps if np.abs(faces - jump).min() > 1e-9 * axis.length]
        return merged(np.array([*faces, *apart]), 1e-12 * axis.length)

    def _name_fields(self) -> None:
        problem, time = self.problem, self.time
        unknowns = range(len(problem.unknowns))
        self.waves = [unknown for unknown in unknowns if time is not None and problem.order(time, unknown) == 2]
        fields = (*problem.unknowns, *(problem.unknowns[unknown] + "'" for unknown in self.waves))
        self.symbols = Symbols(fields, problem.symbols.coordinates)
        self.jets: dict[str, Jet] = {}
        self.renamed: dict[str, Node] = {}
        for name, (owner, axes) in self.symbols.derivatives.items():
            others = [self.space.index(axis) for axis in axes if axis != time]
            if len(others) < 2 and len(axes) - len(others) < 2:
                self.jets[name] = Jet(owner, time in axes, others[0] if others else None)
            if owner in self.waves and time in axes:
                rest = tuple(np.delete(axes, axes.index(time)).tolist())
                self.renamed[name] = symbol(self.symbols.name(len(unknowns) + self.waves.index(owner), rest))

    def _rate_equations(self) -> dict[Test, Node]:
        """A wave is two equations of first order: its rate is a field of its own."""
        first, name = len(self.problem.unknowns), self.symbols.name
        return {
            (first + index, None): symbol(name(unknown, (self.time or 0,))) - symbol(name(first + index, ()))
            for index, unknown in enumerate(self.waves)
        }

    def _volume(self, terms: Mapping[Test, Node], more: Mapping[Test, Node]) -> Integral:
        return self._integral({**self._in_fields(terms), **more}, cells=self.regions >= 0, regions=self.regions)

    def _in_fields(self, terms: Mapping[Test, Node]) -> dict[Test, Node]:
        if names_in(*terms.values()) & self.problem.symbols.derivatives.keys() - {*self.jets, *self.renamed}:
            raise Unsupported("a second derivative occurs in a condition, or other than as a term of its own")
        return {test: replaced(node, self.renamed) for test, node in terms.items()}

    def _integral(self, terms: dict[Test, Node], **place: object) -> Integral:
        return Integral(_nonzero(terms), self.jets, self.problem.tables, **place)  # type: ignore[arg-type]

    def _gradients(self, node: Node) -> set[str]:
        return {name for name in names_in(node) & self.jets.keys() if self.jets[name].axis is not None}

    def _balance(self, pde: Equation) -> tuple[Node, list[Node]]:
        """The source S and the flux Q along each space coordinate."""
        symbols, inner = self.problem.symbols, dict[str, tuple[Node, int]]()

        def outermost(node: Node, args: list[tuple[Node, Node]]) -> tuple[Node, Node]:
            """`node` multiplied out, and with a symbol in the place of each derivative of a flux."""
            if node.op == "symbol" and len(axes := symbols.derivatives.get(node.name, (0, ()))[1]) == 2:
                whole, axis = node, axes[0]
                flux = symbol(symbols.name(symbols.derivatives[node.name][0], axes[1:]))
                is_flux = self.time not in axes
            elif node.op == "diff":
                flux, axis = args[0][0], int(node.value)
                whole, is_flux = symbols.along(flux, axis), axis != self.time and bool(self._gradients(flux))
                if not is_flux and self._jumps(flux, axis):
                    raise InputError(
                        f"the {pde.label} differentiates something that jumps along {symbols.coordinates[axis]}. "
                        "Choose a continuous unknown, keep materials outside grad, and spread a step with tanh"
                    )
            else:
                return rebuilt(node, [arg[0] for arg in args]), rebuilt(node, [arg[1] for arg in args])
            if not is_flux:
                return whole, whole
            inner[name := f"#flux{len(inner)}"] = (flux, axis)
            return whole, symbol(name)

        marked = fold(pde.written, outermost)[1]
        factors = _nonzero({name: derivative(marked, name) for name in inner})
        if names_in(*factors.values()) & inner.keys() or any(map(self._gradients, factors.values())):
            raise Unsupported("the factor of a second derivative holds derivatives. Write it as diff(flux, x)")
        source = replaced(marked, dict.fromkeys(inner, ZERO))
        # In T_t = div(k*grad(T))/(rho*c) it is the flux inside that is continuous.
        common = next((factor for name, factor in factors.items() if inner[name][0].args), ONE)
        if not common.is_numeric:
            source = apply("div", source, common)
            factors = {name: ONE if part == common else apply("div", part, common) for name, part in factors.items()}
        fluxes = [ZERO] * len(self.space)
        for name, factor in factors.items():
            flux, axis = inner[name]
            if self._jumps(factor, axis):
                u, x = self.problem.unknowns[0], symbols.coordinates[axis]
                raise InputError(
                    f"the factor of {u}_{x}{x} jumps along {x}, and the {pde.label} does not say what is continuous "
                    f"there. For heat flow write div(k*grad({u})), with the heat capacity beside {u}_t"
                )
            fluxes[self.space.index(axis)] = summed([fluxes[self.space.index(axis)], apply("mul", factor, flux)])
            source = apply("sub", source, apply("mul", flux, symbols.along(factor, axis)))
        return source, fluxes

    def _jumps(self, node: Node, axis: int) -> bool:
        varying = {self.problem.axes[axis].name, *self.problem.symbols.derivatives}
        layered = any(axis in region.box for region in self.problem.regions)
        for part in nodes_of(node):
            if (part.op == "select" and layered) or (part.op == "Heaviside" and names_in(part) & varying):
                return True
        if not self.features[axis].jumps:
            return False
        return bool(features_of(self.problem, [Equation("", node, node)], self.problem.reference)[axis].jumps)

    def _matched(self, balances: list[tuple[Node, list[Node]]]) -> list[tuple[Node, list[Node]]]:
        """The equations in the order of the unknowns that they govern, each with its flux down the gradient."""

        def affinity(balance: tuple[Node, list[Node]], unknown: int) -> float:
            rates = {name for name, (owner, axes) in derivatives.items() if owner == unknown and self.time in axes}
            own = {name for name, (owner, _) in derivatives.items() if owner == unknown}
            source, flux = names_in(balance[0]), names_in(*balance[1])
            return 2 * bool(rates & source) + bool(own & flux) + 0.1 * bool(own & source)

        derivatives, count = self.problem.symbols.derivatives, len(balances)
        scores = [[affinity(balance, unknown) for unknown in range(count)] for balance in balances]
        order = max(permutations(range(count)), key=lambda order: sum(scores[i][j] for j, i in enumerate(order)))
        values, matched = self.problem.sample(self.problem.pdes[0], 8 * PROBES, [v or 1.0 for v in self.levels]), []
        for unknown, index in enumerate(order):
            source, fluxes = balances[index]
            names = [self.symbols.name(unknown, (axis,)) for axis in self.space]
            uphill = self.problem.evaluate(summed(map(derivative, fluxes, names)), values)
            by_region = [uphill[values[REGION] == region] for region in range(len(self.problem.regions))]
            if any((part > 0).all() for part in by_region if len(part)) and any(
                (part < 0).all() for part in by_region if len(part)
            ):
                raise InputError("the conductivity is negative in some regions and positive in others. Check its signs")
            sign = number(-1 if np.nansum(np.sign(uphill)) > 0 else 1)
            matched.append((apply("mul", sign, source), [apply("mul", sign, flux) for flux in fluxes]))
        return matched

    def _faces(self, conditions: Sequence[Equation]) -> Iterator[Integral]:
        """One or two integrals for each set of cell faces on which the same conditions hold."""
        holding: dict[tuple, dict[tuple, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, condition in enumerate(conditions):
            if self.time in condition.at or self.time in condition.within:
                raise Unsupported(f'"{condition.label}" holds at one place for a moment only')
            for at, cells in self._surface(condition):
                for cell in map(tuple, np.argwhere(cells)):
                    # As with regions, a later condition wins where two parts of a face overlap.
                    earlier = [i for i in holding[at][cell] if not self._overrides(condition, conditions[i])]
                    holding[at][cell] = [*earlier, index]
        for at, by_cell in holding.items():
            regions = self._beside(dict(at))
            for chosen in dict.fromkeys(map(tuple, by_cell.values())):
                cells = np.zeros(regions.shape, dtype=bool)
                for cell, found in by_cell.items():
                    cells[cell] = tuple(found) == chosen
                yield from self._conditions([conditions[i] for i in chosen], dict(at), cells, regions)

    def _overrides(self, later: Equation, earlier: Equation) -> bool:
        unknowns = range(len(self.problem.unknowns))
        subjects = [[bool(self.problem.used(one, unknown)) for unknown in unknowns] for one in (later, earlier)]
        return later.within != earlier.within and subjects[0] == subjects[1]

    def _beside(self, at: Mapping[int, tuple[int, int]]) -> Array:
        """The regions of the cells whose outward faces are at these cuts."""
        regions = self.regions
        for axis, (cut, side) in at.items():
            padded = np.insert(regions, [0, regions.shape[axis]], -1, axis=axis)
            regions = padded.take([cut + (side < 0)], axis=axis)
        return regions

    def _surface(self, condition: Equation) -> list[tuple[tuple, Mask]]:
        """Where a condition holds: the domain's surface there or, if it has none, the inside."""
        axes = [self.space.index(index) for index in condition.at]
        places = np.nan_to_num(list(condition.at.values()))
        cuts = [
            int(np.abs(self.cuts[a] - np.clip(p, *self.cuts[a][[0, -1]])).argmin())
            for a, p in zip(axes, places, strict=True)
        ]
        inside, surface = [], []
        for sides in product((-1, 1), repeat=len(axes)):
            at = dict(zip(axes, zip(cuts, sides, strict=True), strict=True))
            cells = self._beside(at) >= 0
            for index, (low, high) in condition.within.items():
                edges = self.cuts[axis := self.space.index(index)]
                centres = ((edges[1:] + edges[:-1]) / 2).reshape(-1, *[1] * (len(self.space) - axis - 1))
                cells = cells & (low < centres) & (centres < high)
            exposed = cells & (self._beside({axis: (cut, -side) for axis, (cut, side) in at.items()}) < 0)
            inside += [(tuple(at.items()), cells)] * bool(cells.any())
            surface += [(tuple(at.items()), exposed)] * bool(exposed.any())
        flux = bool(self._gradients(condition.residual))
        if not inside or (flux and not surface and self.problem.regions):
            raise InputError(f'the condition "{condition.label}" lies on no surface of the regions. Check its place')
        if flux and (len(axes) > 1 or not surface or self.problem.axes[self.space[axes[0]]].periodic):
            raise Unsupported(f'"{condition.label}" gives a derivative somewhere other than on a face')
        return surface if len(axes) == 1 and surface else inside

    def _conditions(
        self, conditions: Sequence[Equation], at: dict[int, tuple[int, int]], cells: Mask, regions: Array
    ) -> Iterator[Integral]:
        axis, (_, side) = next(iter(at.items()))
        unknowns = range(len(self.problem.unknowns))
        normals = [self.symbols.name(unknown, (self.space[axis],)) for unknown in unknowns]
        residuals = [replaced(condition.residual, {SIDE: number(side)}) for condition in conditions]
        natural = [len(at) == 1 and not names_in(residual).isdisjoint(normals) for residual in residuals]
        if any(self._gradients(node) for node, flux in zip(residuals, natural, strict=True) if not flux):
            raise Unsupported("a condition gives a derivative along its face, and none across it")

        def fitness(index: int, unknown: int) -> float:
            names = names_in(residuals[index])
            if not natural[index]:
                return 0 if self.problem.used(conditions[index], unknown) else -np.inf
            alike = names & set(normals) == names_in(self.fluxes[unknown][axis]) & set(normals)
            return alike if normals[unknown] in names and not is_number(self.fluxes[unknown][axis], 0) else -np.inf

        scores = {
            order: sum(map(fitness, range(len(order)), order)) for order in permutations(unknowns, len(conditions))
        }
        if max(scores.values(), default=-np.inf) < 0:
            raise Unsupported(f'"{conditions[-1].label}" is one condition too many for that face')
        governed = max(scores, key=scores.__getitem__)
        fluxes = {unknown: self.fluxes[unknown][axis] for unknown, flux in zip(governed, natural, strict=True) if flux}
        values = {}
        for index, unknown in enumerate(governed):
            if not natural[index]:
                values[unknown] = number(self.penalty) * self._normalised(
                    residuals[index], self.problem.unknowns[unknown]
                )
                continue
            slope = derivative(residuals[index], normals[unknown])
            if normals[unknown] in names_in(slope):
                raise Unsupported(f'"{conditions[index].label}" is not linear in {normals[unknown]}')
            self._compare_scales(conditions[index], slope, derivative(self.fluxes[unknown][axis], normals[unknown]))
            root = {
                normals[unknown]: apply(
                    "div", apply("neg", replaced(residuals[index], {normals[unknown]: ZERO})), slope
                )
            }
            residuals = [replaced(node, root) if later > index else node for later, node in enumerate(residuals)]
            fluxes = {key: replaced(flux, root) for key, flux in fluxes.items()}
        outward = {unknown: apply("mul", number(side), flux) for unknown, flux in fluxes.items()}
        for nodes in filter(None, (outward, values)):
            names = {unknown: conditions[governed.index(unknown)].name for unknown in nodes}
            terms = self._in_fields({(unknown, None): node for unknown, node in nodes.items()})
            yield self._integral(terms, cells=cells, regions=regions, at=at, names=names, fix=nodes is values)

    def _compare_scales(self, condition: Equation, own: Node, of_flux: Node) -> None:
        """With T_t = a*T_xx and -k*T_x = q, the flow is not in the unit that the condition suggests."""
        written = any(node.op == "diff" for pde in self.problem.pdes for node in nodes_of(pde.written))
        stated, used = abs(own.value), abs(of_flux.value)
        if condition.name and not written and stated not in (0, 1) and used and abs(used / stated - 1) > 1e-6:
            self.warnings[condition.name] = (
                f'the flow through "{condition.name}" has the conductivity of the equation, {used:.4g}, and not that '
                f"of the condition, {stated:.4g}. For watts, write rho*c*T_t = div(k*grad(T))"
            )

    def _normalised(self, residual: Node, name: str) -> Node:
        """A condition on a value, as the distance from that value where it is linear."""
        slope = derivative(residual, name)
        return residual if is_number(slope, 0) or names_in(slope) & self.jets.keys() else apply("div", residual, slope)

    def _initial(self, starts: Sequence[Equation], terms: Mapping[Test, Node]) -> list[Integral]:
        """The integrals whose root is the initial state. A field with no condition obeys its own equation."""
        states: dict[Test, Node] = {}
        for condition in starts:
            residual = replaced(condition.residual, self.renamed)
            if residual.op == "symbol" and self.jets.get(residual.name, (0, False))[1:] == (True, None):
                continue  # T_t = 0 asks for the steady state.
            fields = [name for name in self.symbols.unknowns if name in names_in(residual)]
            free = [name for name in fields if (self.symbols.unknowns.index(name), None) not in states]
            if not (fields if condition.within else free) or names_in(residual) & self.jets.keys() - set(fields):
                raise Unsupported(f'"{condition.label}" does not give a value that is still open')
            name = (free or fields)[0]
            test, state = (self.symbols.unknowns.index(name), None), self._normalised(residual, name)
            inside = ONE
            for index, (low, high) in condition.within.items():
                x = symbol(self.problem.axes[index].name)
                inside = inside * apply("Heaviside", x - number(low)) * apply("Heaviside", number(high) - x)
            states[test] = summed(
                [apply("mul", inside, state), apply("mul", apply("sub", ONE, inside), states.get(test, ZERO))]
            )
        given = {equation for equation, _ in states}
        integrals = [self._volume({test: node for test, node in terms.items() if test[0] not in given}, states)]
        for face in self.faces:
            if own := {test: node for test, node in face.terms.items() if test[0] not in given}:
                integrals.append(self._integral(own, cells=face.cells, regions=face.regions, at=face.at, fix=face.fix))
        return integrals


def merged(places: Array, gap: float) -> Array:
    """`places` in order, without those that lie within `gap` of the one before."""
    places = np.sort(places)
    return places[np.diff(places, prepend=-np.inf) > gap]
