"""The Python API. It prints nothing; pass `progress` to follow a job."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pandas as pd
from pydantic import ValidationError

from kanphys.clock import Clock, Progress
from kanphys.errors import InputError, first_problem
from kanphys.files import check_outputs, write_atomic
from kanphys.formula.latex import symbol_latex, to_latex
from kanphys.results import store
from kanphys.results.fit import FitResult
from kanphys.results.options import FitOptions
from kanphys.results.solution import SolveOptions, SolveResult
from kanphys.runs.case_files import refuse_unknown
from kanphys.runs.cases import Source
from kanphys.runs.fit import fit as fit_named
from kanphys.runs.fit import fit_source
from kanphys.runs.predict import predict
from kanphys.tables.read import from_frame, read_table
from kanphys.tables.table import Table

Data: TypeAlias = pd.DataFrame | Mapping[str, Any] | str | Path
Options = TypeVar("Options", FitOptions, SolveOptions)


class Fit(FitResult):
    """A fitted law. Its fields are those of `kanphys fit --json`."""

    def predict(self, data: Data, pick: int | None = None, units: Mapping[str, str] | None = None) -> pd.DataFrame:
        """The columns `predicted`, `low`, `high` and `outside` for each row of `data`; see `kanphys predict`."""
        return _predict(self, data, pick, units)

    def save(self, path: str | Path) -> None:
        """Write the result (`.json`), or a page, a document or a plot of it, as the suffix says."""
        _save(self, Path(path))

    def __repr__(self) -> str:
        return f"Fit({self.target} = {self.formula}, r2={self.r2}, verdict={self.verdict!r})"

    def __str__(self) -> str:
        return f"{self.target} = {self.formula}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {symbol_latex(self.target)} = {to_latex(self.tree())}$"


class Solution(SolveResult):
    """A solved PDE. Its fields are those of `kanphys solve --json`."""

    def predict(self, data: Data, units: Mapping[str, str] | None = None) -> pd.DataFrame:
        """The solution at each row of `data`, as `Fit.predict` gives it, without a band."""
        return _predict(self, data, None, units)

    def save(self, path: str | Path) -> None:
        """Write the result (`.json`), or a page, a document or a plot of it, as the suffix says."""
        _save(self, Path(path))

    def __repr__(self) -> str:
        return f"Solution({self.name!r}, residual={self.residual}, relative_l2={self.relative_l2})"

    __str__ = __repr__


def fit(
    data: Data, target: str | None = None, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> Fit:
    """Find a law in a DataFrame, a mapping of columns, a table's file, a case file or a built-in case.

    `options` are the fields of `FitOptions`: those of `kanphys fit`, with underscores. The first Ctrl-C ends the
    search and returns its best law.
    """
    checked = fit_options(target=target, **options)
    clock = Clock(checked.time_limit, report=progress or Clock.report)
    with clock.catching_interrupts():
        if isinstance(data, str | Path):
            result = fit_named(data, checked, clock)
        else:
            result = fit_source(Source("table", _table(data), checked), clock)
    return Fit.model_construct(**dict(result))


def solve(
    problem: str | Path, data: Data | None = None, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> Solution:
    """Solve a built-in PDE or a problem file with AL-PKAN. `data` holds measurements for unknown parameters.

    `options` are the fields of `SolveOptions`: those of `kanphys solve`, with underscores.
    """
    from kanphys.runs.solve import solve as run_solve

    checked = _checked(SolveOptions, options)
    clock = Clock(checked.time_limit, report=progress or Clock.report)
    with clock.catching_interrupts():
        return Solution.model_construct(
            **dict(run_solve(problem, checked, clock, None if data is None else _table(data)))
        )


def load(path: str | Path) -> Fit | Solution:
    """A result that `save` or `-o result.json` wrote."""
    result = store.load(path)
    return (Fit if isinstance(result, FitResult) else Solution).model_construct(**dict(result))


def fit_options(**options: Any) -> FitOptions:
    """The `options` that are not None, checked. One text may stand for a list of one."""
    given = {name: value for name, value in options.items() if value is not None}
    texts = [name for name in ("inputs", "features", "define", "operators") if isinstance(given.get(name), str)]
    return _checked(FitOptions, given | {name: [given[name]] for name in texts})


def _checked(model: type[Options], options: Mapping[str, Any]) -> Options:
    refuse_unknown(options, model, "there is no option")
    try:
        return model.model_validate(options)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None


def _table(data: Data) -> Table:
    if isinstance(data, str | Path):
        return read_table(data)
    try:
        frame = pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"the data make no table: {error}. Pass a DataFrame, or columns of one length") from None
    return from_frame(frame)


def _predict(result: Fit | Solution, data: Data, pick: int | None, units: Mapping[str, str] | None) -> pd.DataFrame:
    prediction = predict(result, _table(data).with_units(units or {}), pick)
    frame = pd.DataFrame(prediction.columns(), index=data.index if isinstance(data, pd.DataFrame) else None)
    frame.attrs["warnings"] = prediction.warnings
    return frame


def _save(result: Fit | Solution, path: Path) -> None:
    from kanphys.report.render import SUFFIXES, render

    check_outputs([path], (".json", *SUFFIXES))
    suffix = path.suffix.lower()
    write_atomic(path, store.to_json(result) if suffix == ".json" else render([result], suffix))
