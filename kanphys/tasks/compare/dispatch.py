"""Trials handed to workers, and their outcomes gathered."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from kanphys.clock import Clock, Progress
from kanphys.cores import available_cores
from kanphys.parallel import attempted, map_locally, map_on_cluster
from kanphys.tables.prepare import Dataset
from kanphys.tasks.compare import splits
from kanphys.tasks.compare.result import CompareOptions
from kanphys.tasks.compare.trial import Job, Outcome, Trial, lessons_of, run

# Seconds of a time limit that are kept to score and show what there is.
RESERVE = 1.0
# pykan trains for this part of the time that is left. The rest is for scoring it.
TRAINING_SHARE = 0.8


def gather(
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
    divided = lru_cache(maxsize=2)(partial(splits.divided, dataset))
    for index, trial in enumerate(trials):
        training, held_out = divided(trial.split, options.test_fraction, trial.seed)
        job = Job(trial, lessons_of(trial, training), held_out, options.threads, options.device, options.pykan_steps)
        if trial.model == "pykan" and clock.limit is not None:
            share = min(workers * trial.fraction / sum(each.fraction for each in trials[index:]), 1)
            job = replace(job, seconds=TRAINING_SHARE * share * (clock.remaining() - RESERVE))
        yield job


class _Stop(threading.Event):
    """Set as soon as the clock says to stop."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.clock = clock

    def is_set(self) -> bool:
        return self.clock.stopped(RESERVE) is not None
