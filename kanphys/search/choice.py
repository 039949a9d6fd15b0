"""From the hall of fame to the front and the chosen formula, on all the training rows."""

import numpy as np

from kanphys.clock import Stopped
from kanphys.estimate.length import description_length
from kanphys.estimate.residuals import Patterns, Residuals, is_pattern
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constant
from kanphys.search.constants import fit_constants
from kanphys.search.outcome import Candidate, Discovery, Network, Proposed, Samples, front_of
from kanphys.search.poles import is_regular
from kanphys.search.rounding import round_constants
from kanphys.search.simple import with_simple_constants

# Formulas that were not chosen are fitted on at most this many rows.
FRONT_ROWS = 20_000
CHOSEN_ROWS = 200_000


subset, spread_over = Samples.at, Samples.at_most


def choose(
    proposals: list[Proposed], samples: Samples, stopped: Stopped, network: Network | None, rng: np.random.Generator
) -> Discovery:
    """The front, the chosen formula, and the rows that it leaves out as outliers."""
    formula, rows = proposals[0].formula, len(samples.target)
    residuals = Residuals.of(formula, samples.at_most(1200, rng))
    worth = Patterns().worth(residuals)
    left_out = np.flatnonzero(Residuals.of(formula, samples).outliers(is_pattern(worth, len(residuals.errors))))
    kept = subset(samples, np.setdiff1d(np.arange(rows), left_out)) if len(left_out) else samples
    if not np.ptp(kept.target):
        formula = constant(kept.target[0])
    worth *= rows / len(residuals.errors) if samples.independent else 1
    many, few = spread_over(kept, CHOSEN_ROWS, rng), spread_over(kept, FRONT_ROWS, rng)
    chosen = candidate_for(simplified(formula, many), many, worth)
    others = [
        candidate_for(_rounded(other.formula, few), few, worth)
        for other in proposals[1:]
        if other.cost < proposals[0].cost
    ]
    return Discovery(front_of(chosen, [*others, constant_law(few)]), chosen, stopped, network, left_out, proposals)


def constant_law(samples: Samples) -> Candidate:
    return candidate_for(_rounded(constant(float(samples.target.mean())), samples), samples, len(samples.target))


def simplified(formula: Node, samples: Samples) -> Node:
    """Refitted, with simple constants, unless that brings a pole among the rows."""
    fitted = fit_constants(formula, samples.inputs, samples.target)
    printed = with_simple_constants(fitted, samples.inputs, samples.target, samples.independent)
    return printed if is_regular(printed, samples.inputs) else formula


def _rounded(formula: Node, samples: Samples) -> Node:
    fitted = fit_constants(formula, samples.inputs, samples.target, steps=5)
    return round_constants(fitted, samples.inputs, samples.target)


def candidate_for(printed: Node, samples: Samples, rows: float) -> Candidate:
    rmse = float(np.sqrt(np.mean((samples.target - evaluate(printed, samples.inputs)) ** 2)))
    return Candidate(printed, rmse, description_length(printed, rmse, float(np.std(samples.target)) or 1.0, rows))
