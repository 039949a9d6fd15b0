"""Train one small KAN by Levenberg-Marquardt, with pruning and grid refinement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.nets.kan import Kan, KanLayer, activations, layer_through, linearize, regrid, weights_of, with_weights
from kanphys.nets.splines import Tensor, library_of
from kanphys.search.space import Space

ORDER = 3
STEPS_PER_ROUND, ATTEMPTS = 10, 8
# Damping is relative to the mean diagonal of JᵀJ. Curvature is measured over the share `PROBE` of a step.
FIRST_DAMPING, LEAST_DAMPING, PROBE = 0.1, 1e-13, 0.1
# A round ends once a lightly damped step gains less than this share.
STALLED = 3e-3
# Every so many rows, one is kept from the training to choose the best round.
CHECK_EVERY = 7
# An edge is pruned if its spread is below this share of the strongest one's in its layer.
WEAK_EDGE = 0.004
# A target whose largest value is this many times its median would leave most rows unheard.
LONG_TAIL = 8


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
        # A lone input has no product to form, and is easier to read as it is.
        if values.shape[1] == 1 and not Space.is_wide(values[:, 0]):
            floors = np.zeros(1)
        raw = cls(floors, np.zeros(len(floors)), np.ones(len(floors))).forward(values)
        return cls(floors, raw.mean(axis=0), np.maximum(raw.std(axis=0), 1e-300))

    @property
    def logarithmic(self) -> Mask:
        return self.floors > 0

    def forward(self, values: Array) -> Array:
        logs = np.log(np.maximum(values, self.floors), where=self.logarithmic, out=values.copy())
        return (logs - self.means) / self.spreads

    def derivatives(self, values: Array) -> Array:
        return 1 / (self.spreads * np.where(self.logarithmic, np.maximum(values, self.floors), 1))


@dataclass(frozen=True)
class Response:
    """The target as a network sees it: standardised, after asinh(y/`knee`) for relative noise or a long tail."""

    knee: float
    mean: float
    spread: float

    @classmethod
    def of(cls, target: Array, knee: float) -> "Response":
        typical = float(np.median(np.abs(target)))
        if knee == np.inf:
            knee = max(typical, float(np.std(target)) / 2) if np.abs(target).max() > LONG_TAIL * typical else 0.0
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
        return [_to_numpy(nodes) for nodes in activations(self.kan, self._inputs(values))]

    def predict(self, values: Array) -> Array:
        return self.response.backward(self.nodes(values)[-1][:, 0])

    def gradients(self, values: Array) -> Array:
        """The derivatives (rows, inputs) of the network's output by the unscaled inputs."""
        return _to_numpy(linearize(self.kan, self._inputs(values))[2]) * self.scaling.derivatives(values)

    def elasticities(self, values: Array) -> Array:
        """The derivatives ∂ln y/∂ln x of the prediction, as (rows, inputs)."""
        response, predicted = self.response, self.predict(values)
        steepness = response.spread * (np.hypot(predicted, response.knee) if response.knee else 1)
        return self.gradients(values) * values * (steepness / predicted)[:, None]

    def edges(self, layer: int, seen: Array) -> Array:
        """The values (rows, inputs, outputs) of a layer's edges where its inputs are `seen`."""
        return _to_numpy(_edges(self.kan[layer], _like(seen, self.kan[0].low)))

    def coefficients(self, layer: int) -> Array:
        return _to_numpy(self.kan[layer].coefficients)

    def _inputs(self, values: Array) -> Tensor:
        return _like(self.scaling.forward(values), self.kan[0].low)


