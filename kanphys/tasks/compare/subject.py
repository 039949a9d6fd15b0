"""From what a user names (a case, a file or a DataFrame) to the rows on which models learn, and those held out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from kanphys.errors import InputError
from kanphys.options import declared
from kanphys.predictor.learners import Rows
from kanphys.predictor.modes import drift_of
from kanphys.tables import split
from kanphys.tables.load import Data, load_table
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import Dataset, prepare
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_dates_beside
from kanphys.tables.time.timeline import DAY, duration_text
from kanphys.tasks.cases.files import case_path
from kanphys.tasks.cases.source import load_source
from kanphys.tasks.compare.result import CompareOptions, SplitName

Options = TypeVar("Options", bound=DataOptions)


@dataclass(frozen=True)
class Subject(Generic[Options]):
    """The rows, the user's `options` filled up with the case's, and the `files` that were read.

    A case has a `description`, and its rows are `simulated` if its own model made them.
    """

    name: str
    dataset: Dataset
    options: Options
    files: tuple[Path, ...] = ()
    description: str = ""
    simulated: bool = False


def load_subject(source: Data, options: Options, data: str | Path | None = None) -> Subject[Options]:
    """`data` is a file that takes the place of a case's own table."""
    joined = tuple(map(Path, options.with_))
    refuse_two_tables(source, data)
    if not isinstance(source, str | Path):
        return Subject("table", _dataset(load_table(source, options), options), options, joined)
    shared = {*declared(DataOptions), "known"}  # A case's features may use its known quantities.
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


def honest_split(dataset: Dataset, options: DataOptions) -> SplitName:
    """The split that `fit` would take."""
    return split.method_of(options, bool(options.group), dataset.timeline is not None)


def split_names(dataset: Dataset, options: DataOptions) -> list[SplitName]:
    """The split that was asked for, or else the published random one beside the honest one."""
    honest = honest_split(dataset, options)
    return ["random", honest] if options.split == "auto" else [honest]


def train_and_test(dataset: Dataset, name: SplitName, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """The training rows, with the order along which the split cuts, and the held-out rows."""
    drift = drift_of(dataset, name)
    order = drift.places if drift else np.arange(dataset.rows, dtype=float)
    asked = DataOptions(split="auto" if name == "group" else name, test_fraction=fraction, seed=seed)
    times, seconds = (timeline.times, timeline.seconds) if (timeline := dataset.timeline) else (None, None)
    _, held_out = split.held_out(dataset.rows, asked, dataset.groups if name == "group" else None, times, seconds)
    inputs = np.column_stack([dataset.values[column] for column in dataset.inputs])
    rows = Rows(inputs, dataset.values[dataset.target], None if name == "random" else order, drift)
    return rows[~held_out], rows[held_out]


def fewest_training_rows(dataset: Dataset, name: SplitName, options: CompareOptions) -> int:
    """Over all seeds. Only groups leave a different number for each."""
    seeds = range(options.seed, options.seed + (options.seeds if name == "group" else 1))
    return min(len(train_and_test(dataset, name, options.test_fraction, seed)[0]) for seed in seeds)


def split_description(dataset: Dataset, name: SplitName, options: DataOptions) -> str:
    """What the split holds out, in words."""
    training, held_out = train_and_test(dataset, name, options.test_fraction, options.seed)
    count, timeline = f"{len(held_out):,} rows", dataset.timeline
    if name == "time" and timeline and timeline.seconds and training.order is not None:
        seconds = (timeline.times.max() - training.order.max()) * timeline.seconds
        return f"the last {duration_text(seconds)}{'s' * bool(seconds > DAY)}, {count}"
    return {
        "random": f"{count} at random",
        "time": f"the last {count}",
        "blocks": f"{count} in runs spread through the table",
        "group": f"whole groups of {options.group}, about {count}",
    }[name]
