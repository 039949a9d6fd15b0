"""`kanphys compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import (
    RESULT_SUFFIXES,
    ROW_SUFFIXES,
    Device,
    Json,
    Outputs,
    TimeLimit,
    deliver,
    running,
    with_options,
)
from kanphys.cli.table_options import Text, Texts, checked, data_options, items, option
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from kanphys.tables.options import DataOptions
    from kanphys.tasks.compare.result import CompareOptions

Count = int | None


@with_options(data_options)
def compare_options(
    options: "DataOptions",
    study: Annotated[Texts, option("sparsity|continual|extremes", "Repeatable.  [default: all three]")] = None,
    models: Annotated[
        Texts, option("A,B,...", "Of kan, pykan, mlp, boosting and linear.  [default: all but pykan, which is slow]")
    ] = None,
    fractions: Annotated[
        Texts, option("SHARE,...", "Shares of the training rows to learn from.  [default: the published ones]")
    ] = None,
    seeds: Annotated[Count, option("N", "Repeat all with N seeds, from --seed on.  [default: 2]")] = None,
    pykan_steps: Annotated[
        Count, option("N", "pykan's most L-BFGS steps; 100 as published.  [default: 40,000 / rows, at most 100]")
    ] = None,
    jobs: Annotated[Count, option("N", "Runs at a time.  [default: cores / threads]")] = None,
    scheduler: Annotated[Text, option("ADDRESS", "Run on this Dask cluster.")] = None,
    threads: Annotated[Count, option("N", "Cores for each run.  [default: 1]")] = None,
    time_limit: TimeLimit = None,
    device: Device = None,
) -> "CompareOptions":
    given = dict(locals())

    from kanphys.tasks.compare.result import CompareOptions

    return checked(CompareOptions, given | {name: items(given[name]) for name in ("study", "models", "fractions")})


@with_options(compare_options)
def compare(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A built-in case, a table, or a case file (TOML).")],
    options: "CompareOptions",
    data: Annotated[
        Path | None, option("FILE", "A table in place of the case's own, such as the published one.")
    ] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Set a KAN against an MLP and baselines: on sparse data, on data that keep arriving, and on peaks.

    Unless --split names one, the random split stands beside held-out time, blocks or groups.

    \b
    Example:
      kanphys compare case4 --study sparsity --seeds 1
    """
    from kanphys.tasks.compare import comparison
    from kanphys.tasks.compare.subject import load_subject

    subject = load_subject(source, options, data)
    check_outputs(outputs or [], RESULT_SUFFIXES + ROW_SUFFIXES, subject.files)
    with running(options.time_limit) as clock:
        result = comparison.compare(subject, clock)
    deliver(result, outputs, as_json, rows=result.frame)
