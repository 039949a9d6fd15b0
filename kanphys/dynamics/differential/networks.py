"""A building as a network of conductances and capacities, grown while the evidence does (Bacher and Madsen, 2011).

Each network is fitted by the likelihood of a Kalman filter, with disturbances on every node. Its parameters are the
heat-loss coefficient and ratios to it, so that the likelihood can be profiled for that. Wide priors keep what the
record does not determine finite.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Literal, get_args

import numpy as np
from scipy.special import expit, exprel

from kanphys.arrays import Array, Indices, Mask, rms
from kanphys.clock import Clock
from kanphys.dynamics.differential.kalman import DIFFERENCE_STEP, VAGUE, kalman_filter
from kanphys.dynamics.differential.log import Hold, Log, thinned
from kanphys.dynamics.differential.shooting import HOLD_COST, informative
from kanphys.estimate.least_squares import Linearize, cost, least_squares, memoised

Part = Literal["envelope", "mass", "heater", "ventilation", "sunlit", "gains"]
Network = frozenset[Part]
Constants = Mapping[str, Array]

# Nats for each part. Constant gains can stand in for heat loss, so they need strong evidence.
PART_COSTS: dict[Part, float] = {"envelope": 1, "mass": 1.5, "heater": 1.5, "ventilation": 0.5, "sunlit": 1, "gains": 4}
FIRST_NETWORKS: tuple[Network, ...] = (
    frozenset(),
    frozenset({"envelope"}),
    frozenset({"mass"}),
    frozenset({"envelope", "ventilation"}),
)
NODES = ("air", "envelope", "mass", "heater")
# Each parameter's part, and the mean and standard deviation of its prior. They are logarithms or logits, but the last.
PARAMETERS: dict[str, tuple[Part | None, float, float]] = {
    "loss": (None, 0.0, 3.0),
    "air capacity": (None, 0.0, 2.0),
    "air aperture": (None, -1.0, 2.0),
    "air noise": (None, 0.0, 3.0),
    "envelope capacity": ("envelope", 0.0, 1.5),
    "envelope depth": ("envelope", -1.5, 1.5),
    "envelope noise": ("envelope", -2.0, 2.5),
    "mass capacity": ("mass", -1.0, 1.5),
    "mass conductance": ("mass", 1.5, 1.5),
    "mass noise": ("mass", -2.0, 2.5),
    "heater lag": ("heater", 0.0, 1.5),
    "heater conductance": ("heater", 0.5, 1.5),
    "heater noise": ("heater", 0.0, 2.5),
    "ventilation share": ("ventilation", -0.5, 1.5),
    "envelope aperture": ("sunlit", -1.0, 2.0),
    "gains": ("gains", 0.0, 0.5),
}
PRIOR_MEANS, PRIOR_WIDTHS = (np.array([row[column] for row in PARAMETERS.values()], dtype=float) for column in (1, 2))
# A fit ends when some steps gain less than so many nats.
STEPS, MAX_ROUNDS, SETTLED = 3, 12, 0.03
# The profile is followed out to this factor, in so many trials on each side.
PROFILE_FACTOR, PROFILE_TRIALS = 10.0, 4
# Before the name of an input, this names its integral over time.
INTEGRAL = "integral of "


@dataclass(frozen=True)
class Record:
    """A `log` of the indoor temperature, and the names of its inputs. The rest are its scales."""

    log: Log
    outside: str
    heat: str
    sun: str | None

    def thinned(self, holds: Mapping[str, Hold], most: int, most_averaged: int) -> "Record":
        """About `most` rows. Between their means an input is no straight line, so its integral is averaged with it."""
        log = replace(self.log, holds=holds)
        integrals = {
            INTEGRAL + name: np.bincount(log.ends, log.steps * mean, len(log.times)).cumsum()
            for name, mean in log.inputs_at(0.5).items()
        }
        return replace(self, log=thinned(replace(log, inputs={**log.inputs, **integrals}), most, most_averaged))

    @cached_property
    def drivers(self) -> tuple[Array, Array, Array]:
        """The outside, the heat, the sun and 1 as (intervals, 4).

        That is at the start of each interval, their rise in it, and by how much their mean bulges above that line.
        """
        log, (starts, ends, bulges) = self.log, np.zeros((3, len(self.log.ends), 4))
        starts[:, 3] = ends[:, 3] = 1.0
        for column, name in enumerate(filter(None, (self.outside, self.heat, self.sun))):
            starts[:, column], ends[:, column] = log.ramps[name]
            if INTEGRAL + name in log.inputs:
                bulges[:, column] = log.rates(log.inputs[INTEGRAL + name][:, None])[:, 0] - log.inputs_at(0.5)[name]
        return starts, ends - starts, bulges

    @cached_property
    def sizes(self) -> Array:
        """The root mean squares of the excess over the outside, the heat and the sun."""
        columns = self.drivers[0][:, :3] - np.outer(self.log.readings[self.log.ends - 1], [1, 0, 0])
        return np.sqrt(np.mean(columns**2, axis=0))

    @cached_property
    def step(self) -> float:
        return float(np.median(self.log.steps))

    @cached_property
    def duration(self) -> float:
        """Of the longest run, but no more than the few hundred steps in which a building has forgotten its past."""
        return min(max(np.ptp(self.log.times[run]) for run in self.log.runs()), 400 * self.step)

    @cached_property
    def noise(self) -> float:
        """A guess at the error of a prediction one step ahead: a share of the indoor temperature's usual change."""
        return float(np.std(self.log.readings[self.log.ends] - self.log.readings[self.log.ends - 1])) / 8

    @cached_property
    def rows(self) -> Mask:
        return informative(self.log, len(NODES))

    @cached_property
    def lengths(self) -> tuple[Array, Indices]:
        """The distinct steps, and which of them each interval has."""
        return np.unique(np.round(self.log.steps / self.step, 4) * self.step, return_inverse=True)


