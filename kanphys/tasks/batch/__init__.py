"""Run many cases, each on one core unless --threads says more. Running it again does only what is missing.

Example:
  kanphys batch case1 case2 --sweep noise=0,0.01 --seeds 3 -o results
  kanphys batch "logs/*.csv" --target q -o results
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kanphys.command import Session, command
from kanphys.cores import available_cores
from kanphys.errors import InputError
from kanphys.files import check_outputs, check_replaceable
from kanphys.options import Argument, Force, Jobs, Option, Options, Scheduler, pairs
from kanphys.search.options import FitOptions
from kanphys.tasks.fit import PysrPython

if TYPE_CHECKING:
    from kanphys.tasks.batch.folder import Batch


class BatchOptions(Options):
    folder: Annotated[Path, Option("For the results and report.html.", "FOLDER", "--output -o")]
    sweep: Annotated[
        dict[str, str],
        Option("Values of a case's parameter, noise, or an option.", "NAME=A,B,..."),
        pairs("alpha=1e-6,2e-6"),
    ] = {}
    seeds: Annotated[int, Option("Run each case with N seeds, from --seed on."), Field(ge=1)] = 1
    jobs: Jobs = None
    scheduler: Scheduler = None
    force: Force = False


@command(has_outputs=False)
def run(
    sources: Annotated[
        Sequence[str], Argument("Built-in cases, case files, tables, or patterns of them.", "SOURCE...")
    ],
    *,
    batch: BatchOptions,
    options: FitOptions,
    pysr_python: PysrPython = None,
    session: Session,
) -> "Batch":
    from kanphys.tasks.batch.folder import Batch, Folder, Workers, run_batch
    from kanphys.tasks.batch.plan import plan

    if batch.jobs and batch.scheduler:
        raise InputError("--jobs counts local processes, and a cluster has its own workers. Leave one of them out")
    sweep = {name: [value.strip() for value in text.split(",")] for name, text in batch.sweep.items()}
    runs, page = plan(sources, options, sweep, batch.seeds), batch.folder / "report.html"
    try:
        batch.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {batch.folder}: {error.strerror}. Choose another with -o") from None
    check_outputs([page], [".html"], {Path(run.source) for run in runs})
    if not batch.force:
        check_replaceable(page)
    threads, python = options.threads or 1, str(pysr_python) if pysr_python else None
    workers = Workers(batch.jobs or max(available_cores() // threads, 1), threads, batch.scheduler, python)
    with session.running() as clock:
        outcomes = run_batch(runs, Folder(batch.folder, batch.force), workers, clock.interrupt, session.tell)
    return Batch(outcomes, page, "interrupted" if len(outcomes) < len(runs) else "converged")
