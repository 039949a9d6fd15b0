"""The choice among the laws that the families propose, and their constants as printed."""

from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock
from kanphys.dynamics.propose import SEARCH_ROWS, SEARCH_STEPS, propose, spread_runs
from kanphys.dynamics.record import rms
from kanphys.dynamics.run import lags_of
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.estimate.candidate import Candidate, estimate
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.select import select
from kanphys.formula.tree import complexity, constant, constants, symbol, symbols, total
from kanphys.search.options import FitOptions
from kanphys.search.rounding import round_constants
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.steps import Steps

# The chosen law is fitted again, over the whole series, on at most this many rows.
FINAL_ROWS = 60_000
# The laws arrive fitted, so so many steps suffice to follow a change of the weights or the rows.
REFIT_STEPS = 5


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
    common, laws = np.ones(len(train), dtype=bool), []
    for (law, cost), mask in reversed(list(zip(proposed.laws, settled, strict=True))):
        if 2 * np.sum(common & mask) > settled[-1].sum():
            common, laws = common & mask, [(law, cost), *laws]
    if not laws:
        return None

    def proposal(law: SeriesLaw, cost: float, rows: Indices) -> Proposal[SeriesLaw]:
        return Proposal(law, *series.model(law, rows), cost, complexity(law.formula), tuple(symbols(law.formula)))

    def observed(rows: Indices) -> Observations:
        inputs = {name: dataset.values[name][rows] for name in dataset.inputs}
        return Observations(dataset.values[dataset.target][rows], inputs, is_series=dataset.timeline is not None)

    rows, is_long = spread_runs(train[common], SEARCH_ROWS), len(proposed.steps.follows) > SEARCH_STEPS
    steps = 0 if is_long or clock.stopped() else REFIT_STEPS
    selection = select([proposal(law, cost, rows) for law, cost in laws], observed(rows), steps=steps)
    chosen = selection.choice
    own = spread_runs(train[series.run(chosen.form)[1][train]], FINAL_ROWS)
    if len(own) > len(rows):
        again = proposal(chosen.form.at(chosen.values), chosen.proposal.cost, own)
        chosen = estimate(again, observed(own), steps=0 if clock.stopped() else REFIT_STEPS)
    best = _printed(chosen)
    front = [best if candidate is selection.choice else _printed(candidate) for candidate in selection.front]
    rivals = [replace(_printed(candidate), weight=weight) for candidate, weight in selection.rivals]
    return DynamicLaws(best, front, rivals, proposed.steps, proposed.spikes)


def _printed(candidate: Candidate[SeriesLaw]) -> Choice:
    """The law with the fewest digits that keep its fit, and its stability. Slow laws need many."""
    law = candidate.form.at(candidate.values)
    rounded = (_rounded(law, candidate, digits) for digits in (2, 6, 10))
    printed = next((short for short in rounded if not law.admits or law.admits(short.formula)), law)
    return Choice(printed, candidate.proposal.cost, rms(candidate.residuals[~candidate.outliers]))


def _rounded(law: SeriesLaw, candidate: Candidate[SeriesLaw], digits: int) -> SeriesLaw:
    observations, weights = candidate.observations, candidate.scatter.weights / candidate.scatter.weights.max()
    if not (lags_of(law.formula) or law.averaged):
        formula = round_constants(law.formula, observations.inputs, observations.measured, weights, digits)
        return replace(law, formula=formula)
    # Over a change in the last digits the law is linear in its constants, and is rounded as such a law.
    values = law.values[: len(law.values) - len(law.start)]
    columns = {str(index): candidate.jacobian[:, index] for index in range(len(values))}
    linear = total(
        [*(constant(value) * symbol(name) for name, value in zip(columns, values, strict=True)), symbol("rest")]
    )
    columns["rest"] = candidate.predicted - candidate.jacobian[:, : len(values)] @ values
    return law.at(np.r_[constants(round_constants(linear, columns, observations.measured, weights, digits)), law.start])
