"""What the RC networks say of a building: its heat loss, its solar aperture and its time constants."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.dynamics.differential import networks
from kanphys.dynamics.differential.choice import Estimated, Identified, near_optimum, rounded
from kanphys.dynamics.differential.kalman import DIFFERENCE_STEP
from kanphys.dynamics.differential.log import windows
from kanphys.dynamics.differential.networks import PARAMETERS, Network, NetworkFit, Record, constants_of, length_of
from kanphys.dynamics.differential.shooting import Course
from kanphys.dynamics.differential.system import System
from kanphys.errors import WorkError
from kanphys.estimate.candidate import Candidate, Interval, coverage_factor, estimate
from kanphys.estimate.model import Observations
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, symbol, symbols, total
from kanphys.tables.names import unique

# The time is in proportion to the rows. More are averaged, by up to so many at a time.
MAX_ROWS, MAX_AVERAGED = 1000, 8
# Networks with at least this share of the evidence are rivals, and have a say in the interval of the heat loss.
RIVAL_WEIGHT, MAX_RIVALS = 0.02, 3
# Evidence is a rough guess at which network is right, so a difference in it counts for this share of its face value.
CONFIDENCE = 0.5
# No few nodes are the building. On simulated houses with five, that alone moves the loss by up to this share.
LUMPING_ERROR = 0.03
# A constant is printed with the digits that give it to this share.
PRINT_ERROR = 2e-3


@dataclass(frozen=True)
class Building:
    """Figures of the chosen `network`, in the units of the log. `evidence` [nats] is against the best.

    `circuit` gives the network by the names in its equations. `tested` has not seen the held-out rows.
    """

    identified: Identified
    tested: Estimated
    network: Network
    circuit: Mapping[str, Any]
    heat_loss: Interval
    aperture: Interval | None
    time_constants: Sequence[Interval]
    evidence: Mapping[Network, float]
    losses: Mapping[Network, float]


def identify_building(training: Record, whole: Record, clock: Clock) -> Building:
    """The networks are grown on the `training` rows for the test, and then on the `whole` record for the figures."""
    clock.report(Progress("growing the network"))
    holds = networks.likeliest_holds(replace(training, log=windows(training.log, MAX_ROWS)))
    record = training.thinned(holds, MAX_ROWS, MAX_AVERAGED)
    first = [networks.fit_network(network, networks.PRIOR_MEANS, record) for network in networks.FIRST_NETWORKS]
    fits = networks.grow(first, record, clock)
    if not fits:
        raise WorkError("no network can be fitted to this record. Check its columns with kanphys inspect")
    tested = _estimated(fits[0], record)
    if len(training.log.times) < len(whole.log.times):
        record = whole.thinned(holds, MAX_ROWS, MAX_AVERAGED)
        again = [networks.fit_network(fit.network, fit.parameters, record) for fit in fits[: MAX_RIVALS + 3]]
        fits = networks.grow(again, record, clock)

    clock.report(Progress("profiling the heat loss"))
    evidence = {fit.network: length_of(fits[0]) - length_of(fit) for fit in fits}
    odds = np.exp(CONFIDENCE * np.array(list(evidence.values())))
    close = [fit for fit, odd in zip(fits, odds / odds.sum(), strict=True) if odd > RIVAL_WEIGHT][: 1 + MAX_RIVALS]
    weights = odds[: len(close)] / odds[: len(close)].sum()
    shown = [_estimated(fit, record) for fit in close]
    best, candidate = fits[0], _candidate(fits[0], record)

    def figure(quantity: Callable[[Mapping[str, Array]], float]) -> Interval:
        return _positive(quantity, best, candidate, record)

    def time_constant(mode: int) -> Interval:
        return figure(lambda constants: float(1 / networks.modes_of(best.network, constants)[0][mode]))

    return Building(
        Identified(shown[0], list(zip(shown[1:], weights[1:].tolist(), strict=True)), shown[:1], holds),
        tested,
        best.network,
        _circuit(best.network, record),
        _heat_loss(fits, evidence, record, figure(lambda constants: float(constants["loss"]))),
        figure(lambda constants: float(constants["aperture"])) if record.sun else None,
        [time_constant(mode) for mode in range(len(networks.nodes_of(best.network)))],
        evidence,
        {fit.network: float(constants_of(fit.network, fit.parameters, record)["loss"]) for fit in fits},
    )


def _candidate(fit: NetworkFit, record: Record) -> Candidate[None]:
    """The fit in the core. Its noise is settled by the filter, and the rows of its priors are no readings."""
    measured = np.r_[record.log.readings[record.log.ends][record.rows, 0], np.zeros(len(PARAMETERS))]
    measured[-len(PARAMETERS) :] = measured[: -len(PARAMETERS)].mean()
    values = fit.parameters[networks.free_parameters(fit.network, record)]
    proposal = near_optimum(None, values, fit.residuals, fit.jacobian, measured, 0.0, 0)
    return estimate(proposal, Observations(measured, is_series=True), "plain", steps=0)


def _at(values: Array, fit: NetworkFit, record: Record) -> dict[str, Array]:
    parameters = fit.parameters.copy()
    parameters[networks.free_parameters(fit.network, record)] = values
    return constants_of(fit.network, parameters, record)


def _positive(
    quantity: Callable[[Mapping[str, Array]], float], fit: NetworkFit, candidate: Candidate[None], record: Record
) -> Interval:
    """A positive `quantity` of the constants, with the interval of its logarithm."""
    found = candidate.derived(lambda values: math.log(quantity(_at(values, fit, record))))
    value, low, high = np.exp(np.clip([found.value, found.low, found.high], -700, 700)).tolist()
    return Interval(value, value * found.stderr, low, high)


def _heat_loss(
    fits: Sequence[NetworkFit], evidence: Mapping[Network, float], record: Record, chosen: Interval
) -> Interval:
    """The `chosen` network's value, with every value that its own profile or a rival's allows.

    A network with one more node counts in full. That the record does not show a node does not mean that the
    building has none, and a slow one that is left out makes the loss seem smaller.
    """
    least, best = coverage_factor(record.rows.sum() - len(PARAMETERS)) ** 2 / 2, fits[0]
    allowances = {fit.network: least + CONFIDENCE * evidence[fit.network] for fit in fits[: 1 + MAX_RIVALS]}
    for fit in fits:
        if fit.network > best.network and (fit.network - best.network) <= {*networks.NODES}:
            allowances[fit.network] = least - max(fit.misfit - best.misfit, 0)
    allowed = [(fit, allowance) for fit in fits if (allowance := allowances.get(fit.network, 0)) > 0]
    ends = [end for fit, allowance in allowed for end in networks.profile(fit, record, allowance)]
    below, above = (math.hypot(end - best.parameters[0], LUMPING_ERROR) for end in (min(ends), max(ends)))
    low, high = chosen.value * math.exp(-below), chosen.value * math.exp(above)
    return replace(chosen, low=low, high=high)


def _state_names(network: Network, record: Record) -> dict[str, str]:
    taken = {*record.log.states, *record.log.inputs}
    hidden = {node: unique(f"T_{node}", taken) for node in networks.nodes_of(network)[1:]}
    return {"air": record.log.states[0], **hidden}


def _circuit(network: Network, record: Record) -> dict[str, Any]:
    taken, states = {*record.log.states, *record.log.inputs}, _state_names(network, record)
    temperatures, drivers = states | {"outside": record.outside}, (None, record.heat, record.sun, None)
    return {
        "capacities": {state: unique(networks.capacity_of(node), taken) for node, state in states.items()},
        "conductances": {
            unique(name, taken): (temperatures[one], temperatures[other])
            for name, (one, other) in networks.links_of(network).items()
        },
        "sources": [
            ("*".join(filter(None, (factor and unique(factor, taken), drivers[driver]))), states[node])
            for node, driver, factor in networks.sources_of(network, record.sun is not None)
        ],
    }


def _equations(network: Network, record: Record) -> dict[str, Node]:
    """Each node's heat balance."""
    circuit = _circuit(network, record)
    flows: dict[str, list[Node]] = {state: [] for state in circuit["capacities"]}
    for name, ends in circuit["conductances"].items():
        for state, other in (ends, ends[::-1]):
            flows.get(state, []).append(symbol(name) * (symbol(other) - symbol(state)))
    for source, state in circuit["sources"]:
        flows[state].append(parse(source))
    return {state: total(flows[state]) / symbol(capacity) for state, capacity in circuit["capacities"].items()}