@dataclass(frozen=True)
class NetworkFit:
    """A `network` at its `parameters`, with the `residuals` of the readings and then of the priors."""

    network: Network
    parameters: Array
    residuals: Array
    jacobian: Array

    @property
    def innovations(self) -> Array:
        return self.residuals[: -len(PARAMETERS)]

    @property
    def misfit(self) -> float:
        return len(self.innovations) / 2 * math.log(self.residuals @ self.residuals)


def free_parameters(network: Network, record: Record) -> Mask:
    free = np.array([part is None or part in network for part, _, _ in PARAMETERS.values()])
    return free & [record.sun is not None or "aperture" not in name for name in PARAMETERS]


def nodes_of(network: Network) -> list[str]:
    return [node for node in NODES if node == "air" or node in network]


def links_of(network: Network) -> dict[str, tuple[str, str]]:
    """The two ends of each conductance."""
    links = {"Hia": ("air", "outside")} if "envelope" not in network or "ventilation" in network else {}
    links |= {"Hie": ("air", "envelope"), "Hea": ("envelope", "outside")} if "envelope" in network else {}
    return links | {f"Hi{node[0]}": ("air", node) for node in ("mass", "heater") if node in network}


def sources_of(network: Network, has_sun: bool) -> list[tuple[str, int, str | None]]:
    """Each source of heat: its node, its place among the `Record.drivers`, and the constant that multiplies it."""
    sources: list[tuple[str, int, str | None]] = [("heater" if "heater" in network else "air", 1, None)]
    sources += [("air", 2, "Ai")] * has_sun + [("envelope", 2, "Ae")] * ("sunlit" in network)
    return sources + [("air", 3, "Q0")] * ("gains" in network)


def capacity_of(node: str) -> str:
    return "Ci" if node == "air" else f"C{node[0]}"


def constants_of(network: Network, parameters: Array, record: Record) -> dict[str, Array]:
    """The physical constants, and the variances that disturbances add in a step, for `parameters` (…, all of them)."""
    given = dict(zip(PARAMETERS, np.moveaxis(parameters.clip(-20, 20), -1, 0), strict=True))
    ratio = {name: np.exp(value) for name, value in given.items()}
    excess, heat, sun = record.sizes
    loss, aperture, slow = ratio["loss"] * heat / excess, heat / (sun or 1), record.duration / 3
    direct = expit(given["ventilation share"]) if "ventilation" in network else float("envelope" not in network)
    depth, variance = expit(given["envelope depth"]), record.noise**2
    return {
        "loss": loss,
        "Hia": loss * direct,
        "Hie": loss * (1 - direct) / depth,
        "Hea": loss * (1 - direct) / (1 - depth),
        "Him": loss * ratio["mass conductance"],
        "Hih": loss * ratio["heater conductance"],
        "Ci": loss * ratio["air capacity"] * math.sqrt(record.step * record.duration) / 2,
        "Ce": loss * ratio["envelope capacity"] * slow,
        "Cm": loss * ratio["mass capacity"] * slow,
        "Ch": loss * ratio["heater conductance"] * ratio["heater lag"] * 2 * record.step,
        "Ai": aperture * ratio["air aperture"],
        "Ae": aperture * ratio["envelope aperture"],
        "aperture": aperture
        * (ratio["air aperture"] + ("sunlit" in network) * ratio["envelope aperture"] * (1 - depth)),
        "Q0": heat * given["gains"],
        "reading": variance * expit(-given["air noise"]),
        "air": variance * expit(given["air noise"]),
        **{node: variance * ratio[f"{node} noise"] for node in NODES[1:]},
    }


