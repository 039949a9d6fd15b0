"""From the formulas that a search proposed to the chosen one, its rivals and the Pareto front, ready for print."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.dynamics.series import SeriesLaw
from kanphys.estimate.candidate import estimate_like
from kanphys.estimate.costs import CONSTANT_COST, SYMBOL_COST, formula_cost
from kanphys.estimate.poles import is_borne_out, is_regular
from kanphys.estimate.rounding import round_constants
from kanphys.estimate.select import Selection, select
from kanphys.estimate.verdict import EXACT
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, complexity, constant, constants, replace_constants, rewrite, symbols, terms, walk
from kanphys.search.outcome import Proposed
from kanphys.tasks.fit.regression import Fitted, Regression, law_of, some_of
from kanphys.tasks.fit.simple import as_printed, with_simple_constants
from kanphys.tasks.fit.trend_lines import trend_lines

# Formulas are compared on so many rows, and the chosen one is fitted to so many. More only cost time.
COMPARED_ROWS, CHOSEN_ROWS = 4000, 200_000
MAX_FRONT = 14
# A search tries so many formulas that each part of one must earn this many times its bare cost.
SEARCH_WEIGHT = 1.2
# An offset below this share of the smallest measurement's magnitude is the arithmetic's.
ARITHMETIC = 1e-11


@dataclass(frozen=True)
class Entry:
    """A `law` as it is printed, the `cost` of its structure [nats], and the same law `unrounded` where that is known.

    For a written law, `units` holds those of its constants, and `shifts` their change with one standard error of
    each known quantity.
    """

    law: SeriesLaw
    cost: float = 0.0
    unrounded: SeriesLaw | None = None
    units: Mapping[str, str | None] | None = None
    shifts: Mapping[str, Array] | None = None


@dataclass(frozen=True)
class Choice:
    """The `chosen` law, the `front` in growing size with the chosen one on it, and the `rivals` with their weights."""

    chosen: Entry
    front: list[Entry]
    rivals: Sequence[tuple[Entry, float]] = ()


def choose(
    proposed: Sequence[Proposed], regression: Regression, seed: int, is_foreign: bool = False
) -> tuple[Choice, Regression]:
    """Choose on the training rows. The regression comes back ready for the inputs' errors, if any are stated.

    What `is_foreign`, from another project's search, does not have to beat our trend lines.
    """
    dataset = regression.dataset
    rows = some_of(dataset.train, COMPARED_ROWS, seed)
    mean = Proposed(constant(float(regression.measured[rows].mean())), CONSTANT_COST)
    usual = trend_lines(regression, rows, dataset.inputs if dataset.is_small else _read_by(proposed[:1]))
    proposed = [
        *(Proposed(one.formula, SEARCH_WEIGHT * one.cost) for one in proposed),
        *(() if is_foreign else usual),
        mean,
    ]
    proposed = [Proposed(one.formula, one.cost - _saving(one.formula, len(dataset.inputs))) for one in proposed]
    selection = _select(proposed, regression, rows)
    regression = regression.with_input_errors(law_of(selection.choice), rows)
    # The search knew less of the noise, so a term that it kept may not earn its place.
    while selection.choice.relative_error > EXACT:
        leader = Proposed(law_of(selection.choice).formula, selection.choice.proposal.cost)
        rest = [Proposed(law_of(one).formula, one.proposal.cost) for one, _ in selection.ranking[1:]]
        selection = _select([leader, *_without_a_term(leader), *rest], regression, rows)
        if selection.choice.proposal.size >= complexity(leader.formula):
            break

    inputs = {name: dataset.values[name][dataset.train] for name in dataset.values}
    is_real = _is_borne_out(selection.choice) and np.isfinite(evaluate(law_of(selection.choice).formula, inputs)).all()
    best = next(one for one, _ in selection.ranking if is_real or is_regular(law_of(one).formula, inputs))
    chosen = _finished(best, regression, some_of(dataset.train, CHOSEN_ROWS, seed))
    others = [one for one in selection.front if one is not selection.choice and one is not best]
    if len(others) >= MAX_FRONT:
        others = [others[place] for place in np.unique(np.geomspace(1, len(others), MAX_FRONT).round().astype(int) - 1)]
    front = [chosen, *(_rounded(one) for one in others if _is_regular(one))]
    rivals = [(_rounded(one), weight) for one, weight in selection.rivals if one is not best and _is_regular(one)]
    # Simple constants may have made the choice one of its rivals.
    rivals = [pair for pair in rivals if _form(pair[0]) != _form(chosen)]
    return Choice(chosen, sorted(front, key=lambda entry: complexity(entry.law.formula)), rivals), regression


def _form(entry: Entry) -> Node:
    return replace_constants(entry.law.formula, repeat(constant(1)))


def _read_by(proposed: Sequence[Proposed]) -> list[str]:
    return [name for one in proposed for name in symbols(one.formula)]


def _saving(formula: Node, inputs: int) -> float:
    """What it costs less to name each further one of few `inputs`. They were measured because they may matter."""
    return max(SYMBOL_COST - math.log(max(inputs, math.e)), 0.0) * max(len(symbols(formula)) - 1, 0)


def _select(proposed: Sequence[Proposed], regression: Regression, rows: Indices) -> Selection[SeriesLaw]:
    costs = {one.formula: one.cost for one in reversed(proposed)}
    proposals = [
        regression.proposal(SeriesLaw(_tied(formula)), rows, cost) for formula, cost in reversed(costs.items())
    ]
    return select(proposals, regression.observations(rows), regression.treatment)


def _tied(formula: Node) -> Node:
    """The copies of one jump's place under one name, so that they count once."""
    places = [part for node in walk(formula) if node.op == "Heaviside" for part in walk(node) if part.op == "constant"]
    names = {abs(place.value): f" jump {number}" for number, place in enumerate(places) if places.count(place) > 1}
    return rewrite(
        formula,
        lambda node: replace(node, name=names[node.value]) if node.op == "constant" and node.value in names else node,
    )


