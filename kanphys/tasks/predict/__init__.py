"""Add predictions with 95 % bands to a table, as CSV.

Example:
  kanphys predict law.json winter.csv -o predicted.csv
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, cast

from kanphys.command import ROW_SUFFIXES, Session, command
from kanphys.options import Argument, Options, Pick, checked
from kanphys.tables.options import TableOptions

if TYPE_CHECKING:
    from pandas import DataFrame

    from kanphys.tables.load import Data
    from kanphys.tables.table import Table
    from kanphys.tasks.predict.job import Prediction


class PredictOptions(Options):
    pick: Pick = None


class Predictive:
    """Mixed into a kind of result that `predict` takes."""

    def prediction(self, table: "Table", pick: int | None = None) -> "Prediction":
        from kanphys.tasks.predict.job import predict

        return predict(cast(Any, self), table, pick)

    def predict(
        self, data: "Data", pick: int | None = None, units: Mapping[str, str] | None = None, **options: Any
    ) -> "DataFrame":
        """The columns `predicted`, `low`, `high` and `outside` for each row of `data`; see `kanphys predict`.

        They keep the index of `data`, or get the times of rows that were resampled. `options` are those of tables.
        """
        import pandas as pd

        from kanphys.tasks.predict.table import table_for

        table = table_for(cast(Any, self), data, checked(TableOptions, {"units": units or {}, **options}))
        prediction = self.prediction(table, pick)
        frame = pd.DataFrame(prediction.columns())
        if table.is_resampled:
            frame.index = pd.Index(table.frame.iloc[:, 0])
        elif isinstance(data, pd.DataFrame):
            frame.index = data.index[table.frame.index - 1]
        frame.attrs["warnings"] = prediction.warnings
        frame.attrs["totals"] = prediction.totals and asdict(prediction.totals)
        return frame


@command()
def run(
    result: Annotated[str, Argument("A saved law, model or solution; - reads stdin.", "RESULT")],
    table: Annotated[str, Argument("The rows to predict.", "TABLE")],
    *,
    reading: TableOptions,
    options: PredictOptions,
    session: Session,
) -> "Prediction":
    from kanphys.tables.write import with_columns
    from kanphys.tasks.predict.table import table_for
    from kanphys.tasks.store import load, wrong_kind

    session.check_outputs(ROW_SUFFIXES, [result, table, *reading.with_])
    saved = load(result)
    if not isinstance(saved, Predictive):
        raise wrong_kind(result, saved.kind, ["fit", "identify", "train", "solve"])
    rows = table_for(cast(Any, saved), table, reading)
    prediction = saved.prediction(rows, options.pick)
    session.offer_rows(lambda: with_columns(rows, prediction.columns()))
    return prediction