def modes_of(network: Network, constants: Constants) -> tuple[Array, Array, Array]:
    """The decay rates, the modes (…, nodes, modes) and their inverse. Scaled by √C a network is symmetric."""
    nodes = nodes_of(network)
    roots = np.sqrt(np.stack([constants[capacity_of(node)] for node in nodes], axis=-1))
    conductances = np.zeros((*roots.shape, len(nodes)))
    for name, ends in links_of(network).items():
        across = np.array([(node == ends[0]) - (node == ends[1]) for node in nodes])
        conductances += constants[name][..., None, None] * np.outer(across, across)
    rates, shapes = np.linalg.eigh(conductances / roots[..., None] / roots[..., None, :])
    return rates, shapes / roots[..., None], np.swapaxes(shapes, -1, -2) * roots[..., None, :]


def innovations(network: Network, parameters: Array, record: Record) -> tuple[Array, Array]:
    """The standardised innovations (sets, rows) for several sets of `parameters`, and each set's usual deviation."""
    constants, nodes, log = constants_of(network, parameters, record), nodes_of(network), record.log
    sets, size, (lengths, which) = len(parameters), len(nodes), record.lengths
    rates, modes, inverse = (array[:, None] for array in modes_of(network, constants))
    sources = np.zeros((sets, size, 4))
    for name, (node, other) in links_of(network).items():
        sources[:, nodes.index(node), 0] += constants[name] * (other == "outside")
    for node, driver, factor in sources_of(network, record.sun is not None):
        sources[:, nodes.index(node), driver] += constants[factor] if factor else 1.0
    sources /= np.stack([constants[capacity_of(node)] for node in nodes], axis=1)[:, :, None]

    # The exact step of each mode, for inputs that are linear in it. A bulge's is right for slow and for quick modes.
    h = lengths[:, None]
    decay = np.maximum(rates * h, 1e-7)
    by_driver = h * exprel(-decay), h * (1 - exprel(-decay)) / decay, h / (1 + decay / 2 + decay**2 / 6)
    transitions, *responses = ((modes * weights[:, :, None]) @ inverse for weights in (np.exp(-decay), *by_driver))
    intensities = np.stack([constants[node] for node in nodes], axis=1)[:, None, None] / record.step
    spread = (inverse * intensities) @ np.swapaxes(inverse, -1, -2) * h[:, None]
    spread = modes @ (spread * exprel(-decay[..., None] - decay[:, :, None])) @ np.swapaxes(modes, -1, -2)

    # Every hidden node is "read" as the air, with a vast variance.
    weights = np.concatenate(
        [transitions.sum(axis=3, keepdims=True), *(response @ sources[:, None] for response in responses)], 3
    )
    known = np.column_stack([log.readings[log.ends - 1], *record.drivers])
    defects = log.readings[log.ends] - np.einsum("skij,kj->ski", weights[:, which], known)
    variances = np.full((sets, len(which), size), (VAGUE * record.noise) ** 2)
    variances[:, :, 0] = constants["reading"][:, None]
    transitions, spread = (array[:, which].reshape(-1, size, size) for array in (transitions, spread))
    kalman = kalman_filter(transitions, spread, variances.reshape(-1, size), np.tile(log.linked, sets))
    white = kalman.whiten(defects.reshape(-1, size))[:, 0].reshape(sets, -1)[:, record.rows]
    return white, np.exp(np.log(kalman.deviations[:, 0].reshape(sets, -1)[:, record.rows]).mean(axis=1))


def _likelihood(network: Network, parameters: Array, free: Mask, record: Record) -> Linearize:
    """The least squares of the `free` parameters that are the posterior's maximum, whatever the noise's size."""
    nudges = DIFFERENCE_STEP * np.vstack([np.zeros(len(free)), np.eye(len(free))[free]])
    used = free_parameters(network, record)

    def linearize(values: Array) -> tuple[Array, Array]:
        sets = parameters.copy()
        sets[free] = values
        with np.errstate(all="ignore"):
            white, usual = innovations(network, sets := sets + nudges, record)
            priors = used * (sets - PRIOR_MEANS) / PRIOR_WIDTHS * np.sqrt(np.mean(white**2, axis=1, keepdims=True))
            residuals = np.hstack([white, priors]) * usual[:, None]
            return residuals[0], (residuals[1:] - residuals[0]).T / DIFFERENCE_STEP

    return linearize


