"""`kanphys batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import FAILED, INTERRUPTED, Json, assignments, console, tell, with_options
from kanphys.cli.fit_options import PysrPython, fit_options
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.files import check_outputs, write_atomic

if TYPE_CHECKING:
    from kanphys.search.options import FitOptions


@with_options(fit_options)
def batch(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Built-in cases, case files, tables, or patterns of them.")
    ],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="For the results and report.html.")],
    options: "FitOptions",
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="Values of a case's parameter, noise, or an option. Repeatable."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Run each case with N seeds, from --seed on.")] = 1,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Runs at a time.  [default: cores / threads]")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    as_json: Json = False,
    pysr_python: PysrPython = None,
) -> None:
    """Run many cases, each on one core unless --threads says more. Running it again does only what is missing.

    \b
    Example:
      kanphys batch case1 case2 --sweep noise=0,0.01 --seeds 3 -o results
      kanphys batch "logs/*.csv" --target q -o results
    """
    import json

    from kanphys.cores import available_cores
    from kanphys.report.render import render
    from kanphys.report.terminal_batch import batch_summary, show_batch
    from kanphys.tasks.batch.folder import Workers, run_batch
    from kanphys.tasks.batch.plan import plan

    if jobs and scheduler:
        raise InputError("--jobs counts local processes, and a cluster has its own workers. Leave one of them out")
    swept = assignments(sweep, "--sweep", "alpha=1e-6,2e-6")
    runs = plan(
        sources, options, {name: [each.strip() for each in text.split(",")] for name, text in swept.items()}, seeds
    )
    page = _prepared(folder) / "report.html"
    check_outputs([page], [".html"], {Path(run.source) for run in runs})

    threads, clock = options.threads or 1, Clock()
    workers = Workers(jobs or max(available_cores() // threads, 1), threads, scheduler, pysr_python)
    with clock.catching_interrupts():
        outcomes = run_batch(runs, folder, workers, clock.interrupt, tell)
    failures = {each.run.stem: each.error for each in outcomes if each.error is not None}
    write_atomic(page, render([each.result for each in outcomes if each.result], ".html", failures))

    summary = batch_summary(outcomes, page, interrupted=len(outcomes) < len(runs))
    print(json.dumps(summary)) if as_json else show_batch(summary, console())
    if summary["interrupted"] or failures:
        raise typer.Exit(INTERRUPTED if summary["interrupted"] else FAILED)


def _prepared(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}. Choose another with -o") from None
    return folder
