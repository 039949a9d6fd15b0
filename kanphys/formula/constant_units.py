"""The units that a formula's constants must have, in the table's own units.

A unit is a vector of exponents, so every sum and every function's argument gives a linear equation for
the unknown units. They are solved one after another. An equation without unknowns is skipped, as an
empirical law such as `a*log(t)` need not be homogeneous.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, constants, replace_constants, symbol, symbols, terms
from kanphys.formula.unit_text import Powers, format_powers, multiply
from kanphys.formula.units import DIFFERENCES, OFFSETS, as_difference, describe_powers, unit_powers

# Marks an unknown unit among the known ones. No unit's name starts with it.
_UNKNOWN = "?"


def constant_units(formula: Node, units: Mapping[str, str | None], target_unit: str | None) -> list[str | None]:
    """The unit of each fitted constant in printed order; None where `units`, by symbol, do not fix it."""
    values = {f"#{index}": value for index, value in enumerate(constants(formula))}
    named = replace_constants(formula, map(symbol, values))
    return list(parameter_units(named, values, units, target_unit).values())


def parameter_units(
    formula: Node, parameters: Mapping[str, float], units: Mapping[str, str | None], target_unit: str | None
) -> dict[str, str | None]:
    """The unit of each named constant. `parameters` holds their values, which matter in exponents."""
    known = {name: unit_powers(unit) for name, unit in units.items() if unit is not None and name not in parameters}
    target = None if target_unit is None else unit_powers(target_unit)
    system = _System({name: as_difference(powers) for name, powers in known.items()}, parameters)
    system.equate(system.unit_of(formula), {_UNKNOWN: 1} if target is None else as_difference(target))

    simple = [as_difference(powers) for powers in (*known.values(), target or {})]
    scales = {name: text for name, powers in known.items() if (text := format_powers(powers)) in OFFSETS}
    temperatures = _temperatures(formula, parameters, scales, format_powers(target or {}))
    found: dict[str, str | None] = {}
    for name in parameters:
        powers = system.resolve({_UNKNOWN + name: 1})
        unit = None if any(key.startswith(_UNKNOWN) for key in powers) else format_powers(_shortest(powers, simple))
        scale = temperatures.get(name)
        found[name] = scale if scale and unit == DIFFERENCES[scale] else unit
    return found


def formula_unit(formula: Node, units: Mapping[str, str | None]) -> str | None:
    """The unit of a formula without fitted constants, or None if it has no single one."""
    known = {name: unit_powers(unit) for name in symbols(formula) if (unit := units.get(name)) is not None}
    if len(known) < len(symbols(formula)):
        return None
    system = _System({name: as_difference(powers) for name, powers in known.items()}, {})
    powers = system.unit_of(formula)
    scales = {name: text for name, each in known.items() if (text := format_powers(each)) in OFFSETS}
    weight, scale = _balance(terms(formula), scales)
    if not system.homogeneous or _shifts_a_temperature(formula, scales):
        return None
    return scale if weight == 1 else format_powers(powers)


@dataclass
class _System:
    known: Mapping[str, Powers]
    parameters: Mapping[str, float]
    solved: dict[str, Powers] = field(default_factory=dict)
    homogeneous: bool = True

    def resolve(self, powers: Powers) -> Powers:
        while name := next((key for key in powers if key in self.solved), None):
            rest = {key: power for key, power in powers.items() if key != name}
            powers = multiply(rest, self.solved[name], powers[name])
        return powers

    def equate(self, left: Powers, right: Powers) -> None:
        ratio = self.resolve(multiply(left, right, -1))
        if unknown := next((key for key in reversed(ratio) if key.startswith(_UNKNOWN)), None):
            power = ratio.pop(unknown)
            self.solved[unknown] = multiply({}, ratio, -1 / power)
        elif ratio:
            self.homogeneous = False

    def unit_of(self, node: Node) -> Powers:
        if node.is_numeric:
            return {}
        if node.op == "symbol":
            return self.known.get(node.name, {_UNKNOWN + node.name: 1})
        if node.op == "lag":
            return self.unit_of(node.args[0])
        parts = [self.unit_of(arg) for arg in node.args]
        match OPERATORS[node.op].units:
            case "product":
                return multiply(parts[0], parts[1])
            case "quotient":
                return multiply(parts[0], parts[1], -1)
            case "sign":
                return {}
            case "root":
                return multiply({}, parts[0], 0.5)
            case "power":
                return self.unit_of_power(node.args[1], *parts)
            case "same":
                # A plain number takes the unit of what it is added to, as in T + 273.15. Only 1 stays pure.
                parts = [part for arg, part in zip(node.args, parts, strict=True) if not _adapts(arg)] or [{}]
                self.equate(parts[0], parts[-1])
                return parts[-1]
        # The argument of a sine is in radians, so it is pure, too.
        self.equate({key: power for key, power in parts[0].items() if key != "rad"}, {})
        return {}

    def unit_of_power(self, exponent: Node, base_unit: Powers, exponent_unit: Powers) -> Powers:
        self.equate(exponent_unit, {})
        if set(symbols(exponent)) <= set(self.parameters):
            power = float(evaluate(exponent, self.parameters))
            if abs(power) < 100:
                return multiply({}, base_unit, power)
        self.equate(base_unit, {})
        return {}


def _adapts(node: Node) -> bool:
    return node.is_numeric and abs(node.value) != 1


def _shifts_a_temperature(formula: Node, scales: Mapping[str, str]) -> bool:
    """Whether a number is added to a temperature: that may give a difference, kelvins or a temperature."""
    parts = terms(formula)
    return any(_bare(part)[1].is_numeric for part in parts) and _balance(parts, scales)[0] != 0


def _bare(term: Node) -> tuple[int, Node]:
    sign = 1
    while term.op in ("neg", "lag"):
        sign, term = -sign if term.op == "neg" else sign, term.args[0]
    return sign, term


def _balance(parts: list[Node], scales: Mapping[str, str]) -> tuple[int, str | None]:
    """How many temperatures the sum of `parts` holds, net, and their scale. A difference holds none."""
    signed = [(sign, part.name) for sign, part in map(_bare, parts) if part.op == "symbol" and part.name in scales]
    return sum(sign for sign, _ in signed), scales[signed[0][1]] if signed else None


def _temperatures(
    formula: Node, parameters: Mapping[str, float], scales: Mapping[str, str], target: str
) -> dict[str, str]:
    """The symbols that are temperatures on a scale, not differences.

    They are the constants that make the formula itself a temperature, and each inner sum a difference.
    """
    found = dict(scales)

    def visit(node: Node, wanted: int) -> None:
        parts = [node.args[0], -node.args[1]] if node.op in ("Max", "Min") else terms(node)
        weight, scale = _balance(parts, found)
        scale = target if wanted else scale
        for sign, part in map(_bare, parts):
            if scale and part.name in parameters and part.name not in found and sign == wanted - weight:
                found[part.name], weight = scale, wanted
        for _, part in map(_bare, parts):
            if part is not node and part.args:
                visit(part, 0)
        if len(parts) == 1 and parts[0] is node:
            for arg in node.args:
                visit(arg, 0)

    visit(formula, int(target in OFFSETS))
    return found


def _shortest(powers: Powers, simple: list[Powers]) -> Powers:
    """`powers`, or a shorter unit of the table that is the same: J*s^2/(kg*m^2) is 1."""
    wanted = describe_powers(powers)
    for candidate in sorted([{}, *simple], key=len):
        other = describe_powers(candidate)
        same = other.dimensions == wanted.dimensions and math.isclose(other.scale, wanted.scale)
        if same and len(candidate) < len(powers) > 1:
            return candidate
    return powers
