"""From a problem's text to its formulas and numbers, with a message for each mistake."""

import math
import re
from collections.abc import Collection, Mapping
from itertools import permutations

import numpy as np

from kanphys.errors import InputError, suggestion
from kanphys.formula.parse import Macro, check_size, check_written, parse
from kanphys.formula.tree import Node, number, substitute, symbol, symbols, walk
from kanphys.pde.calculus import Curve, Program, fold, names_in, nodes_of, rebuilt, replaced, summed
from kanphys.pde.problem import REGION, SIDE, TIME_NAMES, Axis, Equation, Problem, Region, Symbols
from kanphys.pde.problem_file import Bound, ConditionSpec, Guess, ProblemSpec, Range

MOST_COORDINATES = 4
MOST_RANGES = 6
SAME_PLACE = 1e-12
"""Positions that differ by less than this share are one, as 0.1 + 0.2 and 0.3 are."""

# This symbol keeps a call such as air(0) from being taken for a number before its table is known.
_MARK = symbol("#call")
_A, _B = symbol("a"), symbol("b")
_CALCULUS = {
    "diff": Macro("diff", ("a", "b"), Node("by", (_A, _B, _MARK))),
    "grad": Macro("grad", ("a",), Node("grad", (_A, _MARK))),
    "div": Macro("div", ("a",), Node("divergence", (_A, _MARK))),
}


def middle(low: float, high: float) -> float:
    """The middle of a parameter's range: a positive one varies by factors."""
    return math.sqrt(low * high) if low > 0 else (low + high) / 2


