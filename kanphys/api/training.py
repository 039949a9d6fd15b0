"""`kanphys.train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kanphys.api.common import Data, Follower, Saveable, checked, predicted_frame, running
from kanphys.report.kinds.train import headline
from kanphys.tasks.compare.subject import load_subject
from kanphys.tasks.train import job
from kanphys.tasks.train.result import TrainOptions, TrainResult


class Model(TrainResult, Saveable):
    """A trained KAN. Its fields are those of `kanphys train --json`."""

    def predict(self, data: Data, units: Mapping[str, str] | None = None, **options: Any) -> pd.DataFrame:
        """The columns `predicted`, `low`, `high` and `outside` for each row of `data`, as `Fit.predict` gives them."""
        return predicted_frame(self, data, None, units, **options)

    def update(
        self, source: Data, *, data: str | Path | None = None, progress: Follower = None, **options: Any
    ) -> "Model":
        """A new model that has learned the rows of `source` too. This one stays as it is."""
        given = checked(TrainOptions, options)
        with running(given.time_limit, progress) as clock:
            return Model.of(job.update(self, job.new_rows(self, source, given, data)[0], given, clock))

    def __repr__(self) -> str:
        return f"Model({headline(self)})"

    __str__ = __repr__


def train(
    source: Data,
    target: str | None = None,
    *,
    data: str | Path | None = None,
    progress: Follower = None,
    **options: Any,
) -> Model:
    """Train a KAN as a plain predictor on a DataFrame, a mapping of columns, a table's file or a case.

    `options` are the fields of `TrainOptions`: those of `kanphys train`, with underscores.
    """
    given = checked(TrainOptions, {"target": target, **options})
    with running(given.time_limit, progress) as clock:
        return Model.of(job.train(load_subject(source, given, data), clock))
