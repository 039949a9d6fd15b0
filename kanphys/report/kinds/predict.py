"""A table with its predictions."""

import sys

from pydantic_core import to_json

from kanphys.command import Session
from kanphys.report.output import write_contents
from kanphys.report.printable import warn
from kanphys.tasks.predict.job import Prediction


def deliver(prediction: Prediction, session: Session) -> None:
    warn(prediction.warnings)
    write_contents(session)
    if session.as_json:
        columns = {name: column.tolist() for name, column in prediction.columns().items()}
        sys.stdout.buffer.write(to_json({**columns, "warnings": prediction.warnings}, inf_nan_mode="null") + b"\n")
    elif not session.outputs:
        sys.stdout.buffer.write(session.contents[".csv"]())
