"""The published file behind a case, which users bring themselves."""

from dataclasses import replace

import pandas as pd

from kanphys.search.options import FitOptions
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.dates import seconds_of
from kanphys.tasks.cases.files import PublishedTable

DATE = "calendar_date"


def as_published(
    table: Table, options: FitOptions, published: PublishedTable, given: set[str]
) -> tuple[Table, FitOptions]:
    """`table` with its dates, and `options` with its target, if it is that file. The `given` options stay."""
    if table.find(published.target) is None:
        return table, options
    parts = {
        part: given_as if isinstance(given_as, int) else table.checked(table.column(given_as))
        for part, given_as in published.date.items()
    }
    dates = pd.to_datetime(pd.DataFrame(parts, index=table.frame.index), errors="coerce")
    column = Column(DATE, DATE, DATE, None, Cells("date", seconds_of(dates)))
    dated = replace(table, columns=(*table.columns, column), frame=table.frame.assign(**{DATE: dates}))
    defaults = {"target": published.target, "time": DATE}
    return dated, options.model_copy(update={name: value for name, value in defaults.items() if name not in given})
