"""Many runs into one folder. Each result is saved as it finishes, and one that is there already is kept."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from kanphys.clock import Stopped
from kanphys.errors import InputError, WorkError
from kanphys.files import legible, write_atomic
from kanphys.parallel import map_locally, map_on_cluster
from kanphys.result import Result
from kanphys.tasks.batch.job import Job, execute, read_job
from kanphys.tasks.batch.plan import Run
from kanphys.tasks.cases.files import builtin_cases
from kanphys.tasks.store import MAX_BYTES, from_json

Status = Literal["done", "kept", "failed"]


@dataclass(frozen=True)
class Workers:
    """Up to `processes` on this machine, or those of the Dask `scheduler`. Each run uses `threads` cores."""

    processes: int
    threads: int = 1
    scheduler: str | None = None
    pysr_python: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of a run: it has a `result` in the `file`, or failed with an `error`, or both."""

    run: Run
    status: Status
    file: Path | None = None
    result: Result | None = None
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


@dataclass(frozen=True)
class Folder:
    """Where the results go. Without `force`, a run replaces only what an earlier run of the same source has left."""

    path: Path
    force: bool = False

    def file_of(self, run: Run) -> Path:
        return self.path / f"{run.stem}.json"

    def kept(self, job: Job) -> Result | None:
        """The result that this very job has left, if it is whole. A file that the job may not replace is refused."""
        path, content = self.file_of(job.run), b""
        with suppress(FileNotFoundError), path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        with suppress(InputError):
            result = from_json(content, str(path))
            if json.loads(content).get("fingerprint") == job.fingerprint:
                return result
        if content and not self.force and not content.startswith(self._opening(job.run).encode()):
            raise InputError(
                f"{path} would be overwritten, and is not a batch's result for {job.run.source}. "
                "Choose another folder with -o, or add --force"
            )
        return None

    def save(self, job: Job, text: str) -> Result:
        """The source and the fingerprint go into the result's own file, so that one write settles all three."""
        result = from_json(text, f"the result of {job.run.name}")
        self.kept(job)  # The file may have come while the job ran.
        content = f'{self._opening(job.run)}"fingerprint":"{job.fingerprint}",{text.removeprefix("{")}'
        write_atomic(self.file_of(job.run), content)
        return result

    def _opening(self, run: Run) -> str:
        """A file begins with its source, so that even a cut-off one shows whose it is. Both may move together."""
        source = run.source
        if source not in builtin_cases():
            source = os.path.realpath(source)
            with suppress(ValueError):  # On Windows they may lie on different drives.
                source = Path(os.path.relpath(source, self.path.resolve())).as_posix()
        return f'{{"batch_source":{json.dumps(legible(source))},'


def run_batch(
    runs: Sequence[Run], folder: Folder, workers: Workers, stop: Event, tell: Callable[[str], None]
) -> list[Outcome]:
    """The outcomes in the order of `runs`; those that `stop` cut short are missing. `tell` gets the progress."""
    outcomes: dict[str, Outcome] = {}

    def record(outcome: Outcome) -> None:
        outcomes[outcome.run.stem] = outcome
        reason = f": {outcome.error}" if outcome.error else ""
        tell(f"[{len(outcomes)}/{len(runs)}] {outcome.run.stem} {outcome.status}{reason}")

    def missing() -> Iterator[Job]:
        for run in runs:
            if stop.is_set():
                return
            try:
                job = read_job(run, workers.threads, workers.pysr_python)
                result = folder.kept(job)
            except (InputError, WorkError, OSError) as error:
                record(Outcome(run, "failed", error=str(error)))
                continue
            if result and not result.failure:
                record(Outcome(run, "kept", folder.file_of(run), result))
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
            result = folder.save(job, value)
            status: Status = "failed" if result.failure else "done"
            record(Outcome(job.run, status, folder.file_of(job.run), result, result.failure))
        except (InputError, WorkError, OSError) as error:
            record(Outcome(job.run, "failed", error=str(error)))
    return [outcomes[run.stem] for run in runs if run.stem in outcomes]
