"""Dimensional analysis: the units of a formula and of its constants, and the factors that mixed units need.

A unit is a vector of exponents, so every sum and every function's argument gives a linear equation for
the unknown units. They are solved one after another. An equation without unknowns is skipped, as an
empirical law such as `a*log(t)` need not be homogeneous.

A typed number may stand for a quantity, as 48 may for 48 W/m, so its unit is one more unknown.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.temperatures import (
    Units,
    on_one_scale,
    rescaled,
    scale_of_sum,
    shifts_a_temperature,
    temperature_scales,
    unit_of_mean,
)
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, constants, number, replace_constants, symbol, symbols
from kanphys.formula.unit_names import DIFFERENCES
from kanphys.formula.unit_text import Powers, format_powers, multiply
from kanphys.formula.units import as_difference, factor_between, is_mixed, tidy, unit_powers

# The factors that come from geometry and calculus. Any other typed number may hide a unit.
PURE_NUMBERS = (0.25, 0.5, 1, 2, 3, 4, math.pi)
# Marks an unknown unit among the known ones. No unit's name holds a line break.
_UNKNOWN = "\n"


@dataclass(frozen=True)
class Converted:
    """A `formula` with the conversion factors that its units need, and the `units` that this gives its parameters."""

    formula: Node
    units: dict[str, str]


def constant_units(formula: Node, units: Units, target_unit: str | None) -> list[str | None]:
    """The unit of each fitted constant in printed order; None where `units`, by symbol, do not fix it."""
    values = {f"#{index}": value for index, value in enumerate(constants(formula))}
    named = replace_constants(formula, map(symbol, values))
    return list(parameter_units(named, values, units, target_unit).values())


def parameter_units(
    formula: Node, parameters: Mapping[str, float], units: Units, target_unit: str | None, fixed: Units | None = None
) -> dict[str, str | None]:
    """The unit of each named constant. `parameters` holds their values, which matter in exponents.

    `fixed` holds those that `convert_model` has settled. `formula` is then the one that it was given.
    """
    units = {name: unit for name, unit in units.items() if name not in parameters}
    if fixed is not None:
        units = on_one_scale(formula, parameters, units, target_unit)
    system = _System(_steps({**units, **(fixed or {})}), parameters, converted=fixed is not None)
    system.solve(formula, target_unit)
    simple = [*system.known.values(), *_steps({"": target_unit}).values()]
    scales = temperature_scales(formula, parameters, units, target_unit)
    found: dict[str, str | None] = {}
    for name in parameters:
        powers = system.solution({_UNKNOWN + name: 1})
        found[name] = (fixed or {}).get(name) or _written(powers and _shortest(powers, simple), scales.get(name))
    return found


def formula_unit(formula: Node, units: Units) -> str | None:
    """The unit of a formula without fitted constants, as it is written, or None if it has no single one."""
    used = {name: units.get(name) for name in symbols(formula)}
    if None in used.values():
        return None
    if mean := unit_of_mean(formula, used):
        return mean
    system = _System(_steps(used), {})
    powers = system.solution(system.solve(formula, None))
    if powers is None or not system.homogeneous or shifts_a_temperature(formula, used):
        return None
    return scale_of_sum(formula, used) or format_powers(powers)


def convert_model(formula: Node, parameters: Collection[str], units: Units, target_unit: str | None) -> Converted:
    """A written model made right for mixed `units`: with t in h and r in mm, `log(a*t/r**2)` gets a factor.

    The `parameters` get units that need few factors. Parts whose dimensions differ are left as they are.
    """
    given, units = units, on_one_scale(formula, parameters, units, target_unit)
    system = _System(_steps(units), {}, converted=True)
    system.solve(formula, target_unit)
    solved = {name: powers for name in parameters if (powers := system.solution({_UNKNOWN + name: 1})) is not None}
    for name, powers in solved.items():
        if is_mixed(powers) or factor_between(powers, tidy(powers)) == 1:
            solved[name] = tidy(powers)
    converter = _Converter(system.known | solved, strict=False)
    converted = converter.into(*converter.convert(formula), _steps({"": target_unit}).get(""))
    scales = temperature_scales(formula, parameters, units, target_unit)
    found = {name: _written(powers, scales.get(name)) or "1" for name, powers in solved.items()}
    return Converted(rescaled(converted, given, units), found)


def convert_derived(formula: Node, units: Units) -> tuple[Node, str | None]:
    """`formula` with the factors that give its value in a tidy unit, and that unit. Dimensions must not clash.

    The unit is None if a symbol has none, or a typed number may hide one. In a product, degC counts as a difference.
    """
    given, units = units, on_one_scale(formula, (), units, None)
    if mean := unit_of_mean(formula, units):
        return rescaled(formula, given, units), mean
    converter = _Converter(_steps(units), strict=True)
    converted, powers = converter.convert(formula)
    if powers is None or shifts_a_temperature(formula, units):
        return rescaled(converted, given, units), None
    scale = scale_of_sum(formula, units)
    wanted = as_difference({scale: 1}) if scale else tidy(powers)
    return rescaled(converter.into(converted, powers, wanted), given, units), _written(wanted, scale)


@dataclass
class _System:
    """The equations for unknown units. Those of functions' `arguments` are the least sure, and are solved last.

    `converted` says that the formula is evaluated with the factors of `_Converter`.
    """

    known: dict[str, Powers]
    parameters: Mapping[str, float]
    converted: bool = False
    solved: dict[str, Powers] = field(default_factory=dict)
    arguments: list[Powers] = field(default_factory=list)
    anonymous: int = 0
    homogeneous: bool = True

    def solve(self, formula: Node, target_unit: str | None) -> Powers:
        """Solve the equations of `formula`, and return its unit."""
        unit = self.unit_of(formula)
        if target_unit is not None:
            self.equate(unit, as_difference(unit_powers(target_unit)))
        for argument in self.arguments:
            self.equate(argument, {})
        return unit

    def solution(self, powers: Powers) -> Powers | None:
        powers = self.resolve(powers)
        return None if any(key.startswith(_UNKNOWN) for key in powers) else powers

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

    def new_unknown(self) -> Powers:
        self.anonymous += 1
        return {f"{_UNKNOWN}{self.anonymous}": 1}

    def unit_of(self, node: Node) -> Powers:
        if node.is_numeric:
            return {} if abs(node.value) in PURE_NUMBERS else self.new_unknown()
        if node.op == "symbol":
            return self.known.get(node.name, {_UNKNOWN + node.name: 1})
        if node.op == "lag":
            return self.unit_of(node.args[0])
        parts = [self.unit_of(arg) for arg in node.args]
        match OPERATORS[node.op].units:
            case "same":
                parts = [part for arg, part in zip(node.args, parts, strict=True) if not _adapts(arg)] or parts
                self.equate(parts[0], parts[-1])
                return parts[0]
            case "pure":
                # The argument of a sine is in radians, so it is pure, too.
                self.arguments.append({key: power for key, power in parts[0].items() if key != "rad"})
                return {}
            case "sign":
                return {}
            case "power" if set(symbols(node.args[1])) & (set(self.known) - set(self.parameters)):
                self.arguments += parts
                return {}
            case "power":
                self.equate(parts[1], {})
                if self.converted and symbols(node.args[1]) and factor_between(parts[0], {}) is not None:
                    return {}
        powers = _product(node, parts, self.parameters)
        return self.new_unknown() if powers is None else powers


@dataclass(frozen=True)
class _Converter:
    """Puts factors where like quantities meet in different units. `strict` refuses unlike ones."""

    known: Mapping[str, Powers]
    strict: bool

    def convert(self, node: Node) -> tuple[Node, Powers | None]:
        """`node` with its factors, and its unit if that is known."""
        if node.is_numeric:
            return node, {} if abs(node.value) in PURE_NUMBERS else None
        if node.op in ("symbol", "lag"):
            return node, self.known.get(symbols(node)[0])
        args, units = zip(*map(self.convert, node.args), strict=True)
        match OPERATORS[node.op].units:
            case "same":
                units = tuple(None if _adapts(arg) else unit for arg, unit in zip(node.args, units, strict=True))
                common = next((unit for unit in units if unit is not None), None)
                return Node(node.op, tuple(map(self.into, args, units, [common] * len(args)))), common
            case "pure":
                # The logarithm of a time is that of its number, as in a*log(t) + b.
                is_number = node.op == "log" and units[0] and factor_between(units[0], {}) is None
                return Node(node.op, args if is_number else (self.into(args[0], units[0], {}),)), {}
            case "sign":
                return Node(node.op, args), {}
            case "power" if symbols(node.args[1]):
                # Only a pure base has a power whose unit does not depend on the exponent's value.
                is_pure = units[0] is not None and factor_between(units[0], {}) is not None
                base = self.into(args[0], units[0], {}) if is_pure else args[0]
                return base ** self.into(args[1], units[1], {}), {} if is_pure else None
            case "power":
                units = (units[0], {})
        return Node(node.op, args), None if None in units else _product(node, list(units), {})

    def into(self, node: Node, unit: Powers | None, wanted: Powers | None) -> Node:
        """`node`, which is in `unit`, in the unit `wanted`."""
        if unit is None or wanted is None:
            return node
        factor = factor_between(unit, wanted)
        if factor is None and self.strict:
            needed = format_powers(wanted) if wanted else "a pure number"
            raise InputError(f"{to_text(node)[:80]} is in {format_powers(unit)}, where {needed} is needed")
        if factor is None or factor == 1:
            return node
        divisor = float(f"{1 / factor:.12g}")
        return node / number(divisor) if factor < 1 and divisor.is_integer() else number(factor) * node


def _product(node: Node, parts: list[Powers], values: Mapping[str, float]) -> Powers | None:
    """The unit of a product, quotient, root or power. None if the exponent is not among the `values`, or is absurd."""
    rule = OPERATORS[node.op].units
    if rule in ("product", "quotient"):
        return multiply(parts[0], parts[1], 1 if rule == "product" else -1)
    if rule == "root" or not parts[0]:
        return multiply({}, parts[0], 0.5)
    exponent = float(evaluate(node.args[1], values)) if set(symbols(node.args[1])) <= set(values) else math.nan
    return multiply({}, parts[0], exponent) if abs(exponent) < 100 else None


def _adapts(node: Node) -> bool:
    """A plain number takes the unit of what it is added to, as in T + 273.15. Only 1 stays pure."""
    return node.is_numeric and abs(node.value) != 1


def _steps(units: Units) -> dict[str, Powers]:
    return {name: as_difference(unit_powers(unit)) for name, unit in units.items() if unit is not None}


def _written(powers: Powers | None, scale: str | None) -> str | None:
    """`powers` as text, or the `scale` of a temperature if they are its step."""
    unit = None if powers is None else format_powers(powers)
    return scale if scale and unit == DIFFERENCES[scale] else unit


def _shortest(powers: Powers, simple: list[Powers]) -> Powers:
    """`powers`, or a shorter unit of the table that is the same: J*s^2/(kg*m^2) is 1."""
    shorter = (unit for unit in sorted([{}, *simple], key=len) if len(unit) < len(powers) > 1)
    return next((unit for unit in shorter if factor_between(powers, unit) == 1), powers)
