"""The searches for a static and for a dynamic law, joined into one front with one choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock, Progress, Stopped
from kanphys.dynamics.choice import DynamicLaws, search_dynamic
from kanphys.dynamics.propose import field_time
from kanphys.errors import InputError
from kanphys.estimate.select import FRONT_GAIN, select
from kanphys.estimate.verdict import EXACT, has_pattern
from kanphys.formula.tree import complexity, longest_lag, symbols, walk
from kanphys.search.engines.named import Engine
from kanphys.search.kan.picture import KanSummary
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Network, Samples
from kanphys.tables.groupings import Grouping
from kanphys.tables.prepare import MIN_ROWS_FOR_A_SEARCH
from kanphys.tasks.fit import groups
from kanphys.tasks.fit.choice import Choice, Entry, choose
from kanphys.tasks.fit.network import network_for, scored_network
from kanphys.tasks.fit.regression import Regression, some_of, with_features_expanded
from kanphys.tasks.fit.series import repaired

# In a table that is no series, change points are sought if the law has at most so many inputs.
CHANGE_POINT_INPUTS = 2
# A static and a dynamic law are compared on so many rows.
COMPARED_ROWS = 30_000
# With --per, forms are sought in at most so many groups, and in no more once they add up to so many rows.
SEARCHED_GROUPS, SEARCHED_ROWS = 3, 100


@dataclass(frozen=True)
class Finding:
    """The `regression` is the one that the chosen law was fitted in: with stated errors, or repaired inputs."""

    choice: Choice
    regression: Regression
    stopped: Stopped
    kan: KanSummary | None = None


def find_laws(regression: Regression, options: FitOptions, clock: Clock, engine: Engine | None = None) -> Finding:
    """Search the training rows. Dynamic laws go first: they are quick, and tell the static search what to beat.

    Another project's `engine` searches alone, so that the result is its own.
    """
    dataset = regression.dataset
    # The lags of a target that is itself made of lags would only give its definition back.
    is_made_of_lags = dataset.target in dataset.features and longest_lag(dataset.features[dataset.target]) > 0
    may_be_dynamic = not engine and not (is_made_of_lags and options.form == "auto")
    is_timed = dataset.timeline is not None or field_time(dataset) is not None
    dynamic = search_dynamic(dataset, options, clock) if is_timed and may_be_dynamic else None
    if options.form not in ("auto", "static"):
        if not is_timed:
            raise InputError(f"--form {options.form} needs a time series. Give --time or --step")
        if dynamic is None:
            fix = "Use fewer --lags" if options.lags else "Add rows"
            raise InputError(f"the training rows allow no law of --form {options.form}. {fix}, or leave out --form")
        finding = Finding(_choice_of(dynamic), _on_steps_of(dynamic, regression), clock.stopped() or "converged")
        return _with_kan(finding, None, options, clock)

    found = _search(regression, dataset.train, options, clock, dynamic.best.error if dynamic else None, engine)
    clock.report(Progress("choosing"))
    static, regression = choose(found.proposals, regression, options.seed, is_foreign=engine is not None)
    if dataset.timeline is None and dynamic is None and may_be_dynamic and not clock.stopped():
        dynamic = _change_points(static.chosen, regression, options, clock)
    if dynamic is None:
        return _with_kan(Finding(static, regression, found.stopped), found.network, options, clock)
    on_steps = _on_steps_of(dynamic, regression)
    choice = _joined(static, _choice_of(dynamic), on_steps)
    is_static = choice.chosen is static.chosen
    finding = Finding(choice, regression if is_static else on_steps, found.stopped)
    return _with_kan(finding, found.network if is_static or not is_timed else None, options, clock)


def _with_kan(finding: Finding, network: Network | None, options: FitOptions, clock: Clock) -> Finding:
    """With the search's `network`, if that saw what the chosen law reads, and else with one that does."""
    dataset = finding.regression.dataset
    if network:
        return replace(finding, kan=scored_network(network, dataset, dataset.test))
    if options.engine not in ("kan+gp", "kan") or clock.interrupt.is_set():
        return finding
    return replace(finding, kan=network_for(finding.choice.chosen.law, finding.regression, options))


def find_form(
    regression: Regression, per: Grouping, options: FitOptions, clock: Clock, engine: Engine | None
) -> Finding:
    """One form for all groups, from among those that suit the largest few."""
    parts = [
        rows
        for rows in islice(groups.searched_groups(regression, per), SEARCHED_GROUPS)
        if len(rows) >= MIN_ROWS_FOR_A_SEARCH
    ]
    parts = parts[: 1 + int(np.searchsorted(np.cumsum([len(rows) for rows in parts]), SEARCHED_ROWS))]
    found = []
    for done, rows in enumerate(parts):
        left = (len(parts) - done - 1) / (len(parts) - done)
        own = clock if clock.limit is None else replace(clock, limit=clock.limit - left * max(clock.remaining(), 0))
        found.append(_search(regression, rows, options, own, None, engine))
    clock.report(Progress("choosing"))
    forms = groups.choose_form([form for each in found for form in each.proposals], regression, per, options.seed)
    choice = Choice(forms[0], sorted(forms, key=lambda entry: complexity(entry.law.formula)))
    finding, test = Finding(choice, regression, found[-1].stopped if found else "converged"), regression.dataset.test
    if not (found and found[0].network):
        return finding
    code = per.codes[parts[0][0]]
    kan = scored_network(found[0].network, regression.dataset, test[per.codes[test] == code])
    findings = [*kan.findings, f"it was trained and scored on {per.column} {per.names[code]} alone"]
    return replace(finding, kan=kan.model_copy(update={"findings": findings}))


