"""Which parts of a formula are temperatures on a scale such as degC, and which are differences.

Temperatures are counted with their signs. A sum that holds one, net, is a temperature; one with none is a difference.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from kanphys.errors import InputError
from kanphys.formula.tree import Node, number, symbols, terms
from kanphys.formula.unit_names import OFFSETS
from kanphys.formula.units import convert, standard

Units = Mapping[str, str | None]
# A part of a sum, with its sign.
Term = tuple[int, Node]


def temperature_scales(formula: Node, parameters: Collection[str], units: Units, target: str | None) -> dict[str, str]:
    """The symbols that are temperatures, with their scales.

    Among the `parameters` they are those that make the formula a temperature, and each inner sum a difference.
    """
    found, result = _scales(units), _scales({"": target}).get("")
    for parts, wanted in _sums(formula, int(result is not None)):
        count, scale = _count(parts, found)
        scale = result if wanted else scale
        for sign, part in parts:
            if scale and part.name in parameters and part.name not in found and sign == wanted - count:
                found[part.name], count = scale, wanted
    return found


def on_one_scale(formula: Node, parameters: Collection[str], units: Units, target: str | None) -> Units:
    """The units of the symbols of `formula`, with one scale for all temperatures: the target's, if it has one.

    A value in K that stands where a temperature in degC or degF is due may be either kind, so it is refused.
    """
    used = {name: units.get(name) for name in symbols(formula) if name not in parameters}
    main = next(iter(_scales({"": target, **used}).values()), None)
    if main is None:
        return used
    temperatures = temperature_scales(formula, parameters, used, target)
    for parts, wanted in _sums(formula, len(_scales({"": target}))):
        lacking = wanted - _count(parts, temperatures)[0]
        for sign, part in parts:
            if sign == lacking and (unit := used.get(part.name)) and standard(unit) == "K":
                raise InputError(
                    f"{part.name} is in K beside temperatures in {main}. "
                    f"Give it in {main} if it is a temperature, or in delta_degC if it is a difference"
                )
    return used | dict.fromkeys(_scales(used), main)


def rescaled(node: Node, units: Units, wanted: Units) -> Node:
    """`node` with each temperature converted from its scale in `units` to that in `wanted`."""
    if node.op not in ("symbol", "lag"):
        return replace(node, args=tuple(rescaled(arg, units, wanted) for arg in node.args))
    (name,) = symbols(node)
    source, target = units.get(name), wanted.get(name)
    if not source or not target or standard(source) == standard(target):
        return node
    step, zero = convert(1.0, source, target, difference=True), convert(0.0, source, target)
    return number(float(f"{step:.14g}")) * node + number(float(f"{zero:.12g}"))


def scale_of_sum(formula: Node, units: Units) -> str | None:
    """The scale of `formula`, if it is a temperature plus differences."""
    count, scale = _count(_signed(terms(formula)), _scales(units))
    return scale if count == 1 else None


def shifts_a_temperature(formula: Node, units: Units) -> bool:
    """Whether a number is added to a temperature: that may give a difference, kelvins or a temperature."""
    parts = _signed(terms(formula))
    return any(part.is_numeric for _, part in parts) and _count(parts, _scales(units))[0] != 0


def unit_of_mean(formula: Node, units: Units) -> str | None:
    """The one unit of all its symbols, if `formula` is a weighted mean of them, their largest or their smallest."""
    used = {(unit := units.get(name)) and standard(unit) for name in symbols(formula)}
    return used.pop() if len(used) == 1 and math.isclose(_total_weight(formula), 1, rel_tol=1e-3) else None


def _total_weight(node: Node) -> float:
    """The sum of the coefficients of a linear formula. NaN for any other."""
    if node.op in ("symbol", "lag"):
        return 1.0
    weights = [_total_weight(arg) for arg in node.args if not arg.is_numeric]
    numbers = [arg.value for arg in node.args if arg.is_numeric]
    match node.op, weights:
        case "add" | "sub", [left, right]:
            return left + right if node.op == "add" else left - right
        case "neg", [weight]:
            return -weight
        case "mul", [weight]:
            return weight * numbers[0]
        case "div", [weight] if node.args[1].is_numeric and numbers[0]:
            return weight / numbers[0]
        case "Max" | "Min", [first, *rest] if all(math.isclose(first, other) for other in rest):
            return first
    return math.nan


def _scales(units: Units) -> dict[str, str]:
    return {name: scale for name, unit in units.items() if unit and (scale := standard(unit)) in OFFSETS}


def _signed(parts: list[Node]) -> list[Term]:
    signed = []
    for part in parts:
        sign = 1
        while part.op in ("neg", "lag"):
            sign, part = -sign if part.op == "neg" else sign, part.args[0]
        signed.append((sign, part))
    return signed


def _count(parts: list[Term], scales: Mapping[str, str]) -> tuple[int, str | None]:
    """How many temperatures the sum of `parts` holds, net, and their scale."""
    found = [(sign, scales[part.name]) for sign, part in parts if part.op == "symbol" and part.name in scales]
    return sum(sign for sign, _ in found), found[0][1] if found else None


def _sums(node: Node, wanted: int) -> Iterator[tuple[list[Term], int]]:
    """Every sum in `node`, outermost first, with the temperatures that it should hold. A comparison is a difference."""
    is_comparison = node.op in ("Max", "Min")
    parts = _signed([node.args[0], -node.args[1]] if is_comparison else terms(node))
    yield parts, 0 if is_comparison else wanted
    for _, part in parts:
        for inner in part.args if part is node else [part] * bool(part.args):
            yield from _sums(inner, 0)
