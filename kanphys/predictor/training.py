"""Training the predictor, and teaching it more rows without the earlier ones.

The outer edges learn batch by batch, with each factor's Gauss-Newton matrix so far as their prior: an online Laplace
approximation. Training is learning the inner edges, and then a first batch.
"""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import linalg

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock, Progress
from kanphys.predictor.backfitting import FIRST_DRIFT, Backfit, Design, Product, ResidualSum
from kanphys.predictor.factors import CONSTANT_VARIANCE, Factor, prior_factor
from kanphys.predictor.inner_layer import GP_ROWS, learn_inner_layer
from kanphys.predictor.modes import MOST_MODES, Drift, Modes, modes_of, prior_root
from kanphys.predictor.network import BLOCK_ROWS, InnerLayer, Network, first_knots, splines, wider_knots

# The modes that all inputs' edges share. A narrow factor costs their cube.
INPUT_MODES = 720
# The rows on which the band, and the slopes beyond the grid, are measured. More change neither by much.
BAND_ROWS, SLOPE_ROWS = 2000, 200


@dataclass(frozen=True)
class Predictor:
    """A network, and what it needs to learn more. 95 % of new rows should lie within `band` of its prediction."""

    network: Network
    band: float
    projectors: list[Array]
    """The `Modes.projector` of each of the network's groups of edges."""
    products: list[Product]
    errors: ResidualSum

    def predict(self, inputs: Array) -> Array:
        return self.network.predict(inputs)


