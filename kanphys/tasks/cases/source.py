"""From what a user names (a built-in case, a case file or a table) to a table and the options of its fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from kanphys.errors import InputError, first_problem, suggestion
from kanphys.search.options import FitOptions
from kanphys.tables.load import Data, load_table
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.dates import seconds_of
from kanphys.tasks.cases.datasets import MODELS, DataModel
from kanphys.tasks.cases.files import Case, PublishedTable, case_path, read_case, refuse_unknown

DATE = "calendar_date"


@dataclass(frozen=True)
class Source:
    """A table with the options of its fit, the `case` and `model` that it came from, and the `files` read."""

    name: str
    table: Table
    options: FitOptions
    case: Case | None = None
    model: DataModel | None = None
    files: tuple[Path, ...] = ()

    def exact_factors(self) -> dict[str, list[float]] | None:
        """The response factors behind the data, by input, if there are any. They only score a fit."""
        return self.model.exact_factors() if self.model else None


def load_source(
    source: Data,
    overrides: Mapping[str, Any] | None = None,
    settings: Mapping[str, float | str] | None = None,
    data: str | Path | None = None,
) -> Source:
    """`overrides` are the fit options that the user gave, and `settings` change a case's parameters or its noise.

    `data` is a file that takes the place of a case's own table.
    """
    given = dict(overrides or {})
    if not isinstance(source, str | Path):
        options = _options(given, "the options")
        return Source("table", load_table(source, options), options, files=_files(options))
    path = case_path(source)
    if path is None:
        if settings:
            raise InputError(f"{source} is a table, so it has no parameters to set. Name a case")
        options = _options(given, "the options")
        return Source(Path(source).stem, load_table(source, options), options, files=_files(options, source))
    case = read_case(path, settings)
    stated = {"with_" if key == "with" else key.replace("-", "_"): value for key, value in case.fit.items()}
    refuse_unknown(stated, FitOptions, f"{path}: [fit] has the unknown option")
    own = _options(stated, f"{path}, [fit]")
    if own.with_:
        stated["with_"] = [path.parent / name for name in own.with_]
    if given.keys() & {"day_first", "month_first", "year_first"}:
        stated |= {"day_first": False, "month_first": False, "year_first": False}
    options = _options({**stated, **given, "units": {**own.units, **given.get("units", {})}}, "the options")
    if data is not None:
        table = load_table(data, options)
        if case.published_table:
            table, options = _as_published(table, options, case.published_table, set(given))
        return Source(Path(data).stem, table, options, case, files=_files(options, path, data))
    if case.table:
        table_path = path.parent / case.table
        return Source(
            path.stem, load_table(table_path, options), options, case, files=_files(options, path, table_path)
        )
    model = data_model(case, path)
    table = load_table(_generate(model, case.noise, options.seed), options, path.stem)
    return Source(path.stem, table, options, case, model, _files(options, path))


def _files(options: FitOptions, *paths: str | Path) -> tuple[Path, ...]:
    return tuple(map(Path, (*paths, *options.with_)))


def _options(values: Mapping[str, Any], place: str) -> FitOptions:
    try:
        return FitOptions.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from None


def data_model(case: Case, path: Path) -> DataModel:
    name = str(case.model)
    if name not in MODELS:
        raise InputError(f'{path} has the unknown model "{name}".{suggestion(name, MODELS)} Use: {", ".join(MODELS)}')
    refuse_unknown(case.parameters, MODELS[name], f"{path} has the unknown parameter")
    try:
        return MODELS[name].model_validate(case.parameters)
    except ValidationError as error:
        raise InputError(f"{path.stem}, parameter {first_problem(error)}") from None


def _generate(model: DataModel, noise: float, seed: int) -> pd.DataFrame:
    """The model's data, with Gaussian `noise` as a share of the target's standard deviation."""
    frame = pd.DataFrame(model.columns())
    target = frame.iloc[:, -1].to_numpy()
    frame.iloc[:, -1] = target + noise * target.std() * np.random.default_rng(seed).standard_normal(len(target))
    return frame


def _as_published(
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
