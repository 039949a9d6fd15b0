"""From a table and a fit's options to the rows and variables that the fit works on."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.errors import InputError
from kanphys.formula.tree import Node, symbols
from kanphys.tables import split
from kanphys.tables.groupings import Grouping, columns_of_names, per_grouping
from kanphys.tables.known import Known, Sigma, read_known, read_sigma
from kanphys.tables.names import listed
from kanphys.tables.options import DataOptions
from kanphys.tables.recipe import Recipe, recipe_of
from kanphys.tables.selection import Selection, select
from kanphys.tables.table import Table
from kanphys.tables.time.series import groups_of, in_order, time_symbol
from kanphys.tables.time.steps import Steps, row_steps
from kanphys.tables.time.timeline import Timeline
from kanphys.tables.variables import Variable

SplitMethod = Literal["time", "blocks", "random", "group", "within-groups", "cross-validation", "none"]

# The fewest rows for a predictor, for a search, and for a written formula.
MIN_ROWS, MIN_ROWS_FOR_A_SEARCH, MIN_ROWS_FOR_A_MODEL = 10, 5, 3
# With fewer rows than this, a law needs them all, and the few that could be held out would test little.
SMALL_TABLE = 40
# A group keeps all its rows for training unless it has this many.
SMALL_GROUP = 5
# Sums of squares must stay finite, and must not round to zero.
MAX_MAGNITUDE = 1e150


@dataclass(frozen=True)
class Dataset:
    """The rows that a fit uses, complete and finite. A time series is in the order of its groups and time.

    `values`, `units` and `symbols` (the headers) are keyed by symbol. They hold the target, the inputs, and the
    columns that `features` are made of. `aliases` gives the symbol for a column's name where the two differ.
    `train` and `test` index the rows, and `file_rows` says where each is in the file. `missing` counts the rows
    that were left out for a missing value. `groups` numbers each row's --group. A law with lags runs on `steps`.

    `table_rows` index the table. `sigma` and `known` are what the user stated, by symbol. `groupings` number the rows
    by each column whose groups may share an offset, and `per` by the one whose groups get their own constants.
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
    table_rows: Indices
    sigma: dict[str, Sigma]
    known: dict[str, Known]
    groupings: dict[str, Indices]
    per: Grouping | None

    @property
    def is_small(self) -> bool:
        return len(self.train) < SMALL_TABLE

    @property
    def rows(self) -> int:
        return len(self.file_rows)

    @property
    def step_seconds(self) -> float | None:
        """The length of one of the `steps`."""
        return replace(self.timeline, step=self.steps.size).step_seconds if self.timeline else None


def prepare(table: Table, options: DataOptions, for_law: bool = False) -> Dataset:
    """The data set that `options` ask of `table`. One `for_law` may be small, and is then left to cross-validation."""
    chosen = select(table, options)
    variables, timing = chosen.variables, chosen.timing
    used = {name: variables.get(name) for name in (*chosen.inputs, chosen.target)}
    features = {name: variable.formula for name, variable in used.items() if variable.formula}
    used |= {name: variables.get(name) for formula in features.values() for name in symbols(formula)}

    if options.per and options.group:
        raise InputError("--group holds out whole groups, whose own constants --per could not find. Use one of them")
    grouped_by = options.group or options.per
    groups = groups_of(chosen, grouped_by) if grouped_by else None
    time_name = time_symbol(chosen, groups)
    needed = {**used, time_name: variables.get(time_name)} if time_name else used
    fewest = MIN_ROWS_FOR_A_MODEL if options.written_law else MIN_ROWS_FOR_A_SEARCH if for_law else MIN_ROWS
    rows, warnings = _complete_rows(chosen, needed, fewest)
    series = in_order(chosen, time_name, needed, groups, options.final_step) if time_name else None
    rows, timeline = (series.rows, series.timeline) if series else (rows, None)
    values = {name: variable.values[rows] for name, variable in used.items()} | (series.lagged if series else {})
    steps = series.steps if series else row_steps(values, np.zeros(len(rows), dtype=bool))
    groups = None if groups is None else groups[rows]
    file_rows = table.frame.index.to_numpy(np.int64)[rows]
    per = per_grouping(variables.table, options.per, rows) if options.per else None
    method: SplitMethod
    if for_law and len(rows) < SMALL_TABLE and not {"test_fraction", "split", "group"} & options.model_fields_set:
        method, held = "cross-validation", np.zeros(len(rows), dtype=bool)
    elif per and options.test_fraction:
        method, held = "within-groups", _held_out_within(per, timeline, options)
    elif table.stacked_by and groups is None:  # Sensors that were read together are held out together.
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

    columns = {name: variable.column for name, variable in needed.items() if variable.column}
    notes = [note for column in columns.values() for note in column.warnings]
    return Dataset(
        target=chosen.target,
        inputs=tuple(chosen.inputs),
        values=values,
        units={name: variable.unit for name, variable in used.items() if variable.unit},
        symbols={name: variable.label for name, variable in used.items()},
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
        table_rows=rows,
        sigma=_stated_sigmas(chosen, used, rows),
        known=read_known(options.known),
        groupings=_groupings(variables.table, rows, groups, options) if for_law else {},
        per=per,
    )


def _held_out_within(per: Grouping, timeline: Timeline | None, options: DataOptions) -> Mask:
    held = np.zeros(len(per.codes), dtype=bool)
    for members in (np.flatnonzero(per.codes == code) for code in range(len(per.names))):
        if len(members) >= SMALL_GROUP:
            times, seconds = (timeline.times[members], timeline.seconds) if timeline else (None, None)
            held[members] = split.held_out(len(members), options, None, times, seconds)[1]
    return held


def _groupings(table: Table, rows: Indices, groups: Array | None, options: DataOptions) -> dict[str, Indices]:
    if options.group and groups is not None:
        return {options.group: np.unique(groups, return_inverse=True)[1]}
    return {} if options.per else columns_of_names(table, rows)


def _stated_sigmas(chosen: Selection, used: dict[str, Variable], rows: Indices) -> dict[str, Sigma]:
    if stray := next((name for name in chosen.sigma if name not in used), None):
        raise InputError(
            f'--sigma names "{stray}", which is neither the target nor an input. Name one of: {listed(used)}'
        )
    table = chosen.variables.table
    return {
        name: read_sigma(text, name, used[name].unit, used[name].values, table, rows)
        for name, text in chosen.sigma.items()
    }


def _complete_rows(chosen: Selection, needed: dict[str, Variable], least: int) -> tuple[Indices, list[str]]:
    absent = {name: ~np.isfinite(variable.values[chosen.rows]) for name, variable in needed.items()}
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