def _estimated(fit: NetworkFit, record: Record) -> Estimated:
    """The network as differential equations."""
    constants, candidate = constants_of(fit.network, fit.parameters, record), _candidate(fit, record)
    names = {name: unique(name, {*record.log.states, *record.log.inputs}) for name in constants}
    rates = _equations(fit.network, record)
    meant = {new: old for old, new in names.items()}
    used = [
        meant[name]
        for name in dict.fromkeys(name for rate in rates.values() for name in symbols(rate))
        if name in meant
    ]

    def interval_of(name: str) -> Interval:
        if name == "Q0":
            return candidate.derived(lambda values: float(_at(values, fit, record)[name]))
        return _positive(lambda constants: float(constants[name]), fit, candidate, record)

    intervals = [interval_of(name) for name in used]
    values = np.array([interval.value for interval in intervals])
    nudged = [_at(candidate.values + DIFFERENCE_STEP * direction, fit, record) for direction in candidate.root]
    root = (np.array([[other[name] for name in used] for other in nudged]) - values) / DIFFERENCE_STEP
    printed = rounded(values, PRINT_ERROR * np.abs(values)).tolist()
    system = System(rates, {names[name]: value for name, value in zip(used, printed, strict=True)})

    white, _ = networks.innovations(fit.network, fit.parameters[None], record)
    nodes, variance = networks.nodes_of(fit.network), float(np.mean(white**2))
    sigma = np.array([math.sqrt(variance * constants["reading"]), *[record.noise] * (len(nodes) - 1)])
    disturbance = np.array([variance * constants[node] / record.step for node in nodes])
    step = 0.5 / networks.modes_of(fit.network, constants)[0][-1]
    course = Course(np.repeat(record.log.readings, len(nodes), axis=1), sigma, disturbance, step)
    return Estimated(system, intervals, root.T @ root, course, fit.innovations)
