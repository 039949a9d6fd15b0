"""Train a KAN as a plain predictor, for predict. It can learn more rows later, without the earlier ones.

Example:
  kanphys train january.csv --target q -o model.json
  kanphys train february.csv --update model.json -o newer.json
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kanphys.command import RESULT_SUFFIXES, Session, command
from kanphys.options import Cores, Device, Option, TimeLimit
from kanphys.tables.options import DataOptions
from kanphys.tasks.compare import OwnTable
from kanphys.tasks.fit import SourceArgument

if TYPE_CHECKING:
    from kanphys.tasks.train.result import TrainResult


class TrainOptions(DataOptions):
    refit: Annotated[bool, Option("After scoring, learn the held-out rows too.")] = False
    time_limit: TimeLimit = None
    # The matrices are small: threads that wait for each other on a busy machine take ten times as long.
    threads: Annotated[Cores, Option("Cores to use.")] = 1
    device: Device = "auto"


@command(result="kanphys.tasks.train.result:TrainResult")
def run(
    source: SourceArgument,
    *,
    options: TrainOptions,
    update: Annotated[
        "str | Path | TrainResult | None", Option("Teach this saved model the rows of SOURCE.", "RESULT")
    ] = None,
    data: OwnTable = None,
    session: Session,
) -> "TrainResult":
    """Train a KAN as a plain predictor on a DataFrame, a mapping of columns, a table's file or a case.

    The options are those of `kanphys train`, with underscores.
    """
    from kanphys.tasks.compare.subject import load_subject
    from kanphys.tasks.store import load
    from kanphys.tasks.train import job

    if update is None:
        subject = load_subject(source, options, data)
        session.check_outputs(RESULT_SUFFIXES, subject.files)
        with session.running(options.time_limit) as clock:
            return job.train(subject, clock)
    model = load(update, ["train"]) if isinstance(update, str | Path) else update
    table, files = job.new_rows(model, source, options, data)
    session.check_outputs(RESULT_SUFFIXES, [update, *files])
    with session.running(options.time_limit) as clock:
        return job.update(model, table, options, clock)
