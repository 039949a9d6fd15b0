"""Formulas that the user wrote: `--model` in place of the search, and `--reference` beside it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock
from kanphys.dynamics.run import lags_of
from kanphys.errors import InputError, suggestion
from kanphys.formula.evaluate import evaluate
from kanphys.formula.limits import check_written
from kanphys.formula.parse import parse, parse_macros
from kanphys.formula.tree import Node, longest_lag, substitute, symbol, symbols, walk
from kanphys.search.constants import Constants, fit_constants
from kanphys.search.model import fit_model
from kanphys.search.options import FitOptions
from kanphys.search.rounding import round_constants
from kanphys.tables.prepare import Dataset
from kanphys.tables.table import Table
from kanphys.tasks.fit.scoring import Entry, series_of, with_features_expanded

MAX_CONSTANTS = 60
# More digits than the noise asks for, so that the values can be compared with published ones.
DIGITS = 6
COMPARED_ROWS = 2000


def read_written(text: str, option: str, dataset: Dataset, table: Table, options: FitOptions) -> Node:
    """The formula `text` in the table's symbols. Every other name in it is a constant to fit."""
    written = parse(text, parse_macros(options.define), dataset.aliases)
    named = substitute(written, {name: symbol(each) for name, each in dataset.aliases.items()})
    check_written(substitute(named, dataset.features), option)
    template = with_features_expanded(named, dataset.features)
    names = constant_names(template, dataset)
    if unused := next((name for name in names if table.find(name)), None):
        raise InputError(f'{option} uses the column "{unused}", which is not an input. Add it to --inputs')
    lagged = [node.args[0].name for node in walk(template) if node.op == "lag"]
    if stray := next((name for name in lagged if name in names), None):
        raise InputError(f'{option} has a lag of "{stray}", which is no column.{suggestion(stray, dataset.values)}')
    if sum(node == symbol(dataset.target) for node in walk(template)) > lagged.count(dataset.target):
        raise InputError(f'{option} uses the target "{dataset.target}". Write only the right side of the equation')
    if len(names) > min(MAX_CONSTANTS, len(dataset.train)):
        raise InputError(
            f"{option} has {len(names)} constants, but {len(dataset.train):,} training rows allow at most "
            f"{min(MAX_CONSTANTS, len(dataset.train))}. Use fewer"
        )
    return template


def constant_names(template: Node, dataset: Dataset) -> list[str]:
    return [name for name in symbols(template) if name not in dataset.values]


def check_starts(options: FitOptions, names: Collection[str]) -> None:
    """Refuse a start or a bound that fits none of the constants `names`."""
    for option, given in (("--start", options.start), ("--bounds", options.bounds)):
        if stray := next((name for name in given if name not in names), None):
            known = f"The constants are: {', '.join(names)}" if names else "It needs --model or --reference"
            raise InputError(
                f'{option} names "{stray}", which is no constant to fit.{suggestion(stray, names)} {known}'
            )
    for name, (low, high) in options.bounds.items():
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        if low >= high:
            raise InputError(f"--bounds {name}={low:g}:{high:g} leaves no room. Put the lower end first")
        if not low <= options.start.get(name, low) <= high:
            raise InputError(f"--start {name}={options.start[name]:g} is outside its bounds, {low:g} to {high:g}")


def fit_written(template: Node, dataset: Dataset, rows: Indices, options: FitOptions, clock: Clock) -> Entry:
    """`template` with its constants fitted to `rows`."""
    series = series_of(dataset)
    rows = rows[series.reach(template)[rows] >= longest_lag(template)]
    if len(rows) < max(len(constant_names(template, dataset)), 1):
        raise InputError(f"too few rows have {longest_lag(template)} steps before them without a gap. Use shorter lags")
    static, columns = series.without_lags(template, rows)
    target = dataset.values[dataset.target][rows]
    fitted = fit_model(static, columns, target, options.start, options.bounds, options.seed, clock)
    formula = substitute(template, _named_constants(fitted))
    order = max((steps for name, steps in lags_of(formula) if name == dataset.target), default=0)
    if order == 0:
        return for_print(formula, [], dataset, rows)
    # So far each row was predicted from the measured ones before it. The law has to run on its own.
    start = np.interp(np.arange(-order, 0) + longest_lag(formula), series.steps.places[rows], target).tolist()
    free, state = series.refit(formula, rows[series.run(formula, start)[1][rows]], start)
    return (
        for_print(formula, start, dataset, rows) if at_bounds(free, options) else for_print(free, state, dataset, rows)
    )


def for_print(formula: Node, start: list[float], dataset: Dataset, rows: Indices) -> Entry:
    """`formula`, which was fitted to `rows`, with its constants rounded."""
    rows = rows[:: 1 + len(rows) // COMPARED_ROWS]
    static, columns = series_of(dataset).without_lags(formula, rows)
    # A free run builds on its own errors, which a look one step ahead does not show.
    digits = 10 if dataset.target in symbols(formula) else DIGITS
    rounded = round_constants(static, columns, dataset.values[dataset.target][rows], digits=digits)
    return Entry(Constants(formula).at(Constants(rounded).values), exact=formula, start=start)


def at_bounds(formula: Node, options: FitOptions) -> list[str]:
    """The constants that are not strictly inside their bounds."""
    ends = {
        name: (node.value, *options.bounds.get(name, (None, None))) for name, node in _named_constants(formula).items()
    }
    return [
        name
        for name, (value, low, high) in ends.items()
        if (low is not None and value <= low) or (high is not None and value >= high)
    ]


def same_function(reference: Node, formula: Node, dataset: Dataset, rows: Indices) -> bool:
    """Whether `reference` can take the very shape of `formula`, and the data put it there within their noise."""
    series = series_of(dataset)
    if dataset.target in {*symbols(reference), *symbols(formula)}:
        (ours, settled), (theirs, also) = series.run(formula), series.run(reference)
        rows = rows[(settled & also)[rows]]
        imitation = replace(series, values={**series.values, dataset.target: ours})
        closest, ours, theirs = imitation.run(imitation.refit(reference, rows)[0])[0][rows], ours[rows], theirs[rows]
    else:
        rows = rows[series.steps.reach[rows] >= max(longest_lag(reference), longest_lag(formula))]
        rows = rows[:: 1 + len(rows) // COMPARED_ROWS]
        static, columns = series.without_lags(reference, rows)
        ours, theirs = (
            evaluate(*series.without_lags(each, rows)) + np.zeros(len(rows)) for each in (formula, reference)
        )
        closest = evaluate(fit_constants(static, columns, ours), columns)
    measured = dataset.values[dataset.target][rows]
    with np.errstate(all="ignore"):
        slack = 1e-4 * np.linalg.norm(measured - measured.mean()) if len(rows) else -1.0
        noise = np.linalg.norm(measured - theirs) * np.sqrt(20 / max(len(rows), 20))
        return bool(np.linalg.norm(closest - ours) <= slack and np.linalg.norm(theirs - ours) <= slack + noise)


def _named_constants(formula: Node) -> Mapping[str, Node]:
    return {node.name: node for node in walk(formula) if node.op == "constant"}
