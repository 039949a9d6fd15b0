"""A wall's response to temperatures that are linear between rows, at any steps.

All poles of a wall's transfer function H lie on the negative real axis, so its inverse Laplace transform can run
along the rays at ±135°. The trapezoidal rule in log |s| converges geometrically there (Stenger, 1993), and turns
the response to a temperature u into

    H(0) u(t) + Im Σ w(k) z(k, t),    z(k, t) = ∫ exp(s(k) (t − τ)) du(τ),    w(k) ∝ H(s(k)) − H(0).

The rates s(k) do not depend on the wall. No pole has to be found, and one set of states z serves many walls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kanphys.arrays import Array
from kanphys.walls.wall import Complex, Wall

TOLERANCE = 1e-10

_RAY = np.exp(0.75j * np.pi)
# A state whose rate times the step is beyond this has forgotten all but the last slope.
_FORGETFUL = 50.0
_CHUNK_ROWS = 256


@dataclass(frozen=True)
class Modes:
    """The `nodes` [1/s] at which to sample a transfer function: 0, the `rates` of the states, and faster ones."""

    nodes: Complex
    rates: Complex
    spacing: float

    @classmethod
    def spanning(cls, step: float, memory: float, tolerance: float = TOLERANCE) -> Self:
        """For steps of at least `step` [s], and walls whose resistance times capacity is at most `memory` [s]."""
        spacing = np.pi**2 / 2 / -np.log(tolerance)
        slowest, fastest = np.log(tolerance / max(memory, step)), np.log(_FORGETFUL / step)
        # At a bare surface H grows as √s, so the sum's terms fall only as 1/√s.
        logs = np.arange(slowest, fastest - 2 * np.log(tolerance), spacing)
        nodes = _RAY * np.exp(logs)
        return cls(np.r_[0, nodes], nodes[logs < fastest + spacing], spacing)

    def weights(self, transfer: Complex) -> tuple[Array, Complex]:
        """H(0) and the states' weights, from H at the nodes on the last axis."""
        steady, last = transfer[..., 0].real, len(self.rates) - 1
        weights = self.spacing / np.pi * (transfer[..., 1:] - steady[..., None])
        # The faster states are all proportional to the last one.
        weights[..., last] = weights[..., last:] @ (self.rates[last] / self.nodes[1 + last :])
        return steady, weights[..., : last + 1]

    def states(self, seconds: Array, temperatures: Array, start: Complex | float = 0.0) -> Iterator[Complex]:
        """The states (row, input, rate) under `temperatures` (row, input), some rows at a time."""
        state = np.zeros((temperatures.shape[1], len(self.rates)), complex) + start
        yield state[None]
        for first in range(0, len(seconds) - 1, _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS + 1)
            steps, kind = np.unique(np.diff(seconds[rows]), return_inverse=True)
            exponents = np.outer(steps, self.rates)
            change = np.expm1(exponents)
            chunk = np.diff(temperatures[rows], axis=0)[:, :, None] * (change / exponents)[kind, None]
            for row, decay in zip(chunk, (1 + change)[kind], strict=True):
                row += decay * state
                state = row
            yield chunk


@dataclass(frozen=True)
class Response:
    """At each row, the flow [W/m²] through the inner and the outer face, and the `temperatures` (row, depth)."""

    inner_flow: Array
    outer_flow: Array
    temperatures: Array


def simulate(
    wall: Wall,
    seconds: Array,
    outside: Array | float,
    inside: Array | float,
    depths: Sequence[float] | Array = (),
    period: float | None = None,
) -> Response:
    """The response at rising `seconds` from a steady start. `depths` [m] count from the outer face.

    With a `period` [s], which is at least the rows' span, the temperatures have repeated for ever instead.
    """
    temperatures = np.column_stack(np.broadcast_arrays(seconds, outside, inside)[1:]).astype(float)
    cycle = seconds if period is None else np.union1d(seconds, seconds[0] + period)
    modes = Modes.spanning(np.diff(cycle).min() if len(cycle) > 1 else 1.0, wall.resistance * wall.capacity)
    start: Complex | float = 0.0
    if period is not None:
        for chunk in modes.states(cycle, np.vstack([temperatures, temperatures[0]])[: len(cycle)]):
            start = chunk[-1] / -np.expm1(modes.rates * period)
    s = modes.nodes
    transfers = [wall.inner_flow(s), wall.outer_flow(s), *wall.temperatures(list(depths), s)]
    steady, weights = modes.weights(np.array(transfers))
    weights = weights.reshape(len(transfers), -1).T
    lagging = [(chunk.reshape(len(chunk), -1) @ weights).imag for chunk in modes.states(seconds, temperatures, start)]
    response = temperatures @ steady.T + np.vstack(lagging)
    return Response(response[:, 0], response[:, 1], response[:, 2:])


def response_factors(wall: Wall, step: float, count: int) -> Array:
    """The rows X, Y and Z [W/(m²K)]: the flows 0 to `count` − 1 steps after a triangular pulse of 1 K and `step` [s].

    Y is the flow across the wall, and X and Z that into the outer and the inner face from a pulse on its own side.
    """
    modes = Modes.spanning(step, wall.resistance * wall.capacity)
    (across, inner), outer = wall.inner_flow(modes.nodes), wall.outer_flow(modes.nodes)[0]
    steady, weights = modes.weights(np.array([outer, across, -inner]))
    exponents = modes.rates * step
    at_peak = weights * np.expm1(exponents) / exponents
    # exp(s j) for every j is the product of two short tables.
    width = int(np.sqrt(count)) + 1
    coarse, fine = (np.exp(np.outer(np.arange(width) * stride, exponents)) for stride in (width, 1))
    later = ((at_peak * np.expm1(exponents))[:, None] * coarse @ fine.T).imag.reshape(3, -1)
    return np.column_stack([steady + at_peak.imag.sum(axis=1), later[:, : count - 1]])
