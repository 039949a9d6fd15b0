"""Loops over rows that compile to SIMD. The C library's exp, log and sin take one number at a time."""

import math

import numpy as np

from kanphys.arrays import Array
from kanphys.search.kernel.jit import compiled, exact

# Taylor coefficients, highest first, enough for double precision on each reduced range.
_EXP = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH = tuple(2 / k for k in range(19, 0, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(19, 0, -2))
_LN2 = math.log(2)
# Adding this leaves the nearest whole number in a double's low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@exact
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for k in range(len(coefficients)):
        total = total * x + coefficients[k]
    return total


@exact
def exp(argument: Array, out: Array) -> None:
    for i in range(len(out)):
        x = -700.0 if argument[i] < -700.0 else argument[i]
        shifted = np.float64(x * (1 / _LN2) + _ROUNDER)
        scale = np.int64((shifted.view(np.int64) + 1023) << 52).view(np.float64)
        value = scale * _polynomial(_EXP, x - (shifted - _ROUNDER) * _LN2)
        out[i] = np.inf if x > 700.0 else value


@exact
def log(argument: Array, out: Array) -> None:
    for i in range(len(out)):
        x = np.float64(argument[i])
        twos = (x.view(np.int64) - _ROOT_HALF_BITS) >> 52
        mantissa = np.int64(x.view(np.int64) - (twos << 52)).view(np.float64)
        ratio = (mantissa - 1) / (mantissa + 1)
        whole = np.int64(twos + _ROUNDER_BITS).view(np.float64) - _ROUNDER
        value = whole * _LN2 + ratio * _polynomial(_ATANH, ratio * ratio)
        out[i] = value if (x > 0) & (x < np.inf) else np.nan


@compiled
def asinh(argument: Array, scale: float, spare: Array, out: Array) -> None:
    """out = asinh(argument/scale), to an absolute error of rounding."""
    for i in range(len(out)):
        size = abs(argument[i]) / scale
        spare[i] = size + np.sqrt(1 + size * size)
    log(spare, out)
    for i in range(len(out)):
        out[i] = -out[i] if argument[i] < 0 else out[i]


@exact
def sin(argument: Array, half_turns: float, out: Array) -> None:
    """out = sin(argument + π·half_turns)"""
    for i in range(len(out)):
        turns = argument[i] * (1 / np.pi) + half_turns
        shifted = np.float64(turns + _ROUNDER)
        angle = (turns - (shifted - _ROUNDER)) * np.pi
        value = angle * _polynomial(_SIN, angle * angle)
        value = -value if shifted.view(np.int64) & 1 else value
        out[i] = value if abs(turns) < 1e9 else np.nan


@compiled
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def fill(out: Array, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@compiled
def scale(a: Array, by: float, out: Array) -> None:
    for i in range(len(out)):
        out[i] = a[i] * by


@compiled
def add_scaled(a: Array, by: float, out: Array) -> None:
    for i in range(len(out)):
        out[i] += a[i] * by


@compiled
def product(a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = a[i] * b[i]


@compiled
def multiply(by: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] *= by[i]


@compiled
def extent(a: Array) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for value in a:
        low, high = min(low, value), max(high, value)
    return low, high


@compiled
def is_simple(exponent: float) -> bool:
    """Whether products and a square root give this power."""
    return abs(exponent) <= 8 and 2 * exponent == int(2 * exponent)


@compiled
def multiply_power(base: Array, exponent: float, out: Array) -> None:
    """out *= base**exponent, for a simple exponent."""
    whole = math.floor(exponent)
    if whole != exponent and exponent < 0:
        whole += 1
        for i in range(len(out)):
            out[i] /= np.sqrt(base[i])
    elif whole != exponent:
        for i in range(len(out)):
            out[i] *= np.sqrt(base[i])
    for _ in range(whole):
        multiply(base, out)
    for _ in range(-whole):
        for i in range(len(out)):
            out[i] /= base[i]
