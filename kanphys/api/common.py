"""What the API's functions share: checked options, tables from data, the clock, and saving."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar, cast

import pandas as pd
from pydantic import BaseModel, ValidationError

import kanphys
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError, first_problem
from kanphys.files import check_outputs, write_atomic
from kanphys.result import Result
from kanphys.tables.load import Data
from kanphys.tables.options import TableOptions
from kanphys.tasks import store
from kanphys.tasks.cases.files import refuse_unknown

Follower: TypeAlias = Callable[[Progress], None] | None
Options = TypeVar("Options", bound=BaseModel)

# The class that users get for each kind of result.
CLASSES = {
    "fit": "Fit",
    "solve": "Solution",
    "compare": "Comparison",
    "train": "Model",
    "advise": "Advice",
    "wall": "Wall",
    "uvalue": "UValue",
}


class Saveable:
    """Mixed into a kind of result, it makes the class that the API returns."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cast(Self, cast(type[Result], cls).model_construct(**dict(result)))

    def save(self, path: str | Path) -> None:
        """Write the result (`.json`), or a page, a document or a plot of it, as the suffix says."""
        from kanphys.report.render import SUFFIXES, render

        result, path = cast(Result, self), Path(path)
        check_outputs([path], (".json", *SUFFIXES))
        suffix = path.suffix.lower()
        write_atomic(path, store.to_json(result) if suffix == ".json" else render([result], suffix))


def load(path: str | Path) -> Any:
    """A result that `save` or `-o result.json` wrote, as the function that makes its kind returns it."""
    result = store.load(path)
    return getattr(kanphys, CLASSES[result.kind]).of(result) if result.kind in CLASSES else result


def checked(model: type[Options], options: Mapping[str, Any]) -> Options:
    """The `options` as a `model`. None stands for the default."""
    refuse_unknown(options, model, "there is no option")
    try:
        return model.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise InputError(first_problem(error)) from None


@contextmanager
def running(limit: float | None, progress: Follower) -> Iterator[Clock]:
    """A job's clock. The first Ctrl-C ends the job with its best result."""
    clock = Clock(limit, report=progress or Clock.report)
    with clock.catching_interrupts():
        yield clock


def predicted_frame(
    result: Any, data: Data, pick: int | None, units: Mapping[str, str] | None, **options: Any
) -> pd.DataFrame:
    """The prediction under the index of `data`, or under the times of rows that were resampled."""
    from kanphys.tasks.predict.job import predict
    from kanphys.tasks.predict.table import table_for

    table = table_for(result, data, checked(TableOptions, {"units": units or {}, **options}))
    prediction = predict(result, table, pick)
    frame = pd.DataFrame(prediction.columns())
    if table.is_resampled:
        frame.index = pd.Index(table.frame.iloc[:, 0])
    elif isinstance(data, pd.DataFrame):
        frame.index = data.index[table.frame.index - 1]
    frame.attrs["warnings"] = prediction.warnings
    return frame
