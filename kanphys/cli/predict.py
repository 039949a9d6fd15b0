"""`kanphys predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import Json, Outputs, Pick, warn, with_options
from kanphys.cli.table_options import table_options
from kanphys.files import check_outputs, write_atomic

if TYPE_CHECKING:
    from kanphys.tables.options import TableOptions


@with_options(table_options)
def predict(
    result: Annotated[
        str, typer.Argument(metavar="RESULT", help="A saved result of fit, train or solve; - reads stdin.")
    ],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The rows to predict.")],
    options: "TableOptions",
    pick: Pick = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Add predictions with 95 % bands to a table, as CSV.

    \b
    Example:
      kanphys predict law.json winter.csv -o predicted.csv
    """
    from pydantic_core import to_json

    from kanphys.tables.write import TABLE_SUFFIXES, table_file, with_columns
    from kanphys.tasks.predict.job import predict as run_predict
    from kanphys.tasks.predict.table import table_for
    from kanphys.tasks.store import load

    check_outputs(outputs or [], TABLE_SUFFIXES, [Path(result), table, *map(Path, options.with_)])
    saved = load(result, ["fit", "train", "solve"])
    rows = table_for(saved, table, options)
    prediction = run_predict(saved, rows, pick)
    warn(prediction.warnings)
    frame = with_columns(rows, prediction.columns())
    for path in outputs or []:
        write_atomic(path, table_file(frame, path.suffix))
    if as_json:
        columns = {name: column.tolist() for name, column in prediction.columns().items()}
        sys.stdout.buffer.write(to_json({**columns, "warnings": prediction.warnings}, inf_nan_mode="null") + b"\n")
    elif not outputs:
        sys.stdout.buffer.write(table_file(frame, ".csv"))
