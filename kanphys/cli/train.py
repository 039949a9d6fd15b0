"""`kanphys train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import (
    RESULT_SUFFIXES,
    Device,
    Json,
    Outputs,
    TimeLimit,
    deliver,
    running,
    warn,
    with_options,
)
from kanphys.cli.table_options import checked, data_options, option
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from kanphys.tables.options import DataOptions
    from kanphys.tasks.train.result import TrainOptions


@with_options(data_options)
def train_options(
    options: "DataOptions",
    refit: Annotated[bool, typer.Option("--refit", help="After scoring, learn the held-out rows too.")] = False,
    time_limit: TimeLimit = None,
    threads: Annotated[int | None, option("N", "Cores to use.  [default: 1]")] = None,
    device: Device = None,
) -> "TrainOptions":
    given = dict(locals())

    from kanphys.tasks.train.result import TrainOptions

    return checked(TrainOptions, given)


@with_options(train_options)
def train(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A built-in case, a table, or a case file (TOML).")],
    options: "TrainOptions",
    update: Annotated[Path | None, option("RESULT", "Teach this saved model the rows of SOURCE.")] = None,
    data: Annotated[Path | None, option("FILE", "A table in place of the case's own.")] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Train a KAN as a plain predictor, for predict. It can learn more rows later, without the earlier ones.

    \b
    Example:
      kanphys train january.csv --target q -o model.json
      kanphys train february.csv --update model.json -o newer.json
    """
    from kanphys.tasks.compare.subject import load_subject
    from kanphys.tasks.store import load
    from kanphys.tasks.train import job

    if update:
        model = load(update, ["train"])
        table, files = job.new_rows(model, source, options, data)
        check_outputs(outputs or [], RESULT_SUFFIXES, [update, *files])
        with running(options.time_limit) as clock:
            result = job.update(model, table, options, clock)
    else:
        subject = load_subject(source, options, data)
        check_outputs(outputs or [], RESULT_SUFFIXES, subject.files)
        with running(options.time_limit) as clock:
            result = job.train(subject, clock)
    if not as_json and not any(path.suffix.lower() == ".json" for path in outputs or []):
        warn(["the model is not saved. Add -o model.json"])
    deliver(result, outputs, as_json)