def fit_network(network: Network, start: Array, record: Record, *, keep_loss: bool = False) -> NetworkFit:
    free = free_parameters(network, record) & (np.arange(len(start)) >= keep_loss)
    parameters = np.where(free_parameters(network, record), start, PRIOR_MEANS)
    linearize, values = memoised(_likelihood(network, parameters, free, record)), parameters[free]
    for _ in range(MAX_ROUNDS):
        before, values = cost(linearize, values), least_squares(linearize, values, STEPS)
        if not record.rows.sum() / 2 * (before / cost(linearize, values) - 1) > SETTLED:
            break
    parameters[free] = values
    return NetworkFit(network, parameters, *linearize(values))


def length_of(fit: NetworkFit) -> float:
    """Nats: the misfit, the parts, and how far the record narrows the priors (Laplace's approximation)."""
    return fit.misfit + sum(PART_COSTS[part] for part in fit.network) + occam_cost(fit)


def occam_cost(fit: NetworkFit) -> float:
    scale = rms(fit.innovations)
    widths = PRIOR_WIDTHS[np.abs(fit.jacobian[-len(PARAMETERS) :]).argmax(axis=0)]
    return float(np.log(np.linalg.svd(fit.jacobian * widths / scale, compute_uv=False)).sum())


def neighbours(network: Network, record: Record) -> list[Network]:
    """The networks with one part more or less."""
    found = (network ^ {part} for part in get_args(Part) if part != "sunlit" or record.sun)
    return [other for other in found if "envelope" in other or not other & {"ventilation", "sunlit"}]


def likeliest_holds(record: Record) -> Mapping[str, Hold]:
    """What each input does between rows, by the temperature.

    A quick node can imitate a hold, and a hold a missing node. So the smallest network has a say, and the best.
    """

    def fitted(network: Network, start: Array, holds: Mapping[str, Hold]) -> tuple[float, Array, Mapping[str, Hold]]:
        fit = fit_network(network, start, replace(record, log=replace(record.log, holds=holds)))
        held = sum(hold != "linear" for hold in holds.values())
        return length_of(fit) + HOLD_COST / 2 * held if math.isfinite(fit.misfit) else math.inf, fit.parameters, holds

    found, linear = [], [(network, fitted(network, PRIOR_MEANS, {})) for network in FIRST_NETWORKS]
    for network, best in (linear[0], min(linear[1:], key=lambda pair: pair[1][0])):
        for name in filter(None, (record.heat, record.sun, record.outside)):
            _, start, holds = best
            trials = [fitted(network, start, {**holds, name: hold}) for hold in get_args(Hold) if hold != "linear"]
            best = min([best, *trials], key=itemgetter(0))
        found.append(best)
    return min(found, key=itemgetter(0))[2]


def grow(fitted: Iterable[NetworkFit], record: Record, clock: Clock) -> list[NetworkFit]:
    """The `fitted` networks, and more, until the best has no untried neighbour. The best comes first."""
    fits = {fit.network: fit for fit in fitted if math.isfinite(fit.misfit)}
    tried = set(fits)
    while fits:
        best = min(fits.values(), key=length_of)
        untried = [network for network in neighbours(best.network, record) if network not in tried]
        if not untried or clock.stopped():
            break
        tried.update(untried)
        trials = (fit_network(network, best.parameters, record) for network in untried if not clock.stopped())
        fits |= {fit.network: fit for fit in trials if math.isfinite(fit.misfit)}
    return sorted(fits.values(), key=length_of)


def profile(fit: NetworkFit, record: Record, allowance: float) -> Sequence[float]:
    """The two parameters of the loss, perhaps infinite, at which the misfit is `allowance` above its least.

    The root of that rise is nearly straight (Venzon and Moolgavkar, 1988), so a few secant steps find each end.
    """
    free = free_parameters(fit.network, record)
    covariance = np.linalg.inv(fit.jacobian.T @ fit.jacobian) * rms(fit.innovations) ** 2
    ends, farthest = [], math.log(PROFILE_FACTOR)
    for side in (-1, 1):
        distance, known = min(math.sqrt(2 * allowance * covariance[0, 0]), farthest / 2), (0.0, 0.0)
        direction = np.zeros(len(free))
        direction[free] = side * covariance[0] / covariance[0, 0]
        for _ in range(PROFILE_TRIALS):
            trial = fit_network(fit.network, fit.parameters + distance * direction, record, keep_loss=True)
            share = math.sqrt(max(np.nan_to_num(trial.misfit - fit.misfit, nan=4 * allowance), 1e-9) / allowance)
            if distance >= farthest and share < 1:
                distance = math.inf
                break
            direction, slope = (
                (trial.parameters - fit.parameters) / distance,
                (share - known[1]) / (distance - known[0]),
            )
            known, step = (distance, share), (1 - share) / max(slope, 0.1 * share / distance)
            distance = min(max(distance + step, distance / 3), 3 * distance, farthest)
            if abs(share - 1) < 0.1 or distance == known[0] < farthest:
                break
        ends.append(fit.parameters[0] + side * distance)
    return ends
