"""The predictor to and from its place in a result."""

from base64 import b64decode, b64encode

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.predictor.backfitting import Errors
from kanphys.predictor.factors import Factor
from kanphys.predictor.lesson import Predictor, groups_of
from kanphys.predictor.network import InnerLayer, Network
from kanphys.tasks.train.result import Memory, SavedFactor, SavedKan, TrainResult


def saved_network(network: Network) -> SavedKan:
    inner = network.inner
    return SavedKan(
        inner_knots=[each.tolist() for each in inner.knots],
        inner_values=[each.tolist() for each in inner.values],
        inner_weights=inner.weights.ravel().tolist(),
        rounding=inner.rounding,
        knots=[each.tolist() for each in network.knots],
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
        readers=[*map(_packed, predictor.readers)],
        products=[(_saved_factor(wide), _saved_factor(narrow)) for wide, narrow in predictor.products],
    )


def predictor_of(result: TrainResult) -> Predictor:
    """The whole predictor, ready to learn more."""
    network, memory = network_of(result.network), result.memory
    try:
        groups = zip(groups_of(network), memory.readers, strict=True)
        readers = [_unpacked(text).reshape(sum(map(len, network.knots[group])), -1) for group, text in groups]
        *_, narrow, wide = 1 + np.cumsum([reader.shape[1] for reader in readers])
        pairs = zip(memory.products, range(result.network.products), strict=True)
        products = [(_factor(left, wide), _factor(right, narrow)) for (left, right), _ in pairs]
    except ValueError:
        raise InputError(f"the memory of the model {result.name} is damaged. Train it again") from None
    return Predictor(network, result.band, readers, products, Errors(memory.rows, memory.squares))


def _saved_factor(factor: Factor) -> SavedFactor:
    return SavedFactor(
        weights=factor.weights.tolist(),
        variances=factor.variances.tolist(),
        gradient=(factor.moment - factor.gram @ factor.weights).tolist(),
        gram=_packed(factor.gram[np.triu_indices_from(factor.gram)]),
        doubt=factor.doubt,
        freedom=factor.freedom,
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