class Reader:
    """Reads the formulas of one problem file."""

    def __init__(self, spec: ProblemSpec) -> None:
        self.spec, self.coordinates = spec, spec.coordinates
        self.symbols = Symbols(spec.all_unknowns, tuple(self.coordinates))
        _check_names(spec, self.symbols)
        parameters = spec.parameters.items()
        self.guesses = {name: value.guess for name, value in parameters if isinstance(value, Guess)}
        self.ranges = {name: value.range for name, value in parameters if isinstance(value, Range)}
        self.reference = self.guesses | {name: middle(*ends) for name, ends in self.ranges.items()}
        self.tables = {name: Curve(np.array(rows.points), np.array(rows.values)) for name, rows in spec.tables.items()}
        self.macros = _CALCULUS | {
            name: Macro(name, ("a",), Node("table", (_A, _MARK), name=name)) for name in spec.tables
        }
        self.variables = [*self.coordinates, *self.symbols.derivatives, *self.reference]
        self.moving: dict[int, dict[float, Node]] = {}
        self.places: list[list[tuple[float, Node]]] = [[] for _ in self.coordinates]
        self.known: dict[str, Node] = {}
        for unknown, name in enumerate(spec.all_unknowns):
            for i, j in permutations(range(len(self.coordinates)), 2):
                if i > j:
                    self.known[f"{name}_{self.coordinates[i]}{self.coordinates[j]}"] = self._symbol(unknown, i, j)
        self.known |= {name: number(value) for name, value in parameters if isinstance(value, float | int)}
        for name, table in spec.tables.items():
            if table.of in self.variables:
                self.known[name] = Node("table", (symbol(table.of), _MARK), name=name)
        self.defaults = {name: self.known.pop(name) for name in spec.properties if name in self.known}
        for name, text in spec.definitions.items():
            node = self.formula(text, f'the definition of "{name}"', [*self.variables, *spec.properties])
            (self.defaults if name in spec.properties else self.known)[name] = node
        self.properties = self._properties()

    def formula(self, text: str, place: str, free: Collection[str]) -> Node:
        """`text` with the known names filled in. Only the `free` names may remain."""
        node = substitute(parse(text, self.macros, [*self.known, *free]), self.known)
        check_written(node, place)
        if any(part.op == "lag" for part in walk(node)):
            raise InputError(f"{place} uses lag, which is for tables. Write a derivative in time")
        for name in symbols(node):
            if name not in free and name != _MARK.name:
                names = [*free, *self.known]
                derivative = any(name.startswith(f"{known}_") for known in free)
                fix = "Derivatives go up to the second order" if derivative else "Give others under [parameters]"
                raise InputError(
                    f'{place} uses the unknown name "{name}".{suggestion(name, names)} '
                    f"It may use: {', '.join(names) or 'only numbers'}. {fix}"
                )
        return node

    def plain(self, text: str, place: str, free: Collection[str]) -> Node:
        """A formula that needs no materials, ready to be evaluated."""
        return self._multiplied_out(self._with_diffs(self.formula(text, place, free), place))

    def position(self, bound: Bound, axis: int, place: str) -> float:
        """A place on a coordinate, at the parameters' reference values."""
        node = number(bound) if isinstance(bound, float) else self.plain(bound, place, ["inf", *self.reference])
        node = replaced(node, {"inf": number(math.inf)})
        value = float(Program([node], self.tables)(self.reference)[0])
        if math.isnan(value):
            raise InputError(f"{place} is not a number")
        # Two places that meet at the reference values, but not at others, have no order.
        shifted = {name: 1.01**index * at + 1e-9 for index, (name, at) in enumerate(self.reference.items(), 1)}
        for other, formula in self.places[axis]:
            if math.isclose(value, other, rel_tol=SAME_PLACE):
                if not math.isclose(*Program([node, formula], self.tables)(shifted), rel_tol=SAME_PLACE):
                    raise InputError(f"{place} crosses another face as the parameters vary. Keep the faces in order")
                return other
        self.places[axis].append((value, node))
        if names_in(node):
            self.moving.setdefault(axis, {})[value] = node
        return value

    def interval(self, ends: tuple[Bound, Bound], name: str, place: str) -> tuple[float, float]:
        low, high = (self.position(end, self.coordinates.index(name), f"an end of {name} in {place}") for end in ends)
        if not low < high:
            raise InputError(
                f"{place} gives {name} = [{low:g}, {high:g}]. Put the lower end first, and a higher one next"
            )
        return low, high

    def regions(self) -> tuple[Region, ...]:
        regions = []
        for index, region in enumerate(self.spec.regions):
            label = _region_label(region, index)
            box = {key: self.interval(ends, key, label) for key, ends in region.items() if isinstance(ends, tuple)}
            if not box:
                raise InputError(f"{label} has no extent. Give it one, as in x = [0, 0.2]")
            boxed = {self.coordinates.index(key): ends for key, ends in box.items()}
            regions.append(Region(label, boxed))
        return tuple(regions)

    def axis(self, name: str, regions: tuple[Region, ...]) -> Axis:
        spec, index = self.spec, self.coordinates.index(name)
        ends = [end for region in regions for end in region.box.get(index, ())]
        low, high = (
            self.interval(spec.domain[name], name, "[domain]") if name in spec.domain else (min(ends), max(ends))
        )
        if ends and (low, high) != (min(ends), max(ends)) and all(index in region.box for region in regions):
            raise InputError(f"[domain] and the regions give {name} different ranges. Leave {name} out of [domain]")
        if name in spec.periodic and math.isinf(high - low):
            raise InputError(f"{name} is periodic, so [domain] must give it one finite period")
        view = spec.view.get(name, (low, high))
        start, stop = (self._number(end, f"an end of {name} in [view]") for end in view)
        if math.isinf(stop - start):
            raise InputError(
                f"{name} has an infinite end. Add [view] with the range to plot and score, as {name} = [0, 1]"
            )
        if not low <= start < stop <= high:
            raise InputError(f"[view] gives {name} = [{start:g}, {stop:g}]. Give a range inside [{low:g}, {high:g}]")
        return Axis(name, low, high, (start, stop), name in spec.periodic)

    def sides(self, text: str, place: str, normals: Mapping[str, Node]) -> tuple[Node, Node]:
        """An equation's residual, with its derivatives multiplied out and as they are written."""
        sides = re.split("==?", text)
        if len(sides) != 2:
            raise InputError(f'{place} needs exactly one "=", but it is "{text[:80]}"')
        left, right = (self.formula(side, place, [*self.variables, *self.properties, *normals]) for side in sides)
        written = self._with_diffs(replaced(left - right, {**self.properties, **normals}), place)
        return self._multiplied_out(written), written

    def shown(self) -> dict[str, Node]:
        """The definitions and properties that are reported beside the unknowns."""
        found = {}
        for name in self.spec.show:
            if name not in (known := {**self.known, **self.properties}):
                raise InputError(f'show names "{name}", which is no definition.{suggestion(name, known)}')
            found[name] = self._with_diffs(replaced(known[name], self.properties), name)
            if names_in(self._multiplied_out(found[name])) - {
                *self.coordinates,
                *self.symbols.unknowns,
                *self.reference,
                REGION,
            }:
                raise InputError(f'show names "{name}", which holds a derivative. Name a condition to get its flow')
        return found

    def condition(self, spec: ConditionSpec, axes: tuple[Axis, ...]) -> Equation:
        place, names = f'the condition at "{spec.at[:80]}"', self.coordinates
        at: dict[int, float] = {}
        within: dict[int, tuple[float, float]] = {}
        unreadable = f'{place} must fix a coordinate, as in at = "{names[0]} = 0". There are: {", ".join(names)}'
        for part in re.split(r",(?![^()]*\))| and ", spec.at):
            pieces = [piece.strip() for piece in re.split(r"[<>]=?|==?", part)]
            signs = set(re.findall("[<>]", part))
            name = next((piece for piece in pieces if piece in names), None)
            if name is None or not 2 <= len(pieces) <= 2 + len(signs) or len(signs) > 1:
                raise InputError(unreadable)
            index, pieces = names.index(name), pieces[::-1] if signs == {">"} else pieces
            axis, split = axes[index], pieces.index(name)
            if index in at or (index in within and not signs):
                raise InputError(f"{place} fixes {name} twice. Write one [[conditions]] entry for each place")
            below, above = (
                [self.position(end, index, place) for end in ends] for ends in (pieces[:split], pieces[split + 1 :])
            )
            low, high = within.get(index, (axis.low, axis.high))
            low, high = max([low, *below]), min([high, *above])
            if not (low < high if signs else axis.low <= [*below, *above][0] <= axis.high):
                raise InputError(
                    f"{place} lies outside the domain, where {name} runs from {axis.low:g} to {axis.high:g}"
                )
            if signs:
                within[index] = (low, high)
            else:
                at[index] = [*below, *above][0]
        if not at:
            raise InputError(unreadable)
        normals = {
            f"{name}_n": symbol(SIDE) * self._symbol(unknown, *at)
            for unknown, name in enumerate(self.symbols.unknowns)
            if len(at) == 1 and f"{name}_n" not in (*self.variables, *self.known)
        }
        sides = self.sides(spec.equation, place, normals)
        return Equation(f"{spec.equation} at {spec.at}", *sides, at, within, spec.name)

    def _symbol(self, unknown: int, *axes: int) -> Node:
        return symbol(self.symbols.name(unknown, axes))

    def _number(self, bound: Bound, place: str) -> float:
        if isinstance(bound, float):
            return bound
        node = self.plain(bound, place, ["inf", *self.reference])
        return float(Program([node], self.tables)({**self.reference, "inf": math.inf})[0])

    def _properties(self) -> dict[str, Node]:
        """Each material property as a choice among its values in the regions. One may use another."""
        names, found = self.spec.properties, {}
        self._check_spelling()
        for name in names:
            values = []
            for index, region in enumerate(self.spec.regions):
                value, label = region.get(name), _region_label(region, index)
                if isinstance(value, str):
                    values.append(self.formula(value, f"{name} in {label}", [*self.variables, *names]))
                elif isinstance(value, float) or name in self.defaults:
                    values.append(number(value) if isinstance(value, float) else self.defaults[name])
                else:
                    raise InputError(f"{label} has no {name}. Give it one, or give {name} a value under [parameters]")
            found[name] = rebuilt(Node("select"), [symbol(REGION), *values])
        for _ in names:
            found = {name: replaced(node, found) for name, node in found.items()}
            for name, node in found.items():
                check_size(node, f"the property {name}")
        if circular := sorted(names_in(*found.values()) & set(names)):
            raise InputError(f"the property {circular[0]} is defined by itself. Give it a value")
        return found

    def _check_spelling(self) -> None:
        """A misspelt property would leave its region with the default of the one that was meant."""
        spec = self.spec
        formulas = [value for region in spec.regions for key, value in region.items() if key != "name"]
        texts = [*spec.all_equations, *spec.definitions.values(), *(c.equation for c in spec.conditions), *spec.show]
        words = set(re.findall(r"\w+", " ".join([*texts, *(text for text in formulas if isinstance(text, str))])))
        for index, region in enumerate(spec.regions):
            unused = [name for name in spec.properties if name in region and name not in words]
            meant = [name for name in {*spec.properties, *spec.parameters} & words if name not in region]
            if unused and (guess := suggestion(unused[0], meant)):
                raise InputError(f'{_region_label(region, index)} has "{unused[0]}", which no equation uses.{guess}')

    def _with_diffs(self, root: Node, place: str) -> Node:
        """`root` with `diff`, `div` and `grad` as derivatives along single coordinates."""
        space = [axis for axis, name in enumerate(self.coordinates) if name not in TIME_NAMES]

        def diff(node: Node, axis: int) -> Node:
            return Node("diff", (node,), float(axis))

        def component(vector: Node, axis: int) -> Node:
            return fold(vector, lambda node, args: diff(args[0], axis) if node.op == "grad" else rebuilt(node, args))

        def is_vector(node: Node, vectors: list[bool]) -> bool:
            scaled = (node.op == "mul" and not all(vectors)) or (node.op == "div" and not vectors[1])
            if any(vectors) and not (scaled or (node.op in ("add", "sub", "neg") and all(vectors))):
                raise InputError(f"{place} uses grad as a number. Scale it or add it to another, as in div(k*grad(T))")
            return node.op == "grad" or any(vectors)

        def visit(node: Node, args: list[Node]) -> Node:
            if node.op == "by":
                if args[1].op != "symbol" or args[1].name not in self.coordinates:
                    raise InputError(f"{place} needs a coordinate in diff, as in diff(k*T_x, {self.coordinates[0]})")
                return diff(args[0], self.coordinates.index(args[1].name))
            if node.op == "divergence":
                if not fold(args[0], is_vector):
                    raise InputError(f"{place} takes div of a number. It needs a grad inside, as in div(k*grad(T))")
                return summed(diff(component(args[0], axis), axis) for axis in space)
            return rebuilt(node, args[:1] if node.op in ("table", "grad") else args)

        result = fold(root, visit)
        if any(node.op == "grad" for node in nodes_of(result)):
            raise InputError(f"{place} has grad outside div. Write one derivative, such as T_x, or T_n across a face")
        return result

    def _multiplied_out(self, root: Node) -> Node:
        along = self.symbols.along
        return fold(
            root, lambda node, args: along(args[0], int(node.value)) if node.op == "diff" else rebuilt(node, args)
        )


