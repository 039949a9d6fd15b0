"""`kanphys.fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kanphys.api.common import Data, Follower, Saveable, checked, predicted_frame, running
from kanphys.formula.latex import symbol_latex, to_latex
from kanphys.search.options import FitOptions
from kanphys.tables.load import load_table
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit.job import fit as fit_named
from kanphys.tasks.fit.job import fit_source
from kanphys.tasks.fit.result import FitResult


class Fit(FitResult, Saveable):
    """A fitted law. Its fields are those of `kanphys fit --json`."""

    def predict(
        self, data: Data, pick: int | None = None, units: Mapping[str, str] | None = None, **options: Any
    ) -> pd.DataFrame:
        """The columns `predicted`, `low`, `high` and `outside` for each row of `data`; see `kanphys predict`.

        `options` are those of tables, such as `sheet` and `with_`.
        """
        return predicted_frame(self, data, pick, units, **options)

    def __repr__(self) -> str:
        return f"Fit({self.target} = {self.formula}, r2={self.r2}, verdict={self.verdict!r})"

    def __str__(self) -> str:
        return f"{self.target} = {self.formula}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {symbol_latex(self.target)} = {to_latex(self.tree())}$"


def fit(
    data: Data,
    target: str | None = None,
    *,
    progress: Follower = None,
    pysr_python: str | Path | None = None,
    **options: Any,
) -> Fit:
    """Find a law in a DataFrame, a mapping of columns, a table's file, a case file or a built-in case.

    `options` are the fields of `FitOptions`: those of `kanphys fit`, with underscores. The first Ctrl-C ends the
    search and returns its best law. `pysr_python` is the Python that has PySR, for `engine="pysr"`.
    """
    given = checked(FitOptions, {"target": target, **options})
    with running(given.time_limit, progress) as clock:
        if isinstance(data, str | Path):
            return Fit.of(fit_named(data, given, clock, pysr_python))
        return Fit.of(fit_source(Source("table", load_table(data, given), given), clock, pysr_python))