def train_kan(inputs: Array, target: Array, seed: int, clock: Clock, drift: Drift | None = None) -> Predictor:
    """A predictor of `target` from `inputs` `[rows, inputs]`. Give `drift` if it is meant for other times or groups."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(target))
    mean, scale = float(target.mean()), float(target.std()) or 1.0
    clock.report(Progress("learning the inner edges"))
    separations = drift.take(order[:GP_ROWS]).separations() if drift else None
    shuffled = inputs[order]
    inner = learn_inner_layer(shuffled, (target[order] - mean) / scale, separations, random)
    knots = first_knots(inner, shuffled)
    network = Network(inner, knots, np.zeros((sum(map(len, knots)), 0, 2)), mean, scale, np.zeros((2, inputs.shape[1])))
    projectors = [np.zeros((sum(map(len, knots[group])), 0)) for group in groups_of(network)]
    return _learn(Predictor(network, 0.0, projectors, [], ResidualSum()), inputs, target, drift, order, clock)


def update_kan(
    predictor: Predictor, inputs: Array, target: Array, clock: Clock, drift: Drift | None = None
) -> Predictor:
    """`predictor` after it has learned these rows too."""
    return _learn(predictor, inputs, target, drift, np.random.default_rng(0).permutation(len(target)), clock)


def _learn(
    predictor: Predictor, inputs: Array, target: Array, drift: Drift | None, order: Indices, clock: Clock
) -> Predictor:
    """A long table is learned in batches, so that memory does not grow with it."""
    learned = 0
    for rows in np.array_split(order, math.ceil(len(order) / BLOCK_ROWS)):
        clock.report(Progress("learning the outer edges", f"{learned:,} of {len(order):,} rows"))
        predictor = _learn_batch(predictor, inputs[rows], target[rows], drift.take(rows) if drift else None, clock)
        learned += len(rows)
        if clock.stopped():
            break
    return predictor


def groups_of(network: Network) -> list[slice]:
    """The grids that share a penalty: each input's alone, then all hidden nodes'."""
    return [slice(*ends) for ends in pairwise([*range(len(network.inner.knots) + 1), len(network.knots)])]


def _learn_batch(before: Predictor, inputs: Array, target: Array, drift: Drift | None, clock: Clock) -> Predictor:
    """`before` after it has learned these rows, which are in random order."""
    old, known = before.network, before.errors.rows
    nodes = old.inner.nodes(inputs)
    knots = wider_knots(old.knots, nodes)
    features: list[np.ndarray] = [np.ones((len(target), 1), np.float32)]
    modes, maps = [], [np.ones((1, 1))]
    for group, projector in zip(groups_of(old), before.projectors, strict=True):
        padded = np.zeros((sum(map(len, knots[group])), projector.shape[1]))
        padded[np.concatenate([np.isin(*pair) for pair in zip(knots[group], old.knots[group], strict=True)])] = (
            projector
        )
        most = MOST_MODES if group.start == inputs.shape[1] else min(INPUT_MODES // inputs.shape[1], MOST_MODES)
        basis, roots = splines(nodes[:, group], knots[group]), _roots(old.inner, knots, group)
        found, values = modes_of(basis, roots, padded.T * np.sqrt(known), known + len(target), most)
        modes.append(found)
        features.append(values)
        maps.append(padded.T @ found.shapes)
    spectra = [group.eigenvalues for group in modes]
    products = [
        (_in_new_modes(wide, maps, modes), _in_new_modes(narrow, maps[:-1], modes)) for wide, narrow in before.products
    ]
    earlier_gram = known * linalg.block_diag(*[step.T @ step for step in maps])
    design, scaled = (
        Design(np.hstack(features), spectra, inputs.shape[1], earlier_gram),
        (target - old.mean) / old.scale,
    )
    if drift and known:
        # An input that hardly varied so far has a stiff edge, and the drift would take its effect. So it goes first.
        trial = Backfit(design, scaled, deepcopy(products), before.errors).run(clock, grow=False)
        products = [
            (wide.starting_as(left), narrow.starting_as(right))
            for (wide, narrow), (left, right) in zip(products, trial, strict=True)
        ]
    if drift:
        found, values = drift.modes()
        # Left out, a drift of mean 0 leaves the mean of the rows.
        drifting = np.hstack([design.features, values - values.mean(0)])
        design = replace(design, features=drifting, spectra=[*spectra, found.eigenvalues])
        fresh = prior_factor(np.zeros(1 + len(found.eigenvalues)), [found.eigenvalues], [FIRST_DRIFT])
        products = [(wide.joined(fresh), narrow) for wide, narrow in products]
    fit = Backfit(design, scaled, products, before.errors)
    products = [(wide.without_drift(design.permanent, fit.noise), narrow) for wide, narrow in fit.run(clock)]
    network = replace(old, knots=knots, factors=_edge_values(products, modes))
    moved_ends = (network.box != old.box) | (known == 0)
    network = replace(network, slopes=np.where(moved_ends, _end_slopes(network, inputs[:SLOPE_ROWS]), old.slopes))
    band = old.scale * np.quantile(np.abs(fit.left_out_residuals(BAND_ROWS)), 0.95, method="higher")
    band = np.sqrt(np.average([before.band**2, band**2], weights=[known, len(target)]))
    return Predictor(network, float(band), [group.projector for group in modes], products, fit.errors())


def _roots(inner: InnerLayer, knots: list[Array], group: slice) -> list[Array]:
    if group.start < len(inner.knots):
        return [prior_root(grid, np.linspace(0, 4, len(grid)), 0.05) for grid in knots[group]]
    return [prior_root(grid, grid, inner.rounding) for grid in knots[group]]


def _in_new_modes(factor: Factor, maps: list[Array], modes: list[Modes]) -> Factor:
    """`factor` in new modes. Each of `maps` turns one group's new weights into its old ones."""
    change = linalg.block_diag(*maps)
    # On the earlier rows, the new modes are not orthonormal; this projects onto them as those rows see it.
    weights = linalg.solve(change.T @ change + 1e-3 * np.eye(change.shape[1]), factor.weights @ change, assume_a="pos")
    variances, first = [np.array([CONSTANT_VARIANCE])], 1
    for step, group in zip(maps[1:], modes, strict=False):
        known = factor.variances[first : first + len(step)]
        variances.append(known[np.minimum(np.arange(len(group.eigenvalues)), len(known) - 1)])
        first += len(step)
    return Factor(
        weights,
        np.concatenate(variances),
        change.T @ factor.gram @ change,
        factor.moment @ change,
        factor.value_variance,
        factor.effective_dof,
    )


def _edge_values(products: list[Product], modes: list[Modes]) -> Array:
    shapes = linalg.block_diag(*[group.shapes for group in modes])
    values = np.array(
        [[shapes[:, : len(factor.weights) - 1] @ factor.weights[1:] for factor in product] for product in products]
    )
    # The splines of a grid sum to 1, so the first edge can carry the constant.
    values[:, :, : len(modes[0].shapes)] += np.array(
        [[[factor.weights[0]] for factor in product] for product in products]
    )
    return np.ascontiguousarray(values.transpose(2, 0, 1))


def _end_slopes(network: Network, inputs: Array) -> Array:
    """`[2, inputs]`: the mean slope over the outer fifth of each input's range, where no wiggle decides it."""
    slopes = np.zeros_like(network.box)
    for index, (low, high) in enumerate(network.box.T):
        if step := (high - low) / 5:
            means = network.means_at(inputs, index, np.array([low, low + step, high - step, high]))
            slopes[:, index] = np.diff(means)[::2] / step
    return slopes
