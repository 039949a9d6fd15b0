"""`kanphys generate`"""

import sys
from typing import Annotated

import typer

from kanphys.cli.common import Json, Outputs, Seed, assignments, tell
from kanphys.errors import InputError
from kanphys.files import check_outputs, write_atomic


def generate(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A built-in case or a case file.")],
    noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Gaussian noise, as a share of the target's spread.")
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter. Repeatable.")
    ] = None,
    seed: Seed = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Print a case's data set as CSV, or write it to a .csv or .xlsx file.

    \b
    Example:
      kanphys generate case2 --noise 0.01 --set alpha=1e-6 -o soil.csv
    """
    import json

    from kanphys.tables.write import TABLE_SUFFIXES, csv_text, table_file
    from kanphys.tasks.cases.source import load_source

    settings = assignments(changes, "--set", "alpha=1e-6") | ({} if noise is None else {"noise": str(noise)})
    source = load_source(case, {} if seed is None else {"seed": seed}, settings)
    if source.model is None:
        raise InputError(f"{case} is or names a table, so there is nothing to generate. Name a case with a model")
    frame = source.table.frame
    check_outputs(outputs or [], TABLE_SUFFIXES, source.files)
    for path in outputs or []:
        write_atomic(path, table_file(frame, path.suffix))
        tell(f"wrote {len(frame):,} rows to {path}")
    if as_json:
        columns = frame.to_dict("list")
        print(
            json.dumps({"format": 1, "kind": "generate", "case": source.name, "rows": len(frame), "columns": columns})
        )
    elif not outputs:
        sys.stdout.write(csv_text(frame))
