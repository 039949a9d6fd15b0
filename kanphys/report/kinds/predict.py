"""A table with its predictions."""

import sys

from pydantic_core import to_json

from kanphys.command import Session
from kanphys.report.output import write_contents
from kanphys.report.printable import warn
from kanphys.tasks.predict.job import Prediction, Totals


def deliver(prediction: Prediction, session: Session) -> None:
    warn(prediction.warnings)
    if prediction.totals:
        print(_totals_text(prediction.totals), file=sys.stderr)
    write_contents(session)
    if session.as_json:
        columns = {name: column.tolist() for name, column in prediction.columns().items()}
        sys.stdout.buffer.write(
            to_json({**columns, "totals": prediction.totals, "warnings": prediction.warnings}, inf_nan_mode="null")
            + b"\n"
        )
    elif not session.outputs:
        sys.stdout.buffer.write(session.content(".csv"))


def _totals_text(totals: Totals) -> str:
    text = f"totals of {totals.rows:,} rows: measured {totals.measured:.6g}, predicted {totals.predicted:.6g}"
    text += f"; predicted minus measured {totals.difference:.4g} (95 %: {totals.low:.4g} to {totals.high:.4g})"
    if totals.predicted > 0 and totals.measured > 0:
        share, low, high = (100 * value / totals.predicted for value in (totals.difference, totals.low, totals.high))
        text += f", or {share:z.1f} % of the predicted ({low:z.1f} to {high:z.1f} %)"
    return text
