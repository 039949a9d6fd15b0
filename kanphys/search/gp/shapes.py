"""The ways in which mutations apply a function to an argument s: f(s), 1 − f(s), 1/f(1 + s) and so on."""

import math
from collections.abc import Sequence

import numpy as np

from kanphys.search.gp.genes import PLAIN

# (1 + beside_one·f(sign·s + offset))^exponent, or f alone if `beside_one` is 0. An offset of NaN is a random one.
# A shape `from_zero` is 0 at s = 0, with a finite slope.
SHAPE = np.dtype(
    [("function", "i8"), *((name, "f8") for name in ("sign", "offset", "beside_one", "exponent")), ("from_zero", "?")],
    align=True,
)
_ANY = math.nan
# For each function: (sign, offset, beside_one, from_zero), and how often it is drawn with each exponent.
_Variants = dict[tuple[float, float, float, bool], dict[int, int]]
_KINKED: _Variants = {(1, 0, 0, False): {1: 3}, (-1, 0, 0, False): {1: 3}}
_USUAL: _Variants = {(1, 0, 0, False): {1: 3}, (1, _ANY, 0, False): {1: 1}}
_ODD: _Variants = {(1, 0, 0, True): {1: 2}}
_VARIANTS: dict[str, _Variants] = {
    "exp": {
        (-1, 0, 0, False): {1: 10},
        (1, 0, 0, False): {1: 3},
        (-1, 0, -1, True): {1: 10, -1: 3},
        (1, 0, -1, True): {1: 2, -1: 4},
        (-1, 0, 1, False): {1: 1, -1: 2},
    },
    "log": {(1, 0, 0, False): {1: 5, -1: 3, -2: 1}, (1, 1, 0, True): {1: 4, -1: 2}, (-1, 1, 0, True): {1: 2, -1: 2}},
    "sin": {(1, 0, 0, True): {1: 6, 2: 3, -1: 1, -2: 2}, (1, _ANY, 0, False): {1: 4}},
    "cos": {(1, 0, 0, False): {1: 6, 2: 1, -1: 2}, (1, 0, -1, False): {1: 1, -1: 1}, (1, 0, 1, False): {1: 1, -1: 1}},
    "tanh": {(1, 0, 0, True): {1: 5, -1: 1}, (1, _ANY, 0, False): {1: 1}},
    "erfc": {(1, 0, 0, False): {1: 4}},
    "erf": _ODD,
    "asin": _ODD,
    "atan": _ODD,
    "acos": {(1, 0, 0, False): {1: 1}, (-1, 0, 0, False): {1: 1}},
    "Abs": {(1, 0, 0, False): {1: 1}},
    "Max": _KINKED,
    "Min": _KINKED,
}


def shapes_of(functions: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """The shapes of the allowed `functions`, each as many times as its weight. `names` gives their codes."""
    rows = [
        (names.index(function), sign, offset, beside_one, exponent, from_zero)
        for function in functions
        for (sign, offset, beside_one, from_zero), weights in _VARIANTS.get(function, _USUAL).items()
        for exponent, weight in weights.items()
        for _ in range(weight if function in _VARIANTS else 4 * weight)
    ]
    return np.array(rows or [(PLAIN, 1, 1, 0, -1, False)], SHAPE)
