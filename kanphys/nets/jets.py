"""Values that carry their first and second derivatives forward through a network.

A jet is a tensor `[streams, points, width]`. Stream 0 holds values, the next hold the slope along
each coordinate, and the last hold the second derivatives that `Streams.pairs` lists. Carrying
them costs a few forward passes, where nested autograd costs dozens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Streams:
    """Which derivatives a jet carries, and the calculus on them."""

    coordinates: int
    pairs: tuple[tuple[int, int], ...]
    """The two coordinates of each second derivative."""

    @property
    def axes(self) -> list[tuple[int, ...]]:
        """For each stream, the coordinates that it is differentiated along."""
        return [(), *((axis,) for axis in range(self.coordinates)), *self.pairs]

    @property
    def seconds(self) -> list[tuple[int, int, int]]:
        """The stream of each second derivative, then the streams of its two slopes."""
        return [(1 + self.coordinates + n, 1 + i, 1 + j) for n, (i, j) in enumerate(self.pairs)]

    def chain(self, x: Tensor, derivatives: Sequence[Tensor]) -> Tensor:
        """The jet of f(x), given f and its first three derivatives at the values of `x`.

        The third serves only the backward pass. An axis of `x` of length 1 may broadcast.
        """
        jet: Tensor = _Chain.apply(x, derivatives, self)
        return jet

    def times(self, a: Tensor, b: Tensor) -> Tensor:
        """The jet of a product."""
        jet: Tensor = _Product.apply(a, b, self)
        return jet

    def tanh(self, x: Tensor) -> Tensor:
        """The jet of tanh(x)."""
        return self.chain(x, _tanh(x[0].detach()))

    def sigmoid(self, x: Tensor) -> Tensor:
        """The jet of 1 / (1 + exp(-x))."""
        return self.chain(x, _sigmoid(x[0].detach()))

    def gelu(self, x: Tensor) -> Tensor:
        """The jet of GELU in its sigmoid form, which keeps the error function out of the network."""
        rate = 1.702
        z = rate * x[0].detach()
        s0, s1, s2, s3 = _sigmoid(z)
        return self.chain(x, (z * s0 / rate, s0 + z * s1, rate * (2 * s1 + z * s2), rate**2 * (3 * s2 + z * s3)))


def _tanh(x: Tensor) -> tuple[Tensor, ...]:
    value = torch.tanh(x)
    slope = 1 - value * value
    return value, slope, -2 * value * slope, slope * (4 - 6 * slope)


def _sigmoid(x: Tensor) -> tuple[Tensor, ...]:
    value = torch.sigmoid(x)
    slope = value * (1 - value)
    return value, slope, slope * (1 - 2 * value), slope * (1 - 6 * slope)


class _Chain(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, f: Sequence[Tensor], streams: Streams) -> Tensor:
        ctx.save_for_backward(x)
        ctx.f, ctx.streams = f, streams
        jet = x * f[1]
        jet[0] = f[0]
        for second, i, j in streams.seconds:
            jet[second].addcmul_(f[2], x[i] * x[j])
        return jet

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        (x,), (grad,), f = ctx.saved_tensors, grads, ctx.f
        result = (grad * f[1]).sum_to_size(x.shape)
        bend = (grad[1:] * f[2]).sum_to_size(x[1:].shape)
        result[0] += (bend * x[1:]).sum(0)
        for second, i, j in ctx.streams.seconds:
            result[0].addcmul_((grad[second] * f[3]).sum_to_size(x[0].shape), x[i] * x[j])
            result[i].addcmul_(bend[second - 1], x[j])
            result[j].addcmul_(bend[second - 1], x[i])
        return result, None, None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, streams: Streams) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.streams = streams
        jet = a * b[0]
        jet[1:].addcmul_(b[1:], a[0])
        for second, i, j in streams.seconds:
            jet[second].addcmul_(a[i], b[j]).addcmul_(a[j], b[i])
        return jet

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        (a, b), (grad,) = ctx.saved_tensors, grads

        def through(other: Tensor) -> Tensor:
            result = grad * other[0]
            result[0] = (grad * other).sum(0)
            for second, i, j in ctx.streams.seconds:
                result[i].addcmul_(grad[second], other[j])
                result[j].addcmul_(grad[second], other[i])
            return result

        return through(b), through(a), None
