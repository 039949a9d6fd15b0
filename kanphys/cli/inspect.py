"""`kanphys inspect`"""

from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import ROW_SUFFIXES, Json, Outputs, console, warn, with_options
from kanphys.cli.table_options import table_options
from kanphys.files import check_outputs, write_atomic

if TYPE_CHECKING:
    from kanphys.tables.options import TableOptions


@with_options(table_options)
def inspect(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A table, a built-in case or a case file.")],
    options: "TableOptions",
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Show what was read from a table: columns, units, ranges, step, gaps and missing values.

    -o writes the rows as they were read, to .csv or .xlsx.

    \b
    Example:
      kanphys inspect logger.csv
      kanphys inspect meter.csv --with weather.epw --resample 1d --sum energy -o daily.csv
    """
    from kanphys.report.terminal_tables import show_summary
    from kanphys.tables.reload import kept
    from kanphys.tables.summary import summarize
    from kanphys.tables.write import as_read, table_file
    from kanphys.tasks.cases.source import load_source

    source = load_source(table, options.model_dump(exclude_unset=True))
    check_outputs(outputs or [], ROW_SUFFIXES, source.files)
    # A case's own --where may name its features, which belong to the fit.
    rows = kept(source.table, source.options) if options.where else source.table
    summary = summarize(rows, source.options.time, source.options.final_step)
    for path in outputs or []:
        write_atomic(path, table_file(as_read(rows), path.suffix))
    warn(summary.warnings)
    if as_json:
        print(summary.model_dump_json(indent=1))
    else:
        show_summary(summary, console())