def train(
    values: Array,
    target: Array,
    knee: float,
    hidden: Sequence[int],
    grids: Sequence[int],
    rng: np.random.Generator,
    place: Callable[[Array], Tensor],
    stop: Callable[[], object],
    goal: float,
) -> Trained:
    """A KAN [inputs, *hidden, 1], trained for one round on each of `grids` intervals. The best round is kept.

    `knee` is that of the noise, and `place` puts an array where the network is to train. Training ends
    once the error is below `goal`.
    """
    scaling, response = Scaling.of(values), Response.of(target, knee)
    x, y = place(scaling.forward(values)), place(response.forward(target))
    checked = _like(rng.permutation(len(target)) % CHECK_EVERY == 0, x)
    kan, damping = _initial(x[~checked], y[~checked], hidden, rng), FIRST_DAMPING
    best = Trained(kan, scaling, response, np.inf)
    for round, intervals in enumerate(grids):
        kan = _regridded(_pruned(kan, x) if round >= len(grids) // 2 else kan, x, intervals)
        kan, damping = _descend(kan, x[~checked], y[~checked], damping, stop)
        error = float(((activations(kan, x[checked])[-1][:, 0] - y[checked]) ** 2).mean() ** 0.5)
        best = replace(best, kan=kan, error=error) if error < best.error else best
        if stop() or best.error < goal:
            break
    return best


def _initial(x: Tensor, y: Tensor, hidden: Sequence[int], rng: np.random.Generator) -> Kan:
    """Straight edges: the least-squares plane runs through each layer's first node, and the rest are random."""
    layers: list[KanLayer] = []
    for width in (*hidden, 1):
        weights = rng.normal(size=(x.shape[1], width)) / x.shape[1] ** 0.5 * (0.3 if layers else 1)
        if layers:
            weights[0, 0] = 1.0
        else:
            weights[:, 0] += 1e3 * np.linalg.lstsq(_to_numpy(x), _to_numpy(y))[0]
            weights[:, 0] /= 1e3
        edges = x[:, :, None] * _like(weights, x)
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
        edges = _to_numpy(_edges(layer, seen))
        spreads = edges.std(0)
        weak = (spreads < WEAK_EDGE * spreads.max()) & (spreads < spreads.max(0))
        heirs = np.eye(len(spreads))[:, spreads.argmax(0)]
        inherited, live = _like(heirs * (edges.mean(0) * weak).sum(0), x), _like(~weak, x)
        layers.append(replace(layer, coefficients=layer.coefficients + inherited[:, None], mask=layer.mask * live))
    return tuple(layers)


def _descend(kan: Kan, x: Tensor, y: Tensor, damping: float, stop: Callable[[], object]) -> tuple[Kan, float]:
    """Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012). Returns the last damping too."""
    xp, weights = library_of(x), weights_of(kan)
    identity = xp.eye(len(weights), dtype=x.dtype, device=x.device)

    first_splines = kan[0].splines(x)

    def residuals_at(weights: Tensor) -> Tensor:
        first, *later = with_weights(kan, weights)
        return activations(tuple(later), first.nodes(first_splines[0]))[-1][:, 0] - y

    for _ in range(STEPS_PER_ROUND):
        predicted, jacobian, _ = linearize(with_weights(kan, weights), x, first_splines)
        residuals, normal = predicted - y, jacobian.T @ jacobian
        cost, ridge = float(residuals @ residuals), normal.diagonal().mean() * identity
        for attempt in range(ATTEMPTS):
            damped = normal + damping * ridge
            step = -xp.linalg.solve(damped, residuals @ jacobian)
            curvature = ((residuals_at(weights + PROBE * step) - residuals) / PROBE - jacobian @ step) / PROBE
            step = step - xp.linalg.solve(damped, curvature @ jacobian)
            if (lower := float((residuals_at(weights + step) ** 2).sum())) < cost:
                break
            damping *= 3 * (attempt + 1)
        else:
            return with_weights(kan, weights), FIRST_DAMPING
        weights, damping = weights + step, max(damping / 3, LEAST_DAMPING)
        if stop() or (lower > (1 - STALLED) * cost and damping < STALLED):
            break
    return with_weights(kan, weights), damping


def _to_numpy(tensor: Tensor) -> Array:
    return np.asarray(tensor if isinstance(tensor, np.ndarray) else tensor.cpu())


def _like(values: Array, tensor: Tensor) -> Tensor:
    return library_of(tensor).asarray(values, device=tensor.device)
