"""A formula for print, whose constants have the digits that their uncertainties leave them."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kanphys.formula.parse import parse
from kanphys.formula.text import NEGLIGIBLE, last_place
from kanphys.formula.tree import Node, constant, substitute, symbols, walk
from kanphys.tasks.fit.law import Constant

# Correlated constants need more digits than each of them alone. They get them until no prediction moves by more than
# this share of its own standard error.
SHIFT = 0.5
MOST_EXTRA_DIGITS = 4
# A correlation matrix with a smaller eigenvalue has lost the combination that the data fix best.
SINGULAR = 1e-10


class Fitted(Protocol):
    @property
    def constants(self) -> Sequence[Constant]: ...

    @property
    def covariance(self) -> list[list[float]]: ...


def paper_formula(formula: Node, template: str, fitted: Fitted) -> Node:
    """`formula`, which is `template` with the constants of `fitted`. It stays as it is if one is not determined."""
    errors = np.array([found.stderr or 0.0 for found in fitted.constants])
    values = np.array([found.value for found in fitted.constants])
    if not len(values) or not np.all(errors > NEGLIGIBLE * np.abs(values)):
        return formula
    with np.errstate(all="ignore"):
        correlation = np.array(fitted.covariance) / errors / errors[:, None]
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < SINGULAR:
        return formula
    # Moving a jump, however little, may put rows on its other side.
    form = parse(template)
    at_jumps = {name for part in walk(form) if part.op == "Heaviside" for name in symbols(part)}
    for extra in range(MOST_EXTRA_DIGITS + 1):
        rounded = [
            found.value if found.name in at_jumps else round(found.value, extra - last_place(error))
            for found, error in zip(fitted.constants, errors, strict=True)
        ]
        shift = (rounded - values) / errors
        # A constant that became 0 would take its term or its divisor with it.
        if all(rounded) and math.sqrt(abs(shift @ np.linalg.solve(correlation, shift))) <= SHIFT:
            named = zip(fitted.constants, rounded, strict=True)
            return substitute(form, {found.name: constant(value) for found, value in named})
    return formula