def _search(
    regression: Regression,
    rows: Indices,
    options: FitOptions,
    clock: Clock,
    to_beat: float | None,
    engine: Engine | None,
) -> Discovery:
    from kanphys.search.search import search

    dataset, observations = regression.dataset, regression.observations(rows)
    samples = Samples(
        inputs={name: observations.inputs[name] for name in dataset.inputs},
        target=observations.measured,
        units={name: unit for name, unit in dataset.units.items() if name in dataset.inputs},
        target_unit=dataset.units.get(dataset.target),
        independent=dataset.timeline is None,
        sigma=observations.stated(np.maximum(np.abs(observations.measured), 1e-3 * observations.magnitude)),
    )
    if engine:
        return engine.search(samples, options, clock)
    if to_beat is not None and to_beat <= EXACT * observations.spread:
        # Only a shorter exact law can still win, as exp(-t) does over its own recursion. A brief look finds those.
        brief = options if options.engine == "kan" else options.model_copy(update={"engine": "gp", "generations": 2})
        return replace(search(samples, brief, clock, to_beat), stopped="converged")
    return search(samples, options, clock, to_beat)


def _change_points(static: Entry, regression: Regression, options: FitOptions, clock: Clock) -> DynamicLaws | None:
    """A law in the few inputs that matter in a table that is no series.

    Enough change points mimic any curve, so they must leave nothing but noise.
    """
    dataset = regression.dataset
    names, floor = (
        tuple(symbols(static.law.formula)) or dataset.inputs,
        EXACT * np.std(regression.measured[dataset.train]),
    )
    if (
        _error(static, regression, dataset.train) <= floor
        or len(names) > CHANGE_POINT_INPUTS
        or options.engine == "kan"
    ):
        return None
    # A ramp with no row on it would only imitate a jump.
    if any(node.op == "Heaviside" for node in walk(static.law.formula)):
        return None
    found = search_dynamic(replace(dataset, inputs=names), options, clock)
    if found is None or found.best.error <= floor:
        return found
    # Shuffled, as only a pattern in the inputs speaks against the form.
    rows = np.random.default_rng(options.seed).permutation(dataset.train)
    predicted = regression.series.run(found.best.law)[0][rows]
    orders = [predicted, *(dataset.values[name][rows] for name in names)]
    return None if has_pattern(regression.measured[rows] - predicted, orders) else found


def _choice_of(dynamic: DynamicLaws) -> Choice:
    chosen = Entry(dynamic.best.law, dynamic.best.cost)
    front = [chosen if each is dynamic.best else Entry(each.law, each.cost) for each in dynamic.front]
    return Choice(chosen, front, [(Entry(each.law, each.cost), each.weight) for each in dynamic.rivals])


def _on_steps_of(dynamic: DynamicLaws, regression: Regression) -> Regression:
    return replace(regression, dataset=repaired(regression.dataset, dynamic))


def _joined(static: Choice, dynamic: Choice, regression: Regression) -> Choice:
    """The better of the two choices, on the rows where both have settled, and one front."""
    dataset = regression.dataset
    predicted, settled = regression.series.run(dynamic.chosen.law)
    rows = some_of(dataset.train[(settled & np.isfinite(predicted))[dataset.train]], COMPARED_ROWS)
    if len(rows) < MIN_ROWS_FOR_A_SEARCH:
        return static
    winner, loser, weight = *sorted((static, dynamic), key=lambda choice: choice.chosen.cost), 0.0
    # Both errors are those of printed constants. Below that level the cheaper formula wins.
    if max(_error(choice.chosen, regression, rows) for choice in (static, dynamic)) > EXACT * np.std(
        regression.measured[rows]
    ):
        proposals = [regression.proposal(choice.chosen.law, rows, choice.chosen.cost) for choice in (winner, loser)]
        selection = select(proposals, regression.observations(rows), regression.treatment, steps=0)
        winner, loser = (winner, loser) if selection.choice.proposal is proposals[0] else (loser, winner)
        weight = sum(share for _, share in selection.rivals)
    rivals = [
        *((rival, share * (1 - weight)) for rival, share in winner.rivals),
        *[(loser.chosen, weight)] * (weight > 0),
    ]
    front = _pareto_front(winner.chosen, [*static.front, *dynamic.front], regression, rows)
    return Choice(winner.chosen, front, sorted(rivals, key=lambda pair: -pair[1]))


def _pareto_front(chosen: Entry, entries: Sequence[Entry], regression: Regression, rows: Indices) -> list[Entry]:
    """The `chosen` entry, and those that beat every smaller one."""
    errors = [_error(entry, regression, rows) for entry in entries]
    sizes = [complexity(with_features_expanded(entry.law.formula, regression.dataset.features)) for entry in entries]
    front, lowest = [], math.inf
    for place in sorted(range(len(entries)), key=lambda at: (sizes[at], entries[at] is not chosen, errors[at])):
        if entries[place] is chosen or errors[place] < FRONT_GAIN * lowest:
            front.append(entries[place])
            lowest = min(lowest, errors[place])
    return front


def _error(entry: Entry, regression: Regression, rows: Indices) -> float:
    """The root mean square, on those of `rows` where the law has settled."""
    predicted, settled = regression.series.run(entry.law)
    errors = (regression.measured - predicted)[rows[settled[rows]]]
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sqrt(errors @ errors / len(errors)), nan=math.inf))