def _without_a_term(proposed: Proposed) -> Iterator[Proposed]:
    parts = terms(proposed.formula)
    for place in range(len(parts) if len(parts) > 1 else 0):
        formula = _sum([*parts[:place], *parts[place + 1 :]])
        plane = CONSTANT_COST + SYMBOL_COST * len(symbols(formula))
        share = formula_cost(formula) / formula_cost(proposed.formula)
        yield Proposed(formula, max(share * proposed.cost, min(plane, proposed.cost)))


def _sum(parts: Sequence[Node]) -> Node:
    """With a positive term first, and the others subtracted where their constant is negative."""
    first, *rest = sorted(map(_signed, parts), key=lambda pair: pair[0])
    formula = _negated(first[1]) if first[0] else first[1]
    for is_negative, part in rest:
        formula = formula - part if is_negative else formula + part
    return formula


def _signed(term: Node) -> tuple[bool, Node]:
    """Whether `term` is negative, and its size."""
    if term.op == "neg":
        is_negative, size = _signed(term.args[0])
        return not is_negative, size
    if term.op in ("mul", "div"):
        is_negative, size = _signed(term.args[0])
        return is_negative, replace(term, args=(size, term.args[1]))
    return term.is_numeric and term.value < 0, replace(term, value=abs(term.value)) if term.is_numeric else term


def _negated(term: Node) -> Node:
    if term.op in ("mul", "div"):
        return replace(term, args=(_negated(term.args[0]), term.args[1]))
    return replace(term, value=-term.value) if term.is_numeric and not term.name else -term


def _finished(candidate: Fitted, regression: Regression, rows: Indices) -> Entry:
    """Fitted to all `rows`, with simple constants where they are no coincidence, unless that brings a pole."""
    formula = law_of(candidate).formula
    if candidate.relative_error > EXACT:
        # A search may have fixed an offset at 1, which under noise is a measurement like any other.
        formula = _sum([_measured(term) for term in terms(formula)])
    else:
        # And an exact fit may have kept an offset that is only rounding.
        least = ARITHMETIC * float(candidate.observations.magnitude.min())
        parts = [term for term in terms(formula) if symbols(term) or abs(evaluate(term, {})) > least]
        formula = _sum(parts) if 0 < len(parts) < len(terms(formula)) else formula
    fitted = regression.fit(SeriesLaw(formula), rows)
    if not _is_regular(fitted):
        return _rounded(candidate)

    def like(formula: Node, steps: int = 20) -> Fitted:
        return estimate_like(regression.proposal(SeriesLaw(formula), rows), fitted, steps)

    def refit(formula: Node) -> tuple[Node, Array]:
        again = fitted if formula == law_of(fitted).formula else like(formula)
        return law_of(again).formula, again.stderr

    simple = like(with_simple_constants(law_of(fitted).formula, refit), 0)
    rounded = _rounded(simple if _is_regular(simple) else fitted)
    laws = [SeriesLaw(as_printed(law.formula)) for law in (rounded.law, rounded.unrounded or rounded.law)]
    is_alike = len(constants(laws[0].formula)) == len(constants(laws[1].formula))
    return Entry(laws[0], candidate.proposal.cost, laws[1] if is_alike else None)


def _measured(term: Node) -> Node:
    size = term.args[0] if term.op == "neg" else term
    return term if size.op != "number" or size.name else constant(size.value if size is term else -size.value)


def _rounded(candidate: Fitted) -> Entry:
    law, observations = law_of(candidate), candidate.observations
    formula = round_constants(law.formula, observations.inputs, observations.measured, candidate.scatter.weights)
    return Entry(SeriesLaw(formula), candidate.proposal.cost, law)


def _is_regular(candidate: Fitted) -> bool:
    formula = law_of(candidate).formula
    return candidate.is_defined and (
        not symbols(formula) or is_regular(formula, candidate.observations.inputs) or _is_borne_out(candidate)
    )


def _is_borne_out(candidate: Fitted) -> bool:
    """Whether the formula leaves nothing but noise, and the measurements account for any pole that it has."""
    is_complete = candidate.relative_error <= EXACT or not candidate.scatter.pattern
    kept = candidate.observations.at(~candidate.outliers)
    return is_complete and is_borne_out(law_of(candidate).formula, kept.inputs, kept.measured)
