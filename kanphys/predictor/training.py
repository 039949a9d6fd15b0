"""Training the predictor, and teaching it more rows without the earlier ones. Training is only the first lesson."""

import math

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock, Progress
from kanphys.predictor.backfitting import Errors
from kanphys.predictor.drift import Drift
from kanphys.predictor.grids import first_knots
from kanphys.predictor.inner import ROWS, learn_inner_layer
from kanphys.predictor.lesson import Predictor, groups_of, lesson
from kanphys.predictor.network import BLOCK_ROWS, Network


def train_kan(inputs: Array, target: Array, seed: int, clock: Clock, drift: Drift | None = None) -> Predictor:
    """A predictor of `target` from `inputs` `[rows, inputs]`. Give `drift` if it is meant for other times or groups."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(target))
    mean, scale = float(target.mean()), float(target.std()) or 1.0
    clock.report(Progress("learning the inner edges"))
    apart = drift.take(order[:ROWS]).apart() if drift else None
    shuffled = inputs[order]
    inner = learn_inner_layer(shuffled, (target[order] - mean) / scale, apart, random)
    knots = first_knots(inner, shuffled)
    network = Network(inner, knots, np.zeros((sum(map(len, knots)), 0, 2)), mean, scale, np.zeros((2, inputs.shape[1])))
    readers = [np.zeros((sum(map(len, knots[group])), 0)) for group in groups_of(network)]
    return _taught(Predictor(network, 0.0, readers, [], Errors()), inputs, target, drift, order, clock)


def update_kan(
    predictor: Predictor, inputs: Array, target: Array, clock: Clock, drift: Drift | None = None
) -> Predictor:
    """`predictor` after it has learned these rows too."""
    return _taught(predictor, inputs, target, drift, np.random.default_rng(0).permutation(len(target)), clock)


def _taught(
    predictor: Predictor, inputs: Array, target: Array, drift: Drift | None, order: Indices, clock: Clock
) -> Predictor:
    """A long table is several lessons, so that memory does not grow with it."""
    learned = 0
    for rows in np.array_split(order, math.ceil(len(order) / BLOCK_ROWS)):
        clock.report(Progress("learning the outer edges", f"{learned:,} of {len(order):,} rows"))
        predictor = lesson(predictor, inputs[rows], target[rows], drift.take(rows) if drift else None, clock)
        learned += len(rows)
        if clock.stopped():
            break
    return predictor
