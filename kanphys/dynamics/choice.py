"""The choice among the laws that the families propose, and their constants as printed."""

from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.clock import Clock
from kanphys.dynamics.propose import SEARCH_ROWS, SEARCH_STEPS, propose, spread_runs
from kanphys.dynamics.run import lags_of
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.estimate.candidate import Candidate, Treatment, estimate
from kanphys.estimate.least_squares import linear_least_squares, triangular
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.rounding import PRINT_ERROR, round_constants
from kanphys.estimate.select import select
from kanphys.formula.tree import complexity, constant, constants, symbol, symbols, total
from kanphys.search.options import FitOptions
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.steps import Steps

# The chosen law is fitted again, over the whole series, on at most this many rows.
FINAL_ROWS = 60_000
# The laws arrive fitted, so so many steps suffice to follow a change of the weights or the rows.
REFIT_STEPS = 5
# Rounding may move any constant, gain or time constant by this share of its standard error.
ROUNDING_SIGMAS = 0.3


@dataclass(frozen=True)
class Choice:
    """A `law` as printed, the `cost` of its structure [nats], its training `error`, and a rival's `weight`."""

    law: SeriesLaw
    cost: float
    error: float
    weight: float = 0.0


@dataclass(frozen=True)
class DynamicLaws:
    """The `best` law, the Pareto `front` that holds it, and its `rivals`. They all run on these `steps`.

    There, short holes may be bridged, and inputs interpolated over their `spikes`, which are given as steps.
    """

    best: Choice
    front: list[Choice]
    rivals: list[Choice]
    steps: Steps
    spikes: dict[str, Indices]


def search_dynamic(dataset: Dataset, options: FitOptions, clock: Clock) -> DynamicLaws | None:
    """The laws in the forms that `options` allow, if there are any."""
    proposed = propose(dataset, options, clock)
    series, train = Series(dataset.target, dataset.values, proposed.steps), dataset.train
    settled = [series.run(law)[1][train] for law, _ in proposed.laws]
    # Laws compare only on the same rows. One that would take half of the closest law's rows from all gives way.
    common, laws = np.ones(len(train), dtype=bool), list[tuple[SeriesLaw, float]]()
    for (law, cost), mask in reversed(list(zip(proposed.laws, settled, strict=True))):
        if 2 * np.sum(common & mask) > settled[-1].sum():
            common, laws = common & mask, [(law, cost), *laws]
    if not laws:
        return None

    def proposal(law: SeriesLaw, cost: float, rows: Indices) -> Proposal[SeriesLaw]:
        return Proposal(law, *series.model(law, rows), cost, complexity(law.formula), tuple(symbols(law.formula)))

    stated, inputs = dataset.sigma.get(dataset.target), {name: dataset.values[name] for name in dataset.inputs}
    observed = Observations(dataset.values[dataset.target], inputs, is_series=dataset.timeline is not None)
    observed = replace(observed, sigma=stated.absolute, share=stated.share) if stated else observed
    treatment: Treatment = "plain" if options.noise == "constant" else "infer"
    rows, is_long = spread_runs(train[common], SEARCH_ROWS), len(proposed.steps.follows) > SEARCH_STEPS
    steps = 0 if is_long or clock.stopped() else REFIT_STEPS
    # A response to the inputs will come again, however fine it is, and a sine has stood out of its periodogram.
    observations = replace(observed.at(rows), trusts_detail=True)
    selection = select([proposal(law, cost, rows) for law, cost in laws], observations, treatment, steps)
    chosen = selection.choice
    own = spread_runs(train[series.run(chosen.form)[1][train]], FINAL_ROWS)
    if len(own) > len(rows):
        again = proposal(chosen.form.at(chosen.values), chosen.proposal.cost, own)
        chosen = estimate(again, observed.at(own), treatment, steps=0 if clock.stopped() else REFIT_STEPS)
    best = _printed(chosen, dataset.target)
    front = [
        best if candidate is selection.choice else _printed(candidate, dataset.target) for candidate in selection.front
    ]
    rivals = [replace(_printed(candidate, dataset.target), weight=weight) for candidate, weight in selection.rivals]
    return DynamicLaws(best, front, rivals, proposed.steps, proposed.spikes)


def _printed(candidate: Candidate[SeriesLaw], target: str) -> Choice:
    """The law with the fewest digits that keep its fit."""
    law, observations = candidate.form.at(candidate.values), candidate.observations
    weights = candidate.scatter.weights / candidate.scatter.weights.max()
    if target in symbols(law.formula):
        law = law.at(_rounded_together(candidate, weights))
    elif lags_of(law.formula) or law.averaged:
        # Over a change in the last digits the law is linear in its constants, and is rounded as such a law.
        columns = {str(index): column for index, column in enumerate(candidate.jacobian.T)}
        linear = total(constant(value) * symbol(name) for name, value in zip(columns, law.values, strict=True))
        measured = candidate.jacobian @ law.values + candidate.residuals
        law = law.at(np.array(constants(round_constants(linear, columns, measured, weights))))
    else:
        law = replace(law, formula=round_constants(law.formula, observations.inputs, observations.measured, weights))
    return Choice(law, candidate.proposal.cost, rms(candidate.residuals[~candidate.outliers]))


def _rounded_together(candidate: Candidate[SeriesLaw], weights: Array) -> Array:
    """The parameters of a recursion, whose constants nearly cancel. The later ones make up for each one's rounding."""
    factor = triangular(candidate.jacobian * weights[:, None], weights)[:, :-1]
    count = len(candidate.values) - len(candidate.form.start)
    offsets = [linear_least_squares(factor[:, index + 1 :], factor[:, index]) for index in range(count)]
    exact = PRINT_ERROR * candidate.observations.spread * np.linalg.norm(weights)
    allowed = max(exact, ROUNDING_SIGMAS * rms(weights * candidate.residuals))
    for digits in range(3, 16):
        values = candidate.values.copy()
        for index, offset in enumerate(offsets):
            rounded = float(f"{values[index]:.{digits}g}")
            values[index + 1 :] -= (rounded - values[index]) * offset
            values[index] = rounded
        # The linear check is quick. The run itself may differ, or have become unstable.
        if np.linalg.norm(factor @ (values - candidate.values)) <= allowed:
            moved = candidate.proposal.model(values)[0] - candidate.predicted
            if np.linalg.norm(weights * moved) <= 2 * allowed:
                return values
    return candidate.values
