"""A whole comparison: its trials handed to workers, and their outcomes summed up over the seeds."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from kanphys.clock import Clock, Progress
from kanphys.cores import available_cores
from kanphys.errors import InputError, WorkError
from kanphys.parallel import attempted, map_locally, map_on_cluster
from kanphys.tables.prepare import Dataset
from kanphys.tasks.compare.result import SPLITS, CompareOptions, Comparison, Data, Peaks, Row, SplitName, best_row
from kanphys.tasks.compare.subject import Subject, fewest_training_rows, split_description, split_names, train_and_test
from kanphys.tasks.compare.trial import Job, Outcome, Score, Trial, plan, run, tasks_of
from kanphys.versions import versions

MAX_ROWS = 1_000_000
MAX_INPUTS = 200
# Seconds of a time limit that are kept to score and show what there is.
RESERVE = 1.0
# pykan trains for this part of the time that is left. The rest is for scoring it.
TRAINING_SHARE = 0.8
# The random split flatters if R² falls by this much on the other, and by this share of what it left unexplained.
FLATTERY_DROP = 0.01
FLATTERY_SHARE = 0.25


def compare(subject: Subject[CompareOptions], clock: Clock) -> Comparison:
    """Run the studies. If `clock` ends them early, the result holds the trials that were complete."""
    dataset, options = subject.dataset, subject.options
    _check(subject.name, dataset, options)
    names = split_names(dataset, options)
    trials, skipped = plan(options, {name: fewest_training_rows(dataset, name, options) for name in names})
    outcomes, failures = _gather(trials, dataset, options, clock)
    reasons = list(dict.fromkeys(failures.values()))
    if len(failures) == len(trials):
        raise WorkError(reasons[0])
    unfinished = len(trials) - len(outcomes) - len(failures)
    rows = _rows_of(outcomes, options)
    flatters = _flattery(rows, options.test_fraction * dataset.rows)
    return Comparison(
        name=subject.name,
        rows=rows,
        flattered=flatters is not None,
        runs=len(outcomes),
        planned=len(trials),
        peaks=_peaks(trials, outcomes),
        data=_data(subject, names),
        options=options,
        warnings=[*dataset.warnings, *skipped, *reasons, *_caveats(rows, unfinished), *filter(None, [flatters])],
        seconds=clock.elapsed(),
        stopped=(clock.stopped(RESERVE) if unfinished else None) or "budget",
        versions=versions(),
    )


def _check(name: str, dataset: Dataset, options: CompareOptions) -> None:
    if options.test_fraction == 0:
        raise InputError("models are compared on held-out rows, so --test-fraction cannot be 0. Try 0.2")
    if options.jobs and options.scheduler:
        raise InputError("--jobs counts local processes, and a cluster has its own workers. Leave one of them out")
    if dataset.rows > MAX_ROWS:
        raise InputError(f"{name} has {dataset.rows:,} rows, and compare takes {MAX_ROWS:,}. Use --where or --resample")
    if len(dataset.inputs) > MAX_INPUTS:
        raise InputError(f"{name} has {len(dataset.inputs):,} inputs, and compare takes {MAX_INPUTS}. Use --inputs")
    if options.device == "cuda" and not options.scheduler:
        from kanphys.nets.device import device_named

        device_named(options.device)


def _data(subject: Subject[CompareOptions], names: Sequence[SplitName]) -> Data:
    dataset = subject.dataset
    return Data(
        description=subject.description,
        simulated=subject.simulated,
        target=dataset.symbols[dataset.target],
        unit=dataset.units.get(dataset.target),
        inputs=list(dataset.inputs),
        rows=dataset.rows,
        held_out={name: split_description(dataset, name, subject.options) for name in names},
        digest=dataset.digest,
    )


def _peaks(trials: Sequence[Trial], outcomes: dict[Trial, Outcome]) -> list[Peaks]:
    """Those of the first seed."""
    first = [outcomes[trial].peaks for trial in trials if trial in outcomes and trial.seed == trials[0].seed]
    return [peaks for peaks in first if peaks]


def _caveats(rows: Sequence[Row], unfinished: int) -> Iterator[str]:
    if unfinished:
        yield f"it was stopped with {unfinished:,} of its runs still to do, so rows lack seeds or are missing"
    if any(row.cut_short for row in rows):
        yield (
            "a budget ended pykan's training before it had settled, so its figures may understate it. "
            "--pykan-steps 100 and no --time-limit train it as published"
        )


def _gather(
    trials: Sequence[Trial], dataset: Dataset, options: CompareOptions, clock: Clock
) -> tuple[dict[Trial, Outcome], dict[Trial, str]]:
    """The outcome of each trial that ended, or the reason why it failed."""
    outcomes: dict[Trial, Outcome] = {}
    failures: dict[Trial, str] = {}

    def report() -> None:
        done = len(outcomes) + len(failures)
        clock.report(Progress(f"{10 * (10 * done // len(trials))} %", f"{done} of {len(trials)} runs"))

    report()
    for job, value in _ended(trials, dataset, options, clock):
        if isinstance(value, Exception):
            failures[job.trial] = f"{job.trial.model} failed: {value}"
        else:
            outcomes[job.trial] = value
        report()
    return outcomes, failures


def _ended(
    trials: Sequence[Trial], dataset: Dataset, options: CompareOptions, clock: Clock
) -> Iterator[tuple[Job, Outcome | Exception]]:
    workers = min(options.jobs or max(available_cores() // options.threads, 1), len(trials))
    jobs = _jobs(trials, dataset, options, workers, clock)
    if workers == 1 and not options.scheduler:
        own = replace(clock, limit=clock.limit and clock.limit - RESERVE, report=Clock.report)
        for job in jobs:
            outcome = attempted(partial(run, clock=own), job)
            if own.stopped():  # A model that was stopped halfway would be compared unfairly.
                return
            yield job, outcome
    elif options.scheduler:
        yield from map_on_cluster(run, jobs, options.scheduler, _Stop(clock), lambda text: clock.report(Progress(text)))
    else:
        yield from map_locally(run, jobs, workers, options.threads, _Stop(clock))


def _jobs(
    trials: Sequence[Trial], dataset: Dataset, options: CompareOptions, workers: int, clock: Clock
) -> Iterator[Job]:
    """Each is made as a worker comes free. Under a time limit, pykan's trials share what is left by then."""
    divided = lru_cache(maxsize=2)(partial(train_and_test, dataset))
    for index, trial in enumerate(trials):
        training, held_out = divided(trial.split, options.test_fraction, trial.seed)
        job = Job(trial, tasks_of(trial, training), held_out, options.threads, options.device, options.pykan_steps)
        if trial.model == "pykan" and clock.limit is not None:
            share = min(workers * trial.fraction / sum(later.fraction for later in trials[index:]), 1)
            job = replace(job, seconds=TRAINING_SHARE * share * (clock.remaining() - RESERVE))
        yield job


