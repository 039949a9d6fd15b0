"""The forms of law that a table allows, and the rows on which each is searched."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.dynamics.change_points import change_point_models
from kanphys.dynamics.factors import LADDER, MAX_FACTORS, full_laws, sparse_laws
from kanphys.dynamics.harmonics import harmonic_laws
from kanphys.dynamics.orders import transfer_laws
from kanphys.dynamics.record import Draft, Printed, Record, Rows, family_saving
from kanphys.dynamics.run import lags_of
from kanphys.dynamics.schedules import schedule_laws
from kanphys.errors import InputError
from kanphys.formula.operators import FUNCTIONS, function_named
from kanphys.formula.tree import Node, walk
from kanphys.search.constants import fit_constants
from kanphys.search.options import FitOptions
from kanphys.search.rounding import round_constants
from kanphys.tables.prepare import Dataset

DEFAULT_LAGS = 24
# A long series is searched on a part: consecutive steps for lags, and else runs of rows spread over all of it.
SEARCH_STEPS, SEARCH_ROWS, RUN_ROWS = 30_000, 10_000, 25
# The law that is found there is fitted again, over the whole series, on at most this many rows.
FINAL_ROWS = 60_000

Family = tuple[str, Iterator[Draft]]


def lag_inputs(dataset: Dataset, options: FitOptions) -> list[str]:
    """The inputs that may have lags."""
    lagged = {name for name, formula in dataset.features.items() if lags_of(formula)}
    names = [name for name in _measured(dataset) if name not in lagged]
    if options.form in ("ctf", "response-factors") and not (names and dataset.steps.size):
        if not dataset.steps.size:
            raise InputError(f"--form {options.form} needs one row for each time. Name the series with --group")
        raise InputError(f"--form {options.form} needs an input besides the time. Try --form harmonic or static")
    return names if dataset.steps.size and options.form not in ("static", "harmonic") else []


def lag_families(record: Record, drivers: list[str], options: FitOptions) -> Iterator[Family]:
    form, longest = options.form, options.lags or DEFAULT_LAGS
    if form != "response-factors":
        yield "transfer functions", transfer_laws(record, drivers, longest)
    if form == "response-factors" and options.lags:
        if len(drivers) * (longest + 1) >= MAX_FACTORS:
            raise InputError(f"--lags {longest} would give more than {MAX_FACTORS} terms. Use fewer, or --form ctf")
        yield "response factors", full_laws(record, drivers, (longest,))
    elif form != "ctf":
        lengths = LADDER if form == "response-factors" else (*(n for n in LADDER if n < longest), longest)
        yield "response factors", sparse_laws(record, drivers, longest)
        yield "response factors", full_laws(record, drivers, lengths)


def lagless_families(dataset: Dataset, options: FitOptions) -> Iterator[Family]:
    form, time, calendar = options.form, dataset.timeline, dataset.recipe.calendar
    allowed = {*FUNCTIONS} if options.operators is None else {function_named(each) or "" for each in options.operators}
    rows = spread_runs(dataset.train, SEARCH_ROWS)
    target, measured = dataset.values[dataset.target][rows], _measured(dataset)
    if time and time.symbol in dataset.inputs and (form == "harmonic" or (form == "auto" and {"sin", "cos"} & allowed)):
        columns = {name: dataset.values[name][rows] for name in (time.symbol, *(measured if form == "auto" else ()))}
        waves = Rows(columns, {}, target)
        yield "sums of sines", (_draft(law, waves, dataset) for law in harmonic_laws(waves, time.symbol, time.seconds))
    elif time and form == "harmonic":
        raise InputError(f'--form harmonic needs the time among the inputs. Add "{time.symbol}" to --inputs')
    hour = calendar.hour if calendar and calendar.hour in dataset.inputs else None
    # The time itself is left out: a change point in it says nothing about the rows to come.
    columns = {name: dataset.values[name][rows] for name in (*measured, *filter(None, [hour]))}
    if columns and form in ("auto", "static"):
        table = Rows(columns, {}, target)
        models = (law for law, _ in change_point_models(table, measured if "Max" in allowed else ()))
        # A plane is the static search's to find.
        laws = (law for law in schedule_laws(table, hour, allowed) if any(node.op in FUNCTIONS for node in walk(law)))
        yield "change points and schedules", (_draft(law, table, dataset) for law in chain(models, laws))


def _draft(law: Node, rows: Rows, dataset: Dataset) -> Draft:
    return Draft(law, rows.residuals(law), partial(_printed, law, dataset), saving=family_saving(law))


def whole_record(dataset: Dataset) -> Record:
    """All steps up to the last training row."""
    rows = spread_runs(dataset.train, FINAL_ROWS)
    return _record(dataset, rows, 0)


def search_record(dataset: Dataset) -> Record:
    """The whole record, or of a long one the part in which the target changes most."""
    places, target = dataset.steps.places[dataset.train], dataset.values[dataset.target][dataset.train]
    if places[-1] < SEARCH_STEPS:
        return whole_record(dataset)
    firsts = np.linspace(0, places[-1] - SEARCH_STEPS, int(2 * places[-1] / SEARCH_STEPS)).astype(np.int64)
    parts = [slice(*np.searchsorted(places, [first, first + SEARCH_STEPS])) for first in firsts]
    # The quartiles, so that neither a spike nor a nearly empty part attracts the search.
    lively = [
        (p.stop - p.start) * np.ptp(np.quantile(target[p], [0.25, 0.75])) if p.stop > p.start else -1 for p in parts
    ]
    best = int(np.argmax(lively))
    return replace(_record(dataset, dataset.train[parts[best]], int(firsts[best])), is_part=True)


def spread_runs(rows: Indices, most: int) -> Indices:
    """The `rows`, or runs of them at uneven places, which neither alias nor hide the residuals' correlation."""
    if len(rows) <= most:
        return rows
    runs = np.random.default_rng(0).choice(np.arange(1, len(rows) // RUN_ROWS), most // RUN_ROWS - 1, replace=False)
    return rows[(RUN_ROWS * np.r_[0, np.sort(runs)][:, None] + np.arange(RUN_ROWS)).ravel()]


def _record(dataset: Dataset, rows: Indices, first: int) -> Record:
    steps = dataset.steps.for_rows(rows)
    kept = slice(first, int(np.ceil(steps.places[-1])) + 1)
    values: dict[str, Array] = {name: column[kept] for name, column in steps.values.items()}
    places, follows = steps.places - first, np.r_[False, steps.follows[kept][1:]]
    reach = np.minimum(steps.reach, places.astype(np.int64))
    part = replace(steps, values=values, follows=follows, places=places, reach=reach)
    return Record(dataset.target, dataset.values[dataset.target][rows], part, first)


def _measured(dataset: Dataset) -> list[str]:
    time, calendar = dataset.timeline, dataset.recipe.calendar
    return [name for name in dataset.inputs if name not in (time and time.symbol, calendar and calendar.hour)]


def _printed(formula: Node, dataset: Dataset) -> Printed:
    rows = spread_runs(dataset.train, FINAL_ROWS)
    columns, target = (
        {name: dataset.values[name][rows] for name in dataset.inputs},
        dataset.values[dataset.target][rows],
    )
    return Printed(round_constants(fit_constants(formula, columns, target, steps=10), columns, target))
