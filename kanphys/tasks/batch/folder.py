"""Many runs into one folder. Each result is saved as it finishes, and one that is there already is kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from kanphys.clock import Stopped
from kanphys.errors import InputError, WorkError
from kanphys.parallel import map_locally, map_on_cluster
from kanphys.pde.solution import SolveResult
from kanphys.tasks.batch.job import Job, execute, read_job, save_result, saved_result
from kanphys.tasks.batch.plan import Run
from kanphys.tasks.fit.result import FitResult


@dataclass(frozen=True)
class Workers:
    """Up to `processes` on this machine, or those of the Dask `scheduler`. Each run uses `threads` cores."""

    processes: int
    threads: int = 1
    scheduler: str | None = None
    pysr_python: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of a run: it has a `result` in the `file`, or failed with an `error`."""

    run: Run
    status: Literal["done", "kept", "failed"]
    file: Path | None = None
    result: FitResult | SolveResult | None = None
    error: str | None = None


@dataclass(frozen=True)
class Batch:
    """The `outcomes` of the runs that ended, and the `page` for their report."""

    outcomes: list[Outcome]
    page: Path
    stopped: Stopped

    @property
    def failure(self) -> dict[str, str]:
        """The error of each run that failed."""
        return {outcome.run.stem: outcome.error for outcome in self.outcomes if outcome.error is not None}


def run_batch(
    runs: Sequence[Run], folder: Path, workers: Workers, stop: Event, tell: Callable[[str], None]
) -> list[Outcome]:
    """The outcomes in the order of `runs`; those that `stop` cut short are missing. `tell` gets the progress."""
    outcomes: dict[str, Outcome] = {}

    def record(outcome: Outcome) -> None:
        outcomes[outcome.run.stem] = outcome
        reason = f": {outcome.error}" if outcome.error else ""
        tell(f"[{len(outcomes)}/{len(runs)}] {outcome.run.stem} {outcome.status}{reason}")

    def file_of(run: Run) -> Path:
        return folder / f"{run.stem}.json"

    def missing() -> Iterator[Job]:
        for run in runs:
            if stop.is_set():
                return
            try:
                job = read_job(run, workers.threads, workers.pysr_python)
                result = saved_result(job, file_of(run))
            except (InputError, WorkError, OSError) as error:
                record(Outcome(run, "failed", error=str(error)))
                continue
            if result:
                record(Outcome(run, "kept", file_of(run), result))
            else:
                yield job

    if workers.scheduler:
        finished = map_on_cluster(execute, missing(), workers.scheduler, stop, tell)
    else:
        finished = map_locally(execute, missing(), workers.processes, workers.threads, stop)
    for job, value in finished:
        try:
            if isinstance(value, Exception):
                raise value
            record(Outcome(job.run, "done", file_of(job.run), save_result(job, value, file_of(job.run))))
        except (InputError, WorkError, OSError) as error:
            record(Outcome(job.run, "failed", error=str(error)))
    return [outcomes[run.stem] for run in runs if run.stem in outcomes]
