"""`kanphys fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, Json, Outputs, console, deliver, running, warn, with_options
from kanphys.cli.fit_options import fit_options
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from kanphys.results.options import FitOptions


@with_options(fit_options)
def fit(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A built-in case, a table, or a case file (TOML).")],
    options: "FitOptions",
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Find a short formula for one column of a table."""
    check_outputs(outputs or [], RESULT_SUFFIXES, [Path(source)])
    with running(options.time_limit) as clock:
        from kanphys.runs.fit import fit as run_fit

        result = run_fit(source, options, clock)

    def show() -> None:
        from kanphys.report.terminal import show_fit

        show_fit(result, console())

    warn(result.warnings)
    deliver(result, outputs or [], as_json, show)
