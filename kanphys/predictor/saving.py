"""The predictor to and from its place in a result."""

from base64 import b64decode, b64encode

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.predictor.backfitting import ResidualSum
from kanphys.predictor.factors import Factor
from kanphys.predictor.network import InnerLayer, Network
from kanphys.predictor.saved import Memory, SavedFactor, SavedKan
from kanphys.predictor.training import Predictor, groups_of


def saved_network(network: Network) -> SavedKan:
    inner = network.inner
    return SavedKan(
        inner_knots=[grid.tolist() for grid in inner.knots],
        inner_values=[values.tolist() for values in inner.values],
        inner_weights=inner.weights.ravel().tolist(),
        rounding=inner.rounding,
        knots=[grid.tolist() for grid in network.knots],
        products=network.factors.shape[1],
        factors=network.factors.ravel().tolist(),
        mean=network.mean,
        scale=network.scale,
        slopes=network.slopes.ravel().tolist(),
    )


def network_of(saved: SavedKan) -> Network:
    weights = np.reshape(saved.inner_weights, (-1, saved.hidden))
    inner = InnerLayer(
        [*map(np.array, saved.inner_knots)], [*map(np.array, saved.inner_values)], weights, saved.rounding
    )
    factors, slopes = np.reshape(saved.factors, (-1, saved.products, 2)), np.reshape(saved.slopes, (2, -1))
    return Network(inner, [*map(np.array, saved.knots)], factors, saved.mean, saved.scale, slopes)


def saved_memory(predictor: Predictor) -> Memory:
    return Memory(
        rows=predictor.errors.rows,
        squares=predictor.errors.squares,
        readers=[*map(_packed, predictor.projectors)],
        products=[(_saved_factor(wide), _saved_factor(narrow)) for wide, narrow in predictor.products],
    )


def predictor_of(saved: SavedKan, memory: Memory, band: float) -> Predictor:
    """The whole predictor, ready to learn more."""
    network = network_of(saved)
    try:
        groups = zip(groups_of(network), memory.readers, strict=True)
        projectors = [_unpacked(text).reshape(sum(map(len, network.knots[group])), -1) for group, text in groups]
        *_, narrow, wide = 1 + np.cumsum([projector.shape[1] for projector in projectors])
        pairs = zip(memory.products, range(saved.products), strict=True)
        products = [(_factor(left, wide), _factor(right, narrow)) for (left, right), _ in pairs]
    except ValueError:
        raise InputError("the memory of the model is damaged. Train it again") from None
    return Predictor(network, band, projectors, products, ResidualSum(memory.rows, memory.squares))


def _saved_factor(factor: Factor) -> SavedFactor:
    return SavedFactor(
        weights=factor.weights.tolist(),
        variances=factor.variances.tolist(),
        gradient=(factor.moment - factor.gram @ factor.weights).tolist(),
        gram=_packed(factor.gram[np.triu_indices_from(factor.gram)]),
        doubt=factor.value_variance,
        freedom=factor.effective_dof,
    )


def _factor(saved: SavedFactor, modes: int) -> Factor:
    weights, variances, gradient = np.reshape([saved.weights, saved.variances, saved.gradient], (3, modes))
    triangle, gram = _unpacked(saved.gram).reshape(modes * (modes + 1) // 2), np.zeros((modes, modes))
    gram[np.triu_indices(modes)] = gram.T[np.triu_indices(modes)] = triangle
    factor = Factor(weights, variances, gram, gram @ weights + gradient, saved.doubt, saved.freedom)
    factor.cholesky(0.0)  # Raises if no rows could have given this matrix.
    return factor


def _packed(array: Array) -> str:
    return b64encode(array.astype("<f4").tobytes()).decode()


def _unpacked(text: str) -> Array:
    values = np.frombuffer(b64decode(text, validate=True), "<f4")
    if not len(values) or not np.isfinite(values).all():
        raise ValueError("not an array of numbers")
    return values.astype(float)
