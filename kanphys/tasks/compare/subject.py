"""From what a user names (a case, a file or a DataFrame) to the rows on which models are compared."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kanphys.errors import InputError
from kanphys.predictor.subject import Options, Subject
from kanphys.tables.load import Data, load_table
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import Dataset, prepare
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_dates_beside
from kanphys.tables.time.timeline import DAY
from kanphys.tasks.cases.files import case_path
from kanphys.tasks.cases.source import load_source


def load_subject(source: Data, options: Options, data: str | Path | None = None) -> Subject[Options]:
    """`data` is a file that takes the place of a case's own table."""
    joined = tuple(map(Path, options.with_))
    refuse_two_tables(source, data)
    if not isinstance(source, str | Path):
        return Subject("table", _dataset(load_table(source, options), options), options, joined)
    shared = set(DataOptions.model_fields)
    loaded = load_source(source, options.model_dump(include=shared, exclude_unset=True), data=data)
    filled = options.model_copy(update={name: getattr(loaded.options, name) for name in shared})
    description = loaded.case.description if loaded.case and data is None else ""
    dataset, files = _dataset(loaded.table, filled), (*loaded.files, *joined)
    return Subject(loaded.name, dataset, filled, files, description, simulated=loaded.model is not None)


def names_case(source: Data) -> bool:
    return isinstance(source, str | Path) and case_path(source) is not None


def refuse_two_tables(source: Data, data: str | Path | None) -> None:
    if data is not None and not names_case(source):
        raise InputError("--data replaces the table of a case, and a table is named already. Leave one of them out")


def _dataset(table: Table, options: DataOptions) -> Dataset:
    """Beside measured inputs, neither `t` nor a part of a date is a default one: later rows would lie beyond it."""
    table, parts = (table, set()) if options.time or options.step else with_dates_beside(table)
    dataset = prepare(table, options)
    if options.inputs is not None or (calendar := dataset.recipe.calendar) is None:
        return dataset
    inputs = [name for name in dataset.inputs if name not in parts]
    if set(inputs) & set(dataset.recipe.columns):
        inputs = [name for name in inputs if name != calendar.t]
    if calendar.hour in inputs and calendar.weekend not in inputs and _spans_a_day(dataset):
        # A record of a few working days has no weekend. Later rows that have one must be known as new.
        wider = prepare(table, options.model_copy(update={"inputs": (*inputs, calendar.weekend)}))
        return replace(wider, warnings=dataset.warnings)
    return replace(dataset, inputs=tuple(inputs))


def _spans_a_day(dataset: Dataset) -> bool:
    timeline = dataset.timeline
    return bool(timeline and timeline.seconds and np.ptp(timeline.times) * timeline.seconds >= DAY)
