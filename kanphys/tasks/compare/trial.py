"""The trials of a comparison. Each trains one model with one seed in a worker, and scores it for its studies."""

import math
import time
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.arrays import Array
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.predictor.learners import Learner, Rows, Settings
from kanphys.tables.metrics import score
from kanphys.tasks.compare.result import CompareOptions, ModelName, Peaks, SplitName, Study, percent

# Only the learner that runs is imported.
LEARNERS: dict[ModelName, str] = {
    "kan": "learners:Kan",
    "pykan": "pykan:Pykan",
    "mlp": "baselines:Mlp",
    "boosting": "baselines:Boosting",
    "linear": "learners:Linear",
}
# As published: continual learning in thirds, and the shares of the highest values that count as extremes.
TASKS = 3
TOPS = (0.25, 0.1, 0.05)
PLOTTED_PEAKS = 300
PUBLISHED_FRACTIONS: dict[Study, tuple[float, ...]] = {
    "sparsity": (1, 0.5, 0.25, 0.1, 0.05),
    "continual": (1, 0.5, 0.25, 0.1),
    "extremes": (1,),
}
# With fewer, nothing is left to fit once some rows are kept back to validate on.
MIN_TASK_ROWS = 4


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
    """A trial with its rows: the `tasks` are learnt in turn. `seconds` is the time for all of it."""

    trial: Trial
    tasks: tuple[Rows, ...]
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


def tasks_of(trial: Trial, training: Rows) -> tuple[Rows, ...]:
    """The trial's fraction of the `training` rows, whole or in random thirds. A smaller fraction is a subset."""
    # The split draws from the bare seed, and this draw must not repeat it.
    drawn = np.random.default_rng([trial.seed, 1]).permutation(len(training))[: round(trial.fraction * len(training))]
    return tuple(training[np.sort(part)] for part in np.array_split(drawn, task_count(trial.studies)))


def task_count(studies: tuple[Study, ...]) -> int:
    return TASKS if "continual" in studies else 1


def run(job: Job, clock: Clock | None = None) -> Outcome:
    """`clock` is the caller's, where the job runs in its process."""
    trial, clock = job.trial, (clock or Clock()).within(job.seconds)
    settings = Settings(trial.seed, clock, job.steps, job.seconds / len(job.tasks), job.device)
    model: Learner = resolve_name(f"kanphys.predictor.{LEARNERS[trial.model]}")(settings)
    scores: list[Score] = []
    with threadpool_limits(job.threads):
        for after, task_rows in enumerate(job.tasks, 1):
            started = time.thread_time()  # Wall time would also count the wait for a busy core.
            cut_short = not model.learn(task_rows)
            seconds = time.thread_time() - started
            predicted = model.predict(job.held_out.inputs)
            shared = {"seconds": seconds, "r2_held_out": figures(job.held_out.target, predicted)["r2"]}
            for study, keys, measured, estimated in _scored_rows(job, model, after, predicted):
                scores.append(Score(study, figures(measured, estimated) | shared, len(task_rows), cut_short, **keys))
    return Outcome(scores, _peaks(trial, job.held_out.target, predicted) if "extremes" in trial.studies else None)


def _scored_rows(job: Job, model: Learner, after: int, predicted: Array) -> list[tuple[Study, dict, Array, Array]]:
    """For each score: its study, that study's own keys, and the measured and the predicted values."""
    studies, measured = job.trial.studies, job.held_out.target
    scored: list[tuple[Study, dict, Array, Array]] = []
    if "sparsity" in studies:
        scored.append(("sparsity", {}, measured, predicted))
    if "continual" in studies:
        for task, rows in enumerate(job.tasks, 1):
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


def figures(measured: Array, predicted: Array) -> dict[str, float]:
    """By their names in a `Row`; NaN where undefined. MAPE leaves out the rows that measured zero."""
    basic, errors = score(measured, predicted), measured - predicted
    with np.errstate(all="ignore"):
        sizes, known = (np.abs(measured) + np.abs(predicted)) / 2, measured != 0
        varying = np.ptp(measured) > 0 and np.ptp(predicted) > 0
        found = {
            "r2": basic.r2,
            "rmse": basic.rmse,
            "mape": np.mean(np.abs(errors[known] / measured[known])) if known.any() else None,
            "smape": np.mean(np.abs(errors) / np.where(sizes == 0, 1, sizes)),
            "pearson_r": np.corrcoef(measured, predicted)[0, 1] if varying else None,
            "underestimation": np.mean(errors),
            "underestimated": np.mean(errors > 0),
        }
    return {name: math.nan if value is None else float(value) for name, value in found.items()}


def plan(options: CompareOptions, training_rows: dict[SplitName, int]) -> tuple[list[Trial], list[str]]:
    """The trials, and a warning for those left out for want of rows.

    They go seed by seed and the small ones first, so that a comparison that is cut short has many whole rows.
    pykan takes longer than all the others together, and comes last.
    """
    served: dict[tuple[bool, float], tuple[Study, ...]] = {}
    skipped, fewest = [], min(training_rows.values())
    for study in options.study:
        for fraction in _fractions(study, options):
            if round(fraction * fewest) // task_count((study,)) < MIN_TASK_ROWS:
                skipped.append(f"{study} at {percent(fraction)}")
            else:
                key = (study == "continual", fraction)
                served[key] = (*served.get(key, ()), study)
    reason = f"would train on fewer than {MIN_TASK_ROWS} of the {fewest:,} training rows at a time"
    if not served:
        raise InputError(f"{', '.join(skipped)} {reason}. Add rows, or choose another --study or --fractions")
    trials = [
        Trial(studies, split, model, fraction, seed)
        for seed in range(options.seed, options.seed + options.seeds)
        for (_, fraction), studies in sorted(served.items())
        for split in training_rows
        for model in options.models
    ]
    trials.sort(key=lambda trial: trial.model == "pykan")
    return trials, [f"left out, as they {reason}: {', '.join(skipped)}"] if skipped else []


def _fractions(study: Study, options: CompareOptions) -> list[float]:
    """The largest first. Extremes are judged on the largest alone."""
    fractions = sorted(options.fractions or PUBLISHED_FRACTIONS[study], reverse=True)
    return fractions[:1] if study == "extremes" else fractions
