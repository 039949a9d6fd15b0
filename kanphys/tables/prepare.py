"""From a table and a fit's options to the rows and variables that the fit works on."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.errors import InputError
from kanphys.formula.tree import Node, symbols
from kanphys.tables import split
from kanphys.tables.names import listed
from kanphys.tables.options import DataOptions
from kanphys.tables.recipe import Recipe, recipe_of
from kanphys.tables.selection import Selection, select
from kanphys.tables.table import Table
from kanphys.tables.time.ordering import groups_of, in_order, time_symbol
from kanphys.tables.time.steps import Steps, row_steps
from kanphys.tables.time.timeline import Timeline
from kanphys.tables.variables import Variable

SplitMethod = Literal["time", "blocks", "random", "group", "none"]

MIN_ROWS = 10
MIN_ROWS_FOR_A_MODEL = 3
# Sums of squares must stay finite, and must not round to zero.
MAX_MAGNITUDE = 1e150


@dataclass(frozen=True)
class Dataset:
    """The rows that a fit uses, complete and finite. A time series is in the order of its groups and time.

    `values`, `units` and `symbols` (the headers) are keyed by symbol. They hold the target, the inputs, and the
    columns that `features` are made of. `aliases` gives the symbol for a column's name where the two differ.
    `train` and `test` index the rows, and `file_rows` says where each is in the file. `missing` counts the rows
    that were left out for a missing value. `groups` numbers each row's --group. A law with lags runs on `steps`.
    """

    target: str
    inputs: tuple[str, ...]
    values: dict[str, Array]
    units: dict[str, str]
    symbols: dict[str, str]
    aliases: dict[str, str]
    features: dict[str, Node]
    train: Indices
    test: Indices
    split_method: SplitMethod
    file_rows: Indices
    missing: int
    groups: Array | None
    timeline: Timeline | None
    steps: Steps
    recipe: Recipe
    digest: str
    warnings: list[str]

    @property
    def rows(self) -> int:
        return len(self.file_rows)

    @property
    def step_seconds(self) -> float | None:
        """The length of one of the `steps`."""
        return replace(self.timeline, step=self.steps.size).step_seconds if self.timeline else None


def prepare(table: Table, options: DataOptions) -> Dataset:
    """The data set that `options` ask of `table`."""
    chosen = select(table, options)
    variables, timing = chosen.variables, chosen.timing
    used = {name: variables.get(name) for name in (*chosen.inputs, chosen.target)}
    features = {name: each.formula for name, each in used.items() if each.formula}
    used |= {name: variables.get(name) for formula in features.values() for name in symbols(formula)}

    groups = groups_of(chosen, options.group) if options.group else None
    time_name = time_symbol(chosen, groups)
    needed = {**used, time_name: variables.get(time_name)} if time_name else used
    rows, warnings = _complete_rows(chosen, needed, MIN_ROWS_FOR_A_MODEL if options.written_law else MIN_ROWS)
    series = in_order(chosen, time_name, needed, groups, options.final_step) if time_name else None
    rows, timeline = (series.rows, series.timeline) if series else (rows, None)
    values = {name: each.values[rows] for name, each in used.items()} | (series.lagged if series else {})
    steps = series.steps if series else row_steps(values, np.zeros(len(rows), dtype=bool))
    groups = None if groups is None else groups[rows]
    file_rows = table.frame.index.to_numpy(np.int64)[rows]
    if table.stacked_by and groups is None:  # Sensors that were read together are held out together.
        together = np.unique(file_rows, return_inverse=True)[1]
        method, held = split.held_out(together.max() + 1, options)
        held = held[together]
    else:
        times, seconds = (timeline.times, timeline.seconds) if timeline else (None, None)
        method, held = split.held_out(len(rows), options, groups, times, seconds)
    if (left := int(np.sum(~held))) < (least := 2 if options.written_law else MIN_ROWS // 2):
        raise InputError(
            f"{table.source} has too few rows to fit: {left} of its {len(rows):,} are not held out, where at least "
            f"{least} are needed. Add rows, or lower --test-fraction, to 0 if need be"
        )
    _check_values(table.source, used, values, chosen.target, ~held)

    columns = {name: each.column for name, each in needed.items() if each.column}
    notes = [note for column in columns.values() for note in column.warnings]
    return Dataset(
        target=chosen.target,
        inputs=tuple(chosen.inputs),
        values=values,
        units={name: each.unit for name, each in used.items() if each.unit},
        symbols={name: each.label for name, each in used.items()},
        aliases={column.name: name for name, column in columns.items() if name in used and column.name not in used},
        features=features,
        train=np.flatnonzero(~held),
        test=np.flatnonzero(held),
        split_method=method,
        file_rows=file_rows,
        missing=len(chosen.rows) - len(rows),
        groups=groups,
        timeline=timeline,
        steps=steps,
        recipe=recipe_of(variables.table, needed, timing, time_name, steps),
        digest=digest(values),
        warnings=[*chosen.warnings, *timing.warnings, *notes, *warnings],
    )


def _complete_rows(chosen: Selection, needed: dict[str, Variable], least: int) -> tuple[Indices, list[str]]:
    absent = {name: ~np.isfinite(each.values[chosen.rows]) for name, each in needed.items()}
    rows = chosen.rows[~np.logical_or.reduce(list(absent.values()))]
    counts = listed(f"{name} ({mask.sum():,})" for name, mask in absent.items() if mask.any())
    lost = f"{len(chosen.rows) - len(rows):,} of {len(chosen.rows):,} rows were left out for missing values in {counts}"
    if len(rows) < least:
        fix = f"{lost}. Use fewer --inputs" if counts else "Add rows"
        source = chosen.variables.table.source
        raise InputError(f"{source} has too few rows to fit: {len(rows)}, where at least {least} are needed. {fix}")
    return rows, [lost] if counts else []


def _check_values(source: str, used: dict[str, Variable], values: dict[str, Array], target: str, train: Mask) -> None:
    for name, column in values.items():
        if 0 < (largest := np.abs(column).max()) < 1 / MAX_MAGNITUDE:
            raise InputError(f'{source}: "{used[name].label}" has only values below {1 / MAX_MAGNITUDE:g}. Rescale it')
        if largest > MAX_MAGNITUDE:
            raise InputError(f'{source}: "{used[name].label}" has values beyond {MAX_MAGNITUDE:g}. Rescale it')
    known = values[target][train]
    if np.ptp(known) == 0:
        rows = "row" if np.ptp(values[target]) == 0 else "training row"
        raise InputError(
            f'{source}: the target "{used[target].label}" is constant, {known[0]:g} in every {rows}, '
            "so there is no law to find. Name a column that varies with --target"
        )


def digest(values: dict[str, Array]) -> str:
    hashed = hashlib.sha256()
    for name, column in values.items():
        hashed.update(name.encode() + b"\0")
        hashed.update(column.astype("<f8", copy=False).data)
    return hashed.hexdigest()
