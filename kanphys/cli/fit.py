"""`kanphys fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, Json, Outputs, console, deliver, running, warn, with_options
from kanphys.cli.fit_options import fit_options
from kanphys.files import check_outputs, write_atomic

if TYPE_CHECKING:
    from kanphys.results.fit import FitResult
    from kanphys.results.options import FitOptions
    from kanphys.tables.table import Table


@with_options(fit_options)
def fit(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A built-in case, a table, or a case file (TOML).")],
    options: "FitOptions",
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Find a short formula for one column of a table."""
    from kanphys.runs.cases import load_source
    from kanphys.runs.fit import fit_source
    from kanphys.tables.write import TABLE_SUFFIXES

    loaded = load_source(source, options.model_dump(exclude_unset=True))
    check_outputs(outputs or [], RESULT_SUFFIXES + TABLE_SUFFIXES, loaded.files)
    with running(loaded.options.time_limit) as clock:
        result = fit_source(loaded, clock)

    def show() -> None:
        from kanphys.report.terminal import show_fit

        show_fit(result, console())

    warn(result.warnings)
    tables = [path for path in outputs or [] if path.suffix.lower() in TABLE_SUFFIXES]
    try:
        deliver(result, [path for path in outputs or [] if path not in tables], as_json, show)
    finally:
        for path in tables:
            _write_rows(result, loaded.table, path)


def _write_rows(result: "FitResult", table: "Table", path: Path) -> None:
    """The fitted table as `predict` would return it."""
    from kanphys.runs.predict import predict, with_prediction
    from kanphys.tables.selection import with_stated_units
    from kanphys.tables.write import table_file

    table = with_stated_units(table, result.options)
    write_atomic(path, table_file(with_prediction(table, predict(result, table)), path.suffix))
