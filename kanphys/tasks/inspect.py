"""Show what was read from a table: columns, units, ranges, step, gaps and missing values.

In a time series, a column's type is what --resample and --with take it for. --treat corrects it.

-o writes the rows as they were read, to .csv or .xlsx.

Example:
  kanphys inspect logger.csv
  kanphys inspect meter.csv --with weather.epw --resample 1d --sum energy -o daily.csv
"""

from typing import TYPE_CHECKING, Annotated

from kanphys.command import ROW_SUFFIXES, Session, command
from kanphys.options import Argument, Option
from kanphys.tables.options import TableOptions

if TYPE_CHECKING:
    from kanphys.tables.summary import Summary


class InspectOptions(TableOptions):
    group: Annotated[str | None, Option("Resample the series of each value of this column apart.", "COL")] = None


@command()
def run(
    table: Annotated[str, Argument("A table, a built-in case or a case file.", "TABLE")],
    *,
    options: InspectOptions,
    session: Session,
) -> "Summary":
    from kanphys.tables.summary import summarize
    from kanphys.tables.where import kept
    from kanphys.tables.write import as_read
    from kanphys.tasks.cases.source import load_source

    source = load_source(table, options.model_dump(exclude_unset=True))
    session.check_outputs(ROW_SUFFIXES, source.files)
    # A case's own --where may name its features, which belong to the fit.
    rows = kept(source.table, source.options) if options.where else source.table
    session.offer_rows(lambda: as_read(rows))
    return summarize(rows, source.options.time, source.options.final_step)
