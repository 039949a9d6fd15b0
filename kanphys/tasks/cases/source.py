"""From what a user names (a built-in case, a case file or a table) to a table and the options of its job."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, cast

import numpy as np
import pandas as pd
from pydantic import ValidationError
from typing_extensions import TypeVar

from kanphys.errors import InputError, first_problem, suggestion
from kanphys.options import declared, refuse_unknown
from kanphys.search.options import FitOptions
from kanphys.tables.load import Data, load_table
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Cells, Column, Table
from kanphys.tables.time.dates import seconds_of
from kanphys.tasks.cases.datasets import MODELS, DataModel
from kanphys.tasks.cases.files import Case, PublishedTable, case_path, read_case

DATE = "calendar_date"
DATE_ORDERS = {"day_first", "month_first", "year_first"}

Options = TypeVar("Options", bound=TableOptions, default=FitOptions)


@dataclass(frozen=True)
class Source(Generic[Options]):
    """A table with the options of its job, the `case` and `model` that it came from, and the `files` read."""

    name: str
    table: Table
    options: Options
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
    command: str = "fit",
) -> Source[Any]:
    """`overrides` are the options of `command` that the user gave. `settings` change a case's parameters or its noise.

    `data` is a file that takes the place of a case's own table.
    """
    given, kind = dict(overrides or {}), options_of(command)
    path = case_path(source) if isinstance(source, str | Path) else None
    if path is None:
        if settings:
            raise InputError(f"{source} is a table, so it has no parameters to set. Name a case")
        options, files = _checked(kind, given, "the options"), [source] if isinstance(source, str | Path) else []
        name = Path(files[0]).stem if files else "table"
        return Source(name, load_table(source, options), options, files=_files(options, *files))
    case = read_case(path, settings)
    options = _case_options(case, path, command, given)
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
    table = load_table(_generate(model, case.noise, getattr(options, "seed", 0)), options, path.stem)
    return Source(path.stem, table, options, case, model, _files(options, path))


def _files(options: TableOptions, *paths: str | Path) -> tuple[Path, ...]:
    return tuple(map(Path, (*paths, *options.with_)))


def options_of(command: str) -> type[TableOptions]:
    return cast(type[TableOptions], resolve_name(f"kanphys.tasks.{command}:run").models["options"])


def _case_options(case: Case, path: Path, command: str, given: Mapping[str, Any]) -> TableOptions:
    """Those in the case's table for `command`, under the `given` ones. Another command's say how to read the data."""
    section = command if getattr(case, command) else "identify" if case.identify else "fit"
    stated = {
        "with_" if key == "with" else key.replace("-", "_"): value for key, value in getattr(case, section).items()
    }
    if section != command:
        stated = {key: value for key, value in stated.items() if key in TableOptions.model_fields}
    kind = options_of(command)
    refuse_unknown(stated, declared(kind), f"{path}: [{section}] has the unknown option")
    own = _checked(kind, stated, f"{path}, [{section}]")
    if own.with_:
        stated["with_"] = [path.parent / name for name in own.with_]
    if given.keys() & DATE_ORDERS:
        stated |= dict.fromkeys(DATE_ORDERS, False)
    # A pair on the command line replaces only the case's pair of the same name.
    merged = {key: getattr(own, key) | given[key] for key in ("units", "known") if key in given}
    return _checked(kind, {**stated, **given, **merged}, "the options")


def _checked(kind: type[TableOptions], values: Mapping[str, Any], place: str) -> TableOptions:
    try:
        return kind.model_validate(values)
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
    table: Table, options: TableOptions, published: PublishedTable, given: set[str]
) -> tuple[Table, TableOptions]:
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