class _Stop(threading.Event):
    """Set as soon as the clock says to stop."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.clock = clock

    def is_set(self) -> bool:
        return self.clock.stopped(RESERVE) is not None


def _rows_of(outcomes: Mapping[Trial, Outcome], options: CompareOptions) -> list[Row]:
    """The mean and the spread over the seeds, in an order that does not depend on which trial ended first."""
    seeds: dict[tuple[Any, ...], list[Score]] = {}
    for trial in sorted(outcomes, key=lambda trial: trial.seed):
        for score in outcomes[trial].scores:
            seeds.setdefault((trial.split, trial.model, trial.fraction, *_keys(score).values()), []).append(score)
    rows = [_row(split, model, fraction, scores) for (split, model, fraction, *_), scores in seeds.items()]

    def place(row: Row) -> tuple[Any, ...]:
        setting = options.study.index(row.study), row.split != "random", -row.fraction, -(row.top or 0)
        return *setting, options.models.index(row.model), row.after or 0, row.task or 0

    return sorted(rows, key=place)


def _keys(score: Score) -> dict[str, Any]:
    return {"study": score.study, "after": score.after, "task": score.task, "top": score.top}


def _row(split: str, model: str, fraction: float, scores: Sequence[Score]) -> Row:
    fields = _keys(scores[0]) | {
        "split": split,
        "model": model,
        "fraction": fraction,
        "seeds": len(scores),
        "train_rows": round(np.mean([score.train_rows for score in scores])),
        "cut_short": any(score.cut_short for score in scores),
    }
    for name in scores[0].figures:
        values = [score.figures[name] for score in scores]
        with np.errstate(all="ignore"):
            fields |= {name: np.mean(values), f"{name}_std": np.std(values)}
    return Row.model_validate(fields)


def _flattery(rows: Sequence[Row], held_out_rows: float) -> str | None:
    """A warning if the best R² on the random split is well above the best on the other."""
    other = next((row.split for row in rows if row.split != "random"), None)
    at_random, honest = best_row(rows, "random"), other and best_row(rows, other)
    if not at_random or not honest or at_random.fraction != honest.fraction:
        return None
    if at_random.r2_held_out is None or honest.r2_held_out is None:
        return None
    noise = (at_random.r2_held_out_std or 0) + (honest.r2_held_out_std or 0)
    # Two mean squares of n normal errors each differ by 2/√n of their size, by chance alone.
    share = max(FLATTERY_SHARE, 2 * 2 / held_out_rows**0.5)
    if at_random.r2_held_out - honest.r2_held_out <= max(FLATTERY_DROP, share * (1 - at_random.r2_held_out), noise):
        return None
    return (
        f"the random split flatters: the best R² is {at_random.r2_held_out:.3f} on it ({at_random.model}), but "
        f"{honest.r2_held_out:.3f} on {SPLITS[honest.split]} ({honest.model}). Rows drawn at random lie among "
        "the training rows, and new data need not, so expect the second figure"
    )
