"""The rows that `train` learns from, and those that its model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.errors import InputError
from kanphys.formula.tree import Node, longest_lag, symbol, symbols
from kanphys.formula.units import seconds_in
from kanphys.predictor.modes import Drift, drift_of
from kanphys.predictor.saved import MOST_INPUTS
from kanphys.tables.prepare import MIN_ROWS, Dataset, digest
from kanphys.tables.recipe import Derived, apply
from kanphys.tables.split import held_out
from kanphys.tables.table import Table
from kanphys.tables.time.date_parts import with_dates_beside
from kanphys.tasks.compare.subject import honest_split
from kanphys.tasks.fit.result import DataSummary
from kanphys.tasks.train import TrainOptions
from kanphys.tasks.train.result import TrainResult

# Rows this many of the model's steps apart were averaged over longer than it knows.
COARSER = 1.5


@dataclass(frozen=True)
class Examples:
    """`inputs` `[rows, inputs]` and `target`, of which the rows `held` were held out by the split `method`.

    `summary` is of the whole table, with any rows that a model had seen before.
    """

    inputs: Array
    target: Array
    held: Mask
    method: str
    drift: Drift | None
    summary: DataSummary
    warnings: list[str]


def first_examples(dataset: Dataset, options: TrainOptions) -> Examples:
    """The rows of a new model."""
    formulas = [dataset.features.get(name, symbol(name)) for name in dataset.inputs]
    if len(formulas) > MOST_INPUTS:
        raise InputError(f"the KAN takes at most {MOST_INPUTS} inputs, not {len(formulas)}. Name fewer with --inputs")
    if any(dataset.target in symbols(formula) for formula in formulas) or dataset.target in dataset.features:
        raise InputError("train predicts a column from other columns. Leave the target out of --feature, or use fit")
    inputs, usable = _inputs(formulas, Series(dataset.target, dataset.values, dataset.steps))
    held = np.isin(np.arange(dataset.rows), dataset.test)
    if np.sum(usable & ~held) < MIN_ROWS // 2:
        raise InputError("too few rows have the earlier ones that the lags need. Give --time or --step, or lag less")
    # With no rows held out, the model is still meant for what the split would have held out.
    drift = drift_of(dataset, honest_split(dataset, options))
    inputs, target = inputs[usable], dataset.values[dataset.target][usable]
    summary = _summary(inputs, target, dataset.missing + int(np.sum(~usable)))
    return Examples(
        inputs, target, held[usable], dataset.split_method, drift and drift.take(usable), summary, dataset.warnings
    )


def later_examples(model: TrainResult, table: Table, options: TrainOptions) -> Examples:
    """The new rows of `table` in the columns and units of `model`. Too few to spare any are all for training."""
    time, group = model.recipe.time, table.find(options.group) if options.group else None
    by_time = group is None and (options.split == "time" or (options.split == "auto" and time is not None))
    timed = [time] if time and (by_time or table.is_resampled) else []
    inputs, derived = inputs_for(model, table, [model.target, *timed])
    target, times = derived.values[model.target], derived.values[timed[0]] if timed else table.steps
    rows = np.flatnonzero(np.isfinite(inputs).all(axis=1))
    if len(rows) == 0:
        raise InputError(f"{table.source} has no row with the target and all inputs of the model. Fill in its gaps")
    rows = rows[np.argsort(times[rows], kind="stable")]
    if table.is_resampled and not model.options.resample:
        _refuse_coarser(model, times[rows])
    summary = _summary(inputs[rows], target[rows], table.rows - len(rows))
    seen, warnings = _seen_before(model, inputs[rows], target[rows])
    rows = rows[seen:]

    groups = table.groups(group)[rows].astype(float) if group else None
    drift = Drift(groups, ordered=False) if groups is not None else Drift(times[rows]) if by_time else None
    if len(rows) < MIN_ROWS or (drift and np.ptp(drift.places) == 0):
        options = options.model_copy(update={"test_fraction": 0})
    method, held = held_out(len(rows), options, groups, times[rows] if by_time else None, _seconds(model))
    return Examples(inputs[rows], target[rows], held, method, drift, summary, derived.warnings + warnings)


def _seconds(model: TrainResult) -> float | None:
    """The length of the unit of the model's time, if it is known."""
    recipe = model.recipe
    source = recipe.columns.get(recipe.time or "") or recipe.calendar or recipe.counter
    return seconds_in(source.unit) if source else None


def _summary(inputs: Array, target: Array, missing: int) -> DataSummary:
    hashed = digest({"inputs": inputs.ravel(), "target": target})
    return DataSummary(rows=len(target), missing=missing, outliers=0, sha256=hashed)


def _seen_before(model: TrainResult, inputs: Array, target: Array) -> tuple[int, list[str]]:
    """How many rows to skip because a log has grown since `model` saw it, and a warning of any repeat."""
    last = model.data
    if _summary(inputs[: last.rows], target[: last.rows], 0).sha256 != last.sha256:
        return 0, []
    if len(target) == last.rows:
        return 0, ["these are the rows of the model's last table, so they now count twice, and its scores may flatter"]
    is_end_unlearned = model.split.method == "time" and not (model.updates or model.options.refit)
    seen = model.split.train_rows if is_end_unlearned else last.rows
    return seen, [f"the first {seen:,} rows were in the model's last table, and are skipped"]


def _refuse_coarser(model: TrainResult, times: Array) -> None:
    steps = np.diff(np.unique(times))
    if model.recipe.step and len(steps) and np.median(steps) > COARSER * model.recipe.step:
        raise InputError("--resample makes longer steps than the model has learned. Leave it out, or train a new model")


def inputs_for(model: TrainResult, table: Table, also: Sequence[str] = ()) -> tuple[Array, Derived]:
    """The model's inputs in each row of `table`; NaN where one of them, or of the columns `also`, is missing."""
    formulas = model.formulas()
    lagged = any(map(longest_lag, formulas))
    if (calendar := model.recipe.calendar) and (dated := with_dates_beside(table)[0]).find(calendar.column):
        table = dated
    derived = apply(model.recipe, table, [*model.columns(), *also], lagged=lagged, group=model.options.group)
    inputs = np.full((table.rows, len(formulas)), np.nan)
    if len(derived.rows):
        columns = {name: column[derived.rows] for name, column in derived.values.items()}
        values, usable = _inputs(formulas, Series(model.target, columns, derived.steps))
        inputs[derived.rows[usable]] = values[usable]
    return inputs, derived


def _inputs(formulas: Sequence[Node], series: Series) -> tuple[Array, Mask]:
    """The values of `formulas`, and the rows on which all are defined and no lag reaches across a gap."""
    values, settled = zip(*(series.run(SeriesLaw(formula)) for formula in formulas), strict=True)
    inputs = np.column_stack(values)
    return inputs, np.all(settled, axis=0) & np.isfinite(inputs).all(axis=1)
