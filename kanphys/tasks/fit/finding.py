"""The searches for a static and for a dynamic law, joined into one front with one choice."""

from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock, Stopped
from kanphys.dynamics.search import DynamicCandidate, DynamicLaws, beats, search_dynamic
from kanphys.dynamics.spikes import Repair
from kanphys.errors import InputError
from kanphys.estimate.verdict import EXACT, has_pattern
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbols
from kanphys.search.engines.named import Engine
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Candidate, Discovery, Network, Samples, front_of
from kanphys.tables.prepare import Dataset
from kanphys.tasks.fit.scoring import Entry, with_features_expanded

CHANGE_POINT_INPUTS = 2


@dataclass(frozen=True)
class Finding:
    """The `front` in growing size, and the index of the `chosen` entry. `outliers` are rows of the data set.

    `repair` holds the inputs without their spikes, if the chosen law was fitted to those.
    """

    front: list[Entry]
    chosen: int
    stopped: Stopped
    network: Network | None = None
    outliers: Indices = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    repair: Repair | None = None


def find_laws(dataset: Dataset, options: FitOptions, clock: Clock, engine: Engine | None = None) -> Finding:
    """Search the training rows. Dynamic laws go first: they are quick, and tell the static search what to beat.

    Another project's `engine` searches alone, so that the result is its own.
    """
    dynamic = search_dynamic(dataset, options, clock) if dataset.timeline and not engine else None
    if options.form not in ("auto", "static"):
        if dataset.timeline is None:
            raise InputError(f"--form {options.form} needs a time series. Give --time or --step")
        if dynamic is None:
            fix = "Use fewer --lags" if options.lags else "Add rows"
            raise InputError(f"the training rows allow no law of --form {options.form}. {fix}, or leave out --form")
        front = _front(dynamic.best, [*dynamic.front], dataset)
        return Finding(*front, clock.stopped() or "converged", None, dynamic.outliers, dynamic.repair)

    static = _static_laws(dataset, options, clock, dynamic.best if dynamic else None, engine)
    if dataset.timeline is None and not engine and not clock.stopped():
        dynamic = _change_points(dataset, options, clock, static)
    laws = [*(dynamic.front if dynamic else ()), *static.front]
    if dynamic and beats(dynamic, static, dataset):
        front = _front(dynamic.best, laws, dataset)
        return Finding(*front, static.stopped, static.network, dynamic.outliers, dynamic.repair)
    return Finding(
        *_front(static.chosen, laws, dataset), static.stopped, static.network, dataset.train[static.outliers]
    )


def _change_points(dataset: Dataset, options: FitOptions, clock: Clock, static: Discovery) -> DynamicLaws | None:
    """A law in the few inputs that matter in a table that is no series, if it beats the `static` one.

    Enough change points mimic any curve, so they must leave nothing but noise.
    """
    names, target = tuple(symbols(static.chosen.formula)) or dataset.inputs, dataset.values[dataset.target]
    floor = EXACT * np.std(target[dataset.train])
    is_settled = static.chosen.rmse <= floor and len(static.outliers) == 0
    if is_settled or len(names) > CHANGE_POINT_INPUTS or options.engine == "kan":
        return None
    found = search_dynamic(replace(dataset, inputs=names), options, clock)
    if found is None or not beats(found, static, dataset):
        return None
    # Shuffled, as only a pattern in the inputs speaks against the form.
    rows = np.random.default_rng(options.seed).permutation(dataset.train)
    predicted = evaluate(found.best.formula, dataset.values)[rows]
    orders = [predicted, *(dataset.values[name][rows] for name in names)]
    return None if found.best.rmse > floor and has_pattern(target[rows] - predicted, orders) else found


def _static_laws(
    dataset: Dataset, options: FitOptions, clock: Clock, rival: Candidate | None, engine: Engine | None
) -> Discovery:
    from kanphys.search.search import search

    target = dataset.values[dataset.target][dataset.train]
    samples = Samples(
        inputs={name: dataset.values[name][dataset.train] for name in dataset.inputs},
        target=target,
        units={name: unit for name, unit in dataset.units.items() if name in dataset.inputs},
        target_unit=dataset.units.get(dataset.target),
        independent=dataset.timeline is None,
    )
    if engine:
        return engine.search(samples, options, clock)
    if rival is not None and rival.rmse <= EXACT * np.std(target):
        # Only a shorter exact law can still win, as exp(-t) does over its own recursion. A brief look finds those.
        brief = options if options.engine == "kan" else options.model_copy(update={"engine": "gp", "generations": 2})
        return replace(search(samples, brief, clock, rival), stopped="converged")
    return search(samples, options, clock, rival)


def _front(chosen: Candidate, laws: list[Candidate], dataset: Dataset) -> tuple[list[Entry], int]:
    """The `laws` that beat every smaller one, in the table's own names, and where the `chosen` one is among them."""
    first, *others = (
        replace(each, formula=with_features_expanded(each.formula, dataset.features)) for each in (chosen, *laws)
    )
    front = front_of(first, [each for each in others if each.formula != first.formula])
    return [_entry(each) for each in front], [each is first for each in front].index(True)


def _entry(law: Candidate) -> Entry:
    if not isinstance(law, DynamicCandidate):
        return Entry(law.formula)
    return Entry(law.formula, None, law.printed.covariance, law.printed.start, law.printed.settling)
