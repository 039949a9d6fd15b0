"""One lesson: the outer edges learn a batch of rows, with each factor's Gauss-Newton matrix so far as their prior."""

from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import linalg

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.predictor.backfitting import FIRST_DRIFT, Backfit, Design, Errors, Product
from kanphys.predictor.drift import Drift
from kanphys.predictor.factors import CONSTANT_VARIANCE, Factor, untaught
from kanphys.predictor.grids import wider_knots
from kanphys.predictor.modes import MOST_MODES, Modes, modes_of, prior_root
from kanphys.predictor.network import InnerLayer, Network, splines

INPUT_MODES, BAND_ROWS, SLOPE_ROWS = 720, 2000, 200


@dataclass(frozen=True)
class Predictor:
    """A network, and what it needs to learn more. 95 % of new rows should lie within `band` of its prediction."""

    network: Network
    band: float
    readers: list[Array]
    """The `Modes.reader` of each of the network's groups of edges."""
    products: list[Product]
    errors: Errors

    def predict(self, inputs: Array) -> Array:
        return self.network.predict(inputs)


def groups_of(network: Network) -> list[slice]:
    """The grids that share a penalty: each input's alone, then all hidden nodes'."""
    return [slice(*ends) for ends in pairwise([*range(len(network.inner.knots) + 1), len(network.knots)])]


def lesson(before: Predictor, inputs: Array, target: Array, drift: Drift | None, clock: Clock) -> Predictor:
    """`before` after it has learned these rows, which are in random order."""
    old, known = before.network, before.errors.rows
    nodes = old.inner.nodes(inputs)
    knots = wider_knots(old.knots, nodes)
    features: list[np.ndarray] = [np.ones((len(target), 1), np.float32)]
    modes, maps = [], [np.ones((1, 1))]
    for group, reader in zip(groups_of(old), before.readers, strict=True):
        padded = np.zeros((sum(map(len, knots[group])), reader.shape[1]))
        padded[np.concatenate([np.isin(*pair) for pair in zip(knots[group], old.knots[group], strict=True)])] = reader
        most = MOST_MODES if group.start == inputs.shape[1] else min(INPUT_MODES // inputs.shape[1], MOST_MODES)
        basis, roots = splines(nodes[:, group], knots[group]), _roots(old.inner, knots, group)
        found, values = modes_of(basis, roots, padded.T * np.sqrt(known), known + len(target), most)
        modes.append(found)
        features.append(values)
        maps.append(padded.T @ found.shapes)
    strengths = [each.strength for each in modes]
    products = [(_moved(wide, maps, modes), _moved(narrow, maps[:-1], modes)) for wide, narrow in before.products]
    earlier_gram = known * linalg.block_diag(*[step.T @ step for step in maps])
    design, scaled = (
        Design(np.hstack(features), strengths, inputs.shape[1], earlier_gram),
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
        design = replace(design, features=drifting, strengths=[*strengths, found.strength])
        fresh = untaught(np.zeros(1 + len(found.strength)), [found.strength], [FIRST_DRIFT])
        products = [(wide.joined(fresh), narrow) for wide, narrow in products]
    fit = Backfit(design, scaled, products, before.errors)
    products = [(wide.without_drift(design.lasting, fit.noise), narrow) for wide, narrow in fit.run(clock)]
    network = replace(old, knots=knots, factors=_edge_values(products, modes))
    moved_ends = (network.box != old.box) | (known == 0)
    network = replace(network, slopes=np.where(moved_ends, _end_slopes(network, inputs[:SLOPE_ROWS]), old.slopes))
    band = old.scale * np.quantile(np.abs(fit.left_out_residuals(BAND_ROWS)), 0.95, method="higher")
    band = np.sqrt(np.average([before.band**2, band**2], weights=[known, len(target)]))
    return Predictor(network, float(band), [each.reader for each in modes], products, fit.errors())


def _roots(inner: InnerLayer, knots: list[Array], group: slice) -> list[Array]:
    if group.start < len(inner.knots):
        return [prior_root(each, np.linspace(0, 4, len(each)), 0.05) for each in knots[group]]
    return [prior_root(each, each, inner.rounding) for each in knots[group]]


def _moved(factor: Factor, maps: list[Array], modes: list[Modes]) -> Factor:
    """`factor` in new modes. Each of `maps` turns one group's new weights into its old ones."""
    change = linalg.block_diag(*maps)
    # On the earlier rows, the new modes are not orthonormal; this projects onto them as those rows see it.
    weights = linalg.solve(change.T @ change + 1e-3 * np.eye(change.shape[1]), factor.weights @ change, assume_a="pos")
    variances, first = [np.array([CONSTANT_VARIANCE])], 1
    for step, each in zip(maps[1:], modes, strict=False):
        known = factor.variances[first : first + len(step)]
        variances.append(known[np.minimum(np.arange(len(each.strength)), len(known) - 1)])
        first += len(step)
    return Factor(
        weights,
        np.concatenate(variances),
        change.T @ factor.gram @ change,
        factor.moment @ change,
        factor.doubt,
        factor.freedom,
    )


def _edge_values(products: list[Product], modes: list[Modes]) -> Array:
    shapes = linalg.block_diag(*[each.shapes for each in modes])
    values = np.array(
        [[shapes[:, : len(each.weights) - 1] @ each.weights[1:] for each in product] for product in products]
    )
    # The splines of a grid sum to 1, so the first edge can carry the constant.
    values[:, :, : len(modes[0].shapes)] += np.array([[[each.weights[0]] for each in product] for product in products])
    return np.ascontiguousarray(values.transpose(2, 0, 1))


def _end_slopes(network: Network, inputs: Array) -> Array:
    """`[2, inputs]`: the mean slope over the outer fifth of each input's range, where no wiggle decides it."""
    slopes = np.zeros_like(network.box)
    for index, (low, high) in enumerate(network.box.T):
        if step := (high - low) / 5:
            means = network.means_at(inputs, index, np.array([low, low + step, high - step, high]))
            slopes[:, index] = np.diff(means)[::2] / step
    return slopes
