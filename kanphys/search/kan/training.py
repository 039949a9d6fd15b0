"""Train one small KAN by Levenberg-Marquardt, with pruning and grid refinement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kanphys.arrays import Array, Mask
from kanphys.nets.kan import Kan, KanLayer, activations, layer_through, linearize, regrid, weights_of, with_weights
from kanphys.nets.levenberg import LevenbergMarquardt

ORDER = 3
STEPS_PER_ROUND = 10
CHECK_EVERY = 7
# An edge is pruned if its spread is below this share of the strongest one's in its layer.
WEAK_EDGE = 0.004


@dataclass(frozen=True)
class Scaling:
    """Columns as a network sees them: standardised, after a logarithm where `floors` is positive.

    On logarithms a sum node is a product of powers. A floor stands in for the logarithm of zero.
    """

    floors: Array
    means: Array
    spreads: Array

    @classmethod
    def of(cls, values: Array) -> "Scaling":
        positive = np.where(values > 0, values, np.inf).min(axis=0)
        floors = np.where((values.min(axis=0) >= 0) & (np.mean(values == 0, axis=0) < 0.1), positive / 20, 0.0)
        raw = cls(floors, np.zeros(len(floors)), np.ones(len(floors))).forward(values)
        return cls(floors, raw.mean(axis=0), np.maximum(raw.std(axis=0), 1e-300))

    @property
    def logarithmic(self) -> Mask:
        return self.floors > 0

    def forward(self, values: Array) -> Array:
        logs = np.log(np.maximum(values, self.floors), where=self.logarithmic, out=values.copy())
        return (logs - self.means) / self.spreads

    def slopes(self, values: Array) -> Array:
        return 1 / (self.spreads * np.where(self.logarithmic, np.maximum(values, self.floors), 1))


@dataclass(frozen=True)
class Response:
    """The target as a network sees it: standardised, after asinh(y/`knee`) if it has a long tail."""

    knee: float
    mean: float
    spread: float

    @classmethod
    def of(cls, target: Array) -> "Response":
        typical = float(np.median(np.abs(target)))
        knee = max(typical, float(np.std(target)) / 2) if np.abs(target).max() > 8 * typical else 0.0
        raw = cls(knee, 0.0, 1.0).forward(target)
        return cls(knee, float(raw.mean()), float(raw.std()) or 1.0)

    def forward(self, target: Array) -> Array:
        return ((np.arcsinh(target / self.knee) if self.knee else target) - self.mean) / self.spread

    def backward(self, output: Array) -> Array:
        raw = self.mean + self.spread * output
        return self.knee * np.sinh(raw) if self.knee else raw


@dataclass(frozen=True)
class Trained:
    """A network, and its `error` on the training rows that were kept from it, as a share of the target's spread."""

    kan: Kan
    scaling: Scaling
    response: Response
    error: float

    def nodes(self, values: Array) -> list[Array]:
        """The scaled inputs and every layer's outputs, for `values` (rows, inputs)."""
        return [each.cpu().numpy() for each in activations(self.kan, self._inputs(values))]

    def predict(self, values: Array) -> Array:
        return self.response.backward(self.nodes(values)[-1][:, 0])

    def gradients(self, values: Array) -> Array:
        """The derivatives (rows, inputs) of the network's output by the unscaled inputs."""
        return linearize(self.kan, self._inputs(values))[2].cpu().numpy() * self.scaling.slopes(values)

    def edges(self, layer: int, seen: Array) -> Array:
        """The values (rows, inputs, outputs) of a layer's edges where its inputs are `seen`."""
        return _edges(self.kan[layer], self.kan[0].low.new_tensor(seen)).cpu().numpy()

    def _inputs(self, values: Array) -> Tensor:
        return self.kan[0].low.new_tensor(self.scaling.forward(values))


def train(
    values: Array,
    target: Array,
    hidden: Sequence[int],
    grids: Sequence[int],
    rng: np.random.Generator,
    device: torch.device,
    stop: Callable[[], object],
) -> Trained:
    """A KAN [inputs, *hidden, 1], trained for one round on each of `grids` intervals. The best round is kept."""
    scaling, response = Scaling.of(values), Response.of(target)
    x, y = (torch.tensor(each, device=device) for each in (scaling.forward(values), response.forward(target)))
    checked = torch.tensor(rng.permutation(len(target)) % CHECK_EVERY == 0, device=device)
    kan, damping = _initial(x[~checked], y[~checked], hidden, rng), 0.1
    best = Trained(kan, scaling, response, np.inf)
    for round, intervals in enumerate(grids):
        kan = _regridded(_pruned(kan, x) if round >= len(grids) // 2 else kan, x, intervals)
        kan, damping = _descend(kan, x[~checked], y[~checked], damping, stop)
        error = float((activations(kan, x[checked])[-1][:, 0] - y[checked]).square().mean().sqrt())
        best = replace(best, kan=kan, error=error) if error < best.error else best
        if stop():
            break
    return best


def _initial(x: Tensor, y: Tensor, hidden: Sequence[int], rng: np.random.Generator) -> Kan:
    """Straight edges: the least-squares plane runs through each layer's first node, and the rest are random."""
    layers: list[KanLayer] = []
    for width in (*hidden, 1):
        slopes = rng.normal(size=(x.shape[1], width)) / x.shape[1] ** 0.5 * (0.3 if layers else 1)
        if layers:
            slopes[0, 0] = 1.0
        else:
            slopes[:, 0] += 1e3 * np.linalg.lstsq(x.cpu().numpy(), y.cpu().numpy())[0]
            slopes[:, 0] /= 1e3
        edges = x[:, :, None] * x.new_tensor(slopes)
        layers.append(layer_through(x, edges, 1, ORDER))
        x = edges.sum(1)
    return tuple(layers)


def _edges(layer: KanLayer, x: Tensor) -> Tensor:
    return layer.edges(layer.splines(x)[0])


def _regridded(kan: Kan, x: Tensor, intervals: int) -> Kan:
    """Later layers get twice the intervals: they have few edges, and carry the function's bends."""
    first = regrid(kan[:1], x, intervals)
    return (*first, *regrid(kan[1:], activations(first, x)[-1], 2 * intervals))


def _pruned(kan: Kan, x: Tensor) -> Kan:
    """Mask the weak edges. Their constant part moves to the strongest edge into the same node."""
    layers = []
    for layer, seen in zip(kan, activations(kan, x), strict=False):
        edges = _edges(layer, seen)
        spreads = edges.std(0)
        weak = (spreads < WEAK_EDGE * spreads.max()) & (spreads < spreads.amax(0))
        heirs = torch.nn.functional.one_hot(spreads.argmax(0), len(spreads)).T
        inherited = heirs * (edges.mean(0) * weak).sum(0)
        layers.append(replace(layer, coefficients=layer.coefficients + inherited[:, None], mask=layer.mask * ~weak))
    return tuple(layers)


def _descend(kan: Kan, x: Tensor, y: Tensor, damping: float, stop: Callable[[], object]) -> tuple[Kan, float]:
    def residuals(weights: Tensor) -> Tensor:
        return activations(with_weights(kan, weights), x)[-1][:, 0] - y

    def linearized(weights: Tensor) -> tuple[Tensor, Tensor]:
        predicted, jacobian, _ = linearize(with_weights(kan, weights), x)
        return predicted - y, jacobian

    optimizer = LevenbergMarquardt(residuals, linearized, weights_of(kan), damping, geodesic=True)
    for _ in range(STEPS_PER_ROUND):
        if stop() or not optimizer.step():
            break
    return with_weights(kan, optimizer.weights), optimizer.damping
