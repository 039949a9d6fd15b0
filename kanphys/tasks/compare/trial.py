"""One model trained with one seed, and scored for the studies that it serves. This is what a worker runs."""

import math
import time
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.predictor.models.common import Learner, Rows, Settings
from kanphys.tasks.compare.result import ModelName, Peaks, SplitName, Study
from kanphys.tasks.compare.scores import figures

TASKS = 3
TOPS = (0.25, 0.1, 0.05)
PLOTTED_PEAKS = 300


@dataclass(frozen=True)
class Trial:
    """Sparsity and extremes share a trial where they train on the same rows. Continual learning has its own."""

    studies: tuple[Study, ...]
    split: SplitName
    model: ModelName
    fraction: float
    seed: int


@dataclass(frozen=True)
class Job:
    """A trial with its rows: the `lessons` are learnt in turn. `seconds` is the time for all of it."""

    trial: Trial
    lessons: tuple[Rows, ...]
    held_out: Rows
    threads: int = 1
    device: str = "cpu"
    steps: int | None = None
    seconds: float = math.inf


@dataclass(frozen=True)
class Score:
    """One seed's part of a `Row`."""

    study: Study
    figures: dict[str, float]
    train_rows: int
    cut_short: bool
    after: int | None = None
    task: int | None = None
    top: float | None = None


@dataclass(frozen=True)
class Outcome:
    scores: list[Score]
    peaks: Peaks | None


def lessons_of(trial: Trial, training: Rows) -> tuple[Rows, ...]:
    """The trial's fraction of the `training` rows, whole or in random thirds. A smaller fraction is a subset."""
    # The split draws from the bare seed, and this draw must not repeat it.
    drawn = np.random.default_rng([trial.seed, 1]).permutation(len(training))[: round(trial.fraction * len(training))]
    return tuple(training[np.sort(part)] for part in np.array_split(drawn, lesson_count(trial.studies)))


def lesson_count(studies: tuple[Study, ...]) -> int:
    return TASKS if "continual" in studies else 1


def run(job: Job, clock: Clock | None = None) -> Outcome:
    """`clock` is the caller's, where the job runs in its process."""
    trial, clock = job.trial, (clock or Clock()).within(job.seconds)
    settings = Settings(trial.seed, clock, job.steps, job.seconds / len(job.lessons), job.device)
    model: Learner = import_module(f"kanphys.predictor.models.{trial.model}").Model(settings)
    scores: list[Score] = []
    with threadpool_limits(job.threads):
        for after, lesson in enumerate(job.lessons, 1):
            started = time.thread_time()  # Wall time would also count the wait for a busy core.
            cut_short = not model.learn(lesson)
            seconds = time.thread_time() - started
            predicted = model.predict(job.held_out.inputs)
            shared = {"seconds": seconds, "r2_held_out": figures(job.held_out.target, predicted)["r2"]}
            for study, keys, measured, estimated in _scored_rows(job, model, after, predicted):
                scores.append(Score(study, figures(measured, estimated) | shared, len(lesson), cut_short, **keys))
    return Outcome(scores, _peaks(trial, job.held_out.target, predicted) if "extremes" in trial.studies else None)


def _scored_rows(job: Job, model: Learner, after: int, predicted: Array) -> list[tuple[Study, dict, Array, Array]]:
    """For each score: its study, that study's own keys, and the measured and the predicted values."""
    studies, measured = job.trial.studies, job.held_out.target
    scored: list[tuple[Study, dict, Array, Array]] = []
    if "sparsity" in studies:
        scored.append(("sparsity", {}, measured, predicted))
    if "continual" in studies:
        for task, rows in enumerate(job.lessons, 1):
            scored.append(("continual", {"after": after, "task": task}, rows.target, model.predict(rows.inputs)))
    if "extremes" in studies:
        for top in TOPS:
            highest = measured >= np.quantile(measured, 1 - top)
            scored.append(("extremes", {"top": top}, measured[highest], predicted[highest]))
    return scored


def _peaks(trial: Trial, measured: Array, predicted: Array) -> Peaks:
    highest = np.argsort(-measured, kind="stable")[: round(max(TOPS) * len(measured)) or 1]
    shown = highest[:: -(-len(highest) // PLOTTED_PEAKS)]
    return Peaks(
        split=trial.split, model=trial.model, measured=measured[shown].tolist(), predicted=predicted[shown].tolist()
    )
