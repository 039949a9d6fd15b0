"""A whole comparison."""

from collections.abc import Iterator, Sequence

from kanphys.clock import Clock
from kanphys.errors import InputError, WorkError
from kanphys.predictor.subject import Subject
from kanphys.tables.prepare import Dataset
from kanphys.tasks.compare import splits
from kanphys.tasks.compare.dispatch import RESERVE, gather
from kanphys.tasks.compare.plan import plan
from kanphys.tasks.compare.result import CompareOptions, Comparison, Data, Peaks, Row, SplitName
from kanphys.tasks.compare.summary import flattery, rows_of
from kanphys.tasks.compare.trial import Outcome, Trial
from kanphys.versions import versions

MAX_ROWS = 1_000_000
MAX_INPUTS = 200


def compare(subject: Subject[CompareOptions], clock: Clock) -> Comparison:
    """Run the studies. If `clock` ends them early, the result holds the trials that were complete."""
    dataset, options = subject.dataset, subject.options
    _check(subject.name, dataset, options)
    names = splits.split_names(dataset, options)
    trials, skipped = plan(options, {each: splits.fewest_training_rows(dataset, each, options) for each in names})
    outcomes, failures = gather(trials, dataset, options, clock)
    reasons = list(dict.fromkeys(failures.values()))
    if len(failures) == len(trials):
        raise WorkError(reasons[0])
    unfinished = len(trials) - len(outcomes) - len(failures)
    rows = rows_of(outcomes, options)
    flatters = flattery(rows, options.test_fraction * dataset.rows)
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
        held_out={each: splits.described(dataset, each, subject.options) for each in names},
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
