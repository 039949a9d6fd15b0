"""The dynamic laws of a time series, measured by the same description length as the static ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.discover.dynamic.factors import LADDER, MAX_FACTORS, full_laws, sparse_laws
from kanphys.discover.dynamic.harmonic import harmonic_laws
from kanphys.discover.dynamic.orders import ranked_drivers, transfer_laws
from kanphys.discover.dynamic.record import Draft, Record, rms
from kanphys.discover.dynamic.run import lags_of
from kanphys.discover.length import CONSTANT_COST, description_length, effective_rows
from kanphys.discover.outcome import Candidate
from kanphys.discover.verdict import EXACT
from kanphys.errors import InputError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import complexity
from kanphys.results.options import FitOptions
from kanphys.tables.prepare import Dataset
from kanphys.tables.timeline import Timeline, history

DEFAULT_LAGS = 24
# A long series is searched on a part: its first rows for lags, and runs spread over all of it for sines.
MAX_LAG_ROWS = 30_000
SINE_RUNS, SINE_RUN_ROWS = 400, 25
# With a time limit, the static search gets the rest.
TIME_SHARE = 0.4


@dataclass(frozen=True)
class DynamicCandidate(Candidate):
    """`covariance` is set where it needs more than the formula, and `start` for a law that runs free.

    The length counts `rows` independent rows.
    """

    draft: Draft
    rows: float
    covariance: Array | None
    start: tuple[float, ...]


def search_dynamic(dataset: Dataset, options: FitOptions, clock: Clock) -> list[DynamicCandidate]:
    """The laws in the forms that `options` allow: the best one, and the smaller ones that lead up to it."""
    if dataset.timeline is None or options.form == "static":
        return []
    reserve = 0.0 if clock.limit is None or options.form != "auto" else (1 - TIME_SHARE) * max(clock.remaining(), 0)
    drafts: list[Draft] = []
    for stage, laws in _families(dataset, dataset.timeline, options):
        if clock.stopped(reserve) and (drafts or options.form == "auto"):
            break
        clock.report(Progress(stage))
        for draft in laws:
            drafts.append(draft)
            if clock.stopped(reserve):
                break
    return _candidates(drafts, dataset) if drafts else []


def beats(dynamic: DynamicCandidate, static: Candidate, dataset: Dataset) -> bool:
    """Whether `dynamic` has the shorter description. Each search counted its rows in its own way, so count again."""
    target = dataset.values[dataset.target][dataset.train]
    spread, rows = float(target.std()), dynamic.rows
    # The static law's error is that of its printed constants. Below that level the shorter formula wins.
    static_error, dynamic_error = (max(each.rmse, EXACT * spread) for each in (static, dynamic))
    if static_error < dynamic_error:
        residuals = target - evaluate(static.formula, dataset.values)[dataset.train]
        rows = effective_rows(np.nan_to_num(residuals))
    return _length(dynamic.draft, dynamic_error, spread, rows) < description_length(
        static.formula, static_error, spread, rows
    )


def _length(draft: Draft, error: float, spread: float, rows: float) -> float:
    # A law must not win by the luck of the rows that it leaves out: half of them cost it a fifth of its error.
    length = description_length(draft.formula, error / draft.share**0.25, spread, rows)
    return length + draft.states * (CONSTANT_COST + 0.5 * math.log(rows))


def _families(dataset: Dataset, timeline: Timeline, options: FitOptions) -> Iterator[tuple[str, Iterator[Draft]]]:
    form, calendar = options.form, dataset.recipe.calendar
    clocks = {timeline.symbol, calendar.hour if calendar else ""}
    lagged = {name for name, formula in dataset.features.items() if lags_of(formula)}
    others = [name for name in dataset.inputs if name not in clocks | lagged]
    if form in ("auto", "ctf", "response-factors") and others and timeline.step:
        record = _record(dataset, timeline, others)
        drivers, longest = ranked_drivers(record), options.lags or DEFAULT_LAGS
        if form != "response-factors":
            yield "transfer functions", transfer_laws(record, drivers, longest)
        if form == "response-factors" and options.lags:
            if len(drivers) * (longest + 1) >= MAX_FACTORS:
                raise InputError(f"--lags {longest} would give more than {MAX_FACTORS} terms. Use fewer, or --form ctf")
            yield "response factors", full_laws(record, drivers, (longest,))
        elif form != "ctf":
            lengths = LADDER if form == "response-factors" else (*(n for n in LADDER if n < longest), longest)
            yield "response factors", sparse_laws(record, drivers, longest)
            yield "response factors", full_laws(record, drivers, lengths)
    elif form in ("ctf", "response-factors"):
        need = "an input besides the time" if timeline.step else "rows that are evenly spaced in time"
        raise InputError(f"--form {form} needs {need}. Try --form harmonic or static")
    allows_sines = options.operators is None or {"sin", "cos"} & {name.lower() for name in options.operators}
    if timeline.symbol in dataset.inputs and (form == "harmonic" or (form == "auto" and allows_sines)):
        rows = _spread_runs(dataset)
        columns = {name: dataset.values[name][rows] for name in (timeline.symbol, *(others if form == "auto" else ()))}
        yield (
            "sums of sines",
            harmonic_laws(timeline.symbol, columns, dataset.values[dataset.target][rows], timeline.step),
        )
    elif form == "harmonic":
        raise InputError(f'--form harmonic needs the time among the inputs. Add "{timeline.symbol}" to --inputs')


def _record(dataset: Dataset, timeline: Timeline, inputs: list[str]) -> Record:
    end = dataset.train[:MAX_LAG_ROWS][-1] + 1
    target, train = np.full(end, np.nan), dataset.train[:MAX_LAG_ROWS]
    target[train] = dataset.values[dataset.target][train]
    columns = {name: dataset.values[name][:end] for name in inputs}
    return Record(dataset.target, target, columns, history(timeline.follows[:end]))


def _spread_runs(dataset: Dataset) -> np.ndarray:
    """The training rows, or runs of them at uneven places, which neither alias nor hide the residuals' correlation."""
    runs = len(dataset.train) // SINE_RUN_ROWS
    if runs <= SINE_RUNS:
        return dataset.train
    firsts = SINE_RUN_ROWS * np.sort(np.random.default_rng(0).choice(runs, SINE_RUNS, replace=False))
    return dataset.train[(firsts[:, None] + np.arange(SINE_RUN_ROWS)).ravel()]


def _candidates(drafts: list[Draft], dataset: Dataset) -> list[DynamicCandidate]:
    spread = float(dataset.values[dataset.target][dataset.train].std())
    # Lengths compare only over one count of rows. What the closest law leaves is the best guess at the noise.
    closest = min(drafts, key=lambda draft: rms(draft.residuals))
    rows = effective_rows(closest.residuals) / closest.share

    def length(draft: Draft) -> float:
        return _length(draft, rms(draft.residuals), spread, rows)

    best, lowest, found = min(drafts, key=length), math.inf, []
    for draft in sorted(drafts, key=lambda each: (complexity(each.formula), rms(each.residuals))):
        error = rms(draft.residuals)
        if draft is best or (error < 0.9 * lowest and complexity(draft.formula) <= 2 * complexity(best.formula)):
            law, lowest = draft.finish(), min(lowest, error)
            found.append(DynamicCandidate(law.formula, error, length(draft), draft, rows, law.covariance, law.start))
    return found
