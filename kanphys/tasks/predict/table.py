"""The table on which a saved result predicts."""

from kanphys.result import Result
from kanphys.tables.load import Data, load_table
from kanphys.tables.options import DataOptions, TableOptions
from kanphys.tables.reload import load_for
from kanphys.tables.table import Table
from kanphys.tables.where import kept


def table_for(result: Result, data: Data, options: TableOptions) -> Table:
    """`data` as `options` say. For a model of a table, they are read and resampled as that table was."""
    fields = dict(result)
    if isinstance(fields.get("options"), DataOptions) and "recipe" in fields:
        return load_for(fields["options"], fields["recipe"], data, options)
    return kept(load_table(data, options), options)
