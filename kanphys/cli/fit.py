"""`kanphys fit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, ROW_SUFFIXES, Json, Outputs, deliver, running, with_options
from kanphys.cli.fit_options import PysrPython, fit_options
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Console

    from kanphys.search.options import FitOptions
    from kanphys.tables.table import Table
    from kanphys.tasks.fit.result import FitResult


@with_options(fit_options)
def fit(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A built-in case, a table, or a case file (TOML).")],
    options: "FitOptions",
    outputs: Outputs = None,
    as_json: Json = False,
    pysr_python: PysrPython = None,
) -> None:
    """Find a short formula for one column of a table.

    \b
    Example:
      kanphys fit case2
      kanphys fit wall.csv --target q --inputs Te,Ti -o law.json -o law.html
    """
    from kanphys.tasks.cases.source import load_source
    from kanphys.tasks.fit.job import fit_source

    loaded = load_source(source, options.model_dump(exclude_unset=True))
    check_outputs(outputs or [], RESULT_SUFFIXES + ROW_SUFFIXES, loaded.files)
    with running(loaded.options.time_limit) as clock:
        result = fit_source(loaded, clock, pysr_python)
    deliver(result, outputs, as_json, _show, lambda: _rows(result, loaded.table))


def _show(result: "FitResult", console: "Console") -> None:
    from kanphys.report.terminal import show_fit

    show_fit(result, console)


def _rows(result: "FitResult", table: "Table") -> "DataFrame":
    """The fitted table as `predict` would return it."""
    from kanphys.tables.write import with_columns
    from kanphys.tasks.predict.job import predict

    return with_columns(table, predict(result, table).columns())
