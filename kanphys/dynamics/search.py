"""Laws with lags, sines, change points and schedules, measured by the same description length as the static ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock, Progress
from kanphys.dynamics import families
from kanphys.dynamics.orders import ranked_drivers
from kanphys.dynamics.record import Draft, Printed, rms
from kanphys.dynamics.spikes import Repair, target_spikes, without_input_spikes
from kanphys.estimate.length import CONSTANT_COST, description_length, effective_rows
from kanphys.estimate.verdict import EXACT
from kanphys.formula.tree import complexity
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Candidate, Discovery
from kanphys.search.sensitivity import Series
from kanphys.tables.prepare import Dataset

# With a time limit, the static search gets the rest.
TIME_SHARE = 0.4
# Large outliers hide smaller ones, so the search may be repeated this often without those found.
REPEATS = 2
# A law runs on through short holes only if that leaves less than this share of the error.
BRIDGE_GAIN = 0.7


@dataclass(frozen=True)
class DynamicCandidate(Candidate):
    """A `draft` as `printed`."""

    draft: Draft
    printed: Printed


@dataclass(frozen=True)
class DynamicLaws:
    """The `best` law, and the `front` that leads up to it. They were fitted after a `repair`, without `outliers`."""

    front: list[DynamicCandidate]
    best: DynamicCandidate
    repair: Repair
    outliers: Indices


def search_dynamic(dataset: Dataset, options: FitOptions, clock: Clock) -> DynamicLaws | None:
    """The laws in the forms that `options` allow, if there are any."""
    alone = options.form not in ("auto", "static")
    reserve = 0.0 if clock.limit is None or alone else (1 - TIME_SHARE) * max(clock.remaining(), 0)
    found, bridged = _without_outliers(dataset, options, clock, reserve), dataset.steps.bridged
    if bridged is None or options.form in ("static", "harmonic") or clock.stopped(reserve):
        return found
    other = _without_outliers(replace(dataset, steps=bridged), options, clock, reserve)
    return other if found is None or (other and other.best.rmse < BRIDGE_GAIN * found.best.rmse) else found


def _without_outliers(dataset: Dataset, options: FitOptions, clock: Clock, reserve: float) -> DynamicLaws | None:
    found, outliers = None, np.zeros(0, dtype=np.int64)
    for _ in range(1 + REPEATS):
        kept = replace(dataset, train=np.setdiff1d(dataset.train, outliers, assume_unique=True))
        laws = _search(kept, options, clock, reserve) if np.ptp(kept.values[kept.target][kept.train]) else None
        if laws is None or (found and clock.stopped(reserve)):
            break
        found = replace(laws, outliers=outliers)
        if dataset.timeline is None:
            break
        errors = _errors(found.best.printed, replace(dataset, steps=found.repair.steps))
        rows = dataset.train[np.isfinite(errors)]
        spikes = rows[target_spikes(dataset.values[dataset.target][rows], errors[np.isfinite(errors)])]
        if np.array_equal(spikes, outliers) or clock.stopped(reserve):
            break
        outliers = spikes
    return found


def beats(dynamic: DynamicLaws, static: Discovery, dataset: Dataset) -> bool:
    """Whether the best of `dynamic` has the shorter description. Each search counted its own rows, so count again."""
    ours = _errors(dynamic.best.printed, replace(dataset, steps=dynamic.repair.steps))
    theirs = np.nan_to_num(_errors(Printed(static.chosen.formula), dataset))
    compared = np.isfinite(ours) & ~np.isin(dataset.train, dynamic.outliers)
    # A row that one law rejects is no outlier if the other explains it.
    compared[static.outliers] &= np.abs(ours[static.outliers]) < np.abs(theirs[static.outliers]) / 2
    if not compared.any():
        return False
    ours, theirs = ours[compared], theirs[compared]
    spread = float(dataset.values[dataset.target][dataset.train][compared].std()) or 1.0
    # Both errors are those of printed constants. Below that level the shorter formula wins.
    our_error, their_error = (max(rms(each), EXACT * spread) for each in (ours, theirs))
    rows = effective_rows(ours if our_error <= their_error else theirs) * len(dataset.train) / len(ours)
    their_length = description_length(static.chosen.formula, their_error, spread, rows)
    # The static search tried far more formulas, and fits noise by luck. An exact one had no need of luck.
    saving = dynamic.best.draft.saving if their_error > EXACT * spread else 0.0
    return _length(dynamic.best.draft, our_error, spread, rows) - saving < their_length


def _errors(law: Printed, dataset: Dataset) -> Array:
    """On the training rows; NaN where the law has not settled."""
    predicted, settled = Series(dataset.target, dataset.values, dataset.steps).run(law.formula, law.start, law.settling)
    return np.where(settled, dataset.values[dataset.target] - predicted, np.nan)[dataset.train]


def _search(dataset: Dataset, options: FitOptions, clock: Clock, reserve: float) -> DynamicLaws | None:
    stages: list[families.Family] = []
    repair = Repair(dataset.steps, {})
    if dataset.timeline and (names := families.lag_inputs(dataset, options)):
        record = families.search_record(dataset)
        drivers = ranked_drivers(record, names)
        repair = without_input_spikes(dataset.steps, record, drivers)
        dataset = replace(dataset, steps=repair.steps)
        stages += families.lag_families(families.search_record(dataset), drivers, options)
    drafts = _drafts([*stages, *families.lagless_families(dataset, options)], clock, reserve)
    if not drafts:
        return None
    front = _candidates(drafts, dataset, clock)
    best = min(front, key=lambda each: each.length)
    return DynamicLaws(front, best, repair, np.zeros(0, dtype=np.int64))


def _drafts(stages: Iterable[families.Family], clock: Clock, reserve: float) -> list[Draft]:
    drafts: list[Draft] = []
    for stage, laws in stages:
        if clock.stopped(reserve) and (drafts or reserve):
            break
        clock.report(Progress(stage))
        for draft in laws:
            drafts.append(draft)
            if clock.stopped(reserve):
                break
    return drafts


def _length(draft: Draft, error: float, spread: float, rows: float) -> float:
    # A law must not win by the luck of the rows that it leaves out: half of them cost it a fifth of its error.
    length = description_length(draft.formula, error / draft.share**0.25, spread, rows)
    return length + draft.states * (CONSTANT_COST + 0.5 * math.log(rows))


def _candidates(drafts: list[Draft], dataset: Dataset, clock: Clock) -> list[DynamicCandidate]:
    """The shortest of `drafts` and the smaller ones that lead up to it, ready for print."""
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
            widen = draft.on_record if draft is best and not clock.stopped() else None
            law = ((widen and widen(families.whole_record(dataset))) or draft).finish()
            found.append(DynamicCandidate(law.formula, error, length(draft), draft, law))
            lowest = min(lowest, error)
    return found
