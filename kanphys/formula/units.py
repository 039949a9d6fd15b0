"""What a unit means in SI, and conversion between units.

A unit that is not known is a label: it takes part in products, and converts to nothing but itself.
"""

import math
from typing import TypeVar

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.formula.unit_names import DIFFERENCES, OFFSETS, Quantity, is_plain, read_word, size_of
from kanphys.formula.unit_text import MAX_LENGTH, Powers, format_powers, multiply, parse_powers, whole_label

Values = TypeVar("Values", float, Array)

# The units in which `tidy` writes a mass, if the dimension has one. It has only kg where the others do not serve.
_CARRIERS = ("W", "J", "Pa", "kg")
_BASE_UNITS = {"length": "m", "time": "s", "temperature": "K", "current": "A", "substance": "mol", "luminosity": "cd"}


def describe(unit: str) -> Quantity:
    """The meaning of `unit`. Only a lone degC or degF has an offset: in W/degC it is a step."""
    powers = unit_powers(unit)
    quantity = describe_powers(powers)
    lone = format_powers(powers)
    return Quantity(quantity.dimensions, quantity.scale, OFFSETS.get(lone, 0.0), lone == "deg")


def describe_powers(powers: Powers) -> Quantity:
    """The dimensions and scale of a product of units. The scale is 0 or infinite if no float holds it."""
    dimensions: Powers = {}
    scale = 1.0
    for name, power in powers.items():
        size = size_of(name) or Quantity({f"[{name}]": 1})
        try:
            scale *= size.scale**power
        except OverflowError:
            scale = math.inf
        dimensions = multiply(dimensions, size.dimensions, power)
    return Quantity(dimensions, scale)


def unit_powers(unit: str) -> Powers:
    """The units and labels that `unit` is made of, with their exponents."""
    powers = parse_powers(unit, read_word)
    if list(powers.values()) == [1]:
        return powers
    return as_difference(powers) if 0 < describe_powers(powers).scale < math.inf else whole_label(unit)


def as_difference(powers: Powers) -> Powers:
    """`powers` with each temperature scale replaced by its step."""
    steps: Powers = {}
    for name, power in powers.items():
        steps = multiply(steps, {DIFFERENCES.get(name, name): power})
    return steps


def difference_unit(unit: str | None) -> str | None:
    """The unit of a difference of two values in `unit`: K for degC."""
    return unit and format_powers(as_difference(unit_powers(unit)))


def standard(unit: str) -> str:
    """`unit` in one spelling: `Deg C` is `degC`, and `W/m²K` is `W/(m^2*K)`."""
    return format_powers(unit_powers(unit))


def is_unit(text: str) -> bool:
    """Whether `text`, which might be a name or a remark, is plainly a unit. `Ta`, `RH` and `T` are not."""
    return len(text) <= MAX_LENGTH and all(map(is_plain, unit_powers(text)))


def is_known(unit: str) -> bool:
    """Whether `unit` holds no label."""
    return len(unit) <= MAX_LENGTH and all(size_of(name) for name in unit_powers(unit))


def seconds_in(unit: str | None) -> float | None:
    """The seconds in one `unit`, or None unless it is a unit of time."""
    if unit is None or not is_known(unit):
        return None
    quantity = describe(unit)
    return quantity.scale if quantity.dimensions == {"time": 1} else None


def is_energy(unit: str | None) -> bool:
    """Whether `unit` is one of energy, or of energy per area."""
    dimensions = describe(unit).dimensions if unit and is_known(unit) else {}
    return dimensions in ({"mass": 1, "length": 2, "time": -2}, {"mass": 1, "time": -2})


def convert(values: Values, source: str, target: str, *, difference: bool | None = None) -> Values:
    """`values` in the unit `source`, expressed in `target`.

    Between K and degC or degF the answer depends on whether the values are temperatures or
    differences, so `difference` must then say which. `delta_degC` and `delta_degF` are always
    differences; degC to degF is a temperature unless `difference` is true.
    """
    old, new = describe(source), describe(target)
    if old.dimensions != new.dimensions:
        raise InputError(f"{source} cannot be converted to {target}")
    if any(standard(unit).startswith("delta_") for unit in (source, target)):
        difference = True
    if difference is None and bool(old.offset) != bool(new.offset):
        raise InputError(
            f"{source} to {target} is unclear: the values may be temperatures or differences. "
            f"Give them in {target}, or mark a difference as delta_degC"
        )
    shift = 0.0 if difference else (old.offset - new.offset) / new.scale
    return values * (old.scale / new.scale) + shift


def factor_between(source: Powers, target: Powers) -> float | None:
    """What a value in `source` is multiplied by to give it in `target`. None if their dimensions differ."""
    ratio = describe_powers(multiply(source, target, -1))
    return None if ratio.dimensions or not 0 < ratio.scale < math.inf else float(f"{ratio.scale:.14g}")


def is_mixed(powers: Powers) -> bool:
    """Whether `powers` holds two units of one dimension, as m/mm does."""
    sizes = [frozenset(size.dimensions.items()) for name in powers if (size := size_of(name)) and size.dimensions]
    return len(set(sizes)) < len(sizes)


def tidy(powers: Powers) -> Powers:
    """`powers`, or the same dimension in SI if that is shorter or `powers` is mixed: MJ/(h*m*K) gives W/(m*K)."""
    physical = {name: power for name, power in powers.items() if (size := size_of(name)) and size.dimensions}
    dimensions = describe_powers(physical).dimensions
    if set(dimensions) - {"mass", *_BASE_UNITS}:
        return powers
    written = [describe_powers({name: 1}).dimensions for name in physical]
    forms = []
    for carrier in _CARRIERS:
        carried = describe_powers({carrier: 1}).dimensions
        if carrier != "Pa" or carried in written:
            rest = multiply(dimensions, carried, -dimensions.get("mass", 0))
            form = multiply({carrier: dimensions.get("mass", 0)}, {_BASE_UNITS[key]: rest[key] for key in rest})
            forms.append(((len(form), carried not in written), form))
    shortest = min(forms, key=lambda ranked: ranked[0])[1]
    if len(shortest) < len(physical) or is_mixed(physical):
        return multiply(shortest, multiply(powers, physical, -1))
    return powers
