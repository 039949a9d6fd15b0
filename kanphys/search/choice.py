"""From the hall of fame to the front and the chosen formula, on all the training rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kanphys.arrays import Indices
from kanphys.estimate.length import description_length
from kanphys.estimate.residuals import Residuals
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, constant, constants
from kanphys.search.constants import fit_constants
from kanphys.search.gp.hall import Hall
from kanphys.search.gp.snapping import FLOOR
from kanphys.search.outcome import Candidate, Samples, front_of
from kanphys.search.poles import is_regular
from kanphys.search.printing import digits
from kanphys.search.rounding import round_constants
from kanphys.search.simple import with_simple_constants

MAX_FRONT = 14
DIGIT_COST = 0.5
# Formulas that were not chosen are fitted on at most this many rows.
FRONT_ROWS = 20_000
CHOSEN_ROWS = 200_000


def subset(samples: Samples, rows: Indices) -> Samples:
    return replace(
        samples, inputs={name: each[rows] for name, each in samples.inputs.items()}, target=samples.target[rows]
    )


def spread_over(samples: Samples, most: int, rng: np.random.Generator) -> Samples:
    """At most `most` of the rows, drawn at random and kept in their order."""
    rows = len(samples.target)
    return samples if rows <= most else subset(samples, np.sort(rng.choice(rows, most, replace=False)))


def choose(hall: Hall, samples: Samples, rng: np.random.Generator) -> tuple[list[Candidate], Candidate, Indices]:
    """The front, the chosen formula, and the rows that it leaves out as outliers."""
    formula = next(_regular(hall, _preferred(hall), samples), constant(float(samples.target.mean())))
    left_out = np.flatnonzero(Residuals.of(formula, samples).outliers(hall.correlated))
    kept = subset(samples, np.setdiff1d(np.arange(len(samples.target)), left_out)) if len(left_out) else samples
    if not np.ptp(kept.target):
        formula = constant(kept.target[0])
    worth = hall.worth * (len(samples.target) / len(hall.left_out) if samples.independent else 1)
    many = spread_over(kept, CHOSEN_ROWS, rng)
    chosen = candidate_for(simplified(formula, many), many, worth)
    few = spread_over(kept, FRONT_ROWS, rng)
    members = hall.population.front()
    members = members[hall.population.members["cost"][members] <= hall.best_of("cost") + (0 if hall.exact else 25)]
    if len(members) > MAX_FRONT:
        members = members[np.unique(np.geomspace(1, len(members), 2 * MAX_FRONT).round().astype(int) - 1)]
    others = [
        candidate_for(_rounded(each, few), few, worth) for each in _regular(hall, members, few) if each != formula
    ]
    others.append(constant_law(few))
    return front_of(chosen, others), chosen, left_out


def constant_law(samples: Samples) -> Candidate:
    return candidate_for(_rounded(constant(float(samples.target.mean())), samples), samples, len(samples.target))


def _preferred(hall: Hall) -> Indices:
    """The hall's ranking. Among exact formulas digits count too: the law's own constants tend to be round."""
    ranking, members = hall.ranking(), hall.population.members
    exact = ranking[members["error"][ranking] <= FLOOR][:30]
    lengths = [members["cost"][each] + DIGIT_COST * sum(map(digits, constants(hall.formula(each)))) for each in exact]
    return np.concatenate([exact[np.argsort(lengths, kind="stable")], ranking[len(exact) :]])


def _regular(hall: Hall, members: Indices, samples: Samples) -> Iterator[Node]:
    formulas = (hall.formula(member) for member in members)
    return (formula for formula in formulas if is_regular(formula, samples.inputs))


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
