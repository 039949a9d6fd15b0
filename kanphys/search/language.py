"""What formulas are made of: the atoms that stand for the inputs, and the allowed functions."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError, suggestion
from kanphys.estimate.costs import DEFINED_COST, RADIANS_COST, SHIFTED_COST
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import ARITHMETIC, FUNCTIONS, OPERATORS, function_named
from kanphys.formula.parse import Macro, parse_macros
from kanphys.formula.tree import PI, Node, call, constant, number, symbol
from kanphys.formula.units import describe
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples
from kanphys.search.sums import Group, Sum

Dimension = Mapping[str, float]

MAX_MACRO_ATOMS = 24
# A column whose range is this small a share of its values, such as years or timestamps, has a distant origin.
NARROW = 0.02
# A series that starts this many times its length after time 0 has forgotten it, and is counted from its own start.
LATE = 2.0
# Jumps with a smaller share of the rows between them are one.
NEAR_SHARE = 0.02
_POWERS = ("pow", "power", "powers", "^", "**")
_SIGNS = ("+", "-", "*", "/", *ARITHMETIC)


@dataclass(frozen=True)
class Jump:
    """The place where the input `name` passes `threshold`."""

    name: str
    threshold: float

    def is_near(self, other: "Jump", inputs: Mapping[str, Array]) -> bool:
        """Whether hardly any rows lie between the two."""
        column = inputs[self.name]
        between = int(np.sum((column > self.threshold) != (column > other.threshold)))
        return self.name == other.name and between <= max(NEAR_SHARE * len(column), 1)

    def atoms(self) -> "tuple[Atom, Atom]":
        """The steps that are 1 below the threshold, and above it."""
        x, size = symbol(self.name), constant(abs(self.threshold))
        sides = (size - x, x - size) if self.threshold > 0 else (-size - x, x + size) if self.threshold else (-x, x)
        below, above = (Atom(call("Heaviside", side), {}, jump=self) for side in sides)
        return below, above


@dataclass(frozen=True)
class Atom:
    """A variable of the search: an input or a formula of inputs, which costs `surcharge` nats more than one.

    One with a `shift`, such as an absolute temperature, is the atom before it plus that. One with a `jump` is 1 on
    one side of it, and 0 on the other.
    """

    node: Node
    dimension: Dimension | None
    surcharge: float = 0.0
    shift: float = 0.0
    jump: Jump | None = None
    is_angle: bool = False


@dataclass(frozen=True)
class Language:
    """`functions` names rows of the operator table, and `macros` of one argument. `powers` allows any exponent.

    `spans` holds each input's lowest and highest value.
    """

    atoms: tuple[Atom, ...]
    target_dimension: Dimension | None
    functions: tuple[str, ...]
    macros: Mapping[str, Macro]
    powers: bool
    roots: bool
    jumps: bool = False
    spans: Mapping[str, tuple[float, float]] = field(default_factory=dict)


def language_for(samples: Samples, options: FitOptions) -> Language:
    macros = parse_macros(options.define)
    allowed = _allowed(options.operators, macros)
    distinct: dict[bytes, str] = {}
    for name, column in samples.inputs.items():
        if np.ptp(column):
            distinct.setdefault(column.tobytes(), name)
    atoms = [atom for name in distinct.values() for atom in _atoms(name, samples)]
    atoms += _macro_atoms(macros, samples)
    unary = {name: macro for name, macro in macros.items() if len(macro.parameters) == 1}
    return Language(
        atoms=tuple(atoms),
        target_dimension=describe(samples.target_unit).dimensions if samples.target_unit else None,
        functions=(*(name for name in FUNCTIONS if name in allowed and name not in ("sqrt", "Heaviside")), *unary),
        macros=unary,
        powers="pow" in allowed,
        roots="pow" in allowed or "sqrt" in allowed,
        jumps="Heaviside" in allowed,
        spans={name: (float(column.min()), float(column.max())) for name, column in samples.inputs.items()},
    )


def round_origin(low: float, span: float) -> float:
    """A round number near the start of a column."""
    return round(low, 1 - math.floor(math.log10(span)))


def dimension_key(dimension: Dimension | None) -> float:
    """One number that adds as dimensions multiply, and differs between unlike ones. NaN if unknown."""
    if dimension is None:
        return math.nan
    return sum(power * (1 + zlib.crc32(base.encode()) / 2**32) for base, power in dimension.items())


def dimension_of(terms: Sum, language: Language) -> Dimension | None:
    """The dimension of a sum's first term, if it holds no functions."""
    total: dict[str, float] = {}
    for base, exponent, _ in terms[0].factors:
        dimension = dimension_of(base.terms, language) if isinstance(base, Group) else language.atoms[base].dimension
        if dimension is None:
            return None
        total |= {name: total.get(name, 0) + power * exponent for name, power in dimension.items()}
    return {name: power for name, power in total.items() if abs(power) > 1e-9}


def _allowed(names: tuple[str, ...] | None, macros: Mapping[str, Macro]) -> set[str]:
    if names is None:
        return {name for name, operator in OPERATORS.items() if operator.searched}
    allowed = set()
    for name in (name.strip() for name in names):
        if known := "pow" if name.lower() in _POWERS else function_named(name):
            allowed.add(known)
        elif name and name not in (*_SIGNS, *macros):
            choices = ["pow", *FUNCTIONS, *macros]
            raise InputError(
                f'there is no operator "{name[:80]}".{suggestion(name, choices)} '
                f"Add your own with --define, or choose from: {', '.join(choices)}"
            )
    return allowed


def _atoms(name: str, samples: Samples) -> list[Atom]:
    """The input, and also its absolute temperature, its angle in radians, or its rise above a distant origin."""
    quantity = describe(samples.units[name]) if name in samples.units else None
    plain = Atom(symbol(name), quantity.dimensions if quantity else None, is_angle=samples.units.get(name) == "rad")
    low, span = float(samples.inputs[name].min()), float(np.ptp(samples.inputs[name]))
    if quantity and quantity.offset:
        shift = round(quantity.offset / quantity.scale, 6)
        return [plain, Atom(plain.node + number(shift), plain.dimension, SHIFTED_COST, shift)]
    if quantity and quantity.degrees:
        return [plain, Atom(PI * plain.node / number(180), plain.dimension, RADIANS_COST, is_angle=True)]
    if plain.dimension == {"time": 1} and not samples.independent and 0 < LATE * span < low:
        return [Atom(plain.node - number(round_origin(low, span)), plain.dimension)]
    if span < NARROW * low:
        origin = round_origin(low, span)
        return [plain, Atom(plain.node - number(origin), plain.dimension, SHIFTED_COST, -origin)]
    return [plain]


def _macro_atoms(macros: Mapping[str, Macro], samples: Samples) -> list[Atom]:
    """Each macro applied to the inputs, where that is defined and varies."""
    atoms: list[Atom] = []
    for macro in macros.values():
        choices = permutations(map(symbol, samples.inputs), len(macro.parameters))
        for _, args in zip(range(MAX_MACRO_ATOMS), choices, strict=False):
            values = evaluate(node := macro.apply(*args), samples.inputs)
            if np.all(np.abs(values) < 1e100) and np.ptp(values):
                atoms.append(Atom(node, None, DEFINED_COST))
    return atoms