def read_problem(spec: ProblemSpec) -> Problem:
    """The problem that `spec` states. Its tables must hold their rows."""
    reader = Reader(spec)
    regions = reader.regions()
    axes = tuple(reader.axis(name, regions) for name in reader.coordinates)
    places = [f"equation {index + 1}" for index in range(len(spec.equations))] or ["the equation"]
    pdes = [
        Equation(place.removeprefix("the "), *reader.sides(text, place, {}))
        for text, place in zip(spec.all_equations, places, strict=True)
    ]
    conditions = tuple(reader.condition(condition, axes) for condition in dict.fromkeys(spec.conditions))
    reader.shown()
    parameters = (reader.guesses, reader.ranges, reader.reference)
    return Problem(reader.symbols, axes, tuple(pdes), conditions, regions, reader.tables, *parameters, reader.moving)


def _region_label(region: Mapping[str, object], index: int) -> str:
    return f'the region "{region["name"]}"' if "name" in region else f"region {index + 1}"


def _check_names(spec: ProblemSpec, unknowns: Symbols) -> None:
    coordinates = spec.coordinates
    if not 1 <= len(coordinates) <= MOST_COORDINATES - all(name not in TIME_NAMES for name in coordinates):
        raise InputError(
            f"[domain] has {len(coordinates)} coordinates. Give one to three, as in x = [0, 1], and time as t"
        )
    if bool(spec.equation) == bool(spec.equations):
        raise InputError('give either equation = "..." or, for a system, equations = [...]')
    if len(spec.all_equations) != len(spec.all_unknowns):
        counts = f"{len(spec.all_equations)} equations for {len(spec.all_unknowns)} unknowns"
        raise InputError(f"there are {counts}. List as many under unknowns as under equations")
    ranges = {name: value.range for name, value in spec.parameters.items() if isinstance(value, Range)}
    if len(ranges) > MOST_RANGES:
        raise InputError(f"{len(ranges)} parameters have a range, and {MOST_RANGES} may. Give the others values")
    for name, (low, high) in ranges.items():
        if not low < high:
            raise InputError(
                f"{name} has the range [{low:g}, {high:g}]. Put the lower end first, and a higher one next"
            )
    defaults = {*spec.definitions, *(name for name, value in spec.parameters.items() if isinstance(value, float))}
    derivatives = [name for name, (_, axes) in unknowns.derivatives.items() if axes]
    names = [*coordinates, *spec.all_unknowns, *derivatives, *spec.parameters, *spec.definitions, *spec.tables]
    names += [name for name in spec.properties if name not in defaults]
    for name in names:
        if not name.isidentifier():
            raise InputError(f'"{name}" cannot be a name in a formula. Use letters, digits and _')
        if names.count(name) > 1:
            raise InputError(f'the name "{name}" has two meanings. Rename one of them')
    for name in (*spec.periodic, *spec.view):
        if name not in coordinates:
            place = "periodic" if name in spec.periodic else "[view]"
            raise InputError(f'{place} names "{name}", which is not in [domain].{suggestion(name, coordinates)}')
    names += [condition.name for condition in spec.conditions] + [table.of for table in spec.tables.values()]
    for name in spec.units:
        if name not in names:
            raise InputError(f'[units] names "{name}", which the problem does not have.{suggestion(name, names)}')
